//! Divides a load into units that are each read from one date, with one set of options.

use std::collections::BTreeSet;

use super::behaviour::Since;
use super::coverage::Coverage;
use super::journal::JournalOutcome;
use super::queries::queries_of;
use super::source::SourcePlan;
use crate::model::{AttributeType, Identifier, Options, Scope, Time};

#[derive(Clone, Debug)]
pub(in crate::load) struct Unit {
    /// `None` is the whole dataset, less `except`.
    pub identifier: Option<Identifier>,
    pub except: Vec<Identifier>,
    /// `None` reads everything.
    pub since: Option<Time>,
    pub options: Options,
}

impl Unit {
    pub(in crate::load) fn new(plan: &SourcePlan, identifier: Option<Identifier>) -> Self {
        let options = if plan.step.replaces() {
            &plan.step.requested_options
        } else {
            plan.state.last_runs.options_of(identifier.as_ref())
        };
        let since = match plan.step.behaviour.since {
            Since::LastRun if plan.step.has_base => {
                let last_run = plan.state.last_runs.mark(identifier.as_ref(), plan.step.micro.as_deref());
                last_run.map(|mark| mark.read_from(plan.step.definition.incremental.overlap.0))
            }
            Since::LastRun | Since::Beginning => None,
            Since::Requested => plan.step.requested_since,
        };
        Self { identifier, except: Vec::new(), since, options: options.clone() }
    }

    pub(in crate::load) fn coverage(&self) -> Coverage {
        let only = self.identifier.clone().map(|identifier| vec![Scope::from(identifier)]);
        Coverage { only, except: self.except.clone() }
    }
}

pub(in crate::load) enum Division {
    /// One unit for the whole dataset, then one for each identifier that it would not serve.
    Whole(Vec<Unit>),
    /// One unit for each identifier, which [`identifier_units`] gives once they are known.
    ByIdentifier(Discovery),
}

/// Where to look for the identifiers that the request does not name exactly.
pub(in crate::load) struct Discovery {
    /// Each is one question to the source. `None` asks for all its identifiers.
    pub in_source: Vec<Option<Scope>>,
    /// Whether those of the base count too, since the source may no longer have them.
    pub in_base: bool,
}

/// For a database, which is asked for each unit apart.
pub(in crate::load) fn divide(plan: &SourcePlan) -> Division {
    let coverage = plan.coverage();
    let units = whole_units(plan);
    let mut queries = units.iter().flat_map(|unit| queries_of(plan, unit.since, JournalOutcome::Unused));
    let has_rule_per_identifier = queries.any(|query| query.is_rule_per_identifier(plan));
    if coverage.is_whole() && !has_rule_per_identifier && !plan.step.behaviour.by_identifier {
        return Division::Whole(units);
    }
    let in_source: Vec<Option<Scope>> = match coverage.only {
        Some(scopes) => scopes.into_iter().filter(|scope| !scope.is_exact()).map(Some).collect(),
        None => vec![None],
    };
    // A load that starts empty removes the identifiers that are left over without asking for them.
    let drops_leftovers = plan.step.starts_empty && plan.source.has_query();
    Division::ByIdentifier(Discovery { in_base: !in_source.is_empty() && !drops_leftovers, in_source })
}

fn whole_units(plan: &SourcePlan) -> Vec<Unit> {
    let mut whole = Unit::new(plan, None);
    let mut others = Vec::new();
    if !plan.step.replaces() {
        for identifier in plan.state.last_runs.identifiers() {
            let own = Unit::new(plan, Some(identifier.clone()));
            if own.options != whole.options || own.since < whole.since {
                whole.except.push(identifier);
                others.push(own);
            }
        }
    }
    others.insert(0, whole);
    others
}

/// One unit for each identifier: those named exactly, in their order, then those `found` that the load covers.
pub(in crate::load) fn identifier_units(
    plan: &SourcePlan,
    found: BTreeSet<Identifier>,
    controller_kinds: &[Option<AttributeType>],
) -> Vec<Unit> {
    let coverage = plan.coverage();
    let matcher = coverage.matcher(controller_kinds);
    let exact = coverage.scopes().iter().filter(|scope| scope.is_exact());
    let named = exact.map(|scope| scope.identifier.canonical(controller_kinds));
    let mut listed = BTreeSet::new();
    let mut units = Vec::new();
    for identifier in named.chain(found.into_iter().filter(|identifier| matcher.covers(identifier))) {
        if listed.insert(identifier.clone()) {
            units.push(Unit::new(plan, Some(identifier)));
        }
    }
    units
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::load::planner::examples::{TABLE, org, plan};
    use crate::model::time::SECOND;

    /// Such as `*-a@10 a@5`: all but `a` from second 10, and `a` from second 5. The source has `a` and `b`.
    fn units_of(plan: &SourcePlan) -> String {
        let units = match divide(plan) {
            Division::Whole(units) => units,
            Division::ByIdentifier(discovery) => {
                let found = if discovery.in_source.is_empty() { [].into() } else { [org("a"), org("b")].into() };
                identifier_units(plan, found, &[None])
            }
        };
        let describe = |unit: &Unit| {
            let name = unit.identifier.as_ref().map_or("*".to_owned(), ToString::to_string);
            let except: String = unit.except.iter().map(|identifier| format!("-{identifier}")).collect();
            name + &except + &unit.since.map_or(String::new(), |since| format!("@{}", since.0 / SECOND))
        };
        units.iter().map(describe).collect::<Vec<_>>().join(" ")
    }

    #[test]
    fn each_identifier_is_read_from_its_own_last_run() {
        let incremental = json!({"type": "incremental"});
        let cases: [(_, &[(&str, i64)], _); 10] = [
            (json!({}), &[("*", 10), ("a", 5)], "*"),
            (json!({"type": "sequential"}), &[], "a b"),
            (json!({"identifiers": ["c", "a"]}), &[("*", 10)], "c a"),
            (incremental.clone(), &[], "*"),
            (incremental.clone(), &[("*", 10)], "*@10"),
            (incremental.clone(), &[("*", 10), ("a", 20)], "*@10"),
            (incremental.clone(), &[("*", 10), ("a", 5)], "*-a@10 a@5"),
            (incremental, &[("b", 7)], "b@7"),
            (json!({"type": "incremental", "identifiers": ["a", "b"]}), &[("*", 10), ("a", 20)], "a@20 b@10"),
            (json!({"type": "historical", "since": "1970-01-01T00:00:03Z"}), &[("*", 10)], "*@3"),
        ];
        for (load, last_runs, expected) in cases {
            assert_eq!(units_of(&plan(TABLE, load.clone(), last_runs)), expected, "{load} after {last_runs:?}");
        }
    }

    #[test]
    fn a_rule_that_names_a_controller_divides_a_whole_load() {
        let definition = format!("{TABLE}[[rules]]\non = 'full'\noperation = 'upsert'\nsql = 'SELECT :org'");
        assert_eq!(units_of(&plan(&definition, json!({}), &[])), "a b");
    }
}
