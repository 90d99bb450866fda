//! The ways in which values are put together into groups.

use jiff::tz::TimeZone;

use crate::model::expression::Interval;
use crate::model::time::{self, DAY, HOUR};
use crate::model::{AttributeType, Period, Time, float_bits, float_from_bits};

#[derive(Clone, Debug)]
pub(crate) enum Bucket {
    Hour(TimeZone),
    /// The first day of the period that holds the value's day, once that has been moved `later` by months and days.
    Calendar {
        period: Period,
        zone: TimeZone,
        later: Interval,
    },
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
            Self::Hour(zone) => Some(number - Time(number).local(zone).rem_euclid(HOUR)),
            Self::Calendar { period, zone, later } => {
                let mut days = match kind {
                    AttributeType::Date => number,
                    _ => Time(number).local(zone).div_euclid(DAY),
                };
                if later.months != 0 {
                    days = time::add_months(days, later.months)?;
                }
                days += later.days;
                (days <= time::LAST_DAY).then(|| period.first_day(days))
            }
        }
    }

    pub(super) fn kind(&self) -> AttributeType {
        match self {
            Self::Hour(_) => AttributeType::Timestamp,
            Self::Calendar { .. } => AttributeType::Date,
            Self::Width { kind, .. } => *kind,
            Self::FloatWidth(_) => AttributeType::Float,
            Self::Ranges(_) => AttributeType::Integer,
        }
    }

    /// The same for the same buckets, and only for those.
    pub(super) fn rule(&self) -> String {
        match self {
            Self::Hour(zone) => format!("hour {:?}", zone.iana_name()),
            Self::Calendar { period, zone, later } => format!("{period:?} {later:?} {:?}", zone.iana_name()),
            _ => format!("{self:?}"),
        }
    }
}
