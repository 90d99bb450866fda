//! A dataset's model, as one caller may use it.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::Serialize;
use utoipa::ToSchema;

use super::access::Caller;
use super::measure_conditions::MeasureConditions;
use super::model_check::kind_of_measure;
use super::names::{Context, Names};
use super::pinning::Pinned;
use super::snapshot::Snapshot;
use crate::config::{Along, Config, Definition};
use crate::model::{AttributeType, Budget, Code, DatasetKey, Presentation, Result, Time};

#[derive(Default, Serialize, ToSchema)]
pub(crate) struct Model {
    computed: Vec<Defined>,
    measures: Vec<Defined>,
    /// Many of this dataset's rows to one of another's.
    relations: Vec<Related>,
    /// The relations and lookups that lead to this dataset.
    reverse_relations: Vec<Related>,
}

/// A computed attribute or a measure.
#[derive(Serialize, ToSchema)]
pub(crate) struct Defined {
    name: String,
    expr: String,
    /// Null until the datasets that it reads are loaded, or if it has an `error`.
    #[serde(rename = "type")]
    kind: Option<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    per: Vec<String>,
    /// For a measure that counts only some rows: which, as `$expr` takes it.
    #[serde(skip_serializing_if = "Option::is_none")]
    condition: Option<String>,
    #[serde(flatten)]
    presentation: Presentation,
    /// Why it cannot be used.
    #[serde(skip_serializing_if = "Option::is_none")]
    error: Option<String>,
}

#[derive(Serialize, ToSchema)]
pub(crate) struct Related {
    /// Its name from this side.
    role: String,
    dataset: DatasetKey,
    /// The key's attribute for each attribute of the dataset that has many rows.
    on: BTreeMap<String, String>,
    /// Its name from the other side, if it has one.
    reverse: Option<String>,
}

impl Model {
    /// What reads a dataset that is not granted is left out.
    pub(crate) fn of(snapshot: &Arc<Snapshot>, dataset: &DatasetKey, definition: &Definition, caller: &Caller) -> Self {
        let pinned = snapshot.generations.get(dataset).map(|own| Pinned::among_live(own.clone(), snapshot));
        let kind_by = |resolve: &dyn Fn(&Names) -> Result<AttributeType>| {
            let budget = Budget::default();
            pinned.as_ref().map(|pinned| resolve(&Context::new(pinned, caller, &budget, Time::now()).names()))
        };
        let hidden = caller.hidden();
        let mut model = Self {
            relations: relations(&snapshot.config, dataset, definition, caller),
            reverse_relations: reverse_relations(&snapshot.config, dataset, caller),
            ..Self::default()
        };
        for (name, computed) in definition.computed.iter().filter(|(name, _)| !hidden.attribute(dataset, name)) {
            let kind = kind_by(&|names| {
                let field = names.field(name)?;
                names.generation.expect_computable(|| vec![&field])?;
                Ok(field.kind)
            });
            model.computed.extend(Defined::new(name, &computed.expr, computed.into(), kind));
        }
        let mut conditions = MeasureConditions::new(&definition.measures);
        for entry @ (name, measure) in definition.measures.iter().filter(|(name, _)| !hidden.measure(dataset, name)) {
            let defined =
                Defined::new(name, &measure.expr, measure.into(), kind_by(&|names| kind_of_measure(names, entry)));
            let condition = conditions.of(name);
            model.measures.extend(defined.map(|defined| Defined { per: measure.per.0.clone(), condition, ..defined }));
        }
        model
    }
}

fn relations(config: &Config, dataset: &DatasetKey, definition: &Definition, caller: &Caller) -> Vec<Related> {
    let mut relations = Vec::new();
    for relation in &definition.relations {
        if caller.hidden().role(dataset, relation.role()) || !caller.reads(&relation.dataset) {
            continue;
        }
        let is_this = |along: Along| matches!(along, Along::Relation(other) if std::ptr::eq(other, relation));
        let reverse = config.reverses(&relation.dataset).into_iter().find(|reverse| is_this(reverse.along));
        relations.push(Related {
            role: relation.role().to_owned(),
            dataset: relation.dataset.clone(),
            on: relation.on.clone(),
            reverse: reverse.map(|reverse| reverse.name.to_owned()),
        });
    }
    relations
}

fn reverse_relations(config: &Config, dataset: &DatasetKey, caller: &Caller) -> Vec<Related> {
    let mut relations = Vec::new();
    for reverse in config.reverses(dataset) {
        if caller.hidden().role(reverse.from, reverse.along.role()) || !caller.reads(reverse.from) {
            continue;
        }
        let (role, on) = match reverse.along {
            Along::Relation(relation) => (relation.role(), &relation.on),
            Along::Lookup(lookup) => (lookup.role(), &lookup.on),
        };
        relations.push(Related {
            role: reverse.name.to_owned(),
            dataset: reverse.from.clone(),
            on: on.clone(),
            reverse: Some(role.to_owned()),
        });
    }
    relations
}

impl Defined {
    /// `kind` is `None` for a dataset that is not loaded.
    fn new(name: &str, expr: &str, presentation: Presentation, kind: Option<Result<AttributeType>>) -> Option<Self> {
        let (kind, error) = match kind {
            None => (None, None),
            Some(Ok(kind)) => (Some(kind.to_string()), None),
            Some(Err(error)) if error.code == Code::Forbidden => return None,
            Some(Err(error)) => (None, Some(error.message)),
        };
        Some(Self {
            name: name.to_owned(),
            expr: expr.to_owned(),
            kind,
            per: Vec::new(),
            condition: None,
            presentation,
            error,
        })
    }
}
