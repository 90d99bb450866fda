//! Accepts jobs, runs them in the order accepted, and stores how they ended. Start at `dispatch.rs`.

mod admission;
mod dispatch;
mod end_marks;
mod endings;
mod plans;
mod queue;
mod requests;
mod schedules;
mod watch;
mod webhook;

pub(crate) use dispatch::Scheduler;
pub(crate) use plans::{Plans, Skipped};
pub(crate) use requests::{Submitted, Submitter};
pub(super) use schedules::Schedules;
pub(super) use watch::Watches;
