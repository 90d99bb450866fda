//! A staging folder in S3, on a real store.

use crate::followers::push;
use crate::harness::bucket::{Bucket, Mood};
use crate::harness::cluster::Cluster;
use crate::harness::*;

fn new_machine(bucket: &Bucket, more: &str) -> Home {
    let home = Home::empty().reaching(&bucket.url);
    home.stage_in(&bucket.staging(), more);
    home
}

fn home_with_rows(bucket: &Bucket, rows: usize, more: &str) -> Home {
    let home = new_machine(bucket, more);
    home.write("d.csv", numbered(rows, 1));
    home.dataset("d", "key = 'id'\nsource.file = 'd.csv'\nkeep = 1\ncomputed.twice = 'qty * 2'");
    home
}

fn names(bucket: &Bucket, folder: &str) -> Vec<String> {
    bucket.objects(folder).into_iter().map(|(name, _)| name).collect()
}

#[test]
#[ignore = "needs SeaweedFS"]
fn a_small_load_uploads_little_and_what_nothing_shares_is_removed() {
    let bucket = Bucket::new();
    let home = home_with_rows(&bucket, 200_000, "");
    let server = home.serve();
    let uploaded =
        || bucket.take_requests().iter().filter(|one| one.line.starts_with("PUT")).map(|one| one.bytes).sum::<usize>();
    let whole = uploaded();
    for id in 1..5 {
        assert_job!(push(&server, -id), "succeeded");
        let small = uploaded();
        assert!(small * 10 < whole, "{small} of {whole}");
    }
    assert_eq!(names(&bucket, "backups/"), ["backups/d-4.json", "backups/d-5.json"]);
    assert!(!home.ok(&["check"]).contains("warning"));
    assert!(!names(&bucket, "files/d-1/").is_empty());

    server.load("d", json!({}));
    server.load("d", json!({}));
    let files = names(&bucket, "files/");
    assert!(files.iter().all(|name| name.starts_with("files/d-6/") || name.starts_with("files/d-7/")), "{files:?}");
    assert_eq!(names(&bucket, "publications/").len(), 3);
}

#[test]
#[ignore = "needs SeaweedFS"]
fn a_new_machine_with_only_its_settings_gives_the_same_answers() {
    let bucket = Bucket::new();
    let first = home_with_rows(&bucket, 100, "");
    let server = first.serve();
    push(&server, 101);
    let expected = server.select("d", "id,twice");
    drop(server);
    assert_eq!(new_machine(&bucket, "").follow().select("d", "id,twice"), expected);

    let restored = new_machine(&bucket, "");
    assert!(restored.fails(&["status"]).contains("liveset restore"));
    assert!(restored.ok(&["restore"]).contains("d-2 is live with 101 rows"));
    assert_eq!(restored.serve().select("d", "id,twice"), expected);
    assert!(restored.ok(&["restore", "d-1"]).contains("d-1 is live with 100 rows"));
    assert!(restored.fails(&["restore", "d-9"]).contains("is not a backup"));
    assert!(first.fails(&["status"]).contains("taken over"));
}

#[test]
#[ignore = "needs SeaweedFS"]
fn an_index_and_its_backup_mend_each_other() {
    let bucket = Bucket::new();
    let home = home_with_rows(&bucket, 100, "");
    let server = home.serve();
    let (segment, size) = bucket.objects("files/").into_iter().find(|(name, _)| name.ends_with(".seg")).unwrap();
    let harms: [&dyn Fn(); 4] = [
        &|| bucket.put(&segment, &"x".repeat(size)),
        &|| bucket.delete(&segment),
        &|| bucket.put("backups/d-1.json", "{}"),
        &|| home.flip_a_bit(&format!("indexes/d-1/{}", segment.split_once('.').unwrap().1)),
    ];
    for harm in harms {
        harm();
        assert!(home.fails(&["check"]).contains("the server has mended it"));
        home.ok(&["check"]);
    }
    drop(server);
    std::fs::remove_dir_all(home.path("indexes/d-1")).unwrap();
    assert_eq!(home.serve().metric("d", "sum(qty)"), 100);
}

#[test]
#[ignore = "needs SeaweedFS"]
fn while_the_store_is_down_loads_fail_or_wait_and_queries_go_on() {
    let bucket = Bucket::new();
    let home = home_with_rows(&bucket, 3, "");
    let server = home.serve();
    bucket.set(Mood::Down);
    assert_job!(server.try_load("d", json!({})), "failed", "s3://liveset/");
    drop(server);
    let server = home.serve();
    assert_eq!((server.total("d"), server.get("/ready").status), (3, 200));
    assert_refused!(server.post("datasets/d/loads", json!({})), 503, "s3://liveset/");

    bucket.set(Mood::LosesAReply);
    let pushing = server.with("content-type", "application/json");
    let job = eventually("the start to finish", || {
        Some(pushing.post("datasets/d/rows?operation=upsert", json!([{"id": 4}]))).filter(|answer| answer.status == 202)
    })
    .ok();
    home.await_log("waits until the store answers");
    assert!(bucket.mood() == Mood::Down);
    assert_eq!((server.total("d"), &server.get(&format!("jobs/{}", job["id"])).ok()["state"]), (3, &json!("running")));
    bucket.set(Mood::Sound);
    assert_job!(server.wait(&job), "succeeded");
    assert_eq!(server.total("d"), 4);
}

#[test]
#[ignore = "needs SeaweedFS"]
fn a_crash_leaves_nothing_in_the_bucket_that_nothing_accounts_for() {
    let bucket = Bucket::new();
    let home = home_with_rows(&bucket, 3, "");
    home.ok(&["load", "d"]);
    for point in ["swap", "publishing", "published", "removing"] {
        home.kill_at(point, &["load", "d"]);
        assert_eq!(home.serve().total("d"), 3);
        assert!(!home.ok(&["check"]).contains("warning"));
        assert_eq!((names(&bucket, "backups/").len(), names(&bucket, "files/").len()), (2, 3), "{point}");
    }
}

#[test]
#[ignore = "needs SeaweedFS"]
fn a_store_that_ignores_conditional_writes_is_refused() {
    let bucket = Bucket::new();
    bucket.set(Mood::IgnoresConditions);
    let home = home_with_rows(&bucket, 3, "");
    assert!(home.fails(&["load", "d"]).contains("ignores conditional writes"));
    assert!(bucket.take_requests().iter().all(|one| !one.line.contains("publications/1.json")));
    assert_eq!(names(&bucket, "files/"), [""; 0]);
}

#[test]
#[ignore = "needs SeaweedFS"]
fn a_follower_only_reads_and_when_idle_only_lists() {
    let bucket = Bucket::new();
    drop(home_with_rows(&bucket, 3, "").serve());
    bucket.take_requests();
    let home = new_machine(&bucket, "[server]\nfollow_interval = '20ms'");
    let _follower = home.follow();
    assert!(bucket.take_requests().iter().all(|one| one.line.starts_with("GET")));
    let mut idle = Vec::new();
    eventually("ten looks", || {
        idle.extend(bucket.take_requests());
        (idle.len() >= 10).then_some(())
    });
    assert!(idle.iter().all(|one| one.line == idle[0].line && one.line.contains("list-type")));
}

#[test]
#[ignore = "needs SeaweedFS"]
fn a_home_that_moves_to_a_bucket_or_to_a_copy_of_one_leaves_the_former_alone() {
    let bucket = Bucket::new();
    let home = Home::with_file(&numbered(3, 1), "keep = 1").reaching(&bucket.url);
    home.ok(&["load", "d"]);
    home.stage_in(&bucket.staging(), "");
    home.ok(&["load", "d"]);
    home.ok(&["load", "d"]);
    let before = bucket.objects("");

    home.stage_in(&format!("s3://liveset/copy-of-{}", bucket.prefix), "");
    for _ in 0..3 {
        home.ok(&["load", "d"]);
    }
    home.ok(&["check"]);
    assert_eq!(bucket.objects(""), before);
}

#[test]
#[ignore = "needs SeaweedFS and OpenSearch"]
fn a_follower_shares_the_cluster_and_a_lost_index_comes_back_from_the_bucket() {
    let bucket = Bucket::new();
    let cluster = Cluster::new();
    let more = format!("[server]\nfollow_interval = '20ms'\n{}", cluster.settings(&cluster.api.url));
    let first = new_machine(&bucket, &more);
    let second = new_machine(&bucket, &more);
    first.write("d.csv", numbered(3, 1));
    first.dataset("d", "engine = 'big'\nkeep = 1\nkey = 'id'\nsource.file = 'd.csv'");
    let leader = first.serve();
    let follower = second.follow();
    for id in 4..7 {
        assert_job!(push(&leader, id), "succeeded");
        follower.catch_up_with(&leader);
        assert_eq!(follower.total("d"), id as u64);
    }
    drop(leader);
    for index in cluster.indexes("d-4*") {
        cluster.send("DELETE", &index, "").ok();
    }
    assert_refused!(follower.ask("d", json!({"filter": {"id": 1}})), 503, "d-4");
    second.ok(&["promote"]);
    second.run(&["check"]);
    assert_eq!(follower.select("d", "id"), json!([1, 2, 3, 4, 5, 6]));

    second.write("d.csv", numbered(9, 1));
    follower.load("d", json!({}));
    follower.load("d", json!({}));
    drop(follower);
    second.ok(&["status"]);
    assert_eq!(cluster.snapshots(), 2);
    assert_eq!(cluster.indexes("d-4*"), [""; 0]);
}
