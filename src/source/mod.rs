//! Files and databases to typed batches, and rows back to files. Only this folder knows a format or a SQL dialect.
//!
//! Every reader gives its cells as text ([`RawBatch`]), and one [`Typer`] turns those into typed columns.
//! So all sources share the same rules for types, and the same messages.

pub(crate) mod database;
pub(crate) mod export;
pub(crate) mod files;
mod raw;
pub(crate) mod sample;
mod sink;
mod typing;

pub(crate) use raw::RawBatch;
pub(crate) use sink::Sink;
pub(crate) use typing::{Purpose, Typed, Typer};
