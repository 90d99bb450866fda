//! What shaped a source's rows, by which an edit of its definition is noticed.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use super::{AttributeType, Identifier, Schema, find_name};

/// The settings that decide which rows a source gives, and with what values.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Recipe {
    /// A hash of each setting that is set, by its name.
    pub settings: BTreeMap<String, String>,
    /// In a definition's recipe, the declared types. In a stored one, the types that the attributes got.
    pub types: BTreeMap<String, AttributeType>,
}

impl Recipe {
    /// As it is stored for rows of this schema.
    pub(crate) fn with_types_of(&self, schema: &Schema) -> Self {
        let settled = schema.attributes.iter().filter(|attribute| attribute.settled);
        let types = settled.map(|attribute| (attribute.name.to_string(), attribute.kind)).collect();
        Self { settings: self.settings.clone(), types }
    }

    /// The settings in which the definition's recipe, `current`, differs from this stored one.
    fn differences(&self, current: &Self) -> BTreeSet<String> {
        let mut differing = BTreeSet::new();
        for name in self.settings.keys().chain(current.settings.keys()) {
            if self.settings.get(name) != current.settings.get(name) {
                differing.insert(name.clone());
            }
        }
        for (name, declared) in &current.types {
            let place = find_name(name, self.types.keys().map(String::as_str));
            if place.and_then(|place| self.types.values().nth(place)).is_some_and(|stored| stored != declared) {
                differing.insert(format!("attributes.{name}.type"));
            }
        }
        differing
    }

    fn is_outdated_by(&self, current: &Self) -> bool {
        !self.differences(current).is_empty()
    }
}

/// Some identifiers of a source. `None` is all of them.
pub(crate) type Part = Option<BTreeSet<Identifier>>;

/// Rows that follow one recipe.
#[derive(Clone, Debug, Serialize, Deserialize)]
struct Layer {
    recipe: Recipe,
    /// Where some of them may be.
    part: Part,
    /// Whether the source has been read whole since, and gave none of them again.
    is_left_over: bool,
}

/// What a load did with the rows of the part that it covered.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Renewal {
    /// It wrote some of them.
    Some,
    /// It read all that the source has, and others stayed.
    AllButLeftovers,
    All,
}

/// Every recipe that some of a source's rows may follow. Nothing is known of rows that were pushed.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Recipes(Vec<Layer>);

impl Recipes {
    /// Whether no row has come from reading the source.
    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// The settings that have changed since some of the rows were read.
    pub(crate) fn differences(&self, current: &Recipe) -> BTreeSet<String> {
        self.0.iter().flat_map(|layer| layer.recipe.differences(current)).collect()
    }

    /// Whether reading the source again would bring any row of a `covered` identifier up to date.
    pub(crate) fn wants_reading(&self, current: &Recipe, covered: impl Fn(&Identifier) -> bool) -> bool {
        let is_within = |layer: &&Layer| layer.part.as_ref().is_none_or(|part| part.iter().any(&covered));
        self.0.iter().filter(is_within).any(|layer| !layer.is_left_over && layer.recipe.is_outdated_by(current))
    }

    /// Narrows outdated layers to the identifiers that have rows, so that those can be renewed one by one.
    pub(crate) fn narrow(&mut self, current: &Recipe, with_rows: &BTreeSet<Identifier>) {
        for layer in self.0.iter_mut().filter(|layer| layer.recipe.is_outdated_by(current)) {
            layer.part.get_or_insert_with(|| with_rows.clone()).retain(|identifier| with_rows.contains(identifier));
        }
    }

    /// For when identifiers no longer mean what they did.
    pub(super) fn widen(&mut self) {
        for layer in &mut self.0 {
            layer.part = None;
        }
    }

    /// Notes that a load has read the `part` by the `current` recipe. `stored` is that with the types that it gave.
    pub(crate) fn note_reading(&mut self, current: &Recipe, stored: Recipe, part: &Part, renewal: Renewal) {
        if renewal != Renewal::Some {
            let renewed = self.take_out(part, |layer| layer.recipe.is_outdated_by(current));
            if renewal == Renewal::AllButLeftovers {
                self.0.extend(renewed.into_iter().map(|layer| Layer { is_left_over: true, ..layer }));
            }
        }
        let is_current = |layer: &&mut Layer| !layer.is_left_over && !layer.recipe.is_outdated_by(current);
        let Some(layer) = self.0.iter_mut().find(is_current) else {
            self.0.push(Layer { recipe: stored, part: part.clone(), is_left_over: false });
            return;
        };
        layer.recipe = stored;
        match (&mut layer.part, part) {
            (Some(known), Some(read)) => known.extend(read.iter().cloned()),
            _ => layer.part = None,
        }
    }

    /// Notes that the `part` has lost the rows that the source no longer has.
    pub(crate) fn note_comparison(&mut self, part: &Part) {
        self.take_out(part, |layer| layer.is_left_over);
    }

    /// Takes the `part` out of the `chosen` layers, and gives it. A layer that was never narrowed keeps it too.
    fn take_out(&mut self, part: &Part, chosen: impl Fn(&Layer) -> bool) -> Vec<Layer> {
        let mut taken = Vec::new();
        for layer in self.0.iter_mut().filter(|layer| chosen(layer)) {
            let own_part = match (&mut layer.part, part) {
                (own, None) => own.replace(BTreeSet::new()),
                (Some(own), Some(part)) => Some(own.extract_if(.., |identifier| part.contains(identifier)).collect()),
                (None, Some(_)) => continue,
            };
            taken.push(Layer { recipe: layer.recipe.clone(), part: own_part, is_left_over: layer.is_left_over });
        }
        let has_rows = |layer: &Layer| layer.part.as_ref().is_none_or(|part| !part.is_empty());
        self.0.retain(has_rows);
        taken.retain(has_rows);
        taken
    }
}
