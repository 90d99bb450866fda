//! What a server does over and over: schedules, watches, tidying and mending.

use std::sync::Arc;
use std::time::{Duration, Instant};

use super::background_check::BackgroundCheck;
use super::scheduler::{Schedules, Watches};
use super::service::Service;
use crate::engine::crash_point;
use crate::model::{Code, Time};

/// How often the duties look for work.
const TICK: Duration = Duration::from_millis(250);

/// Starts their threads, which end when the service stops. A duty that can be slow has a thread of its own.
pub(crate) fn run_duties(service: &Arc<Service>) {
    for duty in [keep_time, watch_the_store, finish_removals, move_backups, mend] {
        let service = service.clone();
        std::thread::spawn(move || duty(&service));
    }
}

fn keep_time(service: &Service) {
    let (mut schedules, mut watches) = (Schedules::default(), Watches::default());
    while !service.scheduler.is_stopping() {
        if let Err(error) = service.lock.keep_address_published() {
            tracing::warn!(%error, "commands cannot find this server");
        }
        outlive_panic("starting", || service.finish_starting());
        outlive_panic("tidying", || service.live.tidy());
        outlive_panic("saving jobs", || service.scheduler.store_unstored_ends());
        if service.can_load() {
            outlive_panic("schedules", || {
                crash_point("schedules");
                if let Err(error) = schedules.tick(&service.plans, Time::now()) {
                    tracing::warn!(%error, "a scheduled load could not be queued");
                }
            });
            outlive_panic("watches", || watches.tick(&service.live, &service.scheduler));
        }
        std::thread::sleep(TICK);
    }
}

fn watch_the_store(service: &Service) {
    while !service.scheduler.is_stopping() {
        let started = Instant::now();
        outlive_panic("looking at the store", || service.node.look());
        if service.can_load() {
            // A failure was logged when the change was made.
            outlive_panic("publishing the config", || drop(service.config.publish()));
            outlive_panic("publishing pauses", || drop(service.plans.publish_pauses()));
        }
        let interval = service.live.config().settings.server.follow_interval.0;
        std::thread::sleep(interval.saturating_sub(started.elapsed()));
    }
}

/// Those that wait for a cluster, which is asked less often the slower it is.
fn finish_removals(service: &Service) {
    while !service.scheduler.is_stopping() {
        let started = Instant::now();
        outlive_panic("removals", || service.live.engines.finish_removals());
        std::thread::sleep(Duration::from_secs(1) + started.elapsed() * 5);
    }
}

fn move_backups(service: &Service) {
    while !service.scheduler.is_stopping() {
        std::thread::sleep(TICK);
        if !service.can_load() {
            continue;
        }
        outlive_panic("moving backups", || match service.bring_backups_into_staging() {
            Err(error) if error.code != Code::Conflict => {
                tracing::warn!(%error, "a backup could not be made in the new staging folder");
                std::thread::sleep(service.live.config().settings.server.check_interval.0);
            }
            _ => {}
        });
    }
}

fn mend(service: &Service) {
    let mut pass = BackgroundCheck::new();
    while !service.scheduler.is_stopping() {
        // The first queries after a start go before the verifying that it has left.
        std::thread::sleep(TICK);
        if service.node.check_leads().is_err() {
            continue;
        }
        outlive_panic("mending", || service.store.mend_suspects());
        outlive_panic("the background check", || pass.tick(service));
    }
}

/// Runs one round of a recurring duty. A panic in it is logged, and ends neither the duty nor those beside it.
fn outlive_panic(duty: &str, round: impl FnOnce()) {
    if std::panic::catch_unwind(std::panic::AssertUnwindSafe(round)).is_err() {
        tracing::error!(duty, "a background duty panicked, and will be tried again");
    }
}
