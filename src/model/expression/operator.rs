//! What an expression can do with its operands.

use std::cmp::Ordering;

use super::interval::Interval;
use crate::model::{AttributeType, Collation};

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Operator {
    Add,
    Subtract,
    Multiply,
    Divide,
    Remainder,
    Negate,
    Compare(Comparison),
    And,
    Or,
    Not,
    IsNull,
    /// The first operand is among the others.
    In,
    Like,
    /// Conditions and results in turn, and then the result for the other rows.
    Case,
    Cast(Target),
    Concat,
    Coalesce,
    NullIf,
    Greatest,
    Least,
    Abs,
    Round,
    Floor,
    Ceil,
    Lower,
    Upper,
    Trim {
        leading: bool,
        trailing: bool,
    },
    Length,
    Left,
    Right,
    Substring,
    Replace,
    Extract(Unit),
    Truncate(Unit),
    CurrentDate,
    /// The rest cannot be written. This one divides exact numbers, and rounds to its type's decimals.
    RoundedQuotient,
    /// Adds the interval to a timestamp, as many times as the second operand says.
    Shift(Interval),
    /// A text whose bytes sort as the operand does in the collation.
    SortKey(Collation),
}

/// The functions that are written `name(…)`, with the fewest and the most operands that each takes.
pub(super) const FUNCTIONS: [(&str, Operator, usize, usize); 17] = [
    ("coalesce", Operator::Coalesce, 1, usize::MAX),
    ("nullif", Operator::NullIf, 2, 2),
    ("greatest", Operator::Greatest, 1, usize::MAX),
    ("least", Operator::Least, 1, usize::MAX),
    ("abs", Operator::Abs, 1, 1),
    ("round", Operator::Round, 1, 2),
    ("floor", Operator::Floor, 1, 1),
    ("ceil", Operator::Ceil, 1, 1),
    ("ceiling", Operator::Ceil, 1, 1),
    ("lower", Operator::Lower, 1, 1),
    ("upper", Operator::Upper, 1, 1),
    ("trim", Operator::Trim { leading: true, trailing: true }, 1, 2),
    ("length", Operator::Length, 1, 1),
    ("left", Operator::Left, 2, 2),
    ("right", Operator::Right, 2, 2),
    ("substring", Operator::Substring, 2, 3),
    ("replace", Operator::Replace, 3, 3),
];

impl Operator {
    /// For a message.
    pub(super) fn name(&self) -> &'static str {
        match self {
            Self::Add => "+",
            Self::Subtract | Self::Negate => "-",
            Self::Multiply => "*",
            Self::Divide => "/",
            Self::Remainder => "%",
            Self::And => "AND",
            Self::Or => "OR",
            Self::Not => "NOT",
            Self::Like => "LIKE",
            Self::Case => "WHEN",
            Self::Concat => "||",
            Self::Trim { .. } => "trim",
            Self::Extract(_) => "extract",
            Self::Truncate(_) => "date_trunc",
            _ => FUNCTIONS.iter().find(|(_, operator, ..)| operator == self).map_or("this", |(name, ..)| name),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Comparison {
    Equal,
    Unequal,
    Less,
    AtMost,
    Greater,
    AtLeast,
}

impl Comparison {
    #[inline]
    pub(super) fn holds(self, order: Ordering) -> bool {
        match self {
            Self::Equal => order.is_eq(),
            Self::Unequal => order.is_ne(),
            Self::Less => order.is_lt(),
            Self::AtMost => order.is_le(),
            Self::Greater => order.is_gt(),
            Self::AtLeast => order.is_ge(),
        }
    }

    /// The same test with its operands exchanged.
    pub(crate) fn mirrored(self) -> Self {
        match self {
            Self::Equal | Self::Unequal => self,
            Self::Less => Self::Greater,
            Self::AtMost => Self::AtLeast,
            Self::Greater => Self::Less,
            Self::AtLeast => Self::AtMost,
        }
    }
}

/// What `CAST` makes.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Target {
    Type(AttributeType),
    /// `numeric(digits, decimals)`.
    Digits(u8, u8),
    /// `numeric`, which leaves a number as it is.
    Number,
    /// `varchar(length)`.
    Characters(u32),
}

/// A part of a time.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Unit {
    Year,
    Quarter,
    Month,
    Week,
    Day,
    Hour,
    Minute,
    Second,
    DayOfWeek,
    IsoDayOfWeek,
    DayOfYear,
    IsoYear,
    Epoch,
}

impl Unit {
    pub(super) const EXTRACTED: [(&str, Self); 13] = [
        ("year", Self::Year),
        ("quarter", Self::Quarter),
        ("month", Self::Month),
        ("week", Self::Week),
        ("day", Self::Day),
        ("hour", Self::Hour),
        ("minute", Self::Minute),
        ("second", Self::Second),
        ("dow", Self::DayOfWeek),
        ("isodow", Self::IsoDayOfWeek),
        ("doy", Self::DayOfYear),
        ("isoyear", Self::IsoYear),
        ("epoch", Self::Epoch),
    ];

    /// Those that are spans of time.
    pub(super) const TRUNCATED: &[(&str, Self)] = Self::EXTRACTED.split_at(8).0;
}
