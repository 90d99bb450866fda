//! Values and queries whose right answers are known.

use crate::harness::*;

#[test]
pub fn values_come_back_exactly() {
    let file = "id,amount,day,at\n9007199254740992,0.10,0001-01-01,9999-12-31 23:59:59.999999\n9007199254740993,0.20,4712-12-31,0001-01-01T00:00:00Z\n-9223372036854775808,,2400-01-01,\n9223372036854775807,9999999999999999.99,,2024-02-29T01:00:00+02:00\n";
    let home = Home::with_file(file, "");
    let server = home.serve();
    assert_eq!(server.select("d", "id"), json!([i64::MIN, 9007199254740992_i64, 9007199254740993_i64, i64::MAX]));
    assert_eq!(server.metric("d", "sum(amount)"), exact("10000000000000000.29"));
    assert_eq!(
        server.select_where("d", "day", json!({"sort": ["-day"]})),
        json!(["4712-12-31", "2400-01-01", "0001-01-01", null])
    );
    assert_eq!(
        server.select_where("d", "at", json!({"sort": ["at"], "filter": {"at": {"ne": null}}})),
        json!(["0001-01-01T00:00:00Z", "2024-02-28T23:00:00Z", "9999-12-31T23:59:59.999999Z"])
    );
    assert_eq!(
        server.select_where("d", "id,amount", json!({"filter": {"id": "9007199254740993"}, "numbers": "string"})),
        json!([["9007199254740993", "0.20"]])
    );
    for (filter, total) in [
        (json!({"at": "2024-02-29"}), 1),
        (json!({"at": {"gte": "9999-12-31"}}), 1),
        (exact(r#"{"amount": {"gt": 0.105, "lt": 1e40}}"#), 2),
        (exact(r#"{"amount": 0.101}"#), 0),
    ] {
        assert_eq!(
            server.query("d", json!({"filter": filter, "timezone": "Europe/Athens"}))["total"],
            total,
            "{filter}"
        );
    }
}

#[test]
pub fn a_repeated_or_null_key_fails_naming_the_rows() {
    assert_job!(
        Home::with_file("id,v\nPO-7,1\npo-7,2\nx,3\nPO-7,4\n", "").serve().first_job(),
        "failed",
        "`PO-7`",
        "line 5",
        "line 2"
    );
    assert_job!(Home::with_file("id,v\n1,1\n,2\n", "").serve().first_job(), "failed", "line 3", "`id` is null");
}

#[test]
pub fn awkward_names_work_like_any_other() {
    let home = Home::with_file("id,Order Date,a.b,-x,größe,sum(x)\n1,2024-01-31,p,2,5,7\n2,2024-02-01,p,1,6,8\n", "");
    let server = home.serve();
    let groups = json!({"g": {"by": ["month(Order Date)", "sum(x)"], "metrics": ["max(-x)"]}});
    let answer = server.query("d", json!({"sort": ["-x"], "select": ["-x"], "facets": ["a.b"], "metrics": ["sum(sum(x))", "sum(GRÖßE)"], "groups": groups}));
    assert_eq!(
        (&answer["rows"], &answer["metrics"]),
        (&json!([{"-x": 1}, {"-x": 2}]), &json!({"sum(sum(x))": 15, "sum(GRÖßE)": 11}))
    );
    assert_eq!(answer["groups"]["g"]["rows"][1], json!({"month(Order Date)": "2024-02-01", "sum(x)": 8, "max(-x)": 1}));
    assert_refused!(server.ask("d", json!({"filter": {"Order Dat": 1}})), 400, "did you mean `Order Date`");
    let twice = r#"{"filter": {"not": {"a.b": {"gte": 1.5}, "a.b": {"lte": 5}}}}"#;
    assert_refused!(server.send("POST", "datasets/d/query", twice), 400, "filter.not: `a.b` is given twice");
    assert_refused!(server.ask("d", json!({"facts": []})), 400, "did you mean `facets`");
    assert_refused!(server.ask("d", json!({"metrics": ["sum(a.b)"]})), 400, "needs a number");
}

#[test]
pub fn search_finds_words_and_is_never_syntax() {
    let long = "w".repeat(70_000);
    let home = Home::with_file(
        &format!(
            "id,name,note,secret\n1,Acme Bolts and more,,a\n2,Café ΣΟΦΌΣ,acme,b\n3,bolt,ACME,c\n4,a:b AND (x),{long},hidden\n"
        ),
        "attributes.secret.search = false",
    );
    let server = home.serve();
    for (search, ids) in [
        ("acme bol", json!([3, 1])),
        ("bol acme", json!([])),
        ("CAFE σοφος", json!([2])),
        ("a:b AND (", json!([4])),
        ("\"", json!([1, 2, 3, 4])),
        ("www", json!([4])),
        ("hidden", json!([])),
    ] {
        assert_eq!(server.select_where("d", "id", json!({"search": search})), ids, "{search}");
    }
}

#[test]
fn a_long_value_is_filtered_and_returned_whole() {
    let long = "w".repeat(70_000);
    let home = Home::with_file(&format!("id,note\n1,{long}\n2,{long}x\n"), "");
    assert_eq!(home.serve().select_where("d", "note", json!({"filter": {"note": long}})), json!([long]));
}

#[test]
pub fn facets_are_exact_over_many_segments() {
    // `mid` is behind some other supplier in each segment, and first overall.
    let supplier = |id: usize| match id % 65_536 {
        0..3 => "mid".to_owned(),
        3..8 => format!("top{}", id / 65_536),
        _ => format!("s{}", id % 70_000),
    };
    let home = Home::with_file(
        &(0..140_000).fold("id,supplier\n".to_owned(), |file, id| file + &format!("{id},{}\n", supplier(id))),
        "",
    );
    let server = home.serve();
    let distinct = (0..140_000).map(supplier).collect::<std::collections::BTreeSet<_>>().len();
    let facet =
        server.query("d", json!({"facets": [{"attribute": "supplier", "limit": 2}]}))["facets"]["supplier"].take();
    assert_eq!(
        facet,
        json!({"total": distinct, "values": [{"value": "mid", "count": 9}, {"value": "top0", "count": 5}]})
    );
}

#[test]
pub fn long_forms_of_facets_metrics_and_groups() {
    let file = "id,invoice,total,status,tags,due\n1,A,100.00,Open,\"x, y\",2024-12-30\n2,A,100.00,Open,x,2024-12-31\n3,A,100.00,OPEN,,2025-01-06\n4,B,50.25,Paid,\"y,y\",\n";
    let home = Home::with_file(file, "attributes.tags.split = ','");
    let server = home.serve();
    let metrics = json!([{"fn": "sum", "attribute": "total", "per": ["invoice"], "as": "once"}, {"fn": "count", "filter": {"tags": "y"}, "as": "y"}, {"fn": "median", "attribute": "total", "per": ["invoice"]}, "distinct(status)"]);
    assert_eq!(
        server.query("d", json!({"metrics": metrics}))["metrics"],
        exact(r#"{"once": 150.25, "y": 2, "median(total)": 75.125, "distinct(status)": 3}"#)
    );
    let facets = server.query("d", json!({"filter": {"status": "Open"}, "facets": [{"attribute": "status", "disjunctive": true, "prefix": "O"}, "tags"]}))["facets"].take();
    assert_eq!(
        facets["status"],
        json!({"total": 2, "values": [{"value": "Open", "count": 2}, {"value": "OPEN", "count": 1}]})
    );
    assert_eq!(each(&facets["tags"]["values"], "count"), json!([2, 1]));
    let group = |group: Value| server.query("d", json!({"groups": {"g": group}}))["groups"]["g"]["rows"].take();
    assert_eq!(each(&group(json!({"by": ["week(due)"]})), "week(due)"), json!(["2024-12-30", "2025-01-06", null]));
    assert_eq!(
        group(json!({"by": ["bucket(total, 40)"], "having": {"count": {"gt": 1}}})),
        exact(r#"[{"bucket(total, 40)": 80.00, "count": 3}]"#)
    );
    let ranges = json!([{"name": "new", "gte": "2025-01-01"}, {"name": "old", "lt": "2025-01-01"}]);
    assert_eq!(
        group(json!({"by": [{"attribute": "due", "as": "age", "ranges": ranges}]})),
        json!([{"age": "new", "count": 1}, {"age": "old", "count": 2}, {"age": null, "count": 1}])
    );
    assert_eq!(
        group(json!({"by": ["tags"]})),
        json!([{"tags": "x", "count": 2}, {"tags": "y", "count": 2}, {"tags": null, "count": 1}])
    );
}

#[test]
fn a_cursor_ends_with_its_rows_and_expires_with_its_generation() {
    let home = Home::with_file(&numbered(10, 1), "keep = 0");
    home.settings("[server]\ncursor_lifetime = 0");
    let server = home.serve();
    let cursor = server.query("d", json!({"limit": 2}))["cursor"].take();
    assert_eq!(server.query("d", json!({"cursor": cursor, "limit": 8}))["cursor"], Value::Null);
    server.load("d", json!({}));
    assert_refused!(server.ask("d", json!({"cursor": cursor})), 410);
}

#[test]
fn an_error_has_the_path_to_its_place_in_the_request() {
    let home = Home::with_file("id,amount,note\n1,2.50,a\n", "");
    let server = home.serve();
    let path_of = |answer: Answer| answer.json()["error"].get("path").cloned();
    let overlapping = json!([{"name": "a", "gt": 1}, {"name": "b", "gt": 2}]);
    for (mut query, path) in [
        (json!({"filter": {"amount": "lots"}}), json!(["filter", "amount"])),
        (json!({"filter": {"$or": [{}, {"$not": {"gone": 1}}]}}), json!(["filter", "$or", 1, "$not", "gone"])),
        (json!({"filter": {"$and": [{"id": {"near": 1}}]}}), json!(["filter", "$and", 0, "id"])),
        (json!({"select": ["id", "id", "gone"]}), json!(["select", 2])),
        (json!({"sort": ["id", "-gone"]}), json!(["sort", 1])),
        (json!({"facets": ["id", "gone"]}), json!(["facets", 1])),
        (json!({"facets": [{"attribute": "id", "limit": "all"}]}), json!(["facets", 0, "limit"])),
        (json!({"metrics": ["count", "count", "sum(note)"]}), json!(["metrics", 2])),
        (json!({"metrics": [{"fn": "count", "filter": {"id": "x"}}]}), json!(["metrics", 0, "filter", "id"])),
        (json!({"groups": {"g": {"by": ["id", "year(note)"]}}}), json!(["groups", "g", "by", 1])),
        (json!({"groups": {"g": {"having": {"count": "x"}}}}), json!(["groups", "g", "having", "count"])),
        (
            json!({"groups": {"g": {"by": [{"attribute": "id", "ranges": overlapping}]}}}),
            json!(["groups", "g", "by", 0, "ranges", 1]),
        ),
        (json!({"limit": 10_001}), json!(["limit"])),
        (json!({"limit": 1.5}), json!(["limit"])),
        (json!({"facts": []}), json!(["facts"])),
        (json!({"timezone": "Mars/Olympus"}), json!(["timezone"])),
        (json!({"versions": "soon"}), json!(["versions"])),
        (json!({"generation": "d-9"}), json!(["generation"])),
        (json!({"cursor": "x"}), json!(["cursor"])),
    ] {
        let within = |outer: Value| Some(json!([&outer.as_array().unwrap()[..], path.as_array().unwrap()].concat()));
        assert_eq!(path_of(server.ask("d", query.clone())), Some(path.clone()), "{query}");
        let exported = server.get(&format!("datasets/d/export?query={}", encoded(&query)));
        // An export may have any limit, and leaves out facets and metrics.
        let is_fine_to_export = query["limit"] == 10_001 || path == json!(["facets", 1]) || path[0] == "metrics";
        if !is_fine_to_export {
            assert_eq!(path_of(exported), within(json!(["query"])), "{query}");
        }
        query["dataset"] = json!("d");
        let batch = server.post("query", json!({"queries": [{"dataset": "d"}, query]}));
        assert_eq!(path_of(batch), within(json!(["queries", 1])), "{query}");
    }

    let batch = server.post("query", json!({"queries": [{"dataset": "d", "filter": {"amount": "lots"}}]}));
    assert_eq!(batch.json()["error"]["message"], "queries[0]: filter on `amount`: `lots` is not a number");
    assert_eq!(path_of(server.post("query", json!({"queries": [{"dataset": "gone"}]}))), Some(json!(["queries", 0])));
    let searches = json!({"requests": [{"indexName": "d"}, {"indexName": "d:gone:asc"}]});
    assert_eq!(path_of(server.post("instantsearch", searches)), Some(json!(["requests", 1])));
    for placeless in
        [server.ask("gone", json!({})), server.send("POST", "query", "{"), server.get("datasets/d/rows?amount=lots")]
    {
        assert_ne!(placeless.status, 200);
        assert_eq!(path_of(placeless), None);
    }
}

#[test]
fn a_cursor_is_refused_when_anything_that_decides_its_rows_has_changed() {
    let home = Home::with_file(&numbered(10, 1), "");
    let server = home.serve();
    let cursor = server.query("d", json!({"limit": 2}))["cursor"].take();
    for (member, value) in [
        ("search", json!("a")),
        ("filter", json!({"qty": 1})),
        ("sort", json!(["-id"])),
        ("deleted", json!("include")),
        ("versions", json!("all")),
        ("language", json!("fr")),
        ("timezone", json!("Europe/Athens")),
    ] {
        assert_refused!(server.ask("d", json!({"cursor": cursor, member: value})), 400, "another query");
    }
}
