//! Finds damaged indexes and backups, mends each from the other, and keeps the dataset's state true meanwhile.

use std::sync::Arc;

use super::GenerationStore;
use super::backups::RECORD;
use crate::catalog::{GenerationRecord, Status};
use crate::engine::{Engines, Generation, Role, SoundFiles, StoredCopy, sealed};
use crate::load::events::Event;
use crate::model::{Code, DatasetKey, Error, Location, Result};

/// Reads every byte of the copy. `Damaged` is a finding; any other error means that nothing is known.
pub(in crate::load) fn verify(engines: &Engines, copy: &StoredCopy, sound: &mut SoundFiles) -> Result<()> {
    engines.verify(copy, sound)?;
    if let (Role::Backup, Location::Disk(folder)) = (copy.role, &copy.location) {
        let path = folder.join(RECORD);
        let record: GenerationRecord = sealed::read(&path)?;
        if record.name != copy.generation {
            bail!(Damaged, "{} is the record of {}", path.display(), record.name);
        }
    }
    Ok(())
}

impl GenerationStore {
    /// Verifies the copy, and mends it if it is damaged.
    fn make_sound(&self, copy: &StoredCopy, sound: &mut SoundFiles) -> Result<()> {
        let (config, engines) = (self.live.config(), &self.live.engines);
        let verified = verify(engines, copy, sound);
        let _no_removal_meanwhile = self.changing_folders.lock();
        let generations = self.live.catalog.generations(&copy.generation.dataset);
        // It may have been retired while it was read.
        let Some(record) = generations.iter().find(|record| record.copies(&config).contains(copy)) else {
            return Ok(());
        };
        let damage = match verified {
            Ok(()) => return copy.location.on_disk().map_or(Ok(()), |folder| engines.mark_as_own(folder)),
            Err(damage) if damage.code == Code::Damaged => damage,
            Err(error) => return Err(error),
        };
        let copies: Vec<StoredCopy> = generations.iter().flat_map(|record| record.copies(&config)).collect();
        let mended = engines.mend(copy, &copies, (RECORD, sealed::to_bytes(record)), sound);
        let generation = &copy.generation;
        match (mended.and_then(|()| verify(engines, copy, sound)), copy.role) {
            (Ok(()), Role::Index) => tracing::warn!(%generation, %damage, "restored a damaged index"),
            (Ok(()), Role::Backup) => tracing::warn!(%generation, %damage, "made a damaged backup again"),
            (Err(cause), Role::Index) => bail!(
                Damaged,
                "generation {generation} is damaged ({damage}) and could not be restored ({cause}); roll back, or run a full load"
            ),
            (Err(cause), Role::Backup) => {
                bail!(Damaged, "the backup of {generation} is damaged ({damage}) and could not be made again ({cause})")
            }
        }
        Ok(())
    }

    /// Opens a generation after checking every byte, and mending it if it is damaged.
    pub(in crate::load) fn open_verified(&self, record: &GenerationRecord) -> Result<Arc<Generation>> {
        self.make_sound(&record.index(&self.live.config()), &mut SoundFiles::default())?;
        self.live.open(record)
    }

    /// Leaves alone a staging folder that may be unmounted, or that another Liveset has taken over.
    fn make_backup_sound(&self, record: &GenerationRecord, sound: &mut SoundFiles) -> Result<()> {
        let config = self.live.config();
        let Some(backup) = record.backup(&config) else { return Ok(()) };
        self.live.catalog.check_staging(&config)?;
        self.make_sound(&backup, sound)
    }

    /// Of the live generation, which is the one that the next backup shares its files with.
    pub(in crate::load) fn mend_live_backup(&self, dataset: &DatasetKey) {
        if let Some(record) = self.live.catalog.live(dataset)
            && let Err(error) = self.make_backup_sound(&record, &mut SoundFiles::default())
        {
            log_unmended(&error);
        }
    }

    /// Verifies and mends every index and backup of the dataset. Gives what could not be verified or mended.
    pub(in crate::load) fn mend_dataset(&self, dataset: &DatasetKey, mut sound: SoundFiles) -> Vec<Error> {
        let config = self.live.config();
        let mut failures = Vec::new();
        for record in self.live.catalog.generations(dataset) {
            let mut index = self.make_sound(&record.index(&config), &mut sound);
            if record.status == Status::Live {
                index = self.show_condition(&record, index);
            }
            if let Err(failure) = index {
                failures.push(failure);
            }
            if let Err(failure) = self.make_backup_sound(&record, &mut sound) {
                failures.push(failure);
            }
        }
        for failure in &failures {
            log_unmended(failure);
        }
        failures
    }

    /// Opens the live generation anew if it was damaged and is now `sound`, and marks its dataset if it is not.
    fn show_condition(&self, record: &GenerationRecord, sound: Result<()>) -> Result<()> {
        let (snapshot, dataset) = (self.live.snapshot(), &record.name.dataset);
        let was_damaged = snapshot.damage(dataset).is_some();
        let reopened = match sound {
            Ok(()) if was_damaged => self.live.open(record),
            Err(error) if was_damaged || error.code == Code::Damaged => Err(error),
            unchanged => return unchanged,
        };
        self.live.catalog.while_live(&record.name, || {
            self.live.change(|snapshot| match &reopened {
                Ok(generation) => {
                    snapshot.generations.insert(dataset.clone(), generation.clone());
                    snapshot.damaged.remove(dataset);
                }
                // What is open stays so, since it can still answer whatever does not touch the damage.
                Err(error) => {
                    snapshot.damaged.insert(dataset.clone(), error.clone());
                }
            });
        });
        if reopened.as_ref().err() != snapshot.damaged.get(dataset) || reopened.is_ok() {
            self.events.send(Event::Condition { dataset: dataset.clone() });
        }
        reopened?.announce(None)
    }

    /// Has the datasets verified before the background pass would come to them.
    pub(in crate::load) fn suspect(&self, datasets: &[DatasetKey]) {
        self.suspects.lock().extend(datasets.iter().cloned());
    }

    /// Mends the suspected datasets, and those in which a query or a load has just met damage.
    pub(in crate::load) fn mend_suspects(&self) {
        let mut suspects = std::mem::take(&mut *self.suspects.lock());
        let snapshot = self.live.snapshot();
        for (dataset, generation) in &snapshot.generations {
            if generation.damage().is_some() && !snapshot.damaged.contains_key(dataset) {
                suspects.insert(dataset.clone());
            }
        }
        drop(snapshot);
        for dataset in suspects {
            self.mend_dataset(&dataset, SoundFiles::default());
        }
    }
}

/// Only damage is logged. An engine or a staging folder that is away is reported by what needs it.
fn log_unmended(error: &Error) {
    if error.code == Code::Damaged {
        tracing::error!("{error}");
    }
}
