//! Sequential loads, last runs and languages.

use crate::harness::*;

const ORDERS: &str = "CREATE TABLE t (id INTEGER, org TEXT, year INTEGER, qty INTEGER);
    INSERT INTO t VALUES (1, 'A', 2023, 1), (2, 'A', 2024, 1), (3, 'A', 2024, 1), (4, 'B', 2024, 1), (5, 'B', NULL, 1);";

fn queries_of(job: &Value, operation: &str) -> Value {
    job["queries"]
        .as_array()
        .unwrap()
        .iter()
        .filter(|query| query["operation"] == operation)
        .map(|query| query["identifier"].clone())
        .collect()
}

#[test]
pub fn reloading_one_identifier_leaves_the_others() {
    let home = Home::with_table(ORDERS, "sequential.controller = 'org'");
    let server = home.serve();
    let first = server.last_run("d", "");
    assert!(first.is_string() && server.last_run("d", "anything") == first);
    home.sql(
        "UPDATE t SET qty = 2; DELETE FROM t WHERE id = 1; INSERT INTO t VALUES (6, 'A', 2024, 2), (7, 'A', 2024, 2)",
    );
    let job = server.load("d", json!({"identifiers": ["A"]}));
    assert_eq!(
        (changes(&job), &job["type"], &job["identifiers"]),
        ([2, 2, 0, 1], &json!("sequential"), &json!([{"identifier": "A", "state": "succeeded", "rows": 4}]))
    );
    assert_eq!(server.select("d", "id,qty"), json!([[2, 2], [3, 2], [4, 1], [5, 1], [6, 2], [7, 2]]));
    assert!(server.last_run("d", "B") == first && server.last_run("d", "A") != first);
    home.sql("UPDATE t SET org = 'B' WHERE id = 2");
    server.load("d", json!({"identifiers": ["B"]}));
    assert_eq!(server.select_where("d", "org", json!({"filter": {"id": 2}})), json!(["B"]));
    server.job("datasets/d/rollback");
    assert_eq!(server.last_run("d", "B"), first);
}

#[test]
pub fn composite_identifiers_are_named_matched_or_discovered_in_tables_and_files() {
    let in_file = Home::with_file(
        "id,org,year,qty\n1,A,2023,1\n2,A,2024,1\n3,A,2024,1\n4,B,2024,1\n5,B,,1\n",
        "sequential.controller = ['org', 'year']",
    );
    for home in [Home::with_table(ORDERS, "sequential.controller = ['org', 'year']"), in_file] {
        let server = home.serve();
        let loaded = |identifiers: Value| {
            let job = server.load("d", json!({"type": "sequential", "identifiers": identifiers, "reset": true}));
            (each(&job["identifiers"], "identifier"), server.select("d", "id"))
        };
        assert_eq!(loaded(json!([])), (json!(["A|2023", "A|2024", "B|", "B|2024"]), json!([1, 2, 3, 4, 5])));
        assert_eq!(loaded(json!([{"year": 2024}])), (json!(["A|2024", "B|2024"]), json!([2, 3, 4])));
        assert_eq!(
            loaded(json!(["B|", " A | 2023 ", "x' OR '1'='1|1"])),
            (json!(["B|", "A|2023", "x' OR '1'='1|1"]), json!([1, 5]))
        );
        assert!(server.last_run("d", "A|02023").is_string() && server.last_run("d", "A|2024").is_null());
        assert_refused!(server.post("datasets/d/loads", json!({"identifiers": ["A"]})), 400, "org|year");
        assert_refused!(
            server.post("datasets/d/loads", json!({"identifiers": [format!("{}|1", "é".repeat(239))]})),
            400,
            "240"
        );
    }
}

#[test]
pub fn an_identifier_that_shrinks_is_held_and_one_that_left_the_source_is_removed() {
    let home = Home::with_table(ORDERS, "sequential.controller = 'org'");
    let server = home.serve();
    home.sql("DELETE FROM t WHERE org = 'B'");
    assert_job!(server.try_load("d", json!({"identifiers": ["A|B"]})), "held", "`B`", "2 rows to 0");
    assert_eq!(queries_of(&server.load("d", json!({"type": "sequential"})), "upsert"), json!(["A"]));
    assert_eq!(server.total("d"), 3);
}

#[test]
pub fn resume_reads_only_what_was_not_finished_and_the_later_row_wins() {
    let home = Home::with_table(
        "CREATE TABLE t (id INTEGER, org TEXT, qty INTEGER); INSERT INTO t VALUES (1, 'A', 1), (2, 'B', 1), (3, 'C', 1), (4, 'D', 1), (5, 'E', 1)",
        "sequential.controller = 'org'",
    );
    let server = home.serve();
    home.sql("UPDATE t SET qty = 2; UPDATE t SET qty = 'broken' WHERE org = 'C'");
    let failed = server.try_load("d", json!({"type": "sequential"}));
    assert_job!(failed, "failed", "`C`", "broken");
    assert_eq!(
        (each(&failed["identifiers"], "state"), server.metric("d", "sum(qty)")),
        (json!(["succeeded", "succeeded", "failed", "skipped", "skipped"]), json!(5))
    );
    drop(server);
    home.sql("UPDATE t SET qty = 3; UPDATE t SET org = 'E' WHERE id = 1; INSERT INTO t VALUES (6, 'A', 3)");
    let server = home.serve();
    let resumed = server.job("jobs/2/resume");
    assert_eq!(queries_of(&resumed, "upsert"), json!(["C", "D", "E"]));
    assert_eq!(server.select("d", "org,qty"), json!([["E", 3], ["B", 2], ["C", 3], ["D", 3], ["E", 3]]));
    assert!(
        server.last_run("d", "") == server.last_run("d", "A") && server.last_run("d", "A") != server.last_run("d", "C")
    );
    assert_eq!(home.folders("indexes"), ["d-1", "d-2"]);
}

#[test]
pub fn a_resume_after_a_later_load_never_brings_older_rows_back() {
    let home = Home::with_table(ORDERS, "sequential.controller = 'org'");
    let server = home.serve();
    home.sql("UPDATE t SET qty = 'broken' WHERE org = 'B'");
    assert_job!(server.try_load("d", json!({"type": "sequential"})), "failed");
    home.sql("UPDATE t SET qty = 7");
    server.load("d", json!({}));
    assert_job!(server.job("jobs/2/resume"), "succeeded");
    assert_eq!(server.metric("d", "sum(qty)"), 35);
}

#[test]
pub fn languages_fold_into_one_row_however_they_are_read() {
    let table = "CREATE TABLE t (id INTEGER, language TEXT, name TEXT, qty INTEGER, at DATETIME);
        INSERT INTO t VALUES (1, 'FR', 'Boulon', 5, '2020-01-01'), (1, 'US', 'Bolt', 5, '2020-01-01'), (2, 'US', 'Nut', 6, '2020-01-02')";
    for (by_language, queries) in [("NONE", 1), ("ALL", 2), ("x,d", 2)] {
        let home = Home::with_table(
            table,
            "languages = {attribute = 'language', translated = ['name'], default = 'US'}\nincremental.changed = 'at'",
        );
        home.settings(&format!("[sequential_load]\nby_language = '{by_language}'"));
        let server = home.serve();
        let in_french = |query: Value| server.select_where("d", "name", json!({"language": "FR", "search": query}));
        assert_eq!(queries_of(&server.first_job(), "upsert").as_array().unwrap().len(), queries);
        assert_eq!(server.select("d", "id,name,qty"), json!([[1, "Bolt", 5], [2, "Nut", 6]]));
        assert_eq!(
            [in_french(json!("")), in_french(json!("nut")), in_french(json!("bolt"))],
            [json!(["Boulon", "Nut"]), json!(["Nut"]), json!([])]
        );
        home.sql("UPDATE t SET name = 'Vis', at = datetime() WHERE language = 'FR'");
        assert_eq!(changes(&server.incremental("d")), [0, 1, 1, 0]);
        assert_eq!((in_french(json!("vis")), server.select("d", "name")), (json!(["Vis"]), json!(["Bolt", "Nut"])));
        server.push("d", "update", json!([{"id": 2, "language": "FR", "name": "Écrou"}]));
        assert_eq!(
            (in_french(json!("ecr")), server.select("d", "name,qty")),
            (json!(["Écrou"]), json!([["Bolt", 5], ["Nut", 6]]))
        );
        server.load("d", json!({"languages": ["US"]}));
        server.set_last_run("d", json!({"last_run": null}));
        server.incremental("d");
        assert_eq!(in_french(json!("")), json!(["Bolt", "Nut"]));
    }
}

fn by_org_and_year() -> Home {
    let home = Home::new();
    home.sql("CREATE TABLE t (id INTEGER, org TEXT, year INTEGER, at DATETIME); INSERT INTO t VALUES (1, 'A', 2026, '2020-01-02'), (2, 'B', 2026, '2020-01-02')");
    let source = "source = {connection = 'db', sql = 'SELECT *, :tag AS tag FROM t', params.tag = 'usual'}";
    home.dataset(
        "d",
        &format!("key = 'id'\nsequential.controller = ['org', 'year']\nincremental.changed = 'at'\n{source}"),
    );
    home
}

#[test]
fn a_new_identifier_arrives_where_its_like_were_loaded_by_one_controller() {
    let home = by_org_and_year();
    home.ok(&["load", "d", "--where", "org=A", "--param", "tag=own"]);
    home.sql("INSERT INTO t VALUES (3, 'A', 2027, '2020-01-01'), (4, 'B', 2027, '2020-01-03')");
    let server = home.serve();
    assert_eq!(changes(&server.incremental("d"))[0], 1);
    assert_eq!(server.select("d", "id,tag"), json!([[1, "own"], [3, "own"]]));
}

#[test]
fn an_identifier_that_cannot_exist_is_refused_and_one_that_does_not_is_warned_of() {
    let home = by_org_and_year();
    assert!(
        home.fails(&["load", "d", "--identifier", "A|2026", "--identifier", "A|abc"]).contains("`year` is an integer")
    );
    let server = home.serve();
    server.load("d", json!({}));
    assert_refused!(server.post("datasets/d/loads", json!({"identifiers": [{"year": "abc"}]})), 400, "`abc` is not");
    for kind in ["full", "incremental", "historical", "deletes"] {
        let job = server.load("d", json!({"type": kind, "identifiers": ["A|2026", "A|2099", {"org": "Z"}]}));
        assert!(warns(&job, "`A|2099`") && warns(&job, "`Z|`") && !warns(&job, "`A|2026`"), "{job}");
    }
}
