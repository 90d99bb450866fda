//! Jobs: listing, showing and steering them.

use std::str::FromStr;

use axum::response::Response;
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

use super::extract::{Json, Nothing, Params, Segment, non_empty};
use super::job_access::{self, redacted};
use super::openapi::Changes;
use super::waiting::Wait;
use super::{App, State, blocking, json, json_bytes};
use crate::catalog::JobFilter;
use crate::live::{Caller, ChangeKind};
use crate::model::{Job, JobId, JobState, JobView, Result, limits, with_suggestion};

/// The job that a path names, if it is the caller's to see and steer.
fn job_of(app: &App, caller: &Caller, id: &str) -> Result<Job> {
    let id = id.parse().map(JobId).map_err(|_| fault!(UnknownJob, "there is no job `{id}`; a job's id is a number"))?;
    job_access::check(caller, blocking(|| app.service.scheduler.job(id))?)
}

/// Up to the filter's limit of those that the caller may see.
fn visible_jobs(app: &App, caller: &Caller, mut filter: JobFilter) -> Result<Vec<Job>> {
    let wanted = filter.limit.unwrap_or_default() as usize;
    let mut visible = Vec::new();
    loop {
        let page = app.service.scheduler.jobs(&filter)?;
        let is_last = page.len() < wanted;
        filter.before = page.last().map(|job| job.id);
        visible
            .extend(page.into_iter().filter(|job| job_access::may_see(caller, job)).map(|job| redacted(caller, job)));
        if is_last || visible.len() >= wanted {
            return Ok(visible);
        }
    }
}

#[derive(Default, Deserialize, IntoParams)]
#[serde(default, deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub(super) struct Listing {
    dataset: Option<String>,
    #[param(value_type = Option<JobState>)]
    state: Option<String>,
    /// 50 by default, and at most 1,000.
    limit: Option<u32>,
    cursor: Option<String>,
}

#[derive(Serialize, ToSchema)]
struct Jobs<'a> {
    jobs: Vec<JobView<'a>>,
    cursor: Option<String>,
}

fn state_named(name: String) -> Result<JobState> {
    serde_json::from_value(name.into())
        .map_err(|cause| fault!(InvalidRequest, "state: {}", with_suggestion(&cause.to_string())))
}

/// The cursors of these lists are plain numbers.
fn cursor_of_list<T: FromStr>(cursor: Option<String>, list: &str) -> Result<Option<T>> {
    let Some(cursor) = non_empty(cursor) else { return Ok(None) };
    match cursor.parse() {
        Ok(number) => Ok(Some(number)),
        Err(_) => bail!(InvalidCursor, "this is not a cursor that a list of {list} gave"),
    }
}

/// List jobs, newest first.
#[utoipa::path(get, path = "/jobs", operation_id = "jobs", params(Listing), responses((status = 200, body = Jobs)))]
pub(super) async fn list(app: State, caller: Caller, Params(listing): Params<Listing>) -> Result<Response> {
    let dataset = non_empty(listing.dataset).map(|key| key.parse()).transpose()?;
    let state = non_empty(listing.state).map(state_named).transpose()?;
    let before = cursor_of_list(listing.cursor, "jobs")?.map(JobId);
    let limit = listing.limit.unwrap_or(50);
    if limit > 1_000 {
        bail!(LimitExceeded, "`limit` is {limit}, and the limit is 1000");
    }
    let mut jobs = blocking(|| {
        visible_jobs(&app, &caller, JobFilter { dataset: dataset.as_ref(), state, before, limit: Some(limit + 1) })
    })?;
    let more = jobs.len() > limit as usize;
    jobs.truncate(limit as usize);
    let cursor = jobs.last().filter(|_| more).map(|last| last.id.to_string());
    Ok(json(&Jobs {
        jobs: jobs.iter().filter(|job| state.is_none_or(|state| job.state == state)).map(Job::view).collect(),
        cursor,
    }))
}

/// Show a job.
#[utoipa::path(get, path = "/jobs/{id}", operation_id = "job", params(("id" = i64, Path), Wait), responses((status = 200, body = JobView)))]
pub(super) async fn show(
    app: State,
    caller: Caller,
    Segment(id): Segment,
    Params(wait): Params<Wait>,
) -> Result<Response> {
    let job = job_of(&app, &caller, &id)?;
    Ok(json(&redacted(&caller, app.awaited(job, wait.limit()?).await?).view()))
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub(super) struct ChangesWanted {
    #[param(inline)]
    kind: ChangeKind,
    /// Which of a plan's datasets.
    dataset: Option<String>,
    /// 100 by default.
    limit: Option<usize>,
    cursor: Option<String>,
}

/// List the rows that a job changes, while both its generations are kept.
#[utoipa::path(get, path = "/jobs/{id}/changes", params(("id" = i64, Path), ChangesWanted), responses((status = 200, body = Changes)))]
pub(super) async fn changes(
    app: State,
    caller: Caller,
    Segment(id): Segment,
    Params(wanted): Params<ChangesWanted>,
) -> Result<Response> {
    let job = job_of(&app, &caller, &id)?;
    if !matches!(job.state, JobState::Held | JobState::Succeeded) || job.request.steps().is_empty() {
        bail!(Conflict, "only a load that is held or has succeeded has changes to list");
    }
    let load = match non_empty(wanted.dataset) {
        None if job.request.steps().len() > 1 => {
            bail!(InvalidRequest, "job {id} loaded several datasets; choose one with `dataset`")
        }
        None => &job.loads[0],
        Some(key) => job
            .loads
            .iter()
            .rfind(|load| load.dataset.as_str() == key)
            .ok_or_else(|| fault!(UnknownDataset, "job {id} did not load `{key}`"))?,
    };
    let offset: usize = cursor_of_list(wanted.cursor, "changes")?.unwrap_or(0);
    let limit = wanted.limit.unwrap_or(100);
    if limit > limits::PAGE_ROWS {
        bail!(LimitExceeded, "`limit` may be up to {}", limits::PAGE_ROWS);
    }
    caller.row_filter(load.dataset.as_str())?;
    let load = load.clone();
    let listing = app.querying(app.service.live.budget(), move |live, budget| {
        live.changes(&job, &load, wanted.kind, offset..offset.saturating_add(limit), &caller, budget)
    });
    listing.await.map(json_bytes)
}

/// Stop a job, or discard what it holds.
#[utoipa::path(post, path = "/jobs/{id}/cancel", params(("id" = i64, Path), Wait), responses((status = 200, body = JobView), (status = 202, body = JobView)))]
pub(super) async fn cancel(
    app: State,
    caller: Caller,
    Segment(id): Segment,
    Params(wait): Params<Wait>,
    _: Json<Nothing>,
) -> Result<Response> {
    let id = job_of(&app, &caller, &id)?.id;
    app.accept(&caller, wait, || app.service.scheduler.cancel(id, caller.name())).await
}

/// Swap a held job in.
#[utoipa::path(post, path = "/jobs/{id}/publish", params(("id" = i64, Path), Wait), responses((status = 200, body = JobView), (status = 202, body = JobView)))]
pub(super) async fn publish(
    app: State,
    caller: Caller,
    Segment(id): Segment,
    Params(wait): Params<Wait>,
    _: Json<Nothing>,
) -> Result<Response> {
    let id = job_of(&app, &caller, &id)?.id;
    app.accept(&caller, wait, || app.service.scheduler.publish(id, caller.name())).await
}

/// Go on with a failed job from the identifier that failed, or load its kept upload.
#[utoipa::path(post, path = "/jobs/{id}/resume", operation_id = "resume_job", params(("id" = i64, Path), Wait), responses((status = 200, body = JobView), (status = 202, body = JobView)))]
pub(super) async fn resume(
    app: State,
    caller: Caller,
    Segment(id): Segment,
    Params(wait): Params<Wait>,
    _: Json<Nothing>,
) -> Result<Response> {
    let id = job_of(&app, &caller, &id)?.id;
    app.accept(&caller, wait, || app.service.scheduler.resume(id)).await
}
