//! One column of a raw batch on its way to a typed column.

use std::ops::Range;
use std::sync::Arc;

use super::convert::{Converted, Converter, Outcome};
use crate::model::{AttributeType, Cell, Column, ColumnBuilder, Interner};
use crate::source::raw::{LIST_SEPARATOR, RawBatch};

/// Any cells, with each distinct text kept once, so that it is also read once.
pub(super) struct Texts<'a> {
    pub interner: Interner,
    /// A slot for each cell, or for each item of a list. Its numbers are entries of the interner.
    column: Column,
    /// What parts the items of a list.
    split: Option<&'a str>,
    nulls: &'a [String],
}

impl<'a> Texts<'a> {
    pub(super) fn new(split: Option<&'a str>, nulls: &'a [String]) -> Self {
        let column = Column { offsets: split.map(|_| vec![0]), ..Column::repeat(AttributeType::String, None, 0) };
        Self { interner: Interner::default(), column, split, nulls }
    }

    pub(super) fn scan(&mut self, raw: &RawBatch, column: usize, rows: Range<usize>) {
        let empty_is_null = raw.spelling.is_by_people();
        let Column { numbers, present, offsets, .. } = &mut self.column;
        let left = raw.rows() - rows.start;
        numbers.reserve(left);
        present.reserve(left);
        // Growing the table hashes every string again, so a column that has hardly repeated one gets its room at once.
        if self.interner.dictionary.len() * 10 > rows.start * 9 {
            self.interner.reserve(left);
        }
        for row in rows {
            let mut cell = raw.cell(row, column);
            if let Some(text) = cell
                && ((empty_is_null && text.is_empty()) || self.nulls.iter().any(|null| null == text.trim()))
            {
                cell = None;
            }
            let (Some(split), Some(offsets)) = (self.split, offsets.as_mut()) else {
                numbers.push(cell.map_or(0, |text| self.interner.intern(text).into()));
                present.push(cell.is_some());
                continue;
            };
            if let Some(text) = cell
                && !text.is_empty()
            {
                // A source's own list is kept as it is. One that is split from text loses spaces and empty items.
                let is_own_list = split == LIST_SEPARATOR;
                for item in text.split(split) {
                    let item = if is_own_list { item } else { item.trim() };
                    if is_own_list || !item.is_empty() {
                        numbers.push(self.interner.intern(item).into());
                        present.push(true);
                    }
                }
            }
            offsets.push(numbers.len() as u32);
        }
    }

    pub(super) fn first_row_of(&self, text: &str) -> usize {
        for (slot, entry) in self.column.numbers.iter().enumerate() {
            if self.column.present[slot] && self.interner.dictionary.get(*entry as usize) == text {
                return self.row_of(slot);
            }
        }
        self.row_of(0)
    }

    fn row_of(&self, slot: usize) -> usize {
        match &self.column.offsets {
            Some(offsets) => offsets.partition_point(|start| *start as usize <= slot) - 1,
            None => slot,
        }
    }

    /// The typed column. `report` is given the row, the text and the outcome of each value that was not read exactly.
    pub(super) fn finish(self, converter: &Converter, mut report: impl FnMut(usize, &str, &Outcome)) -> Column {
        let kind = converter.interpretation.kind;
        let dictionary = &self.interner.dictionary;
        let by_entry: Vec<Converted> =
            (0..).zip(dictionary.iter()).map(|(entry, text)| converter.convert(entry, text)).collect();
        if by_entry.iter().any(|converted| converted.outcome != Outcome::Exact) {
            for (slot, entry) in self.column.numbers.iter().enumerate() {
                let entry = *entry as usize;
                if self.column.present[slot] && by_entry[entry].outcome != Outcome::Exact {
                    report(self.row_of(slot), dictionary.get(entry), &by_entry[entry].outcome);
                }
            }
        }
        if kind.is_text() {
            return Column { kind, dictionary: Arc::new(self.interner.dictionary), ..self.column };
        }
        let slots = self.column.numbers.iter().zip(&self.column.present);
        let numbers = slots.map(|(entry, present)| if *present { by_entry[*entry as usize].number } else { None });
        let flat = Column::from_numbers(kind, numbers);
        let Some(offsets) = &self.column.offsets else { return flat };
        let mut lists = ColumnBuilder::new(kind, true);
        for row in offsets.windows(2) {
            lists.push_all((row[0]..row[1]).map(|slot| flat.cell(slot as usize)).filter(|cell| *cell != Cell::Null));
        }
        lists.finish()
    }
}
