//! The metrics over the rows of the groups that `limit` cuts.

use super::recount::{Source, key_among};
use super::rows::{self, Row};
use super::spec::{Over, Part, TableSpec};
use crate::model::scan::{Field, Predicate};
use crate::model::{Result, Value, limits};

/// A row with null keys. `rest` are all the groups that are not `cut`, listed or not.
pub(super) fn row(spec: &TableSpec, cut: &[Row], rest: &[&Row], source: &Source) -> Result<Row> {
    let mut others = Row::new(spec, vec![Value::Null; spec.keys.len()]);
    let shares_rows = spec.keys.iter().any(|key| key.field.multi);
    let is_joined = |part: &Part| part.is_joinable() && !shares_rows;
    for part in spec.parts_where(|part| is_joined(part) && matches!(part.over, Over::Group | Over::Earlier(_))) {
        for (step, row) in cut.iter().enumerate() {
            source.budget.check_at_step(step)?;
            others.parts[part] = rows::joined(&spec.parts[part], &others.parts[part], &row.parts[part])?;
        }
    }
    let by = spec.by();
    let earlier = spec
        .earlier
        .iter()
        .enumerate()
        .map(|(position, earlier)| (Over::Earlier(position), &earlier.predicate, &earlier.by));
    for (over, selection, by) in [(Over::Group, source.predicate, &by)].into_iter().chain(earlier) {
        let parts = spec.parts_where(|part| part.over == over && !is_joined(part));
        if parts.is_empty() || cut.is_empty() {
            continue;
        }
        // Where each row is in one group, the shorter list says the same.
        let in_cut = if !shares_rows && rest.len() < cut.len() {
            in_groups(by, rest)?.not()
        } else {
            in_groups(by, &cut.iter().collect::<Vec<_>>())?
        };
        let mut tallied = source.recount(spec.tally(Vec::new(), &parts), selection, in_cut)?;
        others.set_parts(&parts, tallied.rows.remove(0))?;
    }
    // The groups that are cut are no step of a series.
    for part in spec.parts_over(Over::Running) {
        others.parts[part] = Value::Null;
    }
    Ok(others)
}

fn in_groups(by: &[Field], groups: &[&Row]) -> Result<Predicate> {
    if let [key] = by {
        return Ok(key_among(key, &groups.iter().map(|group| &group.shown[0]).collect::<Vec<_>>()));
    }
    if groups.len() > limits::FILTER_TESTS {
        bail!(
            LimitExceeded,
            "with several keys, `others` of `distinct`, `median` or `per` needs at most {} groups listed or cut",
            limits::FILTER_TESTS
        );
    }
    let in_group = |group: &&Row| {
        Predicate::All(by.iter().zip(&group.shown).map(|(key, value)| key_among(key, &[value])).collect())
    };
    Ok(Predicate::Any(groups.iter().map(in_group).collect()))
}
