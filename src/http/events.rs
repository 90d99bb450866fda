//! Server-sent events: jobs for those who operate their datasets, and progress and swaps for whoever may read the dataset.

use std::convert::Infallible;

use axum::http::HeaderMap;
use axum::response::sse::{self, KeepAlive, Sse};
use axum::response::{IntoResponse, Response};
use futures_util::{StreamExt, stream};
use serde_json::json;

use super::State;
use super::access::identify;
use super::job_access::{may_see, redacted};
use crate::config::Config;
use crate::live::Caller;
use crate::load::Event;
use crate::model::{GenerationName, Job, Result};

fn visible(event: &Event, caller: &Caller, config: &Config) -> Vec<sse::Event> {
    let named = |name: &str, data: String| sse::Event::default().event(name).data(data);
    let may_read = |dataset: &str| caller.row_filter(dataset).is_ok();
    match event {
        Event::Job(job) => {
            let mut events = Vec::new();
            if may_see(caller, job) {
                events.push(named("job", json!(redacted(caller, Job::clone(job)).view()).to_string()));
            }
            for dataset in job.loads.iter().map(|load| &load.dataset).filter(|dataset| may_read(dataset.as_str())) {
                let data = json!({"dataset": dataset, "state": job.state, "progress": job.progress});
                events.push(named("progress", data.to_string()));
            }
            events
        }
        Event::Swap { generation } if may_read(generation.dataset.as_str()) => {
            vec![named("swap", json!({"dataset": generation.dataset, "generation": generation}).to_string())]
        }
        Event::Condition { dataset } if may_read(dataset.as_str()) => {
            vec![named("condition", json!({"dataset": dataset}).to_string())]
        }
        Event::Swap { generation: GenerationName { dataset, .. } } | Event::Condition { dataset } => {
            // A lookup or a grant's filter may read a dataset that the caller may not, so its name is left out.
            let affected = config.connected_to(dataset).into_iter().filter(|other| may_read(other.as_str()));
            affected.map(|other| named("related", json!({"dataset": other}).to_string())).collect()
        }
        Event::Config => vec![named("config", "{}".to_owned())],
        Event::Stopping => Vec::new(),
    }
}

/// Follow jobs and swaps: the events `job` (for admins), `progress`, `swap`, `condition` (damaged or mended), `config`,
/// and `related`, for a change in a dataset that the caller may not read but that one of theirs may depend on. An
/// event's `id` is a publication that shows it.
#[utoipa::path(get, path = "/events", operation_id = "events", responses((status = 200, body = String, content_type = "text/event-stream")))]
pub(super) async fn stream(app: State, headers: HeaderMap) -> Result<Response> {
    let pass = app.event_streams.enter(stream_limit(), "event streams (half of the limit on open files)")?;
    let events = stream::unfold((app.service.events.subscribe(), app, headers), async |(mut events, app, headers)| {
        // A client that has fallen behind may have missed a swap, so it is made to connect again.
        let event = events.recv().await.ok().filter(|event| !matches!(event, Event::Stopping))?;
        // A token may expire, or a role change, while its stream is open.
        let config = app.service.live.config();
        let caller = identify(&app.sign_on, &config, &headers).ok()?.caller;
        let publication = app.service.live.catalog.state().number().to_string();
        let told: Vec<_> = visible(&event, &caller, &config).into_iter().map(|told| told.id(&publication)).collect();
        Some((stream::iter(told), (events, app, headers)))
    });
    let events = stream::iter([sse::Event::default().comment("connected")]).chain(events.flatten());
    let events = events.map(move |event| {
        // The stream owns its pass, so that the place is free once the client has gone.
        let _held = &pass;
        Ok::<_, Infallible>(event)
    });
    Ok(([("x-accel-buffering", "no")], Sse::new(events).keep_alive(KeepAlive::default())).into_response())
}

/// Each stream holds a socket for as long as a page is open. The other half is for segments, loads and queries.
fn stream_limit() -> usize {
    match rustix::process::getrlimit(rustix::process::Resource::Nofile).current {
        Some(open_files) => usize::try_from(open_files / 2).unwrap_or(usize::MAX),
        None => usize::MAX,
    }
}
