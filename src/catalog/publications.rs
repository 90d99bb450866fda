//! A folder of publications: `N.json`, and under `records/` the files that it names.
//!
//! Every file's name starts with the number of the publication that it was written for.

use std::collections::BTreeSet;

use super::state::{Place, RecordId, State};
use super::writing;
use crate::config::Config;
use crate::engine::folder;
use crate::model::{DatasetKey, Error, Location, Result};

pub(super) struct Publications {
    pub folder: Location,
}

/// The newest publication in a folder. No older one is ever read in its place.
pub(super) struct Newest {
    pub number: u64,
    pub state: Result<State>,
}

fn number_of(name: &str) -> Option<u64> {
    name.split_once('.')?.0.parse().ok()
}

fn publication_name(number: u64) -> String {
    format!("{number}.json")
}

fn record_name(subject: &str, id: RecordId) -> String {
    format!("{}.{subject}.{:016x}.json", id.publication(), id.checksum())
}

impl Publications {
    pub(super) fn at(place: &Place, config: &Config) -> Self {
        let parent = match place {
            Place::Indexes => Location::Disk(config.indexes()),
            Place::Staging(staging) => config.locate(staging),
        };
        Self { folder: parent.join("publications") }
    }

    fn records(&self) -> Location {
        self.folder.join("records")
    }

    pub(super) fn path(&self, number: u64) -> Location {
        self.folder.join(publication_name(number))
    }

    fn numbers(&self) -> Result<BTreeSet<u64>> {
        let names = self.folder.names()?;
        Ok(names
            .iter()
            .filter_map(|name| number_of(name).filter(|number| *name == publication_name(*number)))
            .collect())
    }

    pub(super) fn highest(&self) -> Result<Option<u64>> {
        Ok(self.numbers()?.pop_last())
    }

    pub(super) fn bytes(&self, number: u64) -> Result<Vec<u8>> {
        self.path(number).read()
    }

    fn record(&self, subject: &str, id: RecordId) -> Result<Vec<u8>> {
        self.records().join(record_name(subject, id)).read()
    }

    /// What is sound of a damaged publication, and the datasets whose records are not.
    pub(super) fn salvage(&self, number: u64) -> Result<(State, Vec<DatasetKey>)> {
        State::salvaged(&self.bytes(number)?, self.path(number), |subject: &str, id| self.record(subject, id))
    }

    fn read(&self, number: u64, known: Option<&State>) -> Result<State> {
        let path = self.path(number);
        let state = State::from_bytes(path.read()?, &path, |subject: &str, id| {
            if let Some(known) = known
                && let Some(file) = known.record_files().find(|file| file.id == id && file.subject == subject)
            {
                return Ok(file.bytes.to_vec());
            }
            self.record(subject, id)
        })?;
        if state.number() != number {
            bail!(Damaged, "{} holds publication {}", path, state.number());
        }
        Ok(state)
    }

    pub(super) fn newest(&self) -> Result<Option<Newest>> {
        self.highest()?.map(|number| self.newest_from(number, None)).transpose()
    }

    /// `number` was just listed as the highest. The records that the `known` state has are not read.
    pub(super) fn newest_from(&self, mut number: u64, known: Option<&State>) -> Result<Newest> {
        loop {
            let state = self.read(number, known);
            // The leader may have replaced it meanwhile, and a former leader may then have taken the free number.
            match self.highest()? {
                Some(highest) if highest != number => number = highest,
                _ => return Ok(Newest { number, state }),
            }
        }
    }

    /// The commit point. `predecessor` is the highest number here, and `present` a state whose records are here.
    ///
    /// The error `OutcomeUnknown` means that the publication may count. With any other, it does not.
    pub(super) fn publish(&self, state: &State, predecessor: Option<u64>, present: Option<&State>) -> Result<()> {
        let records =
            state.records_since(present).into_iter().map(|file| (record_name(file.subject, file.id), file.bytes));
        writing::write_all(&self.records(), state.number(), records.collect())?;
        writing::create(&self.folder, &publication_name(state.number()), state.number(), &state.bytes)?;
        writing::patiently(&self.folder, || self.confirm(state, predecessor)).map_err(|cause| outcome_unknown(&cause))
    }

    /// Old publications are removed, so a free number does not show that nobody else has gone beyond it.
    fn confirm(&self, state: &State, predecessor: Option<u64>) -> Result<()> {
        self.sync()?;
        let numbers = self.numbers()?;
        if numbers.last() != Some(&state.number()) || self.bytes(state.number())? != state.bytes {
            bail!(Conflict, "another Liveset has published in {}", self.folder);
        }
        if let Some(missing) = predecessor.filter(|number| !numbers.contains(number)) {
            bail!(Conflict, "{} vanished during the commit", self.path(missing));
        }
        Ok(())
    }

    pub(super) fn sync(&self) -> Result<()> {
        self.folder.on_disk().map_or(Ok(()), folder::sync)
    }

    fn files_where(&self, is_wanted: impl Fn(u64, &str) -> bool) -> Result<Vec<Location>> {
        let mut files = Vec::new();
        for folder in [self.folder.clone(), self.records()] {
            for name in folder.names()? {
                if number_of(&name).is_some_and(|number| is_wanted(number, &name)) {
                    files.push(folder.join(name));
                }
            }
        }
        Ok(files)
    }

    pub(super) fn files(&self) -> Result<Vec<Location>> {
        self.files_where(|_, _| true)
    }

    /// The files written up to `state` that it does not name. No later publication can name them.
    pub(super) fn superseded_by(&self, state: &State) -> Result<Vec<Location>> {
        let mut named: BTreeSet<String> = state.record_files().map(|file| record_name(file.subject, file.id)).collect();
        named.insert(publication_name(state.number()));
        self.files_where(|number, name| number <= state.number() && !named.contains(name))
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
            file.remove_file()?;
        }
        Ok(())
    }

    #[test]
    fn a_former_leader_commits_nothing_however_long_it_slept() {
        for publications_meanwhile in [1, 2, 100] {
            let folder = tempfile::tempdir().unwrap();
            let publications = Publications { folder: Location::Disk(folder.path().into()) };
            let empty = State::empty();
            let shared = after(&empty, "a", 1);
            publish_and_tidy(&publications, &empty, &shared).unwrap();

            let mut newest = publications.read(1, None).unwrap();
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
    fn a_reader_that_listed_long_ago_does_not_take_what_a_former_leader_left() {
        let folder = tempfile::tempdir().unwrap();
        let publications = Publications { folder: Location::Disk(folder.path().into()) };
        let empty = State::empty();
        let listed = after(&empty, "a", 1);
        let newest = after(&listed, "a", 2);
        publish_and_tidy(&publications, &empty, &listed).unwrap();
        publish_and_tidy(&publications, &listed, &newest).unwrap();
        publish_and_tidy(&publications, &empty, &after(&empty, "a", 3)).unwrap_err();
        assert_eq!(publications.newest_from(1, None).unwrap().state.unwrap().bytes, newest.bytes);
    }

    #[test]
    fn a_commit_into_a_folder_that_was_emptied_is_not_confirmed() {
        let folder = tempfile::tempdir().unwrap();
        let publications = Publications { folder: Location::Disk(folder.path().into()) };
        let first = after(&State::empty(), "a", 1);
        let refusal = publish_and_tidy(&publications, &first, &after(&first, "a", 2)).unwrap_err();
        assert_eq!(refusal.code, Code::OutcomeUnknown);
    }
}
