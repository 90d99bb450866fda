//! What can be checked of a dashboard before its datasets are loaded.

use super::Dashboard;
use super::tile::{Tile, TileType};
use crate::model::filter::Condition;
use crate::model::{DatasetKey, Result, Under};

/// A pivot asks for a group for each pair of levels.
const PIVOT_LEVELS: usize = 6;

impl Dashboard {
    /// `find_dataset` fails for one that has no file.
    pub(in crate::config) fn validate(&self, find_dataset: impl Fn(&DatasetKey) -> Result<()>) -> Result<()> {
        find_dataset(&self.dataset).under("dataset")?;
        if let Some(filter) = &self.filter {
            Condition::parse(filter).under("filter")?;
        }
        for (position, tile) in self.tiles.iter().enumerate() {
            let valid = tile.validate(&find_dataset);
            valid.map_err(|error| error.at(format_args!("tile {}", position + 1))).under(position).under("tiles")?;
        }
        Ok(())
    }
}

impl Tile {
    fn validate(&self, find_dataset: impl Fn(&DatasetKey) -> Result<()>) -> Result<()> {
        if let Some(dataset) = &self.dataset {
            find_dataset(dataset).under("dataset")?;
        }
        self.check_members_fit_its_type()?;
        if let Some((member, problem)) = self.problem() {
            return Err(fault!(InvalidConfig, "{problem}").under(member));
        }
        if let Some(filter) = &self.filter {
            Condition::parse(filter).under("filter")?;
        }
        Ok(())
    }

    /// The first mistake, with the member that has it.
    fn problem(&self) -> Option<(&'static str, String)> {
        let length = |list: &Option<Vec<_>>| list.as_ref().map_or(0, Vec::len);
        let metrics = self.metrics.as_ref().map(Vec::len);
        let levels = length(&self.rows) + length(&self.columns);
        let (member, problem) = match self.kind {
            TileType::Chart if self.by.is_none() && length(&self.drill) == 0 => ("by", "a chart needs `by`"),
            TileType::Facet if self.attribute.is_none() => ("attribute", "a facet needs `attribute`"),
            TileType::Pivot if levels == 0 => ("rows", "a pivot needs `rows` or `columns`"),
            TileType::Pivot if levels > PIVOT_LEVELS => {
                return Some(("rows", format!("`rows` and `columns` may have {PIVOT_LEVELS} groupings between them")));
            }
            _ if self.metric.is_some() && metrics.is_some() => {
                ("metrics", "it has both `metric` and `metrics`; keep one")
            }
            _ if metrics == Some(0) => ("metrics", "`metrics` is empty"),
            _ if self.series.is_some() && metrics > Some(1) => ("series", "a chart with `series` has one metric"),
            _ if self.width.is_some_and(|width| !(1..=12).contains(&width)) => ("width", "`width` is 1 to 12"),
            _ if self.warn_above.is_some_and(|bound| !bound.is_finite()) => ("warn_above", "`warn_above` is a number"),
            _ if self.warn_below.is_some_and(|bound| !bound.is_finite()) => ("warn_below", "`warn_below` is a number"),
            _ => return None,
        };
        Some((member, problem.to_owned()))
    }

    /// The members of the first release are not listed, since it let any tile have them.
    fn check_members_fit_its_type(&self) -> Result<()> {
        let is = |kind| self.kind == kind;
        let members = [
            ("compare", self.compare.is_some(), is(TileType::Figure), "a figure"),
            ("warn_above", self.warn_above.is_some(), is(TileType::Figure), "a figure"),
            ("warn_below", self.warn_below.is_some(), is(TileType::Figure), "a figure"),
            ("metrics", self.metrics.is_some(), is(TileType::Chart) || is(TileType::Pivot), "a chart or a pivot"),
            ("series", self.series.is_some(), is(TileType::Chart), "a chart"),
            ("stack", self.stack.is_some(), is(TileType::Chart), "a chart"),
            ("others", self.others.is_some(), is(TileType::Chart), "a chart"),
            ("drill", self.drill.is_some(), is(TileType::Chart), "a chart"),
            ("rows", self.rows.is_some(), is(TileType::Pivot), "a pivot"),
            ("columns", self.columns.is_some(), is(TileType::Pivot), "a pivot"),
            ("link", self.link.is_some(), is(TileType::Table), "a table"),
        ];
        for (member, is_given, fits, owner) in members {
            if is_given && !fits {
                return Err(fault!(InvalidConfig, "only {owner} takes `{member}`").under(member));
            }
        }
        Ok(())
    }
}
