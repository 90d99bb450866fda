//! Short ways to write the planner's inputs in tests.

use std::sync::Arc;

use serde_json::Value as Json;

use super::source::SourcePlan;
use super::step::StepPlan;
use crate::model::time::SECOND;
use crate::model::{Identifier, LastRuns, Mark, Recipe, SourceState, Step, Time};

/// A table with the controller `org`, read again from the very second of its last run.
pub(super) const TABLE: &str = "
    key = 'id'
    source = {connection = 'db', table = 't'}
    sequential.controller = 'org'
    incremental = {changed = 'changed', overlap = 0}
";

pub(super) fn org(name: &str) -> Identifier {
    Identifier(vec![Some(name.to_owned())])
}

pub(super) fn second(number: i64) -> Time {
    Time(number * SECOND)
}

/// Last runs in seconds. The name `*` stands for the whole dataset, and comes first.
pub(super) fn last_runs(runs: &[(&str, i64)]) -> LastRuns {
    let mut last_runs = LastRuns::default();
    for (name, at) in runs {
        last_runs.whole_loaded |= *name == "*";
        last_runs.record((*name != "*").then(|| org(name)).as_ref(), None, Mark::at(second(*at)));
    }
    last_runs
}

/// It has a base if it has any last run.
pub(super) fn plan(definition: &str, load: Json, runs: &[(&str, i64)]) -> SourcePlan {
    let step = Step {
        dataset: "d".parse().unwrap(),
        load: serde_json::from_value(load).unwrap(),
        upload: None,
        optional: false,
    };
    let step = StepPlan::new(&step, toml::from_str(definition).unwrap(), None).unwrap();
    let source = step.sources[0].clone();
    let state = SourceState {
        last_runs: last_runs(runs),
        controllers: step.definition.controllers().to_vec(),
        ..SourceState::default()
    };
    SourcePlan::new(Arc::new(StepPlan { has_base: !runs.is_empty(), ..step }), source, state, Recipe::default())
}
