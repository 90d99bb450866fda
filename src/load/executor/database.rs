//! Reads a database: asks it what the planner needs to know, then runs the planner's list of reads in one snapshot.

use std::collections::{BTreeMap, BTreeSet};

use super::discovery::{discover_identifiers, discover_languages};
use super::identifiers::row_counts;
use super::intake::{Handling, Intake};
use super::journal::{self, JournalReading};
use super::sessions::Sessions;
use super::spool::{Spool, SpoolWriter};
use super::statements::{Parameters, names_language};
use super::stream::Stop;
use super::surroundings::Surroundings;
use super::translations::Translations;
use crate::config::Operation;
use crate::engine::crash_point;
use crate::load::merge::Rank;
use crate::load::planner::{
    self, Discovery, Division, EarlierReading, Finished, JournalOutcome, OwnRead, Query, Read, Readings, Since,
    Spooling, Text, Unit,
};
use crate::load::store::WorkFolder;
use crate::model::{Cancel, Identifier, Mark, Name, QueryReport, Result, Scope, StepState};
use crate::source::database::{Selection, Session, Statement};
use crate::source::{RawBatch, Sink};

pub(super) fn read_database(intake: &mut Intake, sessions: &mut Sessions) -> Result<Readings, Stop> {
    let Surroundings { plan, reporter, .. } = intake.around;
    let is_shared = sessions.is_shared(intake.around);
    let session = sessions.of(intake.around)?;
    if is_shared && let Some(reason) = session.snapshot_gap(&plan.source)? {
        reporter.warn(format!(
            "{} may not be read at the same instant as the job's other rows: {reason}",
            plan.step.dataset
        ));
    }
    let mut readings = Readings::default();
    let mut mark = Mark::at(session.moment.clock);
    if let Some(open) = session.moment.open_transactions.clone() {
        let transactions = plan.state.last_runs.transactions.look(mark.at, open);
        mark.oldest_transaction = transactions.oldest();
        readings.transactions = Some(transactions);
    }

    let mut in_source = BTreeSet::new();
    let units = match planner::divide(plan) {
        Division::Whole(units) => units,
        Division::ByIdentifier(discovery) => discover_units(session, intake, &discovery, &mut in_source)?,
    };
    let spool = spool_of(intake.around);
    let earlier = earlier_readings(&spool, &units);
    if is_shared && !earlier.is_empty() {
        let dataset = &plan.step.dataset;
        reporter.warn(format!("part of {dataset} was read by an earlier attempt, and so before the job's other rows"));
    }
    let journal = journal::read(session, intake, mark.at, !earlier.is_empty())?;
    let outcome = journal.as_ref().map_or(JournalOutcome::Unused, |journal| journal.outcome);
    let reads = planner::plan_reads(plan, &units, outcome, &earlier);
    check_changed_columns(intake, &reads)?;
    let goes_by_date = plan.step.has_changed_columns() || !plan.source.rules.is_empty();
    let reads_changes = plan.step.behaviour.since == Since::LastRun && units.iter().any(|unit| unit.since.is_some());
    if session.moment.is_standby && goes_by_date && reads_changes {
        reporter.warn(format!(
            "{} is read from a standby, which does not show the primary's open transactions, so the rows of one that \
             outlasts `incremental.overlap` might not arrive; read the primary, or use a journal",
            plan.step.dataset
        ));
    }

    let mut reader = DatabaseReader { session, spool, mark, journal: journal.as_ref(), languages: None };
    readings.finished = reader.run_all(intake, &units, &reads)?;
    check_listed_identifiers(intake, &readings.finished, &in_source);
    let coverage = plan.coverage();
    readings.whole = coverage.is_whole().then_some(mark);
    readings.compared = (plan.step.behaviour.compares_keys || outcome == JournalOutcome::Lost).then_some(coverage);
    readings.journal = journal.and_then(|journal| journal.next_position);
    Ok(readings)
}

/// `in_source` gets the identifiers that the source itself has listed.
fn discover_units(
    session: &mut Session,
    intake: &Intake,
    discovery: &Discovery,
    in_source: &mut BTreeSet<Identifier>,
) -> Result<Vec<Unit>> {
    let Surroundings { plan, base, .. } = intake.around;
    if plan.source.has_query() {
        for scope in &discovery.in_source {
            in_source.extend(discover_identifiers(session, intake, scope.as_ref())?);
        }
    }
    let mut found = in_source.clone();
    if let Some(base) = base.filter(|_| discovery.in_base) {
        found.extend(row_counts(base, plan)?.into_keys());
    }
    if !plan.source.has_query() && found.is_empty() && !discovery.in_source.is_empty() {
        let dataset = &plan.step.dataset;
        bail!(
            InvalidRequest,
            "{dataset} has no `sql` or `table` from which to find its identifiers; name them in the load"
        );
    }
    Ok(planner::identifier_units(plan, found, &intake.controller_kinds()))
}

/// What an earlier attempt kept is of use only while the live generation, its last runs and the recipe are the same.
fn spool_of(around: Surroundings) -> Spool {
    let live = around.catalog.live(&around.plan.step.dataset).map(|live| live.name);
    let context = format!("{live:?} {:?} {:?}", around.plan.state.last_runs.regular, around.plan.recipe);
    let folder = WorkFolder::of(around.config).spool(around.reporter.job());
    Spool::new(folder, around.reporter.step, around.plan.name(), context)
}

fn earlier_readings(spool: &Spool, units: &[Unit]) -> BTreeMap<Identifier, EarlierReading> {
    let mut earlier = BTreeMap::new();
    for identifier in units.iter().filter_map(|unit| unit.identifier.as_ref()) {
        if let Some(reading) = spool.finished(identifier) {
            earlier.insert(identifier.clone(), reading);
        }
    }
    earlier
}

/// An identifier that the source lists has rows, unless the query for them spells it otherwise than the source does.
fn check_listed_identifiers(intake: &Intake, finished: &[Finished], in_source: &BTreeSet<Identifier>) {
    let Surroundings { plan, reporter, .. } = intake.around;
    if !plan.step.replaces() || !plan.source.rules.is_empty() || plan.step.definition.languages.is_some() {
        return;
    }
    let read = finished.iter().filter_map(|finished| finished.unit.identifier.as_ref());
    let mut missed =
        read.filter(|identifier| in_source.contains(identifier) && intake.identifiers.rows_of(identifier) == 0);
    if let Some(first) = missed.next() {
        reporter.warn(format!(
            "the source lists {} identifier(s) for which no row was loaded, such as `{first}`; if it spells them \
             otherwise, cast the controller to its attribute's type in the SQL",
            missed.count() + 1
        ));
    }
}

fn check_changed_columns(intake: &Intake, reads: &[Read]) -> Result<()> {
    if reads.iter().all(|read| read.unit.since.is_none()) {
        return Ok(());
    }
    for name in &intake.around.plan.step.definition.incremental.changed.0 {
        if let Some(wrong) = intake.schema.find(name).filter(|attribute| attribute.settled && !attribute.kind.is_time())
        {
            let (name, kind) = (&wrong.name, wrong.kind.with_article());
            bail!(InvalidConfig, "`incremental.changed` names `{name}`, which is {kind} and not a date or a timestamp");
        }
    }
    Ok(())
}

/// Shows how far an identifier is, in the job's list of them.
fn show(around: Surroundings, listed_at: Option<usize>, state: StepState, rows: u64) {
    if let Some(place) = listed_at {
        around.reporter.show_identifier(place, state, rows);
    }
}

struct DatabaseReader<'a> {
    session: &'a mut Session,
    spool: Spool,
    /// This attempt's snapshot.
    mark: Mark,
    journal: Option<&'a JournalReading>,
    /// The languages that the source has, once it has been asked.
    languages: Option<Vec<String>>,
}

impl DatabaseReader<'_> {
    fn run_all(&mut self, intake: &mut Intake, units: &[Unit], reads: &[Read]) -> Result<Vec<Finished>, Stop> {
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
