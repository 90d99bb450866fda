//! Finds the tiles that would show an error in place of their figures.

use std::sync::Arc;

use super::pinning::Pinned;
use super::plan::Plan;
use super::resolve::resolve;
use crate::config::Config;
use crate::engine::Generation;
use crate::model::query::Query;
use crate::model::{Code, DatasetKey};

/// `live` gives a dataset's generation. The dashboards of one that has none cannot be checked yet.
pub(crate) fn dashboard_mistakes(
    config: &Config,
    live: impl Fn(&DatasetKey) -> Option<Arc<Generation>>,
) -> Vec<String> {
    let mut mistakes = Vec::new();
    for (key, dashboard) in &config.dashboards {
        let Some(own) = live(&dashboard.dataset) else { continue };
        let dimensions = own.schema.lookups.iter().filter_map(|lookup| live(&lookup.dataset)).collect();
        let pinned = Pinned { own, dimensions };
        let mut queries = vec![("filter".to_owned(), Query { filter: dashboard.filter.clone(), ..Query::default() })];
        for (number, tile) in (1..).zip(&dashboard.tiles) {
            queries.push((format!("tile {number}"), tile.query()));
        }
        for (place, query) in queries {
            let planned = resolve(&query, &pinned, None).and_then(|resolved| Plan::new(&query, resolved));
            if let Err(error) = planned
                && !matches!(error.code, Code::Damaged | Code::EngineUnavailable)
            {
                mistakes.push(format!("config/dashboards/{key}.toml, {place}: {error}"));
            }
        }
    }
    mistakes
}
