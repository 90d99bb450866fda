//! Turns a resolved query into a scan, and into the layout of its answer.

mod facets;
mod group_keys;
mod groups;
mod layout;
mod metrics;
mod page;
mod search;
mod selection;
mod syntax;

use self::layout::{Layout, PlannedTally};
use self::selection::Selection;
use self::syntax::at_most;
use super::names::Names;
use super::resolve::Resolved;
use crate::model::query::Query;
use crate::model::scan::Scan;
use crate::model::{Budget, Result, Under, limits};

pub(super) struct Plan {
    pub scan: Scan,
    pub layout: Layout,
}

impl Plan {
    pub(super) fn new(query: &Query, resolved: Resolved) -> Result<Self> {
        let Resolved { names, granted } = resolved;
        let words = search::words_of(query.search.as_deref()).under("search")?;
        let selection = Selection::new(query, &names, granted, &words)?;
        let mut tallies = Vec::new();
        let mut tally_layouts = Vec::new();
        for planned in plan_tallies(query, &names, &selection)? {
            tallies.push(planned.tally);
            tally_layouts.push(planned.layout);
        }
        let planned_page = page::plan(query, &names, words)?;
        Ok(Self {
            scan: Scan { predicate: selection.whole(), tallies, page: planned_page.page, budget: Budget::default() },
            layout: Layout { page_columns: planned_page.columns, tallies: tally_layouts },
        })
    }
}

/// The facets, then the metrics, then the groups.
fn plan_tallies(query: &Query, names: &Names, selection: &Selection) -> Result<Vec<PlannedTally>> {
    let facets = query.facets.as_deref().unwrap_or_default();
    let group_count = query.groups.as_ref().map_or(0, |groups| groups.len());
    at_most(facets.len() + group_count, limits::LIST_ITEMS, "the number of facets and groups")?;

    let mut planned = facets::plan(facets, names, selection).under("facets")?;
    if let Some(metrics) = &query.metrics {
        planned.push(metrics::plan_totals(metrics, names).under("metrics")?);
    }
    if let Some(groups) = &query.groups {
        for (name, group) in groups {
            let group = groups::plan(name, group, names).map_err(|error| error.at(format_args!("group `{name}`")));
            planned.push(group.under(name.as_str()).under("groups")?);
        }
    }
    Ok(planned)
}
