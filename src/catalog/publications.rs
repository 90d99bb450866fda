//! A folder of publications: `N.json`, and under `records/` the files that it names.
//!
//! Every file's name starts with the number of the publication that it was written for.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::io::Write;
use std::path::{Path, PathBuf};

use tempfile::NamedTempFile;

use super::state::{Place, RecordId, State};
use crate::config::Config;
use crate::engine::{crash_point, folder};
use crate::model::{AtPath, DatasetKey, Error, Result};

/// How often the creation of a publication is tried before its outcome counts as unknown.
const ATTEMPTS: usize = 3;

pub(super) struct Publications {
    pub folder: PathBuf,
}

/// The newest publication in a folder. No older one is ever read in its place.
pub(super) struct Newest {
    pub number: u64,
    pub state: Result<State>,
}

fn number_of(file: &Path) -> Option<u64> {
    file.file_name()?.to_str()?.split_once('.')?.0.parse().ok()
}

fn publication_name(number: u64) -> String {
    format!("{number}.json")
}

fn record_name(dataset: &DatasetKey, RecordId(number, checksum): RecordId) -> String {
    format!("{number}.{dataset}.{checksum:016x}.json")
}

fn read_file(path: &Path) -> Result<Vec<u8>> {
    std::fs::read(path).map_err(|cause| folder::read_failure(path, cause))
}

/// A synced file that goes when it is dropped, unless it is given its name first.
fn write_unnamed(folder: &Path, number: u64, bytes: &[u8]) -> Result<NamedTempFile> {
    let readable = std::os::unix::fs::PermissionsExt::from_mode(0o666);
    let prefix = format!("{number}.partial-");
    let mut file =
        tempfile::Builder::new().prefix(&prefix).permissions(readable).tempfile_in(folder).at_path(folder)?;
    file.write_all(bytes).and_then(|()| file.as_file().sync_all()).at_path(folder)?;
    Ok(file)
}

impl Publications {
    pub(super) fn at(place: &Place, config: &Config) -> Self {
        let parent = match place {
            Place::Indexes => config.indexes(),
            Place::Staging(staging) => config.home.join(staging),
        };
        Self { folder: parent.join("publications") }
    }

    fn records(&self) -> PathBuf {
        self.folder.join("records")
    }

    pub(super) fn path(&self, number: u64) -> PathBuf {
        self.folder.join(publication_name(number))
    }

    fn numbers(&self) -> Result<BTreeSet<u64>> {
        let mut numbers = BTreeSet::new();
        for file in folder::entries(&self.folder)? {
            if let Some(number) = number_of(&file).filter(|number| file == self.path(*number)) {
                numbers.insert(number);
            }
        }
        Ok(numbers)
    }

    pub(super) fn highest(&self) -> Result<Option<u64>> {
        Ok(self.numbers()?.pop_last())
    }

    pub(super) fn bytes(&self, number: u64) -> Result<Vec<u8>> {
        read_file(&self.path(number))
    }

    fn record(&self, dataset: &DatasetKey, id: RecordId) -> Result<Vec<u8>> {
        read_file(&self.records().join(record_name(dataset, id)))
    }

    /// What is sound of a damaged publication, and the datasets whose records are not.
    pub(super) fn salvage(&self, number: u64) -> Result<(State, Vec<DatasetKey>)> {
        State::salvaged(&self.bytes(number)?, self.path(number).display(), |dataset, id| self.record(dataset, id))
    }

    fn read(&self, number: u64) -> Result<State> {
        let path = self.path(number);
        let state = State::from_bytes(read_file(&path)?, path.display(), |dataset, id| self.record(dataset, id))?;
        if state.number() != number {
            bail!(Damaged, "{} holds publication {}", path.display(), state.number());
        }
        Ok(state)
    }

    pub(super) fn newest(&self) -> Result<Option<Newest>> {
        while let Some(number) = self.highest()? {
            let state = self.read(number);
            // A server that runs beside this process may have replaced it meanwhile.
            if state.is_ok() || self.highest()? == Some(number) {
                return Ok(Some(Newest { number, state }));
            }
        }
        Ok(None)
    }

    /// The commit point. `predecessor` is the highest number here, and `present` a state whose records are here.
    ///
    /// The error `OutcomeUnknown` means that the publication may count. With any other, it does not.
    pub(super) fn publish(&self, state: &State, predecessor: Option<u64>, present: Option<&State>) -> Result<()> {
        let records = self.records();
        folder::ensure(&records)?;
        for (dataset, record) in state.records_since(present) {
            let path = records.join(record_name(dataset, record.id));
            write_unnamed(&records, state.number(), &record.bytes)?.persist(&path).at_path(&path)?;
        }
        folder::sync(&records)?;
        let file = write_unnamed(&self.folder, state.number(), &state.bytes)?;
        crash_point("publishing");

        let path = self.path(state.number());
        // On a network file system, a rename that took effect can still report an error.
        if let Err(failure) = file.persist_noclobber(&path)
            && path.try_exists().is_ok_and(|exists| !exists)
        {
            return Err(failure.error).at_path(&path);
        }
        self.confirm_patiently(state, predecessor).map_err(|cause| outcome_unknown(&cause))
    }

    fn confirm_patiently(&self, state: &State, predecessor: Option<u64>) -> Result<()> {
        for _ in 1..ATTEMPTS {
            if self.confirm(state, predecessor).is_ok() {
                return Ok(());
            }
        }
        self.confirm(state, predecessor)
    }

    /// Old publications are removed, so a free number does not show that nobody else has gone beyond it.
    fn confirm(&self, state: &State, predecessor: Option<u64>) -> Result<()> {
        self.sync()?;
        let numbers = self.numbers()?;
        if numbers.last() != Some(&state.number()) || self.bytes(state.number())? != state.bytes {
            bail!(Conflict, "another Liveset has published in {}", self.folder.display());
        }
        if let Some(missing) = predecessor.filter(|number| !numbers.contains(number)) {
            bail!(Conflict, "{} vanished during the commit", self.path(missing).display());
        }
        Ok(())
    }

    pub(super) fn sync(&self) -> Result<()> {
        folder::sync(&self.folder)
    }

    pub(super) fn files(&self) -> Result<Vec<PathBuf>> {
        let mut files = folder::entries(&self.folder)?;
        files.extend(folder::entries(&self.records())?);
        files.retain(|file| number_of(file).is_some());
        Ok(files)
    }

    /// The files written up to `state` that it does not name. No later publication can name them.
    pub(super) fn superseded_by(&self, state: &State) -> Result<Vec<PathBuf>> {
        let mut named = foldhash::HashSet::default();
        named.insert(OsString::from(publication_name(state.number())));
        for (dataset, record) in &state.records {
            named.insert(record_name(dataset, record.id).into());
        }
        let mut files = self.files()?;
        files.retain(|file| {
            number_of(file) <= Some(state.number()) && !named.contains(file.file_name().unwrap_or_default())
        });
        Ok(files)
    }
}

fn outcome_unknown(cause: &Error) -> Error {
    fault!(
        OutcomeUnknown,
        "the commit may or may not have happened ({cause}); nothing more is written until Liveset is started again, \
         which settles it"
    )
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use super::*;
    use crate::catalog::generations::DatasetRecord;
    use crate::model::{Code, JobId};

    /// The next publication, in which `job` has changed `dataset`.
    fn after(state: &State, dataset: &str, job: i64) -> State {
        let mut header = state.header.clone();
        header.position.number += 1;
        let record = DatasetRecord { succeeded_jobs: vec![JobId(job)], ..DatasetRecord::default() };
        State::new(header, state.records.clone(), BTreeMap::from([(dataset.parse().unwrap(), record)]))
    }

    fn publish_and_tidy(publications: &Publications, earlier: &State, state: &State) -> Result<()> {
        publications.publish(state, Some(earlier.number()).filter(|number| *number > 0), Some(earlier))?;
        for file in publications.superseded_by(state)? {
            std::fs::remove_file(file).unwrap();
        }
        Ok(())
    }

    #[test]
    fn a_former_leader_commits_nothing_however_long_it_slept() {
        for publications_meanwhile in [1, 2, 100] {
            let folder = tempfile::tempdir().unwrap();
            let publications = Publications { folder: folder.path().into() };
            let empty = State::empty();
            let shared = after(&empty, "a", 1);
            publish_and_tidy(&publications, &empty, &shared).unwrap();

            let mut newest = publications.read(1).unwrap();
            for job in 0..publications_meanwhile {
                let next = after(&newest, "b", 1_000 + job);
                publish_and_tidy(&publications, &newest, &next).unwrap();
                newest = next;
            }
            let refusal = publish_and_tidy(&publications, &shared, &after(&shared, "b", 2)).unwrap_err();
            assert_eq!(refusal.code, Code::OutcomeUnknown);
            assert_eq!(publications.newest().unwrap().unwrap().state.unwrap().bytes, newest.bytes);
        }
    }

    #[test]
    fn a_commit_into_a_folder_that_was_emptied_is_not_confirmed() {
        let folder = tempfile::tempdir().unwrap();
        let publications = Publications { folder: folder.path().into() };
        let first = after(&State::empty(), "a", 1);
        let refusal = publish_and_tidy(&publications, &first, &after(&first, "a", 2)).unwrap_err();
        assert_eq!(refusal.code, Code::OutcomeUnknown);
    }
}
