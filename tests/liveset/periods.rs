//! Relative times, the fiscal year, shares, running totals, comparisons and `others`.

use crate::harness::*;

const SALES: &str = "id,day,at,shop,buyer,amount
1,2023-02-28,2023-02-28T12:00:00Z,a,p,1
2,2024-01-31,2024-01-31T23:30:00Z,a,p,2
3,2024-02-29,2024-02-29T12:00:00Z,b,q,4
4,2024-04-01,2024-03-31T22:30:00Z,a,q,8
5,2025-02-28,2025-02-28T12:00:00Z,a,p,16
6,2025-03-30,2025-03-30T00:30:00Z,c,r,32
7,2025-03-31,2025-03-30T22:30:00Z,a,p,64
";

fn sales() -> (Home, Server) {
    let home = Home::with_file(SALES, "timezone = 'Europe/Berlin'\nfiscal_year_start = 4");
    let server = home.serve();
    server.load("d", json!({}));
    (home, server)
}

#[test]
pub fn relative_times_are_whole_periods_in_the_datasets_zone() {
    let (_home, server) = sales();
    // The clocks went forward that morning, so the day has 23 hours.
    let ids = |filter: Value| server.select_where("d", "id", json!({"filter": filter, "now": "2025-03-30T12:00:00Z"}));
    assert_eq!(ids(json!({"at": "today"})), json!([6]));
    assert_eq!(ids(json!({"at": "now+1d/d"})), json!([7]));
    assert_eq!(ids(json!({"day": "now-1M/M"})), json!([5]));
    assert_eq!(ids(json!({"day": "today-1M"})), json!([5]));
    assert_eq!(ids(json!({"at": {"gte": "now/fy", "lte": "today"}})), json!([4, 5, 6]));
    assert_eq!(ids(json!({"at": "now-1y/fy"})), json!([2, 3]));
    assert_eq!(ids(json!({"at": {"gt": "now-12h", "lt": "now"}})), json!([6]));
    assert_eq!(ids(json!({"day": {"gt": "now/y"}})), json!([]));
    assert_refused!(server.ask("d", json!({"filter": {"day": "now-3x"}})), 400, "not a relative time");
    let by = |key: &str| server.grouped("d", json!({}), json!({"by": [key], "metrics": ["sum(amount)"]}));
    assert_eq!(by("fiscal_year(at)"), json!([["2022-04-01", 1], ["2023-04-01", 6], ["2024-04-01", 120]]));
    assert_eq!(
        by("fiscal_quarter(day)"),
        json!([["2023-01-01", 1], ["2024-01-01", 6], ["2024-04-01", 8], ["2025-01-01", 112]])
    );
}

#[test]
fn no_cached_answer_outlives_its_clock_and_a_cursor_keeps_it() {
    let (_home, server) = sales();
    let is_cached_when_asked_again = |filter: Value| {
        server.query("d", json!({"filter": filter}));
        server.query("d", json!({"filter": filter}))["cached"] == true
    };
    // The year may turn during one try, but not during both.
    assert!(
        is_cached_when_asked_again(json!({"day": {"lt": "now/y"}}))
            || is_cached_when_asked_again(json!({"day": {"lt": "now/y"}}))
    );
    assert!(!is_cached_when_asked_again(json!({"at": {"lt": "now"}})));

    let soon = jiff::Timestamp::now() + jiff::SignedDuration::from_secs(3);
    server.push("d", "upsert", json!([{"id": 8, "at": soon.to_string()}]));
    let mut query = json!({"filter": {"at": {"lt": "now"}}, "limit": 6, "select": ["id"]});
    let first = server.query("d", query.clone());
    eventually("the row's time", || (server.query("d", query.clone())["total"] == 8).then_some(()));
    query["cursor"] = first["cursor"].clone();
    assert_eq!(server.query("d", query)["total"], first["total"]);
}

#[test]
pub fn shares_and_running_totals_are_computed_before_having_and_limit() {
    let (_home, server) = sales();
    let share = json!({"of": "count", "show": "share", "as": "s"});
    let top = server.grouped(
        "d",
        json!({"filter": {"id": {"lt": 5}}}),
        json!({"by": ["shop"], "metrics": [share], "limit": 1}),
    );
    assert_eq!(top, json!([["a", 0.75]]));
    let running =
        json!([{"of": "sum(amount)", "show": "running", "as": "r"}, {"of": "avg(amount)", "show": "running"}]);
    let group = json!({"by": ["shop", "year(day)"], "metrics": running, "having": {"shop": ["a", "b"]}, "offset": 1});
    let expected = r#"[["a", "2024-01-01", 11, 3.6666666666666665], ["a", "2025-01-01", 91, 18.2],
                       ["b", "2023-01-01", null, null], ["b", "2024-01-01", 4, 4.0], ["b", "2025-01-01", 4, 4.0]]"#;
    assert_eq!(server.grouped("d", json!({}), group), exact(expected));
    let buyers = json!({"by": ["id"], "metrics": [{"of": "distinct(buyer)", "show": "running"}], "offset": 3});
    assert_eq!(server.grouped("d", json!({}), buyers), json!([[4, 2], [5, 2], [6, 3], [7, 3]]));
    assert_refused!(
        server.ask("d", json!({"metrics": [{"of": "avg(amount)", "show": "share"}]})),
        400,
        "sums and counts"
    );
}

#[test]
pub fn a_comparison_moves_the_bounds_and_the_groups_back() {
    let (_home, server) = sales();
    let shown = |period: &str| {
        ["previous", "change", "growth"]
            .map(|show| json!({"of": "sum(amount)", "show": show, "time": "day", "period": period}))
    };
    let compare = |filter: Value, by: Value, period: &str| {
        server.grouped("d", json!({"filter": filter}), json!({"by": by, "metrics": shown(period)}))
    };
    // February 2025 ends on the 28th, and is compared with all 29 days of the year before.
    let february = json!({"day": {"gte": "2025-02-01", "lte": "2025-02-28"}});
    assert_eq!(compare(february.clone(), json!([]), "1y"), exact("[[4, 12, 3.0]]"));
    assert_eq!(compare(february.clone(), json!(["day"]), "1y"), exact(r#"[["2025-02-28", 4, 12, 3.0]]"#));
    assert_eq!(
        compare(json!({"$and": [february]}), json!(["shop"]), "1y"),
        exact(r#"[["a", null, 16, null], ["b", 4, -4, -1.0]]"#)
    );
    // There is no 30 or 31 February, so those days have nothing before them.
    assert_eq!(
        compare(json!({"day": {"gte": "2025-03-30", "lte": "2025-03-31"}}), json!([]), "1M"),
        exact("[[null, 96, null]]")
    );
    let years = r#"[["2023-01-01", null, 1, null], ["2024-01-01", 1, 13, 13.0], ["2025-01-01", 14, 98, 7.0], ["2026-01-01", 112, -112, -1.0]]"#;
    assert_eq!(compare(json!({}), json!(["year(day)"]), "1y"), exact(years));

    let ask = |filter: Value, by: Value, metric: &Value| {
        server.ask("d", json!({"filter": filter, "groups": {"g": {"by": by, "metrics": [metric]}}}))
    };
    let previous = &shown("1M")[0];
    assert_refused!(ask(json!({}), json!(["shop"]), previous), 400, "which period");
    assert_refused!(ask(json!({"$not": {"day": "today"}}), json!(["day"]), previous), 400, "another condition");
    assert_refused!(ask(json!({}), json!(["week(day)"]), previous), 400, "whole number");
    let of_today =
        json!({"of": {"fn": "count", "filter": {"at": "today"}}, "show": "previous", "time": "day", "period": "1d"});
    assert_refused!(ask(json!({}), json!(["day"]), &of_today), 400, "reads the clock");
}

#[test]
pub fn others_are_the_metrics_over_the_rows_that_the_limit_cuts() {
    let (_home, server) = sales();
    let metrics = json!(["count", "avg(amount)", "distinct(buyer)", {"of": "count", "show": "share", "as": "s"}]);
    let others = |by: Value, limit: usize| {
        let group = json!({"by": by, "metrics": metrics, "limit": limit, "others": true});
        server.query("d", json!({"filter": {"id": {"lt": 5}}, "groups": {"g": group}}))["groups"]["g"]["others"].clone()
    };
    assert_eq!(others(json!(["id"]), 2), exact(r#"{"count": 2, "avg(amount)": 6.0, "distinct(buyer)": 1, "s": 0.5}"#));
    assert_eq!(others(json!(["shop", "buyer"]), 1), others(json!(["id"]), 2));
    assert_eq!(
        others(json!(["shop"]), 5),
        exact(r#"{"count": 0, "avg(amount)": null, "distinct(buyer)": 0, "s": 0.0}"#)
    );
    let flat = server.get("datasets/d/groups?by=shop&metrics=sum(amount)&limit=1&$others=true").ok();
    assert_eq!(flat, json!([{"shop": "a", "sum(amount)": 91}, {"shop": null, "sum(amount)": 36}]));
}

#[test]
fn attributes_that_have_only_been_null_can_be_compared() {
    let home = Home::with_file("id,x,day\n1,,2024-01-01\n", "");
    let server = home.serve();
    server.load("d", json!({}));
    let compared = |of: &str, show: &str| json!({"of": of, "show": show, "time": "x", "period": "1y"});
    let metrics = json!([{"of": "sum(x)", "show": "share"}, compared("sum(x * 2)", "change"), compared("max(x)", "growth"), compared("count", "previous")]);
    let answer = server.grouped("d", json!({"filter": {"x": {"gte": "now/y"}}}), json!({"metrics": metrics}));
    assert_eq!(answer, json!([[null, 0, null, 0]]));
}

#[test]
fn a_query_may_choose_its_fiscal_year() {
    let home = Home::with_file("id,day\n1,2024-03-31\n2,2024-04-01\n", "fiscal_year_start = 7");
    let server = home.serve();
    let this_year =
        |start: Value| json!({"now": "2024-05-01", "fiscal_year_start": start, "filter": {"day": "now/fy"}});
    assert_eq!(server.select_where("d", "id", this_year(json!(null))), json!([1, 2]));
    assert_eq!(server.select_where("d", "id", this_year(json!(4))), json!([2]));
    assert_refused!(server.ask("d", this_year(json!(13))), 400, "from 1 to 12");
    let years = server.get("datasets/d/groups?by=fiscal_year(day)&$fiscal_year_start=4").ok();
    assert_eq!(each(&years, "fiscal_year(day)"), json!(["2023-04-01", "2024-04-01"]));
}
