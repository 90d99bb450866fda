//! Decides which queries a load sends to its database, and in what order.
//!
//! All run in one snapshot, so their order only decides who wins. Deletes and updates are read first and applied
//! later, and upserts are read last rule first; the result is that of deletes first and then the rules in order.

use std::collections::BTreeSet;

use super::marks::Finished;
use super::reading::Reading;
use super::scopes::{self, Coverage};
use super::spool::{EarlierReading, Spool};
use super::statements::{Query, Source, Spooling, Text};
use super::units::Unit;
use crate::config::{Operation, RuleTrigger};
use crate::load::WorkFolder;
use crate::model::{IdentifierReport, LoadType, Mark, Result, StepState, find_name};
use crate::source::database::{Session, parameter_names};

impl<'a> Reading<'a> {
    pub(super) fn read_database(&mut self) -> Result<()> {
        let (intent, definition) = (self.intent, &self.intent.definition);
        let name = definition.source.connection.as_deref().unwrap_or_default();
        let connection = self
            .config
            .settings
            .connections
            .get(name)
            .ok_or_else(|| fault!(InvalidConfig, "{} has no source", intent.dataset))?;
        let session = Session::open(name, connection, &self.config.home, &self.task.cancel)?;
        let mut mark = Mark::at(session.moment.clock);
        if let Some(open) = session.moment.open_transactions.clone() {
            self.last_runs.transactions = self.last_runs.transactions.look(mark.at, open);
            mark.oldest_transaction = self.last_runs.transactions.oldest();
        }
        let context = format!(
            "{:?} {:?}",
            self.service.live.catalog.live(intent.dataset).map(|live| live.name),
            intent.last_runs.regular
        );
        let spool = Spool::new(WorkFolder::of(&self.config).spool(self.task.id), intent.number, context);
        let mut source = Source { session, spool, mark, languages: None, journal: None };

        let coverage = intent.coverage();
        let mut units = self.units(&mut source, &coverage)?;
        let resumes = units
            .iter()
            .any(|unit| unit.identifier.as_ref().is_some_and(|identifier| source.spool.finished(identifier).is_some()));
        let lost_journal = self.read_journal(&mut source, &coverage, resumes)?;
        if lost_journal {
            units.iter_mut().for_each(|unit| unit.since = None);
        }
        self.check_changed_columns(&units)?;
        self.read_units(&mut source, &units, &coverage, intent.compares_keys() || lost_journal)?;
        self.whole = coverage.is_whole().then_some(mark);
        Ok(())
    }

    fn check_changed_columns(&self, units: &[Unit]) -> Result<()> {
        let changed = self.intent.definition.incremental.changed.0.iter().filter_map(|name| self.schema.find(name));
        match changed
            .filter(|_| units.iter().any(|unit| unit.since.is_some()))
            .find(|attribute| attribute.settled && !attribute.kind.is_time())
        {
            Some(wrong) => bail!(
                InvalidConfig,
                "`incremental.changed` names `{}`, which is {} and not a date or a timestamp",
                wrong.name,
                wrong.kind.with_article()
            ),
            None => Ok(()),
        }
    }

    /// Whether hand-written SQL must run once for each identifier.
    fn is_per_identifier(&self, sql: &str) -> bool {
        let names = self.intent.definition.controllers().iter().map(String::as_str).chain(["identifier"]);
        !self.intent.definition.controllers().is_empty()
            && parameter_names(sql).any(|name| find_name(name, names.clone()).is_some())
    }

    fn units(&mut self, source: &mut Source, coverage: &Coverage) -> Result<Vec<Unit>> {
        let (intent, definition) = (self.intent, &self.intent.definition);
        let whole_units = intent.whole_units();
        let queries = whole_units.iter().flat_map(|unit| self.queries(unit, intent.compares_keys(), false));
        let by_rule =
            queries.into_iter().any(|query| matches!(query.text, Text::Rule(sql) if self.is_per_identifier(sql)));
        if coverage.is_whole() && !by_rule && !intent.is(LoadType::Sequential) {
            return Ok(whole_units);
        }
        let mut found = BTreeSet::new();
        let partial: Vec<_> = coverage
            .only
            .as_ref()
            .map_or(vec![None], |scopes| scopes.iter().filter(|scope| !scope.is_exact()).map(Some).collect());
        for scope in &partial {
            found.extend(self.discover_identifiers(source, *scope)?);
        }
        let has_query = definition.source.sql.is_some() || definition.source.table.is_some();
        // A full load removes the identifiers that are left over without asking for them.
        if let Some(base) = intent.base.as_ref().filter(|_| !(partial.is_empty() || (intent.fresh && has_query))) {
            found.extend(scopes::row_counts(base, definition)?.into_keys());
        }
        if !has_query && found.is_empty() && !partial.is_empty() {
            bail!(
                InvalidRequest,
                "{} has no `sql` or `table` from which to find its identifiers; name them in the load",
                intent.dataset
            );
        }
        Ok(intent.identifier_units(coverage, found, &self.controller_kinds()))
    }

    /// A unit's queries, in the order in which they are read.
    fn queries(&self, unit: &Unit, compares_keys: bool, with_journal: bool) -> Vec<Query<'a>> {
        let (intent, definition) = (self.intent, &*self.intent.definition);
        let trigger = if unit.since.is_some() || intent.is(LoadType::Deletes) {
            RuleTrigger::Incremental
        } else {
            RuleTrigger::Full
        };
        let all_rules = || {
            (1..).zip(&definition.rules).map(|(number, rule)| {
                (rule.on, Query { operation: rule.operation, rule: number, text: Text::Rule(&rule.sql) })
            })
        };
        let rules = |operation: Operation| {
            all_rules()
                .filter(move |(on, query)| *on == trigger && query.operation == operation)
                .map(|(_, query)| query)
        };
        let composed = |operation, rule, text| Query { operation, rule, text };
        let mut queries = Vec::new();
        let mut reads_everything = false;
        if !intent.is(LoadType::Deletes) {
            if !intent.is(LoadType::Historical) {
                queries.extend(rules(Operation::Delete).chain(rules(Operation::DeleteByQuery)));
            }
            queries.extend(rules(Operation::Update));
            let follows_journal = with_journal && unit.since.is_some();
            let mut upserts: Vec<_> = rules(Operation::Upsert).collect();
            let by_date = unit.since.is_some() && !definition.incremental.changed.0.is_empty();
            if upserts.is_empty() && (by_date || !follows_journal) {
                reads_everything = !by_date;
                let full_rules = all_rules().filter(|(_, query)| {
                    query.operation == Operation::Upsert
                        && definition.source.sql.is_none()
                        && definition.source.table.is_none()
                });
                upserts.extend(full_rules.map(|(_, query)| query));
                upserts.extend(upserts.is_empty().then_some(composed(Operation::Upsert, 0, Text::Rows)));
            }
            queries.extend(follows_journal.then_some(composed(Operation::Upsert, usize::MAX, Text::Journaled)));
            queries.extend(upserts.into_iter().rev());
        }
        if compares_keys
            && !intent.replaces()
            && !reads_everything
            && unit.since.is_some() != intent.is(LoadType::Deletes)
        {
            let any_rule = all_rules().map(|(_, query)| query).filter(|query| query.operation == Operation::Keys);
            let mut keys: Vec<_> = rules(Operation::Keys).collect();
            keys.extend(any_rule.filter(|_| rules(Operation::Keys).next().is_none()));
            keys.extend(keys.is_empty().then_some(composed(Operation::Keys, 0, Text::Keys)));
            queries.extend(keys);
        } else if intent.replaces() {
            queries.extend(rules(Operation::Keys));
        }
        queries
    }

    fn read_units(
        &mut self,
        source: &mut Source,
        units: &[Unit],
        coverage: &Coverage,
        compares_keys: bool,
    ) -> Result<()> {
        let listed = units.iter().filter_map(|unit| unit.identifier.as_ref());
        let pending = listed.map(|identifier| IdentifierReport {
            identifier: identifier.to_string(),
            state: StepState::Pending,
            rows: 0,
        });
        self.report(|report| report.identifiers = pending.collect());
        let unlisted = units.iter().filter(|unit| unit.identifier.is_none()).count();

        // A rule that names no controller runs once, from the earliest date, for all the identifiers that use it.
        let mut shared: Vec<(Query, Unit, Coverage)> = Vec::new();
        let mut own: Vec<(usize, &Unit, Vec<Query>, Option<EarlierReading>)> = Vec::new();
        for (position, unit) in units.iter().enumerate() {
            let is_shared =
                |query: &Query| unlisted == 0 && matches!(query.text, Text::Rule(sql) if !self.is_per_identifier(sql));
            let (common, queries): (Vec<_>, Vec<_>) =
                self.queries(unit, compares_keys, source.journal.is_some()).into_iter().partition(is_shared);
            for query in common {
                match shared
                    .iter_mut()
                    .find(|(known, like, _)| known.rule == query.rule && like.options == unit.options)
                {
                    Some((_, like, covered)) => {
                        like.since = like.since.min(unit.since);
                        covered.only.get_or_insert_default().extend(unit.coverage().only.into_iter().flatten());
                    }
                    None => shared.push((query, Unit { identifier: None, ..unit.clone() }, unit.coverage())),
                }
            }
            own.push((
                position,
                unit,
                queries,
                unit.identifier.as_ref().and_then(|identifier| source.spool.finished(identifier)),
            ));
        }
        let first_own_upsert = own
            .iter()
            .flat_map(|(_, _, queries, _)| queries)
            .filter(|query| query.operation == Operation::Upsert)
            .map(|query| query.rule)
            .min();
        let goes_first = |query: &Query| {
            query.operation != Operation::Upsert || first_own_upsert.is_some_and(|own| query.rule > own)
        };
        let (first, last): (Vec<_>, Vec<_>) = shared.into_iter().partition(|(query, ..)| goes_first(query));
        first
            .iter()
            .try_for_each(|(query, unit, covered)| self.run(source, query, unit, covered, &mut Spooling::Off))?;

        // Of two rows with one key, the one read later wins, so what earlier attempts read comes last.
        own.sort_by_key(|(_, _, _, earlier)| earlier.map(|earlier| std::cmp::Reverse(earlier.attempt)));
        let latest_attempt = own.iter().filter_map(|(.., earlier)| *earlier).map(|earlier| earlier.attempt).max();
        let this_reading = EarlierReading { attempt: latest_attempt.unwrap_or(0) + 1, mark: source.mark };
        let show = |reading: &Self, position: usize, state: StepState, rows: u64| {
            position.checked_sub(unlisted).into_iter().for_each(|at| {
                reading.report(|report| (report.identifiers[at].state, report.identifiers[at].rows) = (state, rows))
            });
        };
        own.iter()
            .filter(|(.., earlier)| earlier.is_some())
            .for_each(|(position, ..)| show(self, *position, StepState::Succeeded, 0));
        for (done, (position, unit, queries, earlier)) in own.iter().enumerate() {
            let mut spooling = match (&unit.identifier, earlier) {
                (_, Some(earlier)) => Spooling::Replay { attempt: earlier.attempt },
                (Some(identifier), None) if units.len() > 1 && self.intent.replaces() => {
                    Spooling::Write(source.spool.begin(identifier, this_reading)?)
                }
                _ => Spooling::Off,
            };
            show(self, *position, StepState::Running, 0);
            let read_before = self.merge.counts.read;
            let covered = unit.coverage();
            let ran = queries.iter().try_for_each(|query| self.run(source, query, unit, &covered, &mut spooling));
            ran.map_err(|error| {
                unit.identifier
                    .iter()
                    .fold(error, |error, identifier| error.at(format_args!("identifier `{identifier}`")))
            })?;
            if let Spooling::Write(writer) = spooling {
                writer.finish()?;
                crate::load::crash_point("identifier");
            }
            show(self, *position, StepState::Succeeded, self.merge.counts.read - read_before);
            self.finished.push(Finished { unit: (*unit).clone(), mark: earlier.unwrap_or(this_reading).mark });
            if units.len() > 1 {
                self.show_progress((done + 1) as f64 / units.len() as f64);
            }
        }
        last.iter()
            .try_for_each(|(query, unit, covered)| self.run(source, query, unit, covered, &mut Spooling::Off))?;
        if last.iter().chain(&first).any(|(query, ..)| query.operation == Operation::Upsert) {
            let rows = |unit: &Unit| {
                unit.identifier
                    .as_ref()
                    .and_then(|identifier| self.identifier_rows.get(identifier))
                    .copied()
                    .unwrap_or(0)
            };
            units
                .iter()
                .enumerate()
                .for_each(|(position, unit)| show(self, position, StepState::Succeeded, rows(unit)));
        }
        self.compared.extend(compares_keys.then(|| coverage.clone()));
        Ok(())
    }
}
