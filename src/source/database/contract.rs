//! What a driver gives to a session.

use super::dialect::Dialect;
use super::parameters::Statement;
use crate::model::{Error, Result, Time};
use crate::source::Sink;
use crate::source::raw::SourceColumn;

/// What a source was like just before its snapshot.
#[derive(Clone)]
pub(crate) struct Moment {
    pub clock: Time,
    /// Other connections' open transactions, each with a time at or before its start. `None` if unknown.
    pub open_transactions: Option<Vec<(String, Time)>>,
    /// Whether it only replays another server's commits, and so cannot tell what is open there.
    pub is_standby: bool,
}

impl Moment {
    pub(super) fn at(clock: Time) -> Self {
        Self { clock, open_transactions: None, is_standby: false }
    }
}

/// What each kind of database must do. The source contract tests hold them all to it.
pub(super) trait Database: Send {
    fn dialect(&self) -> Dialect;
    /// Starts the read-only snapshot in which every later query runs.
    fn begin(&mut self) -> Result<Moment>;
    /// Makes the snapshot usable again after a query that failed or was abandoned, or fails.
    fn recover(&mut self) -> Result<()>;
    /// Why some of the tables that this SQL names may be read outside the snapshot, if they may.
    fn snapshot_gap(&mut self, _sql: &str) -> Result<Option<String>> {
        Ok(None)
    }
    fn describe(&mut self, statement: &Statement) -> Result<Vec<SourceColumn>>;
    /// Sets the sink's columns, then gives it every row, or fails.
    fn query(&mut self, statement: &Statement, sink: &mut Sink) -> Result<()>;
}

pub(super) fn failed(cause: impl std::fmt::Display) -> Error {
    fault!(SourceFailed, "{cause}")
}
