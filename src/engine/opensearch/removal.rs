//! Removing a folder together with what it has claimed in a cluster.
//!
//! The folder goes only after its index or snapshot, so no crash or outage leaves one that nothing accounts for.

use std::path::Path;

use parking_lot::MutexGuard;

use super::clusters::{Clusters, claims};
use super::description::Address;
use super::snapshot::Backup;
use crate::engine::manifest::{Contents, Manifest};
use crate::engine::sealed;
use crate::model::{AtPath, Result};

fn is_in_a_cluster(folder: &Path) -> Result<bool> {
    Ok(!claims(folder)?.is_empty() || Backup::is_in(folder))
}

impl Clusters {
    /// Takes a folder off the list of those to remove, since a job builds in it again.
    pub(in crate::engine) fn cancel_removal(&self, folder: &Path) -> Result<()> {
        if is_in_a_cluster(folder)? {
            self.to_remove.lock().remove(folder);
        }
        Ok(())
    }

    /// The indexes that earlier steps of a job built in `folder` go once nothing reads them.
    pub(super) fn release_earlier(&self, folder: &Path) -> Result<()> {
        let claims = claims(folder)?;
        if claims.len() > 1 {
            self.to_remove.lock().extend(claims);
        }
        Ok(())
    }

    /// Removes an index's or a backup's folder and what it stands for in a cluster, now or as soon as it can.
    pub(in crate::engine) fn remove(&self, folder: &Path) -> Result<()> {
        if !is_in_a_cluster(folder)? {
            return self.owner.remove(folder);
        }
        let mut to_remove = self.to_remove.lock();
        let removed = self.try_remove(folder).unwrap_or_else(|error| {
            tracing::warn!(folder = %folder.display(), %error, "this will be removed later");
            false
        });
        if !removed {
            to_remove.insert(folder.to_owned());
        }
        Ok(())
    }

    pub(in crate::engine) fn finish_removals(&self) {
        let paths = self.to_remove.lock().clone();
        for path in paths {
            let mut to_remove = self.to_remove.lock();
            if to_remove.contains(&path) && (!path.exists() || self.try_remove(&path).unwrap_or(false)) {
                to_remove.remove(&path);
            }
            MutexGuard::unlock_fair(to_remove);
        }
    }

    /// `path` is a claim or a folder. False if it has to be tried again, since an index is still in use.
    fn try_remove(&self, path: &Path) -> Result<bool> {
        if path.is_file()
            && let Some(folder) = path.parent()
        {
            let address: Address = sealed::read(path)?;
            // The claim on the generation's own index stays for as long as its folder.
            if let Contents::OpenSearch(own) = Manifest::read(folder)?.contents
                && own.address == address
            {
                return Ok(true);
            }
            return self.release(path);
        }
        for claim in claims(path)? {
            if !self.release(&claim)? {
                return Ok(false);
            }
        }
        Backup::release(self, path)?;
        self.owner.remove(path)?;
        Ok(true)
    }

    /// Removes a claim and its index. False if the index is still in use.
    fn release(&self, claim: &Path) -> Result<bool> {
        let address: Address = sealed::read(claim)?;
        if self.is_in_use(&address) {
            return Ok(false);
        }
        let indexes = self.indexes(&address.engine, None)?.with_short_timeout();
        if indexes.may_remove(&address) {
            indexes.remove_own(&address.index)?;
        }
        std::fs::remove_file(claim).at_path(claim)?;
        Ok(true)
    }
}
