//! Small facts that never roll back: counters, and where schedules and watches stand. Each commit publishes them.

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::Catalog;
use super::note_rows::{SURROGATE, get, set};
use crate::model::{DatasetKey, Result};

fn watch_note(dataset: &DatasetKey, source: Option<&str>) -> String {
    match source {
        Some(source) => format!("watch/{dataset}/{source}"),
        None => format!("watch/{dataset}"),
    }
}

impl Catalog {
    pub(crate) fn note<T: DeserializeOwned>(&self, name: &str) -> Result<Option<T>> {
        self.read(|catalog| get(catalog, name))
    }

    /// The note as followers have it. A change reaches them with the next commit.
    pub(crate) fn published_note<T: DeserializeOwned>(&self, name: &str) -> Option<T> {
        T::deserialize(self.state().header.notes.get(name)?).ok()
    }

    /// Reads, changes and writes a note in one transaction.
    pub(crate) fn change_note<T: Serialize + DeserializeOwned + Default>(
        &self,
        name: &str,
        change: impl FnOnce(&mut T),
    ) -> Result<()> {
        self.write(|catalog| {
            let mut value = get(catalog, name)?.unwrap_or_default();
            change(&mut value);
            set(catalog, name, &value)
        })
    }

    /// The fingerprint of the files that the last whole load of a watched source read. `source` is its name.
    pub(crate) fn watched_files(&self, dataset: &DatasetKey, source: Option<&str>) -> Result<Option<String>> {
        self.note(&watch_note(dataset, source))
    }

    pub(crate) fn note_watched_files(
        &self,
        dataset: &DatasetKey,
        source: Option<&str>,
        fingerprint: &str,
    ) -> Result<()> {
        self.write(|catalog| set(catalog, &watch_note(dataset, source), &fingerprint))
    }

    /// The files then count as changed, since none have an empty fingerprint.
    pub(crate) fn forget_watched_files(&self, dataset: &DatasetKey, source: Option<&str>) -> Result<()> {
        self.note_watched_files(dataset, source, "")
    }

    /// The highest surrogate key that the dimension has ever given out.
    pub(crate) fn last_surrogate_key(&self, dataset: &DatasetKey) -> Result<i64> {
        Ok(self.note(&format!("{SURROGATE}{dataset}"))?.unwrap_or(0))
    }

    pub(crate) fn use_surrogate_keys(&self, dataset: &DatasetKey, last: i64) -> Result<()> {
        self.change_note(&format!("{SURROGATE}{dataset}"), |used: &mut i64| *used = last.max(*used))
    }
}
