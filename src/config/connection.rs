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

    /// Which database the URL names, without who connects to it or how.
    pub(crate) fn database(&self) -> String {
        const NAMING: [&str; 10] =
            ["dsn", "server", "servername", "host", "port", "database", "dbname", "dbq", "options", "socket"];
        let (_, rest) = self.url.reveal().split_once(':').unwrap_or_default();
        let (address, settings) = match self.driver() {
            Ok(Driver::Odbc) => ("", rest),
            Ok(Driver::Sqlite) => (rest, ""),
            _ => {
                let (address, settings) = rest.split_once('?').unwrap_or((rest, ""));
                (address.rsplit('@').next().unwrap_or_default(), settings)
            }
        };
        let mut parts = vec![address.strip_prefix("//").unwrap_or(address).to_owned()];
        for (name, value) in settings.split([';', '&']).filter_map(|setting| setting.split_once('=')) {
            let name = name.trim().to_lowercase();
            if NAMING.contains(&name.as_str()) {
                parts.push(format!("{name}={}", value.trim()));
            }
        }
        parts.sort();
        parts.join(" ")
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
