//! The list of reads that a load sends to its database, in their order.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::coverage::Coverage;
use super::journal::JournalOutcome;
use super::queries::{Query, Text, queries_of};
use super::source::SourcePlan;
use super::units::Unit;
use crate::config::Operation;
use crate::model::{Identifier, Mark};

/// When an attempt of the job read an identifier.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(in crate::load) struct EarlierReading {
    /// From 1. The source's clock may have stepped back between two attempts, so it cannot order them.
    pub attempt: u32,
    /// The source's snapshot.
    pub mark: Mark,
}

#[derive(Clone, Copy, Debug)]
pub(in crate::load) enum Spooling {
    Off,
    /// What is read is also kept, as this attempt's, in case the job fails and is resumed.
    Write {
        attempt: u32,
    },
    /// The source is not asked, since an earlier attempt kept its answer.
    Replay(EarlierReading),
}

/// What goes with the read that finishes a unit.
#[derive(Debug)]
pub(in crate::load) struct OwnRead {
    /// The place of the unit's identifier in the job's list of them.
    pub listed_at: Option<usize>,
    pub spooling: Spooling,
}

#[derive(Debug)]
pub(in crate::load) struct Read {
    /// It gives the queries their parameters.
    pub unit: Unit,
    /// Rows outside this are dropped.
    pub coverage: Coverage,
    pub queries: Vec<Query>,
    /// `None` for a rule that names no controller, which runs once for all the identifiers that use it.
    pub own: Option<OwnRead>,
}

impl Read {
    pub(in crate::load) fn spooling(&self) -> Spooling {
        self.own.as_ref().map_or(Spooling::Off, |own| own.spooling)
    }
}

/// `earlier` has the identifiers that earlier attempts of the job have finished.
pub(in crate::load) fn plan_reads(
    plan: &SourcePlan,
    units: &[Unit],
    journal: JournalOutcome,
    earlier: &BTreeMap<Identifier, EarlierReading>,
) -> Vec<Read> {
    let can_share = units.iter().all(|unit| unit.identifier.is_some());
    let this_attempt = earlier.values().map(|reading| reading.attempt).max().unwrap_or(0) + 1;
    let (mut shared, mut own) = (Vec::new(), Vec::new());
    let mut listed = 0..;
    for unit in units {
        let mut unit = unit.clone();
        if journal == JournalOutcome::Lost {
            unit.since = None;
        }
        let mut queries = Vec::new();
        for query in queries_of(plan, unit.since, journal) {
            if can_share && query.text == Text::Rule && !query.is_rule_per_identifier(plan) {
                share(&mut shared, query, &unit);
            } else {
                queries.push(query);
            }
        }
        let spooling = match unit.identifier.as_ref().map(|identifier| earlier.get(identifier)) {
            Some(Some(reading)) => Spooling::Replay(*reading),
            Some(None) if units.len() > 1 && plan.step.replaces() => Spooling::Write { attempt: this_attempt },
            _ => Spooling::Off,
        };
        let listed_at = if unit.identifier.is_some() { listed.next() } else { None };
        own.push(Read { coverage: unit.coverage(), unit, queries, own: Some(OwnRead { listed_at, spooling }) });
    }
    in_order(shared, own)
}

/// Has the shared read of a rule cover this unit too, from the earlier of their dates.
fn share(shared: &mut Vec<Read>, query: Query, unit: &Unit) {
    let coverage = unit.coverage();
    match shared.iter_mut().find(|read| read.queries == [query] && read.unit.options == unit.options) {
        Some(read) => {
            read.unit.since = read.unit.since.min(unit.since);
            read.coverage.only.get_or_insert_default().extend_from_slice(coverage.scopes());
        }
        None => {
            let unit = Unit { identifier: None, ..unit.clone() };
            shared.push(Read { unit, coverage, queries: vec![query], own: None });
        }
    }
}

/// Of two rows with one key the first to be read wins. So later rules come before earlier ones, and later attempts
/// before earlier ones.
fn in_order(shared: Vec<Read>, mut own: Vec<Read>) -> Vec<Read> {
    let own_queries = own.iter().flat_map(|read| &read.queries);
    let first_own_upsert =
        own_queries.filter(|query| query.operation == Operation::Upsert).map(|query| query.rule).min();
    let goes_first = |read: &Read| {
        let query = read.queries[0];
        query.operation != Operation::Upsert || first_own_upsert.is_some_and(|own| query.rule > own)
    };
    let (mut reads, last): (Vec<Read>, Vec<Read>) = shared.into_iter().partition(goes_first);
    own.sort_by_key(|read| match read.spooling() {
        Spooling::Replay(earlier) => Some(Reverse(earlier.attempt)),
        Spooling::Off | Spooling::Write { .. } => None,
    });
    reads.extend(own);
    reads.extend(last);
    reads
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::load::planner::examples::{TABLE, org, plan, second};
    use crate::load::planner::units::identifier_units;

    fn reads_of(plan: &SourcePlan, journal: JournalOutcome, earlier: &[(&str, u32, i64)]) -> Vec<Read> {
        let units = identifier_units(plan, [org("a"), org("b"), org("c")].into(), &[None]);
        let reading = |attempt, at| EarlierReading { attempt, mark: Mark::at(second(at)) };
        let earlier = earlier.iter().map(|(name, attempt, at)| (org(name), reading(*attempt, *at))).collect();
        plan_reads(plan, &units, journal, &earlier)
    }

    fn names(read: &Read) -> String {
        read.coverage.scopes().iter().map(|scope| scope.identifier.to_string()).collect()
    }

    #[test]
    fn later_attempts_are_read_first_whatever_the_clock_said() {
        let reads = reads_of(
            &plan(TABLE, json!({"type": "sequential"}), &[]),
            JournalOutcome::Unused,
            &[("a", 1, 90), ("b", 2, 10)],
        );
        assert_eq!(reads.iter().map(names).collect::<Vec<_>>(), ["c", "b", "a"]);
        assert!(matches!(reads[0].own, Some(OwnRead { listed_at: Some(2), spooling: Spooling::Write { attempt: 3 } })));
    }

    #[test]
    fn a_rule_with_no_controller_runs_once_from_the_earliest_date_and_in_its_rank() {
        let rule =
            |operation, sql| format!("[[rules]]\non = 'incremental'\noperation = '{operation}'\nsql = '{sql}'\n");
        let rules = [rule("upsert", "x"), rule("upsert", ":org"), rule("upsert", "x"), rule("delete", "x")].concat();
        let plan = plan(&format!("{TABLE}{rules}"), json!({"type": "incremental"}), &[("a", 9), ("b", 4)]);
        let describe = |read: &Read| (read.queries[0].rule, names(read), read.unit.since);
        let read: Vec<_> = reads_of(&plan, JournalOutcome::Unused, &[]).iter().map(describe).collect();
        let expected = [(4, "ab", 4), (3, "ab", 4), (2, "a", 9), (2, "b", 4), (1, "ab", 4)];
        assert_eq!(read, expected.map(|(rule, names, since)| (rule, names.to_owned(), Some(second(since)))));
    }

    #[test]
    fn a_lost_journal_has_every_unit_read_from_the_beginning() {
        let plan = plan(TABLE, json!({"type": "incremental"}), &[("a", 9), ("b", 4)]);
        let dates: Vec<_> = reads_of(&plan, JournalOutcome::Lost, &[]).iter().map(|read| read.unit.since).collect();
        assert_eq!(dates, [None, None]);
    }
}
