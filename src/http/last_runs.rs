//! Shows and edits last runs.

use std::collections::BTreeMap;

use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

use super::access::Starter;
use super::extract::{Json, Params, Segment, non_empty};
use super::job_access::redacted;
use super::waiting::Wait;
use super::{App, State, blocking, json};
use crate::live::Caller;
use crate::load::{NamedLastRuns, last_runs_of};
use crate::model::{self, DatasetKey, Identifier, IdentifierRequest, JobRequest, JobState, Result, Time};

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub(super) struct Which {
    source: Option<String>,
    identifier: Option<String>,
    plan: Option<String>,
}

#[derive(Serialize, ToSchema)]
struct LastRuns {
    /// Of several sources or identifiers, that of the one which is furthest behind.
    last_run: Option<Time>,
    /// Those that have an entry of their own. This and the following are left out when one identifier or plan is asked for.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<Object>)]
    identifiers: Option<BTreeMap<String, Option<Time>>>,
    /// The micro plans that have run, if any have, with their own last runs.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    #[schema(value_type = Object, required = false)]
    plans: BTreeMap<String, Option<Time>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    journal: Option<Journal>,
    /// The same members for each of `[[sources]]` that can be read, unless one is asked for.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    #[schema(value_type = Object, required = false)]
    sources: BTreeMap<String, LastRuns>,
}

#[derive(Serialize, ToSchema)]
struct Journal {
    /// The highest position read.
    position: i64,
    /// Entries up to and including this one may be purged.
    purge_through: i64,
}

/// Of all these sources together. `None` if one of them has never run.
fn earliest(sources: &[&model::LastRuns], identifier: Option<&Identifier>, micro: Option<&str>) -> Option<Time> {
    sources.iter().map(|runs| runs.mark(identifier, micro).map(|mark| mark.at)).min().flatten()
}

impl LastRuns {
    fn only(last_run: Option<Time>) -> Self {
        Self { last_run, identifiers: None, plans: BTreeMap::new(), journal: None, sources: BTreeMap::new() }
    }

    /// All that is known of these sources together.
    fn whole(sources: &[&model::LastRuns]) -> Self {
        let mut answer = Self::only(earliest(sources, None, None));
        let mut identifiers = BTreeMap::new();
        for runs in sources {
            for identifier in runs.identifiers() {
                identifiers.insert(identifier.to_string(), earliest(sources, Some(&identifier), None));
            }
            for plan in runs.micro.keys() {
                let loaded_by_it = sources.iter().filter(|runs| runs.micro.contains_key(plan));
                answer.plans.insert(plan.clone(), loaded_by_it.map(|runs| runs.oldest(Some(plan))).min().flatten());
            }
        }
        answer.identifiers = Some(identifiers);
        if let [only] = sources
            && let Some(journal) = &only.journal
        {
            answer.journal = Some(Journal { position: journal.highest, purge_through: journal.settled() });
        }
        answer
    }
}

fn describe(
    app: &App,
    caller: &Caller,
    dataset: &DatasetKey,
    source: Option<&str>,
    identifier: Option<&IdentifierRequest>,
    plan: Option<&str>,
) -> Result<Response> {
    let config = app.service.live.config();
    let mut micro = None;
    if let Some(plan) = plan {
        let (key, plan) = config.plan(plan)?;
        micro = plan.micro.then_some(key.as_str());
    }
    let NamedLastRuns { sources, identifiers } =
        blocking(|| last_runs_of(&app.service.live, dataset, source, identifier))?;
    let all: Vec<&model::LastRuns> = sources.iter().map(|(_, runs)| runs).collect();
    if identifier.is_some() || plan.is_some() {
        let of_named = identifiers.iter().map(|identifier| earliest(&all, Some(identifier), micro)).min();
        return Ok(json(&LastRuns::only(of_named.unwrap_or_else(|| earliest(&all, None, micro)))));
    }
    // Identifiers are values of rows.
    let whole = |sources: &[&model::LastRuns]| {
        let whole = LastRuns::whole(sources);
        if caller.sees_all_of(dataset) { whole } else { LastRuns { identifiers: Some(BTreeMap::new()), ..whole } }
    };
    let mut answer = whole(&all);
    for (name, runs) in &sources {
        if let (Some(name), None) = (name, source) {
            answer.sources.insert(name.clone(), whole(&[runs]));
        }
    }
    Ok(json(&answer))
}

/// Show when the dataset and its identifiers were last read.
#[utoipa::path(get, path = "/datasets/{key}/last-runs", params(("key" = String, Path), Which), responses((status = 200, body = LastRuns)))]
pub(super) async fn last_runs(
    app: State,
    caller: Caller,
    Segment(key): Segment,
    Params(which): Params<Which>,
) -> Result<Response> {
    let identifier = which.identifier.map(|text| IdentifierRequest(text.into()));
    let source = non_empty(which.source);
    let plan = non_empty(which.plan);
    describe(&app, &caller, &app.dataset_key(&key)?, source.as_deref(), identifier.as_ref(), plan.as_deref())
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

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub(super) struct Edited {
    /// Absent: every source.
    source: Option<String>,
    /// Answer 202 with the job at once, so that it can be cancelled while it waits.
    queue: Option<bool>,
    /// It changes nothing.
    #[serde(rename = "wait")]
    #[param(ignore)]
    _wait: Option<bool>,
}

/// Set a last run back, or clear it. Waits for the dataset's earlier jobs.
#[utoipa::path(put, path = "/datasets/{key}/last-runs", params(("key" = String, Path), Edited), request_body = LastRunEdit, responses((status = 200, body = LastRuns), (status = 202, body = model::JobView)))]
pub(super) async fn edit_last_run(
    app: State,
    starter: Starter,
    Segment(key): Segment,
    Params(edited): Params<Edited>,
    Json(edit): Json<LastRunEdit>,
) -> Result<Response> {
    let dataset = app.dataset_key(&key)?;
    let source = non_empty(edited.source);
    let submitted = blocking(|| {
        let NamedLastRuns { sources, identifiers } =
            last_runs_of(&app.service.live, &dataset, source.as_deref(), edit.identifier.as_ref())?;
        // A source's clock may be ahead of this one.
        let all: Vec<&model::LastRuns> = sources.iter().map(|(_, runs)| runs).collect();
        let latest = earliest(&all, identifiers.first(), None).map_or(Time::now(), |at| at.max(Time::now()));
        if let Some(time) = edit.last_run.filter(|time| time.minus(std::time::Duration::from_secs(60)) > latest) {
            bail!(InvalidRequest, "last_run {time} is in the future, so changes until then would never be read");
        }
        app.service.scheduler.submit(
            JobRequest::EditLastRun {
                dataset: dataset.clone(),
                source: source.clone(),
                identifiers,
                last_run: edit.last_run,
            },
            &starter.submitter(),
        )
    })?;
    if edited.queue == Some(true) {
        return Ok((StatusCode::ACCEPTED, json(&redacted(&starter.caller, submitted.job).view())).into_response());
    }
    let job = app.awaited(submitted.job, Wait { wait: Some(true), timeout: None }.limit()?).await?;
    match job.state {
        JobState::Succeeded => {
            describe(&app, &starter.caller, &dataset, source.as_deref(), edit.identifier.as_ref(), None)
        }
        _ => Err(redacted(&starter.caller, job.clone()).error.unwrap_or_else(|| {
            fault!(ShuttingDown, "the server is stopping; job {} will make the edit when it is back", job.id)
        })),
    }
}
