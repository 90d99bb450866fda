//! One column of a raw batch on its way to a typed column.

use std::ops::Range;
use std::sync::Arc;

use super::convert::{Converter, Outcome};
use crate::model::{AttributeType, Cell, Column, Interner};
use crate::source::raw::{LIST_SEPARATOR, RawBatch, Spelling};

/// Any cells, with each distinct text kept once, so that it is also read once.
pub(super) struct Texts<'a> {
    pub interner: Interner,
    column: Column,
    split: Option<&'a str>,
    nulls: &'a [String],
}

impl<'a> Texts<'a> {
    pub(super) fn new(split: Option<&'a str>, nulls: &'a [String]) -> Self {
        let column = Column { offsets: split.map(|_| vec![0]), ..Column::repeat(AttributeType::String, None, 0) };
        Self { interner: Interner::default(), column, split, nulls }
    }

    pub(super) fn scan(&mut self, raw: &RawBatch, column: usize, rows: Range<usize>) {
        let empty_is_null = matches!(raw.spelling, Spelling::People | Spelling::PeopleWithSemicolons);
        let Column { numbers, present, offsets, .. } = &mut self.column;
        let left = raw.rows() - rows.start;
        numbers.reserve(left);
        present.reserve(left);
        // Growing the table hashes every string again, so a column that has hardly repeated one gets its room at once.
        if self.interner.dictionary.len() * 10 > rows.start * 9 {
            self.interner.reserve(left);
        }
        for row in rows {
            let is_value = |text: &&str| {
                !((empty_is_null && text.is_empty()) || self.nulls.iter().any(|null| null == text.trim()))
            };
            let cell = raw.cell(row, column).filter(is_value);
            let (Some(split), Some(offsets)) = (self.split, offsets.as_mut()) else {
                numbers.push(cell.map_or(0, |text| self.interner.intern(text).into()));
                present.push(cell.is_some());
                continue;
            };
            let items = cell.filter(|text| !text.is_empty()).into_iter().flat_map(|text| text.split(split));
            for item in items.map(|item| if split == LIST_SEPARATOR { item } else { item.trim() }) {
                if !item.is_empty() || split == LIST_SEPARATOR {
                    numbers.push(self.interner.intern(item).into());
                    present.push(true);
                }
            }
            offsets.push(numbers.len() as u32);
        }
    }

    pub(super) fn first_row_of(&self, text: &str) -> usize {
        let holds = |slot: usize| {
            self.column.present[slot] && self.interner.dictionary.get(self.column.numbers[slot] as usize) == text
        };
        self.row_of((0..self.column.numbers.len()).find(|slot| holds(*slot)).unwrap_or(0))
    }

    fn row_of(&self, slot: usize) -> usize {
        self.column
            .offsets
            .as_ref()
            .map_or(slot, |offsets| offsets.partition_point(|start| *start as usize <= slot) - 1)
    }

    /// The typed column, and each value that was not read exactly as `(row, text, outcome)`.
    pub(super) fn finish(self, converter: &Converter, mut report: impl FnMut(usize, &str, &Outcome)) -> Column {
        let (kind, dictionary) = (converter.interpretation.kind, &self.interner.dictionary);
        let outcomes: Vec<(Option<i64>, Outcome)> =
            (0..).zip(dictionary.iter()).map(|(entry, text)| converter.convert(entry, text)).collect();
        if outcomes.iter().any(|(_, outcome)| *outcome != Outcome::Exact) {
            for (slot, entry) in self.column.numbers.iter().enumerate().filter(|(slot, _)| self.column.present[*slot]) {
                let (_, outcome) = &outcomes[*entry as usize];
                if *outcome != Outcome::Exact {
                    report(self.row_of(slot), dictionary.get(*entry as usize), outcome);
                }
            }
        }
        if kind.is_text() {
            return Column { kind, dictionary: Arc::new(self.interner.dictionary), ..self.column };
        }
        let entries = self.column.numbers.iter().zip(&self.column.present);
        let flat = Column::from_numbers(
            kind,
            entries.map(|(entry, present)| present.then(|| outcomes[*entry as usize].0).flatten()),
        );
        let Some(offsets) = &self.column.offsets else { return flat };
        let mut lists = crate::model::ColumnBuilder::new(kind, true);
        for row in offsets.windows(2) {
            lists.push_all((row[0]..row[1]).map(|slot| flat.cell(slot as usize)).filter(|cell| *cell != Cell::Null));
        }
        lists.finish()
    }
}
