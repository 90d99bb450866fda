//! The last runs after a load.

use std::collections::BTreeMap;

use super::behaviour::LastRunEffect;
use super::coverage::Coverage;
use super::source::SourcePlan;
use super::units::Unit;
use crate::model::{BEFORE_ALL_CHANGES, Identifier, JournalPosition, LastRuns, Mark, OpenTransactions, Scope, Time};

/// A unit that has been read.
pub(in crate::load) struct Finished {
    pub unit: Unit,
    /// The source as it was for the attempt that read the unit.
    pub mark: Mark,
}

/// What the executor has read of one source.
#[derive(Default)]
pub(in crate::load) struct Readings {
    pub finished: Vec<Finished>,
    /// The request's scopes that leave out a controller, spelt as identifiers are.
    pub named_in_part: Vec<Scope>,
    /// This attempt's snapshot, if the load covers the whole dataset.
    pub whole: Option<Mark>,
    /// The rows whose keys have all been read, so that those not read are gone.
    pub compared: Option<Coverage>,
    /// Where the journal's position has moved to, if it has.
    pub journal: Option<JournalPosition>,
    /// Where the source can tell.
    pub transactions: Option<OpenTransactions>,
}

/// The newest `changed` value seen, in the whole dataset and in each identifier.
#[derive(Default)]
pub(in crate::load) struct NewestChanges {
    pub whole: Option<Time>,
    pub own: BTreeMap<Identifier, Time>,
}

pub(in crate::load) fn last_runs_after(plan: &SourcePlan, readings: &Readings, newest: &NewestChanges) -> LastRuns {
    let mut last_runs = plan.state.last_runs.clone();
    if let Some(position) = &readings.journal {
        last_runs.journal = Some(position.clone());
    }
    if let Some(transactions) = &readings.transactions {
        last_runs.transactions = transactions.clone();
    }
    match plan.step.behaviour.last_runs {
        LastRunEffect::Move => move_marks(&mut last_runs, plan, readings, newest),
        LastRunEffect::Stay => {}
        LastRunEffect::Clear => last_runs = LastRuns::default(),
    }
    last_runs
}

fn move_marks(last_runs: &mut LastRuns, plan: &SourcePlan, readings: &Readings, newest: &NewestChanges) {
    // One source has one clock, so a change seen anywhere shows how far it has come. That does not hold after a
    // resume, when the units come from several snapshots.
    let is_one_snapshot = readings.finished.windows(2).all(|pair| pair[0].mark.at == pair[1].mark.at);
    let mut own_marks = Vec::new();
    for Finished { unit, mark } in &readings.finished {
        if let Some(identifier) = &unit.identifier {
            let seen = if is_one_snapshot { newest.whole } else { newest.own.get(identifier).copied() };
            own_marks.push(Finished { unit: unit.clone(), mark: with_newest_change(*mark, seen, unit, plan) });
        }
    }
    let micro = plan.step.micro.as_deref();
    if let Some(snapshot) = readings.whole {
        let unit = Unit::new(plan, None);
        let mut mark = with_newest_change(snapshot, newest.whole, &unit, plan);
        // The whole dataset is only as fresh as what an earlier attempt read.
        for resumed in own_marks.iter().filter(|own| own.mark.at < snapshot.at) {
            mark = mark.earliest(resumed.mark);
        }
        if plan.step.replaces() {
            last_runs.options.set(None, unit.options);
        }
        last_runs.record(None, micro, mark);
        last_runs.whole_loaded = true;
        last_runs.followed.clear();
    }
    if !plan.state.last_runs.whole_loaded {
        for scope in &readings.named_in_part {
            let is_followed = last_runs.followed.iter().any(|followed| followed.scope == *scope);
            if plan.step.replaces() || !is_followed {
                last_runs.follow(scope.clone(), Unit::new(plan, None).options);
            }
        }
    }
    for Finished { unit, mark } in own_marks {
        let identifier = unit.identifier.as_ref();
        last_runs.record(identifier, micro, mark);
        if *last_runs.options_of(identifier) != unit.options {
            last_runs.options.set(identifier, unit.options);
        }
    }
}

/// A unit that read only changes, and saw none newer, has come as far as its last run had.
fn with_newest_change(mark: Mark, seen: Option<Time>, unit: &Unit, plan: &SourcePlan) -> Mark {
    if !plan.step.has_changed_columns() {
        return mark;
    }
    let mut newest_change = seen;
    if unit.since.is_some()
        && let Some(earlier) = plan.state.last_runs.mark(unit.identifier.as_ref(), plan.step.micro.as_deref())
    {
        newest_change = seen.max(Some(earlier.reached()));
    }
    // Where the source had no stamp at all, any that it has later is new, whatever its clock or zone.
    Mark { newest_change: Some(newest_change.unwrap_or(BEFORE_ALL_CHANGES)), ..mark }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::load::planner::examples::{TABLE, org, plan, second};
    use crate::model::time::SECOND;

    /// With no stamp seen.
    const BEGINNING: i64 = BEFORE_ALL_CHANGES.0 / SECOND;

    /// The seconds from which the whole dataset, `a` and `b` are read next. The snapshot is at second 100.
    fn next_reads(plan: &SourcePlan, finished: &[(&str, i64)], newest: &[(&str, i64)]) -> [Option<i64>; 3] {
        let unit =
            |(name, at): &(&str, i64)| Finished { unit: Unit::new(plan, Some(org(name))), mark: Mark::at(second(*at)) };
        let readings = Readings {
            finished: finished.iter().map(unit).collect(),
            whole: plan.coverage().is_whole().then_some(Mark::at(second(100))),
            ..Readings::default()
        };
        let own: BTreeMap<_, _> = newest.iter().map(|(name, at)| (org(name), second(*at))).collect();
        let after = last_runs_after(plan, &readings, &NewestChanges { whole: own.values().copied().max(), own });
        let read_from = |mark: Mark| mark.read_from(std::time::Duration::ZERO).0 / SECOND;
        [None, Some(org("a")), Some(org("b"))].map(|identifier| after.mark(identifier.as_ref(), None).map(read_from))
    }

    #[test]
    fn a_last_run_claims_no_more_than_was_read() {
        type Seconds<'a> = &'a [(&'a str, i64)];
        let (incremental, sequential) = (json!({"type": "incremental"}), json!({"type": "sequential"}));
        let cases: [(_, Seconds, Seconds, Seconds, _); 9] = [
            (json!({}), &[("*", 10), ("a", 5)], &[], &[], [Some(BEGINNING); 3]),
            (json!({}), &[], &[], &[("a", 70)], [Some(70); 3]),
            (incremental.clone(), &[("*", 10)], &[], &[("a", 70)], [Some(70); 3]),
            (incremental, &[("*", 10)], &[], &[], [Some(10); 3]),
            (json!({"identifiers": ["a"]}), &[("*", 10)], &[("a", 100)], &[], [Some(10), Some(BEGINNING), Some(10)]),
            (json!({"identifiers": ["a"]}), &[], &[("a", 100)], &[], [None, Some(BEGINNING), None]),
            (sequential.clone(), &[], &[("a", 100), ("b", 100)], &[("a", 70), ("b", 30)], [Some(70); 3]),
            (sequential, &[], &[("a", 100), ("b", 50)], &[("a", 70), ("b", 30)], [Some(30), Some(70), Some(30)]),
            (json!({"type": "historical"}), &[("*", 10)], &[], &[("a", 70)], [Some(10); 3]),
        ];
        for (load, before, finished, newest, expected) in cases {
            assert_eq!(
                next_reads(&plan(TABLE, load.clone(), before), finished, newest),
                expected,
                "{load} {finished:?}"
            );
        }
    }
}
