//! `liveset load`.

use std::collections::BTreeMap;
use std::io::IsTerminal;
use std::path::Path;

use axum::http::Request;
use serde_json::{Map, Value as Json, json};

use super::arguments::{Assignment, Global, Load};
use super::client::{Client, Payload, with_parameters};
use super::jobs;
use super::outcome::Outcome;
use crate::config::{FileFormat, is_gzipped};
use crate::model::Result;

pub(super) fn load(global: &Global, load: Load) -> Result<Outcome> {
    let must_ask = load.reset && !load.yes && std::io::stdin().is_terminal();
    if must_ask && !confirm_reset(&load) {
        bail!(Cancelled, "nothing was loaded");
    }
    let client = Client::connect(global)?;
    let job = match &load.file {
        Some(file) => upload(&client, &load, file)?,
        None => client.send("POST", &format!("/datasets/{}/loads", load.key), &request_body(&load))?,
    };
    jobs::follow(&client, job, &load.wait)
}

fn confirm_reset(load: &Load) -> bool {
    let mut what = load.key.to_string();
    if !load.source.is_empty() {
        what += &format!(" from {}", load.source.join(" and "));
    }
    eprint!(
        "A reset drops every row of {what} that this load does not read, with its history and last runs. Go on? [y/N] "
    );
    let mut answer = String::new();
    if std::io::stdin().read_line(&mut answer).is_err() {
        return false;
    }
    matches!(answer.trim().to_lowercase().as_str(), "y" | "yes")
}

fn request_body(load: &Load) -> Json {
    let mut identifiers: Vec<Json> = load.identifier.iter().map(|text| json!(text)).collect();
    identifiers.extend(combinations(&load.matching));
    let mut params = Map::new();
    for param in &load.param {
        params.insert(param.name.clone(), number_or_text(&param.value));
    }
    json!({
        "type": load.kind.unwrap_or_default(),
        "sources": load.source,
        "identifiers": identifiers,
        "reset": load.reset,
        "languages": load.languages,
        "params": params,
        "since": load.since,
        "detect": load.detect,
        "hold": load.hold,
        "force": load.force,
        "log_level": load.log_level,
    })
}

/// Only the plain spelling of a whole number is a number: `007` stays text.
fn number_or_text(value: &str) -> Json {
    match value.parse::<i64>() {
        Ok(number) if number.to_string() == value => json!(number),
        _ => json!(value),
    }
}

/// Every way to take one of the values given for each controller.
fn combinations(matching: &[Assignment]) -> Vec<Json> {
    if matching.is_empty() {
        return Vec::new();
    }
    let mut values_by_controller: BTreeMap<&str, Vec<&str>> = BTreeMap::new();
    for assignment in matching {
        values_by_controller.entry(&assignment.name).or_default().push(&assignment.value);
    }
    let mut combinations = vec![json!({})];
    for (controller, values) in values_by_controller {
        let mut extended = Vec::new();
        for combination in &combinations {
            for value in &values {
                let mut combination = combination.clone();
                combination[controller] = json!(value);
                extended.push(combination);
            }
        }
        combinations = extended;
    }
    combinations
}

/// Sends the file, and gives the job that will load it.
fn upload(client: &Client, load: &Load, path: &Path) -> Result<Json> {
    let file = std::fs::File::open(path).map_err(|cause| fault!(SourceFailed, "{}: {cause}", path.display()))?;
    let operation = load.operation.as_deref().unwrap_or("replace");
    let mut parameters =
        vec![("operation", Some(operation.to_owned())), ("format", Some(FileFormat::of(path)?.extension().to_owned()))];
    parameters.push(("log_level", json!(load.log_level).as_str().map(str::to_owned)));
    match &load.source[..] {
        [] => {}
        [source] => parameters.push(("source", Some(source.clone()))),
        _ => bail!(InvalidRequest, "a file is uploaded to one source"),
    }
    for (flag, is_set) in [("hold", load.hold), ("force", load.force), ("reset", load.reset)] {
        if is_set {
            parameters.push((flag, Some("true".to_owned())));
        }
    }
    let request = Request::post("/").header("content-encoding", if is_gzipped(path) { "gzip" } else { "identity" });
    let route = with_parameters(&format!("/datasets/{}/rows", load.key), &parameters);
    client.call_for_json(request, &route, Payload::File(file))
}
