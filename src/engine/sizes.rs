//! Sizes that tests shrink, so that a few rows reach the paths that otherwise take millions.
//!
//! Only debug builds read the environment. A release build has the defaults compiled in.

use std::num::NonZeroUsize;
use std::sync::LazyLock;

use crate::model::limits;

/// The most rows that the embedded engine writes into one segment. Tests set `LIVESET_SEGMENT_ROWS`.
pub(super) fn segment_rows() -> usize {
    match set_by_test("LIVESET_SEGMENT_ROWS") {
        Some(rows) => rows.min(limits::SEGMENT_ROWS),
        None => limits::SEGMENT_ROWS,
    }
}

/// Whether a test has shrunk the segments, and so wants a scan's other sizes shrunk too.
pub(super) fn has_tiny_segments() -> bool {
    segment_rows() < limits::SEGMENT_ROWS
}

/// The size of the column cache. Tests set `LIVESET_COLUMN_CACHE_BYTES`.
pub(super) fn column_cache_bytes(configured: usize) -> usize {
    set_by_test("LIVESET_COLUMN_CACHE_BYTES").unwrap_or(configured)
}

/// The cores that all scans share. Tests set `LIVESET_SCAN_CORES`, so that a scan is parallel on any machine.
pub(super) fn scan_cores() -> usize {
    static CORES: LazyLock<usize> = LazyLock::new(|| std::thread::available_parallelism().map_or(1, usize::from));
    set_by_test("LIVESET_SCAN_CORES").unwrap_or(*CORES)
}

/// The largest generation that a server verifies before it serves it, which takes a few hundredths of a second. Tests
/// set `LIVESET_BYTES_VERIFIED_FIRST`.
pub(crate) fn most_bytes_verified_first() -> u64 {
    set_by_test("LIVESET_BYTES_VERIFIED_FIRST").unwrap_or(32 << 20) as u64
}

#[inline]
fn set_by_test(variable: &str) -> Option<usize> {
    if !cfg!(debug_assertions) {
        return None;
    }
    let size: NonZeroUsize = std::env::var(variable).ok()?.parse().ok()?;
    Some(size.get())
}
