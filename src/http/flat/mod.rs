//! Rows and groups as flat tables by `GET`, for Grafana's Infinity source, Excel and Power BI.

mod epoch;
mod parameters;

use axum::extract::RawQuery;
use axum::response::Response;

use self::epoch::with_epoch_times;
use self::parameters::{Flat, Route, flag};
use super::exports::{self, Disposition};
use super::extract::{Segment, reserve_for_parsing};
use super::{App, State};
use crate::config::FileFormat;
use crate::live::Caller;
use crate::model::{Error, Result};
use crate::source::export::Export;

async fn respond(
    app: &App,
    caller: &Caller,
    key: &str,
    query_string: Option<String>,
    route: Route,
) -> Result<Response> {
    let query_string = query_string.unwrap_or_default();
    let budget = app.service.live.budget();
    reserve_for_parsing(query_string.as_bytes(), &budget)?;
    let (flat, filter_parameters) = Flat::parse(&query_string);
    let format = match &flat.format {
        Some(name) => FileFormat::try_from(name.clone())?,
        None => FileFormat::Json,
    };
    let has_epoch_times = match flat.times.as_deref() {
        None | Some("iso") => false,
        Some("epoch") => true,
        Some(other) => bail!(InvalidQuery, "`times` is iso or epoch, not `{other}`"),
    };
    let byte_order_mark = flag("$bom", flat.bom.as_deref())?;
    let key = key.to_owned();
    let caller = caller.clone();
    let planned = app.querying(budget, move |live, budget| {
        let snapshot = live.snapshot();
        let dataset = live.prepare(&snapshot, &key, flat.naming_query()?, &caller, budget)?;
        let query = flat.query(flat.filter(filter_parameters, &dataset)?, route)?;
        let prepared = live.prepare(&snapshot, &key, query, &caller, budget)?;
        let generation = prepared.generation().name.clone();
        Ok((generation, prepared.export(None)?))
    });
    // A path would be within the query that was made here, which the caller never saw.
    let (generation, export) = planned.await.map_err(Error::without_path)?;
    let export = if has_epoch_times { with_epoch_times(export) } else { export };
    exports::respond(app, generation, Export { byte_order_mark, ..export }, format, Disposition::Inline).await
}

/// Matching rows as a flat table. Other parameters filter: `origin=JFK`, `month.gte=3`.
#[utoipa::path(get, path = "/datasets/{key}/rows", params(("key" = String, Path), Flat), responses((status = 200, content((Vec<Object> = "application/json"), ("*/*")))))]
pub(super) async fn rows(
    app: State,
    caller: Caller,
    Segment(key): Segment,
    RawQuery(query): RawQuery,
) -> Result<Response> {
    respond(&app, &caller, &key, query, Route::Rows).await
}

/// A group as a flat table. Other parameters filter: `origin=JFK`, `month.gte=3`.
#[utoipa::path(get, path = "/datasets/{key}/groups", params(("key" = String, Path), Flat), responses((status = 200, content((Vec<Object> = "application/json"), ("*/*")))))]
pub(super) async fn groups(
    app: State,
    caller: Caller,
    Segment(key): Segment,
    RawQuery(query): RawQuery,
) -> Result<Response> {
    respond(&app, &caller, &key, query, Route::Groups).await
}
