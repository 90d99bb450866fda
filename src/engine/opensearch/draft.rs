//! An index that is being written: empty, or a clone of the generation before it.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use super::bulk;
use super::client::Client;
use super::clusters::Clusters;
use super::description::{Address, Description};
use super::documents::Rows;
use super::index::Index;
use super::indexes::Indexes;
use super::snapshot::{self, LOGGED_BYTES};
use super::summary::Summary;
use crate::engine::destination::Destination;
use crate::engine::manifest::{Contents, Manifest};
use crate::engine::rows::{RowId, RowSet};
use crate::engine::threads::Threads;
use crate::model::scan::Predicate;
use crate::model::{Batch, Cancel, Key, KeySecret, Name, Result, Schema, limits, system};

/// Rows that one thread turns into documents and sends.
const TASK_ROWS: usize = 8_192;

/// A batch that was put.
struct SentBatch {
    row_numbers: Range<u64>,
    columns: BTreeMap<Name, Summary>,
}

#[derive(Default)]
struct ActionLog {
    actions: Vec<Vec<u8>>,
    bytes: usize,
}

/// What a thread needs to send actions to the draft's index.
struct Sender {
    client: Arc<Client>,
    index: String,
    cancel: Cancel,
    is_logged: bool,
}

impl Sender {
    /// Gives the actions back if they are logged.
    fn send(&self, actions: impl Iterator<Item = Vec<u8>>) -> Result<Vec<Vec<u8>>> {
        let mut logged = Vec::new();
        let actions = actions.inspect(|action| {
            if self.is_logged {
                logged.push(action.clone());
            }
        });
        bulk::send(&self.client, &self.index, actions, &self.cancel)?;
        Ok(logged)
    }
}

pub(in crate::engine) struct Draft {
    /// Each gives its actions, if they are logged. First, so that they end before the index's claim is let go.
    sending: Threads<Vec<Vec<u8>>>,
    destination: Destination,
    clusters: Arc<Clusters>,
    indexes: Indexes,
    inherited: Option<Arc<Index>>,
    description: Description,
    /// Set once the index exists.
    claimed: Option<Arc<Address>>,
    batches: Vec<SentBatch>,
    /// A clone's actions, while they are few enough to stand in for a snapshot.
    log: Option<ActionLog>,
}

fn fits(columns: &BTreeMap<Name, Summary>, schema: &Schema) -> bool {
    columns.iter().all(|(name, summary)| schema.stores(name, summary.shape))
}

impl Draft {
    pub(in crate::engine) fn new(
        destination: Destination,
        clusters: &Arc<Clusters>,
        engine: &str,
        inherited: Option<Arc<Index>>,
    ) -> Result<Self> {
        let indexes = clusters.indexes(engine, Some(&destination.cancel))?;
        let address =
            Address { engine: engine.to_owned(), index: String::new(), prefix: indexes.client.settings.prefix.clone() };
        let description = match &inherited {
            Some(inherited) => Description { address, ..inherited.description.clone() },
            None => Description {
                address,
                bytes: 0,
                rows: 0,
                next_row: 0,
                key: (Vec::new(), KeySecret::random()),
                columns: BTreeMap::new(),
                changed_from: None,
            },
        };
        Ok(Self {
            indexes,
            log: inherited.is_some().then(ActionLog::default),
            destination,
            clusters: clusters.clone(),
            inherited,
            description,
            claimed: None,
            batches: Vec::new(),
            sending: Threads::new(),
        })
    }

    /// Claims and makes the index, unless that is done.
    fn create_index(&mut self) -> Result<()> {
        if self.claimed.is_some() {
            return Ok(());
        }
        self.destination.prepare()?;
        let address = &mut self.description.address;
        let name = format!("{}{}", address.prefix, self.destination.name);
        // An earlier step of the same job may have built an index that this one reads.
        for number in 1.. {
            address.index = if number == 1 { name.clone() } else { format!("{name}.{number}") };
            if !self.clusters.is_in_use(address) {
                break;
            }
        }
        if !Clusters::has_claimed(&self.destination.folder, address) {
            self.indexes.expect_free(&address.index)?;
        }
        let claimed = self.clusters.claim(&self.destination.folder, address)?;
        let original = self.inherited.as_ref().map(|index| index.description.address.index.as_str());
        self.indexes.create(&address.index, original)?;
        self.claimed = Some(claimed);
        Ok(())
    }

    pub(in crate::engine) fn put(&mut self, batch: Batch, schema: &Schema) -> Result<()> {
        let mut columns = BTreeMap::new();
        for (name, column) in &batch.columns {
            if **name != *system::HASH && !column.is_all_null() {
                let is_searched = schema.attribute_of(name).is_some_and(|attribute| attribute.search);
                columns.insert(name.clone(), Summary::of(column, is_searched));
            }
        }
        let count = batch.rows;
        let first_number = self.description.next_row;
        self.description.next_row += count as u64;
        self.description.rows += count as u64;
        self.batches.push(SentBatch { row_numbers: first_number..self.description.next_row, columns: columns.clone() });

        let (_, secret) = &self.description.key;
        let keys = Key::of_rows_under(secret, &batch, &schema.identity());
        let rows = Arc::new(Rows { hashes: batch.source_hashes(schema), keys, batch, first_number, columns });
        for start in (0..count).step_by(TASK_ROWS) {
            let end = count.min(start + TASK_ROWS);
            let rows = rows.clone();
            let sender = self.next_sender()?;
            self.sending.start(move || sender.send(rows.actions(start..end)));
        }
        Ok(())
    }

    fn delete(&mut self, ids: &[RowId]) -> Result<()> {
        self.description.rows -= ids.len() as u64;
        let numbers: Vec<u64> = ids.iter().map(|id| id.number()).collect();
        let sender = self.next_sender()?;
        self.sending.start(move || sender.send(numbers.into_iter().map(bulk::delete_action)));
        Ok(())
    }

    /// Returns once the index exists and fewer than `bulk_requests` threads are sending.
    fn next_sender(&mut self) -> Result<Sender> {
        self.create_index()?;
        self.wait_for_senders(self.indexes.client.settings.bulk_requests - 1)?;
        Ok(Sender {
            client: self.indexes.client.clone(),
            index: self.description.address.index.clone(),
            cancel: self.destination.cancel.clone(),
            is_logged: self.log.is_some(),
        })
    }

    /// Waits until at most `running` threads are still sending.
    fn wait_for_senders(&mut self, running: usize) -> Result<()> {
        for actions in self.sending.collect(running)? {
            if let Some(log) = &mut self.log {
                log.bytes += actions.iter().map(Vec::len).sum::<usize>();
                log.actions.extend(actions);
                if log.bytes > LOGGED_BYTES {
                    self.log = None;
                }
            }
        }
        Ok(())
    }

    /// Puts rows again in the schema's types, and deletes them as they were.
    fn rewrite(&mut self, from: &Index, ids: &[RowId], schema: &Schema) -> Result<()> {
        let rows = from.read(ids, &|_| true)?;
        self.put(rows.conformed(schema)?, schema)?;
        self.delete(ids)
    }

    pub(in crate::engine) fn finish(mut self, schema: &Schema, removed: &RowSet) -> Result<Index> {
        self.create_index()?;
        if let Some(inherited) = self.inherited.clone() {
            self.update_inherited_rows(&inherited, schema, removed)?;
        }
        let (key_columns, _) = &mut self.description.key;
        *key_columns = schema.identity();
        self.rewrite_outdated_batches(schema)?;
        self.wait_for_senders(0)?;
        for batch in self.batches.drain(..) {
            for (name, summary) in batch.columns {
                self.description.columns.entry(name).and_modify(|known| known.join(&summary)).or_insert(summary);
            }
        }
        self.description.bytes = self.indexes.seal(&self.description.address.index, self.description.rows)?;
        self.commit()?;
        self.clusters.release_earlier(&self.destination.folder)?;
        Ok(Index::open(&self.clusters, self.description.clone()))
    }

    /// Deletes the `removed` rows, and writes the others again if the schema's types or key have changed.
    fn update_inherited_rows(&mut self, inherited: &Index, schema: &Schema, removed: &RowSet) -> Result<()> {
        for ids in removed.chunks() {
            self.delete(&ids)?;
        }
        let (key_columns, _) = &self.description.key;
        if fits(&self.description.columns, schema) && *key_columns == schema.identity() {
            return Ok(());
        }
        self.description.columns.clear();
        let kept = inherited.select(&Predicate::ALWAYS)?.without(removed);
        for ids in kept.chunks() {
            self.rewrite(inherited, &ids, schema)?;
        }
        Ok(())
    }

    /// Batches that were put before a later one widened a type no longer fit the schema.
    fn rewrite_outdated_batches(&mut self, schema: &Schema) -> Result<()> {
        let outdated: Vec<_> = self.batches.extract_if(.., |batch| !fits(&batch.columns, schema)).collect();
        if outdated.is_empty() {
            return Ok(());
        }
        self.wait_for_senders(0)?;
        self.indexes.refresh(&self.description.address.index)?;
        for SentBatch { row_numbers, columns } in outdated {
            let as_written = Index::open(&self.clusters, Description { columns, ..self.description.clone() });
            let ids: Vec<_> = row_numbers.map(RowId::from_number).collect();
            for chunk in ids.chunks(limits::SEGMENT_ROWS) {
                self.rewrite(&as_written, chunk, schema)?;
            }
        }
        Ok(())
    }

    /// Writes the log, if one was kept, and the manifest.
    fn commit(&mut self) -> Result<()> {
        let folder = &self.destination.folder;
        let mut files = Vec::new();
        self.description.changed_from = None;
        if let Some(log) = self.log.take() {
            self.description.changed_from =
                self.inherited.as_ref().map(|index| index.description.address.index.clone());
            files.push(snapshot::write_log(folder, &self.description.address, &log.actions)?);
        }
        let contents = Contents::OpenSearch(self.description.clone());
        Manifest { generation: Some(self.destination.name.clone()), files, contents }.commit(folder)
    }
}
