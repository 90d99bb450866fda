//! Reads one text as a value of its column's type.

use jiff::tz::TimeZone;

use super::evidence::Interpretation;
use super::expected::Expected;
use super::spelling::{self, ParsedDate};
use crate::model::decimal::{self, Decimal};
use crate::model::{AttributeType, float_bits, limits, time};
use crate::source::raw::{Spelling, shown_float};

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Outcome {
    Exact,
    /// The value was kept in another form, which the job must mention.
    Changed(&'static str),
    /// Its row is rejected, for this reason.
    Unreadable(String),
}

pub(super) struct Converted {
    /// The value as a column stores it. `None` for null.
    pub number: Option<i64>,
    pub outcome: Outcome,
}

impl Converted {
    fn exact(number: i64) -> Self {
        Self { number: Some(number), outcome: Outcome::Exact }
    }

    fn unreadable(why: String) -> Self {
        Self { number: None, outcome: Outcome::Unreadable(why) }
    }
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
    /// `entry` is the text's place in its dictionary, which is what a column of text stores.
    pub(super) fn convert(&self, entry: i64, written: &str) -> Converted {
        let kind = self.interpretation.kind;
        if kind.is_text() {
            if written.len() > limits::VALUE_BYTES {
                let why = format!("has {} bytes, and the limit is {}", written.len(), limits::VALUE_BYTES);
                return Converted::unreadable(why);
            }
            return Converted::exact(entry);
        }
        let text = written.trim();
        if text.is_empty() || (self.spelling != Spelling::Database && spelling::is_missing(text)) {
            return Converted { number: None, outcome: Outcome::Exact };
        }
        if let Some(converted) = self.parse(text) {
            return converted;
        }
        if spelling::is_non_finite_or_zero_date(text) {
            let how = "stored as null, since they are no finite number and no date in the years 1 to 9999";
            return Converted { number: None, outcome: Outcome::Changed(how) };
        }
        let wanted = kind.with_article();
        let why = if kind.is_time() {
            format!("is not {wanted}; correct it, or set `date_format` or the column's type")
        } else if self.expected.declared {
            format!("is not {wanted}, as the column is declared; correct it, or allow for it with checks.max_rejected")
        } else {
            format!("is not {wanted}; correct it, or declare the column's type under [attributes]")
        };
        Converted::unreadable(why)
    }

    /// `None` if the text is not of the column's type at all.
    fn parse(&self, text: &str) -> Option<Converted> {
        let kind = self.interpretation.kind;
        match kind {
            AttributeType::Boolean => Some(Converted::exact(kind.read(text)?.number()?)),
            AttributeType::Date | AttributeType::Timestamp => self.time(text),
            _ if self.expected.takes_as_code(text) => None,
            _ => {
                let plain = self.expected.number(text, self.interpretation.convention.decimal_mark())?;
                if kind == AttributeType::Float { self.float(&plain) } else { self.exact_number(&plain) }
            }
        }
    }

    fn float(&self, plain: &str) -> Option<Converted> {
        let float: f64 = plain.parse().ok()?;
        if !float.is_finite() {
            return None;
        }
        let digits = match Decimal::parse(plain) {
            Some(number) => Decimal { scale: 0, ..number.trimmed() }.whole_digits(),
            None => u8::MAX,
        };
        let rounded = !self.expected.declared && !self.from_float && digits > 17 && float.to_string() != plain;
        let outcome = if rounded { Outcome::Changed("rounded to a float") } else { Outcome::Exact };
        Some(Converted { number: Some(float_bits(float)), outcome })
    }

    fn exact_number(&self, plain: &str) -> Option<Converted> {
        let kind = self.interpretation.kind;
        let number =
            if self.from_float { Decimal::parse(&shown_float(plain.parse().ok()?))? } else { Decimal::parse(plain)? };
        let (units, outcome) = match number.exactly(kind.scale()) {
            Some(units) => (units, Outcome::Exact),
            None if self.expected.declared => {
                let why = format!("has more decimals than {} holds; correct it, or declare more", kind.with_article());
                return Some(Converted::unreadable(why));
            }
            None => (number.rounded(kind.scale()), Outcome::Changed("rounded, since a decimal holds 18 digits")),
        };
        if let Ok(stored) = i64::try_from(units)
            && (kind == AttributeType::Integer || units.abs() <= decimal::MAX_STORED)
        {
            return Some(Converted { number: Some(stored), outcome });
        }
        let why = format!("is too large for {}; declare the column a float or a string", kind.with_article());
        Some(Converted::unreadable(why))
    }

    fn time(&self, text: &str) -> Option<Converted> {
        let ParsedDate { written, short_year } =
            self.expected.date(text, self.interpretation.convention.date_order())?;
        let outcome = if written.cut {
            Outcome::Changed("cut to microseconds")
        } else if short_year {
            Outcome::Changed("given a century: two-digit years are read as 1969 to 2068")
        } else {
            Outcome::Exact
        };
        let number = match self.interpretation.kind {
            AttributeType::Date if written.local() % time::DAY != 0 => return None,
            AttributeType::Date => written.days,
            _ => written.instant(self.zone)?.0,
        };
        Some(Converted { number: Some(number), outcome })
    }
}
