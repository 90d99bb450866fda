//! A segment's column as queries use it: one narrow code for each value.
//!
//! Code 0 is null, and the others sort as their values do. So a filter is a range of codes, a facet counts
//! codes, and a sum of evenly spaced numbers is a sum of codes.

use std::ops::Range;
use std::sync::{Arc, OnceLock};

use crate::engine::mask::{Mask, Selected};
use crate::model::{AttributeType, Cell, Column, ColumnBuilder, Dictionary, Value};

pub(super) enum Codes {
    Byte(Vec<u8>),
    Short(Vec<u16>),
    Word(Vec<u32>),
}

/// Runs the body on the codes as a slice of their own width.
macro_rules! with_codes {
    ($encoded:expr, |$codes:ident| $body:expr) => {
        match &$encoded.codes {
            $crate::engine::embedded::encoded::Codes::Byte($codes) => $body,
            $crate::engine::embedded::encoded::Codes::Short($codes) => $body,
            $crate::engine::embedded::encoded::Codes::Word($codes) => $body,
        }
    };
}
pub(super) use with_codes;

/// A code of any width.
pub(super) trait Code: Copy {
    fn wide(self) -> u32;
    /// Whether it lies in `first..=first + span`, tested in the code's own width.
    fn within(self, first: u32, span: u32) -> bool;
}

macro_rules! codes {
    ($($width:ty),*) => {$(
        impl Code for $width {
            #[inline(always)]
            fn wide(self) -> u32 {
                self.into()
            }
            #[inline(always)]
            fn within(self, first: u32, span: u32) -> bool {
                self.wrapping_sub(first as Self) <= span as Self
            }
        }
    )*};
}
codes!(u8, u16, u32);

impl Codes {
    pub(super) fn narrow(highest: u32, codes: impl Iterator<Item = u32>) -> Self {
        match highest {
            0..=0xff => Self::Byte(codes.map(|code| code as u8).collect()),
            0x100..=0xffff => Self::Short(codes.map(|code| code as u16).collect()),
            _ => Self::Word(codes.collect()),
        }
    }
}

/// What the codes from 1 up stand for.
pub(super) enum Domain {
    Spaced {
        first: i64,
        step: u64,
    },
    /// Sorted, for numbers that are too far apart to be spaced.
    Listed(Vec<i64>),
    /// Sorted.
    Texts(Arc<Dictionary>),
}

pub(super) struct EncodedColumn {
    pub kind: AttributeType,
    pub codes: Codes,
    pub highest: u32,
    pub has_nulls: bool,
    pub domain: Domain,
    /// As in [`Column`].
    pub offsets: Option<Vec<u32>>,
    /// For a column of few codes that has been faceted: the rows of each.
    pub masks: OnceLock<Vec<Mask>>,
}

const MASKED_CODES: u32 = 49;

/// Codes stay below this, so that a segment's sum of codes and its count of values share one `u64`.
const SPACED_CODES: u64 = 1 << 31;

impl EncodedColumn {
    pub(super) fn nulls(kind: AttributeType, rows: usize) -> Self {
        let domain = if kind.is_text() { Domain::Texts(Arc::default()) } else { Domain::Listed(Vec::new()) };
        Self {
            kind,
            codes: Codes::Byte(vec![0; rows]),
            highest: 0,
            has_nulls: true,
            domain,
            offsets: None,
            masks: OnceLock::new(),
        }
    }

    pub(super) fn new(column: &Column) -> Self {
        let slots = || column.numbers.iter().copied().zip(column.present.iter().copied());
        let values = || slots().filter_map(|(number, present)| present.then_some(number));
        let (low, high) =
            values().fold((i64::MAX, i64::MIN), |(low, high), number| (low.min(number), high.max(number)));
        if low > high {
            return Self::nulls(column.kind, column.len());
        }
        let (codes, highest, domain);
        if column.kind.is_text() {
            let (sorted, ranks) = sorted_dictionary(&column.dictionary, values());
            highest = sorted.len() as u32;
            codes =
                Codes::narrow(highest, slots().map(|(entry, present)| if present { ranks[entry as usize] } else { 0 }));
            domain = Domain::Texts(Arc::new(sorted));
        } else if let Some(step) = spacing(low, high, values()) {
            highest = (high.abs_diff(low) / step + 1) as u32;
            let distances = slots().map(|(number, present)| (number.wrapping_sub(low) as u64, present));
            codes = match step {
                1 => Codes::narrow(
                    highest,
                    distances.map(|(distance, present)| if present { distance as u32 + 1 } else { 0 }),
                ),
                _ => Codes::narrow(
                    highest,
                    distances.map(|(distance, present)| if present { (distance / step) as u32 + 1 } else { 0 }),
                ),
            };
            domain = Domain::Spaced { first: low, step };
        } else {
            let mut order: Vec<(i64, u32)> =
                slots().zip(0..).filter(|((_, present), _)| *present).map(|((n, _), at)| (n, at)).collect();
            order.sort_unstable_by_key(|(number, _)| *number);
            let (mut listed, mut ranks) = (Vec::new(), vec![0; column.numbers.len()]);
            for (number, slot) in order {
                listed.extend((listed.last() != Some(&number)).then_some(number));
                ranks[slot as usize] = listed.len() as u32;
            }
            highest = listed.len() as u32;
            codes = Codes::narrow(highest, ranks.into_iter());
            domain = Domain::Listed(listed);
        }
        let has_nulls = column.offsets.is_some() || column.present.contains(&false);
        Self {
            kind: column.kind,
            codes,
            highest,
            has_nulls,
            domain,
            offsets: column.offsets.clone(),
            masks: OnceLock::new(),
        }
    }

    #[inline]
    pub(super) fn slots(&self, row: usize) -> Range<usize> {
        self.offsets.as_ref().map_or(row..row + 1, |offsets| offsets[row] as usize..offsets[row + 1] as usize)
    }

    #[inline]
    pub(super) fn slot(&self, slot: usize) -> u32 {
        with_codes!(self, |codes| codes[slot].wide())
    }

    /// A row's codes; none if it is null.
    pub(super) fn codes_of(&self, row: usize) -> impl Iterator<Item = u32> {
        self.slots(row).map(|slot| self.slot(slot)).filter(|code| *code != 0)
    }

    /// A row's code; its first, if it has several.
    #[inline]
    pub(super) fn code(&self, row: usize) -> u32 {
        self.slots(row).next().map_or(0, |slot| self.slot(slot))
    }

    #[inline]
    pub(super) fn cell(&self, code: u32) -> Cell<'_> {
        let Some(index) = code.checked_sub(1) else { return Cell::Null };
        match &self.domain {
            Domain::Spaced { first, step } => Cell::Number(first.wrapping_add_unsigned(u64::from(index) * step)),
            Domain::Listed(numbers) => Cell::Number(numbers[index as usize]),
            Domain::Texts(texts) => Cell::Text(texts.get(index as usize)),
        }
    }

    pub(super) fn value(&self, row: usize) -> Value {
        let value = |code| Value::from_cell(self.kind, self.cell(code));
        match self.code(row) {
            1.. if self.offsets.is_some() => Value::List(self.codes_of(row).map(value).collect()),
            code => value(code),
        }
    }

    /// The first code whose value is not `before`; `highest + 1` if all are.
    pub(super) fn partition(&self, before: impl Fn(Cell) -> bool) -> u32 {
        let (mut low, mut high) = (1, self.highest + 1);
        while low < high {
            let middle = low + (high - low) / 2;
            if before(self.cell(middle)) { low = middle + 1 } else { high = middle }
        }
        low
    }

    pub(super) fn take(&self, rows: impl Iterator<Item = usize>) -> Column {
        if self.offsets.is_none() && !self.kind.is_text() {
            return Column::from_numbers(self.kind, rows.map(|row| self.cell(self.slot(row)).number()));
        }
        if let (None, Domain::Texts(texts), true) =
            (&self.offsets, &self.domain, rows.size_hint().0 * 2 >= self.highest as usize)
        {
            let entries = rows.map(|row| self.slot(row).checked_sub(1).map(i64::from));
            return Column { dictionary: texts.clone(), ..Column::from_numbers(self.kind, entries) };
        }
        let mut builder = ColumnBuilder::new(self.kind, self.offsets.is_some());
        rows.for_each(|row| builder.push_all(self.codes_of(row).map(|code| self.cell(code))));
        builder.finish()
    }

    pub(super) fn heap_bytes(&self) -> usize {
        let domain = match &self.domain {
            Domain::Spaced { .. } => 0,
            Domain::Listed(numbers) => size_of_val(&numbers[..]),
            Domain::Texts(texts) => texts.text.len() + size_of_val(&texts.ends[..]),
        };
        let masks = if self.highest < MASKED_CODES { self.highest as usize + 1 } else { 0 };
        domain
            + with_codes!(self, |codes| size_of_val(&codes[..]) + masks * codes.len() / 8)
            + self.offsets.as_deref().map_or(0, size_of_val)
    }

    /// How many of the selected rows have each code. The column must hold one value in a row.
    pub(super) fn count_codes(&self, selected: &Selected) -> Vec<u64> {
        let rows = with_codes!(self, |codes| codes.len());
        // A word of a code's mask costs about a third of what a row does.
        if self.highest < MASKED_CODES && selected.count * 3 >= (self.highest as usize + 1) * rows / 64 {
            let mask_of = |code: u32| {
                let mut mask = Mask::all(rows);
                with_codes!(self, |codes| mask.retain_codes(codes, |own| own.within(code, 0)));
                mask
            };
            return selected.mask.count_within(self.masks.get_or_init(|| (0..=self.highest).map(mask_of).collect()));
        }
        if let Codes::Byte(codes) = &self.codes {
            let mut counts = [0u32; 256];
            selected.for_each_code(codes, |code| counts[usize::from(code)] += 1);
            return counts[..=self.highest as usize].iter().map(|count| u64::from(*count)).collect();
        }
        let mut counts = vec![0; self.highest as usize + 1];
        with_codes!(self, |codes| selected.for_each_code(codes, |code| counts[code.wide() as usize] += 1));
        counts
    }

    /// How many of the mask's rows are not null. The column must hold one value in a row.
    pub(super) fn count_values(&self, mask: &Mask) -> u64 {
        if !self.has_nulls {
            return mask.count() as u64;
        }
        let mut present = mask.clone();
        with_codes!(self, |codes| present.retain_codes(codes, |code| !code.within(0, 0)));
        present.count() as u64
    }

    /// The sum of the codes of the mask's rows. The column must hold one value in a row.
    pub(super) fn sum_codes(&self, mask: &Mask) -> u64 {
        match &self.codes {
            Codes::Byte(codes) => mask.sum_codes(codes),
            Codes::Short(codes) => mask.sum_codes(codes),
            Codes::Word(codes) => {
                let mut sum = 0;
                mask.for_each_code(codes, |code| sum += u64::from(code));
                sum
            }
        }
    }
}

/// The distance at which all the numbers lie from `low`, if their codes would then be few enough.
fn spacing(low: i64, high: i64, numbers: impl Iterator<Item = i64>) -> Option<u64> {
    let range = high.abs_diff(low);
    if range < 0xff {
        return Some(1);
    }
    let mut step = range;
    for number in numbers {
        let mut rest = number.abs_diff(low) % step;
        while rest != 0 {
            (step, rest) = (rest, step % rest);
        }
        if step == 1 {
            break;
        }
    }
    (range / step < SPACED_CODES - 1).then_some(step)
}

/// The entries in use, sorted and without repeats, and the code of each original entry.
fn sorted_dictionary(dictionary: &Dictionary, used: impl Iterator<Item = i64>) -> (Dictionary, Vec<u32>) {
    let mut ranks = vec![0u32; dictionary.len()];
    used.for_each(|entry| ranks[entry as usize] = 1);
    // The first sixteen bytes decide most comparisons without a visit to the text.
    let head = |entry: usize| {
        let (text, mut head) = (dictionary.get(entry).as_bytes(), [0; 16]);
        head[..text.len().min(16)].copy_from_slice(&text[..text.len().min(16)]);
        u128::from_be_bytes(head)
    };
    let mut order: Vec<(u128, usize)> =
        (0..ranks.len()).filter(|entry| ranks[*entry] != 0).map(|entry| (head(entry), entry)).collect();
    order.sort_unstable_by(|a, b| a.0.cmp(&b.0).then_with(|| dictionary.get(a.1).cmp(dictionary.get(b.1))));
    let mut sorted = Dictionary::default();
    for (_, entry) in order {
        if sorted.len() == 0 || sorted.get(sorted.len() - 1) != dictionary.get(entry) {
            sorted.push(dictionary.get(entry));
        }
        ranks[entry] = sorted.len() as u32;
    }
    (sorted, ranks)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::engine::embedded::samples::{Random, all_fields, few_cases};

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

    proptest! {
        #![proptest_config(few_cases())]

        #[test]
        fn a_column_keeps_its_values_through_its_codes_and_its_bytes(seed: u64, rows in 1..400usize) {
            let mut random = Random(seed);
            for field in all_fields() {
                let column = random.column(&field, rows);
                let bytes = EncodedColumn::new(&column).to_bytes();
                let encoded = EncodedColumn::from_bytes(field.kind, &bytes).unwrap();
                let wanted: Vec<usize> = random.mask(rows).rows().into_iter().map(usize::from).collect();
                let taken = encoded.take(wanted.iter().copied());
                for (position, &row) in wanted.iter().enumerate() {
                    prop_assert!(encoded.codes_of(row).map(|code| encoded.cell(code)).eq(column.cells(row)));
                    prop_assert!(taken.cells(position).eq(column.cells(row)));
                }
            }
        }

        #[test]
        fn codes_sort_as_their_values_do(seed: u64, rows in 1..200usize) {
            let mut random = Random(seed);
            for field in all_fields() {
                let encoded = EncodedColumn::new(&random.column(&field, rows));
                for code in (0..rows).flat_map(|row| encoded.codes_of(row)) {
                    prop_assert_eq!(encoded.partition(|cell| cell < encoded.cell(code)), code);
                    prop_assert_eq!(encoded.partition(|cell| cell <= encoded.cell(code)), code + 1);
                }
            }
        }

        #[test]
        fn codes_are_counted_and_summed_as_row_by_row(seed: u64, rows in 1..400usize) {
            let mut random = Random(seed);
            for field in all_fields().into_iter().filter(|field| !field.multi) {
                let encoded = EncodedColumn::new(&random.column(&field, rows));
                let mask = random.mask(rows);
                let codes: Vec<u32> = mask.rows().into_iter().map(|row| encoded.code(row.into())).collect();
                prop_assert_eq!(encoded.count_values(&mask), codes.iter().filter(|code| **code != 0).count() as u64);
                prop_assert_eq!(encoded.sum_codes(&mask), codes.iter().map(|code| u64::from(*code)).sum::<u64>());
                if encoded.highest < 1 << 20 {
                    let mut counts = vec![0; encoded.highest as usize + 1];
                    for code in codes {
                        counts[code as usize] += 1;
                    }
                    prop_assert!(encoded.count_codes(&Selected::from(mask)) == counts, "{}", field.id);
                }
            }
        }
    }
}
