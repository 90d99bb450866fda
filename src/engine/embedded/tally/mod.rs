//! Computes a tally: metrics for each combination of its keys.
//!
//! Every value becomes an ordinal that is the same in all segments (`ordinals.rs`), every key a number
//! (`numbering.rs`), and every total a place in an array (`totals.rs`). Few groups are gathered by all threads at
//! once, each from its own segments. Many groups are divided into slices by one key (`slices.rs`), and each slice is
//! gathered and cut down to its first groups (`listing.rs`) by one thread, so only a few slices are in memory at a time.

mod block;
mod by_row;
mod counters;
mod digits;
mod first_pass;
mod grouping;
mod groups;
mod listing;
mod median;
mod merged_texts;
mod numbering;
mod ordinals;
mod plan;
mod profile;
mod rank;
mod seen;
mod slices;
mod sorted_merge;
mod totals;
mod values;

pub(super) use self::by_row::by_row;
use self::digits::KeyDigits;
use self::grouping::Grouping;
use self::groups::Groups;
use self::listing::Listing;
pub(super) use self::merged_texts::MergedTexts;
use self::numbering::{BYTES_PER_HASHED_KEY, MOST_NUMBERS, Method, Numbering};
use self::plan::{Gathered, Measure, Plan};
use self::profile::Profile;
use self::slices::Workload;
use super::scanning::Scanning;
use super::selection::Selection;
use crate::model::Result;
use crate::model::scan::{Table, Tally};

/// With up to this many possible keys for each row, a place for every one is quicker than a hash table.
const PLACES_PER_ROW: u64 = 8;
/// With this many rows for each possible key, merging the threads' totals costs little beside gathering them.
const ROWS_PER_SHARED_KEY: u64 = 16;

pub(super) fn compute(scanning: &Scanning, selection: &Selection, tally: &Tally) -> Result<Table> {
    plan::check_failures(scanning, selection, tally)?;
    let plan = Plan::new(scanning, selection, tally)?;
    let add = |listing: &mut Listing, groups: &Groups| listing.add(groups, scanning.budget);
    let mut listing = Listing::default();
    for other in gather(scanning, selection, &plan, Listing::default, add)? {
        listing.merge(other);
    }
    listing.into_table(&plan, scanning.budget)
}

/// Computes the groups, a slice at a time, and adds each slice to the state of its thread.
fn gather<T: Send>(
    scanning: &Scanning,
    selection: &Selection,
    plan: &Plan,
    start: impl Fn() -> T + Sync,
    add: impl Fn(&mut T, &Groups) -> Result<()> + Sync,
) -> Result<Vec<T>> {
    let keys: Vec<&Profile> = plan.keys.iter().map(|profile| &**profile).collect();
    let layout = Layout::of(scanning, selection, plan, &keys);
    let workers = scanning.tuning.workers;
    let (slices, workers_in_slice) = match &layout.to_slice {
        Some(workload) => (slices::divide(scanning, workers, &keys, workload), workers.alone()),
        None => (vec![None], workers),
    };

    workers.at_once().fold(slices.len(), start, |state, task| {
        let slice = slices[task].as_ref();
        let keys = KeyDigits::new(slices::ordinals_within(&keys, slice));
        let method = if keys.span() > MOST_NUMBERS { Method::Hashed } else { layout.method };
        let numbering = Numbering::new(keys.radices.clone(), method);
        let rows = selection.rows / slices.len() as u64;
        let grouping = Grouping { scanning, selection, slice, rows, keys, numbering, workers: workers_in_slice };
        add(state, &Groups::compute(plan, grouping)?)
    })
}

/// How a tally's groups are kept.
struct Layout {
    method: Method,
    /// `None` where they are few enough for each thread to have them all.
    to_slice: Option<Workload>,
}

impl Layout {
    fn of(scanning: &Scanning, selection: &Selection, plan: &Plan, keys: &[&Profile]) -> Self {
        let tuning = &scanning.tuning;
        let rows = selection.rows;
        let span = KeyDigits::new(slices::ordinals_within(keys, None)).span();
        let group_bytes = size_of::<u64>() as u64 + plan.measures.iter().map(Measure::bytes).sum::<u64>();
        // Among many groups, a median keeps every value.
        let has_median = plan.measures.iter().any(|measure| measure.gathered == Gathered::Median);
        let median_bytes = if has_median { rows * median::BYTES_PER_KEPT_VALUE } else { 0 };

        if span > (rows * PLACES_PER_ROW).max(tuning.small_array) {
            let bytes = rows * 2 * (BYTES_PER_HASHED_KEY + group_bytes) + median_bytes;
            return Self { method: Method::Hashed, to_slice: Some(Workload { rows, bytes, rereadings: 12.0 }) };
        }
        let bytes = span * group_bytes;
        let fits_every_thread = bytes * tuning.workers.threads as u64 <= scanning.fair_memory();
        let is_shared =
            span <= tuning.small_array || (span * ROWS_PER_SHARED_KEY <= rows && fits_every_thread && !has_median);
        let workload = Workload { rows, bytes: bytes + median_bytes, rereadings: 1.0 };
        Self { method: Method::Direct, to_slice: (!is_shared).then_some(workload) }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use crate::engine::embedded::naive;
    use crate::engine::embedded::samples::{Random, few_cases};
    use crate::model::query::Function::{self, Avg, Count, Distinct, Max, Median, Min, Sum};
    use crate::model::scan::Page;

    fn compare_with_naive(seed: u64, functions: &[Function]) {
        let mut random = Random(seed);
        let segments = 1 + random.below(4);
        let sample = random.sample(segments, 250);
        for _ in 0..30 {
            let tallies = vec![random.tally(functions)];
            let scan = random.scan(tallies, Page::default());
            naive::assert_answers(&sample.rows, &scan, 0, &random.answer(&sample, &scan));
        }
    }

    proptest! {
        #![proptest_config(few_cases())]

        #[test]
        fn running_totals_equal_those_of_the_values(seed: u64) {
            compare_with_naive(seed, &[Count, Sum, Sum, Avg, Min, Max]);
        }

        #[test]
        fn metrics_with_a_pass_of_their_own_equal_those_of_the_values(seed: u64) {
            compare_with_naive(seed, &[Count, Distinct, Median]);
        }

        #[test]
        fn tallies_and_a_page_side_by_side_give_what_each_does_alone(seed: u64) {
            let mut random = Random(seed);
            let sample = random.sample(5, 40);
            for _ in 0..7 {
                let tallies = (0..3).map(|_| random.tally(&Function::ALL)).collect();
                let page = random.page();
                let scan = random.scan(tallies, page);
                naive::assert_answers(&sample.rows, &scan, 0, &random.answer(&sample, &scan));
            }
        }
    }
}
