//! One contract for every database, and what is particular to each.

use std::collections::BTreeSet;
use std::io::Write;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use crate::docs::journal_triggers;
use crate::harness::databases::{Database, Kind, PASSWORD, open_transaction};
use crate::harness::*;

/// Plain SQL only, so that it runs on servers that these tests have never met.
fn contract(database: &Database) {
    let other = |variable: &str, usual: &str| {
        std::env::var(variable).ok().filter(|_| database.kind == Kind::Foreign).unwrap_or(usual.to_owned())
    };
    let stamp = other(
        "LIVESET_TEST_TIMESTAMP",
        if matches!(database.kind, Kind::Mariadb | Kind::Mysql) { "DATETIME(6)" } else { "TIMESTAMP" },
    );
    let (long_text, wide) = (other("LIVESET_TEST_TEXT", "TEXT"), "é".repeat(15_000));
    if database.kind == Kind::Foreign {
        database.sql("DROP TABLE liveset_contract");
    }
    let insert = |values: &str| format!("INSERT INTO liveset_contract VALUES ({values});");
    database.sql(&[
        format!("CREATE TABLE liveset_contract (id NUMERIC(18), org VARCHAR(20), fiscal INTEGER, amount NUMERIC(12, 2), note {long_text}, changed {stamp});"),
        insert(&format!("9007199254740993, 'a', 2024, 0.11, '{wide}', '2020-01-01 10:00:00'")),
        insert("2, 'A', 2024, -20.25, 'größe', '2020-01-02 10:00:00'"),
        insert("3, 'A', NULL, NULL, NULL, '2020-01-03 10:00:00'"),
        insert("4, '007', 2023, 5, 'x', '2020-01-04 10:00:00'"),
    ].concat());
    let home = database.home("timezone = 'America/New_York'");
    let rest = "sequential.controller = ['org', 'fiscal']\nincremental.changed = 'changed'\ndeletes.detect = true\n";
    home.table("d", "liveset_contract", rest);
    let rule = "[[rules]]\non = 'incremental'\noperation = 'upsert'\nsql = 'SELECT * FROM liveset_contract WHERE org = :org AND changed >= :last_run AND (:least IS NULL OR id > :least)'";
    home.dataset("ruled", &format!("key = 'id'\nsequential.controller = 'org'\nincremental.changed = 'changed'\n[source]\nconnection = 'db'\nsql = 'SELECT * FROM liveset_contract WHERE id > :least'\nparams.least = 2\n{rule}"));
    let server = home.serve();
    assert_job!(server.first_job(), "succeeded");
    let expected = format!(
        r#"[[2, "A", -20.25, "größe", "2020-01-02T15:00:00Z"], [3, "A", null, null, "2020-01-03T15:00:00Z"], [4, "007", 5.00, "x", "2020-01-04T15:00:00Z"], [9007199254740993, "a", 0.11, "{wide}", "2020-01-01T15:00:00Z"]]"#
    );
    assert_eq!(server.select("d", "id,org,amount,note,changed"), exact(&expected));

    let job = server.load("d", json!({"type": "sequential"}));
    assert_eq!(
        (changes(&job), each(&job["identifiers"], "identifier")),
        ([0, 0, 4, 0], json!(["007|2023", "A|", "A|2024", "a|2024"]))
    );
    let job = server.load("d", json!({"identifiers": ["A|2024", "x' OR '1'='1|2024"]}));
    assert_eq!(each(&job["identifiers"], "rows"), json!([1, 0]));

    server.load("d", json!({}));
    database.sql(&format!("UPDATE liveset_contract SET amount = 6, changed = '2020-01-04 10:01:00' WHERE id = 3; DELETE FROM liveset_contract WHERE id = 2; {}", insert("5, 'A', 2024, 1, 'x', NULL")));
    let job = server.incremental("d");
    assert_eq!((changes(&job), warns(&job, "standby")), ([1, 1, 1, 1], database.is_standby()));
    assert_eq!(changes(&server.incremental("ruled")), [0, 1, 1, 0]);

    home.table("stamped", "liveset_contract", "sequential.controller = ['changed', 'org']");
    database.sql(&insert("6, '東京', 2024, 1, '𝄞', '2020-01-04 10:00:00'"));
    server.reload();
    for load in [
        json!({"type": "sequential"}),
        json!({"type": "sequential"}),
        json!({"identifiers": ["2020-01-04T15:00:00Z|東京"]}),
    ] {
        let job = server.load("stamped", load);
        assert!(each(&job["identifiers"], "rows").as_array().unwrap().iter().all(|rows| rows == 1), "{job}");
        assert_eq!((server.total("stamped"), &job["warnings"]), (5, &json!([])));
    }
    assert_eq!(server.select_where("stamped", "org,note", json!({"filter": {"id": 6}})), json!([["東京", "𝄞"]]));

    let before = server.last_run("d", "");
    database.sql("DROP TABLE liveset_contract");
    assert_job!(server.try_load("d", json!({})), "failed", "connection `db`");
    assert_eq!((server.total("d"), server.last_run("d", "")), (4, before));
    assert!(!home.log().contains(PASSWORD) && !server.get("jobs").text().contains(PASSWORD));
}

/// Stamps that are text, in spellings that sort as their times do and in one that does not.
fn stamps_as_text(database: &Database) {
    let home = database.home("");
    let spellings = [
        ("us", "12/26/2025 23:41:46", "01/13/2026 08:00:00"),
        ("offsets", "2026-01-02T09:00:00+09:00", "2026-01-01T20:00:00-05:00"),
    ];
    for (table, first, _) in spellings {
        database.sql(&format!(
            "CREATE TABLE {table} (id INTEGER, changed VARCHAR(40)); INSERT INTO {table} VALUES (1, '{first}');"
        ));
        home.table(
            table,
            table,
            "attributes.changed = 'timestamp'\nincremental.changed = 'changed'\nsequential.controller = 'changed'",
        );
    }
    let server = home.serve();
    for (table, _, later) in spellings {
        database.sql(&format!("INSERT INTO {table} VALUES (2, '{later}');"));
        let job = server.incremental(table);
        assert_eq!((changes(&job)[0], warns(&job, "cannot compare `changed`")), (1, table == "us"), "{job}");
        assert_eq!(changes(&server.load(table, json!({"type": "sequential"}))), [0, 0, 2, 0]);
    }
}

fn adding_tables(database: &Database) {
    database.sql(
        "CREATE TABLE keyed (a INTEGER, b INTEGER, c INTEGER, PRIMARY KEY (c, a)); CREATE TABLE unkeyed (a INTEGER);",
    );
    let home = Home::empty();
    for table in ["keyed", "unkeyed"] {
        home.ok(&["add", table, "--connection", &database.url, "--table", table]);
    }
    let text = |name: &str| std::fs::read_to_string(home.path(&format!("config/{name}.toml"))).unwrap();
    assert!(text("datasets/keyed").starts_with(r#"key = ["c", "a"]"#) && text("datasets/unkeyed").starts_with('#'));
    assert_eq!(text("liveset").matches(&database.url).count(), 1);
}

/// `instant` is the server's type for one. The connection names no zone.
fn stamps_in_the_servers_zone(database: &Database, instant: &str, local: &str) {
    let in_its_zone = if database.kind == Kind::Postgres { "RESET TimeZone;" } else { "SET time_zone = DEFAULT;" };
    database.sql(&format!("CREATE TABLE zoned (id INTEGER, at {instant} NULL, created {local});
        INSERT INTO zoned VALUES (1, '2024-11-03 08:30:00.25', '2020-01-01'), (2, '2024-11-03 09:30:00', '2020-01-01');"));
    let home = database.home("");
    home.table("instants", "zoned", "incremental.changed = 'at'\nsequential.controller = 'at'");
    let source = |sql: &str| format!("key = 'id'\nsource = {{connection = 'db', sql = '{sql}'}}\n");
    home.dataset("ruled", &(source("SELECT * FROM zoned WHERE at >= :last_run") + "incremental.changed = 'at'"));
    home.dataset(
        "mixed",
        &(source("SELECT id, COALESCE(at, created) AS changed FROM zoned") + "incremental.changed = 'changed'"),
    );
    home.dataset("ordered", "source = {connection = 'db', sql = 'SELECT z.*, 1 AS one FROM zoned z ORDER BY id DESC'}");
    home.dataset("listed", &source("SELECT id, z.at AS seen FROM zoned z"));
    let server = home.serve();
    // In Los Angeles both are 01:30.
    assert_eq!(server.select("instants", "at"), json!(["2024-11-03T08:30:00.25Z", "2024-11-03T09:30:00Z"]));
    assert_eq!(server.select("listed", "seen"), server.select("instants", "at"));
    assert_eq!(
        (server.select("ordered", "id"), &server.select("ordered", "at")[0]),
        (json!([2, 1]), &json!("2024-11-03T09:30:00Z"))
    );
    assert_eq!(changes(&server.load("instants", json!({"type": "sequential"}))), [0, 0, 2, 0]);
    for id in [3, 4] {
        database.sql(&format!("{in_its_zone} INSERT INTO zoned VALUES ({id}, CURRENT_TIMESTAMP, LOCALTIMESTAMP);"));
        for dataset in ["instants", "ruled", "mixed"] {
            assert_eq!(changes(&server.incremental(dataset))[0], 1, "{dataset}");
        }
    }
    if database.kind != Kind::Postgres {
        home.dataset(
            "until_now",
            &source("SELECT id FROM zoned WHERE created <= NOW() AND created > NOW() - INTERVAL 1 HOUR"),
        );
        server.reload();
        assert_eq!(server.load("until_now", json!({}))["rows_after"], 2);
    }
}

/// While orders are committed, a plan of headers and lines never shows unequal totals. Between its steps, one fails.
fn one_snapshot(database: &Database, runs: usize) {
    database.sql(
        "CREATE TABLE headers (id INTEGER, total INTEGER); CREATE TABLE line (id INTEGER, amount INTEGER);
        INSERT INTO headers VALUES (1, 0); INSERT INTO line VALUES (1, 0), (2, 0);",
    );
    let home = database.home("");
    home.table("headers", "headers", "online = false");
    home.table("lines", "line", "online = false");
    home.table("absent", "absent", "");
    home.write(
        "config/plans/p.toml",
        "steps = [{dataset = 'headers'}, {dataset = 'absent', optional = true}, {dataset = 'lines'}]",
    );
    let (server, done) = (home.serve(), AtomicBool::new(false));
    let order = "BEGIN; UPDATE headers SET total = total + 2; UPDATE line SET amount = amount + 1; COMMIT;";
    let totals = std::thread::scope(|scope| {
        for _ in 0..2 {
            scope.spawn(|| {
                if database.kind == Kind::Sqlite {
                    while !done.load(SeqCst) {
                        database.sql(order);
                    }
                    return;
                }
                let mut client = database.client();
                while !done.load(SeqCst) {
                    writeln!(client.stdin.as_mut().unwrap(), "{order} SELECT 1;").unwrap();
                    std::io::Read::read_exact(client.stdout.as_mut().unwrap(), &mut [0; 2]).unwrap();
                }
                drop(client.stdin.take());
                assert!(client.wait().unwrap().success());
            });
        }
        let run = |_| {
            let job = server.job("plans/p/runs");
            assert_job!(job, "succeeded");
            assert_eq!(job["warnings"].as_array().unwrap().len(), 1, "{job}");
            assert_eq!(server.metric("headers", "sum(total)"), server.metric("lines", "sum(amount)"));
            server.metric("headers", "sum(total)").to_string()
        };
        let totals =
            std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| (0..runs).map(run).collect::<BTreeSet<_>>()));
        done.store(true, SeqCst);
        totals.unwrap()
    });
    assert!(totals.len() > runs / 2, "the writers hardly ran");
}

/// With the very triggers that the manual gives.
fn journal(database: &Database, heading: &str) {
    database.sql("CREATE TABLE invoices (id INTEGER PRIMARY KEY, name VARCHAR(20)); INSERT INTO invoices VALUES (1, 'A'), (2, 'B'), (3, 'C'), (4, 'D');");
    database.sql(&journal_triggers(heading));
    let home = database.home("");
    home.table(
        "j",
        "invoices",
        "deletes.mode = 'soft'\njournal = {table = 'j_invoices', position = 'jrn_seq', flag = 'jrn_flag'}",
    );
    let server = home.serve();
    database.sql("DELETE FROM invoices WHERE id = 4; UPDATE invoices SET name = 'b' WHERE id = 2; UPDATE invoices SET id = 30 WHERE id = 3; INSERT INTO invoices VALUES (5, 'E'); DELETE FROM invoices WHERE id = 5;");
    let job = server.incremental("j");
    assert_eq!((changes(&job), &job["warnings"]), ([1, 1, 0, 2], &json!([])));
    assert_eq!(
        server.select_where("j", "id,name,_deleted", json!({"deleted": "include"})),
        json!([[1, "A", false], [2, "b", false], [3, "C", true], [4, "D", true], [30, "C", false]])
    );
    database.sql("INSERT INTO j_invoices (jrn_flag, id) SELECT jrn_flag, id FROM j_invoices;");
    assert_eq!(server.incremental("j")["generation"], Value::Null);
    if database.kind != Kind::Sqlite {
        let commit = open_transaction(database, "INSERT INTO invoices VALUES (6, 'late')");
        database.sql("INSERT INTO invoices VALUES (7, 'early');");
        assert_eq!(changes(&server.incremental("j")), [1, 0, 0, 0]);
        commit();
        assert_eq!(changes(&server.incremental("j")), [1, 0, 0, 0]);
    }
}

/// A source that is killed, cancelled or silent. `slow` gives rows and then sleeps; `running` lists its connections.
fn interruptions(database: &Database, slow: &str, running: &str, kill: impl Fn(&str) -> String) {
    let home = database.home("");
    home.dataset("d", &format!("[source]\nconnection = 'db'\nsql = \"{slow}\"\nparams.seconds = 0"));
    let server = home.serve();
    let start = || {
        let job = server.post("datasets/d/loads", json!({"params": {"seconds": 600}})).ok();
        (job, eventually("the query", || Some(database.sql(running)).filter(|id| !id.is_empty())))
    };
    let (job, id) = start();
    database.sql(&kill(&id));
    assert_job!(server.wait(&job), "failed", "connection `db`");
    assert_job!(server.job(&format!("jobs/{}/cancel", start().0["id"])), "cancelled");
    eventually("the server to stop the query", || database.sql(running).is_empty().then_some(()));
    database.connect(&home, &database.url, "stall_timeout = '2s'");
    server.reload();
    assert_job!(server.try_load("d", json!({"params": {"seconds": 600}})), "failed", "stall_timeout");
    assert_eq!((server.total("d"), &server.get("datasets/d").ok()["generation"]), (5_000, &json!("d-1")));
}

fn tls(database: &Database) {
    let home = database.home("");
    home.dataset("d", "source = {connection = 'db', sql = 'SELECT 1 AS one'}");
    for (host, mode, authority, works) in [
        ("localhost", "verify-full", "ca.pem", true),
        ("127.0.0.1", "verify-full", "ca.pem", false),
        ("127.0.0.1", "verify-ca", "ca.pem", true),
        ("localhost", "verify-ca", "other.pem", false),
        ("localhost", "verify-full", "", false),
        ("127.0.0.1", "require", "", true),
    ] {
        let authority =
            if authority.is_empty() { String::new() } else { format!("&sslrootcert={}", database.file(authority)) };
        database.connect(&home, &format!("{}?sslmode={mode}{authority}", database.url.replace("127.0.0.1", host)), "");
        let said = if works { home.ok(&["load", "d"]) } else { home.fails(&["load", "d"]) };
        assert!(said.contains(if works { "1 read" } else { "certificate" }), "{host} {mode} {authority}: {said}");
    }
    unstated_tls_settings(database, &home);
    database.connect(&home, &database.url.replace(PASSWORD, "wrong-password"), "");
    assert!(!home.fails(&["load", "d"]).contains("wrong-password"));
}

/// What a URL leaves out comes from where the database's own client would take it.
fn unstated_tls_settings(database: &Database, home: &Home) {
    let connects = |settings: &str, environment: &[(&str, &str)]| {
        database.connect(home, &format!("{}?{settings}", database.url.replace("127.0.0.1", "localhost")), "");
        let output = home.command(BINARY).envs(environment.iter().copied()).args(["load", "d"]).output().unwrap();
        let said = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
        assert!(output.status.success() || said.contains("certificate"), "{settings} {environment:?}: {said}");
        output.status.success()
    };
    let trusted = database.file("ca.pem");
    let other = database.file("other.pem");
    assert!(connects(&format!("ssl-ca={trusted}"), &[]));
    assert!(!connects(&format!("ssl-ca={other}"), &[]));
    assert!(!connects("sslrootcert=system", &[]));
    assert!(!connects("sslrootcert=system&sslmode=require", &[]));
    assert!(connects("sslrootcert=system", &[("SSL_CERT_FILE", &trusted)]));
    if !database.url.starts_with("postgres") {
        assert!(connects("", &[("PGSSLMODE", "verify-full")]));
        return;
    }
    assert!(!connects("", &[("PGSSLMODE", "verify-full")]));
    assert!(connects("sslmode=require", &[("PGSSLMODE", "verify-full")]));
    assert!(connects("", &[("PGSSLMODE", "verify-full"), ("PGSSLROOTCERT", &trusted)]));
    assert!(!connects("sslmode=require", &[("PGSSLROOTCERT", &other)]));
    home.write("user/.postgresql/root.crt", std::fs::read(&other).unwrap());
    assert!(!connects("sslmode=require", &[("HOME", home.path("user").to_str().unwrap())]));

    let (verified, revoked) = (format!("sslmode=verify-ca&sslrootcert={trusted}"), database.file("lists/revoked.crl"));
    assert!(connects(&verified, &[("PGSSLCRL", &database.file("clean.crl"))]));
    assert!(!connects(&verified, &[("PGSSLCRL", &revoked)]));
    assert!(!connects(&verified, &[("PGSSLCRLDIR", &database.file("lists"))]));
    home.write("user/.postgresql/root.crl", std::fs::read(&revoked).unwrap());
    assert!(!connects(&verified, &[("HOME", home.path("user").to_str().unwrap())]));

    home.write("services", format!("[lax]\nsslmode=require\n[strict]\nsslmode=verify-ca\nsslrootcert={other}\n"));
    let services = home.path("services");
    let with_service = |name| [("PGSERVICEFILE", services.to_str().unwrap()), ("PGSERVICE", name)];
    assert!(connects("", &with_service("lax")));
    assert!(!connects("", &with_service("strict")));
    assert!(!connects("", &with_service("undefined")));
}

fn one_row(database: &Database, sql: &str) -> (Value, String) {
    let home = database.home("");
    home.dataset("d", &format!("[source]\nconnection = 'db'\nsql = '''{sql}\n'''"));
    let server = home.serve();
    assert_job!(server.first_job(), "succeeded");
    (
        server.query("d", json!({}))["rows"][0].as_object().unwrap().values().cloned().collect(),
        server.first_job()["warnings"].to_string(),
    )
}

#[test]
fn sqlite_keeps_the_contract() {
    let database = Database::sqlite();
    contract(&database);
    journal(&database, "SQLite");
    stamps_as_text(&database);
    adding_tables(&database);
    one_snapshot(&database, 20);
}

#[test]
fn a_sqlite_table_that_a_query_made_keeps_its_dates_and_numbers() {
    let tables = "CREATE TABLE a (id INTEGER, day DATE, at DATETIME, amount DECIMAL(9, 2));
        INSERT INTO a VALUES (1, '2024-02-29', '2024-02-29 10:00:00', 1.25); CREATE TABLE t AS SELECT * FROM a";
    let home = Home::with_table(tables, "");
    assert_eq!(home.serve().types("d"), json!(["integer", "date", "timestamp", "decimal(2)"]));
}

#[test]
#[ignore = "needs PostgreSQL 17 or later"]
fn postgres_keeps_the_contract_in_the_west() {
    let database = Database::newer_postgres_in("America/Los_Angeles");
    contract(&database);
    stamps_in_the_servers_zone(&database, "timestamptz", "timestamp");
}

#[test]
#[ignore = "needs PostgreSQL and PgBouncer"]
fn postgres_keeps_the_contract_through_pgbouncer() {
    let database = Database::postgres().behind_pgbouncer();
    contract(&database);
    journal(&database, "PostgreSQL");
    one_snapshot(&database, 20);
    // Each command is a new process, whose statements have the names that the last one's had.
    database.sql("CREATE TYPE mood AS ENUM ('ok');");
    let home = database.home("");
    home.dataset("d", "source = {connection = 'db', sql = \"SELECT 'ok'::mood AS mood\"}");
    for _ in 0..4 {
        home.ok(&["load", "d"]);
    }
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_postgres_standby_keeps_the_contract() {
    let database = Database::postgres().with_standby();
    contract(&database);
    journal(&database, "PostgreSQL");
    one_snapshot(&database, 20);
}

#[test]
#[ignore = "needs MySQL"]
fn mysql_keeps_the_contract_east_and_west() {
    for zone in ["Asia/Kolkata", "America/Los_Angeles"] {
        let database = Database::mysql_in(zone);
        contract(&database);
        journal(&database, "MySQL and MariaDB");
        stamps_as_text(&database);
        adding_tables(&database);
        stamps_in_the_servers_zone(&database, "TIMESTAMP(6)", "DATETIME");
    }
}

#[test]
#[ignore = "needs MariaDB"]
fn mariadb_keeps_the_contract_in_the_west() {
    let database = Database::mariadb_in("America/Los_Angeles");
    contract(&database);
    stamps_in_the_servers_zone(&database, "TIMESTAMP(6)", "DATETIME");
}

#[test]
#[ignore = "needs PostgreSQL, MySQL and MariaDB"]
fn headers_and_lines_agree_in_every_run_of_their_plan() {
    one_snapshot(&Database::postgres(), 200);
    one_snapshot(&Database::mysql_in("UTC"), 200);
    let database = Database::mariadb();
    one_snapshot(&database, 200);

    database.sql("ALTER TABLE line ENGINE = MyISAM;");
    let home = database.home("");
    home.table("headers", "headers", "");
    home.table("lines", "line", "");
    home.write("config/plans/p.toml", "steps = [{dataset = 'headers'}, {dataset = 'lines'}]");
    assert!(home.ok(&["run", "p"]).contains(
        "lines may not be read at the same instant as the job's other rows: the table line is kept by MyISAM"
    ));
}

#[test]
fn a_server_that_never_answers_times_out() {
    let silent = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    for scheme in ["postgres", "mysql"] {
        let home = Home::empty();
        home.write(
            "config/liveset.toml",
            format!(
                "[connections.db]\nurl = '{scheme}://app@{}/erp'\nconnect_timeout = '200ms'",
                silent.local_addr().unwrap()
            ),
        );
        home.table("d", "t", "");
        assert!(home.fails(&["load", "d"]).contains("connect_timeout"));
    }
}

#[test]
#[ignore = "needs PostgreSQL"]
fn postgres_keeps_the_contract() {
    let database = Database::postgres();
    contract(&database);
    journal(&database, "PostgreSQL");
    stamps_as_text(&database);
    adding_tables(&database);
    stamps_in_the_servers_zone(&database, "timestamptz", "timestamp");
    tls(&database);
    let slow = "SELECT n, pg_sleep(CASE WHEN n = 4000 THEN :seconds ELSE 0 END)::text AS slept FROM generate_series(1, 5000) n";
    interruptions(
        &database,
        slow,
        "SELECT pid FROM pg_stat_activity WHERE wait_event = 'PgSleep' AND now() - query_start > '200ms';",
        |id| format!("SELECT pg_terminate_backend({id});"),
    );
    database.sql("CREATE TYPE mood AS ENUM ('ok');");
    let (row, warnings) = one_row(
        &database,
        r#"SELECT 1.50::numeric(5,2) a, 12.34::money b, 'a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11'::uuid c, 'ok'::mood d, '{"k": 1}'::jsonb e, ARRAY[1, 2] f,
           ARRAY['x,y', NULL] g, '9999-12-31'::date h, '2024-01-01 12:00+02'::timestamptz i, '0001-01-01'::timestamp j, true k, 0.1::real l, 'ab'::char(4) m,
           'infinity'::date n, 'NaN'::numeric o, 1::numeric/3 p, '\xff'::bytea q, 123456789012345678901234567890 r, (-9223372036854775807 - 1)::bigint s"#,
    );
    let expected = r#"[1.50, 12.34, "a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11", "ok", "{\"k\": 1}", [1, 2], ["x,y"], "9999-12-31", "2024-01-01T10:00:00Z",
        "0001-01-01T00:00:00Z", true, 0.1, "ab", null, null, 0.333333333333333333, "\\xff", "123456789012345678901234567890", -9223372036854775808]"#;
    assert_eq!(row, exact(expected));
    assert!(
        ["`n`: 1 value", "`o`: 1 value", "`p`: 1 value", "`r`"].iter().all(|column| warnings.contains(column)),
        "{warnings}"
    );
}

#[test]
#[ignore = "needs MariaDB"]
fn mariadb_keeps_the_contract() {
    let database = Database::mariadb();
    contract(&database);
    journal(&database, "MySQL and MariaDB");
    stamps_as_text(&database);
    adding_tables(&database);
    stamps_in_the_servers_zone(&database, "TIMESTAMP(6)", "DATETIME");
    tls(&database);
    let slow = "SELECT seq, SLEEP(IF(seq = 4000, :seconds, 0)) AS slept FROM seq_1_to_5000";
    interruptions(
        &database,
        slow,
        "SELECT id FROM information_schema.processlist WHERE state = 'User sleep' AND time_ms > 200;",
        |id| format!("KILL {id};"),
    );
    database.sql("CREATE TABLE kinds (a DECIMAL(18, 4), b BIGINT UNSIGNED, c DATE, d DATE, e TIMESTAMP(3), f ENUM('x'), g SET('p', 'q'), h BIT(1), i TIME, j JSON, k YEAR);
        INSERT INTO kinds VALUES (99999999999999.9999, 18446744073709551615, '0000-00-00', '2024-00-10', '2024-01-01 10:00:00.5', 'x', 'p,q', 1, '-30:00:01', '[1]', 2024);");
    let (row, warnings) = one_row(&database, "SELECT * FROM kinds");
    assert_eq!(
        row,
        exact(
            r#"[99999999999999.9999, "18446744073709551615", null, null, "2024-01-01T10:00:00.5Z", "x", ["p", "q"], true, "-30:00:01", "[1]", 2024]"#
        )
    );
    assert!(warnings.contains("0000-00-00") && warnings.contains("2024-00-10"), "{warnings}");
}

#[test]
#[ignore = "needs PostgreSQL"]
fn incremental_loads_miss_nothing_while_writers_keep_long_transactions_open() {
    let database = Database::postgres();
    database.sql("CREATE TABLE t (id integer PRIMARY KEY, value integer, at timestamptz); INSERT INTO t SELECT n, 0, now() FROM generate_series(1, 300) n;");
    let home = database.home("");
    home.table("d", "t", "incremental = {changed = 'at', overlap = 0}");
    // One is open before Liveset first looks.
    let commit = open_transaction(&database, "INSERT INTO t VALUES (0, 1, now())");
    database.sql("UPDATE t SET at = now() WHERE id = 1;");
    let (server, done) = (home.serve(), AtomicBool::new(false));
    server.incremental("d");
    commit();
    std::thread::scope(|scope| {
        for writer in 0..3 {
            let (database, done) = (&database, &done);
            scope.spawn(move || {
                let (mut client, mut random) = (database.client(), Random(writer << 32));
                while !done.load(SeqCst) {
                    let (id, pause) = (1 + writer as usize + 3 * random.below(100), random.pick(&[0.0, 0.01, 0.3]));
                    writeln!(client.stdin.as_mut().unwrap(), "BEGIN; UPDATE t SET value = value + 1, at = now() WHERE id = {id}; DO 'BEGIN PERFORM pg_sleep({pause}); END'; COMMIT; SELECT 1;").unwrap();
                    std::io::Read::read_exact(client.stdout.as_mut().unwrap(), &mut [0; 2]).unwrap();
                }
                drop(client.stdin.take());
                assert!(client.wait().unwrap().success());
            });
        }
        let loads = scope.spawn(|| (0..40).for_each(|_| drop(server.incremental("d")))).join();
        done.store(true, SeqCst);
        loads.unwrap();
    });
    assert!(server.incremental("d")["rows"]["read"].as_u64().unwrap() < 200);
    assert_eq!(server.select("d", "value"), exact(&database.sql("SELECT json_agg(value ORDER BY id) FROM t;")));
}

#[cfg(feature = "odbc")]
#[test]
#[ignore = "needs PostgreSQL, and the ODBC drivers for it and for SQLite"]
fn odbc_keeps_the_contract() {
    contract(&Database::postgres().through_odbc());
    contract(&Database::sqlite().through_odbc());
    if let Ok(connection_string) = std::env::var("LIVESET_TEST_ODBC") {
        contract(&Database::foreign(&connection_string));
    }
}

#[test]
#[ignore = "needs PostgreSQL and OpenSSL 3.0"]
fn postgres_with_a_version_1_certificate_is_read_encrypted_but_never_verified() {
    let database = Database::postgres();
    let openssl = |arguments: &str| {
        let mut command = std::process::Command::new("openssl");
        let output = command.current_dir(database.file("")).args(arguments.split(' ')).output().unwrap();
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        String::from_utf8(output.stdout).unwrap()
    };
    openssl("req -new -key server.key -subj /CN=localhost -out server.csr");
    openssl("x509 -req -in server.csr -signkey server.key -out server.pem");
    assert!(openssl("x509 -in server.pem -noout -text").contains("Version: 1 "));
    let home = database.home("");
    home.dataset(
        "d",
        "source = {connection = 'db', sql = 'SELECT version FROM pg_stat_ssl WHERE pid = pg_backend_pid()'}",
    );
    for protocol in ["TLSv1.2", "TLSv1.3"] {
        database.sql(&format!("ALTER SYSTEM SET ssl_max_protocol_version = '{protocol}'"));
        database.sql("SELECT pg_reload_conf()");
        // The server takes up the certificate in the same reload as the protocol.
        eventually(protocol, || {
            home.ok(&["load", "d"]);
            (home.serve().select("d", "version") == json!([protocol])).then_some(())
        });
    }
    database.connect(&home, &format!("{}?sslmode=verify-ca&sslrootcert={}", database.url, database.file("ca.pem")), "");
    assert!(home.fails(&["load", "d"]).contains("certificate"));
}

fn loads_with(database: &Database, url: &str, environment: &[(&str, &str)]) {
    let home = database.home("");
    database.connect(&home, url, "");
    home.dataset("d", "source = {connection = 'db', sql = \"SELECT 'größe 東京' AS name\"}");
    let output = home.command(BINARY).envs(environment.iter().copied()).args(["load", "d"]).output().unwrap();
    assert!(output.status.success(), "{url}: {}", String::from_utf8_lossy(&output.stderr));
    assert!(home.ok(&["query", "d"]).contains("größe 東京"));
}

#[test]
#[ignore = "needs PostgreSQL 17 or later, and MariaDB"]
fn what_the_databases_own_clients_take_in_a_url_or_the_environment_works() {
    let postgres = Database::newer_postgres_in("UTC");
    for settings in
        ["gssencmode=disable&client_encoding=LATIN1&keepalives_count=3", "sslmode=require&sslnegotiation=direct"]
    {
        loads_with(&postgres, &format!("{}?{settings}", postgres.url), &[]);
    }
    loads_with(&postgres, &postgres.url.replace(&format!(":{PASSWORD}"), ""), &[("PGPASSWORD", PASSWORD)]);
    postgres.sql("CREATE TYPE tongue AS ENUM ('en', 'de'); CREATE TABLE t (id integer, lang tongue, title text); INSERT INTO t VALUES (1, 'en', 'a'), (1, 'de', 'b');");
    let home = postgres.home("");
    home.table("d", "t", "languages = {attribute = 'lang', translated = 'title', default = 'en'}");
    assert!(home.ok(&["load", "d", "--languages", "DE"]).contains("1 read"));

    let mariadb = Database::mariadb();
    loads_with(&mariadb, &format!("{}?charset=latin1", mariadb.url), &[]);
    loads_with(&mariadb, &mariadb.url.replace(&format!(":{PASSWORD}"), ""), &[("MYSQL_PWD", PASSWORD)]);
    mariadb.sql(&format!("INSTALL SONAME 'auth_ed25519'; ALTER USER reader@localhost IDENTIFIED VIA ed25519 USING PASSWORD('{PASSWORD}');"));
    loads_with(&mariadb, &mariadb.url, &[]);
}
