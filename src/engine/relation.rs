//! Many rows of one generation to one row of another, by that one's key.

use super::embedded::Link;
use super::side::Side;
use super::{key_lists, opensearch};
use crate::model::scan::{Field, Predicate, Total};
use crate::model::{Budget, Result};

pub(crate) struct Relation {
    children: Side,
    parents: Side,
    /// The parents that a key can name. No two of them have the same key.
    candidates: Predicate,
    /// `None` if a side lies in OpenSearch. Then keys are listed.
    link: Option<Link>,
}

impl Relation {
    pub(crate) fn new(children: Side, parents: Side, candidates: Predicate) -> Self {
        let embedded = children.generation.segments().and(parents.generation.segments());
        let link = embedded.map(|segments| {
            Link::new(parents.identity(), &children.keys, &parents.keys, segments.clone(), &candidates)
        });
        Self { children, parents, candidates, link }
    }

    /// For the children: a field of their parents, or null where the parent is not `visible`.
    pub(crate) fn value(&self, field: &Field, visible: Predicate, budget: &Budget) -> Result<Field> {
        match &self.link {
            Some(link) => Ok(link.value(field, visible)),
            None => {
                let rows = Predicate::All(vec![self.candidates.clone(), visible]);
                key_lists::value(&self.children, &self.parents, field, &rows, budget)
            }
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
            (Some(link), Some(children)) => Ok(link.has_child(self.children.identity(), children.clone(), predicate)),
            _ => {
                let has_key = key_lists::has_key_of(&self.parents, &self.children, predicate, budget)?;
                Ok(Predicate::All(vec![self.candidates.clone(), has_key]))
            }
        }
    }

    /// For the parents. A count of no children is 0, and any other metric of them is null.
    pub(crate) fn total(&self, total: Total) -> Result<Field> {
        match (&self.link, self.children.generation.segments()) {
            (Some(link), Some(children)) => Ok(link.total(self.children.identity(), children.clone(), total)),
            _ => Err(opensearch::inexact("total the rows of a related dataset")),
        }
    }
}
