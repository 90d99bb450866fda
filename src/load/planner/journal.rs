//! How far a change table can be trusted, and where its position goes.

use super::behaviour::JournalUse;
use super::source::SourcePlan;
use crate::config::Journal;
use crate::model::{JournalPosition, Time};

#[derive(Clone, Copy, Debug, PartialEq)]
pub(in crate::load) enum JournalOutcome {
    /// There is none, or the load reads every row anyway.
    Unused,
    /// The load reads the rows that its new entries name.
    Followed,
    /// Entries may have been missed, so the whole source is compared.
    Lost,
}

pub(in crate::load) struct JournalPlan {
    pub outcome: JournalOutcome,
    /// From which entries are read.
    pub position: JournalPosition,
    moves: bool,
    /// The lowest position that the journal still has.
    first: Option<i64>,
}

/// The position is the whole dataset's, so a load of a part, or from several snapshots, cannot move it.
fn moves_position(plan: &SourcePlan, is_resumed: bool) -> bool {
    !is_resumed && (plan.step.scopes.is_empty() || !plan.step.has_base)
}

impl JournalPlan {
    /// The dataset's journal, if this load has to read it.
    pub(in crate::load) fn journal_of(plan: &SourcePlan, is_resumed: bool) -> Option<&Journal> {
        let is_needed = match plan.step.behaviour.journal {
            JournalUse::Ignore => false,
            JournalUse::CatchUp => moves_position(plan, is_resumed),
            JournalUse::Follow => true,
        };
        plan.source.journal.as_ref().filter(|_| is_needed)
    }

    /// `span` has the journal's lowest and highest positions, and is empty if the journal is.
    pub(in crate::load) fn new(plan: &SourcePlan, is_resumed: bool, span: &[i64]) -> Self {
        let first = span.first().copied();
        let mut known = plan.state.last_runs.journal.clone().filter(|_| plan.step.has_base);
        if let (Some(position), [first, last]) = (&known, span)
            && position.has_restarted(*first, *last)
        {
            known = None;
        }
        let was_purged = |known: &JournalPosition| first.is_some_and(|first| first > known.highest.saturating_add(1));
        let outcome = if plan.step.behaviour.journal != JournalUse::Follow || !plan.step.has_base {
            JournalOutcome::Unused
        } else if known.as_ref().is_none_or(was_purged) {
            JournalOutcome::Lost
        } else {
            JournalOutcome::Followed
        };
        Self { outcome, position: known.unwrap_or_default(), moves: moves_position(plan, is_resumed), first }
    }

    /// Where the position is once the `entries`, which are sorted, have been read at `now`. `None` if it stays.
    pub(in crate::load) fn next_position(
        &self,
        entries: &[i64],
        now: Time,
        journal: &Journal,
    ) -> Option<JournalPosition> {
        if !self.moves {
            return None;
        }
        let new_entries: Vec<i64> = entries.iter().copied().filter(|entry| self.position.awaits(*entry)).collect();
        let next = self.position.advanced(&new_entries, now, journal.gap_expiry.0);
        let lowest = self.first.unwrap_or(i64::MAX).min(next.settled().saturating_add(1));
        Some(JournalPosition { lowest, ..next })
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::load::planner::examples::{TABLE, plan, second};

    #[test]
    fn a_journal_is_followed_only_while_no_entry_can_have_been_missed() {
        use JournalOutcome::*;
        let definition = format!("{TABLE}journal = {{table = 'j', position = 'n'}}");
        let (incremental, of_one) =
            (json!({"type": "incremental"}), json!({"type": "incremental", "identifiers": ["a"]}));
        for (load, known, span, outcome, next) in [
            (&incremental, Some(5), &[3, 7][..], Followed, Some(7)),
            (&incremental, Some(5), &[6, 7], Followed, Some(7)),
            (&incremental, Some(5), &[], Followed, Some(5)),
            (&incremental, Some(5), &[7, 7], Lost, Some(7)),
            (&incremental, Some(5), &[1, 2], Lost, Some(2)),
            (&incremental, None, &[1, 2], Lost, Some(2)),
            (&of_one, Some(5), &[3, 7], Followed, None),
            (&json!({}), Some(5), &[3, 7], Unused, Some(7)),
        ] {
            let mut plan = plan(&definition, load.clone(), &[("*", 1)]);
            plan.state.last_runs.journal =
                known.map(|highest| JournalPosition { highest, ..JournalPosition::default() });
            let journal = JournalPlan::journal_of(&plan, false).unwrap();
            let planned = JournalPlan::new(&plan, false, span);
            let entries: Vec<i64> = if let [first, last] = span { (*first..=*last).collect() } else { Vec::new() };
            let highest = planned.next_position(&entries, second(2), journal).map(|position| position.highest);
            assert_eq!((planned.outcome, highest), (outcome, next), "{load} {known:?} {span:?}");
        }
        assert!(JournalPlan::journal_of(&plan(&definition, json!({}), &[]), true).is_none());
    }
}
