//! A generation's files with their checksums, and what its engine needs to open it.

use std::fmt::Display;
use std::path::Path;

use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64;

use super::folder;
use super::opensearch::Description;
use super::sealed;
use crate::model::{GenerationName, JobId, Result};

pub(super) const MANIFEST: &str = "manifest.json";

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct FileEntry {
    pub name: String,
    pub bytes: u64,
    /// XXH3, 64 bits.
    pub checksum: u64,
}

impl FileEntry {
    pub(super) fn of(name: String, contents: &[u8]) -> Self {
        Self { name, bytes: contents.len() as u64, checksum: xxh3_64(contents) }
    }

    /// Whether it is there at its full length.
    pub(super) fn is_whole_in(&self, folder: &Path) -> bool {
        folder.join(&self.name).metadata().is_ok_and(|found| found.len() == self.bytes)
    }

    pub(super) fn verify(&self, folder: &Path) -> Result<()> {
        let path = folder.join(&self.name);
        self.verify_checksum(folder::checksum(&path)?, path.display())
    }

    pub(super) fn verify_contents(&self, contents: &[u8], place: impl Display) -> Result<()> {
        self.verify_checksum(xxh3_64(contents), place)
    }

    pub(super) fn read_verified(&self, folder: &Path) -> Result<Vec<u8>> {
        let path = folder.join(&self.name);
        let contents = std::fs::read(&path).map_err(|cause| folder::read_failure(&path, cause))?;
        self.verify_contents(&contents, path.display())?;
        Ok(contents)
    }

    fn verify_checksum(&self, found: u64, place: impl Display) -> Result<()> {
        if found != self.checksum {
            bail!(Damaged, "{place} does not match its checksum");
        }
        Ok(())
    }
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum Contents {
    /// For each segment, the job that wrote it.
    Embedded {
        jobs: Vec<JobId>,
    },
    OpenSearch(Description),
}

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Manifest {
    /// Format 1 had none.
    pub generation: Option<GenerationName>,
    pub files: Vec<FileEntry>,
    pub contents: Contents,
}

impl Manifest {
    pub(super) fn read(folder: &Path) -> Result<Self> {
        sealed::read(&folder.join(MANIFEST))
    }

    /// Writes the manifest beside its files, which are synced already, and syncs the folder and its parent.
    pub(super) fn commit(&self, folder: &Path) -> Result<()> {
        folder::write_new(&folder.join(MANIFEST), &sealed::to_bytes(self))?;
        folder::sync(folder)?;
        if let Some(parent) = folder.parent() {
            folder::sync(parent)?;
        }
        Ok(())
    }
}
