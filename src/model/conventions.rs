//! How a source has been seen to write numbers and dates, for a later file in which no value shows it.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::Name;

/// One choice between two ways of writing, by the attributes whose values have proved it.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Proven(pub BTreeMap<Name, bool>);

impl Proven {
    /// The attribute's own, or else the one that all the others share.
    pub(crate) fn of(&self, attribute: &str) -> Option<bool> {
        self.0.get(attribute).copied().or_else(|| self.unanimous())
    }

    fn unanimous(&self) -> Option<bool> {
        let first = *self.0.values().next()?;
        self.0.values().all(|choice| *choice == first).then_some(first)
    }

    /// A file that shows one way throughout overrules all that earlier files showed.
    fn learn(&mut self, newer: Self) {
        if let Some(shown) = newer.unanimous() {
            self.0.retain(|_, choice| *choice == shown);
        }
        self.0.extend(newer.0);
    }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Conventions {
    pub decimal_comma: Proven,
    /// In files that are delimited by commas. Another program writes those, and seldom with the same mark.
    pub decimal_comma_among_commas: Proven,
    pub month_first: Proven,
}

impl Conventions {
    pub(crate) fn learn(&mut self, newer: Self) {
        self.decimal_comma.learn(newer.decimal_comma);
        self.decimal_comma_among_commas.learn(newer.decimal_comma_among_commas);
        self.month_first.learn(newer.month_first);
    }
}
