//! Jobs, as the API gives them, in text for people.

use serde_json::{Value as Json, json};

use super::output::{items, members, printable, table, table_of_objects, text, time_to_the_second};

/// The most rejected rows that a summary shows for one load.
const REJECTIONS_SHOWN: usize = 5;

/// A job's loads: a plan's, or its own and those that it caused.
fn loads(job: &Json) -> Vec<&Json> {
    if let Some(loads_of_plan) = job.get("loads") {
        return items(loads_of_plan).iter().collect();
    }
    let mut loads = vec![job];
    loads.extend(items(&job["also"]));
    loads
}

pub(super) fn rows_read(job: &Json) -> u64 {
    loads(job).iter().filter_map(|load| load["rows"]["read"].as_u64()).sum()
}

/// What a job did, in a few lines.
pub(super) fn summary(job: &Json) -> String {
    let mut heading = format!("Job {}: {}", job["id"], text(&job["state"]));
    if !job["started_at"].is_null() {
        let milliseconds: u64 = items(&job["steps"]).iter().filter_map(|step| step["ms"].as_u64()).sum();
        heading += &format!(" ({:.2} s)", milliseconds as f64 / 1_000.0);
    }
    let mut lines = vec![heading];
    for load in loads(job) {
        lines.push(load_line(job, load));
        // A rejection that ended the job is printed as its error.
        let rejections =
            items(&load["rejected"]).iter().filter(|rejection| rejection["message"] != job["error"]["message"]);
        for rejection in rejections.take(REJECTIONS_SHOWN) {
            lines.push(format!("  rejected: {}", text(&rejection["message"])));
        }
    }
    for warning in items(&job["warnings"]) {
        lines.push(format!("  warning: {}", text(warning)));
    }
    lines.join("\n")
}

fn load_line(job: &Json, load: &Json) -> String {
    let mut results = Vec::new();
    for (name, count) in members(&load["rows"]) {
        if count.as_u64() != Some(0) {
            results.push(format!("{count} {name}"));
        }
    }
    if let Some(generation) = load["generation"].as_str() {
        results.push(format!("{generation} has {} rows", load["rows_after"]));
    }
    if load.get("failure").is_some() {
        results.push("failed".to_owned());
    } else if load["generation"].is_null() && job["state"] == "succeeded" {
        results.push("no row changed".to_owned());
    }
    let mut line = format!("  {} ({})", text(&load["dataset"]), text(&load["type"]));
    if !results.is_empty() {
        line += &format!(": {}", results.join(", "));
    }
    line
}

/// The summary, and then the job's error, steps, identifiers and queries.
pub(super) fn details(job: &Json) -> String {
    let mut sections = vec![summary(job)];
    if let Some(message) = job["error"]["message"].as_str() {
        sections.push(printable(message));
    }
    let submitted_at = time_to_the_second(&job["submitted_at"]);
    sections.push(format!("Submitted by {} at {}", text(&job["submitted_by"]), text(&submitted_at)));
    if job["state"] != "held" && !job["hold"].is_null() {
        let hold = &job["hold"];
        sections.push(format!("It was held: {}", text(&hold["reason"]["message"])));
        if !hold["decided_by"].is_null() {
            let decided_at = time_to_the_second(&hold["decided_at"]);
            sections.push(format!("Decided by {} at {}", text(&hold["decided_by"]), text(&decided_at)));
        }
    }
    sections.push(table_of_objects(items(&job["steps"])));
    for load in loads(job) {
        for member in ["identifiers", "queries"] {
            let list = items(&load[member]);
            if !list.is_empty() {
                sections.push(table_of_objects(list));
            }
        }
    }
    sections.join("\n\n")
}

pub(super) fn list(jobs: &[Json]) -> String {
    table(["job", "of", "type", "state", "rows read", "submitted", ""], jobs.iter().map(list_row))
}

fn list_row(job: &Json) -> Vec<Json> {
    let subject = job.get("plan").unwrap_or(&job["dataset"]);
    let kind = if job.get("plan").is_some() { json!("plan") } else { job["type"].clone() };
    vec![
        job["id"].clone(),
        subject.clone(),
        kind,
        job["state"].clone(),
        json!(rows_read(job)),
        time_to_the_second(&job["submitted_at"]),
        job["error"]["message"].clone(),
    ]
}
