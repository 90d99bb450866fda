//! One publication with the records that it names: the whole committed state of a home.

use std::collections::BTreeMap;
use std::fmt::Display;
use std::path::PathBuf;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64;

use super::generations::{DatasetRecord, GenerationRecord, Retired, Status};
use super::note_rows::Notes;
use crate::config::{Config, ConfigFiles};
use crate::engine::folder::Owner;
use crate::engine::{StoredCopy, sealed};
use crate::model::{Code, DatasetKey, GenerationName, Job, JobId, Result};

/// How many job ids may be given out beyond the latest publication's.
const UNPUBLISHED_IDS: i64 = 1_000;

/// Where a home publishes.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Place {
    /// Until its first backup, so that a home with none needs no staging folder.
    Indexes,
    /// As the config named it.
    Staging(PathBuf),
}

/// Which publication of which home.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Position {
    pub owner: Owner,
    /// Rises with each restore and promotion. Only the home that began a term publishes in it.
    pub term: u64,
    /// Rises with each commit. It is 0 before the first.
    pub number: u64,
}

impl Position {
    pub(super) fn order(&self) -> (u64, u64) {
        (self.term, self.number)
    }
}

/// What a publication says beside the datasets' records.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Header {
    pub position: Position,
    pub place: Place,
    /// The highest id given out by then.
    pub last_job: JobId,
    pub notes: Notes,
    /// The jobs that this commit ended or held.
    pub jobs: Vec<Job>,
    /// The record of the dataset, plan and dashboard files. Only a staging folder gets one.
    pub definitions: Option<RecordId>,
    /// Where the server that published it is reached.
    pub leader: Option<String>,
    /// The digest of that server's roles, if it has `[auth]`. Each node has its own, and a follower says if they differ.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub roles: Option<u64>,
}

impl Header {
    /// Of a state that is yet to be published.
    pub(super) fn unpublished(owner: Owner, place: Place, last_job: JobId, notes: Notes) -> Self {
        let position = Position { owner, term: 1, number: 0 };
        Self { position, place, last_job, notes, jobs: Vec::new(), definitions: None, leader: None, roles: None }
    }
}

/// Stands where a dataset's key does in the name of a record. No key has a dot.
const DEFINITIONS: &str = "config.files";

/// A record of either kind, as it is stored.
pub(super) struct RecordFile<'a> {
    pub subject: &'a str,
    pub id: RecordId,
    pub bytes: &'a [u8],
}

fn fetch_verified(subject: &str, id: RecordId, place: &impl Display, fetch: &impl Fetch) -> Result<Vec<u8>> {
    let bytes = fetch(subject, id)?;
    if xxh3_64(&bytes) != id.checksum() {
        bail!(Damaged, "{place}: the record of {subject} does not match its checksum");
    }
    Ok(bytes)
}

/// Gives the bytes of a record, by its subject and its id.
pub(super) trait Fetch: Fn(&str, RecordId) -> Result<Vec<u8>> {}

impl<F: Fn(&str, RecordId) -> Result<Vec<u8>>> Fetch for F {}

/// The publication that first named a record, and the record's checksum.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub(super) struct RecordId(u64, u64);

impl RecordId {
    fn of(bytes: &[u8], publication: u64) -> Self {
        Self(publication, xxh3_64(bytes))
    }

    pub(super) fn publication(self) -> u64 {
        self.0
    }

    pub(super) fn checksum(self) -> u64 {
        self.1
    }
}

/// A publication's file.
#[derive(Serialize, Deserialize)]
struct Publication<H, K: Ord> {
    header: H,
    records: BTreeMap<K, RecordId>,
}

pub(super) struct StoredRecord {
    pub id: RecordId,
    pub bytes: Vec<u8>,
    pub contents: DatasetRecord,
}

impl StoredRecord {
    fn fetch(dataset: &DatasetKey, id: RecordId, place: &impl Display, fetch: &impl Fetch) -> Result<Arc<Self>> {
        let bytes = fetch_verified(dataset.as_str(), id, place, fetch)?;
        let contents = sealed::from_bytes(&bytes, format_args!("{place}: the record of {dataset}"))?;
        Ok(Arc::new(Self { id, bytes, contents }))
    }
}

pub(crate) struct State {
    pub(super) header: Header,
    pub(super) records: BTreeMap<DatasetKey, Arc<StoredRecord>>,
    /// The record that the header names.
    pub(super) definitions: Option<Arc<[u8]>>,
    /// Of the publication's file.
    pub(super) bytes: Vec<u8>,
}

impl State {
    /// Of a new home.
    pub(super) fn empty() -> Self {
        let header = Header::unpublished(Owner::random(), Place::Indexes, JobId(0), Notes::new());
        Self::new(header, BTreeMap::new(), BTreeMap::new())
    }

    /// The `earlier` records, with the `changed` ones in their places.
    pub(super) fn new(
        header: Header,
        earlier: BTreeMap<DatasetKey, Arc<StoredRecord>>,
        changed: BTreeMap<DatasetKey, DatasetRecord>,
    ) -> Self {
        let mut records = earlier;
        for (dataset, contents) in changed {
            let bytes = sealed::to_bytes(&contents);
            let id = RecordId::of(&bytes, header.position.number);
            records.insert(dataset, Arc::new(StoredRecord { id, bytes, contents }));
        }
        let ids = records.iter().map(|(dataset, record)| (dataset, record.id)).collect();
        let bytes = sealed::to_bytes(&Publication { header: &header, records: ids });
        Self { header, records, definitions: None, bytes }
    }

    /// The publication after this one. It names the record of the `definitions` only if its place is a staging folder.
    pub(super) fn followed_by(
        &self,
        mut header: Header,
        changed: BTreeMap<DatasetKey, DatasetRecord>,
        definitions: Option<Arc<[u8]>>,
    ) -> Self {
        let definitions = definitions.filter(|_| header.place != Place::Indexes);
        header.definitions = if definitions == self.definitions {
            self.header.definitions
        } else {
            definitions.as_ref().map(|bytes| RecordId::of(bytes, header.position.number))
        };
        Self { definitions, ..Self::new(header, self.records.clone(), changed) }
    }

    /// From a publication's bytes, which `place` names in an error, and a way to fetch each record's.
    pub(super) fn from_bytes(bytes: Vec<u8>, place: impl Display, fetch: impl Fetch) -> Result<Self> {
        let publication: Publication<Header, DatasetKey> = sealed::from_bytes(&bytes, &place)?;
        let mut records = BTreeMap::new();
        for (dataset, id) in publication.records {
            let record = StoredRecord::fetch(&dataset, id, &place, &fetch)?;
            records.insert(dataset, record);
        }
        let definitions = publication.header.definitions.map(|id| fetch_verified(DEFINITIONS, id, &place, &fetch));
        Ok(Self { header: publication.header, records, definitions: definitions.transpose()?.map(Arc::from), bytes })
    }

    /// As [`Self::from_bytes`], but without the datasets whose records are damaged. Gives those too.
    pub(super) fn salvaged(bytes: &[u8], place: impl Display, fetch: impl Fetch) -> Result<(Self, Vec<DatasetKey>)> {
        let publication: Publication<Header, DatasetKey> = sealed::from_bytes(bytes, &place)?;
        let mut records = BTreeMap::new();
        let mut lost = Vec::new();
        for (dataset, id) in publication.records {
            match StoredRecord::fetch(&dataset, id, &place, &fetch) {
                Ok(record) => {
                    records.insert(dataset, record);
                }
                Err(error) if error.code == Code::Damaged => lost.push(dataset),
                Err(error) => return Err(error),
            }
        }
        // The home that is restored publishes its own files.
        let header = Header { definitions: None, ..publication.header };
        Ok((Self::new(header, records, BTreeMap::new()), lost))
    }

    pub(super) fn position_in(bytes: &[u8], place: impl Display) -> Result<Position> {
        let publication: Publication<Header, DatasetKey> = sealed::from_bytes(bytes, place)?;
        Ok(publication.header.position)
    }

    pub(crate) fn number(&self) -> u64 {
        self.header.position.number
    }

    pub(super) fn term(&self) -> u64 {
        self.header.position.term
    }

    /// Whether it is published where followers can read it.
    pub(crate) fn is_in_staging(&self) -> bool {
        self.header.place != Place::Indexes
    }

    /// No higher id is given out until the next publication. A home that has lost jobs goes on after this one.
    pub(super) fn highest_possible_job(&self) -> JobId {
        JobId(self.header.last_job.0 + UNPUBLISHED_IDS)
    }

    pub(crate) fn is_after(&self, other: &Self) -> bool {
        self.header.position.order() > other.header.position.order()
    }

    /// Whether this is the very next publication, which a crash alone can keep from a catalog.
    pub(crate) fn follows(&self, other: &Self) -> bool {
        self.header.position.order() == (other.term(), other.number() + 1)
    }

    pub(crate) fn owner(&self) -> &Owner {
        &self.header.position.owner
    }

    pub(crate) fn leader(&self) -> Option<&str> {
        self.header.leader.as_deref()
    }

    pub(crate) fn digest_of_roles(&self) -> Option<u64> {
        self.header.roles
    }

    /// The dataset, plan and dashboard files that were in force.
    pub(crate) fn definitions(&self) -> Result<ConfigFiles> {
        let texts = self.definitions.as_ref().map(|bytes| sealed::from_bytes(bytes, "the published config"));
        Ok(ConfigFiles::published(texts.transpose()?.unwrap_or_default()))
    }

    /// The generation's backup, for a node that may reach the staging folder by another path than the leader does.
    pub(crate) fn backup_as_seen_by(&self, config: &Config, record: &GenerationRecord) -> Option<StoredCopy> {
        let mut backup = record.backup(config)?;
        if let Place::Staging(staging) = &self.header.place
            && backup.location == config.locate(staging).join(&record.name)
        {
            backup.location = config.staging().join(&record.name);
        }
        Some(backup)
    }

    pub(super) fn record_files(&self) -> impl Iterator<Item = RecordFile<'_>> {
        let of_datasets = self.records.iter().map(|(dataset, record)| RecordFile {
            subject: dataset.as_str(),
            id: record.id,
            bytes: &record.bytes,
        });
        let definitions = self.header.definitions.zip(self.definitions.as_deref());
        of_datasets.chain(definitions.map(|(id, bytes)| RecordFile { subject: DEFINITIONS, id, bytes }))
    }

    /// The records that `earlier` does not have.
    pub(super) fn records_since(&self, earlier: Option<&Self>) -> Vec<RecordFile<'_>> {
        let Some(earlier) = earlier else { return self.record_files().collect() };
        let known: BTreeMap<&str, RecordId> = earlier.record_files().map(|file| (file.subject, file.id)).collect();
        self.record_files().filter(|file| known.get(file.subject) != Some(&file.id)).collect()
    }

    pub(crate) fn dataset(&self, dataset: &DatasetKey) -> Option<&DatasetRecord> {
        self.records.get(dataset).map(|record| &record.contents)
    }

    pub(crate) fn datasets(&self) -> impl Iterator<Item = (&DatasetKey, &DatasetRecord)> {
        self.records.iter().map(|(dataset, record)| (dataset, &record.contents))
    }

    pub(crate) fn dataset_keys(&self) -> Vec<DatasetKey> {
        self.records.keys().cloned().collect()
    }

    pub(crate) fn live_generations(&self) -> impl Iterator<Item = &GenerationRecord> {
        self.datasets().filter_map(|(_, record)| record.live())
    }

    /// The live one, then the kept ones from the latest to have been live, then the held one.
    pub(crate) fn generations_of(&self, dataset: &DatasetKey) -> &[GenerationRecord] {
        match self.dataset(dataset) {
            Some(record) => &record.generations,
            None => &[],
        }
    }

    pub(crate) fn retired_of(&self, dataset: &DatasetKey) -> &[Retired] {
        match self.dataset(dataset) {
            Some(record) => &record.retired,
            None => &[],
        }
    }

    /// Of every dataset.
    pub(crate) fn generations(&self) -> impl Iterator<Item = &GenerationRecord> {
        self.datasets().flat_map(|(_, record)| &record.generations)
    }

    pub(crate) fn generation(&self, name: &GenerationName) -> Option<&GenerationRecord> {
        self.dataset(&name.dataset)?.generation(name)
    }

    pub(crate) fn has_succeeded(&self, job: &Job) -> bool {
        job.claims.iter().filter_map(|dataset| self.dataset(dataset)).any(|one| one.succeeded_jobs.contains(&job.id))
    }

    pub(super) fn held_jobs(&self) -> impl Iterator<Item = &Job> {
        self.datasets().filter_map(|(_, record)| record.held_job.as_ref())
    }

    /// The generations that wait for the job to be published.
    pub(crate) fn held_by(&self, job: &Job) -> Vec<GenerationName> {
        let mut names = job.generation_names();
        names.retain(|name| self.generation(name).is_some_and(|record| record.status == Status::Held));
        names
    }
}
