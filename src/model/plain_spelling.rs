//! Reads a value from its plain spelling, which is how filters and identifiers write it.

use jiff::tz::TimeZone;

use super::decimal::{self, Decimal};
use super::time::{self, Written};
use super::{AttributeType, Cell, Time, float_bits};

impl AttributeType {
    /// Reads a plainly spelt value; `None` unless this type holds it exactly.
    pub(crate) fn read(self, text: &str) -> Option<Cell<'_>> {
        if self.is_text() {
            return Some(Cell::Text(text));
        }
        let (first, last) = self.span(text, &TimeZone::UTC)?;
        if first > last {
            return None;
        }
        if matches!(self, Self::Decimal(_)) && first.unsigned_abs() > decimal::MAX_STORED as u128 {
            return None;
        }
        Some(Cell::Number(first.try_into().ok()?))
    }

    /// The first and last stored numbers that `text` stands for. A date covers a day of timestamps, and
    /// for a value between two stored numbers the first lies after the last.
    pub(crate) fn span(self, text: &str, zone: &TimeZone) -> Option<(i128, i128)> {
        let text = text.trim();
        match self {
            Self::String | Self::Text => None,
            Self::Integer | Self::Decimal(_) => exact_number_span(text, self.scale()),
            Self::Float => {
                let bits = i128::from(float_bits(parse_finite_float(text)?));
                Some((bits, bits))
            }
            Self::Boolean => match text.to_ascii_lowercase().as_str() {
                "true" | "t" | "yes" | "y" | "1" => Some((1, 1)),
                "false" | "f" | "no" | "n" | "0" => Some((0, 0)),
                _ => None,
            },
            Self::Date => date_span(Written::iso(text)?, zone),
            Self::Timestamp => timestamp_span(Written::iso(text)?, zone),
        }
    }
}

fn parse_finite_float(text: &str) -> Option<f64> {
    text.parse::<f64>().ok().filter(|float| float.is_finite())
}

fn exact_number_span(text: &str, scale: u8) -> Option<(i128, i128)> {
    if let Some(number) = Decimal::parse(text) {
        let (floor, ceiling) = number.floor_and_ceiling(scale);
        return Some((ceiling, floor));
    }
    // A number that is too large for a `Decimal` is still a valid bound.
    let huge = parse_finite_float(text)? as i128;
    Some((huge, huge))
}

fn date_span(written: Written, zone: &TimeZone) -> Option<(i128, i128)> {
    let local = if written.offset.is_some() { written.instant(zone)?.local(zone) } else { written.local() };
    let day = i128::from(local.div_euclid(time::DAY));
    let is_midnight = local.rem_euclid(time::DAY) == 0;
    if is_midnight { Some((day, day)) } else { Some((day + 1, day)) }
}

fn timestamp_span(written: Written, zone: &TimeZone) -> Option<(i128, i128)> {
    let start = i128::from(written.instant(zone)?.0);
    if written.clock.is_some() {
        let first = if written.cut { start + 1 } else { start };
        return Some((first, start));
    }
    let next_day = Written { days: written.days + 1, ..written }.instant(zone)?;
    // The day after 9999-12-31 is clamped to that day's last microsecond.
    let end = if next_day == Time::MAX { next_day.0 } else { next_day.0 - 1 };
    Some((start, end.into()))
}
