//! Loads while others write.

use std::collections::BTreeSet;
use std::io::{Read, Write};
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use crate::harness::databases::{Database, Kind, open_transaction};
use crate::harness::*;

/// Runs one transaction after another in one session, until `done`.
fn keep_writing(database: &Database, done: &AtomicBool, mut next_transaction: impl FnMut() -> String) {
    if database.kind == Kind::Sqlite {
        while !done.load(SeqCst) {
            database.sql(&next_transaction());
        }
        return;
    }
    let mut client = database.client();
    while !done.load(SeqCst) {
        writeln!(client.stdin.as_mut().unwrap(), "{} SELECT 1;", next_transaction()).unwrap();
        // The `1` and its line break show that the transaction has ended.
        client.stdout.as_mut().unwrap().read_exact(&mut [0; 2]).unwrap();
    }
    drop(client.stdin.take());
    assert!(client.wait().unwrap().success());
}

/// While orders are committed, a plan of headers and lines never shows unequal totals. Between its steps, one fails.
pub fn one_snapshot(database: &Database, runs: usize) {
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
    let server = home.serve();
    let done = AtomicBool::new(false);
    let order = "BEGIN; UPDATE headers SET total = total + 2; UPDATE line SET amount = amount + 1; COMMIT;";
    let totals = std::thread::scope(|scope| {
        for _ in 0..2 {
            scope.spawn(|| keep_writing(database, &done, || order.to_owned()));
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
#[ignore = "needs PostgreSQL"]
fn incremental_loads_miss_nothing_while_writers_keep_long_transactions_open() {
    let database = Database::postgres();
    database.sql("CREATE TABLE t (id integer PRIMARY KEY, value integer, at timestamptz); INSERT INTO t SELECT n, 0, now() FROM generate_series(1, 300) n;");
    let home = database.home("");
    home.table("d", "t", "incremental = {changed = 'at', overlap = 0}");
    // One is open before Liveset first looks.
    let commit = open_transaction(&database, "INSERT INTO t VALUES (0, 1, now())");
    database.sql("UPDATE t SET at = now() WHERE id = 1;");
    let server = home.serve();
    let done = AtomicBool::new(false);
    server.incremental("d");
    commit();
    std::thread::scope(|scope| {
        for writer in 0..3 {
            let database = &database;
            let done = &done;
            scope.spawn(move || {
                let mut random = Random(writer << 32);
                keep_writing(database, done, || {
                    let id = 1 + writer as usize + 3 * random.below(100);
                    let pause = random.pick(&[0.0, 0.01, 0.3]);
                    let update = format!("UPDATE t SET value = value + 1, at = now() WHERE id = {id}");
                    format!("BEGIN; {update}; DO 'BEGIN PERFORM pg_sleep({pause}); END'; COMMIT;")
                });
            });
        }
        let loads = scope.spawn(|| {
            for _ in 0..40 {
                server.incremental("d");
            }
        });
        let loaded = loads.join();
        done.store(true, SeqCst);
        loaded.unwrap();
    });
    assert!(server.incremental("d")["rows"]["read"].as_u64().unwrap() < 200);
    assert_eq!(server.select("d", "value"), exact(&database.sql("SELECT json_agg(value ORDER BY id) FROM t;")));
}
