//! Verifies a generation's index or backup, and mends it file by file from any sound copy of each file.

use std::fs::{self, File};
use std::io::Read;
use std::path::Path;

use super::bucket::BucketBackup;
use super::copies::{Role, SoundFiles, StoredCopy};
use super::engines::Engines;
use super::folder;
use super::manifest::{Contents, FileEntry, MANIFEST};
use super::opensearch::Backup;
use super::sealed;
use crate::model::{AtPath, Code, Location, Result};

/// Where a sound copy of a file is.
enum Source<'a> {
    /// A folder in the target's own role. A backup never shares a file with an index.
    Linkable(&'a Path),
    Folder(&'a Path),
    Bucket(&'a BucketBackup),
}

impl Source<'_> {
    fn put_into(&self, folder: &Path, file: &FileEntry) -> Result<()> {
        let to = folder.join(&file.name);
        match self {
            Self::Linkable(from) if fs::hard_link(from.join(&file.name), &to).is_ok() => Ok(()),
            Self::Linkable(from) | Self::Folder(from) => {
                let from = from.join(&file.name);
                write_over(&to, File::open(&from).at_path(&from)?)
            }
            Self::Bucket(backup) => write_over(&to, &backup.download(file)?[..]),
        }
    }
}

/// A damaged file is written over in place. That also mends its other hard links, and whoever has it open.
fn write_over(path: &Path, mut sound: impl Read) -> Result<()> {
    let mut damaged = File::options().write(true).create(true).truncate(false).open(path).at_path(path)?;
    let length = std::io::copy(&mut sound, &mut damaged).at_path(path)?;
    damaged.set_len(length).at_path(path)?;
    damaged.sync_all().at_path(path)
}

impl Engines {
    /// `Damaged` is a finding. Any other error means that nothing is known.
    pub(crate) fn verify(&self, copy: &StoredCopy, sound: &mut SoundFiles) -> Result<()> {
        let folder = match &copy.location {
            Location::Disk(folder) => folder,
            Location::Bucket(place) => return self.verify_in_bucket(copy, place, sound),
        };
        let manifest = copy.manifest()?;
        for file in &manifest.files {
            sound.verify(file, folder)?;
        }
        match (manifest.contents, copy.role) {
            (Contents::OpenSearch(description), Role::Index) => {
                self.clusters.check_is_whole(&description.address.index)?;
                description.verify(&self.clusters)
            }
            (Contents::OpenSearch(_), Role::Backup) if Backup::is_in(folder) => Backup::verify(&self.clusters, folder),
            _ => Ok(()),
        }
    }

    /// Mends `target` from `copies`, which are those of its dataset. Changes nothing unless every file can be found.
    ///
    /// `beside` is the file that a backup has beside the generation's own.
    pub(crate) fn mend(
        &self,
        target: &StoredCopy,
        copies: &[StoredCopy],
        beside: (&str, Vec<u8>),
        sound: &mut SoundFiles,
    ) -> Result<()> {
        let twin = copies.iter().find(|copy| copy.generation == target.generation && copy.role != target.role);
        let folder = match &target.location {
            Location::Disk(folder) => folder,
            Location::Bucket(place) => {
                if let Some(index) = twin {
                    self.verify(index, sound)?;
                }
                return self.mend_in_bucket(&target.generation, place, copies, beside, sound);
            }
        };
        let manifest = match (target.manifest(), twin) {
            (Err(error), Some(twin)) if error.code == Code::Damaged => twin.manifest()?,
            (manifest, _) => manifest?,
        };
        if matches!(manifest.contents, Contents::OpenSearch(_)) {
            return self.copy_whole(target, twin, beside, sound);
        }
        let in_bucket = match twin.map(|twin| &twin.location) {
            Some(Location::Bucket(place)) => BucketBackup::read(place),
            _ => Err(fault!(Damaged, "no index or backup has a sound copy")),
        };
        let mut replacements = Vec::new();
        for file in &manifest.files {
            if !sound.is_sound(file, folder)? {
                let source = match (find_on_disk(file, target, copies, sound)?, &in_bucket) {
                    (Some(source), _) => source,
                    (None, Ok(backup)) => Source::Bucket(backup),
                    (None, Err(cause)) => return Err(cause.clone().at(&file.name)),
                };
                replacements.push((file, source));
            }
        }
        folder::ensure(folder)?;
        self.owner.mark(folder)?;
        for (file, source) in replacements {
            source.put_into(folder, file)?;
        }
        if target.role == Role::Backup {
            let (name, contents) = beside;
            folder::write_new(&folder.join(name), &contents)?;
        }
        if target.manifest().is_err() {
            folder::write_new(&folder.join(MANIFEST), &sealed::to_bytes(&manifest))?;
        }
        folder::sync(folder)
    }

    /// For a generation in a cluster, whose rows are in no folder.
    fn copy_whole(
        &self,
        target: &StoredCopy,
        twin: Option<&StoredCopy>,
        beside: (&str, Vec<u8>),
        sound: &mut SoundFiles,
    ) -> Result<()> {
        let Some(twin) = twin else { bail!(Damaged, "it has no backup") };
        match target.role {
            Role::Index => self.restore(&self.backup_on_disk(&twin.location)?.folder, &target.generation),
            Role::Backup => {
                self.verify(twin, sound)?;
                if let Some(folder) = target.location.on_disk() {
                    self.mark_as_own(folder)?;
                }
                self.back_up(&target.generation, &target.location, None, beside, &Default::default())
            }
        }
    }
}

/// A folder that has the file sound. One in the target's own role comes first, since the file can then be linked.
fn find_on_disk<'a>(
    file: &FileEntry,
    target: &StoredCopy,
    copies: &'a [StoredCopy],
    sound: &mut SoundFiles,
) -> Result<Option<Source<'a>>> {
    let mut others: Vec<&StoredCopy> = copies.iter().filter(|copy| *copy != target).collect();
    others.sort_by_key(|copy| copy.role != target.role);
    for copy in others {
        if let Location::Disk(folder) = &copy.location
            && sound.is_sound(file, folder)?
        {
            return Ok(Some(if copy.role == target.role { Source::Linkable(folder) } else { Source::Folder(folder) }));
        }
    }
    Ok(None)
}
