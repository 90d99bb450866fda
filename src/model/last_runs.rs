//! When each part of a dataset was last read, and from where the next incremental load must read.

use std::collections::BTreeMap;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::open_transactions::OpenTransactions;
use super::{Identifier, JournalPosition, Scalar, Time};

pub(crate) type Params = BTreeMap<String, Scalar>;

/// One last run.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Mark {
    /// The source's clock just before its snapshot.
    pub at: Time,
    /// The newest `changed` value seen by then. A source may lag behind its own clock.
    pub newest_change: Option<Time>,
    /// No transaction that was open at `at` began before this.
    pub oldest_transaction: Option<Time>,
}

impl Mark {
    pub(crate) fn at(at: Time) -> Self {
        Self { at, newest_change: None, oldest_transaction: None }
    }

    /// Every change that the run did not see is stamped at or after this.
    pub(crate) fn read_from(self, overlap: Duration) -> Time {
        [self.newest_change, self.oldest_transaction].into_iter().flatten().fold(self.at, Time::min).minus(overlap)
    }

    /// A mark that claims no more than either.
    pub(crate) fn earliest(self, other: Self) -> Self {
        let least = |a: Option<Time>, b: Option<Time>| a.into_iter().chain(b).min();
        Self {
            at: self.at.min(other.at),
            newest_change: least(self.newest_change, other.newest_change),
            oldest_transaction: least(self.oldest_transaction, other.oldest_transaction),
        }
    }
}

/// A value for the whole dataset, and the identifiers that have their own.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct PerIdentifier<T> {
    pub whole: T,
    pub own: Vec<(Identifier, T)>,
}

impl<T> PerIdentifier<T> {
    fn position(&self, identifier: &Identifier) -> Result<usize, usize> {
        self.own.binary_search_by(|(known, _)| known.cmp(identifier))
    }

    pub(crate) fn get(&self, identifier: Option<&Identifier>) -> &T {
        identifier.and_then(|identifier| self.position(identifier).ok()).map_or(&self.whole, |at| &self.own[at].1)
    }

    /// With no identifier, sets it for them all.
    pub(crate) fn set(&mut self, identifier: Option<&Identifier>, value: T) {
        match identifier.map(|identifier| (identifier, self.position(identifier))) {
            None => *self = Self { whole: value, own: Vec::new() },
            Some((_, Ok(at))) => self.own[at].1 = value,
            Some((identifier, Err(at))) => self.own.insert(at, (identifier.clone(), value)),
        }
    }
}

/// What a full or sequential load was asked for, which later loads of the same rows reuse.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Options {
    pub params: Params,
    pub languages: Option<Vec<String>>,
}

type Marks = PerIdentifier<Option<Mark>>;

/// Part of a generation: it goes live with the rows and rolls back with them.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct LastRuns {
    /// False while only named identifiers have been loaded: those are then all that is refreshed.
    pub whole_loaded: bool,
    pub regular: Marks,
    /// By the micro plan's key.
    pub micro: BTreeMap<String, Marks>,
    pub options: PerIdentifier<Options>,
    pub journal: Option<JournalPosition>,
    pub transactions: OpenTransactions,
}

impl LastRuns {
    /// The last run that applies to a regular load, or to one of the micro plan named.
    pub(crate) fn mark(&self, identifier: Option<&Identifier>, micro: Option<&str>) -> Option<Mark> {
        let latest = |marks: &mut dyn Iterator<Item = &Marks>| {
            marks.filter_map(|marks| *marks.get(identifier)).max_by_key(|mark| mark.at)
        };
        latest(&mut micro.and_then(|plan| self.micro.get(plan)).into_iter().chain([&self.regular]))
            .or_else(|| latest(&mut self.micro.values()))
    }

    /// The identifiers that have an entry of their own.
    pub(crate) fn identifiers(&self) -> Vec<Identifier> {
        let marked = self.micro.values().chain([&self.regular]).flat_map(|marks| marks.own.iter().map(|(own, _)| own));
        let mut all: Vec<_> = marked.chain(self.options.own.iter().map(|(own, _)| own)).cloned().collect();
        all.sort();
        all.dedup();
        all
    }

    pub(crate) fn record(&mut self, identifier: Option<&Identifier>, micro: Option<&str>, mark: Mark) {
        let marks = match micro {
            Some(plan) => self.micro.entry(plan.to_owned()).or_default(),
            None => &mut self.regular,
        };
        marks.set(identifier, Some(mark));
    }

    /// Sets a last run back, or clears it, in every plan.
    pub(crate) fn edit(&mut self, identifier: Option<&Identifier>, last_run: Option<Time>) {
        // Identifiers stay listed if they are all that was loaded, since they say what to refresh.
        let only = if identifier.is_none() && !self.whole_loaded { self.identifiers() } else { Vec::new() };
        for marks in self.micro.values_mut().chain([&mut self.regular]) {
            marks.set(identifier, last_run.map(Mark::at));
            only.iter().for_each(|own| marks.set(Some(own), last_run.map(Mark::at)));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn regular_and_micro_plans_share_dates_one_way() {
        let dates = |runs: &LastRuns| [None, Some("micro")].map(|plan| runs.mark(None, plan).map(|mark| mark.at.0));
        let mut runs = LastRuns::default();
        assert_eq!(dates(&runs), [None, None]);
        runs.record(None, Some("micro"), Mark::at(Time(1)));
        assert_eq!(dates(&runs), [Some(1), Some(1)]);
        runs.record(None, None, Mark::at(Time(2)));
        assert_eq!(dates(&runs), [Some(2), Some(2)]);
        runs.record(None, Some("micro"), Mark::at(Time(3)));
        assert_eq!(dates(&runs), [Some(2), Some(3)]);
        runs.edit(None, None);
        assert_eq!(dates(&runs), [None, None]);
    }
}
