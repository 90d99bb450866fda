//! What every database must do. The tests in `mod.rs` run these on each server.

use crate::docs::journal_triggers;
use crate::harness::databases::{Database, Kind, PASSWORD, open_transaction};
use crate::harness::*;

/// Plain SQL only, so that it runs on servers that these tests have never met.
pub fn contract(database: &Database) {
    let other = |variable: &str, usual: &str| {
        std::env::var(variable).ok().filter(|_| database.kind == Kind::Foreign).unwrap_or(usual.to_owned())
    };
    let stamp = other(
        "LIVESET_TEST_TIMESTAMP",
        if matches!(database.kind, Kind::Mariadb | Kind::Mysql) { "DATETIME(6)" } else { "TIMESTAMP" },
    );
    let long_text = other("LIVESET_TEST_TEXT", "TEXT");
    let wide = "é".repeat(15_000);
    if database.kind == Kind::Foreign {
        database.sql("DROP TABLE liveset_contract");
    }
    let insert = |values: &str| format!("INSERT INTO liveset_contract VALUES ({values});");
    database.sql(&[
        format!("CREATE TABLE liveset_contract (id NUMERIC(18), org VARCHAR(20), fiscal INTEGER, amount NUMERIC(12, 2), note {long_text}, changed {stamp});"),
        insert(&format!("9007199254740993, 'a', 2024, 0.11, '{wide}', '2020-01-01 10:00:00'")),
        insert("2, 'A', 2024, -20.25, 'größe', '2020-01-02 10:00:00'"),
        insert("3, 'A', NULL, NULL, NULL, '2020-01-03 10:00:00'"),
        insert("4, '007', 2023, 5, 'x', '2020-01-04 10:00:00'"),
    ].concat());
    let home = database.home("timezone = 'America/New_York'");
    let rest = "sequential.controller = ['org', 'fiscal']\nincremental.changed = 'changed'\ndeletes.detect = true\n";
    home.table("d", "liveset_contract", rest);
    let rule = "[[rules]]\non = 'incremental'\noperation = 'upsert'\nsql = 'SELECT * FROM liveset_contract WHERE org = :org AND changed >= :last_run AND (:least IS NULL OR id > :least)'";
    home.dataset("ruled", &format!("key = 'id'\nsequential.controller = 'org'\nincremental.changed = 'changed'\n[source]\nconnection = 'db'\nsql = 'SELECT * FROM liveset_contract WHERE id > :least'\nparams.least = 2\n{rule}"));
    let server = home.serve();
    assert_job!(server.first_job(), "succeeded");
    let expected = format!(
        r#"[[2, "A", -20.25, "größe", "2020-01-02T15:00:00Z"], [3, "A", null, null, "2020-01-03T15:00:00Z"], [4, "007", 5.00, "x", "2020-01-04T15:00:00Z"], [9007199254740993, "a", 0.11, "{wide}", "2020-01-01T15:00:00Z"]]"#
    );
    assert_eq!(server.select("d", "id,org,amount,note,changed"), exact(&expected));

    let job = server.load("d", json!({"type": "sequential"}));
    assert_eq!(
        (changes(&job), each(&job["identifiers"], "identifier")),
        ([0, 0, 4, 0], json!(["007|2023", "A|", "A|2024", "a|2024"]))
    );
    let job = server.load("d", json!({"identifiers": ["A|2024", "x' OR '1'='1|2024"]}));
    assert_eq!(each(&job["identifiers"], "rows"), json!([1, 0]));

    server.load("d", json!({}));
    database.sql(&format!("UPDATE liveset_contract SET amount = 6, changed = '2020-01-04 10:01:00' WHERE id = 3; DELETE FROM liveset_contract WHERE id = 2; {}", insert("5, 'A', 2024, 1, 'x', NULL")));
    let job = server.incremental("d");
    assert_eq!((changes(&job), warns(&job, "standby")), ([1, 1, 1, 1], database.is_standby()));
    assert_eq!(changes(&server.incremental("ruled")), [0, 1, 1, 0]);

    home.table("stamped", "liveset_contract", "sequential.controller = ['changed', 'org']");
    database.sql(&insert("6, '東京', 2024, 1, '𝄞', '2020-01-04 10:00:00'"));
    server.reload();
    for load in [
        json!({"type": "sequential"}),
        json!({"type": "sequential"}),
        json!({"identifiers": ["2020-01-04T15:00:00Z|東京"]}),
    ] {
        let job = server.load("stamped", load);
        let identifiers = job["identifiers"].as_array().unwrap();
        assert!(!identifiers.is_empty() && identifiers.iter().all(|identifier| identifier["rows"] == 1), "{job}");
        assert_eq!((server.total("stamped"), &job["warnings"]), (5, &json!([])));
    }
    assert_eq!(server.select_where("stamped", "org,note", json!({"filter": {"id": 6}})), json!([["東京", "𝄞"]]));

    let before = server.last_run("d", "");
    database.sql("DROP TABLE liveset_contract");
    assert_job!(server.try_load("d", json!({})), "failed", "connection `db`");
    assert_eq!((server.total("d"), server.last_run("d", "")), (4, before));
    assert!(!home.log().contains(PASSWORD) && !server.get("jobs").text().contains(PASSWORD));
}

/// Stamps that are text, in spellings that sort as their times do and in one that does not.
pub fn stamps_as_text(database: &Database) {
    let home = database.home("");
    let spellings = [
        ("us", "12/26/2025 23:41:46", "01/13/2026 08:00:00"),
        ("offsets", "2026-01-02T09:00:00+09:00", "2026-01-01T20:00:00-05:00"),
    ];
    for (table, first, _) in spellings {
        database.sql(&format!(
            "CREATE TABLE {table} (id INTEGER, changed VARCHAR(40)); INSERT INTO {table} VALUES (1, '{first}');"
        ));
        home.table(
            table,
            table,
            "attributes.changed = 'timestamp'\nincremental.changed = 'changed'\nsequential.controller = 'changed'",
        );
    }
    let server = home.serve();
    for (table, _, later) in spellings {
        database.sql(&format!("INSERT INTO {table} VALUES (2, '{later}');"));
        let job = server.incremental(table);
        assert_eq!((changes(&job)[0], warns(&job, "cannot compare `changed`")), (1, table == "us"), "{job}");
        assert_eq!(changes(&server.load(table, json!({"type": "sequential"}))), [0, 0, 2, 0]);
    }
}

pub fn adding_tables(database: &Database) {
    database.sql(
        "CREATE TABLE keyed (a INTEGER, b INTEGER, c INTEGER, PRIMARY KEY (c, a)); CREATE TABLE unkeyed (a INTEGER);",
    );
    let home = Home::empty();
    for table in ["keyed", "unkeyed"] {
        home.ok(&["add", table, "--connection", &database.url, "--table", table]);
    }
    let text = |name: &str| home.read(&format!("config/{name}.toml"));
    assert!(text("datasets/keyed").starts_with(r#"key = ["c", "a"]"#) && text("datasets/unkeyed").starts_with('#'));
    assert_eq!(text("liveset").matches(&database.url).count(), 1);
    if database.kind == Kind::Postgres {
        database.sql(r#"CREATE TABLE "Invoice" ("Id" INTEGER PRIMARY KEY); INSERT INTO "Invoice" VALUES (1);"#);
        home.ok(&["add", "invoices", "--connection", &database.url, "--table", "Invoice"]);
        assert!(text("datasets/invoices").starts_with(r#"key = ["Id"]"#));
        assert!(home.ok(&["load", "invoices"]).contains("1 inserted"));
    }
}

/// `instant` is the server's type for one. The connection names no zone.
pub fn stamps_in_the_servers_zone(database: &Database, instant: &str, local: &str) {
    let in_its_zone = if database.kind == Kind::Postgres { "RESET TimeZone;" } else { "SET time_zone = DEFAULT;" };
    database.sql(&format!("CREATE TABLE zoned (id INTEGER, at {instant} NULL, created {local});
        INSERT INTO zoned VALUES (1, '2024-11-03 08:30:00.25', '2020-01-01'), (2, '2024-11-03 09:30:00', '2020-01-01');"));
    let home = database.home("");
    home.table("instants", "zoned", "incremental.changed = 'at'\nsequential.controller = 'at'");
    let source = |sql: &str| format!("key = 'id'\nsource = {{connection = 'db', sql = '{sql}'}}\n");
    home.dataset("ruled", &(source("SELECT * FROM zoned WHERE at >= :last_run") + "incremental.changed = 'at'"));
    home.dataset(
        "mixed",
        &(source("SELECT id, COALESCE(at, created) AS changed FROM zoned") + "incremental.changed = 'changed'"),
    );
    home.dataset("ordered", "source = {connection = 'db', sql = 'SELECT z.*, 1 AS one FROM zoned z ORDER BY id DESC'}");
    home.dataset("listed", &source("SELECT id, z.at AS seen FROM zoned z"));
    let server = home.serve();
    // In Los Angeles both are 01:30.
    assert_eq!(server.select("instants", "at"), json!(["2024-11-03T08:30:00.25Z", "2024-11-03T09:30:00Z"]));
    assert_eq!(server.select("listed", "seen"), server.select("instants", "at"));
    assert_eq!(
        (server.select("ordered", "id"), &server.select("ordered", "at")[0]),
        (json!([2, 1]), &json!("2024-11-03T09:30:00Z"))
    );
    assert_eq!(changes(&server.load("instants", json!({"type": "sequential"}))), [0, 0, 2, 0]);
    for id in [3, 4] {
        database.sql(&format!("{in_its_zone} INSERT INTO zoned VALUES ({id}, CURRENT_TIMESTAMP, LOCALTIMESTAMP);"));
        for dataset in ["instants", "ruled", "mixed"] {
            assert_eq!(changes(&server.incremental(dataset))[0], 1, "{dataset}");
        }
    }
    if database.kind != Kind::Postgres {
        home.dataset(
            "until_now",
            &source("SELECT id FROM zoned WHERE created <= NOW() AND created > NOW() - INTERVAL 1 HOUR"),
        );
        server.reload();
        assert_eq!(server.load("until_now", json!({}))["rows_after"], 2);
    }
}

/// With the very triggers that the manual gives.
pub fn journal(database: &Database, heading: &str) {
    database.sql("CREATE TABLE invoices (id INTEGER PRIMARY KEY, name VARCHAR(20)); INSERT INTO invoices VALUES (1, 'A'), (2, 'B'), (3, 'C'), (4, 'D');");
    database.sql(&journal_triggers(heading));
    let home = database.home("");
    home.table(
        "j",
        "invoices",
        "deletes.mode = 'soft'\njournal = {table = 'j_invoices', position = 'jrn_seq', flag = 'jrn_flag'}",
    );
    let server = home.serve();
    database.sql("DELETE FROM invoices WHERE id = 4; UPDATE invoices SET name = 'b' WHERE id = 2; UPDATE invoices SET id = 30 WHERE id = 3; INSERT INTO invoices VALUES (5, 'E'); DELETE FROM invoices WHERE id = 5;");
    let job = server.incremental("j");
    assert_eq!((changes(&job), &job["warnings"]), ([1, 1, 0, 2], &json!([])));
    assert_eq!(
        server.select_where("j", "id,name,_deleted", json!({"deleted": "include"})),
        json!([[1, "A", false], [2, "b", false], [3, "C", true], [4, "D", true], [30, "C", false]])
    );
    database.sql("INSERT INTO j_invoices (jrn_flag, id) SELECT jrn_flag, id FROM j_invoices;");
    assert_eq!(server.incremental("j")["generation"], Value::Null);
    if database.kind != Kind::Sqlite {
        let commit = open_transaction(database, "INSERT INTO invoices VALUES (6, 'late')");
        database.sql("INSERT INTO invoices VALUES (7, 'early');");
        assert_eq!(changes(&server.incremental("j")), [1, 0, 0, 0]);
        commit();
        assert_eq!(changes(&server.incremental("j")), [1, 0, 0, 0]);
    }
}

/// A source that is killed, cancelled or silent. `slow` gives rows and then sleeps; `running` lists its connections.
pub fn interruptions(database: &Database, slow: &str, running: &str, kill: impl Fn(&str) -> String) {
    let home = database.home("");
    home.dataset("d", &format!("[source]\nconnection = 'db'\nsql = \"{slow}\"\nparams.seconds = 0"));
    let server = home.serve();
    let start = || {
        let job = server.post("datasets/d/loads", json!({"params": {"seconds": 600}})).ok();
        (job, eventually("the query", || Some(database.sql(running)).filter(|id| !id.is_empty())))
    };
    let (job, id) = start();
    database.sql(&kill(&id));
    assert_job!(server.wait(&job), "failed", "connection `db`");
    assert_job!(server.job(&format!("jobs/{}/cancel", start().0["id"])), "cancelled");
    eventually("the server to stop the query", || database.sql(running).is_empty().then_some(()));
    database.connect(&home, &database.url, "stall_timeout = '2s'");
    server.reload();
    assert_job!(server.try_load("d", json!({"params": {"seconds": 600}})), "failed", "stall_timeout");
    assert_eq!((server.total("d"), &server.get("datasets/d").ok()["generation"]), (5_000, &json!("d-1")));
}
