//! The OpenSearch engine: a generation is a read-only index, and its folder holds only a description of it.

mod aggregate;
mod bulk;
mod client;
mod clusters;
mod derived;
mod documents;
mod draft;
mod filter;
mod indexes;
mod page;
mod rows;
mod snapshot;

use std::collections::BTreeMap;
use std::sync::{Arc, OnceLock};
use std::time::Instant;

pub(super) use clusters::Clusters;
pub(super) use draft::Draft;
use serde::{Deserialize, Serialize};
use serde_json::Value as Json;
pub(super) use snapshot::Backup;

use self::client::Wait;
use self::documents::Summary;
use crate::model::{Code, Error, KeySecret, Name, Result};

/// Where an index is.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Address {
    /// Its section in liveset.toml.
    pub engine: String,
    pub index: String,
    /// The engine's when the index was made. A copy of a home that has its own prefix removes nothing of the original's.
    prefix: String,
}

/// What a generation's manifest says of its index.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Description {
    pub address: Address,
    bytes: u64,
    rows: u64,
    /// Each row has a number below this. A fork goes on counting, so a number never means two rows.
    next_row: u64,
    /// The attributes from which each document's `key` was made, and the secret that hashed long ones.
    key: (Vec<Name>, KeySecret),
    /// Columns that are null in every row are left out.
    columns: BTreeMap<Name, Summary>,
    /// The index that this one was cloned from, if the folder holds the changes made since.
    changed_from: Option<String>,
}

pub(super) struct Index {
    clusters: Arc<Clusters>,
    pub description: Description,
    /// While it lives, the index is not removed.
    _in_use: Arc<Address>,
    /// Set once a search has found the index missing.
    damage: OnceLock<Error>,
}

/// Whole numbers below this are exact as doubles, which the cluster's sums and scripted sorts are.
const EXACT_IN_DOUBLES: u128 = 1 << 53;

fn inexact(what: impl std::fmt::Display) -> Error {
    fault!(InvalidQuery, "OpenSearch cannot {what} exactly, so this is refused; the embedded engine can")
}

impl Index {
    pub(super) fn open(clusters: &Arc<Clusters>, description: Description) -> Self {
        let in_use = clusters.hold(&description.address);
        Self { clusters: clusters.clone(), _in_use: in_use, description, damage: OnceLock::new() }
    }

    pub(super) fn damage(&self) -> Option<&Error> {
        self.damage.get()
    }

    pub(super) fn bytes(&self) -> u64 {
        self.description.bytes
    }

    fn column(&self, name: &str) -> Option<&Summary> {
        self.description.columns.get(name)
    }

    /// The whole answer of every shard, or an error.
    fn search(&self, body: &Json, deadline: Option<Instant>) -> Result<Json> {
        let Address { engine, index, .. } = &self.description.address;
        let client = self.clusters.client(engine)?;
        let _admitted = deadline.map(|_| client.admit()).transpose()?;
        let wait = deadline.map_or_else(|| client.patience(None), Wait::for_query);
        self.clusters.check_is_whole(index)?;
        let reply = client.send("POST", &format!("{index}/_search?allow_partial_search_results=false"), body, &wait)?;
        self.clusters.check_is_whole(index)?;
        match reply.status {
            404 => {
                let missing = fault!(
                    Damaged,
                    "the index {index} is missing from engine {engine}; it is restored if it has a backup"
                );
                Err(self.damage.get_or_init(|| missing).clone())
            }
            400 => reply.ok().map_err(|error| error.coded(Code::LimitExceeded)),
            _ => reply.ok(),
        }
    }
}

/// The items of a JSON array; none for anything else.
fn items(json: &Json) -> &[Json] {
    json.as_array().map_or(&[], Vec::as_slice)
}

fn unreadable(what: &str) -> Error {
    fault!(EngineUnavailable, "OpenSearch gave an answer without {what}")
}
