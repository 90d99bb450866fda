//! Finds the computed attributes, measures and relations that a job's generations would break.

use crate::live::{ModelMistake, new_model_mistakes};
use crate::load::workspace::Workspace;
use crate::model::{Attribute, DatasetKey, JobRequest, Schema};

/// A load that takes away what the model uses is held. Any other new mistake in the model is a warning.
pub(super) fn judge(workspace: &mut Workspace, request: &JobRequest) {
    let before = workspace.live.snapshot();
    let schema_before = |dataset: &DatasetKey| before.generations.get(dataset).map(|live| &live.schema);
    let incoming = workspace.incoming();
    if incoming.iter().all(|new| schema_before(&new.name.dataset).is_some_and(|old| has_same_columns(old, &new.schema)))
    {
        return;
    }
    let mistakes = new_model_mistakes(&before, before.with(&incoming));
    let mut broken = Vec::new();
    for mistake in mistakes {
        let is_forced =
            |dataset: &DatasetKey| request.steps().iter().any(|step| step.dataset == *dataset && step.load.force);
        let takes_away = incoming.iter().any(|new| {
            let dataset = &new.name.dataset;
            let loses = schema_before(dataset).is_some_and(|old| !keeps_columns(old, &new.schema));
            loses && mistake.datasets.contains(dataset) && !is_forced(dataset)
        });
        if takes_away {
            broken.push(mistake);
        } else {
            workspace.task.warn(mistake.to_string());
        }
    }
    if let Some(cause) = ModelMistake::plainest(broken.iter()) {
        let users: Vec<String> =
            broken.iter().map(|mistake| format!("{} of {}", mistake.part, mistake.dataset)).collect();
        workspace.objections.push(fault!(SchemaChanged, "this would break {} ({cause})", users.join(", ")));
    }
}

fn has_same_columns(old: &Schema, new: &Schema) -> bool {
    keeps_columns(old, new) && keeps_columns(new, old)
}

/// Whether the key, the lookups and every column that has a type are still there as they were.
fn keeps_columns(old: &Schema, new: &Schema) -> bool {
    let is_kept = |old: &Attribute| {
        new.exact(&old.name)
            .is_some_and(|new| !old.settled || (new.settled && new.kind == old.kind && new.multi == old.multi))
    };
    old.key == new.key
        && old.lookups.iter().all(|lookup| new.lookups.contains(lookup))
        && old.attributes.iter().all(is_kept)
}
