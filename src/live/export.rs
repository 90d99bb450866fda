//! Hands every matching row, or every row of one group, to the encoders of files.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::answer::Column;
use super::prepared::Prepared;
use super::resolve;
use super::row_pages::RowPages;
use crate::model::query::{Function, Group, Numbers};
use crate::model::{AttributeType, Result, suggest};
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
        let mut plan = self.plan()?;
        plan.scan.page.limit = 0;
        plan.scan.tallies[0].limit = limit;
        let found = self.generation().scan(&plan.scan)?;
        let mut answer = plan.layout.answer(self.generation().name.clone(), found, None);
        let mut table = answer.groups.remove(0).table;

        // A median may lie half-way between two values, which takes one more decimal.
        let tally = &plan.scan.tallies[0];
        for (column, metric) in table.columns[tally.by.len()..].iter_mut().zip(&tally.metrics) {
            if metric.function == Function::Median && column.kind.is_exact_number() {
                column.kind = AttributeType::Decimal(column.kind.scale() + 1);
            }
        }
        // The budget keeps the rows' memory for as long as the pages last.
        let budget = self.budget.clone();
        let held_until_the_end = std::iter::from_fn(move || {
            let _held = &budget;
            None
        });
        Ok(Export {
            columns: export_columns(table.columns),
            rows: table.rows.len(),
            pages: Box::new(std::iter::once(Ok(table.rows)).chain(held_until_the_end)),
            quoted_numbers: self.numbers() == Numbers::String,
            zone: resolve::names(&self.query, &self.pinned)?.zone,
        })
    }

    /// Only the rows' ids are held. Their values are read a page at a time, as the encoder takes them.
    fn export_rows(&self, offset: usize, limit: usize) -> Result<Export> {
        let plan = self.plan()?;
        let generation = self.pinned.own.clone();
        let mut ids = generation.sorted(&plan.scan, limit.saturating_add(offset))?;
        ids.drain(..offset.min(ids.len()));

        let rows = ids.len();
        let pages = RowPages::new(generation, ids, plan.scan.page.select, self.budget.without_end());
        Ok(Export {
            columns: export_columns(plan.layout.page_columns),
            rows,
            pages: Box::new(pages),
            quoted_numbers: self.numbers() == Numbers::String,
            zone: resolve::names(&self.query, &self.pinned)?.zone,
        })
    }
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
    columns.into_iter().map(|Column { name, kind, multi }| ExportColumn { name, kind, multi }).collect()
}
