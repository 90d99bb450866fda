//! An open generation's segments, and reading its rows by key and by position.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::masked_segment::MaskedSegment;
use super::segment::{self, Segment};
use super::view::SegmentView;
use crate::engine::cache::ColumnCache;
use crate::engine::manifest::FileEntry;
use crate::engine::mask::Mask;
use crate::engine::rows::{RowId, RowSet, Stored};
use crate::model::scan::Predicate;
use crate::model::{AtPath, Batch, Error, GenerationName, JobId, Key, KeyTable, Name, Result, Schema, system};

/// The keys in a run of segments that one job wrote, dead rows included, so that forks can share it.
struct RunKeys {
    keys: KeyTable,
    /// By key number: the segment within the run, and the row.
    places: Vec<(u16, u16)>,
}

pub(in crate::engine) struct Segments {
    pub(super) folder: PathBuf,
    pub(super) segments: Vec<MaskedSegment>,
}

impl Segments {
    /// `files` are the segments, then the file of live rows; `jobs` says which job wrote each segment.
    pub(in crate::engine) fn open(
        folder: &Path,
        mut files: Vec<FileEntry>,
        jobs: &[JobId],
        cache: &ColumnCache,
    ) -> Result<Self> {
        let alive = files.pop().ok_or("its manifest lists no file").at_path(folder)?;
        alive.verify(folder)?;
        let path = folder.join(&alive.name);
        let bytes = lz4_flex::decompress_size_prepended(&std::fs::read(&path).at_path(&path)?).at_path(&path)?;
        let alive: Vec<Option<Mask>> = postcard::from_bytes(&bytes).at_path(&path)?;
        let mut parts = Vec::new();
        for ((file, job), alive) in files.into_iter().zip(jobs).zip(alive) {
            let segment = Arc::new(Segment::open(folder, file, cache)?);
            let alive = Arc::new(alive.unwrap_or_else(|| Mask::all(segment.footer.rows)));
            parts.push(MaskedSegment { alive, segment, job: *job });
        }
        Ok(Self { folder: folder.to_owned(), segments: parts })
    }

    pub(in crate::engine) fn bytes(&self) -> u64 {
        self.segments.iter().map(|part| part.segment.entry.bytes).sum()
    }

    pub(in crate::engine) fn damage(&self) -> Option<&Error> {
        self.segments.iter().find_map(|part| part.segment.damage.get())
    }

    pub(in crate::engine) fn len(&self) -> usize {
        self.segments.len()
    }

    pub(in crate::engine) fn warm_keys(&self, schema: &Schema) -> Result<()> {
        self.find(&schema.key, &Batch::new(0), schema)?;
        self.segments.iter().try_for_each(|part| part.segment.hashes(schema).map(drop))
    }

    pub(in crate::engine) fn count(&self, predicate: &Predicate) -> Result<u64> {
        Ok(self.select(predicate)?.len())
    }

    pub(in crate::engine) fn no_rows(&self) -> RowSet {
        RowSet(self.segments.iter().map(|part| Mask::none(part.segment.footer.rows)).collect())
    }

    pub(in crate::engine) fn select(&self, predicate: &Predicate) -> Result<RowSet> {
        self.segments
            .iter()
            .map(|part| SegmentView::new(part, None).select(predicate))
            .collect::<Result<_>>()
            .map(RowSet)
    }

    pub(in crate::engine) fn read(&self, ids: &[RowId], wanted: &dyn Fn(&str) -> bool) -> Result<Batch> {
        let mut rows = vec![Vec::new(); self.segments.len()];
        let mut picks = Vec::with_capacity(ids.len());
        for id in ids {
            picks.push((id.chunk, rows[id.chunk as usize].len() as u32));
            rows[id.chunk as usize].push(id.row);
        }
        let take = |(part, rows): (&MaskedSegment, &Vec<u16>)| {
            if rows.is_empty() { Ok(Batch::new(0)) } else { part.segment.take(rows, wanted) }
        };
        let mut batches: Vec<Batch> = self.segments.iter().zip(&rows).map(take).collect::<Result<_>>()?;
        match batches.iter().position(|batch| batch.rows == ids.len()) {
            Some(only) => Ok(batches.swap_remove(only)),
            None => Batch::gather(&batches.iter().collect::<Vec<_>>(), &picks),
        }
    }

    pub(in crate::engine) fn find(&self, parts: &[Name], rows: &Batch, schema: &Schema) -> Result<Vec<Option<Stored>>> {
        let keys = Key::of_rows(rows, parts);
        let mut ids = vec![None; keys.len()];
        let mut first = 0;
        for run in self.segments.chunk_by(|a, b| a.job == b.job).flat_map(|run| run.chunks(u16::MAX.into())) {
            let table = Self::run_keys(run, parts, schema)?;
            let mut find = table.keys.finder();
            for (id, key) in ids.iter_mut().zip(&keys).filter(|(id, _)| id.is_none()) {
                let place = key.and_then(&mut find).map(|number| table.places[number]);
                let alive = place.filter(|(part, row)| run[usize::from(*part)].alive.contains((*row).into()));
                *id = alive.map(|(part, row)| RowId { chunk: first + u32::from(part), row });
            }
            first += run.len() as u32;
        }
        let names = Stored::COLUMNS.map(Name::from);
        let mut read = vec![None; self.segments.len()];
        let mut describe = |id: RowId| {
            let (segment, row) = (&self.segments[id.chunk as usize].segment, usize::from(id.row));
            let (hashes, columns): &(Arc<Vec<i64>>, Vec<_>) = match &mut read[id.chunk as usize] {
                Some(read) => read,
                unread => unread.insert((
                    segment.hashes(schema)?,
                    names.iter().map(|name| segment.column(name)).collect::<Result<_>>()?,
                )),
            };
            let number = |at: usize| columns[at].as_ref().and_then(|column| column.cell(column.slot(row)).number());
            Ok(Stored::new(id, hashes[row], std::array::from_fn(number)))
        };
        ids.into_iter().map(|id| id.map(&mut describe).transpose()).collect()
    }

    fn run_keys(run: &[MaskedSegment], parts: &[Name], schema: &Schema) -> Result<Arc<RunKeys>> {
        // A run only ever loses segments, or gains them at its end.
        let name = format!("\0keys {parts:?} {} {}", run.len(), run[run.len() - 1].segment.entry.name).into();
        run[0].segment.cache.get(&name, || {
            run[0].segment.cache.forget(|name| name.starts_with("\0keys "));
            let rows = run.iter().map(|part| part.segment.footer.rows).sum();
            let mut table = RunKeys { keys: KeyTable::with_capacity(rows), places: Vec::with_capacity(rows) };
            for (number, part) in (0..).zip(run) {
                let mut mask = Mask::all(part.segment.footer.rows);
                if schema.is_dimension() {
                    SegmentView::new(part, None).narrow(&mut mask, &Predicate::flag(system::CURRENT))?;
                }
                let rows = mask.rows();
                let batch = part.segment.take(&rows, |column| parts.iter().any(|name| **name == *column))?;
                for (row, key) in rows.into_iter().zip(Key::of_rows(&batch, parts)) {
                    // A job writes a key again only after it removed the earlier row.
                    match key.map(|key| table.keys.add(key)) {
                        Some((_, true)) => table.places.push((number, row)),
                        Some((known, false)) => table.places[known] = (number, row),
                        None => {}
                    }
                }
            }
            Ok((table, rows * 30))
        })
    }

    /// Decodes what queries have used of `earlier`, so that the first queries after a swap are not slow.
    pub(in crate::engine) fn warm(&self, earlier: &Self, job: JobId) -> Result<()> {
        let mut names: Vec<Name> =
            earlier.segments.iter().take(4).flat_map(|part| part.segment.cache.names()).collect();
        names.sort();
        names.dedup();

        for part in self.segments.iter().filter(|part| part.job == job) {
            for name in &names {
                if **name == *segment::TEXT {
                    part.segment.text_index().map(drop)
                } else {
                    part.segment.column(name).map(drop)
                }?;
            }
        }
        Ok(())
    }

    /// Frees the decoded columns that `successor` does not share.
    pub(in crate::engine) fn cool(&self, successor: &Self) {
        let shared =
            |part: &&MaskedSegment| successor.segments.iter().any(|kept| Arc::ptr_eq(&kept.segment, &part.segment));
        self.segments.iter().filter(|part| !shared(part)).for_each(|part| part.segment.cache.forget(|_| true));
    }

    /// Frees the columns that were derived from `dimension`.
    pub(in crate::engine) fn forget_lookups(&self, dimension: &GenerationName) {
        let mention = format!("{dimension}/");
        self.segments.iter().for_each(|part| part.segment.cache.forget(|name| name.contains(&mention)));
    }
}
