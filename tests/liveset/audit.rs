//! The record of who did what.

use crate::harness::tokens::{AUTH, member};
use crate::harness::*;

fn entries(home: &Home, file: &str) -> Vec<Value> {
    std::fs::read_to_string(home.path(file)).unwrap_or_default().lines().map(exact).collect()
}

fn summary(entry: &Value) -> String {
    ["who", "action", "dataset", "outcome"].map(|member| entry[member].as_str().unwrap_or("-")).join(" ")
}

#[test]
fn it_names_who_did_what_and_holds_no_token_or_row() {
    let home = Home::with_file("id,name\n1,Confidential\n", "");
    home.settings(&format!(
        "[audit]\nfile = 'audit.jsonl'\n{AUTH}\n[auth.roles]\nops = {{can = 'operate', datasets.d = {{}}}}"
    ));
    let server = home.serve();
    let token = member(json!(["ops"]), json!({"sub": "op\"}\n{"}));
    let operator = server.with("authorization", &token);
    operator.query("d", json!({}));
    operator.get("datasets/d/rows?name=Confidential").ok();
    assert_refused!(operator.get("datasets/d/export?format=ods"), 400);
    assert_refused!(operator.post("config/reload", json!({})), 403);
    assert_refused!(operator.ask("other", json!({})), 403);
    assert_refused!(server.with("authorization", "Bearer guessed").get("datasets/d/export"), 401);
    assert_refused!(server.with("origin", "https://other.example").get("datasets"), 403);
    let held = operator.try_load("d", json!({"hold": true}));
    server.job(&format!("jobs/{}/publish", held["id"]));
    operator.job("datasets/d/rollback");
    operator.send("PATCH", "datasets/d/settings", r#"{"keep": 1}"#).ok();
    let expected = [
        "first start load d queued",
        "first start load d succeeded",
        "OP export d ok",
        "OP export d failed",
        "OP config - refused",
        "OP query other refused",
        "- export d refused",
        "- cross_origin - refused",
        "OP load d queued",
        "OP load d held",
        "OP load d succeeded",
        "admin publish - ok",
        "OP rollback d queued",
        "OP rollback d succeeded",
        "OP config d ok",
    ];
    let written = entries(&home, "audit.jsonl");
    assert_eq!(written.iter().map(summary).collect::<Vec<_>>(), expected.map(|line| line.replace("OP", "op\"}{")));
    let text = json!(written).to_string();
    assert!(!["Confidential", "guessed", &token[7..40]].iter().any(|secret| text.contains(secret)), "{text}");

    std::fs::rename(home.path("audit.jsonl"), home.path("audit.1")).unwrap();
    server.signal("-HUP");
    assert_eq!(eventually("an entry", || entries(&home, "audit.jsonl").first().map(summary)), "SIGHUP config - ok");
    home.settings(&format!("[audit]\nfile = 'missing/audit.jsonl'\n{AUTH}"));
    assert_refused!(server.post("config/reload", json!({})), 400, "audit.file");
}
