//! Reads TOML files, with errors that name the file, the line and the key.

use std::path::{Path, PathBuf};

use serde::de::DeserializeOwned;

use crate::model::{Code, DatasetKey, Error, Result, with_suggestion};

pub(super) fn read<T: DeserializeOwned>(path: &Path) -> Result<T> {
    let text = std::fs::read_to_string(path).map_err(|cause| fault!(InvalidConfig, "{}: {cause}", path.display()))?;
    let document = toml::Deserializer::parse(&text).map_err(|error| toml_error(path, &text, &error, ""))?;
    serde_path_to_error::deserialize(document)
        .map_err(|error| toml_error(path, &text, error.inner(), &error.path().to_string()))
}

fn toml_error(path: &Path, text: &str, error: &toml::de::Error, key: &str) -> Error {
    let mut place = path.display().to_string();
    if let Some(span) = error.span()
        && let Some(before) = text.get(..span.start)
    {
        let line = before.matches('\n').count() + 1;
        place += &format!(" line {line}");
    }
    // The key of the whole document is `.`.
    if key.len() > 1 {
        place += &format!(", {key}");
    }
    fault!(InvalidConfig, "{place}: {}", with_suggestion(error.message()))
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
