//! What the tests share: a home, a server on it, a client, and stand-ins for what a server reaches.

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

mod api;
pub mod bucket;
pub mod cluster;
mod data;
pub mod databases;
mod home;
mod server;
pub mod tls;
pub mod tokens;
mod values;
pub mod wire;

use std::time::{Duration, Instant};

pub use api::{Answer, Api, encoded};
pub use data::{Random, numbered};
pub use home::{BINARY, Home, ONLINE, TINY_CACHE_BYTES, copy_folder};
pub use serde_json::{Value, json};
pub use server::Server;
pub use values::{changes, each, exact, warns};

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
