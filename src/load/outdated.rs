//! Says why a generation's rows no longer follow their definition.

use crate::catalog::{Catalog, Commit, GenerationRecord};
use crate::config::{Config, Definition, USUAL_KEY};
use crate::model::{Origin, Recipe, Recipes, Renewal, Result, Schema, find_name};

/// Such as "`source.sql` changed". `None` if all the rows follow the `current` recipe.
pub(super) fn changed_settings(recipes: &Recipes, current: &Recipe) -> Option<String> {
    let names: Vec<String> = recipes.differences(current).into_iter().collect();
    if names.is_empty() { None } else { Some(format!("`{}` changed", names.join("`, `"))) }
}

/// `None` if they do follow it.
pub(crate) fn outdated(record: &GenerationRecord, definition: &Definition, config: &Config) -> Option<String> {
    // A recipe includes the connection, which only the leader need have.
    if config.is_published {
        return None;
    }
    let mut reasons = Vec::new();
    for source in &definition.sources {
        let state = record.state_of(source, definition);
        let changed = changed_settings(&state.recipes, &config.recipe(definition, source));
        match (&source.name, changed) {
            (Some(name), Some(changed)) => reasons.push(format!("{changed} in the source `{name}`")),
            (None, Some(changed)) => reasons.push(changed),
            (Some(name), None) if source.can_be_read() && state.recipes.is_empty() => {
                reasons.push(format!("the source `{name}` has not been loaded"))
            }
            (_, None) => {}
        }
    }
    for name in record.sources.0.iter().filter_map(|state| state.name.as_deref()) {
        if !definition.source_names().any(|defined| defined == name) {
            reasons.push(format!("the source `{name}` is no longer defined"));
        }
    }
    for setting in changed_structure(&record.schema, definition, config) {
        if !reasons.iter().any(|reason| reason.contains(&format!("`{setting}`"))) {
            reasons.push(format!("`{setting}` changed"));
        }
    }
    if reasons.is_empty() { None } else { Some(reasons.join("; ")) }
}

/// The settings that the schema itself shows to have changed.
fn changed_structure(schema: &Schema, definition: &Definition, config: &Config) -> Vec<String> {
    let mut settings = Vec::new();
    if schema.first_source.is_some() != definition.has_named_sources() {
        settings.push("sources".to_owned());
    }
    let key: Vec<&str> = definition.key_names().iter().map(String::as_str).collect();
    let has_usual_key = schema.key_in_source().iter().all(|part| part.eq_ignore_ascii_case(USUAL_KEY));
    let has_same_key = if key.is_empty() { has_usual_key } else { are_same_names(&key, schema.key_in_source()) };
    if !has_same_key {
        settings.push("key".to_owned());
    }
    if schema.is_dimension() != definition.dimension.is_some() {
        settings.push("dimension".to_owned());
    }
    if !has_same_lookups(schema, definition, config) {
        settings.push("lookups".to_owned());
    }
    for attribute in &schema.attributes {
        if !matches!(attribute.origin, Origin::Source | Origin::Pushed) {
            continue;
        }
        let declared = definition.declared(&attribute.name);
        let names = definition.attributes.keys();
        let written =
            find_name(&attribute.name, names.clone().map(String::as_str)).and_then(|at| names.clone().nth(at));
        let name = written.map_or(&*attribute.name, String::as_str);
        if declared.kind.is_some_and(|kind| kind != attribute.kind) {
            settings.push(format!("attributes.{name}.type"));
        } else if attribute.origin == Origin::Source
            && attribute.search != (attribute.kind.is_text() && declared.search != Some(false))
        {
            settings.push(format!("attributes.{name}.search"));
        }
    }
    settings
}

fn are_same_names(written: &[&str], stored: &[impl AsRef<str>]) -> bool {
    let lowercase = |name: &str| name.to_lowercase();
    written.iter().map(|name| lowercase(name)).eq(stored.iter().map(|name| lowercase(name.as_ref())))
}

fn has_same_lookups(schema: &Schema, definition: &Definition, config: &Config) -> bool {
    for lookup in &definition.lookups {
        let Some(stored) = schema.lookups.iter().find(|stored| stored.role == lookup.role()) else { return false };
        let Ok(on) = config.definition(&lookup.dataset).and_then(|dimension| lookup.attributes(definition, dimension))
        else {
            continue;
        };
        let has_same_date = are_same_names(lookup.at.as_deref().as_slice(), stored.at.as_slice());
        if stored.dataset != lookup.dataset || !are_same_names(&on, &stored.on) || !has_same_date {
            return false;
        }
    }
    schema.lookups.len() == definition.lookups.len()
}

/// Format 1 did not record what shaped its rows. They are taken to follow the definitions of the day of the upgrade.
pub(super) fn record_missing_recipes(catalog: &Catalog, config: &Config) -> Result<()> {
    let mut commit = Commit::default();
    for record in catalog.state().generations() {
        let Some(definition) = config.datasets.get(&record.name.dataset) else { continue };
        let Some(state) = record.sources.get(None).filter(|state| state.is_of_format_1) else { continue };
        let (mut state, mut record) = (state.clone(), record.clone());
        state.is_of_format_1 = false;
        state.controllers = definition.controllers().to_vec();
        if definition.sources[0].can_be_read() {
            let recipe = config.recipe(definition, &definition.sources[0]);
            state.recipes.note_reading(&recipe, recipe.with_types_of(&record.schema), &None, Renewal::All);
        }
        record.sources.set(state);
        commit.generations.push(record);
    }
    if commit.generations.is_empty() { Ok(()) } else { catalog.commit(&commit, config) }
}
