//! Which segments a fork writes again, so that their number and their dead rows stay bounded.

use super::masked_segment::MaskedSegment;
use super::segment::{SEGMENT_TEXT_BYTES, Segment};
use crate::engine::sizes;
use crate::model::{Batch, Result, Schema, Shape};

/// For each part, whether to merge it with the `incoming` rows.
///
/// A part goes when a quarter of it is dead. Small parts go, smallest first, while each is at most twice what is
/// being written anyway: sizes then double, so there are at most about sixteen, and a row is rewritten as often.
pub(super) fn choose(parts: &[MaskedSegment], incoming: usize) -> Vec<bool> {
    let alive: Vec<usize> = parts.iter().map(|part| part.alive.count()).collect();
    let mut chosen: Vec<bool> =
        parts.iter().zip(&alive).map(|(part, alive)| alive * 4 < part.segment.footer.rows * 3).collect();
    let is_small = |at: &usize| {
        !chosen[*at]
            && alive[*at] < sizes::segment_rows() / 2
            && parts[*at].segment.entry.bytes < SEGMENT_TEXT_BYTES as u64 / 8
    };
    let mut small: Vec<usize> = (0..parts.len()).filter(is_small).collect();
    small.sort_by_key(|at| alive[*at]);
    let mut merged = incoming;
    for at in small {
        if alive[at] > 2 * merged.max(512) || merged + alive[at] > sizes::segment_rows() {
            break;
        }
        merged += alive[at];
        chosen[at] = true;
    }
    chosen
}

/// Rows with neighbouring keys tend to be alike, which lets a filter pass over whole runs of them. Changes arrive
/// scattered, so merging restores that order.
pub(super) fn in_key_order(batches: Vec<Batch>, schema: &Schema) -> Result<Batch> {
    let batch = Batch::concat(batches)?;
    let parts: Vec<_> = schema.identity().iter().filter_map(|part| batch.column(part)).collect();
    let key = |row: u32| parts.iter().map(move |part| part.cell(row as usize));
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
