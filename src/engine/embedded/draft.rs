//! Segments that are being written: empty, or forked from another by hard links.

use std::fs;
use std::sync::Arc;

use super::compact;
use super::masked_segment::MaskedSegment;
use super::segment::{SEGMENT_TEXT_BYTES, Segment};
use super::segments::Segments;
use crate::engine::cache::ColumnCache;
use crate::engine::destination::Destination;
use crate::engine::folder;
use crate::engine::manifest::{Contents, FileEntry, Manifest};
use crate::engine::mask::Mask;
use crate::engine::rows::RowSet;
use crate::engine::sizes;
use crate::engine::threads::Threads;
use crate::model::{AtPath, Batch, Result, Schema};

/// The file that says, for each segment, which rows still count.
const ALIVE: &str = "alive.bin";

pub(in crate::engine) struct Draft {
    destination: Destination,
    cache: ColumnCache,
    inherited: Option<Arc<Segments>>,
    written: Vec<MaskedSegment>,
    /// Small batches that wait to fill a segment.
    pending: Vec<Batch>,
    writing: Threads<Segment>,
    next_number: usize,
    /// Whether older segments are being merged.
    compacting: bool,
}

impl Draft {
    pub(in crate::engine) fn new(
        destination: Destination,
        cache: ColumnCache,
        inherited: Option<Arc<Segments>>,
    ) -> Self {
        let (written, pending, writing) = (Vec::new(), Vec::new(), Threads::new());
        Self { destination, cache, inherited, written, pending, writing, next_number: 0, compacting: false }
    }

    pub(in crate::engine) fn put(&mut self, batch: Batch, schema: &Schema) -> Result<()> {
        if batch.rows > sizes::segment_rows() {
            let rows: Vec<u32> = (0..batch.rows as u32).collect();
            return rows.chunks(sizes::segment_rows()).try_for_each(|rows| self.put(batch.take(rows), schema));
        }
        let (rows, text) =
            self.pending.iter().fold((batch.rows, 0), |(rows, text), b| (rows + b.rows, text + b.text_bytes()));
        if rows > sizes::segment_rows() || text > SEGMENT_TEXT_BYTES {
            self.flush(schema)?;
        }
        self.pending.extend((batch.rows > 0).then_some(batch));
        let full = self.pending.iter().map(|batch| batch.rows).sum::<usize>() == sizes::segment_rows();
        if full { self.flush(schema) } else { Ok(()) }
    }

    fn flush(&mut self, schema: &Schema) -> Result<()> {
        let batches = std::mem::take(&mut self.pending);
        if batches.is_empty() {
            return Ok(());
        }
        self.destination.cancel.check()?;
        self.destination.prepare()?;
        self.collect(std::thread::available_parallelism().map_or(1, usize::from).min(16) / 2)?;
        let name = loop {
            self.next_number += 1;
            let name = format!("{}-{}.seg", self.destination.name.job, self.next_number);
            if !self.destination.folder.join(&name).exists() {
                break name;
            }
        };
        let (folder, schema, cache) = (self.destination.folder.clone(), schema.clone(), self.cache.clone());
        let compacting = self.compacting;
        self.writing.start(move || {
            let batches = if compacting { vec![compact::in_key_order(batches, &schema)?] } else { batches };
            Segment::write(&folder, name, batches, &schema, &cache)
        });
        Ok(())
    }

    /// Waits until at most `running` segments are still being written.
    fn collect(&mut self, running: usize) -> Result<()> {
        for segment in self.writing.collect(running)?.into_iter().map(Arc::new) {
            self.written.push(MaskedSegment {
                alive: Arc::new(Mask::all(segment.footer.rows)),
                segment,
                job: self.destination.name.job,
            });
        }
        Ok(())
    }

    /// Drops the `removed` inherited rows, compacts, and syncs every file, the folder and its parent.
    pub(in crate::engine) fn finish(mut self, schema: &Schema, removed: &RowSet) -> Result<Segments> {
        self.destination.prepare()?;
        let mut parts = self.inherited.as_ref().map_or(Vec::new(), |inherited| inherited.segments.clone());
        for (part, removed) in parts.iter_mut().zip(&removed.0).filter(|(_, removed)| !removed.is_empty()) {
            Arc::make_mut(&mut part.alive).remove(removed);
        }
        parts.retain(|part| !part.alive.is_empty());
        let incoming = self.pending.iter().map(|batch| batch.rows).sum();
        let mut kept = self.rewrite(compact::choose(&parts, incoming), parts, schema)?;
        // Segments written before the last batch widened a type.
        let written = std::mem::take(&mut self.written);
        kept.extend(self.rewrite(vec![false; written.len()], written, schema)?);
        kept.append(&mut self.written);

        let alive: Vec<_> = kept
            .iter()
            .map(|part| Some(&*part.alive).filter(|alive| alive.count() < part.segment.footer.rows))
            .collect();
        let alive = lz4_flex::compress_prepend_size(&postcard::to_stdvec(&alive).at_path(&self.destination.folder)?);
        let (folder, mut files) =
            (&self.destination.folder, kept.iter().map(|part| part.segment.entry.clone()).collect::<Vec<_>>());
        self.place_files(&files)?;
        files.push(FileEntry::of(ALIVE.into(), &alive));
        folder::write_new(&folder.join(ALIVE), &alive)?;
        let contents = Contents::Embedded { jobs: kept.iter().map(|part| part.job).collect() };
        Manifest { generation: Some(self.destination.name.clone()), files, contents }.commit(folder)?;
        Ok(Segments { folder: folder.clone(), segments: kept })
    }

    /// Puts the rows of the `chosen` parts again, and of those that do not fit the schema. Gives the others.
    fn rewrite(&mut self, chosen: Vec<bool>, parts: Vec<MaskedSegment>, schema: &Schema) -> Result<Vec<MaskedSegment>> {
        let mut kept = Vec::new();
        for (part, chosen) in parts.into_iter().zip(chosen) {
            if chosen || !compact::fits(&part.segment, schema) {
                self.compacting |= chosen;
                self.put(part.segment.take(&part.alive.rows(), |_| true)?.conformed(schema)?, schema)?;
            } else {
                kept.push(part);
            }
        }
        self.flush(schema)?;
        self.collect(0)?;
        Ok(kept)
    }

    /// Links the inherited segments, and removes those of this job that were rewritten.
    fn place_files(&self, segments: &[FileEntry]) -> Result<()> {
        let mut missing: Vec<&str> = segments.iter().map(|file| file.name.as_str()).collect();
        for path in folder::entries(&self.destination.folder)?
            .iter()
            .filter(|path| path.extension().is_some_and(|ending| ending == "seg"))
        {
            match missing.iter().position(|name| path.ends_with(name)) {
                Some(present) => drop(missing.swap_remove(present)),
                None => fs::remove_file(path).at_path(path)?,
            }
        }
        let from = self.inherited.as_ref().map_or(&self.destination.folder, |inherited| &inherited.folder);
        missing.into_iter().try_for_each(|name| {
            fs::hard_link(from.join(name), self.destination.folder.join(name)).at_path(&from.join(name))
        })
    }
}
