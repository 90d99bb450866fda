//! A client of the HTTP routes.

use std::io::{BufRead, BufReader};
use std::net::TcpStream;
use std::time::Duration;

use super::{Value, each, eventually, json};

#[derive(Clone)]
pub struct Api {
    pub url: String,
    pub agent: ureq::Agent,
    headers: Vec<(String, String)>,
}

pub struct Answer {
    pub status: u16,
    pub headers: ureq::http::HeaderMap,
    pub body: Vec<u8>,
}

impl Answer {
    pub fn text(&self) -> String {
        String::from_utf8_lossy(&self.body).into_owned()
    }

    pub fn json(&self) -> Value {
        serde_json::from_slice(&self.body).unwrap_or_else(|_| panic!("not JSON: {}", self.text()))
    }

    pub fn publication(&self) -> u64 {
        self.headers["liveset-publication"].to_str().unwrap().parse().unwrap()
    }

    pub fn ok(&self) -> Value {
        assert!(self.status == 200 || self.status == 202, "{}: {}", self.status, self.text());
        self.json()
    }
}

pub fn encoded(text: impl ToString) -> String {
    form_urlencoded::byte_serialize(text.to_string().as_bytes()).collect()
}

impl Api {
    pub fn new(url: String) -> Self {
        let agent = ureq::Agent::config_builder()
            .http_status_as_error(false)
            .proxy(None)
            .timeout_global(Some(Duration::from_secs(400)));
        Self { url, agent: agent.build().new_agent(), headers: Vec::new() }
    }

    /// The same client with this header. An empty value takes the header away.
    pub fn with(&self, name: &str, value: &str) -> Self {
        let mut api = self.clone();
        api.headers.retain(|(known, _)| known != name);
        if !value.is_empty() {
            api.headers.push((name.to_owned(), value.to_owned()));
        }
        api
    }

    /// A path is under `/api/v1` unless it starts with a slash.
    pub fn try_send(&self, method: &str, path: &str, body: impl AsRef<[u8]>) -> Result<Answer, ureq::Error> {
        let url = format!("{}{}{path}", self.url, if path.starts_with('/') { "" } else { "/api/v1/" });
        let mut request = ureq::http::Request::builder().method(method).uri(url);
        for (name, value) in &self.headers {
            request = request.header(name, value);
        }
        let response = if ["GET", "OPTIONS", "DELETE"].contains(&method) {
            self.agent.run(request.body(()).unwrap())
        } else {
            self.agent.run(request.body(body.as_ref()).unwrap())
        };
        let (parts, mut body) = response?.into_parts();
        let is_stream = parts.headers.get("content-type").is_some_and(|kind| kind == "text/event-stream");
        let body = if is_stream { Vec::new() } else { body.with_config().limit(u64::MAX).read_to_vec()? };
        Ok(Answer { status: parts.status.as_u16(), headers: parts.headers, body })
    }

    pub fn send(&self, method: &str, path: &str, body: impl AsRef<[u8]>) -> Answer {
        self.try_send(method, path, body).unwrap()
    }

    pub fn get(&self, path: &str) -> Answer {
        self.send("GET", path, "")
    }

    pub fn post(&self, path: &str, body: Value) -> Answer {
        self.send("POST", path, body.to_string())
    }

    /// A bare connection, on which nothing has been sent.
    pub fn socket(&self) -> TcpStream {
        TcpStream::connect(self.url.strip_prefix("http://").unwrap()).unwrap()
    }

    /// Opens this caller's stream of events now, and gives its lines as they come.
    pub fn events(&self) -> impl Iterator<Item = String> + use<> {
        let mut request = self.agent.get(format!("{}/api/v1/events", self.url));
        for (name, value) in &self.headers {
            request = request.header(name, value);
        }
        let response = request.call().unwrap();
        assert_eq!(response.status(), 200);
        BufReader::new(response.into_body().into_reader()).lines().map(Result::unwrap)
    }

    /// The value of a Prometheus metric that has no labels.
    pub fn gauge(&self, name: &str) -> usize {
        let metrics = self.get("/metrics").text();
        let value = metrics.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix(' '));
        value.unwrap_or_else(|| panic!("no {name} in {metrics}")).parse().unwrap()
    }

    /// Starts a job and waits for it.
    pub fn job(&self, path: &str) -> Value {
        self.post(&format!("{path}?wait=true"), json!({})).ok()
    }

    pub fn wait(&self, job: &Value) -> Value {
        self.get(&format!("jobs/{}?wait=true", job["id"])).ok()
    }

    /// Waits until this node has all that the other has published.
    pub fn catch_up_with(&self, leader: &Api) {
        let newest = leader.get("node").publication();
        eventually("the follower", || (self.get("node").publication() >= newest).then_some(()));
    }

    pub fn first_job(&self) -> Value {
        self.get("jobs/1").ok()
    }

    /// Waits for every job.
    pub fn settle(&self) {
        for job in self.get("jobs?limit=1000").ok()["jobs"].as_array().unwrap() {
            if job["finished_at"].is_null() {
                self.wait(job);
            }
        }
    }

    pub fn try_load(&self, dataset: &str, load: Value) -> Value {
        self.post(&format!("datasets/{dataset}/loads?wait=true"), load).ok()
    }

    pub fn load(&self, dataset: &str, load: Value) -> Value {
        let job = self.try_load(dataset, load);
        assert_job!(job, "succeeded");
        job
    }

    pub fn incremental(&self, dataset: &str) -> Value {
        self.load(dataset, json!({"type": "incremental"}))
    }

    pub fn push(&self, dataset: &str, operation: &str, rows: Value) -> Value {
        self.with("content-type", "application/json")
            .post(&format!("datasets/{dataset}/rows?wait=true&operation={operation}"), rows)
            .ok()
    }

    pub fn reload(&self) {
        self.post("config/reload", json!({})).ok();
    }

    pub fn ask(&self, dataset: &str, query: Value) -> Answer {
        self.post(&format!("datasets/{dataset}/query"), query)
    }

    pub fn query(&self, dataset: &str, query: Value) -> Value {
        self.ask(dataset, query).ok()
    }

    pub fn total(&self, dataset: &str) -> u64 {
        self.query(dataset, json!({"limit": 0}))["total"].as_u64().unwrap()
    }

    pub fn metric(&self, dataset: &str, metric: &str) -> Value {
        self.query(dataset, json!({"limit": 0, "metrics": [metric]}))["metrics"][metric].take()
    }

    /// The matching rows as lists of the `select`ed values; with one attribute, as its values.
    pub fn select_where(&self, dataset: &str, select: &str, mut query: Value) -> Value {
        let names: Vec<&str> = select.split(',').collect();
        query["select"] = json!(names);
        query["limit"] = json!(10_000);
        let row = |row: &Value| {
            if let [only] = names[..] {
                row[only].clone()
            } else {
                names.iter().map(|name| row[name].clone()).collect()
            }
        };
        self.query(dataset, query)["rows"].as_array().unwrap().iter().map(row).collect()
    }

    pub fn select(&self, dataset: &str, select: &str) -> Value {
        self.select_where(dataset, select, json!({}))
    }

    /// A group's rows, each as the list of these members.
    pub fn grouped(&self, dataset: &str, mut query: Value, group: Value) -> Value {
        query["groups"] = json!({"g": group});
        let answer = self.query(dataset, query);
        let names = each(&answer["columns"]["groups"]["g"], "name");
        let row = |row: &Value| {
            names.as_array().unwrap().iter().map(|name| row[name.as_str().unwrap()].clone()).collect::<Value>()
        };
        answer["groups"]["g"]["rows"].as_array().unwrap().iter().map(row).collect()
    }

    pub fn types(&self, dataset: &str) -> Value {
        self.get(&format!("datasets/{dataset}")).ok()["attributes"]
            .as_array()
            .unwrap()
            .iter()
            .map(|attribute| attribute["type"].clone())
            .collect()
    }

    pub fn last_run(&self, dataset: &str, identifier: &str) -> Value {
        self.get(&format!("datasets/{dataset}/last-runs?identifier={}", encoded(identifier))).ok()["last_run"].take()
    }

    pub fn set_last_run(&self, dataset: &str, edit: Value) {
        self.send("PUT", &format!("datasets/{dataset}/last-runs"), edit.to_string()).ok();
    }
}
