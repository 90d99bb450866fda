//! The periods of the calendar, from a day to a fiscal year.

use super::time;

#[derive(Clone, Copy, Debug, PartialEq, Hash)]
pub(crate) enum Period {
    Day,
    /// From Monday.
    Week,
    /// So many months, a divisor of 12. One such period starts with the month `first`, from 1 to 12.
    Months {
        count: u8,
        first: u8,
    },
}

impl Period {
    pub(crate) const MONTH: Self = Self::Months { count: 1, first: 1 };
    pub(crate) const QUARTER: Self = Self::Months { count: 3, first: 1 };
    pub(crate) const YEAR: Self = Self::Months { count: 12, first: 1 };

    /// Of the period that holds `day`. Both are days since 1970.
    pub(crate) fn first_day(self, day: i64) -> i64 {
        let date = time::civil_date(day);
        match self {
            Self::Day => day,
            Self::Week => day - i64::from(date.weekday().to_monday_zero_offset()),
            Self::Months { count, first } => {
                let months_into = (i64::from(date.month()) - i64::from(first)).rem_euclid(count.into());
                // A fiscal year may begin before the first year does.
                time::add_months(time::days_of(date.first_of_month()), -months_into).unwrap_or(time::FIRST_DAY)
            }
        }
    }
}
