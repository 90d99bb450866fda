//! `config/dashboards/KEY.toml`: saved views that the console draws.

mod link;
mod rules;
mod tile;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use self::tile::Tile;
use crate::model::DatasetKey;
use crate::model::query::Filter;

#[derive(Clone, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Dashboard {
    pub title: Option<String>,
    /// That of a tile which names none. It gives all tiles their time zone and fiscal year.
    pub dataset: DatasetKey,
    /// Applies to every tile that it can reach.
    #[schema(value_type = Option<Object>)]
    pub filter: Option<Filter>,
    /// The attributes in the bar above the tiles.
    #[serde(default)]
    pub refinements: Vec<String>,
    #[serde(default)]
    pub tiles: Vec<Tile>,
}

impl Dashboard {
    /// Its own, and those of its tiles.
    pub(crate) fn datasets(&self) -> impl Iterator<Item = &DatasetKey> {
        [&self.dataset].into_iter().chain(self.tiles.iter().filter_map(|tile| tile.dataset.as_ref()))
    }
}
