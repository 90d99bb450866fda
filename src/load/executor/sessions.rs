//! A job's open snapshots, one for each connection. All its steps read from them, so they see one instant.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;

use super::surroundings::Surroundings;
use crate::config::Config;
use crate::model::{Result, Step};
use crate::source::database::Session;

pub(in crate::load) struct Sessions {
    open: BTreeMap<String, Session>,
    /// For each connection, the places of the steps that read it.
    readers: BTreeMap<String, Vec<usize>>,
}

impl Sessions {
    pub(in crate::load) fn new(steps: &[Step], config: &Config) -> Self {
        let mut readers: BTreeMap<String, Vec<usize>> = BTreeMap::new();
        for (place, step) in steps.iter().enumerate().filter(|(_, step)| step.upload.is_none()) {
            // A step whose sources cannot be found fails when its turn comes.
            let sources =
                config.definition(&step.dataset).and_then(|definition| definition.sources_to_read(&step.load));
            for source in sources.unwrap_or_default() {
                if let Some(connection) = &source.connection {
                    readers.entry(connection.clone()).or_default().push(place);
                }
            }
        }
        Self { open: BTreeMap::new(), readers }
    }

    /// Whether the source's connection is read more than once, so that the readings ought to agree.
    pub(super) fn is_shared(&self, around: Surroundings) -> bool {
        let readers = around.plan.source.connection.as_ref().and_then(|name| self.readers.get(name));
        readers.is_some_and(|readers| readers.len() > 1)
    }

    /// The snapshot starts when it is first asked for.
    pub(super) fn of(&mut self, around: Surroundings) -> Result<&mut Session> {
        let name = around.plan.source.connection.as_deref().unwrap_or_default();
        let Some(connection) = around.config.settings.connections.get(name) else {
            bail!(InvalidConfig, "{} has no source", around.plan.step.dataset);
        };
        Ok(match self.open.entry(name.to_owned()) {
            Entry::Occupied(entry) => entry.into_mut(),
            Entry::Vacant(entry) => {
                entry.insert(Session::open(name, connection, &around.config.home, around.reporter.cancel())?)
            }
        })
    }

    /// Ends the snapshots that no step from this `place` on reads, since an open one burdens its server.
    pub(in crate::load) fn close_unread_from(&mut self, place: usize) {
        self.open.retain(|name, _| {
            self.readers.get(name).and_then(|readers| readers.last()).is_some_and(|last| *last >= place)
        });
    }

    /// After a step has failed. Gives the connections whose snapshots went with it, which are opened anew if needed.
    pub(in crate::load) fn recover(&mut self) -> Vec<String> {
        self.open.extract_if(.., |_, session| session.recover().is_err()).map(|(name, _)| name).collect()
    }
}
