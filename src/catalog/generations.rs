//! A dataset's generations, and what a commit does to them.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::config::{Config, Definition, INDEXES, SourceDefinition};
use crate::engine::{Role, StoredCopy};
use crate::model::{
    DatasetKey, GenerationName, Job, JobId, JobState, Location, Result, Schema, SourceState, SourceStates, Time,
};

/// How many of a dataset's succeeded jobs its record lists.
const REMEMBERED_JOBS: usize = 100;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Status {
    Live,
    /// Once live, and kept for rollback.
    Kept,
    /// Built, and waiting to be published.
    Held,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct GenerationRecord {
    pub name: GenerationName,
    pub status: Status,
    pub schema: Schema,
    #[serde(alias = "last_runs")]
    pub sources: SourceStates,
    pub rows: u64,
    pub bytes: u64,
    /// The generation that was live when this one was built.
    pub parent: Option<GenerationName>,
    /// The generation that was live before the latest full load.
    pub before_full_load: Option<GenerationName>,
    /// The datasets of the plan that made it, which roll back together.
    pub plan_members: Vec<DatasetKey>,
    /// Whether a rollback made it live, and no load has run since.
    pub rolled_back: bool,
    /// When it last became live. It is only shown: nothing is ordered by it.
    pub swapped_at: Option<Time>,
    /// From the home, absolute, or in a bucket.
    pub backup: Option<PathBuf>,
}

impl GenerationRecord {
    pub(crate) fn index(&self, config: &Config) -> StoredCopy {
        let location = Location::Disk(config.indexes()).join(&self.name);
        StoredCopy { generation: self.name.clone(), role: Role::Index, location }
    }

    pub(crate) fn backup(&self, config: &Config) -> Option<StoredCopy> {
        let location = config.locate(self.backup.as_ref()?);
        Some(StoredCopy { generation: self.name.clone(), role: Role::Backup, location })
    }

    pub(crate) fn copies(&self, config: &Config) -> Vec<StoredCopy> {
        std::iter::once(self.index(config)).chain(self.backup(config)).collect()
    }

    /// What it remembers of one of the definition's sources. Until its rows have `_source`, they are the first one's.
    pub(crate) fn state_of(&self, source: &SourceDefinition, definition: &Definition) -> SourceState {
        let takes_over = self.schema.first_source.is_none() && source.name.as_deref() == definition.first_source();
        let name = if takes_over { None } else { source.name.clone() };
        match self.sources.get(name.as_deref()) {
            Some(state) => state.clone(),
            None => SourceState { name, ..SourceState::default() },
        }
    }
}

/// An index or a backup that a commit has stopped naming, which is the evidence that it may be removed.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Retired {
    pub generation: GenerationName,
    /// From the home, absolute, or in a bucket.
    pub folder: PathBuf,
}

impl Retired {
    pub(crate) fn index_of(generation: &GenerationName) -> Self {
        Self { generation: generation.clone(), folder: Path::new(INDEXES).join(generation.to_string()) }
    }

    /// `None` for one in another bucket or prefix than `staging`. This home may be a copy of the one that needs it.
    pub(crate) fn location(&self, config: &Config) -> Option<Location> {
        let location = config.locate(&self.folder);
        (location.on_disk().is_some() || location == config.staging().join(&self.generation)).then_some(location)
    }
}

/// All that is committed about one dataset.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct DatasetRecord {
    /// The live one, then the kept ones from the latest to have been live, then the held one.
    pub generations: Vec<GenerationRecord>,
    /// The latest jobs to have changed it, for a catalog that has lost their ends.
    pub succeeded_jobs: Vec<JobId>,
    /// The job whose generation is held, so that it can be published whatever the catalog loses.
    pub held_job: Option<Job>,
    /// Each stays listed until a later commit finds it gone.
    pub retired: Vec<Retired>,
}

impl DatasetRecord {
    pub(crate) fn live(&self) -> Option<&GenerationRecord> {
        self.generations.first().filter(|record| record.status == Status::Live)
    }

    pub(crate) fn generation(&self, name: &GenerationName) -> Option<&GenerationRecord> {
        self.generations.iter().find(|record| record.name == *name)
    }

    /// Adds or replaces a generation. A live one takes the place of the one before, which is then kept.
    fn put(&mut self, record: GenerationRecord) {
        if let Some(known) =
            self.generations.iter_mut().find(|known| known.name == record.name && known.status == record.status)
        {
            *known = record;
            return;
        }
        self.generations.retain(|known| known.name != record.name);
        if let Some(outgoing) = self.generations.first_mut()
            && outgoing.status == Status::Live
            && record.status == Status::Live
        {
            outgoing.status = Status::Kept;
        }
        self.generations.insert(0, record);
        self.generations.sort_by_key(|record| record.status);
    }

    fn retire(&mut self, name: &GenerationName) {
        let Some(position) = self.generations.iter().position(|record| record.name == *name) else { return };
        let record = self.generations.remove(position);
        self.retired.push(Retired::index_of(name));
        if let Some(folder) = record.backup {
            self.retired.push(Retired { generation: record.name, folder });
        }
    }

    fn note_held_job(&mut self, committed: &[Job]) {
        match self.generations.last().filter(|record| record.status == Status::Held) {
            Some(held) => {
                if let Some(job) = committed.iter().find(|job| job.id == held.name.job) {
                    self.held_job = Some(job.clone());
                }
            }
            None => self.held_job = None,
        }
    }

    fn remember(&mut self, job: JobId) {
        if self.succeeded_jobs.len() >= REMEMBERED_JOBS {
            self.succeeded_jobs.remove(0);
        }
        self.succeeded_jobs.push(job);
    }
}

/// Changes that happen together or not at all.
#[derive(Default)]
pub(crate) struct Commit {
    /// The datasets that a job changes, and what must still be live for each.
    pub expected: Vec<(DatasetKey, Option<GenerationName>)>,
    /// Added or replaced.
    pub generations: Vec<GenerationRecord>,
    /// Forgotten, with their indexes and backups retired.
    pub removed: Vec<GenerationName>,
    /// Forgotten with nothing retired, since their folders could not be found.
    pub forgotten: Vec<GenerationName>,
    /// Folders that the job made and that no generation needs.
    pub retired: Vec<Retired>,
    pub jobs: Vec<Job>,
}

impl Commit {
    /// The new record of each dataset that this changes. `current` gives a dataset's record as it is.
    pub(super) fn apply(
        &self,
        current: impl Fn(&DatasetKey) -> DatasetRecord,
    ) -> Result<BTreeMap<DatasetKey, DatasetRecord>> {
        let mut changed: BTreeMap<DatasetKey, DatasetRecord> = BTreeMap::new();
        for (dataset, expected) in &self.expected {
            let record = changed.entry(dataset.clone()).or_insert_with_key(&current);
            if record.live().map(|live| &live.name) != expected.as_ref() {
                bail!(Superseded, "{dataset} has changed since this job read it; load it again");
            }
            for job in self.jobs.iter().filter(|job| job.state == JobState::Succeeded) {
                record.remember(job.id);
            }
        }
        for generation in &self.generations {
            changed.entry(generation.name.dataset.clone()).or_insert_with_key(&current).put(generation.clone());
        }
        for name in &self.removed {
            changed.entry(name.dataset.clone()).or_insert_with_key(&current).retire(name);
        }
        for name in &self.forgotten {
            let record = changed.entry(name.dataset.clone()).or_insert_with_key(&current);
            record.generations.retain(|generation| generation.name != *name);
        }
        for retired in &self.retired {
            changed
                .entry(retired.generation.dataset.clone())
                .or_insert_with_key(&current)
                .retired
                .push(retired.clone());
        }
        for record in changed.values_mut() {
            record.note_held_job(&self.jobs);
        }
        Ok(changed)
    }
}

#[cfg(test)]
impl GenerationRecord {
    pub(crate) fn example(name: &str, status: Status) -> Self {
        Self {
            name: name.parse().unwrap(),
            status,
            schema: Schema::default(),
            sources: SourceStates::default(),
            rows: 0,
            bytes: 0,
            parent: None,
            before_full_load: None,
            plan_members: Vec::new(),
            rolled_back: false,
            swapped_at: None,
            backup: Some(Path::new("staging").join(name)),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn generations_are_ordered_by_their_swaps_whatever_the_clock_said() {
        let mut record = DatasetRecord::default();
        for (name, status, clock) in [
            ("d-1", Status::Live, 50),
            ("d-2", Status::Live, 40),
            ("d-3", Status::Live, 30),
            ("d-4", Status::Held, 20),
            ("d-1", Status::Live, 10),
            ("d-2", Status::Kept, 60),
        ] {
            record.put(GenerationRecord { swapped_at: Some(Time(clock)), ..GenerationRecord::example(name, status) });
        }
        let listed: Vec<_> = record.generations.iter().map(|one| (one.name.job.0, one.status)).collect();
        assert_eq!(listed, [(1, Status::Live), (3, Status::Kept), (2, Status::Kept), (4, Status::Held)]);
    }

    #[test]
    fn only_a_generation_that_was_listed_is_retired() {
        let mut record = DatasetRecord::default();
        record.put(GenerationRecord::example("d-1", Status::Kept));
        record.retire(&"d-2".parse().unwrap());
        record.retire(&"d-1".parse().unwrap());
        let folders: Vec<_> = record.retired.iter().map(|retired| retired.folder.to_str().unwrap()).collect();
        assert_eq!(folders, ["indexes/d-1", "staging/d-1"]);
    }
}
