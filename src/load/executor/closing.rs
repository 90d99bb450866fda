//! Ends a step's reading: completes the schema, closes the merge, and works out each source's new state.

use std::collections::BTreeMap;

use super::columns::SourceColumns;
use super::identifiers::{IdentifierTally, row_counts};
use super::intake::Intake;
use super::recipes::recipes_after;
use super::reporter::Reporter;
use super::schema::Extent;
use super::surroundings::Surroundings;
use crate::load::merge::Merged;
use crate::load::planner::{Readings, StepPlan, last_runs_after};
use crate::model::scan::Predicate;
use crate::model::{AttributeType, Conventions, Identifier, Name, Result, Schema, Scope, SourceState, SourceStates};

/// How many identifiers with no rows a job warns of.
const LISTED_EMPTY_IDENTIFIERS: usize = 10;

/// What has been read of one source.
pub(super) struct SourceReading<'a> {
    pub around: Surroundings<'a>,
    pub readings: Readings,
    pub identifiers: IdentifierTally,
    pub columns: SourceColumns,
    pub conventions: Conventions,
}

pub(in crate::load) struct Executed {
    pub merged: Merged,
    pub schema: Schema,
    /// Of all the dataset's sources, after the step.
    pub states: SourceStates,
    /// One for each source that was read.
    pub outcomes: Vec<SourceOutcome>,
}

/// What the checks need to know of one source.
pub(in crate::load) struct SourceOutcome {
    /// Columns that it no longer has.
    pub vanished: Vec<Name>,
    /// The identifiers that the request named, whose own shrinking is checked.
    pub named: Vec<Identifier>,
}

/// `states` are those from before the step.
pub(super) fn close(
    mut intake: Intake,
    mut sources: Vec<SourceReading>,
    mut states: SourceStates,
    reporter: Reporter,
) -> Result<Executed> {
    let (step, base) = (&intake.around.plan.step, intake.around.base);
    let is_read = |state: &SourceState| step.sources.iter().any(|source| source.name == state.name);
    let is_defined = |state: &SourceState| step.definition.sources.iter().any(|source| source.name == state.name);
    states.0.retain(|state| !is_read(state) && (is_defined(state) || !step.starts_empty));
    for name in states.0.iter().filter(|state| !is_defined(state)).filter_map(|state| state.name.as_deref()) {
        reporter.warn(format!(
            "the source `{name}` is no longer defined, and its rows stay until a full load of every source; \
             if it was renamed, they count twice until then"
        ));
    }
    complete_schema(&mut intake, &sources, &states, reporter)?;

    // Only now are the controllers' types known, and so how their values are spelt.
    let kinds = intake.controller_kinds();
    for scope in &step.scopes {
        scope.check_types(step.definition.controllers(), &kinds)?;
    }
    let mut compared = vec![undefined_sources(step)];
    for SourceReading { around, readings, .. } in &mut sources {
        for identifier in readings.finished.iter_mut().filter_map(|finished| finished.unit.identifier.as_mut()) {
            *identifier = identifier.canonical(&kinds);
        }
        for scope in step.scopes.iter().filter(|scope| !scope.is_exact()) {
            readings.named_in_part.push(Scope { identifier: scope.identifier.canonical(&kinds), ..scope.clone() });
        }
        if let (Some(base), Some(coverage)) = (base, &readings.compared) {
            compared.push(around.plan.rows_within(coverage, &base.schema));
        }
    }
    let mut merged = intake.merge.close(&Predicate::Any(compared), &intake.schema)?;
    merged.counts.rejected = intake.rejections.count;
    let is_whole = sources.iter().all(|source| source.around.plan.coverage().is_whole());
    report_updates(reporter, step, &merged, is_whole);

    if let Some(warning) = merged.warning.take() {
        reporter.warn(warning);
    }

    let mut outcomes = Vec::new();
    for source in sources {
        states.set(state_after(&source, &merged, &intake.schema)?);
        warn_of_empty_identifiers(&source, &kinds)?;
        outcomes.push(outcome_of(source));
    }
    Ok(Executed { merged, schema: intake.schema, states, outcomes })
}

/// The rows of sources that the definition no longer has, if this step replaces those too.
pub(in crate::load) fn undefined_sources(step: &StepPlan) -> Predicate {
    if !step.starts_empty || !step.definition.has_named_sources() {
        return Predicate::NEVER;
    }
    Predicate::Any(step.definition.source_names().map(|name| Predicate::from_source(Some(name))).collect()).not()
}

/// `unread` has the states of the sources that this step leaves alone.
fn complete_schema(
    intake: &mut Intake,
    read: &[SourceReading],
    unread: &SourceStates,
    reporter: Reporter,
) -> Result<()> {
    let around = intake.around;
    let (step, definition) = (&around.plan.step, &around.plan.step.definition);
    let mut attributes = intake.typer.attributes();
    if step.starts_empty {
        let mut kept: Vec<&Name> = read.iter().flat_map(|source| &source.columns.kept).collect();
        kept.extend(unread.0.iter().flat_map(|state| &state.columns));
        attributes.retain(|(attribute, _)| kept.contains(&&attribute.name));
    }
    // A source that was never loaded may yet bring a column that the definition names.
    let mut extent = Extent::All;
    for source in definition.sources.iter().filter(|source| source.can_be_read()) {
        let is_read = step.sources.iter().any(|read| read.name == source.name);
        if !is_read && unread.get(source.name.as_deref()).is_none() {
            extent = Extent::SoFar;
        }
    }
    intake.set_schema(attributes, extent)?;
    for warning in around.schema_rules().warnings(&intake.schema, extent) {
        reporter.warn(warning);
    }
    if definition.soft_deletes() {
        intake.require_key("a soft delete")?;
    }
    if definition.archives() {
        intake.require_key("deletes.archived_until")?;
    }
    if definition.languages.is_some() {
        intake.require_key("[languages]")?;
    }
    Ok(())
}

fn state_after(source: &SourceReading, merged: &Merged, schema: &Schema) -> Result<SourceState> {
    let plan = source.around.plan;
    let mut columns = Vec::new();
    if plan.source.is_named() {
        columns.extend(source.columns.kept.iter().filter(|name| schema.exact(name).is_some()).cloned());
    }
    if plan.has_lost_identifiers && !plan.step.starts_empty {
        let warning =
            "`sequential.controller` has changed, so the last runs were cleared and its earlier identifiers forgotten";
        source.around.reporter.warn(warning.to_owned());
    }
    let mut state = SourceState {
        name: plan.source.name.clone(),
        last_runs: last_runs_after(plan, &source.readings, &source.identifiers.newest),
        controllers: plan.state.controllers.clone(),
        recipes: recipes_after(source.around, &source.readings, merged, schema)?,
        conventions: plan.state.conventions.clone(),
        conventions_of_pushes: plan.state.conventions_of_pushes.clone(),
        columns,
        is_of_format_1: false,
    };
    match plan.step.push {
        Some(_) => state.conventions_of_pushes = source.conventions.clone(),
        None => state.conventions = source.conventions.clone(),
    }
    Ok(state)
}

/// An identifier that the request names, and that has no row, is most likely misspelt.
fn warn_of_empty_identifiers(source: &SourceReading, kinds: &[Option<AttributeType>]) -> Result<()> {
    let Surroundings { plan, base, reporter, .. } = source.around;
    let has_none_in = |scope: &Scope, counts: &BTreeMap<Identifier, u64>| {
        if scope.is_exact() {
            !counts.contains_key(&scope.identifier)
        } else {
            !counts.keys().any(|identifier| scope.covers(identifier))
        }
    };
    let named =
        plan.step.scopes.iter().map(|scope| Scope { identifier: scope.identifier.canonical(kinds), ..scope.clone() });
    let mut empty: Vec<Scope> = named.filter(|scope| has_none_in(scope, &source.identifiers.rows)).collect();
    // Other loads read only what has changed.
    if let Some(base) = base.filter(|_| !plan.step.replaces() && !empty.is_empty()) {
        let stored = row_counts(base, plan)?;
        empty.retain(|scope| has_none_in(scope, &stored));
    }
    for Scope { identifier, .. } in empty.iter().take(LISTED_EMPTY_IDENTIFIERS) {
        if plan.step.replaces() {
            reporter.warn(format!("the source has no row for identifier `{identifier}`"));
        } else {
            reporter.warn(format!("no row was read for identifier `{identifier}`, and the dataset has none either"));
        }
    }
    Ok(())
}

fn outcome_of(source: SourceReading) -> SourceOutcome {
    let plan = source.around.plan;
    let mut named = Vec::new();
    if !plan.step.scopes.is_empty() {
        named.extend(source.readings.finished.into_iter().filter_map(|finished| finished.unit.identifier));
    }
    SourceOutcome { vanished: source.columns.vanished, named }
}

/// Updates meet their rows later and all together, so a rule's total goes on its last query.
fn report_updates(reporter: Reporter, step: &StepPlan, merged: &Merged, is_whole: bool) {
    for counts in &merged.updates {
        reporter.update(|report| {
            let mut updates = report.queries.iter_mut().filter(|query| query.operation == "update");
            if let Some(last) = updates.rfind(|query| query.rule.unwrap_or(1) == counts.rule) {
                last.matched = Some(counts.matched);
            }
        });
        if counts.matched < counts.given && is_whole {
            let (missed, given, dataset) = (counts.given - counts.matched, counts.given, &step.dataset);
            reporter.warn(format!(
                "{missed} of {given} update(s) named a key that {dataset} does not have, and changed nothing"
            ));
        }
    }
}
