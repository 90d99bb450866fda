//! Segments that are being written: empty, or forked from another by hard links.

use std::fs;
use std::sync::Arc;

use super::compact::{self, SegmentSize};
use super::masked_segment::MaskedSegment;
use super::segment::{COLUMN_TEXT_BYTES, SEGMENT_TEXT_BYTES, Segment};
use super::segments::Segments;
use crate::engine::cache::ColumnCache;
use crate::engine::destination::Destination;
use crate::engine::manifest::{Contents, FileEntry, Manifest};
use crate::engine::mask::Mask;
use crate::engine::rows::RowSet;
use crate::engine::threads::Threads;
use crate::engine::{compressed, folder, sizes};
use crate::model::{AtPath, Batch, Cell, Reservation, Result, Schema};

/// The file that says, for each segment, which rows still count.
const ALIVE: &str = "alive.bin";

/// About how many times a segment's batches are held: by the steps before the draft, and by each writer.
const READER_COPIES: usize = 4;
const WRITER_COPIES: usize = 2;

pub(in crate::engine) struct Draft {
    destination: Destination,
    cache: ColumnCache,
    inherited: Option<Arc<Segments>>,
    written: Vec<MaskedSegment>,
    /// Small batches that wait to fill a segment.
    pending: Vec<Batch>,
    /// No column of theirs has more text.
    pending_column_text: usize,
    writing: Threads<Segment>,
    /// The number in the name of the latest segment file.
    last_number: usize,
    /// Whether older segments are being merged.
    compacting: bool,
    /// For the batches that are being read, merged and written.
    memory: Reservation,
}

impl Draft {
    pub(in crate::engine) fn new(
        destination: Destination,
        cache: ColumnCache,
        inherited: Option<Arc<Segments>>,
    ) -> Self {
        Self {
            destination,
            cache,
            inherited,
            written: Vec::new(),
            pending: Vec::new(),
            pending_column_text: 0,
            writing: Threads::new(),
            last_number: 0,
            compacting: false,
            memory: Reservation::default(),
        }
    }

    pub(in crate::engine) fn put(&mut self, batch: Batch, schema: &Schema) -> Result<()> {
        let segment_rows = sizes::segment_rows();
        let column_text = most_column_text(&batch);
        if batch.rows > segment_rows || (column_text > COLUMN_TEXT_BYTES && batch.rows > 1) {
            let part_rows = if batch.rows > segment_rows { segment_rows } else { batch.rows.div_ceil(2) };
            let all_rows: Vec<u32> = (0..batch.rows as u32).collect();
            for rows in all_rows.chunks(part_rows) {
                self.put(batch.take(rows), schema)?;
            }
            return Ok(());
        }
        let pending_text: usize = self.pending.iter().map(Batch::text_bytes).sum();
        if self.pending_rows() + batch.rows > segment_rows
            || pending_text > SEGMENT_TEXT_BYTES
            || self.pending_column_text + column_text > COLUMN_TEXT_BYTES
        {
            self.flush(schema)?;
        }
        if batch.rows > 0 {
            self.pending.push(batch);
            self.pending_column_text += column_text;
        }
        if self.pending_rows() == segment_rows {
            self.flush(schema)?;
        }
        Ok(())
    }

    fn pending_rows(&self) -> usize {
        self.pending.iter().map(|batch| batch.rows).sum()
    }

    /// Starts a thread that writes the pending batches as one segment.
    fn flush(&mut self, schema: &Schema) -> Result<()> {
        let mut batches = std::mem::take(&mut self.pending);
        self.pending_column_text = 0;
        if batches.is_empty() {
            return Ok(());
        }
        self.destination.cancel.check()?;
        self.destination.prepare()?;
        let cores = std::thread::available_parallelism().map_or(1, usize::from);
        let bytes: usize = batches.iter().map(Batch::bytes).sum();
        let fair_bytes = self.cache.pool.capacity() / 4;
        let writers = (cores.min(16) / 2).min(fair_bytes / (WRITER_COPIES * bytes).max(1));
        self.wait_for_writers(writers)?;
        let working_bytes = (bytes * (READER_COPIES + (writers + 1) * WRITER_COPIES)).min(2 * fair_bytes);
        if working_bytes > self.memory.bytes() {
            self.memory.absorb(self.cache.pool.charge_load(working_bytes - self.memory.bytes()));
        }

        let name = self.unused_file_name();
        let folder = self.destination.folder.clone();
        let schema = schema.clone();
        let cache = self.cache.clone();
        let compacting = self.compacting;
        self.writing.start(move || {
            if compacting {
                batches = vec![compact::in_key_order(batches, &schema)?];
            }
            Segment::write(&folder, name, batches, &schema, &cache)
        });
        Ok(())
    }

    /// An earlier step of the same job may have left segments in the folder.
    fn unused_file_name(&mut self) -> String {
        loop {
            self.last_number += 1;
            let name = format!("{}-{}.seg", self.destination.name.job, self.last_number);
            if !self.destination.folder.join(&name).exists() {
                return name;
            }
        }
    }

    /// Waits until at most `running` segments are still being written.
    fn wait_for_writers(&mut self, running: usize) -> Result<()> {
        for segment in self.writing.collect(running)? {
            let alive = Arc::new(Mask::all(segment.footer.rows));
            self.written.push(MaskedSegment { segment: Arc::new(segment), alive, job: self.destination.name.job });
        }
        Ok(())
    }

    /// Drops the `removed` inherited rows, compacts, and syncs every file, the folder and its parent.
    pub(in crate::engine) fn finish(mut self, schema: &Schema, removed: &RowSet) -> Result<Segments> {
        self.destination.prepare()?;
        let inherited = self.inherited_without(removed);
        let inherited_sizes: Vec<_> = inherited.iter().map(SegmentSize::of).collect();
        let chosen = compact::choose(&inherited_sizes, self.pending_rows(), sizes::segment_rows());
        let mut segments = self.rewrite(inherited, &chosen, schema)?;

        // Segments that were written before the last batch widened a type no longer fit the schema.
        let written = std::mem::take(&mut self.written);
        let none_chosen = vec![false; written.len()];
        segments.extend(self.rewrite(written, &none_chosen, schema)?);
        segments.append(&mut self.written);

        self.commit(&segments)?;
        Ok(Segments { folder: self.destination.folder.clone(), segments, cache: self.cache.scope() })
    }

    /// The inherited segments that still have rows once `removed` are dropped.
    fn inherited_without(&self, removed: &RowSet) -> Vec<MaskedSegment> {
        let Some(inherited) = &self.inherited else { return Vec::new() };
        let mut segments = inherited.segments.clone();
        for (masked, removed) in segments.iter_mut().zip(&removed.0) {
            if !removed.is_empty() {
                Arc::make_mut(&mut masked.alive).remove(removed);
            }
        }
        segments.retain(|masked| !masked.alive.is_empty());
        segments
    }

    /// Writes again the rows of the `chosen` segments, and of those that do not fit the schema. Gives the others.
    fn rewrite(
        &mut self,
        segments: Vec<MaskedSegment>,
        chosen: &[bool],
        schema: &Schema,
    ) -> Result<Vec<MaskedSegment>> {
        let mut kept = Vec::new();
        for (masked, &is_chosen) in segments.into_iter().zip(chosen) {
            if is_chosen {
                self.compacting = true;
            } else if compact::fits(&masked.segment, schema) {
                kept.push(masked);
                continue;
            }
            let rows = masked.segment.take(&masked.alive.rows(), |_| true)?;
            self.put(rows.conformed(schema)?, schema)?;
        }
        self.flush(schema)?;
        self.wait_for_writers(0)?;
        Ok(kept)
    }

    /// Leaves the folder with just these segments, the file of their live rows and the manifest.
    fn commit(&self, segments: &[MaskedSegment]) -> Result<()> {
        let folder = &self.destination.folder;
        // `None` stands for a segment with no dead row.
        let mut masks: Vec<Option<&Mask>> = Vec::new();
        for masked in segments {
            let has_dead_rows = masked.alive.count() < masked.segment.footer.rows;
            masks.push(has_dead_rows.then_some(&masked.alive));
        }

        let mut files: Vec<_> = segments.iter().map(|masked| masked.segment.entry.clone()).collect();
        self.place_files(&files)?;
        files.push(compressed::write(folder, ALIVE.into(), &masks)?);
        let contents = Contents::Embedded { jobs: segments.iter().map(|masked| masked.job).collect() };
        Manifest { generation: Some(self.destination.name.clone()), files, contents }.commit(folder)
    }

    /// Links the inherited segments, and removes those of this job that were rewritten.
    fn place_files(&self, segments: &[FileEntry]) -> Result<()> {
        let folder = &self.destination.folder;
        let mut missing: Vec<&str> = segments.iter().map(|file| file.name.as_str()).collect();
        for path in folder::entries(folder)? {
            if path.extension().is_none_or(|ending| ending != "seg") {
                continue;
            }
            if let Some(position) = missing.iter().position(|name| path.ends_with(name)) {
                missing.swap_remove(position);
            } else {
                fs::remove_file(&path).at_path(&path)?;
            }
        }
        let inherited_folder = self.inherited.as_ref().map_or(folder, |inherited| &inherited.folder);
        for name in missing {
            let original = inherited_folder.join(name);
            fs::hard_link(&original, folder.join(name)).at_path(&original)?;
        }
        Ok(())
    }
}

/// The distinct text of the column that has the most, or more than that.
fn most_column_text(batch: &Batch) -> usize {
    let mut most = 0;
    for (_, column) in &batch.columns {
        let mut bytes = column.dictionary.text.len();
        // A part of a batch shares the dictionary of the whole.
        if bytes > COLUMN_TEXT_BYTES / 2 {
            let texts = (0..batch.rows).flat_map(|row| column.cells(row)).filter_map(Cell::text);
            bytes = bytes.min(texts.map(str::len).sum());
        }
        most = most.max(bytes);
    }
    most
}
