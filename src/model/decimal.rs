//! Exact decimal numbers: an integer and a count of decimals.

use std::cmp::Ordering;
use std::fmt;

/// Digits that a stored decimal holds.
pub(crate) const DIGITS: u8 = 18;
/// The largest stored decimal, without its point.
pub(crate) const MAX_STORED: i128 = 10i128.pow(DIGITS as u32) - 1;

/// The same two for a number that an expression computes.
pub(crate) const COMPUTED_DIGITS: u8 = 38;
pub(crate) const MAX_COMPUTED: i128 = 10i128.pow(COMPUTED_DIGITS as u32) - 1;
/// Of a computed number.
pub(crate) const MOST_DECIMALS: u8 = 30;

pub(crate) fn power(exponent: u8) -> i128 {
    10i128.pow(exponent.into())
}

/// `units / 10^scale`.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Decimal {
    pub units: i128,
    pub scale: u8,
}

impl Decimal {
    const MAX_SCALE: i32 = 38;

    /// Reads `-12.50` or `1.5e3`, keeping the decimals written. Decimals past the 37th digit shrink to one
    /// non-zero digit, so that the result is still known to be inexact. `None` if it is no number, or too large.
    pub(crate) fn parse(text: &str) -> Option<Self> {
        let unsigned = text.strip_prefix(['-', '+']).unwrap_or(text);
        let mut units = 0i128;
        let mut scale = 0i32;
        let mut is_after_point = false;
        let mut has_digits = false;
        let mut is_inexact = false;
        for (position, byte) in unsigned.bytes().enumerate() {
            match byte {
                b'0'..=b'9' if units < 10i128.pow(36) => {
                    units = units * 10 + i128::from(byte - b'0');
                    scale += i32::from(is_after_point);
                    has_digits = true;
                }
                b'0'..=b'9' if is_after_point => is_inexact |= byte != b'0',
                b'.' if !is_after_point => is_after_point = true,
                b'e' | b'E' if has_digits => {
                    let exponent: i16 = unsigned[position + 1..].parse().ok()?;
                    scale -= i32::from(exponent);
                    break;
                }
                _ => return None,
            }
        }
        if !has_digits {
            return None;
        }
        while scale > Self::MAX_SCALE {
            is_inexact |= units % 10 != 0;
            units /= 10;
            scale -= 1;
        }
        if is_inexact && units % 10 == 0 {
            units += 1;
        }
        if scale < 0 {
            units = units.checked_mul(10i128.checked_pow(scale.unsigned_abs())?)?;
            scale = 0;
        }
        if text.starts_with('-') {
            units = -units;
        }
        Some(Self { units, scale: scale as u8 })
    }

    /// The same number without trailing zeros.
    pub(crate) fn trimmed(mut self) -> Self {
        while self.scale > 0 && self.units % 10 == 0 {
            self.units /= 10;
            self.scale -= 1;
        }
        self
    }

    /// Digits before the point; none for a number below one.
    pub(crate) fn whole_digits(self) -> u8 {
        let Some(log) = self.units.unsigned_abs().checked_ilog10() else { return 0 };
        let digits = log as u8 + 1;
        digits.saturating_sub(self.scale)
    }

    /// The nearest units at `scale` below and above; equal when the number fits. Saturates.
    pub(crate) fn floor_and_ceiling(self, scale: u8) -> (i128, i128) {
        if scale >= self.scale {
            let units = self.units.saturating_mul(power(scale - self.scale));
            return (units, units);
        }
        let divisor = power(self.scale - scale);
        let floor = self.units.div_euclid(divisor);
        (floor, floor + i128::from(self.units.rem_euclid(divisor) != 0))
    }

    pub(crate) fn exactly(self, scale: u8) -> Option<i128> {
        let (floor, ceiling) = self.floor_and_ceiling(scale);
        (floor == ceiling).then_some(floor)
    }

    /// Rounds halves away from zero.
    pub(crate) fn rounded(self, scale: u8) -> i128 {
        if scale >= self.scale {
            return self.floor_and_ceiling(scale).0;
        }
        let divisor = power(self.scale - scale);
        self.units.saturating_add(self.units.signum() * (divisor / 2)) / divisor
    }

    pub(crate) fn to_float(self) -> f64 {
        // Where floats hold both exactly, their quotient is the nearest float too.
        if self.units.unsigned_abs() < 1 << f64::MANTISSA_DIGITS && self.scale <= DIGITS {
            return self.units as i64 as f64 / 10i64.pow(self.scale.into()) as f64;
        }
        self.to_string().parse().unwrap_or(f64::NAN)
    }

    pub(crate) fn compare(self, other: Self) -> Ordering {
        let scale = self.scale.max(other.scale);
        self.rounded(scale).cmp(&other.rounded(scale))
    }
}

impl fmt::Display for Decimal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.scale == 0 {
            return self.units.fmt(f);
        }
        let magnitude = self.units.unsigned_abs();
        let one = power(self.scale).unsigned_abs();
        let sign = if self.units < 0 { "-" } else { "" };
        write!(f, "{sign}{}.{:0width$}", magnitude / one, magnitude % one, width = self.scale.into())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_keep_their_digits() {
        for (text, read) in
            [("2328.60", "2328.60"), ("-.5", "-0.5"), ("+7.", "7"), ("1.5e3", "1500"), ("1E-3", "0.001")]
        {
            assert_eq!(Decimal::parse(text).unwrap().to_string(), read);
        }
        for wrong in ["", "-", ".", "1.2.3", "e5", "1e", "1e400", "NaN", "1 000"] {
            assert!(Decimal::parse(wrong).is_none(), "{wrong}");
        }
    }

    #[test]
    fn a_far_decimal_is_never_mistaken_for_exact() {
        assert_eq!(Decimal::parse(&format!("1.{}1", "0".repeat(60))).unwrap().exactly(2), None);
        assert_eq!(Decimal::parse("1e-300").unwrap().floor_and_ceiling(0), (0, 1));
        assert_eq!(Decimal::parse("-0.125").unwrap().rounded(2), -13);
    }
}
