//! What a step tells its job while it runs.

use std::time::Instant;

use crate::load::task::Task;
use crate::model::{
    Cancel, Identifier, IdentifierReport, JobId, LoadReport, QueryReport, Rejection, Result, StepState, limits,
};

/// What a query gave.
#[derive(Clone, Copy, Default)]
pub(super) struct QueryCounts {
    pub rows: u64,
    /// Rows of the dataset that a delete found.
    pub matched: Option<u64>,
}

#[derive(Clone, Copy)]
pub(in crate::load) struct Reporter<'a> {
    task: &'a Task,
    /// Which of the job's steps it is, from 0.
    pub step: usize,
    /// The name of the source that is being read, if it has one.
    source: Option<&'a str>,
    sources_read: usize,
    source_count: usize,
}

impl<'a> Reporter<'a> {
    pub(in crate::load) fn new(task: &'a Task, step: usize) -> Self {
        Self { task, step, source: None, sources_read: 0, source_count: 1 }
    }

    /// For the source at this `position` among the `count` that the step reads.
    pub(super) fn of_source(self, source: Option<&'a str>, position: usize, count: usize) -> Self {
        Self { source, sources_read: position, source_count: count, ..self }
    }

    pub(super) fn job(self) -> JobId {
        self.task.id
    }

    pub(super) fn cancel(self) -> &'a Cancel {
        &self.task.cancel
    }

    pub(in crate::load) fn warn(self, warning: String) {
        match self.source {
            Some(source) => self.task.warn(format!("source `{source}`: {warning}")),
            None => self.task.warn(warning),
        }
    }

    pub(in crate::load) fn update(self, change: impl FnOnce(&mut LoadReport)) {
        self.task.progress(|job| change(&mut job.loads[self.step]));
    }

    /// Lists this source's identifiers with their rows, in place of those that it had listed.
    pub(super) fn list_identifiers<'i>(
        self,
        identifiers: impl Iterator<Item = (&'i Identifier, u64)>,
        state: StepState,
    ) {
        let source = self.source.map(str::to_owned);
        self.update(|report| {
            report.identifiers.retain(|listed| listed.source != source);
            for (identifier, rows) in identifiers {
                let identifier = identifier.to_string();
                report.identifiers.push(IdentifierReport { source: source.clone(), identifier, state, rows });
            }
        });
    }

    /// Shows how far the identifier at this `place` in the source's list is.
    pub(super) fn show_identifier(self, place: usize, state: StepState, rows: u64) {
        self.update(|report| {
            // The source that is being read is listed last.
            let first = report.identifiers.partition_point(|listed| listed.source.as_deref() != self.source);
            report.identifiers[first + place].state = state;
            report.identifiers[first + place].rows = rows;
        });
    }

    /// `count` is how many rows have been rejected, this one included.
    pub(super) fn list_rejection(self, rejection: Rejection, count: u64) {
        self.task.with(|job| {
            let report = &mut job.loads[self.step];
            report.rows.rejected = count;
            if report.rejected.len() < limits::LISTED_REJECTIONS {
                report.rejected.push(rejection);
            }
        });
    }

    /// `done` is the share of this source that has been read.
    pub(super) fn show_progress(self, done: f64) {
        let done = (self.sources_read as f64 + done.min(1.0)) / self.source_count as f64;
        self.task.progress(|job| {
            let steps = job.request.steps().len().max(1) as f64;
            job.progress = Some(((self.step as f64 + done) * 100.0 / steps) as u8);
        });
    }

    /// Lists a query on the job while `work` runs it, and then its time and its counts.
    pub(super) fn list_query<E>(
        self,
        query: QueryReport,
        work: impl FnOnce() -> Result<QueryCounts, E>,
    ) -> Result<(), E> {
        let started = Instant::now();
        self.update(|load| load.queries.push(QueryReport { source: self.source.map(str::to_owned), ..query }));
        let result = work();
        let counts = result.as_ref().copied().unwrap_or_default();
        tracing::debug!(source = self.source, rows = counts.rows, ms = started.elapsed().as_millis() as u64, "read");
        self.update(|load| {
            if let Some(query) = load.queries.last_mut() {
                query.ms = started.elapsed().as_millis() as u64;
                query.rows = counts.rows;
                query.matched = counts.matched;
            }
        });
        result.map(drop)
    }
}
