//! Decoded columns, text indexes and whatever else is derived from rows, in one size-bounded cache.

use std::any::Any;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use foldhash::HashSet;
use moka::policy::EvictionPolicy;
use parking_lot::Mutex;

use crate::model::{Name, Result};

/// About what an entry takes beyond its name and its value.
const ENTRY_BYTES: usize = 200;

#[derive(PartialEq, Eq, Hash)]
struct EntryKey {
    scope: u64,
    name: Name,
}

#[derive(Clone)]
struct Entry {
    value: Arc<dyn Any + Send + Sync>,
    bytes: usize,
}

#[derive(Clone)]
pub(crate) struct ColumnCache(moka::sync::Cache<EntryKey, Entry, foldhash::fast::RandomState>);

impl ColumnCache {
    pub(crate) fn new(bytes: u64) -> Self {
        let builder = moka::sync::Cache::builder().max_capacity(bytes).eviction_policy(EvictionPolicy::lru());
        let weigh =
            |key: &EntryKey, entry: &Entry| (key.name.len() + entry.bytes + ENTRY_BYTES).try_into().unwrap_or(u32::MAX);
        Self(builder.weigher(weigh).build_with_hasher(Default::default()))
    }

    /// Frees what was dropped, and tells the bytes still held.
    pub(crate) fn settle(&self) -> u64 {
        self.0.run_pending_tasks();
        self.0.weighted_size()
    }

    pub(super) fn scope(&self) -> ScopedCache {
        static NEXT_SCOPE: AtomicU64 = AtomicU64::new(0);
        ScopedCache { cache: self.clone(), scope: NEXT_SCOPE.fetch_add(1, Ordering::Relaxed), names: Mutex::default() }
    }
}

/// The entries of one segment or generation. They go when it does, so old generations never crowd out live ones.
pub(crate) struct ScopedCache {
    cache: ColumnCache,
    scope: u64,
    names: Mutex<Names>,
}

/// The names of a scope's entries, and of some that have been evicted.
#[derive(Default)]
struct Names {
    all: HashSet<Name>,
    /// How many were left when the evicted ones were last taken out.
    count_after_pruning: usize,
}

impl ScopedCache {
    fn key(&self, name: &Name) -> EntryKey {
        EntryKey { scope: self.scope, name: name.clone() }
    }

    pub(super) fn peek<T: Any + Send + Sync>(&self, name: &Name) -> Option<Arc<T>> {
        self.cache.0.get(&self.key(name))?.value.downcast().ok()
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
        self.cache.0.insert(self.key(name), Entry { value: value.clone(), bytes });
        self.note_name(name);
        Ok(value)
    }

    /// Queries can invent names without end, so those of evicted entries go whenever the set has doubled.
    fn note_name(&self, name: &Name) {
        let mut names = self.names.lock();
        names.all.insert(name.clone());
        if names.all.len() > 2 * names.count_after_pruning {
            names.all.retain(|name| self.cache.0.contains_key(&self.key(name)));
            names.count_after_pruning = names.all.len();
        }
    }

    pub(super) fn names(&self) -> Vec<Name> {
        self.names.lock().all.iter().cloned().collect()
    }

    pub(super) fn clear(&self) {
        self.forget(|_| true);
    }

    pub(super) fn forget(&self, unwanted: impl Fn(&str) -> bool) {
        let names: Vec<Name> = self.names.lock().all.extract_if(|name| unwanted(name)).collect();
        for name in names {
            self.cache.0.invalidate(&self.key(&name));
        }
    }
}

impl Drop for ScopedCache {
    fn drop(&mut self) {
        self.clear();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_full_cache_evicts_and_a_dropped_scope_leaves_nothing() {
        let cache = ColumnCache::new(2_500);
        let scope = cache.scope();
        for name in ["a", "b", "c"] {
            scope.get(&name.into(), || Ok((name, 1_000 - name.len() - ENTRY_BYTES))).unwrap();
            cache.settle();
        }
        assert_eq!(cache.settle(), 2_000);
        assert_eq!(scope.peek::<&str>(&"a".into()), None);
        assert_eq!(scope.peek(&"c".into()), Some(Arc::new("c")));
        assert_eq!(cache.scope().peek::<&str>(&"c".into()), None);
        drop(scope);
        assert_eq!(cache.settle(), 0);
    }

    #[test]
    fn names_count_towards_the_size_and_go_with_their_entries() {
        let cache = ColumnCache::new(10_000);
        let scope = cache.scope();
        for number in 0..1_000 {
            scope.get(&format!("{number:0>800}").into(), || Ok(((), 0))).unwrap();
            cache.settle();
        }
        assert_eq!(cache.settle(), 10_000);
        assert!((10..=22).contains(&scope.names().len()), "{}", scope.names().len());
        drop(scope);
        assert_eq!(cache.settle(), 0);
    }
}
