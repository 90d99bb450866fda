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
        let fits =
            first <= last && (!matches!(self, Self::Decimal(_)) || first.unsigned_abs() <= decimal::MAX_STORED as u128);
        first.try_into().ok().filter(|_| fits).map(Cell::Number)
    }

    /// The first and last stored numbers that `text` stands for. A date covers a day of timestamps, and
    /// for a value between two stored numbers the first lies after the last.
    pub(crate) fn span(self, text: &str, zone: &TimeZone) -> Option<(i128, i128)> {
        let text = text.trim();
        let (first, last) = match self {
            Self::String | Self::Text => return None,
            Self::Integer | Self::Decimal(_) => {
                let (floor, ceiling) =
                    Decimal::parse(text).map(|number| number.floor_and_ceiling(self.scale())).or_else(|| {
                        let huge = text.parse::<f64>().ok().filter(|float| float.is_finite())? as i128;
                        Some((huge, huge))
                    })?;
                return Some((ceiling, floor));
            }
            Self::Float => {
                text.parse().ok().filter(|float: &f64| float.is_finite()).map(float_bits).map(|bits| (bits, bits))?
            }
            Self::Boolean => match text.to_ascii_lowercase().as_str() {
                "true" | "t" | "yes" | "y" | "1" => (1, 1),
                "false" | "f" | "no" | "n" | "0" => (0, 0),
                _ => return None,
            },
            Self::Date => {
                let written = Written::iso(text)?;
                let local = if written.offset.is_some() { written.instant(zone)?.local(zone) } else { written.local() };
                let day = local.div_euclid(time::DAY);
                (day + i64::from(local.rem_euclid(time::DAY) != 0), day)
            }
            Self::Timestamp => {
                let written = Written::iso(text)?;
                let start = written.instant(zone)?.0;
                match written.clock {
                    Some(_) => (start + i64::from(written.cut), start),
                    None => (start, Written { days: written.days + 1, ..written }.instant(zone).map(day_end)?),
                }
            }
        };
        Some((first.into(), last.into()))
    }
}

fn day_end(next_day: Time) -> i64 {
    if next_day == Time::MAX { next_day.0 } else { next_day.0 - 1 }
}
