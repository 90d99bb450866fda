//! The OpenSearch engine: a generation is a read-only index, and its folder holds only a description of it.

mod aggregate;
mod answers;
mod bulk;
mod client;
mod clusters;
mod derived;
mod description;
mod documents;
mod draft;
mod exactness;
mod filter;
mod index;
mod indexes;
mod old_terms;
mod page;
mod removal;
mod rows;
mod snapshot;
mod sort;
mod summary;
mod tally;
mod totals;

pub(super) use clusters::Clusters;
pub(super) use derived::expect_uncomputed;
pub(super) use description::Description;
pub(super) use draft::Draft;
pub(super) use exactness::inexact;
pub(super) use index::{AliasTarget, Index};
pub(super) use snapshot::Backup;
