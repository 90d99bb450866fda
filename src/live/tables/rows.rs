//! The groups of a table while their figures are worked out.

use std::cmp::Ordering;
use std::ops::Range;

use super::spec::{Key, Part, TableSpec};
use crate::model::decimal::{Decimal, MAX_COMPUTED};
use crate::model::expression::Fault;
use crate::model::query::Function;
use crate::model::{Budget, Result, Value};

#[derive(Clone)]
pub(super) struct Row {
    /// The keys, and then the figures once they are known.
    pub shown: Vec<Value>,
    /// One for each of the table's.
    pub parts: Vec<Value>,
    /// What the keys sort as, where one has an order of its own. Otherwise empty.
    ranks: Vec<Value>,
}

impl Row {
    /// A group with no rows.
    pub(super) fn new(spec: &TableSpec, keys: Vec<Value>) -> Self {
        let mut ranks = Vec::new();
        if spec.keys.iter().any(|key| key.order.is_some()) {
            let rank = |(key, value): (&Key, &Value)| {
                key.order.as_ref().map_or_else(|| value.clone(), |order| order.rank(value))
            };
            ranks = spec.keys.iter().zip(&keys).map(rank).collect();
        }
        Self { shown: keys, parts: spec.parts.iter().map(Part::of_no_rows).collect(), ranks }
    }

    /// From a tally's row, which has the keys and then these parts.
    pub(super) fn tallied(spec: &TableSpec, mut tallied: Vec<Value>, parts: &[usize]) -> Result<Self> {
        let values = tallied.split_off(spec.keys.len());
        let mut row = Self::new(spec, tallied);
        row.set_parts(parts, values)?;
        Ok(row)
    }

    pub(super) fn set_parts(&mut self, parts: &[usize], values: impl IntoIterator<Item = Value>) -> Result<()> {
        for (part, value) in parts.iter().zip(values) {
            self.parts[*part] = within_range(value)?;
        }
        Ok(())
    }

    /// By the given columns in turn. Nulls come last.
    pub(super) fn order(&self, other: &Self, columns: impl IntoIterator<Item = (usize, bool)>) -> Ordering {
        let mut orders =
            columns.into_iter().map(|(column, descends)| self.sortable(column).order(other.sortable(column), descends));
        orders.find(|order| order.is_ne()).unwrap_or(Ordering::Equal)
    }

    fn sortable(&self, column: usize) -> &Value {
        self.ranks.get(column).unwrap_or_else(|| &self.shown[column])
    }

    /// About what one takes, apart from the texts that its tally has reserved.
    pub(super) fn bytes(spec: &TableSpec) -> usize {
        size_of::<Self>() + (2 * spec.keys.len() + spec.parts.len() + spec.figures.len()) * size_of::<Value>()
    }
}

/// These columns, ascending.
pub(super) fn rising(columns: Range<usize>) -> impl Iterator<Item = (usize, bool)> {
    columns.map(|column| (column, false))
}

/// A stable sort that stops with the budget: short runs are sorted first, and then merged.
pub(super) fn sort<T>(rows: &mut [T], budget: &Budget, order: impl Fn(&T, &T) -> Ordering) -> Result<()> {
    let mut run = 1 << 14;
    loop {
        for part in rows.chunks_mut(run) {
            budget.check()?;
            part.sort_by(&order);
        }
        if run >= rows.len() {
            return Ok(());
        }
        run *= 2;
    }
}

pub(super) fn within_range(value: Value) -> Result<Value> {
    match value {
        Value::Number(number) if number.units.unsigned_abs() > MAX_COMPUTED.unsigned_abs() => {
            Err(Fault::TooLarge.error())
        }
        value => Ok(value),
    }
}

/// A joinable part over the rows of two groups.
pub(super) fn joined(part: &Part, one: &Value, other: &Value) -> Result<Value> {
    if one.is_null() || other.is_null() {
        return Ok(if one.is_null() { other } else { one }.clone());
    }
    match (part.metric.function, one, other) {
        (Function::Min, ..) => Ok(if one.order(other, false).is_le() { one } else { other }.clone()),
        (Function::Max, ..) => Ok(if one.order(other, false).is_ge() { one } else { other }.clone()),
        (_, Value::Number(one), Value::Number(other)) => {
            within_range(Value::Number(Decimal { units: one.units.saturating_add(other.units), scale: one.scale }))
        }
        (_, Value::Float(one), Value::Float(other)) => Ok(Value::Float(one + other)),
        _ => unreachable!("the sums of one part have one type"),
    }
}
