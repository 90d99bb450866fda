//! Adds one segment's selected rows to a pass's totals, facet counts among them, by their codes wherever that is exact.

use super::encoded::{Code, Domain, EncodedColumn, with_codes};
use super::group::Groups;
use super::view::SegmentView;
use crate::engine::mask::{Mask, Selected};
use crate::engine::tally::Pass;
use crate::engine::totals::{Keep, Measure, Total, Totals};
use crate::model::{AttributeType, Cell, Result};

/// One `u64` holds a group's sum of codes in the bits below this, and its count of values in those from it up.
const COUNT_SHIFT: u32 = 47;

pub(super) fn add_segment<'a>(
    totals: &mut Totals<'a>,
    view: &'a SegmentView,
    selected: &Selected,
    pass: &Pass,
) -> Result<()> {
    if selected.count == 0 {
        return Ok(());
    }
    let by: Vec<_> = pass.by.iter().map(|field| view.column(field)).collect::<Result<_>>()?;
    let (groups, counts) =
        if pass.measures.is_empty() { Groups::for_counts(selected, &by)? } else { Groups::new(selected, &by)? };

    let used: Vec<usize> = (0..groups.span).filter(|local| counts[*local] > 0).collect();
    let mut global = vec![0u32; groups.span];
    let mut key = vec![Cell::Null; by.len()];
    for &local in &used {
        groups.key(local, &mut key);
        let group = totals.group(&key);
        totals.rows[group] += counts[local];
        global[local] = group as u32;
    }
    totals.check_size()?;

    let grouped = GroupedSegment { view, selected, groups, is_one_group: by.is_empty(), used, global };
    for (measure, by_group) in pass.measures.iter().zip(&mut totals.by_measure) {
        grouped.add_measure(measure, by_group)?;
    }
    Ok(())
}

/// A segment's selected rows in groups. A group has a local number in the segment, and a global one in the totals.
struct GroupedSegment<'a, 's> {
    view: &'a SegmentView<'a>,
    selected: &'s Selected,
    groups: Groups<'a, 's>,
    is_one_group: bool,
    /// The local numbers that have rows.
    used: Vec<usize>,
    /// The global number of each local one.
    global: Vec<u32>,
}

impl<'a> GroupedSegment<'a, '_> {
    /// `totals` has the measure's total for each global group.
    fn add_measure(&self, measure: &Measure, totals: &mut [Total<'a>]) -> Result<()> {
        let mut filtered = None;
        if let Some(filter) = measure.filter {
            let mut mask = self.selected.mask.clone();
            self.view.narrow(&mut mask, filter)?;
            filtered = Some(mask);
        }
        let passing = filtered.as_ref();
        let Some(field) = measure.field else {
            self.count_rows(passing, totals);
            return Ok(());
        };
        let column = self.view.column(field)?;
        let is_single = column.offsets.is_none();
        match (&column.domain, measure.keep) {
            (Domain::Spaced { first, step }, Keep::Sum | Keep::Count)
                if is_single && column.kind != AttributeType::Float =>
            {
                let packed = self.packed_sums(column, passing);
                self.add_packed_sums(&packed, *first, *step, totals);
            }
            (_, Keep::Min | Keep::Max) if is_single && passing.is_none() => {
                self.add_extreme_codes(column, measure.keep, totals);
            }
            _ => self.add_each_value(column, measure.keep, passing, totals),
        }
        Ok(())
    }

    fn count_rows(&self, passing: Option<&Mask>, totals: &mut [Total]) {
        let counts = self.groups.sum(|row| passing.is_none_or(|passing| passing.contains(row)).into());
        for &local in &self.used {
            totals[self.global[local] as usize].count += counts[local];
        }
    }

    /// For each local group, its count of values and its sum of codes, packed at [`COUNT_SHIFT`].
    fn packed_sums(&self, column: &EncodedColumn, passing: Option<&Mask>) -> Vec<u64> {
        if self.is_one_group && !self.selected.is_sparse {
            let mask = passing.unwrap_or(&self.selected.mask);
            return vec![column.count_values(mask) << COUNT_SHIFT | column.sum_codes(mask)];
        }
        let pack = |code: u32| u64::from(code) | u64::from(code != 0) << COUNT_SHIFT;
        with_codes!(column, |codes| match passing {
            None => self.groups.sum(|row| pack(codes[row].wide())),
            Some(passing) => self.groups.sum(|row| pack(codes[row].wide()) * u64::from(passing.contains(row))),
        })
    }

    /// Code `n` stands for `first + (n - 1) * step`.
    fn add_packed_sums(&self, packed: &[u64], first: i64, step: u64, totals: &mut [Total]) {
        for &local in &self.used {
            let count = packed[local] >> COUNT_SHIFT;
            let sum_of_codes = packed[local] & ((1 << COUNT_SHIFT) - 1);
            let total = &mut totals[self.global[local] as usize];
            total.count += count;
            total.sum += i128::from(first) * i128::from(count) + i128::from(step) * i128::from(sum_of_codes - count);
        }
    }

    fn add_extreme_codes(&self, column: &'a EncodedColumn, keep: Keep, totals: &mut [Total<'a>]) {
        // Negating makes the lowest code the highest, leaves null at 0, and is its own inverse.
        let turn = |code: u32| if keep == Keep::Min { code.wrapping_neg() } else { code };
        let mut best = vec![0; self.groups.span];
        with_codes!(column, |codes| {
            self.groups.for_each_row(|row, local| best[local] = turn(codes[row].wide()).max(best[local]));
        });
        for &local in &self.used {
            totals[self.global[local] as usize].offer(column.cell(turn(best[local])), keep);
        }
    }

    fn add_each_value(&self, column: &'a EncodedColumn, keep: Keep, passing: Option<&Mask>, totals: &mut [Total<'a>]) {
        self.groups.for_each_row(|row, local| {
            if passing.is_none_or(|passing| passing.contains(row)) {
                let total = &mut totals[self.global[local] as usize];
                for code in column.codes_of(row) {
                    total.add(column.cell(code), column.kind, keep);
                }
            }
        });
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use crate::engine::embedded::naive;
    use crate::engine::embedded::samples::{Random, few_cases};
    use crate::model::query::Function::{Avg, Count, Distinct, Max, Median, Min, Sum};
    use crate::model::scan::Page;

    proptest! {
        #![proptest_config(few_cases())]

        #[test]
        fn running_totals_equal_those_of_the_values(seed: u64) {
            let mut random = Random(seed);
            let sample = random.sample(2, 300);
            for _ in 0..20 {
                let tallies = vec![random.tally(&[Count, Sum, Sum, Avg, Min, Max])];
                let scan = random.scan(tallies, Page::default());
                naive::assert_answers(&sample.rows, &scan, 0, &sample.segments.scan(&scan).unwrap());
            }
        }

        #[test]
        fn metrics_with_a_pass_of_their_own_equal_those_of_the_values(seed: u64) {
            let mut random = Random(seed);
            let sample = random.sample(2, 100);
            for _ in 0..20 {
                let tallies = vec![random.tally(&[Count, Distinct, Median])];
                let scan = random.scan(tallies, Page::default());
                naive::assert_answers(&sample.rows, &scan, 0, &sample.segments.scan(&scan).unwrap());
            }
        }
    }
}
