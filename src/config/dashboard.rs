//! `config/dashboards/KEY.toml`: saved views that the console draws.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::Config;
use crate::model::filter::Condition;
use crate::model::query::{By, Filter, Metric, Sort};
use crate::model::{DatasetKey, Form, Result};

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

impl Dashboard {
    pub(super) fn validate(&self, config: &Config) -> Result<()> {
        if config.dataset_misconfiguration(self.dataset.as_str()).is_none() {
            config.definition(&self.dataset)?;
        }
        self.filter.iter().try_for_each(|filter| Condition::parse(filter).map(drop))?;
        for (number, tile) in (1..).zip(&self.tiles) {
            let problem = match tile.kind {
                TileType::Chart if tile.by.is_none() => "a chart needs `by`".to_owned(),
                TileType::Facet if tile.attribute.is_none() => "a facet needs `attribute`".to_owned(),
                _ if tile.width.is_some_and(|width| !(1..=12).contains(&width)) => "`width` is 1 to 12".to_owned(),
                _ => match tile.filter.as_ref().map(Condition::parse) {
                    Some(Err(error)) => error.message,
                    _ => continue,
                },
            };
            bail!(InvalidConfig, "tile {number}: {problem}");
        }
        Ok(())
    }
}
