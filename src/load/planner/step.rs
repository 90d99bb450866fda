//! What one step of a job is to do, fixed before its source is read.

use std::sync::Arc;

use super::behaviour::{Behaviour, Effect};
use super::coverage::Coverage;
use crate::config::Definition;
use crate::model::{DatasetKey, LastRuns, Options, PushOperation, Result, Scalar, Scope, Step, Time};

pub(in crate::load) struct StepPlan {
    pub dataset: DatasetKey,
    pub definition: Arc<Definition>,
    pub behaviour: Behaviour,
    /// For pushed rows.
    pub push: Option<PushOperation>,
    /// The identifiers that the request names; none for the whole dataset.
    pub scopes: Vec<Scope>,
    /// The micro plan whose last runs it goes by.
    pub micro: Option<String>,
    /// As they were before it.
    pub last_runs: LastRuns,
    /// Whether it drops history too.
    pub resets: bool,
    /// Whether its draft starts from nothing, rather than as a fork of the base.
    pub starts_empty: bool,
    /// Whether there is a generation to compare with, as there is not for a first load or a reset.
    pub has_base: bool,
    pub(super) requested_options: Options,
    pub(super) requested_since: Option<Time>,
}

impl StepPlan {
    /// `has_base` is false until the caller has found the base.
    pub(in crate::load) fn new(
        step: &Step,
        definition: Arc<Definition>,
        micro: Option<&str>,
        last_runs: LastRuns,
    ) -> Result<Self> {
        let load = &step.load;
        let behaviour = Behaviour::of(step, &definition);
        let scopes = definition.scopes(load)?;
        Ok(Self {
            dataset: step.dataset.clone(),
            push: step.upload.as_ref().map(|upload| upload.operation),
            micro: micro.map(str::to_owned),
            last_runs: if load.reset { LastRuns::default() } else { last_runs },
            resets: load.reset,
            starts_empty: load.reset || (behaviour.effect == Effect::Replace && scopes.is_empty()),
            has_base: false,
            requested_options: Options {
                params: load.params.clone().unwrap_or_default(),
                languages: load.languages.clone(),
            },
            requested_since: load.since.as_ref().and_then(Scalar::text).and_then(|since| Time::try_from(since).ok()),
            definition,
            behaviour,
            scopes,
        })
    }

    /// Whether the rows read replace all that they cover.
    pub(in crate::load) fn replaces(&self) -> bool {
        self.behaviour.effect == Effect::Replace
    }

    /// Whether `[source]` has a query that Liveset can filter, as opposed to rules alone.
    pub(in crate::load) fn has_source_query(&self) -> bool {
        self.definition.source.sql.is_some() || self.definition.source.table.is_some()
    }

    /// Whether the definition names columns that tell when a row changed.
    pub(in crate::load) fn has_changed_columns(&self) -> bool {
        !self.definition.incremental.changed.0.is_empty()
    }

    /// With no identifiers named, a dataset that was only ever loaded for some keeps to those.
    pub(in crate::load) fn coverage(&self) -> Coverage {
        if !self.scopes.is_empty() {
            return Coverage::of(self.scopes.clone());
        }
        if self.replaces() || self.push.is_some() || self.last_runs.whole_loaded {
            return Coverage::default();
        }
        let loaded = self.last_runs.identifiers();
        if loaded.is_empty() { Coverage::default() } else { Coverage::of(loaded.into_iter().map(Scope::from)) }
    }
}
