//! Relations between datasets, in both directions.

use std::sync::atomic::{AtomicBool, Ordering};

use crate::harness::tokens::{AUTH, granted};
use crate::harness::*;

const TABLES: &str = "
    CREATE TABLE customers (id TEXT PRIMARY KEY, name TEXT, country TEXT);
    CREATE TABLE orders (id INTEGER PRIMARY KEY, customer TEXT REFERENCES customers, freight DECIMAL(8,2), org INTEGER);
    CREATE TABLE lines (id INTEGER PRIMARY KEY, order_id INTEGER REFERENCES orders (id), amount DECIMAL(8,2));
    INSERT INTO customers VALUES ('a', 'Alder Freight', 'DE'), ('b', 'Birch Paper', 'FR'), ('c', 'Cedar', 'FR');
    INSERT INTO orders VALUES (1, 'a', 5.00, 204), (2, 'a', 7.00, 458), (3, 'b', 1.00, 204), (4, NULL, 2.00, 204);
    PRAGMA foreign_keys = off;
    INSERT INTO lines VALUES (1, 1, 10.00), (2, 1, 20.00), (3, 2, 40.00), (4, 3, 80.00), (5, 99, 1.50), (6, NULL, 0.25);";

const TO_CUSTOMERS: &str = "relations = [{ dataset = 'customers', on = { customer = 'id' } }]\n";
const TO_ORDERS: &str = "relations = [{ dataset = 'orders', on = { order_id = 'id' } }]\n";

fn shop(settings: &str) -> (Home, Server) {
    let home = Home::new();
    home.sql(TABLES);
    home.table("customers", "customers", "computed.spent = 'coalesce(sum(orders.total), 0)'");
    home.table(
        "orders",
        "orders",
        &format!("{TO_CUSTOMERS}computed.total = 'sum(lines.amount)'\ndeletes.mode = 'soft'"),
    );
    let shipping = "measures.shipping = { expr = 'sum(orders.freight)', per = 'order_id' }";
    home.table("lines", "lines", &format!("{TO_ORDERS}{shipping}\ndeletes.mode = 'soft'"));
    home.write(
        "config/plans/both.toml",
        "steps = [{ dataset = 'orders', type = 'full' }, { dataset = 'lines', type = 'full' }]",
    );
    home.settings(settings);
    let server = if settings.is_empty() { home.serve_with_tiny_sizes(2) } else { home.serve() };
    for dataset in ["lines", "orders", "customers"] {
        server.with("authorization", "Bearer admin").load(dataset, json!({}));
    }
    (home, server)
}

#[test]
pub fn a_relation_gives_its_parents_values_and_nulls_where_there_is_none() {
    let (_home, server) = shop("");
    assert_eq!(server.select("lines", "orders.customers.country"), json!(["DE", "DE", "DE", "FR", null, null]));
    let by_name = json!({"by": ["orders.customers.name"], "metrics": ["sum(amount)", "shipping"]});
    let expected = r#"[["Alder Freight", 70.00, 12.00], ["Birch Paper", 80.00, 1.00], [null, 1.75, null]]"#;
    assert_eq!(server.grouped("lines", json!({}), by_name), exact(expected));
    let ids = |dataset: &str, query: Value| server.select_where(dataset, "id", query);
    assert_eq!(ids("lines", json!({"filter": {"orders.customers.name": {"like": "%Paper"}}})), json!([4]));
    assert_eq!(ids("lines", json!({"filter": {"orders.org": null}})), json!([5, 6]));
    assert_eq!(ids("lines", json!({"sort": ["-orders.freight"]})), json!([3, 1, 2, 4, 5, 6]));
    assert_eq!(ids("orders", json!({"sort": ["-customers.name"]})), json!([3, 1, 2, 4]));
    assert_eq!(ids("lines", json!({"search": "ald", "search_in": ["orders.customers.name"]})), json!([1, 2, 3]));
    assert_eq!(ids("lines", json!({"filter": {"$has": {"orders": {"org": 204}}}})), json!([1, 2, 4]));
    assert_eq!(ids("orders", json!({"filter": {"$not": {"$has": {"lines": {}}}}})), json!([4]));
    assert_eq!(
        ids("customers", json!({"filter": {"$has": {"orders": {"$has": {"lines": {"amount": {"gt": 50}}}}}}})),
        json!(["b"])
    );
    assert_refused!(server.ask("orders", json!({"select": ["lines.amount"]})), 400, "many `lines`");
    assert_refused!(
        server.ask("lines", json!({"select": ["orders.customers.nam"]})),
        400,
        "did you mean `orders.customers.name`"
    );
    assert_refused!(server.ask("orders", json!({"filter": {"$has": {"line": {}}}})), 400, "did you mean `lines`");
}

#[test]
fn totals_of_children_follow_loads_and_deletes_of_either_side() {
    let (home, server) = shop("");
    assert_eq!(server.select("customers", "spent"), exact("[70.00, 80.00, 0.00]"));
    let computed = json!({"n": "count(lines)", "large": "count(*) FILTER (WHERE lines.amount > 15)", "mid": "median(lines.amount)"});
    let expected = exact("[[2, 1, 15.000], [1, 1, 40.000], [1, 1, 80.000], [0, 0, null]]");
    assert_eq!(server.select_where("orders", "n,large,mid", json!({"computed": computed})), expected);
    // Only the third line's text is a number.
    let of_order = |id: u64| json!({"computed": {"x": "sum(CAST(left('1x', lines.id - 2) AS integer))"}, "select": ["x"], "filter": {"id": id}});
    assert_eq!(server.query("orders", of_order(2))["rows"], json!([{"x": 1}]));
    assert_refused!(server.ask("orders", of_order(3)), 400, "the argument of `sum`", "CAST");
    let starred = server.query("orders", json!({"select": ["id", "customers.*"]}));
    assert_eq!(
        each(&starred["columns"]["rows"], "name"),
        json!(["id", "customers.id", "customers.name", "customers.country", "customers.spent"])
    );

    server.push("lines", "upsert", json!([{"id": 7, "order_id": 3, "amount": 3}]));
    server.push("lines", "delete", json!([{"id": 1}]));
    assert_eq!(server.select("customers", "spent"), exact("[60.00, 83.00, 0.00]"));
    server.push("orders", "upsert", json!([{"id": 99, "customer": "c", "org": 1}]));
    server.push("orders", "delete", json!([{"id": 2}]));
    assert_eq!(server.select("customers", "spent"), exact("[20.00, 83.00, 1.50]"));
    // Forwards, a flagged row is still there.
    assert_eq!(server.select("lines", "orders.org"), json!([204, 458, 204, 1, null, 204]));

    home.table("lines", "lines", &format!("{TO_ORDERS}measures.m = 'sum(orders.freight)'"));
    assert_refused!(server.post("config/reload", json!({})), 400, "measures.m", "`per`");
    home.table("lines", "lines", "relations = [{ dataset = 'orders', on = { order_id = 'org' } }]");
    assert_refused!(server.post("config/reload", json!({})), 400, "each part of orders's key: id");
    home.table("lines", "lines", &TO_ORDERS.replace("order_id", "order_idd"));
    assert_refused!(
        server.post("config/reload", json!({})),
        400,
        "datasets/lines.toml, relations.orders",
        "did you mean `order_id`"
    );
}

#[test]
pub fn a_swap_of_a_related_dataset_ends_cached_answers_but_not_cursors() {
    let (_home, server) = shop("");
    let mut query = json!({"select": ["orders.customers.country"], "limit": 2});
    let first = server.query("lines", query.clone());
    let unrelated = || server.query("lines", json!({"limit": 0}))["cached"].clone();
    assert_eq!((unrelated(), &server.query("lines", query.clone())["cached"]), (json!(false), &json!(true)));
    server.push("customers", "upsert", json!([{"id": "a", "name": "Alder", "country": "AT"}]));
    assert_eq!(unrelated(), true);
    assert_eq!(each(&server.query("lines", query.clone())["rows"], "orders.customers.country"), json!(["AT", "AT"]));
    query["cursor"] = first["cursor"].clone();
    assert_eq!(each(&server.query("lines", query)["rows"], "orders.customers.country"), json!(["DE", "FR"]));
}

#[test]
fn a_reader_reaches_only_the_datasets_and_rows_that_are_granted() {
    let (_home, server) = shop(AUTH);
    let reader = |grants: Value| server.with("authorization", &granted(grants));
    let spent = json!({"select": ["spent"]});
    let whole = reader(json!({"customers": {}, "orders": {}, "lines": {}})).query("customers", spent.clone());
    assert_eq!((each(&whole["rows"], "spent"), &whole["restricted"]), (exact("[70.00, 80.00, 0.00]"), &Value::Null));

    let of_one_org = reader(json!({"customers": {}, "orders": {"org": 458}, "lines": {}}));
    let answer = of_one_org.query("customers", spent.clone());
    assert_eq!((each(&answer["rows"], "spent"), &answer["restricted"]), (exact("[40.00, 0.00, 0.00]"), &json!(true)));
    assert_eq!(of_one_org.select("lines", "orders.customers.country"), json!([null, null, "DE", null, null, null]));
    assert_eq!(of_one_org.query("lines", json!({"filter": {"$has": {"orders": {"org": 204}}}}))["total"], 0);
    assert_eq!(
        of_one_org.query("lines", json!({"search": "birch", "search_in": ["orders.customers.name"]}))["total"],
        0
    );
    assert_eq!(of_one_org.query("lines", json!({"filter": {"orders.customer": {"like": "%b"}}}))["total"], 0);

    let without_lines = reader(json!({"customers": {}, "orders": {}}));
    assert_refused!(without_lines.ask("customers", spent), 403, "`lines`");
    assert_eq!(without_lines.query("orders", json!({"select": ["*"]}))["rows"][0].as_object().unwrap().len(), 4);
    let described = without_lines.get("datasets/orders").ok();
    assert_eq!((&described["computed"], &described["reverse_relations"]), (&json!([]), &json!([])));

    let faulty = reader(json!({"customers": {"$expr": "CAST(nullif(name, 'Cedar') AS integer) IS NULL"}}));
    assert_refused!(faulty.ask("customers", json!({"filter": {"id": "c"}})), 403, "row filter");

    // A grant may itself follow a relation, and no attribute of the query changes what it means.
    let by_header = reader(json!({"lines": {"orders.org": 458}}));
    assert_eq!(by_header.select_where("lines", "id", json!({"computed": {"orders.org": "458"}})), json!([3]));
    assert_refused!(by_header.ask("lines", json!({"select": ["orders.org"]})), 403, "`orders`");
}

#[test]
fn a_lookup_followed_backwards_covers_the_facts_of_every_version() {
    let home = Home::new();
    home.sql(TABLES);
    home.table("customers", "customers", "dimension.history = 'country'\ncomputed.freight = 'sum(orders.freight)'");
    home.table("orders", "orders", "lookups = [{ dataset = 'customers', on = { customer = 'id' } }]");
    home.table("lines", "lines", TO_ORDERS);
    let server = home.serve();
    for dataset in ["customers", "orders", "lines"] {
        server.load(dataset, json!({}));
    }
    server.push("customers", "upsert", json!([{"id": "a", "name": "Alder Freight", "country": "AT"}]));
    server.push("orders", "upsert", json!([{"id": 5, "customer": "a", "freight": 100}]));
    let of_alder = |versions: &str| {
        server.select_where("customers", "country,freight", json!({"filter": {"id": "a"}, "versions": versions}))
    };
    assert_eq!(of_alder("current"), exact(r#"[["AT", 112.00]]"#));
    assert_eq!(of_alder("all"), exact(r#"[["DE", 112.00], ["AT", 112.00]]"#));
    assert_eq!(
        server.select_where("customers", "country", json!({"filter": {"$has": {"orders": {"id": 1}}}})),
        json!(["AT"])
    );
    assert_eq!(server.select_where("lines", "orders.customers.country", json!({"filter": {"id": 1}})), json!(["DE"]));
}

#[test]
fn a_key_may_have_several_parts_be_computed_and_lead_to_its_own_dataset() {
    let home = Home::new();
    home.sql("CREATE TABLE t (org TEXT, n INTEGER, boss TEXT); INSERT INTO t VALUES ('x', 1, NULL), ('x', 2, '#1'), ('y', 2, '#1'), ('x', 3, '#2')");
    let definition = |on: &str| {
        let source = "key = ['org', 'n']\nsource = { connection = 'db', table = 't' }";
        let computed = "computed.boss_n = \"CAST(substring(boss, 2) AS integer)\"";
        home.dataset(
            "d",
            &format!("{source}\n{computed}\nrelations = [{{ dataset = 'd', on = {on}, as = 'up', reverse = 'down' }}]"),
        );
    };
    definition("{ org = 'org', boss_n = 'n' }");
    let server = home.serve();
    server.load("d", json!({}));
    let rows = server.select_where("d", "up.n,up.up.n,below", json!({"computed": {"below": "count(down)"}}));
    assert_eq!(rows, json!([[null, null, 1], [1, null, 1], [2, 1, 0], [null, null, 0]]));
    assert_refused!(server.ask("d", json!({"select": ["up.".repeat(9) + "n"]})), 400, "more than 8 relations");
    definition("{ org = 'org', boss = 'n' }");
    assert_refused!(server.post("config/reload", json!({})), 400, "`boss` is a string", "CAST");
}

#[test]
fn headers_and_lines_reloaded_in_one_plan_never_give_an_orphan_or_a_mixed_total() {
    let (home, server) = shop("");
    // Each round has other keys, and each header's freight is the sum of its lines.
    let refill = |round: usize| {
        home.sql(&format!(
            "PRAGMA foreign_keys = off; DELETE FROM lines; DELETE FROM orders;
             WITH RECURSIVE n(i) AS (SELECT 0 UNION ALL SELECT i + 1 FROM n WHERE i < 299)
             INSERT INTO lines SELECT i, {round} * 1000 + i / 3, {round} FROM n;
             INSERT INTO orders SELECT order_id, 'a', sum(amount), 1 FROM lines GROUP BY order_id"
        ));
        assert_job!(server.job("plans/both/runs"), "succeeded");
    };
    for dataset in ["orders", "lines"] {
        let model = if dataset == "orders" { "computed.total = 'sum(lines.amount)'\n" } else { TO_ORDERS };
        let relation = if dataset == "orders" { TO_CUSTOMERS } else { "" };
        home.table(dataset, dataset, &format!("{relation}{model}checks.max_shrink = 1.0"));
    }
    server.reload();
    refill(1);
    let is_done = AtomicBool::new(false);
    std::thread::scope(|scope| {
        let reader = scope.spawn(|| {
            let mut seen = std::collections::BTreeSet::new();
            while !is_done.load(Ordering::Relaxed) {
                let freight = json!({"fn": "sum", "attribute": "orders.freight", "per": ["order_id"], "as": "freight"});
                let lines = server.query("lines", json!({"metrics": ["count(orders.id)", "sum(amount)", freight]}));
                assert_eq!(
                    (&lines["metrics"]["count(orders.id)"], &lines["metrics"]["freight"]),
                    (&json!(300), &lines["metrics"]["sum(amount)"])
                );
                assert_eq!(server.query("orders", json!({"filter": {"$expr": "total = freight"}}))["total"], 100);
                seen.insert(lines["generation"].to_string());
            }
            seen.len()
        });
        let loads = scope.spawn(|| {
            for round in 2..12 {
                refill(round);
            }
        });
        let loaded = loads.join();
        is_done.store(true, Ordering::Relaxed);
        loaded.unwrap();
        assert!(reader.join().unwrap() > 1);
    });
}

#[test]
fn init_and_add_write_relations_from_foreign_keys() {
    let home = Home::empty();
    home.sql(&format!("{TABLES} CREATE TABLE staff (id INTEGER PRIMARY KEY, boss_id INTEGER REFERENCES staff); INSERT INTO staff VALUES (1, NULL), (2, 1)"));
    home.ok(&["init", "db.sqlite"]);
    home.sql(
        "CREATE TABLE notes (id INTEGER PRIMARY KEY, line INTEGER REFERENCES LINES); INSERT INTO notes VALUES (1, 4)",
    );
    home.ok(&["add", "notes", "--connection", "db", "--table", "notes"]);
    for dataset in ["customers", "orders", "lines", "staff", "notes"] {
        home.ok(&["load", dataset]);
    }
    assert!(home.ok(&["query", "notes", r#"{"select": ["lines.orders.customers.name"]}"#]).contains("Birch Paper"));
    let bosses = r#"{"filter": {"$has": {"staff_by_boss": {"boss.id": 1}}}}"#;
    assert!(home.ok(&["query", "staff", bosses]).contains("1 matching row "));
}

fn add_writes_relations_on(database: &databases::Database) {
    database.sql(
        "CREATE TABLE heads (org int, n int, name varchar(9), PRIMARY KEY (org, n));
         CREATE TABLE items (id int PRIMARY KEY, o int, h int, FOREIGN KEY (o, h) REFERENCES heads (org, n));
         INSERT INTO heads VALUES (1, 2, 'right'), (2, 1, 'wrong'); INSERT INTO items VALUES (1, 1, 2);",
    );
    let home = database.home("");
    for table in ["heads", "items"] {
        home.ok(&["add", table, "--connection", "db", "--table", table]);
        home.ok(&["load", table]);
    }
    assert!(home.ok(&["query", "items", r#"{"select": ["heads.name"]}"#]).contains("right"));
}

#[test]
#[ignore = "needs PostgreSQL and MariaDB"]
fn add_writes_relations_from_a_servers_foreign_keys() {
    add_writes_relations_on(&databases::Database::postgres());
    add_writes_relations_on(&databases::Database::mariadb());
}

/// The embedded engine answers each of these.
#[test]
pub fn what_opensearch_cannot_compute_is_refused_by_name() {
    let (_home, server) = shop("");
    assert_eq!(
        server.select_where("lines", "id", json!({"filter": {"$expr": "amount > 15 AND NOT orders.org = 458"}})),
        json!([2, 4])
    );
    for (dataset, query, words) in [
        ("lines", json!({"computed": {"twice": "amount * 2"}, "sort": ["twice"]}), "compute `twice`"),
        ("lines", json!({"filter": {"$expr": "amount > id"}}), "source's SQL"),
        ("orders", json!({"select": ["total"]}), "total the rows"),
        ("customers", json!({"sort": ["name"], "collation": "de"}), "`collation`"),
    ] {
        if cluster::is_chosen() {
            assert_refused!(server.ask(dataset, query), 400, "OpenSearch cannot", words);
        } else {
            server.query(dataset, query);
        }
    }
}
