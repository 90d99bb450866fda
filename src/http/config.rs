//! The config: reloading it, and reading and changing its files.

use axum::extract::{FromRequestParts, Path};
use axum::http::request::Parts;
use axum::http::{HeaderMap, HeaderName, StatusCode, header};
use axum::response::{IntoResponse, Response};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::dashboards::check_editable;
use super::extract::{Json, Nothing, Params, Segment, Text};
use super::{App, State, blocking, json};
use crate::config::{FileKind, FileName, Members, parse_toml};
use crate::live::{Caller, mistakes_of_dashboard};
use crate::load::{Change, Edit, Expected, text_on_disk, version_of};
use crate::model::{Code, DatasetKey, Error, Result, parse_variant};

const TOML: &str = "application/toml; charset=utf-8";

#[derive(Serialize, ToSchema)]
struct Reloaded {
    datasets: Vec<DatasetKey>,
    plans: Vec<DatasetKey>,
    warnings: Vec<String>,
}

/// Only an admin is told of the whole config. Another caller hears of the file that they changed.
fn config_in_force(app: &App, caller: &Caller, changed: Option<&FileName>) -> Response {
    let snapshot = app.service.live.snapshot();
    let config = &snapshot.config;
    let warnings = blocking(|| match changed {
        _ if caller.is_admin() => [app.service.config.warnings(), app.service.store.undefined_datasets()].concat(),
        Some(FileName { kind: FileKind::Dashboard, key }) => mistakes_of_dashboard(&snapshot, key, caller),
        _ => Vec::new(),
    });
    json(&Reloaded {
        datasets: config.datasets.keys().filter(|key| caller.reads(key)).cloned().collect(),
        plans: if caller.is_admin() { config.plans.keys().cloned().collect() } else { Vec::new() },
        warnings,
    })
}

fn check_kind(caller: &Caller, name: &FileName) -> Result<()> {
    if !caller.is_admin() && name.kind != FileKind::Dashboard {
        bail!(Forbidden, "only an admin may read or change this file");
    }
    Ok(())
}

/// Whether the caller may read or write a file with this text.
fn check_text(app: &App, caller: &Caller, name: &FileName, text: &str) -> Result<()> {
    if caller.is_admin() {
        return Ok(());
    }
    let dashboard = parse_toml(name.to_string().as_ref(), text)?;
    check_editable(&app.service.live.snapshot(), &dashboard, caller)
}

fn edit_file(app: &App, caller: &Caller, name: &FileName, edit: &Edit) -> Result<Option<String>> {
    check_kind(caller, name)?;
    blocking(|| app.service.config.edit(name, edit, |text| check_text(app, caller, name, text)))
}

/// Read the config again. A broken one is refused, and the old one stays.
#[utoipa::path(post, path = "/config/reload", responses((status = 200, body = Reloaded)))]
pub(super) async fn reload(app: State, caller: Caller, _: Params<Nothing>, _: Json<Nothing>) -> Result<Response> {
    blocking(|| app.service.config.reload())?;
    Ok(config_in_force(&app, &caller, None))
}

impl<S: Send + Sync> FromRequestParts<S> for FileName {
    type Rejection = Error;

    async fn from_request_parts(parts: &mut Parts, state: &S) -> Result<Self> {
        let path = Path::<(String, String)>::from_request_parts(parts, state).await;
        let Path((kind, key)) = path.map_err(|_| fault!(NotFound, "the path is not valid UTF-8"))?;
        Ok(Self { kind: parse_variant(&kind).map_err(|error| error.coded(Code::NotFound))?, key: key.parse()? })
    }
}

fn has_json_body(headers: &HeaderMap) -> bool {
    headers.get(header::CONTENT_TYPE).is_some_and(|value| value.as_bytes().starts_with(b"application/json"))
}

fn etag(text: &str) -> [(HeaderName, String); 1] {
    [(header::ETAG, format!("\"{}\"", version_of(text)))]
}

/// A proxy that compresses an answer puts `W/` before its tag.
fn expected(headers: &HeaderMap) -> Option<Expected> {
    let Some(tags) = headers.get(header::IF_MATCH) else {
        return headers.get(header::IF_NONE_MATCH).filter(|tag| *tag == "*").map(|_| Expected::Absent);
    };
    if tags == "*" {
        return Some(Expected::Present);
    }
    let version = |tag: &str| tag.trim().trim_start_matches("W/").trim_matches('"').to_owned();
    Some(Expected::Versions(tags.to_str().unwrap_or_default().split(',').map(version).collect()))
}

/// Read a file of the config, with its `ETag`. With `Accept: application/json`, what it means.
#[utoipa::path(
    get,
    path = "/config/{kind}/{key}",
    operation_id = "config_file",
    params(("kind" = inline(FileKind), Path), ("key" = String, Path)),
    responses((status = 200, content((String = "application/toml"), (Object = "application/json"))))
)]
pub(super) async fn show(app: State, caller: Caller, name: FileName, headers: HeaderMap) -> Result<Response> {
    check_kind(&caller, &name)?;
    let config = app.service.live.config();
    let home = &config.home;
    let text =
        if config.is_published { config.texts.get(&name).cloned() } else { blocking(|| text_on_disk(&name, home))? };
    let text = text.ok_or_else(|| fault!(NotFound, "there is no {name}"))?;
    blocking(|| check_text(&app, &caller, &name, &text))?;
    if headers.get(header::ACCEPT).is_some_and(|accepted| accepted == "application/json") {
        let members: Members = parse_toml(&name.usual_path(home), &text)?;
        return Ok((etag(&text), json(&members)).into_response());
    }
    Ok((etag(&text), [(header::CONTENT_TYPE, TOML)], text).into_response())
}

/// Make or replace a file of the config, and put it in force. Replacing needs `If-Match`. A body in JSON says what
/// the file is to mean, and it keeps its comments.
#[utoipa::path(
    put,
    path = "/config/{kind}/{key}",
    operation_id = "write_config_file",
    params(("kind" = inline(FileKind), Path), ("key" = String, Path), ("If-Match" = Option<String>, Header)),
    request_body(content((String = "application/toml"), (Object = "application/json"))),
    responses((status = 200, body = Reloaded), (status = 201, body = Reloaded), (status = 412), (status = 428))
)]
pub(super) async fn write(
    app: State,
    caller: Caller,
    name: FileName,
    _: Params<Nothing>,
    headers: HeaderMap,
    body: Text,
) -> Result<Response> {
    let change = if has_json_body(&headers) {
        Change::Members(body.parse()?)
    } else {
        Change::Text(String::from_utf8(body.bytes).map_err(|cause| fault!(InvalidRequest, "the body: {cause}"))?)
    };
    let edit = Edit { change, expected: expected(&headers).unwrap_or(Expected::Unstated) };
    let text = edit_file(&app, &caller, &name, &edit)?.unwrap_or_default();
    let is_new = matches!(edit.expected, Expected::Unstated | Expected::Absent);
    let status = if is_new { StatusCode::CREATED } else { StatusCode::OK };
    Ok((status, etag(&text), config_in_force(&app, &caller, Some(&name))).into_response())
}

/// Delete a file of the config. A dataset's data stays until it is dropped.
#[utoipa::path(
    delete,
    path = "/config/{kind}/{key}",
    operation_id = "delete_config_file",
    params(("kind" = inline(FileKind), Path), ("key" = String, Path), ("If-Match" = Option<String>, Header)),
    responses((status = 200, body = Reloaded), (status = 412))
)]
pub(super) async fn remove(
    app: State,
    caller: Caller,
    name: FileName,
    _: Params<Nothing>,
    headers: HeaderMap,
) -> Result<Response> {
    let expected = expected(&headers).filter(|expected| matches!(expected, Expected::Versions(_)));
    let edit = Edit { change: Change::Removal, expected: expected.unwrap_or(Expected::Present) };
    edit_file(&app, &caller, &name, &edit)?;
    Ok(config_in_force(&app, &caller, Some(&name)))
}

/// Those that are left out stay as they are. Null gives one its default.
#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
#[expect(dead_code, reason = "it checks and describes the body, whose members are written as they came")]
struct DatasetSettings {
    online: Option<bool>,
    cache: Option<bool>,
    keep: Option<u32>,
    enabled: Option<bool>,
}

/// Change a dataset's toggles in its file, and put them in force.
#[utoipa::path(patch, path = "/datasets/{key}/settings", params(("key" = String, Path)), request_body = DatasetSettings, responses((status = 200, body = Reloaded)))]
pub(super) async fn change_settings(
    app: State,
    caller: Caller,
    Segment(key): Segment,
    _: Params<Nothing>,
    headers: HeaderMap,
    body: Text,
) -> Result<Response> {
    let name = FileName { kind: FileKind::Dataset, key: app.dataset_key(&key)? };
    body.parse::<DatasetSettings>()?;
    let edit =
        Edit { change: Change::Settings(body.parse()?), expected: expected(&headers).unwrap_or(Expected::Present) };
    blocking(|| app.service.config.edit(&name, &edit, |_| Ok(())))?;
    Ok(config_in_force(&app, &caller, Some(&name)))
}
