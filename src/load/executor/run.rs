//! Reads a step's source into a merge, as often as it takes to settle the columns' types, and closes the merge.

use super::intake::{Intake, Surroundings};
use super::schema::Extent;
use super::stream::{Stop, settle_types};
use super::{database, files};
use crate::load::merge::{Merge, Merged};
use crate::load::planner::{Readings, last_runs_after};
use crate::model::scan::Predicate;
use crate::model::{Identifier, LastRuns, Name, Origin, PushOperation, Result, RowCounts, Schema, Upload, find_name};
use crate::source::Typer;

/// Each further reading of a source settles at least one column's type or width, so this is never reached in practice.
const MOST_READINGS: usize = 50;
/// How many identifiers with no rows a job warns of.
const LISTED_EMPTY_IDENTIFIERS: usize = 10;

pub(in crate::load) struct Executed {
    pub merged: Merged,
    pub schema: Schema,
    /// Columns of the base that the source no longer has.
    pub vanished: Vec<Name>,
    pub last_runs: LastRuns,
    /// The identifiers that the request named, whose own shrinking is checked.
    pub named: Vec<Identifier>,
}

/// `new_merge` is called once for each reading of the source.
pub(in crate::load) fn execute(
    step: Surroundings,
    upload: Option<&Upload>,
    new_merge: impl Fn() -> Result<Merge>,
) -> Result<Executed> {
    let typer = typer(step);
    for _ in 0..MOST_READINGS {
        let mut intake = Intake::new(step, &typer, new_merge()?)?;
        step.reporter.update(|report| {
            report.rows = RowCounts::default();
            report.queries.clear();
            report.rejected.clear();
            report.identifiers.clear();
        });
        match read_source(&mut intake, upload) {
            Ok(readings) => return conclude(intake, readings),
            Err(Stop::Failed(error)) => return Err(error),
            Err(Stop::ReadAgain) => typer.restart(),
        }
    }
    bail!(Interrupted, "the columns' types kept changing while the source was read; declare them under [attributes]")
}

fn typer(Surroundings { plan, base, config, .. }: Surroundings) -> Typer {
    let source = &plan.definition.source;
    let connection = source.connection.as_ref().and_then(|name| config.settings.connections.get(name));
    let zone = source.timezone.as_ref().or(connection.map(|connection| &connection.timezone));
    let stored_attributes = base.map_or(&[][..], |base| &base.schema.attributes);
    let keeps_rows = !plan.starts_empty || plan.definition.has_history();
    Typer::new(plan.definition.clone(), zone.cloned().unwrap_or_default().0, stored_attributes, keeps_rows)
}

fn read_source(intake: &mut Intake, upload: Option<&Upload>) -> Result<Readings, Stop> {
    let step = intake.step;
    let readings = match (upload, &step.plan.definition.source.file) {
        (Some(upload), _) => files::read_upload(intake, upload)?,
        (None, Some(pattern)) => files::read_files(intake, pattern)?,
        (None, None) => database::read_database(intake, &mut database::open_session(step)?)?,
    };
    for note in settle_types(intake.typer)? {
        step.reporter.warn(note);
    }
    Ok(readings)
}

fn conclude(mut intake: Intake, mut readings: Readings) -> Result<Executed> {
    let step = intake.step;
    let vanished = vanished_columns(&intake)?;
    complete_schema(&mut intake)?;

    // Only now are the controllers' types known, and so how their values are spelt.
    let kinds = intake.controller_kinds();
    for identifier in readings.finished.iter_mut().filter_map(|finished| finished.unit.identifier.as_mut()) {
        *identifier = identifier.canonical(&kinds);
    }
    let compared = match (step.base, &readings.compared) {
        (Some(base), Some(coverage)) => coverage.predicate(&base.schema, &step.plan.definition),
        _ => Predicate::NEVER,
    };
    let mut merged = intake.merge.close(&compared, &intake.schema)?;
    merged.counts.rejected = intake.rejections.count;
    report_updates(step, &merged);
    if step.plan.push == Some(PushOperation::Upsert) && merged.counts.updated > 0 {
        warn_of_emptied_columns(step, intake.typer);
    }

    let last_runs = last_runs_after(step.plan, &readings, &intake.identifiers.newest);
    let mut named = Vec::new();
    if !step.plan.scopes.is_empty() {
        named.extend(readings.finished.into_iter().filter_map(|finished| finished.unit.identifier));
    }
    if step.plan.replaces() {
        let empty = named.iter().filter(|identifier| intake.identifiers.rows_of(identifier) == 0);
        for identifier in empty.take(LISTED_EMPTY_IDENTIFIERS) {
            step.reporter.warn(format!("the source has no row for identifier `{identifier}`"));
        }
    }
    Ok(Executed { merged, schema: intake.schema, vanished, last_runs, named })
}

/// The dataset's columns that the source has not shown in this load.
fn columns_not_shown(typer: &Typer) -> Vec<Name> {
    let mut names = Vec::new();
    for (attribute, is_shown) in typer.attributes() {
        if !is_shown && attribute.origin == Origin::Source {
            names.push(attribute.name);
        }
    }
    names
}

/// An upsert replaces whole rows, which its sender may not know.
fn warn_of_emptied_columns(step: Surroundings, typer: &Typer) {
    let names = columns_not_shown(typer);
    if !names.is_empty() {
        step.reporter.warn(format!(
            "the upsert lacks `{}`, which it empties in the rows that it replaces; `update` changes only the columns sent",
            names.join("`, `")
        ));
    }
}

/// Fails if the definition names one of them.
fn vanished_columns(intake: &Intake) -> Result<Vec<Name>> {
    let (plan, attributes) = (intake.step.plan, intake.typer.attributes());
    let is_patch = plan.push.is_some() && !plan.replaces();
    if is_patch || !intake.has_asked_for_rows || attributes.iter().all(|(_, is_shown)| !is_shown) {
        return Ok(Vec::new());
    }
    let vanished = columns_not_shown(intake.typer);
    for (setting, name) in plan.definition.required() {
        if find_name(name, vanished.iter().map(|name| &**name)).is_some() {
            bail!(SchemaChanged, "the column `{name}`, which `{setting}` names, has vanished from the source");
        }
    }
    Ok(vanished)
}

fn complete_schema(intake: &mut Intake) -> Result<()> {
    let step = intake.step;
    intake.refresh_schema(Extent::All)?;
    for warning in step.schema_rules().warnings(&intake.schema) {
        step.reporter.warn(warning);
    }
    let definition = &step.plan.definition;
    if definition.soft_deletes() {
        intake.require_key("a soft delete")?;
    }
    if definition.deletes.archived_until.is_some() {
        intake.require_key("deletes.archived_until")?;
    }
    if definition.languages.is_some() {
        intake.require_key("[languages]")?;
    }
    Ok(())
}

/// Updates meet their rows later and all together, so a rule's total goes on its last query.
fn report_updates(step: Surroundings, merged: &Merged) {
    for counts in &merged.updates {
        step.reporter.update(|report| {
            let mut updates = report.queries.iter_mut().filter(|query| query.operation == "update");
            if let Some(last) = updates.rfind(|query| query.rule.unwrap_or(1) == counts.rule) {
                last.matched = Some(counts.matched);
            }
        });
        if counts.matched < counts.given && step.plan.coverage().is_whole() {
            let (missed, given, dataset) = (counts.given - counts.matched, counts.given, &step.plan.dataset);
            step.reporter.warn(format!(
                "{missed} of {given} update(s) named a key that {dataset} does not have, and changed nothing"
            ));
        }
    }
}
