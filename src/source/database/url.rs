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

/// Rewrites each setting's name. One for which `rename` gives `None` is dropped.
fn with_settings(url: &str, rename: impl Fn(&str, &str) -> Result<Option<String>>) -> Result<String> {
    let Some((address, settings)) = url.split_once('?') else { return Ok(url.to_owned()) };
    let mut kept = Vec::new();
    for setting in settings.split('&').filter(|setting| !setting.is_empty()) {
        let (name, value) = setting.split_once('=').unwrap_or((setting, ""));
        if let Some(name) = rename(name, value)? {
            kept.push(format!("{name}={value}"));
        }
    }
    Ok(if kept.is_empty() { address.to_owned() } else { format!("{address}?{}", kept.join("&")) })
}

/// A URL as `psql` takes it, in the spelling of the driver.
pub(super) fn for_postgres_driver(url: &str) -> Result<String> {
    with_settings(url, |name, value| match name {
        "gssencmode" if value == "require" => {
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
        | "fallback_application_name" => Ok(None),
        "keepalives_count" => Ok(Some("keepalives_retries".to_owned())),
        _ => Ok(Some(name.to_owned())),
    })
}

/// A URL as MySQL's connectors take it, in the spelling of the driver.
pub(super) fn for_mysql_driver(url: &str) -> Result<String> {
    let (_, rest) = url.split_once(':').unwrap_or_default();
    with_settings(&format!("mysql:{rest}"), |name, _| match name.to_lowercase().replace(['-', '_'], "").as_str() {
        // Text is always read as UTF-8.
        "charset" | "defaultcharacterset" | "characterencoding" | "useunicode" => Ok(None),
        _ => Ok(Some(name.to_owned())),
    })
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
