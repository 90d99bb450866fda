//! What can be checked of a dataset's model before any dataset is loaded. Names and types are checked afterwards.

use super::{Config, Definition};
use crate::model::expression::Written;
use crate::model::{DatasetKey, Error, Measure, Presentation, Result, Under, find_name, limits, system};

impl Definition {
    pub(super) fn validate_model(&self, key: &DatasetKey, config: &Config) -> Result<()> {
        if !(1..=12).contains(&self.fiscal_year_start) {
            let error =
                fault!(InvalidConfig, "fiscal_year_start is a month, from 1 to 12, and not {}", self.fiscal_year_start);
            return Err(error.under("fiscal_year_start"));
        }
        for (name, declaration) in &self.attributes {
            Presentation::from(&declaration.0).validate().map_err(|error| in_entry("attributes", name, error))?;
        }
        let computed = parse_all("computed", &self.computed, |computed| {
            Presentation::from(computed).validate()?;
            Written::parse(&computed.expr)
        })?;
        refuse_cycles("computed", &computed)?;
        if let Some((name, _)) = self.measures.iter().find(|(name, _)| name.trim().eq_ignore_ascii_case("count")) {
            let error = fault!(InvalidConfig, "`count` always counts rows; give the measure another name");
            return Err(in_entry("measures", name, error));
        }
        refuse_cycles("measures", &parse_all("measures", &self.measures, parse_measure)?)?;
        self.validate_relations(key, config).under("relations")
    }

    fn validate_relations(&self, key: &DatasetKey, config: &Config) -> Result<()> {
        for (position, relation) in self.relations.iter().enumerate() {
            let place = format!("the relation `{}`", relation.role());
            if self.roles().filter(|role| *role == relation.role()).count() > 1 {
                bail!(
                    InvalidConfig,
                    "two relations or lookups are named `{}`; give one another name with `as`",
                    relation.role()
                );
            }
            // Only what follows the relation fails, with that dataset's error.
            if config.dataset_misconfiguration(relation.dataset.as_str()).is_some() {
                continue;
            }
            let other = config.definition(&relation.dataset).map_err(|error| error.at(&place).under(position))?;
            if !other.key_names().is_empty() {
                let mut other_key: Vec<&str> = other.key_names().iter().map(String::as_str).collect();
                if other.has_named_sources() {
                    other_key.insert(0, system::SOURCE);
                }
                relation.attributes(other_key.into_iter()).map_err(|error| error.at(&place).under(position))?;
            }
        }
        for along in self.lookups_and_relations() {
            let other = along.target();
            let Some(name) = along.written_reverse() else { continue };
            let Some(definition) = config.datasets.get(other) else { continue };
            let reverses = config.reverses(other);
            let names = reverses.iter().map(|reverse| reverse.name).chain(definition.roles());
            if names.filter(|taken| *taken == name).count() > 1 {
                bail!(
                    InvalidConfig,
                    "{other} has another relation named `{name}`; give that of {key} another `reverse`"
                );
            }
        }
        Ok(())
    }
}

fn in_entry(section: &str, name: &str, error: Error) -> Error {
    error.at(format_args!("{section}.{name}")).under(name).under(section)
}

fn parse_all<'a, T>(
    section: &str,
    entries: &'a [(String, T)],
    parse: impl Fn(&T) -> Result<Written>,
) -> Result<Vec<(&'a str, Written)>> {
    let parse_entry = |(name, entry): &'a (String, T)| {
        Ok((name.as_str(), parse(entry).map_err(|error| in_entry(section, name, error))?))
    };
    entries.iter().map(parse_entry).collect()
}

fn parse_measure(measure: &Measure) -> Result<Written> {
    Presentation::from(measure).validate()?;
    if measure.values.is_some() {
        bail!(InvalidConfig, "only an attribute takes `values`");
    }
    let written = Written::parse(&measure.expr)?;
    if !measure.per.0.is_empty() && (written.syntax.metrics().len() != 1 || !written.syntax.names().is_empty()) {
        bail!(InvalidConfig, "only a measure of one metric takes `per`; make that metric a measure of its own");
    }
    for call in written.syntax.metrics() {
        if let Some(inner) = call.parts().find(|part| !part.metrics().is_empty()) {
            return Err(inner.blame(fault!(InvalidConfig, "a metric cannot be inside another")));
        }
    }
    Ok(written)
}

fn refuse_cycles(section: &str, entries: &[(&str, Written)]) -> Result<()> {
    let mut depths = vec![None; entries.len()];
    for position in 0..entries.len() {
        let found = depth_of(position, entries, &mut Vec::new(), &mut depths);
        found.map_err(|error| in_entry(section, entries[position].0, error))?;
    }
    Ok(())
}

/// How many entries name one another in a row, from this one on. `path` has those that led to it.
fn depth_of(
    position: usize,
    entries: &[(&str, Written)],
    path: &mut Vec<usize>,
    depths: &mut [Option<usize>],
) -> Result<usize> {
    if let Some(start) = path.iter().position(|earlier| *earlier == position) {
        let names: Vec<&str> = path[start..].iter().chain([&position]).map(|step| entries[*step].0).collect();
        bail!(InvalidConfig, "there is a cycle: {}", names.join(" uses "));
    }
    if path.len() + depths[position].unwrap_or(1) > limits::DEFINITION_DEPTH {
        bail!(InvalidConfig, "more than {} definitions name one another in a row", limits::DEFINITION_DEPTH);
    }
    if let Some(depth) = depths[position] {
        return Ok(depth);
    }
    path.push(position);
    let mut depth = 1;
    for name in entries[position].1.syntax.names() {
        if let Some(named) = find_name(name, entries.iter().map(|(name, _)| *name)) {
            depth = depth.max(1 + depth_of(named, entries, path, depths)?);
        }
    }
    path.pop();
    depths[position] = Some(depth);
    Ok(depth)
}
