//! Writes a key of several fields as digits: small numbers, each below its own radix, that sort as the keys do.

use super::ordinals::{NARROW_BITS, Ordinals, SegmentCodes};

const LOW_BITS: u128 = (1 << NARROW_BITS) - 1;

/// The digits of a field's ordinal, from the highest: one if it is narrow, and up to three.
fn digit_count(ordinals: &Ordinals) -> u32 {
    (u128::BITS - ordinals.count.leading_zeros()).div_ceil(NARROW_BITS).max(1)
}

pub(super) struct KeyDigits<'a> {
    pub fields: Vec<Ordinals<'a>>,
    /// Of all the fields' digits, in order. None is above 2 to the power of [`NARROW_BITS`].
    pub radices: Vec<u64>,
    /// Where each field's digits start, and where the last one's end.
    starts: Vec<usize>,
}

impl<'a> KeyDigits<'a> {
    pub(super) fn new(fields: Vec<Ordinals<'a>>) -> Self {
        let mut radices = Vec::new();
        let mut starts = vec![0];
        for ordinals in &fields {
            let lower_digits = digit_count(ordinals) - 1;
            radices.push((ordinals.count >> (lower_digits * NARROW_BITS)) as u64 + 1);
            radices.extend((0..lower_digits).map(|_| 1 << NARROW_BITS));
            starts.push(radices.len());
        }
        Self { fields, radices, starts }
    }

    /// The keys that there can be, up to the largest `u64`.
    pub(super) fn span(&self) -> u64 {
        self.radices.iter().fold(1, |span, radix| span.saturating_mul(*radix))
    }

    /// Adds to `digits` one list for each of the field's digits.
    pub(super) fn push_digits(&self, field: usize, codes: SegmentCodes, digits: &mut Vec<Vec<u32>>) {
        let ordinals = &self.fields[field];
        if ordinals.is_narrow() {
            digits.push(ordinals.narrow(codes));
            return;
        }
        let wide = ordinals.wide(codes);
        for digit in (0..digit_count(ordinals)).rev() {
            digits.push(wide.iter().map(|ordinal| (ordinal >> (digit * NARROW_BITS) & LOW_BITS) as u32).collect());
        }
    }

    /// The field's number in the key that has these digits; `None` for null.
    #[inline]
    pub(super) fn number(&self, field: usize, digit_at: impl Fn(usize) -> u64) -> Option<i64> {
        let mut ordinal = 0u128;
        for position in self.starts[field]..self.starts[field + 1] {
            ordinal = ordinal << NARROW_BITS | u128::from(digit_at(position));
        }
        let ordinals = &self.fields[field];
        (ordinal < ordinals.count).then(|| ordinals.number(ordinal))
    }
}
