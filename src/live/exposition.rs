//! Writes the metrics for Prometheus.

use std::sync::atomic::AtomicU64;

use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::{ConstGauge, Gauge};
use prometheus_client::registry::Registry;

use super::Live;
use super::metrics::{Labels, seconds_since};
use crate::catalog::Status;
use crate::model::{Result, SourceStates};

type Gauges = Family<Labels, Gauge<f64, AtomicU64>>;

/// One series for the dataset, which is as old as its oldest source. Each named source and each micro plan has one more.
fn set_last_run_ages(ages: &Gauges, dataset: &Labels, sources: &SourceStates) {
    let mut oldest = None;
    for source in &sources.0 {
        let mut labels = dataset.clone();
        if let Some(name) = &source.name {
            labels.push(("source", name.clone()));
        }
        if let Some(at) = source.last_runs.oldest(None) {
            ages.get_or_create(&labels).set(seconds_since(at));
            oldest = Some(at.min(oldest.unwrap_or(at)));
        }
        for plan in source.last_runs.micro.keys() {
            if let Some(at) = source.last_runs.oldest(Some(plan)) {
                ages.get_or_create(&[&labels[..], &[("plan", plan.clone())]].concat()).set(seconds_since(at));
            }
        }
    }
    if let Some(at) = oldest {
        ages.get_or_create(dataset).set(seconds_since(at));
    }
}

impl Live {
    /// In the OpenMetrics text format. `waiting` counts the jobs in each state that has not ended.
    pub(crate) fn exposition(&self, waiting: &[(&str, usize)], leads: bool, lag_seconds: f64) -> Result<String> {
        let rows = Gauges::default();
        let bytes = Gauges::default();
        let age = Gauges::default();
        let last_run_age = Gauges::default();
        for record in self.catalog.state().generations().filter(|record| record.status == Status::Live) {
            let labels = vec![("dataset", record.name.dataset.to_string())];
            rows.get_or_create(&labels).set(record.rows as f64);
            bytes.get_or_create(&labels).set(record.bytes as f64);
            if let Some(swapped_at) = record.swapped_at {
                age.get_or_create(&labels).set(seconds_since(swapped_at));
            }
            set_last_run_ages(&last_run_age, &labels, &record.sources);
        }
        let pending = Gauges::default();
        for (state, count) in waiting {
            pending.get_or_create(&vec![("state", (*state).to_owned())]).set(*count as f64);
        }

        let metrics = &self.metrics;
        let mut registry = Registry::with_prefix("liveset");
        registry.register("query_duration_seconds", "Time to answer a query", metrics.query_seconds.clone());
        registry.register("cache_hits", "Queries answered from the result cache", metrics.cache_hits.clone());
        registry.register("cache_misses", "Queries that were computed", metrics.cache_misses.clone());
        registry.register("column_cache_bytes", "Memory that decoded columns take", metrics.column_cache_bytes.clone());
        let help = "Memory that decoded columns, queries and loads hold of the budget";
        registry.register("memory_pool_used_bytes", help, metrics.memory_pool_used_bytes.clone());
        registry.register("jobs", "Jobs that ended or were held", metrics.jobs.clone());
        registry.register("jobs_pending", "Jobs that are queued, running or held", pending);
        registry.register("job_duration_seconds", "Time from a job's start to its end", metrics.job_seconds.clone());
        registry.register("rows_read", "Rows read from sources", metrics.rows_read.clone());
        registry.register("dataset_rows", "Rows served", rows);
        registry.register("dataset_bytes", "Size of the live generation", bytes);
        registry.register("dataset_age_seconds", "Time since the last swap", age);
        registry.register("dataset_last_run_age_seconds", "Time since the last run", last_run_age);
        registry.register("leader", "1 on the leader, and 0 on any other node", ConstGauge::new(i64::from(leads)));
        registry.register(
            "publication",
            "The publication that is served",
            ConstGauge::new(self.catalog.state().number()),
        );
        registry.register(
            "lag_seconds",
            "Time since the node last knew that it had the newest",
            ConstGauge::new(lag_seconds),
        );
        let mut text = String::new();
        prometheus_client::encoding::text::encode(&mut text, &registry).map_err(|cause| fault!(Internal, "{cause}"))?;
        Ok(text)
    }
}
