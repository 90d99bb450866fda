//! What each type of load means. No other code of the planner, the executor or the merge asks for a load's type.

use crate::config::Definition;
use crate::model::{LoadType, PushOperation, Step};

/// What the rows that are read do to the dataset.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(in crate::load) enum Effect {
    /// They replace all that the load covers.
    Replace,
    /// They are added, or take the place of the rows with their keys.
    Merge,
    /// Only their keys are read, to find the rows that the source no longer has.
    CompareKeys,
}

/// The date from which changes are read.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(in crate::load) enum Since {
    Beginning,
    LastRun,
    /// The request's `since`.
    Requested,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(in crate::load) enum LastRunEffect {
    Move,
    Stay,
    /// The rows are no longer the source's, so the next incremental load must read them all.
    Clear,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(in crate::load) enum JournalUse {
    Ignore,
    /// The load reads every row anyway, and only moves the position.
    CatchUp,
    /// The load reads the rows that new entries name.
    Follow,
}

/// What a change to a tracked attribute of a dimension does.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(in crate::load) enum Versions {
    Open,
    /// The current version is rewritten, and closed ones keep their tracked values.
    Rewrite,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(in crate::load) struct Behaviour {
    pub effect: Effect,
    pub since: Since,
    /// Whether it goes through the identifiers one by one even if it names none.
    pub by_identifier: bool,
    pub runs_delete_rules: bool,
    /// Whether it removes the rows that the source no longer has.
    pub compares_keys: bool,
    pub last_runs: LastRunEffect,
    pub journal: JournalUse,
    pub versions: Versions,
}

const FULL: Behaviour = Behaviour {
    effect: Effect::Replace,
    since: Since::Beginning,
    by_identifier: false,
    runs_delete_rules: true,
    compares_keys: true,
    last_runs: LastRunEffect::Move,
    journal: JournalUse::CatchUp,
    versions: Versions::Open,
};

/// Rows that say nothing of how far the source has been read.
const PATCH: Behaviour = Behaviour {
    effect: Effect::Merge,
    runs_delete_rules: false,
    compares_keys: false,
    last_runs: LastRunEffect::Stay,
    journal: JournalUse::Ignore,
    ..FULL
};

impl Behaviour {
    pub(super) fn of(step: &Step, definition: &Definition) -> Self {
        if let Some(upload) = &step.upload {
            return match upload.operation {
                PushOperation::Replace => Self { last_runs: LastRunEffect::Clear, journal: JournalUse::Ignore, ..FULL },
                PushOperation::Upsert | PushOperation::Update | PushOperation::Delete => PATCH,
            };
        }
        match step.load.kind {
            LoadType::Full => FULL,
            LoadType::Sequential => Self { by_identifier: true, ..FULL },
            LoadType::Incremental => Self {
                effect: Effect::Merge,
                since: Since::LastRun,
                compares_keys: step.load.detect.unwrap_or(definition.deletes.detect),
                journal: JournalUse::Follow,
                ..FULL
            },
            LoadType::Historical => Self { since: Since::Requested, versions: Versions::Rewrite, ..PATCH },
            LoadType::Deletes => Self { effect: Effect::CompareKeys, compares_keys: true, ..PATCH },
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::super::examples::{TABLE, plan};
    use super::*;

    #[test]
    fn a_request_is_validated_as_replacing_rows_exactly_if_its_load_replaces_them() {
        for kind in LoadType::ALL {
            assert_eq!(plan(TABLE, json!({"type": kind.name()}), &[]).step.replaces(), kind.replaces(), "{kind:?}");
        }
    }
}
