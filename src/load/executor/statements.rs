//! Writes a load's statements with their parameters bound, and runs those whose few rows are read as text.

use std::collections::BTreeSet;

use super::intake::Intake;
use super::reporter::QueryCounts;
use super::stream::{count_rows, text_batches};
use crate::load::planner::Unit;
use crate::model::sql_text::parameter_names;
use crate::model::{
    AttributeType, Identifier, Name, QueryReport, Result, Scalar, Scope, Time, find_name, limits, suggest,
};
use crate::source::RawBatch;
use crate::source::database::{Bound, Composer, Selection, Session, Statement};

/// With no last run, everything has changed since this. Every database can hold its year.
const BEFORE_ALL_CHANGES: &str = "1753-01-02";

/// What the parameters in hand-written SQL stand for.
#[derive(Clone, Copy)]
pub(super) struct Parameters<'a> {
    pub unit: &'a Unit,
    pub language: Option<&'a str>,
}

fn text_or_null(text: Option<String>) -> Bound {
    text.map_or(Bound::Null, Bound::Text)
}

/// A value that the controller's column cannot hold matches no row.
fn bound_part(part: Option<&str>, kind: Option<AttributeType>) -> Bound {
    match (part, kind) {
        (Some(part), Some(kind)) if kind.read(part).is_none() => Bound::Null,
        (Some(part), Some(AttributeType::Integer)) => part.parse().map_or(Bound::Null, Bound::Integer),
        (part, _) => text_or_null(part.map(str::to_owned)),
    }
}

fn bound_param(value: &Scalar) -> Bound {
    match value.0.as_i64().or(value.0.as_bool().map(i64::from)) {
        Some(number) => Bound::Integer(number),
        None => text_or_null(value.text()),
    }
}

impl<'a> Parameters<'a> {
    pub(super) fn of(unit: &'a Unit) -> Self {
        Self { unit, language: None }
    }

    /// The value of `:name`.
    fn value(self, name: &str, intake: &Intake) -> Result<Bound> {
        let (definition, source) = (&intake.around.plan.step.definition, &intake.around.plan.source);
        if let Some(at) = find_name(name, definition.controllers().iter().map(String::as_str)) {
            let Some(identifier) = &self.unit.identifier else {
                bail!(
                    InvalidConfig,
                    "`:{name}` is a controller, which only a rule may name; [source]'s query is filtered by Liveset"
                );
            };
            return Ok(bound_part(identifier.0[at].as_deref(), intake.controller_kinds()[at]));
        }
        for params in [&self.unit.options.params, &source.params] {
            let place = find_name(name, params.keys().map(String::as_str));
            if let Some(value) = place.and_then(|place| params.values().nth(place)) {
                return Ok(bound_param(value));
            }
        }
        match name.to_lowercase().as_str() {
            "last_run" => Ok(Bound::Since(self.unit.since.unwrap_or(Time::try_from(BEFORE_ALL_CHANGES.to_owned())?))),
            "identifier" => Ok(text_or_null(self.unit.identifier.as_ref().map(Identifier::to_string))),
            "language" => Ok(text_or_null(self.language.map(str::to_owned))),
            _ => {
                let defined = source.params.keys().chain(definition.controllers()).map(String::as_str);
                let hint = suggest(name, defined.chain(["last_run", "identifier", "language"]));
                bail!(InvalidConfig, "the SQL names `:{name}`, which has no value in `params`{hint}")
            }
        }
    }

    pub(super) fn compose(
        self,
        session: &mut Session,
        intake: &Intake,
        write: impl FnOnce(Composer) -> Result<Statement>,
    ) -> Result<Statement> {
        let value = |name: &str| self.value(name, intake);
        let plan = intake.around.plan;
        let statement =
            write(Composer::new(session, &plan.step.definition, &plan.source, intake.typer.zone(), &value))?;
        session.log(&statement);
        Ok(statement)
    }

    /// Composes a query whose rows are few, lists it on the job as `operation`, and runs it.
    pub(super) fn read_text(
        self,
        session: &mut Session,
        intake: &Intake,
        operation: &str,
        write: impl FnOnce(Composer) -> Result<Statement>,
    ) -> Result<Vec<RawBatch>> {
        let (statement, reporter) = (self.compose(session, intake, write)?, intake.around.reporter);
        let listed =
            QueryReport { operation: operation.to_owned(), sql: statement.sql.clone(), ..QueryReport::default() };
        let mut batches = Vec::new();
        reporter.list_query(listed, || -> Result<_> {
            batches = text_batches(reporter.cancel(), Box::new(|sink| session.query("the query", &statement, sink)))?;
            Ok(QueryCounts { rows: count_rows(&batches), matched: None })
        })?;
        Ok(batches)
    }
}

pub(super) fn names_language(sql: &str) -> bool {
    parameter_names(sql).any(|name| name.eq_ignore_ascii_case("language"))
}

/// The first cell of each row, where it is not null.
pub(super) fn first_cells(batches: &[RawBatch]) -> impl Iterator<Item = &str> {
    batches.iter().flat_map(|batch| (0..batch.rows()).filter_map(|row| batch.cell(row, 0)))
}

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
    let mut found = BTreeSet::new();
    for batch in
        Parameters::of(&whole).read_text(session, intake, "identifiers", |composer| composer.select(&selection))?
    {
        let known_kinds = intake.controller_kinds().into_iter().zip(&batch.columns);
        let kinds: Vec<_> = known_kinds.map(|(known, column)| known.or(column.kind())).collect();
        for row in 0..batch.rows() {
            let part = |column| batch.cell(row, column).filter(|part| !part.is_empty()).map(str::to_owned);
            let identifier = Identifier((0..controllers.len()).map(part).collect()).canonical(&kinds);
            identifier.check_length()?;
            found.insert(identifier);
        }
        if found.len() > limits::IDENTIFIERS {
            let limit = limits::IDENTIFIERS;
            bail!(
                LimitExceeded,
                "the source has more than the limit of {limit} identifiers; choose coarser controllers"
            );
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
