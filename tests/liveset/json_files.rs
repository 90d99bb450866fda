//! Where the rows of a JSON file are, and what nested values become.

use crate::files::{clean, load};
use crate::harness::*;

#[test]
fn nested_json_becomes_columns_and_lists() {
    let (_, rows) = load(
        "d.ndjson",
        "{\"a\": {\"b\": 1}, \"tags\": [\"x\", \"y\"], \"n\": \"12\"}\n{\"tags\": \"z\", \"ok\": true}\n",
        "",
    );
    assert_eq!(
        rows,
        json!([{"a.b": 1, "tags": ["x", "y"], "n": "12", "ok": null}, {"a.b": null, "tags": ["z"], "n": null, "ok": true}])
    );
}

#[test]
fn the_rows_of_a_json_file_are_found_at_any_depth_or_where_the_definition_says() {
    let files = [
        ("d.json", json!({"version": "1.0", "invoices": clean()}).to_string(), ""),
        ("d.json", json!({"d": {"next": null, "tags": ["x"], "errors": [], "results": clean()}}).to_string(), ""),
        ("d.json", json!({"data": [{"n": 1}], "a.b": {"Lines": clean()}}).to_string(), "rows = 'a.b.lines'"),
        ("d.jsonl", format!("{}\n{}", json!({"page": [clean()[0]]}), json!({"page": [clean()[1]]})), "rows = 'page'"),
    ];
    for (name, contents, source) in files {
        let (job, rows) = load(name, &contents, source);
        assert_eq!(rows, clean(), "{contents}: {}", job["error"]);
    }
    let two = json!({"n": 1, "invoices": clean(), "more": {"errors": [{"line": 1}]}}).to_string();
    assert_job!(load("d.json", &two, "").0, "failed", "d.json", "`invoices`", "`more.errors`", "`rows`");
    assert_job!(load("d.json", &two, "rows = 'invoice'").0, "failed", "did you mean `invoices`");
    assert_job!(load("d.json", &two, "rows = 'n'").0, "failed", "`n`", "not an array");
}

#[test]
fn an_object_that_is_a_row_is_not_taken_for_a_wrapper() {
    let order = |id: u32| json!({"id": id, "lines": [{"id": 7}, {"id": 8}]});
    assert_eq!(each(&load("d.json", format!("{} {}", order(1), order(2)), "").1, "id"), json!([1, 2]));

    let home = Home::new();
    home.write("d.json", order(1).to_string());
    home.dataset("d", "key = 'ID'\nsource.file = 'd.json'");
    home.dataset("pushed", "source.rows = 'lines'");
    let server = home.serve();
    assert_job!(server.push("pushed", "replace", order(3)), "succeeded");
    assert_eq!((server.select("d", "id"), server.select("pushed", "id")), (json!([1]), json!([3])));
}

#[test]
fn a_wrapper_with_no_rows_is_no_row_where_the_key_shows_it() {
    let home = Home::new();
    home.write("in/1.json", r#"{"v": "x", "invoices": [{"n": 1}, {"n": 2}]}"#);
    home.write("in/2.json", r#"{"v": "x", "invoices": []}"#);
    home.dataset("keyed", "key = 'n'\nsource.file = 'in/*.json'");
    home.dataset("keyless", "source.file = 'in/*.json'");
    let server = home.serve();
    let job = server.load("keyed", json!({}));
    assert_eq!((&job["rows"]["read"], &job["warnings"]), (&json!(2), &json!([])));
    let job = server.load("keyless", json!({}));
    assert!(warns(&job, "if the empty `invoices` holds its rows"), "{job}");
}
