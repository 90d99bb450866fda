//! Verifies a generation's index or backup, and mends it file by file from any sound copy of each file.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use super::engines::Engines;
use super::folder;
use super::manifest::{Contents, FileEntry, MANIFEST, Manifest};
use super::opensearch::Backup;
use super::sealed;
use crate::model::{AtPath, Code, GenerationName, Result};

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Role {
    Index,
    Backup,
}

/// One of the two folders that hold a generation.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct StoredCopy {
    pub generation: GenerationName,
    pub role: Role,
    pub folder: PathBuf,
}

/// The files that one pass has found sound. Generations share most of theirs, which are then read once.
#[derive(Default)]
pub(crate) struct SoundFiles(BTreeSet<FileIdentity>);

#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct FileIdentity {
    device: u64,
    inode: u64,
    checksum: u64,
}

impl SoundFiles {
    fn verify(&mut self, file: &FileEntry, folder: &Path) -> Result<()> {
        let path = folder.join(&file.name);
        let metadata = path.metadata().map_err(|cause| folder::read_failure(&path, cause))?;
        let identity = FileIdentity { device: metadata.dev(), inode: metadata.ino(), checksum: file.checksum };
        if !self.0.contains(&identity) {
            file.verify(folder)?;
            self.0.insert(identity);
        }
        Ok(())
    }

    fn is_sound(&mut self, file: &FileEntry, folder: &Path) -> Result<bool> {
        match self.verify(file, folder) {
            Ok(()) => Ok(true),
            Err(error) if error.code == Code::Damaged => Ok(false),
            Err(error) => Err(error),
        }
    }
}

impl StoredCopy {
    fn manifest(&self) -> Result<Manifest> {
        let manifest = Manifest::read(&self.folder)?;
        if let Some(other) = &manifest.generation
            && *other != self.generation
        {
            bail!(Damaged, "{} is the manifest of {other}", self.folder.join(MANIFEST).display());
        }
        Ok(manifest)
    }

    /// A damaged file is written over in place. That also mends its other hard links, and whoever has it open.
    fn take_file(&self, file: &FileEntry, source: &Self) -> Result<()> {
        let from = source.folder.join(&file.name);
        let to = self.folder.join(&file.name);
        // A backup never shares a file with an index.
        if source.role == self.role && fs::hard_link(&from, &to).is_ok() {
            return Ok(());
        }
        let mut sound = File::open(&from).at_path(&from)?;
        let mut damaged = File::options().write(true).create(true).truncate(false).open(&to).at_path(&to)?;
        std::io::copy(&mut sound, &mut damaged).at_path(&to)?;
        damaged.set_len(file.bytes).at_path(&to)?;
        damaged.sync_all().at_path(&to)
    }
}

impl Engines {
    /// `Damaged` is a finding. Any other error means that nothing is known.
    pub(crate) fn verify(&self, copy: &StoredCopy, sound: &mut SoundFiles) -> Result<()> {
        let manifest = copy.manifest()?;
        for file in &manifest.files {
            sound.verify(file, &copy.folder)?;
        }
        match (manifest.contents, copy.role) {
            (Contents::OpenSearch(description), Role::Index) => {
                self.clusters.check_is_whole(&description.address.index)?;
                description.verify(&self.clusters)
            }
            (Contents::OpenSearch(_), Role::Backup) if Backup::is_in(&copy.folder) => {
                Backup::verify(&self.clusters, &copy.folder)
            }
            _ => Ok(()),
        }
    }

    /// Mends `target` from `copies`, which are those of its dataset. Changes nothing unless every file can be found.
    ///
    /// `beside_backup` is the file that a backup has beside the generation's own.
    pub(crate) fn mend(
        &self,
        target: &StoredCopy,
        copies: &[StoredCopy],
        beside_backup: (&str, Vec<u8>),
        sound: &mut SoundFiles,
    ) -> Result<()> {
        let twin = copies.iter().find(|copy| copy.generation == target.generation && copy.role != target.role);
        let manifest = match (target.manifest(), twin) {
            (Err(error), Some(twin)) if error.code == Code::Damaged => twin.manifest()?,
            (manifest, _) => manifest?,
        };
        if matches!(manifest.contents, Contents::OpenSearch(_)) {
            return self.copy_whole(target, twin, beside_backup, sound);
        }
        let mut replacements = Vec::new();
        for file in &manifest.files {
            if !sound.is_sound(file, &target.folder)? {
                replacements.push((file, find_source(file, target, copies, sound)?));
            }
        }
        folder::ensure(&target.folder)?;
        self.clusters.owner.mark(&target.folder)?;
        for (file, source) in replacements {
            target.take_file(file, source)?;
        }
        if target.role == Role::Backup {
            let (name, contents) = beside_backup;
            folder::write_new(&target.folder.join(name), &contents)?;
        }
        if target.manifest().is_err() {
            folder::write_new(&target.folder.join(MANIFEST), &sealed::to_bytes(&manifest))?;
        }
        folder::sync(&target.folder)
    }

    /// For a generation in a cluster, whose rows are in no folder.
    fn copy_whole(
        &self,
        target: &StoredCopy,
        twin: Option<&StoredCopy>,
        beside_backup: (&str, Vec<u8>),
        sound: &mut SoundFiles,
    ) -> Result<()> {
        let Some(twin) = twin else { bail!(Damaged, "it has no backup") };
        match target.role {
            Role::Index => self.restore(&twin.folder, &target.generation),
            Role::Backup => {
                self.verify(twin, sound)?;
                self.mark_as_own(&target.folder)?;
                self.back_up(&target.generation, &target.folder, None, beside_backup, &Default::default())
            }
        }
    }

    /// For a folder that the catalog names as this home's, whose mark damage may have taken.
    pub(crate) fn mark_as_own(&self, folder: &Path) -> Result<()> {
        if folder.is_dir() && !self.clusters.owner.owns(folder) {
            self.clusters.owner.mark(folder)?;
        }
        Ok(())
    }
}

/// A copy that has the file sound. One in the target's own role comes first, since the file can then be linked.
fn find_source<'a>(
    file: &FileEntry,
    target: &StoredCopy,
    copies: &'a [StoredCopy],
    sound: &mut SoundFiles,
) -> Result<&'a StoredCopy> {
    let mut others: Vec<&StoredCopy> = copies.iter().filter(|copy| *copy != target).collect();
    others.sort_by_key(|copy| copy.role != target.role);
    for copy in others {
        if sound.is_sound(file, &copy.folder)? {
            return Ok(copy);
        }
    }
    bail!(Damaged, "no index or backup has a sound copy of {}", file.name)
}
