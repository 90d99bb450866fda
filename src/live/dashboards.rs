//! Finds the tiles that would show an error in place of their figures.

use std::sync::Arc;

use super::access::Caller;
use super::names::Context;
use super::pinning::Pinned;
use super::plan::Plan;
use super::snapshot::Snapshot;
use crate::model::query::Query;
use crate::model::{Budget, Code, Time};

/// The dashboards of a dataset that has no generation cannot be checked yet.
pub(crate) fn dashboard_mistakes(snapshot: &Arc<Snapshot>) -> Vec<String> {
    let mut mistakes = Vec::new();
    let budget = Budget::default();
    for (key, dashboard) in &snapshot.config.dashboards {
        let Some(own) = snapshot.generations.get(&dashboard.dataset) else { continue };
        let pinned = Pinned::among_live(own.clone(), snapshot);
        let mut queries = vec![("filter".to_owned(), Query { filter: dashboard.filter.clone(), ..Query::default() })];
        for (number, tile) in (1..).zip(&dashboard.tiles) {
            queries.push((format!("tile {number}"), tile.query()));
        }
        for (place, query) in queries {
            let planned = Plan::new(&query, &Context::new(&pinned, &Caller::Reader, &budget, Time::now()).names());
            if let Err(error) = planned
                && !matches!(
                    error.code,
                    Code::Damaged | Code::EngineUnavailable | Code::DatasetEmpty | Code::DatasetOffline
                )
            {
                mistakes.push(format!("config/dashboards/{key}.toml, {place}: {error}"));
            }
        }
    }
    mistakes
}
