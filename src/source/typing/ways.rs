//! The ways in which a text can be read, as the bits of a set.

pub(super) const POINT: u8 = 1;
pub(super) const COMMA: u8 = 2;
pub(super) const DAY_FIRST: u8 = 4;
pub(super) const MONTH_FIRST: u8 = 8;
pub(super) const BOOLEAN: u8 = 16;
pub(super) const NUMBERS: u8 = POINT | COMMA;
pub(super) const DATES: u8 = DAY_FIRST | MONTH_FIRST;
pub(super) const ANY: u8 = NUMBERS | DATES | BOOLEAN;
pub(super) const EACH_WAY: [u8; 5] = [POINT, COMMA, DAY_FIRST, MONTH_FIRST, BOOLEAN];

/// Numbers and dates can each be written in two ways.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Convention {
    PointOrDayFirst,
    CommaOrMonthFirst,
}

impl Convention {
    pub(super) fn decimal_mark(self) -> DecimalMark {
        match self {
            Self::PointOrDayFirst => DecimalMark::Point,
            Self::CommaOrMonthFirst => DecimalMark::Comma,
        }
    }

    pub(super) fn date_order(self) -> DateOrder {
        match self {
            Self::PointOrDayFirst => DateOrder::DayFirst,
            Self::CommaOrMonthFirst => DateOrder::MonthFirst,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(in crate::source) enum DecimalMark {
    Point,
    Comma,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum DateOrder {
    DayFirst,
    MonthFirst,
}
