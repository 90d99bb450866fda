//! Running totals. The last key gives the *steps*, and each combination of the others is a *series*.

use super::recount::{Source, key_among};
use super::rows::{self, Row};
use super::spec::{Over, TableSpec};
use crate::model::{Result, Value, limits};

/// Gives every series a row at every step, with its running parts.
pub(super) fn add(spec: &TableSpec, rows: Vec<Row>, source: &Source) -> Result<Vec<Row>> {
    let steps = steps_of(spec, &rows, source)?;
    let mut rows = at_every_step(spec, rows, &steps, source)?;
    if rows.is_empty() {
        return Ok(rows);
    }
    let added = spec.parts_where(|part| part.over == Over::Running && spec.adds_up(part));
    for series in rows.chunks_mut(steps.len()) {
        for step in 1..series.len() {
            source.budget.check_at_step(step)?;
            for &part in &added {
                let (before, own) = (&series[step - 1].parts[part], &series[step].parts[part]);
                series[step].parts[part] = rows::joined(&spec.parts[part], before, own)?;
            }
        }
    }
    recount(spec, &mut rows, &steps, source)?;
    Ok(rows)
}

/// The values of the last key, in its order.
fn steps_of(spec: &TableSpec, rows: &[Row], source: &Source) -> Result<Vec<Value>> {
    let last = spec.keys.len() - 1;
    let _memory = source.budget.reserve(size_of_val(rows))?;
    let by_step = |one: &&Row, other: &&Row| one.order(other, [(last, false)]);
    let mut steps: Vec<&Row> = rows.iter().collect();
    rows::sort(&mut steps, source.budget, by_step)?;
    steps.dedup_by(|one, other| by_step(one, other).is_eq());
    Ok(steps.into_iter().map(|row| row.shown[last].clone()).collect())
}

/// Sorted by series, and each series by step.
fn at_every_step(spec: &TableSpec, mut rows: Vec<Row>, steps: &[Value], source: &Source) -> Result<Vec<Row>> {
    let last = spec.keys.len() - 1;
    rows::sort(&mut rows, source.budget, |one, other| one.order(other, rows::rising(0..last + 1)))?;
    let series = rows.chunk_by(|one, other| one.order(other, rows::rising(0..last)).is_eq()).count();
    if series * steps.len() > limits::GROUPS {
        bail!(LimitExceeded, "{series} series of {} steps are past the limit of {} rows", steps.len(), limits::GROUPS);
    }
    let mut filled = Vec::new();
    let mut rows = rows.into_iter().peekable();
    while let Some(first) = rows.peek() {
        let series = first.shown[..last].to_vec();
        let bytes = Row::bytes(spec) + Value::bytes_of_row(&series);
        source.budget.keep(source.budget.reserve(steps.len() * bytes + Value::bytes_of_row(steps))?);
        for step in steps {
            source.budget.check_at_step(filled.len())?;
            let empty = Row::new(spec, series.iter().chain([step]).cloned().collect());
            filled.push(rows.next_if(|row| row.order(&empty, rows::rising(0..last + 1)).is_eq()).unwrap_or(empty));
        }
    }
    Ok(filled)
}

/// Counts the parts that cannot be added up anew for each step.
fn recount(spec: &TableSpec, rows: &mut [Row], steps: &[Value], source: &Source) -> Result<()> {
    let parts = spec.parts_where(|part| part.over == Over::Running && !spec.adds_up(part));
    if parts.is_empty() {
        return Ok(());
    }
    if steps.len() > limits::RECOUNTED_STEPS {
        bail!(
            LimitExceeded,
            "a running `distinct`, `median` or `per` is counted anew for each step, and {} steps are past the limit of {}",
            steps.len(),
            limits::RECOUNTED_STEPS
        );
    }
    let mut by = spec.by();
    let step_key = by.pop().expect("a running total has a key");
    let steps: Vec<&Value> = steps.iter().collect();
    for step in 0..steps.len() {
        let so_far = key_among(&step_key, &steps[..=step]);
        let tallied = source.recount(spec.tally(by.clone(), &parts), source.predicate, so_far)?;
        for mut of_series in tallied.rows {
            let values = of_series.split_off(by.len());
            of_series.push(steps[step].clone());
            let wanted = Row::new(spec, of_series);
            if let Ok(position) = rows.binary_search_by(|row| row.order(&wanted, rows::rising(0..spec.keys.len()))) {
                rows[position].set_parts(&parts, values)?;
            }
        }
    }
    Ok(())
}
