//! An open, sealed index: searching it, verifying it and pointing the alias at it.

use std::sync::{Arc, OnceLock};

use foldhash::HashMap;
use parking_lot::Mutex;
use serde_json::{Value as Json, json};

use super::client::Wait;
use super::clusters::Clusters;
use super::description::{Address, Description};
use super::indexes::Ownership;
use super::summary::Summary;
use crate::model::{Budget, Code, DatasetKey, Error, Name, Result};

pub(in crate::engine) struct Index {
    clusters: Arc<Clusters>,
    pub description: Description,
    /// While it lives, the index is not removed.
    _in_use: Arc<Address>,
    /// Set once a search has found the index missing.
    damage: OnceLock<Error>,
    /// The distinct texts of the columns that were indexed in format 1. `None` where they are too many.
    pub(super) old_texts: Mutex<HashMap<Name, Option<Arc<[String]>>>>,
}

/// What a dataset's alias in a cluster should point at.
#[derive(Clone, Copy, PartialEq)]
pub(in crate::engine) enum AliasTarget {
    ThisIndex,
    /// The dataset has moved to another engine.
    NoIndex,
}

impl Index {
    pub(in crate::engine) fn open(clusters: &Arc<Clusters>, description: Description) -> Self {
        let in_use = clusters.hold(&description.address);
        Self {
            clusters: clusters.clone(),
            _in_use: in_use,
            description,
            damage: OnceLock::new(),
            old_texts: Mutex::default(),
        }
    }

    pub(in crate::engine) fn damage(&self) -> Option<&Error> {
        self.damage.get()
    }

    pub(in crate::engine) fn bytes(&self) -> u64 {
        self.description.bytes
    }

    pub(super) fn column(&self, name: &str) -> Option<&Summary> {
        self.description.columns.get(name)
    }

    /// The whole answer of every shard, or an error.
    pub(super) fn search(&self, body: &Json, budget: &Budget) -> Result<Json> {
        budget.check()?;
        let Address { engine, index, .. } = &self.description.address;
        let client = self.clusters.client(engine)?;
        // Only a query has a time limit. It keeps its place until this returns.
        let _place = if budget.time.is_some() { Some(client.admit()?) } else { None };
        let wait = match budget.time {
            Some(time) => Wait::for_query(time),
            None => client.job_wait(None),
        };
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

    /// Moves the alias that other tools use.
    pub(in crate::engine) fn move_alias(&self, dataset: &DatasetKey, target: AliasTarget) -> Result<()> {
        let Address { engine, index, .. } = &self.description.address;
        let indexes = self.clusters.indexes(engine, None)?.with_short_timeout();
        let alias = format!("{}{dataset}", indexes.client.settings.prefix);
        let reply = indexes.send("GET", &format!("_alias/{alias}"), Json::Null)?;
        let holders = if reply.status == 404 { Json::Null } else { reply.ok()? };
        let mut actions = Vec::new();
        if let Some(holders) = holders.as_object() {
            for holder in holders.keys() {
                if indexes.ownership(holder)? == Ownership::Foreign {
                    bail!(Conflict, "the alias {alias} stays on {holder}, which this home did not make");
                }
                if target == AliasTarget::NoIndex || holder != index {
                    actions.push(json!({"remove": {"index": holder, "alias": alias}}));
                }
            }
        }
        if target == AliasTarget::ThisIndex && holders.get(index).is_none() {
            actions.push(json!({"add": {"index": index, "alias": alias}}));
        }
        if !actions.is_empty() {
            indexes.call("POST", "_aliases", json!({"actions": actions}))?;
        }
        Ok(())
    }
}

impl Description {
    pub(in crate::engine) fn verify(&self, clusters: &Clusters) -> Result<()> {
        let indexes = clusters.indexes(&self.address.engine, None)?.with_short_timeout();
        let index = &self.address.index;
        indexes.expect_rows(index, self.rows)?;
        let mapping = indexes.call("GET", &format!("{index}/_mapping"), Json::Null)?;
        if mapping[index]["mappings"]["_meta"]["liveset_sealed"] != **index {
            bail!(Damaged, "the index {index} was never finished");
        }
        Ok(())
    }
}
