//! A few thousand entries of one segment, which go through each step of a tally together.
//!
//! An entry is a row. A row that has a list of values makes an entry for each.

use std::ops::Range;

use crate::engine::embedded::codes::{Code, with_codes};
use crate::engine::embedded::encoded::EncodedColumn;
use crate::model::{Budget, Reservation, Result, limits};

const LEAST_RUN: usize = 32;

#[derive(Default)]
pub(super) struct Block {
    pub rows: Vec<u16>,
    /// The same rows as runs of neighbours, whose codes are quicker to copy. Empty unless the runs are long.
    runs: Vec<Range<usize>>,
    /// The lists that go with the rows, entry by entry: keys' codes at first, and then groups and a value's codes.
    pub lists: Vec<Vec<u32>>,
    memory: Reservation,
}

/// What becomes of a row's values that are equal, and of a row that has none.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Taken {
    /// Each once, and null if there is none.
    AsKeys,
    OnceEach,
    All,
}

impl Block {
    /// The rows are in ascending order, and there is at least one.
    pub(super) fn of(rows: &[u16]) -> Self {
        Self { rows: rows.to_vec(), runs: long_runs(rows), ..Self::default() }
    }

    pub(super) fn len(&self) -> usize {
        self.rows.len()
    }

    /// A copy for one measure to change.
    pub(super) fn copy(&self, budget: &Budget) -> Result<Self> {
        let memory =
            if self.memory.bytes() > 0 { budget.reserve(self.memory.bytes())? } else { Reservation::default() };
        Ok(Self { rows: self.rows.clone(), runs: self.runs.clone(), lists: self.lists.clone(), memory })
    }

    /// The code of each entry's row. The column must hold one value in a row.
    pub(super) fn codes(&self, column: &EncodedColumn) -> Vec<u32> {
        with_codes!(column, |codes| {
            if self.runs.is_empty() {
                return self.rows.iter().map(|row| codes[usize::from(*row)].wide()).collect();
            }
            let mut wide = Vec::with_capacity(self.rows.len());
            for run in &self.runs {
                wide.extend(codes[run.clone()].iter().map(|code| code.wide()));
            }
            wide
        })
    }

    /// Adds the column's codes as a last list.
    pub(super) fn push_codes(&mut self, column: &EncodedColumn, taken: Taken, budget: &Budget) -> Result<()> {
        if column.offsets.is_some() {
            return self.expand(column, taken, budget);
        }
        let codes = self.codes(column);
        let mut is_present = None;
        if column.has_nulls && taken != Taken::AsKeys {
            is_present = Some(codes.iter().map(|code| *code != 0).collect::<Vec<bool>>());
        }
        self.lists.push(codes);
        if let Some(is_present) = is_present {
            self.retain(&is_present);
        }
        Ok(())
    }

    /// Makes an entry for each of a row's values.
    fn expand(&mut self, column: &EncodedColumn, taken: Taken, budget: &Budget) -> Result<()> {
        let most: usize = self.rows.iter().map(|row| column.slots((*row).into()).len().max(1)).sum();
        if most > limits::COMBINATIONS {
            bail!(
                LimitExceeded,
                "its lists of values make more than the limit of {} combinations",
                limits::COMBINATIONS
            );
        }
        // The later steps make several lists as long.
        let memory = budget.reserve(most * (self.lists.len() + 4) * size_of::<u64>())?;
        let mut origins: Vec<u32> = Vec::with_capacity(most);
        let mut codes = Vec::with_capacity(most);
        let mut of_row = Vec::new();
        for (entry, &row) in self.rows.iter().enumerate() {
            budget.check_at_step(entry)?;
            of_row.clear();
            of_row.extend(column.codes_of(row.into()));
            if taken != Taken::All {
                of_row.sort_unstable();
                of_row.dedup();
            }
            if of_row.is_empty() && taken == Taken::AsKeys {
                of_row.push(0);
            }
            codes.extend_from_slice(&of_row);
            origins.resize(codes.len(), entry as u32);
        }
        self.pick(&origins);
        self.lists.push(codes);
        self.memory = memory;
        Ok(())
    }

    pub(super) fn retain(&mut self, is_kept: &[bool]) {
        if !is_kept.contains(&false) {
            return;
        }
        // Every position is written and only some are passed, which takes no branch.
        let mut kept = vec![0u32; is_kept.len()];
        let mut count = 0;
        for (entry, is_kept) in (0..).zip(is_kept) {
            kept[count] = entry;
            count += usize::from(*is_kept);
        }
        kept.truncate(count);
        self.pick(&kept);
    }

    /// Keeps these entries, each as often as it is named.
    fn pick(&mut self, entries: &[u32]) {
        self.rows = entries.iter().map(|entry| self.rows[*entry as usize]).collect();
        for list in &mut self.lists {
            *list = entries.iter().map(|entry| list[*entry as usize]).collect();
        }
        self.runs.clear();
    }
}

/// Ascending rows as runs, or nothing if more than one row in [`LEAST_RUN`] is missing between them.
fn long_runs(mut rows: &[u16]) -> Vec<Range<usize>> {
    let mut runs = Vec::new();
    let missing = usize::from(rows[rows.len() - 1] - rows[0]) + 1 - rows.len();
    if missing * LEAST_RUN > rows.len() {
        return runs;
    }
    while let Some(&first) = rows.first() {
        // Up to the first gap, a row lies as far from the first as its position says.
        let is_in_run = |position: usize| rows.get(position).is_some_and(|row| usize::from(row - first) == position);
        let mut length = 1;
        for step in [256, 32, 4, 1] {
            while is_in_run(length + step - 1) {
                length += step;
            }
        }
        runs.push(first.into()..usize::from(first) + length);
        rows = &rows[length..];
    }
    runs
}
