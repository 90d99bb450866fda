//! Answers a scan: selects the rows, and then computes each tally and the page from them.

use super::scanning::{Scanning, Tuning};
use super::segments::Segments;
use super::selection::Selection;
use super::sort_keys::SortedRow;
use super::{row_values, tally, top_rows};
use crate::engine::rows::RowId;
use crate::model::scan::{Field, Found, Page, Scan, Table, Tally};
use crate::model::{Budget, Result, Value};

/// One of the things that a scan gives. They are computed side by side.
enum Outcome {
    Table(Table),
    Page { rows: Vec<Vec<Value>>, last: Option<u64> },
}

impl Segments {
    pub(in crate::engine) fn scan(&self, scan: &Scan) -> Result<Found> {
        answer(&Scanning::new(self, &scan.budget, Tuning::of_process()), scan)
    }

    pub(in crate::engine) fn sorted(&self, scan: &Scan, count: usize) -> Result<Vec<RowId>> {
        let scanning = Scanning::new(self, &scan.budget, Tuning::of_process());
        let selection = Selection::new(&scanning, &scan.predicate)?;
        top_rows::find(&scanning, &selection, &scan.page, None, count)
    }

    pub(in crate::engine) fn values(
        &self,
        ids: &[RowId],
        fields: &[Field],
        most_bytes: usize,
        budget: &Budget,
    ) -> Result<Vec<Vec<Value>>> {
        row_values::read_up_to(&Scanning::new(self, budget, Tuning::of_process()), ids, fields, most_bytes)
    }
}

pub(super) fn answer(scanning: &Scanning, scan: &Scan) -> Result<Found> {
    scanning.budget.check()?;
    let selection = Selection::new(scanning, &scan.predicate).map_err(|error| error.in_part("the filter"))?;
    let has_page = scan.page.limit > 0 || scan.page.after.is_some();
    let tasks = scan.tallies.len() + usize::from(has_page);
    let outcomes = scanning.tuning.workers.map(tasks, |task| match scan.tallies.get(task) {
        Some(tally) => table(scanning, &selection, tally).map_err(|error| tally.place.blame(error)),
        None => page(scanning, &selection, &scan.page).map_err(|error| error.in_part("the page of rows")),
    })?;

    let mut found = Found { total: selection.rows, tables: Vec::new(), rows: Vec::new(), last: None };
    for outcome in outcomes {
        match outcome {
            Outcome::Table(table) => found.tables.push(table),
            Outcome::Page { rows, last } => {
                found.rows = rows;
                found.last = last;
            }
        }
    }
    Ok(found)
}

fn table(scanning: &Scanning, selection: &Selection, tally: &Tally) -> Result<Outcome> {
    let selection = match &tally.predicate {
        Some(predicate) => &Selection::new(scanning, predicate)?,
        None => selection,
    };
    tally::compute(scanning, selection, tally).map(Outcome::Table)
}

fn page(scanning: &Scanning, selection: &Selection, page: &Page) -> Result<Outcome> {
    let after = match page.after {
        Some(position) => Some(SortedRow::at_cursor(scanning, page, position)?),
        None => None,
    };
    // One row more than the page tells whether another page follows.
    let wanted = if page.limit == 0 { 0 } else { page.offset + page.limit + 1 };
    let ids = top_rows::find(scanning, selection, page, after.as_ref(), wanted)?;
    let mut shown = ids.get(page.offset..).unwrap_or_default();
    let mut last = None;
    if shown.len() > page.limit {
        shown = &shown[..page.limit];
        last = shown.last().map(|id| id.number());
    }
    let rows = row_values::read_up_to(scanning, shown, &page.select, usize::MAX)?;
    Ok(Outcome::Page { rows, last })
}
