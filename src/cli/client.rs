//! Calls the API: of the server that owns the home, or in this process when none is running.

use std::fs::File;
use std::io::{Read, Write};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use axum::body::{Body, Bytes};
use axum::http::{Request, request};
use futures_util::StreamExt;
use serde_json::Value as Json;
use tokio::runtime::Runtime;
use tower::ServiceExt;

use super::arguments::Global;
use super::output::say;
use crate::config::Settings;
use crate::load::{Process, Service, owner_address};
use crate::model::{Code, Error, Result};

pub(super) enum Payload {
    Json(String),
    File(File),
}

enum Transport {
    Remote { agent: ureq::Agent, url: String, token: Option<String> },
    InProcess { service: Arc<Service>, router: axum::Router, runtime: Runtime },
}

pub(super) struct Client {
    transport: Transport,
    pub json: bool,
    /// Whether Ctrl-C was pressed while this process was doing the work itself.
    pub interrupted: Arc<AtomicBool>,
}

pub(super) fn runtime() -> Result<Runtime> {
    tokio::runtime::Builder::new_multi_thread()
        .enable_all()
        .max_blocking_threads(4_096)
        .build()
        .map_err(|cause| fault!(Internal, "{cause}"))
}

/// `path?a=1&b=2`, without the parameters that have no value.
pub(super) fn with_parameters(path: &str, parameters: &[(&str, Option<String>)]) -> String {
    let given = parameters.iter().filter_map(|(name, value)| Some((name, value.as_ref()?)));
    format!("{path}?{}", form_urlencoded::Serializer::new(String::new()).extend_pairs(given).finish())
}

impl Client {
    pub(super) fn connect(global: &Global) -> Result<Self> {
        let mut said = false;
        loop {
            if let Some(client) = Self::to_server(global)? {
                return Ok(client);
            }
            match Service::open(super::read_config(&global.home)?, Process::Command) {
                Ok(service) => {
                    return Ok(Self::new(
                        Transport::InProcess {
                            router: crate::http::router(service.clone(), true),
                            service,
                            runtime: runtime()?,
                        },
                        global,
                    ));
                }
                // Another command is doing its own work, or a server is starting.
                Err(error) if error.code == Code::HomeInUse => {
                    if !std::mem::replace(&mut said, true) {
                        eprintln!("Waiting for another Liveset process to finish with this home…");
                    }
                    std::thread::sleep(Duration::from_millis(100));
                }
                Err(error) => return Err(error),
            }
        }
    }

    /// A client of the server named by `--url`, or of the one that owns the home.
    pub(super) fn to_server(global: &Global) -> Result<Option<Self>> {
        let Some(url) = global.url.clone().or_else(|| owner_address(&global.home)) else { return Ok(None) };
        // The home's token is only ever sent to the home's own server.
        let token = global.token.clone().or_else(|| Settings::own_token(&global.home).filter(|_| global.url.is_none()));
        let url = if url.contains("://") { url } else { format!("http://{url}") };
        let mut agent = ureq::Agent::config_builder()
            .http_status_as_error(false)
            .max_redirects(0)
            .timeout_connect(Some(Duration::from_secs(10)));
        agent = agent.proxy(if global.url.is_some() { crate::config::proxy_for(&url) } else { None });
        if url.starts_with("https:") {
            agent = agent.tls_config(crate::config::https_trust(None)?);
        }
        Ok(Some(Self::new(
            Transport::Remote { agent: agent.build().new_agent(), url: url.trim_end_matches('/').to_owned(), token },
            global,
        )))
    }

    fn new(transport: Transport, global: &Global) -> Self {
        Self { transport, json: global.json, interrupted: Arc::default() }
    }

    pub(super) fn is_in_process(&self) -> bool {
        matches!(self.transport, Transport::InProcess { .. })
    }

    /// With no server, runs the queue in this process: earlier jobs first.
    pub(super) fn run_jobs(&self) {
        if let Transport::InProcess { service, runtime, .. } = &self.transport {
            let interrupted = self.interrupted.clone();
            runtime.spawn(async move { interrupted.store(tokio::signal::ctrl_c().await.is_ok(), Ordering::Relaxed) });
            service.scheduler.start();
        }
    }

    /// Copies the answer to `out`, or gives the error that it holds.
    pub(super) fn call(
        &self,
        request: request::Builder,
        path: &str,
        payload: Payload,
        out: &mut dyn Write,
    ) -> Result<()> {
        let mut failure = Vec::new();
        let status = match &self.transport {
            Transport::Remote { agent, url, token } => {
                let failed = |cause: &dyn std::fmt::Display| fault!(ShuttingDown, "{url}: {cause}");
                let request = token.iter().fold(request.uri(format!("{url}/api/v1{path}")), |request, token| {
                    request.header("authorization", format!("Bearer {token}"))
                });
                let response = match payload {
                    Payload::Json(text) if text.is_empty() => request.body(()).map(|request| agent.run(request)),
                    Payload::Json(text) => request.body(text).map(|request| agent.run(request)),
                    // So that a refusal arrives before the file is sent.
                    Payload::File(file) => {
                        request.header("expect", "100-continue").body(file).map(|request| agent.run(request))
                    }
                };
                let response = response.map_err(|cause| failed(&cause))?.map_err(|cause| failed(&cause))?;
                let status = response.status();
                std::io::copy(
                    &mut response.into_body().into_reader(),
                    if status.is_success() { out } else { &mut failure },
                )
                .map_err(|cause| failed(&cause))?;
                status
            }
            Transport::InProcess { router, runtime, .. } => runtime.block_on(async {
                let failed = |cause: &dyn std::fmt::Display| fault!(StorageFailed, "{cause}");
                let request: Request<Body> =
                    request.uri(format!("/api/v1{path}")).body(payload.into()).map_err(|cause| failed(&cause))?;
                let Ok(response) = router.clone().oneshot(request).await;
                let (status, mut chunks) = (response.status(), response.into_body().into_data_stream());
                let out = if status.is_success() { out } else { &mut failure };
                while let Some(chunk) = chunks.next().await {
                    out.write_all(&chunk.map_err(|cause| failed(&cause))?).map_err(|cause| failed(&cause))?;
                }
                Ok::<_, Error>(status)
            })?,
        };
        if status.is_success() {
            return Ok(());
        }
        let error = serde_json::from_slice::<Json>(&failure)
            .ok()
            .and_then(|mut body| serde_json::from_value(body.get_mut("error")?.take()).ok());
        Err(error.unwrap_or_else(|| fault!(Internal, "the server answered {status}")))
    }

    pub(super) fn json(&self, request: request::Builder, path: &str, payload: Payload) -> Result<Json> {
        let mut body = Vec::new();
        self.call(request, path, payload, &mut body)?;
        serde_json::from_slice(&body).map_err(|cause| fault!(Internal, "the answer is not JSON: {cause}"))
    }

    pub(super) fn get(&self, path: &str) -> Result<Json> {
        self.json(Request::get("/"), path, Payload::Json(String::new()))
    }

    pub(super) fn send(&self, method: &str, path: &str, body: &impl ToString) -> Result<Json> {
        self.json(
            Request::builder().method(method).header("content-type", "application/json"),
            path,
            Payload::Json(body.to_string()),
        )
    }

    /// Prints the answer itself under `--json`, and otherwise the text for people.
    pub(super) fn show(&self, answer: &Json, for_people: impl FnOnce() -> String) {
        say(if self.json { answer.to_string() } else { for_people() });
    }
}

impl Drop for Client {
    fn drop(&mut self) {
        if let Transport::InProcess { service, .. } = &self.transport {
            service.scheduler.stop();
        }
    }
}

impl From<Payload> for Body {
    fn from(payload: Payload) -> Self {
        match payload {
            Payload::Json(text) => text.into(),
            Payload::File(mut file) => Self::from_stream(futures_util::stream::iter(std::iter::from_fn(move || {
                let mut chunk = Vec::new();
                Read::by_ref(&mut file)
                    .take(1 << 20)
                    .read_to_end(&mut chunk)
                    .map(|bytes| (bytes > 0).then(|| Bytes::from(chunk)))
                    .transpose()
            }))),
        }
    }
}
