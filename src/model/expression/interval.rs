//! A span of months, days and time, and how it is added to a timestamp.

use jiff::tz::{AmbiguousOffset, TimeZone};

use crate::model::time::{self, DAY, HOUR, MINUTE, SECOND};
use crate::model::{Result, Time, suggest};

/// The three are apart, since a month has no fixed number of days and a day no fixed length.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct Interval {
    pub months: i64,
    pub days: i64,
    pub micros: i64,
}

const UNITS: [(&str, Interval); 8] = [
    ("year", Interval::months(12)),
    ("month", Interval::months(1)),
    ("mon", Interval::months(1)),
    ("week", Interval::days(7)),
    ("day", Interval::days(1)),
    ("hour", Interval::micros(HOUR)),
    ("minute", Interval::micros(MINUTE)),
    ("second", Interval::micros(SECOND)),
];

impl Interval {
    pub(crate) const fn months(months: i64) -> Self {
        Self { months, days: 0, micros: 0 }
    }

    pub(crate) const fn days(days: i64) -> Self {
        Self { months: 0, days, micros: 0 }
    }

    pub(crate) const fn micros(micros: i64) -> Self {
        Self { months: 0, days: 0, micros }
    }

    /// Reads `1 year 2 months`.
    pub(super) fn parse(text: &str) -> Result<Self> {
        let unreadable =
            || fault!(InvalidQuery, "`{text}` is not an interval of whole units, such as '1 year 6 months'");
        let lowercase = text.to_lowercase();
        let words: Vec<&str> = lowercase.split_whitespace().collect();
        let (pairs @ [_, ..], []) = words.as_chunks::<2>() else { return Err(unreadable()) };
        let mut sum = Self::default();
        for [count, name] in pairs {
            let Some((_, unit)) = UNITS.iter().find(|(known, _)| *known == name.trim_end_matches('s')) else {
                bail!(
                    InvalidQuery,
                    "`{name}` is not a unit of time{}",
                    suggest(name, UNITS.iter().map(|(name, _)| *name))
                );
            };
            let part = count.parse().ok().and_then(|count| unit.times(count));
            sum = part.and_then(|part| sum.plus(part)).ok_or_else(unreadable)?;
        }
        Ok(sum)
    }

    fn plus(self, other: Self) -> Option<Self> {
        Some(Self {
            months: self.months.checked_add(other.months)?,
            days: self.days.checked_add(other.days)?,
            micros: self.micros.checked_add(other.micros)?,
        })
    }

    pub(crate) fn times(self, count: i64) -> Option<Self> {
        Some(Self {
            months: self.months.checked_mul(count)?,
            days: self.days.checked_mul(count)?,
            micros: self.micros.checked_mul(count)?,
        })
    }

    /// As PostgreSQL adds it: months and then days on the local clock, and then time. `None` outside years 1 to 9999.
    pub(crate) fn added_to(self, mut time: Time, zone: &TimeZone) -> Option<Time> {
        if self.months != 0 {
            let local = time.local(zone);
            let day = time::add_months(local.div_euclid(DAY), self.months)?;
            time = instant_of(day * DAY + local.rem_euclid(DAY), zone)?;
        }
        if self.days != 0 {
            time = instant_of(time.local(zone).checked_add(self.days.checked_mul(DAY)?)?, zone)?;
        }
        Time(time.0.checked_add(self.micros)?).if_valid()
    }
}

/// Like [`Time::from_local`], but a reading that occurs twice is the second, as in PostgreSQL.
pub(super) fn instant_of(local: i64, zone: &TimeZone) -> Option<Time> {
    Time(local).if_valid()?;
    match zone.to_ambiguous_timestamp(time::civil_time(local)).offset() {
        AmbiguousOffset::Fold { after, .. } => Some(Time(local - i64::from(after.seconds()) * SECOND)),
        _ => Some(Time::from_local(local, zone).clamp(Time::MIN, Time::MAX)),
    }
}
