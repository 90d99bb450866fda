//! Filters, for rows and for a group's `having`.
//!
//! `parse.rs` makes a [`Condition`] of the JSON. `condition.rs` asks a [`Subject`] what its names stand for, and
//! `comparison.rs` reads each value in its attribute's type.

mod comparison;
mod condition;
mod parse;

pub(crate) use comparison::{Comparison, Limit, range, stored};
pub(crate) use condition::{Condition, Subject};
pub(crate) use parse::{Entry, OPERATORS};
