//! What the settings of a definition or a plan ask of each other, and of the rest of the config.

use std::collections::{BTreeMap, BTreeSet};

use super::connection::Connection;
use super::plan::PlanStep;
use super::{Config, Definition, Operation, Plan, RuleTrigger, SourceDefinition};
use crate::model::{Code, DatasetKey, Result, Scalar, Time, Under, suggest, system};

const SOURCE_NAME_CHARS: usize = 100;

impl Definition {
    pub(super) fn validate(&self, key: &DatasetKey, config: &Config) -> Result<()> {
        if let Some(name) = self.engine()
            && !config.settings.engines.contains_key(name)
        {
            let known = suggest(name, config.settings.engines.keys().map(String::as_str));
            return Err(fault!(InvalidConfig, "liveset.toml has no [engines.{name}]{known}").under("engine"));
        }
        let section = if self.has_named_sources() { "sources" } else { "source" };
        if !config.is_published {
            self.validate_sources(&config.settings.connections).under(section)?;
        }
        if !(0.0..=1.0).contains(&self.checks.max_shrink) {
            let error =
                fault!(InvalidConfig, "checks.max_shrink is a share from 0 to 1, not {}", self.checks.max_shrink);
            return Err(error.under("max_shrink").under("checks"));
        }
        if self.sequential.is_some() && self.controllers().is_empty() {
            let error = fault!(InvalidConfig, "sequential.controller must name at least one attribute");
            return Err(error.under("sequential"));
        }
        if self.archives() && self.deletes.created.is_none() {
            let error =
                fault!(InvalidConfig, "deletes.archived_until needs deletes.created: the attribute to compare it with");
            return Err(error.under("deletes"));
        }
        if self.dimension.is_some() && self.key_names().is_empty() {
            let error = fault!(InvalidConfig, "a dimension needs `key`: the attributes by which facts refer to it");
            return Err(error.under("dimension"));
        }
        if self.dimension.is_some() && !self.lookups.is_empty() {
            let error = fault!(
                InvalidConfig,
                "{key} is a dimension, so it cannot have lookups; join the other table in its `sql`"
            );
            return Err(error.under("lookups"));
        }
        self.validate_lookups(config).under("lookups")?;
        self.validate_model(key, config).map_err(|error| error.coded(Code::InvalidConfig))
    }

    fn validate_lookups(&self, config: &Config) -> Result<()> {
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
            lookup.attributes(self, dimension)?;
            let name = lookup.surrogate_key(dimension);
            if added.contains(&name) {
                bail!(InvalidConfig, "two lookups add `{name}`; give one of them another role with `as`");
            }
            added.push(name);
        }
        Ok(())
    }

    fn validate_sources(&self, connections: &BTreeMap<String, Connection>) -> Result<()> {
        let mut names = BTreeSet::new();
        for name in self.source_names() {
            if name.is_empty() || name.trim() != name || name.chars().count() > SOURCE_NAME_CHARS {
                bail!(
                    InvalidConfig,
                    "`{name}` cannot name a source: use 1 to {SOURCE_NAME_CHARS} characters, with no space around them"
                );
            }
            if !names.insert(name.to_lowercase()) {
                bail!(InvalidConfig, "two of [[sources]] have the name `{name}`");
            }
        }
        if self.has_named_sources() && self.controllers().iter().any(|name| name == system::SOURCE) {
            bail!(InvalidConfig, "`_source` cannot be a controller; a load names its sources with `--source`");
        }
        for (position, source) in self.sources.iter().enumerate() {
            source.validate(connections).map_err(|error| source.blame(error)).under(position)?;
        }
        Ok(())
    }
}

impl SourceDefinition {
    fn validate(&self, connections: &BTreeMap<String, Connection>) -> Result<()> {
        if let Some(name) = &self.connection {
            if self.file.is_some() {
                bail!(InvalidConfig, "[source] has both `connection` and `file`; keep one");
            }
            if !connections.contains_key(name) {
                let known = suggest(name, connections.keys().map(String::as_str));
                bail!(InvalidConfig, "liveset.toml has no [connections.{name}]{known}");
            }
            if self.sql.is_some() && self.table.is_some() {
                bail!(InvalidConfig, "[source] has both `sql` and `table`; keep one");
            }
            let has_full_rule =
                self.rules.iter().any(|rule| rule.on == RuleTrigger::Full && rule.operation == Operation::Upsert);
            if !self.has_query() && !has_full_rule {
                bail!(InvalidConfig, "[source] needs `sql` or `table` beside `connection`");
            }
        } else if self.has_query() || !self.rules.is_empty() || self.journal.is_some() {
            bail!(InvalidConfig, "`sql`, `table`, [[rules]] and [journal] need a `connection` under [source]");
        }
        if self.watch && self.file.is_none() {
            bail!(InvalidConfig, "source.watch needs a `file`");
        }
        if let Some(until) = self.archived_until.as_ref().and_then(Scalar::text) {
            let setting = if self.is_named() { "archived_until" } else { "deletes.archived_until" };
            Time::try_from(until).map_err(|error| error.at(setting))?;
        }
        Ok(())
    }
}

impl Plan {
    pub(super) fn validate(&self, config: &Config) -> Result<()> {
        if self.steps.is_empty() {
            bail!(InvalidConfig, "a plan needs at least one step");
        }
        for (position, PlanStep(step)) in self.steps.iter().enumerate() {
            // The plan stays, and each run is refused with that dataset's error.
            if config.dataset_misconfiguration(step.dataset.as_str()).is_some() {
                continue;
            }
            let checked = config.check_load(&step.dataset, &step.load);
            checked.map_err(|error| error.at(format_args!("step {}", position + 1))).under(position).under("steps")?;
        }
        Ok(())
    }
}
