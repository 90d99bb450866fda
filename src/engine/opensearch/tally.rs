//! Turns a tally into passes over the rows, and their totals into sorted rows.
//!
//! `distinct`, `median` and `per` need each value once. They get it from a pass that also groups by the value,
//! so one grouping routine serves every metric.

use std::cmp::Ordering;

use super::totals::{Keep, Measure, Total, Totals};
use crate::engine::figures;
use crate::engine::sorting::keep_first;
use crate::model::decimal::Decimal;
use crate::model::query::Function;
use crate::model::scan::{Field, Metric, Predicate, Table, Tally};
use crate::model::{AttributeType, Budget, Cell, Result, Value};

/// One grouping of the selected rows.
pub(super) struct Pass<'q> {
    pub by: Vec<&'q Field>,
    pub measures: Vec<Measure<'q>>,
    /// Narrows the selection for this pass.
    pub filter: Option<&'q Predicate>,
}

/// Where a metric's figures come from.
enum Source {
    /// The first pass's count of rows.
    Rows,
    /// A measure of the first pass.
    Measure(usize),
    /// A pass of its own.
    Pass(usize),
}

pub(super) struct TallyPlan<'q> {
    pub tally: &'q Tally,
    /// The first groups by the tally's own fields. Each of the others serves one metric.
    pub passes: Vec<Pass<'q>>,
    /// By metric.
    sources: Vec<Source>,
}

fn keep_for(function: Function) -> Keep {
    match function {
        Function::Sum | Function::Avg => Keep::Sum,
        Function::Min => Keep::Min,
        Function::Max => Keep::Max,
        Function::Count | Function::Distinct | Function::Median => Keep::Count,
    }
}

impl<'q> TallyPlan<'q> {
    pub(super) fn new(tally: &'q Tally) -> Self {
        let first_pass = Pass { by: tally.by.iter().collect(), measures: Vec::new(), filter: None };
        let mut plan = Self { tally, passes: vec![first_pass], sources: Vec::new() };
        for metric in &tally.metrics {
            let needs_each_value =
                matches!(metric.function, Function::Distinct | Function::Median) || !metric.per.is_empty();
            let source = if needs_each_value {
                plan.add_pass(metric)
            } else if metric.field.is_none() && metric.filter.is_none() {
                Source::Rows
            } else {
                plan.add_measure(metric)
            };
            plan.sources.push(source);
        }
        plan
    }

    fn add_pass(&mut self, metric: &'q Metric) -> Source {
        let mut by: Vec<&Field> = self.tally.by.iter().collect();
        if metric.function != Function::Distinct {
            by.extend(&metric.per);
        }
        if let Some(field) = &metric.field {
            by.push(field);
        }
        self.passes.push(Pass { by, measures: Vec::new(), filter: metric.filter.as_ref() });
        Source::Pass(self.passes.len() - 1)
    }

    fn add_measure(&mut self, metric: &'q Metric) -> Source {
        let wanted =
            Measure { field: metric.field.as_ref(), filter: metric.filter.as_ref(), keep: keep_for(metric.function) };
        let measures = &mut self.passes[0].measures;
        if let Some(position) = measures.iter().position(|known| serves(known, &wanted)) {
            return Source::Measure(position);
        }
        measures.push(wanted);
        Source::Measure(measures.len() - 1)
    }

    pub(super) fn empty_totals<'a>(&self) -> Vec<Totals<'a>> {
        self.passes.iter().map(|pass| Totals::new(pass.by.len(), pass.measures.len())).collect()
    }

    /// `totals` has one entry for each pass.
    pub(super) fn finish(&self, mut totals: Vec<Totals>, budget: &Budget) -> Result<Table> {
        let tally = self.tally;
        let later_passes = totals.split_off(1);
        let groups = &mut totals[0];
        // Plain metrics have one row, even if no row matched.
        if tally.by.is_empty() {
            groups.group(&[]);
        }
        let mut figures = Vec::new();
        for (metric, source) in tally.metrics.iter().zip(&self.sources) {
            budget.check()?;
            figures.push(match *source {
                Source::Rows => groups.rows.iter().map(|rows| Value::integer(*rows)).collect(),
                Source::Measure(measure) => {
                    groups.by_measure[measure].iter().map(|total| figure(metric, total)).collect()
                }
                Source::Pass(pass) => {
                    figures_from_pass(metric, &later_passes[pass - 1], groups, tally.by.len(), budget)?
                }
            });
        }
        GroupRows { tally, groups, figures }.into_table(budget)
    }
}

/// Whether the totals of `known` also give `wanted`. A sum counts its values too. Filters are never compared.
fn serves(known: &Measure, wanted: &Measure) -> bool {
    let keeps_enough = known.keep == wanted.keep || (known.keep == Keep::Sum && wanted.keep == Keep::Count);
    let is_same_field = known.field.map(|field| &field.id) == wanted.field.map(|field| &field.id);
    keeps_enough && is_same_field && known.filter.is_none() && wanted.filter.is_none()
}

/// A tally's groups with their figures, before they are filtered, sorted and cut.
struct GroupRows<'a> {
    tally: &'a Tally,
    groups: &'a Totals<'a>,
    /// By metric, then by group.
    figures: Vec<Vec<Value>>,
}

impl GroupRows<'_> {
    fn into_table(self, budget: &Budget) -> Result<Table> {
        let Tally { offset, limit, .. } = *self.tally;
        let mut listed = Vec::new();
        for group in 0..self.groups.len() {
            budget.check_at_step(group)?;
            if self.is_listed(group, budget)? {
                listed.push(group);
            }
        }
        let total = listed.len();
        keep_first(&mut listed, offset.saturating_add(limit), budget, |a, b| self.order(*a, *b))?;
        let mut rows = Vec::new();
        for (step, group) in listed.into_iter().skip(offset).enumerate() {
            budget.check_at_step(step)?;
            rows.push(self.row(group));
        }
        Ok(Table { total, rows })
    }

    /// The group's keys, then its figures.
    fn row(&self, group: usize) -> Vec<Value> {
        (0..self.tally.by.len() + self.figures.len()).map(|position| self.value(group, position)).collect()
    }

    fn value(&self, group: usize, position: usize) -> Value {
        match self.tally.by.get(position) {
            Some(field) => Value::from_cell(field.kind, self.groups.key(group)[position]),
            None => self.figures[position - self.tally.by.len()][group].clone(),
        }
    }

    fn is_listed(&self, group: usize, budget: &Budget) -> Result<bool> {
        if self.tally.skip_null && self.groups.key(group)[0] == Cell::Null {
            return Ok(false);
        }
        match &self.tally.having {
            Some(having) => having.holds(&|position| self.value(group, position), budget),
            None => Ok(true),
        }
    }

    #[inline]
    fn order(&self, a: usize, b: usize) -> Ordering {
        let key_width = self.tally.by.len();
        for &(position, descending) in &self.tally.order {
            let order = if position < key_width {
                self.groups.key(a)[position].order(self.groups.key(b)[position], descending)
            } else {
                let by_group = &self.figures[position - key_width];
                by_group[a].order(&by_group[b], descending)
            };
            if order.is_ne() {
                return order;
            }
        }
        self.groups.key(a).cmp(self.groups.key(b))
    }
}

fn figure(metric: &Metric, total: &Total) -> Value {
    let kind = metric.field.as_ref().map_or(AttributeType::Integer, |field| field.kind);
    match metric.function {
        Function::Count | Function::Distinct => Value::integer(total.count),
        Function::Min | Function::Max => Value::from_cell(kind, total.extreme),
        // A group that has values gets its median from them afterwards.
        Function::Median => Value::Null,
        Function::Avg | Function::Sum if total.count == 0 => Value::Null,
        Function::Avg if kind == AttributeType::Float => Value::Float(total.float_sum.total() / total.count as f64),
        Function::Avg => Value::Float(figures::average(total.sum, total.count, kind)),
        Function::Sum if kind == AttributeType::Float => Value::Float(total.float_sum.total()),
        Function::Sum => Value::Number(Decimal { units: total.sum, scale: kind.scale() }),
    }
}

/// A value, and how often it counts in a group's median. They sort by group, then by value.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct WeightedValue {
    group: usize,
    value: i64,
    weight: u64,
}

/// A metric's figure for each of `groups`, from its own pass. There a key has the group's `key_width` cells, then
/// those of `per`, then the value.
fn figures_from_pass<'a>(
    metric: &Metric,
    pass: &Totals<'a>,
    groups: &mut Totals<'a>,
    key_width: usize,
    budget: &Budget,
) -> Result<Vec<Value>> {
    let kind = metric.field.as_ref().map_or(AttributeType::Integer, |field| field.kind);
    let mut totals = vec![Total::EMPTY; groups.len()];
    let mut weighted = Vec::new();
    for entry in 0..pass.len() {
        budget.check_at_step(entry)?;
        let key = pass.key(entry);
        // With no field, each combination of `per` counts once.
        let cell = if metric.field.is_some() { key[key.len() - 1] } else { Cell::Number(0) };
        let group = groups.group(&key[..key_width]);
        match cell {
            Cell::Null => {}
            Cell::Number(value) if metric.function == Function::Median => {
                let weight = if metric.per.is_empty() { pass.rows[entry] } else { 1 };
                weighted.push(WeightedValue { group, value, weight });
            }
            _ => totals[group].add(cell, kind, keep_for(metric.function)),
        }
    }
    let mut figures: Vec<Value> = totals.iter().map(|total| figure(metric, total)).collect();
    weighted.sort_unstable();
    for values in weighted.chunk_by(|a, b| a.group == b.group) {
        figures[values[0].group] = median(values, kind);
    }
    Ok(figures)
}

/// The value at a position from 0, if each of the sorted values were repeated as often as it weighs.
fn value_at(values: &[WeightedValue], position: u64) -> i64 {
    let mut passed = 0;
    for weighted in values {
        passed += weighted.weight;
        if passed > position {
            return weighted.value;
        }
    }
    unreachable!("the position is below the sum of the weights")
}

/// The middle of sorted values, or exactly half-way between the two middles.
fn median(values: &[WeightedValue], kind: AttributeType) -> Value {
    let count: u64 = values.iter().map(|weighted| weighted.weight).sum();
    let low = value_at(values, (count - 1) / 2);
    let high = value_at(values, count / 2);
    figures::median_value(kind, figures::median_rank(kind, low, high))
}

#[cfg(test)]
mod tests {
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
}
