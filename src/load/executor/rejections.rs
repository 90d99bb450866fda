//! The rows that a load rejects, and when they fail it.

use super::reporter::Reporter;
use crate::model::{Code, Error, Rejection, Result, limits};

/// How many more rows a load reads once it is bound to fail, so that one job lists all the bad rows of a small file.
const ROWS_READ_AFTER_FAILURE: usize = 100_000;

/// Lists rejected rows on the job, and fails it when there are too many.
pub(super) struct Rejections<'a> {
    reporter: Reporter<'a>,
    allowed: u64,
    pub count: u64,
    /// Of the first row that was one too many.
    failure: Option<Error>,
    rows_after_failure: usize,
}

impl<'a> Rejections<'a> {
    pub(super) fn new(reporter: Reporter<'a>, allowed: u64) -> Self {
        Self { reporter, allowed, count: 0, failure: None, rows_after_failure: 0 }
    }

    /// Fails only when the list is full. Whoever adds rows must end with `check`.
    pub(super) fn add(&mut self, code: Code, rejection: Rejection) -> Result<()> {
        self.count += 1;
        let message = rejection.message.clone();
        self.reporter.list_rejection(rejection, self.count);
        let allowed = self.allowed;
        if self.count > allowed && self.failure.is_none() {
            let message = match allowed {
                0 => message,
                _ => format!(
                    "more rows were rejected than checks.max_rejected ({allowed}) allows, from this one: {message}"
                ),
            };
            self.failure = Some(Error::new(code, message));
        }
        if self.count >= limits::LISTED_REJECTIONS as u64 { self.check() } else { Ok(()) }
    }

    /// Fails if the load is bound to fail and has read far enough.
    pub(super) fn end_batch(&mut self, rows: usize) -> Result<()> {
        if self.failure.is_some() {
            self.rows_after_failure += rows;
        }
        if self.rows_after_failure >= ROWS_READ_AFTER_FAILURE { self.check() } else { Ok(()) }
    }

    /// Fails if more rows were rejected than are allowed.
    pub(super) fn check(&self) -> Result<()> {
        let Some(mut failure) = self.failure.clone() else { return Ok(()) };
        let further = self.count - self.allowed - 1;
        if further > 0 {
            failure.message += &format!(" (and {further} more)");
        }
        Err(failure)
    }
}
