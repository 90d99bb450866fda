//! The clock of a query, and times that are written relative to it, such as `now-30d` and `now/M`.

use std::cell::Cell;
use std::ops::Range;

use jiff::tz::TimeZone;

use super::expression::Interval;
use super::time::{DAY, HOUR, MINUTE, SECOND};
use super::{AttributeType, Period, Result, Time};

/// One instant. It remembers how closely it was read, and so for how long an answer stays right.
pub(crate) struct Clock {
    now: Time,
    same: Cell<(i64, i64)>,
    readings: Cell<usize>,
}

impl Clock {
    pub(crate) fn at(now: Time) -> Self {
        Self { now, same: Cell::new((i64::MIN, i64::MAX)), readings: Cell::new(0) }
    }

    /// The instants at which every reading so far would have been the same.
    pub(crate) fn same_during(&self) -> Range<i64> {
        let (start, end) = self.same.get();
        start..end
    }

    pub(crate) fn readings(&self) -> usize {
        self.readings.get()
    }

    /// In days since 1970.
    pub(crate) fn today(&self, zone: &TimeZone) -> i64 {
        let day = self.now.day(zone);
        self.note(start_of(day, zone).0..start_of(day + 1, zone).0);
        day
    }

    fn instant(&self) -> Time {
        self.note(self.now.0..self.now.0 + 1);
        self.now
    }

    fn note(&self, same: Range<i64>) {
        let (start, end) = self.same.get();
        self.same.set((start.max(same.start), end.min(same.end)));
        self.readings.set(self.readings.get() + 1);
    }
}

pub(crate) fn start_of(day: i64, zone: &TimeZone) -> Time {
    Time::from_local(day * DAY, zone)
}

/// All that gives a written time its meaning.
#[derive(Clone, Copy)]
pub(crate) struct Calendar<'a> {
    pub zone: &'a TimeZone,
    /// A month, from 1 to 12.
    pub fiscal_year_start: u8,
    pub clock: &'a Clock,
}

#[derive(Clone, Copy)]
enum Unit {
    /// So many microseconds: a second, a minute or an hour.
    OfTheClock(i64),
    Days(Period),
}

impl Unit {
    fn length(self) -> Interval {
        match self {
            Self::OfTheClock(micros) => Interval::micros(micros),
            Self::Days(Period::Day) => Interval::days(1),
            Self::Days(Period::Week) => Interval::days(7),
            Self::Days(Period::Months { count, .. }) => Interval::months(count.into()),
        }
    }
}

#[derive(Clone, Copy)]
enum Step {
    Add(i64, Unit),
    RoundDown(Unit),
}

impl Calendar<'_> {
    /// The first and the last stored number of a relative time. `None` if the text does not begin as one does.
    pub(super) fn relative_span(&self, text: &str, kind: AttributeType) -> Result<Option<(i64, i64)>> {
        let Some(steps) = self.steps(text)? else { return Ok(None) };
        let is_rounded = steps.iter().any(|step| matches!(step, Step::RoundDown(_)));
        let is_in_days =
            steps.iter().all(|step| matches!(step, Step::Add(_, Unit::Days(_)) | Step::RoundDown(Unit::Days(_))));
        let now = if is_in_days && (is_rounded || kind == AttributeType::Date) {
            // The time of day is not read, so the answer holds all day. Noon exists on every day.
            Time::from_local(self.clock.today(self.zone) * DAY + 12 * HOUR, self.zone)
        } else {
            self.clock.instant()
        };
        let Some((first, last)) = self.follow(now, &steps) else {
            bail!(InvalidQuery, "`{text}` lies outside the years 1 to 9999");
        };
        Ok(Some(if kind == AttributeType::Date {
            (first.day(self.zone), last.day(self.zone))
        } else {
            (first.0, last.0)
        }))
    }

    /// A relative time's first instant, or a time as it is written anywhere.
    pub(crate) fn instant(&self, text: &str) -> Result<Time> {
        match self.relative_span(text, AttributeType::Timestamp)? {
            Some((first, _)) => Ok(Time(first)),
            None => Time::parse(text, self.zone),
        }
    }

    /// The first and the last instant.
    fn follow(&self, now: Time, steps: &[Step]) -> Option<(Time, Time)> {
        let mut start = now;
        let mut length = Interval::micros(1);
        for step in steps {
            match *step {
                Step::Add(count, unit) => start = self.add(start, unit.length().times(count)?)?,
                Step::RoundDown(unit) => {
                    length = unit.length();
                    start = match unit {
                        Unit::OfTheClock(micros) => Time(start.0 - start.local(self.zone).rem_euclid(micros)),
                        Unit::Days(period) => start_of(period.first_day(start.day(self.zone)), self.zone),
                    };
                }
            }
        }
        Some((start, Time(self.add(start, length)?.0 - 1)))
    }

    /// The start of a day stays one, even where a change of the clocks skips or repeats midnight.
    fn add(&self, time: Time, interval: Interval) -> Option<Time> {
        let sum = interval.added_to(time, self.zone)?;
        let starts_a_day = interval.micros == 0 && time == start_of(time.day(self.zone), self.zone);
        Some(if starts_a_day { start_of(sum.day(self.zone), self.zone) } else { sum })
    }

    fn steps(&self, text: &str) -> Result<Option<Vec<Step>>> {
        let packed: String = text.split_whitespace().collect();
        let (origin, mut rest) = packed.split_at(packed.find(['+', '-', '/']).unwrap_or(packed.len()));
        let mut steps = match origin.to_ascii_lowercase().as_str() {
            "now" => Vec::new(),
            "today" => vec![Step::RoundDown(Unit::Days(Period::Day))],
            _ => return Ok(None),
        };
        while !rest.is_empty() {
            let (step, after) = rest.split_at(rest[1..].find(['+', '-', '/']).map_or(rest.len(), |end| end + 1));
            let Some(step) = self.step(step) else {
                bail!(
                    InvalidQuery,
                    "`{text}` is not a relative time, such as `now-30d`, `now/M` or `now-1y/fy`; \
                     the units are s, m, h, d, w, M, Q, y, fQ and fy"
                );
            };
            steps.push(step);
            rest = after;
        }
        Ok(Some(steps))
    }

    /// Reads `-30d` or `/M`.
    fn step(&self, text: &str) -> Option<Step> {
        let (sign, rest) = text.split_at(1);
        if sign == "/" {
            return self.unit(rest).map(Step::RoundDown);
        }
        let (count, unit) = self.count_and_unit(rest)?;
        Some(Step::Add(if sign == "-" { -count } else { count }, unit))
    }

    /// Reads `30d`, or `d` for one.
    fn count_and_unit(&self, text: &str) -> Option<(i64, Unit)> {
        let (digits, name) = text.split_at(text.find(|character: char| !character.is_ascii_digit())?);
        Some((if digits.is_empty() { 1 } else { digits.parse().ok()? }, self.unit(name)?))
    }

    /// Only `m` and `M` differ by their case.
    fn unit(&self, name: &str) -> Option<Unit> {
        if name == "M" {
            return Some(Unit::Days(Period::MONTH));
        }
        Some(match name.to_ascii_lowercase().as_str() {
            "s" => Unit::OfTheClock(SECOND),
            "m" => Unit::OfTheClock(MINUTE),
            "h" => Unit::OfTheClock(HOUR),
            "d" => Unit::Days(Period::Day),
            "w" => Unit::Days(Period::Week),
            "q" => Unit::Days(Period::QUARTER),
            "y" => Unit::Days(Period::YEAR),
            "fq" => Unit::Days(Period::Months { count: 3, first: self.fiscal_year_start }),
            "fy" => Unit::Days(Period::Months { count: 12, first: self.fiscal_year_start }),
            _ => return None,
        })
    }

    /// Reads a length of whole days, such as `1y` or `2w`.
    pub(crate) fn period(&self, text: &str) -> Result<Interval> {
        match self.count_and_unit(text.trim()) {
            Some((count @ 1..10_000, unit @ Unit::Days(_))) => Ok(unit.length().times(count).expect("it is small")),
            _ => bail!(InvalidQuery, "`{text}` is not a period, such as `1y`; the units are d, w, M, Q and y"),
        }
    }
}
