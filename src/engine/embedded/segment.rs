//! One segment file: a header, its columns, its text index, and a footer that says where they are.
//!
//! Each has a checksum that is tested when it is read, so damage is an error and never an answer.

use std::fs::File;
use std::io::Write;
use std::os::unix::fs::FileExt;
use std::path::Path;
use std::sync::{Arc, OnceLock};

use xxhash_rust::xxh3::xxh3_64;

use super::bounds::Bounds;
use super::encoded::{Domain, EncodedColumn};
use super::footer::{ColumnEntry, Extent, Footer, Format, HEADER};
use super::text::{self, TextIndex};
use crate::engine::cache::{Cached, ColumnCache, ScopedCache};
use crate::engine::manifest::FileEntry;
use crate::engine::mask::Mask;
use crate::model::scan::Term;
use crate::model::{AtPath, Batch, Budget, Error, Name, Result, Schema, system};

/// The text index's name in the cache.
pub(super) const TEXT_INDEX: &str = "\0text";
/// Text after which a segment is full, however few its rows.
pub(super) const SEGMENT_TEXT_BYTES: usize = 32 << 20;
/// The same for one column, which a query must be able to hold whole.
pub(super) const COLUMN_TEXT_BYTES: usize = 8 << 20;
/// The footer's length and checksum, as two `u64`s.
const TRAILER: usize = 16;

pub(super) struct Segment {
    pub entry: FileEntry,
    pub footer: Footer,
    format: Format,
    pub cache: ScopedCache,
    /// Held open, so that queries and cursors can go on reading after their generation's folder is removed.
    file: File,
    /// The first damage that reading it has met.
    pub damage: OnceLock<Error>,
}

impl Segment {
    /// Writes and syncs `folder/name`.
    pub(super) fn write(
        folder: &Path,
        name: String,
        batches: Vec<Batch>,
        schema: &Schema,
        cache: &ColumnCache,
    ) -> Result<Self> {
        let path = folder.join(&name);
        let mut bytes = HEADER.to_vec();
        let mut footer = Footer { rows: batches.iter().map(|batch| batch.rows).sum(), ..Footer::default() };
        let mut searched = Vec::new();
        let mut hashes = None;
        for joined in Batch::joined_columns(batches) {
            let (name, column) = joined?;
            if *name == *system::HASH {
                hashes = Some(column);
                continue;
            }
            if column.is_all_null() {
                continue;
            }
            let encoded = EncodedColumn::new(&column);
            let mut text_field = None;
            if let Domain::Texts(texts) = &encoded.domain
                && schema.attribute_of(&name).is_some_and(|attribute| attribute.search)
            {
                text_field = Some(searched.len() as u32);
                searched.push(texts.clone());
            }
            let entry = ColumnEntry {
                kind: column.kind,
                multi: column.offsets.is_some(),
                text_field,
                extent: Extent::append(&mut bytes, &encoded.to_bytes()),
                decoded_bytes: encoded.heap_bytes(),
                bounds: Some(Bounds::of(&encoded)),
            };
            footer.columns.insert(name, entry);
        }
        if !searched.is_empty() {
            let text_index = text::build(&searched).at_path(&path)?;
            footer.text = Some(Extent::append(&mut bytes, &text_index));
        }
        let footer_bytes = postcard::to_stdvec(&footer).at_path(&path)?;
        bytes.extend(&footer_bytes);
        bytes.extend((footer_bytes.len() as u64).to_le_bytes());
        bytes.extend(Format::Two.footer_checksum(&footer_bytes).to_le_bytes());

        let mut file = File::options().read(true).write(true).create_new(true).open(&path).at_path(&path)?;
        file.write_all(&bytes).at_path(&path)?;
        file.sync_all().at_path(&path)?;

        let cache = cache.scope();
        // The load has computed the hashes, unless some of the rows came from other segments.
        if let Some(hashes) = hashes
            && !hashes.present.contains(&false)
            && cache.has_room(size_of_val(&hashes.numbers[..]))
        {
            cache.get(&system::HASH.into(), || Ok((hashes.numbers, footer.rows * size_of::<i64>())))?;
        }
        Ok(Self {
            entry: FileEntry::of(name, &bytes),
            footer,
            format: Format::Two,
            cache,
            file,
            damage: OnceLock::new(),
        })
    }

    pub(super) fn open(folder: &Path, entry: FileEntry, cache: &ColumnCache) -> Result<Self> {
        let path = folder.join(&entry.name);
        let file = File::open(&path).at_path(&path)?;
        let footer_end = entry.bytes.saturating_sub(TRAILER as u64);
        let mut trailer = [[0; 8]; 2];
        file.read_exact_at(trailer.as_flattened_mut(), footer_end).at_path(&path)?;
        let [length, checksum] = trailer.map(u64::from_le_bytes);
        let mut first_bytes = [0; HEADER.len()];
        file.read_exact_at(&mut first_bytes, 0).at_path(&path)?;
        let format = Format::of(first_bytes);

        let mut segment =
            Self { entry, footer: Footer::default(), format, cache: cache.scope(), file, damage: OnceLock::new() };
        let start = footer_end.checked_sub(length).ok_or_else(|| segment.damaged("its footer is cut"))?;
        let footer = segment.read_unchecked(start, length as usize)?;
        if format.footer_checksum(&footer) != checksum {
            return Err(segment.damaged("a checksum differs"));
        }
        segment.footer = Footer::from_bytes(&footer, format).map_err(|cause| segment.damaged(cause))?;
        Ok(segment)
    }

    fn damaged(&self, cause: impl std::fmt::Display) -> Error {
        let name = &self.entry.name;
        let error = fault!(Damaged, "index file {name} is damaged ({cause}); it is mended if there is a sound copy");
        self.damage.get_or_init(|| error).clone()
    }

    fn read_unchecked(&self, start: u64, length: usize) -> Result<Vec<u8>> {
        let mut bytes = vec![0; length];
        self.file.read_exact_at(&mut bytes, start).map_err(|cause| self.damaged(cause))?;
        Ok(bytes)
    }

    fn read(&self, extent: Extent) -> Result<Vec<u8>> {
        let bytes = self.read_unchecked(extent.start, extent.length)?;
        if xxh3_64(&bytes) != extent.checksum {
            return Err(self.damaged("a checksum differs"));
        }
        Ok(bytes)
    }

    fn decode(&self, column: &ColumnEntry) -> Result<EncodedColumn> {
        let bytes = self.read(column.extent)?;
        EncodedColumn::from_bytes(column.kind, &bytes, self.format)
            .ok_or_else(|| self.damaged("a column is unreadable"))
    }

    /// `None` if the column is null in every row.
    pub(super) fn column(&self, name: &Name, budget: &Budget) -> Result<Option<Cached<EncodedColumn>>> {
        let Some(column) = self.footer.columns.get(name) else { return Ok(None) };
        let encoded = self.cache.get(name, || {
            let _decoding = budget.reserve(column.extent.length + 2 * column.decoded_bytes)?;
            let encoded = self.decode(column)?;
            let bytes = encoded.heap_bytes();
            Ok((encoded, bytes))
        })?;
        Ok(Some(encoded))
    }

    /// The rows, in the `wanted` columns. Unlike a query, this adds nothing to the cache.
    pub(super) fn take(&self, rows: &[u16], wanted: impl Fn(&str) -> bool) -> Result<Batch> {
        let mut batch = Batch::new(rows.len());
        for (name, column) in &self.footer.columns {
            if !wanted(name) {
                continue;
            }
            let rows = rows.iter().map(|row| usize::from(*row));
            let taken = match self.cache.peek::<EncodedColumn>(name) {
                Some(cached) => cached.take(rows),
                None => self.decode(column)?.take(rows),
            };
            batch.columns.push((name.clone(), taken));
        }
        Ok(batch)
    }

    /// Each row's hash. They would be a third of the file, so they are cached or computed again, never stored.
    pub(super) fn hashes(&self, schema: &Schema) -> Result<Cached<Vec<i64>>> {
        self.cache.get(&system::HASH.into(), || {
            let hashes = self.hashes_of(&Mask::all(self.footer.rows).rows(), schema)?;
            Ok((hashes, self.footer.rows * size_of::<i64>()))
        })
    }

    pub(super) fn cached_hashes(&self) -> Option<Cached<Vec<i64>>> {
        self.cache.peek(&system::HASH.into())
    }

    pub(super) fn hashes_of(&self, rows: &[u16], schema: &Schema) -> Result<Vec<i64>> {
        Ok(self.take(rows, |column| schema.is_from_source(column))?.source_hashes(schema))
    }

    /// A stored column, if it is decoded.
    pub(super) fn cached_column(&self, name: &Name) -> Option<Cached<EncodedColumn>> {
        if self.footer.columns.contains_key(name) { self.cache.peek(name) } else { None }
    }

    /// `None` if no column is searched.
    pub(super) fn text_index(&self, budget: &Budget) -> Result<Option<Cached<TextIndex>>> {
        let Some(extent) = self.footer.text else { return Ok(None) };
        let index = self.cache.get(&TEXT_INDEX.into(), || {
            let _opening = budget.reserve(2 * extent.length)?;
            let bytes = if self.format == Format::One { self.index_again(budget)? } else { self.read(extent)? };
            Ok((TextIndex::open(&bytes).map_err(|cause| self.damaged(cause))?, bytes.len()))
        })?;
        Ok(Some(index))
    }

    /// Format 1 has other terms than a search looks for, so its words are indexed anew, in memory.
    fn index_again(&self, budget: &Budget) -> Result<Vec<u8>> {
        let mut searched: Vec<_> =
            self.footer.columns.iter().filter_map(|(name, column)| Some((column.text_field?, name))).collect();
        searched.sort_unstable();
        let mut dictionaries = Vec::new();
        for (_, name) in searched {
            dictionaries.push(match self.column(name, budget)?.as_ref().map(|column| &column.domain) {
                Some(Domain::Texts(texts)) => texts.clone(),
                _ => Arc::default(),
            });
        }
        let _building = budget.reserve(dictionaries.iter().map(|texts| 8 * texts.text.len()).sum())?;
        text::build(&dictionaries).map_err(|cause| self.damaged(cause))
    }

    /// Calls `visit` with the column's terms that start with `start`, until it gives false.
    pub(super) fn visit_terms(
        &self,
        column: &str,
        start: &str,
        budget: &Budget,
        visit: &mut dyn FnMut(&str) -> bool,
    ) -> Result<()> {
        budget.check()?;
        let Some(field) = self.footer.columns.get(column).and_then(|column| column.text_field) else { return Ok(()) };
        let Some(index) = self.text_index(budget)? else { return Ok(()) };
        index.visit_terms(field, start, visit).map_err(|cause| self.damaged(cause))
    }

    /// The codes of a column's strings that hold the term. Sorted.
    ///
    /// They are cached, since every tile of a dashboard looks for the same terms, and relevance looks again.
    pub(super) fn search(&self, column: &str, term: &Term, budget: &Budget) -> Result<Cached<Vec<u32>>> {
        budget.check()?;
        let prefix_mark = if term.is_prefix { "*" } else { "" };
        let name = format!("\0{}{prefix_mark}\0{column}", term.text).into();
        self.cache.get(&name, || {
            let field = self.footer.columns.get(column).and_then(|column| column.text_field);
            let codes = match (field, self.text_index(budget)?) {
                (Some(field), Some(index)) => index.codes(field, term).map_err(|cause| self.damaged(cause))?,
                _ => Vec::new(),
            };
            let bytes = codes.capacity() * size_of::<u32>();
            Ok((codes, bytes))
        })
    }
}
