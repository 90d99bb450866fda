//! What a generation remembers of each of its sources. It goes live with the rows, and rolls back with them.

use serde::de::Error as _;
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::Value as Json;

use super::{LastRuns, Name};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct SourceState {
    /// `None` for `[source]`.
    pub name: Option<String>,
    pub last_runs: LastRuns,
    /// The attributes that one of `[[sources]]` has. Empty for `[source]`, which has them all.
    pub columns: Vec<Name>,
}

#[derive(Clone, Debug, Default, Serialize)]
pub(crate) struct SourceStates(pub Vec<SourceState>);

impl SourceStates {
    pub(crate) fn get(&self, name: Option<&str>) -> Option<&SourceState> {
        self.0.iter().find(|state| state.name.as_deref() == name)
    }

    /// Adds the state, or replaces the one of its name.
    pub(crate) fn set(&mut self, state: SourceState) {
        match self.0.iter_mut().find(|known| known.name == state.name) {
            Some(known) => *known = state,
            None => self.0.push(state),
        }
    }
}

impl<'de> Deserialize<'de> for SourceStates {
    /// Format 1 has the last runs of `[source]` in place of the list.
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let states = match Json::deserialize(deserializer)? {
            list @ Json::Array(_) => Vec::deserialize(list),
            format_1 => LastRuns::deserialize(format_1)
                .map(|last_runs| vec![SourceState { last_runs, ..SourceState::default() }]),
        };
        states.map(Self).map_err(D::Error::custom)
    }
}
