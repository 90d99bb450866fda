//! The fields and predicates that follow a link.

use std::sync::Arc;

use super::child_totals::ChildTotals;
use super::link::Link;
use super::parent_keys::KeysToParents;
use super::parent_rows::{HasChild, HasParent};
use super::parent_values::ParentValues;
use crate::engine::embedded::segments::Segments;
use crate::engine::embedded::view::{RelatedColumn, RelatedTest};
use crate::model::scan::{Field, Identity, Predicate, Related, Total};
use crate::model::{AttributeType, Name};

/// `sources` are the fields whose errors become its own.
fn related_column<'a>(
    id: Name,
    sources: impl IntoIterator<Item = &'a Field>,
    column: impl RelatedColumn + 'static,
) -> Related {
    let computation = sources.into_iter().find_map(Field::computation_name).map(str::to_owned);
    Related { id, computation, how: Arc::new(Box::new(column) as Box<dyn RelatedColumn>) }
}

fn related_test(id: Name, test: impl RelatedTest + 'static) -> Predicate {
    Predicate::Related(Related { id, computation: None, how: Arc::new(Box::new(test) as Box<dyn RelatedTest>) })
}

impl Link {
    /// `identity` names the parents' generation, and `candidates` are those of them that a key can name.
    pub(in crate::engine) fn new(
        identity: Identity,
        keys: &[Field],
        parent_keys: &[Field],
        segments: Arc<Segments>,
        candidates: &Predicate,
    ) -> Self {
        let table_id = identity.fields(parent_keys).predicate(candidates).finish();
        let id = Identity::new("link").named(&table_id).fields(keys).finish();
        let to_parents = KeysToParents::new(keys, table_id, segments.clone(), parent_keys, candidates);
        let can_fail = keys.iter().any(|key| key.can_fail);
        let shape = Field { can_fail, ..Field::stored("", AttributeType::Integer) };
        Self { field: shape.related(related_column(id, keys, to_parents)), parents: segments }
    }

    /// For the children: a field of their parents, or null where the parent is not `visible`.
    pub(in crate::engine) fn value(&self, field: &Field, visible: Predicate) -> Field {
        let id = Identity::new("parent's value").fields([&self.field, field]).predicate(&visible).finish();
        let can_fail = field.can_fail || self.field.can_fail;
        let values = ParentValues::new(self.clone(), field.clone(), visible);
        Field { can_fail, ..field.related(related_column(id, [field, &self.field], values)) }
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
        let argument = metric.field.clone();
        shape.related(related_column(id, &argument, ChildTotals::new(self.clone(), children, total, shape.clone())))
    }
}
