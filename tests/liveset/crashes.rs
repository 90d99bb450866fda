//! A real `kill -9` at every step of every kind of job, and real failures of the disk.

use std::process::Command;

use crate::dimensions::shop;
use crate::harness::*;

const JOBS: [(&str, &str); 10] = [
    ("datasets/orders/loads", "{}"),
    ("datasets/orders/loads", r#"{"type": "sequential"}"#),
    ("datasets/orders/loads", r#"{"type": "incremental"}"#),
    ("datasets/orders/loads", r#"{"type": "historical"}"#),
    ("datasets/orders/loads", r#"{"type": "deletes"}"#),
    ("datasets/orders/rows?operation=upsert&format=json", r#"[{"id": 7, "customer": 77}]"#),
    ("plans/p/runs", "{}"),
    ("datasets/orders/rollback", "{}"),
    ("jobs/4/publish", "{}"),
    ("datasets/customers/loads", "{}"),
];

/// A home with two generations of orders, a held job, and a source that has changed since.
fn prepared() -> Home {
    let home = shop("keep = 1", "at = 'day'\n[sequential]\ncontroller = 'customer'\n[deletes]\nmode = 'soft'");
    home.write("config/plans/p.toml", "steps = [{dataset = 'customers'}, {dataset = 'orders'}]");
    let server = home.serve();
    server.push("orders", "upsert", json!([{"id": 6, "customer": 2}]));
    home.sql("UPDATE customers SET city = 'B', changed = '2021-01-01 00:00:00'; DELETE FROM orders WHERE id = 2; INSERT INTO orders VALUES (5, 9, NULL, NULL)");
    server.try_load("orders", json!({"hold": true}));
    home
}

/// Rows and last runs, read with no server, so that no job runs meanwhile. A last run is told by whether it is `old`.
fn state(home: &Home, old: &str) -> Value {
    let rows =
        exact(&home.ok(&["query", "orders", "--json", r#"{"select": ["id", "customers.city", "customers.name"]}"#]));
    json!([rows["generation"], rows["rows"], home.ok(&["last-run", "orders"]) == old])
}

fn assert_no_leftovers(home: &Home, server: &Api) {
    let datasets = server.get("datasets").ok();
    let generations: Vec<&Value> = datasets["datasets"]
        .as_array()
        .unwrap()
        .iter()
        .flat_map(|dataset| dataset["generations"].as_array().unwrap())
        .collect();
    for (parent, wanted) in [("indexes", None), ("staging", Some(true))] {
        let mut names: Vec<&str> = generations
            .iter()
            .filter(|one| wanted.is_none_or(|wanted| one["backed_up"] == wanted))
            .map(|one| one["name"].as_str().unwrap())
            .collect();
        names.sort();
        // A failed sequential load keeps what it has read, to be resumed.
        let can_resume = each(&server.get("jobs").ok()["jobs"], "resumable").as_array().unwrap().contains(&json!(true));
        assert_eq!(
            home.folders(parent).iter().filter(|name| *name != ".jobs" || !can_resume).collect::<Vec<_>>(),
            names
        );
    }
}

#[test]
fn a_crash_at_any_step_leaves_the_old_data_or_the_new_and_the_job_runs_again() {
    let original = prepared();
    let old_run = original.ok(&["last-run", "orders"]);
    let old = state(&original, &old_run);
    for (path, body) in JOBS {
        let undisturbed = original.copy();
        let server = undisturbed.serve();
        let job = server.wait(&server.send("POST", path, body).ok());
        assert_job!(job, "succeeded");
        let new = state(&undisturbed, &old_run);
        assert_ne!(new, old);
        let builds = !path.contains("rollback") && !path.contains("publish");
        let before = [
            ("build", builds),
            ("identifier", body.contains("sequential")),
            ("read", builds),
            ("check", !path.contains("publish")),
            ("backup", !path.contains("rollback")),
            ("swap", true),
            ("publishing", true),
        ];
        let points = before.into_iter().filter(|(_, reached)| *reached).map(|(point, _)| (point, &old));
        for (point, expected) in
            points.chain(["published", "committed", "invalidate", "cleanup", "removing"].map(|point| (point, &new)))
        {
            let home = original.copy();
            let mut doomed = home.start(home.command_with("LIVESET_CRASH_AT", point));
            let _ = doomed.try_send("POST", path, body);
            assert_eq!(eventually("the crash", || doomed.child.try_wait().unwrap()).code(), None);
            assert_eq!(state(&home, &old_run), *expected, "{path} {body} at {point}");
            let server = home.serve();
            assert_job!(server.wait(&job), "succeeded");
            assert_eq!(state(&home, &old_run), new, "{path} {body} after {point}");
            assert_no_leftovers(&home, &server);
        }
    }
}

#[test]
fn a_job_that_dies_twice_fails_and_the_queue_goes_on() {
    let home = Home::with_file(&numbered(2, 1), "");
    home.ok(&["load", "d"]);
    home.ok(&["load", "d", "--no-wait"]);
    home.write("pushed.csv", numbered(2, 5));
    home.ok(&["load", "d", "--file", "pushed.csv", "--no-wait"]);
    for _ in 0..2 {
        home.kill_server_at("backup");
    }
    let server = home.serve();
    assert_job!(server.get("jobs/2").ok(), "failed", "twice");
    assert_eq!(server.metric("d", "sum(qty)"), 10);
    assert_no_leftovers(&home, &server);
}

#[test]
fn a_panic_fails_its_job_only() {
    let home = Home::with_file(&numbered(2, 1), "");
    home.ok(&["load", "d"]);
    let server = home.start(home.command_with("LIVESET_PANIC_AT", "read"));
    for _ in 0..2 {
        assert_job!(server.try_load("d", json!({})), "failed", "internal error");
    }
    assert_eq!(server.total("d"), 2);
    assert_no_leftovers(&home, &server);
}

#[test]
fn sigterm_stops_cleanly_and_keeps_the_job() {
    let home = Home::with_table("CREATE TABLE t (id INTEGER); INSERT INTO t VALUES (1)", "");
    let server = home.serve();
    home.sql("ALTER TABLE t RENAME TO kept; CREATE VIEW t AS WITH RECURSIVE n(id) AS (SELECT 1 UNION ALL SELECT id + 1 FROM n) SELECT id FROM n WHERE id < 0");
    server.post("datasets/d/loads", json!({})).ok();
    eventually("the query", || server.get("jobs/2").ok()["queries"].get(0).map(drop));
    server.stop();
    home.sql("DROP VIEW t; ALTER TABLE kept RENAME TO t");
    assert_job!(home.serve().get("jobs/2").ok(), "succeeded");
}

#[test]
fn an_unwritable_staging_folder_fails_every_kind_of_load() {
    let home = prepared();
    let server = home.serve();
    let old = state(&home, "");
    std::fs::rename(home.path("staging"), home.path("away")).unwrap();
    home.write("staging", "a file");
    for (path, body) in JOBS.into_iter().filter(|(path, _)| !path.contains("rollback")) {
        assert_job!(
            server.wait(&server.send("POST", path, body).ok()),
            if path.contains("publish") { "held" } else { "failed" },
            "backup"
        );
        assert_eq!(state(&home, ""), old);
    }
    std::fs::remove_file(home.path("staging")).unwrap();
    std::fs::rename(home.path("away"), home.path("staging")).unwrap();
    assert_no_leftovers(&home, &server);
}

/// Attaches strace to a running server. Dropping the result detaches it.
fn trace(home: &Home, server: &Server, options: &[&str]) -> impl FnOnce() -> String + use<> {
    let output = home.path("trace");
    let mut strace = Command::new("strace")
        .args(["-f", "-y", "-qq", "-p", &server.child.id().to_string(), "-o"])
        .arg(&output)
        .args(options)
        .spawn()
        .unwrap();
    let threads = || std::fs::read_dir(format!("/proc/{}/task", server.child.id())).unwrap().flatten();
    eventually("strace", || {
        threads()
            .all(|thread| {
                !std::fs::read_to_string(thread.path().join("status")).unwrap_or_default().contains("TracerPid:\t0")
            })
            .then_some(())
    });
    move || {
        Command::new("kill").arg(strace.id().to_string()).status().unwrap();
        strace.wait().unwrap();
        std::fs::read_to_string(output).unwrap()
    }
}

#[test]
#[ignore = "needs strace, and the right to attach it"]
fn files_are_synced_before_they_are_named_and_named_before_the_commit() {
    let home = Home::with_file(&numbered(2, 1), "");
    let server = home.serve();
    let detach = trace(&home, &server, &["-e", "trace=fsync,fdatasync,rename,renameat,renameat2"]);
    server.load("d", json!({}));
    let trace = detach();
    let mut calls = trace.lines();
    for expected in [
        ["fsync", "indexes/d-2/2-1.seg>"],
        ["fsync", "indexes/d-2/alive.bin>"],
        ["fsync", "indexes/d-2/manifest.json>"],
        ["fsync", "indexes/d-2>"],
        ["fsync", "/indexes>"],
        ["staging/.partial", "2-1.seg>"],
        ["staging/.partial", "manifest.json>"],
        ["staging/.partial", "generation.json>"],
        ["fsync", "staging/.partial"],
        ["rename", "staging/d-2\""],
        ["fsync", "/staging>"],
        ["fsync", "publications/records/2.partial"],
        ["rename", "publications/records/2.d."],
        ["fsync", "publications/records>"],
        ["fsync", "publications/2.partial"],
        ["rename", "publications/2.json\", RENAME_NOREPLACE"],
        ["fsync", "/publications>"],
        ["sync", "catalog.sqlite-wal>"],
    ] {
        assert!(
            calls.any(|call| expected.iter().all(|part| call.contains(part))),
            "{expected:?} is missing or out of order in\n{trace}"
        );
    }
}

#[test]
#[ignore = "needs strace, and the right to attach it"]
fn an_io_error_or_a_full_disk_at_any_call_leaves_the_old_data_or_the_new() {
    let original = prepared();
    let old_run = original.ok(&["last-run", "orders"]);
    let old = state(&original, &old_run);
    let mut failures = 0;
    let mut unknown_outcomes = 0;
    for (number, (path, body)) in JOBS.into_iter().enumerate() {
        // strace counts calls for each thread. Each kind of job takes other calls, so that together they take all.
        let faults = [
            ("fsync", "EIO", 19),
            ("pwrite64", "ENOSPC", 30),
            ("copy_file_range,mkdir,linkat,rename,renameat,renameat2", "ENOSPC", 4),
        ];
        for (calls, error, when) in faults.into_iter().flat_map(|(calls, error, most)| {
            (1 + number % 4..=most).step_by(4 + most / 20 * 4).map(move |when| (calls, error, when))
        }) {
            let home = original.copy();
            let mut server = home.serve();
            let detach = trace(
                &home,
                &server,
                &["-e", &format!("trace={calls}"), "-e", &format!("inject={calls}:error={error}:when={when}+")],
            );
            let answer = server.send("POST", path, body);
            let job = if answer.status == 202 { server.wait(&answer.json()) } else { Value::Null };
            let succeeded = job["state"] == "succeeded";
            detach();
            let seen = state(&home, &old_run);
            assert_eq!(seen == old, !succeeded, "{path} {body}, {calls} {when}: {seen}");
            failures += usize::from(!succeeded);
            server.signal("-TERM");
            server.child.wait().unwrap();
            if job["error"]["code"] == "outcome_unknown" {
                unknown_outcomes += 1;
                assert_job!(home.serve().wait(&job), "succeeded");
                assert_ne!(state(&home, &old_run), old, "{path} {body}, {calls} {when}, after a restart");
            } else {
                drop(home.serve());
                assert_eq!(state(&home, &old_run), seen, "{path} {body}, {calls} {when}, after a restart");
            }
            assert_no_leftovers(&home, &home.serve());
        }
    }
    assert!(failures > 20, "only {failures} faults struck");
    assert!(unknown_outcomes > 0, "no fault struck the commit itself");
}

#[test]
#[ignore = "needs the right to mount a tmpfs"]
fn a_disk_that_really_fills_fails_the_load_and_leaves_nothing_behind() {
    struct Mount(std::path::PathBuf);
    impl Drop for Mount {
        fn drop(&mut self) {
            let _ = Command::new("umount").arg("-l").arg(&self.0).status();
        }
    }
    let mut random = Random(0);
    let large = (0..60_000).fold("id,qty\n".to_owned(), |file, id| file + &format!("{id},{}\n", random.below(1 << 60)));
    for folder in ["indexes", "staging"] {
        let home = Home::with_file(&numbered(2, 1), "");
        std::fs::create_dir(home.path(folder)).unwrap();
        assert!(
            Command::new("mount")
                .args(["-t", "tmpfs", "-o", "size=600k", "none"])
                .arg(home.path(folder))
                .status()
                .unwrap()
                .success()
        );
        let _mount = Mount(home.path(folder));
        let server = home.serve();
        home.write("d.csv", &large);
        assert_job!(server.try_load("d", json!({})), "failed", "No space left");
        assert_eq!(server.total("d"), 2);
        assert_no_leftovers(&home, &server);
        home.write("d.csv", numbered(3, 1));
        server.load("d", json!({}));
    }
}

/// Lets the server write no byte to any file, as a full disk does.
fn fill_the_disk(server: &Server) {
    use rustix::process::{Pid, Resource, Rlimit, prlimit};
    prlimit(Some(Pid::from_child(&server.child)), Resource::Fsize, Rlimit { current: Some(0), maximum: None }).unwrap();
}

#[test]
fn a_job_that_was_reported_as_failed_stays_so_though_its_end_could_not_be_stored() {
    let home = Home::with_file(&numbered(2, 1), "");
    home.write("config/plans/p.toml", "steps = [{dataset = 'd'}]");
    let mut command = home.command("sh");
    command.args(["-c", r#"trap '' XFSZ; exec "$0" "$@""#, BINARY]);
    let server = home.serve_by(command);
    home.pipe("d.csv");
    let job = server.post("plans/p/runs", json!({})).ok();
    let mut pipe = std::fs::File::options().write(true).open(home.path("d.csv")).unwrap();
    fill_the_disk(&server);
    std::io::Write::write_all(&mut pipe, numbered(2, 5).as_bytes()).unwrap();
    drop(pipe);
    assert_job!(server.wait(&job), "failed", "File too large");
    drop(server);

    home.write("d.csv", numbered(2, 5));
    let server = home.serve();
    assert_job!(server.wait(&job), "failed", "could not be written");
    assert_eq!(server.metric("d", "sum(qty)"), 2);
    assert_no_leftovers(&home, &server);
    assert!(!home.path("indexes/.ended-2-failed").exists());
}
