//! Strings stored end to end and referred to by number.

use std::hash::BuildHasher;
use std::ops::Range;

use hashbrown::HashTable;
use memchr::memmem::Finder;

#[derive(Clone, Debug, Default)]
pub(crate) struct Dictionary {
    pub text: String,
    /// Where each entry ends in `text`.
    pub ends: Vec<u32>,
}

impl Dictionary {
    pub(crate) fn len(&self) -> usize {
        self.ends.len()
    }

    #[inline]
    pub(crate) fn get(&self, entry: usize) -> &str {
        &self.text[self.start_of(entry)..self.ends[entry] as usize]
    }

    #[inline]
    fn start_of(&self, entry: usize) -> usize {
        if entry == 0 { 0 } else { self.ends[entry - 1] as usize }
    }

    /// None of the `entries` before this one holds what is sought. In this one it starts, and may run on into the next.
    pub(crate) fn next_that_may_hold(&self, sought: &Finder, mut entries: Range<usize>) -> Option<usize> {
        if sought.needle().is_empty() {
            return entries.next();
        }
        let start = self.start_of(entries.start);
        let found = start + sought.find(&self.text.as_bytes()[start..self.start_of(entries.end)])?;
        entries.find(|entry| self.ends[*entry] as usize > found)
    }

    pub(crate) fn bytes_of(&self, entries: Range<usize>) -> usize {
        self.start_of(entries.end) - self.start_of(entries.start)
    }

    /// In a sorted dictionary, how many entries sort before the text.
    pub(crate) fn entries_before(&self, text: &str) -> usize {
        let mut entries = 0..self.len();
        while !entries.is_empty() {
            let middle = entries.start + entries.len() / 2;
            if self.get(middle) < text {
                entries.start = middle + 1;
            } else {
                entries.end = middle;
            }
        }
        entries.start
    }

    /// Both together must hold less than 4 GiB of text.
    pub(crate) fn append(&mut self, other: &Self) {
        let start = self.text.len() as u32;
        self.text.push_str(&other.text);
        self.ends.extend(other.ends.iter().map(|end| start + end));
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = &str> + Clone {
        (0..self.len()).map(|entry| self.get(entry))
    }

    pub(crate) fn push(&mut self, entry: &str) {
        self.text.push_str(entry);
        self.ends.push(u32::try_from(self.text.len()).expect("a batch holds less than 4 GiB of text"));
    }
}

/// Builds a dictionary that holds each string once.
#[derive(Default)]
pub(crate) struct Interner {
    pub dictionary: Dictionary,
    table: HashTable<u32>,
    hasher: foldhash::fast::RandomState,
}

impl Interner {
    pub(crate) fn reserve(&mut self, entries: usize) {
        let Self { dictionary, table, hasher } = self;
        table.reserve(entries, |entry| hasher.hash_one(dictionary.get(*entry as usize)));
    }

    #[inline]
    pub(crate) fn intern(&mut self, text: &str) -> u32 {
        let Self { dictionary, table, hasher } = self;
        let hash = hasher.hash_one(text);
        if let Some(entry) = table.find(hash, |entry| dictionary.get(*entry as usize) == text) {
            return *entry;
        }
        let entry = dictionary.len() as u32;
        dictionary.push(text);
        table.insert_unique(hash, entry, |entry| hasher.hash_one(dictionary.get(*entry as usize)));
        entry
    }
}
