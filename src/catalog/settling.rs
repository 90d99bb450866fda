//! How a job ended, where the catalog missed it and a publication may tell.

use super::state::State;
use crate::model::{Job, JobState};

/// What a catalog may have lost, beside the one commit that a crash can keep from it.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Loss {
    Nothing,
    /// Whatever happened after this publication.
    Since(u64),
    /// There was a later publication, which cannot be read.
    Unknown,
}

/// The end of a job that the catalog has as unended, if the publication shows one or rules out running it again.
pub(super) fn settled(mut job: Job, state: &State, loss: Loss) -> Option<Job> {
    let was_held = job.state == JobState::Held || job.publishing;
    let may_have_committed = match loss {
        Loss::Nothing => false,
        Loss::Since(number) => {
            let mut records = job.claims.iter().filter_map(|dataset| state.records.get(dataset));
            records.any(|record| record.id.publication() > number)
        }
        Loss::Unknown => true,
    };
    if state.has_succeeded(&job) {
        job.warnings.push("the catalog lost this job's report, and a publication shows that it succeeded".into());
        job.end(JobState::Succeeded, None);
    } else if !state.held_by(&job).is_empty() {
        if was_held {
            return None;
        }
        return state.held_jobs().find(|held| held.id == job.id).cloned();
    } else if was_held {
        job.end(JobState::Cancelled, Some(fault!(Superseded, "what this job held is gone; load it again")));
    } else if may_have_committed {
        let reason = fault!(OutcomeUnknown, "the catalog lost this job's end, and later jobs may have run since");
        job.end(JobState::Failed, Some(reason));
    } else {
        return None;
    }
    job.publishing = false;
    Some(job)
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use super::*;
    use crate::catalog::generations::DatasetRecord;
    use crate::catalog::{GenerationRecord, Status};
    use crate::model::{JobId, JobRequest, Mode};

    #[test]
    fn a_job_runs_again_only_if_it_cannot_have_committed() {
        use JobState::*;
        let mut header = State::empty().header;
        header.position.number = 9;
        let job_in = |id, dataset: &str, state| {
            let request = JobRequest::Rollback { dataset: dataset.parse().unwrap(), generation: None };
            let job = Job::new(request, vec![dataset.parse().unwrap()], Mode::Online, String::new());
            Job { id: JobId(id), state, ..job }
        };
        let record = DatasetRecord {
            held_job: Some(job_in(2, "d", Held)),
            generations: vec![GenerationRecord::example("d-2", Status::Held)],
            succeeded_jobs: vec![JobId(1)],
            ..DatasetRecord::default()
        };
        let state = State::new(header, BTreeMap::new(), BTreeMap::from([("d".parse().unwrap(), record)]));
        for (id, dataset, stored, loss, expected) in [
            (1, "d", Running, Loss::Nothing, Some(Succeeded)),
            (1, "d", Held, Loss::Since(3), Some(Succeeded)),
            (2, "d", Held, Loss::Unknown, None),
            (2, "d", Queued, Loss::Since(3), Some(Held)),
            (3, "d", Held, Loss::Since(3), Some(Cancelled)),
            (3, "d", Running, Loss::Nothing, None),
            (3, "d", Running, Loss::Since(3), Some(Failed)),
            (3, "d", Queued, Loss::Since(9), None),
            (3, "other", Queued, Loss::Since(3), None),
            (3, "other", Queued, Loss::Unknown, Some(Failed)),
        ] {
            let job = job_in(id, dataset, stored);
            assert_eq!(settled(job, &state, loss).map(|job| job.state), expected, "{id} {dataset} {stored:?}");
        }
    }
}
