//! What a column's values have shown so far, and the type and convention that follow from it.

use super::spelling;
use crate::model::AttributeType;
use crate::model::decimal::{DIGITS, Decimal};
use crate::model::time::Written;

/// Ways to read a value, as bits. Numbers and dates each have a first and a second convention.
pub(super) const POINT: u8 = 1;
pub(super) const COMMA: u8 = 2;
pub(super) const DAY_FIRST: u8 = 4;
pub(super) const MONTH_FIRST: u8 = 8;
pub(super) const BOOLEAN: u8 = 16;
pub(super) const NUMBERS: u8 = POINT | COMMA;
pub(super) const DATES: u8 = DAY_FIRST | MONTH_FIRST;
pub(super) const ANY: u8 = NUMBERS | DATES | BOOLEAN;

/// How large and how fine a column's numbers are.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Size {
    pub whole: u8,
    pub scale: u8,
    pub significant: u8,
    pub beyond_integer: bool,
    pub exponent: bool,
}

impl Size {
    fn of(plain: &str) -> Self {
        let exponent = plain.contains(['e', 'E']);
        let Some(number) = Decimal::parse(plain) else {
            return Self {
                whole: u8::MAX,
                scale: plain.contains('.').into(),
                significant: u8::MAX,
                beyond_integer: true,
                exponent,
            };
        };
        // A long tail of zeros is a database's padding, not precision.
        let number = if number.scale > 9 { number.trimmed() } else { number };
        let significant = Decimal { scale: 0, ..number }.whole_digits();
        Self {
            whole: number.whole_digits(),
            scale: number.scale,
            significant,
            beyond_integer: i64::try_from(number.units).is_err(),
            exponent,
        }
    }

    pub(super) fn join(&mut self, other: Self) {
        self.whole = self.whole.max(other.whole);
        self.scale = self.scale.max(other.scale);
        self.significant = self.significant.max(other.significant);
        self.beyond_integer |= other.beyond_integer;
        self.exponent |= other.exponent;
    }

    /// The narrowest exact type, with as many decimals as the whole digits leave room for.
    fn exact(self) -> AttributeType {
        match self.scale.min(DIGITS.saturating_sub(self.whole)) {
            0 => AttributeType::Integer,
            scale => AttributeType::Decimal(scale),
        }
    }
}

#[derive(Clone, Debug)]
pub(super) struct Evidence {
    /// The ways that read every value.
    pub ways: u8,
    pub values: bool,
    /// Whether there was an `NA` or the like, which is text if the column turns out to be.
    pub missing: bool,
    pub clock: bool,
    /// With a point, and with a comma.
    pub sizes: [Size; 2],
    /// A value that the two conventions read differently, with its place.
    pub ambiguous: Option<String>,
    /// A value, with its place, that made a string of what mostly holds figures.
    pub stray: Option<String>,
    /// The currency signs beside its numbers.
    pub currencies: std::collections::BTreeSet<char>,
}

/// How a column's cells become values.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Interpretation {
    pub kind: AttributeType,
    /// A decimal comma, or the month first.
    pub second_convention: bool,
}

/// What was fixed before any value was read.
#[derive(Clone, Debug, Default)]
pub(super) struct Expected {
    /// Declared, live, or the source's own; `None` leaves it to the values.
    pub kind: Option<AttributeType>,
    /// A declared type never widens.
    pub declared: bool,
    /// Whether the attribute has no values yet, so that numbers too large for it may change its type.
    pub first_sight: bool,
    /// Whether the source calls these exact numbers.
    pub exact: bool,
    pub date_format: Option<String>,
}

impl Expected {
    pub(super) fn date(&self, text: &str, month_first: bool) -> Option<(Written, bool)> {
        let known = self.kind.is_some();
        let custom = self
            .date_format
            .as_ref()
            .map(|format| spelling::formatted_date(text, format).or_else(|| Written::iso(text)));
        let unambiguous = || spelling::date(text, false).filter(|date| Some(*date) == spelling::date(text, true));
        match custom {
            Some(written) => written.map(|written| (written, false)).or_else(unambiguous),
            None => spelling::date(text, month_first)
                .or_else(|| Some((spelling::compact_date(text).filter(|_| known)?, false))),
        }
    }
}

impl Evidence {
    pub(super) fn new(ways: u8) -> Self {
        Self {
            ways,
            values: false,
            missing: false,
            clock: false,
            sizes: Default::default(),
            ambiguous: None,
            stray: None,
            currencies: Default::default(),
        }
    }

    /// Weighs distinct values. In a column of known type, the ways that read the most values remain, and the
    /// other values are rejected later; otherwise only ways that read them all.
    pub(super) fn gather<'a>(
        ways: u8,
        expected: &Expected,
        iso_only: bool,
        values: impl Iterator<Item = &'a str>,
        place: impl Fn(&str) -> String,
    ) -> Self {
        let mut evidence = Self::new(ways);
        let mut failures = [0usize; 5];
        for written in values {
            let text = written.trim();
            if spelling::is_missing(text) {
                evidence.missing = true;
                continue;
            }
            evidence.values = true;
            let tried = |way: u8| evidence.ways & way != 0;
            let code = !expected.declared && !expected.exact && tried(NUMBERS) && spelling::looks_like_code(text);
            let numbers = [POINT, COMMA]
                .map(|way| (tried(way) && !code).then(|| spelling::plain_number(text, way == COMMA)).flatten());
            let dates = [DAY_FIRST, MONTH_FIRST].map(|way| match tried(way) {
                true if iso_only => Written::iso(text),
                true => expected.date(text, way == MONTH_FIRST).map(|(written, _)| written),
                false => None,
            });
            let boolean = text.eq_ignore_ascii_case("true") || text.eq_ignore_ascii_case("false");
            for (size, plain) in evidence.sizes.iter_mut().zip(&numbers) {
                plain.iter().for_each(|plain| size.join(Size::of(plain)));
            }
            evidence.currencies.extend(numbers.iter().flatten().next().and_then(|_| spelling::currency_sign(text)));
            evidence.clock |= dates.iter().flatten().any(|date| date.clock.is_some());
            let differs = matches!(&numbers, [Some(a), Some(b)] if a.trim_start_matches('+') != b)
                || matches!(dates, [Some(a), Some(b)] if a != b);
            if differs && evidence.ambiguous.is_none() {
                evidence.ambiguous = Some(place(written));
            }
            let read = [numbers[0].is_some(), numbers[1].is_some(), dates[0].is_some(), dates[1].is_some(), boolean];
            for way in (0..read.len()).filter(|way| !read[*way]) {
                failures[way] += 1;
                evidence.ways &= if expected.kind.is_none() { !(1 << way) } else { ANY };
            }
            if evidence.ways == 0 {
                break;
            }
        }
        let remaining = || (0..failures.len()).filter(|way| evidence.ways & 1 << way != 0);
        let fewest = remaining().map(|way| failures[way]).min();
        evidence.ways = remaining().filter(|way| Some(failures[*way]) == fewest).map(|way| 1 << way).sum();
        evidence
    }

    pub(super) fn join(&mut self, other: &Self, expected: &Expected) {
        if expected.kind.is_none() || self.ways & other.ways != 0 {
            self.ways &= other.ways;
        }
        self.stray = self.stray.take().or_else(|| other.stray.clone());
        self.currencies.extend(&other.currencies);
        if expected.kind.is_none() && self.currencies.len() > 1 {
            self.ways &= !NUMBERS;
        }
        self.values |= other.values;
        self.missing |= other.missing;
        self.clock |= other.clock;
        self.sizes.iter_mut().zip(other.sizes).for_each(|(size, other)| size.join(other));
        self.ambiguous = self.ambiguous.take().or_else(|| other.ambiguous.clone());
    }

    /// Whether both conventions read every value, and differently.
    pub(super) fn is_ambiguous(&self, conventions: u8) -> bool {
        self.ways & conventions == conventions && self.ambiguous.is_some()
    }

    /// `None` while there is nothing to go by.
    pub(super) fn decide(&self, expected: &Expected) -> Option<Interpretation> {
        let has = |way: u8| self.ways & way != 0;
        let is_time = expected.kind.map_or(has(DATES), AttributeType::is_time);
        let second_convention = if is_time { !has(DAY_FIRST) && has(MONTH_FIRST) } else { !has(POINT) && has(COMMA) };
        let size = self.sizes[usize::from(second_convention)];
        let kind = match expected.kind {
            Some(kind) if expected.declared || !kind.is_exact_number() => kind,
            Some(_) if !expected.first_sight => size.exact(),
            None if !self.values => return None,
            None if is_time => {
                if self.clock {
                    AttributeType::Timestamp
                } else {
                    AttributeType::Date
                }
            }
            None if has(BOOLEAN) => AttributeType::Boolean,
            None if !has(NUMBERS) => AttributeType::String,
            _ if size.scale == 0 && !size.beyond_integer => AttributeType::Integer,
            // Longer whole numbers are identifiers, and must keep every digit.
            _ if size.scale == 0 && !size.exponent => AttributeType::String,
            _ if size.whole.saturating_add(size.scale) <= DIGITS => size.exact(),
            // Up to 17 digits is how a program prints a float.
            _ if size.whole > DIGITS || (!expected.exact && (size.exponent || size.significant <= 17)) => {
                AttributeType::Float
            }
            _ => size.exact(),
        };
        Some(Interpretation { kind, second_convention })
    }
}
