//! A job that is queued or running, and what it tells those who watch it.

use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use super::events::Events;
use crate::engine::crash_point;
use crate::model::{Cancel, Job, JobId, Result, StepName, StepState};

const PROGRESS_INTERVAL: Duration = Duration::from_millis(100);

pub(super) struct Task {
    pub id: JobId,
    pub cancel: Cancel,
    job: Mutex<Job>,
    events: Events,
    last_event: Mutex<Option<Instant>>,
}

impl Task {
    pub(super) fn new(job: Job, events: &Events) -> Arc<Self> {
        Arc::new(Self {
            id: job.id,
            cancel: Cancel::default(),
            job: Mutex::new(job),
            events: events.clone(),
            last_event: Mutex::default(),
        })
    }

    pub(super) fn job(&self) -> Job {
        self.job.lock().clone()
    }

    pub(super) fn with<T>(&self, work: impl FnOnce(&mut Job) -> T) -> T {
        work(&mut self.job.lock())
    }

    /// Changes the record, and tells watchers unless they were told a moment ago.
    pub(super) fn progress(&self, change: impl FnOnce(&mut Job)) {
        self.with(change);
        if self.last_event.lock().is_none_or(|last| last.elapsed() > PROGRESS_INTERVAL) {
            self.announce();
        }
    }

    pub(super) fn announce(&self) {
        *self.last_event.lock() = Some(Instant::now());
        self.events.announce(&self.job.lock());
    }

    pub(super) fn warn(&self, warning: String) {
        const LISTED: usize = 100;
        self.with(|job| {
            if job.warnings.len() < LISTED && !job.warnings.contains(&warning) {
                tracing::warn!(job = job.id.0, "{warning}");
                job.warnings.push(warning);
            }
        });
    }

    /// Runs one step of the pipeline, recording its state and its time.
    pub(super) fn step<T>(&self, name: StepName, work: impl FnOnce() -> Result<T>) -> Result<T> {
        self.with(|job| job.steps[name as usize].state = StepState::Running);
        self.announce();
        crash_point(name.name());
        let started = Instant::now();
        let result = work();
        tracing::debug!(ok = result.is_ok(), ms = started.elapsed().as_millis() as u64, "{} ended", name.name());
        self.with(|job| {
            let step = &mut job.steps[name as usize];
            step.state = if result.is_ok() { StepState::Succeeded } else { StepState::Failed };
            step.ms = started.elapsed().as_millis() as u64;
        });
        result
    }
}
