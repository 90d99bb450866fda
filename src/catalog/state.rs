//! One publication with the records that it names: the whole committed state of a home.

use std::collections::BTreeMap;
use std::fmt::Display;
use std::path::PathBuf;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64;

use super::generations::{DatasetRecord, GenerationRecord, Status};
use super::note_rows::Notes;
use crate::engine::folder::Owner;
use crate::engine::sealed;
use crate::model::{Code, DatasetKey, GenerationName, Job, JobId, Result};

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
    /// Rises with each restore. Only the home that began a term publishes in it.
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
}

/// The publication that first named a record, and the record's checksum.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub(super) struct RecordId(pub u64, pub u64);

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
    fn from_bytes(bytes: Vec<u8>, id: RecordId, place: &impl Display, dataset: &DatasetKey) -> Result<Arc<Self>> {
        if xxh3_64(&bytes) != id.1 {
            bail!(Damaged, "{place}: the record of {dataset} does not match its checksum");
        }
        let contents = sealed::from_bytes(&bytes, format_args!("{place}: the record of {dataset}"))?;
        Ok(Arc::new(Self { id, bytes, contents }))
    }
}

pub(crate) struct State {
    pub(super) header: Header,
    pub(super) records: BTreeMap<DatasetKey, Arc<StoredRecord>>,
    /// Of the publication's file.
    pub(super) bytes: Vec<u8>,
}

impl State {
    /// Of a new home.
    pub(super) fn empty() -> Self {
        let position = Position { owner: Owner::random(), term: 1, number: 0 };
        let header = Header { position, place: Place::Indexes, last_job: JobId(0), notes: Notes::new(), jobs: vec![] };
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
            let id = RecordId(header.position.number, xxh3_64(&bytes));
            records.insert(dataset, Arc::new(StoredRecord { id, bytes, contents }));
        }
        let ids = records.iter().map(|(dataset, record)| (dataset, record.id)).collect();
        let bytes = sealed::to_bytes(&Publication { header: &header, records: ids });
        Self { header, records, bytes }
    }

    /// From a publication's bytes, which `place` names in an error, and a way to fetch each record's.
    pub(super) fn from_bytes(
        bytes: Vec<u8>,
        place: impl Display,
        fetch: impl Fn(&DatasetKey, RecordId) -> Result<Vec<u8>>,
    ) -> Result<Self> {
        let publication: Publication<Header, DatasetKey> = sealed::from_bytes(&bytes, &place)?;
        let mut records = BTreeMap::new();
        for (dataset, id) in publication.records {
            let record = StoredRecord::from_bytes(fetch(&dataset, id)?, id, &place, &dataset)?;
            records.insert(dataset, record);
        }
        Ok(Self { header: publication.header, records, bytes })
    }

    /// As [`Self::from_bytes`], but without the datasets whose records are damaged. Gives those too.
    pub(super) fn salvaged(
        bytes: &[u8],
        place: impl Display,
        fetch: impl Fn(&DatasetKey, RecordId) -> Result<Vec<u8>>,
    ) -> Result<(Self, Vec<DatasetKey>)> {
        let publication: Publication<Header, DatasetKey> = sealed::from_bytes(bytes, &place)?;
        let (mut records, mut lost) = (BTreeMap::new(), Vec::new());
        for (dataset, id) in publication.records {
            match fetch(&dataset, id).and_then(|bytes| StoredRecord::from_bytes(bytes, id, &place, &dataset)) {
                Ok(record) => drop(records.insert(dataset, record)),
                Err(error) if error.code == Code::Damaged => lost.push(dataset),
                Err(error) => return Err(error),
            }
        }
        Ok((Self::new(publication.header, records, BTreeMap::new()), lost))
    }

    pub(super) fn position_in(bytes: &[u8], place: impl Display) -> Result<Position> {
        let publication: Publication<Header, DatasetKey> = sealed::from_bytes(bytes, place)?;
        Ok(publication.header.position)
    }

    pub(super) fn number(&self) -> u64 {
        self.header.position.number
    }

    pub(crate) fn is_after(&self, other: &Self) -> bool {
        self.header.position.order() > other.header.position.order()
    }

    /// Whether this is the very next publication, which a crash alone can keep from a catalog.
    pub(crate) fn follows(&self, other: &Self) -> bool {
        self.header.position.order() == (other.header.position.term, other.number() + 1)
    }

    pub(crate) fn owner(&self) -> &Owner {
        &self.header.position.owner
    }

    /// The records that `earlier` does not have.
    pub(super) fn records_since<'a>(
        &'a self,
        earlier: Option<&'a Self>,
    ) -> impl Iterator<Item = (&'a DatasetKey, &'a Arc<StoredRecord>)> {
        self.records.iter().filter(move |(dataset, record)| {
            let known = earlier.and_then(|earlier| earlier.records.get(*dataset));
            known.is_none_or(|known| known.id != record.id)
        })
    }

    pub(crate) fn dataset(&self, dataset: &DatasetKey) -> Option<&DatasetRecord> {
        self.records.get(dataset).map(|record| &record.contents)
    }

    pub(crate) fn datasets(&self) -> impl Iterator<Item = (&DatasetKey, &DatasetRecord)> {
        self.records.iter().map(|(dataset, record)| (dataset, &record.contents))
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
