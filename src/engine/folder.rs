//! Durable writes, and folders that are marked as this home's own.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{ErrorKind, Read, Write};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use rustix::io::Errno;
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::Xxh3;

use crate::model::{AtPath, Code, Error, GenerationName, Result};

/// Starts the name of the empty file that marks a folder's owner.
const MARKER: &str = ".liveset-";
/// Starts the name of a file or folder that is not in its place yet.
pub(super) const PARTIAL: &str = ".partial-";

pub(crate) fn sync(folder: &Path) -> Result<()> {
    File::open(folder).and_then(|folder| folder.sync_all()).at_path(folder)
}

/// Makes the folder if it is missing, so that it survives a crash.
pub(crate) fn ensure(folder: &Path) -> Result<()> {
    if !folder.is_dir() {
        let parent = folder.parent().unwrap_or(folder);
        if parent != folder && !parent.exists() {
            ensure(parent)?;
        }
        fs::create_dir_all(folder).at_path(folder)?;
        sync(parent)?;
    }
    Ok(())
}

/// Writes and syncs a file in a folder that nothing reads yet. A file of that name is unlinked first, since
/// it may be a hard link to one that must not change.
pub(super) fn write_new(path: &Path, contents: &[u8]) -> Result<()> {
    ignoring_missing(fs::remove_file(path)).at_path(path)?;
    let mut file = File::create_new(path).at_path(path)?;
    file.write_all(contents).at_path(path)?;
    file.sync_all().at_path(path)
}

/// After a crash the file holds the old contents or the new.
pub(crate) fn replace(path: &Path, contents: &[u8]) -> Result<()> {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    let partial = path.with_file_name(format!("{PARTIAL}{name}"));
    let written = write_new(&partial, contents).and_then(|()| fs::rename(&partial, path).at_path(path));
    if let Err(error) = written {
        let _ = fs::remove_file(&partial);
        return Err(error);
    }
    if let Some(parent) = path.parent() {
        sync(parent)?;
    }
    Ok(())
}

pub(crate) fn ignoring_missing(result: std::io::Result<()>) -> std::io::Result<()> {
    result.or_else(|error| if error.kind() == ErrorKind::NotFound { Ok(()) } else { Err(error) })
}

/// Why a stored file could not be read. Only a failure that says something about the file itself is `Damaged`: the
/// process may also be out of handles or memory, or lack a permission.
pub(super) fn read_failure(path: &Path, cause: std::io::Error) -> Error {
    let is_about_the_process =
        matches!(Errno::from_io_error(&cause), Some(Errno::MFILE | Errno::NFILE | Errno::NOMEM | Errno::ACCESS));
    let code = if is_about_the_process { Code::StorageFailed } else { Code::Damaged };
    Error::new(code, format!("{}: {cause}", path.display()))
}

/// What a folder holds: nothing if there is no such folder, and an error if it cannot be listed.
pub(crate) fn entries(folder: &Path) -> Result<Vec<PathBuf>> {
    match fs::read_dir(folder) {
        Ok(listing) => listing.map(|entry| Ok(entry.at_path(folder)?.path())).collect(),
        Err(cause) if matches!(cause.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => Ok(Vec::new()),
        Err(cause) => Err(cause).at_path(folder),
    }
}

/// The generation that a folder is named for.
pub(crate) fn generation_in(folder: &Path) -> Option<GenerationName> {
    folder.file_name()?.to_str()?.parse().ok().filter(|_| folder.is_dir())
}

/// Of a file's contents: XXH3, 64 bits.
pub(crate) fn checksum(path: &Path) -> Result<u64> {
    let failed = |cause| read_failure(path, cause);
    let mut file = File::open(path).map_err(failed)?;
    let mut hasher = Xxh3::new();
    let mut buffer = vec![0; 1 << 18];
    while let count @ 1.. = file.read(&mut buffer).map_err(failed)? {
        hasher.update(&buffer[..count]);
    }
    Ok(hasher.digest())
}

/// The size of the files in some folders, counting hard links to one file once.
pub(crate) fn bytes_in(folders: impl Iterator<Item = PathBuf>) -> Result<u64> {
    let mut sizes = BTreeMap::new();
    for folder in folders {
        for file in entries(&folder)? {
            // Its generation may be being removed.
            if let Ok(metadata) = file.metadata() {
                sizes.insert((metadata.dev(), metadata.ino()), metadata.len());
            }
        }
    }
    Ok(sizes.values().sum())
}

/// A home's identity. Only folders that carry it are ever removed.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Owner(pub String);

impl Owner {
    pub(crate) fn random() -> Self {
        Self(format!("{:016x}", std::hash::BuildHasher::hash_one(&std::hash::RandomState::new(), ())))
    }

    /// The home whose mark the folder carries.
    pub(crate) fn of(folder: &Path) -> Result<Option<Self>> {
        let files = entries(folder)?;
        let id = files.iter().find_map(|file| file.file_name()?.to_str()?.strip_prefix(MARKER));
        Ok(id.map(|id| Self(id.to_owned())))
    }

    fn marker(&self, folder: &Path) -> PathBuf {
        folder.join(format!("{MARKER}{}", self.0))
    }

    pub(super) fn mark(&self, folder: &Path) -> Result<()> {
        File::create(self.marker(folder)).map(drop).at_path(folder)
    }

    pub(crate) fn owns(&self, folder: &Path) -> bool {
        self.marker(folder).exists()
    }

    fn partial_prefix(&self) -> String {
        format!("{PARTIAL}{}-", self.0)
    }

    /// It goes when it is dropped, or else at the next start.
    pub(super) fn partial_folder_in(&self, parent: &Path) -> Result<tempfile::TempDir> {
        ensure(parent)?;
        tempfile::Builder::new().prefix(&self.partial_prefix()).tempdir_in(parent).at_path(parent)
    }

    /// Removes a folder if it is this home's or empty, and refuses any other. The marker goes last, so an
    /// interrupted removal can be finished.
    pub(super) fn remove(&self, folder: &Path) -> Result<()> {
        if self.owns(folder) {
            let marker = self.marker(folder);
            for file in entries(folder)?.iter().filter(|file| **file != marker).chain([&marker]) {
                ignoring_missing(fs::remove_file(file)).at_path(file)?;
            }
        }
        match ignoring_missing(fs::remove_dir(folder)) {
            Err(error) if error.kind() == ErrorKind::DirectoryNotEmpty => {
                bail!(
                    StorageFailed,
                    "{} is in the way, and this home did not make it; move it elsewhere",
                    folder.display()
                )
            }
            result => result.at_path(folder),
        }
    }

    /// Removes the copies that a crash left unfinished in `parent`.
    pub(crate) fn remove_partial(&self, parent: &Path) -> Result<()> {
        let prefix = self.partial_prefix();
        for path in entries(parent)? {
            if path.file_name().is_some_and(|name| name.to_string_lossy().starts_with(&prefix)) {
                fs::remove_dir_all(&path).at_path(&path)?;
            }
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_folder_that_cannot_be_listed_is_not_taken_for_empty() {
        let parent = tempfile::tempdir().unwrap();
        let folder = parent.path().join("loop");
        assert_eq!(entries(&folder), Ok(Vec::new()));
        std::os::unix::fs::symlink(&folder, &folder).unwrap();
        assert_eq!(entries(&folder).unwrap_err().code, Code::StorageFailed);
    }

    #[test]
    fn a_lack_of_handles_is_not_damage() {
        for (cause, code) in
            [(Errno::MFILE, Code::StorageFailed), (Errno::NOENT, Code::Damaged), (Errno::IO, Code::Damaged)]
        {
            assert_eq!(read_failure(Path::new("1-1.seg"), cause.into()).code, code);
        }
    }
}
