//! Many rows of one generation to one row of another, by that one's key.

use std::sync::Arc;

use super::embedded::Link;
use super::generation::Generation;
use super::key_lists;
use crate::model::scan::{Field, Identity, Metric, Predicate};
use crate::model::{AttributeType, Budget, Result};

#[derive(Clone)]
pub(crate) struct Side {
    pub generation: Arc<Generation>,
    /// Each holds one value in a row, of the type of the other side's.
    pub keys: Vec<Field>,
}

/// A metric over the children of each parent.
pub(crate) struct Total {
    /// With no filter of its own.
    pub metric: Metric,
    /// The children that count.
    pub rows: Predicate,
    /// Of the result.
    pub kind: AttributeType,
    pub wide: bool,
}

pub(crate) struct Relation {
    pub(super) children: Side,
    pub(super) parents: Side,
    /// The parents that a key can name. No two of them have the same key.
    pub(super) candidates: Predicate,
    /// `None` if a side lies in OpenSearch. Then keys are listed.
    link: Option<Link>,
}

impl Relation {
    pub(crate) fn new(children: Side, parents: Side, candidates: Predicate) -> Self {
        let embedded = children.generation.segments().and(parents.generation.segments());
        let link = embedded.map(|segments| Link::new(&children.keys, &parents, segments.clone(), &candidates));
        Self { children, parents, candidates, link }
    }

    /// For the children: a field of their parents, or null where the parent is not `visible`.
    pub(crate) fn value(&self, field: &Field, visible: Predicate, budget: &Budget) -> Result<Field> {
        match &self.link {
            Some(link) => Ok(link.value(field, visible)),
            None => key_lists::value(self, field, visible, budget),
        }
    }

    /// Passes the children whose parent passes.
    pub(crate) fn has_parent(&self, predicate: Predicate, budget: &Budget) -> Result<Predicate> {
        match &self.link {
            Some(link) => Ok(link.has_parent(predicate)),
            None => {
                let passing = Predicate::All(vec![self.candidates.clone(), predicate]);
                key_lists::has_key_of(&self.children, &self.parents, passing, budget)
            }
        }
    }

    /// Passes the parents that have a child which passes.
    pub(crate) fn has_child(&self, predicate: Predicate, budget: &Budget) -> Result<Predicate> {
        match (&self.link, self.children.generation.segments()) {
            (Some(link), Some(children)) => Ok(link.has_child(self.children_identity(), children.clone(), predicate)),
            _ => {
                let has_key = key_lists::has_key_of(&self.parents, &self.children, predicate, budget)?;
                Ok(Predicate::All(vec![self.candidates.clone(), has_key]))
            }
        }
    }

    /// For the parents. A count of no children is 0, and any other metric of them is null.
    pub(crate) fn total(&self, total: Total) -> Result<Field> {
        match (&self.link, self.children.generation.segments()) {
            (Some(link), Some(children)) => Ok(link.total(self.children_identity(), children.clone(), total)),
            _ => Err(key_lists::refusal("total the rows of a related dataset")),
        }
    }

    fn children_identity(&self) -> Identity {
        Identity::new("children").generation(&self.children.generation.name.to_string())
    }
}
