//! Everything on disk beside the catalog: indexes, backups and uploads. Only `removal.rs` removes any of it.

mod backups;
mod dropping;
mod forgetting;
mod inventory;
mod mending;
mod opening;
mod relocation;
mod removal;
mod work;

use std::collections::BTreeSet;
use std::sync::Arc;

pub(super) use backups::RECORD;
pub(super) use forgetting::forget_what_is_gone;
pub(super) use inventory::unaccounted;
pub(super) use mending::verify;
use parking_lot::Mutex;
pub(crate) use work::{RECEIVED_PREFIX, WorkFolder};

use super::events::Events;
use super::home::Process;
use crate::live::Live;
use crate::model::DatasetKey;

pub(crate) struct GenerationStore {
    live: Arc<Live>,
    events: Events,
    process: Process,
    /// Held to mend a folder or to remove one, so that mending never brings back one that was retired.
    changing_folders: Mutex<()>,
    /// Datasets that are to be verified soon.
    suspects: Mutex<BTreeSet<DatasetKey>>,
}

impl GenerationStore {
    pub(super) fn new(live: Arc<Live>, events: Events, process: Process) -> Self {
        Self { live, events, process, changing_folders: Mutex::default(), suspects: Mutex::default() }
    }
}
