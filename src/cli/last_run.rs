//! `liveset last-run`.

use serde_json::{Value as Json, json};

use super::arguments::LastRun;
use super::client::{Client, with_parameters};
use super::output::{members, printable, table};
use crate::model::Result;

pub(super) fn last_run(client: &Client, asked: LastRun) -> Result<()> {
    let route = format!("/datasets/{}/last-runs", asked.key);
    let answer = if asked.set.is_some() || asked.clear {
        client.run_jobs();
        let route = with_parameters(&route, &[("source", asked.source)]);
        client.send("PUT", &route, &json!({"last_run": asked.set, "identifier": asked.identifier}))?
    } else {
        client.get(&with_parameters(
            &route,
            &[("source", asked.source), ("identifier", asked.identifier.clone()), ("plan", asked.plan)],
        ))?
    };
    client.show(&answer, || answer_text(&answer, asked.identifier.as_deref()));
    Ok(())
}

fn answer_text(answer: &Json, asked_identifier: Option<&str>) -> String {
    if let Some(sources) = answer.get("sources") {
        let sections = members(sources)
            .into_iter()
            .map(|(name, own)| format!("Source {}\n{}", printable(name), answer_text(own, None)));
        return sections.collect::<Vec<_>>().join("\n\n");
    }
    let mut rows = vec![row(asked_identifier.unwrap_or("(all)"), &answer["last_run"])];
    for (identifier, last_run) in members(&answer["identifiers"]) {
        rows.push(row(identifier, last_run));
    }
    for (plan, last_run) in members(&answer["plans"]) {
        rows.push(row(&format!("(plan {plan})"), last_run));
    }
    let mut text = table(["identifier", "last run"], rows);
    if let Some(journal) = answer.get("journal") {
        text += &format!(
            "\nThe journal was read to {}, and may be purged through {}.",
            journal["position"], journal["purge_through"]
        );
    }
    text
}

fn row(identifier: &str, last_run: &Json) -> Vec<Json> {
    let last_run = if last_run.is_null() { json!("never") } else { last_run.clone() };
    vec![json!(identifier), last_run]
}
