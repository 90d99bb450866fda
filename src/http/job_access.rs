//! Which jobs a caller may see, and how much of each.

use crate::config::Ability;
use crate::live::Caller;
use crate::model::{Error, Job, Result};

const WITHHELD: &str = "this may quote rows or attributes that are not granted, so ask an admin to read it";

pub(super) fn may_see(caller: &Caller, job: &Job) -> bool {
    job.request.datasets().iter().all(|dataset| caller.operates(dataset.as_str())) && caller.can() >= Ability::Operate
}

/// The refusal tells nothing but that the job is not theirs.
pub(super) fn check(caller: &Caller, job: Job) -> Result<Job> {
    if !may_see(caller, &job) {
        bail!(Forbidden, "job {} changes a dataset that you may not operate", job.id);
    }
    Ok(job)
}

/// Messages and SQL may hold any value or name of a dataset, so they are only for those who see all of it.
pub(super) fn redacted(caller: &Caller, mut job: Job) -> Job {
    if job.loads.iter().all(|load| caller.sees_all_of(&load.dataset)) {
        return job;
    }
    if let Some(error) = &mut job.error {
        withhold(error);
    }
    if let Some(hold) = &mut job.hold {
        withhold(&mut hold.reason);
    }
    if !job.warnings.is_empty() {
        job.warnings = vec![format!("There are warnings, but {WITHHELD}.")];
    }
    job.loads.retain(|load| caller.reads(&load.dataset));
    for load in job.loads.iter_mut().filter(|load| !caller.sees_all_of(&load.dataset)) {
        if let Some(failure) = &mut load.failure {
            withhold(failure);
        }
        load.identifiers.clear();
        load.queries.clear();
        // A rejected row is in no generation, so no filter can tell whose it is.
        let sees_every_row = matches!(caller.row_filter(load.dataset.as_str()), Ok(None));
        let is_shown = |column: &String| sees_every_row && !caller.hidden().attribute(&load.dataset, column);
        load.rejected.retain(|rejection| rejection.column.as_ref().is_some_and(is_shown));
        for rejection in &mut load.rejected {
            rejection.source.clear();
        }
    }
    job
}

fn withhold(error: &mut Error) {
    *error = Error::new(error.code, WITHHELD.to_owned());
}
