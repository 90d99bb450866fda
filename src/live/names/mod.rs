//! What the names in a query stand for: stored and computed attributes, those of related datasets, and measures.
//!
//! A [`Context`] holds what one query reads with: its generations, its caller, its language and its clock. [`Names`]
//! is one dataset within it. Following a relation (`hops.rs`) gives the `Names` of another, and is the only way to
//! one, so that is where grants are applied to related rows.

mod attributes;
mod computed;
mod conditions;
mod context;
mod formulas;
mod grants;
mod hops;
mod inputs;
mod meaning;
mod measures;
mod subject;
mod visible;

pub(super) use attributes::StoredColumns;
pub(super) use context::{Context, Names};
pub(super) use formulas::{Aggregation, Formulas, Parts};
pub(super) use meaning::Meaning;
pub(crate) use visible::visible_schema;
