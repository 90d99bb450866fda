//! What a publication tells followers beside the data: the config's files, and where the leader is.

use std::sync::Arc;

use crate::config::Config;
use crate::engine::sealed;

#[derive(Default)]
pub(super) struct Notice {
    config_version: u64,
    definitions: Option<Arc<[u8]>>,
    /// A command has none.
    pub own_address: Option<String>,
}

impl Notice {
    /// A job commits with the config that it began under. That must not undo a later change, so the latest counts.
    pub(super) fn definitions(&mut self, config: &Config) -> Option<Arc<[u8]>> {
        if config.version > self.config_version {
            self.config_version = config.version;
            self.definitions = Some(sealed::to_bytes(&Vec::from_iter(&config.texts)).into());
        }
        self.definitions.clone()
    }
}
