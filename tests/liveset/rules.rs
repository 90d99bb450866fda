//! Hand-written queries and parameters.

use crate::harness::*;

fn rule(on: &str, operation: &str, sql: &str) -> String {
    format!("[[rules]]\non = '{on}'\noperation = '{operation}'\nsql = \"{sql}\"\n")
}

#[test]
pub fn delete_by_query_follows_sql_like() {
    let rules = rule("incremental", "upsert", "SELECT * FROM t WHERE id = '12-2'")
        + &rule(
            "incremental",
            "delete_by_query",
            "SELECT 'ID' AS attribute_name, '12-%' AS attribute_value, 'LIKE' AS operator UNION SELECT 'id', '7', '='",
        );
    let home = Home::with_table(
        "CREATE TABLE t (id TEXT); INSERT INTO t VALUES ('12-1'), ('12-2'), ('112-1'), ('7'), ('77')",
        &rules,
    );
    let server = home.serve();
    let job = server.incremental("d");
    assert_eq!((server.select("d", "id"), changes(&job)), (json!(["112-1", "12-2", "77"]), [0, 0, 1, 2]));
    assert_eq!((&job["queries"][0]["rows"], &job["queries"][0]["matched"]), (&json!(2), &json!(3)));
}

#[test]
fn a_like_with_no_wildcard_that_deletes_nothing_says_why() {
    let rules = rule("INCREMENTAL_LOAD", "UPSERT", "SELECT * FROM t WHERE 0")
        + &rule("INCREMENTAL_LOAD", "DELETE_BY_QUERY", "SELECT 'id', pattern, 'LIKE' FROM gone");
    let tables = "CREATE TABLE t (id TEXT); INSERT INTO t VALUES ('10249-14'), ('7'), ('8');
                  CREATE TABLE gone (pattern TEXT); INSERT INTO gone VALUES ('10249')";
    let home = Home::with_table(tables, &rules);
    let server = home.serve();
    let job = server.incremental("d");
    assert!(job["warnings"][0].as_str().unwrap().contains("LIKE `10249` has no `%`"), "{job}");
    home.sql("UPDATE gone SET pattern = '10249-%'");
    assert_eq!((server.incremental("d")["warnings"].take(), server.total("d")), (json!([]), 2));
}

#[test]
pub fn rules_take_effect_in_order_and_counts_are_net() {
    let rules = [
        rule("full", "upsert", "SELECT id, org, 'first' AS origin FROM t WHERE org = :org"),
        rule("full", "update", "SELECT id, 'early' AS note FROM t"),
        rule("full", "upsert", "SELECT id, org, 'second' AS origin FROM t WHERE id = 2 AND org = :org"),
        rule("full", "update", "SELECT id, :identifier AS tag FROM t WHERE org = :org"),
        rule("incremental", "delete", "SELECT id FROM t WHERE id = 3 AND :last_run > '2000-01-01'"),
        rule("incremental", "upsert", "SELECT id, org, '' AS origin, '' AS note, '' AS tag FROM t WHERE 0"),
    ];
    let home = Home::with_table(
        "CREATE TABLE t (id INTEGER, org TEXT); INSERT INTO t VALUES (1, 'A'), (2, 'A'), (3, 'B')",
        &format!("sequential.controller = 'org'\n{}", rules.concat()),
    );
    let server = home.serve();
    assert_eq!(
        server.select("d", "origin,note,tag"),
        json!([["first", "early", "A"], ["second", null, "A"], ["first", "early", "B"]])
    );
    assert_eq!(changes(&server.load("d", json!({"identifiers": ["A"]}))), [0, 0, 2, 0]);
    assert_eq!(changes(&server.incremental("d")), [0, 0, 0, 1]);
}

#[test]
pub fn later_loads_reuse_the_parameters_of_their_rows() {
    let home = Home::new();
    home.sql("CREATE TABLE t (id INTEGER, org TEXT, ledger TEXT); INSERT INTO t VALUES (1, 'A', 'main'), (2, 'A', 'tax'), (3, 'B', 'main'), (4, 'B', 'tax')");
    home.dataset("d", "key = 'id'\nchecks.max_shrink = 1\nsequential.controller = 'org'\ndeletes.detect = true\n[source]\nconnection = 'db'\nsql = \"SELECT * FROM t WHERE ledger = :ledger; -- :not\"\nparams.ledger = 'main'");
    let server = home.serve();
    server.load("d", json!({"identifiers": ["B"], "params": {"ledger": "tax"}}));
    home.sql("INSERT INTO t SELECT id + 10, org, ledger FROM t");
    for _ in 0..2 {
        server.incremental("d");
        assert_eq!(server.select("d", "id"), json!([1, 4, 11, 14]));
    }
    assert_refused!(server.post("datasets/d/loads", json!({"params": {"leger": "x"}})), 400, "did you mean `ledger`");
}
