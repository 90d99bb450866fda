//! Edits of a definition between loads.

use crate::harness::*;

const TABLE: &str = "CREATE TABLE t (id INTEGER, org TEXT, net INTEGER, tax INTEGER, at DATETIME); CREATE TABLE gone (id INTEGER, at DATETIME);
    INSERT INTO t VALUES (1, 'A', 100, 20, '2020-01-01 00:00:00'), (2, 'B', 100, 20, '2020-02-01 00:00:00')";
const NET: &str = "SELECT id, org, at, net AS amount FROM t";
const GROSS: &str = "SELECT id, org, at, net + tax AS amount FROM t";

fn define(home: &Home, sql: &str, more: &str) {
    let usual = "key = 'id'\nincremental.changed = 'at'\nsequential.controller = 'org'";
    home.dataset("d", &format!("{usual}\nsource = {{connection = 'db', sql = \"\"\"{sql}\"\"\"}}\n{more}"));
}

fn loaded(more: &str) -> (Home, Server) {
    let home = Home::new();
    home.sql(TABLE);
    define(&home, NET, more);
    let server = home.serve();
    (home, server)
}

fn outdated(server: &Api) -> Value {
    server.reload();
    server.get("datasets/d").ok()["outdated"].take()
}

#[test]
fn an_incremental_load_after_an_edit_reads_everything_once_and_still_deletes() {
    let rule = "[[rules]]\non = 'incremental'\noperation = 'delete'\nsql = 'SELECT id FROM gone WHERE at >= :last_run'";
    let (home, server) = loaded(rule);
    home.sql("INSERT INTO t VALUES (3, 'B', 1, 1, '2020-02-01 00:00:00')");
    server.incremental("d");
    home.sql("DELETE FROM t WHERE id = 3; INSERT INTO gone VALUES (3, '2020-03-01 00:00:00')");
    define(&home, GROSS, rule);
    assert_eq!(outdated(&server), "`source.sql` changed");
    assert!(home.ok(&["status"]).contains("outdated: `source.sql` changed"));
    let job = server.incremental("d");
    assert_eq!(job["warnings"], json!(["every row was read, and not only the changes, since `source.sql` changed"]));
    assert_eq!((server.metric("d", "sum(amount)"), outdated(&server)), (json!(240), Value::Null));
    assert_eq!(changes(&server.incremental("d")), [0, 0, 1, 0]);
    server.job("datasets/d/rollback");
    assert_eq!(outdated(&server), "`source.sql` changed");
}

#[test]
fn a_load_that_leaves_old_rows_says_so() {
    let (home, server) = loaded("");
    define(&home, GROSS, "");
    server.reload();
    let mixes = |job: &Value| warns(job, "still has rows from before `source.sql` changed");
    assert!(mixes(&server.push("d", "update", json!([{"id": 1, "amount": 1}]))));
    assert!(mixes(&server.load("d", json!({"type": "historical", "since": "2020-01-15"}))));
    // Going back does not undo what those loads wrote.
    define(&home, NET, "");
    assert_eq!(outdated(&server), "`source.sql` changed");
    assert!(mixes(&server.load("d", json!({"identifiers": ["A"]}))));
    assert!(!mixes(&server.load("d", json!({"type": "historical", "identifiers": ["B"]}))));
    assert_eq!(outdated(&server), Value::Null);

    define(&home, &format!("{GROSS} WHERE id = 1"), "");
    server.reload();
    assert!(warns(&server.incremental("d"), "1 row(s) that the source no longer gives"));
    let job = server.incremental("d");
    assert!(mixes(&job) && !warns(&job, "every row was read"));
    server.load("d", json!({"type": "deletes"}));
    assert_eq!((server.select("d", "amount"), outdated(&server)), (json!([120]), Value::Null));
}

#[test]
fn only_what_shapes_rows_outdates_them() {
    let (home, server) = loaded("");
    let relaid = "select id,org , at,\n  net as amount -- for now\n FROM /* the table */ t;";
    let toggles =
        "online = false\ncache = false\nkeep = 9\nenabled = false\nchecks.min_rows = 1\ndeletes.detect = true";
    define(&home, relaid, &format!("# A note.\n{toggles}\nattributes.amount = 'integer'"));
    home.settings("stall_timeout = '1h'");
    assert_eq!(outdated(&server), Value::Null);
    for (more, setting) in [
        ("attributes.amount = 'string'", "attributes.amount.type"),
        ("attributes.org.split = ','", "attributes.org.split"),
        ("attributes.org.search = false", "attributes.org.search"),
        ("dimension.history = 'org'", "dimension"),
        ("[[rules]]\non = 'full'\noperation = 'update'\nsql = 'SELECT 1'", "rules"),
    ] {
        define(&home, NET, more);
        assert_eq!(outdated(&server), format!("`{setting}` changed"));
    }
    define(&home, NET, "");
    home.settings("timezone = 'Asia/Tokyo'");
    assert_eq!(outdated(&server), "`source.timezone` changed");
    home.write("config/liveset.toml", ONLINE.replace("db.sqlite", "other.sqlite"));
    assert_eq!(outdated(&server), "`source.connection` changed");
}

#[test]
fn identifiers_of_other_controllers_are_forgotten() {
    let (home, server) = loaded("");
    server.load("d", json!({"identifiers": ["A"], "reset": true}));
    let definition = home.read("config/datasets/d.toml");
    home.dataset("d", &definition.replace("controller = 'org'", "controller = ['amount', 'org']"));
    server.reload();
    assert!(warns(&server.incremental("d"), "`sequential.controller` has changed"));
    assert_eq!(server.total("d"), 2);
}
