//! Moves a query's selection and its groups back by a period.

use jiff::tz::TimeZone;

use super::selection::Selection;
use crate::live::names::Names;
use crate::live::tables::{Earlier, Key};
use crate::model::calendar::start_of;
use crate::model::expression::{Expression, Interval, Operator};
use crate::model::query::Metric;
use crate::model::scan::{Bucket, Computation, Derived, Field, Predicate, Test};
use crate::model::time::{self, DAY};
use crate::model::{AttributeType, Period, Result, Time, Under};

/// A comparison's `time` and `period`.
pub(super) struct Shift {
    name: String,
    time: Field,
    period: Interval,
    zone: TimeZone,
}

impl PartialEq for Shift {
    fn eq(&self, other: &Self) -> bool {
        self.time.id == other.time.id && self.period == other.period
    }
}

impl Shift {
    pub(super) fn new(metric: &Metric, names: &Names) -> Result<Self> {
        let (Some(name), Some(period)) = (&metric.time, &metric.period) else {
            bail!(InvalidQuery, "a comparison needs `time`, an attribute, and `period`, such as `1y`");
        };
        let time = names.single_valued(name, "`time`").under("time")?;
        if !time.field.kind.is_time() && !time.is_untyped {
            return Err(
                fault!(InvalidQuery, "`{name}` is {}, not a time", time.field.kind.with_article()).under("time")
            );
        }
        let calendar = names.calendar();
        let period = calendar.period(period).under("period")?;
        Ok(Self { name: name.clone(), time: time.field, period, zone: calendar.zone.clone() })
    }

    pub(super) fn earlier(&self, selection: &Selection, keys: &[Key]) -> Result<Earlier> {
        let mut is_placed = false;
        let mut conditions = vec![selection.fixed().clone(), Predicate::Test(self.time.clone(), Test::Present)];
        for entry in selection.entries() {
            conditions.push(self.moved_back(entry, &mut is_placed)?);
        }
        let mut by = Vec::new();
        for key in keys {
            is_placed |= key.field.reads(&self.time);
            by.push(self.key_of_later_group(key)?);
        }
        if !is_placed {
            bail!(
                InvalidQuery,
                "nothing says which period to compare: bound `{}` in the filter, or group by it",
                self.name
            );
        }
        Ok(Earlier { predicate: Predicate::All(conditions), by })
    }

    fn moved_back(&self, predicate: &Predicate, has_bound: &mut bool) -> Result<Predicate> {
        match predicate {
            Predicate::All(operands) => Ok(Predicate::All(
                operands.iter().map(|operand| self.moved_back(operand, has_bound)).collect::<Result<_>>()?,
            )),
            Predicate::Test(field, Test::Numbers(ranges)) if field.id == self.time.id && ranges.len() <= 1 => {
                *has_bound = true;
                let Some(&(first, last)) = ranges.first() else { return Ok(Predicate::NEVER) };
                let first = self.back(first).unwrap_or(first);
                let last = last.checked_add(1).and_then(|end| self.back(end)).map_or(last, |end| end - 1);
                Ok(if first <= last { Predicate::between(field.clone(), first, last) } else { Predicate::NEVER })
            }
            // It has only ever been null.
            Predicate::Test(field, _) if field.id == self.time.id && !field.kind.is_time() => {
                *has_bound = true;
                Ok(Predicate::NEVER)
            }
            other => self.refuse_conditions(other).map(|()| other.clone()),
        }
    }

    pub(super) fn refuse_conditions(&self, predicate: &Predicate) -> Result<()> {
        if predicate.fields().into_iter().any(|field| field.reads(&self.time)) {
            bail!(
                InvalidQuery,
                "only bounds on `{}`, at the top of the query's filter or under `$and`, can be moved back; \
                 this has another condition on it",
                self.name
            );
        }
        Ok(())
    }

    /// A stored number, one period earlier. `None` for one that lies past all times, as an open end does.
    fn back(&self, number: i64) -> Option<i64> {
        if self.time.kind == AttributeType::Date {
            return (time::FIRST_DAY..=time::LAST_DAY + 1).contains(&number).then(|| self.day_back(number).0);
        }
        let instant = Time(number).if_valid()?;
        let local = instant.local(&self.zone);
        let (day, exists) = self.day_back(local.div_euclid(DAY));
        if !exists || instant == start_of(instant.day(&self.zone), &self.zone) {
            return Some(start_of(day, &self.zone).0);
        }
        Some(Time::from_local(day * DAY + local.rem_euclid(DAY), &self.zone).0)
    }

    /// A day that does not exist becomes the next month's first. Gives whether it did exist.
    fn day_back(&self, day: i64) -> (i64, bool) {
        if day > time::LAST_DAY {
            return (self.day_back(time::LAST_DAY).0 + 1, true);
        }
        let Some(earlier) = time::add_months(day, -self.period.months) else { return (time::FIRST_DAY, false) };
        let exists = time::civil_date(earlier).day() == time::civil_date(day).day();
        ((earlier + i64::from(!exists) - self.period.days).max(time::FIRST_DAY), exists)
    }

    /// For a row of the earlier period: the key of the group that it is compared with.
    fn key_of_later_group(&self, key: &Key) -> Result<Field> {
        let days = |period| Bucket::Calendar { period, zone: self.zone.clone(), later: self.period };
        match key.field.derived.as_deref() {
            _ if !key.field.reads(&self.time) || !self.time.kind.is_time() => Ok(key.field.clone()),
            _ if key.field.id == self.time.id && self.time.kind == AttributeType::Date => {
                Ok(self.time.clone().bucketed(days(Period::Day)))
            }
            _ if key.field.id == self.time.id => self.later_time(),
            Some(Derived::Bucket(source, bucket)) if source.id == self.time.id => match bucket {
                Bucket::Calendar { period, .. } if self.is_whole(*period) => Ok(source.clone().bucketed(days(*period))),
                Bucket::Calendar { .. } => {
                    bail!(InvalidQuery, "the period is not a whole number of the groups of `{}`", key.column.name)
                }
                _ => Ok(self.later_time()?.bucketed(bucket.clone())),
            },
            _ => bail!(
                InvalidQuery,
                "`{}` is computed from `{}`, so its groups cannot be moved back; group by a period, such as `month({1})`",
                key.column.name,
                self.name
            ),
        }
    }

    fn is_whole(&self, group: Period) -> bool {
        match group {
            Period::Day => true,
            Period::Week => self.period.months == 0 && self.period.days % 7 == 0,
            Period::Months { count, .. } => self.period.days == 0 && self.period.months % i64::from(count) == 0,
        }
    }

    fn later_time(&self) -> Result<Field> {
        let time = Expression::input(0, self.time.kind).cast(AttributeType::Timestamp)?;
        let later = Expression::apply(
            Operator::Shift(self.period),
            vec![time, Expression::integer(1)],
            AttributeType::Timestamp,
        )?;
        let name = format!("an earlier period's hours or ranges of `{}`", self.name);
        let (expression, inputs) = (later.cast(self.time.kind)?, vec![self.time.clone()]);
        Ok(Field::computed(Computation { expression, inputs, zone: self.zone.clone(), name }, false))
    }
}
