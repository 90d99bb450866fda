//! A home in a temporary folder, and a server on it.

pub mod bucket;
pub mod cluster;
pub mod databases;
pub mod tls;

use std::fs;
use std::io::{BufRead, BufReader};
use std::ops::Deref;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Output, Stdio};
use std::time::{Duration, Instant};

pub use serde_json::{Value, json};

pub const BINARY: &str = env!("CARGO_BIN_EXE_liveset");
pub const ONLINE: &str =
    "[online_full_load]\nenabled = true\ndatasets = ['*']\n[connections.db]\nurl = 'sqlite:db.sqlite'\n";

/// Asserts that a job ended in a state, and that its error mentions each of some words.
macro_rules! assert_job {
    ($job:expr, $state:expr $(, $words:expr)*) => {{
        let job: &Value = &$job;
        assert_eq!(job["state"], $state, "{job}");
        $(assert!(job["error"]["message"].as_str().unwrap().contains($words), "no `{}` in {}", $words, job["error"]);)*
    }};
}

/// Asserts an answer's status, and that its error mentions each of some words.
macro_rules! assert_refused {
    ($answer:expr, $status:expr $(, $words:expr)*) => {{
        let answer = $answer;
        assert_eq!(answer.status, $status, "{}", answer.text());
        $(assert!(answer.json()["error"]["message"].as_str().unwrap().contains($words), "no `{}` in {}", $words, answer.text());)*
    }};
}

/// Waits for something that has no event of its own.
pub fn eventually<T>(what: &str, mut probe: impl FnMut() -> Option<T>) -> T {
    let started = Instant::now();
    loop {
        if let Some(found) = probe() {
            return found;
        }
        assert!(started.elapsed() < Duration::from_secs(120), "gave up waiting for {what}");
        std::thread::sleep(Duration::from_millis(10));
    }
}

/// JSON with its numbers exactly as written.
pub fn exact(text: &str) -> Value {
    serde_json::from_str(text).unwrap()
}

/// A file of `id,qty` with ids from 1.
pub fn numbered(rows: usize, qty: i64) -> String {
    (1..=rows).fold("id,qty\n".to_owned(), |file, id| file + &format!("{id},{qty}\n"))
}

/// A small seeded generator.
pub struct Random(pub u64);

impl Random {
    pub fn below(&mut self, bound: usize) -> usize {
        self.0 += 1;
        (xxhash_rust::xxh3::xxh3_64(&self.0.to_le_bytes()) % bound as u64) as usize
    }

    pub fn pick<T: Clone>(&mut self, choices: &[T]) -> T {
        choices[self.below(choices.len())].clone()
    }
}

pub struct Home(tempfile::TempDir, Option<cluster::Cluster>, String);

impl Home {
    pub fn empty() -> Self {
        Self(tempfile::tempdir().unwrap(), cluster::is_chosen().then(cluster::Cluster::new), bucket::NO_STORE.into())
    }

    /// Its processes reach S3 at this address.
    pub fn reaching(self, store: &str) -> Self {
        Self(self.0, self.1, store.to_owned())
    }

    pub fn cluster(&self) -> &cluster::Cluster {
        self.1.as_ref().unwrap()
    }

    /// With online loads, and a connection `db` to its own SQLite file.
    pub fn new() -> Self {
        let home = Self::empty();
        home.settings("");
        home
    }

    /// A dataset `d` keyed by `id`, from `d.csv`.
    pub fn with_file(contents: &str, more: &str) -> Self {
        let home = Self::new();
        home.write("d.csv", contents);
        home.dataset("d", &format!("key = 'id'\nsource.file = 'd.csv'\n{more}"));
        home
    }

    /// A dataset `d` keyed by `id`, from the table `t` that `sql` makes.
    pub fn with_table(sql: &str, more: &str) -> Self {
        let home = Self::new();
        home.sql(sql);
        home.table("d", "t", more);
        home
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write(&self, name: &str, contents: impl AsRef<[u8]>) {
        let path = self.path(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(self.path(".writing"), contents).unwrap();
        fs::rename(self.path(".writing"), path).unwrap();
    }

    /// In the middle of the file, and in place, so that its hard links and whoever has it open see it too.
    pub fn flip_a_bit(&self, name: &str) {
        self.flip_bit_at(name, fs::metadata(self.path(name)).unwrap().len() / 2, 0);
    }

    pub fn flip_bit_at(&self, name: &str, offset: u64, bit: usize) {
        use std::os::unix::fs::FileExt;
        let (file, mut byte) = (fs::File::options().read(true).write(true).open(self.path(name)).unwrap(), [0]);
        file.read_exact_at(&mut byte, offset).unwrap();
        file.write_all_at(&[byte[0] ^ (1 << bit)], offset).unwrap();
    }

    pub fn settings(&self, more: &str) {
        let engine = self.1.as_ref().map_or(String::new(), |cluster| cluster.settings(&cluster.api.url));
        self.write("config/liveset.toml", format!("{engine}{ONLINE}{more}"));
    }

    pub fn dataset(&self, key: &str, definition: &str) {
        let engine = if self.1.is_some() && !definition.contains("engine =") { "engine = 'big'\n" } else { "" };
        self.write(&format!("config/datasets/{key}.toml"), format!("{engine}{definition}"));
    }

    pub fn table(&self, key: &str, table: &str, more: &str) {
        self.dataset(key, &format!("key = 'id'\nsource.connection = 'db'\nsource.table = '{table}'\n{more}"));
    }

    pub fn sql(&self, sql: &str) {
        rusqlite::Connection::open(self.path("db.sqlite"))
            .unwrap()
            .execute_batch(&format!("PRAGMA synchronous = OFF; {sql}"))
            .unwrap();
    }

    /// Makes `name` a pipe, so that a load of it waits until the test writes to it.
    pub fn pipe(&self, name: &str) {
        let _ = fs::remove_file(self.path(name));
        assert!(Command::new("mkfifo").arg(self.path(name)).status().unwrap().success());
    }

    /// The folders in `indexes` or `staging`, hidden ones too, but not the publications, nor an empty one for uploads.
    pub fn folders(&self, parent: &str) -> Vec<String> {
        let paths = fs::read_dir(self.path(parent)).into_iter().flatten().map(|entry| entry.unwrap().path());
        let counts = |path: &PathBuf| {
            path.is_dir()
                && !path.ends_with("publications")
                && !(path.ends_with(".jobs") && fs::read_dir(path).unwrap().next().is_none())
        };
        let mut names: Vec<_> =
            paths.filter(counts).map(|path| path.file_name().unwrap().to_str().unwrap().to_owned()).collect();
        names.sort();
        names
    }

    pub fn command(&self, program: &str) -> Command {
        let mut command = Command::new(program);
        command.current_dir(self.0.path()).stdin(Stdio::null()).env("RUST_BACKTRACE", "0");
        for variable in ["LIVESET_HOME", "LIVESET_URL", "LIVESET_TOKEN", "LIVESET_LOG"] {
            command.env_remove(variable);
        }
        command.envs(bucket::environment(&self.2));
        command
    }

    pub fn run(&self, arguments: &[&str]) -> Output {
        self.command(BINARY).args(arguments).output().unwrap()
    }

    /// The output of a command that must succeed.
    pub fn ok(&self, arguments: &[&str]) -> String {
        let output = self.run(arguments);
        assert!(output.status.success(), "{arguments:?}: {}", String::from_utf8_lossy(&output.stderr));
        String::from_utf8(output.stdout).unwrap()
    }

    /// What a command that must fail says.
    pub fn fails(&self, arguments: &[&str]) -> String {
        let output = self.run(arguments);
        assert_eq!(output.status.code(), Some(1), "{arguments:?}: {}", String::from_utf8_lossy(&output.stdout));
        String::from_utf8([output.stdout, output.stderr].concat()).unwrap()
    }

    pub fn start(&self, command: Command) -> Server {
        self.start_with(command, &[])
    }

    /// A follower, which has fetched the newest publication if it had none.
    pub fn follow(&self) -> Server {
        let mut server = self.start_with(self.command(BINARY), &["--follow"]);
        server.api = server.with("authorization", "Bearer admin");
        server
    }

    pub fn start_with(&self, mut command: Command, options: &[&str]) -> Server {
        let log = fs::File::options().create(true).append(true).open(self.path("log")).unwrap();
        let mut child = command
            .args(["serve", "--listen", "127.0.0.1:0"])
            .args(options)
            .stdout(Stdio::piped())
            .stderr(log)
            .spawn()
            .unwrap();
        let line = BufReader::new(child.stdout.take().unwrap())
            .lines()
            .next()
            .unwrap_or_else(|| panic!("no server: {}", self.log()))
            .unwrap();
        Server { child, api: Api::new(line.rsplit(' ').next().unwrap().to_owned()) }
    }

    /// A server whose first loads have ended. If it needs a token, that is `admin`.
    pub fn serve(&self) -> Server {
        let mut server = self.start(self.command(BINARY));
        server.api = server.with("authorization", "Bearer admin");
        server.settle();
        server
    }

    pub fn log(&self) -> String {
        fs::read_to_string(self.path("log")).unwrap()
    }
}

pub fn copy_folder(from: &Path, to: &Path) {
    assert!(Command::new("cp").arg("-a").arg(from.join(".")).arg(to).status().unwrap().success());
}

pub struct Server {
    pub child: Child,
    api: Api,
}

impl Deref for Server {
    type Target = Api;

    fn deref(&self) -> &Api {
        &self.api
    }
}

impl Server {
    pub fn signal(&self, signal: &str) {
        assert!(Command::new("kill").args([signal, &self.child.id().to_string()]).status().unwrap().success());
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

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

    pub fn with(&self, name: &str, value: &str) -> Self {
        let others = self.headers.iter().filter(|(known, _)| known != name).cloned();
        Self {
            headers: others.chain((!value.is_empty()).then(|| (name.to_owned(), value.to_owned()))).collect(),
            ..self.clone()
        }
    }

    /// A path is under `/api/v1` unless it starts with a slash.
    pub fn try_send(&self, method: &str, path: &str, body: impl AsRef<[u8]>) -> Result<Answer, ureq::Error> {
        let url = format!("{}{}{path}", self.url, if path.starts_with('/') { "" } else { "/api/v1/" });
        let request = self
            .headers
            .iter()
            .fold(ureq::http::Request::builder().method(method).uri(url), |request, (name, value)| {
                request.header(name, value)
            });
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
        self.get("jobs?limit=1000").ok()["jobs"]
            .as_array()
            .unwrap()
            .iter()
            .filter(|job| job["finished_at"].is_null())
            .for_each(|job| drop(self.wait(job)));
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
        (query["select"], query["limit"]) = (json!(names), json!(10_000));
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

/// A job's inserted, updated, unchanged and deleted rows.
pub fn changes(job: &Value) -> [u64; 4] {
    ["inserted", "updated", "unchanged", "deleted"].map(|kind| job["rows"][kind].as_u64().unwrap())
}

/// One member of each object in a list.
pub fn each(list: &Value, member: &str) -> Value {
    list.as_array().unwrap().iter().map(|item| item[member].clone()).collect()
}

/// Whether one of a job's warnings has these words.
pub fn warns(job: &Value, words: &str) -> bool {
    job["warnings"].as_array().unwrap().iter().any(|warning| warning.as_str().unwrap().contains(words))
}
