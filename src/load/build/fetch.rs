//! Streams a source's rows: one thread reads, others type, and the caller takes the batches in order.

use std::sync::mpsc::sync_channel;
use std::time::Instant;

use super::languages::Translations;
use super::reading::Reading;
use super::scopes::Coverage;
use crate::config::Operation;
use crate::load::merge::{Rank, missing_key};
use crate::model::{Code, Error, Key, Name, QueryReport, Result};
use crate::source::{Purpose, RawBatch, Sink, Typed};

/// Gives a query's or a file's rows to a sink.
pub(super) type Producer<'p> = Box<dyn FnOnce(&mut Sink) -> Result<()> + Send + 'p>;
/// Sees each raw batch on its way.
pub(super) type Tap<'p> = &'p mut (dyn FnMut(&RawBatch) -> Result<()> + Send);

/// What to do with the rows of a query or a file.
pub(super) struct Handling<'h> {
    pub operation: Operation,
    pub rank: Rank,
    pub coverage: &'h Coverage,
    /// Only these languages.
    pub languages: Option<&'h [String]>,
    /// Sees, and may narrow, each batch before it is merged.
    pub on_batch: &'h dyn Fn(&Reading, &mut Typed),
}

impl Reading<'_> {
    /// Gives the rows read. At most a few batches are in memory, since a slow `consume` holds the reader back.
    pub(super) fn fetch(
        &mut self,
        purpose: Purpose,
        produce: Producer,
        tap: Tap,
        mut consume: impl FnMut(&mut Self, Typed) -> Result<()>,
    ) -> Result<u64> {
        let (typer, cancel) = (self.typer, &self.task.cancel);
        let typing_threads = std::thread::available_parallelism().map_or(1, usize::from).min(8);
        std::thread::scope(|scope| {
            let (sender, receiver) = sync_channel(typing_threads.saturating_sub(2));
            let reader = scope.spawn(move || {
                let mut emit = |raw: RawBatch| {
                    tap(&raw)?;
                    let matched = typer.match_columns(raw, purpose)?;
                    sender
                        .send(scope.spawn(move || typer.read(matched)))
                        .map_err(|_| fault!(Cancelled, "the load has stopped"))
                };
                produce(&mut Sink::new(cancel, &mut emit))
            });
            let mut rows = 0;
            for typing in receiver {
                let mut typed = typing.join().map_err(Error::from_panic)?;
                rows += (typed.batch.rows + typed.rejected.len()) as u64;
                // The rest is still read, so that one more reading is enough.
                if !typer.is_overturned() {
                    std::mem::take(&mut typed.rejected)
                        .into_iter()
                        .try_for_each(|rejection| self.reject(purpose, rejection))?;
                    self.refresh_schema(false)?;
                    // A load that replaces the rows leaves only what it read, unless that would put a false delete into the history.
                    if !self.intent.replaces() || self.intent.definition.has_history() {
                        self.merge.spare(&typed.unreadable, &self.schema)?;
                    }
                    consume(self, typed)?;
                }
            }
            reader.join().map_err(Error::from_panic)??;
            if typer.is_overturned() { self.settle_types().map(|()| rows) } else { Ok(rows) }
        })
    }

    fn reject(&mut self, purpose: Purpose, rejection: crate::model::Rejection) -> Result<()> {
        // A key that cannot be read would be taken for a deleted one.
        if let Purpose::Only(_) = purpose {
            return Err(Error::new(Code::UnreadableValue, rejection.message));
        }
        self.merge.counts.read += 1;
        self.rejections.add(Code::UnreadableValue, rejection)
    }

    /// Reads rows for an operation. Those of a dataset with languages wait in `translations`.
    pub(super) fn apply(
        &mut self,
        handling: &Handling,
        produce: Producer,
        tap: Tap,
        translations: &mut Translations,
        report: Option<QueryReport>,
    ) -> Result<()> {
        let Handling { operation, rank, coverage, .. } = *handling;
        let identifying: Vec<Name> =
            self.schema.key.iter().cloned().chain(self.resolve(self.intent.definition.controllers())).collect();
        let purpose = match operation {
            Operation::Upsert => Purpose::Rows,
            Operation::Update => Purpose::Patches,
            _ => Purpose::Only(&identifying),
        };
        self.read_rows |= operation == Operation::Upsert;
        self.timed(report, |reading| {
            let mut matched = 0;
            let rows = reading.fetch(purpose, produce, tap, |reading, mut typed| {
                if operation != Operation::Upsert || !reading.intent.replaces() {
                    reading.require_key(&format!("`{}` in a load that does not replace the rows", operation.name()))?;
                }
                reading.admit(&mut typed, coverage, operation == Operation::Upsert)?;
                (handling.on_batch)(reading, &mut typed);
                if operation != Operation::Keys {
                    reading.merge.counts.read += typed.batch.rows as u64;
                    reading.report(|report| report.rows.read = reading.merge.counts.read);
                }
                match operation {
                    Operation::Upsert | Operation::Update if reading.intent.definition.languages.is_some() => {
                        translations.add(reading, typed, handling.languages)
                    }
                    Operation::Upsert | Operation::Update => reading.merge_rows(typed, operation, rank),
                    _ => reading.take_keys(&typed, operation).map(|rows| matched += rows),
                }
            })?;
            Ok((rows, (operation == Operation::Delete).then_some(matched)))
        })
    }

    pub(super) fn merge_rows(&mut self, typed: Typed, operation: Operation, rank: Rank) -> Result<()> {
        let reject = &mut |code, rejection| self.rejections.add(code, rejection);
        match operation {
            Operation::Update => self.merge.update(typed, rank, &self.schema, reject),
            _ => self.merge.upsert(typed, rank, &self.schema, reject),
        }
    }

    /// Gives the number of rows that a delete has found.
    fn take_keys(&mut self, typed: &Typed, operation: Operation) -> Result<u64> {
        if let Some(part) =
            self.schema.key.iter().find(|part| typed.batch.rows > 0 && typed.batch.column(part).is_none())
        {
            bail!(MissingKey, "{} has no column `{part}`, which is part of the key", typed.source);
        }
        if operation == Operation::Keys {
            return self.merge.keys_exist(&typed.batch, &self.schema).map(|()| 0);
        }
        for (row, _) in Key::of_rows(&typed.batch, &self.schema.key).iter().enumerate().filter(|(_, key)| key.is_none())
        {
            self.rejections.add(Code::MissingKey, missing_key(typed, row, &self.schema))?;
        }
        self.merge.delete_keys(&typed.batch, &self.schema)
    }

    /// Lists a query on the job while it runs, and then its time, the rows read and those matched.
    pub(super) fn timed(
        &mut self,
        report: Option<QueryReport>,
        work: impl FnOnce(&mut Self) -> Result<(u64, Option<u64>)>,
    ) -> Result<()> {
        let (started, listed) = (Instant::now(), report.is_some());
        self.report(|load| load.queries.extend(report));
        let result = work(self);
        self.report(|load| {
            if let Some(query) = load.queries.last_mut().filter(|_| listed) {
                query.ms = started.elapsed().as_millis() as u64;
                (query.rows, query.matched) = result.as_ref().copied().unwrap_or_default();
            }
        });
        result.map(drop)
    }
}
