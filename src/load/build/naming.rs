//! Takes a dataset from `[source]` to `[[sources]]`: all its rows, history included, become the first source's.

use crate::engine::RowSet;
use crate::load::workspace::Workspace;
use crate::model::scan::Predicate;
use crate::model::{DatasetKey, Origin, Result, system};

/// Gives the rows their `_source` if they still lack it, and tells whether they did. Nothing else in them changes.
pub(super) fn name_source(workspace: &mut Workspace, dataset: &DatasetKey) -> Result<bool> {
    let definition = workspace.config.definition(dataset)?.clone();
    let Some(name) = definition.first_source() else { return Ok(false) };
    let unnamed = workspace.generation(dataset)?.filter(|generation| generation.schema.first_source.is_none());
    let Some(unnamed) = unnamed else { return Ok(false) };
    if unnamed.schema.exact(system::SOURCE).is_some() {
        bail!(
            SchemaChanged,
            "{dataset} has a column `_source` of its own, a name that [[sources]] needs; rename it and run a full \
             load under [source] first"
        );
    }
    let mut schema = unnamed.schema.clone();
    let mut columns = Vec::new();
    for attribute in &mut schema.attributes {
        attribute.source_type = None;
        let is_pushed_beside_source = attribute.origin == Origin::Pushed && definition.sources[0].can_be_read();
        if attribute.origin != Origin::Liveset && !is_pushed_beside_source {
            columns.push(attribute.name.clone());
        }
    }
    schema.add_source_name(name);
    let mut draft = workspace.draft(dataset, None)?;
    for ids in unnamed.select(&Predicate::ALWAYS)?.chunks() {
        let mut rows = unnamed.read(&ids, |_| true)?;
        rows.set_source(name);
        draft.put(rows, &schema)?;
    }
    let named = draft.finish(schema, &RowSet::default())?;
    let states = &mut workspace.adopt(named)?.record.sources;
    let mut state = states.get(None).cloned().unwrap_or_default();
    states.0.retain(|state| state.name.is_some());
    state.name = Some(name.to_owned());
    state.columns = columns;
    states.set(state);
    Ok(true)
}
