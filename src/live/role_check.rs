//! Finds what a role names that its datasets do not have. A misspelt `hide` would otherwise hide nothing, in silence.

use std::sync::Arc;

use super::access::{Caller, UNRESTRICTED};
use super::names::Context;
use super::pinning::Pinned;
use super::snapshot::Snapshot;
use crate::config::{Claims, EVERY_DATASET};
use crate::model::filter::Condition;
use crate::model::{Budget, Code, Result, Time};

pub(crate) fn role_mistakes(snapshot: &Arc<Snapshot>) -> Vec<String> {
    let Some(auth) = &snapshot.config.settings.auth else { return Vec::new() };
    let mut mistakes = Vec::new();
    for (name, role) in &auth.roles {
        for dataset in role.datasets.keys().filter(|dataset| *dataset != EVERY_DATASET) {
            if let Err(error) = check_grant(snapshot, name, dataset)
                && matches!(error.code, Code::UnknownDataset | Code::UnknownAttribute | Code::Forbidden)
            {
                mistakes.push(format!("config/liveset.toml, auth.roles.{name}.datasets.{dataset}: {error}"));
            }
        }
    }
    mistakes
}

fn check_grant(snapshot: &Arc<Snapshot>, role_name: &str, dataset: &str) -> Result<()> {
    let config = &snapshot.config;
    let (key, _) = config.dataset(dataset)?;
    let (Some(auth), Some(generation)) = (&config.settings.auth, snapshot.generations.get(key)) else { return Ok(()) };
    let role = &auth.roles[role_name];
    let grant = &role.datasets[dataset];
    let pinned = Pinned::among_live(generation.clone(), snapshot);
    let budget = Budget::default();
    let context = Context::new(&pinned, &UNRESTRICTED, &budget, Time::now());
    let names = context.names();
    for name in grant.hide.0.iter().filter(|name| names.measure(name).is_none()) {
        names.field(name).map_err(|error| error.at("`hide`"))?;
    }
    let member = Caller::with_roles("", [role_name].into_iter(), &Claims::default(), config);
    Context::new(&pinned, &member, &budget, Time::now()).names().check_key_is_visible()?;
    Condition::parse(&role.example_claims().fill(&grant.filter).unwrap_or_default())?.resolve(&names).map(drop)
}
