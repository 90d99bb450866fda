//! The pipeline: checks, held jobs, the swap, retention and the toggles.

use std::fs;
use std::io::Write;
use std::os::unix::fs::MetadataExt;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::SeqCst};

use crate::harness::*;

/// Starts a full load of `d`, and holds it in its build until the pipe is written to and closed.
pub fn stalled_load(home: &Home, server: &Api) -> (Value, fs::File) {
    home.pipe("d.csv");
    let job = server.post("datasets/d/loads", json!({})).ok();
    (job, fs::File::options().write(true).open(home.path("d.csv")).unwrap())
}

#[test]
pub fn clients_get_no_failed_mixed_or_stale_answer_through_twenty_swaps() {
    let files = [(300, 7), (200, 11)];
    let home = Home::with_file(&numbered(300, 1), "");
    let server = home.serve();
    home.write("d.csv", numbered(200, 11));
    server.load("d", json!({}));
    let done = AtomicBool::new(false);
    let acknowledged = AtomicU64::new(2);
    let seen = AtomicU64::new(0);
    std::thread::scope(|scope| {
        let client = || {
            while !done.load(SeqCst) {
                let at_least = acknowledged.load(SeqCst).max(seen.load(SeqCst));
                let answer = server.query("d", json!({"metrics": ["sum(qty)"], "facets": ["qty"], "limit": 1}));
                let job: u64 = answer["generation"].as_str().unwrap()[2..].parse().unwrap();
                let (rows, qty) = files[(job as usize + 1) % 2];
                assert!(job >= at_least, "generation {job} came after {at_least}");
                assert_eq!(
                    (&answer["total"], &answer["metrics"]["sum(qty)"]),
                    (&json!(rows), &json!(rows as i64 * qty))
                );
                assert_eq!(answer["facets"]["qty"]["values"], json!([{"value": qty, "count": rows}]));
                seen.fetch_max(job, SeqCst);
            }
        };
        for _ in 0..3 {
            scope.spawn(client);
        }
        let swaps = scope.spawn(|| {
            for (rows, qty) in files.into_iter().cycle().take(20) {
                home.write("d.csv", numbered(rows, qty));
                let job = server.load("d", json!({}))["id"].as_u64().unwrap();
                acknowledged.store(job, SeqCst);
                eventually("a client to see the swap", || (seen.load(SeqCst) == job).then_some(()));
            }
        });
        let swapped = swaps.join();
        done.store(true, SeqCst);
        swapped.unwrap();
    });
    assert_eq!(seen.load(SeqCst), 22);
}

#[test]
fn a_swap_ends_cached_answers() {
    let home = Home::with_file(&numbered(10, 1), "");
    let server = home.serve();
    let ask = || {
        let answer = server.query("d", json!({"metrics": ["sum(qty)"]}));
        json!([answer["metrics"]["sum(qty)"], answer["cached"]])
    };
    // The third is found by its text alone.
    assert_eq!([ask(), ask(), ask()], [json!([10, false]), json!([10, true]), json!([10, true])]);
    home.write("d.csv", numbered(5, 5));
    let job = server.load("d", json!({}));
    assert_eq!(each(&job["steps"], "name"), json!(["build", "check", "backup", "swap", "invalidate", "cleanup"]));
    assert_eq!((changes(&job), ask()), ([0, 5, 0, 5], json!([25, false])));
    assert_eq!(ask(), json!([25, true]));
    home.dataset("d", "cache = false\nsource.file = 'd.csv'");
    server.reload();
    assert_eq!([ask(), ask()], [json!([25, false]), json!([25, false])]);
}

#[test]
pub fn a_shrunken_source_is_held_until_someone_decides() {
    let home = Home::with_file(&numbered(100, 1), "");
    let server = home.serve();
    home.write("d.csv", numbered(3, 1));
    assert_job!(server.try_load("d", json!({})), "held", "100", "3");
    assert_eq!((server.total("d"), &server.query("d", json!({"generation": "d-2"}))["total"]), (100, &json!(3)));
    home.write("d.csv", numbered(0, 1));
    assert_job!(server.try_load("d", json!({})), "held");
    assert_job!(server.get("jobs/2").ok(), "cancelled", "job 3");
    assert_refused!(server.post("jobs/2/publish", json!({})), 409);
    assert_job!(server.job("jobs/3/publish"), "succeeded");
    assert_eq!((server.total("d"), server.metric("d", "sum(qty)")), (0, Value::Null));
    assert_job!(server.job("datasets/d/rollback"), "succeeded");
    assert_eq!(server.total("d"), 100);
    server.load("d", json!({"force": true}));
    assert_eq!(server.total("d"), 0);
}

#[test]
fn a_held_job_survives_a_restart_and_can_be_discarded() {
    let home = Home::with_file(&numbered(4, 1), "");
    assert_job!(home.serve().try_load("d", json!({"hold": true})), "held");
    let server = home.serve();
    assert_eq!(home.folders("indexes"), ["d-1", "d-2"]);
    assert_job!(server.job("jobs/2/cancel"), "cancelled");
    assert_eq!(home.folders("indexes"), ["d-1"]);
    assert_refused!(server.ask("d", json!({"generation": "d-2"})), 410);
}

#[test]
fn a_publish_behind_a_running_load_does_not_overwrite_it() {
    let home = Home::with_file(&numbered(4, 1), "");
    let server = home.serve();
    server.try_load("d", json!({"hold": true}));
    let (running, mut pipe) = stalled_load(&home, &server);
    let publish = server.post("jobs/2/publish", json!({})).ok();
    pipe.write_all(numbered(4, 9).as_bytes()).unwrap();
    drop(pipe);
    assert_job!(server.wait(&running), "succeeded");
    assert_job!(server.wait(&publish), "cancelled");
    assert_eq!(server.metric("d", "sum(qty)"), 36);
}

#[test]
pub fn a_column_may_appear_but_not_vanish_or_change_type_unnoticed() {
    let home = Home::with_file("id,qty,note\n1,5,x\n", "");
    let server = home.serve();
    home.write("d.csv", "id,qty\n1,5\n");
    assert_job!(server.try_load("d", json!({})), "held", "`note`");
    home.write("d.csv", "id,qty,note\n1,five,x\n");
    assert_job!(server.try_load("d", json!({})), "failed", "line 2", "`qty`", "`five`");
    home.write("d.csv", "ID, Qty ,note,size\n1,5.25,x,L\n");
    server.load("d", json!({}));
    assert_eq!(server.query("d", json!({}))["rows"], exact(r#"[{"id": 1, "qty": 5.25, "note": "x", "size": "L"}]"#));
}

#[test]
fn jobs_of_a_dataset_run_in_order_while_others_load_beside_them() {
    let home = Home::with_file(&numbered(2, 1), "");
    home.write("other.csv", numbered(1, 1));
    home.dataset("other", "keep = 1\nsource.file = 'other.csv'");
    let server = home.serve();
    let (full, mut pipe) = stalled_load(&home, &server);
    let pushed = server
        .with("content-type", "text/csv")
        .send("POST", "datasets/d/rows?operation=upsert", "id,qty\n1,100\n")
        .ok();
    for round in 0..8 {
        home.write("other.csv", if round % 3 == 0 { "id,qty\n1,2,3\n".to_owned() } else { numbered(1, round) });
        assert_job!(server.try_load("other", json!({})), if round % 3 == 0 { "failed" } else { "succeeded" });
    }
    assert_eq!(home.folders("staging"), ["d-1", "other-10", "other-12"]);
    assert_eq!((&server.get("jobs/4").ok()["state"], server.metric("d", "sum(qty)")), (&json!("queued"), json!(2)));
    pipe.write_all(numbered(2, 5).as_bytes()).unwrap();
    drop(pipe);
    for job in [&full, &pushed] {
        assert_job!(server.wait(job), "succeeded");
    }
    assert_eq!(server.select("d", "qty"), json!([100, 5]));
    assert_eq!(home.folders("indexes"), ["d-1", "d-3", "d-4", "other-10", "other-12"]);
}

#[test]
fn small_loads_share_files_and_keep_the_way_back_from_the_last_full_load() {
    let home = Home::with_file(&numbered(3_000, 1), "keep = 1");
    let server = home.serve();
    server.load("d", json!({}));
    for id in 1..=3 {
        assert_job!(server.push("d", "upsert", json!([{"id": id, "qty": 0}])), "succeeded");
    }
    assert_eq!([home.folders("indexes"), home.folders("staging")], [["d-1", "d-4", "d-5"]; 2]);
    let inode = |folder: &str| fs::metadata(home.path(folder).join("2-1.seg")).unwrap().ino();
    assert_eq!((inode("indexes/d-4"), inode("staging/d-4")), (inode("indexes/d-5"), inode("staging/d-5")));
    assert_ne!(inode("indexes/d-5"), inode("staging/d-5"));
    assert_job!(server.post("datasets/d/rollback?wait=true", json!({"generation": "d-1"})).ok(), "succeeded");
    assert_eq!(server.metric("d", "sum(qty)"), 3_000);
    assert_refused!(server.post("datasets/d/rollback", json!({"generation": "d-2"})), 410);
}

#[test]
fn with_keep_zero_nothing_stays_but_a_cursor_still_reads_on() {
    let home = Home::with_file(&numbered(30, 1), "keep = 0");
    let server = home.serve();
    let mut query = json!({"sort": ["qty"], "limit": 4});
    let mut rows = Vec::new();
    while rows.is_empty() || !query["cursor"].is_null() {
        let mut page = server.query("d", query.clone());
        rows.append(page["rows"].as_array_mut().unwrap());
        query["cursor"] = page["cursor"].take();
        home.write("d.csv", numbered(30, 2));
        server.load("d", json!({}));
    }
    assert_eq!(rows, (1..=30).map(|id| json!({"id": id, "qty": 1})).collect::<Vec<_>>());
    assert_eq!((home.folders("indexes").len(), home.folders("staging").len()), (1, 0));
    assert_refused!(server.post("datasets/d/rollback", json!({})), 409, "keep");
}

#[test]
fn with_a_toggle_off_a_full_load_takes_only_its_own_dataset_offline() {
    for (toggles, own) in [
        ("enabled = false\ndatasets = ['*']", "online = true"),
        ("enabled = true\ndatasets = 'x, other'", ""),
        ("enabled = true\ndatasets = ['*']", "online = false"),
    ] {
        let home = Home::with_file(&numbered(2, 1), own);
        home.write("config/liveset.toml", format!("[online_full_load]\n{toggles}"));
        home.write("other.csv", numbered(1, 1));
        home.dataset("other", "source.file = 'other.csv'");
        let server = home.serve();
        let (job, mut pipe) = stalled_load(&home, &server);
        let refused = server.ask("d", json!({}));
        assert_eq!(
            (refused.status, refused.headers.contains_key("retry-after"), &job["mode"]),
            (503, true, &json!("offline"))
        );
        assert_eq!((server.total("other"), &server.get("datasets/d").ok()["state"]), (1, &json!("offline")));
        pipe.write_all(b"id,qty\n1\n").unwrap();
        drop(pipe);
        assert_job!(server.wait(&job), "failed");
        assert_eq!(server.total("d"), 2);
        assert!(!home.folders("staging").contains(&"d-1".to_owned()));
    }
}

#[test]
fn a_broken_config_is_refused_and_the_old_one_stays() {
    let home = Home::with_file(&numbered(2, 1), "");
    let server = home.serve();
    home.dataset("d", "source.file = 'd.csv'\n\n[checks]\nmax_shrnk = 1");
    assert_refused!(server.post("config/reload", json!({})), 400, "d.toml line 4", "did you mean `max_shrink`");
    server.load("d", json!({}));
    home.dataset("d", "\u{feff}source.file = 'd.csv'\r\nonline = false\r\n");
    server.signal("-HUP");
    eventually("the reload", || (server.get("datasets/d").ok()["online"] == false).then_some(()));
}

#[test]
fn a_running_job_can_be_cancelled() {
    let home = Home::with_file(&numbered(2, 1), "");
    let server = home.serve();
    let (job, mut pipe) = stalled_load(&home, &server);
    assert_eq!(server.post("jobs/2/cancel", json!({})).status, 202);
    pipe.write_all(numbered(2, 5).as_bytes()).unwrap();
    drop(pipe);
    assert_job!(server.wait(&job), "cancelled");
    assert_eq!(server.metric("d", "sum(qty)"), 2);
    assert_eq!(home.folders("indexes"), ["d-1"]);
}

#[test]
fn a_load_that_replaces_most_keys_is_held_though_the_count_stays() {
    let home = Home::with_file("id,org\n1,A\n2,A\n3,B\n4,B\n5,B\n", "sequential.controller = 'org'");
    let server = home.serve();
    home.write("d.csv", "id,org\n11,A\n12,A\n13,B\n4,B\n5,B\n");
    assert_job!(server.try_load("d", json!({})), "held", "from 5 rows to 5", "losing 3");
    assert_job!(server.try_load("d", json!({"identifiers": ["A"]})), "held", "identifier `A`", "losing 2");
    let job = server.load("d", json!({"identifiers": ["B", "b"]}));
    assert_eq!(job["warnings"], json!(["the source has no row for identifier `b`"]));
}

#[test]
fn a_repeated_request_is_one_job_and_its_key_fits_no_other() {
    let home = Home::with_file(&numbered(2, 1), "");
    let server = home.serve();
    let once = server.with("idempotency-key", "abc");
    assert_eq!([once.load("d", json!({}))["id"].take(), once.load("d", json!({}))["id"].take()], [2, 2]);
    assert_refused!(once.post("datasets/d/loads", json!({"reset": true})), 409, "job 2");
}

#[test]
fn a_job_that_was_held_keeps_the_reason_and_who_decided() {
    let home = Home::with_file(&numbered(10, 1), "");
    let server = home.serve();
    home.write("d.csv", numbered(1, 1));
    for decision in ["cancel", "publish"] {
        let held = server.try_load("d", json!({}));
        let job = server.job(&format!("jobs/{}/{decision}", held["id"]));
        assert_eq!((&job["hold"]["reason"], &job["hold"]["decided_by"]), (&held["error"], &job["submitted_by"]));
        assert_eq!(job["steps"][1], json!({"name": "check", "state": "failed", "ms": job["steps"][1]["ms"]}));
        assert!(home.ok(&["jobs", &job["id"].to_string()]).contains("It was held: d would go from 10 rows to 1"));
    }
}
