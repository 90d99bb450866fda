//! Which identifiers rows belong to, in a batch that is read and in a generation.

use std::collections::BTreeMap;

use crate::config::Definition;
use crate::engine::Generation;
use crate::load::planner::{Coverage, NewestChanges, SourcePlan};
use crate::model::scan::{Field, Metric, Predicate};
use crate::model::{AttributeType, Batch, Column, Identifier, Name, Result, Time, Value, time};
use crate::source::Typed;

/// The identifiers of a batch's rows.
pub(super) struct RowIdentifiers {
    distinct: Vec<Identifier>,
    /// For each row, its identifier's place in `distinct`.
    of_row: Vec<u32>,
}

impl RowIdentifiers {
    /// Drops the rows outside `coverage`, since a source may give more than was asked, and tells of the others.
    pub(super) fn keep_covered(
        typed: &mut Typed,
        controllers: &[Name],
        kinds: &[Option<AttributeType>],
        coverage: &Coverage,
    ) -> Self {
        let (distinct, of_row) = Identifier::of_rows(&typed.batch, controllers);
        let matcher = coverage.matcher(kinds);
        let is_covered: Vec<bool> = distinct.iter().map(|identifier| matcher.covers(identifier)).collect();
        let kept: Vec<u32> =
            (0..typed.batch.rows as u32).filter(|row| is_covered[of_row[*row as usize] as usize]).collect();
        typed.keep(&kept);
        Self { distinct, of_row: kept.iter().map(|row| of_row[*row as usize]).collect() }
    }
}

/// The batch's columns of these names that hold a date or a timestamp.
fn time_columns<'a>(batch: &'a Batch, names: &[Name]) -> Vec<&'a Column> {
    names.iter().filter_map(|name| batch.column(name)).filter(|column| column.kind.is_time()).collect()
}

/// For each row, the newest of its `changed` values up to `latest`. `instant_of_day` says which instant a date stands for.
fn newest_changes(
    batch: &Batch,
    changed: &[Name],
    latest: Time,
    instant_of_day: impl Fn(i64) -> i64,
) -> Vec<Option<Time>> {
    let mut newest = vec![None; batch.rows];
    for column in time_columns(batch, changed) {
        let instant = |number| Time(if column.kind == AttributeType::Date { instant_of_day(number) } else { number });
        for (row, newest) in newest.iter_mut().enumerate() {
            *newest = column.cell(row).number().map(instant).filter(|time| *time <= latest).max(*newest);
        }
    }
    newest
}

/// Keeps the rows with a `changed` value at or after `since`, or with none.
pub(super) fn keep_changed_since(typed: &mut Typed, changed: &[Name], since: Time) {
    let last_instant = |day: i64| (day + 1) * time::DAY - 1;
    let newest = newest_changes(&typed.batch, changed, Time(i64::MAX), last_instant);
    let is_wanted = |row: &u32| newest[*row as usize].is_none_or(|newest| newest >= since);
    typed.keep(&(0..typed.batch.rows as u32).filter(is_wanted).collect::<Vec<_>>());
}

/// What the whole rows that a load has read say about their identifiers.
#[derive(Default)]
pub(super) struct IdentifierTally {
    pub rows: BTreeMap<Identifier, u64>,
    pub newest: NewestChanges,
}

impl IdentifierTally {
    pub(super) fn rows_of(&self, identifier: &Identifier) -> u64 {
        self.rows.get(identifier).copied().unwrap_or(0)
    }

    /// `identifiers` is `None` for a load that does not go by them. `now` is the source's clock.
    pub(super) fn add(
        &mut self,
        batch: &Batch,
        changed: &[Name],
        now: Time,
        identifiers: Option<RowIdentifiers>,
    ) -> Result<()> {
        // A date may be any zone's, and the earliest such day starts fourteen hours before UTC's.
        // A stamp in the future says nothing of how far the source has come.
        let changes = newest_changes(batch, changed, now, |day| day * time::DAY - 14 * time::HOUR);
        self.newest.whole = changes.iter().copied().flatten().max().max(self.newest.whole);
        let Some(RowIdentifiers { distinct, of_row }) = identifiers else { return Ok(()) };

        let mut rows = vec![0; distinct.len()];
        let mut newest = vec![None; distinct.len()];
        for (place, change) in of_row.into_iter().zip(changes) {
            rows[place as usize] += 1;
            newest[place as usize] = change.max(newest[place as usize]);
        }
        for (place, identifier) in distinct.into_iter().enumerate().filter(|(place, _)| rows[*place] > 0) {
            identifier.check_length()?;
            if let Some(change) = newest[place] {
                let known = self.newest.own.entry(identifier.clone()).or_insert(change);
                *known = change.max(*known);
            }
            *self.rows.entry(identifier).or_insert(0) += rows[place];
        }
        Ok(())
    }
}

/// The rows of the plan's source that a generation serves, by identifier.
pub(in crate::load) fn row_counts(generation: &Generation, plan: &SourcePlan) -> Result<BTreeMap<Identifier, u64>> {
    let rows = Predicate::All(vec![generation.served(), Predicate::from_source(plan.name())]);
    count_by_identifier(generation, rows, &plan.step.definition)
}

pub(in crate::load) fn count_by_identifier(
    generation: &Generation,
    rows: Predicate,
    definition: &Definition,
) -> Result<BTreeMap<Identifier, u64>> {
    let field = |name: &String| match generation.schema.find(name) {
        Some(attribute) => Field::of(attribute),
        None => Field::stored(name.as_str(), AttributeType::String),
    };
    let controllers = definition.controllers().iter().map(field).collect();
    let mut counts = BTreeMap::new();
    for mut group in generation.tally(rows, controllers, vec![Metric::COUNT])? {
        if let Some(Value::Number(rows)) = group.pop() {
            let identifier = Identifier(group.iter().map(Identifier::part).collect());
            *counts.entry(identifier).or_insert(0) += rows.units as u64;
        }
    }
    Ok(counts)
}
