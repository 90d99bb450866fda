//! Numbers keys in the order in which they are added, in at most about 25 bytes each.
//!
//! A large hash table misses the processor's cache at every key. Sources often give their keys in ascending order,
//! and in the same order as last time, so the table is built only when a key is added out of order, or when many are
//! looked up out of order.

use std::hash::BuildHasher;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicUsize, Ordering};

use hashbrown::HashTable;
use hashbrown::hash_table::Entry;

use super::Key;

/// Keys that can be hashed in the time of one binary search.
const SEARCH_COST: usize = 16;

#[derive(Default)]
pub(crate) struct KeyTable {
    /// In ascending order, unless there is an `index`.
    keys: Vec<Key>,
    index: OnceLock<HashTable<u32>>,
    /// Binary searches so far. The index is built once they have cost as much as building it does.
    searches: AtomicUsize,
    hasher: foldhash::fast::RandomState,
}

impl KeyTable {
    pub(crate) fn with_capacity(keys: usize) -> Self {
        Self { keys: Vec::with_capacity(keys), ..Self::default() }
    }

    pub(crate) fn len(&self) -> usize {
        self.keys.len()
    }

    fn get_or_build_index(&self) -> &HashTable<u32> {
        self.index.get_or_init(|| {
            let mut index = HashTable::with_capacity(self.keys.capacity());
            let hash = |number: &u32| self.hasher.hash_one(self.keys[*number as usize]);
            for number in 0..self.keys.len() as u32 {
                index.insert_unique(hash(&number), number, hash);
            }
            index
        })
    }

    #[inline]
    pub(crate) fn get(&self, key: Key) -> Option<usize> {
        if self.index.get().is_none() {
            if key > *self.keys.last()? {
                return None;
            }
            if self.searches.fetch_add(1, Ordering::Relaxed) < self.keys.len() / SEARCH_COST {
                return self.keys.binary_search(&key).ok();
            }
        }
        let index = self.get_or_build_index();
        let found = index.find(self.hasher.hash_one(key), |number| self.keys[*number as usize] == key);
        found.map(|number| *number as usize)
    }

    /// Like [`Self::get`], and quicker if the key has the `likely` number.
    #[inline]
    pub(crate) fn get_near(&self, key: Key, likely: usize) -> Option<usize> {
        if self.keys.get(likely) == Some(&key) { Some(likely) } else { self.get(key) }
    }

    /// By number.
    pub(crate) fn keys(&self) -> &[Key] {
        &self.keys
    }

    /// The key's number, and whether it is new.
    #[inline]
    pub(crate) fn add(&mut self, key: Key) -> (usize, bool) {
        let is_out_of_order = self.keys.last().is_some_and(|last| *last >= key);
        if is_out_of_order {
            self.get_or_build_index();
        }
        let Self { keys, index, hasher, .. } = self;
        if let Some(index) = index.get_mut() {
            let hash = |number: &u32| hasher.hash_one(keys[*number as usize]);
            match index.entry(hasher.hash_one(key), |number| keys[*number as usize] == key, hash) {
                Entry::Occupied(known) => return (*known.get() as usize, false),
                Entry::Vacant(place) => place.insert(keys.len() as u32),
            };
        }
        keys.push(key);
        (keys.len() - 1, true)
    }
}

#[cfg(test)]
mod tests {
    use proptest::collection::vec;
    use proptest::prelude::*;

    use super::*;
    use crate::model::{AttributeType, Batch, Column};

    fn keys(numbers: &[i64]) -> Vec<Key> {
        let mut batch = Batch::new(numbers.len());
        batch.set("id", Column::from_numbers(AttributeType::Integer, numbers.iter().copied().map(Some)));
        Key::of_rows(&batch, &["id".into()]).into_iter().flatten().collect()
    }

    proptest! {
        #![proptest_config(crate::model::seeded())]

        #[test]
        fn keys_keep_their_numbers_in_any_order(
            ascending in 0..200i64,
            asked in vec(-5..650i64, 0..20),
            later in vec(-5..650i64, 0..40),
        ) {
            let mut table = KeyTable::default();
            let mut model = Vec::new();
            for added in [(0..ascending).map(|number| number * 3).collect(), later] {
                for key in keys(&added) {
                    let known = model.iter().position(|known| *known == key);
                    prop_assert_eq!(table.add(key), (known.unwrap_or(model.len()), known.is_none()));
                    if known.is_none() {
                        model.push(key);
                    }
                }
                for (likely, key) in keys(&added).into_iter().chain(keys(&asked)).enumerate() {
                    prop_assert_eq!(table.get_near(key, likely), model.iter().position(|known| *known == key));
                }
            }
        }
    }
}
