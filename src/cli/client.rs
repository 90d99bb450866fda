//! Calls the API: of the server that owns the home, or in this process when none is running.

use std::fmt::Display;
use std::fs::File;
use std::io::{Read, Write};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use axum::body::{Body, Bytes};
use axum::http::{Request, StatusCode, request};
use futures_util::StreamExt;
use serde_json::Value as Json;
use tokio::runtime::Runtime;
use tower::ServiceExt;

use super::arguments::Global;
use super::home::read_config;
use super::output::say;
use crate::config::{Settings, https_trust, proxy_for};
use crate::load::{Process, Service, owner_address};
use crate::model::{Code, Error, Result};

const NEEDS_TOKEN: &str = "the server needs a token; pass --token, or set the variable that `auth.admin_token` names";

pub(super) enum Payload {
    Empty,
    Json(String),
    File(File),
}

enum Transport {
    Remote { agent: ureq::Agent, url: String, token: Option<String> },
    InProcess { service: Arc<Service>, router: axum::Router, runtime: Runtime },
}

pub(super) struct Client {
    transport: Transport,
    pub prints_json: bool,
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
    let mut query = form_urlencoded::Serializer::new(String::new());
    for (name, value) in parameters {
        if let Some(value) = value {
            query.append_pair(name, value);
        }
    }
    format!("{path}?{}", query.finish())
}

impl Client {
    pub(super) fn connect(global: &Global) -> Result<Self> {
        let mut has_said_it_waits = false;
        loop {
            if let Some(client) = Self::to_server(global)? {
                return Ok(client);
            }
            match Service::open(read_config(&global.home)?, Process::Command) {
                Ok(service) => {
                    let router = crate::http::router(service.clone(), Process::Command);
                    let transport = Transport::InProcess { service, router, runtime: runtime()? };
                    return Ok(Self::new(transport, global));
                }
                // Another command is doing its own work, or a server is starting.
                Err(error) if error.code == Code::HomeInUse => {
                    if !has_said_it_waits {
                        eprintln!("Waiting for another Liveset process to finish with this home…");
                        has_said_it_waits = true;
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
        let is_own_server = global.url.is_none();
        let mut token = global.token.clone();
        // The home's token is only ever sent to the home's own server.
        if token.is_none() && is_own_server {
            token = Settings::own_token(&global.home);
        }
        let url = if url.contains("://") { url } else { format!("http://{url}") };
        let proxy = if is_own_server { None } else { proxy_for(&url) };
        let mut agent_config = ureq::Agent::config_builder()
            .http_status_as_error(false)
            .max_redirects(0)
            .timeout_connect(Some(Duration::from_secs(10)))
            .proxy(proxy);
        if is_own_server {
            // Its address came from the home's own lock and is on this machine. Its certificate names another.
            agent_config = agent_config.tls_config(ureq::tls::TlsConfig::builder().disable_verification(true).build());
        } else if url.starts_with("https:") {
            agent_config = agent_config.tls_config(https_trust(None)?);
        }
        let agent = agent_config.build().new_agent();
        let url = url.trim_end_matches('/').to_owned();
        Ok(Some(Self::new(Transport::Remote { agent, url, token }, global)))
    }

    fn new(transport: Transport, global: &Global) -> Self {
        Self { transport, prints_json: global.json, interrupted: Arc::default() }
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
        match &self.transport {
            Transport::Remote { agent, url, token } => {
                let mut request = request.uri(format!("{url}/api/v1{path}"));
                if let Some(token) = token {
                    request = request.header("authorization", format!("Bearer {token}"));
                }
                let mut answered = call_server(agent, url, request, payload, out);
                if let Err(error) = &mut answered
                    && error.code == Code::Unauthorized
                    && token.is_none()
                {
                    error.message = NEEDS_TOKEN.to_owned();
                }
                answered
            }
            Transport::InProcess { router, runtime, .. } => {
                let request = request.uri(format!("/api/v1{path}"));
                runtime.block_on(call_router(router, request, payload, out))
            }
        }
    }

    pub(super) fn call_for_json(&self, request: request::Builder, path: &str, payload: Payload) -> Result<Json> {
        let mut body = Vec::new();
        self.call(request, path, payload, &mut body)?;
        serde_json::from_slice(&body).map_err(|cause| fault!(Internal, "the answer is not JSON: {cause}"))
    }

    pub(super) fn get(&self, path: &str) -> Result<Json> {
        self.call_for_json(Request::get("/"), path, Payload::Empty)
    }

    pub(super) fn send(&self, method: &str, path: &str, body: &impl ToString) -> Result<Json> {
        let request = Request::builder().method(method).header("content-type", "application/json");
        self.call_for_json(request, path, Payload::Json(body.to_string()))
    }

    /// Prints the answer itself under `--json`, and otherwise the text for people.
    pub(super) fn show(&self, answer: &Json, for_people: impl FnOnce() -> String) {
        say(if self.prints_json { answer.to_string() } else { for_people() });
    }
}

impl Drop for Client {
    fn drop(&mut self) {
        if let Transport::InProcess { service, .. } = &self.transport {
            service.scheduler.stop();
        }
    }
}

fn call_server(
    agent: &ureq::Agent,
    url: &str,
    request: request::Builder,
    payload: Payload,
    out: &mut dyn Write,
) -> Result<()> {
    let failed = |cause: &dyn Display| fault!(ShuttingDown, "{url}: {cause}");
    let sent = match payload {
        Payload::Empty => agent.run(request.body(()).map_err(|cause| failed(&cause))?),
        Payload::Json(text) => agent.run(request.body(text).map_err(|cause| failed(&cause))?),
        Payload::File(file) => {
            // With this header, a refusal arrives before the file is sent.
            let request = request.header("expect", "100-continue");
            agent.run(request.body(file).map_err(|cause| failed(&cause))?)
        }
    };
    let response = sent.map_err(|cause| failed(&cause))?;
    let status = response.status();
    let mut body = response.into_body().into_reader();
    if !status.is_success() {
        let mut error_body = Vec::new();
        body.read_to_end(&mut error_body).map_err(|cause| failed(&cause))?;
        return Err(answered_error(status, &error_body));
    }
    std::io::copy(&mut body, out).map_err(|cause| failed(&cause))?;
    Ok(())
}

async fn call_router(
    router: &axum::Router,
    request: request::Builder,
    payload: Payload,
    out: &mut dyn Write,
) -> Result<()> {
    let failed = |cause: &dyn Display| fault!(StorageFailed, "{cause}");
    let request = request.body(Body::from(payload)).map_err(|cause| failed(&cause))?;
    let Ok(response) = router.clone().oneshot(request).await;
    let status = response.status();
    let body = response.into_body();
    if !status.is_success() {
        let error_body = axum::body::to_bytes(body, usize::MAX).await.map_err(|cause| failed(&cause))?;
        return Err(answered_error(status, &error_body));
    }
    let mut chunks = body.into_data_stream();
    while let Some(chunk) = chunks.next().await {
        let chunk = chunk.map_err(|cause| failed(&cause))?;
        out.write_all(&chunk).map_err(|cause| failed(&cause))?;
    }
    Ok(())
}

/// The error in the body of an answer. A proxy's answer may have none.
fn answered_error(status: StatusCode, body: &[u8]) -> Error {
    if let Ok(mut answer) = serde_json::from_slice::<Json>(body)
        && let Some(member) = answer.get_mut("error")
        && let Ok(error) = serde_json::from_value(member.take())
    {
        return error;
    }
    fault!(Internal, "the server answered {status}")
}

impl From<Payload> for Body {
    fn from(payload: Payload) -> Self {
        match payload {
            Payload::Empty => Self::empty(),
            Payload::Json(text) => text.into(),
            Payload::File(mut file) => {
                let chunks = std::iter::from_fn(move || read_chunk(&mut file).transpose());
                Self::from_stream(futures_util::stream::iter(chunks))
            }
        }
    }
}

/// The next mebibyte of the file, or `None` at its end.
fn read_chunk(file: &mut File) -> std::io::Result<Option<Bytes>> {
    let mut chunk = Vec::new();
    file.take(1 << 20).read_to_end(&mut chunk)?;
    if chunk.is_empty() { Ok(None) } else { Ok(Some(Bytes::from(chunk))) }
}
