//! Chooses the codes of a column: evenly spaced if its numbers allow it, and otherwise from its sorted values.

use std::sync::Arc;

use multiversion::multiversion;

use super::codes::{Code, Codes, with_codes};
use super::encoded::{Domain, EncodedColumn};
use crate::model::{AttributeType, Column, Dictionary};

/// Codes stay below this, so that a segment's sum of codes and its count of values share one `u64`.
pub(super) const SPACED_CODES: u64 = 1 << 31;

impl EncodedColumn {
    /// From codes that stand for `first + (code - 1) * step`, or for null. They are renumbered from the least in use.
    pub(super) fn of_spaced_codes(kind: AttributeType, codes: &[u32], first: i64, step: u64) -> Self {
        let [lowest, highest, below_least] = extremes(codes);
        if highest == 0 {
            return Self::nulls(kind, codes.len());
        }
        let highest = highest - below_least;
        let renumbered = Codes::narrow(highest, codes.iter().map(|code| code.saturating_sub(below_least)));
        let domain = Domain::Spaced { first: first.wrapping_add_unsigned(u64::from(below_least) * step), step };
        Self { has_nulls: lowest == 0, ..Self::from_codes(kind, renumbered, highest, domain) }
    }

    pub(super) fn new(column: &Column) -> Self {
        let mut low = i64::MAX;
        let mut high = i64::MIN;
        for (&number, &present) in column.numbers.iter().zip(&column.present) {
            if present {
                low = low.min(number);
                high = high.max(number);
            }
        }
        if low > high {
            return Self::nulls(column.kind, column.len());
        }
        let mut encoded = if column.kind.is_text() {
            Self::of_texts(column)
        } else if let Some(step) = spacing(low, high, present_numbers(column)) {
            Self::of_spaced_numbers(column, low, high, step)
        } else {
            Self::of_listed_numbers(column)
        };
        encoded.has_nulls = column.offsets.is_some() || column.present.contains(&false);
        encoded.offsets = column.offsets.clone();
        encoded
    }

    fn of_texts(column: &Column) -> Self {
        let (sorted, code_of_entry) = sorted_dictionary(&column.dictionary, present_numbers(column));
        let highest = sorted.len() as u32;
        let codes = codes_by(column, highest, |entry| code_of_entry[entry as usize]);
        Self::from_codes(column.kind, codes, highest, Domain::Texts(Arc::new(sorted)))
    }

    fn of_spaced_numbers(column: &Column, low: i64, high: i64, step: u64) -> Self {
        let highest = (high.abs_diff(low) / step + 1) as u32;
        let distance = |number: i64| number.wrapping_sub(low) as u64;
        // The usual step needs no division.
        let codes = if step == 1 {
            codes_by(column, highest, |number| distance(number) as u32 + 1)
        } else {
            codes_by(column, highest, |number| (distance(number) / step) as u32 + 1)
        };
        Self::from_codes(column.kind, codes, highest, Domain::Spaced { first: low, step })
    }

    fn of_listed_numbers(column: &Column) -> Self {
        let mut numbers_and_slots: Vec<(i64, u32)> = Vec::new();
        for (slot, (&number, &present)) in column.numbers.iter().zip(&column.present).enumerate() {
            if present {
                numbers_and_slots.push((number, slot as u32));
            }
        }
        numbers_and_slots.sort_unstable_by_key(|(number, _)| *number);
        let mut listed = Vec::new();
        let mut codes = vec![0; column.numbers.len()];
        for (number, slot) in numbers_and_slots {
            if listed.last() != Some(&number) {
                listed.push(number);
            }
            codes[slot as usize] = listed.len() as u32;
        }
        let highest = listed.len() as u32;
        Self::from_codes(column.kind, Codes::narrow(highest, codes.into_iter()), highest, Domain::Listed(listed))
    }

    /// The column in which each code has become the value in that row of `by_code`. Both hold one value in a row.
    pub(super) fn mapped(&self, by_code: &Column) -> Self {
        let new = Self::new(by_code);
        let new_code: Vec<u32> = (0..by_code.len()).map(|code| new.slot(code)).collect();
        let codes = with_codes!(self, |codes| {
            Codes::narrow(new.highest, codes.iter().map(|code| new_code[code.wide() as usize]))
        });
        let has_nulls = self.has_nulls || new_code[1..].contains(&0);
        Self { codes, has_nulls, ..new }
    }
}

/// The lowest code, the highest, and one less than the lowest that is not null.
#[multiversion(targets("x86_64+avx2"))]
fn extremes(codes: &[u32]) -> [u32; 3] {
    let (mut lowest, mut highest, mut below_least) = (u32::MAX, 0, u32::MAX);
    for &code in codes {
        lowest = lowest.min(code);
        highest = highest.max(code);
        // Null wraps round, and so is never the least.
        below_least = below_least.min(code.wrapping_sub(1));
    }
    [lowest, highest, below_least]
}

fn present_numbers(column: &Column) -> impl Iterator<Item = i64> {
    column.numbers.iter().zip(&column.present).filter_map(|(number, present)| present.then_some(*number))
}

/// The code of each slot: 0 for a null, and `code_of` its number for the others.
fn codes_by(column: &Column, highest: u32, code_of: impl Fn(i64) -> u32) -> Codes {
    let slots = column.numbers.iter().zip(&column.present);
    Codes::narrow(highest, slots.map(|(number, present)| if *present { code_of(*number) } else { 0 }))
}

/// The largest step by which all the numbers lie from `low`, if their codes would then be few enough.
fn spacing(low: i64, high: i64, numbers: impl Iterator<Item = i64>) -> Option<u64> {
    let range = high.abs_diff(low);
    // The codes fit a byte already.
    if range < 0xff {
        return Some(1);
    }
    let mut step = range;
    for number in numbers {
        step = greatest_common_divisor(number.abs_diff(low), step);
        if step == 1 {
            break;
        }
    }
    (range / step < SPACED_CODES - 1).then_some(step)
}

pub(super) fn greatest_common_divisor(mut dividend: u64, mut divisor: u64) -> u64 {
    while divisor != 0 {
        let rest = dividend % divisor;
        dividend = divisor;
        divisor = rest;
    }
    dividend
}

/// The entries in use, sorted and without repeats, and the code of each original entry.
pub(super) fn sorted_dictionary(dictionary: &Dictionary, used: impl Iterator<Item = i64>) -> (Dictionary, Vec<u32>) {
    // Until the codes are known, 1 marks an entry in use.
    let mut code_of_entry = vec![0u32; dictionary.len()];
    for entry in used {
        code_of_entry[entry as usize] = 1;
    }
    let mut heads_and_entries: Vec<(u128, usize)> = Vec::new();
    for (entry, code) in code_of_entry.iter().enumerate() {
        if *code != 0 {
            heads_and_entries.push((head_of(dictionary.get(entry)), entry));
        }
    }
    heads_and_entries.sort_unstable_by(|(a_head, a), (b_head, b)| {
        a_head.cmp(b_head).then_with(|| dictionary.get(*a).cmp(dictionary.get(*b)))
    });
    let mut sorted = Dictionary::default();
    for (_, entry) in heads_and_entries {
        let text = dictionary.get(entry);
        if sorted.len() == 0 || sorted.get(sorted.len() - 1) != text {
            sorted.push(text);
        }
        code_of_entry[entry] = sorted.len() as u32;
    }
    (sorted, code_of_entry)
}

/// A text's first sixteen bytes, which decide most comparisons without a visit to the text.
fn head_of(text: &str) -> u128 {
    let length = text.len().min(16);
    let mut head = [0; 16];
    head[..length].copy_from_slice(&text.as_bytes()[..length]);
    u128::from_be_bytes(head)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::Cell;

    #[test]
    fn codes_are_as_narrow_as_the_numbers_allow() {
        let far = SPACED_CODES as i64;
        // The numbers, then the highest code, the bytes of a code, and whether the domain is spaced.
        for (numbers, expected) in [
            ([0, 1, 254], (255, 1, true)),
            ([0, 1, 255], (256, 2, true)),
            ([0, 1, 65_534], (65_535, 2, true)),
            ([0, 1, 65_535], (65_536, 4, true)),
            ([-1_000, 0, 3_000], (5, 1, true)),
            ([0, 1, far - 2], (far as u32 - 1, 4, true)),
            ([0, 1, far - 1], (3, 1, false)),
            ([i64::MIN, i64::MAX, i64::MAX], (2, 1, true)),
            ([i64::MIN, 0, i64::MAX], (3, 1, false)),
        ] {
            let encoded = EncodedColumn::new(&Column::from_numbers(AttributeType::Integer, numbers.map(Some)));
            let width = with_codes!(encoded, |codes| size_of_val(&codes[0]));
            assert_eq!((encoded.highest, width, matches!(encoded.domain, Domain::Spaced { .. })), expected);
            assert_eq!([0, 1, 2].map(|row| encoded.cell(encoded.code(row))), numbers.map(Cell::Number));
        }
    }
}
