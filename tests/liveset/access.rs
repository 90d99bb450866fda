//! Tokens, row filters and other web pages.

use std::collections::BTreeSet;

use base64::Engine;

use crate::dimensions::shop;
use crate::harness::tokens::{AUTH, granted, jwt, member};
use crate::harness::*;

/// Each may do all that those before it may, but that only the read token and admins read every row.
#[derive(Clone, Copy, PartialEq, PartialOrd, Debug)]
enum Least {
    Anyone,
    AnyToken,
    Grant,
    ReadToken,
    Editor,
    OperatorOfOthers,
    OperatorOfSomeRows,
    Operator,
    Admin,
}

const ROLES: &str = "
[auth.roles]
reads.datasets.d = {}
edits = {can = 'edit', datasets.d = {}}
operates_others = {can = 'operate', datasets.e = {}}
operates_some = {can = 'operate', datasets.d.filter.id = 1}
operates = {can = 'operate', datasets.'*' = {}}
administers.can = 'admin'";

#[test]
fn every_route_admits_exactly_the_callers_that_it_should() {
    use Least::*;
    let routes = [
        (
            Anyone,
            "GET /, GET /health, GET /ready, GET /openapi.json, GET /embed/{key}, GET /auth/methods, GET /auth/login, GET /auth/callback, POST /auth/logout",
        ),
        (AnyToken, "GET datasets, GET dashboards, GET events, GET session, POST session, GET node"),
        (
            Grant,
            "GET datasets/{key}, POST datasets/{key}/query, GET datasets/{key}/export, GET datasets/{key}/rows, GET datasets/{key}/groups, POST query, POST instantsearch",
        ),
        (ReadToken, "GET /metrics"),
        (Editor, "GET config/{kind}/{key}, PUT config/{kind}/{key}, DELETE config/{kind}/{key}"),
        (OperatorOfOthers, "GET jobs, GET plans"),
        (
            OperatorOfSomeRows,
            "POST datasets/{key}/loads, POST datasets/{key}/rollback, GET datasets/{key}/last-runs, PUT datasets/{key}/last-runs, PATCH datasets/{key}/settings",
        ),
        (
            OperatorOfSomeRows,
            "GET jobs/{id}, GET jobs/{id}/changes, POST jobs/{id}/cancel, POST jobs/{id}/publish, POST jobs/{id}/resume",
        ),
        (OperatorOfSomeRows, "POST plans/{key}/runs, POST plans/{key}/pause, POST plans/{key}/resume"),
        (Operator, "POST datasets/{key}/rows"),
        (Admin, "DELETE datasets/{key}, POST config/reload, POST mend, POST promote"),
    ];
    let routes: Vec<(Least, &str)> =
        routes.into_iter().flat_map(|(least, list)| list.split(", ").map(move |route| (least, route))).collect();
    let home = Home::with_file(&numbered(2, 1), "");
    home.settings(&format!("{AUTH}{ROLES}"));
    home.dataset("e", "key = 'id'");
    home.write("config/plans/d.toml", "steps = [{dataset = 'd'}]");
    let server = home.serve();
    let spec = server.get("/openapi.json").ok();
    let methods = |(path, methods): (&String, &Value)| {
        methods
            .as_object()
            .unwrap()
            .keys()
            .map(|method| format!("{} {}", method.to_uppercase(), path.trim_start_matches("/api/v1/")))
            .collect::<Vec<_>>()
    };
    assert_eq!(
        spec["paths"].as_object().unwrap().iter().flat_map(methods).collect::<BTreeSet<_>>(),
        routes.iter().map(|(_, route)| route.to_string()).collect()
    );

    let basic =
        |token: &str| format!("Basic {}", base64::engine::general_purpose::STANDARD.encode(format!("excel:{token}")));
    let unsigned = format!(
        "Bearer {}.{}.",
        base64::engine::general_purpose::URL_SAFE_NO_PAD.encode(r#"{"alg":"none"}"#),
        granted(json!({"d": {}})).split('.').nth(1).unwrap()
    );
    let having = |roles: &[&str]| member(json!(roles), json!({}));
    let callers = [
        (
            Anyone,
            vec![
                String::new(),
                "Bearer wrong".into(),
                basic("wrong"),
                unsigned,
                jwt("other", json!({"exp": 4_000_000_000_u64})),
                jwt("secret", json!({"exp": 1})),
                jwt("secret", json!({"datasets": {"d": {}}})),
            ],
        ),
        (
            AnyToken,
            vec![
                granted(json!({"other": {}})),
                having(&["unknown"]),
                jwt("secret", json!({"exp": 4e9, "datasets": {}, "roles": ["administers"]})),
            ],
        ),
        (Grant, vec![granted(json!({"d": {"id": 1}})), having(&["reads"])]),
        (ReadToken, vec!["Bearer read".into(), basic("read")]),
        (Editor, vec![having(&["edits"])]),
        (OperatorOfOthers, vec![having(&["operates_others", "edits"])]),
        (OperatorOfSomeRows, vec![having(&["operates_some"])]),
        (Operator, vec![having(&["operates"])]),
        (Admin, vec!["Bearer admin".into(), basic("admin"), having(&["reads", "administers"])]),
    ];
    for (least, route) in routes {
        let (method, path) = route.split_once(' ').unwrap();
        let body = match path {
            "query" => r#"{"queries": [{"dataset": "d"}]}"#,
            "instantsearch" => r#"{"requests": [{"indexName": "d"}]}"#,
            "config/{kind}/{key}" => "dataset = 'd'",
            _ => "{}",
        };
        let path = path
            .replace("{key}", "d")
            .replace("{id}", "1")
            .replace("{kind}", "dashboards")
            .replace("/changes", "/changes?kind=inserted");
        for (level, tokens) in &callers {
            let may = *level >= least && (least != ReadToken || matches!(level, ReadToken | Admin));
            for token in tokens {
                let status = server.with("authorization", token).send(method, &path, body).status;
                if may {
                    assert!(![401, 403, 405, 500].contains(&status), "{route} with `{token}`: {status}");
                } else {
                    assert_eq!(status, if *level == Anyone { 401 } else { 403 }, "{route} with `{token}`");
                }
            }
        }
    }
}

#[test]
pub fn a_row_filter_holds_on_every_way_to_the_data() {
    let home = shop("", "");
    home.settings(AUTH);
    let server = home.serve();
    server.load("orders", json!({}));
    let reader = server.with("authorization", &granted(json!({"orders": {"customers.name": "Acme"}})));
    let query = json!({"filter": {"customer": [1, 8]}, "facets": [{"attribute": "customer", "disjunctive": true}, {"attribute": "customers.name", "search": "not"}], "groups": {"g": {"by": ["customers.name"]}}, "limit": 1});
    // The admin's answer is now cached, and its cursor is for rows that the reader may not see.
    let cursor = server.query("orders", json!({"limit": 2}))["cursor"].take();
    for _ in 0..2 {
        assert_eq!(server.query("orders", query.clone())["total"], 3);
    }
    let answer = reader.query("orders", query);
    assert_eq!(
        (&answer["total"], &answer["facets"]["customer"]["total"], &answer["facets"]["customers.name"]["total"]),
        (&json!(1), &json!(1), &json!(0))
    );
    assert_eq!(answer["groups"]["g"]["rows"], json!([{"customers.name": "Acme", "count": 1}]));
    assert_refused!(reader.ask("orders", json!({"cursor": cursor})), 400);
    for query in
        [json!({"generation": "orders-2"}), json!({"deleted": "include"}), json!({"filter": {"$or": [{}, {"id": 2}]}})]
    {
        assert_eq!(reader.select_where("orders", "id", query), json!([1]));
    }
    for route in ["export", "rows?format=csv", "groups?by=id&format=csv"] {
        assert_eq!(reader.get(&format!("datasets/orders/{route}")).text().lines().count(), 2, "{route}");
    }
    assert_eq!(
        reader.post("instantsearch", json!({"requests": [{"indexName": "orders", "params": {"facets": "id"}}]})).ok()["results"]
            [0]["facets"],
        json!({"id": {"1": 1}})
    );
    let listed = reader.get("datasets").ok()["datasets"].take();
    assert_eq!(
        (each(&listed, "rows"), &listed[0]["generations"], listed[0].get("disk")),
        (json!([1]), &json!([]), None)
    );
    assert_refused!(reader.ask("customers", json!({})), 403);
    assert_refused!(reader.ask("orders", json!({"generation": "customers-1"})), 400);
    server.try_load("orders", json!({"hold": true}));
    server.query("orders", json!({"generation": "orders-4"}));
    assert_refused!(server.with("authorization", "Bearer read").ask("orders", json!({"generation": "orders-4"})), 403);

    let lines = server.with("authorization", &granted(json!({"orders": {}}))).events();
    for dataset in ["customers", "orders"] {
        server.load(dataset, json!({}));
    }
    let events: Vec<String> = lines.take_while(|line| !line.contains("orders-6")).collect();
    assert!(
        ["progress", "related"].iter().all(|name| events.contains(&format!("event: {name}")))
            && !events.iter().any(|line| line.contains("customers") || line.contains("job")),
        "{events:?}"
    );
}

#[test]
fn a_token_is_judged_by_its_times_and_its_audience() {
    let home = Home::with_file(&numbered(2, 1), "");
    home.settings(AUTH);
    let server = home.serve();
    let ask = |mut claims: Value| {
        claims["datasets"] = json!({"d": {}});
        server.with("authorization", &jwt("secret", claims)).ask("d", json!({}))
    };
    let now = jsonwebtoken::get_current_timestamp();
    let later = now + 3_600;
    assert_eq!(ask(json!({"exp": later as f64 + 0.25, "nbf": 1.5})).ok()["total"], 2);
    assert_eq!(ask(json!({"exp": later, "nbf": now + 2})).ok()["total"], 2);
    assert_eq!(ask(json!({"exp": later, "aud": "payroll"})).ok()["total"], 2);
    assert_refused!(ask(json!({"exp": now as f64 - 1.5})), 401, "expired");
    assert_refused!(ask(json!({"exp": later, "nbf": now + 1_800})), 401, "not valid yet");
    assert_refused!(ask(json!({"exp": "never"})), 401, "not valid");
    assert_refused!(ask(json!({})), 401, "no `exp`");

    home.settings(&format!("{AUTH}\njwt_audience = 'liveset'"));
    server.reload();
    assert_eq!(ask(json!({"exp": later, "aud": "liveset"})).ok()["total"], 2);
    assert_eq!(ask(json!({"exp": later, "aud": ["payroll", "liveset"]})).ok()["total"], 2);
    assert_refused!(ask(json!({"exp": later, "aud": "payroll"})), 401, "jwt_audience");
    assert_refused!(ask(json!({"exp": later})), 401, "no `aud`");
}

#[test]
fn a_grant_that_no_longer_fits_hides_only_its_own_dataset() {
    let home = shop("", "");
    home.settings(AUTH);
    let server = home.serve();
    for unfit in [json!({"gone": 1}), json!({"id": "seven"}), json!({"gone.name": "Acme"})] {
        let reader = server.with("authorization", &granted(json!({"customers": {}, "orders": unfit})));
        assert_eq!(each(&reader.get("datasets").ok()["datasets"], "key"), json!(["customers"]), "{unfit}");
        assert_refused!(reader.get("datasets/orders"), 403, "row filter");
        assert_eq!(each(&reader.get("datasets").ok()["refused"], "key"), json!(["orders"]));
    }
}

#[test]
fn other_web_pages_can_neither_read_nor_load() {
    let home = Home::with_file(&numbered(2, 1), "");
    home.settings("[server]\ncors_origins = ['https://reports.example']");
    let server = home.serve();
    for (header, value) in [
        ("origin", "https://other.example"),
        ("origin", "null"),
        ("origin", "http://127.0.0.1:1"),
        ("host", "other.example"),
        ("sec-fetch-site", "cross-site"),
    ] {
        assert_refused!(server.with(header, value).post("datasets/d/loads", json!({})), 403);
        assert_refused!(server.with(header, value).get("datasets/d/rows"), 403);
    }
    assert_eq!(server.with("origin", &server.url).total("d"), 2);
    for method in ["OPTIONS", "POST"] {
        assert_eq!(
            server.with("origin", "https://reports.example").send(method, "datasets/d/query", "").headers["access-control-allow-origin"],
            "https://reports.example"
        );
    }
    assert_refused!(server.post("datasets/d/loads", json!({"file": "other.csv"})), 400, "unknown key");
}

#[test]
fn without_auth_the_server_stays_on_loopback() {
    let home = Home::new();
    assert!(home.fails(&["serve", "--listen", "0.0.0.0:0"]).contains("[auth]"));
    home.settings(AUTH);
    let server = home.serve();
    home.settings("");
    assert_refused!(server.post("config/reload", json!({})), 400, "[auth]");
}

#[test]
pub fn a_cursor_gives_no_rows_that_a_dimension_has_withdrawn_since() {
    let home = shop("", "");
    home.settings(AUTH);
    home.sql("INSERT INTO orders VALUES (5, 1, NULL, NULL), (6, 2, NULL, NULL), (7, 1, NULL, NULL)");
    let server = home.serve();
    let reader = server.with("authorization", &granted(json!({"orders": {"customers.name": "Acme"}})));
    let mut query = json!({"select": ["id"], "limit": 1});
    query["cursor"] = reader.query("orders", query.clone())["cursor"].take();
    assert_eq!(reader.query("orders", query.clone())["rows"], json!([{"id": 5}]));

    home.sql("UPDATE customers SET name = CASE id WHEN 1 THEN 'Sold' ELSE 'Acme' END");
    server.load("customers", json!({}));
    let page = reader.query("orders", query);
    assert_eq!((&page["total"], &page["rows"]), (&json!(0), &json!([])));
}

#[test]
fn a_query_cannot_move_a_grant_by_its_time_zone() {
    let home = Home::with_file("id,at\n1,2024-02-29T01:00:00Z\n2,2024-02-28T23:00:00Z\n", "");
    home.settings(AUTH);
    let server = home.serve();
    let reader = server.with("authorization", &granted(json!({"d": {"at": "2024-02-29"}})));
    for zone in ["UTC", "Europe/Athens", "America/Lima"] {
        assert_eq!(reader.select_where("d", "id", json!({"timezone": zone})), json!([1]), "{zone}");
    }
}

#[test]
fn a_cached_answer_goes_only_to_callers_with_the_same_grant() {
    let home = Home::with_file(&numbered(3, 1), "");
    home.settings(AUTH);
    let server = home.serve();
    // The third round is answered by the text of the request.
    for round in 0..3 {
        for (grant, total) in [(json!({}), 3), (json!({"id": [1, 2]}), 2), (json!({"id": 1}), 1)] {
            let reader = server.with("authorization", &granted(json!({"d": grant})));
            let answer = reader.query("d", json!({}));
            assert_eq!((&answer["total"], &answer["cached"]), (&json!(total), &json!(round > 0)));
            let searched = reader.post("instantsearch", json!({"requests": [{"indexName": "d"}]})).ok();
            assert_eq!(searched["results"][0]["nbHits"], total);
        }
    }
    assert!(server.get("/metrics").text().contains("liveset_cache_misses_total 6\n"));
    let unfit = server.with("authorization", &granted(json!({"d": {"gone": 1}})));
    assert_eq!(unfit.ask("d", json!({})).json()["error"].get("path"), None);
}
