//! SQLite files.

use std::path::Path;

use jiff::tz::TimeZone;
use rusqlite::types::{Value, ValueRef};
use rusqlite::{OpenFlags, params_from_iter};

use super::contract::{Database, Moment, failed};
use super::dialect::{Dialect, Product};
use super::parameters::{Bound, Statement};
use crate::config::Connection;
use crate::model::{AttributeType, Cancel, Result, Time};
use crate::source::Sink;
use crate::source::raw::{Native, SourceColumn, shown_float};

pub(super) struct Sqlite {
    connection: rusqlite::Connection,
    zone: TimeZone,
}

impl Sqlite {
    pub(super) fn open(connection: &Connection, home: &Path, cancel: &Cancel) -> Result<Self> {
        let path = &connection.url.reveal()["sqlite:".len()..];
        let path = home.join(path.strip_prefix("//").unwrap_or(path));
        path.metadata().map_err(|cause| failed(format_args!("{}: {cause}", path.display())))?;
        let flags = OpenFlags::SQLITE_OPEN_READ_ONLY | OpenFlags::SQLITE_OPEN_NO_MUTEX;
        let mut opened = rusqlite::Connection::open_with_flags(&path, flags).map_err(failed)?;
        opened
            .busy_timeout(connection.connect_timeout.0.min(std::time::Duration::from_secs(86_400)))
            .map_err(failed)?;
        let cancel = cancel.clone();
        opened.progress_handler(10_000, Some(move || cancel.is_requested())).map_err(failed)?;
        Ok(Self { connection: opened, zone: connection.timezone.0.clone() })
    }
}

/// A declaration is only a hint in SQLite, and dates are usually text.
fn native(declaration: &str) -> Native {
    let declaration = declaration.to_ascii_uppercase();
    let has = |words: &[&str]| words.iter().any(|word| declaration.contains(word));
    if has(&["BOOL"]) {
        Native::Typed(AttributeType::Boolean)
    } else if has(&["DATETIME", "TIMESTAMP"]) {
        Native::Stamped
    } else if has(&["INT"]) {
        Native::Typed(AttributeType::Integer)
    } else if has(&["CHAR", "CLOB", "TEXT"]) {
        Native::Quoted
    } else if has(&["REAL", "FLOA", "DOUB"]) {
        Native::Typed(AttributeType::Float)
    } else if declaration == "NUM" {
        // `CREATE TABLE … AS SELECT` gives this to dates as well as to numbers.
        Native::Unknown
    } else if has(&["DEC", "NUM", "MONEY"]) {
        let scale = declaration.split_once(',').and_then(|(_, scale)| scale.trim_matches([' ', ')']).parse().ok());
        Native::Typed(AttributeType::Decimal(scale.unwrap_or(0).min(18)))
    } else {
        Native::Unknown
    }
}

fn columns(statement: &rusqlite::Statement) -> Vec<SourceColumn> {
    statement
        .columns()
        .map(|column| SourceColumn::new(column.name(), native(column.decl_type().unwrap_or(""))))
        .collect()
}

impl Database for Sqlite {
    fn dialect(&self) -> Dialect {
        Dialect { server: Product::Sqlite, odbc: false }
    }

    fn begin(&mut self) -> Result<Moment> {
        let clock = Time::now();
        // The snapshot starts with the first read.
        self.connection.execute_batch("BEGIN").map_err(failed)?;
        self.connection.query_row("SELECT count(*) FROM sqlite_schema", [], |_| Ok(())).map_err(failed)?;
        Ok(Moment::at(clock))
    }

    fn recover(&mut self) -> Result<()> {
        if self.connection.is_autocommit() { Err(failed("the transaction has ended")) } else { Ok(()) }
    }

    fn describe(&mut self, statement: &Statement) -> Result<Vec<SourceColumn>> {
        Ok(columns(&self.connection.prepare(&statement.sql).map_err(failed)?))
    }

    fn query(&mut self, statement: &Statement, sink: &mut Sink) -> Result<()> {
        let mut prepared = self.connection.prepare(&statement.sql).map_err(failed)?;
        sink.set_columns(columns(&prepared))?;
        let values = statement.values.iter().map(|value| match value {
            Bound::Integer(number) => Value::Integer(*number),
            other => other.text(&self.zone).map_or(Value::Null, Value::Text),
        });
        let mut rows = prepared.query(params_from_iter(values)).map_err(failed)?;
        let mut line = 0;
        while let Some(row) = rows.next().map_err(failed)? {
            for column in 0..sink.columns().len() {
                let native = &mut sink.columns()[column].native;
                match row.get_ref(column).map_err(failed)? {
                    ValueRef::Null => sink.null(),
                    ValueRef::Integer(number) => sink.integer(number),
                    ValueRef::Real(float) if *native == Native::Typed(AttributeType::Float) => {
                        sink.formatted(format_args!("{float:?}"))
                    }
                    ValueRef::Real(float) => sink.cell(shown_float(float)),
                    ValueRef::Text(text) => {
                        if *native == Native::Unknown && !text.is_empty() {
                            *native = Native::Quoted;
                        }
                        sink.cell(text);
                    }
                    ValueRef::Blob(bytes) => sink.binary(bytes),
                }
            }
            line += 1;
            sink.end_row(line)?;
        }
        Ok(())
    }
}

pub(crate) struct SqliteTable {
    pub name: String,
    pub primary_key: Vec<String>,
}

/// A database's tables. `None` if the file is not a SQLite database.
pub(crate) fn tables(path: &Path) -> Option<Vec<SqliteTable>> {
    let connection = rusqlite::Connection::open_with_flags(path, OpenFlags::SQLITE_OPEN_READ_ONLY).ok()?;
    let names = |sql: &str, values: &[&str]| -> rusqlite::Result<Vec<String>> {
        connection.prepare(sql)?.query_map(params_from_iter(values), |row| row.get(0))?.collect()
    };
    let tables = names("SELECT name FROM sqlite_schema WHERE type = 'table' AND name NOT GLOB 'sqlite_*'", &[]).ok()?;
    let mut with_keys = Vec::new();
    for table in tables {
        let key = names("SELECT name FROM pragma_table_info(?) WHERE pk > 0 ORDER BY pk", &[&table]).ok()?;
        with_keys.push(SqliteTable { name: table, primary_key: key });
    }
    Some(with_keys)
}
