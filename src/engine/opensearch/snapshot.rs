//! Backups of indexes.
//!
//! A snapshot of a clone stores every file again. So a small load's backup names an earlier snapshot, and holds the
//! bulk actions of the loads since, which a restore plays again.

use std::path::Path;

use serde::{Deserialize, Serialize};
use serde_json::{Value as Json, json};

use super::bulk;
use super::clusters::Clusters;
use super::description::{Address, Description};
use super::indexes::Indexes;
use crate::engine::manifest::{Contents, FileEntry, Manifest};
use crate::engine::{compressed, folder, sealed};
use crate::model::{Cancel, Code, Result, Time};

const FILE: &str = "snapshot.json";
/// A load that sends more than this gets a snapshot of its own.
pub(super) const LOGGED_BYTES: usize = 64 << 20;
/// A backup with this many logs is followed by a new snapshot.
const MOST_LOGS: usize = 1_000;

#[derive(Clone, PartialEq, Serialize, Deserialize)]
struct Snapshot {
    of: Address,
    repository: String,
    name: String,
    taken_at: Time,
}

#[derive(Clone, Serialize, Deserialize)]
pub(in crate::engine) struct Backup {
    snapshot: Snapshot,
    /// Played over the snapshot, in this order.
    pub logs: Vec<FileEntry>,
}

pub(super) fn write_log(folder: &Path, address: &Address, actions: &[Vec<u8>]) -> Result<FileEntry> {
    compressed::write(folder, format!("{}.log", address.index), actions)
}

/// Whether a backup with this manifest holds the index that the described one was cloned from.
fn holds_original_of(manifest: Manifest, description: &Description) -> bool {
    match manifest.contents {
        Contents::OpenSearch(theirs) => description.changed_from == Some(theirs.address.index),
        Contents::Embedded { .. } => false,
    }
}

impl Snapshot {
    fn path(&self) -> String {
        format!("_snapshot/{}/{}", self.repository, self.name)
    }

    fn state(&self, indexes: &Indexes) -> Result<String> {
        let reply = indexes.send("GET", &self.path(), Json::Null)?;
        let found = if reply.is_error("snapshot_missing_exception") { Json::Null } else { reply.ok()? };
        Ok(found["snapshots"][0]["state"].as_str().unwrap_or("MISSING").to_lowercase())
    }

    fn expect_whole(&self, state: &str) -> Result<()> {
        if state != "success" {
            bail!(Damaged, "the snapshot {} in repository {} is {state}", self.name, self.repository);
        }
        Ok(())
    }
}

impl Backup {
    pub(in crate::engine) fn is_in(folder: &Path) -> bool {
        folder.join(FILE).exists()
    }

    pub(in crate::engine) fn read(folder: &Path) -> Result<Self> {
        if !Self::is_in(folder) {
            bail!(Damaged, "its backup has no snapshot, since the engine had no `snapshot_repository`");
        }
        sealed::read(&folder.join(FILE))
    }

    pub(in crate::engine) fn as_file(&self) -> (&'static str, Vec<u8>) {
        (FILE, sealed::to_bytes(self))
    }

    /// Goes on from the `earlier` backup if it can. `own_logs` are the files in the generation's folder.
    /// `None` for an engine with no repository, whose backups hold only what finds the index again.
    pub(in crate::engine) fn plan(
        clusters: &Clusters,
        description: &Description,
        own_logs: &[FileEntry],
        earlier: Option<(Manifest, Self)>,
    ) -> Result<Option<Self>> {
        let address = &description.address;
        let now = Time::now();
        let indexes = clusters.indexes(&address.engine, None)?;
        let settings = &indexes.client.settings;
        let Some(repository) = settings.snapshot_repository.clone() else { return Ok(None) };
        if let Some((manifest, Self { snapshot, mut logs })) = earlier
            && holds_original_of(manifest, description)
        {
            let is_in_same_place = snapshot.of.engine == address.engine
                && snapshot.of.prefix == address.prefix
                && snapshot.repository == repository;
            let is_recent = snapshot.taken_at > now.minus(settings.snapshot_interval.0) && logs.len() < MOST_LOGS;
            if is_in_same_place && is_recent && snapshot.state(&indexes)? == "success" {
                logs.extend_from_slice(own_logs);
                return Ok(Some(Self { snapshot, logs }));
            }
        }
        let name = format!("{}-{}-{}", address.index, clusters.owner.0, now.0);
        Ok(Some(Self { snapshot: Snapshot { of: address.clone(), repository, name, taken_at: now }, logs: Vec::new() }))
    }

    /// Takes the snapshot, unless it is an earlier backup's. The folder that names it must be in place already,
    /// so that a crash leaves no snapshot that nothing accounts for.
    pub(in crate::engine) fn take(&self, clusters: &Clusters, cancel: &Cancel) -> Result<()> {
        let snapshot = &self.snapshot;
        let indexes = clusters.indexes(&snapshot.of.engine, Some(cancel))?;
        if !self.logs.is_empty() {
            return Ok(());
        }
        let request = json!({"indices": snapshot.of.index, "include_global_state": false});
        let reply = indexes.send("PUT", &snapshot.path(), request)?;
        // A repeated request finds what its first attempt began.
        if !reply.is_error("invalid_snapshot_name_exception") {
            reply.ok()?;
        }
        let mut attempt = 0;
        loop {
            let state = snapshot.state(&indexes)?;
            if state != "in_progress" {
                return snapshot.expect_whole(&state);
            }
            // A snapshot may take any time, so only a cancellation ends the wait.
            indexes.client.job_wait(Some(cancel)).pause(attempt / 4)?;
            attempt += 1;
        }
    }

    pub(in crate::engine) fn verify(clusters: &Clusters, folder: &Path) -> Result<()> {
        let backup = Self::read(folder)?;
        for log in &backup.logs {
            log.verify(folder)?;
        }
        backup.verify_snapshot(clusters)
    }

    pub(in crate::engine) fn verify_snapshot(&self, clusters: &Clusters) -> Result<()> {
        let snapshot = &self.snapshot;
        let indexes = clusters.indexes(&snapshot.of.engine, None)?.with_short_timeout();
        snapshot.expect_whole(&snapshot.state(&indexes)?)
    }

    /// Makes the described index again, for the generation whose own folder is `claimant`.
    pub(in crate::engine) fn restore(
        clusters: &Clusters,
        folder: &Path,
        description: &Description,
        claimant: &Path,
    ) -> Result<()> {
        let _in_use = clusters.claim(claimant, &description.address)?;
        match clusters.check_is_whole(&description.address.index).and_then(|()| description.verify(clusters)) {
            Err(error) if error.code == Code::Damaged => Self::verify(clusters, folder)?,
            sound_or_unknown => return sound_or_unknown,
        }
        let Self { snapshot, logs } = Self::read(folder)?;
        let index = &description.address.index;
        let indexes = clusters.indexes(&description.address.engine, None)?;
        clusters.half_restored.lock().insert(index.clone());
        indexes.make_room(index)?;
        let request = json!({
            "indices": snapshot.of.index,
            "rename_pattern": ".+",
            "rename_replacement": index,
            "include_aliases": false,
        });
        indexes.call("POST", &format!("{}/_restore", snapshot.path()), request)?;
        indexes.await_shards(index)?;
        indexes.adopt(index)?;
        for log in &logs {
            let actions: Vec<Vec<u8>> = compressed::read(&folder.join(&log.name))?;
            bulk::send(&indexes.client, index, actions.into_iter(), &indexes.cancel)?;
        }
        indexes.seal(index, description.rows)?;
        clusters.half_restored.lock().remove(index);
        Ok(())
    }

    /// Deletes the snapshot that the backup in `folder` names, unless a backup beside it does too.
    pub(in crate::engine) fn release(clusters: &Clusters, folder: &Path) -> Result<()> {
        if !clusters.owner.owns(folder) {
            return Ok(());
        }
        let Ok(backup) = Self::read(folder) else { return Ok(()) };
        for sibling in folder::entries(folder.parent().unwrap_or(folder))? {
            if sibling != folder && Self::read(&sibling).is_ok_and(|theirs| theirs.has_snapshot_of(&backup)) {
                return Ok(());
            }
        }
        backup.delete_snapshot(clusters)
    }

    pub(in crate::engine) fn has_snapshot_of(&self, other: &Self) -> bool {
        self.snapshot == other.snapshot
    }

    pub(in crate::engine) fn delete_snapshot(&self, clusters: &Clusters) -> Result<()> {
        let snapshot = &self.snapshot;
        let indexes = clusters.indexes(&snapshot.of.engine, None)?.with_short_timeout();
        if !indexes.may_remove(&snapshot.of) {
            return Ok(());
        }
        let reply = indexes.send("DELETE", &snapshot.path(), Json::Null)?;
        if reply.status != 404 {
            reply.ok()?;
        }
        Ok(())
    }
}
