//! Builds a job's steps in their order, and leaves out the optional ones that fail.

use std::collections::BTreeMap;
use std::sync::Arc;

use crate::load::build::build_step;
use crate::load::executor::Sessions;
use crate::load::workspace::{Pending, Workspace};
use crate::model::{Code, DatasetKey, Error, JobRequest, LoadReport, Result};

/// What became of a step.
enum Attempt {
    Built,
    /// It has failed before, and the job has started over without it.
    Skipped,
    /// It has failed, and the workspace is as it was.
    Undone(Error),
    /// It has failed after writing over what an earlier step had built.
    Spoiled(Error),
}

pub(super) fn build_steps(workspace: &mut Workspace, request: &JobRequest) -> Result<()> {
    let steps = request.steps();
    let mut sessions = Sessions::new(steps, &workspace.config);
    let mut failures = BTreeMap::new();
    let mut place = 0;
    while let Some(step) = steps.get(place) {
        let attempt = if !step.optional {
            build_step(workspace, &mut sessions, place, step, request.micro())?;
            Attempt::Built
        } else if failures.contains_key(&place) {
            Attempt::Skipped
        } else {
            try_optional(workspace, &mut sessions, place, request)?
        };
        match attempt {
            Attempt::Built | Attempt::Skipped => place += 1,
            Attempt::Undone(error) => {
                failures.insert(place, error);
                place += 1;
                recover_sessions(workspace, &mut sessions, place);
            }
            Attempt::Spoiled(error) => {
                failures.insert(place, error);
                workspace.pending.clear();
                workspace.objections.clear();
                workspace.task.with(|job| job.loads.truncate(steps.len()));
                sessions = Sessions::new(steps, &workspace.config);
                place = 0;
            }
        }
    }
    let has_built_nothing = failures.len() == steps.len();
    for (place, error) in failures {
        let dataset = &steps[place].dataset;
        if has_built_nothing {
            return Err(error.at(dataset));
        }
        workspace.task.warn(format!("the optional step {} failed, and {dataset} goes without it: {error}", place + 1));
        workspace.task.with(|job| {
            let report = &mut job.loads[place];
            let rejected = std::mem::take(&mut report.rejected);
            *report =
                LoadReport { failure: Some(error), rejected, ..LoadReport::new(dataset.clone(), report.kind.clone()) };
        });
    }
    Ok(())
}

/// A check that it fails counts as a failure, since holding the job would hold the other steps too.
fn try_optional(
    workspace: &mut Workspace,
    sessions: &mut Sessions,
    place: usize,
    request: &JobRequest,
) -> Result<Attempt> {
    let step = &request.steps()[place];
    let pending_before = workspace.pending.clone();
    let objections_before = workspace.objections.len();
    let reports_before = workspace.task.with(|job| job.loads.len());
    let built = build_step(workspace, sessions, place, step, request.micro());
    let objection = workspace.objections.drain(objections_before..).next();
    let Some(error) = built.err().or(objection) else { return Ok(Attempt::Built) };
    if workspace.task.cancel.is_requested() || error.code == Code::StorageFailed {
        return Err(error);
    }
    if has_written_over(&pending_before, workspace, &step.dataset) {
        return Ok(Attempt::Spoiled(error));
    }
    workspace.pending = pending_before;
    workspace.task.with(|job| job.loads.truncate(reports_before));
    Ok(Attempt::Undone(error))
}

/// All of a job's generations of one dataset share a folder, so only the latest is whole.
fn has_written_over(before: &BTreeMap<DatasetKey, Pending>, workspace: &Workspace, loaded: &DatasetKey) -> bool {
    for (dataset, earlier) in before.iter().filter(|(_, earlier)| earlier.record.name.job == workspace.task.id) {
        if dataset == loaded || !Arc::ptr_eq(&earlier.generation, &workspace.pending[dataset].generation) {
            return true;
        }
    }
    false
}

fn recover_sessions(workspace: &Workspace, sessions: &mut Sessions, next_place: usize) {
    sessions.close_unread_from(next_place);
    for connection in sessions.recover() {
        workspace.task.warn(format!(
            "connection `{connection}` lost its snapshot with a step that failed, so later steps read a later instant"
        ));
    }
}
