//! Everything on disk beside the catalog: indexes, backups and uploads. Only `removal.rs` removes any of it.

mod backups;
mod inventory;
mod removal;
mod work;

use std::sync::Arc;

pub(super) use backups::RECORD;
pub(super) use inventory::unaccounted;
pub(crate) use work::{RECEIVED_PREFIX, WorkFolder};

use crate::live::Live;

pub(super) struct GenerationStore {
    live: Arc<Live>,
}

impl GenerationStore {
    pub(super) fn new(live: Arc<Live>) -> Self {
        Self { live }
    }
}
