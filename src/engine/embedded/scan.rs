//! Answers a scan: one visit to each segment serves the total, every tally and the page.

use std::sync::atomic::{AtomicUsize, Ordering};

use super::segments::Segments;
use super::top_rows::{self, TopRows};
use super::view::{SegmentView, check_deadline};
use crate::engine::mask::Mask;
use crate::engine::mask::Selected;
use crate::engine::rows::RowId;
use crate::engine::sizes;
use crate::engine::tally::TallyPlan;
use crate::engine::totals::Totals;
use crate::model::scan::{Field, Found, Scan};
use crate::model::{Cell, Error, Result, Value};

/// Segments that make another thread worth starting.
const SEGMENTS_PER_THREAD: usize = 8;

/// Scans that are running. A large one takes only the cores that the others leave.
static RUNNING: AtomicUsize = AtomicUsize::new(0);

struct Running;

impl Running {
    fn enter() -> (Self, usize) {
        (Self, sizes::scan_cores().saturating_sub(RUNNING.fetch_add(1, Ordering::Relaxed)).max(1))
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        RUNNING.fetch_sub(1, Ordering::Relaxed);
    }
}

/// What one thread has gathered.
struct Gathered<'a> {
    total: u64,
    /// By tally, then by pass.
    totals: Vec<Vec<Totals<'a>>>,
    top_rows: TopRows<'a>,
}

struct Work<'a> {
    scan: &'a Scan,
    views: &'a [SegmentView<'a>],
    planned: &'a [TallyPlan<'a>],
    after: Option<Vec<Cell<'a>>>,
    rows_wanted: usize,
}

impl<'a> Work<'a> {
    fn gather(&self, parts: impl Iterator<Item = usize>) -> Result<Gathered<'a>> {
        let top_rows = TopRows::new(self.rows_wanted, self.views.len());
        let mut gathered =
            Gathered { total: 0, totals: self.planned.iter().map(TallyPlan::empty_totals).collect(), top_rows };
        for part in parts {
            let view = &self.views[part];
            let selected = Selected::from(view.select(&self.scan.predicate)?);
            gathered.total += selected.count as u64;
            for (planned, totals) in self.planned.iter().zip(&mut gathered.totals) {
                let own = planned.tally.predicate.as_ref().map(|predicate| view.select(predicate)).transpose()?;
                for (pass, totals) in planned.passes.iter().zip(totals) {
                    if own.is_none() && pass.filter.is_none() {
                        totals.add_segment(view, &selected, &pass.by, &pass.measures)?;
                        continue;
                    }
                    let mut mask = own.as_ref().unwrap_or(&selected.mask).clone();
                    pass.filter.map_or(Ok(()), |filter| view.narrow(&mut mask, filter))?;
                    totals.add_segment(view, &mask.into(), &pass.by, &pass.measures)?;
                }
            }
            if self.rows_wanted > 0 && selected.count > 0 {
                let keys = top_rows::sort_keys(view, &self.scan.page, &selected)?;
                gathered.top_rows.add_segment(part, keys, &selected, self.after.as_deref());
            }
        }
        Ok(gathered)
    }

    fn gather_all(&self) -> Result<Gathered<'a>> {
        let (_running, cores) = Running::enter();
        let segments = self.views.len();
        let threads = (segments / SEGMENTS_PER_THREAD).clamp(1, cores);
        // In turns, since the rows that match are often neighbours.
        let share = |thread: usize| (thread..segments).step_by(threads);
        std::thread::scope(|scope| {
            let others: Vec<_> = (1..threads).map(|thread| scope.spawn(move || self.gather(share(thread)))).collect();
            let mut all = self.gather(share(0))?;
            for other in others {
                let other = other.join().map_err(Error::from_panic)??;
                all.total += other.total;
                all.top_rows.merge(other.top_rows);
                let passes = self.planned.iter().flat_map(|planned| &planned.passes);
                for ((ours, theirs), pass) in
                    all.totals.iter_mut().flatten().zip(other.totals.into_iter().flatten()).zip(passes)
                {
                    ours.merge(theirs, &pass.measures)?;
                }
            }
            Ok(all)
        })
    }
}

impl Segments {
    fn views(&self, scan: &Scan) -> Vec<SegmentView<'_>> {
        self.segments.iter().map(|part| SegmentView::new(part, scan.deadline)).collect()
    }

    pub(in crate::engine) fn scan(&self, scan: &Scan) -> Result<Found> {
        let (views, page) = (self.views(scan), &scan.page);
        let planned: Vec<_> = scan.tallies.iter().map(TallyPlan::new).collect();
        let after = page.after.map(|position| cursor_cells(&views, scan, position)).transpose()?;
        // One row more than the page tells whether another page follows.
        let rows_wanted = if page.limit == 0 { 0 } else { page.offset + page.limit + 1 };
        let gathered = Work { scan, views: &views, planned: &planned, after, rows_wanted }.gather_all()?;
        let mut tables = Vec::new();
        for (planned, totals) in planned.iter().zip(gathered.totals) {
            tables.push(planned.finish(totals));
            check_deadline(scan.deadline)?;
        }
        let ids = gathered.top_rows.finish();
        let ids = ids.get(page.offset..).unwrap_or_default();
        let last = (ids.len() > page.limit).then(|| ids[page.limit - 1]).map(RowId::number);
        Ok(Found {
            total: gathered.total,
            tables,
            rows: values(&views, &ids[..ids.len().min(page.limit)], &page.select)?,
            last,
        })
    }

    pub(in crate::engine) fn sorted(&self, scan: &Scan, count: usize) -> Result<Vec<RowId>> {
        let views = self.views(scan);
        Ok(Work { scan, views: &views, planned: &[], after: None, rows_wanted: count }.gather_all()?.top_rows.finish())
    }

    pub(in crate::engine) fn values(&self, ids: &[RowId], fields: &[Field]) -> Result<Vec<Vec<Value>>> {
        values(&self.segments.iter().map(|part| SegmentView::new(part, None)).collect::<Vec<_>>(), ids, fields)
    }
}

/// The sort values of a cursor's row, which a grant may have stopped matching since.
fn cursor_cells<'a>(views: &'a [SegmentView], scan: &Scan, position: u64) -> Result<Vec<Cell<'a>>> {
    let row = position as u16;
    let Some(view) = views.get((position >> 16) as usize).filter(|view| usize::from(row) < view.rows()) else {
        bail!(InvalidCursor, "the cursor does not belong to this query");
    };
    let mut selected = Mask::none(view.rows());
    selected.insert(row.into());
    Ok(top_rows::cells(&top_rows::sort_keys(view, &scan.page, &selected.into())?, row))
}

fn values(views: &[SegmentView], ids: &[RowId], fields: &[Field]) -> Result<Vec<Vec<Value>>> {
    let mut columns = vec![Vec::new(); views.len()];
    let row = |id: &RowId| {
        let (view, columns) = (&views[id.chunk as usize], &mut columns[id.chunk as usize]);
        if columns.is_empty() {
            *columns = fields
                .iter()
                .map(|field| view.has(field).then(|| view.column(field)).transpose())
                .collect::<Result<_>>()?;
        }
        Ok(columns.iter().map(|column| column.map_or(Value::Null, |column| column.value(id.row.into()))).collect())
    };
    ids.iter().map(row).collect()
}
