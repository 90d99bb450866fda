//! What is told to whoever follows the jobs and the datasets.

use std::sync::Arc;

use tokio::sync::broadcast;

use crate::model::{DatasetKey, GenerationName, Job};

/// A listener that falls further behind than this is made to connect again.
const BACKLOG: usize = 1_024;

#[derive(Clone)]
pub(crate) enum Event {
    Job(Arc<Job>),
    Swap {
        generation: GenerationName,
    },
    /// The dataset was found damaged, or was mended.
    Condition {
        dataset: DatasetKey,
    },
    /// Another config is in force.
    Config,
    Stopping,
}

#[derive(Clone)]
pub(crate) struct Events(broadcast::Sender<Event>);

impl Events {
    pub(super) fn new() -> Self {
        Self(broadcast::channel(BACKLOG).0)
    }

    pub(crate) fn subscribe(&self) -> broadcast::Receiver<Event> {
        self.0.subscribe()
    }

    pub(super) fn send(&self, event: Event) {
        // This fails only if nobody is listening.
        let _ = self.0.send(event);
    }

    pub(super) fn announce(&self, job: &Job) {
        if self.0.receiver_count() > 0 {
            self.send(Event::Job(Arc::new(job.clone())));
        }
    }
}
