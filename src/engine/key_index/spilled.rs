//! Keys and their notes in a scratch file, in the order in which they were added.
//!
//! While keys ascend, memory holds only the first of each page. Once one is out of order, it also holds a hash table of
//! their numbers, at 6 to 12 bytes a key. The table's own tags spare most absent keys a look at the file.

use std::fs::File;
use std::hash::BuildHasher;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use hashbrown::HashTable;

use super::known_key::KnownKey;
use crate::model::{AtPath, Key, Result};

const KEY_BYTES: usize = 16;
/// A key, then its note.
type Entry = [u8; KEY_BYTES + 4];
/// Entries that are read together, and written together.
const PAGE_ENTRIES: usize = 64;
const WRITTEN_ENTRIES: usize = 32 * PAGE_ENTRIES;

fn key_of(entry: &Entry) -> Key {
    Key::from_bytes(*entry.first_chunk().expect("an entry starts with a key"))
}

fn known(number: usize, entry: &Entry) -> KnownKey {
    KnownKey { number, note: u32::from_le_bytes(*entry.last_chunk().expect("an entry ends with a note")) }
}

/// The page that a reader has read last.
#[derive(Default)]
pub(super) struct Page {
    number: Option<usize>,
    entries: Vec<Entry>,
}

impl Page {
    fn get(&self, number: usize) -> Option<&Entry> {
        if self.number == Some(number / PAGE_ENTRIES) { self.entries.get(number % PAGE_ENTRIES) } else { None }
    }
}

enum Search {
    /// The first key of each page, and the last key of all.
    Ascending {
        first_keys: Vec<Key>,
        last: Option<Key>,
    },
    Hashed(HashTable<u32>),
}

pub(super) struct SpilledKeys {
    file: File,
    /// For messages.
    folder: PathBuf,
    written: usize,
    /// Those after the written ones.
    unwritten: Vec<Entry>,
    search: Search,
    hasher: foldhash::fast::RandomState,
    expected_keys: usize,
}

impl SpilledKeys {
    pub(super) fn new(folder: &Path, expected_keys: usize) -> Result<Self> {
        Ok(Self {
            file: tempfile::tempfile_in(folder).at_path(folder)?,
            folder: folder.to_owned(),
            written: 0,
            unwritten: Vec::new(),
            search: Search::Ascending { first_keys: Vec::new(), last: None },
            hasher: Default::default(),
            expected_keys,
        })
    }

    pub(super) fn len(&self) -> usize {
        self.written + self.unwritten.len()
    }

    pub(super) fn bytes(&self) -> usize {
        let search = match &self.search {
            Search::Ascending { first_keys, .. } => size_of_val(&first_keys[..]),
            Search::Hashed(numbers) => numbers.allocation_size(),
        };
        search + WRITTEN_ENTRIES * size_of::<Entry>()
    }

    pub(super) fn add(&mut self, key: Key, note: u32) -> Result<Option<KnownKey>> {
        let number = self.len();
        match &mut self.search {
            Search::Ascending { first_keys, last } if last.is_none_or(|last| last < key) => {
                if number.is_multiple_of(PAGE_ENTRIES) {
                    first_keys.push(key);
                }
                *last = Some(key);
            }
            _ => {
                if let Some(known) = self.find(key, usize::MAX, &mut Page::default())? {
                    return Ok(Some(known));
                }
                let hash = self.hasher.hash_one(key);
                insert(self.table_with_room()?, hash, number);
            }
        }
        let mut entry: Entry = Default::default();
        entry[..KEY_BYTES].copy_from_slice(&key.to_bytes());
        entry[KEY_BYTES..].copy_from_slice(&note.to_le_bytes());
        self.unwritten.push(entry);
        if self.unwritten.len() == WRITTEN_ENTRIES {
            self.file.write_all_at(self.unwritten.as_flattened(), offset_of(self.written)).at_path(&self.folder)?;
            self.written += WRITTEN_ENTRIES;
            self.unwritten.clear();
        }
        Ok(None)
    }

    /// A table cannot grow by itself, since it has no keys to hash. It is built again from the file.
    fn table_with_room(&mut self) -> Result<&mut HashTable<u32>> {
        let has_room = matches!(&self.search, Search::Hashed(numbers) if numbers.len() < numbers.capacity());
        if !has_room {
            self.search = Search::Hashed(HashTable::new());
            let mut numbers = HashTable::with_capacity(self.expected_keys.max(self.len() + self.len() / 4 + 1));
            let mut page = Page::default();
            for page_number in 0..self.len().div_ceil(PAGE_ENTRIES) {
                self.read(page_number, &mut page)?;
                for (number, entry) in (page_number * PAGE_ENTRIES..).zip(&page.entries) {
                    insert(&mut numbers, self.hasher.hash_one(key_of(entry)), number);
                }
            }
            self.search = Search::Hashed(numbers);
        }
        match &mut self.search {
            Search::Hashed(numbers) => Ok(numbers),
            Search::Ascending { .. } => unreachable!("the table was just built"),
        }
    }

    pub(super) fn replace_note(&mut self, number: usize, note: u32) -> Result<()> {
        let Some(position) = number.checked_sub(self.written) else {
            let offset = offset_of(number) + KEY_BYTES as u64;
            return self.file.write_all_at(&note.to_le_bytes(), offset).at_path(&self.folder);
        };
        self.unwritten[position][KEY_BYTES..].copy_from_slice(&note.to_le_bytes());
        Ok(())
    }

    fn read(&self, page_number: usize, page: &mut Page) -> Result<()> {
        if page.number == Some(page_number) {
            return Ok(());
        }
        page.number = None;
        let first = page_number * PAGE_ENTRIES;
        if let Some(position) = first.checked_sub(self.written) {
            page.entries.clear();
            page.entries.extend(self.unwritten[position..].iter().take(PAGE_ENTRIES));
        } else {
            page.entries.resize(PAGE_ENTRIES, Entry::default());
            self.file.read_exact_at(page.entries.as_flattened_mut(), offset_of(first)).at_path(&self.folder)?;
        }
        page.number = Some(page_number);
        Ok(())
    }

    /// `likely` is the number that the key may have.
    #[inline]
    pub(super) fn find(&self, key: Key, likely: usize, page: &mut Page) -> Result<Option<KnownKey>> {
        if let Some(entry) = page.get(likely)
            && key_of(entry) == key
        {
            return Ok(Some(known(likely, entry)));
        }
        match &self.search {
            Search::Ascending { first_keys, last } => {
                let pages_up_to_it = first_keys.partition_point(|first| *first <= key);
                if pages_up_to_it == 0 || Some(key) > *last {
                    return Ok(None);
                }
                let page_number = pages_up_to_it - 1;
                self.read(page_number, page)?;
                let position = page.entries.binary_search_by_key(&key, key_of).ok();
                Ok(position.map(|position| known(page_number * PAGE_ENTRIES + position, &page.entries[position])))
            }
            Search::Hashed(numbers) => {
                for &number in numbers.iter_hash(self.hasher.hash_one(key)) {
                    let number = number as usize;
                    self.read(number / PAGE_ENTRIES, page)?;
                    let entry = &page.entries[number % PAGE_ENTRIES];
                    if key_of(entry) == key {
                        return Ok(Some(known(number, entry)));
                    }
                }
                Ok(None)
            }
        }
    }
}

fn offset_of(number: usize) -> u64 {
    (number * size_of::<Entry>()) as u64
}

fn insert(numbers: &mut HashTable<u32>, hash: u64, number: usize) {
    numbers.insert_unique(hash, number as u32, |_| unreachable!("the table has room"));
}
