//! The queue, the pipeline, and the ways of merging rows into a generation.

mod background_check;
mod build;
mod checks;
mod dropping;
mod end_marks;
mod ending;
mod executor;
mod home;
mod last_runs;
mod merge;
mod pipeline;
mod planner;
mod queue;
mod requests;
mod restore;
mod retention;
mod rollback;
mod schedule;
mod starting;
mod store;
mod task;
mod verify;
mod watch;
mod webhook;
mod workspace;

use std::sync::Arc;

pub(crate) use executor::probe;
pub(crate) use home::owner_address;
use parking_lot::{Condvar, Mutex};
pub(crate) use requests::Submitter;
pub(crate) use restore::restore;
pub(crate) use schedule::Skipped;
pub(crate) use store::{RECEIVED_PREFIX, WorkFolder};
pub(crate) use task::Event;
use tokio::sync::broadcast;
pub(crate) use verify::{Finding, verify};

use self::queue::Queue;
use self::store::GenerationStore;
use crate::engine::crash_point;
use crate::live::Live;
use crate::model::{Result, Time};

/// How often the recurring duties look for work.
const TICK: std::time::Duration = std::time::Duration::from_millis(250);

/// An open home: what it serves, and the jobs that change it.
pub(crate) struct Service {
    pub live: Arc<Live>,
    store: GenerationStore,
    pub events: broadcast::Sender<Event>,
    /// Whether the process stays to serve, which makes it worth warming caches.
    serving: bool,
    queue: Mutex<Queue>,
    /// Signalled whenever a job leaves the running state.
    job_ended: Condvar,
    /// Held from reading the config until it is in force, so that an older reading never replaces a newer one.
    reload_lock: Mutex<()>,
    /// Locked for as long as the process lives.
    lock: home::HomeLock,
}

impl Service {
    /// Runs schedules and watches, and tidies and mends, until the service stops.
    pub(crate) fn keep_time(self: &Arc<Self>) {
        // On a thread of its own, since a cluster may be slow to answer.
        let service = self.clone();
        std::thread::spawn(move || {
            while !service.is_stopping() {
                let started = std::time::Instant::now();
                outlive_panic("removals", || service.live.engines.finish_removals());
                std::thread::sleep(std::time::Duration::from_secs(1) + started.elapsed() * 5);
            }
        });
        let service = self.clone();
        std::thread::spawn(move || {
            let mut pass = background_check::BackgroundCheck::new();
            while !service.is_stopping() {
                outlive_panic("mending", || service.store.mend_suspects());
                outlive_panic("the background check", || pass.tick(&service));
                std::thread::sleep(TICK);
            }
        });
        let mut watches = watch::Watches::default();
        let mut schedules = schedule::Schedules::default();
        while !self.is_stopping() {
            if let Err(error) = self.keep_address_published() {
                tracing::warn!(%error, "commands cannot find this server");
            }
            outlive_panic("starting", || self.finish_starting());
            outlive_panic("tidying", || self.live.tidy());
            outlive_panic("saving jobs", || self.save_unsaved());
            if self.takes_jobs() {
                outlive_panic("schedules", || {
                    crash_point("schedules");
                    warn_if_not_queued(schedules.tick(self, Time::now()));
                });
                outlive_panic("watches", || warn_if_not_queued(watches.tick(self)));
            }
            std::thread::sleep(TICK);
        }
    }
}

/// Runs one round of a recurring duty. A panic in it is logged, and ends neither the duty nor those beside it.
fn outlive_panic(duty: &str, round: impl FnOnce()) {
    if std::panic::catch_unwind(std::panic::AssertUnwindSafe(round)).is_err() {
        tracing::error!(duty, "a background duty panicked, and will be tried again");
    }
}

fn warn_if_not_queued(result: Result<()>) {
    if let Err(error) = result {
        tracing::warn!(%error, "a scheduled load could not be queued");
    }
}
