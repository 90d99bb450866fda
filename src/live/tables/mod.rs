//! Makes a facet, the totals or a group from an engine's tallies.
//!
//! An engine computes plain metrics, the *parts*. Each *figure* of the answer is a formula over parts, which may be
//! those of its own group, of all rows, of the groups up to it, or of an earlier period. Where `having` and `sort` name
//! only what the engine knows, the engine lists the groups. Otherwise all groups are fetched and listed here.

mod compute;
mod earlier;
mod others;
mod recount;
mod rows;
mod running;
mod spec;
mod text_order;

pub(super) use recount::Source;
pub(super) use spec::{Earlier, Figure, Key, Listing, Over, Part, TableSpec};
pub(super) use text_order::TextOrder;
