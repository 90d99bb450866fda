//! What a step is to do with one of its sources.

use std::sync::Arc;

use super::behaviour::{Effect, Since};
use super::coverage::Coverage;
use super::step::StepPlan;
use crate::config::SourceDefinition;
use crate::model::scan::Predicate;
use crate::model::{Recipe, Schema, Scope, SourceState};

pub(in crate::load) struct SourcePlan {
    pub step: Arc<StepPlan>,
    pub source: Arc<SourceDefinition>,
    /// As it was before the step.
    pub state: SourceState,
    /// The definition's, as it is now.
    pub recipe: Recipe,
    /// Whether it reads every row in place of the changes, since the stored ones follow another recipe.
    pub rereads: bool,
    /// Whether it has dropped the last runs, since they were those of other controllers' identifiers.
    pub has_lost_identifiers: bool,
}

impl SourcePlan {
    pub(in crate::load) fn new(
        step: Arc<StepPlan>,
        source: Arc<SourceDefinition>,
        mut state: SourceState,
        recipe: Recipe,
    ) -> Self {
        let has_lost_identifiers = state.forget_identifiers_unless_of(step.definition.controllers());
        let mut plan = Self { step, source, state, recipe, rereads: false, has_lost_identifiers };
        if plan.step.behaviour.since == Since::LastRun {
            let matcher = plan.coverage().matcher(&vec![None; plan.step.definition.controllers().len()]);
            plan.rereads = plan.state.recipes.wants_reading(&plan.recipe, |identifier| matcher.covers(identifier));
        }
        plan
    }

    /// Whether it asks the source for every row that it covers.
    pub(in crate::load) fn reads_every_row(&self) -> bool {
        let behaviour = self.step.behaviour;
        match behaviour.since {
            Since::Beginning => behaviour.effect == Effect::Replace,
            Since::LastRun => self.rereads,
            Since::Requested => self.step.requested_since.is_none(),
        }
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
        let last_runs = &self.state.last_runs;
        let mut loaded: Vec<Scope> = last_runs.identifiers().into_iter().map(Scope::from).collect();
        loaded.extend(last_runs.followed.iter().map(|followed| followed.scope.clone()));
        if loaded.is_empty() { Coverage::default() } else { Coverage::of(loaded) }
    }

    /// This source's rows within `coverage`, in a generation with this schema.
    pub(in crate::load) fn rows_within(&self, coverage: &Coverage, schema: &Schema) -> Predicate {
        Predicate::All(vec![Predicate::from_source(self.name()), coverage.predicate(schema, &self.step.definition)])
    }
}
