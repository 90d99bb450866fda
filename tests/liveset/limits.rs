//! Input past a stated limit is refused by name.

use std::io::{Read, Write};

use crate::harness::*;
use crate::swap::stalled_load;

#[test]
fn queries_past_a_limit_are_refused() {
    let home = Home::with_file(&numbered(2, 1), "");
    let server = home.serve();
    let deep = (0..40).fold(json!({"id": 1}), |inner, _| json!({"$not": inner}));
    for (query, limit) in [
        (json!({"limit": 10_001}), "10000"),
        (json!({"offset": u64::MAX}), "1000000"),
        (json!({"filter": deep}), "32"),
        (json!({"filter": {"$or": vec![json!({"id": 1}); 3_000]}}), "2000"),
        (json!({"search": "x".repeat(1_001)}), "1000"),
        (json!({"groups": {"g": {"limit": u64::MAX}}}), "1000000"),
        (json!({"metrics": vec!["count"; 201]}), "200"),
    ] {
        assert_refused!(server.ask("d", query), 400, limit);
    }
    for (limits, status, name) in [("query_time = 0", 503, "query_time"), ("body_mb = 0", 413, "body_mb")] {
        home.settings(&format!("[limits]\n{limits}"));
        server.send("POST", "config/reload", "").ok();
        assert_refused!(server.ask("d", json!({})), status, name);
    }
}

#[test]
fn uploads_past_a_limit_are_refused_and_leave_nothing() {
    let home = Home::with_file(&numbered(2, 1), "");
    home.settings("[limits]\nupload_mb = 2\ndecompressed_mb = 3");
    let server = home.serve();
    let upload =
        |api: &Api, body: Vec<u8>| api.send("POST", "datasets/d/rows?operation=upsert&format=csv&wait=true", body).ok();
    let mut packed = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    packed.write_all(&[b"id,qty\n", &[b'\n'; 4 << 20][..]].concat()).unwrap();
    assert_job!(
        upload(&server.with("content-encoding", "gzip"), packed.finish().unwrap()),
        "failed",
        "decompressed_mb"
    );
    assert_job!(upload(&server, format!("id,note\n1,{}", "x".repeat((1 << 20) + 1)).into()), "failed", "1048576");
    assert_job!(
        upload(&server, (0..2_001).map(|column| format!("c{column},")).collect::<String>().into()),
        "failed",
        "2000"
    );
    // The refusal comes before the body does.
    let mut socket = server.socket();
    socket.write_all(b"POST /api/v1/datasets/d/rows?operation=upsert&format=csv HTTP/1.1\r\nhost: localhost\r\ncontent-length: 3000000\r\n\r\n").unwrap();
    let mut status = [0; 12];
    socket.read_exact(&mut status).unwrap();
    assert_eq!((&status, home.folders("indexes")), (b"HTTP/1.1 413", vec!["d-1".to_owned()]));
}

#[test]
fn a_full_queue_refuses_and_stalled_clients_starve_nobody() {
    let home = Home::with_file(&numbered(2, 1), "");
    home.settings("[limits]\nqueue_length = 1\nqueries_in_flight = 1");
    let server = home.serve();
    let _running = stalled_load(&home, &server);
    assert_eq!(server.post("datasets/d/loads?wait=true&timeout=0.05", json!({})).status, 202);
    assert_refused!(server.post("datasets/d/loads", json!({})), 429, "queue_length");
    let stall = |_| {
        let mut socket = server.socket();
        socket
            .write_all(b"POST /api/v1/datasets/d/query HTTP/1.1\r\nhost: localhost\r\ncontent-length: 100\r\n\r\n{")
            .unwrap();
        socket
    };
    let _stalled: Vec<_> = (0..50).map(stall).collect();
    assert_eq!(server.total("d"), 2);
}

#[test]
fn queries_beyond_those_allowed_in_flight_are_refused() {
    let home = Home::with_file(&numbered(30_000, 1), "cache = false");
    home.settings("[limits]\nqueries_in_flight = 1");
    let server = home.serve();
    let refused = eventually("two queries to overlap", || {
        let ask = || server.ask("d", json!({"metrics": ["median(id)"]}));
        std::thread::scope(|scope| [scope.spawn(ask), scope.spawn(ask)].map(|thread| thread.join().unwrap()))
            .into_iter()
            .find(|answer| answer.status != 200)
    });
    assert_refused!(refused, 429, "queries_in_flight");
}
