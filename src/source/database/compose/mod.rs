//! Writes the queries that wrap a dataset's own.

mod composer;
mod equality;
mod journal;
mod nesting;
#[cfg(test)]
mod oracle_and_sql_server;
mod select;
mod times;

pub(crate) use composer::Composer;
pub(crate) use select::Selection;
