//! Reads a database: asks it what the planner needs to know, has the reads planned and run, and says what they covered.

use std::collections::{BTreeMap, BTreeSet};

use super::database_reader::DatabaseReader;
use super::discovery::discover_identifiers;
use super::identifiers::row_counts;
use super::intake::Intake;
use super::journal;
use super::sessions::Sessions;
use super::spool::Spool;
use super::stream::Stop;
use super::surroundings::Surroundings;
use crate::load::planner::{
    self, Discovery, Division, EarlierReading, Finished, JournalOutcome, Read, Readings, Since, Unit,
};
use crate::load::store::WorkFolder;
use crate::model::{Identifier, Mark, Result};
use crate::source::database::Session;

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
    let is_resumed = !earlier.is_empty();
    if is_shared && is_resumed {
        let dataset = &plan.step.dataset;
        reporter.warn(format!("part of {dataset} was read by an earlier attempt, and so before the job's other rows"));
    }
    let journal = journal::read(session, intake, mark.at, is_resumed)?;
    let outcome = journal.as_ref().map_or(JournalOutcome::Unused, |journal| journal.outcome);
    let reads = planner::plan_reads(plan, &units, outcome, &earlier);
    check_changed_columns(intake, &reads)?;
    if session.moment.is_standby {
        warn_of_standby(intake.around, &units);
    }

    let mut reader = DatabaseReader::new(session, spool, mark, journal.as_ref());
    readings.finished = reader.run_all(intake, &units, &reads)?;
    check_listed_identifiers(intake, &readings.finished, &in_source);
    let coverage = plan.coverage();
    readings.whole = coverage.is_whole().then_some(mark);
    readings.compared = (plan.step.behaviour.compares_keys || outcome == JournalOutcome::Lost).then_some(coverage);
    readings.journal = journal.and_then(|journal| journal.next_position);
    Ok(readings)
}

/// Only a load that reads changes by their date can miss any.
fn warn_of_standby(around: Surroundings, units: &[Unit]) {
    let Surroundings { plan, reporter, .. } = around;
    let goes_by_date = plan.step.has_changed_columns() || !plan.source.rules.is_empty();
    let reads_changes = plan.step.behaviour.since == Since::LastRun && units.iter().any(|unit| unit.since.is_some());
    if goes_by_date && reads_changes {
        reporter.warn(format!(
            "{} is read from a standby, which does not show the primary's open transactions, so the rows of one that \
             outlasts `incremental.overlap` might not arrive; read the primary, or use a journal",
            plan.step.dataset
        ));
    }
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
