//! Puts the parts of an earlier period beside those of the present one.

use super::rows::{self, Row};
use super::spec::{Over, TableSpec};
use crate::model::{Budget, Result};

/// The groups of either period, in the order of their keys. `earlier` has the parts over that period.
pub(super) fn merge(
    spec: &TableSpec,
    mut rows: Vec<Row>,
    earlier: Vec<Row>,
    over: Over,
    budget: &Budget,
) -> Result<Vec<Row>> {
    let parts = spec.parts_over(over);
    let by_keys = |one: &Row, other: &Row| one.order(other, rows::rising(0..spec.keys.len()));
    rows.extend(earlier);
    // The sort is stable, so a group's earlier row follows its present one.
    rows::sort(&mut rows, budget, by_keys)?;
    rows.dedup_by(|earlier, present| {
        let is_same_group = by_keys(earlier, present).is_eq();
        if is_same_group {
            for part in &parts {
                std::mem::swap(&mut present.parts[*part], &mut earlier.parts[*part]);
            }
        }
        is_same_group
    });
    Ok(rows)
}
