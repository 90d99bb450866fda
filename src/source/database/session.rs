//! Opens a database with its driver, and names the connection in its errors.

use std::path::Path;

use super::contract::{Database, Moment};
#[cfg(feature = "odbc")]
use super::odbc;
use super::parameters::Statement;
use super::url::{password_in, percent_decoded};
use super::{mysql, postgres, sqlite};
use crate::config::{Connection, Driver};
use crate::model::{Cancel, Error, Result};
use crate::source::Sink;
use crate::source::raw::{SourceColumn, Spelling};

/// An open snapshot of a database.
pub(crate) struct Session {
    pub(super) database: Box<dyn Database>,
    pub moment: Moment,
    name: String,
    password: Option<String>,
}

impl Session {
    pub(crate) fn open(name: &str, connection: &Connection, home: &Path, cancel: &Cancel) -> Result<Self> {
        let password = password_in(connection.url.reveal());
        let open = || {
            let mut database: Box<dyn Database> = match connection.driver()? {
                Driver::Sqlite => Box::new(sqlite::Sqlite::open(connection, home, cancel)?),
                Driver::Postgres => Box::new(postgres::Postgres::open(connection, home, cancel)?),
                Driver::Mysql => Box::new(mysql::Mysql::open(connection, home, cancel)?),
                #[cfg(feature = "odbc")]
                Driver::Odbc => Box::new(odbc::Odbc::open(connection)?),
                #[cfg(not(feature = "odbc"))]
                Driver::Odbc => bail!(SourceFailed, "this build has no ODBC; build Liveset with `--features odbc`"),
            };
            Ok((database.begin()?, database))
        };
        let (moment, database) = open().map_err(|error| connection_error(error, name, password.as_deref()))?;
        Ok(Self { database, moment, name: name.to_owned(), password })
    }

    /// `source` names the query in messages about its rows.
    pub(crate) fn query(&mut self, source: &str, statement: &Statement, sink: &mut Sink) -> Result<()> {
        sink.begin(source, "row", Spelling::Database)?;
        let read = self.database.query(statement, sink).and_then(|()| sink.flush());
        read.map_err(|error| connection_error(error, &self.name, self.password.as_deref()))
    }

    pub(super) fn describe(&mut self, statement: &Statement) -> Result<Vec<SourceColumn>> {
        self.database.describe(statement).map_err(|error| connection_error(error, &self.name, self.password.as_deref()))
    }
}

/// Names the connection in a source's error, and removes the password should a driver have repeated it.
fn connection_error(mut error: Error, connection: &str, password: Option<&str>) -> Error {
    if error.code != crate::model::Code::SourceFailed {
        return error;
    }
    if let Some(password) = password.filter(|password| password.len() > 3) {
        error.message = error.message.replace(password, "***").replace(&*percent_decoded(password), "***");
    }
    error.at(format_args!("connection `{connection}`"))
}
