//! Who changed a row, and when.

use crate::model::{AttributeType, Batch, JobId, Time, system};

#[derive(Clone, Copy)]
pub(in crate::load) struct Stamp {
    pub job: JobId,
    pub at: Time,
}

impl Stamp {
    pub(in crate::load) fn apply(self, batch: &mut Batch) {
        batch.fill(system::JOB, AttributeType::Integer, self.job.0);
        batch.fill(system::UPDATED_AT, AttributeType::Timestamp, self.at.0);
        if batch.column(system::DELETED).is_none() {
            batch.fill(system::DELETED, AttributeType::Boolean, 0);
        }
    }
}
