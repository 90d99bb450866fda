//! Reads a dataset's files, or rows that were pushed. A file is read whole, once, and filtered on the way.

use std::sync::atomic::{AtomicU64, Ordering};

use super::fetch::Handling;
use super::languages::Translations;
use super::marks::Finished;
use super::reading::Reading;
use super::scopes::{self, Coverage};
use crate::config::Operation;
use crate::load::merge::Rank;
use crate::load::{WorkFolder, watch};
use crate::model::{
    AttributeType, IdentifierReport, LoadType, Mark, PushOperation, QueryReport, Result, StepState, Time, Upload, time,
};
use crate::source::Typed;
use crate::source::files::{Files, Reader};

impl Reading<'_> {
    pub(super) fn read_upload(&mut self, upload: &Upload) -> Result<()> {
        let files = Files::one("the upload", WorkFolder::of(&self.config).verified_upload(self.task.id, upload)?)?;
        let operation = match upload.operation {
            PushOperation::Upsert | PushOperation::Replace => Operation::Upsert,
            PushOperation::Update => Operation::Update,
            PushOperation::Delete => Operation::Delete,
        };
        if operation != Operation::Upsert && self.intent.base.is_none() {
            bail!(Conflict, "{} has no rows yet to {}", self.intent.dataset, upload.operation);
        }
        self.compared.extend(self.intent.replaces().then(Coverage::default));
        self.read(&files, "the upload", operation, &Coverage::default())
    }

    pub(super) fn read_files(&mut self, pattern: &str) -> Result<()> {
        let (intent, mark) = (self.intent, Mark::at(Time::now()));
        let (files, coverage) = (Files::find(&self.config.home, pattern)?, intent.coverage());
        if intent.definition.source.watch && intent.fresh && coverage.is_whole() {
            self.service.live.catalog.set_note(&watch::note(intent.dataset), &files.fingerprint())?;
        }
        self.read(
            &files,
            pattern,
            if intent.is(LoadType::Deletes) { Operation::Keys } else { Operation::Upsert },
            &coverage,
        )?;
        self.compared.extend(intent.compares_keys().then(|| coverage.clone()));
        self.whole = coverage.is_whole().then_some(mark);
        if coverage.is_whole() && !intent.is(LoadType::Sequential) {
            return Ok(());
        }
        let mut found: std::collections::BTreeSet<_> = self.identifier_rows.keys().cloned().collect();
        if let Some(base) = intent.base.as_ref().filter(|_| !coverage.is_whole()) {
            found.extend(scopes::row_counts(base, &intent.definition)?.into_keys());
        }
        self.finished = intent
            .identifier_units(&coverage, found, &self.controller_kinds())
            .into_iter()
            .map(|unit| Finished { unit, mark })
            .collect();
        let identifiers = self.finished.iter().filter_map(|done| done.unit.identifier.as_ref()).map(|identifier| {
            let rows = self.identifier_rows.get(identifier).copied().unwrap_or(0);
            IdentifierReport { identifier: identifier.to_string(), state: StepState::Succeeded, rows }
        });
        self.report(|report| report.identifiers = identifiers.collect());
        Ok(())
    }

    fn read(&mut self, files: &Files, name: &str, operation: Operation, coverage: &Coverage) -> Result<()> {
        let (intent, bytes_read) = (self.intent, AtomicU64::new(0));
        let (options, pushed) = (&intent.definition.source, intent.push().is_some());
        let limit = if pushed { self.config.settings.limits.decompressed_mb.saturating_mul(1 << 20) } else { u64::MAX };
        let reader = Reader { options, format: options.format.filter(|_| !pushed), limit, bytes_read: &bytes_read };
        let unit = intent.unit(coverage.only.iter().flatten().next().map(|scope| scope.identifier.clone()));
        let since = unit.since.filter(|_| intent.is(LoadType::Historical) && intent.definition.languages.is_none());
        let on_batch = |reading: &Reading, typed: &mut Typed| {
            reading.show_progress(bytes_read.load(Ordering::Relaxed) as f64 / files.bytes().max(1) as f64);
            since.into_iter().for_each(|since| reading.keep_changed_since(typed, since));
        };
        let rank = Rank { attempt: Rank::THIS_ATTEMPT, rule: 1 };
        let handling = Handling {
            operation,
            rank,
            coverage,
            languages: unit.options.languages.as_deref().filter(|_| !pushed),
            on_batch: &on_batch,
        };
        let report =
            QueryReport { operation: operation.name().to_owned(), sql: name.to_owned(), ..QueryReport::default() };
        let mut translations = Translations::default();
        self.apply(
            &handling,
            Box::new(|sink| files.read(&reader, sink)),
            &mut |_| Ok(()),
            &mut translations,
            Some(report),
        )?;
        translations.merge(self, operation, rank)
    }

    /// Keeps the rows with a `changed` value at or after `since`, or with none.
    fn keep_changed_since(&self, typed: &mut Typed, since: Time) {
        let names = self.resolve(&self.intent.definition.incremental.changed.0);
        let columns: Vec<_> =
            names.iter().filter_map(|name| typed.batch.column(name)).filter(|column| column.kind.is_time()).collect();
        let is_wanted = |row: &u32| {
            let last_instant = |column: &&crate::model::Column| {
                column.cell(*row as usize).number().map(|number| {
                    if column.kind == AttributeType::Date { (number + 1) * time::DAY - 1 } else { number }
                })
            };
            columns.iter().filter_map(last_instant).max().is_none_or(|newest| newest >= since.0)
        };
        let rows: Vec<u32> = (0..typed.batch.rows as u32).filter(is_wanted).collect();
        typed.keep(&rows);
    }
}
