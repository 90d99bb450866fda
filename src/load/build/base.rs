//! Brings the generation that a load builds on into line with a changed definition, losing nothing.

use std::sync::Arc;

use super::naming::name_source;
use crate::config::Definition;
use crate::engine::{Generation, RowSet};
use crate::load::merge::{Stamp, become_dimension};
use crate::load::planner::{Reset, StepPlan};
use crate::load::workspace::Workspace;
use crate::model::scan::{Field, Predicate};
use crate::model::{Attribute, AttributeType, Name, Origin, Result, Schema, Value};

/// `None` for a first load or a reset.
pub(super) fn prepare(workspace: &mut Workspace, plan: &StepPlan, stamp: Stamp) -> Result<Option<Arc<Generation>>> {
    let StepPlan { dataset, definition, .. } = plan;
    if plan.reset == Reset::Dataset {
        return Ok(None);
    }
    let keeps_rows = plan.keeps_rows();
    let mut base = match workspace.generation(dataset) {
        Ok(Some(base)) => base,
        Ok(None) => return Ok(None),
        // The source can give back everything that a damaged generation held.
        Err(_) if !keeps_rows => return Ok(None),
        Err(damage) => {
            return Err(damage.at("its history cannot be read, so only a rollback or a load with `reset` can go on"));
        }
    };
    check_can_go_on(plan, &base.schema)?;
    if name_source(workspace, dataset)? {
        base = workspace.pending[dataset].generation.clone();
    }
    if plan.reset == Reset::Sources {
        base = without_sources(workspace, plan, base)?;
    }
    check_unread_rows_fit_key(plan, &base)?;

    // Keys and versions can only be compared in one type.
    let mut schema = with_declared_types(&base.schema, definition);
    if schema != base.schema && keeps_rows {
        let converted = workspace.draft(dataset, Some(base.clone()))?.finish(schema.clone(), &RowSet::default());
        let converted = converted.map_err(|error| {
            error.at("the rows already loaded do not fit the declared types (a load with `reset` drops them)")
        })?;
        base = workspace.adopt(converted)?.generation.clone();
    }
    let Some(dimension) = &definition.dimension else { return Ok(Some(base)) };
    let surrogate_key = Name::from(dimension.surrogate_key(dataset));
    if base.schema.surrogate_key.as_ref() == Some(&surrogate_key) {
        return Ok(Some(base));
    }
    schema.attributes.retain(|attribute| attribute.origin != Origin::Liveset);
    schema.set(Attribute::new(surrogate_key.clone(), AttributeType::Integer, Origin::Liveset));
    schema.surrogate_key = Some(surrogate_key);
    schema.lookups.clear();
    let catalog = &workspace.live.catalog;
    let mut last_key = catalog.last_surrogate_key(dataset)?;
    let converted = become_dimension(&base, workspace.draft(dataset, None)?, schema, &mut last_key, stamp)?;
    catalog.use_surrogate_keys(dataset, last_key)?;
    Ok(Some(workspace.adopt(converted)?.generation.clone()))
}

/// Drops all that the step's sources have brought, history included.
fn without_sources(workspace: &mut Workspace, plan: &StepPlan, base: Arc<Generation>) -> Result<Arc<Generation>> {
    let of_sources = plan.sources.iter().map(|source| Predicate::from_source(source.name.as_deref()));
    let dropped = base.select(&Predicate::Any(of_sources.collect()))?;
    let rest = workspace.draft(&plan.dataset, Some(base.clone()))?.finish(base.schema.clone(), &dropped)?;
    let pending = workspace.adopt(rest)?;
    pending.may_orphan = true;
    pending.record.sources.0.retain(|state| plan.sources.iter().all(|source| source.name != state.name));
    Ok(pending.generation.clone())
}

fn has_new_key(definition: &Definition, stored: &Schema) -> bool {
    let key: Option<Vec<Name>> =
        definition.key_names().iter().map(|part| Some(stored.find(part)?.name.clone())).collect();
    definition.key.is_some() && key.as_deref() != Some(stored.key_in_source())
}

/// A full load carries over the rows of the sources that it does not read, so a new key must tell those apart too.
fn check_unread_rows_fit_key(plan: &StepPlan, base: &Generation) -> Result<()> {
    let StepPlan { dataset, definition, .. } = plan;
    if !has_new_key(definition, &base.schema) {
        return Ok(());
    }
    let key: Option<Vec<Field>> =
        definition.key_names().iter().map(|part| base.schema.find(part).map(Field::of)).collect();
    let is_read = |name: &str| plan.sources.iter().any(|source| source.name.as_deref() == Some(name));
    for name in definition.source_names().filter(|name| !is_read(name)) {
        let its_rows = Predicate::All(vec![base.served(), Predicate::from_source(Some(name))]);
        let mut whole_keys = 0;
        if let Some(key) = &key {
            let keys = base.tally(its_rows.clone(), key.clone(), Vec::new())?;
            whole_keys = keys.iter().filter(|parts| !parts.iter().any(Value::is_null)).count() as u64;
        }
        if whole_keys != base.count(&its_rows)? {
            bail!(
                SchemaChanged,
                "the new key of {dataset} is missing or repeated in the rows of the source `{name}`, which this load \
                 keeps; mend those under the old key first, or drop them with `reset`"
            );
        }
    }
    Ok(())
}

fn check_can_go_on(plan: &StepPlan, stored: &Schema) -> Result<()> {
    let StepPlan { dataset, definition, .. } = plan;
    if has_new_key(definition, stored) && !plan.starts_empty {
        bail!(SchemaChanged, "the key of {dataset} is no longer the one it was loaded with; run a full load first");
    }
    if stored.first_source.is_some() && !definition.has_named_sources() && plan.keeps_rows() {
        bail!(
            SchemaChanged,
            "{dataset} was loaded under [[sources]], and its rows have `_source` in their key. Write its source as \
             the only one of [[sources]], or load it with `reset`"
        );
    }
    if stored.is_dimension() && definition.dimension.is_none() {
        bail!(
            SchemaChanged,
            "{dataset} is no longer defined as a dimension; load it with `reset` to drop its versions and surrogate keys"
        );
    }
    Ok(())
}

fn with_declared_types(stored: &Schema, definition: &Definition) -> Schema {
    let mut schema = stored.clone();
    for attribute in &mut schema.attributes {
        if let Some(kind) = definition.declared(&attribute.name).kind.filter(|kind| !kind.is_like(attribute.kind)) {
            attribute.kind = kind;
            attribute.search &= kind.is_text();
        }
    }
    schema
}
