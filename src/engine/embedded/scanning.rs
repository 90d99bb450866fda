//! What every step of one scan works with.

use std::time::Duration;

use super::segments::Segments;
use super::view::SegmentView;
use super::workers::{BusyCore, Workers};
use crate::engine::sizes;
use crate::model::Budget;

/// The sizes at which a scan changes its method. Tests shrink them, so that a few rows reach every one.
#[derive(Clone, Copy, Debug)]
pub(super) struct Tuning {
    pub workers: Workers,
    /// The rows that are handled at a time. Their arrays stay in the processor's nearest cache.
    pub block_rows: usize,
    /// So many groups, or bits of a set, always get an array, however few the rows.
    pub small_array: u64,
    /// The bytes of tables that stay in a core's own cache.
    pub slice_bytes: u64,
    /// Fewer rows than this are not worth dividing.
    pub least_sliced_rows: u64,
    /// The places in memory that can be written to in turn and all stay in the cache.
    pub partitions: usize,
    /// Texts that are merged at a time, so that their hash table stays in the cache.
    pub texts_per_range: usize,
    /// The most memory for the dictionaries that are merged at once.
    pub wave_bytes: u64,
    /// So many texts are merged for the whole generation, however few rows a query selects.
    pub few_texts: usize,
}

impl Tuning {
    pub(super) fn of_process() -> Self {
        let cores = sizes::scan_cores();
        let workers = Workers { cores, threads: cores, worthwhile: Duration::from_micros(600) };
        if sizes::has_tiny_segments() {
            return Self::tiny(workers.at_once());
        }
        Self {
            workers,
            block_rows: 2_048,
            small_array: 1_024,
            slice_bytes: 1 << 20,
            least_sliced_rows: 1 << 16,
            partitions: 64,
            texts_per_range: 16_000,
            wave_bytes: 1 << 30,
            few_texts: 100_000,
        }
    }

    pub(super) fn tiny(workers: Workers) -> Self {
        Self {
            workers,
            block_rows: 50,
            small_array: 8,
            slice_bytes: 512,
            least_sliced_rows: 20,
            partitions: 3,
            texts_per_range: 4,
            wave_bytes: 4_000,
            few_texts: 0,
        }
    }
}

pub(super) struct Scanning<'a> {
    pub segments: &'a Segments,
    pub budget: &'a Budget,
    pub tuning: Tuning,
    _core: Option<BusyCore>,
}

impl<'a> Scanning<'a> {
    pub(super) fn new(segments: &'a Segments, budget: &'a Budget, tuning: Tuning) -> Self {
        Self { segments, budget, tuning, _core: Some(BusyCore::take()) }
    }

    /// On the core of a scan that waits for it.
    pub(super) fn within_another(segments: &'a Segments, budget: &'a Budget, tuning: Tuning) -> Self {
        Self { segments, budget, tuning, _core: None }
    }

    pub(super) fn view(&self, segment: usize) -> SegmentView<'a> {
        SegmentView::new(&self.segments.segments[segment], self.budget)
    }

    /// What one scan aims to keep its tables within, which leaves room for the cache and for others.
    pub(super) fn fair_memory(&self) -> u64 {
        self.segments.cache.pool_bytes() as u64 / 4
    }
}
