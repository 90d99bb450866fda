//! Computes the parts of times, their periods, and times that are moved.

use jiff::tz::TimeZone;

use super::interval::{Interval, instant_of};
use super::operator::Unit;
use super::vector::{Fault, Vector, or_fail};
use crate::model::time::{self, DAY, HOUR, MINUTE, SECOND};
use crate::model::{AttributeType, Period, Time};

pub(super) fn extract<'a>(unit: Unit, operands: &[Vector], kind: AttributeType, zone: &TimeZone) -> Vector<'a> {
    let times = operands[0].exact();
    Vector::strict(operands, |row| {
        let time = times[row] as i64;
        Ok(i128::from(match (unit, kind) {
            (Unit::Epoch, AttributeType::Date) => time * (DAY / SECOND),
            (_, AttributeType::Date) => part_of(unit, time * DAY),
            (Unit::Epoch, _) => time,
            _ => part_of(unit, Time(time).local(zone)),
        }))
    })
}

/// Seconds are in microseconds.
fn part_of(unit: Unit, local: i64) -> i64 {
    let date = time::civil_date(local.div_euclid(DAY));
    match unit {
        Unit::Year => date.year().into(),
        Unit::Quarter => i64::from(date.month() + 2) / 3,
        Unit::Month => date.month().into(),
        Unit::Week => date.iso_week_date().week().into(),
        Unit::Day => date.day().into(),
        Unit::Hour => local.rem_euclid(DAY) / HOUR,
        Unit::Minute => local.rem_euclid(HOUR) / MINUTE,
        Unit::Second => local.rem_euclid(MINUTE),
        Unit::DayOfWeek => date.weekday().to_sunday_zero_offset().into(),
        Unit::IsoDayOfWeek => date.weekday().to_monday_one_offset().into(),
        Unit::DayOfYear => date.day_of_year().into(),
        Unit::IsoYear => date.iso_week_date().year().into(),
        Unit::Epoch => local,
    }
}

pub(super) fn truncate<'a>(unit: Unit, operands: &[Vector], zone: &TimeZone) -> Vector<'a> {
    let times = operands[0].exact();
    Vector::strict(operands, |row| {
        let time = Time(times[row] as i64);
        let within = |length: i64| Some(Time(time.0 - time.local(zone).rem_euclid(length)));
        let first_day = |period: Period| instant_of(period.first_day(time.day(zone)) * DAY, zone);
        let start = match unit {
            Unit::Year => first_day(Period::YEAR),
            Unit::Quarter => first_day(Period::QUARTER),
            Unit::Month => first_day(Period::MONTH),
            Unit::Week => first_day(Period::Week),
            Unit::Day => first_day(Period::Day),
            Unit::Hour => within(HOUR),
            Unit::Minute => within(MINUTE),
            _ => within(SECOND),
        };
        or_fail(start.map(|start| i128::from(start.0)), Fault::NoSuchTime)
    })
}

pub(super) fn shift<'a>(interval: Interval, operands: &[Vector], zone: &TimeZone) -> Vector<'a> {
    let times = operands[0].exact();
    let counts = operands[1].exact();
    let shifted = |row: usize| interval.times(counts[row].try_into().ok()?)?.added_to(Time(times[row] as i64), zone);
    Vector::strict(operands, |row| or_fail(shifted(row).map(|time| i128::from(time.0)), Fault::NoSuchTime))
}
