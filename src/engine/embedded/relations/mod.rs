//! Relations between two generations, followed when a query runs.
//!
//! The *link* is one more column of each child segment: the row of the parents that its key names. Everything else
//! reads that column. Forwards it fetches a parent's value, or tests whether the parent is among some rows. Backwards
//! it marks the parents of some children, or is the key of a tally.

mod child_totals;
mod memo;
mod parent_codes;
mod parent_keys;
mod parent_rows;
mod parent_values;

use std::sync::Arc;

use self::child_totals::ChildTotals;
use self::parent_keys::KeysToParents;
use self::parent_rows::{HasChild, HasParent};
use self::parent_values::ParentValues;
use super::encoded::EncodedColumn;
use super::segments::Segments;
use super::view::SegmentView;
use crate::engine::mask::Mask;
use crate::engine::relation::{Side, Total};
use crate::model::scan::{Field, Identity, Predicate, Related, Test};
use crate::model::{AttributeType, Name, Result, Value};

/// Makes a segment's column from the rows of another dataset.
pub(super) trait RelatedColumn: Send + Sync {
    fn make(&self, view: &SegmentView) -> Result<EncodedColumn>;

    /// The values of a few rows, if they can be had for less than the whole column.
    fn read(&self, _view: &SegmentView, _rows: &[u16]) -> Result<Option<Vec<Value>>> {
        Ok(None)
    }

    /// A predicate that means the same as the test on this column, and tests each row of the other dataset once.
    fn tested_afar(&self, _test: &Test) -> Option<Predicate> {
        None
    }
}

/// Tests a segment's rows by the rows of another dataset.
pub(super) trait RelatedTest: Send + Sync {
    fn narrow(&self, view: &SegmentView, mask: &mut Mask) -> Result<()>;
}

pub(super) fn column_of(related: &Related) -> &dyn RelatedColumn {
    related.how.downcast_ref::<Box<dyn RelatedColumn>>().expect("only this module makes related fields").as_ref()
}

pub(super) fn test_of(related: &Related) -> &dyn RelatedTest {
    related.how.downcast_ref::<Box<dyn RelatedTest>>().expect("only this module makes related tests").as_ref()
}

fn related_column(id: Name, column: impl RelatedColumn + 'static) -> Related {
    Related { id, how: Arc::new(Box::new(column) as Box<dyn RelatedColumn>) }
}

fn related_test(id: Name, test: impl RelatedTest + 'static) -> Predicate {
    Predicate::Related(Related { id, how: Arc::new(Box::new(test) as Box<dyn RelatedTest>) })
}

/// A relation between two generations of this engine.
#[derive(Clone)]
pub(in crate::engine) struct Link {
    /// Of the children: the number of each one's parent row.
    field: Field,
    parents: Arc<Segments>,
}

impl Link {
    /// `candidates` are the parents that a key can name.
    pub(in crate::engine) fn new(
        keys: &[Field],
        parents: &Side,
        segments: Arc<Segments>,
        candidates: &Predicate,
    ) -> Self {
        let identity = Identity::new("parent keys").generation(&parents.generation.name.to_string());
        let table_id = identity.fields(&parents.keys).predicate(candidates).finish();
        let id = Identity::new("link").named(&table_id).fields(keys).finish();
        let to_parents = KeysToParents::new(keys, table_id, segments.clone(), &parents.keys, candidates);
        let can_fail = keys.iter().any(|key| key.can_fail);
        let shape = Field { can_fail, ..Field::stored("", AttributeType::Integer) };
        Self { field: shape.related(related_column(id, to_parents)), parents: segments }
    }

    /// For the children: a field of their parents, or null where the parent is not `visible`.
    pub(in crate::engine) fn value(&self, field: &Field, visible: Predicate) -> Field {
        let id = Identity::new("parent's value").fields([&self.field, field]).predicate(&visible).finish();
        let can_fail = field.can_fail || self.field.can_fail;
        Field { can_fail, ..field.related(related_column(id, ParentValues::new(self.clone(), field.clone(), visible))) }
    }

    /// For the children.
    pub(in crate::engine) fn has_parent(&self, predicate: Predicate) -> Predicate {
        let id = Identity::new("has parent").field(&self.field).predicate(&predicate).finish();
        related_test(id, HasParent::new(self.clone(), predicate))
    }

    /// For the parents. `identity` names the children's generation.
    pub(in crate::engine) fn has_child(
        &self,
        identity: Identity,
        children: Arc<Segments>,
        predicate: Predicate,
    ) -> Predicate {
        let id = identity.detail(&"has child").field(&self.field).predicate(&predicate).finish();
        related_test(id, HasChild::new(self.clone(), children, predicate))
    }

    /// For the parents. `identity` names the children's generation.
    pub(in crate::engine) fn total(&self, identity: Identity, children: Arc<Segments>, total: Total) -> Field {
        let Total { metric, rows, kind, wide } = &total;
        let identity = identity.detail(&(metric.function, kind, wide)).field(&self.field).predicate(rows);
        let id = identity.fields(&metric.field).detail(&"per").fields(&metric.per).finish();
        let shape = Field { id: id.clone(), wide: *wide, can_fail: true, ..Field::stored("", *kind) };
        shape.related(related_column(id, ChildTotals::new(self.clone(), children, total, shape.clone())))
    }

    /// The position of a segment among the parents'.
    fn parent_position(&self, view: &SegmentView) -> Result<usize> {
        match self.parents.segments.iter().position(|parent| Arc::ptr_eq(&parent.segment, &view.masked.segment)) {
            Some(position) => Ok(position),
            None => bail!(Internal, "a relation was followed backwards from rows that it was not made for"),
        }
    }
}
