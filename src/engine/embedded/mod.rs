//! The embedded engine: a generation is a folder of immutable segment files, and the rows that still count in each.
//!
//! A segment holds up to 65,536 rows as bit-packed columns, and a tantivy index of their distinct strings.

mod bounds;
mod codes;
mod compact;
mod computed;
mod draft;
mod encoded;
mod encoding;
mod failures;
mod filter;
mod footer;
mod keys;
mod masked_segment;
#[cfg(test)]
mod naive;
mod near_words;
mod output;
mod packing;
mod relations;
mod relevance;
mod row_values;
#[cfg(test)]
mod samples;
mod scan;
mod scanning;
mod segment;
mod segments;
mod selection;
mod sort_keys;
mod stored;
mod stored_texts;
mod tally;
mod text;
mod top_rows;
mod view;
mod workers;

pub(super) use draft::Draft;
pub(super) use relations::Link;
pub(super) use segments::Segments;
