//! One measure's running totals for every group.

use super::by_group::{ByGroup, Greatest};
use super::plan::{Gathered, Measure};
use super::values::Values;
use crate::engine::figures::FloatSum;
use crate::model::{Budget, Result, float_from_bits};

/// A measure uses one or two of these, and the others stay empty.
#[derive(Default)]
pub(super) struct Accumulator {
    /// Of values, unless each row has one.
    pub counts: ByGroup<u64>,
    pub sums_of_ordinals: ByGroup<u64>,
    /// For a median, its figure.
    pub sums_of_numbers: ByGroup<i128>,
    pub sums_of_floats: ByGroup<FloatSum>,
    /// For the least number, this has the greatest of the numbers with their bits inverted.
    pub extremes: ByGroup<Greatest>,
}

impl Accumulator {
    /// The groups are below `span`.
    pub(super) fn add(&mut self, measure: &Measure, values: &Values, span: usize, budget: &Budget) -> Result<()> {
        let groups = values.groups;
        if !measure.has_a_value_in_each_row() {
            self.counts.add(span, groups, std::iter::repeat(1), budget)?;
        }
        let (Some(profile), Some(codes)) = (&measure.profile, values.codes) else { return Ok(()) };
        let numbers = || profile.ordinals.numbers(codes).into_iter();
        match measure.gathered {
            Gathered::Count | Gathered::Median => Ok(()),
            Gathered::SumOfOrdinals => {
                let ordinals = profile.ordinals.narrow(codes).into_iter().map(u64::from);
                self.sums_of_ordinals.add(span, groups, ordinals, budget)
            }
            Gathered::SumOfNumbers => self.sums_of_numbers.add(span, groups, numbers().map(i128::from), budget),
            Gathered::SumOfFloats => {
                let sums = self.sums_of_floats.up_to(span, budget)?;
                for (group, bits) in groups.iter().zip(numbers()) {
                    sums[*group as usize].add(float_from_bits(bits));
                }
                Ok(())
            }
            Gathered::Least => self.extremes.add(span, groups, numbers().map(|number| Greatest(!number)), budget),
            Gathered::Greatest => self.extremes.add(span, groups, numbers().map(Greatest), budget),
        }
    }

    pub(super) fn merge(&mut self, other: Self) {
        self.counts.merge(other.counts);
        self.sums_of_ordinals.merge(other.sums_of_ordinals);
        self.sums_of_numbers.merge(other.sums_of_numbers);
        self.sums_of_floats.merge(other.sums_of_floats);
        self.extremes.merge(other.extremes);
    }

    pub(super) fn merge_lanes(&mut self, span: usize) {
        self.counts.merge_lanes(span);
        self.sums_of_ordinals.merge_lanes(span);
        self.sums_of_numbers.merge_lanes(span);
        self.sums_of_floats.merge_lanes(span);
        self.extremes.merge_lanes(span);
    }
}
