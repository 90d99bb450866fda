//! Starts what changes a dataset: loads, pushed rows and rollbacks.

use std::path::Path;

use axum::body::Body;
use axum::http::{HeaderMap, header};
use axum::response::Response;
use serde::Deserialize;
use tokio::io::AsyncWriteExt;
use utoipa::{IntoParams, ToSchema};

use super::access::Starter;
use super::extract::{Json, Limited, Params, Segment, non_empty};
use super::waiting::Wait;
use super::{State, blocking};
use crate::config::FileFormat;
use crate::engine::folder;
use crate::load::{RECEIVED_PREFIX, Submitted, WorkFolder};
use crate::model::{
    AtPath, GenerationName, JobRequest, JobView, LoadRequest, LogLevel, PushOperation, Result, Step, Upload,
};
use crate::source::export::format_of;

const UPLOADS: usize = 32;

/// Load a dataset from its source.
#[utoipa::path(post, path = "/datasets/{key}/loads", params(("key" = String, Path), Wait), request_body = LoadRequest, responses((status = 200, body = JobView), (status = 202, body = JobView)))]
pub(super) async fn load(
    app: State,
    starter: Starter,
    Segment(key): Segment,
    Params(wait): Params<Wait>,
    Json(load): Json<LoadRequest>,
) -> Result<Response> {
    let request =
        JobRequest::Load(Box::new(Step { dataset: app.dataset_key(&key)?, load, upload: None, optional: false }));
    app.accept(&starter.caller, wait, || Ok(app.service.scheduler.submit(request, &starter.submitter())?.job)).await
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub(super) struct Push {
    #[param(inline)]
    operation: PushOperation,
    /// csv, tsv, json, ndjson, xlsx, xls, xlsb, ods or parquet; absent: by the content type.
    #[param(value_type = Option<String>)]
    format: Option<FileFormat>,
    /// Which of the dataset's `[[sources]]` the rows belong to.
    source: Option<String>,
    hold: Option<bool>,
    force: Option<bool>,
    /// With `replace`: start from nothing, dropping history and the types seen so far.
    reset: Option<bool>,
    #[param(inline)]
    log_level: Option<LogLevel>,
    wait: Option<bool>,
    timeout: Option<f64>,
}

fn upload_suffix(push: &Push, headers: &HeaderMap) -> Result<String> {
    let header = |name| headers.get(name).and_then(|value| value.to_str().ok()).unwrap_or_default().to_lowercase();
    let content_type = header(header::CONTENT_TYPE);
    let media_type = content_type.split(';').next().unwrap_or_default().trim();
    let Some(format) = push.format.or(format_of(media_type)) else {
        bail!(
            InvalidRequest,
            "the content type `{content_type}` names no format; send text/csv, application/json or \
             application/x-ndjson, or add `format`"
        );
    };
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
    starter: Starter,
    Segment(key): Segment,
    Params(push): Params<Push>,
    headers: HeaderMap,
    body: Body,
) -> Result<Response> {
    let dataset = app.dataset_key(&key)?;
    let suffix = upload_suffix(&push, &headers)?;
    let [hold, force, reset] = [push.hold, push.force, push.reset].map(|flag| flag == Some(true));
    if reset && push.operation != PushOperation::Replace {
        bail!(InvalidRequest, "`reset` goes with `operation=replace`");
    }
    let sources = non_empty(push.source).map(|name| vec![name]);
    let load = LoadRequest { sources, hold, force, reset, log_level: push.log_level, ..LoadRequest::default() };
    // The scheduler would refuse it too, but only after all its rows had been sent.
    app.service.live.config().check_enabled(&dataset)?;
    app.service.live.config().check_push(&dataset, &load)?;
    let body = Limited::new(&headers, body, app.service.live.config().settings.limits.upload_mb, "limits.upload_mb")?;
    let pass = app.uploads.enter(UPLOADS, "uploads at a time")?;
    let Received { mut path, checksum } = store(&WorkFolder::of(&app.service.live.config()).0, &suffix, body).await?;
    drop(pass);
    let upload = Some(Upload {
        operation: push.operation,
        file: path.file_name().unwrap_or_default().to_string_lossy().into_owned(),
        checksum: Some(checksum),
    });
    let request = JobRequest::Load(Box::new(Step { dataset, load, upload, optional: false }));
    let submit = || {
        let Submitted { job, is_new } = app.service.scheduler.submit(request, &starter.submitter())?;
        path.disable_cleanup(is_new);
        Ok(job)
    };
    app.accept(&starter.caller, Wait { wait: push.wait, timeout: push.timeout }, submit).await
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
    starter: Starter,
    Segment(key): Segment,
    Params(wait): Params<Wait>,
    Json(body): Json<Rollback>,
) -> Result<Response> {
    let request = JobRequest::Rollback { dataset: app.dataset_key(&key)?, generation: body.generation };
    app.accept(&starter.caller, wait, || Ok(app.service.scheduler.submit(request, &starter.submitter())?.job)).await
}
