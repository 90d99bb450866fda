//! The digits that a column's numbers need, and the type that holds them.

use super::expected::Expected;
use crate::model::AttributeType;
use crate::model::decimal::{DIGITS, Decimal};

/// How large and how fine a column's numbers are.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Size {
    /// The most digits before the decimal mark, after it, and in all.
    pub whole: u8,
    pub scale: u8,
    pub significant: u8,
    pub beyond_integer: bool,
    pub exponent: bool,
}

impl Size {
    pub(super) fn of(plain: &str) -> Self {
        let exponent = plain.contains(['e', 'E']);
        let Some(number) = Decimal::parse(plain) else {
            return Self {
                whole: u8::MAX,
                scale: plain.contains('.').into(),
                significant: u8::MAX,
                beyond_integer: true,
                exponent,
            };
        };
        // A long tail of zeros is a database's padding, not precision.
        let number = if number.scale > 9 { number.trimmed() } else { number };
        let significant = Decimal { scale: 0, ..number }.whole_digits();
        Self {
            whole: number.whole_digits(),
            scale: number.scale,
            significant,
            beyond_integer: i64::try_from(number.units).is_err(),
            exponent,
        }
    }

    pub(super) fn join(&mut self, other: Self) {
        self.whole = self.whole.max(other.whole);
        self.scale = self.scale.max(other.scale);
        self.significant = self.significant.max(other.significant);
        self.beyond_integer |= other.beyond_integer;
        self.exponent |= other.exponent;
    }

    /// The narrowest exact type, with as many decimals as the whole digits leave room for.
    pub(super) fn exact(self) -> AttributeType {
        match self.scale.min(DIGITS.saturating_sub(self.whole)) {
            0 => AttributeType::Integer,
            scale => AttributeType::Decimal(scale),
        }
    }

    /// The type for such numbers in an attribute that has no values yet.
    pub(super) fn first_type(self, expected: &Expected) -> AttributeType {
        if self.scale == 0 && !self.beyond_integer {
            return AttributeType::Integer;
        }
        // Longer whole numbers are identifiers, and must keep every digit.
        if self.scale == 0 && !self.exponent {
            return AttributeType::String;
        }
        if self.whole.saturating_add(self.scale) <= DIGITS {
            return self.exact();
        }
        // Up to 17 digits is how a program prints a float.
        let looks_like_float = !expected.exact && (self.exponent || self.significant <= 17);
        if self.whole > DIGITS || looks_like_float { AttributeType::Float } else { self.exact() }
    }
}
