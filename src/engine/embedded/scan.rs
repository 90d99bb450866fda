//! Answers a scan: one visit to each segment serves the total, every tally and the page.

use std::sync::atomic::{AtomicUsize, Ordering};

use super::encoded::EncodedColumn;
use super::segments::Segments;
use super::sums;
use super::top_rows::{self, TopRows};
use super::view::SegmentView;
use crate::engine::mask::{Mask, Selected};
use crate::engine::rows::RowId;
use crate::engine::sizes;
use crate::engine::tally::TallyPlan;
use crate::engine::totals::Totals;
use crate::model::scan::{Field, Found, Scan};
use crate::model::{Budget, Cell, Error, Result, Value};

/// Segments that make another thread worth starting.
const SEGMENTS_PER_THREAD: usize = 8;

static RUNNING_SCANS: AtomicUsize = AtomicUsize::new(0);

/// Counts as a running scan while it lives. A large scan takes only the cores that the others leave.
struct RunningScan {
    free_cores: usize,
}

impl RunningScan {
    fn start() -> Self {
        let other_scans = RUNNING_SCANS.fetch_add(1, Ordering::Relaxed);
        Self { free_cores: sizes::scan_cores().saturating_sub(other_scans).max(1) }
    }
}

impl Drop for RunningScan {
    fn drop(&mut self) {
        RUNNING_SCANS.fetch_sub(1, Ordering::Relaxed);
    }
}

/// What one thread has gathered from its segments.
struct Gathered<'a> {
    total: u64,
    /// By tally, then by pass.
    totals: Vec<Vec<Totals<'a>>>,
    top_rows: TopRows<'a>,
}

impl Gathered<'_> {
    fn merge(&mut self, other: Self, plans: &[TallyPlan]) -> Result<()> {
        self.total += other.total;
        self.top_rows.merge(other.top_rows);
        for (tally, other_passes) in other.totals.into_iter().enumerate() {
            for (pass, other_totals) in other_passes.into_iter().enumerate() {
                self.totals[tally][pass].merge(other_totals, &plans[tally].passes[pass].measures)?;
            }
        }
        Ok(())
    }
}

/// What the threads of one scan share.
struct Scanner<'a> {
    scan: &'a Scan,
    views: &'a [SegmentView<'a>],
    plans: &'a [TallyPlan<'a>],
    /// The sort values of the cursor's row.
    after: Option<Vec<Cell<'a>>>,
    rows_wanted: usize,
}

impl<'a> Scanner<'a> {
    fn for_page(scan: &'a Scan, views: &'a [SegmentView<'a>], plans: &'a [TallyPlan<'a>]) -> Result<Self> {
        let page = &scan.page;
        let after = match page.after {
            Some(position) => Some(cursor_cells(views, scan, position)?),
            None => None,
        };
        // One row more than the page tells whether another page follows.
        let rows_wanted = if page.limit == 0 { 0 } else { page.offset + page.limit + 1 };
        Ok(Self { scan, views, plans, after, rows_wanted })
    }

    fn gather(&self) -> Result<Gathered<'a>> {
        let running = RunningScan::start();
        let threads = (self.views.len() / SEGMENTS_PER_THREAD).clamp(1, running.free_cores);
        self.gather_on(threads)
    }

    /// The calling thread is the first of the `threads`.
    fn gather_on(&self, threads: usize) -> Result<Gathered<'a>> {
        std::thread::scope(|scope| {
            let mut others = Vec::new();
            for thread in 1..threads {
                others.push(scope.spawn(move || self.gather_share(thread, threads)));
            }
            let mut gathered = self.gather_share(0, threads)?;
            for other in others {
                let share = other.join().map_err(Error::from_panic)??;
                gathered.merge(share, self.plans)?;
            }
            Ok(gathered)
        })
    }

    /// The threads take the segments in turns, since the rows that match are often neighbours.
    fn gather_share(&self, thread: usize, threads: usize) -> Result<Gathered<'a>> {
        let mut gathered = Gathered {
            total: 0,
            totals: self.plans.iter().map(TallyPlan::empty_totals).collect(),
            top_rows: TopRows::new(self.rows_wanted, self.views.len()),
        };
        for segment in (thread..self.views.len()).step_by(threads) {
            self.scan.budget.check()?;
            let view = &self.views[segment];
            let selected = Selected::from(view.select(&self.scan.predicate)?);
            gathered.total += selected.count as u64;
            for (plan, totals) in self.plans.iter().zip(&mut gathered.totals) {
                add_to_tally(view, &selected, plan, totals)?;
            }
            if self.rows_wanted > 0 && selected.count > 0 {
                let keys = top_rows::sort_keys(view, &self.scan.page, &selected)?;
                gathered.top_rows.add_segment(segment, keys, &selected, self.after.as_deref());
            }
        }
        Ok(gathered)
    }

    fn finish(&self, gathered: Gathered<'a>) -> Result<Found> {
        let page = &self.scan.page;
        let mut tables = Vec::new();
        for (plan, totals) in self.plans.iter().zip(gathered.totals) {
            tables.push(plan.finish(totals, &self.scan.budget)?);
        }
        let top_rows = gathered.top_rows.finish();
        let mut shown = top_rows.get(page.offset..).unwrap_or_default();
        let mut last = None;
        if shown.len() > page.limit {
            shown = &shown[..page.limit];
            last = shown.last().map(|id| id.number());
        }
        Ok(Found { total: gathered.total, tables, rows: values(self.views, shown, &page.select)?, last })
    }
}

impl Segments {
    fn views<'a>(&'a self, budget: &'a Budget) -> Vec<SegmentView<'a>> {
        self.segments.iter().map(|masked| SegmentView::new(masked, budget)).collect()
    }

    pub(in crate::engine) fn scan(&self, scan: &Scan) -> Result<Found> {
        let views = self.views(&scan.budget);
        let plans: Vec<_> = scan.tallies.iter().map(TallyPlan::new).collect();
        let scanner = Scanner::for_page(scan, &views, &plans)?;
        let gathered = scanner.gather()?;
        scanner.finish(gathered)
    }

    pub(in crate::engine) fn sorted(&self, scan: &Scan, count: usize) -> Result<Vec<RowId>> {
        let views = self.views(&scan.budget);
        let scanner = Scanner { scan, views: &views, plans: &[], after: None, rows_wanted: count };
        Ok(scanner.gather()?.top_rows.finish())
    }

    pub(in crate::engine) fn values(&self, ids: &[RowId], fields: &[Field]) -> Result<Vec<Vec<Value>>> {
        values(&self.views(&Budget::default()), ids, fields)
    }
}

/// Adds a segment to each pass of a tally. `selected` are the rows that pass the scan's predicate.
fn add_to_tally<'a>(
    view: &'a SegmentView,
    selected: &Selected,
    plan: &TallyPlan,
    totals_by_pass: &mut [Totals<'a>],
) -> Result<()> {
    let own_selection = match &plan.tally.predicate {
        Some(predicate) => Some(view.select(predicate)?),
        None => None,
    };
    for (pass, totals) in plan.passes.iter().zip(totals_by_pass) {
        if own_selection.is_none() && pass.filter.is_none() {
            sums::add_segment(totals, view, selected, pass)?;
            continue;
        }
        let mut mask = own_selection.as_ref().unwrap_or(&selected.mask).clone();
        if let Some(filter) = pass.filter {
            view.narrow(&mut mask, filter)?;
        }
        sums::add_segment(totals, view, &Selected::from(mask), pass)?;
    }
    Ok(())
}

/// The sort values of a cursor's row, which a grant may have stopped matching since.
fn cursor_cells<'a>(views: &'a [SegmentView], scan: &Scan, position: u64) -> Result<Vec<Cell<'a>>> {
    let segment = (position >> 16) as usize;
    let row = position as u16;
    if segment >= views.len() || usize::from(row) >= views[segment].rows() {
        bail!(InvalidCursor, "the cursor does not belong to this query");
    }
    let view = &views[segment];
    let mut only_row = Mask::none(view.rows());
    only_row.insert(row.into());
    let keys = top_rows::sort_keys(view, &scan.page, &Selected::from(only_row))?;
    Ok(top_rows::cells(&keys, row))
}

fn values(views: &[SegmentView], ids: &[RowId], fields: &[Field]) -> Result<Vec<Vec<Value>>> {
    // A segment's columns are fetched at its first row. `None` is a column that it does not have.
    let mut columns_by_segment: Vec<Vec<Option<&EncodedColumn>>> = vec![Vec::new(); views.len()];
    let mut rows = Vec::with_capacity(ids.len());
    for id in ids {
        let view = &views[id.chunk as usize];
        let columns = &mut columns_by_segment[id.chunk as usize];
        if columns.is_empty() {
            for field in fields {
                columns.push(if view.has(field) { Some(view.column(field)?) } else { None });
            }
        }
        let row = columns.iter().map(|column| match column {
            Some(column) => column.value(id.row.into()),
            None => Value::Null,
        });
        rows.push(row.collect());
    }
    Ok(rows)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::engine::embedded::naive;
    use crate::engine::embedded::samples::{Random, few_cases};
    use crate::model::query::Function::{Avg, Count, Distinct, Max, Median, Min, Sum};

    proptest! {
        #![proptest_config(few_cases())]

        #[test]
        fn any_number_of_threads_gives_the_same_answer(seed: u64) {
            let mut random = Random(seed);
            let sample = random.sample(5, 40);
            for threads in [1, 2, 2, 3, 3, 5, 6] {
                let tallies = (0..2).map(|_| random.tally(&[Count, Sum, Avg, Min, Max, Distinct, Median])).collect();
                let page = random.page();
                let scan = random.scan(tallies, page);
                let views = sample.segments.views(&scan.budget);
                let plans: Vec<_> = scan.tallies.iter().map(TallyPlan::new).collect();
                let scanner = Scanner::for_page(&scan, &views, &plans).unwrap();
                let found = scanner.finish(scanner.gather_on(threads).unwrap()).unwrap();
                naive::assert_answers(&sample.rows, &scan, 0, &found);
            }
        }
    }
}
