//! The two copies of a generation, and what one pass over them has found sound.

use std::collections::BTreeSet;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use super::bucket::{BucketBackup, ObjectSizes};
use super::folder;
use super::manifest::{FileEntry, MANIFEST, Manifest};
use crate::model::{BucketPath, Code, GenerationName, Location, Result};

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Role {
    Index,
    Backup,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct StoredCopy {
    pub generation: GenerationName,
    pub role: Role,
    /// Only a backup can be in a bucket.
    pub location: Location,
}

impl StoredCopy {
    pub(super) fn manifest(&self) -> Result<Manifest> {
        let manifest = match &self.location {
            Location::Disk(folder) => Manifest::read(folder)?,
            Location::Bucket(place) => BucketBackup::read(place)?.description.manifest,
        };
        self.check_is_its(&manifest)?;
        Ok(manifest)
    }

    pub(super) fn check_is_its(&self, manifest: &Manifest) -> Result<()> {
        if let Some(other) = &manifest.generation
            && *other != self.generation
        {
            bail!(Damaged, "{} is the manifest of {other}", self.location.join(MANIFEST));
        }
        Ok(())
    }
}

/// Generations share most of their files, which are then read once.
///
/// Downloads cost money, so by default an object in a bucket counts as sound if it has its length.
#[derive(Default)]
pub(crate) struct SoundFiles {
    files: BTreeSet<FileIdentity>,
    pub(super) object_sizes: ObjectSizes,
    /// `None` if objects are not read.
    pub(super) objects: Option<BTreeSet<BucketPath>>,
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct FileIdentity {
    device: u64,
    inode: u64,
    checksum: u64,
}

impl SoundFiles {
    pub(crate) fn reading_objects() -> Self {
        Self { objects: Some(BTreeSet::new()), ..Self::default() }
    }

    pub(super) fn verify(&mut self, file: &FileEntry, folder: &Path) -> Result<()> {
        let path = folder.join(&file.name);
        let metadata = path.metadata().map_err(|cause| folder::read_failure(&path, cause))?;
        let identity = FileIdentity { device: metadata.dev(), inode: metadata.ino(), checksum: file.checksum };
        if !self.files.contains(&identity) {
            file.verify(folder)?;
            self.files.insert(identity);
        }
        Ok(())
    }

    pub(super) fn is_sound(&mut self, file: &FileEntry, folder: &Path) -> Result<bool> {
        match self.verify(file, folder) {
            Ok(()) => Ok(true),
            Err(error) if error.code == Code::Damaged => Ok(false),
            Err(error) => Err(error),
        }
    }
}
