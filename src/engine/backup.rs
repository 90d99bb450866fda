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
        let Self { file, shared_with, from } = self;
        let target = folder.join(&file.name);
        let linked = shared_with.map(|earlier| earlier.join(&file.name)).is_some_and(|same| {
            same.metadata().is_ok_and(|found| found.len() == file.bytes) && fs::hard_link(same, &target).is_ok()
        });
        if linked {
            return Ok(());
        }
        // fs_extra's own message leaves out the cause.
        let cause = |error: fs_extra::error::Error| {
            if let ErrorKind::Io(cause) = &error.kind { cause.to_string() } else { error.to_string() }
        };
        copy(from.join(&file.name), &target, &CopyOptions::new()).map_err(cause).at_path(&target)?;
        File::open(&target).and_then(|copy| copy.sync_all()).at_path(&target)?;
        file.verify(folder)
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
        let (manifest, known) = (Manifest::read(from)?, earlier.and_then(|folder| Manifest::read(folder).ok()));
        let is_known = |file| known.as_ref().is_some_and(|known| known.files.contains(file));
        let wanted = |file| FileToCopy { file, shared_with: earlier.filter(|_| is_known(file)), from };
        let mut files: Vec<_> = manifest.files.iter().map(wanted).collect();
        let earlier = earlier.filter(|earlier| earlier.parent() == to.parent());
        let backup = match &manifest.contents {
            Contents::Embedded { .. } => None,
            Contents::OpenSearch(description) => Backup::plan(&self.clusters, (description, &manifest.files), earlier)?,
        };
        let Some(backup) = backup else { return self.copy(&manifest, &files, to, vec![extra], cancel) };
        let carried = backup.logs.iter().filter(|log| !manifest.files.contains(log));
        files.extend(carried.map(|file| FileToCopy { file, shared_with: earlier, from: earlier.unwrap_or(from) }));
        self.clusters.cancel_removal(to)?;
        Backup::release(&self.clusters, to)?;
        self.copy(&manifest, &files, to, vec![extra, backup.as_file()], cancel)?;
        backup.take(&self.clusters, cancel)
    }

    /// Replaces a generation, which may be damaged or missing, with a copy of its backup.
    pub(crate) fn restore(&self, backup: &Path, name: &GenerationName) -> Result<()> {
        let (to, manifest) = (self.folder(name), Manifest::read(backup)?);
        self.mark_as_own(&to)?;
        let files: Vec<_> =
            manifest.files.iter().map(|file| FileToCopy { file, shared_with: None, from: backup }).collect();
        self.copy(&manifest, &files, &to, Vec::new(), &Cancel::default())?;
        match &manifest.contents {
            Contents::Embedded { .. } => Ok(()),
            Contents::OpenSearch(description) => Backup::restore(&self.clusters, backup, description, &to),
        }
    }

    fn copy(
        &self,
        manifest: &Manifest,
        files: &[FileToCopy],
        to: &Path,
        extras: Vec<(&str, Vec<u8>)>,
        cancel: &Cancel,
    ) -> Result<()> {
        let (owner, parent) = (&self.clusters.owner, to.parent().unwrap_or(to));
        folder::ensure(parent)?;
        // `to` appears only when it is whole; until then, dropping `partial` removes everything.
        let mut partial =
            tempfile::Builder::new().prefix(&owner.partial_prefix()).tempdir_in(parent).at_path(parent)?;
        owner.mark(partial.path())?;
        files.iter().try_for_each(|file| cancel.check().and_then(|()| file.place_in(partial.path())))?;
        for (name, contents) in [(MANIFEST, sealed::to_bytes(manifest))].into_iter().chain(extras) {
            folder::write_new(&partial.path().join(name), &contents)?;
        }
        folder::sync(partial.path())?;
        owner.remove(to)?;
        fs::rename(partial.path(), to).at_path(to)?;
        partial.disable_cleanup(true);
        folder::sync(parent)
    }
}
