//! `liveset query`.

use serde_json::Value as Json;

use super::client::Client;
use super::output::{items, members, printable, table, table_of_objects, text};
use crate::model::{Code, DatasetKey, Error, Result};

pub(super) fn query(client: &Client, key: &DatasetKey, argument: Option<&str>) -> Result<()> {
    let route = format!("/datasets/{key}/query");
    let answer = client.send("POST", &route, &query_text(argument)?).map_err(|error| with_load_hint(error, key))?;
    client.show(&answer, || answer_text(&answer));
    Ok(())
}

/// The query that a command's argument gives. `-` stands for standard input.
pub(super) fn query_text(argument: Option<&str>) -> Result<String> {
    match argument {
        Some("-") => {
            std::io::read_to_string(std::io::stdin()).map_err(|cause| fault!(InvalidRequest, "standard input: {cause}"))
        }
        Some(query) => Ok(query.to_owned()),
        None => Ok("{}".to_owned()),
    }
}

/// If the dataset is empty, adds the command that loads it.
pub(super) fn with_load_hint(mut error: Error, key: &DatasetKey) -> Error {
    if error.code == Code::DatasetEmpty {
        error.message += &format!("; `liveset load {key}` loads it");
    }
    error
}

fn answer_text(answer: &Json) -> String {
    let mut sections = Vec::new();
    let rows = items(&answer["rows"]);
    if !rows.is_empty() {
        sections.push(table_of_objects(rows));
    }
    for (name, facet) in members(&answer["facets"]) {
        let values = items(&facet["values"]);
        let rows = values.iter().map(|entry| vec![entry["value"].clone(), entry["count"].clone()]);
        sections.push(table([name, "count"], rows) + &note_if_cut(values.len(), &facet["total"]));
    }
    if !members(&answer["metrics"]).is_empty() {
        sections.push(table_of_objects(std::slice::from_ref(&answer["metrics"])));
    }
    for (_, group) in members(&answer["groups"]) {
        let rows = items(&group["rows"]);
        sections.push(table_of_objects(rows) + &note_if_cut(rows.len(), &group["total"]));
        if group["others"].is_object() {
            sections.push(format!("others:\n{}", table_of_objects(std::slice::from_ref(&group["others"]))));
        }
    }
    let total = &answer["total"];
    let noun = if *total == 1 { "row" } else { "rows" };
    sections.push(format!("{total} matching {noun} in {} ({} ms)", text(&answer["generation"]), answer["took_ms"]));
    if let Some(search) = answer["did_you_mean"].as_str() {
        sections.push(format!("Did you mean `{}`?", printable(search)));
    }
    sections.join("\n\n")
}

/// A line such as "(10 of 250)", or nothing if all are shown.
fn note_if_cut(shown: usize, total: &Json) -> String {
    match total.as_u64() {
        Some(total) if (shown as u64) < total => format!("\n({shown} of {total})"),
        _ => String::new(),
    }
}
