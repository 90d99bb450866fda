//! Plans: where their schedules stand, and running them by hand.

use axum::response::Response;
use serde::Serialize;
use utoipa::ToSchema;

use super::access::Starter;
use super::extract::{Json, Nothing, Params, Segment};
use super::waiting::Wait;
use super::{App, State, blocking, json};
use crate::config;
use crate::live::Caller;
use crate::load::Skipped;
use crate::model::{DatasetKey, JobId, JobView, LoadRequest, Result, Time};

#[derive(Serialize, ToSchema)]
struct Plan {
    key: DatasetKey,
    schedule: Option<String>,
    timezone: String,
    micro: bool,
    retries: u8,
    paused: bool,
    next_run: Option<Time>,
    /// Why the latest scheduled run did not start, if it did not.
    skipped: Option<Skipped>,
    last_job: Option<JobId>,
    steps: Vec<PlanStep>,
}

#[derive(Serialize, ToSchema)]
struct PlanStep {
    dataset: DatasetKey,
    optional: bool,
    #[serde(flatten)]
    #[schema(value_type = Object)]
    load: LoadRequest,
}

#[derive(Serialize, ToSchema)]
struct Plans {
    plans: Vec<Plan>,
}

/// A plan is the caller's if they operate every dataset that it loads.
fn is_theirs(caller: &Caller, plan: &config::Plan) -> bool {
    plan.steps.iter().all(|step| caller.operates(step.0.dataset.as_str()))
}

/// The refusal is the same whether or not the plan exists.
fn check_is_theirs(app: &App, caller: &Caller, key: &str) -> Result<()> {
    if !caller.is_admin() && !app.service.live.config().plan(key).is_ok_and(|(_, plan)| is_theirs(caller, plan)) {
        bail!(Forbidden, "there is no plan `{key}` whose datasets you may all operate");
    }
    Ok(())
}

fn describe(app: &App, key: &str) -> Result<Plan> {
    let config = app.service.live.config();
    let (key, plan) = config.plan(key)?;
    let state = app.service.plans.state(key)?;
    let mut steps = Vec::new();
    for step in &plan.steps {
        let step = &step.0;
        steps.push(PlanStep { dataset: step.dataset.clone(), optional: step.optional, load: step.load.clone() });
    }
    Ok(Plan {
        key: key.clone(),
        schedule: plan.schedule.as_ref().map(|schedule| schedule.0.as_str().to_owned()),
        timezone: plan.timezone.0.iana_name().unwrap_or("UTC").to_owned(),
        micro: plan.micro,
        retries: plan.retries,
        paused: state.paused,
        next_run: plan.next_run(Time::now()).filter(|_| !state.paused),
        skipped: state.skipped,
        last_job: state.last_job,
        steps,
    })
}

/// List the plans.
#[utoipa::path(get, path = "/plans", operation_id = "plans", responses((status = 200, body = Plans)))]
pub(super) async fn list(app: State, caller: Caller) -> Result<Response> {
    let config = app.service.live.config();
    blocking(|| {
        let mut plans = Vec::new();
        for (key, plan) in &config.plans {
            if is_theirs(&caller, plan) {
                plans.push(describe(&app, key.as_str())?);
            }
        }
        Ok(json(&Plans { plans }))
    })
}

/// Run a plan now, as one job.
#[utoipa::path(post, path = "/plans/{key}/runs", params(("key" = String, Path), Wait), responses((status = 200, body = JobView), (status = 202, body = JobView)))]
pub(super) async fn run(
    app: State,
    starter: Starter,
    Segment(key): Segment,
    Params(wait): Params<Wait>,
    _: Json<Nothing>,
) -> Result<Response> {
    check_is_theirs(&app, &starter.caller, &key)?;
    app.accept(&starter.caller, wait, || app.service.plans.run(&key, &starter.submitter())).await
}

fn set_paused(app: &App, caller: &Caller, key: &str, paused: bool) -> Result<Response> {
    check_is_theirs(app, caller, key)?;
    blocking(|| {
        app.service.plans.set_paused(app.service.live.config().plan(key)?.0, paused)?;
        Ok(json(&describe(app, key)?))
    })
}

/// Stop a plan's scheduled runs.
#[utoipa::path(post, path = "/plans/{key}/pause", params(("key" = String, Path)), responses((status = 200, body = Plan)))]
pub(super) async fn pause(
    app: State,
    caller: Caller,
    Segment(key): Segment,
    _: Params<Nothing>,
    _: Json<Nothing>,
) -> Result<Response> {
    set_paused(&app, &caller, &key, true)
}

/// Let a plan's scheduled runs go on.
#[utoipa::path(post, path = "/plans/{key}/resume", operation_id = "resume_plan", params(("key" = String, Path)), responses((status = 200, body = Plan)))]
pub(super) async fn resume(
    app: State,
    caller: Caller,
    Segment(key): Segment,
    _: Params<Nothing>,
    _: Json<Nothing>,
) -> Result<Response> {
    set_paused(&app, &caller, &key, false)
}
