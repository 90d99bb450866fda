//! What a generation's rows look like.

use std::sync::LazyLock;

use serde::{Deserialize, Serialize};

use super::{AttributeType, DatasetKey, Name, Result, find_name, suggest};

/// Columns that Liveset adds.
pub(crate) mod system {
    /// Only under `[[sources]]`.
    pub(crate) const SOURCE: &str = "_source";
    pub(crate) const JOB: &str = "_job";
    pub(crate) const UPDATED_AT: &str = "_updated_at";
    pub(crate) const DELETED: &str = "_deleted";
    pub(crate) const VALID_FROM: &str = "_valid_from";
    pub(crate) const VALID_TO: &str = "_valid_to";
    pub(crate) const CURRENT: &str = "_current";
    pub(crate) const PLACEHOLDER: &str = "_placeholder";
    /// The source's order, in a dataset with no key. No attribute's name holds a NUL, so queries cannot name these.
    pub(crate) const POSITION: &str = "\0position";
    /// [`Batch::source_hashes`](crate::model::Batch::source_hashes), where they are known already. Never stored.
    pub(crate) const HASH: &str = "\0hash";
}

/// Where an attribute's values come from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Origin {
    Source,
    /// Only pushed rows or placeholders have it, so a full load may drop it unasked.
    Pushed,
    /// It is `_source`.
    SourceName,
    /// A surrogate key or a system attribute.
    Liveset,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Attribute {
    pub name: Name,
    #[serde(rename = "type")]
    pub kind: AttributeType,
    pub origin: Origin,
    /// False while only nulls were seen: the first value then decides the type.
    pub settled: bool,
    pub multi: bool,
    pub search: bool,
    pub translated: bool,
    /// The type that the source itself gave the column, by which a change there is noticed.
    pub source_type: Option<AttributeType>,
    /// The most digits seen before a number's point, which bound the decimals that it can gain.
    pub whole_digits: u8,
}

impl Attribute {
    pub(crate) fn new(name: impl Into<Name>, kind: AttributeType, origin: Origin) -> Self {
        let search = kind.is_text();
        Self {
            name: name.into(),
            kind,
            origin,
            settled: true,
            multi: false,
            search,
            translated: false,
            source_type: None,
            whole_digits: 0,
        }
    }
}

/// How a column is stored.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Shape {
    pub kind: AttributeType,
    pub multi: bool,
    pub searched: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Languages {
    pub default: String,
    pub all: Vec<String>,
}

/// A fact dataset's reference to a dimension.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Lookup {
    pub dataset: DatasetKey,
    /// What stands before the dot in `customers.city`.
    pub role: String,
    /// The fact's attribute that holds the surrogate key.
    pub surrogate_key: Name,
    /// The fact's attributes, in the order of the dimension's key.
    pub on: Vec<Name>,
    pub at: Option<Name>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Schema {
    pub attributes: Vec<Attribute>,
    pub key: Vec<Name>,
    pub languages: Option<Languages>,
    /// Present on a dimension.
    pub surrogate_key: Option<Name>,
    pub lookups: Vec<Lookup>,
    /// Present if the rows have `_source`: the source that was the first when they got it. Reordering leaves it.
    pub first_source: Option<String>,
}

/// How many of [`SYSTEM`], from the first, every dataset has. Only a dimension has the others.
const SYSTEM_IN_EVERY_DATASET: usize = 3;

static SYSTEM: LazyLock<[Attribute; 7]> = LazyLock::new(|| {
    use AttributeType::{Boolean, Integer, Timestamp};
    use system::*;
    [
        (JOB, Integer),
        (UPDATED_AT, Timestamp),
        (DELETED, Boolean),
        (VALID_FROM, Timestamp),
        (VALID_TO, Timestamp),
        (CURRENT, Boolean),
        (PLACEHOLDER, Boolean),
    ]
    .map(|(name, kind)| Attribute::new(name, kind, Origin::Liveset))
});

impl Schema {
    pub(crate) fn is_reserved(name: &str) -> bool {
        name.contains('\0') || SYSTEM.iter().any(|attribute| *attribute.name == *name)
    }

    /// Whether the column is one that belongs to no attribute, such as [`system::POSITION`].
    pub(super) fn is_hidden(column: &str) -> bool {
        column.starts_with('\0')
    }

    pub(crate) fn is_dimension(&self) -> bool {
        self.surrogate_key.is_some()
    }

    /// Adds `_source`, as the first attribute and the first part of any key.
    pub(crate) fn add_source_name(&mut self, first_source: &str) {
        let attribute = Attribute::new(system::SOURCE, AttributeType::String, Origin::SourceName);
        self.attributes.retain(|known| known.name != attribute.name);
        if !self.key.is_empty() && self.key[0] != attribute.name {
            self.key.insert(0, attribute.name.clone());
        }
        self.attributes.insert(0, Attribute { search: false, ..attribute });
        self.first_source = Some(first_source.to_owned());
    }

    /// The key as a source has it, which is without `_source`.
    pub(crate) fn key_in_source(&self) -> &[Name] {
        match self.key.split_first() {
            Some((_, others)) if self.first_source.is_some() => others,
            _ => &self.key,
        }
    }

    /// Whether any source has shown a column. One with no rows may show none.
    pub(crate) fn has_columns(&self) -> bool {
        self.attributes.iter().any(|attribute| attribute.origin != Origin::SourceName)
    }

    /// The attributes, then the system attributes.
    pub(crate) fn all(&self) -> impl Iterator<Item = &Attribute> + Clone {
        let system = if self.is_dimension() { &SYSTEM[..] } else { &SYSTEM[..SYSTEM_IN_EVERY_DATASET] };
        self.attributes.iter().chain(system)
    }

    pub(crate) fn exact(&self, name: &str) -> Option<&Attribute> {
        self.all().find(|attribute| *attribute.name == *name)
    }

    /// Like [`Self::exact`], and also takes the only match in another letter case.
    pub(crate) fn find(&self, name: &str) -> Option<&Attribute> {
        let position = find_name(name, self.all().map(|attribute| &*attribute.name))?;
        self.all().nth(position)
    }

    pub(crate) fn require(&self, name: &str) -> Result<&Attribute> {
        self.find(name).ok_or_else(|| {
            let names = self.attributes.iter().map(|attribute| &*attribute.name);
            fault!(UnknownAttribute, "there is no attribute `{name}`{}", suggest(name, names))
        })
    }

    /// Adds the attribute, or replaces the one of its name.
    pub(crate) fn set(&mut self, attribute: Attribute) {
        match self.attributes.iter_mut().find(|known| known.name == attribute.name) {
            Some(known) => *known = attribute,
            None => self.attributes.push(attribute),
        }
    }

    /// The column that holds one language of a translated attribute.
    pub(crate) fn translation(name: &str, language: &str) -> Name {
        format!("{name}\0{language}").into()
    }

    /// The attribute that a stored column belongs to; `None` for a hidden column.
    pub(crate) fn attribute_of(&self, column: &str) -> Option<&Attribute> {
        self.exact(column.split('\0').next()?)
    }

    /// Whether a column of this name and shape belongs in the generation as it is.
    pub(crate) fn stores(&self, column: &Name, shape: Shape) -> bool {
        let Some(attribute) = self.attribute_of(column) else { return Self::is_hidden(column) };
        let wanted = Shape { kind: attribute.kind, multi: attribute.multi, searched: attribute.search };
        shape == wanted && self.columns_of(attribute).contains(column)
    }

    /// What tells rows apart: the key, or the position in a dataset that has none.
    pub(crate) fn identity(&self) -> Vec<Name> {
        if self.key.is_empty() { vec![system::POSITION.into()] } else { self.key.clone() }
    }

    pub(crate) fn is_from_source(&self, column: &str) -> bool {
        self.attribute_of(column).is_some_and(|attribute| attribute.origin != Origin::Liveset)
    }

    /// The stored columns of an attribute: one for each language if it is translated.
    pub(crate) fn columns_of(&self, attribute: &Attribute) -> Vec<Name> {
        match &self.languages {
            Some(languages) if attribute.translated => {
                languages.all.iter().map(|language| Self::translation(&attribute.name, language)).collect()
            }
            _ => vec![attribute.name.clone()],
        }
    }
}
