//! Reads one text as a value of its column's type.

use jiff::tz::TimeZone;

use super::evidence::{Expected, Interpretation};
use super::spelling;
use crate::model::decimal::{self, Decimal};
use crate::model::{AttributeType, Cell, float_bits, limits, time};
use crate::source::raw::{Spelling, shown_float};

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
    pub(super) fn convert(&self, entry: i64, written: &str) -> (Option<i64>, Outcome) {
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
