//! Finds the tiles that would show an error in place of their figures, and those that name what is hidden.

use std::sync::Arc;

use super::access::{Caller, UNRESTRICTED};
use super::names::Context;
use super::pinning::Pinned;
use super::plan::Plan;
use super::snapshot::Snapshot;
use crate::config::{Dashboard, FileKind, FileName};
use crate::model::query::Query;
use crate::model::{Budget, Code, DatasetKey, Error, Result, Time};

/// What reads a dataset that has no generation cannot be checked yet.
pub(crate) fn dashboard_mistakes(snapshot: &Arc<Snapshot>) -> Vec<String> {
    snapshot.config.dashboards.keys().flat_map(|key| mistakes_of_dashboard(snapshot, key, &UNRESTRICTED)).collect()
}

/// As this caller would meet them.
pub(crate) fn mistakes_of_dashboard(snapshot: &Arc<Snapshot>, key: &DatasetKey, caller: &Caller) -> Vec<String> {
    let file = FileName { kind: FileKind::Dashboard, key: key.clone() };
    let mut mistakes = Vec::new();
    for part in snapshot.config.dashboards.get(key).map(parts_of).unwrap_or_default() {
        if let Some(error) = part.queries.iter().find_map(|query| mistake_in(snapshot, part.dataset, query, caller)) {
            mistakes.push(format!("{file}, {}: {error}", part.place));
        }
    }
    mistakes
}

/// Without the refinements and tiles that name anything hidden. `None` if its dataset or its filter is not the caller's.
pub(crate) fn visible_dashboard(snapshot: &Arc<Snapshot>, dashboard: &Dashboard, caller: &Caller) -> Option<Dashboard> {
    if !caller.reads(&dashboard.dataset) {
        return None;
    }
    let mut visible = dashboard.clone();
    if caller.hidden().is_empty() {
        return Some(visible);
    }
    // What cannot be planned, as while its dataset is not loaded, cannot be cleared either.
    let is_clear = |dataset: &DatasetKey, query: &Query| {
        plan(snapshot, dataset, query, caller).is_some_and(|planned| planned.is_ok())
    };
    let is_clear_name = |dataset: &DatasetKey, name: &String| {
        is_clear(dataset, &Query { select: Some(vec![name.clone()]), ..Query::default() })
    };
    if dashboard.filter.is_some()
        && !is_clear(&dashboard.dataset, &Query { filter: dashboard.filter.clone(), ..Query::default() })
    {
        return None;
    }
    visible.refinements.retain(|name| is_clear_name(&dashboard.dataset, name));
    visible.tiles.retain_mut(|tile| {
        let dataset = tile.dataset.clone().unwrap_or_else(|| dashboard.dataset.clone());
        if let Some(ignored) = &mut tile.ignore {
            ignored.retain(|name| is_clear_name(&dashboard.dataset, name) || is_clear_name(&dataset, name));
        }
        tile.queries().iter().all(|query| is_clear(&dataset, query))
    });
    Some(visible)
}

/// Whether its file would show the caller a name that is hidden from them.
pub(crate) fn names_what_is_hidden(snapshot: &Arc<Snapshot>, dashboard: &Dashboard, caller: &Caller) -> bool {
    if caller.hidden().is_empty() {
        return false;
    }
    let fails_only_for_them = |dataset: &DatasetKey, query: &Query| {
        let fails = |caller| plan(snapshot, dataset, query, caller).is_some_and(|planned| planned.is_err());
        fails(caller) && !fails(&UNRESTRICTED)
    };
    parts_of(dashboard).iter().any(|part| part.queries.iter().any(|query| fails_only_for_them(part.dataset, query)))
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

/// `None` if the dataset has no generation.
fn plan(snapshot: &Arc<Snapshot>, dataset: &DatasetKey, query: &Query, caller: &Caller) -> Option<Result<()>> {
    let pinned = Pinned::among_live(snapshot.generations.get(dataset)?.clone(), snapshot);
    let budget = Budget::default();
    Some(Plan::new(query, &Context::new(&pinned, caller, &budget, Time::now()).names()).map(drop))
}

fn mistake_in(snapshot: &Arc<Snapshot>, dataset: &DatasetKey, query: &Query, caller: &Caller) -> Option<Error> {
    let error = plan(snapshot, dataset, query, caller)?.err()?;
    let passes =
        matches!(error.code, Code::Damaged | Code::EngineUnavailable | Code::DatasetEmpty | Code::DatasetOffline);
    (!passes).then_some(error)
}
