//! The two ends of a relation.

use std::sync::Arc;

use crate::engine::embedded::segments::Segments;
use crate::engine::embedded::view::SegmentView;
use crate::model::Result;
use crate::model::scan::Field;

/// A relation between two generations of this engine.
#[derive(Clone)]
pub(in crate::engine) struct Link {
    /// Of the children: the number of each one's parent row.
    pub(super) field: Field,
    pub(super) parents: Arc<Segments>,
}

impl Link {
    /// The position of a segment among the parents'.
    pub(super) fn parent_position(&self, view: &SegmentView) -> Result<usize> {
        match self.parents.segments.iter().position(|parent| Arc::ptr_eq(&parent.segment, &view.masked.segment)) {
            Some(position) => Ok(position),
            None => bail!(Internal, "a relation was followed backwards from rows that it was not made for"),
        }
    }
}
