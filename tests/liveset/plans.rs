//! Plans: steps that swap together.

use crate::dimensions::shop;
use crate::harness::*;

const BOTH: &str = "steps = [{dataset = 'customers'}, {dataset = 'orders'}]";

#[test]
fn a_client_never_sees_new_facts_with_an_old_dimension() {
    let home = shop("", "");
    home.write("config/plans/p.toml", BOTH);
    let server = home.serve();
    std::thread::scope(|scope| {
        let runs = scope.spawn(|| {
            for id in 100..110 {
                home.sql(&format!("INSERT INTO customers VALUES ({id}, 'New', 'A', NULL); INSERT INTO orders VALUES ({id}, {id}, NULL, NULL)"));
                assert_eq!(each(&server.job("plans/p/runs")["loads"], "dataset"), json!(["customers", "orders"]));
            }
        });
        while !runs.is_finished() {
            let queries = json!([{"dataset": "orders", "filter": {"id": {"gte": 100}}}, {"dataset": "customers", "filter": {"name": "New"}}, {"dataset": "orders", "filter": {"customers.name": "New"}}]);
            let totals = each(&server.post("query", json!({"queries": queries})).ok()["results"], "total");
            assert!(totals[0] == totals[1] && totals[1] == totals[2], "{totals}");
        }
    });
    assert_eq!(server.total("orders"), 14);
}

#[test]
pub fn a_plan_swaps_and_rolls_back_as_one_unless_a_member_has_moved_on() {
    let home = shop("", "");
    home.write("config/plans/p.toml", BOTH);
    let server = home.serve();
    let state = || (server.select("customers", "name")[0].take(), server.total("orders"));
    home.sql("UPDATE customers SET name = 'Apex' WHERE id = 1; INSERT INTO orders VALUES (1, 1, NULL, NULL)");
    assert_job!(server.job("plans/p/runs"), "failed");
    assert_eq!(state(), (json!("Acme"), 4));
    home.sql("UPDATE orders SET id = 5 WHERE day IS NULL AND id = 1");
    server.job("plans/p/runs");
    assert_eq!(state(), (json!("Apex"), 5));
    server.job("datasets/orders/rollback");
    assert_eq!(state(), (json!("Acme"), 4));
    server.job("plans/p/runs");
    server.load("customers", json!({}));
    assert!(server.job("datasets/orders/rollback")["warnings"][0].as_str().unwrap().contains("customers has moved on"));
    assert_eq!(state(), (json!("Apex"), 4));
}

#[test]
fn a_route_that_changes_something_refuses_options_that_it_would_ignore() {
    let home = shop("", "");
    home.write("config/plans/p.toml", BOTH);
    let server = home.serve();
    let routes = [
        "plans/p/runs",
        "plans/p/pause",
        "plans/p/resume",
        "jobs/1/cancel",
        "jobs/1/publish",
        "jobs/1/resume",
        "config/reload",
    ];
    for route in routes {
        assert_refused!(server.post(route, json!({"hold": true})), 400, "hold");
        assert_refused!(server.send("POST", &format!("{route}?hold=true"), ""), 400, "hold");
    }
    assert_refused!(server.send("DELETE", "datasets/gone?hold=true", ""), 400, "hold");
}

#[test]
pub fn a_plan_can_reset_a_dimension_with_its_facts() {
    let home = shop("", "");
    home.write(
        "config/plans/p.toml",
        "steps = [{dataset = 'customers', reset = true}, {dataset = 'orders', type = 'incremental'}]",
    );
    let server = home.serve();
    assert_job!(server.job("plans/p/runs"), "succeeded");
    assert_eq!(server.select("orders", "sk"), json!([4, 6, 6, null]));
}

#[test]
fn a_micro_plan_never_moves_the_regular_date() {
    let home = Home::with_file(&numbered(1, 1), "");
    home.write("config/plans/micro.toml", "micro = true\nsteps = [{dataset = 'd', type = 'incremental'}]");
    let server = home.serve();
    let dates = || (server.last_run("d", ""), server.get("datasets/d/last-runs?plan=micro").ok()["last_run"].take());
    let (regular, micro) = dates();
    assert_eq!(regular, micro);
    server.job("plans/micro/runs");
    assert!(dates().0 == regular && dates().1 != regular);
    server.incremental("d");
    assert!(dates().0 == dates().1 && dates().0 != regular);
}

#[test]
fn a_disabled_dataset_answers_but_takes_no_load_and_plans_skip_it() {
    let home = Home::with_file(&numbered(2, 1), "");
    let define = |key: &str, enabled: bool| {
        home.dataset(key, &format!("enabled = {enabled}\nkey = 'id'\nsource.file = 'd.csv'"))
    };
    define("e", true);
    define("never", false);
    home.write("config/plans/both.toml", "steps = [{dataset = 'd'}, {dataset = 'e'}]");
    home.write("config/plans/one.toml", "steps = [{dataset = 'd'}]");
    let server = home.serve();
    assert_eq!(server.get("jobs?dataset=never").ok()["jobs"], json!([]));

    define("d", false);
    server.reload();
    home.write("d.csv", numbered(3, 1));
    assert_eq!(server.get("datasets/d").ok()["toggles"]["enabled"], false);
    assert_refused!(server.post("datasets/d/loads", json!({})), 409, "enabled = false");
    assert_refused!(
        server.send("POST", "datasets/d/rows?operation=upsert&format=csv", "id,qty\n9,1"),
        409,
        "enabled = false"
    );
    assert_refused!(server.post("plans/one/runs", json!({})), 409, "enabled = false");
    let job = server.job("plans/both/runs");
    assert_job!(job, "succeeded");
    assert_eq!(job["warnings"], json!(["d was skipped, since it has `enabled = false`"]));
    assert_eq!((server.total("d"), server.total("e")), (2, 3));

    define("d", true);
    server.reload();
    assert_eq!(server.job("plans/both/runs")["warnings"], json!([]));
    assert_eq!(server.total("d"), 3);
}

#[test]
pub fn an_optional_step_that_fails_or_would_be_held_changes_nothing_and_the_others_swap() {
    let home = Home::new();
    home.sql("CREATE TABLE a (id INTEGER); CREATE TABLE b (id INTEGER, a INTEGER); INSERT INTO a VALUES (1); INSERT INTO b VALUES (1, 1)");
    home.table("a", "a", "[dimension]");
    home.table("b", "b", "lookups = [{dataset = 'a', on = {a = 'id'}}]");
    home.table("c", "a", "");
    home.write("config/plans/p.toml", "steps = [{dataset = 'a'}, {dataset = 'b', optional = true}, {dataset = 'c'}]");
    home.write("config/plans/alone.toml", "steps = [{dataset = 'b', optional = true}]");
    let server = home.serve();
    // The first makes a placeholder in what the step before it has built.
    for (id, harm, words) in [(2, "UPDATE b SET id = 2, a = 99", "max_shrink"), (3, "DROP TABLE b", "no such table")] {
        home.sql(&format!("INSERT INTO a VALUES ({id}); {harm}"));
        let job = server.job("plans/p/runs");
        assert_job!(job, "succeeded");
        assert!(warns(&job, "optional step 2") && warns(&job, words) && !job["loads"][1]["failure"].is_null(), "{job}");
        assert_eq!(
            (each(&job["loads"], "dataset"), server.total("a"), server.total("c")),
            (json!(["a", "b", "c"]), id, id)
        );
        assert_eq!(server.select("b", "id,a.id"), json!([[1, 1]]));
    }
    assert_job!(server.job("plans/alone/runs"), "failed", "no such table");
    home.sql("CREATE TABLE b (id INTEGER, a INTEGER)");
    assert!(!home.ok(&["check"]).contains("warning"));
}

#[test]
fn a_plan_that_fails_is_tried_again_and_keeps_no_other_job_waiting() {
    let home = Home::with_file(&numbered(1, 1), "");
    for (plan, wait) in [("quick", "10ms"), ("slow", "1h")] {
        home.write(
            &format!("config/plans/{plan}.toml"),
            format!("retries = 2\nretry_after = '{wait}'\nsteps = [{{dataset = 'd'}}]"),
        );
    }
    let server = home.serve();
    std::fs::remove_file(home.path("d.csv")).unwrap();
    let job = server.job("plans/quick/runs");
    assert_job!(job, "failed", "d.csv");
    assert!(warns(&job, "attempt 2 of 3 failed") && !warns(&job, "attempt 3"), "{job}");

    let job = server.post("plans/slow/runs", json!({})).ok();
    assert_job!(server.push("d", "upsert", json!([{"id": 5, "qty": 1}])), "succeeded");
    assert_job!(server.get(&format!("jobs/{}", job["id"])).ok(), "queued");
    assert_eq!(server.get("datasets/d").ok()["loading"], Value::Null);
    drop(server);
    home.write("d.csv", numbered(3, 1));
    let server = home.serve();
    let job = server.wait(&job);
    assert_job!(job, "succeeded");
    assert!(warns(&job, "attempt 1 of 3 failed") && server.total("d") == 3, "{job}");
}
