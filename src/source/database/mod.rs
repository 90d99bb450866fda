//! Reads databases: one snapshot for each attempt at a job, with values bound and never pasted.

mod compose;
mod contract;
mod dialect;
mod mysql;
mod mysql_timestamps;
#[cfg(feature = "odbc")]
mod odbc;
#[cfg(any(test, feature = "odbc"))]
mod odbc_binding;
mod parameters;
mod postgres;
mod postgres_values;
mod session;
mod sqlite;
mod table_keys;
mod tls;
mod url;
mod waiting;

pub(crate) use compose::{Composer, Selection};
pub(crate) use parameters::{Bound, Statement};
pub(crate) use session::Session;
pub(crate) use sqlite::tables as sqlite_tables;
pub(crate) use table_keys::ForeignKey;
