//! `config/dashboards/KEY.toml`: saved views that the console draws.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::model::query::{By, Filter, Group, Metric, Query, Sort};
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

impl Tile {
    /// A query that names all that the tile does.
    pub(crate) fn query(&self) -> Query {
        let metrics = self.metric.clone().map(|metric| vec![metric]);
        let mut query = Query { filter: self.filter.clone(), ..Query::default() };
        match self.kind {
            TileType::Figure => query.metrics = metrics,
            TileType::Chart => {
                let group = Group {
                    by: self.by.iter().cloned().collect(),
                    metrics,
                    sort: self.sort.clone(),
                    ..Group::default()
                };
                query.groups = Some([("chart".to_owned(), group)].into());
            }
            TileType::Facet => query.facets = self.attribute.clone().map(|name| vec![Form::Short(name)]),
            TileType::Table => {
                query.select = self.select.clone();
                query.sort = self.sort.clone();
            }
        }
        query
    }
}
