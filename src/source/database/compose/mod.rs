//! Writes the queries that wrap a dataset's own.

mod composer;
mod conditions;
mod select;

pub(crate) use composer::Composer;
pub(crate) use select::Selection;
