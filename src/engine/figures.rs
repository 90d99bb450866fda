//! The arithmetic of metrics, which both engines must do alike.

use crate::model::decimal::{self, Decimal};
use crate::model::{AttributeType, Cell, Value, float_bits, float_from_bits};

/// A sum of floats, and the rounding error that it has collected.
#[derive(Clone, Copy)]
pub(super) struct FloatSum {
    rounded: f64,
    error: f64,
}

impl FloatSum {
    pub(super) const ZERO: Self = Self { rounded: 0.0, error: 0.0 };

    /// Two words of zero are [`Self::ZERO`].
    #[inline(always)]
    pub(super) fn from_words(words: &[u64]) -> Self {
        Self { rounded: f64::from_bits(words[0]), error: f64::from_bits(words[1]) }
    }

    #[inline(always)]
    pub(super) fn to_words(self) -> [u64; 2] {
        [self.rounded.to_bits(), self.error.to_bits()]
    }

    /// Knuth's two-sum, which finds the error of an addition with no branch.
    #[inline(always)]
    pub(super) fn add(&mut self, float: f64) {
        let next = self.rounded + float;
        let taken_of_float = next - self.rounded;
        self.error += (self.rounded - (next - taken_of_float)) + (float - taken_of_float);
        self.rounded = next;
    }

    #[inline]
    pub(super) fn add_sum(&mut self, other: Self) {
        self.add(other.rounded);
        self.error += other.error;
    }

    pub(super) fn total(self) -> f64 {
        self.rounded + self.error
    }

    pub(super) fn times(self, factor: u64) -> Self {
        Self { rounded: self.total() * factor as f64, error: 0.0 }
    }
}

/// Of exact numbers of that type.
pub(super) fn average(sum: i128, count: u64, kind: AttributeType) -> f64 {
    sum as f64 / (count as f64 * decimal::power(kind.scale()) as f64)
}

/// A number that sorts as the median of these two middles does: twice the median, or for floats its bits.
pub(super) fn median_rank(kind: AttributeType, low: i64, high: i64) -> i128 {
    let both = i128::from(low) + i128::from(high);
    match kind {
        AttributeType::Float => float_bits(float_from_bits(low).midpoint(float_from_bits(high))).into(),
        _ if kind.is_exact_number() => both,
        _ => both.div_euclid(2) * 2,
    }
}

/// An exact number may lie half-way between two, which takes one more decimal. A time is rounded down.
pub(super) fn median_value(kind: AttributeType, rank: i128) -> Value {
    match kind {
        AttributeType::Float => Value::Float(float_from_bits(rank as i64)),
        _ if rank % 2 != 0 => Value::Number(Decimal { units: rank * 5, scale: kind.scale() + 1 }),
        _ => Value::from_cell(kind, Cell::Number((rank / 2) as i64)),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_small_float_survives_large_ones_and_a_merge() {
        let sum_of = |floats: &[f64]| {
            let mut sum = FloatSum::ZERO;
            for float in floats {
                sum.add(*float);
            }
            sum
        };
        assert_eq!(sum_of(&[1.0, 1e100, 1.0, -1e100]).total(), 2.0);
        let mut merged = sum_of(&[1e100, 1.0]);
        merged.add_sum(sum_of(&[2.0, -1e100]));
        assert_eq!(merged.total(), 3.0);
    }
}
