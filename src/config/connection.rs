//! `[connections.NAME]` in liveset.toml: a database.

use serde::Deserialize;

use super::values::{Secret, Span, Zone};
use crate::model::Result;

#[derive(Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Connection {
    pub url: Secret,
    #[serde(default)]
    pub timezone: Zone,
    #[serde(default = "Connection::connect_timeout")]
    pub connect_timeout: Span,
    /// The longest wait for the next rows.
    #[serde(default = "Connection::stall_timeout")]
    pub stall_timeout: Span,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Driver {
    Sqlite,
    Postgres,
    Mysql,
    Odbc,
}

impl Connection {
    fn connect_timeout() -> Span {
        Span::seconds(15)
    }

    fn stall_timeout() -> Span {
        Span::seconds(600)
    }

    pub(crate) fn driver(&self) -> Result<Driver> {
        Ok(match self.url.reveal().split_once(':').map(|(scheme, _)| scheme.to_ascii_lowercase()).as_deref() {
            Some("sqlite") => Driver::Sqlite,
            Some("postgres" | "postgresql") => Driver::Postgres,
            Some("mysql" | "mariadb") => Driver::Mysql,
            Some("odbc") => Driver::Odbc,
            _ => bail!(InvalidConfig, "it must start with postgres://, mysql://, sqlite: or odbc:"),
        })
    }
}
