//! Relations between two generations, followed when a query runs.
//!
//! The *link* is one more column of each child segment: the row of the parents that its key names. Everything else
//! reads that column. Forwards it fetches a parent's value, or tests whether the parent is among some rows. Backwards
//! it marks the parents of some children, or is the key of a tally.

mod child_totals;
mod following;
mod link;
mod memo;
mod parent_codes;
mod parent_keys;
mod parent_rows;
mod parent_values;

pub(in crate::engine) use link::Link;
