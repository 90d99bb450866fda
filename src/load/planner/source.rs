//! What a step is to do with one of its sources.

use std::sync::Arc;

use super::behaviour::Behaviour;
use super::coverage::Coverage;
use super::step::StepPlan;
use crate::config::SourceDefinition;
use crate::model::scan::Predicate;
use crate::model::{Schema, Scope, SourceState};

pub(in crate::load) struct SourcePlan {
    pub step: Arc<StepPlan>,
    pub source: Arc<SourceDefinition>,
    pub behaviour: Behaviour,
    /// As it was before the step.
    pub state: SourceState,
}

impl SourcePlan {
    pub(in crate::load) fn new(step: Arc<StepPlan>, source: Arc<SourceDefinition>, state: SourceState) -> Self {
        Self { behaviour: step.behaviour, step, source, state }
    }

    /// `None` for `[source]`.
    pub(in crate::load) fn name(&self) -> Option<&str> {
        self.source.name.as_deref()
    }

    /// With no identifiers named, a source that was only ever loaded for some keeps to those.
    pub(in crate::load) fn coverage(&self) -> Coverage {
        if !self.step.scopes.is_empty() {
            return Coverage::of(self.step.scopes.clone());
        }
        if self.step.replaces() || self.step.push.is_some() || self.state.last_runs.whole_loaded {
            return Coverage::default();
        }
        let loaded = self.state.last_runs.identifiers();
        if loaded.is_empty() { Coverage::default() } else { Coverage::of(loaded.into_iter().map(Scope::from)) }
    }

    /// This source's rows within `coverage`, in a generation with this schema.
    pub(in crate::load) fn rows_within(&self, coverage: &Coverage, schema: &Schema) -> Predicate {
        Predicate::All(vec![Predicate::from_source(self.name()), coverage.predicate(schema, &self.step.definition)])
    }
}
