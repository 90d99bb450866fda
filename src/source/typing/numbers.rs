//! A column of a raw batch that holds only plainly written numbers.

use std::ops::Range;
use std::sync::Arc;

use super::evidence::{COMMA, Evidence, Interpretation, NUMBERS, POINT, Size};
use crate::model::Column;
use crate::model::decimal::{self, Decimal};
use crate::source::raw::RawBatch;

/// Plainly written numbers, parsed as they are met. Most number columns need nothing else.
#[derive(Default)]
pub(super) struct Numbers {
    units: Vec<i64>,
    present: Vec<bool>,
    /// The rows that have decimals, and how many.
    scales: Vec<(u32, u8)>,
}

impl Numbers {
    /// Adds the rows, unless one of them is not a plain number.
    pub(super) fn scan(&mut self, raw: &RawBatch, column: usize, rows: Range<usize>) -> bool {
        self.units.reserve(raw.rows() - rows.start);
        self.present.reserve(raw.rows() - rows.start);
        for row in rows {
            let (onward, length) = raw.text_from_cell(row, column);
            let short = onward.first_chunk().and_then(|word| read_short(u64::from_le_bytes(*word), length));
            let Some((units, scale)) = short.or_else(|| read(&onward[..length])) else { return false };
            self.units.push(units);
            self.present.push(length > 0);
            if scale > 0 {
                self.scales.push((row as u32, scale));
            }
        }
        true
    }

    /// `None` if the other conventions need a closer look at the text.
    pub(super) fn evidence(&self, ways: u8) -> Option<Evidence> {
        let mut evidence = Evidence::new(ways);
        if !self.present.contains(&true) {
            // Empty cells are text in some sources.
            return Some(Evidence { missing: true, ..evidence });
        }
        let scale = self.scales.iter().map(|(_, scale)| *scale).max().unwrap_or(0);
        if (ways & COMMA != 0 && scale == 3 && self.scales.iter().all(|(_, scale)| *scale == 3))
            || (scale > 0 && ways & POINT == 0)
            || scale > 9
        {
            return None;
        }
        let mut largest = [0u64; 10];
        let mut next = 0;
        for (row, scale) in
            self.scales.iter().map(|(row, scale)| (*row as usize, usize::from(*scale))).chain([(self.units.len(), 0)])
        {
            largest[0] = self.units[next..row].iter().map(|units| units.unsigned_abs()).fold(largest[0], u64::max);
            largest[scale] = largest[scale].max(self.units.get(row).map_or(0, |units| units.unsigned_abs()));
            next = row + 1;
        }
        let whole = (0..)
            .zip(largest)
            .map(|(scale, units)| Decimal { units: units.into(), scale }.whole_digits())
            .max()
            .unwrap_or(0);
        let significant =
            largest.iter().map(|units| Decimal { units: (*units).into(), scale: 0 }.whole_digits()).max().unwrap_or(0);
        evidence.sizes = [Size { whole, scale, significant, ..Size::default() }; 2];
        (evidence.values, evidence.ways) = (true, ways & if scale == 0 { NUMBERS } else { POINT });
        Some(evidence)
    }

    /// `None` unless every number fits as it is.
    pub(super) fn finish(mut self, interpretation: Interpretation) -> Option<Column> {
        let (kind, target) = (interpretation.kind, interpretation.kind.scale());
        if !kind.is_exact_number()
            || self.scales.iter().any(|(_, scale)| *scale > target || interpretation.second_convention)
        {
            return None;
        }
        if target > 0 {
            let powers: Vec<i64> = (0..=target).map(|scale| decimal::power(target - scale) as i64).collect();
            let mut scales = self.scales.iter().peekable();
            for (row, units) in (0..).zip(&mut self.units) {
                let scale = scales.next_if(|(at, _)| *at == row).map_or(0, |(_, scale)| usize::from(*scale));
                *units =
                    units.checked_mul(powers[scale]).filter(|units| i128::from(*units).abs() <= decimal::MAX_STORED)?;
            }
        }
        Some(Column { kind, numbers: self.units, present: self.present, dictionary: Arc::default(), offsets: None })
    }
}

/// A number's digits, and how many are decimals. An empty cell gives zero.
fn read(text: &[u8]) -> Option<(i64, u8)> {
    let (negative, digits) = if let [b'-', rest @ ..] = text { (true, rest) } else { (false, text) };
    if digits.len() > usize::from(decimal::DIGITS)
        || matches!(digits, [b'0', b'0'..=b'9', ..])
        || (negative && digits.is_empty())
    {
        return None;
    }
    let (mut units, mut scale) = (0i64, 0);
    for (at, byte) in digits.iter().enumerate() {
        match byte.wrapping_sub(b'0') {
            digit @ 0..=9 => units = units * 10 + i64::from(digit),
            _ if *byte == b'.' && scale == 0 && at + 1 < digits.len() => scale = (digits.len() - at - 1) as u8,
            _ => return None,
        }
    }
    Some((if negative { -units } else { units }, scale))
}

/// As [`read`], for a text of one to eight bytes at the start of `word`. Lengths and signs vary from row to row,
/// so a branch on either would often be mispredicted.
#[inline]
fn read_short(word: u64, length: usize) -> Option<(i64, u8)> {
    const EACH_BYTE: u64 = u64::MAX / 0xff;
    let negative = word as u8 == b'-';
    let count = length.wrapping_sub(negative.into());
    if length > 8 || count.wrapping_sub(1) >= 8 {
        return None;
    }
    let unsigned = (word ^ (EACH_BYTE * u64::from(b'0'))) >> (8 * u32::from(negative));
    if (count > 1) & (unsigned as u8 == 0) & ((unsigned >> 8) as u8 <= 9) {
        return None;
    }
    // One digit in each byte, the last in the highest.
    let (mut digits, mut scale) = (unsigned << (64 - 8 * count), 0);
    let not_digits = (digits.wrapping_add(EACH_BYTE * (0x7f - 9)) | digits) & (EACH_BYTE * 0x80);
    if not_digits != 0 {
        let point = not_digits.trailing_zeros() - 7;
        if !not_digits.is_power_of_two() || (digits >> point) as u8 != b'.' ^ b'0' || point == 56 {
            return None;
        }
        digits = (digits & (!0xff << point)) | ((digits & !(u64::MAX << point)) << 8);
        scale = 7 - (point / 8) as u8;
    }
    let pairs = (digits * 10 + (digits >> 8)) & 0x00ff_00ff_00ff_00ff;
    let fours = (pairs * 100 + (pairs >> 16)) & 0x0000_ffff_0000_ffff;
    let units = i64::from((fours as u32) * 10_000 + (fours >> 32) as u32);
    Some((units * (1 - 2 * i64::from(negative)), scale))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::{Config, RngSeed};

    use super::*;

    proptest! {
        #![proptest_config(Config { cases: 20_000, rng_seed: RngSeed::Fixed(1), ..Config::default() })]

        #[test]
        fn short_numbers_read_as_long_ones_do(text in "-?[0-9]{0,3}[-./:é09]?[0-9.]{8}", length in 0..10usize) {
            let (bytes, length) = (text.as_bytes(), length.min(text.len()));
            let expected = read(&bytes[..length]).filter(|_| (1..=8).contains(&length));
            prop_assert_eq!(read_short(u64::from_le_bytes(*bytes.first_chunk().unwrap()), length), expected);
        }
    }
}
