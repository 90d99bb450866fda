//! What earlier versions stored still opens, and what they offered is still there.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use crate::harness::*;

fn fixtures() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures")
}

fn copy_of(fixture: PathBuf) -> Home {
    let home = Home::empty();
    copy_folder(&fixture, &home.path(""));
    home
}

/// A copy of each format's home. `tests/fixtures/write` adds one when the format changes; none is ever changed.
fn stored_homes(kind: &str) -> Vec<Home> {
    let homes: Vec<_> =
        glob::glob(fixtures().join(format!("{kind}-*")).to_str().unwrap()).unwrap().flatten().map(copy_of).collect();
    assert!(!homes.is_empty());
    homes
}

fn assert_same_answers(home: &Home, server: &Api) {
    for recorded in fs::read_to_string(home.path("answers.ndjson")).unwrap().lines().map(exact) {
        let answer = server.query(recorded["dataset"].as_str().unwrap(), recorded["query"].clone());
        for member in ["generation", "total", "rows", "facets", "metrics"] {
            assert_eq!(answer[member], recorded["answer"][member], "{}", recorded["query"]);
        }
    }
    // The search that format 1 recorded matches no row, so it would pass with a lost text index.
    assert_eq!(server.query("parts", json!({"search": "TETE boul", "language": "FR"}))["total"], 1);
    let last_runs = server.get("datasets/orders/last-runs").ok();
    for (member, recorded) in exact(&fs::read_to_string(home.path("last-runs.json")).unwrap()).as_object().unwrap() {
        assert_eq!(last_runs[member], *recorded);
    }
}

fn assert_goes_on(home: &Home) {
    assert!(!home.ok(&["check"]).contains("nothing accounts"));
    let server = home.serve();
    assert_same_answers(home, &server);
    assert_eq!(server.get("plans").ok()["plans"][0]["paused"], true);
    assert_job!(server.get("jobs/6?wait=true").ok(), "succeeded");
    assert_eq!(server.select("notes", "line"), json!(["queued", "upload"]));
    assert_job!(server.job("jobs/5/publish"), "succeeded");
    assert_eq!(changes(&server.load("orders", json!({}))), [0, 0, 139, 0]);
    assert_job!(server.job("datasets/orders/rollback"), "succeeded");
    assert!(!home.ok(&["check"]).contains("nothing accounts"));
}

#[test]
fn a_home_of_every_format_opens_and_goes_on() {
    stored_homes("format").iter().for_each(assert_goes_on);
}

#[test]
fn an_upgrade_outdates_nothing_and_an_edit_after_it_is_noticed() {
    let home = format_1();
    let server = home.serve();
    assert!(each(&server.get("datasets").ok()["datasets"], "outdated").as_array().unwrap().iter().all(Value::is_null));
    let definition = fs::read_to_string(home.path("config/datasets/orders.toml")).unwrap();
    home.write("config/datasets/orders.toml", definition.replace("above = 0", "above = 9"));
    server.reload();
    assert_eq!(server.get("datasets/orders").ok()["outdated"], "`source.params` changed");
}

fn format_1() -> Home {
    copy_of(fixtures().join("format-1"))
}

fn kill_at(home: &Home, point: &str, command: &str) {
    let output = home.command(BINARY).env("LIVESET_CRASH_AT", point).arg(command).output().unwrap();
    assert_eq!(output.status.code(), None, "{command} never reached {point}");
}

#[test]
fn the_migration_from_format_1_can_be_killed_at_each_step() {
    for point in ["migrating", "migrated", "publishing", "published", "committed"] {
        let (home, restored) = (format_1(), format_1());
        kill_at(&home, point, "status");
        assert_goes_on(&home);
        assert!(!home.path("staging/live.json").exists());
        kill_at(&restored, point, "status");
        assert_restores(&restored);
    }
    for point in ["publishing", "published", "committed"] {
        let home = format_1();
        fs::remove_dir_all(home.path("indexes")).unwrap();
        kill_at(&home, point, "restore");
        home.ok(&["restore"]);
        assert_same_answers(&home, &home.serve());
    }
}

#[test]
fn the_migration_goes_on_from_the_summary_if_the_catalog_is_behind_it() {
    let home = format_1();
    let back_to_job_3 = "
        DELETE FROM jobs WHERE id > 3; UPDATE sqlite_sequence SET seq = 3;
        DELETE FROM generations WHERE name IN ('orders-4', 'parts-4', 'orders-5');
        UPDATE generations SET status = 'live', record = json_set(record, '$.status', 'live') WHERE name LIKE '%-3'";
    rusqlite::Connection::open(home.path("indexes/catalog.sqlite")).unwrap().execute_batch(back_to_job_3).unwrap();
    let folders = home.folders("staging");
    assert_same_answers(&home, &home.serve());
    assert_eq!(home.folders("staging"), folders);
    assert!(home.path("indexes/orders-5").exists() && home.folders("indexes").contains(&".jobs".to_owned()));
}

fn assert_restores(home: &Home) {
    fs::remove_dir_all(home.path("indexes")).unwrap();
    home.ok(&["restore"]);
    let server = home.serve();
    assert_same_answers(home, &server);
    assert_eq!(changes(&server.incremental("orders")), [0, 1, 0, 0]);
    assert_eq!(changes(&server.load("orders", json!({}))), [0, 0, 139, 0]);
}

#[test]
fn a_backup_of_every_format_rebuilds_its_home() {
    stored_homes("format").iter().for_each(assert_restores);
}

#[test]
#[ignore = "needs OpenSearch"]
fn snapshots_of_every_format_rebuild_their_home() {
    for home in stored_homes("opensearch") {
        let cluster = cluster::Cluster::with_prefix("fixture-".into());
        let repository = tempfile::tempdir_in(cluster.repositories()).unwrap();
        let location = repository.path().to_str().unwrap();
        // The node runs as another user.
        let unpack = r#"tar -xf snapshots.tar.gz -C "$0" && chmod -R a+rwX "$0""#;
        assert!(home.command("sh").args(["-c", unpack, location]).status().unwrap().success());
        cluster.register_repository(location);
        assert_restores(&home);
    }
}

#[test]
fn a_publication_of_format_2_can_be_followed_and_taken_over() {
    let home = copy_of(fixtures().join("format-2"));
    fs::remove_dir_all(home.path("indexes")).unwrap();
    assert_follows(&home);
}

/// The home has only its settings and the sources, so the definitions too must come from the publication.
fn assert_follows(home: &Home) {
    for folder in ["datasets", "plans", "dashboards"] {
        fs::remove_dir_all(home.path(&format!("config/{folder}"))).unwrap();
    }
    let follower = home.follow();
    assert_same_answers(home, &follower);
    assert_eq!(follower.get("dashboards").ok()["dashboards"][0]["title"], "Debts");
    follower.post("promote", json!({})).ok();
    assert_eq!(changes(&follower.incremental("orders")), [0, 1, 0, 0]);
}

/// Puts the fixture's objects into a bucket of their own, which becomes its staging folder.
fn in_new_bucket(home: Home) -> Home {
    let (bucket, objects) = (bucket::Bucket::new(), home.path("objects"));
    for file in glob::glob(objects.join("**/*.*").to_str().unwrap()).unwrap().map(Result::unwrap) {
        bucket.upload(file.strip_prefix(&objects).unwrap().to_str().unwrap(), &file);
    }
    let settings = home.read("config/liveset.toml");
    home.write("config/liveset.toml", settings.replace("s3://liveset/fixture", &bucket.staging()));
    home.reaching(&bucket.url)
}

#[test]
#[ignore = "needs SeaweedFS"]
fn a_bucket_of_every_format_is_followed_and_rebuilds_its_home() {
    for home in stored_homes("bucket") {
        assert_follows(&in_new_bucket(home));
    }
    for home in stored_homes("bucket") {
        let home = in_new_bucket(home);
        fs::create_dir(home.path("indexes")).unwrap();
        assert_restores(&home);
    }
}

/// The members and the listed values of a schema, however deep.
fn list_schema(place: &str, schema: &Value, lines: &mut BTreeSet<String>) {
    for (name, member) in schema["properties"].as_object().into_iter().flatten() {
        lines.insert(format!("{place}.{name}"));
        list_schema(&format!("{place}.{name}"), member, lines);
    }
    lines.extend(schema["enum"].as_array().into_iter().flatten().map(|value| format!("{place} = {value}")));
    let parts = ["allOf", "anyOf", "oneOf"].into_iter().filter_map(|kind| schema[kind].as_array()).flatten();
    parts.chain(schema.get("items")).for_each(|part| list_schema(place, part, lines));
}

fn offered() -> BTreeSet<String> {
    let (home, mut lines) = (Home::new(), BTreeSet::new());
    let spec = home.serve().get("/openapi.json").ok();
    for (path, methods) in spec["paths"].as_object().unwrap() {
        for (method, operation) in methods.as_object().unwrap() {
            let route = format!("{} {path}", method.to_uppercase());
            let parameters = operation["parameters"].as_array().into_iter().flatten().filter(|one| one["in"] != "path");
            lines.extend(
                parameters.map(|one| format!("{route} {}", one["name"].as_str().unwrap())).chain([route.clone()]),
            );
        }
    }
    spec["components"]["schemas"]
        .as_object()
        .unwrap()
        .iter()
        .for_each(|(name, schema)| list_schema(name, schema, &mut lines));
    // Fish's completions have one line for each command and flag.
    for line in home.ok(&["completions", "fish"]).lines().filter(|line| line.starts_with("complete")) {
        let line = line.split(" -d ").next().unwrap();
        let after = |marker: &str| line.split(marker).nth(1).map(|rest| rest.split([' ', '"', ';']).next().unwrap());
        if let Some(command) = after("_using_subcommand ").filter(|command| *command != "help") {
            let flags =
                [after(" -l ").map(|long| format!(" --{long}")), after(" -s ").map(|short| format!(" -{short}"))];
            lines.extend(
                flags.into_iter().flatten().chain([String::new()]).map(|flag| format!("liveset {command}{flag}")),
            );
        }
    }
    lines
}

#[test]
fn no_route_member_command_or_flag_is_ever_removed() {
    let listed = fs::read_to_string(fixtures().join("interface.txt")).unwrap();
    let (listed, offered) = (listed.lines().map(str::to_owned).collect::<BTreeSet<_>>(), offered());
    let lines = |a: &BTreeSet<String>, b| a.difference(b).map(|line| format!("{line}\n")).collect::<String>();
    assert!(listed.is_subset(&offered), "programs rely on these:\n{}", lines(&listed, &offered));
    assert!(offered.is_subset(&listed), "add these to tests/fixtures/interface.txt:\n{}", lines(&offered, &listed));
}
