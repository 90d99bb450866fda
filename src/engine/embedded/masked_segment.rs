//! A segment as one generation has it. Generations share the file, and differ in the rows that still count.

use std::sync::Arc;

use super::segment::Segment;
use crate::engine::mask::Mask;
use crate::model::JobId;

#[derive(Clone)]
pub(super) struct MaskedSegment {
    pub segment: Arc<Segment>,
    /// The rows that no later load has replaced or removed.
    pub alive: Arc<Mask>,
    /// The job that wrote the segment.
    pub job: JobId,
}
