//! Computes `CAST`.

use std::borrow::Cow;

use jiff::tz::TimeZone;

use super::interval::instant_of;
use super::numbers::{exact, product};
use super::operator::Target;
use super::vector::{Fault, Outcome, Vector, or_fail};
use crate::model::AttributeType::{self, Boolean, Date, Float, Integer, Timestamp};
use crate::model::decimal::{self, Decimal};
use crate::model::time::{self, DAY, HOUR, MINUTE, Written};
use crate::model::{Cell, Time, float_from_bits};

pub(super) fn cast<'a>(operands: &[Vector], from: AttributeType, target: Target, zone: &TimeZone) -> Vector<'a> {
    let operand = &operands[0];
    let numbers = operand.exact();
    let floats = operand.floats();
    let texts = operand.texts();
    let to = match target {
        Target::Type(kind) => kind,
        // The number already has its decimals, so only its size is left to test.
        Target::Digits(digits, _) => {
            let fits = |number: &i128| number.abs() < decimal::power(digits);
            return Vector::strict(operands, |row| or_fail(Some(numbers[row]).filter(fits), Fault::TooLarge));
        }
        Target::Number | Target::Characters(_) => unreachable!("they become other expressions"),
    };
    let decimal = |row: usize| Decimal { units: numbers[row], scale: from.scale() };
    match (from, to) {
        (Float, _) if to.is_text() => Vector::strict(operands, |row| Ok(Cow::Owned(float_text(floats[row])))),
        _ if to.is_text() => Vector::strict(operands, |row| Ok(Cow::Owned(text_of(numbers[row], from, zone)))),
        (_, Float) if from.is_text() => Vector::strict(operands, |row| read_float(&texts[row])),
        _ if from.is_text() => Vector::strict(operands, |row| read(texts[row].trim(), to, zone)),
        (_, Float) => Vector::strict(operands, |row| Ok(decimal(row).to_float())),
        (Float, Integer) => Vector::strict(operands, |row| exact(Some(floats[row].round_ties_even() as i128))),
        // PostgreSQL takes 15 digits of a float, so 2.675 rounds up although the float is a little less.
        (Float, _) => Vector::strict(operands, |row| {
            rescaled(or_fail(Decimal::parse(&format!("{:.14e}", floats[row])), Fault::TooLarge)?, to.scale())
        }),
        (Date, _) => Vector::strict(operands, |row| {
            or_fail(instant_of(numbers[row] as i64 * DAY, zone), Fault::NoSuchTime).map(|time| i128::from(time.0))
        }),
        (Timestamp, _) => Vector::strict(operands, |row| Ok(i128::from(Time(numbers[row] as i64).day(zone)))),
        (_, Boolean) => Vector::strict(operands, |row| Ok(i128::from(numbers[row] != 0))),
        _ if to.scale() >= from.scale() => {
            let factor = decimal::power(to.scale() - from.scale());
            Vector::strict(operands, |row| product(numbers[row], factor))
        }
        _ => Vector::strict(operands, |row| rescaled(decimal(row), to.scale())),
    }
}

fn rescaled(number: Decimal, scale: u8) -> Outcome<i128> {
    exact(Some(number.rounded(scale)))
}

fn read_float(text: &str) -> Outcome<f64> {
    or_fail(Float.read(text).and_then(Cell::number).map(float_from_bits), Fault::Unreadable)
}

fn read(text: &str, kind: AttributeType, zone: &TimeZone) -> Outcome<i128> {
    let number = match kind {
        Date => Written::iso(text).map(|written| written.days),
        Timestamp => Written::iso(text).and_then(|written| instant(written, zone)).map(|time| time.0),
        Boolean => kind.read(text).and_then(Cell::number),
        Integer => return exact(Some(or_fail(text.parse().ok(), Fault::Unreadable)?)),
        _ => return rescaled(or_fail(Decimal::parse(text), Fault::Unreadable)?, kind.scale()),
    };
    or_fail(number.map(i128::from), Fault::Unreadable)
}

fn instant(written: Written, zone: &TimeZone) -> Option<Time> {
    if written.offset.is_some() { written.instant(zone) } else { instant_of(written.local(), zone) }
}

fn text_of(number: i128, kind: AttributeType, zone: &TimeZone) -> String {
    match kind {
        Boolean => (number != 0).to_string(),
        Date => time::civil_date(number as i64).to_string(),
        Timestamp => timestamp_text(Time(number as i64), zone),
        _ => Decimal { units: number, scale: kind.scale() }.to_string(),
    }
}

/// `2024-02-29 13:30:00+01`.
fn timestamp_text(time: Time, zone: &TimeZone) -> String {
    let local = time.local(zone);
    let sign = if local < time.0 { '-' } else { '+' };
    let offset = (local - time.0).abs();
    let civil = time::civil_time(local);
    let hours = format!("{} {}{sign}{:02}", civil.date(), civil.time(), offset / HOUR);
    match offset % HOUR / MINUTE {
        0 => hours,
        minutes => format!("{hours}:{minutes:02}"),
    }
}

/// The shortest digits that read back, with an exponent where PostgreSQL writes one.
fn float_text(float: f64) -> String {
    let scientific = format!("{float:e}");
    let (digits, exponent) = scientific.split_once('e').unwrap_or_default();
    match exponent.parse().unwrap_or(0) {
        -4..15 => float.to_string(),
        exponent => format!("{digits}e{exponent:+03}"),
    }
}
