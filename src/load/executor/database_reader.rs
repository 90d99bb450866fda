//! Runs the planner's list of reads in one snapshot of a database, or replays what an earlier attempt kept of them.

use std::collections::BTreeSet;

use super::discovery::discover_languages;
use super::intake::{Handling, Intake};
use super::journal::JournalReading;
use super::spool::{Spool, SpoolWriter};
use super::statements::{Parameters, names_language};
use super::stream::Stop;
use super::surroundings::Surroundings;
use super::translations::Translations;
use crate::config::Operation;
use crate::engine::crash_point;
use crate::load::merge::Rank;
use crate::load::planner::{EarlierReading, Finished, OwnRead, Query, Read, Spooling, Text, Unit};
use crate::model::{Cancel, Identifier, Mark, Name, QueryReport, Result, Scope, StepState};
use crate::source::database::{Selection, Session, Statement};
use crate::source::{RawBatch, Sink};

/// Shows how far an identifier is, in the job's list of them.
fn show(around: Surroundings, listed_at: Option<usize>, state: StepState, rows: u64) {
    if let Some(place) = listed_at {
        around.reporter.show_identifier(place, state, rows);
    }
}

pub(super) struct DatabaseReader<'a> {
    session: &'a mut Session,
    spool: Spool,
    /// This attempt's snapshot.
    mark: Mark,
    journal: Option<&'a JournalReading>,
    /// The languages that the source has, once it has been asked.
    languages: Option<Vec<String>>,
}

impl<'a> DatabaseReader<'a> {
    pub(super) fn new(session: &'a mut Session, spool: Spool, mark: Mark, journal: Option<&'a JournalReading>) -> Self {
        Self { session, spool, mark, journal, languages: None }
    }

    pub(super) fn run_all(
        &mut self,
        intake: &mut Intake,
        units: &[Unit],
        reads: &[Read],
    ) -> Result<Vec<Finished>, Stop> {
        let around = intake.around;
        let identifiers = || units.iter().filter_map(|unit| unit.identifier.as_ref());
        around.reporter.list_identifiers(identifiers().map(|one| (one, 0)), StepState::Pending);
        for read in reads {
            if let Some(OwnRead { listed_at, spooling: Spooling::Replay(_) }) = read.own {
                show(around, listed_at, StepState::Succeeded, 0);
            }
        }

        let mut finished = Vec::new();
        for read in reads {
            let Some(own) = &read.own else {
                self.run_queries(intake, read, None)?;
                continue;
            };
            let read_before = intake.merge.counts.read;
            show(around, own.listed_at, StepState::Running, 0);
            let mark = self.run_own(intake, read)?;
            show(around, own.listed_at, StepState::Succeeded, intake.merge.counts.read - read_before);
            finished.push(Finished { unit: read.unit.clone(), mark });
            if units.len() > 1 {
                around.reporter.show_progress(finished.len() as f64 / units.len() as f64);
            }
        }

        // A shared rule's rows can only be put down to their identifiers once they are read.
        if reads.iter().any(|read| read.own.is_none() && read.queries[0].operation == Operation::Upsert) {
            let counted = identifiers().map(|one| (one, intake.identifiers.rows_of(one)));
            around.reporter.list_identifiers(counted, StepState::Succeeded);
        }
        Ok(finished)
    }

    /// Gives the snapshot that the unit's rows come from.
    fn run_own(&mut self, intake: &mut Intake, read: &Read) -> Result<Mark, Stop> {
        let Some(identifier) = &read.unit.identifier else {
            self.run_queries(intake, read, None)?;
            return Ok(self.mark);
        };
        let mut writer = None;
        if let Spooling::Write { attempt } = read.spooling() {
            writer = Some(self.spool.begin(identifier, EarlierReading { attempt, mark: self.mark })?);
        }
        self.run_queries(intake, read, writer.as_mut())
            .map_err(|stop| stop.map(|error| error.at(format_args!("identifier `{identifier}`"))))?;
        if let Some(writer) = writer {
            writer.finish()?;
            crash_point("identifier");
        }
        Ok(if let Spooling::Replay(earlier) = read.spooling() { earlier.mark } else { self.mark })
    }

    fn run_queries(
        &mut self,
        intake: &mut Intake,
        read: &Read,
        mut writer: Option<&mut SpoolWriter>,
    ) -> Result<(), Stop> {
        let reporter = intake.around.reporter;
        let attempt =
            if let Spooling::Replay(earlier) = read.spooling() { earlier.attempt } else { Rank::THIS_ATTEMPT };
        for query in &read.queries {
            let unit = &Unit { since: read.unit.since.filter(|_| !query.ignores_date), ..read.unit.clone() };
            let handling = Handling {
                operation: query.operation,
                rank: Rank { attempt, rule: query.rule },
                coverage: &read.coverage,
                clock: self.mark.at,
                changed_since: None,
                after_each_batch: &|| {},
            };
            let mut translations = Translations::new(intake.around.plan, read.unit.options.languages.as_deref());
            for language in self.languages_for(intake, query, unit)? {
                // It tells this query's batches from the others in the identifier's spool file.
                let label = format!("{} {language:?}", query.rule);
                if let (Spooling::Replay(_), Some(identifier)) = (read.spooling(), &read.unit.identifier) {
                    let replay = |sink: &mut Sink| self.spool.replay(identifier, &label, sink);
                    intake.take(&handling, Box::new(replay), &mut translations)?;
                    continue;
                }
                let statement = self.statement(intake, query, Parameters { unit, language: language.as_deref() })?;
                let listed = listing(query, &statement, unit, language);
                let mut name =
                    listed.rule.map_or_else(|| "query result".to_owned(), |rule| format!("rule {rule}'s result"));
                if let Some(source) = intake.around.plan.name() {
                    name += &format!(" from {source}");
                }
                let ask = |sink: &mut Sink| match writer.as_deref_mut() {
                    Some(writer) => spooled(writer, &label, reporter.cancel(), sink, |sink| {
                        self.session.query(&name, &statement, sink)
                    }),
                    None => self.session.query(&name, &statement, sink),
                };
                reporter.list_query(listed, || intake.take(&handling, Box::new(ask), &mut translations))?;
            }
            intake.merge_translations(translations, &handling)?;
        }
        Ok(())
    }

    /// The languages for which the query runs, one at a time. `None` stands for all of them at once.
    fn languages_for(&mut self, intake: &Intake, query: &Query, unit: &Unit) -> Result<Vec<Option<String>>> {
        let Surroundings { plan, config, .. } = intake.around;
        let definition = &plan.step.definition;
        let by_language = match query.rule_sql(&plan.source) {
            Some(sql) => names_language(sql),
            None if plan.source.sql.as_deref().is_some_and(names_language) => true,
            None => {
                query.text == Text::Rows && config.settings.sequential_load.by_language.contains(&plan.step.dataset)
            }
        };
        if !by_language || definition.languages.is_none() {
            return Ok(vec![None]);
        }
        let languages: Vec<String> = match unit.options.languages.as_ref().or(self.languages.as_ref()) {
            Some(known) => known.iter().map(|one| one.trim().to_owned()).collect::<BTreeSet<_>>().into_iter().collect(),
            None => self.languages.insert(discover_languages(self.session, intake, unit)?).clone(),
        };
        Ok(if languages.is_empty() { vec![None] } else { languages.into_iter().map(Some).collect() })
    }

    fn statement(&mut self, intake: &Intake, query: &Query, parameters: Parameters) -> Result<Statement> {
        let (plan, unit) = (intake.around.plan, parameters.unit);
        if let Some(sql) = query.rule_sql(&plan.source) {
            return parameters.compose(self.session, intake, |composer| composer.rule(sql));
        }
        let scope = unit.identifier.clone().map(Scope::from);
        let one_language = parameters.language.map(|language| vec![language.to_owned()]);
        let languages = one_language.as_deref().or(unit.options.languages.as_deref());
        let identifying = identifying_columns(intake, unit);
        let mut selection =
            Selection { scope: scope.as_ref(), languages, key: intake.schema.key_in_source(), ..Selection::default() };
        match query.text {
            Text::Rows if plan.step.has_changed_columns() => selection.since = unit.since,
            Text::Rows | Text::Rule => {}
            Text::Journaled => selection.journal = self.journal.map(|journal| (&journal.position, &journal.on[..])),
            Text::Keys => selection.only = &identifying,
        }
        if selection.since.is_some() || query.text == Text::Keys {
            intake.require_key("a load that does not replace the rows")?;
        }
        parameters.compose(self.session, intake, |composer| composer.select(&selection))
    }
}

/// The key, and the controllers too where rows must be held to the unit.
fn identifying_columns(intake: &Intake, unit: &Unit) -> Vec<Name> {
    let mut columns = intake.schema.key_in_source().to_vec();
    if !unit.coverage().is_whole() {
        columns.extend(intake.controllers().into_iter().filter(|name| !intake.schema.key.contains(name)));
    }
    columns
}

/// How the query is listed on its job.
fn listing(query: &Query, statement: &Statement, unit: &Unit, language: Option<String>) -> QueryReport {
    QueryReport {
        operation: query.operation.name().to_owned(),
        rule: (query.text == Text::Rule).then_some(query.rule),
        sql: statement.sql.clone(),
        identifier: unit.identifier.as_ref().map(Identifier::to_string),
        language,
        ..QueryReport::default()
    }
}

/// Keeps each batch of `produce` under `label` on its way to `sink`.
fn spooled(
    writer: &mut SpoolWriter,
    label: &str,
    cancel: &Cancel,
    sink: &mut Sink,
    produce: impl FnOnce(&mut Sink) -> Result<()>,
) -> Result<()> {
    let mut pass_on = |batch: RawBatch| {
        writer.add(label, &batch)?;
        sink.replay(batch)
    };
    produce(&mut Sink::new(cancel, &mut pass_on))
}
