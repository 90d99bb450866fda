//! Incremental and historical loads, and pushed rows.

use crate::harness::*;

const TABLE: &str = "CREATE TABLE t (id INTEGER, org TEXT, qty INTEGER, at DATETIME, aux DATETIME);
    INSERT INTO t VALUES (1, 'A', 1, '2020-01-01 08:00:00', NULL), (2, 'A', 1, '2020-01-01 09:00:00', NULL), (3, 'B', 1, '2020-01-01 10:01:00', NULL);";
const CHANGED: &str = "incremental.changed = ['at', 'aux']\nsequential.controller = 'org'\n";

#[test]
pub fn every_kind_of_change_arrives_and_only_changes_are_read() {
    let home = Home::with_table(TABLE, CHANGED);
    let server = home.serve();
    let idle = server.incremental("d");
    assert_eq!((&idle["generation"], changes(&idle)), (&Value::Null, [0, 0, 1, 0]));
    // A source that lags years behind its clock, a late commit, a row with no stamps, and the second stamp alone.
    home.sql("INSERT INTO t VALUES (4, 'A', 1, '2020-01-01T10:00:00Z', NULL), (5, 'B', 1, NULL, NULL); UPDATE t SET qty = 2, aux = '2020-01-02' WHERE id = 1; ALTER TABLE t RENAME TO away");
    assert_job!(server.try_load("d", json!({"type": "INCREMENTAL_LOAD"})), "failed", "no such table");
    home.sql("ALTER TABLE away RENAME TO t");
    assert_eq!(changes(&server.incremental("d")), [2, 1, 1, 0]);
    server.job("datasets/d/rollback");
    assert_eq!(changes(&server.incremental("d")), [2, 1, 1, 0]);
    assert_eq!(server.select_where("d", "id", json!({"filter": {"_job": 1}})), json!([2, 3]));
}

#[test]
pub fn local_stamps_are_not_missed_when_clocks_go_back() {
    let home = Home::with_table(
        "CREATE TABLE t (id INTEGER, at DATETIME); INSERT INTO t VALUES (1, '2024-11-03 01:50:00'), (2, '2024-03-10 02:30:00')",
        "incremental.changed = 'at'",
    );
    home.settings("timezone = 'America/New_York'");
    let server = home.serve();
    home.sql("INSERT INTO t VALUES (3, '2024-11-03 01:10:00')");
    server.incremental("d");
    assert_eq!(
        server.select("d", "at"),
        json!(["2024-11-03T05:50:00Z", "2024-03-10T07:30:00Z", "2024-11-03T05:10:00Z"])
    );
}

#[test]
pub fn last_runs_can_be_set_back_or_cleared() {
    let home = Home::with_table(TABLE, CHANGED);
    let server = home.serve();
    home.sql("UPDATE t SET qty = 2");
    server.set_last_run("d", json!({"last_run": "2020-01-01T08:30:00Z", "identifier": "A"}));
    assert_eq!(server.get("datasets/d/last-runs").ok()["identifiers"], json!({"A": "2020-01-01T08:30:00Z"}));
    server.incremental("d");
    assert_eq!(server.select("d", "qty"), json!([1, 2, 2]));
    server.set_last_run("d", json!({"last_run": null}));
    assert_eq!((server.last_run("d", "A"), changes(&server.incremental("d"))), (Value::Null, [0, 1, 2, 0]));
    assert_refused!(server.send("PUT", "datasets/d/last-runs", "{}"), 400, "last_run");
}

#[test]
pub fn a_dataset_loaded_for_some_identifiers_keeps_to_them() {
    let home = Home::with_table(TABLE, CHANGED);
    let server = home.serve();
    server.load("d", json!({"identifiers": ["A"], "reset": true}));
    home.sql("INSERT INTO t VALUES (4, 'A', 1, datetime(), NULL), (5, 'B', 1, datetime(), NULL)");
    server.incremental("d");
    assert_eq!((server.select("d", "id"), server.last_run("d", "B")), (json!([1, 2, 4]), Value::Null));
    server.load("d", json!({"type": "incremental", "identifiers": ["B"]}));
    assert_eq!(server.total("d"), 5);
}

#[test]
pub fn a_historical_load_fills_a_new_column_and_removes_nothing() {
    let home = Home::with_table(TABLE, CHANGED);
    let server = home.serve();
    let before = server.last_run("d", "");
    home.sql("ALTER TABLE t ADD note TEXT DEFAULT 'new'; DELETE FROM t WHERE id = 3");
    server.load("d", json!({"type": "historical", "since": "2020-01-01T09:00:00Z"}));
    assert_eq!(server.select("d", "note"), json!([null, "new", null]));
    server.load("d", json!({"type": "historical"}));
    assert_eq!((server.select("d", "note"), server.last_run("d", "")), (json!(["new", "new", null]), before));
}

#[test]
pub fn a_changed_definition_converts_the_rows_already_loaded() {
    let home = Home::with_table(TABLE, CHANGED);
    let server = home.serve();
    home.table(
        "d",
        "t",
        &format!("{CHANGED}attributes = {{id = 'string', qty = 'decimal(2)', org = {{search = false}}}}"),
    );
    server.reload();
    assert_eq!(changes(&server.incremental("d"))[0], 0);
    assert_eq!(server.select("d", "id,qty"), exact(r#"[["1", 1.00], ["2", 1.00], ["3", 1.00]]"#));
    assert_eq!(
        [json!("a"), json!("2")].map(|search| server.select_where("d", "id", json!({"search": search}))),
        [json!([]), json!(["2"])]
    );
}

#[test]
pub fn an_update_keeps_what_it_leaves_out() {
    let home = Home::with_file("id,qty,note\n1,1,a\n2,1,b\n3,1,c\n", "");
    let server = home.serve();
    let job = server.push("d", "update", json!([{"id": 1, "qty": 5}, {"id": 2, "note": null}, {"id": 9, "qty": 1}]));
    assert!(changes(&job) == [0, 2, 0, 0] && job["warnings"][0].as_str().unwrap().contains("1 of 3"), "{job}");
    server.push("d", "upsert", json!([{"id": 3, "extra": true}]));
    assert_eq!(server.select("d", "qty,note,extra"), json!([[5, "a", null], [1, null, null], [null, null, true]]));
    assert_job!(server.push("d", "delete", json!([{"id": 1}, {"id": 2}])), "failed", "max_shrink");
    assert_eq!(changes(&server.push("d", "delete", json!([{"id": 1}]))), [0, 0, 0, 1]);
    assert_refused!(server.post("datasets/d/rows", json!([])), 400, "operation");
    assert_eq!(
        (changes(&server.load("d", json!({}))), server.types("d")),
        ([1, 2, 0, 0], json!(["integer", "integer", "string"]))
    );
}

#[test]
pub fn rows_without_a_key_keep_their_order_and_can_only_be_replaced() {
    let home = Home::new();
    home.dataset("d", "");
    let server = home.serve();
    assert_refused!(server.ask("d", json!({})), 503);
    server.push("d", "replace", json!([{"n": 2}, {"n": 1}, {"n": 2}]));
    assert_job!(server.push("d", "upsert", json!([{"n": 3}])), "failed", "key");
    assert_eq!(server.select("d", "n"), json!([2, 1, 2]));
}

#[test]
fn many_small_loads_leave_few_segments_and_jobs() {
    let home = Home::with_file(&numbered(2_000, 0), "");
    home.settings("[server]\njob_history = 10");
    let server = home.serve();
    for round in 0..40 {
        server.push(
            "d",
            "upsert",
            (0..100).map(|row| json!({"id": 1 + (round * 100 + row) % 2_000, "qty": round})).collect(),
        );
    }
    let dataset = server.get("datasets/d").ok();
    let jobs = server.get("jobs").ok();
    assert!(dataset["segments"].as_u64().unwrap() <= 3 && jobs["jobs"].as_array().unwrap().len() == 10, "{dataset}");
    assert_eq!(server.metric("d", "sum(qty)"), (20..40).sum::<i64>() * 100);
}

#[test]
fn an_upsert_names_the_columns_that_it_empties() {
    let home = Home::with_file("id,qty,name,city\n1,1,Acme,Lyon\n", "");
    let server = home.serve();
    let warnings = |operation, row| server.push("d", operation, json!([row]))["warnings"].take();
    assert_eq!(warnings("update", json!({"id": 1, "qty": 2})), json!([]));
    assert_eq!(warnings("upsert", json!({"id": 2, "qty": 2})), json!([]));
    assert_eq!(warnings("upsert", json!({"id": 2, "qty": 2, "name": "Birch", "city": null})), json!([]));
    let emptied = warnings("upsert", json!({"id": 1, "qty": 3}));
    assert!(emptied[0].as_str().unwrap().contains("lacks `name`, `city`,"), "{emptied}");
}

#[test]
fn local_stamps_west_of_utc_arrive_beside_a_stamp_in_the_future_or_none() {
    for rows in
        ["(1, datetime('now', '-11 hours')), (2, '2099-01-01 00:00:00')", "(1, '2099-01-01 00:00:00')", "(1, NULL)"]
    {
        let home = Home::with_table(
            &format!("CREATE TABLE t (id INTEGER, at DATETIME); INSERT INTO t VALUES {rows}"),
            "incremental.changed = 'at'",
        );
        let server = home.serve();
        server.incremental("d");
        home.sql("INSERT INTO t VALUES (3, datetime('now', '-11 hours'))");
        assert_eq!(changes(&server.incremental("d"))[0], 1, "{rows}");
    }
}

#[test]
pub fn a_key_that_changes_its_letter_case_is_warned_of() {
    let table = "CREATE TABLE t (id TEXT COLLATE NOCASE PRIMARY KEY, at DATETIME); INSERT INTO t VALUES ('acme', '2020-01-01'), ('McÖl 1', '2020-01-01')";
    let home = Home::with_table(table, "incremental.changed = 'at'");
    let server = home.serve();
    home.sql("INSERT INTO t VALUES ('Acmes', '2020-02-01')");
    assert_eq!(server.incremental("d")["warnings"], json!([]));
    home.sql("UPDATE t SET id = 'ACME', at = '2020-03-01' WHERE id = 'acme'; UPDATE t SET id = 'Mcöl 1', at = '2020-03-01' WHERE id LIKE 'M%'");
    assert!(warns(&server.incremental("d"), "2 new key(s) differ from stored ones only in letter case"));
    server.load("d", json!({"type": "deletes"}));
    assert_eq!(server.select("d", "id"), json!(["ACME", "Acmes", "Mcöl 1"]));
}
