//! Dimensions, their versions and the facts that refer to them.

use crate::harness::*;

/// Customers 1 and 2, and orders that name 1, 8 twice and nobody.
pub fn shop(dimension: &str, lookup: &str) -> Home {
    let home = Home::new();
    home.sql(
        "CREATE TABLE customers (id INTEGER, name TEXT, city TEXT, changed DATETIME);
         INSERT INTO customers VALUES (1, 'Acme', 'A', '2020-01-01 00:00:00'), (2, 'Bolt', 'A', '2020-01-01 00:00:00');
         CREATE TABLE orders (id INTEGER, customer INTEGER, payer TEXT, day DATE);
         INSERT INTO orders VALUES (1, 1, '2', '2021-06-01'), (2, 8, '1', '2021-06-01'), (3, 8, NULL, '2021-06-01'), (4, NULL, NULL, NULL)",
    );
    home.table("customers", "customers", &format!("{dimension}\n[dimension]\nsurrogate_key = 'sk'\nhistory = ['city']\neffective = 'changed'\nplaceholder = {{name = 'Not Applicable'}}"));
    home.table("orders", "orders", &format!("[[lookups]]\ndataset = 'customers'\non = {{customer = 'id'}}\n{lookup}"));
    home
}

fn versions(server: &Api, id: i64) -> Value {
    server.select_where(
        "customers",
        "sk,name,city,_valid_from,_valid_to,_current",
        json!({"versions": "all", "filter": {"id": id}}),
    )
}

#[test]
pub fn a_late_customer_fills_its_placeholder_with_no_reload_of_orders() {
    let home = shop("", "[[lookups]]\ndataset = 'customers'\nas = 'paying'\non = {payer = 'id'}");
    let server = home.serve();
    assert_eq!(
        versions(&server, 8),
        json!([[3, "Not Applicable", null, "0001-01-01T00:00:00Z", "2400-01-01T00:00:00Z", true]])
    );
    assert_eq!(
        server.select("orders", "sk,customers.name,paying.name"),
        json!([[1, "Acme", "Bolt"], [3, "Not Applicable", "Acme"], [3, "Not Applicable", null], [null, null, null]])
    );
    server.load("customers", json!({}));
    assert_eq!(server.select_where("customers", "id", json!({"filter": {"_placeholder": true}})), json!([8]));
    home.sql("INSERT INTO customers VALUES (8, 'Late', 'B', '2022-01-01 00:00:00')");
    server.load("customers", json!({}));
    let answer = server.query("orders", json!({"filter": {"customers.city": "B"}, "facets": ["customers.name"], "select": ["sk"], "sort": ["customers.name"]}));
    assert_eq!((&answer["generation"], &answer["rows"]), (&json!("orders-2"), &json!([{"sk": 3}, {"sk": 3}])));
    assert_eq!(answer["facets"]["customers.name"]["values"], json!([{"value": "Late", "count": 2}]));
}

#[test]
pub fn tracked_changes_open_versions_and_others_change_them_all() {
    let home = shop("", "");
    let server = home.serve();
    for (change, kind) in [
        ("city = 'B', changed = '2021-01-01 00:00:00'", "full"),
        ("city = 'A', changed = '2022-01-01 00:00:00'", "incremental"),
        ("name = 'Apex'", "full"),
    ] {
        home.sql(&format!("UPDATE customers SET {change} WHERE id = 1"));
        for _ in 0..3 {
            server.load("customers", json!({"type": kind}));
        }
    }
    let expected = json!([
        [1, "Apex", "A", "0001-01-01T00:00:00Z", "2021-01-01T00:00:00Z", false],
        [4, "Apex", "B", "2021-01-01T00:00:00Z", "2022-01-01T00:00:00Z", false],
        [5, "Apex", "A", "2022-01-01T00:00:00Z", "2400-01-01T00:00:00Z", true],
    ]);
    assert_eq!(versions(&server, 1), expected);
    assert_eq!(server.select_where("customers", "sk", json!({"versions": "2021-01-01"})), json!([4, 2, 3]));
    // With no `at`, old orders keep their version and new ones get the current one.
    home.sql("INSERT INTO orders VALUES (5, 1, NULL, '2021-06-01')");
    server.load("orders", json!({}));
    assert_eq!(server.select_where("orders", "sk", json!({"filter": {"customer": 1}})), json!([1, 5]));
    home.sql("ALTER TABLE customers ADD phone TEXT DEFAULT 'x'; UPDATE customers SET city = 'Z' WHERE id = 1");
    server.load("customers", json!({"type": "historical"}));
    assert_eq!(
        server.select_where("customers", "city,phone", json!({"versions": "all", "filter": {"id": 1}})),
        json!([["A", "x"], ["B", "x"], ["Z", "x"]])
    );
    home.sql("ALTER TABLE customers DROP city");
    assert_job!(server.try_load("customers", json!({"force": true})), "failed", "`city`");
}

#[test]
pub fn with_at_a_back_dated_version_moves_its_facts_in_the_same_swap() {
    let home = shop("", "at = 'day'");
    let server = home.serve();
    home.sql("UPDATE customers SET city = 'B', changed = '2021-01-01 00:00:00' WHERE id = 1; INSERT INTO orders VALUES (5, 1, NULL, '2020-12-31')");
    let job = server.load("customers", json!({}));
    assert_eq!(
        (
            &job["also"][0]["generation"],
            server.select_where("orders", "customers.city", json!({"filter": {"customer": 1}}))
        ),
        (&json!("orders-3"), json!(["B"]))
    );
    server.incremental("orders");
    assert_eq!(server.select_where("orders", "customers.city", json!({"filter": {"customer": 1}})), json!(["B", "A"]));
}

#[test]
pub fn nothing_leaves_a_fact_without_its_dimension_row() {
    let home = shop("", "");
    let server = home.serve();
    assert_job!(server.job("datasets/customers/rollback"), "failed", "2 row(s) of orders");
    assert_job!(server.try_load("customers", json!({"reset": true})), "failed", "orders");
    home.sql("DELETE FROM customers WHERE id = 1");
    assert_job!(server.try_load("customers", json!({"force": true})), "failed", "orders");
    home.table("customers", "customers", "deletes.mode = 'soft'\ndimension.surrogate_key = 'sk'");
    server.reload();
    server.load("customers", json!({}));
    assert_eq!(
        (server.select("customers", "id"), &server.select("orders", "customers.name")[0]),
        (json!([2, 8]), &json!("Acme"))
    );
}

#[test]
pub fn rolling_facts_back_leaves_their_dimension_and_no_key_is_used_twice() {
    let home = shop("", "");
    let server = home.serve();
    server.push("orders", "upsert", json!([{"id": 9, "customer": 9}]));
    server.job("datasets/orders/rollback");
    assert_eq!(server.select("customers", "id,sk")[3], json!([9, 4]));
    assert_job!(server.job("datasets/customers/rollback"), "succeeded");
    server.push("orders", "upsert", json!([{"id": 9, "customer": 10}]));
    assert_eq!(server.select("customers", "id,sk")[3], json!([10, 5]));
}

#[test]
pub fn loaded_datasets_can_become_a_dimension_and_its_facts_in_either_order() {
    let home = shop("", "");
    home.ok(&["load", "orders"]);
    home.ok(&["load", "customers"]);
    assert_eq!(home.serve().select("orders", "sk,customers.name")[0], json!([1, "Acme"]));

    let home = shop("", "");
    let defined = shop("", "");
    for name in ["customers", "orders"] {
        home.table(name, name, "");
    }
    let server = home.serve();
    copy_folder(&defined.path("config"), &home.path("config"));
    server.reload();
    for name in ["customers", "orders"] {
        server.incremental(name);
    }
    assert_eq!(server.select("orders", "customers.name"), json!(["Acme", "Not Applicable", "Not Applicable", null]));
}

#[test]
fn facts_that_were_rolled_back_are_bound_again_by_their_next_load() {
    let home = shop("", "at = 'day'");
    let server = home.serve();
    home.sql("UPDATE customers SET city = 'B', changed = '2021-01-01 00:00:00'");
    server.load("customers", json!({}));
    assert_job!(server.job("datasets/orders/rollback"), "succeeded");
    assert_eq!(server.select("orders", "customers.city")[0], "A");
    server.incremental("orders");
    assert_eq!(server.select("orders", "customers.city")[0], "B");
}

#[test]
fn exported_rows_can_be_sent_back_with_their_surrogate_keys() {
    let home = shop("", "");
    let server = home.serve();
    for (dataset, edited) in [("orders", "payer"), ("customers", "name")] {
        let mut row = server.query(dataset, json!({}))["rows"][0].take();
        row[edited] = json!("edited");
        row["sk"] = json!(99);
        assert_eq!(changes(&server.push(dataset, "upsert", json!([row]))), [0, 1, 0, 0]);
        assert_eq!(server.select(dataset, &format!("{edited},sk"))[0], json!(["edited", 1]));
    }
}

#[test]
fn held_facts_are_not_published_onto_a_version_that_has_since_ended() {
    let home = shop("", "at = 'day'");
    let server = home.serve();
    home.sql("INSERT INTO orders VALUES (5, 2, NULL, '2024-06-01')");
    let held = server.try_load("orders", json!({"hold": true}));
    home.sql("UPDATE customers SET city = 'B', changed = '2024-01-01 00:00:00' WHERE id = 2");
    server.load("customers", json!({}));
    assert_job!(server.job(&format!("jobs/{}/publish", held["id"])), "cancelled", "load it again");
}

#[test]
fn facts_whose_definition_is_away_still_protect_their_dimension() {
    let home = shop("", "at = 'day'");
    let server = home.serve();
    let definition = std::fs::read(home.path("config/datasets/orders.toml")).unwrap();
    std::fs::remove_file(home.path("config/datasets/orders.toml")).unwrap();
    server.reload();
    assert_job!(server.try_load("customers", json!({"reset": true, "force": true})), "failed", "of orders without");
    home.sql("UPDATE customers SET city = 'B', changed = '2021-01-01 00:00:00'");
    assert_job!(server.try_load("customers", json!({})), "failed", "liveset drop orders");

    home.write("config/datasets/orders.toml", definition);
    server.reload();
    server.load("customers", json!({}));
    assert_eq!(server.select("orders", "customers.city"), json!(["B", null, null, null]));
}

#[test]
fn a_historical_load_gives_closed_versions_what_all_versions_share() {
    let home = Home::with_table(
        "CREATE TABLE t (id INTEGER, name TEXT, city TEXT); INSERT INTO t VALUES (1, 'Old', 'Oslo')",
        "dimension.history = 'city'",
    );
    let server = home.serve();
    home.sql("UPDATE t SET city = 'Rome'");
    server.load("d", json!({}));
    home.sql("ALTER TABLE t ADD COLUMN tier TEXT; UPDATE t SET name = 'New', tier = 'gold', city = 'Roma'");
    for kind in ["historical", "full"] {
        server.load("d", json!({"type": kind}));
        let versions = server.select_where("d", "name,tier,city", json!({"versions": "all", "sort": ["d_sk"]}));
        assert_eq!(versions, json!([["New", "gold", "Oslo"], ["New", "gold", "Roma"]]), "{kind}");
    }
}
