//! Writes a load's statements with their parameters bound, and runs those whose few rows are read as text.

use jiff::tz::TimeZone;

use super::intake::Intake;
use super::reporter::QueryCounts;
use super::stream::{count_rows, text_batches};
use crate::load::planner::Unit;
use crate::model::sql_text::parameter_names;
use crate::model::time::civil_time;
use crate::model::{
    AttributeType, BEFORE_ALL_CHANGES, Identifier, QueryReport, Result, Scalar, Time, find_name, suggest,
};
use crate::source::RawBatch;
use crate::source::database::{Bound, Composer, Session, Statement};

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
fn bound_part(part: Option<&str>, kind: Option<AttributeType>, zone: &TimeZone) -> Bound {
    match (part, kind) {
        (Some(part), Some(kind)) if kind.read(part).is_none() => Bound::Null,
        // As the source's clock shows it. A server reads that in the same zone where its column has one.
        (Some(part), Some(AttributeType::Timestamp)) => {
            let local = Time::parse(part, &TimeZone::UTC).map(|instant| civil_time(instant.local(zone)));
            text_or_null(local.ok().map(|local| local.to_string().replace('T', " ")))
        }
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
            return Ok(bound_part(identifier.0[at].as_deref(), intake.controller_kinds()[at], intake.typer.zone()));
        }
        for params in [&self.unit.options.params, &source.params] {
            let place = find_name(name, params.keys().map(String::as_str));
            if let Some(value) = place.and_then(|place| params.values().nth(place)) {
                return Ok(bound_param(value));
            }
        }
        match name.to_lowercase().as_str() {
            "last_run" => Ok(Bound::since(self.unit.since.unwrap_or(BEFORE_ALL_CHANGES), intake.typer.zone())),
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
        for note in &statement.notes {
            intake.around.reporter.warn(note.clone());
        }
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
        let statement = self.compose(session, intake, write)?;
        let reporter = intake.around.reporter;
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
