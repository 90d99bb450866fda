//! Checks the names and the types in the datasets' models, which needs their generations.

use std::collections::BTreeSet;
use std::fmt;
use std::sync::Arc;

use super::access::UNRESTRICTED;
use super::names::{Context, Formulas, Names, Parts};
use super::pinning::Pinned;
use super::snapshot::Snapshot;
use crate::config::Definition;
use crate::model::expression::Expression;
use crate::model::scan::Metric;
use crate::model::{AttributeType, Budget, Code, DatasetKey, Error, Measure, Presentation, Result, Time, suggest};

/// A part of a model that fails wherever it is used.
pub(crate) struct ModelMistake {
    pub dataset: DatasetKey,
    /// Such as `computed.margin`.
    pub part: String,
    pub error: Error,
    /// The datasets that it read on the way, with its own.
    pub datasets: BTreeSet<DatasetKey>,
}

impl ModelMistake {
    /// A part that fails since another does repeats that one's message, so the shortest is a cause.
    pub(crate) fn plainest<'a>(mistakes: impl Iterator<Item = &'a Self>) -> Option<&'a Self> {
        mistakes.min_by_key(|mistake| mistake.error.message.len())
    }

    fn is_same_part(&self, other: &Self) -> bool {
        self.dataset == other.dataset && self.part == other.part
    }
}

impl fmt::Display for ModelMistake {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let place = format!("config/datasets/{}.toml, {}: ", self.dataset, self.part);
        write!(formatter, "{place}{}", self.error.message.strip_prefix(&place).unwrap_or(&self.error.message))
    }
}

/// What needs a dataset that cannot be read just now is not checked.
pub(crate) fn model_mistakes(snapshot: &Arc<Snapshot>) -> Vec<ModelMistake> {
    let mut mistakes = Vec::new();
    for (dataset, generation) in &snapshot.generations {
        let Some(definition) = snapshot.config.datasets.get(dataset) else { continue };
        let pinned = Pinned::among_live(generation.clone(), snapshot);
        for (part, check) in parts_of(definition) {
            let budget = Budget::default();
            let context = Context::new(&pinned, &UNRESTRICTED, &budget, Time::now());
            if let Err(error) = check(&context.names())
                && matches!(
                    error.code,
                    Code::InvalidQuery
                        | Code::UnknownAttribute
                        | Code::InvalidConfig
                        | Code::LimitExceeded
                        | Code::OutOfRange
                )
            {
                let read = context.reads().generations.into_iter().map(|read| read.name.dataset.clone());
                let datasets = read.chain([dataset.clone()]).collect();
                mistakes.push(ModelMistake { dataset: dataset.clone(), part, error, datasets });
            }
        }
    }
    mistakes
}

/// Those of `after` in parts that have none in `before`.
pub(crate) fn new_model_mistakes(before: &Arc<Snapshot>, after: Snapshot) -> Vec<ModelMistake> {
    let mut mistakes = model_mistakes(&Arc::new(after));
    if !mistakes.is_empty() {
        let known = model_mistakes(before);
        mistakes.retain(|mistake| !known.iter().any(|known| known.is_same_part(mistake)));
    }
    mistakes
}

type Check<'a> = Box<dyn Fn(&Names) -> Result<()> + 'a>;

fn parts_of(definition: &Definition) -> Vec<(String, Check<'_>)> {
    let mut parts: Vec<(String, Check)> = Vec::new();
    for relation in &definition.relations {
        parts.push((format!("relations.{}", relation.role()), Box::new(|names| names.check_relation(relation.role()))));
    }
    for (name, declaration) in &definition.attributes {
        let presentation = Presentation::from(&declaration.0);
        if presentation.currency_attribute.is_some() || presentation.values.is_some() {
            let check = move |names: &Names| if names.has(name) { check_attribute(names, name) } else { Ok(()) };
            parts.push((format!("attributes.{name}"), Box::new(check)));
        }
    }
    for (name, _) in &definition.computed {
        parts.push((format!("computed.{name}"), Box::new(|names| check_attribute(names, name))));
    }
    for entry @ (name, _) in &definition.measures {
        parts.push((format!("measures.{name}"), Box::new(|names| kind_of_measure(names, entry).map(drop))));
    }
    parts
}

fn check_attribute(names: &Names, name: &str) -> Result<()> {
    let attribute = names.meaning(name)?;
    if let Some(currency) = &attribute.presentation.currency_attribute {
        names.single_valued(currency, "`currency_attribute`").map_err(|error| error.at("`currency_attribute`"))?;
    }
    if attribute.presentation.values.is_some() && !attribute.field.kind.is_text() {
        bail!(InvalidQuery, "`values` gives the order of strings, and this is {}", attribute.field.kind.with_article());
    }
    Ok(())
}

pub(super) fn kind_of_measure(names: &Names, measure: &(String, Measure)) -> Result<AttributeType> {
    Ok(Formulas::new(names, OnlyTypes).of_measure(measure)?.kind)
}

struct OnlyTypes;

impl Parts for OnlyTypes {
    fn add(&mut self, _: Metric, kind: AttributeType) -> Result<Expression> {
        Ok(Expression::input(0, kind))
    }
}

/// For each computed or related attribute that a stored one of its name hides, and each label of no attribute.
pub(crate) fn model_warnings(snapshot: &Snapshot) -> Vec<String> {
    let mut warnings = Vec::new();
    for (dataset, generation) in &snapshot.generations {
        let Some(definition) = snapshot.config.datasets.get(dataset) else { continue };
        let stored = || generation.schema.attributes.iter().map(|attribute| &*attribute.name);
        for (name, declared) in &definition.attributes {
            if generation.schema.find(name).is_none() && Presentation::from(&declared.0) != Presentation::default() {
                warnings.push(format!(
                    "config/datasets/{dataset}.toml, attributes.{name}: {dataset} has no such attribute{}",
                    suggest(name, stored())
                ));
            }
        }
        let mut hidden: Vec<String> = definition.computed.iter().map(|(name, _)| name.clone()).collect();
        for relation in &definition.relations {
            let Some(related) = snapshot.generations.get(&relation.dataset) else { continue };
            for attribute in &related.schema.attributes {
                hidden.push(format!("{}.{}", relation.role(), attribute.name));
            }
        }
        for name in hidden.into_iter().filter(|name| generation.schema.find(name).is_some()) {
            warnings.push(format!(
                "config/datasets/{dataset}.toml: `{name}` is also a stored attribute of {dataset}, and that is the one that is used"
            ));
        }
    }
    warnings
}
