//! Makes, verifies, mends and removes the backups in a bucket.

use super::backup::{BackupDescription, BucketBackup, ObjectSizes, StoredFile};
use crate::engine::copies::{Role, SoundFiles, StoredCopy};
use crate::engine::engines::Engines;
use crate::engine::manifest::{Contents, FileEntry, Manifest};
use crate::engine::opensearch::Backup;
use crate::engine::sealed;
use crate::engine::transfers::each_in_parallel;
use crate::model::{BucketPath, Cancel, Code, GenerationName, Location, Result};

/// Only such backups can name each other's objects.
fn share_a_staging_folder(a: &BucketPath, b: &BucketPath) -> bool {
    a.split().0 == b.split().0
}

impl BucketBackup {
    fn whole_files(&self) -> Result<Vec<&StoredFile>> {
        let mut whole = Vec::new();
        let mut sizes = ObjectSizes::default();
        for file in &self.description.files {
            if self.has_whole(file, &mut sizes)? {
                whole.push(file);
            }
        }
        Ok(whole)
    }

    fn verify_file(&self, file: &StoredFile, sound: &mut SoundFiles) -> Result<()> {
        let object = self.object_of(file);
        if !self.has_whole(file, &mut sound.object_sizes)? {
            bail!(Damaged, "{object} is missing or cut short");
        }
        if let Some(read) = &mut sound.objects
            && !read.contains(&object)
        {
            self.download(&file.entry)?;
            read.insert(object);
        }
        Ok(())
    }
}

impl Engines {
    /// Uploads what the `earlier` backup does not hold.
    pub(in crate::engine) fn back_up_to_bucket(
        &self,
        name: &GenerationName,
        to: &BucketPath,
        earlier: Option<&BucketPath>,
        (beside_name, beside): (&str, Vec<u8>),
        cancel: &Cancel,
    ) -> Result<()> {
        let from = self.folder(name);
        let manifest = Manifest::read(&from)?;
        let earlier = match earlier {
            Some(earlier) if share_a_staging_folder(earlier, to) => BucketBackup::read_if_sound(earlier)?,
            _ => None,
        };
        let inherited = match &earlier {
            Some(earlier) => earlier.whole_files()?,
            None => Vec::new(),
        };

        let mut snapshot = None;
        if let Contents::OpenSearch(index) = &manifest.contents {
            // A snapshot can be continued only with all the logs since.
            let mut to_continue = None;
            if let Some(BucketBackup { description, .. }) = &earlier
                && description.files.len() == inherited.len()
                && let Some(earlier_snapshot) = &description.snapshot
            {
                to_continue = Some((description.manifest.clone(), earlier_snapshot.clone()));
            }
            snapshot = Backup::plan(&self.clusters, index, &manifest.files, to_continue)?;
        }
        let mut entries: Vec<&FileEntry> = manifest.files.iter().collect();
        if let Some(snapshot) = &snapshot {
            entries.extend(snapshot.logs.iter().filter(|log| !manifest.files.contains(log)));
        }
        let mut files = Vec::new();
        let mut new_files = Vec::new();
        for entry in entries {
            let file = match inherited.iter().find(|file| file.entry == *entry) {
                Some(&file) => file.clone(),
                None => {
                    let file = StoredFile { entry: entry.clone(), first_in: name.clone() };
                    new_files.push(file.clone());
                    file
                }
            };
            files.push(file);
        }

        let beside = (beside_name.to_owned(), String::from_utf8_lossy(&beside).into_owned());
        let description = BackupDescription { owner: self.owner.clone(), manifest, snapshot, files, beside };
        let backup = BucketBackup { place: to.clone(), description };
        // It goes first and is removed last, so that no crash leaves an object that nothing accounts for.
        BucketBackup::description_at(to).put(sealed::to_bytes(&backup.description))?;
        each_in_parallel(&new_files, |file| {
            cancel.check()?;
            backup.upload(file, &from)
        })?;
        if let Some(snapshot) = &backup.description.snapshot {
            snapshot.take(&self.clusters, cancel)?;
        }
        Ok(())
    }

    pub(in crate::engine) fn verify_in_bucket(
        &self,
        copy: &StoredCopy,
        place: &BucketPath,
        sound: &mut SoundFiles,
    ) -> Result<()> {
        let backup = BucketBackup::read(place)?;
        copy.check_is_its(&backup.description.manifest)?;
        for file in &backup.description.files {
            backup.verify_file(file, sound)?;
        }
        if let Some(snapshot) = &backup.description.snapshot {
            snapshot.verify_snapshot(&self.clusters)?;
        }
        Ok(())
    }

    /// From the generation's index, which the caller has verified. `others` are the dataset's other copies.
    pub(in crate::engine) fn mend_in_bucket(
        &self,
        name: &GenerationName,
        place: &BucketPath,
        others: &[StoredCopy],
        beside: (&str, Vec<u8>),
        sound: &mut SoundFiles,
    ) -> Result<()> {
        match BucketBackup::read_if_sound(place)?
            .filter(|backup| backup.description.manifest.generation.as_ref().is_none_or(|its| its == name))
        {
            Some(backup) if backup.description.snapshot.is_none() => {
                for file in &backup.description.files {
                    match backup.verify_file(file, sound) {
                        Err(error) if error.code == Code::Damaged => backup.upload(file, &self.folder(name))?,
                        verified => verified?,
                    }
                }
            }
            found => {
                if found.is_some() {
                    self.remove_from_bucket(place, others)?;
                }
                self.back_up_to_bucket(name, place, None, beside, &Cancel::default())?;
            }
        }
        sound.object_sizes = ObjectSizes::default();
        Ok(())
    }

    /// Removes a backup of this home's, but not what the copies `in_use` share with it.
    ///
    /// A later backup shares only what it inherits from one of those. So this is harmless however late it comes.
    pub(crate) fn remove_from_bucket(&self, place: &BucketPath, in_use: &[StoredCopy]) -> Result<()> {
        let Some(backup) = BucketBackup::read_if_sound(place)? else {
            return BucketBackup::description_at(place).delete();
        };
        if backup.description.owner != self.owner {
            bail!(StorageFailed, "{place} was made by another home, so it is not removed");
        }
        let mut files: Vec<&StoredFile> = backup.description.files.iter().collect();
        let mut snapshot = backup.description.snapshot.as_ref();
        for copy in in_use.iter().filter(|copy| copy.role == Role::Backup) {
            let Location::Bucket(other) = &copy.location else { continue };
            if share_a_staging_folder(other, place) && other != place {
                let other = BucketBackup::read(other)?.description;
                files.retain(|file| !other.files.contains(file));
                if let (Some(ours), Some(theirs)) = (snapshot, &other.snapshot)
                    && theirs.has_snapshot_of(ours)
                {
                    snapshot = None;
                }
            }
        }
        if let Some(snapshot) = snapshot {
            snapshot.delete_snapshot(&self.clusters)?;
        }
        each_in_parallel(&files, |file| backup.object_of(file).delete())?;
        BucketBackup::description_at(place).delete()
    }
}
