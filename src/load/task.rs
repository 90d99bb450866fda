//! A job that is queued or running, and what it tells those who watch it.

use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use tokio::sync::broadcast;

use crate::engine::crash_point;
use crate::model::{Cancel, DatasetKey, GenerationName, Job, JobId, JobState, Result, StepName, StepState};

const PROGRESS_INTERVAL: Duration = Duration::from_millis(100);

#[derive(Clone)]
pub(crate) enum Event {
    Job {
        id: JobId,
        state: JobState,
        progress: Option<u8>,
        datasets: Vec<DatasetKey>,
        json: Arc<str>,
    },
    Swap {
        generation: GenerationName,
    },
    /// The dataset was found damaged, or was mended.
    Condition {
        dataset: DatasetKey,
    },
    Stopping,
}

pub(super) struct Task {
    pub id: JobId,
    pub cancel: Cancel,
    job: Mutex<Job>,
    events: broadcast::Sender<Event>,
    last_event: Mutex<Option<Instant>>,
}

impl Task {
    pub(super) fn new(job: Job, events: &broadcast::Sender<Event>) -> Arc<Self> {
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
        announce(&self.job.lock(), &self.events);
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
        self.with(|job| {
            let step = &mut job.steps[name as usize];
            step.state = if result.is_ok() { StepState::Succeeded } else { StepState::Failed };
            step.ms = started.elapsed().as_millis() as u64;
        });
        result
    }
}

pub(super) fn announce(job: &Job, events: &broadcast::Sender<Event>) {
    if events.receiver_count() > 0 {
        let json = serde_json::to_string(&job.view()).unwrap_or_default().into();
        let datasets = job.loads.iter().map(|load| load.dataset.clone()).collect();
        // Nobody may be listening any more.
        let _ = events.send(Event::Job { id: job.id, state: job.state, progress: job.progress, datasets, json });
    }
}
