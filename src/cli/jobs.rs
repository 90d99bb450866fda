//! Commands that start jobs and wait for them.

use std::collections::BTreeMap;
use std::io::IsTerminal;
use std::path::Path;
use std::sync::atomic::Ordering;

use axum::http::Request;
use indicatif::{ProgressBar, ProgressStyle};
use serde_json::{Map, Value as Json, json};

use super::arguments::{Global, LastRun, Load, Wait};
use super::client::{Client, Payload, with_parameters};
use super::output::{self, items, text};
use crate::config::FileFormat;
use crate::model::Result;

pub(super) fn load(global: &Global, load: Load) -> Result<bool> {
    if load.reset && !load.yes && std::io::stdin().is_terminal() && !confirm_reset(&load) {
        bail!(Cancelled, "nothing was loaded");
    }
    let client = Client::connect(global)?;
    if let Some(file) = &load.file {
        return follow(&client, upload(&client, &load, file)?, &load.wait);
    }
    let mut identifiers: Vec<Json> = load.identifier.iter().map(|text| json!(text)).collect();
    identifiers.extend(combinations(&load.matching));
    // Only the plain spelling of a whole number is one: `007` stays text.
    let typed = |value: &String| {
        value.parse::<i64>().ok().filter(|number| number.to_string() == *value).map_or_else(|| json!(value), Json::from)
    };
    let params: Map<_, _> = load.param.iter().map(|(name, value)| (name.clone(), typed(value))).collect();
    let Load { kind, reset, languages, since, detect, hold, force, .. } = &load;
    let body = json!({
        "type": kind.unwrap_or_default(), "identifiers": identifiers, "reset": reset, "languages": languages,
        "params": params, "since": since, "detect": detect, "hold": hold, "force": force,
    });
    start(&client, &format!("/datasets/{}/loads", load.key), &body, &load.wait)
}

/// Every way to take one of the values given for each controller.
fn combinations(matching: &[(String, String)]) -> Vec<Json> {
    let mut values = BTreeMap::<_, Vec<_>>::new();
    matching.iter().for_each(|(controller, value)| values.entry(controller).or_default().push(value));
    let mut all = if values.is_empty() { Vec::new() } else { vec![json!({})] };
    for (controller, values) in values {
        let with = |object: &Json, value: &String| {
            let mut object = object.clone();
            object[controller] = json!(value);
            object
        };
        all = all.iter().flat_map(|object| values.iter().map(|value| with(object, value))).collect();
    }
    all
}

fn confirm_reset(load: &Load) -> bool {
    eprint!(
        "A reset drops every row of {} that this load does not read, with its history and last runs. Go on? [y/N] ",
        load.key
    );
    let mut answer = String::new();
    std::io::stdin().read_line(&mut answer).is_ok() && ["y", "yes"].contains(&answer.trim().to_lowercase().as_str())
}

fn upload(client: &Client, load: &Load, path: &Path) -> Result<Json> {
    let file = std::fs::File::open(path).map_err(|cause| fault!(SourceFailed, "{}: {cause}", path.display()))?;
    let flag = |set: bool| set.then(|| "true".to_owned());
    let parameters = [
        ("operation", Some(load.operation.clone().unwrap_or_else(|| "replace".into()))),
        ("format", Some(FileFormat::of(path)?.extension().to_owned())),
        ("hold", flag(load.hold)),
        ("force", flag(load.force)),
        ("reset", flag(load.reset)),
    ];
    let gzipped = path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("gz"));
    let request = Request::post("/").header("content-encoding", if gzipped { "gzip" } else { "identity" });
    client.json(request, &with_parameters(&format!("/datasets/{}/rows", load.key), &parameters), Payload::File(file))
}

pub(super) fn start(client: &Client, path: &str, body: &Json, wait: &Wait) -> Result<bool> {
    follow(client, client.send("POST", path, body)?, wait)
}

/// Waits with a progress bar, reports, and tells whether the job succeeded.
fn follow(client: &Client, mut job: Json, wait: &Wait) -> Result<bool> {
    if wait.no_wait {
        let later = if client.is_in_process() {
            "; no server is running, so it waits for the next `liveset serve` or load"
        } else {
            ""
        };
        client.show(&job, || format!("Job {} is queued{later}.", job["id"]));
        return Ok(true);
    }
    client.run_jobs();
    let bar = if client.json { ProgressBar::hidden() } else { ProgressBar::new(100) };
    while job["state"] == "queued" || job["state"] == "running" {
        show_progress(&bar, &job);
        if client.interrupted.swap(false, Ordering::Relaxed) {
            // It may have ended meanwhile.
            let _ = client.send("POST", &format!("/jobs/{}/cancel", job["id"]), &json!({}));
        }
        job = client.get(&format!("/jobs/{}?wait=true&timeout=0.1", job["id"]))?;
    }
    bar.finish_and_clear();
    client.show(&job, || output::job_summary(&job));
    if !job["error"].is_null() {
        eprintln!("{}: {}", if job["state"] == "held" { "held" } else { "error" }, text(&job["error"]["message"]));
    }
    if job["keeps_upload"] == true {
        eprintln!(
            "Its rows are kept: `liveset resume {0}` loads them, and `liveset cancel {0}` discards them.",
            job["id"]
        );
    } else if job["resumable"] == true {
        eprintln!("`liveset resume {}` goes on from the identifier that failed.", job["id"]);
    }
    Ok(job["state"] == "succeeded")
}

fn show_progress(bar: &ProgressBar, job: &Json) {
    let step = items(&job["steps"])
        .iter()
        .find(|step| step["state"] == "running")
        .map_or("queued".into(), |step| text(&step["name"]));
    let rows: u64 = output::loads(job).iter().filter_map(|load| load["rows"]["read"].as_u64()).sum();
    let template =
        if job["progress"].is_null() { "{spinner} {msg} {elapsed}" } else { "{bar:30} {percent:>3}% {msg} {elapsed}" };
    bar.set_style(ProgressStyle::with_template(template).unwrap_or_else(|_| ProgressStyle::default_bar()));
    bar.set_position(job["progress"].as_u64().unwrap_or(0));
    bar.set_message(format!("job {}: {step}, {} rows read,", job["id"], indicatif::HumanCount(rows)));
}

pub(super) fn cancel(client: &Client, id: u64) -> Result<bool> {
    let job = client.send("POST", &format!("/jobs/{id}/cancel?wait=true"), &json!({}))?;
    client.show(&job, || format!("Job {id}: {}", text(&job["state"])));
    Ok(job["state"] == "cancelled")
}

pub(super) fn last_run(client: &Client, asked: LastRun) -> Result<()> {
    let path = format!("/datasets/{}/last-runs", asked.key);
    let answer = if asked.set.is_some() || asked.clear {
        client.run_jobs();
        client.send("PUT", &path, &json!({"last_run": asked.set, "identifier": asked.identifier}))?
    } else {
        client.get(&with_parameters(&path, &[("identifier", asked.identifier.clone()), ("plan", asked.plan)]))?
    };
    client.show(&answer, || {
        let row =
            |name: &str, time: &Json| vec![json!(name), if time.is_null() { json!("never") } else { time.clone() }];
        let own =
            answer["identifiers"].as_object().into_iter().flatten().map(|(identifier, time)| row(identifier, time));
        let table = output::table(
            ["identifier", "last run"],
            [row(asked.identifier.as_deref().unwrap_or("(all)"), &answer["last_run"])].into_iter().chain(own),
        );
        let journal = answer.get("journal").map(|journal| {
            format!(
                "\nThe journal was read to {}, and may be purged through {}.",
                journal["position"], journal["purge_through"]
            )
        });
        table + &journal.unwrap_or_default()
    });
    Ok(())
}
