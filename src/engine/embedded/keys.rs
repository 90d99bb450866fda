//! Finds the stored rows that have given keys.

use super::bounds::ValueBounds;
use super::masked_segment::MaskedSegment;
use super::segment::Segment;
use super::segments::Segments;
use super::view::SegmentView;
use crate::engine::cache::{Cached, Hold};
use crate::engine::key_index::{KeyIndex, Scratch};
use crate::engine::mask::Mask;
use crate::engine::rows::{RowId, Stored};
use crate::model::scan::Predicate;
use crate::model::{Batch, Budget, Key, Name, Result, Schema, system};

/// Starts the name of a [`RunKeys`] in the cache.
const CACHE_PREFIX: &str = "\0keys ";
/// Hashing a row costs about as much as decoding this many does.
const ROWS_PER_HASH: usize = 16;
/// A large batch whose rows lie in more segments than this is in another order than they are, and so is the next.
const SCATTERED_SEGMENTS: usize = 4;

/// The keys in a run of segments that one job wrote, dead rows included, so that forks can share it.
///
/// A key's note is its [`RowId::number`], with segments counted from the run's first.
struct RunKeys(KeyIndex);

impl RunKeys {
    /// It is cached with the run's first segment.
    fn cached(run: &[MaskedSegment], key_columns: &[Name], schema: &Schema, scratch: &Scratch) -> Result<Cached<Self>> {
        // A run only ever loses segments, or gains them at its end, so its length and its last segment identify it.
        let last = &run[run.len() - 1].segment.entry.name;
        let name = format!("{CACHE_PREFIX}{key_columns:?} {} {last}", run.len());
        let cache = &run[0].segment.cache;
        cache.get(&name.into(), || {
            cache.forget(|name| name.starts_with(CACHE_PREFIX));
            let rows = run.iter().map(|masked| masked.segment.footer.rows).sum();
            let mut run_keys = Self(KeyIndex::new(Some(scratch.clone()), rows));
            for (position, masked) in (0..).zip(run) {
                run_keys.add_segment(position, masked, key_columns, schema)?;
            }
            let (index, bytes) = run_keys.0.finish();
            Ok((Self(index), bytes))
        })
    }

    fn add_segment(&mut self, chunk: u32, masked: &MaskedSegment, key_columns: &[Name], schema: &Schema) -> Result<()> {
        let mut mask = Mask::all(masked.segment.footer.rows);
        if schema.is_dimension() {
            SegmentView::new(masked, &Budget::default()).narrow(&mut mask, &Predicate::flag(system::CURRENT))?;
        }
        let rows = mask.rows();
        self.0.expect(rows.len())?;
        let batch = masked.segment.take(&rows, |column| key_columns.iter().any(|name| **name == *column))?;
        for (row, key) in rows.into_iter().zip(Key::of_rows(&batch, key_columns)) {
            let Some(key) = key else { continue };
            let place = RowId { chunk, row }.number() as u32;
            // A job writes a key again only after it removed the earlier row.
            if let Some(earlier) = self.0.add(key, place)? {
                self.0.replace_note(earlier.number, place)?;
            }
        }
        Ok(())
    }
}

impl Segments {
    /// Caches what [`Self::find`] needs, as far as there is room.
    pub(in crate::engine) fn warm_keys(&self, schema: &Schema) -> Result<()> {
        self.find(&schema.key, &Batch::new(0), schema, &mut Hold::default())?;
        for MaskedSegment { segment, .. } in &self.segments {
            if self.cache.has_room(segment.footer.rows * size_of::<i64>()) {
                segment.hashes(schema)?;
            }
        }
        Ok(())
    }

    pub(in crate::engine) fn find(
        &self,
        key_columns: &[Name],
        rows: &Batch,
        schema: &Schema,
        held: &mut Hold,
    ) -> Result<Vec<Option<Stored>>> {
        let mut wanted = vec![WantedRows::default(); self.segments.len()];
        for (position, id) in self.find_ids(key_columns, rows, schema, held)?.into_iter().enumerate() {
            if let Some(RowId { chunk, row }) = id {
                wanted[chunk as usize].rows.push(row);
                wanted[chunk as usize].positions.push(position);
            }
        }
        let segments_with_rows = wanted.iter().filter(|wanted| !wanted.rows.is_empty()).count();

        let mut found = vec![None; rows.rows];
        for (chunk, (masked, wanted)) in (0..).zip(self.segments.iter().zip(wanted)) {
            if wanted.rows.is_empty() {
                continue;
            }
            let segment = &masked.segment;
            let is_large_batch = rows.rows * ROWS_PER_HASH >= segment.footer.rows;
            // Without the hashes, each small load would decode all the segment's columns again.
            let is_worth_hashing = is_large_batch || self.cache.has_room(segment.footer.rows * size_of::<i64>());
            let all_hashes = if is_worth_hashing { Some(segment.hashes(schema)?) } else { segment.cached_hashes() };
            let hashes = match &all_hashes {
                Some(all) => wanted.rows.iter().map(|row| all[usize::from(*row)]).collect(),
                None => segment.hashes_of(&wanted.rows, schema)?,
            };
            if let Some(all) = &all_hashes
                && is_large_batch
                && segments_with_rows > SCATTERED_SEGMENTS
            {
                held.add(all);
            }
            let mut numbers = Vec::new();
            for name in Stored::COLUMNS {
                numbers.push(numbers_of(segment, name, &wanted.rows)?);
            }
            for (index, (&row, &position)) in wanted.rows.iter().zip(&wanted.positions).enumerate() {
                let of_row = std::array::from_fn(|column| numbers[column][index]);
                found[position] = Some(Stored::new(RowId { chunk, row }, hashes[index], of_row));
            }
        }
        Ok(found)
    }

    /// For each of `rows`, the live row with its key.
    fn find_ids(
        &self,
        key_columns: &[Name],
        rows: &Batch,
        schema: &Schema,
        held: &mut Hold,
    ) -> Result<Vec<Option<RowId>>> {
        let keys = Key::of_rows(rows, key_columns);
        let scratch = self.cache.scratch_beside(&self.folder);
        let mut ids = vec![None; keys.len()];
        let mut first_of_run = 0;
        // A note numbers its segment in 16 bits.
        let runs = self.segments.chunk_by(|a, b| a.job == b.job).flat_map(|run| run.chunks(u16::MAX.into()));
        for run in runs {
            let run_keys = RunKeys::cached(run, key_columns, schema, &scratch)?;
            held.add(&run_keys);
            let mut finder = run_keys.0.finder();
            for (id, key) in ids.iter_mut().zip(&keys) {
                if id.is_none()
                    && let Some(key) = key
                    && let Some(known) = finder.find(*key)?
                {
                    let RowId { chunk, row } = RowId::from_number(known.note.into());
                    if run[chunk as usize].alive.contains(row.into()) {
                        *id = Some(RowId { chunk: first_of_run + chunk, row });
                    }
                }
            }
            first_of_run += run.len() as u32;
        }
        Ok(ids)
    }
}

/// The rows that were found in one segment, and the position of each in the batch that named them.
#[derive(Clone, Default)]
struct WantedRows {
    rows: Vec<u16>,
    positions: Vec<usize>,
}

/// Most of these columns have one value in a whole segment, which its bounds tell.
fn numbers_of(segment: &Segment, name: &str, rows: &[u16]) -> Result<Vec<Option<i64>>> {
    if let Some(bounds) = segment.footer.columns.get(name).and_then(|column| column.bounds.as_ref())
        && let ValueBounds::Numbers { least, step: 0, .. } = bounds.values
        && !bounds.has_nulls
    {
        return Ok(vec![Some(least); rows.len()]);
    }
    Ok(match segment.column(&name.into(), &Budget::default())? {
        Some(column) => rows.iter().map(|row| column.cell(column.slot((*row).into())).number()).collect(),
        None => vec![None; rows.len()],
    })
}
