//! Single values: borrowed as they are stored, and owned as they are answered.

use std::cmp::Ordering;
use std::fmt;

use super::decimal::Decimal;
use super::{AttributeType, Time, time};

/// A stored value. Every type but text is an `i64` that sorts as the value does: scaled decimals,
/// days, microseconds, 0 and 1, or [`float_bits`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum Cell<'a> {
    Number(i64),
    Text(&'a str),
    Null,
}

impl<'a> Cell<'a> {
    pub(crate) fn text(self) -> Option<&'a str> {
        if let Self::Text(text) = self { Some(text) } else { None }
    }

    pub(crate) fn number(self) -> Option<i64> {
        match self {
            Self::Number(number) => Some(number),
            _ => None,
        }
    }

    /// Nulls come last in both directions.
    pub(crate) fn order(self, other: Self, descending: bool) -> Ordering {
        if descending && self != Self::Null && other != Self::Null { other.cmp(&self) } else { self.cmp(&other) }
    }
}

/// Maps floats to integers of the same order, with -0.0 as 0.0.
pub(crate) fn float_bits(float: f64) -> i64 {
    let bits = (float + 0.0).to_bits() as i64;
    bits ^ ((bits >> 63) & i64::MAX)
}

pub(crate) fn float_from_bits(bits: i64) -> f64 {
    f64::from_bits((bits ^ ((bits >> 63) & i64::MAX)) as u64)
}

#[derive(Clone, Debug)]
pub(crate) enum Value {
    Null,
    Boolean(bool),
    /// Integers too, with no decimals.
    Number(Decimal),
    Float(f64),
    /// Days since 1970.
    Date(i64),
    Timestamp(Time),
    Text(String),
    List(Vec<Value>),
}

impl Value {
    pub(crate) fn integer(number: impl Into<i128>) -> Self {
        Self::Number(Decimal { units: number.into(), scale: 0 })
    }

    pub(crate) fn from_cell(kind: AttributeType, cell: Cell) -> Self {
        match (cell, kind) {
            (Cell::Null, _) => Self::Null,
            (Cell::Text(text), _) => Self::Text(text.to_owned()),
            (Cell::Number(number), AttributeType::Boolean) => Self::Boolean(number != 0),
            (Cell::Number(number), AttributeType::Float) => Self::Float(float_from_bits(number)),
            (Cell::Number(number), AttributeType::Date) => Self::Date(number),
            (Cell::Number(number), AttributeType::Timestamp) => Self::Timestamp(Time(number)),
            (Cell::Number(number), _) => Self::Number(Decimal { units: number.into(), scale: kind.scale() }),
        }
    }

    /// What it takes beyond its own size.
    #[inline]
    pub(crate) fn heap_bytes(&self) -> usize {
        match self {
            Self::Text(text) => text.len(),
            Self::List(items) => Self::bytes_of_row(items),
            _ => 0,
        }
    }

    pub(crate) fn bytes_of_row(values: &[Self]) -> usize {
        size_of::<Vec<Self>>() + size_of_val(values) + values.iter().map(Self::heap_bytes).sum::<usize>()
    }

    /// As a column of that type holds it. It must be one value that such a column has held.
    pub(crate) fn cell(&self, kind: AttributeType) -> Cell<'_> {
        match self {
            Self::Null | Self::List(_) => Cell::Null,
            Self::Boolean(boolean) => Cell::Number((*boolean).into()),
            Self::Number(number) => Cell::Number(number.rounded(kind.scale()) as i64),
            Self::Float(float) => Cell::Number(float_bits(*float)),
            Self::Date(days) => Cell::Number(*days),
            Self::Timestamp(time) => Cell::Number(time.0),
            Self::Text(text) => Cell::Text(text),
        }
    }

    pub(crate) fn is_null(&self) -> bool {
        matches!(self, Self::Null)
    }

    pub(crate) fn to_float(&self) -> Option<f64> {
        match self {
            Self::Number(number) => Some(number.to_float()),
            Self::Float(float) => Some(*float),
            _ => None,
        }
    }

    /// Orders values of one type. Nulls come last in both directions.
    pub(crate) fn order(&self, other: &Self, descending: bool) -> Ordering {
        let ascending = match (self, other) {
            (Self::Number(a), Self::Number(b)) => a.compare(*b),
            (Self::Float(a), Self::Float(b)) => a.total_cmp(b),
            (Self::Boolean(a), Self::Boolean(b)) => a.cmp(b),
            (Self::Date(a), Self::Date(b)) => a.cmp(b),
            (Self::Timestamp(a), Self::Timestamp(b)) => a.cmp(b),
            (Self::Text(a), Self::Text(b)) => a.cmp(b),
            _ => return self.is_null().cmp(&other.is_null()),
        };
        if descending { ascending.reverse() } else { ascending }
    }
}

/// The plain spelling, which [`AttributeType::read`] reads back. Null is empty.
impl fmt::Display for Value {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Null => Ok(()),
            Self::Boolean(boolean) => boolean.fmt(f),
            Self::Number(number) => number.fmt(f),
            Self::Float(float) => write!(f, "{float:?}"),
            Self::Date(days) => time::civil_date(*days).fmt(f),
            Self::Timestamp(time) => time.fmt(f),
            Self::Text(text) => f.write_str(text),
            Self::List(items) => f.write_str(&items.iter().map(Self::to_string).collect::<Vec<_>>().join(",")),
        }
    }
}
