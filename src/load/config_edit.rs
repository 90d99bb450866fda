//! A change to one file of the config.

use std::fs;
use std::io::Write;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use serde_json::Value as Json;

use crate::config::{FileName, Members, parse_toml, read_text, rewrite};
use crate::engine::folder;
use crate::model::{AtPath, Result};

pub(crate) struct Edit {
    pub change: Change,
    pub expected: Expected,
}

pub(crate) enum Change {
    Text(String),
    /// What the whole file is to mean. It keeps its comments.
    Members(Members),
    /// Some members of the top level. Null removes one.
    Settings(Members),
    Removal,
}

/// What the caller takes the file to be, so that nobody overwrites a change that they have not seen.
pub(crate) enum Expected {
    /// It may be made, but not replaced.
    Unstated,
    Absent,
    Present,
    /// It has one of these versions.
    Versions(Vec<String>),
}

/// It follows from the text alone, so it also notices an editor, and outlives a restart.
pub(crate) fn version_of(text: &str) -> String {
    format!("{:032x}", xxhash_rust::xxh3::xxh3_128(text.as_bytes()))
}

/// The file's text on disk, if it exists.
pub(crate) fn text_on_disk(name: &FileName, home: &Path) -> Result<Option<String>> {
    name.find(home)?.map(|path| read_text(&path)).transpose()
}

impl Expected {
    fn check(&self, name: &FileName, text: Option<&str>) -> Result<()> {
        match (self, text) {
            (Self::Unstated | Self::Absent, None) | (Self::Present, Some(_)) => Ok(()),
            (Self::Versions(versions), Some(text)) if versions.contains(&version_of(text)) => Ok(()),
            (Self::Unstated, Some(_)) => {
                bail!(PreconditionRequired, "{name} exists; to replace it, send its ETag as `If-Match`")
            }
            (Self::Absent, Some(_)) => bail!(PreconditionFailed, "{name} exists already"),
            (Self::Present, None) => bail!(NotFound, "there is no {name}"),
            (Self::Versions(_), None) => bail!(PreconditionFailed, "{name} has been deleted since it was read"),
            (Self::Versions(_), Some(_)) => bail!(PreconditionFailed, "{name} has changed since it was read"),
        }
    }
}

impl Edit {
    /// The file's next text. Nothing is read or written.
    pub(super) fn apply(&self, name: &FileName, home: &Path, old_text: Option<&str>) -> Result<Option<String>> {
        self.expected.check(name, old_text)?;
        let old_text = old_text.unwrap_or_default();
        let path = name.usual_path(home);
        match &self.change {
            Change::Removal => Ok(None),
            Change::Text(text) => Ok(Some(text.clone())),
            Change::Members(members) => rewrite(&path, old_text, members).map(Some),
            Change::Settings(settings) => {
                let mut members: Members = parse_toml(&path, old_text)?;
                for (setting, value) in settings {
                    match value {
                        Json::Null => members.shift_remove(setting),
                        value => members.insert(setting.clone(), value.clone()),
                    };
                }
                rewrite(&path, old_text, &members).map(Some)
            }
        }
    }
}

/// After a crash the file has its old text or its new. It keeps its permissions, and a link to it stays a link.
pub(super) fn write_file(name: &FileName, home: &Path, text: Option<&str>) -> Result<()> {
    let existing = name.find(home)?;
    let (path, permissions) = match (existing, text) {
        (Some(path), Some(_)) => {
            (path.canonicalize().at_path(&path)?, fs::metadata(&path).at_path(&path)?.permissions())
        }
        (existing, _) => (existing.unwrap_or_else(|| name.usual_path(home)), fs::Permissions::from_mode(0o644)),
    };
    let parent = path.parent().unwrap_or(home);
    if let Some(text) = text {
        folder::ensure(parent)?;
        let mut partial = tempfile::NamedTempFile::new_in(parent).at_path(&path)?;
        partial.write_all(text.as_bytes()).at_path(&path)?;
        partial.as_file().set_permissions(permissions).at_path(&path)?;
        partial.as_file().sync_all().at_path(&path)?;
        partial.persist(&path).at_path(&path)?;
    } else {
        fs::remove_file(&path).at_path(&path)?;
    }
    folder::sync(parent)
}
