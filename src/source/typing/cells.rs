//! One column of a raw batch on its way to a typed column.

use std::ops::Range;
use std::sync::Arc;

use jiff::tz::TimeZone;

use super::evidence::{Expected, Interpretation};
use super::spelling;
use crate::model::decimal::{self, Decimal};
use crate::model::{AttributeType, Cell, Column, Interner, float_bits, limits, time};
use crate::source::raw::{LIST_SEPARATOR, RawBatch, Spelling, shown_float};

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

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Outcome {
    Exact,
    /// The value was kept in another form, which the job must mention.
    Changed(&'static str),
    /// Its row is rejected, for this reason.
    Unreadable(String),
}

pub(super) struct Converter<'a> {
    pub interpretation: Interpretation,
    pub expected: &'a Expected,
    pub spelling: Spelling,
    /// Whether the source holds binary floats, whose last digits are noise.
    pub from_float: bool,
    pub zone: &'a TimeZone,
}

impl Converter<'_> {
    fn convert(&self, entry: i64, written: &str) -> (Option<i64>, Outcome) {
        let (kind, text) = (self.interpretation.kind, written.trim());
        let unreadable = |why: &str| (None, Outcome::Unreadable(why.to_owned()));
        if kind.is_text() {
            let too_long =
                || unreadable(&format!("has {} bytes, and the limit is {}", written.len(), limits::VALUE_BYTES));
            return if written.len() > limits::VALUE_BYTES { too_long() } else { (Some(entry), Outcome::Exact) };
        }
        let from_database = self.spelling == Spelling::Database;
        if text.is_empty() || (!from_database && spelling::is_missing(text)) {
            return (None, Outcome::Exact);
        }
        let read = match kind {
            AttributeType::Boolean => {
                kind.read(text).and_then(Cell::number).map(|number| (Some(number), Outcome::Exact))
            }
            AttributeType::Date | AttributeType::Timestamp => self.time(text),
            _ if !self.expected.declared && !self.expected.exact && spelling::looks_like_code(text) => None,
            _ => spelling::plain_number(text, self.interpretation.second_convention)
                .and_then(|plain| self.number(&plain)),
        };
        match read {
            Some(read) => read,
            None if spelling::is_non_finite_or_zero_date(text) => (
                None,
                Outcome::Changed("stored as null, since they are no finite number and no date in the years 1 to 9999"),
            ),
            None if self.expected.declared && !kind.is_time() => unreadable(&format!(
                "is not {}, as the column is declared; correct it, or allow for it with checks.max_rejected",
                kind.with_article()
            )),
            None if kind.is_time() => unreadable(&format!(
                "is not {}; correct it, or set `date_format` or the column's type",
                kind.with_article()
            )),
            None => unreadable(&format!(
                "is not {}; correct it, or declare the column's type under [attributes]",
                kind.with_article()
            )),
        }
    }

    fn number(&self, plain: &str) -> Option<(Option<i64>, Outcome)> {
        let kind = self.interpretation.kind;
        if kind == AttributeType::Float {
            let float = plain.parse::<f64>().ok().filter(|float| float.is_finite())?;
            let digits =
                Decimal::parse(plain).map_or(u8::MAX, |number| Decimal { scale: 0, ..number.trimmed() }.whole_digits());
            let rounded = !self.expected.declared && !self.from_float && digits > 17 && float.to_string() != plain;
            return Some((
                Some(float_bits(float)),
                if rounded { Outcome::Changed("rounded to a float") } else { Outcome::Exact },
            ));
        }
        let number =
            if self.from_float { Decimal::parse(&shown_float(plain.parse().ok()?))? } else { Decimal::parse(plain)? };
        let (units, outcome) = match number.exactly(kind.scale()) {
            Some(units) => (units, Outcome::Exact),
            None if self.expected.declared => {
                let why = format!("has more decimals than {} holds; correct it, or declare more", kind.with_article());
                return Some((None, Outcome::Unreadable(why)));
            }
            None => (number.rounded(kind.scale()), Outcome::Changed("rounded, since a decimal holds 18 digits")),
        };
        Some(match i64::try_from(units) {
            Ok(stored) if kind == AttributeType::Integer || units.abs() <= decimal::MAX_STORED => {
                (Some(stored), outcome)
            }
            _ => (
                None,
                Outcome::Unreadable(format!(
                    "is too large for {}; declare the column a float or a string",
                    kind.with_article()
                )),
            ),
        })
    }

    fn time(&self, text: &str) -> Option<(Option<i64>, Outcome)> {
        let (written, short_year) = self.expected.date(text, self.interpretation.second_convention)?;
        let outcome = match () {
            () if written.cut => Outcome::Changed("cut to microseconds"),
            () if short_year => Outcome::Changed("given a century: two-digit years are read as 1969 to 2068"),
            () => Outcome::Exact,
        };
        match self.interpretation.kind {
            AttributeType::Date => (written.local() % time::DAY == 0).then_some((Some(written.days), outcome)),
            _ => Some((Some(written.instant(self.zone)?.0), outcome)),
        }
    }
}
