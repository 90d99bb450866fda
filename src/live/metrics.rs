//! What Prometheus is told.

use std::sync::atomic::AtomicU64;

use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::metrics::histogram::{Histogram, exponential_buckets};
use prometheus_client::registry::Registry;

use super::Live;
use crate::catalog::Status;
use crate::model::{Job, Result, Time, time};

type Labels = Vec<(&'static str, String)>;

pub(crate) struct Metrics {
    pub(super) query_seconds: Histogram,
    pub(super) cache_hits: Counter,
    pub(super) cache_misses: Counter,
    pub(super) column_cache_bytes: Gauge,
    jobs: Family<Labels, Counter>,
    rows_read: Family<Labels, Counter>,
    job_seconds: Histogram,
}

impl Default for Metrics {
    fn default() -> Self {
        let (cache_hits, cache_misses, column_cache_bytes, jobs, rows_read) = Default::default();
        let [query_seconds, job_seconds] =
            [0.000_1, 0.01].map(|first| Histogram::new(exponential_buckets(first, 2.5, 15)));
        Self { query_seconds, cache_hits, cache_misses, column_cache_bytes, jobs, rows_read, job_seconds }
    }
}

impl Metrics {
    pub(crate) fn job_ended(&self, job: &Job) {
        for load in &job.loads {
            let dataset = ("dataset", load.dataset.to_string());
            self.rows_read.get_or_create(&vec![dataset.clone()]).inc_by(load.rows.read);
            self.jobs
                .get_or_create(&vec![dataset, ("type", load.kind.clone()), ("state", job.state.name().to_owned())])
                .inc();
        }
        job.started_at.iter().for_each(|started| self.job_seconds.observe(seconds_since(*started)));
    }
}

fn seconds_since(then: Time) -> f64 {
    (Time::now().0 - then.0) as f64 / time::SECOND as f64
}

impl Live {
    /// In the OpenMetrics text format. `waiting` counts the jobs in each state that has not ended.
    pub(crate) fn exposition(&self, waiting: &[(&str, usize)]) -> Result<String> {
        let [rows, bytes, age, since_run, pending] =
            std::array::from_fn(|_| Family::<Labels, Gauge<f64, AtomicU64>>::default());
        for record in self.catalog.state().generations().filter(|record| record.status == Status::Live) {
            let labels = vec![("dataset", record.name.dataset.to_string())];
            let last_run = record.last_runs.mark(None, None).map(|mark| mark.at);
            let values = [
                Some(record.rows as f64),
                Some(record.bytes as f64),
                record.swapped_at.map(seconds_since),
                last_run.map(seconds_since),
            ];
            for (family, value) in [&rows, &bytes, &age, &since_run].into_iter().zip(values) {
                value.map(|value| family.get_or_create(&labels).set(value));
            }
        }
        for (state, count) in waiting {
            pending.get_or_create(&vec![("state", (*state).to_owned())]).set(*count as f64);
        }
        let (own, mut registry) = (&self.metrics, Registry::with_prefix("liveset"));
        registry.register("query_duration_seconds", "Time to answer a query", own.query_seconds.clone());
        registry.register("cache_hits", "Queries answered from the result cache", own.cache_hits.clone());
        registry.register("cache_misses", "Queries that were computed", own.cache_misses.clone());
        registry.register("column_cache_bytes", "Memory that decoded columns take", own.column_cache_bytes.clone());
        registry.register("jobs", "Jobs that ended or were held", own.jobs.clone());
        registry.register("jobs_pending", "Jobs that are queued, running or held", pending);
        registry.register("job_duration_seconds", "Time from a job's start to its end", own.job_seconds.clone());
        registry.register("rows_read", "Rows read from sources", own.rows_read.clone());
        registry.register("dataset_rows", "Rows served", rows);
        registry.register("dataset_bytes", "Size of the live generation", bytes);
        registry.register("dataset_age_seconds", "Time since the last swap", age);
        registry.register("dataset_last_run_age_seconds", "Time since the last run", since_run);
        let mut text = String::new();
        prometheus_client::encoding::text::encode(&mut text, &registry).map_err(|cause| fault!(Internal, "{cause}"))?;
        Ok(text)
    }
}
