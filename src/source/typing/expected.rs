//! What is known of a column apart from its values, and how that changes the reading of a text.

use std::borrow::Cow;

use super::spelling::{self, ParsedDate};
use super::ways::{DateOrder, DecimalMark};
use crate::model::AttributeType;
use crate::model::time::Written;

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
    pub(super) fn date(&self, text: &str, order: DateOrder) -> Option<ParsedDate> {
        let Some(format) = &self.date_format else {
            let date = spelling::date(text, order);
            if date.is_none() && self.kind.is_some() {
                return spelling::compact_date(text).map(ParsedDate::from);
            }
            return date;
        };
        if let Some(written) = spelling::formatted_date(text, format).or_else(|| Written::iso(text)) {
            return Some(written.into());
        }
        // Another spelling is taken only if the order of day and month makes no difference.
        let date = spelling::date(text, DateOrder::DayFirst)?;
        if spelling::date(text, DateOrder::MonthFirst) == Some(date) { Some(date) } else { None }
    }

    /// As [`spelling::plain_number`]. A percentage is a number only where one is declared, since `15%` may also stand for 15.
    pub(super) fn number<'t>(&self, text: &'t str, mark: DecimalMark) -> Option<Cow<'t, str>> {
        match text.strip_suffix('%') {
            Some(percent) if self.declared => {
                let plain = spelling::plain_number(percent.trim_end(), mark)?;
                Some(Cow::Owned(format!("{plain}e-2")))
            }
            _ => spelling::plain_number(text, mark),
        }
    }

    /// Whether a value such as `007` is a code here, and so no number.
    pub(super) fn takes_as_code(&self, text: &str) -> bool {
        !self.declared && !self.exact && spelling::looks_like_code(text)
    }
}
