//! Carries out a step's plan: reads its sources into a merge.
//!
//! `run` is the entry. `database` and `files` are the two kinds of source, and both hand their rows to the `intake`.
//! `closing` comes last.

mod closing;
mod columns;
mod database;
mod database_reader;
mod delete_by_query;
mod discovery;
mod files;
mod identifiers;
mod intake;
mod journal;
mod probe;
mod recipes;
mod rejections;
mod reporter;
mod run;
mod schema;
mod sessions;
mod spool;
mod statements;
mod stream;
mod surroundings;
mod translations;

pub(super) use closing::{Executed, SourceOutcome, undefined_sources};
pub(super) use identifiers::{count_by_identifier, row_counts};
pub(crate) use probe::probe;
pub(super) use reporter::Reporter;
pub(super) use run::Execution;
pub(super) use schema::{is_same as is_same_schema, names_in};
pub(super) use sessions::Sessions;
