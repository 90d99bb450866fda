//! Requests that would take more memory or time than there is are refused or stopped, and the server goes on.

use std::io::Write;
use std::net::TcpStream;

use crate::harness::*;

/// It leaves 48 MB for queries.
const SMALL_BUDGET: &str = "[server]\nmemory_mb = 128";

fn sums(count: usize) -> Vec<Value> {
    let sum = |n| json!({"fn": "sum", "attribute": "qty", "as": format!("m{n}"), "filter": {"id": {"gt": n}}});
    (0..count).map(sum).collect()
}

/// Sends a query and leaves its answer unread.
fn send_query(server: &Api, query: &Value) -> TcpStream {
    let body = query.to_string();
    let mut socket = server.socket();
    let head = "POST /api/v1/datasets/d/query HTTP/1.1\r\nhost: localhost";
    write!(socket, "{head}\r\ncontent-length: {}\r\n\r\n{body}", body.len()).unwrap();
    socket
}

fn used_bytes(server: &Api) -> usize {
    server.gauge("liveset_memory_pool_used_bytes")
}

#[test]
fn many_groups_are_worked_in_slices_and_an_answer_that_cannot_fit_is_refused_by_name() {
    let home = Home::with_file(&numbered(20_000, 2), "");
    home.settings(SMALL_BUDGET);
    let server = home.serve();
    let group =
        |limit| json!({"groups": {"wide": {"by": ["id"], "metrics": sums(200), "sort": ["-id"], "limit": limit}}});

    // The totals of all the groups would take 64 MB.
    let answer = server.query("d", group(1));
    let wide = &answer["groups"]["wide"];
    assert_eq!(
        (&wide["total"], &wide["rows"][0]["id"], &wide["rows"][0]["m199"]),
        (&json!(20_000), &json!(20_000), &json!(2))
    );

    let refusal = server.ask("d", group(1_000_000));
    assert_eq!(refusal.json()["error"]["code"], "limit_exceeded");
    assert_eq!(refusal.json()["error"]["path"], json!(["groups", "wide"]));
    assert_refused!(refusal, 400, "group `wide`", "server.memory_mb");

    let long_name = json!({"fn": "count", "as": "n".repeat(100_000)});
    let repeated_name = json!({"groups": {"g": {"by": ["id"], "metrics": [long_name]}}});
    assert_refused!(server.ask("d", repeated_name), 400, "server.memory_mb");
    assert_refused!(server.ask("d", json!({"filter": {"id": vec![1; 500_000]}})), 400, "the body", "server.memory_mb");
    let patterns = vec![json!({"id": {"like": "%_".repeat(500)}}); 500];
    assert_refused!(server.ask("d", json!({"filter": {"$or": patterns}})), 400, "the body", "server.memory_mb");
    let search = json!({"indexName": "d", "params": {"hitsPerPage": 10_000}});
    assert_eq!(server.post("instantsearch", json!({"requests": [search]})).ok()["results"][0]["nbHits"], 20_000);
    eventually("the memory to be given back", || (used_bytes(&server) < 2 << 20).then_some(()));
}

#[test]
fn what_does_not_fit_just_now_is_asked_to_come_back() {
    let home = Home::with_file(&numbered(2, 1), "");
    home.settings(&format!("{SMALL_BUDGET}\n[limits]\nbody_mb = 64"));
    let server = home.serve();
    let large = json!({"filter": {"id": vec![1; 80_000]}});
    assert_eq!(server.query("d", large.clone())["total"], 1);

    let mut stalled = server.socket();
    let head = "POST /api/v1/datasets/d/query HTTP/1.1\r\nhost: localhost\r\ncontent-length: 40000000\r\n\r\n";
    stalled.write_all(&[head.as_bytes(), &vec![b' '; 30 << 20]].concat()).unwrap();
    eventually("the body to be counted", || (used_bytes(&server) >= 30 << 20).then_some(()));
    let refusal = server.ask("d", json!({"filter": {"id": vec![2; 80_000]}}));
    assert_eq!(refusal.headers["retry-after"], "1");
    assert_refused!(refusal, 429, "server.memory_mb");
    assert_eq!(server.total("d"), 2);

    drop(stalled);
    eventually("room again", || {
        (server.ask("d", json!({"filter": {"id": vec![2; 80_000]}})).status == 200).then_some(())
    });
}

#[test]
fn long_texts_are_exported_in_pages_that_fit() {
    let text = |id: usize| format!("{id:05} ").repeat(10_000);
    let rows: String = (1..=1_000).map(|id| format!("{id},{}.\n", text(id))).collect();
    let home = Home::with_file(&format!("id,note\n{rows}"), "attributes.note = { type = 'text', search = false }");
    home.settings(SMALL_BUDGET);
    let server = home.serve();
    assert_refused!(server.ask("d", json!({"limit": 1_000})), 400, "the page of rows", "server.memory_mb");
    let export = server.get("datasets/d/export?format=csv").text();
    assert!(export.lines().skip(1).eq(rows.lines()));
}

#[test]
fn a_query_stops_when_its_client_leaves() {
    let home = Home::with_file(&numbered(50_000, 1), "");
    home.settings("[limits]\nqueries_in_flight = 1\nquery_time = '1h'");
    let server = home.serve();
    // Each of the 50,000 groups is tested 950 times in each of 200 tallies, which takes many minutes.
    let having = json!({"$or": vec![json!({"count": 0}); 950]});
    let groups: serde_json::Map<_, _> =
        (0..200).map(|n| (format!("g{n}"), json!({"by": ["id"], "having": having}))).collect();
    let endless = json!({"groups": groups});
    let mut asked = 0;
    let mut status_of_another = || {
        asked += 1;
        server.ask("d", json!({"offset": asked})).status
    };
    let mut sockets = Vec::new();
    eventually("the query to be running", || {
        // It may itself have been refused while another ran.
        sockets.push(send_query(&server, &endless));
        std::thread::sleep(std::time::Duration::from_millis(500));
        (status_of_another() == 429).then_some(())
    });
    drop(sockets);
    eventually("its place to be free", || (status_of_another() == 200).then_some(()));
}

#[test]
fn a_budget_that_nothing_could_run_in_is_refused() {
    let home = Home::with_file(&numbered(2, 1), "");
    home.settings("[server]\nmemory_mb = 16");
    assert!(home.fails(&["serve"]).contains("server.memory_mb must be at least 128"));
}
