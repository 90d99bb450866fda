//! Plans one of a query's groups.

use jiff::tz::TimeZone;

use super::layout::{PlannedTally, RangeNames, Section, TallyLayout};
use super::syntax::{SortKey, at_most};
use super::{group_keys, metrics};
use crate::live::answer::Column;
use crate::live::names::Names;
use crate::model::filter::Condition;
use crate::model::query::{Filter, Group};
use crate::model::scan::{Field, Place, Tally};
use crate::model::{Form, Having, Result, Under, Value, ValueTest, find_name, limits, suggest};

const DEFAULT_ROWS: usize = 1_000;

pub(super) fn plan(name: &str, group: &Group, names: &Names) -> Result<PlannedTally> {
    let sort = group.sort.as_deref().unwrap_or_default();
    at_most(group.by.len().max(sort.len()), limits::LIST_ITEMS, "the length of `by` or `sort`")?;
    let place = Place { name: format!("group `{name}`"), path: vec!["groups".into(), name.into()] };
    let mut tally = Tally { place, ..Tally::default() };
    let mut layout =
        TallyLayout { section: Section::Group(name.to_owned()), columns: Vec::new(), range_names: Vec::new() };

    for (position, form) in group.by.iter().enumerate() {
        let key = group_keys::plan(form, names).under(position).under("by")?;
        tally.by.push(key.field);
        layout.columns.push(key.column);
        if let Some(range_names) = key.range_names {
            layout.range_names.push(RangeNames { column: position, names: range_names });
        }
    }

    let count_only = [Form::Short("count".to_owned())];
    let planned = metrics::plan(group.metrics.as_deref().unwrap_or(&count_only), names).under("metrics")?;
    tally.metrics = planned.metrics;
    layout.columns.extend(planned.columns);
    check_names_differ(&layout.columns)?;

    for (position, form) in sort.iter().enumerate() {
        let key = SortKey::parse(form, |name| find_column(name, &layout.columns).is_some());
        let column = require_column(key.name, &layout.columns).under(position).under("sort")?;
        tally.order.push((column, key.descending));
    }
    tally.offset = group.offset.unwrap_or(0);
    tally.limit = at_most(group.limit.unwrap_or(DEFAULT_ROWS), limits::LISTED_GROUPS, "its `limit`").under("limit")?;
    if let Some(having) = &group.having {
        tally.having = Some(plan_having(having, &layout, &names.zone).under("having")?);
    }
    Ok(PlannedTally { tally, layout })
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

fn plan_having(having: &Filter, layout: &TallyLayout, zone: &TimeZone) -> Result<Having> {
    let condition = Condition::parse_in_request(having)?;
    // Resolving checks every name and value, as it does in a filter on rows.
    let field_named = |name: &str| {
        let column = require_column(name, &layout.columns)?;
        Ok(Field::stored(name, layout.columns[column].kind))
    };
    condition.resolve(&field_named, zone)?;
    having_of(&condition, layout, zone)
}

fn having_of(condition: &Condition, layout: &TallyLayout, zone: &TimeZone) -> Result<Having> {
    let each = |operands: &[Condition]| -> Result<Vec<Having>> {
        operands.iter().map(|operand| having_of(operand, layout, zone)).collect()
    };
    match condition {
        Condition::All(operands) if operands.len() == 1 => having_of(&operands[0], layout, zone),
        Condition::All(operands) => Ok(Having::All(each(operands)?)),
        Condition::Any(operands) => Ok(Having::Any(each(operands)?)),
        Condition::Not(inner) => Ok(Having::Not(having_of(inner, layout, zone)?.into())),
        Condition::Placed(_, inner) => having_of(inner, layout, zone),
        Condition::On(name, comparison) => {
            let column = require_column(name, &layout.columns)?;
            let test = comparison.value_test(layout.columns[column].kind, zone)?;
            match layout.range_names.iter().find(|ranges| ranges.column == column) {
                Some(ranges) => Ok(Having::On(column, positions_that_pass(&ranges.names, &test))),
                None => Ok(Having::On(column, test)),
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
