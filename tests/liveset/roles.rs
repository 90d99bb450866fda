//! Roles, and what they hide.

use crate::dimensions::shop;
use crate::harness::tokens::{AUTH, member};
use crate::harness::*;

const STAFF: &str = "id,org,name,salary,bonus\n1,a,Clerk,100,1\n2,b,Buyer,200,2\n3,c,Porter,300,3\n";

fn staff(roles: &str) -> Home {
    let home = Home::with_file(
        STAFF,
        "computed.pay = 'salary + bonus'\nmeasures.payroll = 'sum(pay)'\nmeasures.extra = 'sum(bonus)'\nchecks.max_rejected = 9",
    );
    home.settings(&format!("{AUTH}\n[auth.roles]\n{roles}"));
    home
}

fn having(server: &Api, roles: Value, claims: Value) -> Api {
    server.with("authorization", &member(roles, claims))
}

#[test]
fn several_roles_give_the_rows_of_any_and_hide_what_any_hides() {
    let home = staff(
        "own.datasets.d = {filter.org.claim = 'orgs', hide = 'SALARY'}\nthird.datasets.d = {filter.id = 3, hide = 'name'}",
    );
    let server = home.serve();
    let rows = |roles, claims| having(&server, roles, claims).query("d", json!({}))["rows"].take();
    assert_eq!(rows(json!(["own"]), json!({"orgs": "b"})), json!([{"id": 2, "org": "b", "name": "Buyer", "bonus": 2}]));
    assert_eq!(rows(json!(["own"]), json!({})), json!([]));
    assert_eq!(
        rows(json!(["own", "third"]), json!({"orgs": ["a"]})),
        json!([{"id": 1, "org": "a", "bonus": 1}, {"id": 3, "org": "c", "bonus": 3}])
    );
    assert_eq!(each(&rows(json!(["own", "third"]), json!({"orgs": {"ne": null}})), "id"), json!([3]));

    let described = having(&server, json!(["own"]), json!({})).get("datasets/d").text();
    assert!(
        described.contains("extra") && !["salary", "pay"].iter().any(|name| described.contains(name)),
        "{described}"
    );

    let as_role = server.with("liveset-role", "own").with("liveset-claims", r#"{"orgs": "a"}"#);
    assert_eq!(as_role.select("d", "id"), json!([1]));
    assert_refused!(as_role.get("jobs"), 403);
    assert_refused!(server.with("liveset-role", "owm").get("session"), 400, "did you mean `own`");
    assert_refused!(having(&server, json!(["own"]), json!({})).with("liveset-role", "third").get("session"), 403);
}

#[test]
fn a_reload_reaches_cached_answers_cursors_and_open_streams() {
    let home = staff("r.datasets.d = {}");
    let server = home.serve();
    let token = member(json!(["r"]), json!({}));
    let reader = server.with("authorization", &token);
    let lines = reader.events();
    let cursor = reader.query("d", json!({"limit": 1}))["cursor"].take();
    let change_to = |grant: &str| {
        home.settings(&format!("{AUTH}\n[auth.roles]\nr.datasets = {grant}"));
        server.reload();
    };
    change_to("{d.hide = 'salary'}");
    for query in [json!({"limit": 1}), json!({"limit": 1, "cursor": cursor})] {
        assert_eq!(reader.query("d", query)["rows"][0].get("salary"), None);
    }
    change_to("{d.filter.id = 1}");
    assert_refused!(reader.ask("d", json!({"cursor": cursor})), 400, "grant");
    change_to("{}");
    server.load("d", json!({}));
    server.reload();
    let events: Vec<String> = lines.filter(|line| line.starts_with("event")).take(4).collect();
    assert_eq!(events, ["event: config"; 4]);
}

#[test]
fn a_role_that_names_what_is_missing_or_hides_a_key_is_reported() {
    let home = staff(
        "a.datasets.d.hide = 'salry'\nb.datasets.d.hide = 'id'\nc.datasets.e = {}\nd.datasets.d.filter.orc.claim = 'x'",
    );
    let server = home.serve();
    let warnings = server.post("config/reload", json!({})).ok()["warnings"].take();
    for (position, words) in
        ["did you mean `salary`", "key", "no dataset `e`", "did you mean `org`"].into_iter().enumerate()
    {
        assert!(warnings[position].as_str().unwrap().contains(words), "{warnings}");
    }
    assert_refused!(having(&server, json!(["b"]), json!({})).ask("d", json!({})), 403, "key");
    for (role, words) in [
        ("a = {can = 'admin', datasets.d.filter.id = 1}", "every row"),
        ("a.datasets.d.filter.'$expr'.claim = 'x'", "SQL"),
    ] {
        home.settings(&format!("{AUTH}\n[auth.roles]\n{role}"));
        assert_refused!(server.post("config/reload", json!({})), 400, words);
    }
}

#[test]
fn jobs_show_an_operator_only_what_they_may_see() {
    let home = staff(
        "hiding = {can = 'operate', datasets.d.hide = 'salary'}\nfiltered = {can = 'operate', datasets.d.filter.org = 'a'}",
    );
    home.dataset("e", "source.file = 'd.csv'");
    let server = home.serve();
    let [hiding, filtered] = ["hiding", "filtered"].map(|role| having(&server, json!([role]), json!({})));
    home.write("d.csv", "id,org,name,salary,bonus\n1,a,Clerk,777,5\n2,a,Buyer,200,2\n3,c,Porter,300,9\n4,c,Cook,secret,4\n5,c,Maid,1,lots\n");
    let job = hiding.load("d", json!({}));
    assert_eq!((each(&job["rejected"], "value"), &job["rows"]["rejected"]), (json!(["lots"]), &json!(2)));
    let changes = |caller: &Api, kind: &str| caller.get(&format!("jobs/{}/changes?kind={kind}", job["id"])).ok();
    let seen = format!("{job}{}{}", changes(&hiding, "updated"), hiding.get("jobs").text());
    assert!(!["secret", "777", "salary", "\"e\""].iter().any(|word| seen.contains(word)), "{seen}");

    // The second row has come from another organisation, so to this caller it is new.
    assert_eq!(each(&changes(&filtered, "inserted")["rows"], "id"), json!([2]));
    assert_eq!(each(&changes(&filtered, "updated")["previous"], "salary"), json!([100]));
    assert_eq!(filtered.wait(&job)["rejected"], json!([]));

    home.write("d.csv", "id,org,name,bonus\n1,a,Clerk,5\n");
    let held = hiding.try_load("d", json!({}));
    assert!(server.wait(&held).to_string().contains("salary") && !held.to_string().contains("salary"), "{held}");
}

#[test]
fn an_editor_reaches_only_dashboards_that_they_see_whole() {
    let home = staff("e = {can = 'edit', datasets.d.hide = 'salary'}");
    home.dataset("other", "key = 'id'");
    let tiles = "[{type = 'figure', ignore = ['salary']}, {type = 'figure', metric = 'payroll'}]";
    home.write("config/dashboards/pay.toml", format!("dataset = 'd'\nrefinements = ['pay', 'org']\ntiles = {tiles}"));
    home.write("config/dashboards/rich.toml", "dataset = 'd'\nfilter.salary.gt = 100");
    let server = home.serve();
    let editor = having(&server, json!(["e"]), json!({}));
    let listed = editor.get("dashboards").ok()["dashboards"].take();
    assert_eq!((each(&listed, "editable"), &listed[0]["refinements"]), (json!([false]), &json!(["org"])));
    assert_eq!(each(&listed[0]["tiles"], "ignore"), json!([[]]));
    for route in ["dashboards/pay", "dashboards/rich", "datasets/d"] {
        for method in ["GET", "PUT", "DELETE"] {
            assert_refused!(
                editor.with("if-match", "*").send(method, &format!("config/{route}"), "dataset = 'd'"),
                403
            );
        }
    }
    assert_refused!(editor.send("PUT", "config/dashboards/new", "dataset = 'other'"), 403);
    let saved = editor.send("PUT", "config/dashboards/new", "dataset = 'd'\nrefinements = ['salry']");
    assert!(
        saved.status == 201 && saved.text().contains("salry") && !saved.text().contains("salary"),
        "{}",
        saved.text()
    );
}

#[test]
fn a_lookup_or_a_history_that_would_tell_of_a_hidden_attribute_is_hidden_too() {
    let home = shop("", "");
    let roles = "a.datasets = {orders.hide = 'customers.city', customers = {}}\nb.datasets = {orders.hide = 'customer', customers = {}}";
    home.settings(&format!("{AUTH}\n[auth.roles]\n{roles}"));
    let server = home.serve();
    server.load("orders", json!({}));
    let [no_city, no_customer] = ["a", "b"].map(|role| having(&server, json!([role]), json!({})));
    assert_eq!(no_city.select("orders", "customers.name")[0], "Acme");
    for name in ["city", "_valid_from", "_current"] {
        assert_refused!(no_city.ask("customers", json!({"select": [name]})), 400, "no attribute");
    }
    assert_refused!(no_city.ask("customers", json!({"versions": "all"})), 403);
    for name in ["customers.name", "sk"] {
        server.select("orders", name);
        assert_refused!(no_customer.ask("orders", json!({"select": [name]})), 400, "no attribute");
    }
    assert_refused!(no_customer.ask("customers", json!({"filter": {"$has": {"orders": {}}}})), 400, "no relation");

    // The rows keep their lookup until the next load.
    home.table("orders", "orders", "");
    server.reload();
    server.select("orders", "customers.city");
    assert_refused!(no_city.ask("orders", json!({"select": ["customers.city"]})), 400, "no attribute");
}
