//! Values that several of the config's files have: secrets, lengths of time and time zones.

use std::time::Duration;

use jiff::tz::TimeZone;
use serde::Deserialize;

use crate::model::{Error, Result, Scalar, time};

/// Text in which `${VAR}` reads the environment. It has no `Debug` or `Display`, so it cannot reach a log.
#[derive(Clone, Deserialize)]
#[serde(try_from = "String")]
pub(crate) struct Secret(String);

impl Secret {
    pub(crate) fn reveal(&self) -> &str {
        &self.0
    }
}

impl TryFrom<String> for Secret {
    type Error = Error;

    fn try_from(text: String) -> Result<Self> {
        let (mut expanded, mut rest) = (String::new(), text.as_str());
        while let Some((before, after)) = rest.split_once("${") {
            let (name, after) =
                after.split_once('}').ok_or_else(|| fault!(InvalidConfig, "a `${{` is never closed"))?;
            expanded += before;
            expanded += &std::env::var(name)
                .map_err(|_| fault!(InvalidConfig, "the environment variable {name} is not set"))?;
            rest = after;
        }
        expanded += rest;
        if expanded.trim().is_empty() {
            bail!(InvalidConfig, "this must not be empty");
        }
        Ok(Self(expanded))
    }
}

/// `"5m"`, `"1 hour"`, `"2d"`, or a number of seconds.
#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(try_from = "Scalar")]
pub(crate) struct Span(pub Duration);

impl Span {
    pub(super) const fn seconds(seconds: u64) -> Self {
        Self(Duration::from_secs(seconds))
    }
}

impl TryFrom<Scalar> for Span {
    type Error = Error;

    fn try_from(value: Scalar) -> Result<Self> {
        let text = value.text().unwrap_or_default().trim().to_lowercase();
        let spelt = if text.parse::<f64>().is_ok() { format!("{text}s") } else { text.clone() };
        let span =
            spelt.parse::<jiff::Span>().ok().and_then(|span| span.to_duration(jiff::civil::date(2000, 1, 1)).ok());
        span.and_then(|span| span.try_into().ok())
            .map(Self)
            .ok_or_else(|| fault!(InvalidConfig, "`{text}` is not a length of time, such as 30s, 5m, 2h or 1d"))
    }
}

#[derive(Clone, Debug, Deserialize)]
#[serde(try_from = "String")]
pub(crate) struct Zone(pub TimeZone);

impl Default for Zone {
    fn default() -> Self {
        Self(TimeZone::UTC)
    }
}

impl TryFrom<String> for Zone {
    type Error = Error;

    fn try_from(name: String) -> Result<Self> {
        time::zone(name.trim()).map(Self)
    }
}
