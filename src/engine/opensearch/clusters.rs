//! The configured clusters, and the indexes that this home has claimed in them.
//!
//! A claim is written into a generation's folder before its index is made, and the folder goes only after the index.
//! So no crash or outage leaves an index that nothing accounts for.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Weak};

use parking_lot::{Mutex, RwLock};

use super::client::Client;
use super::description::Address;
use super::indexes::Indexes;
use crate::config::Config;
use crate::engine::folder::{self, Owner};
use crate::engine::sealed;
use crate::model::{Cancel, Result};

const CLAIM: &str = "claim";

pub(in crate::engine) struct Clusters {
    pub(super) owner: Owner,
    clients: RwLock<BTreeMap<String, Result<Arc<Client>>>>,
    in_use: Mutex<Vec<Weak<Address>>>,
    /// Folders and claims that go as soon as their indexes are unused and their cluster answers.
    pub(super) to_remove: Mutex<BTreeSet<PathBuf>>,
    /// Indexes whose restore has begun and not finished. They can be searched, but have only some of their changes.
    pub(super) half_restored: Mutex<BTreeSet<String>>,
}

fn claim_path(folder: &Path, address: &Address) -> PathBuf {
    folder.join(format!("{}.{CLAIM}", address.index))
}

pub(super) fn claims(folder: &Path) -> Result<Vec<PathBuf>> {
    let mut files = folder::entries(folder)?;
    files.retain(|path| path.extension().is_some_and(|ending| ending == CLAIM));
    Ok(files)
}

impl Clusters {
    pub(in crate::engine) fn new(owner: Owner) -> Self {
        Self {
            owner,
            clients: RwLock::default(),
            in_use: Mutex::default(),
            to_remove: Mutex::default(),
            half_restored: Mutex::default(),
        }
    }

    pub(in crate::engine) fn configure(&self, config: &Config) {
        let most_queries = config.settings.limits.queries_in_flight.div_ceil(2);
        let mut clients = BTreeMap::new();
        for (name, settings) in &config.settings.engines {
            clients.insert(name.clone(), Client::new(name, settings, &config.home, most_queries).map(Arc::new));
        }
        *self.clients.write() = clients;
    }

    pub(super) fn client(&self, engine: &str) -> Result<Arc<Client>> {
        self.clients.read().get(engine).cloned().unwrap_or_else(|| {
            bail!(EngineUnavailable, "this generation is kept in engine {engine}, which liveset.toml no longer has")
        })
    }

    pub(super) fn indexes(&self, engine: &str, cancel: Option<&Cancel>) -> Result<Indexes> {
        Ok(Indexes::new(self.client(engine)?, self.owner.clone(), cancel.cloned().unwrap_or_default()))
    }

    pub(in crate::engine) fn check_is_whole(&self, index: &str) -> Result<()> {
        if self.half_restored.lock().contains(index) {
            bail!(Damaged, "the index {index} was damaged, and is being restored from its backup");
        }
        Ok(())
    }

    /// The index is not removed while the result lives.
    pub(super) fn hold(&self, address: &Address) -> Arc<Address> {
        let held = Arc::new(address.clone());
        let mut in_use = self.in_use.lock();
        in_use.retain(|other| other.strong_count() > 0);
        in_use.push(Arc::downgrade(&held));
        held
    }

    pub(super) fn is_in_use(&self, address: &Address) -> bool {
        self.in_use.lock().iter().filter_map(Weak::upgrade).any(|held| *held == *address)
    }

    pub(super) fn has_claimed(folder: &Path, address: &Address) -> bool {
        claim_path(folder, address).exists()
    }

    /// Syncs a claim on the index into the folder, and holds the index.
    pub(in crate::engine) fn claim(&self, folder: &Path, address: &Address) -> Result<Arc<Address>> {
        let _not_while_removing = self.to_remove.lock();
        folder::replace(&claim_path(folder, address), &sealed::to_bytes(address))?;
        if let Some(parent) = folder.parent() {
            folder::sync(parent)?;
        }
        Ok(self.hold(address))
    }
}
