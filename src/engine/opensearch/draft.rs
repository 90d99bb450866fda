//! An index that is being written: empty, or a clone of the generation before it.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use super::bulk;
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
use crate::model::{Batch, Key, KeySecret, Name, Result, Schema, limits, system};

/// Rows that one thread turns into documents and sends.
const TASK_ROWS: usize = 8_192;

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
    /// The numbers and the columns of each batch that was put.
    runs: Vec<(Range<u64>, BTreeMap<Name, Summary>)>,
    /// A clone's actions and their size, while they are few enough to stand in for a snapshot.
    log: Option<(Vec<Vec<u8>>, usize)>,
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
            log: inherited.as_ref().map(|_| Default::default()),
            destination,
            clusters: clusters.clone(),
            inherited,
            description,
            claimed: None,
            runs: Vec::new(),
            sending: Threads::new(),
        })
    }

    fn start(&mut self) -> Result<()> {
        if self.claimed.is_some() {
            return Ok(());
        }
        self.destination.prepare()?;
        let (name, address) =
            (format!("{}{}", self.description.address.prefix, self.destination.name), &mut self.description.address);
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
        self.indexes.create(&address.index, self.inherited.as_ref().map(|index| &*index.description.address.index))?;
        self.claimed = Some(claimed);
        Ok(())
    }

    pub(in crate::engine) fn put(&mut self, batch: Batch, schema: &Schema) -> Result<()> {
        let stored = batch.columns.iter().filter(|(name, column)| **name != *system::HASH && !column.is_all_null());
        let is_searched = |name: &str| schema.attribute_of(name).is_some_and(|attribute| attribute.search);
        let columns: BTreeMap<_, _> =
            stored.map(|(name, column)| (name.clone(), Summary::of(column, is_searched(name)))).collect();
        let (count, first_number) = (batch.rows, self.description.next_row);
        self.description.next_row += count as u64;
        self.description.rows += count as u64;
        self.runs.push((first_number..self.description.next_row, columns.clone()));
        let keys = Key::of_rows_under(&self.description.key.1, &batch, &schema.identity());
        let rows = Arc::new(Rows { hashes: batch.source_hashes(schema), keys, batch, first_number, columns });
        for start in (0..count).step_by(TASK_ROWS) {
            let rows = rows.clone();
            self.send(move |send| send(&mut rows.actions(start..count.min(start + TASK_ROWS))))?;
        }
        Ok(())
    }

    fn delete(&mut self, ids: &[RowId]) -> Result<()> {
        self.description.rows -= ids.len() as u64;
        let numbers: Vec<u64> = ids.iter().map(|id| id.number()).collect();
        self.send(move |send| send(&mut numbers.into_iter().map(bulk::delete_action)))
    }

    /// Runs `task` on a thread of its own, once fewer than `bulk_requests` are running.
    fn send(
        &mut self,
        task: impl FnOnce(&mut dyn FnMut(&mut dyn Iterator<Item = Vec<u8>>) -> Result<()>) -> Result<()> + Send + 'static,
    ) -> Result<()> {
        self.start()?;
        self.collect(self.indexes.client.settings.bulk_requests - 1)?;
        let (client, cancel) = (self.indexes.client.clone(), self.destination.cancel.clone());
        let (index, is_logged) = (self.description.address.index.clone(), self.log.is_some());
        self.sending.start(move || {
            let mut logged = Vec::new();
            task(&mut |actions| {
                let actions = actions.inspect(|action| logged.extend(is_logged.then(|| action.clone())));
                bulk::send(&client, &index, actions, &cancel)
            })?;
            Ok(logged)
        });
        Ok(())
    }

    /// Waits until at most `running` threads are still sending.
    fn collect(&mut self, running: usize) -> Result<()> {
        for actions in self.sending.collect(running)? {
            if let Some((log, bytes)) = &mut self.log {
                *bytes += actions.iter().map(Vec::len).sum::<usize>();
                log.extend(actions);
            }
            self.log.take_if(|(_, bytes)| *bytes > LOGGED_BYTES);
        }
        Ok(())
    }

    /// Puts rows again in the schema's types, and deletes them as they were.
    fn rewrite(&mut self, from: &Index, ids: &[RowId], schema: &Schema) -> Result<()> {
        self.put(from.read(ids, &|_| true)?.conformed(schema)?, schema)?;
        self.delete(ids)
    }

    pub(in crate::engine) fn finish(mut self, schema: &Schema, removed: &RowSet) -> Result<Index> {
        self.start()?;
        if let Some(inherited) = self.inherited.clone() {
            removed.chunks().try_for_each(|ids| self.delete(&ids))?;
            if !fits(&self.description.columns, schema) || self.description.key.0 != schema.identity() {
                self.description.columns.clear();
                let kept = inherited.select(&Predicate::ALWAYS)?.without(removed);
                kept.chunks().try_for_each(|ids| self.rewrite(&inherited, &ids, schema))?;
            }
        }
        self.description.key.0 = schema.identity();
        // Rows written before the last batch widened a type.
        let outdated: Vec<_> = self.runs.extract_if(.., |(_, columns)| !fits(columns, schema)).collect();
        if !outdated.is_empty() {
            self.collect(0)?;
            self.indexes.refresh(&self.description.address.index)?;
        }
        for (numbers, columns) in outdated {
            let own = Index::open(&self.clusters, Description { columns, ..self.description.clone() });
            let ids: Vec<_> = numbers.map(RowId::from_number).collect();
            ids.chunks(limits::SEGMENT_ROWS).try_for_each(|ids| self.rewrite(&own, ids, schema))?;
        }
        self.collect(0)?;
        for (name, summary) in self.runs.drain(..).flat_map(|(_, columns)| columns) {
            self.description.columns.entry(name).and_modify(|known| known.join(&summary)).or_insert(summary);
        }

        let description = &mut self.description;
        description.bytes = self.indexes.seal(&description.address.index, description.rows)?;
        let original = self.inherited.as_ref().map(|index| index.description.address.index.clone());
        description.changed_from = original.filter(|_| self.log.is_some());
        let log =
            self.log.take().map(|(log, _)| snapshot::write_log(&self.destination.folder, &description.address, &log));
        Manifest {
            generation: Some(self.destination.name.clone()),
            files: log.into_iter().collect::<Result<_>>()?,
            contents: Contents::OpenSearch(description.clone()),
        }
        .commit(&self.destination.folder)?;
        self.clusters.release_earlier(&self.destination.folder)?;
        Ok(Index::open(&self.clusters, description.clone()))
    }
}
