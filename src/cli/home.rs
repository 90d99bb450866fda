//! Reads a home's config for a command, and provides the sample database that it may name.

use std::path::Path;

use crate::config::Config;
use crate::model::Result;

pub(super) const SAMPLE_DATABASE: &str = "data/sample.sqlite";

/// Reads a home's config, and writes the sample database if the config refers to it and it is missing.
pub(super) fn read_config(home: &Path) -> Result<Config> {
    let config = Config::read_what_is_valid(home)?;
    provide_sample(&config)?;
    Ok(config)
}

/// Writes the sample database, if the connection `sample` names it and it is missing.
pub(super) fn provide_sample(config: &Config) -> Result<()> {
    let Some(connection) = config.settings.connections.get("sample") else { return Ok(()) };
    let path = config.home.join(SAMPLE_DATABASE);
    if connection.url.reveal() == format!("sqlite:{SAMPLE_DATABASE}") && !path.exists() {
        crate::source::sample::write(&path)?;
    }
    Ok(())
}
