//! What is done alike with files on a disk and objects in a bucket.

use super::bucket::BucketBackup;
use super::folder::{self, Owner};
use crate::model::{AtPath, GenerationName, Location, Result};

impl Location {
    /// A file that should be there, so its absence is `Damaged`.
    pub(crate) fn read(&self) -> Result<Vec<u8>> {
        match self {
            Self::Disk(path) => std::fs::read(path).map_err(|cause| folder::read_failure(path, cause)),
            Self::Bucket(path) => path.read().map(Vec::from),
        }
    }

    /// What a folder holds: nothing if there is no such folder, and an error if it cannot be listed.
    pub(crate) fn names(&self) -> Result<Vec<String>> {
        match self {
            Self::Disk(path) => {
                let entries = folder::entries(path)?;
                Ok(entries.iter().filter_map(|entry| Some(entry.file_name()?.to_str()?.to_owned())).collect())
            }
            Self::Bucket(path) => Ok(path.sizes()?.into_keys().collect()),
        }
    }

    /// It may be gone already.
    pub(crate) fn remove_file(&self) -> Result<()> {
        match self {
            Self::Disk(path) => folder::ignoring_missing(std::fs::remove_file(path)).at_path(path),
            Self::Bucket(path) => path.delete(),
        }
    }

    /// Those that have an index or a backup in this folder.
    pub(crate) fn generations(&self) -> Result<Vec<GenerationName>> {
        match self {
            Self::Disk(path) => {
                Ok(folder::entries(path)?.iter().filter_map(|path| folder::generation_in(path)).collect())
            }
            Self::Bucket(path) => BucketBackup::all_in(path),
        }
    }

    /// Whether an index or a backup is here, sound or not.
    pub(crate) fn holds_a_copy(&self) -> Result<bool> {
        match self {
            Self::Disk(path) => Ok(path.is_dir()),
            Self::Bucket(path) => Ok(BucketBackup::description_at(path).get()?.is_some()),
        }
    }

    /// Whether an index or a backup is here, and carries this home's mark.
    pub(crate) fn holds_a_copy_of(&self, home: &Owner) -> Result<bool> {
        match self {
            Self::Disk(path) => Ok(home.owns(path)),
            Self::Bucket(path) => {
                Ok(BucketBackup::read_if_sound(path)?.is_some_and(|backup| backup.description.owner == *home))
            }
        }
    }
}
