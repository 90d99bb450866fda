//! A value for each row.

use std::fmt;
use std::sync::Arc;

use foldhash::{HashMap, HashSet};
use jiff::tz::TimeZone;

use super::bucket::Bucket;
use super::identity::Identity;
use super::related::Related;
use super::wide;
use crate::model::expression::{Expression, Fault};
use crate::model::{Attribute, AttributeType, Cell, Charged, Column, Error, Name, Value};

/// A value for each row: a stored column, or something derived from one.
#[derive(Clone)]
pub(crate) struct Field {
    /// The same for fields with the same values; a stored column's own name.
    pub id: Name,
    pub kind: AttributeType,
    pub multi: bool,
    /// Its numbers may pass 64 bits, and are kept as [`wide`] texts.
    pub wide: bool,
    /// Some row's value may be an error, which fails a query that reads that row.
    pub can_fail: bool,
    pub derived: Option<Arc<Derived>>,
}

pub(crate) enum Derived {
    /// The first field, or the second where that is null.
    Fallback(Field, Field),
    /// The table's value for the key in the field.
    Lookup(Field, Arc<Charged<LookupTable>>),
    Bucket(Field, Bucket),
    Computed(Box<Computation>),
    Related(Related),
}

/// A value for each key, listed for an engine that cannot follow a relation itself.
pub(crate) struct LookupTable {
    pub rows: HashMap<LookupKey, u32>,
    pub values: Column,
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub(crate) enum LookupKey {
    Number(i64),
    Text(Box<str>),
}

impl LookupKey {
    pub(crate) fn of(cell: Cell) -> Option<Self> {
        match cell {
            Cell::Null => None,
            Cell::Number(number) => Some(Self::Number(number)),
            Cell::Text(text) => Some(Self::Text(text.into())),
        }
    }

    pub(crate) fn cell(&self) -> Cell<'_> {
        match self {
            Self::Number(number) => Cell::Number(*number),
            Self::Text(text) => Cell::Text(text),
        }
    }
}

impl LookupTable {
    pub(crate) fn row_of(&self, key: Cell) -> Option<usize> {
        self.rows.get(&LookupKey::of(key)?).map(|row| *row as usize)
    }
}

/// An expression over fields that hold one value in a row.
pub(crate) struct Computation {
    pub expression: Expression,
    pub inputs: Vec<Field>,
    pub zone: TimeZone,
    /// As the user knows it, for errors.
    pub name: String,
}

impl fmt::Debug for Field {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{:?} {}", self.id, self.kind)
    }
}

impl Field {
    pub(crate) fn stored(column: impl Into<Name>, kind: AttributeType) -> Self {
        Self { id: column.into(), kind, multi: false, wide: false, can_fail: false, derived: None }
    }

    pub(crate) fn of(attribute: &Attribute) -> Self {
        Self { multi: attribute.multi, ..Self::stored(attribute.name.clone(), attribute.kind) }
    }

    /// With `wide`, an exact result may have 38 digits. Without, one past 64 bits is an error, and all is far quicker.
    pub(crate) fn computed(computation: Computation, wide: bool) -> Self {
        let kind = computation.expression.kind;
        let wide = wide && matches!(kind, AttributeType::Integer | AttributeType::Decimal(_));
        let identity = Identity::new("computed").detail(&(&computation.expression, computation.zone.iana_name(), wide));
        let id = identity.fields(&computation.inputs).finish();
        Self {
            id,
            kind,
            multi: false,
            wide,
            can_fail: true,
            derived: Some(Arc::new(Derived::Computed(Box::new(computation)))),
        }
    }

    /// The same values within 64 bits, for the uses that need numbers. A larger one is an error.
    pub(crate) fn narrowed(self, name: &str) -> Self {
        if !self.wide {
            return self;
        }
        let expression = Expression::input(0, self.kind);
        Self::computed(Computation { expression, inputs: vec![self], zone: TimeZone::UTC, name: name.into() }, false)
    }

    /// A field with values such as this one's, which come from another dataset.
    pub(crate) fn related(&self, related: Related) -> Self {
        Self { id: related.id.clone(), derived: Some(Arc::new(Derived::Related(related))), ..*self }
    }

    pub(crate) fn or_else(self, fallback: Self) -> Self {
        let id = Identity::new("fallback").fields([&self, &fallback]).finish();
        let can_fail = self.can_fail || fallback.can_fail;
        Self { id, can_fail, derived: Some(Arc::new(Derived::Fallback(self.clone(), fallback))), ..self }
    }

    /// `table_id` must be the same for tables with the same contents, and only for those.
    pub(crate) fn looked_up(self, table_id: Identity, table: Arc<Charged<LookupTable>>) -> Self {
        let id = table_id.field(&self).finish();
        let kind = table.values.kind;
        let multi = table.values.offsets.is_some();
        Self { id, kind, multi, derived: Some(Arc::new(Derived::Lookup(self.clone(), table))), ..self }
    }

    /// The field must not be wide.
    pub(crate) fn bucketed(self, bucket: Bucket) -> Self {
        let id = Identity::new("bucket").detail(&bucket.rule()).field(&self).finish();
        Self { id, kind: bucket.kind(), derived: Some(Arc::new(Derived::Bucket(self.clone(), bucket))), ..self }
    }

    /// The type of the cells that hold its values.
    pub(crate) fn cell_kind(&self) -> AttributeType {
        if self.wide { AttributeType::String } else { self.kind }
    }

    pub(crate) fn value_of(&self, cell: Cell) -> Value {
        if self.wide { wide::value_of(self.kind, cell) } else { Value::from_cell(self.kind, cell) }
    }

    /// Whether it is the other field, or is derived from that in the same row.
    pub(crate) fn reads(&self, other: &Self) -> bool {
        self.reads_any(other, &mut HashSet::default())
    }

    /// A field that several others are computed from is visited once.
    fn reads_any<'a>(&'a self, other: &Self, seen: &mut HashSet<&'a str>) -> bool {
        if self.id == other.id {
            return true;
        }
        let Some(derived) = self.derived.as_deref() else { return false };
        if !seen.insert(&self.id) {
            return false;
        }
        let sources = match derived {
            Derived::Related(_) => Vec::new(),
            Derived::Fallback(first, second) => vec![first, second],
            Derived::Lookup(source, _) | Derived::Bucket(source, _) => vec![source],
            Derived::Computed(computation) => computation.inputs.iter().collect(),
        };
        sources.into_iter().any(|source| source.reads_any(other, seen))
    }

    /// What a query fails with when it reads a row whose value has this fault.
    pub(crate) fn error(&self, fault: Fault) -> Error {
        fault.error().at(self.computation_name().unwrap_or("a total of related rows"))
    }

    /// The name of the first computation that it rests on.
    pub(crate) fn computation_name(&self) -> Option<&str> {
        match self.derived.as_deref()? {
            Derived::Computed(computation) => Some(&computation.name),
            Derived::Fallback(first, second) => first.computation_name().or_else(|| second.computation_name()),
            Derived::Lookup(source, _) | Derived::Bucket(source, _) => source.computation_name(),
            Derived::Related(related) => related.computation.as_deref(),
        }
    }
}

impl Identity {
    pub(crate) fn field(self, field: &Field) -> Self {
        self.including(&field.id).detail(field)
    }

    pub(crate) fn fields<'a>(self, fields: impl IntoIterator<Item = &'a Field>) -> Self {
        fields.into_iter().fold(self, Self::field)
    }
}
