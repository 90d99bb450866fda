//! Conditions on one column: that it holds a part of an identifier, or that it is recent.

use super::composer::Composer;
use crate::model::time::{self, DAY};
use crate::model::{AttributeType, Result, Time};
use crate::source::database::dialect::Product;
use crate::source::database::parameters::{Bound, clock_text};
use crate::source::raw::{Native, SourceColumn};

impl Composer<'_> {
    pub(super) fn push_equals(&mut self, column: &SourceColumn, part: Option<&str>) {
        let name = self.column("t", column);
        let kind = column.kind();
        let is_text = kind.is_none_or(AttributeType::is_text);
        // An enum or a UUID would refuse a value that is not one of its own.
        let compared = if is_text && column.opaque { format!("CAST({name} AS text)") } else { name.clone() };
        match part {
            None if is_text => self.push(format!("({name} IS NULL OR {compared} = '')")),
            None => self.push(format!("{name} IS NULL")),
            Some(part) if kind.is_some_and(|kind| !kind.is_text() && kind.span(part, self.zone).is_none()) => {
                self.push("1 = 0")
            }
            Some(part) if self.dialect.server == Product::Sqlite => self.push_equals_in_sqlite(&name, kind, part),
            Some(part) => {
                self.push(format!("{compared} = "));
                self.bind_part(kind, part);
            }
        }
    }

    /// SQLite compares a number with text only where a column's declaration says how, so each form is tried.
    fn push_equals_in_sqlite(&mut self, name: &str, kind: Option<AttributeType>, part: &str) {
        self.push(format!("({name} = "));
        self.bind(Bound::Text(part.to_owned()));
        let mut number: Option<i64> = part.parse().ok();
        if number.is_none() && kind == Some(AttributeType::Boolean) {
            number = AttributeType::Boolean.read(part).and_then(|cell| cell.number());
        }
        if let Some(number) = number {
            self.push(format!(" OR {name} = {number}"));
        }
        if time::Written::iso(part).is_some() {
            self.push(format!(" OR julianday({name}) = julianday("));
            self.bind(Bound::Text(part.to_owned()));
            self.push(")");
        }
        self.push(")");
    }

    /// Binds a part of an identifier, for comparison with a column of this type.
    fn bind_part(&mut self, kind: Option<AttributeType>, part: &str) {
        let number = match kind {
            Some(kind @ (AttributeType::Integer | AttributeType::Boolean)) => {
                kind.read(part).and_then(|cell| cell.number())
            }
            _ => None,
        };
        let value = match number {
            Some(number) => Bound::Integer(number),
            None => Bound::Text(part.to_owned()),
        };
        // PostgreSQL would give the parameter the column's own type, and refuse a value that is too large for it.
        if self.dialect.server == Product::Postgres && kind.is_some_and(AttributeType::is_exact_number) {
            self.push("CAST(");
            self.bind(value);
            self.push(if number.is_some() { " AS bigint)" } else { " AS numeric)" });
        } else {
            self.bind(value);
        }
    }

    pub(super) fn push_changed(&mut self, alias: &str, changed: &[&SourceColumn], since: Time) -> Result<()> {
        let local = since.lowest_local_from(self.zone);
        let day = |micros: i64| Bound::Text(clock_text(micros)[..10].to_owned());
        let mut all_null = Vec::new();
        self.push("(");
        for column in changed {
            let name = self.column(alias, column);
            all_null.push(format!("{name} IS NULL"));
            self.push(format!("({name} >= "));
            match (self.dialect.server, column.native) {
                // Text in many spellings: the first test can use an index, and the second is exact.
                (Product::Sqlite, _) => {
                    self.bind(day(local - DAY));
                    self.push(format!(" AND COALESCE(julianday({name}) + (length({name}) <= 10) >= julianday(CASE WHEN substr({name}, 11) GLOB '*[Z+-]*' THEN "));
                    self.bind(Bound::Text(clock_text(since.0)));
                    self.push(" ELSE ");
                    self.bind(Bound::Text(clock_text(local)));
                    self.push(" END), 1)");
                }
                (Product::Oracle | Product::SqlServer, Native::Typed(AttributeType::Date)) => {
                    self.bind(Bound::Since(since.minus(std::time::Duration::from_secs(86_400))))
                }
                (_, Native::Typed(AttributeType::Date)) => self.bind(day(local)),
                (Product::Oracle | Product::SqlServer, _) => self.bind(Bound::Since(since)),
                (Product::Postgres, _) if column.zoned => self.bind(Bound::Since(since)),
                _ => self.bind(Bound::Text(clock_text(if column.zoned { since.0 } else { local }))),
            }
            self.push(") OR ");
        }
        self.push(format!("({}))", all_null.join(" AND ")));
        Ok(())
    }
}
