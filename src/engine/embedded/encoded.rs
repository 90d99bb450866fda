//! A segment's column as queries use it: one narrow code for each value.
//!
//! Code 0 is null, and the others sort as their values do. So a filter is a range of codes, a facet counts
//! codes, and a sum of evenly spaced numbers is a sum of codes.

use std::any::Any;
use std::ops::Range;
use std::sync::{Arc, OnceLock};

use super::codes::{Code, Codes, with_codes};
use super::failures::Failures;
use crate::engine::mask::{Mask, Selected};
use crate::model::{AttributeType, Cell, Column, ColumnBuilder, Dictionary, Value};

/// What the codes from 1 up stand for.
#[derive(Clone)]
pub(super) enum Domain {
    /// Code `n` is `first + (n - 1) * step`.
    Spaced { first: i64, step: u64 },
    /// Sorted, for numbers that are too far apart to be spaced.
    Listed(Vec<i64>),
    /// Sorted.
    Texts(Arc<Dictionary>),
}

#[derive(Clone)]
pub(super) struct EncodedColumn {
    pub kind: AttributeType,
    pub codes: Codes,
    pub highest: u32,
    pub has_nulls: bool,
    pub domain: Domain,
    /// With several values in a row: the slot in `codes` at which each row starts, and where the last ends.
    pub offsets: Option<Vec<u32>>,
    /// For a column of few codes that has been faceted: the rows of each.
    pub masks: OnceLock<Vec<Mask>>,
    pub failures: Failures,
    /// Where the texts are another dataset's, shared by all segments: what keeps them charged to the budget.
    pub lender: Option<Arc<dyn Any + Send + Sync>>,
}

/// A column whose highest code is below this may keep a mask for each code.
const MASKED_CODES: u32 = 49;

impl EncodedColumn {
    /// One value in each row.
    pub(super) fn from_codes(kind: AttributeType, codes: Codes, highest: u32, domain: Domain) -> Self {
        Self {
            kind,
            codes,
            highest,
            has_nulls: false,
            domain,
            offsets: None,
            masks: OnceLock::new(),
            failures: Failures::default(),
            lender: None,
        }
    }

    pub(super) fn nulls(kind: AttributeType, rows: usize) -> Self {
        let domain = if kind.is_text() { Domain::Texts(Arc::default()) } else { Domain::Listed(Vec::new()) };
        Self { has_nulls: true, ..Self::from_codes(kind, Codes::Byte(vec![0; rows]), 0, domain) }
    }

    /// A value that is made from an error is that error.
    pub(super) fn failing_as(mut self, source: &Self) -> Self {
        self.failures.include(&source.failures);
        self
    }

    /// Where a row's values are in `codes`.
    #[inline]
    pub(super) fn slots(&self, row: usize) -> Range<usize> {
        match &self.offsets {
            Some(offsets) => offsets[row] as usize..offsets[row + 1] as usize,
            None => row..row + 1,
        }
    }

    /// The code in a slot. Where each row has one value, a slot is a row.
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
        let value_of = |code| Value::from_cell(self.kind, self.cell(code));
        let code = self.code(row);
        if code != 0 && self.offsets.is_some() {
            return Value::List(self.codes_of(row).map(value_of).collect());
        }
        value_of(code)
    }

    /// The first code whose value is not `before`; `highest + 1` if all are.
    pub(super) fn partition(&self, before: impl Fn(Cell) -> bool) -> u32 {
        self.partition_within(1..self.highest + 1, before)
    }

    fn partition_within(
        &self,
        Range { start: mut low, end: mut high }: Range<u32>,
        before: impl Fn(Cell) -> bool,
    ) -> u32 {
        while low < high {
            let middle = low + (high - low) / 2;
            if before(self.cell(middle)) {
                low = middle + 1;
            } else {
                high = middle;
            }
        }
        low
    }

    /// As [`Self::partition`], and quicker if the code lies at `hint` or a little after it.
    fn partition_near(&self, hint: u32, before: impl Fn(Cell) -> bool) -> u32 {
        if hint <= 1 || !before(self.cell(hint - 1)) {
            return self.partition(before);
        }
        let end = self.highest + 1;
        let mut low = hint;
        let mut stride = 1;
        while stride <= end - low && before(self.cell(low + stride - 1)) {
            low += stride;
            stride = stride.saturating_mul(4);
        }
        self.partition_within(low..low + (stride - 1).min(end - low), before)
    }

    /// The first code whose value is `cell` or sorts after it. `hint` may be any code, or one more than the highest.
    pub(super) fn first_code_from(&self, cell: Cell, hint: u32) -> u32 {
        match (&self.domain, cell) {
            (Domain::Spaced { first, .. }, Cell::Number(number)) if number <= *first => 1,
            (Domain::Spaced { .. }, Cell::Number(number)) => self.first_code_after(Cell::Number(number - 1), hint),
            _ => self.partition_near(hint, |own| own < cell),
        }
    }

    /// The first code whose value sorts after `cell`.
    pub(super) fn first_code_after(&self, cell: Cell, hint: u32) -> u32 {
        match (&self.domain, cell) {
            (Domain::Spaced { first, .. }, Cell::Number(number)) if number < *first => 1,
            (Domain::Spaced { first, step }, Cell::Number(number)) => {
                let distance = number.abs_diff(*first);
                let steps = if *step == 1 { distance } else { distance / step };
                steps.saturating_add(2).min(u64::from(self.highest) + 1) as u32
            }
            _ => self.partition_near(hint, |own| own <= cell),
        }
    }

    pub(super) fn take(&self, rows: impl ExactSizeIterator<Item = usize>) -> Column {
        if self.offsets.is_none() {
            let Domain::Texts(texts) = &self.domain else {
                return Column::from_numbers(self.kind, rows.map(|row| self.cell(self.slot(row)).number()));
            };
            // The dictionary is shared only if the rows could use half of it.
            if rows.len() * 2 >= self.highest as usize {
                let entries = rows.map(|row| self.slot(row).checked_sub(1).map(i64::from));
                return Column { dictionary: texts.clone(), ..Column::from_numbers(self.kind, entries) };
            }
        }
        let mut builder = ColumnBuilder::new(self.kind, self.offsets.is_some());
        for row in rows {
            builder.push_all(self.codes_of(row).map(|code| self.cell(code)));
        }
        builder.finish()
    }

    /// Includes the masks that a facet may add later.
    pub(super) fn heap_bytes(&self) -> usize {
        let domain = match &self.domain {
            Domain::Spaced { .. } => 0,
            Domain::Listed(numbers) => size_of_val(&numbers[..]),
            Domain::Texts(_) if self.lender.is_some() => 0,
            Domain::Texts(texts) => texts.text.len() + size_of_val(&texts.ends[..]),
        };
        let codes = with_codes!(self, |codes| size_of_val(&codes[..]));
        let masks = if self.highest < MASKED_CODES { (self.highest as usize + 1) * self.slot_count() / 8 } else { 0 };
        let offsets = self.offsets.as_deref().map_or(0, size_of_val);
        domain + codes + masks + offsets + self.failures.heap_bytes(self.slot_count())
    }

    pub(super) fn slot_count(&self) -> usize {
        with_codes!(self, |codes| codes.len())
    }

    /// The rows that have the code. The column must hold one value in a row.
    fn rows_with(&self, wanted: u32) -> Mask {
        let mut mask = Mask::all(self.slot_count());
        with_codes!(self, |codes| mask.retain_codes(codes, |code| code.within(wanted, 0)));
        mask
    }

    /// `None` for a column with many codes, or with lists.
    pub(super) fn rows_by_code(&self) -> Option<&[Mask]> {
        let masks = || (0..=self.highest).map(|code| self.rows_with(code)).collect();
        (self.highest < MASKED_CODES && self.offsets.is_none()).then(|| self.masks.get_or_init(masks).as_slice())
    }

    /// How many of the selected rows have each code. The column must hold one value in a row.
    pub(super) fn count_codes(&self, selected: &Selected) -> Vec<u64> {
        debug_assert!(self.offsets.is_none());
        let code_count = self.highest as usize + 1;
        // A word of a code's mask costs about a third of what a row does.
        if selected.count * 3 >= code_count * self.slot_count() / 64
            && let Some(masks) = self.rows_by_code()
        {
            return selected.mask.count_within(masks);
        }
        if let Codes::Byte(codes) = &self.codes {
            // A count for every byte spares the test of bounds.
            let mut counts = [0u32; 256];
            selected.for_each_code(codes, |code| counts[usize::from(code)] += 1);
            return counts[..code_count].iter().map(|count| u64::from(*count)).collect();
        }
        let mut counts = vec![0; code_count];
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
            Codes::Word(codes) => mask.sum_wide_codes(codes),
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::engine::embedded::footer::Format;
    use crate::engine::embedded::samples::{Random, all_fields, few_cases};

    proptest! {
        #![proptest_config(few_cases())]

        #[test]
        fn a_column_keeps_its_values_through_its_codes_and_its_bytes(seed: u64, rows in 1..400usize) {
            let mut random = Random(seed);
            for field in all_fields() {
                let column = random.column(&field, rows);
                let bytes = EncodedColumn::new(&column).to_bytes();
                let encoded = EncodedColumn::from_bytes(field.kind, &bytes, Format::Two).unwrap();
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
                    let hint = random.below(encoded.highest as usize + 2) as u32;
                    prop_assert_eq!(encoded.first_code_from(encoded.cell(code), hint), code);
                    prop_assert_eq!(encoded.first_code_after(encoded.cell(code), hint), code + 1);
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
