//! A catalog that is behind, a staging folder that is away, and what is never removed.

use std::fs;

use crate::harness::*;

fn push(server: &Api, dataset: &str, id: usize) -> Value {
    let job = server.push(dataset, "upsert", json!([{"id": id, "qty": 1}]));
    assert_job!(job, "succeeded");
    job
}

fn stored(home: &Home) -> [Vec<String>; 2] {
    [home.folders("indexes"), home.folders("staging")]
}

/// A home of one row whose staging folder is in `outside`.
fn staged_in(outside: &Home) -> Home {
    let home = Home::with_file(&numbered(1, 1), "");
    stage_in(&home, outside);
    home.ok(&["load", "d"]);
    home
}

fn stage_in(home: &Home, outside: &Home) {
    home.stage_in(outside.path("staging").to_str().unwrap(), "");
}

#[test]
fn a_catalog_that_lost_commits_is_rolled_forward_with_or_without_backups() {
    for toggle in ["online = true", "online = false"] {
        let home = Home::with_file(&numbered(1, 1), toggle);
        let server = home.serve();
        for id in 2..=11 {
            push(&server, "d", id);
        }
        server.stop();
        let before = stored(&home);
        home.flip_a_bit("indexes/catalog.sqlite-wal");
        assert!(home.fails(&["check"]).contains("behind the latest publication"));

        let server = home.serve();
        assert_eq!((server.total("d"), stored(&home)), (11, before));
        assert!(home.log().contains("the catalog was behind"));
        for job in server.get("jobs").ok()["jobs"].as_array().unwrap() {
            assert_job!(job, "succeeded");
        }
        assert!(push(&server, "d", 12)["id"].as_u64() > Some(11));
    }
}

#[test]
fn what_nothing_accounts_for_is_left_reported_and_never_reused() {
    let home = Home::with_file(&numbered(1, 1), "");
    home.ok(&["load", "d"]);
    let earlier = home.copy();
    let server = home.serve();
    push(&server, "d", 2);
    drop(server);
    home.write("pushed.csv", numbered(3, 1));
    home.ok(&["load", "d", "--file", "pushed.csv", "--no-wait"]);
    // Both witnesses lose the same jobs.
    fs::copy(earlier.path("indexes/catalog.sqlite"), home.path("indexes/catalog.sqlite")).unwrap();
    fs::remove_dir_all(home.path("staging/publications")).unwrap();
    let before = stored(&home);

    let server = home.serve();
    assert_eq!(stored(&home), before);
    let said = home.ok(&["check"]);
    for name in ["indexes/d-2", "staging/d-2", ".jobs/3.push-"] {
        assert!(said.contains(name) && home.log().contains(name), "{name} in {said}");
    }
    assert_eq!(push(&server, "d", 9)["id"], 4);
    drop(server);
    home.ok(&["restore", "d-2"]);
    assert_eq!(home.serve().select("d", "id"), json!([1, 2]));
}

#[test]
fn no_change_of_config_removes_data_and_the_load_that_does_says_so_first() {
    for change in ["online = false", "keep = 0", "no liveset.toml"] {
        let home = Home::with_file(&numbered(2, 1), "");
        for _ in 0..3 {
            home.ok(&["load", "d"]);
        }
        let before = stored(&home);
        if change == "no liveset.toml" {
            fs::remove_file(home.path("config/liveset.toml")).unwrap();
        } else {
            home.dataset("d", &format!("key = 'id'\nsource.file = 'd.csv'\n{change}"));
        }
        let server = home.serve();
        server.set_last_run("d", json!({"last_run": "2020-01-01T00:00:00Z"}));
        assert_job!(server.job("datasets/d/rollback"), "succeeded");
        assert_eq!(stored(&home), before, "{change}");

        let accepted = server.post("datasets/d/loads", json!({})).ok();
        assert!(accepted["warnings"][0].as_str().unwrap().contains("removes d-2, d-3, d-1"), "{accepted}");
        assert_eq!(server.wait(&accepted)["warnings"], accepted["warnings"]);
        assert_eq!(stored(&home), [vec!["d-6".to_owned()], vec![]]);
        assert_eq!(server.load("d", json!({}))["warnings"], json!([]));
    }
}

#[test]
fn a_push_that_is_killed_twice_keeps_its_upload_until_it_runs_or_is_cancelled() {
    for way_on in ["resume", "the same key", "cancel"] {
        let home = Home::with_file(&numbered(1, 1), "");
        home.settings("[server]\njob_history = 0");
        home.ok(&["load", "d"]);
        let mut server = home.start(home.command_with("LIVESET_CRASH_AT", "swap"));
        let send = |server: &Api| {
            let path = "datasets/d/rows?operation=upsert&format=csv";
            server.with("idempotency-key", "k").try_send("POST", path, "id,qty\n2,1\n")
        };
        let _ = send(&server);
        server.child.wait().unwrap();
        home.kill_server_at("swap");

        let server = home.serve();
        assert_job!(server.get("jobs/2").ok(), "failed", "twice");
        push(&server, "d", 3);
        drop(server);
        let server = home.serve();
        assert_eq!(server.get("jobs/2").ok()["resumable"], true);
        assert!(home.ok(&["check"]).contains("upload of job 2"));
        match way_on {
            "resume" => assert_job!(server.job("jobs/2/resume"), "succeeded"),
            "cancel" => assert_job!(server.job("jobs/2/cancel"), "cancelled"),
            _ => assert_job!(server.wait(&send(&server).unwrap().ok()), "succeeded"),
        }
        assert_eq!(server.total("d"), if way_on == "cancel" { 2 } else { 3 });
        assert!(!home.folders("indexes").contains(&".jobs".to_owned()));
    }
}

#[test]
fn a_damaged_upload_fails_its_job_and_loads_nothing() {
    let home = Home::with_file(&numbered(1, 1), "");
    home.write("pushed.csv", "id,qty\n1,1000000000000000\n");
    home.ok(&["load", "d", "--file", "pushed.csv", "--no-wait"]);
    let upload = fs::read_dir(home.path("indexes/.jobs")).unwrap().next().unwrap().unwrap().path();
    home.flip_a_bit(upload.to_str().unwrap());
    assert!(home.fails(&["check"]).contains("FAILED upload of job 1"));
    assert_job!(home.serve().first_job(), "failed", "send its rows again");
}

#[test]
fn a_plan_of_datasets_with_and_without_backups_commits_whole_or_not_at_all() {
    for (point, is_committed) in [("publishing", false), ("published", true), ("committed", true)] {
        // The first round makes the home's first backup, with which its publications move to the staging folder.
        for earlier_runs in [0, 1] {
            let home = Home::with_file(&numbered(1, 1), "online = false");
            home.dataset("plain", "source.file = 'd.csv'\nonline = false");
            home.write("config/plans/p.toml", "steps = [{dataset = 'd'}, {dataset = 'plain'}]");
            home.ok(&["run", "p"]);
            home.dataset("d", "source.file = 'd.csv'");
            for _ in 0..earlier_runs {
                home.ok(&["run", "p"]);
            }
            home.write("d.csv", numbered(2, 1));
            home.ok(&["run", "p", "--no-wait"]);
            home.kill_server_at(point);

            let totals = ["d", "plain"].map(|key| exact(&home.ok(&["query", key, "--json"]))["total"].take());
            assert_eq!(totals, [(); 2].map(|()| json!(1 + u8::from(is_committed))), "{point}");
            let server = home.serve();
            let job = server.get(&format!("jobs/{}", 2 + earlier_runs)).ok();
            assert_job!(job, "succeeded");
            assert_eq!((&job["loads"][1]["rows_after"], server.total("plain")), (&json!(2), 2));
            assert!(!home.ok(&["check"]).contains("warning"));
        }
    }
}

#[test]
fn a_held_job_outlives_its_catalog() {
    let home = Home::with_file(&numbered(1, 1), "");
    let server = home.serve();
    home.write("d.csv", numbered(5, 1));
    assert_job!(server.try_load("d", json!({"hold": true})), "held");
    drop(server);
    home.write("indexes/catalog.sqlite", "lost");
    fs::remove_file(home.path("indexes/catalog.sqlite-wal")).unwrap();
    home.ok(&["restore"]);
    let server = home.serve();
    assert_job!(server.job("jobs/2/publish"), "succeeded");
    assert_eq!(server.total("d"), 5);
}

#[test]
fn while_a_staging_folder_outside_is_away_queries_go_on_and_nothing_is_written() {
    let outside = Home::empty();
    let home = staged_in(&outside);
    home.write("d.csv", numbered(2, 1));
    home.ok(&["load", "d", "--no-wait"]);
    home.kill_server_at("published");
    fs::rename(outside.path("staging"), outside.path("unmounted")).unwrap();

    let server = home.start(home.command(BINARY));
    assert_eq!(server.total("d"), 1);
    assert_refused!(server.post("datasets/d/loads", json!({})), 503, "may only be unmounted");
    assert_eq!(home.folders("indexes"), ["d-1", "d-2"]);
    assert!(!outside.path("staging").exists());

    fs::rename(outside.path("unmounted"), outside.path("staging")).unwrap();
    eventually("the start", || server.post("datasets/d/loads?wait=true", json!({})).json()["id"].as_u64());
    assert_job!(server.get("jobs/2").ok(), "succeeded");
    assert_eq!(server.total("d"), 2);

    fs::rename(outside.path("staging"), outside.path("unmounted")).unwrap();
    assert_job!(server.try_load("d", json!({})), "failed", "may only be unmounted");
    drop(server);
    home.ok(&["restore"]);
    push(&home.serve(), "d", 3);
    fs::remove_dir_all(home.path("indexes")).unwrap();
    home.ok(&["restore"]);
    assert_eq!(home.serve().total("d"), 3);
}

#[test]
fn staging_can_be_pointed_at_a_new_folder_or_moved() {
    for is_moved in [false, true] {
        let former = Home::empty();
        let new = Home::empty();
        let home = staged_in(&former);
        if is_moved {
            fs::rename(former.path("staging"), new.path("staging")).unwrap();
        }
        stage_in(&home, &new);
        push(&home.serve(), "d", 2);
        assert_eq!(former.path("staging/d-1").exists(), !is_moved);
        home.ok(&["check"]);
        fs::remove_dir_all(home.path("indexes")).unwrap();
        home.ok(&["restore"]);
        let server = home.serve();
        assert_eq!(server.total("d"), 2);
        assert_job!(server.job("datasets/d/rollback"), "succeeded");
    }
}

#[test]
fn a_restore_elsewhere_begins_a_term_in_which_the_former_home_commits_and_removes_nothing() {
    let outside = Home::empty();
    let former = staged_in(&outside);
    let successor = Home::empty();
    // Its commit must be what finds out, and not its look for a successor.
    let settings = former.read("config/liveset.toml");
    former.write("config/liveset.toml", format!("server.follow_interval = '1d'\n{settings}"));
    let server = former.serve();
    copy_folder(&former.path("config"), &successor.path("config"));
    successor.ok(&["restore"]);
    let taken_over = push(&successor.serve(), "d", 2);
    let backups = outside.folders("staging");

    let refused = server.push("d", "upsert", json!([{"id": 3, "qty": 1}]));
    assert_job!(refused, "failed", "taken over");
    assert!(refused["id"].as_u64() < taken_over["id"].as_u64());
    assert_eq!((server.total("d"), outside.folders("staging")), (1, backups));
    drop(server);
    assert!(former.fails(&["serve"]).contains("liveset restore"));
    former.ok(&["restore"]);
    assert_eq!(former.serve().select("d", "id"), json!([1, 2]));
}

#[test]
fn no_job_id_is_given_out_that_a_restore_would_not_skip() {
    let home = Home::with_file(&numbered(1, 1), "");
    home.ok(&["load", "d"]);
    let catalog = rusqlite::Connection::open(home.path("indexes/catalog.sqlite")).unwrap();
    // As after a thousand jobs that failed, and so published nothing.
    catalog.execute("UPDATE sqlite_sequence SET seq = 1001", []).unwrap();
    drop(catalog);
    home.write("d.csv", "id,qty\n1\n");
    assert_eq!(home.serve().try_load("d", json!({}))["id"], 1_002);
    fs::remove_dir_all(home.path("indexes")).unwrap();
    home.ok(&["restore"]);
    assert!(push(&home.serve(), "d", 2)["id"].as_u64() > Some(1_002));
}

#[test]
fn a_push_that_meets_a_bad_or_missing_definition_keeps_its_rows() {
    for is_missing in [false, true] {
        let home = Home::with_file(&numbered(1, 1), "");
        home.write("pushed.csv", numbered(4, 1));
        home.ok(&["load", "d", "--file", "pushed.csv", "--no-wait"]);
        home.dataset("d", "kep = 3");
        if is_missing {
            fs::remove_file(home.path("config/datasets/d.toml")).unwrap();
        }
        let server = home.serve();
        assert_job!(server.first_job(), "failed");
        home.dataset("d", "key = 'id'");
        server.reload();
        assert_job!(server.job("jobs/1/resume"), "succeeded");
        assert_eq!(server.total("d"), 4);
    }
}

#[test]
fn a_held_job_is_not_published_without_a_valid_definition() {
    let home = Home::with_file(&numbered(1, 1), "");
    for _ in 0..2 {
        home.ok(&["load", "d"]);
    }
    home.fails(&["load", "d", "--hold"]);
    let before = stored(&home);
    home.dataset("d", "kep = 3");
    assert!(home.fails(&["publish", "3"]).contains("misconfigured"));
    assert_eq!(stored(&home), before);
}

#[test]
fn a_job_that_was_resumed_has_succeeded_though_the_catalog_lost_that() {
    let home = Home::with_file(&numbered(1, 1), "");
    home.write("staging", "a file");
    home.fails(&["load", "d", "--file", "d.csv"]);
    fs::remove_file(home.path("staging")).unwrap();
    let earlier = fs::read(home.path("indexes/catalog.sqlite")).unwrap();
    home.ok(&["resume", "1"]);
    home.ok(&["load", "d"]);
    home.write("indexes/catalog.sqlite", earlier);
    let server = home.serve();
    assert_job!(server.first_job(), "succeeded");
    assert_refused!(server.post("jobs/1/resume", json!({})), 409);
}

#[test]
fn a_saved_copy_that_is_restored_by_its_path_is_never_removed() {
    let home = Home::with_file(&numbered(1, 1), "keep = 1");
    let archive = Home::empty();
    home.ok(&["load", "d"]);
    copy_folder(&home.path("staging/d-1"), &archive.path("saved"));
    for _ in 0..2 {
        home.ok(&["load", "d"]);
    }
    home.ok(&["restore", archive.path("saved").to_str().unwrap()]);
    assert!(home.folders("staging").contains(&"d-1".to_owned()));
    for _ in 0..2 {
        home.ok(&["load", "d"]);
    }
    assert_eq!(home.folders("staging"), ["d-4", "d-5"]);
    assert!(archive.path("saved/1-1.seg").exists());
}

#[test]
fn with_the_catalog_lost_too_a_damaged_publication_or_a_missing_backup_costs_only_its_part() {
    for harmed in ["publications/records/*.d.*", "publications/*.json", "d-3"] {
        let home = Home::with_file(&numbered(2, 1), "");
        home.dataset("other", "source.file = 'd.csv'");
        for key in ["other", "d", "d"] {
            home.ok(&["load", key]);
        }
        fs::remove_dir_all(home.path("indexes")).unwrap();
        let file = glob::glob(home.path("staging").join(harmed).to_str().unwrap()).unwrap().next().unwrap().unwrap();
        if harmed == "d-3" {
            fs::remove_dir_all(file).unwrap();
            assert!(home.fails(&["restore"]).contains("other-1 is live"));
        } else {
            home.flip_a_bit(file.to_str().unwrap());
        }
        if harmed == "publications/*.json" {
            assert!(home.fails(&["restore"]).contains("restore KEY-JOB"));
            home.ok(&["restore", "other-1"]);
        }
        home.ok(&["restore", "d-2"]);
        let server = home.serve();
        push(&server, "d", 3);
        assert_eq!([server.total("d"), server.total("other")], [3, 2], "{harmed}");
    }
}
