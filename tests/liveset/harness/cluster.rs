//! The OpenSearch node that `LIVESET_TEST_OPENSEARCH` names, and a proxy that can make it misbehave.

use std::cell::Cell;
use std::io::{Read, Write};
use std::net::TcpListener;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use super::wire::Message;
use super::{Api, Value, json};

thread_local!(static CHOSEN: Cell<bool> = const { Cell::new(false) });

/// Runs a test with every dataset that it defines kept in OpenSearch.
pub fn on_opensearch<T>(test: impl FnOnce() -> T) -> T {
    CHOSEN.set(true);
    let result = test();
    CHOSEN.set(false);
    result
}

pub fn is_chosen() -> bool {
    CHOSEN.get()
}

/// One home's share of the node: a prefix for its indexes, and a repository of that name.
pub struct Cluster {
    pub prefix: String,
    pub api: Api,
}

impl Cluster {
    pub fn new() -> Self {
        let unique = std::hash::BuildHasher::hash_one(&std::hash::RandomState::new(), 0);
        let cluster = Self::with_prefix(format!("t{unique:x}-"));
        cluster.register_repository(&cluster.prefix);
        cluster
    }

    pub fn with_prefix(prefix: String) -> Self {
        let url = std::env::var("LIVESET_TEST_OPENSEARCH").expect("LIVESET_TEST_OPENSEARCH is not set");
        Self { prefix, api: Api::new(url).with("content-type", "application/json") }
    }

    pub fn register_repository(&self, location: &str) {
        let repository = json!({"type": "fs", "settings": {"location": location}});
        self.api.send("PUT", &format!("/_snapshot/{}", self.prefix), repository.to_string()).ok();
    }

    /// Where the node allows repositories.
    pub fn repositories(&self) -> PathBuf {
        let nodes = self.api.get("/_nodes/settings").ok()["nodes"].take();
        nodes.as_object().unwrap().values().next().unwrap()["settings"]["path"]["repo"][0].as_str().unwrap().into()
    }

    pub fn settings(&self, url: &str) -> String {
        format!(
            "[engines.big]\nurl = '{url}'\nshards = 2\nreplicas = 0\nprefix = '{0}'\nsnapshot_repository = '{0}'\n",
            self.prefix
        )
    }

    /// `path` starts with an index's name without the prefix.
    pub fn send(&self, method: &str, path: &str, body: &str) -> super::Answer {
        self.api.send(method, &format!("/{}{path}", self.prefix), body)
    }

    /// The indexes that a name or a pattern stands for, without the prefix.
    pub fn indexes(&self, name: &str) -> Vec<String> {
        let found = self.send("GET", &format!("{name}/_alias?ignore_unavailable=true"), "").ok();
        let mut names: Vec<_> = found.as_object().unwrap().keys().map(|name| name.replace(&self.prefix, "")).collect();
        names.sort();
        names
    }

    pub fn snapshots(&self) -> usize {
        self.api.get(&format!("/_snapshot/{}/_all", self.prefix)).ok()["snapshots"].as_array().unwrap().len()
    }
}

impl Drop for Cluster {
    fn drop(&mut self) {
        for path in [
            format!("/{}*", self.prefix),
            format!("/_snapshot/{0}/*", self.prefix),
            format!("/_snapshot/{}", self.prefix),
        ] {
            let _ = self.api.try_send("DELETE", &path, "");
        }
    }
}

/// Gets a request's head, its body and a way to pass a body on. Gives the answer, or `None` to hang up.
type Behaviour = dyn FnMut(&str, &str, &dyn Fn(&str) -> (u16, Value)) -> Option<(u16, Value)> + Send;

pub struct Proxy {
    pub url: String,
    behaviour: Arc<Mutex<Box<Behaviour>>>,
}

impl Proxy {
    pub fn before(cluster: &Cluster, tls: Option<rustls::ServerConfig>) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let behaviour: Arc<Mutex<Box<Behaviour>>> = Arc::new(Mutex::new(Box::new(|_, body, pass| Some(pass(body)))));
        let host = if tls.is_some() { "https://localhost" } else { "http://127.0.0.1" };
        let url = format!("{host}:{}", listener.local_addr().unwrap().port());
        let tls = tls.map(Arc::new);
        let shared = behaviour.clone();
        let api = cluster.api.clone();
        std::thread::spawn(move || {
            for stream in listener.incoming().map(Result::unwrap) {
                match tls.clone().map(|tls| rustls::ServerConnection::new(tls).unwrap()) {
                    Some(session) => relay(rustls::StreamOwned::new(session, stream), &api, &shared),
                    None => relay(stream, &api, &shared),
                };
            }
        });
        Self { url, behaviour }
    }

    pub fn behave(
        &self,
        behaviour: impl FnMut(&str, &str, &dyn Fn(&str) -> (u16, Value)) -> Option<(u16, Value)> + Send + 'static,
    ) {
        *self.behaviour.lock().unwrap() = Box::new(behaviour);
    }

    pub fn pass_all(&self) {
        self.behave(|_, body, pass| Some(pass(body)));
    }
}

fn relay(mut stream: impl Read + Write, api: &Api, behaviour: &Mutex<Box<Behaviour>>) -> Option<()> {
    let Message { head, body } = Message::read(&mut stream)?;
    let body = String::from_utf8(body).ok()?;
    let mut words = head.split(' ');
    let method = words.next()?;
    let path = words.next()?;
    let pass = |body: &str| {
        let answer = api.send(method, path, body);
        (answer.status, answer.json())
    };
    let (status, answer) = behaviour.lock().unwrap()(&head, &body, &pass)?;
    let answer = answer.to_string();
    write!(stream, "HTTP/1.1 {status} -\r\nconnection: close\r\ncontent-length: {}\r\n\r\n{answer}", answer.len()).ok()
}
