//! The rows of a generation that pass a predicate.

use super::scanning::Scanning;
use crate::engine::mask::Selected;
use crate::model::scan::Predicate;
use crate::model::{Reservation, Result};

pub(super) struct SelectedSegment {
    /// Its position in the generation.
    pub segment: usize,
    pub rows: Selected,
}

pub(super) struct Selection {
    /// Only those that have a row, in the generation's order.
    pub segments: Vec<SelectedSegment>,
    pub rows: u64,
    _memory: Reservation,
}

impl Selection {
    pub(super) fn new(scanning: &Scanning, predicate: &Predicate) -> Result<Self> {
        let all = &scanning.segments.segments;
        let all_rows: usize = all.iter().map(|masked| masked.segment.footer.rows).sum();
        let memory = scanning.budget.reserve(Selected::most_bytes(all_rows))?;
        let found = scanning.tuning.workers.map(all.len(), |segment| {
            scanning.budget.check()?;
            let view = scanning.view(segment);
            if view.rules_out(predicate) {
                return Ok(None);
            }
            let rows = Selected::from(view.select(predicate)?);
            Ok((rows.count > 0).then_some(SelectedSegment { segment, rows }))
        })?;
        let segments: Vec<SelectedSegment> = found.into_iter().flatten().collect();
        let rows = segments.iter().map(|selected| selected.rows.count as u64).sum();
        Ok(Self { segments, rows, _memory: memory })
    }
}
