//! A scan that goes row by row over plain values. The tests hold the kernels to its answers.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::RangeBounds;

use crate::model::decimal::Decimal;
use crate::model::query::Function;
use crate::model::scan::{Field, Found, Metric, Predicate, Scan, Tally, Test};
use crate::model::{AttributeType, Batch, Cell, Value, float_from_bits};

fn cells<'a>(batch: &'a Batch, field: &Field, row: usize) -> Vec<Cell<'a>> {
    batch.column(&field.id).unwrap().cells(row).collect()
}

fn cell_passes(cell: Cell, test: &Test) -> bool {
    match (test, cell) {
        (Test::Present, _) => true,
        (Test::Numbers(ranges), Cell::Number(number)) => {
            ranges.iter().any(|range| (range.0..=range.1).contains(&number))
        }
        (Test::Texts(ranges), Cell::Text(text)) => ranges.iter().any(|range| range.contains(&text.to_owned())),
        (Test::Like(like), Cell::Text(text)) => like.matches(text),
        _ => unreachable!("{test:?} is not drawn for {cell:?}"),
    }
}

fn passes(batch: &Batch, predicate: &Predicate, row: usize) -> bool {
    match predicate {
        Predicate::All(operands) => operands.iter().all(|operand| passes(batch, operand, row)),
        Predicate::Any(operands) => operands.iter().any(|operand| passes(batch, operand, row)),
        Predicate::Not(inner) => !passes(batch, inner, row),
        Predicate::Related(_) => unreachable!("one batch has no related rows"),
        Predicate::Test(field, test) => cells(batch, field, row).into_iter().any(|cell| cell_passes(cell, test)),
    }
}

pub(super) fn select(batch: &Batch, predicate: &Predicate) -> Vec<usize> {
    (0..batch.rows).filter(|row| passes(batch, predicate, *row)).collect()
}

/// The rows of each key. A row with several values is in a group for each.
pub(super) fn groups<'a>(batch: &'a Batch, by: &[Field], rows: &[usize]) -> BTreeMap<Vec<Cell<'a>>, Vec<usize>> {
    let mut groups = BTreeMap::from([(Vec::new(), rows.to_vec())]);
    for field in by {
        for (key, rows) in std::mem::take(&mut groups) {
            for row in rows {
                let mut distinct = BTreeSet::from_iter(cells(batch, field, row));
                if distinct.is_empty() {
                    distinct.insert(Cell::Null);
                }
                for cell in distinct {
                    groups.entry([&key[..], &[cell]].concat()).or_default().push(row);
                }
            }
        }
    }
    groups
}

fn figure(batch: &Batch, metric: &Metric, rows: &[usize]) -> Value {
    let mut rows = rows.to_vec();
    if let Some(filter) = &metric.filter {
        rows.retain(|row| passes(batch, filter, *row));
    }
    let Some(field) = &metric.field else { return Value::integer(rows.len() as u64) };
    let mut values = Vec::new();
    for rows in groups(batch, &metric.per, &rows).into_values() {
        let all = rows.into_iter().flat_map(|row| cells(batch, field, row));
        if metric.per.is_empty() { values.extend(all) } else { values.extend(BTreeSet::from_iter(all)) }
    }
    values.sort();

    let count = values.len();
    let numbers: Vec<i64> = values.iter().filter_map(|cell| cell.number()).collect();
    let is_float = field.kind == AttributeType::Float;
    let sum = |numbers: &[i64]| numbers.iter().map(|number| i128::from(*number)).sum::<i128>();
    // The sample's floats are quarters, so their sums are exact in any order.
    let float_sum = |numbers: &[i64]| numbers.iter().fold(0.0, |sum, bits| sum + float_from_bits(*bits));
    match metric.function {
        Function::Count => Value::integer(count as u64),
        Function::Distinct => Value::integer(BTreeSet::from_iter(values).len() as u64),
        _ if count == 0 => Value::Null,
        Function::Min => Value::from_cell(field.kind, values[0]),
        Function::Max => Value::from_cell(field.kind, values[count - 1]),
        Function::Sum if is_float => Value::Float(float_sum(&numbers)),
        Function::Sum => Value::integer(sum(&numbers)),
        Function::Avg if is_float => Value::Float(float_sum(&numbers) / count as f64),
        Function::Avg => Value::Float(sum(&numbers) as f64 / count as f64),
        Function::Median => {
            let middles = [numbers[(count - 1) / 2], numbers[count / 2]];
            if is_float {
                Value::Float(float_sum(&middles) / 2.0)
            } else if sum(&middles) % 2 == 0 {
                Value::integer(sum(&middles) / 2)
            } else {
                Value::Number(Decimal { units: sum(&middles) * 5, scale: 1 })
            }
        }
    }
}

/// Every row of a tally, in its order.
fn table(batch: &Batch, tally: &Tally, predicate: &Predicate) -> Vec<Vec<Value>> {
    let selected = select(batch, tally.predicate.as_ref().unwrap_or(predicate));
    let mut table = Vec::new();
    for (key, rows) in groups(batch, &tally.by, &selected) {
        if tally.skip_null && key[0] == Cell::Null {
            continue;
        }
        let keys = tally.by.iter().zip(key).map(|(field, cell)| Value::from_cell(field.kind, cell));
        let figures = tally.metrics.iter().map(|metric| figure(batch, metric, &rows));
        table.push(keys.chain(figures).collect::<Vec<_>>());
    }
    // Stable sorts, from the last key to the first.
    for &(position, descending) in tally.order.iter().rev() {
        table.sort_by(|a, b| a[position].order(&b[position], descending));
    }
    table
}

/// Asserts that `found` answers the scan. The scan's cursor, if any, must stand after `rows_before` rows.
pub(super) fn assert_answers(batch: &Batch, scan: &Scan, rows_before: usize, found: &Found) {
    let mut rows = select(batch, &scan.predicate);
    assert_eq!(found.total, rows.len() as u64, "{:?}", scan.predicate);

    assert_eq!(found.tables.len(), scan.tallies.len());
    for (tally, found) in scan.tallies.iter().zip(&found.tables) {
        let all = table(batch, tally, &scan.predicate);
        let listed: Vec<_> = all.iter().skip(tally.offset).take(tally.limit).collect();
        assert_eq!(found.total, all.len(), "by {:?}", tally.by);
        assert_eq!(format!("{:?}", found.rows), format!("{listed:?}"), "{:?} by {:?}", tally.metrics, tally.by);
    }

    let page = &scan.page;
    for (field, descending) in page.sort.iter().rev() {
        let column = batch.column(&field.id).unwrap();
        rows.sort_by(|a, b| column.cell(*a).order(column.cell(*b), *descending));
    }
    let start = rows_before + page.offset;
    let mut shown: Vec<Vec<Value>> = Vec::new();
    for row in rows.iter().skip(start).take(page.limit) {
        shown.push(page.select.iter().map(|field| batch.value(&field.id, *row)).collect());
    }
    assert_eq!(format!("{:?}", found.rows), format!("{shown:?}"), "sorted by {:?}", page.sort);
    assert_eq!(found.last.is_some(), page.limit > 0 && rows.len() > start + page.limit);
}
