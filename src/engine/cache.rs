//! Decoded parts of segments, in one size-bounded cache.

use std::any::Any;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use foldhash::HashSet;
use moka::policy::EvictionPolicy;
use parking_lot::Mutex;

use crate::model::{Name, Result};

#[derive(Clone)]
struct Entry {
    value: Arc<dyn Any + Send + Sync>,
    bytes: usize,
}

#[derive(Clone)]
pub(crate) struct ColumnCache(moka::sync::Cache<(u64, Name), Entry, foldhash::fast::RandomState>);

impl ColumnCache {
    pub(crate) fn new(bytes: u64) -> Self {
        let builder = moka::sync::Cache::builder().max_capacity(bytes).eviction_policy(EvictionPolicy::lru());
        let weigh = |_: &(u64, Name), entry: &Entry| (entry.bytes + 200).try_into().unwrap_or(u32::MAX);
        Self(builder.weigher(weigh).build_with_hasher(Default::default()))
    }

    /// Frees what was dropped, and tells the bytes still held.
    pub(crate) fn settle(&self) -> u64 {
        self.0.run_pending_tasks();
        self.0.weighted_size()
    }

    pub(crate) fn scope(&self) -> ScopedCache {
        static OWNERS: AtomicU64 = AtomicU64::new(0);
        ScopedCache { cache: self.clone(), owner: OWNERS.fetch_add(1, Ordering::Relaxed), names: Mutex::default() }
    }
}

/// One owner's entries in the cache. They go when it does, so old generations never crowd out live ones.
pub(crate) struct ScopedCache {
    cache: ColumnCache,
    owner: u64,
    names: Mutex<HashSet<Name>>,
}

impl ScopedCache {
    pub(super) fn peek<T: Any + Send + Sync>(&self, name: &Name) -> Option<Arc<T>> {
        self.cache.0.get(&(self.owner, name.clone()))?.value.downcast().ok()
    }

    /// `make` also gives the value's size. A query never waits for another thread's `make`, which may be
    /// running at a load's low priority; at worst both do the work.
    pub(crate) fn get<T: Any + Send + Sync>(
        &self,
        name: &Name,
        make: impl FnOnce() -> Result<(T, usize)>,
    ) -> Result<Arc<T>> {
        if let Some(value) = self.peek(name) {
            return Ok(value);
        }
        let (value, bytes) = make()?;
        let value = Arc::new(value);
        self.names.lock().insert(name.clone());
        self.cache.0.insert((self.owner, name.clone()), Entry { value: value.clone(), bytes });
        Ok(value)
    }

    pub(super) fn names(&self) -> Vec<Name> {
        self.names.lock().iter().cloned().collect()
    }

    pub(super) fn clear(&self) {
        self.forget(|_| true);
    }

    pub(super) fn forget(&self, unwanted: impl Fn(&str) -> bool) {
        let names: Vec<Name> = self.names.lock().extract_if(|name| unwanted(name)).collect();
        names.into_iter().for_each(|name| self.cache.0.invalidate(&(self.owner, name)));
    }
}

impl Drop for ScopedCache {
    fn drop(&mut self) {
        self.forget(|_| true);
    }
}
