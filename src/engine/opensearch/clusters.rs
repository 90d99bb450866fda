//! The configured clusters, and removing from them what a folder has claimed.
//!
//! A claim is written into a generation's folder before its index is made, and the folder goes only after the index.
//! So no crash or outage leaves an index that nothing accounts for.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Weak};

use parking_lot::{Mutex, MutexGuard, RwLock};

use super::client::Client;
use super::indexes::Indexes;
use super::{Address, Backup};
use crate::config::Config;
use crate::engine::folder::{self, Owner};
use crate::engine::manifest::{Contents, Manifest};
use crate::engine::sealed;
use crate::model::{AtPath, Cancel, Result};

const CLAIM: &str = "claim";

pub(in crate::engine) struct Clusters {
    pub owner: Owner,
    clients: RwLock<BTreeMap<String, Result<Arc<Client>>>>,
    in_use: Mutex<Vec<Weak<Address>>>,
    /// Folders and claims that go as soon as their indexes are unused and their cluster answers.
    unwanted: Mutex<BTreeSet<PathBuf>>,
    /// Indexes whose restore has begun and not finished. They can be searched, but have only some of their changes.
    pub(super) half_restored: Mutex<BTreeSet<String>>,
}

fn claim_path(folder: &Path, address: &Address) -> PathBuf {
    folder.join(format!("{}.{CLAIM}", address.index))
}

fn claims(folder: &Path) -> Result<Vec<PathBuf>> {
    let mut files = folder::entries(folder)?;
    files.retain(|path| path.extension().is_some_and(|ending| ending == CLAIM));
    Ok(files)
}

fn is_in_a_cluster(folder: &Path) -> Result<bool> {
    Ok(!claims(folder)?.is_empty() || Backup::is_in(folder))
}

impl Clusters {
    pub(in crate::engine) fn new(owner: Owner) -> Self {
        Self {
            owner,
            clients: RwLock::default(),
            in_use: Mutex::default(),
            unwanted: Mutex::default(),
            half_restored: Mutex::default(),
        }
    }

    pub(in crate::engine) fn configure(&self, config: &Config) {
        let most_queries = config.settings.limits.queries_in_flight.div_ceil(2);
        let client = |(name, settings): (&String, _)| {
            (name.clone(), Client::new(name, settings, &config.home, most_queries).map(Arc::new))
        };
        let clients = config.settings.engines.iter().map(client).collect();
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

    pub(super) fn hold(&self, address: &Address) -> Arc<Address> {
        let (held, mut in_use) = (Arc::new(address.clone()), self.in_use.lock());
        in_use.retain(|other| other.strong_count() > 0);
        in_use.push(Arc::downgrade(&held));
        held
    }

    pub(super) fn is_in_use(&self, address: &Address) -> bool {
        self.in_use.lock().iter().filter_map(Weak::upgrade).any(|held| *held == *address)
    }

    /// Takes a folder off the list of those to remove, since a job builds in it again.
    pub(in crate::engine) fn reprieve(&self, folder: &Path) -> Result<()> {
        if is_in_a_cluster(folder)? {
            self.unwanted.lock().remove(folder);
        }
        Ok(())
    }

    pub(super) fn has_claimed(folder: &Path, address: &Address) -> bool {
        claim_path(folder, address).exists()
    }

    pub(super) fn claim(&self, folder: &Path, address: &Address) -> Result<Arc<Address>> {
        let _not_while_removing = self.unwanted.lock();
        folder::replace(&claim_path(folder, address), &sealed::to_bytes(address))?;
        folder.parent().map_or(Ok(()), folder::sync).map(|()| self.hold(address))
    }

    /// The indexes that earlier steps of a job built in `folder` go once nothing reads them.
    pub(super) fn release_earlier(&self, folder: &Path) -> Result<()> {
        let claims = claims(folder)?;
        if claims.len() > 1 {
            self.unwanted.lock().extend(claims);
        }
        Ok(())
    }

    /// Removes an index's or a backup's folder and what it stands for in a cluster, now or as soon as it can.
    pub(in crate::engine) fn remove(&self, folder: &Path) -> Result<()> {
        if !is_in_a_cluster(folder)? {
            return self.owner.remove(folder);
        }
        let mut unwanted = self.unwanted.lock();
        let removed = self.try_remove(folder).unwrap_or_else(|error| {
            tracing::warn!(folder = %folder.display(), %error, "this will be removed later");
            false
        });
        unwanted.extend((!removed).then(|| folder.to_owned()));
        Ok(())
    }

    pub(in crate::engine) fn finish_removals(&self) {
        let paths = self.unwanted.lock().clone();
        for path in paths {
            let mut unwanted = self.unwanted.lock();
            if unwanted.contains(&path) && (!path.exists() || self.try_remove(&path).unwrap_or(false)) {
                unwanted.remove(&path);
            }
            MutexGuard::unlock_fair(unwanted);
        }
    }

    fn try_remove(&self, path: &Path) -> Result<bool> {
        if let Some(folder) = path.parent().filter(|_| path.is_file()) {
            let address: Address = sealed::read(path)?;
            let contents = Manifest::read(folder)?.contents;
            return Ok(matches!(contents, Contents::OpenSearch(own) if own.address == address) || self.release(path)?);
        }
        for claim in claims(path)? {
            if !self.release(&claim)? {
                return Ok(false);
            }
        }
        Backup::release(self, path)?;
        self.owner.remove(path).map(|()| true)
    }

    fn release(&self, claim: &Path) -> Result<bool> {
        let address: Address = sealed::read(claim)?;
        if self.is_in_use(&address) {
            return Ok(false);
        }
        let indexes = self.indexes(&address.engine, None)?.hurried();
        if indexes.may_remove(&address) {
            indexes.remove_own(&address.index)?;
        }
        std::fs::remove_file(claim).at_path(claim).map(|()| true)
    }
}
