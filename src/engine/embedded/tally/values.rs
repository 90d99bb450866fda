//! The values that count towards a measure, block by block.

use super::block::{Block, Taken};
use super::grouping::{GROUPS, Grouping, SegmentRows};
use super::ordinals::SegmentCodes;
use super::plan::{Gathered, Measure};
use super::profile::Profile;
use super::seen::Seen;
use super::slices;
use crate::engine::cache::Cached;
use crate::engine::embedded::encoded::EncodedColumn;
use crate::engine::mask::Mask;
use crate::model::{Budget, Result};

/// The list of a block that holds the values' codes, if the measure has a field.
const CODES: usize = 1;

/// Some values, none of them null, and their groups.
pub(super) struct Values<'a> {
    pub groups: &'a [u32],
    /// `None` where the measure counts rows.
    pub codes: Option<SegmentCodes<'a>>,
}

/// One measure in one segment.
pub(super) struct ValueReader<'a> {
    pub measure: &'a Measure<'a>,
    segment: usize,
    pub column: Option<Cached<EncodedColumn>>,
    /// The rows that pass the measure's filter, if it has one.
    pub passing: Option<Mask>,
}

impl<'a> ValueReader<'a> {
    pub(super) fn new(measure: &'a Measure<'a>, rows: &SegmentRows) -> Result<Self> {
        let mut passing = None;
        if let Some(filter) = measure.filter {
            let mut mask = rows.rows.mask.clone();
            rows.view.narrow(&mut mask, filter)?;
            passing = Some(mask);
        }
        let column = measure.field.map(|field| rows.view.column(field)).transpose()?;
        Ok(Self { measure, segment: rows.segment, column, passing })
    }

    /// Calls `visit` with the block's values.
    pub(super) fn read(&self, block: &Block, budget: &Budget, visit: impl FnOnce(&Values) -> Result<()>) -> Result<()> {
        if let Some(column) = &self.column
            && !column.has_nulls
            && self.passing.is_none()
        {
            // Every entry has one value, so the block serves as it is.
            let codes = SegmentCodes { segment: self.segment, column, codes: &block.codes(column) };
            return visit(&Values { groups: &block.lists[GROUPS], codes: Some(codes) });
        }
        let mut block = block.copy(budget)?;
        self.keep_values(&mut block, budget)?;
        visit(&self.values_of(&block))
    }

    /// Leaves one entry for each value that passes the filter.
    fn keep_values(&self, block: &mut Block, budget: &Budget) -> Result<()> {
        if let Some(passing) = &self.passing {
            let passes: Vec<bool> = block.rows.iter().map(|row| passing.contains((*row).into())).collect();
            block.retain(&passes);
        }
        if let Some(column) = &self.column {
            let taken = if self.measure.gathered == Gathered::Median { Taken::OnceEach } else { Taken::All };
            block.push_codes(column, taken, budget)?;
        }
        Ok(())
    }

    fn values_of<'b>(&'b self, block: &'b Block) -> Values<'b> {
        let codes_in = |column| SegmentCodes { segment: self.segment, column, codes: &block.lists[CODES] };
        Values { groups: &block.lists[GROUPS], codes: self.column.as_ref().map(|column| codes_in(column)) }
    }
}

/// A pass of the measure's own. Each thread adds values to a state that it makes with `start`. Gives the states.
pub(super) fn fold<S: Send>(
    grouping: &Grouping,
    measure: &Measure,
    start: impl Fn() -> S + Sync,
    add: impl Fn(&mut S, &Values) -> Result<()> + Sync,
) -> Result<Vec<S>> {
    if measure.counts_once {
        return fold_once_each(grouping, measure, start, add);
    }
    grouping.workers.fold(grouping.selection.segments.len(), start, |state, position| {
        let Some(rows) = grouping.rows_of(position, None)? else { return Ok(()) };
        let reader = ValueReader::new(measure, &rows)?;
        grouping
            .for_each_block(&rows, |block| reader.read(&block, grouping.scanning.budget, |values| add(state, values)))
    })
}

/// The threads take slices of the values, or of a field of `per`, so none meets a combination that another has seen.
fn fold_once_each<S: Send>(
    grouping: &Grouping,
    measure: &Measure,
    start: impl Fn() -> S + Sync,
    add: impl Fn(&mut S, &Values) -> Result<()> + Sync,
) -> Result<Vec<S>> {
    let budget = grouping.scanning.budget;
    let fields: Vec<&Profile> = measure.per.iter().chain(&measure.profile).map(|profile| &**profile).collect();
    let (method, workload) = Seen::plan(grouping, &fields);
    let slices = slices::divide(grouping.scanning, grouping.workers, &fields, &workload);
    grouping.workers.at_once().fold(slices.len(), start, |state, task| {
        let slice = slices[task].as_ref();
        let mut seen = Seen::new(grouping, slices::ordinals_within(&fields, slice), method);
        for position in 0..grouping.selection.segments.len() {
            let Some(rows) = grouping.rows_of(position, slice)? else { continue };
            let reader = ValueReader::new(measure, &rows)?;
            let mut per_columns = Vec::new();
            for profile in &measure.per {
                per_columns.push(rows.view.column(profile.ordinals.field)?);
            }
            grouping.for_each_block(&rows, |mut block| {
                reader.keep_values(&mut block, budget)?;
                let per_codes: Vec<Vec<u32>> = per_columns.iter().map(|column| block.codes(column)).collect();
                let mut combination = Vec::new();
                for (column, codes) in per_columns.iter().zip(&per_codes) {
                    combination.push(SegmentCodes { segment: rows.segment, column, codes });
                }
                let values = reader.values_of(&block);
                combination.extend(values.codes);
                let is_new = seen.add(values.groups, &combination, budget)?;
                block.retain(&is_new);
                add(state, &reader.values_of(&block))
            })?;
        }
        Ok(())
    })
}
