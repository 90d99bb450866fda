//! Scans that ask for one table and no page.

use crate::model::scan::{Field, Page, Predicate, Scan, Tally};
use crate::model::{Budget, limits};

pub(super) fn of_tally(predicate: Predicate, tally: Tally, budget: Budget) -> Scan {
    Scan { predicate, tallies: vec![tally], page: Page::default(), budget }
}

/// Lists the field's values other than null, up to [`limits::LISTED_KEYS`]. The table's total tells if there are more.
pub(super) fn of_distinct_values(predicate: Predicate, field: &Field, budget: Budget) -> Scan {
    let tally = Tally { by: vec![field.clone()], skip_null: true, limit: limits::LISTED_KEYS, ..Tally::default() };
    of_tally(predicate, tally, budget)
}
