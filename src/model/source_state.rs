//! What a generation remembers of each of its sources. It goes live with the rows, and rolls back with them.

use serde::de::Error as _;
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::Value as Json;

use super::{Conventions, LastRuns, Name, Recipes};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct SourceState {
    /// `None` for `[source]`.
    pub name: Option<String>,
    pub last_runs: LastRuns,
    /// Those that its identifiers are made of.
    pub controllers: Vec<String>,
    pub recipes: Recipes,
    pub conventions: Conventions,
    /// Whoever pushes rows need not write them as the source's own files do.
    pub conventions_of_pushes: Conventions,
    /// The attributes that one of `[[sources]]` has. Empty for `[source]`, which has them all.
    pub columns: Vec<Name>,
    /// Whether it has only its last runs, until a start fills in the rest.
    pub is_of_format_1: bool,
}

impl SourceState {
    /// Identifiers mean nothing under other controllers. Tells whether there were any, and the last runs were cleared.
    pub(crate) fn forget_identifiers_unless_of(&mut self, controllers: &[String]) -> bool {
        let lowercase = |names: &[String]| names.iter().map(|name| name.to_lowercase()).collect::<Vec<_>>();
        let had_others = !self.is_of_format_1 && lowercase(&self.controllers) != lowercase(controllers);
        self.controllers = controllers.to_vec();
        if !had_others {
            return false;
        }
        self.recipes.widen();
        if !self.last_runs.goes_by_identifier() {
            return false;
        }
        let options = std::mem::take(&mut self.last_runs).options.whole;
        self.last_runs.options.whole = options;
        true
    }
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
                .map(|last_runs| vec![SourceState { last_runs, is_of_format_1: true, ..SourceState::default() }]),
        };
        states.map(Self).map_err(D::Error::custom)
    }
}
