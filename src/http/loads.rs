//! Starts what changes a dataset: loads, pushed rows, rollbacks and edits of last runs.

use std::collections::BTreeMap;
use std::path::Path;

use axum::body::Body;
use axum::http::{HeaderMap, header};
use axum::response::Response;
use serde::{Deserialize, Serialize};
use tokio::io::AsyncWriteExt;
use utoipa::{IntoParams, ToSchema};

use super::auth::Admin;
use super::extract::{Json, Limited, Params, Segment};
use super::jobs::Wait;
use super::{App, State, blocking, json};
use crate::config::FileFormat;
use crate::engine::folder;
use crate::load::{NamedLastRuns, RECEIVED_PREFIX, Submitted, WorkFolder, last_runs_of};
use crate::model::{
    AtPath, DatasetKey, GenerationName, IdentifierRequest, JobRequest, JobState, JobView, LoadRequest, PushOperation,
    Result, Step, Time, Upload,
};

const UPLOADS: usize = 32;

fn dataset(app: &App, key: &str) -> Result<DatasetKey> {
    Ok(app.service.live.config().dataset(key)?.0.clone())
}

/// Load a dataset from its source.
#[utoipa::path(post, path = "/datasets/{key}/loads", params(("key" = String, Path), Wait), request_body = LoadRequest, responses((status = 200, body = JobView), (status = 202, body = JobView)))]
pub(super) async fn load(
    app: State,
    admin: Admin,
    Segment(key): Segment,
    Params(wait): Params<Wait>,
    Json(load): Json<LoadRequest>,
) -> Result<Response> {
    let request = JobRequest::Load(Box::new(Step { dataset: dataset(&app, &key)?, load, upload: None }));
    app.accept(wait, || Ok(app.service.scheduler.submit(request, &admin.submitter())?.job)).await
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub(super) struct Push {
    #[param(inline)]
    operation: PushOperation,
    /// csv, tsv, json, ndjson, xlsx or parquet; absent: by the content type.
    #[param(value_type = Option<String>)]
    format: Option<FileFormat>,
    hold: Option<bool>,
    force: Option<bool>,
    /// With `replace`: start from nothing, dropping history and the types seen so far.
    reset: Option<bool>,
    wait: Option<bool>,
    timeout: Option<f64>,
}

fn upload_suffix(push: &Push, headers: &HeaderMap) -> Result<String> {
    let header = |name| headers.get(name).and_then(|value| value.to_str().ok()).unwrap_or_default().to_lowercase();
    let content_type = header(header::CONTENT_TYPE);
    let format = push.format.or(crate::source::export::format_of(content_type.split(';').next().unwrap_or_default().trim())).ok_or_else(|| {
        fault!(InvalidRequest, "the content type `{content_type}` names no format; send text/csv, application/json or application/x-ndjson, or add `format`")
    })?;
    match header(header::CONTENT_ENCODING).as_str() {
        "" | "identity" => Ok(format!(".{}", format.extension())),
        "gzip" => Ok(format!(".{}.gz", format.extension())),
        other => bail!(InvalidRequest, "the content encoding `{other}` is not supported; use gzip or none"),
    }
}

struct Received {
    /// The file is removed when this is dropped, unless a job has taken it.
    path: tempfile::TempPath,
    checksum: u64,
}

/// Writes and syncs the body.
async fn store(folder: &Path, suffix: &str, mut body: Limited) -> Result<Received> {
    blocking(|| folder::ensure(folder))?;
    let (file, path) = tempfile::Builder::new()
        .prefix(RECEIVED_PREFIX)
        .suffix(suffix)
        .tempfile_in(folder)
        .at_path(folder)?
        .into_parts();
    let mut file = tokio::fs::File::from_std(file);
    let mut hasher = Box::new(xxhash_rust::xxh3::Xxh3::new());
    while let Some(chunk) = body.next().await? {
        hasher.update(&chunk);
        file.write_all(&chunk).await.at_path(&path)?;
    }
    file.flush().await.at_path(&path)?;
    file.sync_all().await.at_path(&path)?;
    blocking(|| folder::sync(folder))?;
    Ok(Received { path, checksum: hasher.digest() })
}

/// Push rows. They are on disk before the job is acknowledged.
#[utoipa::path(
    post, path = "/datasets/{key}/rows", params(("key" = String, Path), Push),
    request_body(content((String = "text/csv"), (Vec<Object> = "application/json"), (String = "application/x-ndjson"))),
    responses((status = 200, body = JobView), (status = 202, body = JobView))
)]
pub(super) async fn push(
    app: State,
    admin: Admin,
    Segment(key): Segment,
    Params(push): Params<Push>,
    headers: HeaderMap,
    body: Body,
) -> Result<Response> {
    let (dataset, suffix) = (dataset(&app, &key)?, upload_suffix(&push, &headers)?);
    let [hold, force, reset] = [push.hold, push.force, push.reset].map(|flag| flag == Some(true));
    if reset && push.operation != PushOperation::Replace {
        bail!(InvalidRequest, "`reset` goes with `operation=replace`");
    }
    let body = Limited::new(&headers, body, app.service.live.config().settings.limits.upload_mb, "limits.upload_mb")?;
    let pass = app.uploads.enter(UPLOADS, "uploads at a time")?;
    let Received { mut path, checksum } = store(&WorkFolder::of(&app.service.live.config()).0, &suffix, body).await?;
    drop(pass);
    let upload = Some(Upload {
        operation: push.operation,
        file: path.file_name().unwrap_or_default().to_string_lossy().into_owned(),
        checksum: Some(checksum),
    });
    let request = JobRequest::Load(Box::new(Step {
        dataset,
        load: LoadRequest { hold, force, reset, ..LoadRequest::default() },
        upload,
    }));
    let submit = || {
        let Submitted { job, is_new } = app.service.scheduler.submit(request, &admin.submitter())?;
        path.disable_cleanup(is_new);
        Ok(job)
    };
    app.accept(Wait { wait: push.wait, timeout: push.timeout }, submit).await
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Rollback {
    /// Absent: the one that was live before.
    generation: Option<GenerationName>,
}

/// Make an older generation live again.
#[utoipa::path(post, path = "/datasets/{key}/rollback", params(("key" = String, Path), Wait), request_body = Rollback, responses((status = 200, body = JobView), (status = 202, body = JobView)))]
pub(super) async fn rollback(
    app: State,
    admin: Admin,
    Segment(key): Segment,
    Params(wait): Params<Wait>,
    Json(body): Json<Rollback>,
) -> Result<Response> {
    let request = JobRequest::Rollback { dataset: dataset(&app, &key)?, generation: body.generation };
    app.accept(wait, || Ok(app.service.scheduler.submit(request, &admin.submitter())?.job)).await
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub(super) struct Which {
    identifier: Option<String>,
    plan: Option<String>,
}

#[derive(Serialize, ToSchema)]
struct LastRuns {
    last_run: Option<Time>,
    /// Those that have an entry of their own. Left out when one identifier or plan is asked for.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<Object>)]
    identifiers: Option<BTreeMap<String, Option<Time>>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    journal: Option<Journal>,
}

#[derive(Serialize, ToSchema)]
struct Journal {
    /// The highest position read.
    position: i64,
    /// Entries up to and including this one may be purged.
    purge_through: i64,
}

fn describe(
    app: &App,
    dataset: &DatasetKey,
    identifier: Option<&IdentifierRequest>,
    plan: Option<&str>,
) -> Result<Response> {
    let config = app.service.live.config();
    let micro =
        plan.map(|plan| config.plan(plan)).transpose()?.filter(|(_, plan)| plan.micro).map(|(key, _)| key.as_str());
    let NamedLastRuns { last_runs: runs, identifiers: named } =
        blocking(|| last_runs_of(&app.service.live, dataset, identifier))?;
    let at = |identifier| runs.mark(identifier, micro).map(|mark| mark.at);
    let overview = identifier.is_none() && plan.is_none();
    let listed = runs.identifiers();
    Ok(json(&LastRuns {
        // Of several identifiers, the one that is furthest behind.
        last_run: named.iter().map(|identifier| at(Some(identifier))).min().unwrap_or_else(|| at(None)),
        identifiers: overview
            .then(|| listed.iter().map(|identifier| (identifier.to_string(), at(Some(identifier)))).collect()),
        journal: runs
            .journal
            .as_ref()
            .filter(|_| overview)
            .map(|journal| Journal { position: journal.highest, purge_through: journal.settled() }),
    }))
}

/// Show when the dataset and its identifiers were last read.
#[utoipa::path(get, path = "/datasets/{key}/last-runs", params(("key" = String, Path), Which), responses((status = 200, body = LastRuns)))]
pub(super) async fn last_runs(
    app: State,
    _: Admin,
    Segment(key): Segment,
    Params(which): Params<Which>,
) -> Result<Response> {
    let identifier = which.identifier.map(|text| IdentifierRequest(text.into()));
    describe(&app, &dataset(&app, &key)?, identifier.as_ref(), which.plan.as_deref().filter(|plan| !plan.is_empty()))
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct LastRunEdit {
    /// Null clears it, and must be written out.
    #[serde(deserialize_with = "Option::deserialize")]
    #[schema(required)]
    last_run: Option<Time>,
    identifier: Option<IdentifierRequest>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct AlwaysWaits {
    #[serde(rename = "wait")]
    _wait: Option<bool>,
}

/// Set a last run back, or clear it. Waits for the dataset's earlier jobs.
#[utoipa::path(put, path = "/datasets/{key}/last-runs", params(("key" = String, Path)), request_body = LastRunEdit, responses((status = 200, body = LastRuns)))]
pub(super) async fn edit_last_run(
    app: State,
    admin: Admin,
    Segment(key): Segment,
    _: Params<AlwaysWaits>,
    Json(edit): Json<LastRunEdit>,
) -> Result<Response> {
    let dataset = dataset(&app, &key)?;
    let submitted = blocking(|| {
        let NamedLastRuns { last_runs: runs, identifiers } =
            last_runs_of(&app.service.live, &dataset, edit.identifier.as_ref())?;
        // A source's clock may be ahead of this one.
        let latest = runs.mark(identifiers.first(), None).map_or(Time::now(), |mark| mark.at.max(Time::now()));
        if let Some(time) = edit.last_run.filter(|time| time.minus(std::time::Duration::from_secs(60)) > latest) {
            bail!(InvalidRequest, "last_run {time} is in the future, so changes until then would never be read");
        }
        app.service.scheduler.submit(
            JobRequest::EditLastRun { dataset: dataset.clone(), identifiers, last_run: edit.last_run },
            &admin.submitter(),
        )
    })?;
    let job = app.awaited(submitted.job, Wait { wait: Some(true), timeout: None }.limit()?).await?;
    match job.state {
        JobState::Succeeded => describe(&app, &dataset, edit.identifier.as_ref(), None),
        _ => Err(job.error.unwrap_or_else(|| {
            fault!(ShuttingDown, "the server is stopping; job {} will make the edit when it is back", job.id)
        })),
    }
}
