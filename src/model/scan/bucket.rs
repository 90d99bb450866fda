//! The ways in which values are put together into groups.

use jiff::tz::TimeZone;

use crate::model::query::Grouping;
use crate::model::time::{self, DAY, HOUR};
use crate::model::{AttributeType, Time, float_bits, float_from_bits};

#[derive(Debug)]
pub(crate) enum Bucket {
    Calendar(Grouping, TimeZone),
    /// Values times `factor`, rounded down to a multiple of `width`, are of type `kind`.
    Width {
        factor: i128,
        width: i128,
        kind: AttributeType,
    },
    FloatWidth(f64),
    /// The position of the range that holds the value.
    Ranges(Vec<(i64, i64)>),
}

impl Bucket {
    /// The bucket of a stored number of type `kind`.
    pub(crate) fn of(&self, number: i64, kind: AttributeType) -> Option<i64> {
        match self {
            Self::Width { factor, width, .. } => {
                ((i128::from(number) * factor).div_euclid(*width) * width).try_into().ok()
            }
            Self::FloatWidth(width) => Some(float_bits((float_from_bits(number) / width).floor() * width)),
            Self::Ranges(ranges) => {
                ranges.iter().position(|(first, last)| (*first..=*last).contains(&number)).map(|at| at as i64)
            }
            Self::Calendar(Grouping::Hour, zone) => Some(number - Time(number).local(zone).rem_euclid(HOUR)),
            Self::Calendar(unit, zone) => {
                let days = if kind == AttributeType::Date { number } else { Time(number).local(zone).div_euclid(DAY) };
                let date = time::civil_date(days);
                Some(match unit {
                    Grouping::Year => time::days_of(date.first_of_year()),
                    Grouping::Quarter => {
                        time::days_of(jiff::civil::date(date.year(), (date.month() - 1) / 3 * 3 + 1, 1))
                    }
                    Grouping::Month => time::days_of(date.first_of_month()),
                    Grouping::Week => days - i64::from(date.weekday().to_monday_zero_offset()),
                    _ => days,
                })
            }
        }
    }
}
