//! The few places where the SQL that Liveset writes differs between databases.

use crate::model::sql_text::Syntax;

#[derive(Clone, Copy, Debug, PartialEq)]
#[cfg_attr(not(feature = "odbc"), allow(dead_code))]
pub(super) enum Product {
    Sqlite,
    Postgres,
    Mysql,
    Oracle,
    SqlServer,
    Other,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Dialect {
    pub server: Product,
    /// Through ODBC every placeholder is `?`, and every value is bound as text.
    pub odbc: bool,
}

impl Dialect {
    pub(super) fn syntax(self) -> Syntax {
        match self.server {
            Product::Mysql => Syntax::Mysql,
            Product::SqlServer => Syntax::SqlServer,
            _ => Syntax::Standard,
        }
    }

    pub(super) fn quote(self, name: &str) -> String {
        match self.server {
            // SQLite reads an unknown name in double quotes as a string.
            Product::Mysql | Product::Sqlite => format!("`{}`", name.replace('`', "``")),
            Product::SqlServer => format!("[{}]", name.replace(']', "]]")),
            _ => format!("\"{}\"", name.replace('"', "\"\"")),
        }
    }

    /// A table's name from config, perhaps with its schema. Parts that the user quoted stay as they are.
    pub(super) fn table(self, name: &str) -> String {
        if name.contains(['"', '`', '[']) {
            return name.to_owned();
        }
        let parts: Vec<String> = name.split('.').map(|part| self.table_part(part)).collect();
        parts.join(".")
    }

    fn table_part(self, part: &str) -> String {
        let is_plain = part.starts_with(|c: char| c.is_ascii_alphabetic())
            && part.chars().all(|c| c.is_ascii_alphanumeric() || "_$#".contains(c));
        match self.server {
            // As the server would fold it, but quoted, so that `order` or `user` is no keyword.
            Product::Postgres if is_plain => self.quote(&part.to_lowercase()),
            // Left for the server to fold.
            Product::Oracle | Product::Other if is_plain => part.to_owned(),
            _ => self.quote(part),
        }
    }

    /// `number` counts from 1.
    pub(super) fn placeholder(self, number: usize) -> String {
        if self.server == Product::Postgres && !self.odbc { format!("${number}") } else { "?".into() }
    }

    /// A placeholder for a `Bound::Since`.
    pub(super) fn time_placeholder(self, number: usize) -> String {
        match self.server {
            Product::Postgres if self.odbc => "CAST(? AS timestamptz)".into(),
            _ => self.clock_placeholder(number),
        }
    }

    /// A placeholder for a clock's reading to the second, which no session's date format may then misread.
    pub(super) fn clock_placeholder(self, number: usize) -> String {
        match self.server {
            // Beside a timestamp, a DATE column would be converted, and its index could not serve.
            Product::Oracle => "TO_DATE(?, 'YYYY-MM-DD HH24:MI:SS')".into(),
            Product::SqlServer => "CAST(? AS datetime2)".into(),
            _ => self.placeholder(number),
        }
    }

    /// An expression that tells apart the strings that the column's collation calls equal.
    pub(super) fn exact_form(self, column: &str) -> Option<String> {
        match self.server {
            Product::Sqlite | Product::Mysql => Some(format!("HEX({column})")),
            Product::Postgres => Some(format!("md5(CAST({column} AS text))")),
            Product::SqlServer => Some(format!("CAST({column} AS varbinary(1000))")),
            Product::Oracle | Product::Other => None,
        }
    }
}
