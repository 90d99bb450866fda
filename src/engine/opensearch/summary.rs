//! What is known of each column of an index, which decides how it can be queried exactly.

use serde::{Deserialize, Serialize};

use crate::model::{Cell, Column, Shape};

/// Lucene's longest term.
pub(super) const TERM_BYTES: usize = 32_766;

/// What is known of a column's values. Rows that were removed since may have widened it.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(super) struct Summary {
    pub shape: Shape,
    pub values: u64,
    /// The lowest and highest stored numbers; of text, lengths in bytes.
    pub low: i64,
    pub high: i64,
    /// False if some of its words were indexed in format 1, which has other terms.
    #[serde(default)]
    pub has_present_terms: bool,
}

impl Summary {
    pub(super) fn of(column: &Column, searched: bool) -> Self {
        let shape = Shape { kind: column.kind, multi: column.offsets.is_some(), searched };
        let mut summary = Self { shape, values: 0, low: i64::MAX, high: i64::MIN, has_present_terms: true };
        for cell in (0..column.len()).flat_map(|row| column.cells(row)) {
            let number = if let Cell::Text(text) = cell { text.len() as i64 } else { cell.number().unwrap_or(0) };
            summary.join(&Self { shape, values: 1, low: number, high: number, has_present_terms: true });
        }
        summary
    }

    pub(super) fn join(&mut self, other: &Self) {
        self.values += other.values;
        self.has_present_terms &= other.has_present_terms;
        self.low = self.low.min(other.low);
        self.high = self.high.max(other.high);
    }

    /// Whether a text is indexed by its start alone, and kept whole elsewhere.
    pub(super) fn is_cut(&self) -> bool {
        self.shape.kind.is_text() && self.high > TERM_BYTES as i64
    }

    pub(super) fn magnitude(&self) -> u128 {
        self.low.unsigned_abs().max(self.high.unsigned_abs()).into()
    }
}
