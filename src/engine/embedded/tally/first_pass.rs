//! Finds the groups, counts their rows and gathers the plain measures, in one pass.

use super::accumulator::Accumulator;
use super::by_group::ByGroup;
use super::grouping::{GROUPS, Grouping, SegmentRows};
use super::numbering::Method;
use super::ordinals::SegmentCodes;
use super::plan::{Gathered, Measure};
use super::values::ValueReader;
use crate::engine::embedded::encoded::Domain;
use crate::model::{Budget, Result};

/// With few groups, neighbouring rows often share one, and each addition would wait for the one before. So the rows
/// take turns among this many copies of the totals.
const LANES: u32 = 4;
const MOST_GROUPS_IN_LANES: usize = 64;

pub(super) struct GroupTotals {
    pub rows: ByGroup<u64>,
    /// By measure.
    pub measures: Vec<Accumulator>,
}

pub(super) fn run(grouping: &Grouping, measures: &[Measure]) -> Result<GroupTotals> {
    let pass = FirstPass { grouping, measures, budget: grouping.scanning.budget };
    let start = || GroupTotals {
        rows: ByGroup::default(),
        measures: measures.iter().map(|_| Accumulator::default()).collect(),
    };
    let segments = grouping.selection.segments.len();
    let mut by_thread =
        grouping.workers.fold(segments, start, |totals, position| match grouping.rows_of(position, None)? {
            Some(rows) => pass.add_segment(totals, &rows),
            None => Ok(()),
        })?;

    let mut totals = by_thread.swap_remove(0);
    for other in by_thread {
        totals.rows.merge(other.rows);
        for (accumulator, other) in totals.measures.iter_mut().zip(other.measures) {
            accumulator.merge(other);
        }
    }
    if pass.uses_lanes() {
        let span = grouping.numbering.span();
        totals.rows.merge_lanes(span);
        for accumulator in &mut totals.measures {
            accumulator.merge_lanes(span);
        }
    }
    Ok(totals)
}

struct FirstPass<'a> {
    grouping: &'a Grouping<'a>,
    measures: &'a [Measure<'a>],
    budget: &'a Budget,
}

impl FirstPass<'_> {
    fn uses_lanes(&self) -> bool {
        let numbering = &self.grouping.numbering;
        numbering.method == Method::Direct && numbering.span() <= MOST_GROUPS_IN_LANES
    }

    /// What can be had from the masks is, and only the rest goes through blocks.
    fn add_segment(&self, totals: &mut GroupTotals, rows: &SegmentRows) -> Result<()> {
        let mut readers = Vec::new();
        for (measure, accumulator) in self.measures.iter().zip(&mut totals.measures) {
            if !measure.is_plain() {
                continue;
            }
            let reader = ValueReader::new(measure, rows)?;
            if !self.add_by_mask(&reader, rows, accumulator)? {
                readers.push((reader, accumulator));
            }
        }
        let are_rows_counted = self.count_by_codes(rows, &mut totals.rows, !readers.is_empty())?;
        if are_rows_counted && readers.is_empty() {
            return Ok(());
        }
        let uses_lanes = self.uses_lanes();
        self.grouping.for_each_block(rows, |mut block| {
            let mut span = self.grouping.numbering.span();
            if uses_lanes {
                spread_over_lanes(&mut block.lists[GROUPS], span as u32);
                span *= LANES as usize;
            }
            if !are_rows_counted {
                totals.rows.add(span, &block.lists[GROUPS], std::iter::repeat(1), self.budget)?;
            }
            for (reader, accumulator) in &mut readers {
                reader
                    .read(&block, self.budget, |values| accumulator.add(reader.measure, values, span, self.budget))?;
            }
            Ok(())
        })
    }

    /// With no key or one of few codes, as in a facet, no row needs its group. Tells whether that was so.
    fn count_by_codes(&self, rows: &SegmentRows, counts: &mut ByGroup<u64>, needs_blocks: bool) -> Result<bool> {
        let numbering = &self.grouping.numbering;
        let ordinals = match &self.grouping.keys.fields[..] {
            _ if numbering.method == Method::Hashed => return Ok(false),
            [] => {
                counts.up_to(1, self.budget)?[0] += rows.rows.count as u64;
                return Ok(true);
            }
            [ordinals] if !needs_blocks => ordinals,
            _ => return Ok(false),
        };
        let column = rows.view.column(ordinals.field)?;
        if column.offsets.is_some() || column.highest as usize > rows.rows.count / 8 {
            return Ok(false);
        }
        let count_of_code = column.count_codes(&rows.rows);
        let codes: Vec<u32> = (0..=column.highest).filter(|code| count_of_code[*code as usize] > 0).collect();
        let groups = ordinals.narrow(SegmentCodes { segment: rows.segment, column: &column, codes: &codes });
        counts.add(numbering.span(), &groups, codes.iter().map(|code| count_of_code[*code as usize]), self.budget)?;
        Ok(true)
    }

    /// With no key, a count or a sum of evenly spaced numbers follows from the mask and the codes. Tells whether it did.
    fn add_by_mask(&self, reader: &ValueReader, rows: &SegmentRows, accumulator: &mut Accumulator) -> Result<bool> {
        if !self.grouping.keys.fields.is_empty() || rows.rows.is_sparse {
            return Ok(false);
        }
        let mask = reader.passing.as_ref().unwrap_or(&rows.rows.mask);
        let measure = reader.measure;
        let count = match (&reader.column, measure.gathered) {
            (None, _) => mask.count() as u64,
            (Some(column), _) if column.offsets.is_some() => return Ok(false),
            (Some(column), Gathered::Count) => column.count_values(mask),
            (Some(column), Gathered::SumOfOrdinals) => {
                let (Domain::Spaced { first, step }, Some(profile)) = (&column.domain, &measure.profile) else {
                    return Ok(false);
                };
                let count = column.count_values(mask);
                let (of_first, factor) = profile.ordinals.spacing_of(*first, *step);
                let sum = of_first as u64 * count + factor * (column.sum_codes(mask) - count);
                accumulator.sums_of_ordinals.up_to(1, self.budget)?[0] += sum;
                count
            }
            _ => return Ok(false),
        };
        accumulator.counts.up_to(1, self.budget)?[0] += count;
        Ok(true)
    }
}

fn spread_over_lanes(groups: &mut [u32], span: u32) {
    for turn in groups.as_chunks_mut::<{ LANES as usize }>().0 {
        for (group, lane) in turn.iter_mut().zip(0..LANES) {
            *group += lane * span;
        }
    }
}
