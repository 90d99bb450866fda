//! A group's keys and metrics as numbers that sort as the values do.

use std::cmp::Ordering;

use super::plan::Plan;
use crate::engine::figures;
use crate::model::decimal::Decimal;
use crate::model::query::Function;
use crate::model::{AttributeType, Value, float_bits, float_from_bits};

/// A key's number, a count, an exact sum, a float's bits or a [`figures::median_rank`].
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Rank(pub i128);

impl Rank {
    pub(super) const NULL: Self = Self(i128::MAX);

    pub(super) fn of_float(float: f64) -> Self {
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
            return ordinals.field.value_of(ordinals.cell(self.0 as i64));
        };
        let metric = &plan.tally.metrics[metric_position];
        let kind = metric.kind();
        match metric.function {
            Function::Median => figures::median_value(kind, self.0),
            _ if kind == AttributeType::Float => Value::Float(float_from_bits(self.0 as i64)),
            Function::Min | Function::Max => {
                let measure = &plan.measures[plan.measure_of_metric[metric_position].expect("it has a field")];
                let profile = measure.profile.as_ref().expect("it has a field");
                profile.ordinals.field.value_of(profile.ordinals.cell(self.0 as i64))
            }
            _ => Value::Number(Decimal { units: self.0, scale: kind.scale() }),
        }
    }
}
