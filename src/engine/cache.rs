//! Decoded columns, text indexes and whatever else is derived from rows, in one cache that has what the pool can spare.
//!
//! An entry must be used twice to push out one that is, so a scan of more than fits leaves the others in place.

use std::any::Any;
use std::path::Path;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Weak};

use foldhash::HashMap;
use parking_lot::Mutex;
use quick_cache::{OptionsBuilder, Weighter};

use super::allocator;
use super::key_index::Scratch;
use crate::model::{Charged, MemoryPool, Name, Reclaim, Result};

/// About what an entry takes beyond its name and its value: its places in the maps, its counts of references, and what
/// the allocator adds to each small part.
const ENTRY_BYTES: usize = 600;
/// The share of the cache for entries that were used again. `quick_cache` derives it anew at each change of capacity,
/// so it is a number of eighths and capacities are multiples of eight, which leaves nothing to round.
const REUSED_SHARE: f64 = 0.875;

pub(crate) type Cached<T> = Arc<Charged<T>>;

#[derive(Clone, PartialEq, Eq, Hash)]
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
struct ByBytes;

impl Weighter<EntryKey, Entry> for ByBytes {
    fn weight(&self, _: &EntryKey, entry: &Entry) -> u64 {
        entry.bytes as u64
    }
}

type Entries = quick_cache::sync::Cache<EntryKey, Entry, ByBytes, foldhash::fast::RandomState>;

fn resize(entries: &Entries, bytes: usize) {
    entries.set_capacity((bytes as u64 / 8).max(1) * 8);
}

struct Reclaimer {
    entries: Arc<Entries>,
    pool_bytes: usize,
}

impl Reclaim for Reclaimer {
    fn evict(&self, bytes: usize) -> bool {
        let before = self.entries.weight() as usize;
        resize(&self.entries, before.saturating_sub(bytes));
        before > 0
    }

    fn after_growth(&self) {
        // The budget has about this much beside the pool and the result cache.
        allocator::trim_above(self.pool_bytes + self.pool_bytes / 8);
    }
}

#[derive(Clone)]
pub(crate) struct ColumnCache {
    entries: Arc<Entries>,
    most_bytes: usize,
    pub pool: Arc<MemoryPool>,
}

impl ColumnCache {
    /// Makes the pool too, which takes from the cache when it runs short.
    pub(crate) fn new(most_bytes: usize, pool_bytes: usize) -> Self {
        // One shard, since an entry may be a large part of the whole.
        let options = OptionsBuilder::new()
            .shards(1)
            .estimated_items_capacity(4_096)
            .weight_capacity(8)
            .hot_allocation(REUSED_SHARE)
            .build()
            .expect("the options are in range");
        let entries = Arc::new(Entries::with_options(options, ByBytes, Default::default(), Default::default()));
        let pool = MemoryPool::new(pool_bytes, Reclaimer { entries: entries.clone(), pool_bytes });
        Self { entries, most_bytes, pool }
    }

    pub(crate) fn bytes(&self) -> usize {
        self.entries.weight() as usize
    }

    pub(super) fn scope(&self) -> ScopedCache {
        static NEXT_SCOPE: AtomicU64 = AtomicU64::new(0);
        ScopedCache { cache: self.clone(), scope: NEXT_SCOPE.fetch_add(1, Ordering::Relaxed), names: Mutex::default() }
    }

    /// In the folder that holds this generation's.
    pub(super) fn scratch_beside(&self, generation_folder: &Path) -> Scratch {
        let folder = generation_folder.parent().unwrap_or(generation_folder).to_owned();
        Scratch { folder, pool: self.pool.clone() }
    }

    fn insert<T: Any + Send + Sync>(&self, key: EntryKey, value: T, value_bytes: usize) -> Cached<T> {
        let bytes = key.name.len() + size_of::<T>() + value_bytes + ENTRY_BYTES;
        let value = Arc::new(Charged::new(value, self.pool.charge(bytes)));
        resize(&self.entries, self.most_bytes.min(self.bytes() + bytes + self.pool.free()));
        self.entries.insert(key, Entry { value: value.clone(), bytes });
        value
    }
}

/// The entries of one segment or generation. They go when it does, so old generations never crowd out live ones.
pub(crate) struct ScopedCache {
    cache: ColumnCache,
    scope: u64,
    names: Mutex<Names>,
}

/// Keeps values alive, and so findable, whatever the cache evicts.
#[derive(Default)]
pub(crate) struct Hold(HashMap<usize, Arc<dyn Any + Send + Sync>>);

impl Hold {
    pub(super) fn add<T: Any + Send + Sync>(&mut self, value: &Cached<T>) {
        self.0.insert(Arc::as_ptr(value).addr(), value.clone());
    }
}

/// The names of a scope's entries, and of some that have been evicted.
#[derive(Default)]
struct Names {
    /// An evicted value is found here for as long as somebody holds it.
    all: HashMap<Name, Weak<dyn Any + Send + Sync>>,
    /// How many were left when the evicted ones were last taken out.
    count_after_pruning: usize,
}

impl ScopedCache {
    fn key(&self, name: &Name) -> EntryKey {
        EntryKey { scope: self.scope, name: name.clone() }
    }

    pub(super) fn peek<T: Any + Send + Sync>(&self, name: &Name) -> Option<Cached<T>> {
        let value = match self.cache.entries.get(&self.key(name)) {
            Some(entry) => entry.value,
            None => self.names.lock().all.get(name)?.upgrade()?,
        };
        value.downcast().ok()
    }

    /// `make` also gives the value's size. A query never waits for another thread's `make`, which may be
    /// running at a load's low priority; at worst both do the work.
    pub(crate) fn get<T: Any + Send + Sync>(
        &self,
        name: &Name,
        make: impl FnOnce() -> Result<(T, usize)>,
    ) -> Result<Cached<T>> {
        if let Some(value) = self.peek(name) {
            return Ok(value);
        }
        let (value, bytes) = make()?;
        let value = self.cache.insert(self.key(name), value, bytes);
        self.note_name(name, Arc::downgrade(&value) as Weak<_>);
        Ok(value)
    }

    /// Queries can invent names without end, so those of evicted entries go whenever the set has doubled.
    fn note_name(&self, name: &Name, value: Weak<dyn Any + Send + Sync>) {
        let mut names = self.names.lock();
        names.all.insert(name.clone(), value);
        if names.all.len() > 2 * names.count_after_pruning {
            names.all.retain(|_, value| value.strong_count() > 0);
            names.count_after_pruning = names.all.len();
        }
    }

    /// Whether the bytes could be cached with nothing pushed out.
    pub(super) fn has_room(&self, bytes: usize) -> bool {
        bytes <= self.cache.pool.free() && self.cache.bytes() + bytes <= self.cache.most_bytes
    }

    pub(super) fn scratch_beside(&self, generation_folder: &Path) -> Scratch {
        self.cache.scratch_beside(generation_folder)
    }

    pub(super) fn pool_bytes(&self) -> usize {
        self.cache.pool.capacity()
    }

    pub(super) fn names(&self) -> Vec<Name> {
        self.names.lock().all.keys().cloned().collect()
    }

    pub(super) fn clear(&self) {
        self.forget(|_| true);
    }

    pub(super) fn forget(&self, unwanted: impl Fn(&str) -> bool) {
        let names: Vec<Name> =
            self.names.lock().all.extract_if(|name, _| unwanted(name)).map(|(name, _)| name).collect();
        for name in names {
            self.cache.entries.remove(&self.key(&name));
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
    use crate::model::Budget;

    /// Takes 1,000 bytes. Tells whether it had to be made.
    fn fetch(scope: &ScopedCache, name: &str) -> bool {
        let mut was_made = false;
        let make = || {
            was_made = true;
            Ok(((), 1_000 - name.len() - ENTRY_BYTES))
        };
        scope.get(&name.into(), make).unwrap();
        was_made
    }

    #[test]
    fn a_scan_of_more_than_fits_leaves_what_is_in_use() {
        for cache in [ColumnCache::new(40_000, 1 << 30), ColumnCache::new(1 << 30, 40_000)] {
            let scope = cache.scope();
            let page: Vec<String> = (0..20).map(|number| format!("page {number}")).collect();
            for round in 0..5 {
                for name in page.iter().chain(&page) {
                    assert!(!fetch(&scope, name) || round == 0, "{name} was evicted before round {round}");
                }
                for number in 0..400 {
                    fetch(&scope, &format!("scan {number}"));
                    assert!(cache.pool.used() <= 40_000);
                }
            }
            assert!(cache.bytes() >= 38_000, "{}", cache.bytes());
            drop(scope);
            assert_eq!((cache.bytes(), cache.pool.used()), (0, 0));
        }
    }

    #[test]
    fn a_request_takes_from_the_cache_but_not_what_is_being_read() {
        let cache = ColumnCache::new(10_000, 10_000);
        let scope = cache.scope();
        for name in ["a", "b", "c", "d"] {
            fetch(&scope, name);
        }
        assert!(cache.scope().peek::<()>(&"a".into()).is_none());
        let being_read = scope.peek::<()>(&"a".into()).unwrap();
        let budget = Budget::new(None, cache.pool.clone());
        assert!(budget.reserve_at_once(9_000).is_err());
        assert!(!fetch(&scope, "a") && fetch(&scope, "b"), "only what is held is found once it is evicted");
        drop(being_read);
        drop(budget.reserve_at_once(9_375).unwrap());

        assert!(fetch(&scope, "a") && !fetch(&scope, "a"), "the cache does not grow back");
    }

    #[test]
    fn names_count_towards_the_size_and_go_with_their_entries() {
        let cache = ColumnCache::new(10_000, 1 << 30);
        let scope = cache.scope();
        for number in 0..1_000 {
            scope.get(&format!("{number:0>width$}", width = 1_000 - ENTRY_BYTES).into(), || Ok(((), 0))).unwrap();
        }
        assert_eq!(cache.bytes(), 10_000);
        assert!((10..=22).contains(&scope.names().len()), "{}", scope.names().len());
    }
}
