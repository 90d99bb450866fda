//! Computed attributes and measures.

use crate::harness::*;

const LINES: &str =
    "CREATE TABLE t (id INTEGER, price DECIMAL(10,2), qty INTEGER, cost DECIMAL(10,2), cur TEXT, due DATE, note TEXT);
    INSERT INTO t VALUES (1, 10.00, 3, 12.00, 'EUR', '2025-06-01', '7'), (2, 0.10, 3, 0.20, 'EUR', '2025-07-10', 'x'),
                         (3, 5.50, NULL, 1.00, 'USD', '2025-04-01', '9'), (4, 2.00, 0, 0.00, 'USD', NULL, NULL)";

const MODEL: &str = r#"
    title = "Lines"
    [attributes]
    price = { label = "Unit price", format = "money", currency = "EUR" }
    cost = { format = "money", currency_attribute = "cur" }
    [computed]
    revenue = "price * qty"
    late = "current_date - due"
    age = { expr = "CASE WHEN late <= 0 THEN 'Current' WHEN late <= 30 THEN '1-30' WHEN late > 30 THEN '31+' END", values = ["Current", "1-30"] }
    [measures]
    margin = { expr = "round(sum(revenue - cost) / sum(revenue), 3)", label = "Margin", format = "percent" }
    overdue = "sum(revenue) FILTER (WHERE late > 0)"
"#;

const NOW: &str = "2025-06-30T12:00:00Z";

fn lines() -> (Home, Server) {
    let home = Home::with_table(LINES, MODEL);
    let server = home.serve();
    server.load("d", json!({}));
    (home, server)
}

#[test]
fn computed_attributes_work_wherever_attributes_do() {
    let (_home, server) = lines();
    let at = |mut query: Value| {
        query["now"] = NOW.into();
        query
    };
    assert_eq!(
        server.select_where("d", "revenue,late,age", at(json!({}))),
        exact(r#"[[30.00, 29, "1-30"], [0.30, -10, "Current"], [null, 90, "31+"], [0.00, null, null]]"#)
    );
    assert_eq!(server.select_where("d", "id", at(json!({"sort": ["age"]}))), json!([2, 1, 3, 4]));
    assert_eq!(server.select_where("d", "id", at(json!({"sort": ["-age"]}))), json!([3, 1, 2, 4]));
    assert_eq!(server.select_where("d", "id", json!({"filter": {"revenue": {"gt": 0.2}}})), json!([1, 2]));
    assert_eq!(server.select_where("d", "id", json!({"filter": {"$expr": "NOT (revenue > cost)"}})), json!([4]));
    assert_eq!(
        server.grouped("d", at(json!({})), json!({"by": ["age"]})),
        json!([["Current", 1], ["1-30", 1], ["31+", 1], [null, 1]])
    );
    let own = json!({"computed": {"half": "revenue / 2"}, "filter": {"id": 1}});
    assert_eq!(server.select_where("d", "half", own), exact("[15.0]"));
    assert_eq!(server.query("d", json!({}))["rows"][0].as_object().unwrap().len(), 7);
    assert_eq!(server.query("d", json!({"select": ["*"]}))["rows"][0].as_object().unwrap().len(), 10);
    let flat = format!("datasets/d/groups?by=age&metrics=overdue&$now={NOW}&revenue.gt=0&format=csv");
    assert_eq!(
        server.get(&flat).text().replace('\r', "").trim_start_matches('\u{feff}'),
        "age,overdue\nCurrent,\n1-30,30.00\n"
    );
}

#[test]
fn measures_are_exact_and_can_be_sorted_and_tested() {
    let (_home, server) = lines();
    let metrics = json!(["margin", "overdue", "sum(qty) / count(*)", {"expr": "overdue * 2", "as": "x"}, "sum(price)"]);
    let answer = server.query("d", json!({"metrics": metrics, "now": NOW, "select": ["price"]}));
    let expected =
        r#"{"margin": 0.597, "overdue": 30.00, "sum(qty) / count(*)": 1.5, "x": 60.00, "sum(price)": 17.60}"#;
    assert_eq!(answer["metrics"], exact(expected));
    assert_eq!(
        answer["columns"]["metrics"][0],
        json!({"name": "margin", "type": "decimal(3)", "label": "Margin", "format": "percent"})
    );
    assert_eq!(
        answer["columns"]["rows"],
        json!([{"name": "price", "type": "decimal(2)", "label": "Unit price", "format": "money"}])
    );
    let group = json!({"by": ["id"], "metrics": ["margin"], "having": {"margin": {"gt": 0}}, "sort": ["margin"]});
    assert_eq!(server.grouped("d", json!({}), group), exact("[[2, 0.333], [1, 0.600]]"));

    let flat = server
        .get(&format!("datasets/d/groups?metrics={}", encoded("count(*) FILTER (WHERE note <> '),'),count")))
        .ok();
    assert_eq!(flat, json!([{"count(*) FILTER (WHERE note <> '),')": 3, "count": 4}]));

    let described = server.get("datasets/d").ok();
    assert_eq!((&described["title"], &described["attributes"][1]["currency"]), (&json!("Lines"), &json!("EUR")));
    assert_eq!(each(&described["computed"], "type"), json!(["string", "integer", "decimal(2)"]));
    assert_eq!(each(&described["measures"], "name"), json!(["margin", "overdue"]));
}

#[test]
pub fn amounts_in_several_currencies_have_no_total() {
    let (_home, server) = lines();
    let metrics = json!(["sum(cost)", "max(cost)", "count(cost)"]);
    assert_eq!(server.grouped("d", json!({}), json!({"metrics": metrics})), json!([[null, null, 4]]));
    let by_currency = server.grouped("d", json!({}), json!({"by": ["cur"], "metrics": metrics, "sort": ["sum(cost)"]}));
    assert_eq!(by_currency, exact(r#"[["USD", 1.00, 1.00, 2], ["EUR", 12.20, 12.00, 2]]"#));
}

#[test]
fn numbers_are_exact_to_38_digits_and_an_error_beyond() {
    let home =
        Home::with_file("id,n\n1,9000000000000000000\n2,-3\n3,9000000000000000000\n", "attributes.n = 'integer'");
    let server = home.serve();
    server.load("d", json!({}));
    let square = "81000000000000000000000000000000000000";
    let query = json!({"computed": {"sq": "n * n"}, "sort": ["-sq"], "filter": {"sq": {"gt": 9}}});
    assert_eq!(server.select_where("d", "sq", query), exact(&format!("[{square}, {square}]")));
    let two = json!({"metrics": ["sum(n * n)"], "filter": {"id": [1, 2]}});
    assert_eq!(server.query("d", two)["metrics"]["sum(n * n)"], exact("81000000000000000000000000000000000009"));
    assert_refused!(server.ask("d", json!({"metrics": ["sum(n * n)"]})), 400, "38 digits");
    assert_refused!(
        server.ask("d", json!({"computed": {"cube": "n * n * n"}, "select": ["cube"]})),
        400,
        "`cube`",
        "38 digits"
    );
}

#[test]
fn only_the_rows_that_a_query_reads_can_fail_it() {
    let (_home, server) = lines();
    let computed = json!({"n": "CAST(note AS integer)"});
    assert_refused!(server.ask("d", json!({"computed": computed, "metrics": ["sum(n)"]})), 400, "`n`");
    assert_refused!(server.get(&format!("datasets/d/rows?select=n&$computed={}", encoded(&computed))), 400, "`n`");
    let filter = json!({"note": {"ne": "x"}});
    assert_eq!(
        server.query("d", json!({"computed": computed, "filter": filter, "metrics": ["sum(n)"]}))["metrics"]["sum(n)"],
        16
    );
    for filter in [
        json!({"n": 9, "note": {"ne": "x"}}),
        json!({"$or": [{"n": 9}, {"id": 2}], "id": {"gt": 1}, "$not": {"id": 2}}),
    ] {
        assert_eq!(server.select_where("d", "id", json!({"computed": computed, "filter": filter})), json!([3]));
    }
    let guarded = json!({"filter": {"$expr": "note <> 'x' AND CAST(note AS integer) > 8"}});
    assert_eq!(server.select_where("d", "id", guarded), json!([3]));
}

#[test]
pub fn a_text_that_was_accepted_keeps_its_meaning() {
    let home = Home::with_file("id,net,tax,net-tax,now\n1,10,2,100,a\n2,1,1,5,b\n", "computed.net = '1'");
    let server = home.serve();
    server.load("d", json!({}));
    assert_eq!((server.metric("d", "sum(net-tax)"), server.metric("d", "sum(net)")), (json!(105), json!(11)));
    assert_eq!(server.get("datasets/d/rows?select=id&now=b").ok(), json!([{"id": 2}]));
    assert!(server.post("config/reload", json!({})).text().contains("`net` is also a stored attribute"));
}

#[test]
fn a_bad_expression_is_refused_with_its_place_and_the_nearest_name() {
    let (home, server) = lines();
    let refused = server.ask("d", json!({"computed": {"x": "1 + prise"}}));
    assert_eq!(refused.json()["error"]["path"], json!(["computed", "x"]));
    assert_refused!(refused, 400, "character 5", "did you mean `price`");
    assert_refused!(server.ask("d", json!({"computed": {"a": "b + 1", "b": "a + 1"}})), 400, "a uses b uses a");
    assert_refused!(server.ask("d", json!({"metrics": ["sum(max(qty))"]})), 400, "character 5", "inside another");
    assert_refused!(server.ask("d", json!({"metrics": ["margn"]})), 400, "did you mean `margin`");
    assert_refused!(server.ask("d", json!({"metrics": ["qty + 1"]})), 400, "inside a metric");
    assert_refused!(server.ask("d", json!({"filter": {"$expr": "price + 1"}})), 400, "true or false");
    assert_refused!(
        server.ask("d", json!({"filter": {"$expr": "(".repeat(500) + "1" + &")".repeat(500)}})),
        400,
        "limit"
    );
    for (model, words) in [
        ("computed.a = 'qty +'", "computed.a"),
        ("computed = { a = 'b', b = 'a' }", "a uses b uses a"),
        ("computed.a = 'qty + prise'", "did you mean `price`"),
        ("computed.a = 'note * 2'", "character"),
        ("measures.m = 'sum(sum(qty))'", "inside another"),
        ("measures.m = { expr = 'sum(qty) / count(*)', per = 'id' }", "one metric"),
        ("computed.a = { expr = '1', lable = 'A' }", "did you mean `label`"),
        ("measures.Count = 'sum(qty)'", "always counts rows"),
        ("measures.m = 'sum(qt) / 2'", "measures.m: at character 5: d has no attribute `qt`"),
        ("fiscal_year_start = 13", "1 to 12"),
    ] {
        home.table("d", "t", model);
        assert_refused!(server.post("config/reload", json!({})), 400, "datasets/d.toml", words);
    }
    assert_eq!(server.metric("d", "margin"), exact("0.597"));
    home.table("d", "t", "attributes.prise.label = 'Price'");
    assert!(server.post("config/reload", json!({})).text().contains("did you mean `price`"));
}

#[test]
fn a_change_of_the_model_needs_no_load_and_leaves_nothing_stale() {
    let (home, server) = lines();
    assert_eq!(server.metric("d", "sum(revenue)"), exact("30.30"));
    let mut paged = json!({"sort": ["revenue"], "limit": 1});
    paged["cursor"] = server.query("d", paged.clone())["cursor"].clone();
    home.table("d", "t", &MODEL.replace("Unit price", "Price"));
    server.reload();
    assert_eq!(server.query("d", paged.clone())["rows"][0]["id"], 2);
    home.table("d", "t", &MODEL.replace("price * qty", "price * qty * 2"));
    server.reload();
    assert_refused!(server.ask("d", paged), 400, "the model has changed");
    assert_eq!(server.metric("d", "sum(revenue)"), exact("60.60"));
    assert_eq!(server.get("datasets/d").ok()["outdated"], Value::Null);
}

#[test]
fn a_load_that_takes_away_a_used_column_is_held_and_then_fails_only_its_users() {
    let (home, server) = lines();
    home.sql("ALTER TABLE t DROP COLUMN cost");
    let held = server.try_load("d", json!({}));
    assert_job!(held, "held", "`cost` has vanished", "measures.margin");
    assert_job!(server.job(&format!("jobs/{}/publish", held["id"])), "succeeded");
    assert_refused!(server.ask("d", json!({"metrics": ["margin"]})), 400, "measures.margin", "`cost`");
    assert_eq!(server.metric("d", "sum(revenue)"), exact("30.30"));
    server.reload();
}

#[test]
fn a_collation_sorts_rows_and_groups_as_its_language_does() {
    let home = Home::with_file("id,name\n1,Zander\n2,Ärger\n3,apfel\n4,\n", "");
    let server = home.serve();
    server.load("d", json!({}));
    for (collation, ids) in [(json!(null), [1, 3, 2, 4]), (json!("de"), [3, 2, 1, 4]), (json!("sv"), [3, 1, 2, 4])] {
        assert_eq!(server.select_where("d", "id", json!({"sort": ["name"], "collation": collation})), json!(ids));
        let groups =
            server.grouped("d", json!({"collation": collation}), json!({"by": ["name"], "metrics": ["min(id)"]}));
        assert_eq!(groups.as_array().unwrap().iter().map(|row| row[1].clone()).collect::<Value>(), json!(ids));
    }
    assert_refused!(server.ask("d", json!({"collation": "not a language"})), 400, "not a language");
}
