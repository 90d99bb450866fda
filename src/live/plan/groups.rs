//! Plans one of a query's groups.

use super::selection::Selection;
use super::syntax::{SortKey, at_most};
use super::{group_keys, metrics};
use crate::live::answer::Column;
use crate::live::names::Names;
use crate::live::tables::TableSpec;
use crate::model::calendar::Calendar;
use crate::model::filter::Condition;
use crate::model::query::{Filter, Group};
use crate::model::scan::Place;
use crate::model::{Budget, Collation, Form, Having, Result, Under, Value, ValueTest, find_name, limits, suggest};

const DEFAULT_ROWS: usize = 1_000;

pub(super) fn plan(
    name: &str,
    group: &Group,
    names: &Names,
    selection: &Selection,
    collation: Option<&Collation>,
) -> Result<TableSpec> {
    let sort = group.sort.as_deref().unwrap_or_default();
    at_most(group.by.len().max(sort.len()), limits::LIST_ITEMS, "the length of `by` or `sort`")?;
    let place = Place { name: format!("group `{name}`"), path: vec!["groups".into(), name.into()] };
    let mut spec = TableSpec { place, others: group.others, ..TableSpec::default() };
    for (position, form) in group.by.iter().enumerate() {
        spec.keys.push(group_keys::plan(form, names, collation).under(position).under("by")?);
    }
    let count_only = [Form::Short("count".to_owned())];
    metrics::plan(group.metrics.as_deref().unwrap_or(&count_only), &mut spec, names, selection).under("metrics")?;
    let columns = spec.columns();
    check_names_differ(&columns)?;

    for (position, form) in sort.iter().enumerate() {
        let key = SortKey::parse(form, |name| find_column(name, &columns).is_some());
        let column = require_column(key.name, &columns).under(position).under("sort")?;
        spec.listing.order.push((column, key.descending));
    }
    spec.listing.offset = group.offset.unwrap_or(0);
    let limit = group.limit.unwrap_or(DEFAULT_ROWS);
    spec.listing.limit = at_most(limit, limits::LISTED_GROUPS, "its `limit`").under("limit")?;
    if let Some(having) = &group.having {
        spec.listing.having = Some(plan_having(having, &spec, names).under("having")?);
    }
    Ok(spec)
}

fn check_names_differ(columns: &[Column]) -> Result<()> {
    for (position, column) in columns.iter().enumerate() {
        if columns[..position].iter().any(|earlier| earlier.name == column.name) {
            bail!(InvalidQuery, "two of its columns are named `{}`; give one another name with `as`", column.name);
        }
    }
    Ok(())
}

fn find_column(name: &str, columns: &[Column]) -> Option<usize> {
    find_name(name, columns.iter().map(|column| column.name.as_str()))
}

fn require_column(name: &str, columns: &[Column]) -> Result<usize> {
    find_column(name, columns).ok_or_else(|| {
        let hint = suggest(name, columns.iter().map(|column| column.name.as_str()));
        fault!(UnknownAttribute, "`{name}` is not among its `by` and `metrics`{hint}")
    })
}

fn plan_having(having: &Filter, spec: &TableSpec, names: &Names) -> Result<Having> {
    let groups = Groups { spec, columns: spec.columns(), calendar: names.calendar(), budget: names.context.budget };
    groups.having(&Condition::parse_in_request(having)?)
}

/// What `having` is about.
struct Groups<'a> {
    spec: &'a TableSpec,
    columns: Vec<Column>,
    calendar: Calendar<'a>,
    budget: &'a Budget,
}

impl Groups<'_> {
    fn having(&self, condition: &Condition) -> Result<Having> {
        let each = |operands: &[Condition]| operands.iter().map(|operand| self.having(operand)).collect::<Result<_>>();
        match condition {
            Condition::All(operands) if operands.len() == 1 => self.having(&operands[0]),
            Condition::All(operands) => Ok(Having::All(each(operands)?)),
            Condition::Any(operands) => Ok(Having::Any(each(operands)?)),
            Condition::Not(inner) => Ok(Having::Not(self.having(inner)?.into())),
            Condition::Placed(step, inner) => self.having(inner).map_err(|error| error.under(step.clone())),
            Condition::Holds(_) | Condition::Has(..) => {
                bail!(
                    InvalidQuery,
                    "`having` tests the group's `by` and `metrics`; make the expression a metric, and test that"
                )
            }
            Condition::On(name, comparison) => {
                self.budget.check()?;
                let column = require_column(name, &self.columns)?;
                let kind = self.columns[column].kind;
                // The test of a filter on rows checks every value.
                comparison.test(kind, self.calendar).map_err(|error| error.at(format_args!("filter on `{name}`")))?;
                let test = comparison.value_test(kind, self.calendar)?;
                match self.spec.keys.get(column).and_then(|key| key.range_names.as_ref()) {
                    Some(names) => Ok(Having::On(column, positions_that_pass(names, &test))),
                    None => Ok(Having::On(column, test)),
                }
            }
        }
    }
}

/// A scan knows a named range only by its position.
fn positions_that_pass(names: &[String], test: &ValueTest) -> ValueTest {
    let mut positions = Vec::new();
    for (position, name) in (0..).zip(names) {
        if test.passes(&Value::Text(name.clone())) {
            positions.push((position, position));
        }
    }
    ValueTest::numbers(positions, 0)
}
