//! A tally whose groups are the rows of another generation.

use parking_lot::Mutex;

use super::gather;
use super::groups::Groups;
use super::plan::Plan;
use super::rank::Rank;
use crate::engine::embedded::scanning::Scanning;
use crate::engine::embedded::selection::Selection;
use crate::engine::rows::RowId;
use crate::model::scan::Tally;
use crate::model::{Meter, Result, Value};

const KEY: usize = 0;
const METRIC: usize = 1;

/// The tally has one metric, and its one key is the number of a row. `rows` are those of each of the other
/// generation's segments, and `finish` gets the metric for every row of one of them. A value that is an error
/// counts as null.
pub(in crate::engine::embedded) fn by_row<T: Send>(
    scanning: &Scanning,
    selection: &Selection,
    tally: &Tally,
    rows: &[usize],
    finish: impl Fn(&[Value]) -> Result<T> + Sync,
) -> Result<Vec<T>> {
    let plan = Plan::new(scanning, selection, tally)?;
    let is_count = tally.metrics[0].function.is_count();
    let of_no_rows = if is_count { Rank(0) } else { Rank::NULL };
    let _memory = scanning.budget.reserve(rows.iter().sum::<usize>() * size_of::<Rank>())?;
    let ranks = Mutex::new(rows.iter().map(|rows| vec![of_no_rows; *rows]).collect::<Vec<_>>());
    let place = |(): &mut (), groups: &Groups| {
        let mut ranks = ranks.lock();
        for group in (0..groups.span()).filter(|group| groups.exists(*group)) {
            let key = groups.rank(group, KEY);
            if key != Rank::NULL {
                let id = RowId::from_number(key.0 as u64);
                ranks[id.chunk as usize][usize::from(id.row)] = groups.rank(group, METRIC);
            }
        }
        scanning.budget.check()
    };
    gather(scanning, selection, &plan, || (), place)?;
    let ranks = ranks.into_inner();
    scanning.tuning.workers.map(ranks.len(), |segment| {
        let mut meter = Meter::new(scanning.budget);
        let mut values = Vec::with_capacity(ranks[segment].len());
        for rank in &ranks[segment] {
            let value = rank.value(&plan, METRIC);
            meter.add(size_of::<Value>() + value.heap_bytes())?;
            values.push(value);
        }
        finish(&values)
    })
}
