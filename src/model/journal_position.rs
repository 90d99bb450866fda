//! Which entries of a source's journal have been read.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::Time;

/// Positions that a journal has not shown yet, below one that it has.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Gap {
    pub first: i64,
    pub last: i64,
    pub noticed_at: Time,
}

impl Gap {
    /// Adds to `gaps` what is left of this one without the positions in `seen`, which is sorted.
    fn push_unseen_parts(self, seen: &[i64], gaps: &mut Vec<Self>) {
        let seen_below = seen.partition_point(|position| *position < self.first);
        let mut first = self.first;
        for &position in &seen[seen_below..] {
            if position > self.last {
                break;
            }
            if position > first {
                gaps.push(Self { first, last: position - 1, ..self });
            }
            first = position.saturating_add(1);
        }
        if first <= self.last {
            gaps.push(Self { first, ..self });
        }
    }
}

/// How far a journal has been read. An entry may commit after one with a higher position, so gaps are
/// looked at again until they expire.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct JournalPosition {
    pub highest: i64,
    pub gaps: Vec<Gap>,
    /// Entries below this had been purged when the journal was last read.
    pub lowest: i64,
}

impl JournalPosition {
    /// Whether an entry at this position has yet to be read.
    pub(crate) fn awaits(&self, position: i64) -> bool {
        if position > self.highest {
            return true;
        }
        let gaps_below = self.gaps.partition_point(|gap| gap.last < position);
        self.gaps.get(gaps_below).is_some_and(|gap| gap.first <= position)
    }

    /// Entries up to and including this one will not be looked for again.
    pub(crate) fn settled(&self) -> i64 {
        self.gaps.first().map_or(self.highest, |gap| gap.first - 1)
    }

    /// The position after also seeing `seen`, which is sorted.
    pub(crate) fn advanced(&self, seen: &[i64], now: Time, expiry: Duration) -> Self {
        let highest = match seen.last() {
            Some(last) => self.highest.max(*last),
            None => self.highest,
        };
        let mut gaps = Vec::new();
        for gap in &self.gaps {
            if gap.noticed_at >= now.minus(expiry) {
                gap.push_unseen_parts(seen, &mut gaps);
            }
        }
        let newly_passed = Gap { first: self.highest.saturating_add(1), last: highest, noticed_at: now };
        newly_passed.push_unseen_parts(seen, &mut gaps);
        Self { highest, gaps, lowest: self.lowest }
    }

    /// Whether a journal that now runs from `first` to `last` was emptied and numbered anew.
    pub(crate) fn has_restarted(&self, first: i64, last: i64) -> bool {
        last < self.highest || (first < self.lowest && !self.awaits(first))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_skipped_position_is_awaited_until_it_comes_or_expires() {
        let expiry = Duration::from_micros(100);
        let first = JournalPosition::default().advanced(&[1, 2, 5], Time(0), expiry);
        assert_eq!((1..=6).filter(|position| first.awaits(*position)).collect::<Vec<_>>(), [3, 4, 6]);
        let second = first.advanced(&[3], Time(50), expiry);
        assert_eq!((second.settled(), second.awaits(3), second.awaits(4)), (3, false, true));
        assert_eq!(second.advanced(&[], Time(101), expiry).settled(), 5);
    }
}
