//! Computes arithmetic.

use super::operator::Operator;
use super::vector::{Fault, Outcome, State, Vector, or_fail};
use crate::model::decimal::{self, Decimal};
use crate::model::{AttributeType, time};

/// Refuses what has more digits than a computed number may.
#[inline]
pub(super) fn exact(number: Option<i128>) -> Outcome<i128> {
    or_fail(number.filter(|number| number.unsigned_abs() <= decimal::MAX_COMPUTED.unsigned_abs()), Fault::TooLarge)
}

#[inline]
fn finite(float: f64) -> Outcome<f64> {
    or_fail(float.is_finite().then_some(float), Fault::TooLarge)
}

#[inline]
pub(super) fn product(left: i128, right: i128) -> Outcome<i128> {
    // Two stored numbers need one instruction, and cannot overflow.
    match (i64::try_from(left), i64::try_from(right)) {
        (Ok(left), Ok(right)) => Ok(i128::from(left) * i128::from(right)),
        _ => exact(left.checked_mul(right)),
    }
}

pub(super) fn of_two<'a>(
    operator: &Operator,
    operands: &[Vector],
    kinds: [AttributeType; 2],
    result: AttributeType,
) -> Vector<'a> {
    if kinds[0] == AttributeType::Float {
        return of_two_floats(operator, operands);
    }
    let left = operands[0].exact();
    let right = operands[1].exact();
    let decimals = |row: usize| {
        let [dividend, divisor] =
            [0, 1].map(|side| Decimal { units: operands[side].exact()[row], scale: kinds[side].scale() });
        if divisor.units == 0 { Err(State::Null) } else { Ok((dividend, divisor)) }
    };
    match operator {
        Operator::Add if result == AttributeType::Date => {
            Vector::strict(operands, |row| day(left[row].checked_add(right[row])))
        }
        Operator::Subtract if result == AttributeType::Date => {
            Vector::strict(operands, |row| day(left[row].checked_sub(right[row])))
        }
        Operator::Add => Vector::strict(operands, |row| exact(left[row].checked_add(right[row]))),
        Operator::Subtract => Vector::strict(operands, |row| exact(left[row].checked_sub(right[row]))),
        Operator::Multiply => Vector::strict(operands, |row| product(left[row], right[row])),
        Operator::Remainder => Vector::strict(operands, |row| left[row].checked_rem(right[row]).ok_or(State::Null)),
        Operator::Divide => {
            Vector::strict(operands, |row| decimals(row).map(|(dividend, divisor)| quotient(dividend, divisor)))
        }
        _ => Vector::strict(operands, |row| {
            let (dividend, divisor) = decimals(row)?;
            exact(rounded_quotient(dividend, divisor, result.scale()))
        }),
    }
}

fn day(days: Option<i128>) -> Outcome<i128> {
    let valid = i128::from(time::FIRST_DAY)..=i128::from(time::LAST_DAY);
    or_fail(days.filter(|days| valid.contains(days)), Fault::NoSuchTime)
}

fn of_two_floats<'a>(operator: &Operator, operands: &[Vector]) -> Vector<'a> {
    let left = operands[0].floats();
    let right = operands[1].floats();
    Vector::strict(operands, |row| match operator {
        Operator::Add => finite(left[row] + right[row]),
        Operator::Subtract => finite(left[row] - right[row]),
        Operator::Multiply => finite(left[row] * right[row]),
        _ if right[row] == 0.0 => Err(State::Null),
        _ => finite(left[row] / right[row]),
    })
}

/// Whole units are divided where they fit, so that `0.3 / 0.1` is 3 and not a little less.
fn quotient(dividend: Decimal, divisor: Decimal) -> f64 {
    let scale = dividend.scale.max(divisor.scale);
    let units = |number: Decimal| product(number.units, decimal::power(scale - number.scale));
    match (units(dividend), units(divisor)) {
        (Ok(dividend), Ok(divisor)) => dividend as f64 / divisor as f64,
        _ => dividend.to_float() / divisor.to_float(),
    }
}

/// In units of `scale`, with halves away from zero. `None` if it is too large.
fn rounded_quotient(dividend: Decimal, divisor: Decimal, scale: u8) -> Option<i128> {
    // The quotient is cut off one digit after the last that is wanted, and that digit decides the rounding.
    let more_digits = i32::from(scale) + i32::from(divisor.scale) - i32::from(dividend.scale);
    let top = dividend.units.unsigned_abs();
    let bottom = divisor.units.unsigned_abs();
    let (cut, next_digit) = match u32::try_from(more_digits) {
        Ok(more_digits) => long_division(top, bottom, more_digits)?,
        Err(_) => {
            let with_next = top / bottom / 10u128.pow(more_digits.unsigned_abs() - 1);
            (with_next / 10, with_next % 10)
        }
    };
    let rounded = i128::try_from(cut.checked_add(u128::from(next_digit >= 5))?).ok()?;
    Some(rounded * dividend.units.signum() * divisor.units.signum())
}

/// `top * 10^digits / bottom`, cut off, and the digit that would follow.
fn long_division(top: u128, bottom: u128, digits: u32) -> Option<(u128, u128)> {
    if let Some(scaled) = 10u128.checked_pow(digits + 1).and_then(|power| top.checked_mul(power)) {
        return Some((scaled / bottom / 10, scaled / bottom % 10));
    }
    let mut rest = top % bottom;
    // Ten times the rest may not fit, but twice the divisor does.
    let mut next_digit = || {
        let mut digit = 0;
        let mut tenfold = 0;
        for _ in 0..10 {
            tenfold += rest;
            if tenfold >= bottom {
                tenfold -= bottom;
                digit += 1;
            }
        }
        rest = tenfold;
        digit
    };
    let mut cut = top / bottom;
    for _ in 0..digits {
        cut = cut.checked_mul(10)?.checked_add(next_digit())?;
    }
    Some((cut, next_digit()))
}

pub(super) fn of_one<'a>(operator: &Operator, operands: &[Vector], kind: AttributeType) -> Vector<'a> {
    if kind == AttributeType::Float {
        let floats = operands[0].floats();
        return Vector::strict(operands, |row| {
            Ok(match operator {
                Operator::Negate => -floats[row],
                Operator::Abs => floats[row].abs(),
                Operator::Floor => floats[row].floor(),
                Operator::Ceil => floats[row].ceil(),
                _ => floats[row].round_ties_even(),
            })
        });
    }
    let numbers = operands[0].exact();
    Vector::strict(operands, |row| {
        let number = Decimal { units: numbers[row], scale: kind.scale() };
        Ok(match operator {
            Operator::Negate => -number.units,
            Operator::Abs => number.units.abs(),
            Operator::Floor => number.floor_and_ceiling(0).0,
            _ => number.floor_and_ceiling(0).1,
        })
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn divide(dividend: &str, divisor: &str, scale: u8) -> Option<String> {
        let [dividend, divisor] = [dividend, divisor].map(|text| Decimal::parse(text).unwrap());
        rounded_quotient(dividend, divisor, scale).map(|units| Decimal { units, scale }.to_string())
    }

    #[test]
    fn a_quotient_is_rounded_exactly_whatever_its_size() {
        assert_eq!(divide("2.01", "2", 2).unwrap(), "1.01");
        assert_eq!(divide("-2.01", "2", 2).unwrap(), "-1.01");
        assert_eq!(divide("0.4999", "1", 0).unwrap(), "0");
        assert_eq!(divide("1.5000", "-1", 0).unwrap(), "-2");
        assert_eq!(divide("6e37", "9e37", 30).unwrap(), "0.666666666666666666666666666667");
        assert_eq!(divide("9e37", "0.001", 2), None);
    }
}
