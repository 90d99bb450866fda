//! What a column's values have shown so far, and the type and convention that follow from it.

use std::collections::BTreeSet;
use std::fmt;

use super::expected::Expected;
use super::size::Size;
use super::spelling;
use super::ways::{
    BOOLEAN, COMMA, Convention, DATES, DAY_FIRST, DateOrder, DecimalMark, EACH_WAY, MONTH_FIRST, NUMBERS, POINT,
};
use crate::model::AttributeType;
use crate::model::time::Written;

/// A value to quote in a message.
#[derive(Clone, Debug)]
pub(super) struct Example {
    /// Such as "orders.csv line 7".
    pub place: String,
    pub text: String,
}

impl fmt::Display for Example {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}: `{}`", self.place, self.text)
    }
}

#[derive(Clone, Debug)]
pub(super) struct Evidence {
    /// The ways that read every value.
    pub ways: u8,
    /// Whether there was any value, other than an `NA` or the like.
    pub values: bool,
    /// Whether there was an `NA` or the like, which is text if the column turns out to be.
    pub missing: bool,
    /// Whether a date had a time of day.
    pub clock: bool,
    pub size_with_point: Size,
    pub size_with_comma: Size,
    /// A value that the two conventions read differently.
    pub ambiguous: Option<Example>,
    /// A value that made a string of what mostly holds figures.
    pub stray: Option<Example>,
    /// A value, and another that is written otherwise but is the same number.
    pub merged: Option<(Example, String)>,
    /// The currency signs beside its numbers.
    pub currencies: BTreeSet<char>,
}

/// How a column's cells become values.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Interpretation {
    pub kind: AttributeType,
    pub convention: Convention,
}

/// Which texts count as evidence of dates.
#[derive(Clone, Copy)]
pub(super) enum DateSpellings {
    IsoOnly,
    Any,
}

/// What one value showed.
struct Observation {
    /// The ways that read it.
    ways: u8,
    /// Whether the two conventions read it differently.
    is_ambiguous: bool,
}

impl Evidence {
    pub(super) fn new(ways: u8) -> Self {
        Self {
            ways,
            values: false,
            missing: false,
            clock: false,
            size_with_point: Size::default(),
            size_with_comma: Size::default(),
            ambiguous: None,
            stray: None,
            merged: None,
            currencies: Default::default(),
        }
    }

    /// Weighs distinct values. In a column of known type, the ways that read the most values remain, and the
    /// other values are rejected later; otherwise only ways that read them all.
    pub(super) fn gather<'a>(
        ways: u8,
        expected: &Expected,
        date_spellings: DateSpellings,
        values: impl Iterator<Item = &'a str>,
        example: impl Fn(&str) -> Example,
    ) -> Self {
        let mut evidence = Self::new(ways);
        let mut failures = [0usize; EACH_WAY.len()];
        for written in values {
            let text = written.trim();
            if spelling::is_missing(text) || spelling::is_zero_date(text) {
                evidence.missing = true;
                continue;
            }
            evidence.values = true;
            let observed = evidence.observe(text, expected, date_spellings);
            if observed.is_ambiguous && evidence.ambiguous.is_none() {
                evidence.ambiguous = Some(example(written));
            }
            for (way, failed) in EACH_WAY.into_iter().zip(&mut failures) {
                if observed.ways & way == 0 {
                    *failed += 1;
                }
            }
            if expected.kind.is_none() {
                evidence.ways &= observed.ways;
            }
            if evidence.ways == 0 {
                break;
            }
        }
        evidence.keep_ways_with_fewest(failures);
        evidence
    }

    /// Reads a value in each way that remains, and notes its size, its currency and its clock.
    fn observe(&mut self, text: &str, expected: &Expected, date_spellings: DateSpellings) -> Observation {
        let mut observed = Observation { ways: 0, is_ambiguous: false };
        if self.allows(NUMBERS) && !expected.takes_as_code(text) {
            let with_point = if self.allows(POINT) { expected.number(text, DecimalMark::Point) } else { None };
            let with_comma = if self.allows(COMMA) { expected.number(text, DecimalMark::Comma) } else { None };
            if let Some(plain) = &with_point {
                observed.ways |= POINT;
                self.size_with_point.join(Size::of(plain));
            }
            if let Some(plain) = &with_comma {
                observed.ways |= COMMA;
                self.size_with_comma.join(Size::of(plain));
            }
            if let (Some(with_point), Some(with_comma)) = (&with_point, &with_comma) {
                observed.is_ambiguous |= with_point.trim_start_matches('+') != with_comma;
            }
            if observed.ways & NUMBERS != 0
                && let Some(sign) = spelling::currency_sign(text)
            {
                self.currencies.insert(sign);
            }
        }
        let read_date = |order| match date_spellings {
            DateSpellings::IsoOnly => Written::iso(text),
            DateSpellings::Any => expected.date(text, order).map(|date| date.written),
        };
        let day_first = if self.allows(DAY_FIRST) { read_date(DateOrder::DayFirst) } else { None };
        let month_first = if self.allows(MONTH_FIRST) { read_date(DateOrder::MonthFirst) } else { None };
        if let Some(date) = day_first {
            observed.ways |= DAY_FIRST;
            self.clock |= date.clock.is_some();
        }
        if let Some(date) = month_first {
            observed.ways |= MONTH_FIRST;
            self.clock |= date.clock.is_some();
        }
        if let (Some(day_first), Some(month_first)) = (day_first, month_first) {
            observed.is_ambiguous |= day_first != month_first;
        }
        if text.eq_ignore_ascii_case("true") || text.eq_ignore_ascii_case("false") {
            observed.ways |= BOOLEAN;
        }
        observed
    }

    fn keep_ways_with_fewest(&mut self, failures: [usize; EACH_WAY.len()]) {
        let mut fewest = usize::MAX;
        for (way, failed) in EACH_WAY.into_iter().zip(failures) {
            if self.allows(way) {
                fewest = fewest.min(failed);
            }
        }
        for (way, failed) in EACH_WAY.into_iter().zip(failures) {
            if failed > fewest {
                self.ways &= !way;
            }
        }
    }

    /// Whether any of these ways remains.
    fn allows(&self, ways: u8) -> bool {
        self.ways & ways != 0
    }

    pub(super) fn size(&self, convention: Convention) -> Size {
        match convention.decimal_mark() {
            DecimalMark::Point => self.size_with_point,
            DecimalMark::Comma => self.size_with_comma,
        }
    }

    /// For numbers whose size does not depend on the convention.
    pub(super) fn set_size(&mut self, size: Size) {
        self.size_with_point = size;
        self.size_with_comma = size;
    }

    pub(super) fn join(&mut self, other: &Self, expected: &Expected) {
        if expected.kind.is_none() || self.allows(other.ways) {
            self.ways &= other.ways;
        }
        self.currencies.extend(&other.currencies);
        if expected.kind.is_none() && self.currencies.len() > 1 {
            self.ways &= !NUMBERS;
        }
        self.values |= other.values;
        self.missing |= other.missing;
        self.clock |= other.clock;
        self.size_with_point.join(other.size_with_point);
        self.size_with_comma.join(other.size_with_comma);
        if self.stray.is_none() {
            self.stray = other.stray.clone();
        }
        if self.merged.is_none() {
            self.merged = other.merged.clone();
        }
        if self.ambiguous.is_none() {
            self.ambiguous = other.ambiguous.clone();
        }
    }

    /// Whether both conventions read every value, and differently.
    pub(super) fn is_ambiguous(&self, conventions: u8) -> bool {
        self.ways & conventions == conventions && self.ambiguous.is_some()
    }

    /// `None` while there is nothing to go by.
    pub(super) fn decide(&self, expected: &Expected) -> Option<Interpretation> {
        let is_time = match expected.kind {
            Some(kind) => kind.is_time(),
            None => self.allows(DATES),
        };
        let only_second_remains = if is_time { self.ways & DATES == MONTH_FIRST } else { self.ways & NUMBERS == COMMA };
        let convention = if only_second_remains { Convention::CommaOrMonthFirst } else { Convention::PointOrDayFirst };
        let size = self.size(convention);
        let kind = match expected.kind {
            Some(kind) if expected.declared || !kind.is_exact_number() => kind,
            Some(_) if expected.first_sight => size.first_type(expected),
            Some(_) => size.exact(),
            None if !self.values => return None,
            None if is_time && self.clock => AttributeType::Timestamp,
            None if is_time => AttributeType::Date,
            None if self.allows(BOOLEAN) => AttributeType::Boolean,
            None if self.allows(NUMBERS) => size.first_type(expected),
            None => AttributeType::String,
        };
        Some(Interpretation { kind, convention })
    }
}
