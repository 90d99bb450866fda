//! Reads a change table. An entry only names a key; the source says what that key is now.

use super::intake::Intake;
use super::statements::{Parameters, first_cells};
use super::stream::Stop;
use crate::config::Journal;
use crate::load::planner::{JournalOutcome, JournalPlan, Unit};
use crate::model::{JournalPosition, Name, Result, Schema, Time, system};
use crate::source::database::Session;
use crate::source::{RawBatch, Sink};

pub(super) struct JournalReading {
    pub outcome: JournalOutcome,
    /// From which entries were read.
    pub position: JournalPosition,
    /// Where the position has moved to, if it has.
    pub next_position: Option<JournalPosition>,
    /// If it is followed: each attribute that it names rows by, with the journal's column for that.
    pub on: Vec<(Name, String)>,
}

fn sorted_positions(batches: &[RawBatch]) -> Result<Vec<i64>> {
    let mut positions = Vec::new();
    for cell in first_cells(batches) {
        let Ok(position) = cell.parse() else {
            bail!(SourceFailed, "the journal's position `{cell}` is not a whole number")
        };
        positions.push(position);
    }
    positions.sort_unstable();
    Ok(positions)
}

/// With no `on`, a journal has the key under its own names.
fn columns_of(journal: &Journal, schema: &Schema) -> Result<Vec<(Name, String)>> {
    if journal.on.is_empty() {
        return Ok(schema.key_in_source().iter().map(|part| (part.clone(), part.to_string())).collect());
    }
    let mut on = Vec::new();
    for (attribute, column) in &journal.on {
        on.push((schema.require(attribute)?.name.clone(), column.clone()));
    }
    Ok(on)
}

/// `None` if the load has no use for a journal. `now` is the source's clock.
pub(super) fn read(
    session: &mut Session,
    intake: &mut Intake,
    now: Time,
    is_resumed: bool,
) -> Result<Option<JournalReading>, Stop> {
    let plan = intake.around.plan;
    let Some(journal) = JournalPlan::journal_of(plan, is_resumed) else { return Ok(None) };
    let whole = Unit::new(plan, None);
    let parameters = Parameters::of(&whole);
    let span = parameters.read_text(session, intake, "journal", |composer| composer.journal_span(journal))?;
    let planned = JournalPlan::new(plan, is_resumed, &sorted_positions(&span)?);
    let mut on = Vec::new();
    match planned.outcome {
        JournalOutcome::Unused => {}
        JournalOutcome::Followed => on = columns_of(journal, &intake.schema)?,
        JournalOutcome::Lost => intake.around.reporter.warn(format!(
            "the journal {} may hold less than has happened since the last load, so the whole source was compared",
            journal.table
        )),
    }
    let entries = parameters
        .read_text(session, intake, "journal", |composer| composer.journal_entries(journal, &on, &planned.position))?;
    let next_position = planned.next_position(&sorted_positions(&entries)?, now, journal);
    if planned.outcome == JournalOutcome::Followed {
        mark_named_rows(intake, entries, &on)?;
    }
    Ok(Some(JournalReading { outcome: planned.outcome, position: planned.position, next_position, on }))
}

/// They go unless the load then reads them again.
fn mark_named_rows(intake: &mut Intake, entries: Vec<RawBatch>, on: &[(Name, String)]) -> Result<(), Stop> {
    let plan = intake.around.plan;
    let Some(base) = intake.around.base else { return Ok(()) };
    intake.require_key("a journal")?;
    let mut names: Vec<Name> = on.iter().map(|(attribute, _)| attribute.clone()).collect();
    if plan.source.is_named() {
        names.push(system::SOURCE.into());
    }
    names.sort_by_key(|name| intake.schema.key.iter().position(|part| part == name));
    let replay = |sink: &mut Sink| -> Result<()> {
        for batch in entries {
            sink.replay(batch)?;
        }
        Ok(())
    };
    let keys = intake.read_columns(&names, Box::new(replay))?;
    let covered = plan.rows_within(&plan.coverage(), &base.schema);
    Ok(intake.merge.deletes.mark_journaled(&keys, &names, covered)?)
}
