//! Which segments a fork writes again, so that their number and their dead rows stay bounded.

use super::masked_segment::MaskedSegment;
use super::segment::{SEGMENT_TEXT_BYTES, Segment};
use crate::model::{Batch, Result, Schema, Shape};

/// A small segment is merged as if at least this many rows were being written.
const LEAST_WRITTEN_ROWS: usize = 512;

/// What decides whether a segment is written again.
#[derive(Clone, Copy, Debug)]
pub(super) struct SegmentSize {
    rows: usize,
    alive: usize,
    bytes: u64,
}

impl SegmentSize {
    pub(super) fn of(masked: &MaskedSegment) -> Self {
        Self { rows: masked.segment.footer.rows, alive: masked.alive.count(), bytes: masked.segment.entry.bytes }
    }
}

/// For each segment, whether to merge it with the `incoming` rows. A full segment has `segment_rows`.
///
/// A segment is merged when over a quarter of it is dead. Small ones are merged, smallest first, while each is at most
/// twice what is being written anyway: sizes then double, so there are at most about sixteen, and a row is rewritten
/// as often.
pub(super) fn choose(segments: &[SegmentSize], incoming: usize, segment_rows: usize) -> Vec<bool> {
    let mut chosen = vec![false; segments.len()];
    let mut small = Vec::new();
    for (position, size) in segments.iter().enumerate() {
        if size.alive * 4 < size.rows * 3 {
            chosen[position] = true;
        } else if size.alive < segment_rows / 2 && size.bytes < SEGMENT_TEXT_BYTES as u64 / 8 {
            small.push(position);
        }
    }
    small.sort_by_key(|position| segments[*position].alive);
    let mut written = incoming;
    for position in small {
        let alive = segments[position].alive;
        if alive > 2 * written.max(LEAST_WRITTEN_ROWS) || written + alive > segment_rows {
            break;
        }
        written += alive;
        chosen[position] = true;
    }
    chosen
}

/// Rows with neighbouring keys tend to be alike, which lets a filter pass over whole runs of them. Changes arrive
/// scattered, so merging restores that order.
pub(super) fn in_key_order(batches: Vec<Batch>, schema: &Schema) -> Result<Batch> {
    let batch = Batch::concat(batches)?;
    let key_columns: Vec<_> = schema.identity().iter().filter_map(|name| batch.column(name)).collect();
    let key = |row: u32| key_columns.iter().map(move |column| column.cell(row as usize));
    let mut rows: Vec<u32> = (0..batch.rows as u32).collect();
    rows.sort_by(|a, b| key(*a).cmp(key(*b)));
    Ok(batch.take(&rows))
}

/// Whether every column is stored as the schema says, which queries rely on.
pub(super) fn fits(segment: &Segment, schema: &Schema) -> bool {
    segment.footer.columns.iter().all(|(name, column)| {
        schema.stores(name, Shape { kind: column.kind, multi: column.multi, searched: column.text_field.is_some() })
    })
}
