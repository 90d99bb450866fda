//! A column of a raw batch that holds only plainly written numbers.

use std::ops::Range;
use std::sync::Arc;

use super::evidence::{Evidence, Interpretation};
use super::size::Size;
use super::ways::{COMMA, Convention, NUMBERS, POINT};
use crate::model::Column;
use crate::model::decimal::{self, Decimal};
use crate::source::raw::RawBatch;

/// Plainly written numbers, parsed as they are met. Most number columns need nothing else.
#[derive(Default)]
pub(super) struct Numbers {
    units: Vec<i64>,
    present: Vec<bool>,
    /// The rows that have decimals, in ascending order.
    decimals: Vec<RowScale>,
}

struct RowScale {
    row: u32,
    scale: u8,
}

/// A number's digits, and how many of them are decimals.
#[derive(Debug, PartialEq)]
struct Scaled {
    units: i64,
    scale: u8,
}

/// Past this many decimals, trailing zeros may be padding, which only the text shows.
const MAX_PLAIN_SCALE: u8 = 9;

impl Numbers {
    /// Adds the rows, unless one of them is not a plain number.
    pub(super) fn scan(&mut self, raw: &RawBatch, column: usize, rows: Range<usize>) -> bool {
        self.units.reserve(raw.rows() - rows.start);
        self.present.reserve(raw.rows() - rows.start);
        for row in rows {
            let (onward, length) = raw.text_from_cell(row, column);
            let short = onward.first_chunk().and_then(|word| read_short(u64::from_le_bytes(*word), length));
            let Some(Scaled { units, scale }) = short.or_else(|| read(&onward[..length])) else { return false };
            self.units.push(units);
            self.present.push(length > 0);
            if scale > 0 {
                self.decimals.push(RowScale { row: row as u32, scale });
            }
        }
        true
    }

    /// `None` if the other conventions need a closer look at the text.
    pub(super) fn evidence(&self, ways: u8, is_by_people: bool) -> Option<Evidence> {
        let mut evidence = Evidence::new(ways);
        if !self.present.contains(&true) {
            // Empty cells are text in some sources.
            return Some(Evidence { missing: true, ..evidence });
        }
        let scale = self.decimals.iter().map(|decimal| decimal.scale).max().unwrap_or(0);
        let may_be_thousands =
            ways & COMMA != 0 && scale == 3 && self.decimals.iter().all(|decimal| decimal.scale == 3);
        let point_is_ruled_out = scale > 0 && ways & POINT == 0;
        // `1.1` and `1.10` may be two values, such as the numbers of sections.
        let has_other_scales = self.decimals.iter().any(|decimal| decimal.scale != scale);
        let ends_in_zero = |decimal: &RowScale| decimal.scale > 1 && self.units[decimal.row as usize] % 10 == 0;
        let may_merge = is_by_people && has_other_scales && self.decimals.iter().any(ends_in_zero);
        if may_merge || may_be_thousands || point_is_ruled_out || scale > MAX_PLAIN_SCALE {
            return None;
        }
        let mut size = Size { scale, ..Size::default() };
        for (scale, units) in (0..).zip(self.largest_by_scale()) {
            size.whole = size.whole.max(Decimal { units: units.into(), scale }.whole_digits());
            size.significant = size.significant.max(Decimal { units: units.into(), scale: 0 }.whole_digits());
        }
        evidence.set_size(size);
        evidence.values = true;
        evidence.ways &= if scale == 0 { NUMBERS } else { POINT };
        Some(evidence)
    }

    /// For each count of decimals, the largest digits of a number that has so many.
    fn largest_by_scale(&self) -> [u64; MAX_PLAIN_SCALE as usize + 1] {
        let largest_of = |units: &[i64]| units.iter().map(|units| units.unsigned_abs()).fold(0, u64::max);
        let mut largest = [0; MAX_PLAIN_SCALE as usize + 1];
        let mut next_row = 0;
        for decimal in &self.decimals {
            let row = decimal.row as usize;
            let scale = usize::from(decimal.scale);
            // The rows between two that have decimals have none.
            largest[0] = largest[0].max(largest_of(&self.units[next_row..row]));
            largest[scale] = largest[scale].max(self.units[row].unsigned_abs());
            next_row = row + 1;
        }
        largest[0] = largest[0].max(largest_of(&self.units[next_row..]));
        largest
    }

    /// `None` unless every number fits as it is.
    pub(super) fn finish(mut self, interpretation: Interpretation) -> Option<Column> {
        let kind = interpretation.kind;
        let target = kind.scale();
        let point_is_no_decimal_mark = interpretation.convention == Convention::CommaOrMonthFirst;
        if !kind.is_exact_number()
            || self.decimals.iter().any(|decimal| decimal.scale > target || point_is_no_decimal_mark)
        {
            return None;
        }
        if target > 0 {
            let powers: Vec<i64> = (0..=target).map(|scale| decimal::power(target - scale) as i64).collect();
            let mut decimals = self.decimals.iter().peekable();
            for (row, units) in (0..).zip(&mut self.units) {
                let scale = decimals.next_if(|decimal| decimal.row == row).map_or(0, |decimal| decimal.scale);
                *units = units.checked_mul(powers[usize::from(scale)])?;
                if i128::from(*units).abs() > decimal::MAX_STORED {
                    return None;
                }
            }
        }
        Some(Column { kind, numbers: self.units, present: self.present, dictionary: Arc::default(), offsets: None })
    }
}

/// An empty cell gives zero.
fn read(text: &[u8]) -> Option<Scaled> {
    let negative = text.first() == Some(&b'-');
    let digits = if negative { &text[1..] } else { text };
    if digits.len() > usize::from(decimal::DIGITS)
        || matches!(digits, [b'0', b'0'..=b'9', ..])
        || (negative && digits.is_empty())
    {
        return None;
    }
    let mut units = 0i64;
    let mut scale = 0;
    for (at, byte) in digits.iter().enumerate() {
        match byte.wrapping_sub(b'0') {
            digit @ 0..=9 => units = units * 10 + i64::from(digit),
            _ if *byte == b'.' && scale == 0 && at + 1 < digits.len() => scale = (digits.len() - at - 1) as u8,
            _ => return None,
        }
    }
    Some(Scaled { units: if negative { -units } else { units }, scale })
}

/// As [`read`], for a text of one to eight bytes at the start of `word`. Lengths and signs vary from row to row,
/// so a branch on either would often be mispredicted.
#[inline]
fn read_short(word: u64, length: usize) -> Option<Scaled> {
    const EACH_BYTE: u64 = u64::MAX / 0xff;
    let negative = word as u8 == b'-';
    let count = length.wrapping_sub(negative.into());
    if length > 8 || count.wrapping_sub(1) >= 8 {
        return None;
    }
    // Each digit's byte now holds its value, and the sign is gone.
    let unsigned = (word ^ (EACH_BYTE * u64::from(b'0'))) >> (8 * u32::from(negative));
    // A zero before another digit makes it a code.
    if (count > 1) & (unsigned as u8 == 0) & ((unsigned >> 8) as u8 <= 9) {
        return None;
    }
    // One digit in each byte, the last in the highest.
    let mut digits = unsigned << (64 - 8 * count);
    let mut scale = 0;
    // The top bit of each byte that is above 9.
    let not_digits = (digits.wrapping_add(EACH_BYTE * (0x7f - 9)) | digits) & (EACH_BYTE * 0x80);
    if not_digits != 0 {
        // The only such byte must be a point, and not the last.
        let point = not_digits.trailing_zeros() - 7;
        if !not_digits.is_power_of_two() || (digits >> point) as u8 != b'.' ^ b'0' || point == 56 {
            return None;
        }
        // The digits before the point move up into its place.
        digits = (digits & (!0xff << point)) | ((digits & !(u64::MAX << point)) << 8);
        scale = 7 - (point / 8) as u8;
    }
    // Neighbours are joined into numbers of two digits, then four, then eight.
    let pairs = (digits * 10 + (digits >> 8)) & 0x00ff_00ff_00ff_00ff;
    let fours = (pairs * 100 + (pairs >> 16)) & 0x0000_ffff_0000_ffff;
    let units = i64::from((fours as u32) * 10_000 + (fours >> 32) as u32);
    Some(Scaled { units: units * (1 - 2 * i64::from(negative)), scale })
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { cases: 20_000, ..crate::model::seeded() })]

        #[test]
        fn short_numbers_read_as_long_ones_do(text in "-?[0-9]{0,3}[-./:é09]?[0-9.]{8}", length in 0..10usize) {
            let bytes = text.as_bytes();
            let length = length.min(text.len());
            let expected = read(&bytes[..length]).filter(|_| (1..=8).contains(&length));
            prop_assert_eq!(read_short(u64::from_le_bytes(*bytes.first_chunk().unwrap()), length), expected);
        }
    }
}
