//! Finds the groups, counts their rows and gathers the plain measures, in one pass.

use super::grouping::{GROUPS, Grouping, SegmentRows};
use super::numbering::Method;
use super::ordinals::SegmentCodes;
use super::plan::{Gathered, Measure};
use super::totals::Totals;
use super::values::ValueReader;
use crate::engine::embedded::encoded::Domain;
use crate::model::{Budget, Result};

/// With few groups, neighbouring rows often share one, and each addition would wait for the one before. So the rows
/// take turns among this many copies of the totals.
const LANES: u32 = 4;
const MOST_GROUPS_IN_LANES: usize = 64;

/// `measures` are the plain ones.
pub(super) fn run<'a>(grouping: &Grouping, measures: &[&'a Measure<'a>]) -> Result<Totals<'a>> {
    let pass = FirstPass { grouping, measures, budget: grouping.scanning.budget };
    let segments = grouping.selection.segments.len();
    let add_segment = |totals: &mut Totals, position| match grouping.rows_of(position, None)? {
        Some(rows) => pass.add_segment(totals, &rows),
        None => Ok(()),
    };
    let mut by_thread = grouping.workers.fold(segments, || Totals::new(measures), add_segment)?;
    let mut totals = by_thread.swap_remove(0);
    for other in by_thread {
        totals.merge(other);
    }
    if pass.uses_lanes() {
        totals.merge_lanes(grouping.numbering.span());
    }
    Ok(totals)
}

struct FirstPass<'a> {
    grouping: &'a Grouping<'a>,
    measures: &'a [&'a Measure<'a>],
    budget: &'a Budget,
}

impl FirstPass<'_> {
    fn uses_lanes(&self) -> bool {
        let numbering = &self.grouping.numbering;
        numbering.method == Method::Direct && numbering.span() <= MOST_GROUPS_IN_LANES
    }

    /// What can be had from the masks is, and only the rest goes through blocks.
    fn add_segment(&self, totals: &mut Totals, rows: &SegmentRows) -> Result<()> {
        let mut readers = Vec::new();
        for (slot, measure) in self.measures.iter().enumerate() {
            let reader = ValueReader::new(measure, rows)?;
            match self.total_by_mask(&reader, rows) {
                Some(whole) => totals.make_room(1, self.budget)?.add_whole(slot, whole.values, whole.sum_of_ordinals),
                None => readers.push((slot, reader)),
            }
        }
        let are_rows_counted = self.count_by_codes(rows, totals, !readers.is_empty())?;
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
            let mut adding = totals.make_room(span, self.budget)?;
            if !are_rows_counted {
                adding.add_rows(&block.lists[GROUPS], std::iter::repeat(1));
            }
            for (slot, reader) in &readers {
                reader.read(&block, self.budget, |values| {
                    adding.add_values(*slot, values);
                    Ok(())
                })?;
            }
            Ok(())
        })
    }

    /// With no key or one of few codes, as in a facet, no row needs its group. Tells whether that was so.
    fn count_by_codes(&self, rows: &SegmentRows, totals: &mut Totals, needs_blocks: bool) -> Result<bool> {
        let numbering = &self.grouping.numbering;
        let ordinals = match &self.grouping.keys.fields[..] {
            _ if numbering.method == Method::Hashed => return Ok(false),
            [] => {
                totals.make_room(1, self.budget)?.add_rows(&[0], std::iter::once(rows.rows.count as u64));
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
        let counts = codes.iter().map(|code| count_of_code[*code as usize]);
        totals.make_room(numbering.span(), self.budget)?.add_rows(&groups, counts);
        Ok(true)
    }

    /// With no key, a count or a sum of evenly spaced numbers follows from the mask and the codes.
    fn total_by_mask(&self, reader: &ValueReader, rows: &SegmentRows) -> Option<WholeSegment> {
        if !self.grouping.keys.fields.is_empty() || rows.rows.is_sparse {
            return None;
        }
        let mask = reader.passing.as_ref().unwrap_or(&rows.rows.mask);
        let Some(column) = &reader.column else {
            return Some(WholeSegment { values: mask.count() as u64, sum_of_ordinals: None });
        };
        match (reader.measure.gathered, &column.domain, &reader.measure.profile) {
            _ if column.offsets.is_some() => None,
            (Gathered::Count, _, _) => Some(WholeSegment { values: column.count_values(mask), sum_of_ordinals: None }),
            (Gathered::SumOfOrdinals, Domain::Spaced { first, step }, Some(profile)) => {
                let values = column.count_values(mask);
                let (of_first, factor) = profile.ordinals.spacing_of(*first, *step);
                let sum = of_first as u64 * values + factor * (column.sum_codes(mask) - values);
                Some(WholeSegment { values, sum_of_ordinals: Some(sum) })
            }
            _ => None,
        }
    }
}

struct WholeSegment {
    values: u64,
    sum_of_ordinals: Option<u64>,
}

fn spread_over_lanes(groups: &mut [u32], span: u32) {
    for turn in groups.as_chunks_mut::<{ LANES as usize }>().0 {
        for (group, lane) in turn.iter_mut().zip(0..LANES) {
            *group += lane * span;
        }
    }
}
