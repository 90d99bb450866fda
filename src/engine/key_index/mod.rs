//! Keys, numbered as they are added, each with a note of four bytes. Many keys move from memory to a scratch file.

mod known_key;
mod spilled;

use std::path::PathBuf;
use std::sync::Arc;

use self::known_key::KnownKey;
use self::spilled::{Page, SpilledKeys};
use super::sizes;
use crate::model::{Key, KeyTable, MemoryPool, Reservation, Result};

/// A key, its note, and its place in a hash table.
const BYTES_IN_MEMORY: usize = 32;

/// Where a load puts what does not fit in memory.
#[derive(Clone)]
pub(crate) struct Scratch {
    /// Its files have no names, so a crash leaves none behind.
    pub(super) folder: PathBuf,
    pub(super) pool: Arc<MemoryPool>,
}

impl Scratch {
    /// Counts memory that a load holds.
    pub(crate) fn charge(&self, bytes: usize) -> Reservation {
        self.pool.charge_load(bytes)
    }

    /// For one index. A load has two, and several loads may run.
    fn most_keys_in_memory(&self) -> usize {
        if sizes::has_tiny_segments() { 20 } else { self.pool.capacity() / 8 / BYTES_IN_MEMORY }
    }
}

enum Kept {
    InMemory { keys: KeyTable, notes: Vec<u32> },
    Spilled(SpilledKeys),
}

pub(crate) struct KeyIndex {
    kept: Kept,
    /// `None` keeps any number of keys in memory.
    scratch: Option<Scratch>,
    expected_keys: usize,
    memory: Reservation,
}

impl Default for KeyIndex {
    fn default() -> Self {
        Self::new(None, 0)
    }
}

impl KeyIndex {
    pub(crate) fn new(scratch: Option<Scratch>, expected_keys: usize) -> Self {
        let fits = scratch.as_ref().is_none_or(|scratch| expected_keys <= scratch.most_keys_in_memory());
        let capacity = if fits { expected_keys } else { 0 };
        let kept = Kept::InMemory { keys: KeyTable::with_capacity(capacity), notes: Vec::with_capacity(capacity) };
        Self { kept, scratch, expected_keys, memory: Reservation::default() }
    }

    pub(crate) fn len(&self) -> usize {
        match &self.kept {
            Kept::InMemory { notes, .. } => notes.len(),
            Kept::Spilled(spilled) => spilled.len(),
        }
    }

    /// Call this before each batch of keys. It moves them to a file if they are too many, and counts their memory.
    pub(crate) fn expect(&mut self, more_keys: usize) -> Result<()> {
        let Some(scratch) = &self.scratch else { return Ok(()) };
        if let Kept::InMemory { keys, notes } = &self.kept
            && self.expected_keys.max(notes.len() + more_keys) > scratch.most_keys_in_memory()
        {
            let mut spilled = SpilledKeys::new(&scratch.folder, self.expected_keys)?;
            for (key, note) in keys.keys().iter().zip(notes) {
                spilled.add(*key, *note)?;
            }
            self.kept = Kept::Spilled(spilled);
        }
        self.memory = Reservation::default();
        self.memory = scratch.pool.charge_load(self.bytes());
        Ok(())
    }

    fn bytes(&self) -> usize {
        match &self.kept {
            Kept::InMemory { notes, .. } => notes.len() * BYTES_IN_MEMORY,
            Kept::Spilled(spilled) => spilled.bytes(),
        }
    }

    /// For a cache, which counts the memory from then on. Gives its size too.
    pub(super) fn finish(mut self) -> (Self, usize) {
        self.memory = Reservation::default();
        let bytes = self.bytes();
        (self, bytes)
    }

    /// Adds the key, unless it is known.
    #[inline]
    pub(crate) fn add(&mut self, key: Key, note: u32) -> Result<Option<KnownKey>> {
        match &mut self.kept {
            Kept::Spilled(spilled) => spilled.add(key, note),
            Kept::InMemory { keys, notes } => {
                let (number, is_new) = keys.add(key);
                if !is_new {
                    return Ok(Some(KnownKey { number, note: notes[number] }));
                }
                notes.push(note);
                Ok(None)
            }
        }
    }

    pub(super) fn replace_note(&mut self, number: usize, note: u32) -> Result<()> {
        match &mut self.kept {
            Kept::InMemory { notes, .. } => notes[number] = note,
            Kept::Spilled(spilled) => spilled.replace_note(number, note)?,
        }
        Ok(())
    }

    pub(crate) fn finder(&self) -> KeyFinder<'_> {
        KeyFinder { kept: &self.kept, next: 0, page: Page::default() }
    }
}

/// It is quickest for keys that are asked for in the order in which they were added.
pub(crate) struct KeyFinder<'a> {
    kept: &'a Kept,
    /// The number after that of the key found last.
    next: usize,
    page: Page,
}

impl KeyFinder<'_> {
    #[inline]
    pub(crate) fn find(&mut self, key: Key) -> Result<Option<KnownKey>> {
        let found = match self.kept {
            Kept::Spilled(spilled) => spilled.find(key, self.next, &mut self.page)?,
            Kept::InMemory { keys, notes } => {
                keys.get_near(key, self.next).map(|number| KnownKey { number, note: notes[number] })
            }
        };
        if let Some(known) = found {
            self.next = known.number + 1;
        }
        Ok(found)
    }
}

#[cfg(test)]
mod tests {
    use std::collections::HashMap;

    use proptest::collection::vec;
    use proptest::prelude::*;
    use proptest::test_runner::Config;

    use super::*;

    fn key(number: u32) -> Key {
        Key::from_bytes(u128::from(number).to_le_bytes())
    }

    proptest! {
        #![proptest_config(Config { cases: 48, ..crate::model::seeded() })]

        #[test]
        fn keys_keep_their_numbers_and_notes_in_memory_and_in_a_file(
            most_in_memory in prop_oneof![Just(0usize), 1..12_000usize],
            expected in prop_oneof![Just(0usize), 1..9_000usize],
            ascending in 0..6_000u32,
            later in prop_oneof![Just(Vec::new()), vec(0..30_000u32, 0..3_000)],
            asked in vec(0..30_000u32, 200),
        ) {
            let pool = MemoryPool::new(most_in_memory * 8 * BYTES_IN_MEMORY, ());
            let folder = tempfile::tempdir().unwrap();
            let mut index = KeyIndex::new(Some(Scratch { folder: folder.path().into(), pool: pool.clone() }), expected);
            let mut model: HashMap<u32, KnownKey> = HashMap::new();
            let added: Vec<u32> = (1..=ascending).map(|number| number * 3).chain(later).collect();
            for (batch, notes) in added.chunks(500).zip((0..).step_by(500)) {
                index.expect(batch.len()).unwrap();
                for (&number, note) in batch.iter().zip(notes..) {
                    let known = index.add(key(number), note).unwrap();
                    prop_assert_eq!(known, model.get(&number).copied());
                    if let Some(known) = known {
                        index.replace_note(known.number, note).unwrap();
                    }
                    let position = known.map_or(model.len(), |known| known.number);
                    model.insert(number, KnownKey { number: position, note });
                }
            }
            prop_assert_eq!(index.len(), model.len());
            prop_assert!(index.len() <= most_in_memory || matches!(index.kept, Kept::Spilled(_)));
            let mut finder = index.finder();
            for number in added.into_iter().chain(asked) {
                prop_assert_eq!(finder.find(key(number)).unwrap(), model.get(&number).copied());
            }
            prop_assert_eq!(std::fs::read_dir(folder.path()).unwrap().count(), 0);
            drop(index);
            prop_assert_eq!(pool.used(), 0);
        }
    }
}
