//! Turns a tally into passes over the rows, and their totals into sorted rows.
//!
//! `distinct`, `median` and `per` need each value once. They get it from a pass that also groups by the value,
//! so one grouping routine serves every metric.

use std::cmp::Ordering;

use super::totals::{Keep, Measure, Total, Totals};
use crate::model::decimal::{self, Decimal};
use crate::model::query::Function;
use crate::model::scan::{Field, Metric, Predicate, Table, Tally};
use crate::model::{AttributeType, Cell, Value, float_from_bits};

/// One grouping of the selected rows.
pub(super) struct Pass<'q> {
    pub by: Vec<&'q Field>,
    pub measures: Vec<Measure<'q>>,
    /// Narrows the selection for this pass.
    pub filter: Option<&'q Predicate>,
}

enum Source {
    Rows,
    /// A measure of the first pass.
    Measure(usize),
    /// A pass of its own.
    Pass(usize),
}

pub(super) struct TallyPlan<'q> {
    pub tally: &'q Tally,
    pub passes: Vec<Pass<'q>>,
    sources: Vec<Source>,
}

fn keep(function: Function) -> Keep {
    match function {
        Function::Sum | Function::Avg => Keep::Sum,
        Function::Min => Keep::Min,
        Function::Max => Keep::Max,
        Function::Count | Function::Distinct | Function::Median => Keep::Count,
    }
}

impl<'q> TallyPlan<'q> {
    pub(super) fn new(tally: &'q Tally) -> Self {
        let mut passes = vec![Pass { by: tally.by.iter().collect(), measures: Vec::new(), filter: None }];
        let mut source = |metric: &'q Metric| {
            let (field, filter) = (metric.field.as_ref(), metric.filter.as_ref());
            if matches!(metric.function, Function::Distinct | Function::Median) || !metric.per.is_empty() {
                let per = if metric.function == Function::Distinct { &[][..] } else { &metric.per };
                passes.push(Pass {
                    by: tally.by.iter().chain(per).chain(field).collect(),
                    measures: Vec::new(),
                    filter,
                });
                return Source::Pass(passes.len() - 1);
            }
            if field.is_none() && filter.is_none() {
                return Source::Rows;
            }
            let (measures, keep) = (&mut passes[0].measures, keep(metric.function));
            let serves = |known: &Measure| {
                (known.keep == keep || (keep, known.keep) == (Keep::Count, Keep::Sum))
                    && known.filter.or(filter).is_none()
                    && known.field.map(|field| &field.id) == field.map(|field| &field.id)
            };
            Source::Measure(measures.iter().position(serves).unwrap_or_else(|| {
                measures.push(Measure { field, filter, keep });
                measures.len() - 1
            }))
        };
        let sources = tally.metrics.iter().map(&mut source).collect();
        Self { tally, passes, sources }
    }

    pub(super) fn empty_totals<'a>(&self) -> Vec<Totals<'a>> {
        self.passes.iter().map(|pass| Totals::new(pass.by.len(), pass.measures.len())).collect()
    }

    /// `totals` has one entry for each pass.
    pub(super) fn finish(&self, mut totals: Vec<Totals>) -> Table {
        let (tally, width) = (self.tally, self.tally.by.len());
        let deeper = totals.split_off(1);
        let groups = &mut totals[0];
        if width == 0 {
            groups.group(&[]);
        }
        let mut figures = Vec::new();
        for (metric, source) in tally.metrics.iter().zip(&self.sources) {
            figures.push(match source {
                Source::Rows => groups.rows.iter().map(|rows| Value::integer(*rows)).collect(),
                Source::Measure(at) => groups.by_measure[*at].iter().map(|total| figure(metric, total)).collect(),
                Source::Pass(at) => fold(metric, &deeper[at - 1], groups, width),
            });
        }
        let row = |group: usize| -> Vec<Value> {
            let keys = groups.key(group).iter().zip(&tally.by).map(|(cell, field)| Value::from_cell(field.kind, *cell));
            keys.chain(figures.iter().map(|values: &Vec<Value>| values[group].clone())).collect()
        };
        let mut listed: Vec<usize> = (0..groups.len())
            .filter(|group| !(tally.skip_null && groups.key(*group)[0] == Cell::Null))
            .filter(|group| tally.having.as_ref().is_none_or(|having| having(&row(*group))))
            .collect();
        let order = |a: &usize, b: &usize| {
            let by = |(at, descending): &(usize, bool)| match at.checked_sub(width) {
                None => groups.key(*a)[*at].order(groups.key(*b)[*at], *descending),
                Some(metric) => figures[metric][*a].order(&figures[metric][*b], *descending),
            };
            tally.order.iter().map(by).find(|order| order.is_ne()).unwrap_or_else(|| groups.key(*a).cmp(groups.key(*b)))
        };
        let total = listed.len();
        keep_first(&mut listed, tally.offset.saturating_add(tally.limit), order);
        Table { total, rows: listed.into_iter().skip(tally.offset).map(row).collect() }
    }
}

/// Sorts the first `count` items and drops the rest.
pub(super) fn keep_first<T>(items: &mut Vec<T>, count: usize, order: impl Fn(&T, &T) -> Ordering) {
    if count < items.len() {
        items.select_nth_unstable_by(count, &order);
        items.truncate(count);
    }
    items.sort_by(order);
}

fn figure(metric: &Metric, total: &Total) -> Value {
    let kind = metric.field.as_ref().map_or(AttributeType::Integer, |field| field.kind);
    match metric.function {
        Function::Count | Function::Distinct => Value::integer(total.count),
        Function::Min | Function::Max => Value::from_cell(kind, total.extreme),
        _ if total.count == 0 => Value::Null,
        Function::Avg if kind == AttributeType::Float => Value::Float(total.float_sum() / total.count as f64),
        Function::Avg => Value::Float(total.sum as f64 / (total.count as f64 * decimal::power(kind.scale()) as f64)),
        _ if kind == AttributeType::Float => Value::Float(total.float_sum()),
        _ => Value::Number(Decimal { units: total.sum, scale: kind.scale() }),
    }
}

/// A metric for each of `groups`, from a pass whose keys go on with `per` and the value.
fn fold<'a>(metric: &Metric, deep: &Totals<'a>, groups: &mut Totals<'a>, width: usize) -> Vec<Value> {
    let kind = metric.field.as_ref().map_or(AttributeType::Integer, |field| field.kind);
    let (mut totals, mut weighted) = (vec![Total::EMPTY; groups.len()], Vec::new());
    for entry in 0..deep.len() {
        let key = deep.key(entry);
        let value = if metric.field.is_some() { key[key.len() - 1] } else { Cell::Number(0) };
        let group = groups.group(&key[..width]);
        match value {
            Cell::Null => {}
            Cell::Number(number) if metric.function == Function::Median => {
                let weight = if metric.per.is_empty() { deep.rows[entry] } else { 1 };
                weighted.push((group, number, weight));
            }
            _ => totals[group].add(value, kind, keep(metric.function)),
        }
    }
    let mut figures: Vec<Value> = totals.iter().map(|total| figure(metric, total)).collect();
    weighted.sort_unstable();
    for values in weighted.chunk_by(|a, b| a.0 == b.0) {
        figures[values[0].0] = median(values, kind);
    }
    figures
}

/// The middle of sorted `(group, value, weight)`s, or exactly half-way between the two middles.
fn median(values: &[(usize, i64, u64)], kind: AttributeType) -> Value {
    let count: u64 = values.iter().map(|(_, _, weight)| weight).sum();
    let [low, high] = [(count - 1) / 2, count / 2].map(|rank| {
        let mut passed = 0;
        let reached = values.iter().find(|(_, _, weight)| {
            passed += weight;
            passed > rank
        });
        reached.map_or(0, |(_, value, _)| *value)
    });
    let both = i128::from(low) + i128::from(high);
    match kind {
        AttributeType::Float => Value::Float(float_from_bits(low).midpoint(float_from_bits(high))),
        _ if both % 2 != 0 && kind.is_exact_number() => {
            Value::Number(Decimal { units: both * 5, scale: kind.scale() + 1 })
        }
        _ => Value::from_cell(kind, Cell::Number(both.div_euclid(2) as i64)),
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn metrics_share_a_measure_where_they_can() {
        let field = Field::stored("a", AttributeType::Integer);
        let of = |function| Metric { function, field: Some(field.clone()), ..Metric::COUNT };
        let filtered = Metric { filter: Some(Predicate::NEVER), ..of(Function::Sum) };
        // The metrics, then the measures of the first pass and the number of passes.
        for (metrics, expected) in [
            (vec![Metric::COUNT], (0, 1)),
            (vec![of(Function::Sum), of(Function::Avg), of(Function::Count)], (1, 1)),
            (vec![of(Function::Count), of(Function::Sum)], (2, 1)),
            (vec![of(Function::Min), of(Function::Max)], (2, 1)),
            (vec![filtered.clone(), of(Function::Sum), filtered], (3, 1)),
            (vec![of(Function::Distinct), of(Function::Median)], (0, 3)),
        ] {
            let tally = Tally { metrics, ..Tally::default() };
            let plan = TallyPlan::new(&tally);
            assert_eq!((plan.passes[0].measures.len(), plan.passes.len()), expected, "{:?}", tally.metrics);
        }
    }

    proptest! {
        #![proptest_config(crate::model::seeded())]

        #[test]
        fn the_first_items_are_those_of_a_full_sort(mut items: Vec<u8>, count in 0..120usize) {
            let mut sorted = items.clone();
            sorted.sort_unstable();
            sorted.truncate(count);
            keep_first(&mut items, count, u8::cmp);
            prop_assert_eq!(items, sorted);
        }
    }
}
