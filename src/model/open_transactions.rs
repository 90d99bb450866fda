//! Since when a source's transactions have been open.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::Time;

/// Other connections' open transactions, each dated at the last look that did not yet see it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct OpenTransactions {
    pub looked_at: Option<Time>,
    pub since: BTreeMap<String, Time>,
}

impl OpenTransactions {
    /// `open` pairs each transaction with its start where the server tells it, else with a bound for it.
    pub(crate) fn look(&self, now: Time, open: Vec<(String, Time)>) -> Self {
        let mut since = BTreeMap::new();
        for (id, bound) in open {
            // A transaction that the last look did not see began after that look.
            let began_after = match self.since.get(&id).copied().or(self.looked_at) {
                Some(known) => known.max(bound),
                None => bound,
            };
            since.insert(id, began_after);
        }
        Self { looked_at: Some(now), since }
    }

    pub(crate) fn oldest(&self) -> Option<Time> {
        self.since.values().copied().min()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_open_transaction_keeps_the_date_of_the_look_before_it() {
        let open = |ids: &[&str]| ids.iter().map(|id| (id.to_string(), Time(0))).collect();
        let looks = OpenTransactions::default().look(Time(10), open(&[])).look(Time(20), open(&["a"]));
        assert_eq!(looks.look(Time(30), open(&["a", "b"])).oldest(), Some(Time(10)));
        assert_eq!(looks.look(Time(30), open(&["b"])).oldest(), Some(Time(20)));
    }
}
