//! One segment file: its columns, its text index, and a footer that says where they are.
//!
//! Every part has a checksum that is tested when the part is read, so damage is an error and never an answer.

use std::fs::File;
use std::io::Write;
use std::os::unix::fs::FileExt;
use std::path::Path;
use std::sync::{Arc, OnceLock};

use foldhash::HashMap;
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64;

use super::encoded::{Domain, EncodedColumn};
use super::text::{self, TextIndex};
use crate::engine::cache::{ColumnCache, ScopedCache};
use crate::engine::manifest::FileEntry;
use crate::engine::mask::Mask;
use crate::model::{AtPath, AttributeType, Batch, Error, Name, Result, Schema, system};

/// The text index's name in the cache.
pub(super) const TEXT: &str = "\0text";
/// Text after which a segment is full, however few its rows.
pub(super) const SEGMENT_TEXT_BYTES: usize = 32 << 20;
/// The footer's length and checksum, as two `u64`s.
const TRAILER: usize = 16;

#[derive(Clone, Copy, Serialize, Deserialize)]
struct Extent {
    start: u64,
    length: usize,
    checksum: u64,
}

#[derive(Serialize, Deserialize)]
pub(super) struct ColumnEntry {
    pub kind: AttributeType,
    pub multi: bool,
    /// Its field in the text index, if it is searched.
    pub text_field: Option<u32>,
    extent: Extent,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Footer {
    pub rows: usize,
    /// Columns that are null in every row are left out.
    pub columns: HashMap<Name, ColumnEntry>,
    text: Option<Extent>,
}

pub(super) struct Segment {
    pub entry: FileEntry,
    pub footer: Footer,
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
        let mut bytes = Vec::new();
        let mut append = |part: Vec<u8>| {
            let place = Extent { start: bytes.len() as u64, length: part.len(), checksum: xxh3_64(&part) };
            bytes.extend(part);
            place
        };
        let mut footer =
            Footer { rows: batches.iter().map(|batch| batch.rows).sum(), columns: HashMap::default(), text: None };
        let (mut searched, mut hashes) = (Vec::new(), None);
        for joined in Batch::joined_columns(batches) {
            let (name, column) = joined?;
            if *name == *system::HASH {
                hashes = Some((name, column));
                continue;
            }
            if column.is_all_null() {
                continue;
            }
            let encoded = EncodedColumn::new(&column);
            let mut text_field = None;
            if let (Domain::Texts(texts), Some(true)) = (&encoded.domain, schema.attribute_of(&name).map(|a| a.search))
            {
                text_field = Some(searched.len() as u32);
                searched.push(texts.clone());
            }
            let extent = append(encoded.to_bytes());
            footer
                .columns
                .insert(name, ColumnEntry { kind: column.kind, multi: column.offsets.is_some(), text_field, extent });
        }
        if !searched.is_empty() {
            footer.text =
                Some(append(text::build(&searched.iter().map(Arc::as_ref).collect::<Vec<_>>()).at_path(&path)?));
        }
        let Extent { length, checksum, .. } = append(postcard::to_stdvec(&footer).at_path(&path)?);
        bytes.extend([length as u64, checksum].map(u64::to_le_bytes).as_flattened());
        let mut file = File::options().read(true).write(true).create_new(true).open(&path).at_path(&path)?;
        file.write_all(&bytes).and_then(|()| file.sync_all()).at_path(&path)?;
        let scope = cache.scope();
        if let Some((name, hashes)) = hashes.filter(|(_, hashes)| !hashes.present.contains(&false)) {
            scope.get(&name, || Ok((hashes.numbers, footer.rows * size_of::<i64>())))?;
        }
        Ok(Self { entry: FileEntry::of(name, &bytes), footer, cache: scope, file, damage: OnceLock::new() })
    }

    pub(super) fn open(folder: &Path, entry: FileEntry, cache: &ColumnCache) -> Result<Self> {
        let path = folder.join(&entry.name);
        let file = File::open(&path).at_path(&path)?;
        let footer = Footer { rows: 0, columns: HashMap::default(), text: None };
        let mut segment = Self { entry, footer, cache: cache.scope(), file, damage: OnceLock::new() };
        let mut trailer = [[0; 8]; 2];
        let end = segment.entry.bytes.saturating_sub(TRAILER as u64);
        segment.file.read_exact_at(trailer.as_flattened_mut(), end).at_path(&path)?;
        let [length, checksum] = trailer.map(u64::from_le_bytes);
        let start = end.checked_sub(length).ok_or_else(|| segment.damaged("its footer is cut"))?;
        let footer = segment.read(Extent { start, length: length as usize, checksum })?;
        segment.footer = postcard::from_bytes(&footer).map_err(|cause| segment.damaged(cause))?;
        Ok(segment)
    }

    fn damaged(&self, cause: impl std::fmt::Display) -> Error {
        let name = &self.entry.name;
        let error = fault!(Damaged, "index file {name} is damaged ({cause}); it is mended if there is a sound copy");
        self.damage.get_or_init(|| error).clone()
    }

    fn read(&self, extent: Extent) -> Result<Vec<u8>> {
        let mut bytes = vec![0; extent.length];
        self.file.read_exact_at(&mut bytes, extent.start).map_err(|cause| self.damaged(cause))?;
        if xxh3_64(&bytes) != extent.checksum {
            return Err(self.damaged("a checksum differs"));
        }
        Ok(bytes)
    }

    fn decode(&self, column: &ColumnEntry) -> Result<EncodedColumn> {
        EncodedColumn::from_bytes(column.kind, &self.read(column.extent)?)
            .ok_or_else(|| self.damaged("a column is unreadable"))
    }

    /// `None` if the column is null in every row.
    pub(super) fn column(&self, name: &Name) -> Result<Option<Arc<EncodedColumn>>> {
        let decode =
            |column| self.decode(column).map(|encoded| (encoded.heap_bytes(), encoded)).map(|(bytes, e)| (e, bytes));
        self.footer.columns.get(name).map(|column| self.cache.get(name, || decode(column))).transpose()
    }

    /// The rows, in the `wanted` columns. Unlike a query, this adds nothing to the cache.
    pub(super) fn take(&self, rows: &[u16], wanted: impl Fn(&str) -> bool) -> Result<Batch> {
        let mut batch = Batch::new(rows.len());
        for (name, column) in self.footer.columns.iter().filter(|(name, _)| wanted(name)) {
            let encoded = self.cache.peek(name).map_or_else(|| self.decode(column).map(Arc::new), Ok)?;
            batch.columns.push((name.clone(), encoded.take(rows.iter().map(|row| usize::from(*row)))));
        }
        Ok(batch)
    }

    /// Each row's hash. They would be a third of the file, so they are cached or computed again, never stored.
    pub(super) fn hashes(&self, schema: &Schema) -> Result<Arc<Vec<i64>>> {
        self.cache.get(&system::HASH.into(), || {
            let rows = self.take(&Mask::all(self.footer.rows).rows(), |column| schema.is_from_source(column))?;
            Ok((rows.source_hashes(schema), rows.rows * size_of::<i64>()))
        })
    }

    pub(super) fn text_index(&self) -> Result<Option<Arc<TextIndex>>> {
        let open = |extent| {
            let index = TextIndex::open(&self.read(extent)?).map_err(|cause| self.damaged(cause))?;
            let bytes = index.bytes;
            Ok((index, bytes))
        };
        self.footer.text.map(|extent| self.cache.get(&TEXT.into(), || open(extent))).transpose()
    }

    /// The codes of a column's strings that hold the word, sorted.
    pub(super) fn search(&self, column: &str, word: &str, prefix: bool) -> Result<Vec<u32>> {
        match (self.footer.columns.get(column).and_then(|column| column.text_field), self.text_index()?) {
            (Some(field), Some(index)) => index.codes(field, word, prefix).map_err(|cause| self.damaged(cause)),
            _ => Ok(Vec::new()),
        }
    }
}
