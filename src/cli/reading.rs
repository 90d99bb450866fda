//! Commands that only look.

use serde_json::{Value as Json, json};

use super::client::{Client, with_parameters};
use super::output::{self, items, moment, objects, table, text};
use crate::model::{Code, DatasetKey, Error, Result};

pub(super) fn query_text(argument: Option<&str>) -> Result<String> {
    match argument {
        Some("-") => {
            std::io::read_to_string(std::io::stdin()).map_err(|cause| fault!(InvalidRequest, "standard input: {cause}"))
        }
        other => Ok(other.unwrap_or("{}").to_owned()),
    }
}

pub(super) fn with_load_hint(mut error: Error, key: &DatasetKey) -> Error {
    if error.code == Code::DatasetEmpty {
        error.message += &format!("; `liveset load {key}` loads it");
    }
    error
}

pub(super) fn query(client: &Client, key: &DatasetKey, query: Option<&str>) -> Result<()> {
    let answer = client
        .send("POST", &format!("/datasets/{key}/query"), &query_text(query)?)
        .map_err(|error| with_load_hint(error, key))?;
    client.show(&answer, || {
        let members = |name: &str| answer[name].as_object().into_iter().flatten();
        let cut = |shown: &[Json], total: &Json| {
            if Some(shown.len() as u64) < total.as_u64() {
                format!("\n({} of {total})", shown.len())
            } else {
                String::new()
            }
        };
        let mut parts: Vec<String> =
            Some(items(&answer["rows"])).filter(|rows| !rows.is_empty()).map(objects).into_iter().collect();
        for (name, facet) in members("facets") {
            let rows = items(&facet["values"]).iter().map(|entry| vec![entry["value"].clone(), entry["count"].clone()]);
            parts.push(table([name.as_str(), "count"], rows) + &cut(items(&facet["values"]), &facet["total"]));
        }
        parts.extend(members("metrics").next().map(|_| objects(std::slice::from_ref(&answer["metrics"]))));
        parts.extend(
            members("groups")
                .map(|(_, group)| objects(items(&group["rows"])) + &cut(items(&group["rows"]), &group["total"])),
        );
        parts.push(format!(
            "{} matching row{} in {} ({} ms)",
            answer["total"],
            if answer["total"] == 1 { "" } else { "s" },
            text(&answer["generation"]),
            answer["took_ms"]
        ));
        parts.join("\n\n")
    });
    Ok(())
}

pub(super) fn status(client: &Client) -> Result<()> {
    let answer = client.get("/datasets")?;
    client.show(&answer, || {
        let row = |dataset: &Json| {
            let held = items(&dataset["generations"]).iter().find(|generation| generation["status"] == "held");
            let note = [
                dataset["error"]["message"].as_str().map(str::to_owned),
                held.map(|held| format!("job {} is held", held["job"])),
                (!dataset["loading"].is_null())
                    .then(|| if client.is_in_process() { "a job is queued" } else { "loading" }.to_owned()),
            ];
            let disk = dataset["disk"]["indexes"].as_u64().map(|bytes| indicatif::HumanBytes(bytes).to_string());
            let loads = if dataset["online"] == true { "online" } else { "offline" };
            let own = ["key", "state", "generation", "rows"].map(|member| dataset[member].clone());
            own.into_iter()
                .chain([
                    moment(&dataset["swapped_at"]),
                    json!(disk),
                    json!(loads),
                    json!(note.into_iter().flatten().collect::<Vec<_>>()),
                ])
                .collect()
        };
        table(
            ["dataset", "state", "generation", "rows", "swapped", "disk", "full loads", ""],
            items(&answer["datasets"]).iter().map(row),
        )
    });
    Ok(())
}

pub(super) fn jobs(
    client: &Client,
    id: Option<u64>,
    dataset: Option<DatasetKey>,
    state: Option<String>,
    limit: u32,
) -> Result<()> {
    if let Some(id) = id {
        let job = client.get(&format!("/jobs/{id}"))?;
        client.show(&job, || {
            let mut parts = vec![output::job_summary(&job)];
            parts.extend(job["error"]["message"].as_str().map(output::printable));
            parts.push(format!(
                "Submitted by {} at {}",
                text(&job["submitted_by"]),
                text(&moment(&job["submitted_at"]))
            ));
            parts.push(objects(items(&job["steps"])));
            let lists =
                output::loads(&job).into_iter().flat_map(|load| [items(&load["identifiers"]), items(&load["queries"])]);
            parts.extend(lists.filter(|list| !list.is_empty()).map(objects));
            parts.join("\n\n")
        });
        return Ok(());
    }
    let parameters =
        [("dataset", dataset.map(|key| key.to_string())), ("state", state), ("limit", Some(limit.to_string()))];
    let answer = client.get(&with_parameters("/jobs", &parameters))?;
    client.show(&answer, || {
        let row = |job: &Json| {
            let read: u64 = output::loads(job).iter().filter_map(|load| load["rows"]["read"].as_u64()).sum();
            let (subject, kind) = job
                .get("plan")
                .map_or((job["dataset"].clone(), job["type"].clone()), |plan| (plan.clone(), json!("plan")));
            vec![
                job["id"].clone(),
                subject,
                kind,
                job["state"].clone(),
                json!(read),
                moment(&job["submitted_at"]),
                job["error"]["message"].clone(),
            ]
        };
        table(["job", "of", "type", "state", "rows read", "submitted", ""], items(&answer["jobs"]).iter().map(row))
    });
    Ok(())
}
