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
    pub(crate) fn awaits(&self, position: i64) -> bool {
        let gap = self.gaps.get(self.gaps.partition_point(|gap| gap.last < position));
        position > self.highest || gap.is_some_and(|gap| gap.first <= position)
    }

    /// Entries up to and including this one will not be looked for again.
    pub(crate) fn settled(&self) -> i64 {
        self.gaps.first().map_or(self.highest, |gap| gap.first - 1)
    }

    /// The position after also seeing `seen`, which is sorted.
    pub(crate) fn advanced(&self, seen: &[i64], now: Time, expiry: Duration) -> Self {
        let highest = seen.last().map_or(self.highest, |last| self.highest.max(*last));
        let fresh = Gap { first: self.highest.saturating_add(1), last: highest, noticed_at: now };
        let mut gaps = Vec::new();
        for mut gap in self.gaps.iter().copied().filter(|gap| gap.noticed_at >= now.minus(expiry)).chain([fresh]) {
            let inside = &seen[seen.partition_point(|position| *position < gap.first)..];
            for position in inside.iter().take_while(|position| **position <= gap.last) {
                gaps.extend((*position > gap.first).then_some(Gap { last: position - 1, ..gap }));
                gap.first = position.saturating_add(1);
            }
            gaps.extend((gap.first <= gap.last).then_some(gap));
        }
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
