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
    #[serde(default = "Connection::default_connect_timeout")]
    pub connect_timeout: Span,
    /// The longest wait for the next rows.
    #[serde(default = "Connection::default_stall_timeout")]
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
    fn default_connect_timeout() -> Span {
        Span::seconds(15)
    }

    fn default_stall_timeout() -> Span {
        Span::seconds(600)
    }

    pub(crate) fn driver(&self) -> Result<Driver> {
        let (scheme, _) = self.url.reveal().split_once(':').unwrap_or_default();
        match scheme.to_ascii_lowercase().as_str() {
            "sqlite" => Ok(Driver::Sqlite),
            "postgres" | "postgresql" => Ok(Driver::Postgres),
            "mysql" | "mariadb" => Ok(Driver::Mysql),
            "odbc" => Ok(Driver::Odbc),
            _ => bail!(InvalidConfig, "it must start with postgres://, mysql://, sqlite: or odbc:"),
        }
    }
}
