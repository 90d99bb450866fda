//! `liveset status`, `liveset rollback` and `liveset drop`.

use std::path::Path;

use indicatif::HumanBytes;
use serde_json::{Value as Json, json};

use super::arguments::Wait;
use super::client::Client;
use super::jobs;
use super::outcome::Outcome;
use super::output::{items, table, text, time_to_the_second};
use crate::config::Config;
use crate::model::{DatasetKey, Result};

pub(super) fn status(client: &Client, home: &Path) -> Result<()> {
    let answer = client.get("/datasets")?;
    client.show(&answer, || {
        let header = ["dataset", "state", "generation", "rows", "swapped", "disk", "full loads", ""];
        table(header, items(&answer["datasets"]).iter().map(|dataset| status_row(client, dataset)))
    });
    // Scripts use this command to learn whether a home with no server would start whole.
    if client.is_in_process() {
        Config::read(home)?;
    }
    Ok(())
}

fn status_row(client: &Client, dataset: &Json) -> Vec<Json> {
    let mut notes = Vec::new();
    if let Some(message) = dataset["error"]["message"].as_str() {
        notes.push(message.to_owned());
    }
    if let Some(reason) = dataset["outdated"].as_str() {
        notes.push(format!("outdated: {reason}"));
    }
    if let Some(held) = items(&dataset["generations"]).iter().find(|generation| generation["status"] == "held") {
        notes.push(format!("job {} is held", held["job"]));
    }
    if !dataset["loading"].is_null() {
        let note = if client.is_in_process() { "a job is queued" } else { "loading" };
        notes.push(note.to_owned());
    }
    let disk = dataset["disk"]["indexes"].as_u64().map(|bytes| HumanBytes(bytes).to_string());
    let full_loads = if dataset["online"] == true { "online" } else { "offline" };
    vec![
        dataset["key"].clone(),
        dataset["state"].clone(),
        dataset["generation"].clone(),
        dataset["rows"].clone(),
        time_to_the_second(&dataset["swapped_at"]),
        json!(disk),
        json!(full_loads),
        json!(notes),
    ]
}

pub(super) fn rollback(client: &Client, key: &DatasetKey, generation: Option<String>, wait: &Wait) -> Result<Outcome> {
    jobs::start(client, &format!("/datasets/{key}/rollback"), &json!({"generation": generation}), wait)
}

pub(super) fn drop_dataset(client: &Client, key: &DatasetKey) -> Result<()> {
    let answer = client.send("DELETE", &format!("/datasets/{key}"), &json!({}))?;
    client.show(&answer, || format!("Removed {}.", text(&answer["removed"])));
    Ok(())
}
