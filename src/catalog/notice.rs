//! What a publication tells followers beside the data: the config's files, a digest of the roles, and where the leader is.

use std::sync::Arc;

use crate::config::{Auth, Config};
use crate::engine::sealed;

#[derive(Default)]
pub(super) struct Notice {
    config_version: u64,
    definitions: Option<Arc<[u8]>>,
    digest_of_roles: Option<u64>,
    /// A command has none.
    pub own_address: Option<String>,
}

impl Notice {
    pub(super) fn definitions(&mut self, config: &Config) -> Option<Arc<[u8]>> {
        self.take_in(config);
        self.definitions.clone()
    }

    pub(super) fn digest_of_roles(&mut self, config: &Config) -> Option<u64> {
        self.take_in(config);
        self.digest_of_roles
    }

    /// A job commits with the config that it began under. That must not undo a later change, so the latest counts.
    fn take_in(&mut self, config: &Config) {
        if config.version > self.config_version {
            self.config_version = config.version;
            self.definitions = Some(sealed::to_bytes(&Vec::from_iter(&config.texts)).into());
            self.digest_of_roles = config.settings.auth.as_ref().map(Auth::digest_of_roles);
        }
    }
}
