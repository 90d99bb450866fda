//! Instants and dates for years 1 to 9999, as plain integers.
//!
//! `jiff::Timestamp` ends a day before 9999-12-31, which ERP systems use for "never", so arithmetic
//! goes through civil dates and only zone rules are looked up by timestamp.

use std::fmt;
use std::time::Duration;

use jiff::civil::{self, Date, DateTime};
use jiff::tz::{AmbiguousOffset, TimeZone};
use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{Error, Result};

pub(crate) const SECOND: i64 = 1_000_000;
pub(crate) const MINUTE: i64 = 60 * SECOND;
pub(crate) const HOUR: i64 = 60 * MINUTE;
pub(crate) const DAY: i64 = 24 * HOUR;
/// 0001-01-01 and 9999-12-31, in days since 1970.
pub(crate) const FIRST_DAY: i64 = -719_162;
pub(crate) const LAST_DAY: i64 = 2_932_896;
const EPOCH: DateTime = civil::datetime(1970, 1, 1, 0, 0, 0, 0);

/// Microseconds since 1970, in UTC.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, ToSchema)]
#[serde(try_from = "String", into = "String")]
#[schema(value_type = String, format = DateTime)]
pub(crate) struct Time(pub i64);

impl Time {
    /// 0001-01-01.
    pub(crate) const MIN: Self = Self(FIRST_DAY * DAY);
    /// The last microsecond of 9999.
    pub(crate) const MAX: Self = Self((LAST_DAY + 1) * DAY - 1);
    /// 2400-01-01: the end of a version that is still open.
    pub(crate) const OPEN: Self = Self(157_054 * DAY);

    pub(crate) fn now() -> Self {
        Self(Timestamp::now().as_microsecond())
    }

    pub(crate) fn minus(self, span: Duration) -> Self {
        let micros = i64::try_from(span.as_micros()).unwrap_or(i64::MAX);
        Self(self.0.saturating_sub(micros)).max(Self::MIN)
    }

    pub(crate) fn timestamp(self) -> Timestamp {
        Timestamp::from_microsecond(self.0.max(Self::MIN.0)).unwrap_or(Timestamp::MAX)
    }

    /// The clock's reading in `zone`, in microseconds since its own 1970.
    pub(crate) fn local(self, zone: &TimeZone) -> i64 {
        self.0 + i64::from(zone.to_offset(self.timestamp()).seconds()) * SECOND
    }

    /// Its date in `zone`, in days since 1970.
    pub(crate) fn day(self, zone: &TimeZone) -> i64 {
        self.local(zone).div_euclid(DAY).clamp(FIRST_DAY, LAST_DAY)
    }

    /// `None` outside years 1 to 9999.
    pub(crate) fn if_valid(self) -> Option<Self> {
        (Self::MIN..=Self::MAX).contains(&self).then_some(self)
    }

    /// A reading that occurs twice is the first; a skipped one lies as far after the change.
    pub(crate) fn from_local(local: i64, zone: &TimeZone) -> Self {
        let offset = match zone.to_ambiguous_timestamp(civil_time(local)).offset() {
            AmbiguousOffset::Unambiguous { offset } => offset,
            AmbiguousOffset::Gap { before, .. } | AmbiguousOffset::Fold { before, .. } => before,
        };
        Self(local - i64::from(offset.seconds()) * SECOND)
    }

    /// The lowest reading that a clock in `zone` shows at or after this instant.
    pub(crate) fn lowest_local_from(self, zone: &TimeZone) -> i64 {
        let mut lowest = self.local(zone);
        for change in zone.following(self.timestamp()).take(2) {
            let changed_at = Self(change.timestamp().as_microsecond());
            lowest = lowest.min(changed_at.local(zone));
        }
        lowest
    }

    pub(crate) fn parse(text: &str, zone: &TimeZone) -> Result<Self> {
        if let Some(written) = Written::iso(text.trim())
            && let Some(time) = written.instant(zone)
        {
            return Ok(time);
        }
        bail!(InvalidRequest, "`{text}` is not a time; write it as 2024-02-29 or 2024-02-29T13:30:00Z")
    }
}

impl TryFrom<String> for Time {
    type Error = Error;

    fn try_from(text: String) -> Result<Self> {
        Self::parse(&text, &TimeZone::UTC)
    }
}

impl From<Time> for String {
    fn from(time: Time) -> Self {
        time.to_string()
    }
}

impl fmt::Display for Time {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}Z", civil_time(self.0))
    }
}

pub(crate) fn civil_time(micros: i64) -> DateTime {
    EPOCH.saturating_add(SignedDuration::from_micros(micros))
}

pub(crate) fn civil_date(days: i64) -> Date {
    civil_time(days.saturating_mul(DAY)).date()
}

pub(crate) fn days_of(date: Date) -> i64 {
    date.duration_since(EPOCH.date()).as_hours() / 24
}

/// A day that the month does not have becomes its last. `None` outside years 1 to 9999.
pub(crate) fn add_months(day: i64, months: i64) -> Option<i64> {
    let date = civil_date(day).checked_add(jiff::Span::new().try_months(months).ok()?).ok()?;
    (date.year() > 0).then(|| days_of(date))
}

pub(crate) fn zone(name: &str) -> Result<TimeZone> {
    if name.eq_ignore_ascii_case("UTC") {
        return Ok(TimeZone::UTC);
    }
    TimeZone::get(name)
        .map_err(|_| fault!(InvalidRequest, "`{name}` is not a time zone; use a name such as Europe/Paris"))
}

/// A date or a time as it was written, before a zone is chosen for it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Written {
    pub days: i64,
    /// Microseconds since midnight.
    pub clock: Option<i64>,
    /// Microseconds ahead of UTC.
    pub offset: Option<i64>,
    /// Whether digits finer than a microsecond were left out.
    pub cut: bool,
}

impl Written {
    /// Reads `2024-02-29`, with a clock and an offset if they follow.
    pub(crate) fn iso(text: &str) -> Option<Self> {
        let mut rest = text;
        let year = digits(&mut rest, 4, 4)?;
        rest = rest.strip_prefix('-')?;
        let month = digits(&mut rest, 2, 2)?;
        rest = rest.strip_prefix('-')?;
        let day = digits(&mut rest, 2, 2)?;
        Self::new(year, month, day, rest)
    }

    /// A date, and the text after it: nothing, or a clock such as ` 1:30 PM` or `T13:30:00.5+01:00`.
    pub(crate) fn new(year: i64, month: i64, day: i64, rest: &str) -> Option<Self> {
        if year <= 0 {
            return None;
        }
        let date = Date::new(year.try_into().ok()?, month.try_into().ok()?, day.try_into().ok()?).ok()?;
        let mut written = Self { days: days_of(date), clock: None, offset: None, cut: false };
        if rest.is_empty() {
            return Some(written);
        }

        let mut rest = rest.strip_prefix(['T', 't', ' ', ','])?.trim_start();
        let written_hour = digits(&mut rest, 1, 2)?;
        rest = rest.strip_prefix([':', '.'])?;
        let minute = two_digits_below(&mut rest, 60)?;
        let mut micros = 0;
        if let Some(after_minute) = rest.strip_prefix([':', '.']) {
            rest = after_minute;
            micros = two_digits_below(&mut rest, 60)? * SECOND;
            if let Some(after_point) = rest.strip_prefix(['.', ',']) {
                rest = after_point.trim_start_matches(|character: char| character.is_ascii_digit());
                let fraction = &after_point[..after_point.len() - rest.len()];
                let (mut kept, finer) = fraction.split_at(fraction.len().min(6));
                let micros_of_last_digit = 10i64.pow(6 - kept.len() as u32);
                micros += micros_of_last_digit * digits(&mut kept, 1, 6)?;
                written.cut = finer.bytes().any(|digit| digit != b'0');
            }
        }
        rest = rest.trim_start();
        let hour = hour_of_day(written_hour, &mut rest)?;
        written.clock = Some(hour * HOUR + minute * MINUTE + micros);
        if !rest.is_empty() {
            written.offset = Some(parse_offset(rest)?);
        }
        Some(written)
    }

    pub(crate) fn local(self) -> i64 {
        self.days * DAY + self.clock.unwrap_or(0)
    }

    /// The instant, taking `zone` where none was written. `None` outside years 1 to 9999.
    pub(crate) fn instant(self, zone: &TimeZone) -> Option<Time> {
        let Some(offset) = self.offset else {
            // The first and last days stand for "always" and "never" in whatever zone.
            return Some(Time::from_local(self.local(), zone).clamp(Time::MIN, Time::MAX));
        };
        Time(self.local() - offset).if_valid()
    }
}

/// The hour from 0 to 23. Takes `AM` or `PM` off the front of `rest`, if it is there.
fn hour_of_day(written_hour: i64, rest: &mut &str) -> Option<i64> {
    let first_hour_of_half = match rest.get(..2) {
        Some(half) if half.eq_ignore_ascii_case("am") => 0,
        Some(half) if half.eq_ignore_ascii_case("pm") => 12,
        _ => return (written_hour < 24).then_some(written_hour),
    };
    if !(1..=12).contains(&written_hour) {
        return None;
    }
    *rest = rest[2..].trim_start();
    Some(first_hour_of_half + written_hour % 12)
}

/// Reads `Z`, `+01` or `-05:30` as microseconds ahead of UTC.
fn parse_offset(text: &str) -> Option<i64> {
    if ["Z", "UTC", "GMT"].iter().any(|utc| text.eq_ignore_ascii_case(utc)) {
        return Some(0);
    }
    let mut rest = text.strip_prefix(['+', '-'])?;
    let mut seconds = two_digits_below(&mut rest, 24)? * 3_600;
    for seconds_in_unit in [60, 1] {
        if !rest.is_empty() {
            rest = rest.strip_prefix(':').unwrap_or(rest);
            seconds += two_digits_below(&mut rest, 60)? * seconds_in_unit;
        }
    }
    if !rest.is_empty() {
        return None;
    }
    if text.starts_with('-') {
        seconds = -seconds;
    }
    Some(seconds * SECOND)
}

fn two_digits_below(text: &mut &str, limit: i64) -> Option<i64> {
    digits(text, 2, 2).filter(|number| *number < limit)
}

/// Takes `fewest` to `most` digits off the front of `text`.
pub(crate) fn digits(text: &mut &str, fewest: usize, most: usize) -> Option<i64> {
    let count = text.bytes().take(most).take_while(u8::is_ascii_digit).count();
    let (number, rest) = text.split_at(count);
    *text = rest;
    if count < fewest {
        return None;
    }
    let mut value = 0;
    for digit in number.bytes() {
        value = value * 10 + i64::from(digit - b'0');
    }
    Some(value)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn utc(text: &str) -> Time {
        Time::parse(text, &TimeZone::UTC).unwrap()
    }

    #[test]
    fn the_whole_range_of_years_reads_back() {
        assert_eq!(Time::MIN.to_string(), "0001-01-01T00:00:00Z");
        assert_eq!(Time::MAX.to_string(), "9999-12-31T23:59:59.999999Z");
        assert_eq!(Time::OPEN, utc("2400-01-01"));
        assert_eq!(utc("9999-12-31 23:59:59").to_string(), "9999-12-31T23:59:59Z");
        assert_eq!(utc("2024-02-29 1:30:00.25 PM +01").to_string(), "2024-02-29T12:30:00.25Z");
    }

    #[test]
    fn a_bound_before_the_autumn_change_reaches_back_to_the_repeated_hour() {
        let new_york = zone("America/New_York").unwrap();
        let lowest = |text| civil_time(utc(text).lowest_local_from(&new_york)).to_string();
        assert_eq!(lowest("2024-11-03T05:50:00Z"), "2024-11-03T01:00:00");
        assert_eq!(lowest("2024-11-03T06:10:00Z"), "2024-11-03T01:10:00");
        assert_eq!(Time::parse("2024-03-10 02:30", &new_york).unwrap(), utc("2024-03-10T07:30:00Z"));
    }
}
