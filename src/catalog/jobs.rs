//! The durable queue, and the history of jobs.

use std::time::Duration;

use super::Catalog;
use super::generations::Commit;
use super::job_rows::{add, get, last_id, save, use_ids};
use super::rows::records;
use crate::config::Config;
use crate::model::{DatasetKey, Job, JobId, JobState, Result, Time};

const IDEMPOTENCY: Duration = Duration::from_secs(24 * 3_600);

#[derive(Default)]
pub(crate) struct JobFilter<'a> {
    pub dataset: Option<&'a DatasetKey>,
    pub state: Option<JobState>,
    pub before: Option<JobId>,
    pub limit: Option<u32>,
}

impl Catalog {
    /// The caller adds one job at a time.
    pub(crate) fn next_job_id(&self, config: &Config) -> Result<JobId> {
        self.check_writable()?;
        let next = JobId(self.read(last_id)?.0 + 1);
        if next > self.state().highest_possible_job() {
            self.commit(&Commit::default(), config)?;
        }
        Ok(next)
    }

    /// Once this returns, the job survives a crash.
    pub(crate) fn add_job(&self, job: &Job, idempotency_key: Option<&str>) -> Result<()> {
        self.write(|catalog| add(catalog, job, idempotency_key))
    }

    /// Undoes [`Self::add_job`] for a job that was never acknowledged.
    pub(crate) fn withdraw_job(&self, id: JobId) -> Result<()> {
        self.write(|catalog| {
            catalog.execute("DELETE FROM jobs WHERE id = ?", [id.0])?;
            Ok(())
        })
    }

    pub(crate) fn use_job_ids(&self, last: JobId) -> Result<()> {
        self.write(|catalog| use_ids(catalog, last))
    }

    pub(crate) fn save_job(&self, job: &Job) -> Result<()> {
        self.write(|catalog| save(catalog, job))
    }

    pub(crate) fn job(&self, id: JobId) -> Result<Option<Job>> {
        self.read(|catalog| get(catalog, id))
    }

    /// The job that was accepted under this key within the last day.
    pub(crate) fn job_with_key(&self, idempotency_key: &str) -> Result<Option<Job>> {
        let sql = "SELECT record FROM jobs WHERE idempotency_key = ? AND submitted_at > ? ORDER BY id";
        self.read(|catalog| Ok(records(catalog, sql, (idempotency_key, Time::now().minus(IDEMPOTENCY).0))?.pop()))
    }

    /// Newest first.
    pub(crate) fn jobs(&self, filter: &JobFilter) -> Result<Vec<Job>> {
        let by_state = if filter.state.is_some() { "state = ?2" } else { "?2 IS NULL" };
        let sql = format!(
            "SELECT record FROM jobs WHERE {by_state} AND id < ?3
             AND (?1 IS NULL OR EXISTS (SELECT 1 FROM job_datasets WHERE dataset = ?1 AND job = id))
             ORDER BY id DESC LIMIT ?4"
        );
        let (before, limit) = (filter.before.map_or(i64::MAX, |id| id.0), filter.limit.map_or(-1, i64::from));
        self.read(|catalog| {
            records(
                catalog,
                &sql,
                (filter.dataset.map(DatasetKey::as_str), filter.state.map(JobState::name), before, limit),
            )
        })
    }

    pub(crate) fn jobs_in(&self, state: JobState) -> Result<Vec<Job>> {
        self.jobs(&JobFilter { state: Some(state), ..JobFilter::default() })
    }

    /// Takes the jobs of a dropped dataset off its list, so that it counts as new if it is defined again.
    pub(crate) fn forget_jobs_of(&self, dataset: &DatasetKey) -> Result<()> {
        self.write(|catalog| {
            catalog.execute("DELETE FROM job_datasets WHERE dataset = ?", [dataset.as_str()])?;
            Ok(())
        })
    }

    /// Forgets ended jobs beyond the newest `keep`, but not each dataset's latest, nor one whose key still counts
    /// or whose upload is kept.
    pub(crate) fn prune_jobs(&self, keep: usize) -> Result<()> {
        let sql = "DELETE FROM jobs
                   WHERE id <= (SELECT max(id) FROM jobs) - ? AND state IN ('succeeded', 'failed', 'cancelled')
                     AND (idempotency_key IS NULL OR submitted_at < ?) AND NOT keeps_upload
                     AND id NOT IN (SELECT max(job) FROM job_datasets GROUP BY dataset)";
        self.write(|catalog| {
            catalog.execute(sql, (i64::try_from(keep).unwrap_or(i64::MAX), Time::now().minus(IDEMPOTENCY).0))?;
            Ok(())
        })
    }
}
