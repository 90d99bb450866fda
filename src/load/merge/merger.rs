//! Takes a load's rows, compares each with the base's row of its key, and writes what differs.
//!
//! Every key is written at most once in a merge, and removals wait for its end. So the counts are the true
//! difference between the two generations, in whatever order the source's rows and deletes arrive.

use std::sync::Arc;

use super::base_rows::BaseRows;
use super::binder::Binder;
use super::deletes::Deletes;
use super::history::History;
use super::patches::{Patches, UpdateCounts};
use super::respelt::RespellingCheck;
use super::seen::{Rank, Reject, Seen};
use super::stamp::Stamp;
use crate::engine::{Draft, Generation, Hold, RowSet, Stored};
use crate::load::planner::StepPlan;
use crate::model::scan::Predicate;
use crate::model::{AttributeType, Batch, Column, Reservation, Result, RowCounts, Schema, system};
use crate::source::Typed;

/// Rules are numbered from 1, so every update applies to a row of this rank.
const BEFORE_ALL_RULES: usize = 0;

/// The generation that is being written.
pub(in crate::load) struct Output {
    draft: Draft,
    written: u64,
    /// Rows of the base that the new generation does not have as they are.
    superseded: RowSet,
}

impl Output {
    fn write(&mut self, batch: Batch, schema: &Schema) -> Result<()> {
        self.written += batch.rows as u64;
        self.draft.put(batch, schema)
    }

    pub(in crate::load) fn has_changed_rows(&self) -> bool {
        self.written > 0 || self.draft.moves_rows() || self.superseded.len() > 0
    }

    pub(in crate::load) fn finish(self, schema: Schema) -> Result<Generation> {
        self.draft.finish(schema, &self.superseded)
    }
}

/// A merge that has taken all its rows.
pub(in crate::load) struct Merged {
    pub output: Output,
    pub counts: RowCounts,
    pub updates: Vec<UpdateCounts>,
    /// The rows of the base that it removes or flags.
    pub removed: RowSet,
    /// The rows of the base that the load has read again.
    pub read_again: RowSet,
    /// The rows of the base that could have vanished, unless that is all that it serves.
    pub at_risk: Option<Predicate>,
    pub warning: Option<String>,
    pub history: Option<History>,
    pub binder: Binder,
}

pub(in crate::load) struct Merge {
    pub counts: RowCounts,
    pub deletes: Deletes,
    base: BaseRows,
    output: Output,
    /// Whether the draft starts empty, so that rows which stay must be written again too.
    starts_empty: bool,
    flags_deleted_rows: bool,
    stamp: Stamp,
    /// For a dimension.
    history: Option<History>,
    binder: Binder,
    seen: Seen,
    /// What finds the base's keys, so that no query can push it out of the cache between two batches.
    held: Hold,
    patches: Patches,
    patches_memory: Reservation,
    /// Only where a row that the source no longer has may stay.
    respellings: Option<RespellingCheck>,
    /// Rows of the base that were read again, changed or not.
    read_again: RowSet,
    /// In a dataset with no key, the next row's position.
    next_position: i64,
}

impl Merge {
    pub(in crate::load) fn new(
        plan: &StepPlan,
        base: Option<Arc<Generation>>,
        draft: Draft,
        stamp: Stamp,
        binder: Binder,
        history: Option<History>,
    ) -> Result<Self> {
        // A full load most likely has about as many rows as the last.
        let expected_keys = match &base {
            Some(base) if plan.starts_empty && !base.schema.key.is_empty() => base.served_rows()?,
            _ => 0,
        };
        let base = BaseRows(base);
        let seen = Seen::new(draft.scratch(), expected_keys as usize);
        Ok(Self {
            counts: RowCounts::default(),
            deletes: Deletes::new(plan.definition.clone(), base.clone()),
            output: Output { draft, written: 0, superseded: base.none() },
            starts_empty: plan.starts_empty,
            flags_deleted_rows: plan.definition.soft_deletes(),
            stamp,
            history,
            binder,
            seen,
            held: Hold::default(),
            patches: Patches::default(),
            patches_memory: Reservation::default(),
            respellings: (plan.has_base && plan.push.is_none() && !plan.behaviour.compares_keys)
                .then(RespellingCheck::default),
            read_again: base.none(),
            next_position: base.next_position()?,
            base,
        })
    }

    /// Takes whole rows. A column in `typed.absent` keeps the value that the row had.
    pub(in crate::load) fn upsert(
        &mut self,
        mut typed: Typed,
        rank: Rank,
        schema: &Schema,
        reject: Reject,
    ) -> Result<()> {
        if schema.key.is_empty() {
            return self.append(typed.batch, schema);
        }
        let keys = self.seen.admit(&mut typed, rank, schema, reject)?;
        let stored = self.base.find(&typed.batch, schema, &mut self.held)?;
        if let Some(respellings) = &mut self.respellings {
            respellings.add(&typed.batch, &stored, schema);
        }
        let mut batch = self.completed(typed, &stored, schema)?;
        self.patches.apply(&mut batch, &keys, rank.rule)?;
        self.take(batch, stored, schema)
    }

    /// Takes new values for some columns. They are applied when their rows come, or at the end.
    pub(in crate::load) fn update(&mut self, typed: Typed, rank: Rank, schema: &Schema, reject: Reject) -> Result<()> {
        let memory = self.count_waiting(&typed.batch);
        self.patches_memory.absorb(memory);
        self.patches.add(typed, rank, schema, reject)
    }

    /// Counts rows that must wait in memory, with their keys, so that the caches make room for them.
    pub(in crate::load) fn count_waiting(&self, rows: &Batch) -> Reservation {
        const BYTES_PER_KEY: usize = 80;
        self.output.draft.scratch().charge(rows.bytes() + rows.rows * BYTES_PER_KEY)
    }

    /// For a dataset with no key, whose rows keep their order.
    fn append(&mut self, mut batch: Batch, schema: &Schema) -> Result<()> {
        let positions = self.next_position..self.next_position + batch.rows as i64;
        self.next_position = positions.end;
        self.counts.inserted += batch.rows as u64;
        batch.set(system::POSITION, Column::from_numbers(AttributeType::Integer, positions.map(Some)));
        self.binder.bind(&mut batch, None, schema)?;
        self.stamp.apply(&mut batch);
        self.output.write(batch, schema)
    }

    /// The rows, with their old values where they leave a column out.
    fn completed(&self, typed: Typed, stored: &[Option<Stored>], schema: &Schema) -> Result<Batch> {
        const OLD: u32 = 0;
        const NEW: u32 = 1;
        let Typed { mut batch, absent, .. } = typed;
        if absent.is_empty() {
            return Ok(batch);
        }
        let old = self.base.read(stored, schema, |column| absent.iter().any(|(name, _)| **name == *column))?;
        for (name, left_out) in absent {
            let picks = (0..).zip(left_out).map(|(row, is_left_out)| (if is_left_out { OLD } else { NEW }, row));
            let column = Column::gather(&[old.column(&name), batch.column(&name)], picks)?;
            batch.set(name, column);
        }
        Ok(batch)
    }

    /// Counts each row against the one `stored` under its key, and tells whether it differs.
    fn compare(&mut self, hashes: &[i64], stored: &[Option<Stored>]) -> Vec<bool> {
        let mut changed = Vec::with_capacity(stored.len());
        for (old, hash) in stored.iter().zip(hashes) {
            let differs = old.is_none_or(|old| old.hash != *hash || old.flagged || old.placeholder);
            changed.push(differs);
            if old.is_none_or(|old| old.flagged) {
                self.counts.inserted += 1;
            } else if differs {
                self.counts.updated += 1;
            } else {
                self.counts.unchanged += 1;
            }
            if let Some(old) = old {
                self.read_again.insert(old.id);
            }
        }
        changed
    }

    /// Writes the rows that need it: those that changed, or all if the draft starts empty.
    fn take(&mut self, mut batch: Batch, mut stored: Vec<Option<Stored>>, schema: &Schema) -> Result<()> {
        let mut hashes = batch.source_hashes(schema);
        let mut changed = self.compare(&hashes, &stored);
        if !self.starts_empty {
            let rows: Vec<u32> = (0..batch.rows as u32).filter(|row| changed[*row as usize]).collect();
            stored = rows.iter().map(|row| stored[*row as usize]).collect();
            hashes = rows.iter().map(|row| hashes[*row as usize]).collect();
            changed = vec![true; rows.len()];
            batch = batch.keep(&rows);
        }
        if batch.rows == 0 {
            return Ok(());
        }
        for old in stored.iter().flatten() {
            self.output.superseded.insert(old.id);
        }
        batch.set(system::HASH, Column::from_numbers(AttributeType::Integer, hashes.into_iter().map(Some)));
        batch.fill(system::DELETED, AttributeType::Boolean, 0);
        self.stamp_changed_rows(&mut batch, &stored, &changed);
        if !schema.lookups.is_empty() {
            let is_surrogate_key = |column: &str| schema.lookups.iter().any(|lookup| *lookup.surrogate_key == *column);
            let old = self.base.read(&stored, schema, is_surrogate_key)?;
            self.binder.bind(&mut batch, Some(&old), schema)?;
        }
        if let Some(history) = &mut self.history {
            let old = self.base.read(&stored, schema, |_| true)?;
            let earlier = history.add_versions(&mut batch, &old, schema)?;
            for id in earlier.superseded {
                self.output.superseded.insert(id);
            }
            for versions in earlier.batches {
                self.output.write(versions, schema)?;
            }
        }
        self.output.write(batch, schema)
    }

    /// A row that is only written again keeps the stamp that it had.
    fn stamp_changed_rows(&self, batch: &mut Batch, stored: &[Option<Stored>], changed: &[bool]) {
        let unchanged = || stored.iter().zip(changed).map(|(old, changed)| old.filter(|_| !changed));
        let jobs = unchanged().map(|old| Some(old.map_or(self.stamp.job.0, |old| old.job)));
        let times = unchanged().map(|old| Some(old.map_or(self.stamp.at.0, |old| old.updated_at)));
        batch.set(system::JOB, Column::from_numbers(AttributeType::Integer, jobs));
        batch.set(system::UPDATED_AT, Column::from_numbers(AttributeType::Timestamp, times));
    }

    /// Applies the updates and deletes that have waited. Rows that match `compared` go unless they were read again.
    pub(in crate::load) fn close(mut self, compared: &Predicate, schema: &Schema) -> Result<Merged> {
        self.update_remaining_rows(schema)?;
        // The keys are the largest thing that a merge holds, and are needed no more.
        self.seen = Seen::default();
        let mut removed = self.base.none();
        let mut warning = None;
        if let Some(base) = self.base.0.clone() {
            removed = self.deletes.gone(&base, compared, &self.read_again)?;
            self.remove(&base, &removed, schema)?;
            if let Some(respellings) = &self.respellings {
                let mut accounted_for = removed.clone();
                accounted_for.add(&self.read_again);
                warning = respellings.warning(&base, &accounted_for)?;
            }
            if self.starts_empty {
                self.carry_over(&base, schema)?;
            }
        }
        Ok(Merged {
            output: self.output,
            counts: self.counts,
            updates: self.patches.counts(),
            removed,
            read_again: self.read_again,
            at_risk: self.deletes.at_risk()?,
            warning,
            history: self.history,
            binder: self.binder,
        })
    }

    /// Updates the rows that no upsert has brought. A load that starts empty has read every row that stays.
    fn update_remaining_rows(&mut self, schema: &Schema) -> Result<()> {
        let mut found = Vec::new();
        for patches in self.patches.batches() {
            found.push((patches.keys.clone(), self.base.find(&patches.typed.batch, schema, &mut self.held)?));
        }
        for (all_keys, all_stored) in found {
            let (mut keys, mut stored) = (Vec::new(), Vec::new());
            for (key, row) in all_keys.into_iter().zip(all_stored) {
                let is_waiting = |row: Stored| self.deletes.may_update(&row) && !self.read_again.contains(row.id);
                if !self.starts_empty && row.is_some_and(is_waiting) {
                    keys.push(key);
                    stored.push(row);
                }
            }
            let mut batch = self.base.read(&stored, schema, |column| schema.is_from_source(column))?;
            self.patches.apply(&mut batch, &keys, BEFORE_ALL_RULES)?;
            self.take(batch, stored, schema)?;
        }
        Ok(())
    }

    fn remove(&mut self, base: &Generation, gone: &RowSet, schema: &Schema) -> Result<()> {
        self.counts.deleted += gone.len();
        self.output.superseded.add(gone);
        // With no key, nothing tells a vanished row from one that was read again.
        if !self.flags_deleted_rows || base.schema.key.is_empty() {
            return Ok(());
        }
        for ids in gone.chunks() {
            let mut rows = base.read(&ids, |_| true)?.conformed(schema)?;
            rows.fill(system::DELETED, AttributeType::Boolean, 1);
            self.stamp.apply(&mut rows);
            self.output.write(rows, schema)?;
        }
        Ok(())
    }

    /// Copies what the source cannot give back: flagged and archived rows, closed versions, placeholders, and the rows
    /// of sources that only take pushes.
    fn carry_over(&mut self, base: &Generation, schema: &Schema) -> Result<()> {
        for ids in base.select(&Predicate::ALWAYS)?.without(&self.output.superseded).chunks() {
            self.output.write(base.read(&ids, |_| true)?.conformed(schema)?, schema)?;
        }
        Ok(())
    }
}
