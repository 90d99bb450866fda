//! The queries that read one unit.
//!
//! All run in one snapshot, so their order only decides who wins. Deletes and updates are read first and applied
//! later, and upserts are read last rule first; the result is that of deletes first and then the rules in order.

use super::behaviour::Effect;
use super::journal::JournalOutcome;
use super::source::SourcePlan;
use crate::config::{Operation, RuleTrigger, SourceDefinition};
use crate::model::sql_text::parameter_names;
use crate::model::{Time, find_name};

/// Where a query's SQL comes from.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(in crate::load) enum Text {
    /// The source's rule of that number.
    Rule,
    /// Composed: the unit's rows, or those changed since its date.
    Rows,
    /// Composed: the rows that the journal names.
    Journaled,
    /// Composed: the unit's keys.
    Keys,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(in crate::load) struct Query {
    pub operation: Operation,
    /// Its rank among the load's queries. For a rule it is the rule's number, from 1.
    pub rule: usize,
    pub text: Text,
    /// Whether it reads from the beginning although its unit has a date.
    pub ignores_date: bool,
}

const ROWS: Query = Query { operation: Operation::Upsert, rule: 0, text: Text::Rows, ignores_date: false };
const JOURNALED: Query = Query { rule: usize::MAX, text: Text::Journaled, ..ROWS };
const KEYS: Query = Query { operation: Operation::Keys, text: Text::Keys, ..ROWS };

impl Query {
    /// `None` for one that Liveset composes.
    pub(in crate::load) fn rule_sql<'a>(&self, source: &'a SourceDefinition) -> Option<&'a str> {
        (self.text == Text::Rule).then(|| source.rules[self.rule - 1].sql.as_str())
    }

    /// Whether it is a rule that names a controller or `:identifier`, and so runs once for each identifier.
    pub(super) fn is_rule_per_identifier(&self, plan: &SourcePlan) -> bool {
        let Some(sql) = self.rule_sql(&plan.source) else { return false };
        let definition = &plan.step.definition;
        let names = || definition.controllers().iter().map(String::as_str).chain(["identifier"]);
        !definition.controllers().is_empty() && parameter_names(sql).any(|name| find_name(name, names()).is_some())
    }
}

/// The source's rules of one operation, in their order. With no `trigger`, those of either.
fn rules(source: &SourceDefinition, operation: Operation, trigger: Option<RuleTrigger>) -> Vec<Query> {
    let mut queries = Vec::new();
    for (number, rule) in (1..).zip(&source.rules) {
        if rule.operation == operation && trigger.is_none_or(|trigger| rule.on == trigger) {
            queries.push(Query { operation, rule: number, text: Text::Rule, ignores_date: false });
        }
    }
    queries
}

/// The queries of a unit that is read from `since`, in the order in which they are read.
pub(super) fn queries_of(plan: &SourcePlan, since: Option<Time>, journal: JournalOutcome) -> Vec<Query> {
    let source = &plan.source;
    let compares_keys = plan.step.behaviour.compares_keys || journal == JournalOutcome::Lost;
    if plan.step.behaviour.effect == Effect::CompareKeys {
        return key_queries(source);
    }
    let trigger = Some(if since.is_some() { RuleTrigger::Incremental } else { RuleTrigger::Full });
    let mut queries = Vec::new();
    if plan.step.behaviour.runs_delete_rules {
        queries.extend(rules(source, Operation::Delete, trigger));
        queries.extend(rules(source, Operation::DeleteByQuery, trigger));
    }
    // The rows are read as a full load reads them. What was deleted since the date must still go.
    if plan.rereads && since.is_some() {
        queries.extend(queries_of(plan, None, journal).into_iter().map(|query| Query { ignores_date: true, ..query }));
        return queries;
    }
    queries.extend(rules(source, Operation::Update, trigger));

    let follows_journal = journal == JournalOutcome::Followed && since.is_some();
    let reads_by_date = since.is_some() && plan.step.has_changed_columns();
    let mut upserts = rules(source, Operation::Upsert, trigger);
    let mut reads_every_row = since.is_none();
    if upserts.is_empty() && (reads_by_date || !follows_journal) {
        upserts = default_upserts(plan);
        reads_every_row = !reads_by_date;
    }
    if follows_journal {
        queries.push(JOURNALED);
    }
    queries.extend(upserts.into_iter().rev());

    if plan.step.replaces() {
        queries.extend(rules(source, Operation::Keys, trigger));
    } else if compares_keys && !reads_every_row {
        queries.extend(key_queries(source));
    }
    queries
}

/// For a load that no upsert rule is meant for: the source's own query or, lacking one, every upsert rule.
fn default_upserts(plan: &SourcePlan) -> Vec<Query> {
    let any_rules = rules(&plan.source, Operation::Upsert, None);
    if plan.source.has_query() || any_rules.is_empty() { vec![ROWS] } else { any_rules }
}

/// The rules of keys for incremental loads, else any rules of keys, else a composed query.
fn key_queries(source: &SourceDefinition) -> Vec<Query> {
    for trigger in [Some(RuleTrigger::Incremental), None] {
        let queries = rules(source, Operation::Keys, trigger);
        if !queries.is_empty() {
            return queries;
        }
    }
    vec![KEYS]
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::load::planner::examples::{TABLE, plan, second};

    #[test]
    fn each_type_of_load_has_its_queries() {
        use JournalOutcome::*;
        let undated = "key = 'id'\nsource = {connection = 'db', table = 't'}";
        let rule = |on: &str, operation: &str| format!("[[rules]]\non = '{on}'\noperation = '{operation}'\nsql = ''\n");
        let ruled = [
            "key = 'id'\nsource.connection = 'db'\n".to_owned(),
            rule("full", "upsert"),
            rule("full", "upsert"),
            rule("incremental", "upsert"),
            rule("incremental", "update"),
            rule("incremental", "delete"),
            rule("full", "keys"),
        ]
        .concat();
        let (incremental, detecting) = (json!({"type": "incremental"}), json!({"type": "incremental", "detect": true}));
        for (definition, load, since, journal, expected) in [
            (TABLE, json!({}), None, Unused, "Rows"),
            (TABLE, incremental.clone(), Some(5), Unused, "Rows"),
            (TABLE, incremental.clone(), Some(5), Followed, "Journaled Rows"),
            (TABLE, detecting.clone(), Some(5), Unused, "Rows Keys"),
            (TABLE, detecting.clone(), None, Unused, "Rows"),
            (TABLE, json!({"type": "deletes"}), None, Unused, "Keys"),
            (undated, incremental.clone(), Some(5), Followed, "Journaled"),
            (undated, incremental.clone(), None, Lost, "Rows"),
            (undated, detecting.clone(), Some(5), Unused, "Rows"),
            (&ruled, json!({}), None, Unused, "2 1 6"),
            (&ruled, incremental, Some(5), Unused, "5 4 3"),
            (&ruled, detecting, Some(5), Unused, "5 4 3 6"),
            (&ruled, json!({"type": "historical"}), Some(5), Unused, "4 3"),
            (&ruled, json!({"type": "deletes"}), None, Unused, "6"),
        ] {
            let queries = queries_of(&plan(definition, load.clone(), &[]), since.map(second), journal);
            let name = |query: &Query| match query.text {
                Text::Rule => query.rule.to_string(),
                composed => format!("{composed:?}"),
            };
            assert_eq!(
                queries.iter().map(name).collect::<Vec<_>>().join(" "),
                expected,
                "{load} {since:?} {journal:?}"
            );
        }
    }
}
