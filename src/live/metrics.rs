//! What is counted and timed for Prometheus.

use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::metrics::histogram::{Histogram, exponential_buckets};

use crate::model::{Job, Time, time};

pub(super) type Labels = Vec<(&'static str, String)>;

pub(crate) struct Metrics {
    pub(super) query_seconds: Histogram,
    pub(super) cache_hits: Counter,
    pub(super) cache_misses: Counter,
    pub(super) column_cache_bytes: Gauge,
    pub(super) memory_pool_used_bytes: Gauge,
    pub(super) jobs: Family<Labels, Counter>,
    pub(super) rows_read: Family<Labels, Counter>,
    pub(super) job_seconds: Histogram,
}

impl Default for Metrics {
    fn default() -> Self {
        Self {
            query_seconds: Histogram::new(exponential_buckets(0.000_1, 2.5, 15)),
            cache_hits: Counter::default(),
            cache_misses: Counter::default(),
            column_cache_bytes: Gauge::default(),
            memory_pool_used_bytes: Gauge::default(),
            jobs: Family::default(),
            rows_read: Family::default(),
            job_seconds: Histogram::new(exponential_buckets(0.01, 2.5, 15)),
        }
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
        if let Some(started_at) = job.started_at {
            self.job_seconds.observe(seconds_since(started_at));
        }
    }
}

pub(super) fn seconds_since(then: Time) -> f64 {
    (Time::now().0 - then.0) as f64 / time::SECOND as f64
}
