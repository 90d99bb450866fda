//! Reads TOML files, with errors that name the file, the line and the key.

use std::path::{Path, PathBuf};
use std::time::Duration;

use jiff::tz::TimeZone;
use serde::Deserialize;
use serde::de::DeserializeOwned;

use crate::model::{Code, DatasetKey, Error, Result, Scalar, time, with_suggestion};

pub(super) fn read<T: DeserializeOwned>(path: &Path) -> Result<T> {
    let text = std::fs::read_to_string(path).map_err(|cause| fault!(InvalidConfig, "{}: {cause}", path.display()))?;
    let describe = |error: &toml::de::Error, key: String| {
        let before = error.span().and_then(|span| text.get(..span.start));
        let line = before.map_or(String::new(), |before| format!(" line {}", before.matches('\n').count() + 1));
        let key = if key.len() > 1 { format!(", {key}") } else { String::new() };
        fault!(InvalidConfig, "{}{line}{key}: {}", path.display(), with_suggestion(error.message()))
    };
    let document = toml::Deserializer::parse(&text).map_err(|error| describe(&error, String::new()))?;
    serde_path_to_error::deserialize(document).map_err(|error| describe(error.inner(), error.path().to_string()))
}

/// One file of a folder of definitions.
pub(super) struct KeyedFile {
    pub path: PathBuf,
    /// An error if the file's name is no valid key.
    pub key: Result<DatasetKey>,
}

/// Every `KEY.toml` in a folder, which need not exist. Editors' hidden files are passed over.
pub(super) fn list_folder(folder: &Path) -> Result<Vec<KeyedFile>> {
    let mut files = Vec::new();
    if !folder.exists() {
        return Ok(files);
    }
    let unreadable = |cause| fault!(InvalidConfig, "{}: {cause}", folder.display());
    for entry in std::fs::read_dir(folder).map_err(unreadable)? {
        let path = entry.map_err(unreadable)?.path();
        let stem = path.file_stem().unwrap_or_default().to_string_lossy();
        if path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("toml")) && !stem.starts_with('.') {
            let key = stem.parse().map_err(|error: Error| error.at(path.display()).coded(Code::InvalidConfig));
            files.push(KeyedFile { path, key });
        }
    }
    files.sort_by(|one, other| one.path.cmp(&other.path));
    Ok(files)
}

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
