//! Several sources for one dataset.

use crate::harness::*;

const TABLES: &str = "
    CREATE TABLE eu (id INTEGER PRIMARY KEY, org TEXT, amount INTEGER, at DATETIME);
    CREATE TABLE us (id INTEGER PRIMARY KEY, org TEXT, amount INTEGER, at DATETIME, state TEXT);
    INSERT INTO eu VALUES (1, 'A', 10, '2020-01-01 00:00:00'), (2, 'A', 20, '2020-01-02 00:00:00'), (3, 'B', 30, '2020-01-03 00:00:00');
    INSERT INTO us VALUES (1, 'A', 100, '2020-01-01 00:00:00', 'NY'), (2, 'B', 200, '2020-01-02 00:00:00', 'TX');";

fn table(name: &str) -> String {
    format!("[[sources]]\nname = '{name}'\nconnection = 'db'\ntable = '{name}'\n")
}

const MANUAL: &str = "[[sources]]\nname = 'manual'\n";

/// `d`, from the tables `eu` and `us` and from pushes.
fn two_tables(more: &str) -> Home {
    let home = Home::new();
    home.sql(TABLES);
    home.dataset("d", &format!("key = 'id'\n{more}\n{}{}{MANUAL}", table("eu"), table("us")));
    home
}

fn amounts(server: &Api) -> Value {
    server.select("d", "_source,id,amount")
}

#[test]
pub fn sources_share_a_key_and_are_loaded_together_or_alone() {
    let home = two_tables("incremental.changed = 'at'\nsequential.controller = 'org'");
    let server = home.serve();
    assert_eq!(server.get("datasets/d").ok()["key_attributes"], json!(["_source", "id"]));
    assert_eq!(server.select("d", "state"), json!([null, null, null, "NY", "TX"]));
    assert_job!(server.push("d", "upsert&source=manual", json!([{"id": 1, "amount": 7, "note": "n"}])), "succeeded");
    assert_refused!(server.post("datasets/d/rows?operation=upsert&format=json", json!([])), 400, "eu, us, manual");
    assert_refused!(server.post("datasets/d/loads", json!({"sources": ["manual"]})), 400, "only takes pushed rows");
    assert_refused!(server.post("datasets/d/loads", json!({"sources": ["uk"]})), 400, "no source `uk`");
    assert_job!(
        server.push("d", "upsert&source=manual", json!([{"_source": "eu", "id": 1}])),
        "failed",
        "`_source` is `eu`"
    );

    home.sql("UPDATE eu SET amount = 11, at = '2020-02-01 00:00:00' WHERE id = 1; DELETE FROM eu WHERE id = 2; ALTER TABLE us RENAME TO away");
    let before = amounts(&server);
    assert_job!(server.try_load("d", json!({})), "failed", "source `us`", "no such table");
    assert_eq!(amounts(&server), before);
    let last_run = |source: &str| server.get(&format!("datasets/d/last-runs?source={source}")).ok()["last_run"].take();
    let of_eu = last_run("eu");
    let of_us = last_run("us");
    assert_eq!(changes(&server.load("d", json!({"sources": ["EU"]}))), [0, 1, 1, 1]);
    assert!(last_run("eu") != of_eu && last_run("us") == of_us && server.last_run("d", "") == of_us);

    home.sql("ALTER TABLE away RENAME TO us; UPDATE us SET amount = 201 WHERE id = 2");
    let job = server.load("d", json!({"identifiers": ["B"]}));
    assert_eq!((changes(&job), each(&job["identifiers"], "source")), ([0, 1, 1, 0], json!(["eu", "us"])));
    let job = server.load("d", json!({}));
    assert_eq!((changes(&job), &job["warnings"]), ([0, 0, 4, 0], &json!([])));
    let expected = json!([["eu", 1, 11], ["eu", 3, 30], ["manual", 1, 7], ["us", 1, 100], ["us", 2, 201]]);
    assert_eq!((amounts(&server), server.select("d", "note")), (expected, json!([null, null, "n", null, null])));

    assert_job!(server.push("d", "replace&force=true&source=manual", json!([{"id": 9, "amount": 1}])), "succeeded");
    assert_job!(server.push("d", "update&source=us", json!([{"id": 1, "amount": 2}])), "succeeded");
    assert_job!(server.push("d", "delete&source=eu", json!([{"id": 1}])), "succeeded");
    assert_eq!(amounts(&server), json!([["eu", 3, 30], ["manual", 9, 1], ["us", 1, 2], ["us", 2, 201]]));

    server.send("PUT", "datasets/d/last-runs?source=us", r#"{"last_run": null}"#).ok();
    let listed = server.get("datasets/d/last-runs").ok();
    assert!(
        listed["sources"]["us"]["last_run"].is_null() && listed["sources"]["eu"]["last_run"].is_string(),
        "{listed}"
    );
    assert!(home.ok(&["last-run", "d"]).contains("Source us"));
    assert!(home.ok(&["load", "d", "--source", "us", "--type", "incremental"]).contains("2 read"));
}

#[test]
pub fn deletes_and_checks_go_by_source() {
    let home = two_tables("deletes.mode = 'soft'");
    let server = home.serve();
    home.sql("DELETE FROM us");
    let held = server.try_load("d", json!({"type": "deletes"}));
    assert_job!(held, "held", "the source `us` of d would go from 2 rows to 0");
    assert_job!(server.job(&format!("jobs/{}/publish", held["id"])), "succeeded");
    home.sql("DELETE FROM eu WHERE id = 3");
    server.load("d", json!({"type": "deletes", "sources": ["eu"]}));
    server.load("d", json!({"reset": true, "sources": ["us"]}));
    assert_eq!(
        server.select_where("d", "_source,_deleted", json!({"deleted": "include"})),
        json!([["eu", false], ["eu", false], ["eu", true]])
    );

    home.sql("ALTER TABLE eu DROP COLUMN amount");
    assert_job!(server.try_load("d", json!({})), "held", "source `eu`: the column `amount` has vanished");
    home.dataset("d", &format!("key = 'id'\ndeletes.mode = 'soft'\n{}", table("us")));
    server.reload();
    let job = server.incremental("d");
    assert_eq!(changes(&job), [0; 4]);
    assert!(job["warnings"].to_string().contains("the source `eu` is no longer defined, and its rows stay"), "{job}");
    assert_job!(
        server.try_load("d", json!({})),
        "held",
        "the sources that d no longer defines would go from 2 rows to 0"
    );
}

#[test]
pub fn each_source_has_its_own_journal_and_archive() {
    let home = Home::new();
    home.sql(TABLES);
    home.sql("CREATE TABLE j_eu (n INTEGER, id INTEGER); CREATE TABLE j_us (n INTEGER, id INTEGER)");
    let journal = |name| format!("{}journal = {{table = 'j_{name}', position = 'n'}}\n", table(name));
    let definition = "key = 'id'\nchecks.max_shrink = 1\ndeletes.created = 'at'";
    home.dataset("d", &format!("{definition}\n{}archived_until = 2020-01-01\n{}", journal("eu"), journal("us")));
    let server = home.serve();
    home.sql("DELETE FROM eu WHERE id = 2; INSERT INTO j_eu VALUES (1, 2); UPDATE us SET amount = 5; INSERT INTO j_us VALUES (1, 1), (2, 1)");
    assert_eq!(changes(&server.incremental("d")), [0, 1, 0, 1]);
    let listed = server.get("datasets/d/last-runs").ok();
    assert_eq!(
        [&listed["sources"]["eu"]["journal"]["position"], &listed["sources"]["us"]["journal"]["position"]],
        [1, 2]
    );
    home.sql("DELETE FROM eu WHERE id = 1; DELETE FROM us WHERE id = 1");
    server.load("d", json!({}));
    assert_eq!(amounts(&server), json!([["eu", 1, 10], ["eu", 3, 30], ["us", 2, 5]]));
}

#[test]
pub fn a_source_may_lack_any_column_but_the_keys_and_spell_its_values_its_own_way() {
    let home = Home::new();
    home.sql(TABLES);
    home.sql("CREATE TABLE budget (id INTEGER, planned INTEGER); INSERT INTO budget VALUES (1, 5)");
    home.write("de.csv", "id;org;amount\n1;A;1.250,5\n");
    let sources = [table("budget"), table("eu"), "[[sources]]\nname = 'de'\nfile = 'de.csv'\n".to_owned()].concat();
    home.dataset("d", &format!("key = 'id'\nincremental.changed = 'at'\nsequential.controller = 'org'\n{sources}"));
    let server = home.serve();
    home.sql("UPDATE budget SET planned = 6");
    assert_eq!(changes(&server.incremental("d"))[1], 1);
    for (load, read) in
        [(json!({"type": "sequential"}), 5), (json!({"identifiers": ["A"]}), 3), (json!({"type": "deletes"}), 0)]
    {
        assert_eq!(changes(&server.load("d", load)), [0, 0, read, 0]);
    }
    assert_eq!(
        server.select("d", "planned,amount"),
        exact("[[6, null], [null, 1250.5], [null, 10.0], [null, 20.0], [null, 30.0]]")
    );
    home.write("de.csv", "nr;amount\n1;2\n");
    assert_job!(server.try_load("d", json!({})), "failed", "source `de`", "no column `id`");
}

#[test]
pub fn rows_history_and_surrogate_keys_go_from_one_source_to_several() {
    let home = Home::new();
    home.sql(TABLES);
    home.sql("CREATE TABLE sales (id INTEGER, customer INTEGER); INSERT INTO sales VALUES (1, 1), (2, 2)");
    let dimension = "key = 'id'\nincremental.changed = 'at'\ndeletes.mode = 'soft'\ndimension.history = 'amount'\n";
    let lookup = "[[lookups]]\ndataset = 'd'\non = {customer = 'id'}\n";
    home.dataset("d", &format!("{dimension}source = {{connection = 'db', table = 'eu'}}"));
    home.table("f", "sales", lookup);
    home.table("single", "sales", lookup);
    let server = home.serve();
    home.sql("UPDATE eu SET amount = 11 WHERE id = 1; DELETE FROM eu WHERE id = 3");
    server.load("d", json!({}));
    let history = |filter: Value| {
        let query = json!({"deleted": "include", "versions": "all", "filter": filter, "sort": ["d_sk"]});
        server.select_where("d", "d_sk,id,amount,_deleted,_valid_from,_valid_to,_job", query)
    };
    let before = history(json!({}));
    let last_run = server.last_run("d", "");

    // The facts come first, while the dimension's rows have no `_source` yet.
    home.dataset("d", &format!("{dimension}{}{}", table("eu"), table("us")));
    let sales = |name: &str| table(name).replace(&format!("table = '{name}'"), "table = 'sales'");
    home.dataset("f", &format!("key = 'id'\n{}{}{lookup}", sales("eu"), sales("us")));
    server.reload();
    let job = server.incremental("f");
    assert_eq!(changes(&job), [2, 0, 2, 0]);
    assert_eq!(server.get(&format!("jobs/{}/changes?kind=inserted", job["id"])).ok()["total"], 2);
    assert_eq!(server.get(&format!("jobs/{}/changes?kind=deleted", job["id"])).ok()["total"], 0);
    assert_eq!(server.get("datasets/d/last-runs?source=eu").ok()["last_run"], last_run);

    home.dataset("d", &format!("{dimension}{}{}", table("us"), table("eu")));
    server.reload();
    server.incremental("d");
    server.load("single", json!({"reset": true}));
    assert_eq!(history(json!({"_source": "eu"})), before);
    assert_eq!(server.select("f", "_source,d.amount"), json!([["eu", 10], ["eu", 20], ["us", 100], ["us", 200]]));
    assert_eq!(server.select("single", "d._source,d.amount"), json!([["eu", 11], ["eu", 20]]));

    home.dataset("d", &format!("{dimension}source = {{connection = 'db', table = 'eu'}}"));
    server.reload();
    assert_job!(server.try_load("d", json!({})), "failed", "was loaded under [[sources]]");
}

#[test]
fn a_new_key_must_fit_the_pushed_rows_that_stay() {
    let home = two_tables("");
    let server = home.serve();
    let load_with_key = |key: &str| {
        home.dataset("d", &format!("key = '{key}'\n{}{}{MANUAL}", table("eu"), table("us")));
        server.reload();
        server.try_load("d", json!({}))
    };
    for (amount, state) in [(json!(5), "failed"), (Value::Null, "failed"), (json!(6), "succeeded")] {
        assert_job!(load_with_key("id"), "succeeded");
        let rows = json!([{"id": 1, "amount": 5}, {"id": 2, "amount": amount}]);
        assert_job!(server.push("d", "upsert&source=manual", rows), "succeeded");
        let job = load_with_key("amount");
        assert_eq!(job["state"], state, "{job}");
        assert_eq!(job["error"].to_string().contains("in the rows of the source `manual`"), state == "failed");
    }
}

#[test]
fn a_new_source_is_not_loaded_by_looking_for_its_deletes() {
    let home = Home::new();
    home.sql(TABLES);
    home.dataset("d", &format!("key = 'id'\n{}", table("eu")));
    let server = home.serve();
    home.dataset("d", &format!("key = 'id'\n{}{}", table("eu"), table("us")));
    server.reload();
    server.load("d", json!({"type": "deletes"}));
    assert_eq!(server.get("datasets/d").ok()["outdated"], "the source `us` has not been loaded");
    server.load("d", json!({}));
    assert_eq!(server.get("datasets/d").ok()["outdated"], Value::Null);
}

#[test]
fn a_watched_source_is_loaded_alone() {
    let home = Home::new();
    let watched = |name| format!("[[sources]]\nname = '{name}'\nfile = '{name}.csv'\nwatch = true\nsettle = '10ms'\n");
    home.write("a.csv", "n\n1\n");
    home.write("b.csv", "n\n2\n");
    home.dataset("d", &[watched("a"), watched("b")].concat());
    let server = home.serve();
    std::fs::remove_file(home.path("b.csv")).unwrap();
    home.write("a.csv", "n\n3\n4\n");
    eventually("the load", || (server.select("d", "n") == json!([2, 3, 4])).then_some(()));
}

#[test]
fn sources_that_cannot_be_told_apart_are_refused() {
    let home = Home::new();
    for (definition, words) in [
        (format!("source.file = 'd.csv'\n{MANUAL}"), "both [source] and [[sources]]"),
        ("[[sources]]\nfile = 'd.csv'".to_owned(), "needs a `name`"),
        (format!("{MANUAL}{}", MANUAL.replace("manual", "Manual")), "two of [[sources]]"),
        (format!("{MANUAL}table = 't'"), "source `manual`: `sql`, `table`"),
        ("source.name = 'x'".to_owned(), "only [[sources]] take `name`"),
    ] {
        home.dataset("d", &definition);
        let said = home.fails(&["check"]);
        assert!(said.contains(words) && said.contains("d.toml"), "{said}");
    }
}
