//! Everything on disk beside the catalog: indexes, backups and uploads. Only `removal.rs` removes any of it.

mod backups;
mod inventory;
mod mending;
mod removal;
mod work;

use std::collections::BTreeSet;
use std::sync::Arc;

pub(super) use backups::RECORD;
pub(super) use inventory::unaccounted;
pub(super) use mending::{copies_of, verify};
use parking_lot::Mutex;
use tokio::sync::broadcast;
pub(crate) use work::{RECEIVED_PREFIX, WorkFolder};

use super::task::Event;
use crate::live::Live;
use crate::model::DatasetKey;

pub(super) struct GenerationStore {
    live: Arc<Live>,
    events: broadcast::Sender<Event>,
    /// Held to mend a folder or to remove one, so that mending never brings back one that was retired.
    changing_folders: Mutex<()>,
    /// Datasets that are to be verified soon.
    suspects: Mutex<BTreeSet<DatasetKey>>,
}

impl GenerationStore {
    pub(super) fn new(live: Arc<Live>, events: broadcast::Sender<Event>) -> Self {
        Self { live, events, changing_folders: Mutex::default(), suspects: Mutex::default() }
    }
}
