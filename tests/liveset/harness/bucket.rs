//! The store that `LIVESET_TEST_S3` names, behind a proxy that notes each request and can make it misbehave.

use std::io::Write;
use std::net::{TcpListener, TcpStream};
use std::process::Command;
use std::sync::{Arc, Mutex};

use super::wire::Message;

/// Nothing listens there, so a home that was given no store reaches none.
pub const NO_STORE: &str = "http://127.0.0.1:1";

pub fn environment(store: &str) -> [(&str, &str); 4] {
    [
        ("AWS_ENDPOINT_URL", store),
        ("AWS_ENDPOINT_URL_S3", store),
        ("AWS_ACCESS_KEY_ID", "liveset"),
        ("AWS_SECRET_ACCESS_KEY", "liveset"),
    ]
}

#[derive(Clone, Copy, PartialEq)]
pub enum Mood {
    Sound,
    Down,
    /// A publication's write arrives and its reply is lost, after which the store is down.
    LosesAReply,
    /// A write succeeds even if it was to create an object that exists.
    IgnoresConditions,
}

pub struct Request {
    pub line: String,
    pub bytes: usize,
}

/// A prefix of its own in the store's bucket.
pub struct Bucket {
    pub url: String,
    pub prefix: String,
    mood: Arc<Mutex<Mood>>,
    requests: Arc<Mutex<Vec<Request>>>,
}

fn store() -> String {
    std::env::var("LIVESET_TEST_S3").expect("LIVESET_TEST_S3 is not set")
}

impl Bucket {
    pub fn new() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let unique = std::hash::BuildHasher::hash_one(&std::hash::RandomState::new(), 0);
        let url = format!("http://{}", listener.local_addr().unwrap());
        let bucket =
            Self { url, prefix: format!("t{unique:x}"), mood: Arc::new(Mood::Sound.into()), requests: Arc::default() };
        let store = store();
        let mood = bucket.mood.clone();
        let requests = bucket.requests.clone();
        std::thread::spawn(move || {
            for client in listener.incoming().map(Result::unwrap) {
                let store = store.clone();
                let mood = mood.clone();
                let requests = requests.clone();
                std::thread::spawn(move || relay(client, &store, &mood, &requests));
            }
        });
        bucket
    }

    pub fn staging(&self) -> String {
        format!("s3://liveset/{}", self.prefix)
    }

    pub fn mood(&self) -> Mood {
        *self.mood.lock().unwrap()
    }

    pub fn set(&self, mood: Mood) {
        *self.mood.lock().unwrap() = mood;
    }

    pub fn take_requests(&self) -> Vec<Request> {
        std::mem::take(&mut self.requests.lock().unwrap())
    }

    fn curl(&self, path: &str, options: &[&str]) -> String {
        let signed = ["--aws-sigv4", "aws:amz:us-east-1:s3", "--user", "liveset:liveset"];
        let mut curl = Command::new("curl");
        curl.args(["--silent", "--fail", "--noproxy", "*"]).args(signed).args(options);
        let output = curl.arg(format!("{}/liveset{path}", store())).output().unwrap();
        assert!(output.status.success(), "{path}");
        String::from_utf8_lossy(&output.stdout).into_owned()
    }

    /// The name and size of each object in this folder of the prefix.
    pub fn objects(&self, folder: &str) -> Vec<(String, usize)> {
        let listing = self.curl(&format!("?list-type=2&prefix={}", self.prefix), &[]);
        let field = |entry: &str, name: &str| {
            entry.split(&format!("<{name}>")).nth(1).unwrap().split('<').next().unwrap().to_owned()
        };
        let objects = listing.split("<Contents>").skip(1).map(|entry| {
            (field(entry, "Key")[self.prefix.len() + 1..].to_owned(), field(entry, "Size").parse().unwrap())
        });
        objects.filter(|(name, _)| name.starts_with(folder)).collect()
    }

    pub fn put(&self, name: &str, contents: &str) {
        let options =
            ["--request", "PUT", "--header", "x-amz-content-sha256: UNSIGNED-PAYLOAD", "--data-binary", contents];
        self.curl(&format!("/{}/{name}", self.prefix), &options);
    }

    pub fn upload(&self, name: &str, file: &std::path::Path) {
        // This is how curl is told to send a file.
        self.put(name, &format!("@{}", file.display()));
    }

    pub fn delete(&self, name: &str) {
        self.curl(&format!("/{}/{name}", self.prefix), &["--request", "DELETE"]);
    }
}

fn relay(mut client: TcpStream, store: &str, mood: &Mutex<Mood>, requests: &Mutex<Vec<Request>>) -> Option<()> {
    let Message { head, body } = Message::read(&client)?;
    let line = head.lines().next()?.to_owned();
    let now = *mood.lock().unwrap();
    if now == Mood::Down {
        return None;
    }
    let mut upstream = TcpStream::connect(store.strip_prefix("http://")?).ok()?;
    write!(upstream, "{}\r\nconnection: close\r\n\r\n", head.trim_end()).ok()?;
    upstream.write_all(&body).ok()?;
    let mut reply = Message::read(&upstream).map(|reply| [reply.head.into_bytes(), reply.body].concat())?;
    let is_publication = line.starts_with("PUT") && line.contains("/publications/") && !line.contains("/records/");
    requests.lock().unwrap().push(Request { line, bytes: body.len() + reply.len() });
    if now == Mood::LosesAReply && is_publication {
        *mood.lock().unwrap() = Mood::Down;
        return None;
    }
    if now == Mood::IgnoresConditions && reply.starts_with(b"HTTP/1.1 412") {
        reply = b"HTTP/1.1 200 OK\r\netag: \"1\"\r\nconnection: close\r\ncontent-length: 0\r\n\r\n".to_vec();
    }
    client.write_all(&reply).ok()
}
