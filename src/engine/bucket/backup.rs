//! One backup in a bucket: `backups/KEY-JOB.json`, and the objects under `files/` that it names.
//!
//! A bucket has no hard links. So a file is stored under the backup that first had it, and later ones name it there.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::path::Path;

use bytes::Bytes;
use serde::{Deserialize, Serialize};

use crate::engine::folder::{self, Owner};
use crate::engine::manifest::{FileEntry, MANIFEST, Manifest};
use crate::engine::opensearch::Backup;
use crate::engine::sealed;
use crate::model::{BucketPath, Code, GenerationName, Result};

const BACKUPS: &str = "backups";

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub(in crate::engine) struct StoredFile {
    pub entry: FileEntry,
    /// The generation whose backup uploaded it.
    pub first_in: GenerationName,
}

impl StoredFile {
    /// With the checksum in it, a late write from an earlier attempt cannot replace other contents.
    fn object_name(&self) -> String {
        format!("{:016x}.{}", self.entry.checksum, self.entry.name)
    }
}

#[derive(Serialize, Deserialize)]
pub(in crate::engine) struct BackupDescription {
    pub owner: Owner,
    pub manifest: Manifest,
    pub snapshot: Option<Backup>,
    pub files: Vec<StoredFile>,
    /// The name and the text of the file that a backup has beside the generation's own.
    pub beside: (String, String),
}

pub(in crate::engine) struct BucketBackup {
    /// `STAGING/KEY-JOB`, which is no object itself.
    pub place: BucketPath,
    pub description: BackupDescription,
}

/// The listings that one pass has made.
#[derive(Default)]
pub(in crate::engine) struct ObjectSizes(BTreeMap<BucketPath, BTreeMap<String, u64>>);

impl BucketBackup {
    pub(in crate::engine) fn description_at(place: &BucketPath) -> BucketPath {
        let (staging, name) = place.split();
        staging.join(BACKUPS).join(format_args!("{name}.json"))
    }

    pub(in crate::engine) fn all_in(staging: &BucketPath) -> Result<Vec<GenerationName>> {
        let names = staging.join(BACKUPS).sizes()?.into_keys();
        Ok(names.filter_map(|name| name.strip_suffix(".json")?.parse().ok()).collect())
    }

    pub(in crate::engine) fn read(place: &BucketPath) -> Result<Self> {
        let object = Self::description_at(place);
        Ok(Self { place: place.clone(), description: sealed::from_bytes(&object.read()?, &object)? })
    }

    /// `None` if it is missing or damaged.
    pub(in crate::engine) fn read_if_sound(place: &BucketPath) -> Result<Option<Self>> {
        match Self::read(place) {
            Err(error) if error.code == Code::Damaged => Ok(None),
            read => read.map(Some),
        }
    }

    fn folder_of(&self, file: &StoredFile) -> BucketPath {
        self.place.split().0.join("files").join(&file.first_in)
    }

    pub(super) fn object_of(&self, file: &StoredFile) -> BucketPath {
        self.folder_of(file).join(file.object_name())
    }

    /// Whether the object is there at its full length.
    pub(super) fn has_whole(&self, file: &StoredFile, sizes: &mut ObjectSizes) -> Result<bool> {
        let listing = match sizes.0.entry(self.folder_of(file)) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(unknown) => {
                let listing = unknown.key().sizes()?;
                unknown.insert(listing)
            }
        };
        Ok(listing.get(&file.object_name()) == Some(&file.entry.bytes))
    }

    /// Its contents, once they are known to be sound.
    pub(in crate::engine) fn download(&self, entry: &FileEntry) -> Result<Bytes> {
        let Some(file) = self.description.files.iter().find(|file| file.entry == *entry) else {
            bail!(Damaged, "{} lacks {}", self.place, entry.name);
        };
        let object = self.object_of(file);
        let contents = object.read()?;
        entry.verify_contents(&contents, &object)?;
        Ok(contents)
    }

    /// The store holds what arrives to the request's own checksum, so nothing is read back.
    pub(super) fn upload(&self, file: &StoredFile, from: &Path) -> Result<()> {
        self.object_of(file).put(file.entry.read_verified(from)?)
    }

    /// Writes it into an empty folder, as a backup on a disk would be.
    pub(in crate::engine) fn download_into(&self, folder: &Path) -> Result<()> {
        let BackupDescription { owner, manifest, snapshot, files, beside } = &self.description;
        owner.mark(folder)?;
        for StoredFile { entry, .. } in files {
            folder::write_new(&folder.join(&entry.name), &self.download(entry)?)?;
        }
        if let Some((name, contents)) = snapshot.as_ref().map(Backup::as_file) {
            folder::write_new(&folder.join(name), &contents)?;
        }
        folder::write_new(&folder.join(&beside.0), beside.1.as_bytes())?;
        folder::write_new(&folder.join(MANIFEST), &sealed::to_bytes(manifest))
    }
}
