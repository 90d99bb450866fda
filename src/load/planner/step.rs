//! What one step of a job is to do, fixed before any source is read.

use std::sync::Arc;

use super::behaviour::{Behaviour, Effect};
use crate::config::{Definition, SourceDefinition};
use crate::model::{Code, DatasetKey, Options, PushOperation, Result, Scalar, Scope, Step, Time};

/// What a step drops before it reads, history included.
#[derive(Clone, Copy, PartialEq)]
pub(in crate::load) enum Reset {
    Nothing,
    /// The rows of the sources that it reads.
    Sources,
    Dataset,
}

pub(in crate::load) struct StepPlan {
    pub dataset: DatasetKey,
    pub definition: Arc<Definition>,
    /// Those that it reads, or the one that is pushed to. There is at least one.
    pub sources: Vec<Arc<SourceDefinition>>,
    /// For pushed rows.
    pub push: Option<PushOperation>,
    /// The identifiers that the request names; none for the whole dataset.
    pub scopes: Vec<Scope>,
    /// The micro plan whose last runs it goes by.
    pub micro: Option<String>,
    pub reset: Reset,
    /// Whether its draft starts from nothing, rather than as a fork of the base.
    pub starts_empty: bool,
    /// Whether there is a generation to compare with, as there is not for a first load or a reset.
    pub has_base: bool,
    pub behaviour: Behaviour,
    pub(super) requested_options: Options,
    pub(super) requested_since: Option<Time>,
}

impl StepPlan {
    /// `has_base` is false until the caller has found the base.
    pub(in crate::load) fn new(step: &Step, definition: Arc<Definition>, micro: Option<&str>) -> Result<Self> {
        let load = &step.load;
        let behaviour = Behaviour::of(step, &definition);
        let scopes = definition.scopes(load)?;
        // The request was valid when it was accepted, so an error here means that the config has changed.
        let sources = sources_of(step, &definition).map_err(|error| error.coded(Code::Conflict))?;
        let reads_every_source = sources.len() == definition.sources.len();
        let names_no_source = step.upload.is_none() && load.source_names().is_empty();
        let is_of_the_dataset = reads_every_source || names_no_source;
        let reset = match (load.reset, is_of_the_dataset) {
            (false, _) => Reset::Nothing,
            (true, false) => Reset::Sources,
            (true, true) => Reset::Dataset,
        };
        let replaces_all = behaviour.effect == Effect::Replace && scopes.is_empty() && is_of_the_dataset;
        Ok(Self {
            dataset: step.dataset.clone(),
            push: step.upload.as_ref().map(|upload| upload.operation),
            micro: micro.map(str::to_owned),
            starts_empty: reset == Reset::Dataset || replaces_all,
            has_base: false,
            requested_options: Options {
                params: load.params.clone().unwrap_or_default(),
                languages: load.languages.clone(),
            },
            requested_since: load.since.as_ref().and_then(Scalar::text).and_then(|since| Time::try_from(since).ok()),
            reset,
            sources,
            definition,
            behaviour,
            scopes,
        })
    }

    /// Whether the rows read replace all that they cover.
    pub(in crate::load) fn replaces(&self) -> bool {
        self.behaviour.effect == Effect::Replace
    }

    /// Whether rows of the base may stay without being read again.
    pub(in crate::load) fn keeps_rows(&self) -> bool {
        !self.starts_empty || self.definition.has_history() || self.sources.len() < self.definition.sources.len()
    }

    /// Whether the definition names columns that tell when a row changed.
    pub(in crate::load) fn has_changed_columns(&self) -> bool {
        !self.definition.incremental.changed.0.is_empty()
    }
}

fn sources_of(step: &Step, definition: &Definition) -> Result<Vec<Arc<SourceDefinition>>> {
    if step.upload.is_some() {
        return Ok(vec![definition.source_of_push(&step.load)?.clone()]);
    }
    let sources = definition.sources_to_read(&step.load)?;
    if sources.is_empty() {
        bail!(InvalidConfig, "{} has no source", step.dataset);
    }
    Ok(sources)
}
