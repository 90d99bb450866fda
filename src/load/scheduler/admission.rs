//! Turns a request into a job: whether it makes sense, and which datasets it claims.

use std::collections::BTreeSet;

use crate::catalog::Catalog;
use crate::config::Config;
use crate::load::pipeline::{retention_warnings, rollback_companions, takes_dataset_offline};
use crate::model::{DatasetKey, Job, JobRequest, LoadType, Mode, Result, Step};

/// The datasets that a load of `dataset` may write: its dimensions get placeholders, and facts that follow
/// it by date are bound again. Since facts claim their dimensions, a dimension's job sees no facts change.
fn add_claims_of(dataset: &DatasetKey, config: &Config, claims: &mut BTreeSet<DatasetKey>) {
    claims.insert(dataset.clone());
    for (facts, definition) in &config.datasets {
        for lookup in &definition.lookups {
            if facts == dataset {
                claims.insert(lookup.dataset.clone());
            }
            if lookup.dataset == *dataset && lookup.at.is_some() {
                claims.insert(facts.clone());
            }
        }
    }
}

/// The datasets that no other job may write while this request runs.
pub(super) fn claims(request: &JobRequest, catalog: &Catalog, config: &Config) -> Vec<DatasetKey> {
    let datasets = match request {
        JobRequest::EditLastRun { dataset, .. } => return vec![dataset.clone()],
        JobRequest::Rollback { dataset, .. } => rollback_companions(dataset, catalog, config),
        JobRequest::Load(_) | JobRequest::Plan { .. } => {
            request.steps().iter().map(|step| step.dataset.clone()).collect()
        }
    };
    let mut claims = BTreeSet::new();
    for dataset in &datasets {
        add_claims_of(dataset, config, &mut claims);
    }
    claims.into_iter().collect()
}

pub(super) fn check_enabled(request: &JobRequest, config: &Config) -> Result<()> {
    for step in request.steps() {
        config.check_enabled(&step.dataset)?;
    }
    Ok(())
}

/// Against the types that are known now. The job checks them again, against those that it finds.
fn check_identifiers(step: &Step, catalog: &Catalog, config: &Config) -> Result<()> {
    let definition = config.definition(&step.dataset)?;
    let scopes = definition.scopes(&step.load)?;
    if scopes.is_empty() {
        return Ok(());
    }
    let live = catalog.live(&step.dataset).filter(|_| !step.load.reset);
    let kinds = definition.controller_kinds(live.as_ref().map(|live| &live.schema));
    for scope in &scopes {
        scope.check_types(definition.controllers(), &kinds)?;
    }
    Ok(())
}

/// It has no id and no place in the queue yet.
pub(super) fn new_job(request: JobRequest, submitted_by: &str, catalog: &Catalog, config: &Config) -> Result<Job> {
    check_enabled(&request, config)?;
    // An optional step that makes no sense fails when its turn comes.
    for step in request.steps().iter().filter(|step| !step.optional) {
        match step.upload {
            Some(_) => config.check_push(&step.dataset, &step.load)?,
            None => config.check_load(&step.dataset, &step.load)?,
        }
        check_identifiers(step, catalog, config)?;
    }
    let claims = claims(&request, catalog, config);
    let is_offline = request.steps().iter().any(|step| takes_dataset_offline(step, config));
    let mode = if is_offline { Mode::Offline } else { Mode::Online };
    let mut job = Job::new(request, claims, mode, submitted_by.to_owned());
    job.warnings = [job.request.warnings(), retention_warnings(&job.request, catalog, config)].concat();
    // A full load that names identifiers is shown as what it is.
    for (report, step) in job.loads.iter_mut().zip(job.request.steps()) {
        let is_full_load = step.load.kind == LoadType::Full && step.upload.is_none();
        let scopes = config.definition(&step.dataset).and_then(|definition| definition.scopes(&step.load));
        if is_full_load && scopes.is_ok_and(|scopes| !scopes.is_empty()) {
            report.kind = LoadType::Sequential.name().to_owned();
        }
    }
    Ok(job)
}
