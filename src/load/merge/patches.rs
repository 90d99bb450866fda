//! Updates: new values for some columns of rows that exist.
//!
//! They are read first and kept in memory. Each is applied to its row when an upsert brings that, or else at the end.

use super::seen::{Rank, Reject, Seen};
use crate::model::{Batch, Column, Key, Result, Schema};
use crate::source::Typed;

pub(super) struct PatchBatch {
    pub typed: Typed,
    pub keys: Vec<Option<Key>>,
}

/// Where a key's update is.
struct PatchPlace {
    batch: usize,
    row: u32,
    has_met_its_row: bool,
}

/// A row that is being merged, and the row of a batch of updates that has its key.
#[derive(Clone, Copy)]
struct Match {
    row: usize,
    patch: u32,
}

/// One rule's updates.
#[derive(Default)]
struct RulePatches {
    rule: usize,
    seen: Seen,
    batches: Vec<PatchBatch>,
    /// By the key's number.
    places: Vec<PatchPlace>,
}

/// How many of a rule's updates met a row.
pub(in crate::load) struct UpdateCounts {
    pub rule: usize,
    pub matched: u64,
    pub given: u64,
}

/// In the order of their rules.
#[derive(Default)]
pub(super) struct Patches(Vec<RulePatches>);

impl RulePatches {
    /// For each batch of updates, those that are for rows with these keys. Notes that they have met their rows.
    fn meet(&mut self, keys: &[Option<Key>]) -> Result<Vec<Vec<Match>>> {
        let mut finder = self.seen.keys().finder();
        let mut by_batch = vec![Vec::new(); self.batches.len()];
        for (row, key) in keys.iter().enumerate() {
            if let Some(key) = key
                && let Some(known) = finder.find(*key)?
            {
                let place = &mut self.places[known.number];
                place.has_met_its_row = true;
                by_batch[place.batch].push(Match { row, patch: place.row });
            }
        }
        Ok(by_batch)
    }
}

/// Lays the matching updates over the rows, in each column that they do not leave out.
fn overlay(rows: &mut Batch, patches: &Typed, matches: &[Match]) -> Result<()> {
    const OWN: u32 = 0;
    const PATCHED: u32 = 1;
    for (name, column) in &patches.batch.columns {
        let left_out = patches.absent.iter().find(|(absent, _)| absent == name).map(|(_, rows)| rows);
        let mut picks: Vec<(u32, u32)> = (0..rows.rows as u32).map(|row| (OWN, row)).collect();
        for Match { row, patch } in matches {
            if !left_out.is_some_and(|left_out| left_out[*patch as usize]) {
                picks[*row] = (PATCHED, *patch);
            }
        }
        let patched = Column::gather(&[rows.column(name), Some(column)], picks.into_iter())?;
        rows.set(name.clone(), patched);
    }
    Ok(())
}

impl Patches {
    pub(super) fn add(&mut self, mut typed: Typed, rank: Rank, schema: &Schema, reject: Reject) -> Result<()> {
        let position = match self.0.binary_search_by_key(&rank.rule, |patches| patches.rule) {
            Ok(position) => position,
            Err(position) => {
                self.0.insert(position, RulePatches { rule: rank.rule, ..RulePatches::default() });
                position
            }
        };
        let patches = &mut self.0[position];
        let keys = patches.seen.admit(&mut typed, rank, schema, reject)?;
        for row in 0..keys.len() as u32 {
            patches.places.push(PatchPlace { batch: patches.batches.len(), row, has_met_its_row: false });
        }
        patches.batches.push(PatchBatch { typed, keys });
        Ok(())
    }

    /// Lays the updates of the rules after `rule` over the rows, which have these keys.
    pub(super) fn apply(&mut self, rows: &mut Batch, keys: &[Option<Key>], rule: usize) -> Result<()> {
        for patches in &mut self.0 {
            let by_batch = patches.meet(keys)?;
            if patches.rule <= rule {
                continue;
            }
            for (batch, matches) in patches.batches.iter().zip(by_batch) {
                if !matches.is_empty() {
                    overlay(rows, &batch.typed, &matches)?;
                }
            }
        }
        Ok(())
    }

    pub(super) fn batches(&self) -> impl Iterator<Item = &PatchBatch> {
        self.0.iter().flat_map(|patches| &patches.batches)
    }

    pub(super) fn counts(&self) -> Vec<UpdateCounts> {
        let count = |patches: &RulePatches| UpdateCounts {
            rule: patches.rule,
            matched: patches.places.iter().filter(|place| place.has_met_its_row).count() as u64,
            given: patches.places.len() as u64,
        };
        self.0.iter().map(count).collect()
    }
}
