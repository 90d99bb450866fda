//! A refusal reaches the client, and a connection that seems open takes another request.

use std::io::Write;
use std::net::TcpStream;

use crate::harness::wire::Message;
use crate::harness::*;

/// The head of the next answer, in lower case. Its body is skipped.
fn head_of_answer(socket: &TcpStream) -> String {
    Message::read(socket).unwrap().head.to_lowercase()
}

#[test]
fn an_answer_that_comes_before_the_body_says_that_the_connection_closes() {
    let home = Home::with_file(&numbered(2, 1), "");
    let server = home.serve();
    let mut socket = server.socket();
    let mut ask = |request: &str, rest: &str| {
        write!(socket, "{request} HTTP/1.1\r\nhost: localhost\r\n{rest}").unwrap();
        let head = head_of_answer(&socket);
        (head["http/1.1 ".len()..][..3].to_owned(), head.contains("connection: close"))
    };
    let query = "POST /api/v1/datasets/d/query";
    assert_eq!(ask(query, "content-length: 2\r\n\r\n{}"), ("200".into(), false));
    assert_eq!(ask(query, "transfer-encoding: chunked\r\n\r\n2\r\n{}\r\n0\r\n\r\n"), ("200".into(), false));
    assert_eq!(ask(query, "content-length: 1\r\n\r\n["), ("400".into(), false));
    assert_eq!(ask("GET /api/v1/nothing", "\r\n"), ("404".into(), false));
    assert_eq!(ask(query, "origin: http://elsewhere.test\r\ncontent-length: 2\r\n\r\n"), ("403".into(), true));
}

#[test]
fn a_client_that_sends_everything_before_it_reads_still_gets_its_refusal() {
    let home = Home::with_file(&numbered(2, 1), "");
    home.settings("[limits]\nupload_mb = 1");
    let server = home.serve();
    let push = "datasets/d/rows?operation=upsert&format=csv";
    let much = "x".repeat(32 << 20);
    assert_refused!(server.send("POST", push, &much), 413, "upload_mb");
    assert_refused!(server.with("origin", "http://elsewhere.test").send("POST", push, &much), 403, "cors_origins");
    let mut socket = server.socket();
    write!(socket, "GET / HTTP/1.1\r\nhost: localhost\r\ncookie: {much}\r\n\r\n").unwrap();
    assert!(head_of_answer(&socket).starts_with("http/1.1 431"));
    assert_eq!(server.total("d"), 2);
}

#[test]
fn event_streams_leave_half_of_the_file_handles_for_other_work() {
    let home = Home::with_file(&numbered(3, 1), "");
    let mut command = home.command("sh");
    command.args(["-c", "ulimit -n 256 && exec \"$0\" \"$@\"", BINARY]);
    let server = home.serve_by(command);
    let open_stream = || server.agent.get(format!("{}/api/v1/events", server.url)).call().unwrap();
    let streams: Vec<_> = (0..239).map(|_| open_stream()).filter(|reply| reply.status() == 200).collect();
    assert_eq!(streams.len(), 128);
    assert_refused!(server.get("events"), 429, "128 event streams");
    home.write("d.csv", numbered(4, 1));
    server.load("d", json!({}));
    assert_eq!(server.total("d"), 4);
    drop(streams);
    eventually("a free place", || (open_stream().status() == 200).then_some(()));
}
