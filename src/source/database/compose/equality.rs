//! The condition that a column holds a part of an identifier.

use super::composer::Composer;
use super::times::local_of;
use crate::model::AttributeType;
use crate::model::time::{Written, civil_time};
use crate::source::database::dialect::Product;
use crate::source::database::parameters::Bound;
use crate::source::raw::SourceColumn;

impl Composer<'_> {
    pub(super) fn push_equals(&mut self, column: &SourceColumn, part: Option<&str>) {
        let name = self.column("t", column);
        let kind = column.kind();
        let is_text = kind.is_none_or(AttributeType::is_text);
        // An enum or a UUID would refuse a value that is not one of its own.
        let compared = if is_text { self.as_text("t", column) } else { name.clone() };
        match part {
            None if is_text => self.push(format!("({name} IS NULL OR {compared} = '')")),
            None => self.push(format!("{name} IS NULL")),
            Some(part) if kind.is_some_and(|kind| !kind.is_text() && kind.span(part, self.zone).is_none()) => {
                self.push("1 = 0")
            }
            Some(part) if self.dialect.server == Product::Sqlite => self.push_equals_in_sqlite(&name, kind, part),
            Some(part)
                if (kind.is_some_and(AttributeType::is_time) || self.is_declared_a_time(column))
                    && let Some(written) = Written::iso(part) =>
            {
                self.push_around(column, written)
            }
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
        if let Some(written) = Written::iso(part) {
            // The column's text may have a zone or none.
            let local = local_of(written, self.zone);
            for text in [part.to_owned(), civil_time(local).to_string()] {
                self.push(format!(" OR julianday({name}) = julianday("));
                self.bind(Bound::Text(text));
                self.push(")");
            }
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
}
