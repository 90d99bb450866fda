//! Making, sealing and removing indexes. Each carries its home's id, and no other home's is ever touched.

use std::sync::Arc;
use std::time::Duration;

use serde_json::{Value as Json, json};

use super::answers::unreadable;
use super::client::{Client, Reply, Wait};
use super::description::Address;
use super::documents;
use crate::engine::folder::Owner;
use crate::model::{Cancel, Result, limits};

/// The most rows that one request asks for.
pub(super) const HITS: usize = limits::PAGE_ROWS;
/// The wait of a request that a start or a cleanup can do without.
const SHORT_TIMEOUT: Duration = Duration::from_secs(10);

/// Who made the index that has a name.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Ownership {
    NoIndex,
    Own,
    Foreign,
}

pub(super) struct Indexes {
    pub client: Arc<Client>,
    pub owner: Owner,
    pub cancel: Cancel,
    timeout: Duration,
}

impl Indexes {
    pub(super) fn new(client: Arc<Client>, owner: Owner, cancel: Cancel) -> Self {
        Self { timeout: client.settings.timeout.0, client, owner, cancel }
    }

    pub(super) fn with_short_timeout(self) -> Self {
        Self { timeout: self.timeout.min(SHORT_TIMEOUT), ..self }
    }

    pub(super) fn send(&self, method: &str, path: &str, body: Json) -> Result<Reply<'_>> {
        self.client.send(method, path, &body, &Wait::at_most(self.timeout, self.cancel.clone()))
    }

    pub(super) fn call(&self, method: &str, path: &str, body: Json) -> Result<Json> {
        self.send(method, path, body)?.ok()
    }

    fn mark(&self) -> Json {
        json!({"liveset_home": self.owner})
    }

    pub(super) fn ownership(&self, index: &str) -> Result<Ownership> {
        let reply = self.send("GET", &format!("{index}/_mapping"), Json::Null)?;
        if reply.status == 404 {
            return Ok(Ownership::NoIndex);
        }
        let is_own = reply.ok()?[index]["mappings"]["_meta"]["liveset_home"] == self.owner.0;
        Ok(if is_own { Ownership::Own } else { Ownership::Foreign })
    }

    /// Removes the index if this home made it. Gives whose it was.
    pub(super) fn remove_own(&self, index: &str) -> Result<Ownership> {
        let ownership = self.ownership(index)?;
        if ownership == Ownership::Own {
            let reply = self.send("DELETE", index, Json::Null)?;
            if reply.status != 404 {
                reply.ok()?;
            }
        }
        Ok(ownership)
    }

    pub(super) fn may_remove(&self, address: &Address) -> bool {
        let is_ours = address.prefix == self.client.settings.prefix;
        if !is_ours {
            tracing::warn!(index = address.index, "left in the cluster, since the engine's prefix has changed");
        }
        is_ours
    }

    pub(super) fn expect_free(&self, index: &str) -> Result<()> {
        if self.ownership(index)? != Ownership::NoIndex {
            bail!(
                Conflict,
                "the cluster has an index or alias {index} that this home did not make; give the engine a `prefix`"
            );
        }
        Ok(())
    }

    /// Removes what an earlier attempt left under a claimed name.
    pub(super) fn make_room(&self, index: &str) -> Result<()> {
        if self.remove_own(index)? == Ownership::Foreign {
            self.expect_free(index)?;
        }
        Ok(())
    }

    /// Makes a writable index: empty, or a clone of a sealed one.
    pub(super) fn create(&self, index: &str, original: Option<&str>) -> Result<()> {
        self.make_room(index)?;
        let engine = &self.client.settings;
        let reply = match original {
            Some(original) => {
                let settings = json!({"index.number_of_replicas": engine.replicas, "index.blocks.write": null});
                self.send("PUT", &format!("{original}/_clone/{index}"), json!({"settings": settings}))?
            }
            None => {
                let settings = json!({
                    "number_of_shards": engine.shards,
                    "number_of_replicas": engine.replicas,
                    "refresh_interval": -1,
                    "max_result_window": HITS + 1,
                    "max_terms_count": limits::GROUPS,
                    "mapping.total_fields.limit": 50 * limits::COLUMNS,
                });
                self.send("PUT", index, json!({"settings": settings, "mappings": documents::mapping(self.mark())}))?
            }
        };
        // A repeated request finds what its first attempt made.
        let is_made = reply.is_error("resource_already_exists_exception") && self.ownership(index)? == Ownership::Own;
        if !is_made {
            reply.ok()?;
        }
        self.await_shards(index)
    }

    /// Marks a restored index as this home's, and lets it be written.
    pub(super) fn adopt(&self, index: &str) -> Result<()> {
        self.call("PUT", &format!("{index}/_mapping"), json!({"_meta": self.mark()}))?;
        self.call("PUT", &format!("{index}/_settings"), json!({"index.blocks.write": null})).map(drop)
    }

    pub(super) fn await_shards(&self, index: &str) -> Result<()> {
        let conditions = "wait_for_status=yellow&wait_for_no_initializing_shards=true&timeout=2s";
        loop {
            // Copying a shard may take any time, so only a lack of progress ends the wait.
            match self.send("GET", &format!("_cluster/health/{index}?{conditions}"), Json::Null) {
                Ok(reply) => return reply.ok().map(drop),
                Err(error) => {
                    let health = self.call("GET", &format!("_cluster/health/{index}"), Json::Null)?;
                    if health["initializing_shards"] == 0 || self.cancel.is_requested() {
                        return Err(error);
                    }
                }
            }
        }
    }

    pub(super) fn refresh(&self, index: &str) -> Result<()> {
        self.call("POST", &format!("{index}/_refresh"), Json::Null).map(drop)
    }

    /// Makes the index read-only, visible and durable, and checks that it has all its rows. Gives its size.
    pub(super) fn seal(&self, index: &str, rows: u64) -> Result<u64> {
        self.call("PUT", &format!("{index}/_settings"), json!({"index.blocks.write": true}))?;
        self.await_shards(index)?;
        self.refresh(index)?;
        self.call("POST", &format!("{index}/_flush"), Json::Null)?;
        self.expect_rows(index, rows)?;
        // A clone and a half-restored index have the right number of rows too.
        let mark = json!({"liveset_home": self.owner, "liveset_sealed": index});
        self.call("PUT", &format!("{index}/_mapping"), json!({"_meta": mark}))?;
        let stats = self.call("GET", &format!("{index}/_stats/store"), Json::Null)?;
        stats["_all"]["primaries"]["store"]["size_in_bytes"].as_u64().ok_or_else(|| unreadable("a size"))
    }

    pub(super) fn expect_rows(&self, index: &str, rows: u64) -> Result<()> {
        let path = format!("{index}/_search?size=0&track_total_hits=true&allow_partial_search_results=false");
        let reply = self.send("GET", &path, Json::Null)?;
        if reply.status == 404 {
            bail!(Damaged, "the cluster has no index {index}");
        }
        match &reply.ok()?["hits"]["total"]["value"] {
            found if *found == rows => Ok(()),
            found => bail!(Damaged, "the index {index} has {found} rows, and should have {rows}"),
        }
    }
}
