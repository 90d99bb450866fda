//! Everything that changes what is served.
//!
//! A request goes down this list, and nothing imports from above itself:
//!
//! | | |
//! |---|---|
//! | `service` | An open home, and the order of its start. It holds the node, the scheduler and the stores. |
//! | `nodes` | Follows a leader's publications, and takes its place. |
//! | `scheduler` | Accepts jobs, runs them in order, and stores their ends. |
//! | `pipeline` | One job: build, check, back up, swap, invalidate, clean up. |
//! | `build` | One step of a job, staged in its `workspace`. |
//! | `executor` | Reads a source into a `merge`, as the `planner` says. |
//! | `store` | Backs up, mends and removes what is on disk. |

mod background_check;
mod build;
mod config_checks;
mod config_edit;
mod config_store;
mod duties;
mod events;
mod executor;
mod home;
mod last_runs;
mod merge;
mod nodes;
mod outdated;
mod pipeline;
mod planner;
mod restore;
mod scheduler;
mod service;
mod store;
mod task;
mod verify;
mod workspace;

pub(crate) use config_edit::{Change, Edit, Expected, text_on_disk, version_of};
pub(crate) use duties::run_duties;
pub(crate) use events::Event;
pub(crate) use executor::probe;
pub(crate) use home::{Process, owner_address};
pub(crate) use last_runs::{NamedLastRuns, last_runs_of};
pub(crate) use nodes::{NodeStatus, Role, await_first_publication};
pub(crate) use outdated::outdated;
pub(crate) use restore::restore;
pub(crate) use scheduler::{Skipped, Submitted, Submitter};
pub(crate) use service::Service;
pub(crate) use store::{RECEIVED_PREFIX, WorkFolder};
pub(crate) use verify::{Finding, mend, verify};
