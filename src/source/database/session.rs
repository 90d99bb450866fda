//! Opens a database with its driver, and names the connection in its errors.

use std::collections::HashMap;
use std::path::Path;

use super::contract::{Database, Moment};
use super::dialect::Dialect;
#[cfg(feature = "odbc")]
use super::odbc;
use super::parameters::{Bound, Statement};
use super::url::{password_in, password_in_environment, percent_decoded};
use super::{mysql, postgres, sqlite};
use crate::config::{Connection, Driver, SourceDefinition};
use crate::model::{Cancel, Code, Error, Result};
use crate::source::Sink;
use crate::source::raw::{RawBatch, SourceColumn, Spelling};

/// An open snapshot of a database.
pub(crate) struct Session {
    database: Box<dyn Database>,
    pub moment: Moment,
    name: String,
    password: Option<String>,
    /// The answers to `has_rows`, which cannot change within the snapshot.
    has_rows: HashMap<(String, Vec<Bound>), bool>,
}

impl Session {
    pub(crate) fn open(name: &str, connection: &Connection, home: &Path, cancel: &Cancel) -> Result<Self> {
        let password = password_in(connection.url.reveal()).or(password_in_environment(connection.driver()?));
        let described = |error| connection_error(error, name, password.as_deref());
        let database = connect(connection, home, cancel).map_err(described)?;
        Self::begin(database, name, password.clone()).map_err(described)
    }

    pub(super) fn begin(mut database: Box<dyn Database>, name: &str, password: Option<String>) -> Result<Self> {
        let moment = database.begin()?;
        Ok(Self { database, moment, name: name.to_owned(), password, has_rows: HashMap::new() })
    }

    /// The first column of a small result, without its nulls.
    pub(super) fn texts(&mut self, statement: &Statement) -> Result<Vec<String>> {
        self.log(statement);
        let mut texts = Vec::new();
        let mut keep = |batch: RawBatch| {
            texts.extend((0..batch.rows()).filter_map(|row| batch.cell(row, 0)).map(str::to_owned));
            Ok(())
        };
        self.query("the query", statement, &mut Sink::new(&Cancel::default(), &mut keep))?;
        Ok(texts)
    }

    /// Whether a statement that counts rows finds any.
    pub(super) fn has_rows(&mut self, counting: Statement) -> Result<bool> {
        let question = (counting.sql.clone(), counting.values.clone());
        if let Some(answer) = self.has_rows.get(&question) {
            return Ok(*answer);
        }
        let answer = self.texts(&counting)? != ["0"];
        self.has_rows.insert(question, answer);
        Ok(answer)
    }

    /// `source` names the query in messages about its rows.
    pub(crate) fn query(&mut self, source: &str, statement: &Statement, sink: &mut Sink) -> Result<()> {
        sink.begin(source, "row", Spelling::Database)?;
        let read = self.database.query(statement, sink).and_then(|()| sink.flush());
        read.map_err(|error| self.with_connection(error))
    }

    /// At the level `debug`, on the caller's thread, whose level may be its job's.
    pub(crate) fn log(&self, statement: &Statement) {
        let password = self.password.as_deref();
        tracing::debug!(
            connection = self.name,
            sql = without_password(password, &statement.sql),
            values = without_password(password, &statement.shown_values().join(", ")),
            "statement"
        );
    }

    /// Fails if a query that failed has taken the snapshot with it.
    pub(crate) fn recover(&mut self) -> Result<()> {
        self.database.recover()
    }

    /// Why the source's rows may change while the snapshot is open, if they may.
    pub(crate) fn snapshot_gap(&mut self, source: &SourceDefinition) -> Result<Option<String>> {
        let mut texts: Vec<&str> = Vec::new();
        if let Some(sql) = &source.sql {
            texts.push(sql);
        }
        if let Some(table) = &source.table {
            texts.push(table);
        }
        texts.extend(source.rules.iter().map(|rule| rule.sql.as_str()));
        let gap = self.database.snapshot_gap(&texts.join("\n"));
        gap.map_err(|error| self.with_connection(error))
    }

    pub(super) fn dialect(&self) -> Dialect {
        self.database.dialect()
    }

    pub(super) fn describe(&mut self, statement: &Statement) -> Result<Vec<SourceColumn>> {
        self.log(statement);
        self.database.describe(statement).map_err(|error| self.with_connection(error))
    }

    fn with_connection(&self, error: Error) -> Error {
        connection_error(error, &self.name, self.password.as_deref())
    }
}

fn connect(connection: &Connection, home: &Path, cancel: &Cancel) -> Result<Box<dyn Database>> {
    match connection.driver()? {
        Driver::Sqlite => Ok(Box::new(sqlite::Sqlite::open(connection, home, cancel)?)),
        Driver::Postgres => Ok(Box::new(postgres::Postgres::open(connection, home, cancel)?)),
        Driver::Mysql => Ok(Box::new(mysql::Mysql::open(connection, home, cancel)?)),
        #[cfg(feature = "odbc")]
        Driver::Odbc => Ok(Box::new(odbc::Odbc::open(connection)?)),
        #[cfg(not(feature = "odbc"))]
        Driver::Odbc => bail!(SourceFailed, "this build has no ODBC; build Liveset with `--features odbc`"),
    }
}

/// A password of a few letters is left, since replacing it would garble the text and so give it away.
fn without_password(password: Option<&str>, text: &str) -> String {
    match password {
        Some(password) if password.len() > 3 => {
            text.replace(password, "***").replace(&*percent_decoded(password), "***")
        }
        _ => text.to_owned(),
    }
}

/// Names the connection in a source's error, and removes the password should a driver have repeated it.
fn connection_error(mut error: Error, connection: &str, password: Option<&str>) -> Error {
    if error.code != Code::SourceFailed {
        return error;
    }
    error.message = without_password(password, &error.message);
    error.at(format_args!("connection `{connection}`"))
}
