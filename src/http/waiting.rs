//! Waits for a job on behalf of the request that started or named it.

use std::time::Duration;

use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use serde::Deserialize;
use tokio::sync::broadcast::error::RecvError;
use utoipa::IntoParams;

use super::job_access::redacted;
use super::{App, blocking, json};
use crate::live::Caller;
use crate::load::Event;
use crate::model::{Job, Result};

#[derive(Clone, Copy, Default, Deserialize, IntoParams)]
#[serde(default, deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub(super) struct Wait {
    /// Answer once the job has ended or is held.
    pub wait: Option<bool>,
    /// Seconds after which to answer anyway.
    pub timeout: Option<f64>,
}

impl Wait {
    pub(super) fn limit(self) -> Result<Duration> {
        const A_YEAR: f64 = 365.0 * 86_400.0;
        let seconds = self.timeout.unwrap_or(A_YEAR);
        let limit = Duration::try_from_secs_f64(seconds.min(A_YEAR)).ok().filter(|_| !seconds.is_nan());
        let limit = limit.ok_or_else(|| fault!(InvalidRequest, "`timeout` is a number of seconds, 0 or more"))?;
        Ok(if self.wait == Some(true) { limit } else { Duration::ZERO })
    }
}

impl App {
    /// The job once it has ended or is held, or as it is when time is up or the server stops.
    pub(super) async fn awaited(&self, job: Job, limit: Duration) -> Result<Job> {
        if limit.is_zero() {
            return Ok(job);
        }
        let scheduler = &self.service.scheduler;
        let mut events = self.service.events.subscribe();
        let deadline = tokio::time::Instant::now() + limit;
        loop {
            let (job, stopping) = blocking(|| scheduler.job(job.id).map(|job| (job, scheduler.is_stopping())))?;
            if !job.state.is_active() || stopping || tokio::time::Instant::now() >= deadline {
                return Ok(job);
            }
            while let Ok(event) = tokio::time::timeout_at(deadline, events.recv()).await {
                match event {
                    Ok(Event::Job(told)) if told.id == job.id && !told.state.is_active() => break,
                    Ok(Event::Stopping) | Err(RecvError::Lagged(_) | RecvError::Closed) => break,
                    Ok(_) => {}
                }
            }
        }
    }

    /// Starts something, and answers 202 with its job; or 200, if it was awaited and is no longer under way.
    pub(super) async fn accept(
        &self,
        caller: &Caller,
        wait: Wait,
        start: impl FnOnce() -> Result<Job>,
    ) -> Result<Response> {
        let limit = wait.limit()?;
        let job = redacted(caller, self.awaited(blocking(start)?, limit).await?);
        let status = if job.state.is_active() { StatusCode::ACCEPTED } else { StatusCode::OK };
        Ok((status, json(&job.view())).into_response())
    }
}
