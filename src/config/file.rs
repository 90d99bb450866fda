//! Reads TOML files, with errors that name the file, the line and the key.

use std::path::{Path, PathBuf};

use serde::de::DeserializeOwned;
use toml::de::{DeTable, DeValue};

use crate::model::{Code, DatasetKey, Error, PathStep, Result, with_suggestion};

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
        DeValue::Array(items) => items.iter_mut().for_each(|item| quote_dates(item.get_mut())),
        DeValue::Table(members) => members.iter_mut().for_each(|(_, member)| quote_dates(member.get_mut())),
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
        let is_toml = path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("toml"));
        if is_toml && !stem.starts_with('.') {
            let key = stem.parse().map_err(|error: Error| error.at(path.display()).coded(Code::InvalidConfig));
            files.push(KeyedFile { path, key });
        }
    }
    files.sort_by(|one, other| one.path.cmp(&other.path));
    Ok(files)
}
