//! Verified copies of a generation, which share no inode with their original.

use std::fs::{self, File};
use std::path::Path;

use fs_extra::error::ErrorKind;
use fs_extra::file::{CopyOptions, copy};

use super::engines::Engines;
use super::folder;
use super::manifest::{Contents, FileEntry, MANIFEST, Manifest};
use super::opensearch::Backup;
use super::sealed;
use crate::model::{AtPath, Cancel, GenerationName, Result};

/// A file to put into a copy.
struct FileToCopy<'a> {
    file: &'a FileEntry,
    /// A backup that holds the same file, to link it from.
    shared_with: Option<&'a Path>,
    from: &'a Path,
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
        let shared = backup.join(&self.file.name);
        let is_whole = shared.metadata().is_ok_and(|found| found.len() == self.file.bytes);
        is_whole && fs::hard_link(shared, target).is_ok()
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
    /// Copies a generation to `to`, beside the `extra` file. What the backup in `earlier` already holds is shared
    /// with it, so a small load costs a small backup.
    pub(crate) fn back_up(
        &self,
        name: &GenerationName,
        to: &Path,
        earlier: Option<&Path>,
        extra: (&str, Vec<u8>),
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
            Contents::OpenSearch(description) => Backup::plan(&self.clusters, description, &manifest.files, sibling)?,
        };
        let Some(backup) = backup else { return self.copy(&manifest, &files, to, vec![extra], cancel) };
        for log in &backup.logs {
            if !manifest.files.contains(log) {
                files.push(FileToCopy { file: log, shared_with: sibling, from: sibling.unwrap_or(from) });
            }
        }
        self.clusters.cancel_removal(to)?;
        Backup::release(&self.clusters, to)?;
        self.copy(&manifest, &files, to, vec![extra, backup.as_file()], cancel)?;
        backup.take(&self.clusters, cancel)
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
    fn copy(
        &self,
        manifest: &Manifest,
        files: &[FileToCopy],
        to: &Path,
        extras: Vec<(&str, Vec<u8>)>,
        cancel: &Cancel,
    ) -> Result<()> {
        let owner = &self.clusters.owner;
        let parent = to.parent().unwrap_or(to);
        folder::ensure(parent)?;
        // `to` appears only when it is whole; until then, dropping `partial` removes everything.
        let mut partial =
            tempfile::Builder::new().prefix(&owner.partial_prefix()).tempdir_in(parent).at_path(parent)?;
        owner.mark(partial.path())?;
        for file in files {
            cancel.check()?;
            file.place_in(partial.path())?;
        }
        folder::write_new(&partial.path().join(MANIFEST), &sealed::to_bytes(manifest))?;
        for (name, contents) in extras {
            folder::write_new(&partial.path().join(name), &contents)?;
        }
        folder::sync(partial.path())?;
        owner.remove(to)?;
        fs::rename(partial.path(), to).at_path(to)?;
        partial.disable_cleanup(true);
        folder::sync(parent)
    }
}
