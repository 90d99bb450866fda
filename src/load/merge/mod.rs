//! Merges what a load reads into the generation before it.
//!
//! Every key is written at most once in a merge, and removals wait for its end. So the counts are the true
//! difference between the two generations, in whatever order the source's rows and deletes arrive.

mod delete;
mod history;
mod lookups;
mod update;
mod upsert;

use std::sync::Arc;

pub(super) use history::{History, become_dimension};
pub(super) use lookups::{Binder, first_misbound, rebind};
pub(super) use upsert::{Rank, duplicate, missing_key};

use self::update::Patches;
use self::upsert::Seen;
use crate::config::Definition;
use crate::engine::{Draft, Generation, RowSet, Stored};
use crate::model::scan::Predicate;
use crate::model::{AttributeType, Batch, JobId, Result, RowCounts, Schema, Time, system};

/// Who is changing rows, and when.
#[derive(Clone, Copy)]
pub(super) struct Stamp {
    pub job: JobId,
    pub at: Time,
}

impl Stamp {
    fn apply(self, batch: &mut Batch) {
        batch.fill(system::JOB, AttributeType::Integer, self.job.0);
        batch.fill(system::UPDATED_AT, AttributeType::Timestamp, self.at.0);
        if batch.column(system::DELETED).is_none() {
            batch.fill(system::DELETED, AttributeType::Boolean, 0);
        }
    }
}

pub(super) struct Merge {
    definition: Arc<Definition>,
    base: Option<Arc<Generation>>,
    /// Whether the draft starts empty, so that rows which stay must be written again too.
    fresh: bool,
    draft: Draft,
    stamp: Stamp,
    pub counts: RowCounts,
    pub history: Option<History>,
    pub binder: Binder,
    seen: Seen,
    patches: Patches,
    /// Rows of the base that were read again, changed or not.
    confirmed: RowSet,
    /// Rows of the base whose place a written row has taken.
    superseded: RowSet,
    /// Rows of the base that a query of keys has found.
    present: RowSet,
    /// Rows of the base that go unless they are confirmed.
    doomed: RowSet,
    /// Rows of the base that stay as they are, since the source has them but they could not be read.
    spared: RowSet,
    /// Once the merge is closed, the rows of the base that it removes or flags.
    pub removed: RowSet,
    /// The rows of the base that updates and deletes may touch, unless that is all of them.
    within: Option<RowSet>,
    /// In a dataset with no key, the next row's position.
    next_position: i64,
    written: u64,
}

impl Merge {
    pub(super) fn new(
        definition: Arc<Definition>,
        base: Option<Arc<Generation>>,
        fresh: bool,
        draft: Draft,
        stamp: Stamp,
        binder: Binder,
    ) -> Result<Self> {
        let none = base.as_ref().map(|base| base.no_rows()).unwrap_or_default();
        // A full load most likely has about as many rows as the last.
        let expected = base
            .as_ref()
            .filter(|base| fresh && !base.schema.key.is_empty())
            .map_or(Ok(0), |base| base.served_rows())?;
        Ok(Self {
            next_position: base.as_deref().map_or(Ok(0), upsert::next_position)?,
            definition,
            base,
            fresh,
            draft,
            stamp,
            counts: RowCounts::default(),
            history: None,
            binder,
            seen: Seen::with_capacity(expected as usize),
            patches: Patches::default(),
            confirmed: none.clone(),
            superseded: none.clone(),
            present: none.clone(),
            spared: none.clone(),
            removed: none.clone(),
            doomed: none,
            within: None,
            written: 0,
        })
    }

    /// Keeps updates and deletes to the rows that match: those of the identifiers being loaded.
    pub(super) fn confine(&mut self, rows: &Predicate) -> Result<()> {
        self.within = self.base.as_ref().map(|base| base.select(rows)).transpose()?;
        Ok(())
    }

    /// Whether an update or a delete may touch the row: it is the source's, not flagged, and within the load.
    fn may_touch(&self, row: &Stored) -> bool {
        !row.flagged && !row.placeholder && self.within.as_ref().is_none_or(|within| within.contains(row.id))
    }

    fn write(&mut self, batch: Batch, schema: &Schema) -> Result<()> {
        self.written += batch.rows as u64;
        self.draft.put(batch, schema)
    }

    /// Applies the updates and deletes that have waited. Rows that match `compared` go unless they were read again.
    pub(super) fn close(&mut self, compared: &Predicate, schema: &Schema) -> Result<()> {
        self.apply_remaining_patches(schema)?;
        self.seen = Seen::default();
        self.remove_vanished(compared, schema)?;
        let Some(base) = self.base.clone().filter(|_| self.fresh) else { return Ok(()) };
        // What the source cannot give back: flagged and archived rows, closed versions and placeholders.
        for ids in base.select(&Predicate::ALWAYS)?.without(&self.superseded).chunks() {
            self.write(base.read(&ids, |_| true)?.conformed(schema)?, schema)?;
        }
        Ok(())
    }

    pub(super) fn has_changed_rows(&self) -> bool {
        self.written > 0 || self.draft.moves_rows() || self.superseded.len() > 0
    }

    pub(super) fn finish(self, schema: Schema) -> Result<Generation> {
        self.draft.finish(schema, &self.superseded)
    }
}
