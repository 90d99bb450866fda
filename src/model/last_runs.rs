//! When each part of a dataset was last read, and from where the next incremental load must read.

use std::collections::BTreeMap;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::open_transactions::OpenTransactions;
use super::time::DAY;
use super::{Identifier, JournalPosition, Scalar, Scope, Time};

pub(crate) type Params = BTreeMap<String, Scalar>;

/// 1753-01-02, which every database can hold.
pub(crate) const BEFORE_ALL_CHANGES: Time = Time(-79_256 * DAY);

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

    /// How far the source's stamps had come.
    pub(crate) fn reached(self) -> Time {
        match self.newest_change {
            // Format 1 counted stamps in the future too. No local clock is further behind than this.
            Some(newest_change) if newest_change > self.at => self.at.minus(Duration::from_secs(12 * 3_600)),
            Some(newest_change) => newest_change,
            None => self.at,
        }
    }

    /// Every change that the run did not see is stamped at or after this.
    pub(crate) fn read_from(self, overlap: Duration) -> Time {
        let mut earliest = self.reached();
        if let Some(oldest_transaction) = self.oldest_transaction {
            earliest = earliest.min(oldest_transaction);
        }
        earliest.minus(overlap).max(BEFORE_ALL_CHANGES)
    }

    /// A mark that claims no more than either.
    pub(crate) fn earliest(self, other: Self) -> Self {
        Self {
            at: self.at.min(other.at),
            newest_change: earliest_known(self.newest_change, other.newest_change),
            oldest_transaction: earliest_known(self.oldest_transaction, other.oldest_transaction),
        }
    }
}

fn earliest_known(one: Option<Time>, other: Option<Time>) -> Option<Time> {
    match (one, other) {
        (Some(one), Some(other)) => Some(one.min(other)),
        _ => one.or(other),
    }
}

/// A value for the whole dataset, and the identifiers that have their own.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct PerIdentifier<T> {
    pub whole: T,
    /// Sorted by identifier.
    pub own: Vec<(Identifier, T)>,
}

impl<T> PerIdentifier<T> {
    fn position(&self, identifier: &Identifier) -> Result<usize, usize> {
        self.own.binary_search_by(|(known, _)| known.cmp(identifier))
    }

    /// The identifier's own value, or else the whole dataset's.
    pub(crate) fn get(&self, identifier: Option<&Identifier>) -> &T {
        if let Some(identifier) = identifier
            && let Ok(position) = self.position(identifier)
        {
            return &self.own[position].1;
        }
        &self.whole
    }

    /// With no identifier, sets it for them all.
    pub(crate) fn set(&mut self, identifier: Option<&Identifier>, value: T) {
        let Some(identifier) = identifier else {
            *self = Self { whole: value, own: Vec::new() };
            return;
        };
        match self.position(identifier) {
            Ok(position) => self.own[position].1 = value,
            Err(position) => self.own.insert(position, (identifier.clone(), value)),
        }
    }

    fn identifiers(&self) -> impl Iterator<Item = &Identifier> {
        self.own.iter().map(|(identifier, _)| identifier)
    }
}

/// What a full or sequential load was asked for, which later loads of the same rows reuse.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Options {
    pub params: Params,
    pub languages: Option<Vec<String>>,
}

/// Identifiers that were loaded by some of their controllers. Those that appear among them later are refreshed too.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Followed {
    pub scope: Scope,
    pub options: Options,
}

type Marks = PerIdentifier<Option<Mark>>;

/// Those of one source.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct LastRuns {
    /// False while only named identifiers have been loaded: those are then all that is refreshed.
    pub whole_loaded: bool,
    /// Only while the whole has not been loaded. The latest comes last.
    #[serde(default)]
    pub followed: Vec<Followed>,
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
        let regular = *self.regular.get(identifier);
        if let Some(plan) = micro
            && let Some(marks) = self.micro.get(plan)
            && let Some(own) = *marks.get(identifier)
        {
            return match regular {
                Some(regular) if regular.at >= own.at => Some(regular),
                _ => Some(own),
            };
        }
        if regular.is_some() {
            return regular;
        }
        // With neither, the latest run of any micro plan applies.
        self.micro.values().filter_map(|marks| *marks.get(identifier)).max_by_key(|mark| mark.at)
    }

    /// When the whole was last read; or, if only some identifiers ever were, the one that is furthest behind.
    pub(crate) fn oldest(&self, micro: Option<&str>) -> Option<Time> {
        if let Some(whole) = self.mark(None, micro) {
            return Some(whole.at);
        }
        self.identifiers().iter().filter_map(|identifier| self.mark(Some(identifier), micro)).map(|mark| mark.at).min()
    }

    /// What the identifier was last loaded with; or, if it is new, those that it is followed with.
    pub(crate) fn options_of(&self, identifier: Option<&Identifier>) -> &Options {
        if let Some(identifier) = identifier
            && self.options.position(identifier).is_err()
            && let Some(followed) = self.followed.iter().rfind(|followed| followed.scope.covers(identifier))
        {
            return &followed.options;
        }
        self.options.get(identifier)
    }

    /// Has later loads look for new identifiers within the scope. Those that are known keep their options.
    pub(crate) fn follow(&mut self, scope: Scope, options: Options) {
        for identifier in self.identifiers().iter().filter(|identifier| scope.covers(identifier)) {
            let own = self.options_of(Some(identifier)).clone();
            self.options.set(Some(identifier), own);
        }
        self.followed.retain(|followed| followed.scope != scope);
        self.followed.push(Followed { scope, options });
    }

    /// Whether any identifier has an entry of its own.
    pub(crate) fn goes_by_identifier(&self) -> bool {
        !self.identifiers().is_empty() || !self.followed.is_empty()
    }

    /// The identifiers that have an entry of their own.
    pub(crate) fn identifiers(&self) -> Vec<Identifier> {
        let mut all: Vec<Identifier> = self.regular.identifiers().cloned().collect();
        for marks in self.micro.values() {
            all.extend(marks.identifiers().cloned());
        }
        all.extend(self.options.identifiers().cloned());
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
        let still_listed = if identifier.is_none() && !self.whole_loaded { self.identifiers() } else { Vec::new() };
        let mark = last_run.map(Mark::at);
        for marks in self.micro.values_mut().chain([&mut self.regular]) {
            marks.set(identifier, mark);
            for listed in &still_listed {
                marks.set(Some(listed), mark);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_earliest_date_is_one_that_sql_server_takes() {
        assert_eq!(BEFORE_ALL_CHANGES.to_string(), "1753-01-02T00:00:00Z");
    }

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
