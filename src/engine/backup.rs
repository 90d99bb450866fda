//! Verified copies of a generation, which share no inode with their original.

use std::fs::{self, File};
use std::path::{Path, PathBuf};

use fs_extra::error::ErrorKind;
use fs_extra::file::{CopyOptions, copy};
use tempfile::TempDir;

use super::bucket::BucketBackup;
use super::engines::Engines;
use super::folder;
use super::manifest::{Contents, FileEntry, MANIFEST, Manifest};
use super::opensearch::Backup;
use super::sealed;
use crate::model::{AtPath, Cancel, GenerationName, Location, Result};

pub(crate) struct BackupOnDisk {
    pub folder: PathBuf,
    _downloaded: Option<TempDir>,
}

/// A file to put into a copy.
pub(super) struct FileToCopy<'a> {
    pub file: &'a FileEntry,
    /// A folder that holds the same file, to link it from.
    pub shared_with: Option<&'a Path>,
    pub from: &'a Path,
}

impl FileToCopy<'_> {
    fn place_in(&self, folder: &Path) -> Result<()> {
        let target = folder.join(&self.file.name);
        if self.link_to(&target) {
            return Ok(());
        }
        let copied = copy(self.from.join(&self.file.name), &target, &CopyOptions::new());
        copied.map_err(cause_of).at_path(&target)?;
        File::open(&target).at_path(&target)?.sync_all().at_path(&target)?;
        self.file.verify(folder)
    }

    /// False if no backup holds the file at its full length, or it cannot be linked.
    fn link_to(&self, target: &Path) -> bool {
        let Some(backup) = self.shared_with else { return false };
        self.file.is_whole_in(backup) && fs::hard_link(backup.join(&self.file.name), target).is_ok()
    }
}

/// fs_extra's own message leaves out the cause.
fn cause_of(error: fs_extra::error::Error) -> String {
    match &error.kind {
        ErrorKind::Io(cause) => cause.to_string(),
        _ => error.to_string(),
    }
}

impl Engines {
    /// Copies a generation to `to`. What the backup in `earlier` already holds is shared with it, so a small load
    /// costs a small backup.
    ///
    /// `beside` is the name and the contents of the file that a backup has beside the generation's own.
    pub(crate) fn back_up(
        &self,
        name: &GenerationName,
        to: &Location,
        earlier: Option<&Location>,
        beside: (&str, Vec<u8>),
        cancel: &Cancel,
    ) -> Result<()> {
        match (to, earlier) {
            (Location::Disk(to), _) => {
                self.back_up_to_disk(name, to, earlier.and_then(Location::on_disk), beside, cancel)
            }
            (Location::Bucket(to), Some(Location::Bucket(earlier))) => {
                self.back_up_to_bucket(name, to, Some(earlier), beside, cancel)
            }
            (Location::Bucket(to), _) => self.back_up_to_bucket(name, to, None, beside, cancel),
        }
    }

    fn back_up_to_disk(
        &self,
        name: &GenerationName,
        to: &Path,
        earlier: Option<&Path>,
        beside: (&str, Vec<u8>),
        cancel: &Cancel,
    ) -> Result<()> {
        let from = &self.folder(name);
        let manifest = Manifest::read(from)?;
        let earlier_files = match earlier.map(Manifest::read) {
            Some(Ok(earlier_manifest)) => earlier_manifest.files,
            _ => Vec::new(),
        };
        let mut files = Vec::new();
        for file in &manifest.files {
            let shared_with = if earlier_files.contains(file) { earlier } else { None };
            files.push(FileToCopy { file, shared_with, from });
        }

        // A snapshot is kept while a backup in the same parent folder names it, so only such backups share one.
        let sibling = earlier.filter(|earlier| earlier.parent() == to.parent());
        let backup = match &manifest.contents {
            Contents::Embedded { .. } => None,
            Contents::OpenSearch(description) => {
                let earlier =
                    sibling.and_then(|folder| Some((Manifest::read(folder).ok()?, Backup::read(folder).ok()?)));
                Backup::plan(&self.clusters, description, &manifest.files, earlier)?
            }
        };
        let Some(backup) = backup else { return self.copy(&manifest, &files, to, vec![beside], cancel) };
        for log in &backup.logs {
            if !manifest.files.contains(log) {
                files.push(FileToCopy { file: log, shared_with: sibling, from: sibling.unwrap_or(from) });
            }
        }
        self.clusters.cancel_removal(to)?;
        Backup::release(&self.clusters, to)?;
        self.copy(&manifest, &files, to, vec![beside, backup.as_file()], cancel)?;
        backup.take(&self.clusters, cancel)
    }

    /// The backup as a folder. One in a bucket is downloaded for as long as the result lives.
    pub(crate) fn backup_on_disk(&self, backup: &Location) -> Result<BackupOnDisk> {
        match backup {
            Location::Disk(folder) => Ok(BackupOnDisk { folder: folder.clone(), _downloaded: None }),
            Location::Bucket(place) => {
                let backup = BucketBackup::read(place)?;
                let downloaded = backup.description.owner.partial_folder_in(&self.indexes)?;
                backup.download_into(downloaded.path())?;
                Ok(BackupOnDisk { folder: downloaded.path().to_owned(), _downloaded: Some(downloaded) })
            }
        }
    }

    /// Replaces a generation, which may be damaged or missing, with a copy of its backup.
    pub(crate) fn restore(&self, backup: &Path, name: &GenerationName) -> Result<()> {
        let to = self.folder(name);
        let manifest = Manifest::read(backup)?;
        self.mark_as_own(&to)?;
        let files: Vec<_> =
            manifest.files.iter().map(|file| FileToCopy { file, shared_with: None, from: backup }).collect();
        self.copy(&manifest, &files, &to, Vec::new(), &Cancel::default())?;
        match &manifest.contents {
            Contents::Embedded { .. } => Ok(()),
            Contents::OpenSearch(description) => Backup::restore(&self.clusters, backup, description, &to),
        }
    }

    /// Replaces the folder `to` with the files, the manifest and the `extras`, each a name and its contents.
    pub(super) fn copy(
        &self,
        manifest: &Manifest,
        files: &[FileToCopy],
        to: &Path,
        extras: Vec<(&str, Vec<u8>)>,
        cancel: &Cancel,
    ) -> Result<()> {
        let parent = to.parent().unwrap_or(to);
        // `to` appears only when it is whole; until then, dropping `partial` removes everything.
        let mut partial = self.owner.partial_folder_in(parent)?;
        self.owner.mark(partial.path())?;
        for file in files {
            cancel.check()?;
            file.place_in(partial.path())?;
        }
        folder::write_new(&partial.path().join(MANIFEST), &sealed::to_bytes(manifest))?;
        for (name, contents) in extras {
            folder::write_new(&partial.path().join(name), &contents)?;
        }
        folder::sync(partial.path())?;
        self.owner.remove(to)?;
        fs::rename(partial.path(), to).at_path(to)?;
        partial.disable_cleanup(true);
        folder::sync(parent)
    }
}
