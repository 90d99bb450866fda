//! Reads TOML files, with errors that name the file, the line and the key.

use std::path::Path;

use serde::de::DeserializeOwned;
use toml::de::{DeTable, DeValue};

use crate::model::{Error, PathStep, Result, with_suggestion};

pub(crate) fn read_text(path: &Path) -> Result<String> {
    std::fs::read_to_string(path).map_err(|cause| fault!(InvalidConfig, "{}: {cause}", path.display()))
}

pub(super) fn read<T: DeserializeOwned>(path: &Path) -> Result<T> {
    parse(path, &read_text(path)?)
}

/// `path` is for errors.
pub(crate) fn parse<T: DeserializeOwned>(path: &Path, text: &str) -> Result<T> {
    let mut document = DeTable::parse(text).map_err(|error| toml_error(path, text, &error, ""))?;
    for (_, value) in document.get_mut().iter_mut() {
        quote_dates(value.get_mut());
    }
    serde_path_to_error::deserialize(toml::Deserializer::from(document))
        .map_err(|error| toml_error(path, text, error.inner(), &error.path().to_string()))
}

/// A date means the same with quotes and without, as it does in a request, where it is a string.
fn quote_dates(value: &mut DeValue) {
    match value {
        DeValue::Datetime(date) => *value = DeValue::String(date.to_string().into()),
        DeValue::Array(items) => {
            for item in items.iter_mut() {
                quote_dates(item.get_mut());
            }
        }
        DeValue::Table(members) => {
            for (_, member) in members.iter_mut() {
                quote_dates(member.get_mut());
            }
        }
        _ => {}
    }
}

fn line_at(text: &str, byte: usize) -> Option<u32> {
    u32::try_from(text.get(..byte)?.matches('\n').count() + 1).ok()
}

/// The line of the value that the path leads to, or else of the last one on its way.
pub(super) fn line_of(text: &str, path: &[PathStep]) -> Option<u32> {
    let document = DeValue::Table(DeTable::parse(text).ok()?.into_inner());
    let mut value = &document;
    let mut line = None;
    for step in path {
        let inner = match step {
            PathStep::Member(name) => value.get(name.as_str()),
            PathStep::Position(position) => value.get(*position),
        };
        let Some(inner) = inner else { break };
        line = line_at(text, inner.span().start);
        value = inner.get_ref();
    }
    line
}

fn toml_error(path: &Path, text: &str, error: &toml::de::Error, key: &str) -> Error {
    let mut place = path.display().to_string();
    let line = error.span().and_then(|span| line_at(text, span.start));
    if let Some(line) = line {
        place += &format!(" line {line}");
    }
    // The key of the whole document is `.`.
    if key.len() > 1 {
        place += &format!(", {key}");
    }
    Error { line, ..fault!(InvalidConfig, "{place}: {}", with_suggestion(error.message())) }
}
