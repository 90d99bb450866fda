//! A follower's copies of generations. It writes nothing to a staging folder or to a cluster.

use std::collections::BTreeMap;
use std::path::PathBuf;

use super::backup::FileToCopy;
use super::bucket::BucketBackup;
use super::copies::StoredCopy;
use super::engines::Engines;
use super::folder;
use super::manifest::{Contents, FileEntry, Manifest};
use super::transfers::each_in_parallel;
use crate::model::{AtPath, Cancel, GenerationName, Location, Result};

/// An empty file in a fetched folder, which shows that it is not the only copy.
const FETCHED: &str = ".fetched";

/// Gives a file's contents, once they are known to be sound.
type Download<'a> = Box<dyn Fn(&FileEntry) -> Result<Vec<u8>> + Sync + 'a>;

fn open(backup: &Location) -> Result<(Manifest, Download<'_>)> {
    match backup {
        Location::Disk(folder) => Ok((Manifest::read(folder)?, Box::new(|file| file.read_verified(folder)))),
        Location::Bucket(place) => {
            let stored = BucketBackup::read(place)?;
            Ok((stored.description.manifest.clone(), Box::new(move |file| stored.download(file).map(Vec::from))))
        }
    }
}

impl Engines {
    /// What was downloaded outlives a fetch that fails, since the next generation will share most of it.
    fn downloads(&self) -> PathBuf {
        self.indexes.join(".downloads")
    }

    /// For each file that the dataset's generations have here, by its name and checksum, a folder that holds it.
    fn files_beside(&self, name: &GenerationName) -> Result<BTreeMap<(String, u64), PathBuf>> {
        let mut files = BTreeMap::new();
        for other in Location::Disk(self.indexes.clone()).generations()? {
            let folder = self.folder(&other);
            if other.dataset == name.dataset
                && let Ok(manifest) = Manifest::read(&folder)
            {
                // A crash may have left the folder half removed.
                let whole = manifest.files.into_iter().filter(|file| file.is_whole_in(&folder));
                files.extend(whole.map(|file| ((file.name, file.checksum), folder.clone())));
            }
        }
        Ok(files)
    }

    /// Makes the generation's folder from its backup, reading only the files that are not here yet.
    pub(crate) fn fetch(&self, backup: &StoredCopy) -> Result<()> {
        let name = &backup.generation;
        let (manifest, download) = open(&backup.location)?;
        backup.check_is_its(&manifest)?;
        let here = self.files_beside(name)?;
        let downloads = self.downloads().join(name.dataset.as_str());
        let holder = |file: &FileEntry| here.get(&(file.name.clone(), file.checksum));

        folder::ensure(&downloads)?;
        // The newest files come first, since the leader removes them soonest.
        let missing: Vec<&FileEntry> = manifest.files.iter().rev().filter(|file| holder(file).is_none()).collect();
        each_in_parallel(&missing, |file| {
            // An earlier fetch may have downloaded it.
            if file.verify(&downloads).is_ok() {
                return Ok(());
            }
            folder::write_new(&downloads.join(&file.name), &download(file)?)
        })?;

        let mut files = Vec::new();
        for file in &manifest.files {
            let from = holder(file).unwrap_or(&downloads);
            files.push(FileToCopy { file, shared_with: Some(from), from });
        }
        self.copy(&manifest, &files, &self.folder(name), vec![(FETCHED, Vec::new())], &Cancel::default())?;
        if let Contents::OpenSearch(description) = &manifest.contents {
            // Once promoted, this node is the one to remove the index.
            self.clusters.claim(&self.folder(name), &description.address)?;
        }
        Ok(())
    }

    pub(crate) fn was_fetched(&self, name: &GenerationName) -> bool {
        self.folder(name).join(FETCHED).exists()
    }

    /// Removes this node's folder at one stroke, and leaves alone what it stands for in a cluster.
    pub(crate) fn discard(&self, name: &GenerationName) -> Result<()> {
        let folder = self.folder(name);
        let bin = self.owner.partial_folder_in(&self.indexes)?;
        folder::ignoring_missing(std::fs::rename(&folder, bin.path().join(name.to_string()))).at_path(&folder)
    }

    pub(crate) fn discard_downloads(&self) -> Result<()> {
        folder::ignoring_missing(std::fs::remove_dir_all(self.downloads())).at_path(&self.downloads())?;
        self.owner.remove_partial(&self.indexes)
    }
}
