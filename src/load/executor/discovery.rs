//! Asks a database which identifiers and languages it has.

use std::collections::BTreeSet;

use super::intake::Intake;
use super::statements::{Parameters, first_cells, names_language};
use crate::load::planner::Unit;
use crate::model::{Identifier, Name, Result, Scope, find_name, limits};
use crate::source::database::{Selection, Session};
use crate::source::{Purpose, RawBatch, Typer};

/// The identifiers that the source has within `scope`, or all of them.
pub(super) fn discover_identifiers(
    session: &mut Session,
    intake: &Intake,
    scope: Option<&Scope>,
) -> Result<BTreeSet<Identifier>> {
    let plan = intake.around.plan;
    let controllers: Vec<Name> = plan.step.definition.controllers().iter().map(|name| name.as_str().into()).collect();
    let selection = Selection { scope, distinct: &controllers, ..Selection::default() };
    let mut whole = Unit::new(plan, None);
    let followed = plan.state.last_runs.followed.iter().find(|followed| Some(&followed.scope) == scope);
    if let Some(followed) = followed.filter(|_| !plan.step.replaces()) {
        whole.options = followed.options.clone();
    }
    let batches =
        Parameters::of(&whole).read_text(session, intake, "identifiers", |composer| composer.select(&selection))?;
    if batches.iter().map(RawBatch::rows).sum::<usize>() > limits::IDENTIFIERS {
        let limit = limits::IDENTIFIERS;
        bail!(LimitExceeded, "the source has more than the limit of {limit} identifiers; choose coarser controllers");
    }
    let found = spelt_as_in_rows(&batches, &controllers, intake)?;
    for identifier in &found {
        identifier.check_length()?;
    }
    Ok(found)
}

/// Types the values as their rows will be typed, in the source's zone and with its formats.
fn spelt_as_in_rows(batches: &[RawBatch], controllers: &[Name], intake: &Intake) -> Result<BTreeSet<Identifier>> {
    let plan = intake.around.plan;
    let zone = intake.typer.zone().clone();
    let typer = Typer::new(plan.step.definition.clone(), plan.source.clone(), zone, &intake.schema.attributes, true);
    let mut found = BTreeSet::new();
    // The first pass only settles the types.
    for _ in 0..2 {
        found.clear();
        for raw in batches {
            let typed = typer.read(typer.match_columns(raw.clone(), Purpose::Only(controllers))?);
            let columns = || typed.batch.columns.iter().map(|(name, _)| &**name);
            let in_batch =
                |name: &Name| find_name(name, columns()).map_or(name.clone(), |at| typed.batch.columns[at].0.clone());
            let names: Vec<Name> = controllers.iter().map(in_batch).collect();
            let (identifiers, _) = Identifier::of_rows(&typed.batch, &names);
            found.extend(identifiers);
            // Values that could not be typed stay as they are written, so that their rows are asked for, and rejected.
            for row in (0..raw.rows()).filter(|row| typed.lines.binary_search(&raw.lines[*row]).is_err()) {
                found.insert(Identifier(
                    (0..controllers.len()).map(|at| raw.cell(row, at).map(str::to_owned)).collect(),
                ));
            }
        }
    }
    Ok(found)
}

/// The languages that the source has, and the `default`. Where it cannot be asked, those that the dataset has.
pub(super) fn discover_languages(session: &mut Session, intake: &Intake, unit: &Unit) -> Result<Vec<String>> {
    let plan = intake.around.plan;
    let Some(languages) = &plan.step.definition.languages else { return Ok(Vec::new()) };
    let needs_a_language = plan.source.sql.as_deref().is_some_and(names_language);
    let mut found = Vec::new();
    if plan.source.has_query() && !needs_a_language {
        let selection = Selection { distinct: &[languages.attribute.as_str().into()], ..Selection::default() };
        let batches =
            Parameters::of(unit).read_text(session, intake, "languages", |composer| composer.select(&selection))?;
        found.extend(first_cells(&batches).map(str::to_owned));
        found.push(languages.default.clone());
    } else {
        found.push(languages.default.clone());
        if let Some(known) = &intake.schema.languages {
            found.extend_from_slice(&known.all);
        }
    }
    let mut listed = BTreeSet::new();
    found.retain(|language| listed.insert(language.to_uppercase()));
    Ok(found)
}
