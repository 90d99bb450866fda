//! Values that several of the config's files have: secrets, lengths of time, time zones and addresses.

use std::time::Duration;

use jiff::tz::TimeZone;
use serde::Deserialize;
use url::{Host, Url};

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
        let mut expanded = String::new();
        let mut rest = text.as_str();
        while let Some((before, after)) = rest.split_once("${") {
            let Some((name, after)) = after.split_once('}') else {
                bail!(InvalidConfig, "a `${{` is never closed");
            };
            let Ok(value) = std::env::var(name) else {
                bail!(InvalidConfig, "the environment variable {name} is not set");
            };
            expanded += before;
            expanded += &value;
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
        match parse_duration(&text) {
            Some(duration) => Ok(Self(duration)),
            None => bail!(InvalidConfig, "`{text}` is not a length of time, such as 30s, 5m, 2h or 1d"),
        }
    }
}

fn parse_duration(text: &str) -> Option<Duration> {
    let is_bare_number = text.parse::<f64>().is_ok();
    let with_unit = if is_bare_number { format!("{text}s") } else { text.to_owned() };
    let span: jiff::Span = with_unit.parse().ok()?;
    // Days and months have a length only when they are counted from a date.
    let signed = span.to_duration(jiff::civil::date(2000, 1, 1)).ok()?;
    signed.try_into().ok()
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

/// An `http` or `https` address with no query.
#[derive(Clone, Deserialize)]
#[serde(try_from = "String")]
pub(crate) struct WebAddress(Url);

impl WebAddress {
    /// As a browser spells it in `Origin`.
    pub(crate) fn origin(&self) -> String {
        self.0.origin().ascii_serialization()
    }

    /// It ends in a slash.
    pub(crate) fn folder(&self) -> String {
        format!("{}/", self.0.path().trim_end_matches('/'))
    }

    pub(crate) fn join(&self, path: &str) -> String {
        format!("{}{}{path}", self.origin(), self.folder())
    }

    pub(crate) fn is_https(&self) -> bool {
        self.0.scheme() == "https"
    }

    /// Whether nobody else can read what is sent to it.
    pub(super) fn is_private(&self) -> bool {
        let is_loopback = match self.0.host() {
            Some(Host::Ipv4(address)) => address.is_loopback(),
            Some(Host::Ipv6(address)) => address.is_loopback(),
            host => host == Some(Host::Domain("localhost")),
        };
        self.is_https() || is_loopback
    }
}

impl TryFrom<String> for WebAddress {
    type Error = Error;

    fn try_from(text: String) -> Result<Self> {
        // It goes into cookies, policies and pages, where other characters could end its place.
        let is_plain = text.bytes().all(|byte| byte.is_ascii_alphanumeric() || b":/.-_~%[]".contains(&byte));
        match Url::parse(&text) {
            Ok(url) if is_plain && matches!(url.scheme(), "http" | "https") => Ok(Self(url)),
            _ => bail!(InvalidConfig, "`{text}` is not a plain address, such as https://data.example.com"),
        }
    }
}
