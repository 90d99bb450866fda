//! The command line, with a server and without.

use crate::harness::*;

#[test]
fn the_sample_loads_by_itself() {
    let home = Home::empty();
    assert!(home.fails(&["serve"]).contains("liveset init"));
    home.ok(&["init"]);
    assert!(home.fails(&["init"]).contains("is taken"));
    let server = home.serve();
    assert_eq!(
        (
            server.total("invoices"),
            &server.query("invoices", json!({"filter": {"suppliers._placeholder": true}}))["total"]
        ),
        (6_000, &json!(3))
    );
    assert_eq!(each(&server.get("dashboards").ok()["dashboards"], "key"), json!(["payables"]));
}

#[test]
fn commands_do_the_same_with_a_server_and_without() {
    for with_server in [false, true] {
        let home = Home::empty();
        home.write("Büdget 2024.csv", numbered(4, 1));
        home.sql("CREATE TABLE \"Order Lines\" (n INTEGER PRIMARY KEY, org TEXT); INSERT INTO \"Order Lines\" VALUES (1, 'A'), (2, 'B')");
        home.ok(&["init", "Büdget 2024.csv", "db.sqlite"]);
        let _server = with_server.then(|| home.serve());
        home.ok(&["add", "orgs", "--connection", "db", "--sql", "SELECT org FROM \"Order Lines\"", "--key", "org"]);
        assert!(home.fails(&["add", "wrong", "--connection", "bd", "--table", "t"]).contains("connections.bd"));
        for key in ["budget_2024", "order_lines", "orgs"] {
            home.ok(&["load", key]);
        }
        assert_eq!(each(&exact(&home.ok(&["status", "--json"]))["datasets"], "rows"), json!([4, 2, 2]));
        home.write("Büdget 2024.csv", numbered(1, 9));
        let held = exact(home.fails(&["load", "budget_2024", "--json"]).lines().next().unwrap());
        home.ok(&["publish", &held["id"].to_string()]);
        assert_eq!(home.ok(&["export", "budget_2024"]), "id,qty\n1,9\n");
        home.ok(&["rollback", "budget_2024"]);
        assert!(home.ok(&["query", "budget_2024", r#"{"metrics": ["sum(qty)"]}"#]).contains("4 matching rows"));
        home.ok(&["export", "budget_2024", "--output", "out.parquet"]);
        assert!(home.ok(&["load", "budget_2024", "--file", "out.parquet"]).contains("4 read"));
        assert!(home.ok(&["jobs"]).contains("rollback") && home.fails(&["cancel", "1"]).contains("already ended"));
        assert_eq!(
            [home.run(&["load"]), home.run(&["load", "orgs", "--type", "ful"])].map(|output| output.status.code()),
            [Some(2); 2]
        );
    }
}

#[test]
fn identifiers_and_last_runs_from_the_command_line() {
    let home = Home::with_file("id,org,year\n1,A,1\n2,A,2\n3,B,1\n", "sequential.controller = ['org', 'year']");
    assert!(home.ok(&["load", "d", "--where", "org=A"]).contains("2 inserted"));
    assert!(home.ok(&["load", "d", "--identifier", "B|1", "--reset"]).contains("has 1 rows"));
    home.ok(&["last-run", "d", "--identifier", "B|1", "--set", "2000-01-01"]);
    assert_eq!(
        exact(&home.ok(&["last-run", "d", "--json"])),
        json!({"last_run": null, "identifiers": {"B|1": "2000-01-01T00:00:00Z"}})
    );
}

#[test]
fn a_load_logs_at_its_own_level() {
    let home = Home::new();
    home.sql("CREATE TABLE t (id INTEGER, org TEXT)");
    let source = "connection = 'db', sql = 'SELECT * FROM t WHERE :api_token <> 0', params.api_token = 'hush-hush'";
    home.dataset("d", &format!("key = 'id'\nsequential.controller = 'org'\nsource = {{{source}}}"));
    let alone = home.run(&["load", "d", "--identifier", "First", "--log-level", "debug"]);
    assert!(String::from_utf8(alone.stderr).unwrap().contains("***, 'First'"));
    let server = home.serve();
    server.load("d", json!({"identifiers": ["Traced"], "log_level": "FINE"}));
    server.load("d", json!({"identifiers": ["Usual"]}));
    server.load("d", json!({"identifiers": ["Quiet"], "log_level": "error"}));
    let log = home.log();
    let statements: Vec<&str> = log.lines().filter(|line| line.contains("SELECT")).collect();
    assert!(statements.iter().all(|line| line.contains("job=2")) && statements.concat().contains("'Traced'"), "{log}");
    assert!(log.contains("`Usual`") && !log.contains("Quiet") && !log.contains("hush"), "{log}");
    assert_refused!(server.post("datasets/d/loads", json!({"log_level": "loud"})), 400, "not a log level");
}

#[test]
fn settings_that_cannot_work_fail_a_check_and_are_warned_of_on_a_reload() {
    let home = Home::with_file("id,revenue\n1,2\n", "source.params.site = '${SITE}'");
    home.write("config/plans/p.toml", "schedule = '0 2 31 2 *'\nsteps = [{dataset = 'd'}]");
    let tiles = "{type = 'figure', metric = 'sum(revenue)'}, {type = 'figure', metric = 'sum(revenu)'}, {type = 'chart', by = 'month(id)'}";
    home.write("config/dashboards/b.toml", format!("dataset = 'd'\ntiles = [{tiles}]"));
    let server = home.serve();
    let reloaded = home.ok(&["reload"]);
    let checked_by_server = home.fails(&["check"]);
    drop(server);
    let checked_alone = home.fails(&["check"]);
    for said in [reloaded, checked_by_server, checked_alone] {
        for words in
            ["`site` is sent as the text `${SITE}`", "`0 2 31 2 *` is never due", "tile 2", "`revenu`", "tile 3"]
        {
            assert!(said.contains(words) && !said.contains("tile 1"), "{words}: {said}");
        }
    }
}

#[test]
fn a_command_that_lacks_the_token_says_how_to_give_it() {
    let home = Home::new();
    home.settings(tokens::AUTH);
    let server = home.serve();
    assert!(home.fails(&["--url", &server.url, "jobs"]).contains("pass --token"));
}
