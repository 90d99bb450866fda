//! Decides which groups an answer lists.

use std::ops::{Bound, RangeBounds};
use std::sync::Arc;

use super::{Budget, Like, Result, Value, float_bits};

#[derive(Clone)]
pub(crate) enum Having {
    All(Vec<Having>),
    Any(Vec<Having>),
    Not(Box<Having>),
    /// A position among the group's keys and metrics.
    On(usize, ValueTest),
}

/// Null passes none of them.
#[derive(Clone)]
pub(crate) enum ValueTest {
    Present,
    /// Inclusive, sorted and apart. They are of stored numbers, but an exact one has `scale` decimals, and may be a sum
    /// beyond what is stored.
    Numbers {
        ranges: Vec<(i128, i128)>,
        scale: u8,
    },
    /// Sorted.
    OneOfTexts(Vec<String>),
    TextRange(Bound<String>, Bound<String>),
    Like(Like),
    Other(Arc<dyn Fn(&Value) -> bool + Send + Sync>),
}

impl Having {
    /// `value_at` gives a key or a metric of the group. Only those that are tested are asked for.
    pub(crate) fn holds(&self, value_at: &impl Fn(usize) -> Value, budget: &Budget) -> Result<bool> {
        match self {
            Self::All(operands) => {
                for (step, operand) in operands.iter().enumerate() {
                    budget.check_at_step(step + 1)?;
                    if !operand.holds(value_at, budget)? {
                        return Ok(false);
                    }
                }
                Ok(true)
            }
            Self::Any(operands) => {
                for (step, operand) in operands.iter().enumerate() {
                    budget.check_at_step(step + 1)?;
                    if operand.holds(value_at, budget)? {
                        return Ok(true);
                    }
                }
                Ok(false)
            }
            Self::Not(inner) => Ok(!inner.holds(value_at, budget)?),
            Self::On(position, test) => {
                let value = value_at(*position);
                // A text may be long, and so may its test.
                if let Value::Text(text) = &value {
                    budget.check()?;
                    if let ValueTest::Like(like) = test {
                        return like.matches_in_time(text, budget);
                    }
                }
                Ok(test.passes(&value))
            }
        }
    }
}

impl Having {
    /// The same tests at other positions. `None` if `moved` has none for one of them.
    pub(crate) fn at_positions(&self, moved: &impl Fn(usize) -> Option<usize>) -> Option<Self> {
        let each =
            |operands: &[Self]| operands.iter().map(|operand| operand.at_positions(moved)).collect::<Option<_>>();
        Some(match self {
            Self::All(operands) => Self::All(each(operands)?),
            Self::Any(operands) => Self::Any(each(operands)?),
            Self::Not(inner) => Self::Not(Box::new(inner.at_positions(moved)?)),
            Self::On(position, test) => Self::On(moved(*position)?, test.clone()),
        })
    }
}

impl ValueTest {
    /// The ranges may be in any order, empty or overlapping.
    pub(crate) fn numbers(mut ranges: Vec<(i128, i128)>, scale: u8) -> Self {
        ranges.retain(|(first, last)| first <= last);
        ranges.sort_unstable();
        let mut apart: Vec<(i128, i128)> = Vec::new();
        for (first, last) in ranges {
            match apart.last_mut() {
                Some((_, earlier_last)) if first <= *earlier_last => *earlier_last = last.max(*earlier_last),
                _ => apart.push((first, last)),
            }
        }
        Self::Numbers { ranges: apart, scale }
    }

    #[inline]
    pub(crate) fn passes(&self, value: &Value) -> bool {
        match (self, value) {
            (_, Value::Null) => false,
            (Self::Present, _) => true,
            (Self::Numbers { ranges, scale }, _) => number_of(value, *scale).is_some_and(|number| {
                let candidate = ranges.partition_point(|(_, last)| *last < number);
                ranges.get(candidate).is_some_and(|(first, _)| *first <= number)
            }),
            (Self::OneOfTexts(texts), Value::Text(text)) => texts.binary_search(text).is_ok(),
            (Self::TextRange(low, high), Value::Text(text)) => {
                RangeBounds::<String>::contains(&(low.as_ref(), high.as_ref()), text)
            }
            (Self::Like(like), Value::Text(text)) => like.matches(text),
            (Self::OneOfTexts(_) | Self::TextRange(..) | Self::Like(_), _) => false,
            (Self::Other(passes), _) => passes(value),
        }
    }
}

#[inline]
fn number_of(value: &Value, scale: u8) -> Option<i128> {
    match value {
        Value::Number(number) if number.scale + 1 == scale => Some(number.units.saturating_mul(10)),
        Value::Number(number) => Some(number.rounded(scale)),
        Value::Float(float) if !float.is_nan() => Some(float_bits(*float).into()),
        Value::Boolean(boolean) => Some((*boolean).into()),
        Value::Date(days) => Some((*days).into()),
        Value::Timestamp(time) => Some(time.0.into()),
        _ => None,
    }
}
