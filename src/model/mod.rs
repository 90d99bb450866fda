//! Types and pure rules. Nothing here does I/O.

#[macro_use]
mod error;

mod attribute_type;
mod batch;
mod budget;
pub(crate) mod calendar;
mod cancel;
mod collation;
mod column;
mod conventions;
pub(crate) mod decimal;
mod dictionary;
pub(crate) mod expression;
pub(crate) mod filter;
mod form;
mod having;
mod identifier;
mod job;
mod journal_position;
mod json_reading;
mod json_size;
mod key;
mod key_table;
mod last_runs;
mod like;
pub(crate) mod limits;
mod location;
mod log_level;
mod memory;
mod name_matching;
mod names;
mod open_transactions;
mod period;
mod plain_spelling;
mod presentation;
pub(crate) mod query;
mod recipe;
mod request;
mod row_hashes;
pub(crate) mod scan;
mod schema;
mod source_state;
pub(crate) mod sql_text;
pub(crate) mod time;
mod value;
mod value_json;

pub(crate) use attribute_type::AttributeType;
pub(crate) use batch::Batch;
pub(crate) use budget::{Budget, Meter};
pub(crate) use cancel::Cancel;
pub(crate) use collation::Collation;
pub(crate) use column::{Column, ColumnBuilder};
pub(crate) use conventions::Conventions;
pub(crate) use dictionary::{Dictionary, Interner};
pub(crate) use error::{AtPath, Code, Error, PathStep, Result, Under, query_timeout};
pub(crate) use form::{Form, OneOrMany, Scalar};
pub(crate) use having::{Having, ValueTest};
pub(crate) use identifier::{Identifier, IdentifierRequest, Scope};
pub(crate) use job::{
    IdentifierReport, Job, JobState, JobView, LoadReport, Mode, QueryReport, Rejection, RowCounts, StepName, StepState,
};
pub(crate) use journal_position::JournalPosition;
pub(crate) use json_reading::{from_json, parse_json, parse_variant};
pub(crate) use json_size::{bytes_of_json, bytes_of_object};
pub(crate) use key::{Key, KeySecret};
pub(crate) use key_table::KeyTable;
pub(crate) use last_runs::{BEFORE_ALL_CHANGES, LastRuns, Mark, Options, Params};
pub(crate) use like::Like;
pub(crate) use location::{BucketPath, Location};
pub(crate) use log_level::LogLevel;
pub(crate) use memory::{Charged, MemoryPool, Reclaim, Reservation};
pub(crate) use name_matching::{find_name, suggest, with_suggestion};
pub(crate) use names::{DatasetKey, GenerationName, JobId, Name};
pub(crate) use open_transactions::OpenTransactions;
pub(crate) use period::Period;
pub(crate) use presentation::{Computed, Format, Measure, Presentation, presented};
pub(crate) use recipe::{Part, Recipe, Recipes, Renewal};
pub(crate) use request::{JobRequest, LoadRequest, LoadType, PushOperation, Step, Upload};
pub(crate) use schema::{Attribute, Languages, Lookup, Origin, Schema, Shape, system};
pub(crate) use source_state::{SourceState, SourceStates};
pub(crate) use time::Time;
pub(crate) use value::{Cell, Value, float_bits, float_from_bits};
pub(crate) use value_json::JsonNames;

/// The same cases on every run.
#[cfg(test)]
pub(crate) fn seeded() -> proptest::test_runner::Config {
    let rng_seed = proptest::test_runner::RngSeed::Fixed(7);
    proptest::test_runner::Config { rng_seed, failure_persistence: None, ..Default::default() }
}
