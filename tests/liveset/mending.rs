//! Damage that is found and mended while the server runs.

use std::fs;

use crate::harness::*;

const QUICK_PASSES: &str = "[server]\ncheck_interval = 0\n";

fn state(server: &Api) -> Value {
    server.get("datasets/d").ok()["state"].take()
}

/// Overwrites the segment's columns in place, and leaves its footer.
fn wreck(home: &Home, segment: &str) {
    let length = fs::metadata(home.path(segment)).unwrap().len();
    for offset in 0..length / 2 {
        home.flip_bit_at(segment, offset, 0);
    }
}

#[test]
fn a_segment_that_a_query_finds_damaged_is_mended_with_no_restart() {
    let home = Home::with_file(&numbered(500, 2), "");
    home.ok(&["load", "d"]);
    let server = home.serve();
    wreck(&home, "indexes/d-1/1-1.seg");
    let query = json!({"limit": 0, "metrics": ["sum(id)"]});
    assert_refused!(server.ask("d", query.clone()), 503, "damaged");
    eventually("the mending", || (server.ask("d", query.clone()).status == 200).then_some(()));
    eventually("the state", || (state(&server) == "live").then_some(()));
    assert_eq!(server.metric("d", "sum(id)"), 125_250);
    home.ok(&["check"]);
}

#[test]
fn a_dataset_is_damaged_until_a_sound_copy_is_back() {
    let home = Home::with_file(&numbered(500, 2), "");
    home.ok(&["load", "d"]);
    home.settings(QUICK_PASSES);
    let server = home.serve();
    let sound = fs::read(home.path("staging/d-1/1-1.seg")).unwrap();
    server.signal("-STOP");
    wreck(&home, "staging/d-1/1-1.seg");
    wreck(&home, "indexes/d-1/1-1.seg");
    server.signal("-CONT");
    home.await_log("could not be restored");
    let described = server.get("datasets/d").ok();
    assert_eq!((&described["state"], &described["error"]["code"]), (&json!("damaged"), &json!("damaged")));
    assert_job!(server.push("d", "upsert", json!([{"id": 1, "qty": 9}])), "failed", "damaged");

    home.write("staging/d-1/1-1.seg", sound);
    eventually("the state", || (state(&server) == "live").then_some(()));
    assert_job!(server.job("jobs/2/resume"), "succeeded");
    assert_eq!(server.metric("d", "sum(qty)"), 1_007);
}

#[test]
fn a_damaged_backup_is_mended_before_later_backups_depend_on_it() {
    for finder in ["check", "the background pass", "the next command"] {
        let home = Home::with_file(&numbered(3_000, 1), "keep = 1");
        home.ok(&["load", "d"]);
        home.settings(if finder == "the background pass" { QUICK_PASSES } else { "" });
        let server = (finder != "the next command").then(|| home.serve());
        home.flip_a_bit("staging/d-1/1-1.seg");
        if finder == "the background pass" {
            home.await_log("made a damaged backup again");
        } else {
            assert!(home.fails(&["check"]).contains("FAILED staging/d-1"));
        }
        for id in 1..=3 {
            home.write("pushed.csv", format!("id,qty\n{id},2\n"));
            home.ok(&["load", "d", "--file", "pushed.csv", "--operation", "upsert"]);
        }
        drop(server);
        fs::remove_dir_all(home.path("indexes")).unwrap();
        home.ok(&["restore"]);
        assert_eq!(home.serve().metric("d", "sum(qty)"), 3_003, "{finder}");
    }
}

#[test]
fn an_index_and_its_backup_mend_each_other_file_by_file() {
    let home = Home::with_file(&numbered(3_000, 1), "");
    let server = home.serve();
    server.push("d", "upsert", json!([{"id": 1, "qty": 2}]));
    home.flip_a_bit("indexes/d-2/1-1.seg");
    home.flip_a_bit("staging/d-2/2-1.seg");
    fs::copy(home.path("indexes/d-1/manifest.json"), home.path("indexes/d-2/manifest.json")).unwrap();
    fs::remove_file(home.path("staging/d-1/generation.json")).unwrap();
    assert!(home.fails(&["check"]).contains("d: the server has mended it"));
    home.ok(&["check"]);
    drop(server);
    assert_eq!(home.serve().metric("d", "sum(qty)"), 3_001);
}

/// Turns each `decimal(2)` in the file into `decimal(3)`, which is one bit. Gives how many there were.
fn change_scale(home: &Home, file: &str) -> usize {
    let bytes = fs::read(home.path(file)).unwrap_or_default();
    let scale = b"decimal(2";
    let found: Vec<usize> = (0..bytes.len()).filter(|start| bytes[*start..].starts_with(scale)).collect();
    for start in &found {
        home.flip_bit_at(file, (start + scale.len() - 1) as u64, 0);
    }
    found.len()
}

#[test]
fn a_changed_record_is_found_and_mended_in_the_catalog_and_in_the_publication() {
    for (serving, in_catalog) in [(false, true), (true, true), (false, false), (true, false)] {
        let home = Home::with_file("id,amount\n1,10.25\n2,20.50\n", "");
        home.ok(&["load", "d"]);
        let server = serving.then(|| home.serve());
        let record = glob::glob(home.path("staging/publications/records/*.d.*").to_str().unwrap()).unwrap().next();
        let record = record.unwrap().unwrap();
        let file = if in_catalog { "indexes/catalog.sqlite" } else { record.to_str().unwrap() };
        assert!(change_scale(&home, file) > 0);
        let said = home.fails(&["check"]);
        assert!(said.contains(if in_catalog { "FAILED catalog" } else { "FAILED publication" }), "{said}");
        let server = server.unwrap_or_else(|| home.serve());
        assert_eq!(server.metric("d", "sum(amount)"), exact("30.75"));
        home.ok(&["check"]);
        assert_job!(server.first_job(), "succeeded");
        assert_job!(server.push("d", "upsert", json!([{"id": 3, "amount": 1}])), "succeeded");
        drop(server);
        assert_eq!(home.serve().metric("d", "sum(amount)"), exact("31.75"));
    }
}

#[test]
fn either_folder_is_filled_again_if_it_is_deleted_under_the_server() {
    for folder in ["indexes", "staging"] {
        let home = Home::with_file(&numbered(3, 1), "");
        home.settings(QUICK_PASSES);
        let server = home.serve();
        server.push("d", "upsert", json!([{"id": 4, "qty": 1}]));
        fs::rename(home.path(folder), home.path("gone")).unwrap();
        home.await_log(if folder == "indexes" { "the damaged catalog" } else { "a damaged publication" });
        eventually("the mending", || home.run(&["check"]).status.success().then_some(()));
        assert_job!(server.push("d", "upsert", json!([{"id": 5, "qty": 1}])), "succeeded");
        drop(server);
        assert_eq!(home.serve().total("d"), 5);
    }
}

#[test]
fn check_changes_nothing_that_is_stored() {
    let home = Home::with_file(&numbered(3, 1), "");
    drop(home.serve());
    home.flip_a_bit("staging/d-1/1-1.seg");
    let contents = || {
        let files = glob::glob(home.path("[is]*/**/*").to_str().unwrap()).unwrap().flatten();
        files.filter(|file| !file.ends_with(".lock")).map(|file| (fs::read(&file).ok(), file)).collect::<Vec<_>>()
    };
    let before = contents();
    home.fails(&["check"]);
    assert!(before.len() > 10 && contents() == before);
}

#[test]
fn a_generation_that_is_served_unverified_is_mended_before_a_query_meets_its_damage() {
    let home = Home::with_file(&numbered(2_000, 3), "");
    home.ok(&["load", "d"]);
    let segment = home.path("indexes/d-1/1-1.seg");
    let sound = std::fs::read(&segment).unwrap();
    // In the header, in a column, and in the footer.
    for offset in [2, 200, sound.len() as u64 - 20] {
        home.flip_bit_at("indexes/d-1/1-1.seg", offset, 0);
        let server = home.start(home.command_with("LIVESET_BYTES_VERIFIED_FIRST", "1"));
        eventually("the file to be mended", || (std::fs::read(&segment).unwrap() == sound).then_some(()));
        assert_eq!(server.metric("d", "sum(id)"), 2_001_000);
    }
}
