//! What the settings of a definition, a plan or a dashboard ask of each other, and of the rest of the config.

use super::dashboard::TileType;
use super::plan::PlanStep;
use super::{Config, Dashboard, Definition, Operation, Plan, RuleTrigger};
use crate::model::filter::Condition;
use crate::model::{DatasetKey, Result, Scalar, Time, suggest};

impl Definition {
    pub(super) fn validate(&self, key: &DatasetKey, config: &Config) -> Result<()> {
        if let Some(name) = self.engine().filter(|name| !config.settings.engines.contains_key(*name)) {
            let known = suggest(name, config.settings.engines.keys().map(String::as_str));
            bail!(InvalidConfig, "liveset.toml has no [engines.{name}]{known}");
        }
        self.validate_source(config)?;
        if !(0.0..=1.0).contains(&self.checks.max_shrink) {
            bail!(InvalidConfig, "checks.max_shrink is a share from 0 to 1, not {}", self.checks.max_shrink);
        }
        if self.sequential.is_some() && self.controllers().is_empty() {
            bail!(InvalidConfig, "sequential.controller must name at least one attribute");
        }
        if let Some(until) = self.deletes.archived_until.as_ref().and_then(Scalar::text) {
            Time::try_from(until).map_err(|error| error.at("deletes.archived_until"))?;
            if self.deletes.created.is_none() {
                bail!(InvalidConfig, "deletes.archived_until needs deletes.created: the attribute to compare it with");
            }
        }
        if self.dimension.is_some() && self.key_names().is_empty() {
            bail!(InvalidConfig, "a dimension needs `key`: the attributes by which facts refer to it");
        }
        if self.dimension.is_some() && !self.lookups.is_empty() {
            bail!(InvalidConfig, "{key} is a dimension, so it cannot have lookups; join the other table in its `sql`");
        }
        let mut added = Vec::new();
        for lookup in &self.lookups {
            // The facts still answer. Their loads fail with the dimension's error.
            if config.dataset_misconfiguration(lookup.dataset.as_str()).is_some() {
                continue;
            }
            let dimension = config.definition(&lookup.dataset).map_err(|error| error.at("lookups"))?;
            if dimension.dimension.is_none() {
                bail!(InvalidConfig, "lookups: {} is not a dimension; give it a [dimension] section", lookup.dataset);
            }
            lookup.attributes(dimension)?;
            let name = lookup.surrogate_key(dimension);
            if added.contains(&name) {
                bail!(InvalidConfig, "two lookups add `{name}`; give one of them another role with `as`");
            }
            added.push(name);
        }
        Ok(())
    }

    fn validate_source(&self, config: &Config) -> Result<()> {
        let source = &self.source;
        let has_query = source.sql.is_some() || source.table.is_some();
        match (&source.connection, &source.file) {
            (Some(_), Some(_)) => bail!(InvalidConfig, "[source] has both `connection` and `file`; keep one"),
            (Some(name), None) => {
                if !config.settings.connections.contains_key(name) {
                    let known = suggest(name, config.settings.connections.keys().map(String::as_str));
                    bail!(InvalidConfig, "liveset.toml has no [connections.{name}]{known}");
                }
                if source.sql.is_some() && source.table.is_some() {
                    bail!(InvalidConfig, "[source] has both `sql` and `table`; keep one");
                }
                let full_rule =
                    self.rules.iter().any(|rule| rule.on == RuleTrigger::Full && rule.operation == Operation::Upsert);
                if !has_query && !full_rule {
                    bail!(InvalidConfig, "[source] needs `sql` or `table` beside `connection`");
                }
            }
            (None, _) if has_query || !self.rules.is_empty() || self.journal.is_some() => {
                bail!(InvalidConfig, "`sql`, `table`, [[rules]] and [journal] need a `connection` under [source]")
            }
            (None, _) => {}
        }
        if source.watch && source.file.is_none() {
            bail!(InvalidConfig, "source.watch needs a `file`");
        }
        Ok(())
    }
}

impl Plan {
    pub(super) fn validate(&self, config: &Config) -> Result<()> {
        if self.steps.is_empty() {
            bail!(InvalidConfig, "a plan needs at least one step");
        }
        for (number, PlanStep(step)) in (1..).zip(&self.steps) {
            // The plan stays, and each run is refused with that dataset's error.
            if config.dataset_misconfiguration(step.dataset.as_str()).is_some() {
                continue;
            }
            config.check_load(&step.dataset, &step.load).map_err(|error| error.at(format_args!("step {number}")))?;
        }
        Ok(())
    }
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
