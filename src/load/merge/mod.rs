//! Merges what a load reads into the generation before it, which is called the base. Start at `merger.rs`.

mod base_rows;
mod binder;
mod deletes;
mod history;
mod merger;
mod patches;
mod placeholders;
mod respelt;
mod seen;
mod stamp;
mod versions;

pub(super) use binder::{Binder, Dimension};
pub(super) use history::History;
pub(super) use merger::{Merge, Merged};
pub(super) use seen::{Rank, duplicate, missing_key};
pub(super) use stamp::Stamp;
pub(super) use versions::become_dimension;
