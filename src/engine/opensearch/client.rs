//! Requests to one cluster, tried again on another node when a node fails.

use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Duration, Instant};

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde_json::Value as Json;

use super::answers::items;
use crate::config::{EngineSettings, https_trust};
use crate::model::{Cancel, Code, Error, Result, query_timeout};

/// How long a query goes on trying. A cluster takes about a second to notice that a node has died.
const QUERY_RETRIES: Duration = Duration::from_secs(5);

/// When a request gives up.
pub(super) struct Wait {
    retry_until: Instant,
    deadline: Instant,
    is_query: bool,
    cancel: Cancel,
}

impl Wait {
    pub(super) fn for_query(deadline: Instant) -> Self {
        let retry_until = deadline.min(Instant::now() + QUERY_RETRIES);
        Self { retry_until, deadline, is_query: true, cancel: Cancel::default() }
    }

    pub(super) fn at_most(span: Duration, cancel: Cancel) -> Self {
        let deadline = Instant::now() + span;
        Self { retry_until: deadline, deadline, is_query: false, cancel }
    }

    /// Sleeps before another attempt, longer each time. False once it is too late for one.
    pub(super) fn pause(&self, attempt: u32) -> Result<bool> {
        std::thread::sleep(Duration::from_millis(10 << attempt.min(7)));
        self.cancel.check()?;
        Ok(Instant::now() < self.retry_until)
    }
}

pub(super) struct Reply<'a> {
    engine: &'a str,
    pub status: u16,
    pub body: Json,
}

impl Reply<'_> {
    pub(super) fn ok(self) -> Result<Json> {
        if self.status < 300 { Ok(self.body) } else { Err(self.error()) }
    }

    pub(super) fn is_error(&self, kind: &str) -> bool {
        self.body["error"]["type"] == kind
    }

    fn error(&self) -> Error {
        let cause = items(&self.body["error"]["root_cause"]).first().unwrap_or(&self.body["error"]);
        let reason = match self.status {
            // A cluster whose disk is full blocks writes with 403 too.
            401 | 403 if !cause["type"].as_str().is_some_and(|kind| kind.contains("block")) => {
                "it refused the username and password, or their rights"
            }
            ..300 => "only some of its shards answered",
            _ => cause["reason"].as_str().unwrap_or("it gave no reason"),
        };
        fault!(EngineUnavailable, "engine {} answered {}: {reason}", self.engine, self.status)
    }

    /// A part of an answer counts as no answer.
    fn is_worth_repeating(&self) -> bool {
        let partial = self.body["timed_out"] == true || self.body["_shards"]["failed"].as_u64().is_some_and(|n| n > 0);
        partial || self.status == 429 || self.status >= 500
    }
}

pub(super) struct Client {
    name: String,
    pub settings: EngineSettings,
    agent: ureq::Agent,
    authorization: Option<String>,
    /// The node that answered last.
    node: AtomicUsize,
    /// Each query in flight holds a clone.
    queries: Arc<()>,
    most_queries: usize,
}

impl Client {
    pub(super) fn new(name: &str, settings: &EngineSettings, home: &Path, most_queries: usize) -> Result<Self> {
        let tls = https_trust(settings.ca_file.as_ref().map(|file| home.join(file)).as_deref())
            .map_err(|error| error.at(format_args!("engines.{name}.ca_file")).coded(Code::EngineUnavailable))?;
        let config = ureq::Agent::config_builder()
            .tls_config(tls)
            .http_status_as_error(false)
            .max_redirects(0)
            .proxy(None)
            .max_idle_connections(64)
            .max_idle_connections_per_host(64)
            .timeout_connect(Some(Duration::from_secs(2)));
        let mut authorization = None;
        if let (Some(user), Some(password)) = (&settings.username, &settings.password) {
            authorization = Some(STANDARD.encode(format!("{}:{}", user.reveal(), password.reveal())));
        }
        Ok(Self {
            name: name.to_owned(),
            settings: settings.clone(),
            agent: config.build().new_agent(),
            authorization,
            node: AtomicUsize::new(0),
            queries: Arc::default(),
            most_queries,
        })
    }

    /// Keeps a cluster that has stopped answering from taking every place for queries.
    pub(super) fn admit(&self) -> Result<Arc<()>> {
        let place = self.queries.clone();
        let in_flight = Arc::strong_count(&place) - 1;
        if in_flight > self.most_queries {
            bail!(EngineUnavailable, "engine {} has {} queries waiting already", self.name, self.most_queries);
        }
        Ok(place)
    }

    /// The wait of a request that a job makes.
    pub(super) fn job_wait(&self, cancel: Option<&Cancel>) -> Wait {
        Wait::at_most(self.settings.timeout.0, cancel.cloned().unwrap_or_default())
    }

    /// `Null` sends no body.
    pub(super) fn send(&self, method: &str, path: &str, body: &Json, wait: &Wait) -> Result<Reply<'_>> {
        let body = if body.is_null() { String::new() } else { body.to_string() };
        self.send_bytes(method, path, body.as_bytes(), wait)
    }

    /// Every request must be safe to repeat.
    pub(super) fn send_bytes(&self, method: &str, path: &str, body: &[u8], wait: &Wait) -> Result<Reply<'_>> {
        let nodes = &self.settings.url.0;
        let mut attempt = 0;
        // Attempts in a row that reached no node.
        let mut unreached = 0;
        loop {
            let node = self.node.load(Ordering::Relaxed);
            let url = format!("{}/{path}", nodes[node].trim_end_matches('/'));
            let error = match self.attempt(method, &url, body, wait) {
                Ok(reply) if !reply.is_worth_repeating() => return Ok(reply),
                Ok(reply) => {
                    unreached = 0;
                    reply.error()
                }
                Err(_) if wait.is_query && Instant::now() >= wait.deadline => return Err(query_timeout()),
                Err(cause) => {
                    unreached += 1;
                    fault!(EngineUnavailable, "engine {} cannot be reached: {cause}", self.name)
                }
            };
            self.node.store((node + 1) % nodes.len(), Ordering::Relaxed);
            // A node gets a second chance, since the first may have been an idle connection that it had closed.
            if unreached >= 2 * nodes.len() {
                return Err(error);
            }
            // Only a cluster that answers, and is busy, gets longer pauses.
            let pause_number = if unreached > 0 { 0 } else { attempt };
            if !wait.pause(pause_number)? {
                return Err(error);
            }
            attempt += 1;
        }
    }

    fn attempt(&self, method: &str, url: &str, body: &[u8], wait: &Wait) -> Result<Reply<'_>, ureq::Error> {
        let mut request =
            ureq::http::Request::builder().method(method).uri(url).header("content-type", "application/json");
        if let Some(credentials) = &self.authorization {
            request = request.header("authorization", format!("Basic {credentials}"));
        }
        let left = Some(wait.deadline.saturating_duration_since(Instant::now()));
        let mut response = match body {
            // With no body at all, ureq sends a POST or a PUT as chunks, which not every proxy takes.
            [] if !method.starts_with('P') => {
                self.agent.run(self.agent.configure_request(request.body(())?).timeout_global(left).build())
            }
            _ => self.agent.run(self.agent.configure_request(request.body(body)?).timeout_global(left).build()),
        }?;
        let bytes = response.body_mut().with_config().limit(u64::MAX).read_to_vec()?;
        let status = response.status().as_u16();
        let body = match serde_json::from_slice(&bytes) {
            Err(cause) if status < 300 => return Err(ureq::Error::Other(cause.into())),
            parsed => parsed.unwrap_or_default(),
        };
        Ok(Reply { engine: &self.name, status, body })
    }
}
