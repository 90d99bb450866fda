//! Damage, and restoring from the staging folder.

use std::fs;

use crate::dimensions::shop;
use crate::harness::*;

#[test]
fn a_damaged_or_missing_index_is_restored_at_the_start() {
    let home = Home::with_file(&numbered(500, 2), "");
    home.ok(&["load", "d"]);
    for (restores, file) in (1..).zip(["1-1.seg", "manifest.json", "alive.bin", ""]) {
        if file.is_empty() {
            fs::remove_dir_all(home.path("indexes/d-1")).unwrap()
        } else {
            home.flip_a_bit(&format!("indexes/d-1/{file}"))
        }
        assert!(home.fails(&["check"]).contains("FAILED indexes/d-1"));
        assert_eq!(home.serve().metric("d", "sum(qty)"), 1_000);
        assert_eq!(home.log().matches("restored").count(), restores);
    }
    home.flip_a_bit("staging/d-1/1-1.seg");
    drop(home.serve());
    home.ok(&["check"]);
}

#[test]
fn with_its_backup_damaged_too_only_that_dataset_is_down() {
    let home = Home::with_file(&numbered(500, 2), "");
    home.dataset("other", "source.file = 'd.csv'");
    drop(home.serve());
    for file in ["indexes/d-1/1-1.seg", "staging/d-1/1-1.seg"] {
        home.flip_a_bit(file);
    }
    let server = home.serve();
    assert_refused!(server.ask("d", json!({})), 503, "damaged");
    assert_eq!(server.total("other"), 500);
    server.load("d", json!({}));
    assert_eq!(server.total("d"), 500);
}

#[test]
fn a_lost_catalog_stops_the_start_and_restore_brings_back_what_was_last_live() {
    let home = shop("", "");
    let server = home.serve();
    home.sql("UPDATE customers SET city = 'B', changed = '2021-01-01 00:00:00'");
    server.load("customers", json!({}));
    server.push("orders", "upsert", json!([{"id": 9, "customer": 1}]));
    server.job("datasets/orders/rollback");
    let everything = |server: &Api| {
        (
            server.select_where("customers", "sk,city", json!({"versions": "all"})),
            server.select("orders", "id,sk"),
            server.last_run("orders", ""),
        )
    };
    let before = everything(&server);
    drop(server);
    let folders = home.folders("indexes");
    let elsewhere = Home::empty();
    fs::remove_file(home.path("indexes/catalog.sqlite-wal")).unwrap();
    home.write("indexes/catalog.sqlite", "not a database");
    assert!(home.fails(&["serve"]).contains("liveset restore"));
    fs::remove_file(home.path("indexes/catalog.sqlite")).unwrap();
    assert!(home.fails(&["status"]).contains("liveset restore"));
    assert_eq!(home.folders("indexes"), folders);
    for folder in ["config", "staging"] {
        copy_folder(&home.path(folder), &elsewhere.path(folder));
    }
    elsewhere.ok(&["restore"]);
    let server = elsewhere.serve();
    assert_eq!(everything(&server), before);
    assert_eq!(server.push("orders", "upsert", json!([{"id": 10, "customer": 10}]))["id"], 1_006);
    assert_eq!(server.select_where("orders", "sk", json!({"filter": {"id": 10}})), json!([6]));
    assert!(elsewhere.fails(&["restore"]).contains("another Liveset process"));
    drop(server);
    elsewhere.ok(&["restore", "orders-2"]);
    assert_eq!(elsewhere.serve().total("orders"), 4);
}

#[test]
fn folders_that_are_not_the_homes_own_are_never_removed() {
    let home = Home::with_file(&numbered(1, 1), "keep = 0");
    for file in ["indexes/d-2/mine.txt", "indexes/notes/mine.txt", "staging/d-77/mine.txt"] {
        home.write(file, "");
    }
    let server = home.serve();
    assert_job!(server.try_load("d", json!({})), "failed", "in the way");
    server.load("d", json!({}));
    assert_eq!(
        (home.folders("indexes"), home.folders("staging")),
        (["d-2", "d-3", "notes"].map(String::from).into(), vec!["d-77".to_owned()])
    );
}

#[test]
fn a_home_from_a_newer_version_is_refused_untouched() {
    let home = Home::with_file(&numbered(1, 1), "");
    home.ok(&["load", "d"]);
    rusqlite::Connection::open(home.path("indexes/catalog.sqlite"))
        .unwrap()
        .pragma_update(None, "user_version", 99)
        .unwrap();
    let before = fs::read(home.path("indexes/catalog.sqlite")).unwrap();
    assert!(["status", "restore"].iter().all(|command| home.fails(&[command]).contains("upgrade Liveset")));
    assert_eq!(fs::read(home.path("indexes/catalog.sqlite")).unwrap(), before);
}

#[test]
fn a_named_backup_neither_reuses_surrogate_keys_nor_orphans_facts() {
    let original = crate::dimensions::shop("", "");
    let other = crate::dimensions::shop("", "");
    for key in ["customers", "orders"] {
        original.ok(&["load", key]);
    }
    assert!(original.fails(&["restore", "customers-1"]).contains("without their row of customers"));
    other.ok(&["restore", original.path("staging/customers-2").to_str().unwrap()]);
    other.sql("INSERT INTO customers VALUES (9, 'New', 'A', NULL)");
    other.ok(&["load", "customers"]);
    assert_eq!(other.serve().select("customers", "id,sk"), json!([[1, 1], [2, 2], [8, 3], [9, 4]]));
}

#[test]
fn a_dataset_keeps_its_data_without_a_definition_until_it_is_dropped() {
    let home = Home::with_file(&numbered(2, 1), "");
    let _server = home.serve();
    assert!(home.fails(&["drop", "d"]).contains("still defined"));
    fs::remove_file(home.path("config/datasets/d.toml")).unwrap();
    assert!(home.ok(&["reload"]).contains("liveset drop d"));
    assert_eq!(home.folders("staging"), ["d-1"]);
    home.ok(&["drop", "d"]);
    assert!(home.folders("indexes").is_empty() && home.folders("staging").is_empty());
    home.ok(&["check"]);
}

#[test]
fn a_watched_file_is_loaded_again_after_a_failure_that_was_not_its_own() {
    let home = Home::with_file(&numbered(2, 1), "source.watch = true\nsource.settle = 0");
    home.write("staging", "a file");
    assert_job!(home.serve().first_job(), "failed", "backup");
    fs::remove_file(home.path("staging")).unwrap();
    let server = home.serve();
    eventually("the load", || (server.ask("d", json!({})).status == 200).then_some(()));
}

#[test]
fn a_home_stays_owned_when_its_lock_file_is_deleted() {
    let home = Home::with_file(&numbered(3, 1), "");
    let server = home.serve();
    std::fs::remove_file(home.path("indexes/.lock")).unwrap();
    let refusal = home.fails(&["restore"]);
    assert!(refusal.contains("another Liveset process owns"), "{refusal}");
    eventually("the address", || {
        std::fs::read_to_string(home.path("indexes/.lock")).ok().filter(|text| text.trim() == server.url)
    });
    home.write("d.csv", numbered(4, 1));
    home.ok(&["load", "d"]);
    assert_eq!(server.total("d"), 4);
}

#[test]
fn a_bad_file_at_a_start_stops_only_what_it_defines() {
    for (fault, words) in [("[checks]\nmax_shrnk = 1", "`max_shrink`"), ("[checks]\nmax_shrink = 7", "0 to 1")] {
        let home = shop("", "");
        home.write("config/plans/p.toml", "steps = [{dataset = 'customers'}, {dataset = 'orders'}]");
        home.write("config/dashboards/board.toml", "title = 'B'\ndataset = 'customers'\ntiles = []");
        drop(home.serve());
        let sound = home.read("config/datasets/customers.toml");
        home.write("config/datasets/customers.toml", format!("{sound}\n{fault}"));
        home.write("config/plans/typo.toml", "stepz = []");
        home.write("config/datasets/Copy of orders.toml", "");
        let server = home.serve();

        assert_eq!(server.select("orders", "customers.name")[0], "Acme");
        assert_eq!(each(&server.get("datasets").ok()["datasets"], "state"), json!(["misconfigured", "live"]));
        assert!(server.get("datasets/customers").ok()["error"]["message"].as_str().unwrap().contains(words));
        assert_refused!(server.ask("customers", json!({})), 503, "customers.toml", words);
        assert_refused!(server.post("plans/p/runs", json!({})), 503, words);
        assert_refused!(server.post("plans/typo/runs", json!({})), 503, "stepz");
        assert_job!(server.try_load("orders", json!({})), "failed", words);
        assert_refused!(server.post("config/reload", json!({})), 400);
        assert!(home.fails(&["drop", "customers"]).contains("still defined"));
        assert_eq!(home.fails(&["check"]).matches("FAILED config").count(), 3);
        assert!(home.log().contains("Copy of orders.toml"));

        home.write("config/datasets/customers.toml", sound);
        fs::remove_file(home.path("config/plans/typo.toml")).unwrap();
        fs::remove_file(home.path("config/datasets/Copy of orders.toml")).unwrap();
        server.reload();
        assert_eq!(server.total("customers"), 3);
        assert_job!(server.job("datasets/customers/rollback"), "failed", "without their row");
    }
}
