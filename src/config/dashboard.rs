//! `config/dashboards/KEY.toml`: saved views that the console draws.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::model::query::{By, Filter, Metric, Sort};
use crate::model::{DatasetKey, Form};

#[derive(Clone, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Dashboard {
    pub title: Option<String>,
    pub dataset: DatasetKey,
    /// Applies to every tile.
    #[schema(value_type = Option<Object>)]
    pub filter: Option<Filter>,
    pub tiles: Vec<Tile>,
}

#[derive(Clone, Copy, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub(crate) enum TileType {
    Figure,
    Chart,
    Facet,
    Table,
}

#[derive(Clone, Copy, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub(crate) enum ChartType {
    Bar,
    Line,
}

#[derive(Clone, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Tile {
    #[serde(rename = "type")]
    pub kind: TileType,
    pub title: Option<String>,
    #[schema(value_type = Option<Object>)]
    pub filter: Option<Filter>,
    /// Of a figure or a chart; absent: `count`.
    pub metric: Option<Form<Metric>>,
    pub by: Option<Form<By>>,
    pub chart: Option<ChartType>,
    /// Of a facet.
    pub attribute: Option<String>,
    /// A table's columns.
    pub select: Option<Vec<String>>,
    pub sort: Option<Vec<Form<Sort>>>,
    pub limit: Option<usize>,
    /// Columns of a grid of twelve.
    pub width: Option<u8>,
}
