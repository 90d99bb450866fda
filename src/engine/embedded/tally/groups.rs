//! The finished groups of one slice, with their keys and metrics as numbers that sort as the values do.

use std::cmp::Ordering;

use super::accumulator::Accumulator;
use super::digits::KeyDigits;
use super::first_pass::{self, GroupTotals};
use super::grouping::Grouping;
use super::numbering::NumberedKeys;
use super::plan::{Gathered, Measure, Plan};
use super::{median, values};
use crate::engine::figures;
use crate::model::decimal::Decimal;
use crate::model::query::Function;
use crate::model::{AttributeType, Result, Value, float_bits, float_from_bits};

/// A key's number, a count, an exact sum, a float's bits or a [`figures::median_rank`].
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Rank(i128);

impl Rank {
    pub(super) const NULL: Self = Self(i128::MAX);

    fn of_float(float: f64) -> Self {
        Self(float_bits(float).into())
    }

    /// Nulls come last in both directions.
    #[inline]
    pub(super) fn order(self, other: Self, descending: bool) -> Ordering {
        if descending && self != Self::NULL && other != Self::NULL { other.cmp(&self) } else { self.cmp(&other) }
    }

    /// `position` is its place among the keys and metrics.
    #[inline]
    pub(super) fn value(self, plan: &Plan, position: usize) -> Value {
        if self == Self::NULL {
            return Value::Null;
        }
        let Some(metric_position) = position.checked_sub(plan.keys.len()) else {
            let ordinals = &plan.keys[position].ordinals;
            return Value::from_cell(ordinals.field.kind, ordinals.cell(self.0 as i64));
        };
        let metric = &plan.tally.metrics[metric_position];
        let kind = metric.kind();
        match metric.function {
            Function::Median => figures::median_value(kind, self.0),
            _ if kind == AttributeType::Float => Value::Float(float_from_bits(self.0 as i64)),
            Function::Min | Function::Max => {
                let measure = &plan.measures[plan.measure_of_metric[metric_position].expect("it has a field")];
                let profile = measure.profile.as_ref().expect("it has a field");
                Value::from_cell(kind, profile.ordinals.cell(self.0 as i64))
            }
            _ => Value::Number(Decimal { units: self.0, scale: kind.scale() }),
        }
    }
}

pub(super) struct Groups<'a> {
    pub plan: &'a Plan<'a>,
    digits: KeyDigits<'a>,
    keys: NumberedKeys,
    totals: GroupTotals,
}

impl<'a> Groups<'a> {
    pub(super) fn compute(plan: &'a Plan<'a>, grouping: Grouping<'a>) -> Result<Self> {
        let mut totals = first_pass::run(&grouping, &plan.measures)?;
        for (measure, accumulator) in plan.measures.iter().zip(&mut totals.measures) {
            if measure.gathered == Gathered::Median {
                *accumulator = median::compute(&grouping, measure)?;
            } else if !measure.is_plain() {
                *accumulator = gather_in_own_pass(&grouping, measure)?;
            }
        }
        Ok(Self { plan, digits: grouping.keys, keys: grouping.numbering.finish(), totals })
    }

    /// By the group's number. A number that has no rows is no group.
    pub(super) fn row_counts(&self) -> &[u64] {
        self.totals.rows.all()
    }

    #[inline]
    pub(super) fn order_by_keys(&self, a: u32, b: u32) -> Ordering {
        self.keys.order(a, b)
    }

    /// `position` is a place among the keys and metrics.
    #[inline]
    pub(super) fn rank(&self, group: u32, position: usize) -> Rank {
        match position.checked_sub(self.plan.keys.len()) {
            Some(metric) => self.rank_of_metric(group as usize, metric),
            None => match self.digits.number(position, |digit| self.keys.digit(group, digit)) {
                Some(number) => Rank(number.into()),
                None => Rank::NULL,
            },
        }
    }

    #[inline]
    fn rank_of_metric(&self, group: usize, metric: usize) -> Rank {
        let rows = self.totals.rows.get(group);
        let Some(position) = self.plan.measure_of_metric[metric] else { return Rank(rows.into()) };
        let measure = &self.plan.measures[position];
        let totals = &self.totals.measures[position];
        let count = if measure.has_a_value_in_each_row() { rows } else { totals.counts.get(group) };
        let ordinals = match &measure.profile {
            Some(profile) if measure.gathered != Gathered::Count => &profile.ordinals,
            _ => return Rank(count.into()),
        };
        if count == 0 {
            return Rank::NULL;
        }
        let is_average = self.plan.tally.metrics[metric].function == Function::Avg;
        let sum = match measure.gathered {
            Gathered::Least => return Rank((!totals.extremes.get(group).0).into()),
            Gathered::Greatest => return Rank(totals.extremes.get(group).0.into()),
            Gathered::SumOfFloats => {
                let sum = totals.sums_of_floats.get(group).total();
                return Rank::of_float(if is_average { sum / count as f64 } else { sum });
            }
            Gathered::SumOfOrdinals => {
                let above_least = i128::from(totals.sums_of_ordinals.get(group)) * i128::from(ordinals.step);
                i128::from(ordinals.least) * i128::from(count) + above_least
            }
            Gathered::SumOfNumbers | Gathered::Median | Gathered::Count => totals.sums_of_numbers.get(group),
        };
        if is_average { Rank::of_float(figures::average(sum, count, ordinals.field.kind)) } else { Rank(sum) }
    }
}

fn gather_in_own_pass(grouping: &Grouping, measure: &Measure) -> Result<Accumulator> {
    let span = grouping.numbering.span();
    let by_thread = values::fold(grouping, measure, Accumulator::default, |accumulator, values| {
        accumulator.add(measure, values, span, grouping.scanning.budget)
    })?;
    let mut accumulator = Accumulator::default();
    for other in by_thread {
        accumulator.merge(other);
    }
    Ok(accumulator)
}
