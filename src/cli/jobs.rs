//! The commands about jobs, and the wait for a job that any command has started.

use std::sync::atomic::Ordering;

use indicatif::{HumanCount, ProgressBar, ProgressStyle};
use serde_json::{Value as Json, json};

use super::arguments::Wait;
use super::client::{Client, with_parameters};
use super::job_text;
use super::outcome::Outcome;
use super::output::{items, text};
use crate::model::{DatasetKey, Result};

pub(super) fn list(client: &Client, dataset: Option<DatasetKey>, state: Option<String>, limit: u32) -> Result<()> {
    let parameters =
        [("dataset", dataset.map(|key| key.to_string())), ("state", state), ("limit", Some(limit.to_string()))];
    let answer = client.get(&with_parameters("/jobs", &parameters))?;
    client.show(&answer, || job_text::list(items(&answer["jobs"])));
    Ok(())
}

pub(super) fn show(client: &Client, id: u64) -> Result<()> {
    let job = client.get(&format!("/jobs/{id}"))?;
    client.show(&job, || job_text::details(&job));
    Ok(())
}

pub(super) fn cancel(client: &Client, id: u64) -> Result<Outcome> {
    let job = client.send("POST", &format!("/jobs/{id}/cancel?wait=true"), &json!({}))?;
    client.show(&job, || format!("Job {id}: {}", text(&job["state"])));
    Ok(if job["state"] == "cancelled" { Outcome::Done } else { Outcome::Failed })
}

pub(super) fn publish(client: &Client, id: u64, wait: &Wait) -> Result<Outcome> {
    start(client, &format!("/jobs/{id}/publish"), &json!({}), wait)
}

pub(super) fn resume(client: &Client, id: u64, wait: &Wait) -> Result<Outcome> {
    start(client, &format!("/jobs/{id}/resume"), &json!({}), wait)
}

/// Posts to a route that answers with a job, and follows that job.
pub(super) fn start(client: &Client, route: &str, body: &Json, wait: &Wait) -> Result<Outcome> {
    let job = client.send("POST", route, body)?;
    follow(client, job, wait)
}

/// Waits for the job, unless `--no-wait` was given, and reports on it.
pub(super) fn follow(client: &Client, job: Json, wait: &Wait) -> Result<Outcome> {
    if wait.no_wait {
        let later = if client.is_in_process() {
            "; no server is running, so it waits for the next `liveset serve` or load"
        } else {
            ""
        };
        client.show(&job, || format!("Job {} is queued{later}.", job["id"]));
        return Ok(Outcome::Done);
    }
    client.run_jobs();
    let job = wait_with_progress_bar(client, job)?;
    client.show(&job, || job_text::summary(&job));
    print_error_and_way_out(&job);
    Ok(if job["state"] == "succeeded" { Outcome::Done } else { Outcome::Failed })
}

fn wait_with_progress_bar(client: &Client, mut job: Json) -> Result<Json> {
    let bar = if client.prints_json { ProgressBar::hidden() } else { ProgressBar::new(100) };
    while job["state"] == "queued" || job["state"] == "running" {
        show_progress(&bar, &job);
        if client.interrupted.swap(false, Ordering::Relaxed) {
            // The job may have ended meanwhile, so a refusal is ignored.
            let _ = client.send("POST", &format!("/jobs/{}/cancel", job["id"]), &json!({}));
        }
        job = client.get(&format!("/jobs/{}?wait=true&timeout=0.1", job["id"]))?;
    }
    bar.finish_and_clear();
    Ok(job)
}

fn show_progress(bar: &ProgressBar, job: &Json) {
    let step = match items(&job["steps"]).iter().find(|step| step["state"] == "running") {
        Some(running) => text(&running["name"]),
        None => "queued".to_owned(),
    };
    let template =
        if job["progress"].is_null() { "{spinner} {msg} {elapsed}" } else { "{bar:30} {percent:>3}% {msg} {elapsed}" };
    bar.set_style(ProgressStyle::with_template(template).unwrap_or_else(|_| ProgressStyle::default_bar()));
    bar.set_position(job["progress"].as_u64().unwrap_or(0));
    bar.set_message(format!("job {}: {step}, {} rows read,", job["id"], HumanCount(job_text::rows_read(job))));
}

fn print_error_and_way_out(job: &Json) {
    if !job["error"].is_null() {
        let label = if job["state"] == "held" { "held" } else { "error" };
        eprintln!("{label}: {}", text(&job["error"]["message"]));
    }
    let id = &job["id"];
    if job["keeps_upload"] == true {
        eprintln!("Its rows are kept: `liveset resume {id}` loads them, and `liveset cancel {id}` discards them.");
    } else if job["resumable"] == true {
        eprintln!("`liveset resume {id}` goes on from the identifier that failed.");
    }
}
