//! The jobs that have not ended, and which of them may run. A job claims all its datasets at once.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use crate::load::task::Task;
use crate::model::{Code, DatasetKey, Error, Job, JobId, Result};

#[derive(Clone, Copy, Default, PartialEq)]
pub(super) enum Phase {
    /// Jobs are accepted, and wait.
    #[default]
    NotStarted,
    Running,
    Stopping,
}

#[derive(Default)]
pub(super) struct Queue {
    pub waiting: Vec<Arc<Task>>,
    /// Those among them that wait for a retry. They keep no later job waiting.
    pub resting: BTreeSet<JobId>,
    pub running: BTreeMap<JobId, Arc<Task>>,
    /// Jobs whose end the catalog could not store yet, as on a full disk.
    pub unstored: BTreeMap<JobId, Job>,
    /// Why the start has not finished, if it has not. Until it has, no job is accepted or run.
    pub closed: Option<Error>,
    pub phase: Phase,
}

impl Queue {
    /// Those that run, then those that wait.
    pub(super) fn tasks(&self) -> impl Iterator<Item = &Arc<Task>> {
        self.running.values().chain(&self.waiting)
    }

    /// As it is now, which may be ahead of the catalog.
    pub(super) fn job(&self, id: JobId) -> Option<Job> {
        match self.tasks().find(|task| task.id == id) {
            Some(task) => Some(task.job()),
            None => self.unstored.get(&id).cloned(),
        }
    }

    /// A job that may write one of these datasets.
    pub(super) fn claimant(&self, datasets: &[DatasetKey]) -> Option<JobId> {
        let claims_one = |job: &mut Job| job.claims.iter().any(|claim| datasets.contains(claim));
        self.tasks().find(|task| task.with(claims_one)).map(|task| task.id)
    }

    /// A place behind every job here. A running job may still be stored as queued.
    pub(super) fn next_place(&self) -> i64 {
        self.tasks().map(|task| task.with(|job| job.queue_place)).max().map_or(0, |last| last + 1)
    }

    pub(super) fn check_open(&self) -> Result<()> {
        match &self.closed {
            Some(reason) => Err(reason.clone().coded(Code::StorageFailed)),
            None => Ok(()),
        }
    }

    /// Moves the jobs whose turn has come among the running ones, of which there are at most `slots`, and gives them.
    pub(super) fn take_due(&mut self, slots: usize) -> Vec<Arc<Task>> {
        if self.phase != Phase::Running || self.closed.is_some() {
            return Vec::new();
        }
        let mut claimed = BTreeSet::new();
        for task in self.running.values() {
            claimed.extend(task.with(|job| job.claims.clone()));
        }
        let mut due = Vec::new();
        for task in std::mem::take(&mut self.waiting) {
            if self.resting.contains(&task.id) {
                self.waiting.push(task);
                continue;
            }
            let claims = task.with(|job| job.claims.clone());
            let is_free = claims.iter().all(|dataset| !claimed.contains(dataset));
            // A job that must wait keeps later ones off its datasets too.
            claimed.extend(claims);
            if is_free && self.running.len() < slots {
                self.running.insert(task.id, task.clone());
                due.push(task);
            } else {
                self.waiting.push(task);
            }
        }
        due
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::load::events::Events;
    use crate::model::{JobRequest, Mode};

    #[test]
    fn a_job_waits_for_every_earlier_one_that_shares_a_dataset() {
        for (claims, slots, expected) in [
            (&["a", "b", "a"][..], 4, vec![0, 1]),
            (&["a", "ab", "b", "c"], 4, vec![0, 3]),
            (&["a", "b", "c"], 2, vec![0, 1]),
        ] {
            let mut queue = Queue { phase: Phase::Running, ..Queue::default() };
            for (id, datasets) in (0..).zip(claims) {
                let claims: Vec<DatasetKey> = datasets.chars().map(|key| key.to_string().parse().unwrap()).collect();
                let request = JobRequest::Rollback { dataset: claims[0].clone(), generation: None };
                let job = Job { id: JobId(id), ..Job::new(request, claims, Mode::Online, String::new()) };
                queue.waiting.push(Task::new(job, &Events::new()));
            }
            assert_eq!(queue.take_due(slots).iter().map(|task| task.id.0).collect::<Vec<_>>(), expected);
            assert!(queue.take_due(slots).is_empty());
        }
    }
}
