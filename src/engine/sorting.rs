//! Sorts that end when their request's time does.

use std::cmp::Ordering;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};

use crate::model::{Budget, Error, Result};

/// Sorts the first `count` items and drops the rest.
pub(super) fn keep_first<T>(
    items: &mut Vec<T>,
    count: usize,
    budget: &Budget,
    order: impl Fn(&T, &T) -> Ordering,
) -> Result<()> {
    keep_first_unsorted(items, count, budget, &order)?;
    let _scratch = budget.reserve(size_of_val(&items[..]))?;
    // This sort gains from runs that are in order already.
    stoppable(|| items.sort_by(checked(budget, &order)))
}

/// Keeps the first `count` items in no order, except that if any is dropped, the last of them is at the end.
pub(super) fn keep_first_unsorted<T>(
    items: &mut Vec<T>,
    count: usize,
    budget: &Budget,
    order: impl Fn(&T, &T) -> Ordering,
) -> Result<()> {
    if (1..items.len()).contains(&count) {
        stoppable(|| _ = items.select_nth_unstable_by(count - 1, checked(budget, &order)))?;
    }
    items.truncate(count);
    Ok(())
}

/// A comparison cannot fail, so it leaves the sort by unwinding, which the standard library's sorts allow for.
fn checked<T>(budget: &Budget, order: impl Fn(&T, &T) -> Ordering) -> impl FnMut(&T, &T) -> Ordering {
    let mut comparisons = 0;
    move |a, b| {
        comparisons += 1;
        if let Err(error) = budget.check_at_step(comparisons) {
            resume_unwind(Box::new(error));
        }
        order(a, b)
    }
}

fn stoppable(sort: impl FnOnce()) -> Result<()> {
    catch_unwind(AssertUnwindSafe(sort)).map_err(|thrown| match thrown.downcast::<Error>() {
        Ok(error) => *error,
        Err(panic) => resume_unwind(panic),
    })
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::model::Code;

    #[test]
    fn a_sort_stops_when_its_client_leaves() {
        let budget = Budget::default();
        let comparisons = std::cell::Cell::new(0);
        let order = |a: &u32, b: &u32| {
            comparisons.set(comparisons.get() + 1);
            budget.abandoned.request();
            a.cmp(b)
        };
        let mut items = (0..100_000u32).map(|item| item.wrapping_mul(2_654_435_761)).collect();
        assert_eq!(keep_first(&mut items, usize::MAX, &budget, order).unwrap_err().code, Code::Cancelled);
        assert!(comparisons.get() <= 1_024);
    }

    proptest! {
        #![proptest_config(crate::model::seeded())]

        #[test]
        fn the_first_items_are_those_of_a_full_sort(mut items: Vec<u8>, count in 0..120usize) {
            let mut sorted = items.clone();
            sorted.sort_unstable();
            sorted.truncate(count);
            keep_first(&mut items, count, &Budget::default(), u8::cmp).unwrap();
            prop_assert_eq!(items, sorted);
        }
    }
}
