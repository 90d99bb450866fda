//! `liveset reload`, `set`, `restore` and `promote`.

use std::path::Path;

use serde_json::{Value as Json, json};

use super::arguments::{Assignment, Global};
use super::client::Client;
use super::output::{items, say, text};
use crate::config::Config;
use crate::model::{DatasetKey, Result};

pub(super) fn reload(client: &Client) -> Result<()> {
    let answer = client.send("POST", "/config/reload", &json!({}))?;
    let outcome = if client.is_in_process() {
        "The config is valid. No server is running."
    } else {
        "The server has read the config again."
    };
    client.show(&answer, || with_lines(outcome, "warning", &answer["warnings"]));
    Ok(())
}

pub(super) fn set(client: &Client, key: &DatasetKey, settings: Vec<Assignment>) -> Result<()> {
    let mut body = json!({});
    for Assignment { name, value } in settings {
        let value = value.trim().to_lowercase();
        body[name] = if value.is_empty() { Json::Null } else { value.parse().unwrap_or(Json::String(value)) };
    }
    let answer = client.send("PATCH", &format!("/datasets/{key}/settings"), &body)?;
    let outcome = format!("Wrote config/datasets/{key}.toml, which is in force.");
    client.show(&answer, || with_lines(&outcome, "warning", &answer["warnings"]));
    Ok(())
}

fn with_lines(outcome: &str, label: &str, lines: &Json) -> String {
    let mut report = outcome.to_owned();
    for line in items(lines) {
        report += &format!("\n{label}: {}", text(line));
    }
    report
}

pub(super) fn restore(global: &Global, backup: Option<&Path>) -> Result<()> {
    let report = crate::load::restore(Config::read_what_is_valid(&global.home)?, backup)?;
    if global.json {
        say(json!({"restored": report}));
    } else {
        say(report.join("\n"));
    }
    Ok(())
}

pub(super) fn promote(client: &Client, home: &Path) -> Result<()> {
    let answer = client.send("POST", "/promote", &json!({}))?;
    let outcome = if client.is_in_process() {
        format!(
            "The home {} is the leader, and no other takes loads. No server runs there: start one, without --follow.",
            home.display()
        )
    } else {
        "This node is the leader. Start it without --follow from now on.".to_owned()
    };
    client.show(&answer, || with_lines(&outcome, "note", &answer["notes"]));
    Ok(())
}
