//! Hands every matching row, or every row of one group, to the encoders of files.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::answer::{Column, Table};
use super::prepared::Prepared;
use super::row_pages::RowPages;
use crate::engine::Generation;
use crate::model::query::{Group, Numbers};
use crate::model::scan::{Metric, Scan, Tally};
use crate::model::{Result, Value, suggest};
use crate::source::export::{Export, ExportColumn};

impl Prepared {
    /// Exports the query's group if it has one, else its rows. Only a `limit` that the query states applies.
    pub(crate) fn export(mut self, group_name: Option<&str>) -> Result<Export> {
        if self.query.cursor.is_some() {
            return Err(fault!(InvalidQuery, "an export has no pages, so it takes no `cursor`").under("cursor"));
        }
        let query = Arc::make_mut(&mut self.query);
        // The limits on a page of an answer do not hold for an export, so the plan never sees these two.
        let limit = query.limit.take().unwrap_or(usize::MAX);
        let offset = query.offset.take().unwrap_or(0);
        query.facets = None;
        query.metrics = None;
        let groups = query.groups.take().unwrap_or_default();
        match choose_group(groups, group_name)? {
            Some((name, group)) => {
                let group_limit = group.limit.unwrap_or(usize::MAX);
                query.groups = Some(BTreeMap::from([(name, group)]));
                self.export_group(group_limit)
            }
            None => self.export_rows(offset, limit),
        }
    }

    /// The query has one group, and no facets or metrics.
    fn export_group(&self, limit: usize) -> Result<Export> {
        let (table, zone) = self.with_plan(|mut plan, _| {
            plan.scan.page.limit = 0;
            plan.layout.tables[0].1.listing.limit = limit;
            let (mut answer, _) = plan.run(self.generation())?;
            Ok((answer.groups.remove(0).table, plan.zone))
        })?;
        let Table { columns, mut rows, others, .. } = table;
        if let Some(figures) = others {
            // It is the last row, and has no keys.
            rows.push(std::iter::repeat_n(Value::Null, columns.len() - figures.len()).chain(figures).collect());
        }
        // The budget keeps the rows' memory for as long as the pages last.
        let budget = self.budget.clone();
        let held_until_the_end = std::iter::from_fn(move || {
            let _held = &budget;
            None
        });
        Ok(Export {
            columns: export_columns(columns),
            rows: rows.len(),
            pages: Box::new(std::iter::once(Ok(rows)).chain(held_until_the_end)),
            quoted_numbers: self.numbers() == Numbers::String,
            zone,
            byte_order_mark: false,
        })
    }

    /// Only the rows' ids are held. Their values are read a page at a time, as the encoder takes them.
    fn export_rows(&self, offset: usize, limit: usize) -> Result<Export> {
        let generation = self.pinned.own.clone();
        let (plan, mut ids) = self.with_plan(|plan, _| {
            check_computed_values(&generation, &plan.scan)?;
            let ids = generation.sorted(&plan.scan, limit.saturating_add(offset))?;
            Ok((plan, ids))
        })?;
        let zone = plan.zone;
        ids.drain(..offset.min(ids.len()));

        let rows = ids.len();
        let pages = RowPages::new(generation, ids, plan.scan.page.select, self.budget.without_end());
        Ok(Export {
            columns: export_columns(plan.layout.page_columns),
            rows,
            pages: Box::new(pages),
            quoted_numbers: self.numbers() == Numbers::String,
            zone,
            byte_order_mark: false,
        })
    }
}

/// An export that has begun cannot be refused, so a value that is an error is looked for first.
fn check_computed_values(generation: &Generation, scan: &Scan) -> Result<()> {
    let computed = scan.page.select.iter().filter(|field| field.can_fail);
    let metrics: Vec<Metric> = computed.map(|field| Metric { field: Some(field.clone()), ..Metric::COUNT }).collect();
    if !metrics.is_empty() {
        let tallies = vec![Tally { metrics, limit: 1, ..Tally::default() }];
        generation.scan(&Scan::of_tallies(scan.predicate.clone(), tallies, scan.budget.clone()))?;
    }
    Ok(())
}

/// The group of that name, else the only one.
fn choose_group(mut groups: BTreeMap<String, Group>, name: Option<&str>) -> Result<Option<(String, Group)>> {
    let names = groups.keys().map(String::as_str);
    match name {
        Some(name) if groups.contains_key(name) => Ok(groups.remove_entry(name)),
        Some(name) => bail!(InvalidQuery, "the query has no group `{name}`{}", suggest(name, names)),
        None if groups.len() > 1 => {
            bail!(InvalidQuery, "choose one of the query's groups with `group`{}", suggest("", names))
        }
        None => Ok(groups.pop_first()),
    }
}

fn export_columns(columns: Vec<Column>) -> Vec<ExportColumn> {
    columns.into_iter().map(|Column { name, kind, multi, .. }| ExportColumn { name, kind, multi }).collect()
}
