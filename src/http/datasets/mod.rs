//! Datasets: listing them, describing one and dropping one.

mod shapes;
mod view;

use std::sync::Arc;

use axum::response::Response;
use serde::Serialize;
use utoipa::ToSchema;

use self::shapes::Dataset;
use self::view::describe;
use super::extract::{Json, Nothing, Params, Segment};
use super::{App, State, blocking, json};
use crate::live::{Caller, Snapshot};
use crate::model::{Code, DatasetKey, Error, GenerationName, Result};

#[derive(Serialize, ToSchema)]
struct Datasets {
    datasets: Vec<Dataset>,
    /// Those that are granted, but with a row filter that cannot be applied.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    refused: Vec<Refused>,
}

#[derive(Serialize, ToSchema)]
struct Refused {
    key: DatasetKey,
    error: Error,
}

/// List the datasets that the caller may read.
#[utoipa::path(get, path = "/datasets", operation_id = "datasets", responses((status = 200, body = Datasets)))]
pub(super) async fn list(app: State, caller: Caller) -> Result<Response> {
    let snapshot = app.service.live.snapshot();
    Ok(json(&blocking(|| describe_readable(&app, &snapshot, &caller))?))
}

fn describe_readable(app: &App, snapshot: &Arc<Snapshot>, caller: &Caller) -> Result<Datasets> {
    let mut list = Datasets { datasets: Vec::new(), refused: Vec::new() };
    for key in snapshot.config.dataset_keys().into_iter().filter(|key| caller.reads(key)) {
        match describe(app, snapshot, key.as_str(), caller) {
            Ok(dataset) => list.datasets.push(dataset),
            Err(error) if error.code == Code::Forbidden => list.refused.push(Refused { key: key.clone(), error }),
            Err(error) => return Err(error),
        }
    }
    Ok(list)
}

/// Describe a dataset.
#[utoipa::path(get, path = "/datasets/{key}", operation_id = "dataset", params(("key" = String, Path)), responses((status = 200, body = Dataset)))]
pub(super) async fn show(app: State, caller: Caller, Segment(key): Segment) -> Result<Response> {
    Ok(json(&blocking(|| describe(&app, &app.service.live.snapshot(), &key, &caller))?))
}

#[derive(Serialize, ToSchema)]
struct Dropped {
    removed: Vec<GenerationName>,
}

/// Remove the generations and backups of a dataset that is no longer defined.
#[utoipa::path(delete, path = "/datasets/{key}", operation_id = "drop_dataset", params(("key" = String, Path)), responses((status = 200, body = Dropped)))]
pub(super) async fn remove(
    app: State,
    Segment(key): Segment,
    _: Params<Nothing>,
    _: Json<Nothing>,
) -> Result<Response> {
    let key = key.parse().map_err(|_| fault!(UnknownDataset, "there is no data of a dataset `{key}`"))?;
    Ok(json(&Dropped { removed: blocking(|| app.service.drop_dataset(&key))? }))
}
