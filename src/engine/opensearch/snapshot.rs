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
use crate::engine::folder;
use crate::engine::manifest::{Contents, FileEntry, Manifest};
use crate::engine::sealed;
use crate::model::{AtPath, Cancel, Result, Time};

const FILE: &str = "snapshot.json";
/// A load that sends more than this gets a snapshot of its own.
pub(super) const LOGGED_BYTES: usize = 64 << 20;
const LOGS: usize = 1_000;

#[derive(Clone, PartialEq, Serialize, Deserialize)]
struct Snapshot {
    of: Address,
    repository: String,
    name: String,
    taken_at: Time,
}

#[derive(Serialize, Deserialize)]
pub(in crate::engine) struct Backup {
    snapshot: Snapshot,
    /// Played over the snapshot, in this order.
    pub logs: Vec<FileEntry>,
}

pub(super) fn write_log(folder: &Path, address: &Address, actions: &[Vec<u8>]) -> Result<FileEntry> {
    let bytes = lz4_flex::compress_prepend_size(&postcard::to_stdvec(actions).at_path(folder)?);
    let entry = FileEntry::of(format!("{}.log", address.index), &bytes);
    folder::write_new(&folder.join(&entry.name), &bytes).map(|()| entry)
}

impl Snapshot {
    fn path(&self) -> String {
        format!("_snapshot/{}/{}", self.repository, self.name)
    }

    fn state(&self, indexes: &Indexes) -> Result<String> {
        let reply = indexes.send("GET", &self.path(), Json::Null)?;
        let found = if reply.is("snapshot_missing_exception") { Json::Null } else { reply.ok()? };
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

    fn read(folder: &Path) -> Result<Self> {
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
        earlier: Option<&Path>,
    ) -> Result<Option<Self>> {
        let (address, now) = (&description.address, Time::now());
        let indexes = clusters.indexes(&address.engine, None)?;
        let settings = &indexes.client.settings;
        let Some(repository) = settings.snapshot_repository.clone() else { return Ok(None) };
        let is_original = |folder: &&Path| match Manifest::read(folder).map(|manifest| manifest.contents) {
            Ok(Contents::OpenSearch(theirs)) => description.changed_from == Some(theirs.address.index),
            _ => false,
        };
        if let Some(Ok(Self { snapshot, mut logs })) = earlier.filter(is_original).map(Self::read)
            && (&snapshot.of.engine, &snapshot.of.prefix, &snapshot.repository)
                == (&address.engine, &address.prefix, &repository)
            && (snapshot.taken_at > now.minus(settings.snapshot_interval.0) && logs.len() < LOGS)
            && snapshot.state(&indexes)? == "success"
        {
            logs.extend_from_slice(own_logs);
            return Ok(Some(Self { snapshot, logs }));
        }
        let name = format!("{}-{}-{}", address.index, clusters.owner.0, now.0);
        Ok(Some(Self { snapshot: Snapshot { of: address.clone(), repository, name, taken_at: now }, logs: Vec::new() }))
    }

    /// Takes the snapshot, unless it is an earlier backup's. The folder that names it must be in place already,
    /// so that a crash leaves no snapshot that nothing accounts for.
    pub(in crate::engine) fn take(&self, clusters: &Clusters, cancel: &Cancel) -> Result<()> {
        let (snapshot, indexes) = (&self.snapshot, clusters.indexes(&self.snapshot.of.engine, Some(cancel))?);
        if !self.logs.is_empty() {
            return Ok(());
        }
        let request = json!({"indices": snapshot.of.index, "include_global_state": false});
        let reply = indexes.send("PUT", &snapshot.path(), request)?;
        // A repeated request finds what its first attempt began.
        if !reply.is("invalid_snapshot_name_exception") {
            reply.ok()?;
        }
        for attempt in 0.. {
            match snapshot.state(&indexes)?.as_str() {
                "in_progress" => drop(indexes.client.job_wait(Some(cancel)).pause(attempt / 4)?),
                state => return snapshot.expect_whole(state),
            }
        }
        Ok(())
    }

    pub(in crate::engine) fn verify(clusters: &Clusters, folder: &Path) -> Result<()> {
        let Self { snapshot, logs } = Self::read(folder)?;
        logs.iter().try_for_each(|log| log.verify(folder))?;
        snapshot.expect_whole(&snapshot.state(&clusters.indexes(&snapshot.of.engine, None)?.with_short_timeout())?)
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
            Err(error) if error.code == crate::model::Code::Damaged => Self::verify(clusters, folder)?,
            sound_or_unknown => return sound_or_unknown,
        }
        let (Self { snapshot, logs }, index) = (Self::read(folder)?, &description.address.index);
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
        for path in logs.iter().map(|log| folder.join(&log.name)) {
            let bytes = lz4_flex::decompress_size_prepended(&std::fs::read(&path).at_path(&path)?).at_path(&path)?;
            let actions: Vec<Vec<u8>> = postcard::from_bytes(&bytes).at_path(&path)?;
            bulk::send(&indexes.client, index, actions.into_iter(), &indexes.cancel)?;
        }
        indexes.seal(index, description.rows)?;
        clusters.half_restored.lock().remove(index);
        Ok(())
    }

    /// Deletes the snapshot that the backup in `folder` names, unless a backup beside it does too.
    pub(in crate::engine) fn release(clusters: &Clusters, folder: &Path) -> Result<()> {
        let Some(Self { snapshot, .. }) = Self::read(folder).ok().filter(|_| clusters.owner.owns(folder)) else {
            return Ok(());
        };
        let mut siblings = folder::entries(folder.parent().unwrap_or(folder))?.into_iter();
        if siblings.any(|other| other != folder && Self::read(&other).is_ok_and(|theirs| theirs.snapshot == snapshot)) {
            return Ok(());
        }
        let indexes = clusters.indexes(&snapshot.of.engine, None)?.with_short_timeout();
        if !indexes.may_remove(&snapshot.of) {
            return Ok(());
        }
        let reply = indexes.send("DELETE", &snapshot.path(), Json::Null)?;
        if reply.status == 404 { Ok(()) } else { reply.ok().map(drop) }
    }
}
