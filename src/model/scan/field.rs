//! A value for each row.

use std::sync::Arc;

use foldhash::HashMap;

use super::bucket::Bucket;
use crate::model::query::Grouping;
use crate::model::{Attribute, AttributeType, Charged, Column, Name};

/// A value for each row: a stored column, or something derived from one.
#[derive(Clone, Debug)]
pub(crate) struct Field {
    /// The same for fields with the same values; a stored column's own name.
    pub id: Name,
    pub kind: AttributeType,
    pub multi: bool,
    pub derived: Option<Arc<Derived>>,
}

#[derive(Debug)]
pub(crate) enum Derived {
    /// The first field, or the second where that is null.
    Fallback(Field, Field),
    /// A dimension's value for the surrogate key in the field.
    Lookup(Field, Arc<Charged<LookupTable>>),
    Bucket(Field, Bucket),
}

/// One attribute of a dimension, by surrogate key.
#[derive(Debug)]
pub(crate) struct LookupTable {
    pub rows: HashMap<i64, u32>,
    pub values: Column,
}

impl Field {
    pub(crate) fn stored(column: impl Into<Name>, kind: AttributeType) -> Self {
        Self { id: column.into(), kind, multi: false, derived: None }
    }

    pub(crate) fn of(attribute: &Attribute) -> Self {
        Self { multi: attribute.multi, ..Self::stored(attribute.name.clone(), attribute.kind) }
    }

    pub(crate) fn or_else(self, fallback: Self) -> Self {
        let id = format!("\0{:?} or {:?}", self.id, fallback.id).into();
        Self { id, kind: self.kind, multi: self.multi, derived: Some(Arc::new(Derived::Fallback(self, fallback))) }
    }

    /// `table_id` must be the same for tables with the same contents, and only for those.
    pub(crate) fn looked_up(self, table_id: &str, table: Arc<Charged<LookupTable>>) -> Self {
        let id = format!("\0{:?} in {table_id:?}", self.id).into();
        let kind = table.values.kind;
        let multi = table.values.offsets.is_some();
        Self { id, kind, multi, derived: Some(Arc::new(Derived::Lookup(self, table))) }
    }

    pub(crate) fn bucketed(self, bucket: Bucket) -> Self {
        let (kind, rule) = match &bucket {
            Bucket::Calendar(Grouping::Hour, zone) => {
                (AttributeType::Timestamp, format!("hour {:?}", zone.iana_name()))
            }
            Bucket::Calendar(unit, zone) => (AttributeType::Date, format!("{unit:?} {:?}", zone.iana_name())),
            Bucket::Width { kind, .. } => (*kind, format!("{bucket:?}")),
            Bucket::FloatWidth(_) => (AttributeType::Float, format!("{bucket:?}")),
            Bucket::Ranges(_) => (AttributeType::Integer, format!("{bucket:?}")),
        };
        let id = format!("\0{:?} by {rule}", self.id).into();
        Self { id, kind, multi: self.multi, derived: Some(Arc::new(Derived::Bucket(self, bucket))) }
    }
}
