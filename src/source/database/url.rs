//! Reads parts of a connection's URL.

use crate::config::Driver;
use crate::model::Result;

pub(super) fn percent_decoded(text: &str) -> std::borrow::Cow<'_, str> {
    percent_encoding::percent_decode_str(text).decode_utf8_lossy()
}

/// The password in a setting such as `pwd=`, or else the one in `scheme://user:password@host`.
pub(super) fn password_in(url: &str) -> Option<String> {
    for setting in url.split([';', '?', '&']) {
        let Some((key, value)) = setting.split_once('=') else { continue };
        let key = key.trim().trim_start_matches("odbc:").to_lowercase();
        if key == "pwd" || key == "password" {
            return Some(value.trim_matches(['{', '}']).to_owned());
        }
    }
    let (_, after_scheme) = url.split_once("://")?;
    let (credentials, _) = after_scheme.rsplit_once('@')?;
    let (_, password) = credentials.split_once(':')?;
    Some(password.to_owned())
}

/// A URL's address, and the settings after its `?`.
pub(super) struct UrlParts<'a> {
    pub address: &'a str,
    pub settings: Vec<Setting<'a>>,
}

pub(super) struct Setting<'a> {
    pub name: &'a str,
    pub value: &'a str,
}

impl Setting<'_> {
    /// Its name in a form that is the same for `ssl-mode`, `ssl_mode` and `sslMode`.
    pub(super) fn folded_name(&self) -> String {
        self.name.to_lowercase().replace(['-', '_'], "")
    }
}

impl<'a> UrlParts<'a> {
    pub(super) fn of(url: &'a str) -> Self {
        let (address, query) = url.split_once('?').unwrap_or((url, ""));
        let mut settings = Vec::new();
        for setting in query.split('&').filter(|setting| !setting.is_empty()) {
            let (name, value) = setting.split_once('=').unwrap_or((setting, ""));
            settings.push(Setting { name, value });
        }
        Self { address, settings }
    }

    pub(super) fn joined(&self) -> String {
        let mut url = self.address.to_owned();
        for (position, Setting { name, value }) in self.settings.iter().enumerate() {
            let separator = if position == 0 { '?' } else { '&' };
            url += &format!("{separator}{name}={value}");
        }
        url
    }
}

/// A URL as `psql` takes it, in the spelling of the driver.
pub(super) fn for_postgres_driver(url: &str) -> Result<String> {
    let UrlParts { address, settings } = UrlParts::of(url);
    let mut kept = Vec::new();
    for setting in settings {
        match setting.name {
            "gssencmode" if setting.value == "require" => {
                bail!(SourceFailed, "`gssencmode=require` cannot be met, since Liveset has no GSSAPI; use `sslmode`")
            }
            // Text is always read as UTF-8, and the rest would change nothing.
            "client_encoding"
            | "gssencmode"
            | "gsslib"
            | "gssdelegation"
            | "krbsrvname"
            | "sslcompression"
            | "sslsni"
            | "fallback_application_name" => {}
            "keepalives_count" => kept.push(Setting { name: "keepalives_retries", ..setting }),
            _ => kept.push(setting),
        }
    }
    Ok(UrlParts { address, settings: kept }.joined())
}

/// A URL as MySQL's connectors take it, in the spelling of the driver.
pub(super) fn for_mysql_driver(url: &str) -> String {
    // Text is always read as UTF-8.
    const CHARACTER_SET_NAMES: [&str; 4] = ["charset", "defaultcharacterset", "characterencoding", "useunicode"];
    let (_, after_scheme) = url.split_once(':').unwrap_or_default();
    let mut parts = UrlParts::of(after_scheme);
    parts.settings.retain(|setting| !CHARACTER_SET_NAMES.contains(&setting.folded_name().as_str()));
    format!("mysql:{}", parts.joined())
}

/// The password that the database's own client would take where the URL has none.
pub(super) fn password_in_environment(driver: Driver) -> Option<String> {
    let variable = match driver {
        Driver::Postgres => "PGPASSWORD",
        Driver::Mysql => "MYSQL_PWD",
        Driver::Sqlite | Driver::Odbc => return None,
    };
    std::env::var(variable).ok().filter(|password| !password.is_empty())
}
