//! Finds the tiles that would show an error in place of their figures.

use std::sync::Arc;

use super::access::Caller;
use super::names::Context;
use super::pinning::Pinned;
use super::plan::Plan;
use super::snapshot::Snapshot;
use crate::config::{Dashboard, FileKind, FileName};
use crate::model::query::Query;
use crate::model::{Budget, Code, DatasetKey, Error, Time};

/// What reads a dataset that has no generation cannot be checked yet.
pub(crate) fn dashboard_mistakes(snapshot: &Arc<Snapshot>) -> Vec<String> {
    let mut mistakes = Vec::new();
    for (key, dashboard) in &snapshot.config.dashboards {
        let file = FileName { kind: FileKind::Dashboard, key: key.clone() };
        for part in parts_of(dashboard) {
            if let Some(error) = part.queries.iter().find_map(|query| mistake_in(snapshot, part.dataset, query)) {
                mistakes.push(format!("{file}, {}: {error}", part.place));
            }
        }
    }
    mistakes
}

struct DashboardPart<'a> {
    place: String,
    dataset: &'a DatasetKey,
    queries: Vec<Query>,
}

fn parts_of(dashboard: &Dashboard) -> Vec<DashboardPart<'_>> {
    let own = |place: &str, query| DashboardPart {
        place: place.to_owned(),
        dataset: &dashboard.dataset,
        queries: vec![query],
    };
    let mut parts = vec![own("filter", Query { filter: dashboard.filter.clone(), ..Query::default() })];
    if !dashboard.refinements.is_empty() {
        parts.push(own("refinements", Query { select: Some(dashboard.refinements.clone()), ..Query::default() }));
    }
    for (number, tile) in (1..).zip(&dashboard.tiles) {
        let dataset = tile.dataset.as_ref().unwrap_or(&dashboard.dataset);
        parts.push(DashboardPart { place: format!("tile {number}"), dataset, queries: tile.queries() });
    }
    parts
}

fn mistake_in(snapshot: &Arc<Snapshot>, dataset: &DatasetKey, query: &Query) -> Option<Error> {
    let pinned = Pinned::among_live(snapshot.generations.get(dataset)?.clone(), snapshot);
    let budget = Budget::default();
    let error = Plan::new(query, &Context::new(&pinned, &Caller::Reader, &budget, Time::now()).names()).err()?;
    let passes =
        matches!(error.code, Code::Damaged | Code::EngineUnavailable | Code::DatasetEmpty | Code::DatasetOffline);
    (!passes).then_some(error)
}
