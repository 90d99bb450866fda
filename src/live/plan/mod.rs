//! Turns a query into a scan, and into the layout of its answer.

mod comparisons;
mod facets;
mod group_keys;
mod groups;
mod layout;
mod metrics;
mod page;
mod parts;
mod search;
mod selection;
mod suggestion;
mod syntax;

use jiff::tz::TimeZone;

use self::layout::{Layout, Section};
use self::search::Search;
use self::selection::Selection;
pub(super) use self::suggestion::did_you_mean;
use self::syntax::at_most;
use super::answer::Answer;
use super::names::Names;
use super::tables::{Source, TableSpec};
use crate::engine::Generation;
use crate::model::query::Query;
use crate::model::scan::Scan;
use crate::model::{Collation, Result, Under, limits};

pub(super) struct Plan {
    pub scan: Scan,
    pub layout: Layout,
    pub zone: TimeZone,
}

impl Plan {
    /// The caller's grant is part of every plan.
    pub(super) fn new(query: &Query, names: &Names) -> Result<Self> {
        let collation = query.collation.as_deref().map(Collation::of_language).transpose().under("collation")?;
        let search = Search::new(query, names)?;
        let selection = Selection::new(query, names, &search)?;
        let tables = plan_tables(query, names, &selection, collation.as_ref())?;
        let planned_page = page::plan(query, names, &search, collation.as_ref())?;
        let budget = names.context.budget.clone();
        Ok(Self {
            scan: Scan { predicate: selection.whole(), tallies: Vec::new(), page: planned_page.page, budget },
            layout: Layout { page_columns: planned_page.columns, tables },
            zone: names.context.zone.clone(),
        })
    }

    /// With the page's last row, if more follow.
    pub(super) fn run(&mut self, generation: &Generation) -> Result<(Answer, Option<u64>)> {
        self.scan.tallies = self.layout.tables.iter().flat_map(|(_, spec)| spec.tallies()).collect();
        let found = generation.scan(&self.scan)?;
        let last = found.last;
        let source =
            Source { generation, predicate: &self.scan.predicate, zone: &self.zone, budget: &self.scan.budget };
        Ok((self.layout.answer(found, &source)?, last))
    }
}

/// The facets, then the metrics, then the groups.
fn plan_tables(
    query: &Query,
    names: &Names,
    selection: &Selection,
    collation: Option<&Collation>,
) -> Result<Vec<(Section, TableSpec)>> {
    let facets = query.facets.as_deref().unwrap_or_default();
    let group_count = query.groups.as_ref().map_or(0, |groups| groups.len());
    at_most(facets.len() + group_count, limits::LIST_ITEMS, "the number of facets and groups")?;
    let mut planned = facets::plan(facets, names, selection, collation).under("facets")?;
    if let Some(metrics) = &query.metrics {
        planned.push((Section::Metrics, metrics::plan_totals(metrics, names, selection).under("metrics")?));
    }
    for (name, group) in query.groups.iter().flatten() {
        let spec = groups::plan(name, group, names, selection, collation);
        let spec = spec.map_err(|error| error.at(format_args!("group `{name}`")));
        planned.push((Section::Group(name.clone()), spec.under(name.as_str()).under("groups")?));
    }
    Ok(planned)
}
