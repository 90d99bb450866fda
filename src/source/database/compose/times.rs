//! Conditions on dates and timestamps. Each may let more rows through than it must, and never fewer.

use jiff::tz::TimeZone;

use super::composer::Composer;
use crate::model::time::{DAY, SECOND, Written};
use crate::model::{AttributeType, Result, Time};
use crate::source::database::dialect::Product;
use crate::source::database::parameters::{Bound, clock_text};
use crate::source::raw::SourceColumn;

/// What a clock in `zone` shows at that time. One that is written with no zone is that reading already.
pub(super) fn local_of(written: Written, zone: &TimeZone) -> i64 {
    match written.instant(zone) {
        Some(instant) if written.offset.is_some() => instant.local(zone),
        _ => written.local(),
    }
}

fn day_text(local: i64) -> Bound {
    Bound::Text(clock_text(local)[..10].to_owned())
}

impl Composer<'_> {
    pub(super) fn is_declared_a_time(&self, column: &SourceColumn) -> bool {
        let declared = self.definition.declared(&column.name);
        declared.kind.is_some_and(AttributeType::is_time) || declared.date_format.is_some()
    }

    fn date_format(&self, column: &SourceColumn) -> Option<String> {
        self.definition.declared(&column.name).date_format.or(self.source.date_format.clone())
    }

    /// Whether the source can tell which of the column's values are later. Text can, if it all starts with year, month and day.
    pub(super) fn compares_times(&mut self, column: &SourceColumn) -> Result<bool> {
        let is_sqlite = self.dialect.server == Product::Sqlite;
        match column.kind() {
            Some(kind) if kind.is_time() && !is_sqlite => return Ok(true),
            Some(kind) if !kind.is_text() && !is_sqlite => return Ok(false),
            // Undeclared, it has become a time only because it is spelt so.
            _ if is_sqlite && !self.is_declared_a_time(column) && self.source.date_format.is_none() => return Ok(true),
            _ => {}
        }
        if self.date_format(column).is_some_and(|format| format.starts_with("%Y-%d") || format.starts_with("YYYY-DD")) {
            return Ok(false);
        }
        let text = self.as_text("t", column);
        self.begin_query("SELECT COUNT(*) FROM ")?;
        self.push_source("t")?;
        self.push(format!(" WHERE {text} LIKE '_%' AND {text} NOT LIKE '____-__-__%'"));
        let counting = self.end_query()?;
        Ok(!self.session.has_rows(counting)?)
    }

    /// Some of the `changed` columns is at or after `since`, or all are null.
    pub(super) fn push_changed(&mut self, alias: &str, changed: &[&SourceColumn], since: Time) {
        let mut all_null = Vec::new();
        self.push("(");
        for column in changed {
            all_null.push(format!("{} IS NULL", self.column(alias, column)));
            self.push("(");
            self.push_since(alias, column, since);
            self.push(") OR ");
        }
        self.push(format!("({}))", all_null.join(" AND ")));
    }

    fn push_since(&mut self, alias: &str, column: &SourceColumn, since: Time) {
        let name = self.column(alias, column);
        let local = since.lowest_local_from(self.zone);
        // Text may have the offset of any zone.
        let earliest_day = day_text(local.min(since.0) - DAY);
        if self.dialect.server == Product::Sqlite {
            // The first test can use an index, and the second is exact.
            self.push(format!("{name} >= "));
            self.bind(earliest_day);
            self.push(format!(" AND COALESCE(julianday({name}) + (length({name}) <= 10) >= julianday(CASE WHEN substr({name}, 11) GLOB '*[Z+-]*' THEN "));
            self.bind(Bound::Clock(since.0));
            self.push(" ELSE ");
            self.bind(Bound::Clock(local));
            self.push(" END), 1)");
            return;
        }
        match column.kind() {
            Some(AttributeType::Timestamp) if column.zoned => {
                self.push(format!("{name} >= "));
                self.bind_instant(since);
            }
            Some(AttributeType::Timestamp) => self.push_clock_test(alias, column, ">=", local),
            Some(AttributeType::Date) => self.push_clock_test(alias, column, ">=", local - local.rem_euclid(DAY)),
            _ => {
                self.push(format!("{} >= ", self.as_text(alias, column)));
                self.bind(earliest_day);
            }
        }
    }

    fn push_clock_test(&mut self, alias: &str, column: &SourceColumn, operator: &str, local: i64) {
        self.push(format!("{} {operator} ", self.column(alias, column)));
        let is_converted = matches!(self.dialect.server, Product::Oracle | Product::SqlServer);
        let is_a_day = column.kind() == Some(AttributeType::Date) && !is_converted;
        self.bind(if is_a_day { day_text(local) } else { Bound::Clock(local) });
    }

    /// A lower bound for a column of instants.
    fn bind_instant(&mut self, instant: Time) {
        if self.dialect.server == Product::SqlServer {
            self.push("CAST(");
            self.bind(Bound::Text(format!("{}+00:00", clock_text(instant.0).replace(' ', "T"))));
            self.push(" AS datetimeoffset)");
        } else {
            self.bind(Bound::since_instant(instant));
        }
    }

    /// The column is at about this time, or on this day. A range needs no server to agree on fractions of a second.
    pub(super) fn push_around(&mut self, column: &SourceColumn, written: Written) {
        let name = self.column("t", column);
        let local = local_of(written, self.zone);
        let instant = written.instant(self.zone).unwrap_or(Time(local));
        let length = if written.clock.is_some() { 2 * SECOND } else { DAY };
        self.push("(");
        match column.kind() {
            Some(AttributeType::Timestamp) if column.zoned && self.dialect.server == Product::Mysql => {
                let first = (instant.0 - SECOND) / SECOND;
                let last = (instant.0 + length) / SECOND;
                self.push(format!("UNIX_TIMESTAMP({name}) BETWEEN {first} AND {last}"));
            }
            Some(AttributeType::Timestamp) if column.zoned => {
                self.push(format!("{name} >= "));
                self.bind_instant(Time(instant.0 - SECOND));
                self.push(format!(" AND {name} < "));
                self.bind_instant(Time(instant.0 + length));
            }
            Some(kind) if kind.is_time() => {
                // A reading that the clocks skipped was loaded as the one an hour later.
                let before_any_skip = local.min(Time(instant.0 - DAY).local(self.zone) + DAY);
                let (first, end) = match kind {
                    AttributeType::Date => (local - local.rem_euclid(DAY), local - local.rem_euclid(DAY) + DAY),
                    _ => (before_any_skip - SECOND, local + length),
                };
                self.push_clock_test("t", column, ">=", first);
                self.push(" AND ");
                self.push_clock_test("t", column, if end > Time::MAX.0 { "<=" } else { "<" }, end);
            }
            _ => {
                let text = self.as_text("t", column);
                self.push(format!("{text} >= "));
                self.bind(day_text(local - DAY));
                self.push(format!(" AND {text} < "));
                self.bind(day_text(local + 2 * DAY));
            }
        }
        self.push(")");
    }
}
