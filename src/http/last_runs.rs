//! Shows and edits last runs.

use std::collections::BTreeMap;

use axum::response::Response;
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

use super::auth::Admin;
use super::extract::{Json, Params, Segment};
use super::jobs::Wait;
use super::loads::dataset;
use super::{App, State, blocking, json};
use crate::load::{NamedLastRuns, last_runs_of};
use crate::model::{DatasetKey, Identifier, IdentifierRequest, JobRequest, JobState, Result, Time};

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub(super) struct Which {
    identifier: Option<String>,
    plan: Option<String>,
}

#[derive(Serialize, ToSchema)]
struct LastRuns {
    last_run: Option<Time>,
    /// Those that have an entry of their own. Left out when one identifier or plan is asked for.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<Object>)]
    identifiers: Option<BTreeMap<String, Option<Time>>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    journal: Option<Journal>,
}

#[derive(Serialize, ToSchema)]
struct Journal {
    /// The highest position read.
    position: i64,
    /// Entries up to and including this one may be purged.
    purge_through: i64,
}

fn describe(
    app: &App,
    dataset: &DatasetKey,
    identifier: Option<&IdentifierRequest>,
    plan: Option<&str>,
) -> Result<Response> {
    let config = app.service.live.config();
    let mut micro = None;
    if let Some(plan) = plan {
        let (key, plan) = config.plan(plan)?;
        micro = plan.micro.then_some(key.as_str());
    }
    let NamedLastRuns { last_runs, identifiers: named } =
        blocking(|| last_runs_of(&app.service.live, dataset, identifier))?;
    let time_of = |identifier: Option<&Identifier>| last_runs.mark(identifier, micro).map(|mark| mark.at);
    // Of several identifiers, the one that is furthest behind.
    let last_run = named.iter().map(|identifier| time_of(Some(identifier))).min().unwrap_or_else(|| time_of(None));
    let mut answer = LastRuns { last_run, identifiers: None, journal: None };
    if identifier.is_none() && plan.is_none() {
        let own = last_runs.identifiers().into_iter();
        answer.identifiers = Some(own.map(|identifier| (identifier.to_string(), time_of(Some(&identifier)))).collect());
        if let Some(journal) = &last_runs.journal {
            answer.journal = Some(Journal { position: journal.highest, purge_through: journal.settled() });
        }
    }
    Ok(json(&answer))
}

/// Show when the dataset and its identifiers were last read.
#[utoipa::path(get, path = "/datasets/{key}/last-runs", params(("key" = String, Path), Which), responses((status = 200, body = LastRuns)))]
pub(super) async fn last_runs(
    app: State,
    _: Admin,
    Segment(key): Segment,
    Params(which): Params<Which>,
) -> Result<Response> {
    let identifier = which.identifier.map(|text| IdentifierRequest(text.into()));
    describe(&app, &dataset(&app, &key)?, identifier.as_ref(), which.plan.as_deref().filter(|plan| !plan.is_empty()))
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct LastRunEdit {
    /// Null clears it, and must be written out.
    #[serde(deserialize_with = "Option::deserialize")]
    #[schema(required)]
    last_run: Option<Time>,
    identifier: Option<IdentifierRequest>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct AlwaysWaits {
    #[serde(rename = "wait")]
    _wait: Option<bool>,
}

/// Set a last run back, or clear it. Waits for the dataset's earlier jobs.
#[utoipa::path(put, path = "/datasets/{key}/last-runs", params(("key" = String, Path)), request_body = LastRunEdit, responses((status = 200, body = LastRuns)))]
pub(super) async fn edit_last_run(
    app: State,
    admin: Admin,
    Segment(key): Segment,
    _: Params<AlwaysWaits>,
    Json(edit): Json<LastRunEdit>,
) -> Result<Response> {
    let dataset = dataset(&app, &key)?;
    let submitted = blocking(|| {
        let NamedLastRuns { last_runs: runs, identifiers } =
            last_runs_of(&app.service.live, &dataset, edit.identifier.as_ref())?;
        // A source's clock may be ahead of this one.
        let latest = runs.mark(identifiers.first(), None).map_or(Time::now(), |mark| mark.at.max(Time::now()));
        if let Some(time) = edit.last_run.filter(|time| time.minus(std::time::Duration::from_secs(60)) > latest) {
            bail!(InvalidRequest, "last_run {time} is in the future, so changes until then would never be read");
        }
        app.service.scheduler.submit(
            JobRequest::EditLastRun { dataset: dataset.clone(), identifiers, last_run: edit.last_run },
            &admin.submitter(),
        )
    })?;
    let job = app.awaited(submitted.job, Wait { wait: Some(true), timeout: None }.limit()?).await?;
    match job.state {
        JobState::Succeeded => describe(&app, &dataset, edit.identifier.as_ref(), None),
        _ => Err(job.error.unwrap_or_else(|| {
            fault!(ShuttingDown, "the server is stopping; job {} will make the edit when it is back", job.id)
        })),
    }
}
