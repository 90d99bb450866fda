//! The files that define datasets, plans and dashboards, as texts.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::toml_file;
use crate::model::{Code, DatasetKey, Error, Result};

/// What a file defines. It is spelt as its folder is.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, ToSchema)]
pub(crate) enum FileKind {
    #[serde(rename = "datasets")]
    Dataset,
    #[serde(rename = "plans")]
    Plan,
    #[serde(rename = "dashboards")]
    Dashboard,
}

impl FileKind {
    const ALL: [Self; 3] = [Self::Dataset, Self::Plan, Self::Dashboard];

    fn folder_name(self) -> &'static str {
        match self {
            Self::Dataset => "datasets",
            Self::Plan => "plans",
            Self::Dashboard => "dashboards",
        }
    }

    fn list(self, home: &Path) -> Result<Vec<KeyedFile>> {
        list_folder(&home.join("config").join(self.folder_name()))
    }
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) struct FileName {
    pub kind: FileKind,
    pub key: DatasetKey,
}

impl std::fmt::Display for FileName {
    /// Its path from the home.
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(formatter, "config/{}/{}.toml", self.kind.folder_name(), self.key)
    }
}

impl FileName {
    pub(crate) fn usual_path(&self, home: &Path) -> PathBuf {
        home.join(self.to_string())
    }

    /// Where it is, if it exists. Its extension may be in capitals.
    pub(crate) fn find(&self, home: &Path) -> Result<Option<PathBuf>> {
        let found = self.kind.list(home)?.into_iter().find(|file| file.key.as_ref() == Ok(&self.key));
        Ok(found.map(|file| file.path))
    }
}

/// A file that is not valid.
pub(crate) struct BadFile {
    /// `None` if the file's name is no valid key.
    pub name: Option<FileName>,
    pub error: Error,
}

#[derive(Default)]
pub(crate) struct ConfigFiles {
    pub texts: BTreeMap<FileName, String>,
    pub(super) unreadable: Vec<BadFile>,
    pub(super) is_published: bool,
}

impl ConfigFiles {
    /// A leader's, as a follower takes them.
    pub(crate) fn published(texts: Vec<(FileName, String)>) -> Self {
        Self { texts: texts.into_iter().collect(), unreadable: Vec::new(), is_published: true }
    }

    /// As they would be if they were this home's own.
    pub(crate) fn into_own(self) -> Self {
        Self { is_published: false, ..self }
    }

    pub(crate) fn read(home: &Path) -> Result<Self> {
        let mut files = Self::default();
        for kind in FileKind::ALL {
            for KeyedFile { path, key } in kind.list(home)? {
                match (key.map(|key| FileName { kind, key }), toml_file::read_text(&path)) {
                    (Ok(name), Ok(text)) => {
                        files.texts.insert(name, text);
                    }
                    (Ok(name), Err(error)) => files.unreadable.push(BadFile { name: Some(name), error }),
                    (Err(error), _) => files.unreadable.push(BadFile { name: None, error }),
                }
            }
        }
        Ok(files)
    }

    /// Gives one file another text, or with `None` leaves it out.
    pub(crate) fn replace(&mut self, name: &FileName, text: Option<String>) {
        self.unreadable.retain(|bad| bad.name.as_ref() != Some(name));
        match text {
            Some(text) => self.texts.insert(name.clone(), text),
            None => self.texts.remove(name),
        };
    }
}

/// One file of a folder of definitions.
struct KeyedFile {
    path: PathBuf,
    /// An error if the file's name is no valid key.
    key: Result<DatasetKey>,
}

/// Every `KEY.toml` in a folder, which need not exist. Editors' hidden files are passed over.
fn list_folder(folder: &Path) -> Result<Vec<KeyedFile>> {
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
    // Of `a.toml` and `a.TOML`, the usual spelling comes first and counts.
    files.sort_by_key(|file| (file.path.with_extension(""), Reverse(file.path.clone())));
    files.dedup_by(|later, first| later.path.file_stem() == first.path.file_stem());
    Ok(files)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_second_file_for_a_key_is_neither_read_nor_edited() {
        let home = tempfile::tempdir().unwrap();
        let name = FileName { kind: FileKind::Plan, key: "a".parse().unwrap() };
        let usual = name.usual_path(home.path());
        std::fs::create_dir_all(usual.parent().unwrap()).unwrap();
        std::fs::write(&usual, "usual").unwrap();
        std::fs::write(usual.with_extension("TOML"), "other").unwrap();

        let files = ConfigFiles::read(home.path()).unwrap();
        assert_eq!(files.texts[&name], "usual");
        assert_eq!(name.find(home.path()).unwrap(), Some(usual));
    }
}
