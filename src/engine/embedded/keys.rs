//! Finds the stored rows that have given keys.

use super::encoded::EncodedColumn;
use super::masked_segment::MaskedSegment;
use super::segment::Segment;
use super::segments::Segments;
use super::view::SegmentView;
use crate::engine::cache::Cached;
use crate::engine::mask::Mask;
use crate::engine::rows::{RowId, Stored};
use crate::model::scan::Predicate;
use crate::model::{Batch, Budget, Key, KeyTable, Name, Result, Schema, system};

/// Starts the name of a [`RunKeys`] in the cache.
const CACHE_PREFIX: &str = "\0keys ";
/// About what a [`RunKeys`] takes for each row.
const BYTES_PER_KEY: usize = 30;

#[derive(Clone, Copy)]
struct PlaceInRun {
    segment: u16,
    row: u16,
}

/// The keys in a run of segments that one job wrote, dead rows included, so that forks can share it.
struct RunKeys {
    keys: KeyTable,
    /// By the key's number in `keys`.
    places: Vec<PlaceInRun>,
}

impl RunKeys {
    /// It is cached with the run's first segment.
    fn cached(run: &[MaskedSegment], key_columns: &[Name], schema: &Schema) -> Result<Cached<Self>> {
        // A run only ever loses segments, or gains them at its end, so its length and its last segment identify it.
        let last = &run[run.len() - 1].segment.entry.name;
        let name = format!("{CACHE_PREFIX}{key_columns:?} {} {last}", run.len());
        let cache = &run[0].segment.cache;
        cache.get(&name.into(), || {
            cache.forget(|name| name.starts_with(CACHE_PREFIX));
            let rows = run.iter().map(|masked| masked.segment.footer.rows).sum();
            let mut run_keys = Self { keys: KeyTable::with_capacity(rows), places: Vec::with_capacity(rows) };
            for (position, masked) in run.iter().enumerate() {
                run_keys.add_segment(position as u16, masked, key_columns, schema)?;
            }
            Ok((run_keys, rows * BYTES_PER_KEY))
        })
    }

    fn add_segment(
        &mut self,
        position: u16,
        masked: &MaskedSegment,
        key_columns: &[Name],
        schema: &Schema,
    ) -> Result<()> {
        let mut mask = Mask::all(masked.segment.footer.rows);
        if schema.is_dimension() {
            SegmentView::new(masked, &Budget::default()).narrow(&mut mask, &Predicate::flag(system::CURRENT))?;
        }
        let rows = mask.rows();
        let batch = masked.segment.take(&rows, |column| key_columns.iter().any(|name| **name == *column))?;
        for (row, key) in rows.into_iter().zip(Key::of_rows(&batch, key_columns)) {
            let Some(key) = key else { continue };
            let place = PlaceInRun { segment: position, row };
            let (number, is_new) = self.keys.add(key);
            if is_new {
                self.places.push(place);
            } else {
                // A job writes a key again only after it removed the earlier row.
                self.places[number] = place;
            }
        }
        Ok(())
    }
}

/// What a [`Stored`] is read from in one segment.
#[derive(Clone)]
struct StoredColumns {
    hashes: Cached<Vec<i64>>,
    /// For each of [`Stored::COLUMNS`]; `None` if it is null in every row.
    columns: Vec<Option<Cached<EncodedColumn>>>,
}

impl StoredColumns {
    fn read(segment: &Segment, schema: &Schema) -> Result<Self> {
        let hashes = segment.hashes(schema)?;
        let mut columns = Vec::new();
        for name in Stored::COLUMNS {
            columns.push(segment.column(&name.into(), &Budget::default())?);
        }
        Ok(Self { hashes, columns })
    }

    fn row(&self, id: RowId) -> Stored {
        let row = usize::from(id.row);
        let numbers = std::array::from_fn(|position| {
            let column = self.columns[position].as_ref()?;
            column.cell(column.slot(row)).number()
        });
        Stored::new(id, self.hashes[row], numbers)
    }
}

impl Segments {
    /// Caches what [`Self::find`] needs.
    pub(in crate::engine) fn warm_keys(&self, schema: &Schema) -> Result<()> {
        self.find(&schema.key, &Batch::new(0), schema)?;
        for masked in &self.segments {
            masked.segment.hashes(schema)?;
        }
        Ok(())
    }

    pub(in crate::engine) fn find(
        &self,
        key_columns: &[Name],
        rows: &Batch,
        schema: &Schema,
    ) -> Result<Vec<Option<Stored>>> {
        let ids = self.find_ids(key_columns, rows, schema)?;
        let mut columns_by_segment: Vec<Option<StoredColumns>> = vec![None; self.segments.len()];
        let mut found = Vec::with_capacity(ids.len());
        for id in ids {
            let Some(id) = id else {
                found.push(None);
                continue;
            };
            let segment = id.chunk as usize;
            let columns = match &mut columns_by_segment[segment] {
                Some(columns) => columns,
                unread => unread.insert(StoredColumns::read(&self.segments[segment].segment, schema)?),
            };
            found.push(Some(columns.row(id)));
        }
        Ok(found)
    }

    /// For each of `rows`, the live row with its key.
    fn find_ids(&self, key_columns: &[Name], rows: &Batch, schema: &Schema) -> Result<Vec<Option<RowId>>> {
        let keys = Key::of_rows(rows, key_columns);
        let mut ids = vec![None; keys.len()];
        let mut first_of_run = 0;
        // A place in a run numbers its segment in 16 bits.
        let runs = self.segments.chunk_by(|a, b| a.job == b.job).flat_map(|run| run.chunks(u16::MAX.into()));
        for run in runs {
            let run_keys = RunKeys::cached(run, key_columns, schema)?;
            let mut number_of = run_keys.keys.finder();
            for (id, key) in ids.iter_mut().zip(&keys) {
                if id.is_none()
                    && let Some(key) = key
                    && let Some(number) = number_of(*key)
                {
                    let PlaceInRun { segment, row } = run_keys.places[number];
                    if run[usize::from(segment)].alive.contains(row.into()) {
                        *id = Some(RowId { chunk: first_of_run + u32::from(segment), row });
                    }
                }
            }
            first_of_run += run.len() as u32;
        }
        Ok(ids)
    }
}
