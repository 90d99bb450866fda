//! An open generation's segments: selecting and reading their rows, and what they keep in the cache.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::masked_segment::MaskedSegment;
use super::segment::{Segment, TEXT_INDEX};
use super::view::SegmentView;
use crate::engine::cache::{ColumnCache, ScopedCache};
use crate::engine::compressed;
use crate::engine::manifest::FileEntry;
use crate::engine::mask::Mask;
use crate::engine::rows::{RowId, RowSet};
use crate::model::scan::Predicate;
use crate::model::{AtPath, Batch, Budget, Error, GenerationName, JobId, Name, Result};

/// Queries use the same columns in every segment, so this many segments show which.
const SAMPLED_SEGMENTS: usize = 4;
/// About what a text index takes, whose size is not known in advance.
const SPARE_BYTES: usize = 1 << 20;

pub(in crate::engine) struct Segments {
    pub(super) folder: PathBuf,
    /// A [`RowId`]'s chunk is a position in this.
    pub(super) segments: Vec<MaskedSegment>,
    /// For what is derived from all of them.
    pub(super) cache: ScopedCache,
}

impl Segments {
    /// `files` are the segments, then the file of live rows; `jobs` says which job wrote each segment.
    pub(in crate::engine) fn open(
        folder: &Path,
        mut files: Vec<FileEntry>,
        jobs: &[JobId],
        earlier: Option<&Self>,
        cache: &ColumnCache,
    ) -> Result<Self> {
        let alive_file = files.pop().ok_or("its manifest lists no file").at_path(folder)?;
        alive_file.verify(folder)?;
        let masks: Vec<Option<Mask>> = compressed::read(&folder.join(&alive_file.name))?;
        let mut segments = Vec::new();
        for ((file, job), mask) in files.into_iter().zip(jobs).zip(masks) {
            let segment = match earlier.and_then(|earlier| earlier.sound_segment(&file)) {
                Some(shared) => shared.clone(),
                None => Arc::new(Segment::open(folder, file, cache)?),
            };
            let alive = Arc::new(mask.unwrap_or_else(|| Mask::all(segment.footer.rows)));
            segments.push(MaskedSegment { segment, alive, job: *job });
        }
        Ok(Self { folder: folder.to_owned(), segments, cache: cache.scope() })
    }

    /// Its open segment of that file, unless reading it has met damage.
    fn sound_segment(&self, file: &FileEntry) -> Option<&Arc<Segment>> {
        let mut segments = self.segments.iter().map(|masked| &masked.segment);
        segments.find(|segment| segment.entry == *file && segment.damage.get().is_none())
    }

    pub(in crate::engine) fn bytes(&self) -> u64 {
        self.segments.iter().map(|masked| masked.segment.entry.bytes).sum()
    }

    pub(in crate::engine) fn damage(&self) -> Option<&Error> {
        self.segments.iter().find_map(|masked| masked.segment.damage.get())
    }

    pub(in crate::engine) fn len(&self) -> usize {
        self.segments.len()
    }

    pub(in crate::engine) fn count(&self, predicate: &Predicate) -> Result<u64> {
        Ok(self.select(predicate)?.len())
    }

    pub(in crate::engine) fn no_rows(&self) -> RowSet {
        RowSet(self.segments.iter().map(|masked| Mask::none(masked.segment.footer.rows)).collect())
    }

    pub(in crate::engine) fn select(&self, predicate: &Predicate) -> Result<RowSet> {
        let mut masks = Vec::new();
        for masked in &self.segments {
            masks.push(SegmentView::new(masked, &Budget::default()).select(predicate)?);
        }
        Ok(RowSet(masks))
    }

    /// Reads a batch from each segment, and then puts their rows in the order of `ids`.
    pub(in crate::engine) fn read(&self, ids: &[RowId], wanted: &dyn Fn(&str) -> bool) -> Result<Batch> {
        let mut rows_by_segment = vec![Vec::new(); self.segments.len()];
        let mut picks = Vec::with_capacity(ids.len());
        for id in ids {
            let rows = &mut rows_by_segment[id.chunk as usize];
            picks.push((id.chunk, rows.len() as u32));
            rows.push(id.row);
        }
        let mut batches = Vec::new();
        for (masked, rows) in self.segments.iter().zip(&rows_by_segment) {
            let batch = if rows.is_empty() { Batch::new(0) } else { masked.segment.take(rows, wanted)? };
            if batch.rows == ids.len() {
                return Ok(batch);
            }
            batches.push(batch);
        }
        Batch::gather(&batches.iter().collect::<Vec<_>>(), &picks)
    }

    /// Decodes, in the segments that `earlier` lacks, what queries have used of it, as far as there is room.
    pub(in crate::engine) fn warm(&self, earlier: &Self) -> Result<()> {
        let mut names: Vec<Name> = Vec::new();
        for masked in earlier.segments.iter().take(SAMPLED_SEGMENTS) {
            names.extend(masked.segment.cache.names());
        }
        // What was derived from the columns has a name that starts with NUL.
        names.retain(|name| **name == *TEXT_INDEX || !name.starts_with('\0'));
        names.sort();
        names.dedup();
        let has_masks = |name: &Name| {
            let mut columns =
                earlier.segments.iter().take(SAMPLED_SEGMENTS).filter_map(|masked| masked.segment.cached_column(name));
            columns.any(|column| column.masks.get().is_some())
        };
        let faceted: Vec<Name> = names.iter().filter(|name| has_masks(name)).cloned().collect();

        for masked in self.segments.iter().filter(|masked| !earlier.shares(masked)) {
            for name in &names {
                let bytes = masked.segment.footer.columns.get(name).map_or(0, |column| column.decoded_bytes);
                if !self.cache.has_room(bytes + SPARE_BYTES) {
                    return Ok(());
                }
                if **name == *TEXT_INDEX {
                    masked.segment.text_index(&Budget::default())?;
                } else if let Some(column) = masked.segment.column(name, &Budget::default())?
                    && faceted.contains(name)
                {
                    // This makes the masks, which the column keeps.
                    column.rows_by_code();
                }
            }
        }
        Ok(())
    }

    fn shares(&self, masked: &MaskedSegment) -> bool {
        self.segments.iter().any(|own| Arc::ptr_eq(&own.segment, &masked.segment))
    }

    /// Frees the decoded columns that `successor` does not share.
    pub(in crate::engine) fn cool(&self, successor: &Self) {
        if !std::ptr::eq(self, successor) {
            self.cache.clear();
        }
        for masked in &self.segments {
            if !successor.shares(masked) {
                masked.segment.cache.clear();
            }
        }
    }

    /// Frees the columns that were derived from `other`.
    pub(in crate::engine) fn forget_what_read(&self, other: &GenerationName) {
        let mention = format!("{other}/");
        self.cache.forget(|name| name.contains(&mention));
        for masked in &self.segments {
            masked.segment.cache.forget(|name| name.contains(&mention));
        }
    }
}
