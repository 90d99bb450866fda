//! The embedded engine: a generation is a folder of immutable segment files, and the rows that still count in each.
//!
//! A segment holds up to 65,536 rows as bit-packed columns, and a tantivy index of their distinct strings.

mod bounds;
mod compact;
mod draft;
mod encoded;
mod filter;
mod footer;
mod group;
mod keys;
mod masked_segment;
#[cfg(test)]
mod naive;
mod packing;
mod relevance;
#[cfg(test)]
mod samples;
mod scan;
mod segment;
mod segments;
mod stored;
mod sums;
mod text;
mod top_rows;
mod view;

pub(super) use draft::Draft;
pub(super) use segments::Segments;
