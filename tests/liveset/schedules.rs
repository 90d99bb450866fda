//! Schedules, and the webhook that tells of jobs that nobody is watching.

use std::io::Write;

use crate::harness::wire::Message;
use crate::harness::*;

/// Reads one request, and answers it with a status and no body.
fn answer_request(mut stream: std::net::TcpStream, status: &str) -> Message {
    let request = Message::read(&stream).unwrap();
    let reply = format!("HTTP/1.1 {status}\r\nlocation: /moved\r\ncontent-length: 0\r\nconnection: close\r\n\r\n");
    stream.write_all(reply.as_bytes()).unwrap();
    request
}

/// Answers every request with one status, and passes on each request's first line.
fn webhook_receiver(status: &'static str) -> (String, std::sync::mpsc::Receiver<String>) {
    let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    let (heard, requests) = std::sync::mpsc::channel();
    std::thread::spawn(move || {
        for stream in listener.incoming() {
            let _ = heard.send(answer_request(stream.unwrap(), status).first_line().to_owned());
        }
    });
    (url, requests)
}

#[test]
fn a_schedule_runs_is_skipped_while_a_job_is_held_and_can_be_paused() {
    let receiver = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let home = Home::with_file(&numbered(10, 1), "");
    home.settings(&format!("[webhook]\nurl = 'http://{}/hook'", receiver.local_addr().unwrap()));
    home.write("config/plans/p.toml", "schedule = '* * * * * *'\nsteps = [{dataset = 'd'}]");
    let server = home.serve();
    home.write("d.csv", numbered(1, 1));
    let request = answer_request(receiver.accept().unwrap().0, "204 No Content");
    let posted: Value = serde_json::from_slice(&request.body).unwrap();
    assert_eq!((&posted["event"], &posted["job"]["submitted_by"]), (&json!("job.held"), &json!("schedule")));
    eventually("a skipped run", || {
        server.get("plans").ok()["plans"][0]["skipped"]["reason"].as_str()?.contains("is held").then_some(())
    });
    assert_eq!(server.get("jobs").ok()["jobs"][0]["id"], posted["job"]["id"]);
    server.post("plans/p/pause", json!({})).ok();
    drop(server);
    let plan = home.serve().get("plans").ok()["plans"][0].take();
    assert_eq!((&plan["paused"], &plan["next_run"]), (&json!(true), &Value::Null));
}

#[test]
fn a_panic_among_the_schedules_is_logged_and_they_are_tried_again() {
    let home = Home::new();
    let _server = home.start(home.command_with("LIVESET_PANIC_AT", "schedules"));
    eventually("a second round", || (home.log().matches("a background duty panicked").count() >= 2).then_some(()));
}

#[test]
fn a_webhook_that_redirects_is_reported() {
    let (url, _) = webhook_receiver("308 Permanent Redirect");
    let home = Home::with_file(&numbered(2, 1), "");
    home.settings(&format!("[webhook]\nurl = '{url}/hook'"));
    let server = home.serve();
    server.try_load("d", json!({"hold": true}));
    home.await_log("it answered 308 Permanent Redirect");
}

#[test]
fn plain_http_goes_through_the_http_proxy_and_not_the_https_proxy() {
    let (url, posts) = webhook_receiver("204 No Content");
    let (proxy, proxied) = webhook_receiver("502 Bad Gateway");
    let home = Home::with_file(&numbered(2, 1), "");
    home.settings(&format!("[webhook]\nurl = '{url}/hook'"));
    let command_with = |variables: &[(&str, &str)]| {
        let mut command = home.command(BINARY);
        for variable in ["ALL_PROXY", "HTTP_PROXY", "HTTPS_PROXY", "NO_PROXY"] {
            command.env_remove(variable).env_remove(variable.to_lowercase());
        }
        command.envs(variables.iter().copied());
        command
    };
    let server = home.serve_by(command_with(&[("HTTPS_PROXY", &proxy)]));
    server.try_load("d", json!({"hold": true}));
    assert_eq!(eventually("a post", || posts.try_recv().ok()), "POST /hook HTTP/1.1");

    let reaches_server = |variables: &[(&str, &str)]| {
        command_with(variables).args(["--url", &server.url, "jobs"]).output().unwrap().status.success()
    };
    assert!(reaches_server(&[("HTTPS_PROXY", &proxy)]));
    assert!(reaches_server(&[("HTTP_PROXY", &proxy), ("NO_PROXY", "127.0.0.1")]));
    assert_eq!(proxied.try_iter().count(), 0);
    assert!(!reaches_server(&[("HTTP_PROXY", &proxy)]));
    assert!(eventually("a tunnel", || proxied.try_recv().ok()).starts_with("CONNECT 127.0.0.1:"));
}
