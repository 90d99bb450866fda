//! Which segments a fork writes again, so that their number and their dead rows stay bounded.

use super::masked_segment::MaskedSegment;
use super::segment::{COLUMN_TEXT_BYTES, Segment};
use crate::model::{Batch, Result, Schema, Shape};

/// A small segment is merged as if at least this many rows were being written.
const LEAST_WRITTEN_ROWS: usize = 512;

/// A segment that its texts have filled has more.
const MOST_BYTES_OF_SMALL: u64 = COLUMN_TEXT_BYTES as u64 * 3 / 8;

/// What decides whether a segment is written again.
#[derive(Clone, Copy, Debug)]
pub(super) struct SegmentSize {
    rows: usize,
    alive: usize,
    /// Of its file, or of its decoded texts if they take more.
    bytes: u64,
}

impl SegmentSize {
    pub(super) fn of(masked: &MaskedSegment) -> Self {
        let footer = &masked.segment.footer;
        let texts = footer.columns.values().filter(|column| column.kind.is_text());
        let text_bytes: usize = texts.map(|column| column.decoded_bytes).sum();
        Self {
            rows: footer.rows,
            alive: masked.alive.count(),
            bytes: masked.segment.entry.bytes.max(text_bytes as u64),
        }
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
        } else if size.alive < segment_rows / 2 && size.bytes < MOST_BYTES_OF_SMALL {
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

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::model::limits::SEGMENT_ROWS;
    use crate::model::{AttributeType, Column};

    fn whole(rows: usize) -> SegmentSize {
        SegmentSize { rows, alive: rows, bytes: 1_000 }
    }

    #[test]
    fn dead_and_small_segments_are_chosen() {
        let with_alive = |alive| SegmentSize { alive, ..whole(60_000) };
        let long_texts = SegmentSize { bytes: MOST_BYTES_OF_SMALL, ..whole(10) };
        for (why, segments, incoming, expected) in [
            ("over a quarter dead", vec![with_alive(45_000), with_alive(44_999)], 0, vec![false, true]),
            ("tiny", vec![whole(1_024)], 0, vec![true]),
            ("not tiny", vec![whole(1_025)], 0, vec![false]),
            ("each at most doubles", vec![whole(18_001), whole(6_000), whole(2_000)], 1_000, vec![false, true, true]),
            ("half full", vec![whole(32_768)], 30_000, vec![false]),
            ("just fits", vec![whole(30_000)], 35_536, vec![true]),
            ("would overflow", vec![whole(30_000)], 35_537, vec![false]),
            ("large in bytes", vec![long_texts], 1_000, vec![false]),
        ] {
            assert_eq!(choose(&segments, incoming, SEGMENT_ROWS), expected, "{why}");
        }
    }

    #[test]
    fn merged_rows_are_in_key_order() {
        let batch = |ids: [i64; 2]| Batch {
            rows: 2,
            columns: vec![("id".into(), Column::from_numbers(AttributeType::Integer, ids.map(Some)))],
        };
        let schema = Schema { key: vec!["id".into()], ..Schema::default() };
        let merged = in_key_order(vec![batch([7, 2]), batch([9, -1])], &schema).unwrap();
        assert_eq!(merged.numbers("id"), [-1, 2, 7, 9].map(Some));
    }

    proptest! {
        #![proptest_config(crate::model::seeded())]

        #[test]
        fn small_loads_leave_few_segments_and_rewrite_little(loads in prop::collection::vec(1..3_000usize, 1..300)) {
            let mut segments = Vec::new();
            let mut rewritten = 0;
            for &incoming in &loads {
                let chosen = choose(&segments, incoming, SEGMENT_ROWS);
                let mut merged = 0;
                for (size, is_chosen) in std::mem::take(&mut segments).into_iter().zip(chosen) {
                    if is_chosen { merged += size.alive } else { segments.push(size) }
                }
                rewritten += merged;
                segments.push(whole(incoming + merged));
                prop_assert!(incoming + merged <= SEGMENT_ROWS);
                prop_assert!(segments.iter().filter(|size| size.rows < SEGMENT_ROWS / 2).count() <= 16);
            }
            prop_assert!(rewritten <= 16 * loads.iter().sum::<usize>());
        }
    }
}
