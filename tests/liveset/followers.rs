//! Followers and promotion, over a shared folder.

use crate::harness::tokens::AUTH;
use crate::harness::*;

const QUICK: &str = "[server]\nfollow_interval = '20ms'";

/// A staging folder, and homes that use it.
struct Nodes(Home);

impl Nodes {
    fn new() -> Self {
        Self(Home::empty())
    }

    fn configure(&self, home: &Home, more: &str) {
        home.stage_in(self.0.path("staging").to_str().unwrap(), more);
    }

    fn home(&self, more: &str) -> Home {
        let home = Home::empty();
        self.configure(&home, more);
        home
    }

    /// With a dataset `d` of three rows.
    fn leader(&self, definition: &str) -> Home {
        let home = self.home(QUICK);
        home.write("d.csv", numbered(3, 1));
        home.dataset("d", &format!("key = 'id'\nsource.file = 'd.csv'\n{definition}"));
        home
    }

    fn connection(&self) -> String {
        format!("{QUICK}\n[connections.db]\nurl = 'sqlite:{}'", self.0.path("db.sqlite").display())
    }
}

pub fn push(server: &Api, id: i64) -> Value {
    server.push("d", "upsert", json!([{"id": id, "qty": 1}]))
}

fn problem(server: &Api) -> String {
    eventually("a problem", || server.get("node").ok()["problem"].as_str().map(str::to_owned))
}

#[test]
fn a_follower_takes_rows_and_files_from_the_leader_and_changes_nothing() {
    let nodes = Nodes::new();
    let first = nodes.home(&nodes.connection());
    let second = nodes.home(QUICK);
    nodes.0.sql("CREATE TABLE t (id INTEGER, qty INTEGER); INSERT INTO t VALUES (1, 5), (2, 6)");
    first.table("d", "t", "");
    let leader = first.serve();
    let follower = second.follow();
    assert_eq!(follower.select("d", "qty"), json!([5, 6]));
    assert_eq!(follower.get("datasets/d").ok()["outdated"], Value::Null);
    assert_eq!(follower.get("/ready").status, 200);

    first.table("d", "t", "computed.twice = 'qty * 2'");
    leader.reload();
    push(&leader, 3);
    follower.catch_up_with(&leader);
    assert_eq!(follower.select("d", "twice"), json!([10, 12, 2]));
    assert!(follower.get("config/datasets/d").text().contains("twice"));
    assert_job!(leader.job("datasets/d/rollback"), "succeeded");
    follower.catch_up_with(&leader);
    assert_eq!(follower.total("d"), 2);
    follower.reload();
    assert_eq!(follower.total("d"), 2);

    let node = follower.get("node").ok();
    assert_eq!((&node["role"], &node["leader"]), (&json!("follower"), &json!(leader.url)));
    assert_eq!(leader.get("node").ok()["role"], "leader");
    assert!(follower.get("/metrics").text().contains("liveset_leader 0"));
    let description = follower.get("/openapi.json").ok();
    let mut unrefused = Vec::new();
    for (route, methods) in description["paths"].as_object().unwrap() {
        let path = route.replace("{key}", "d").replace("{kind}", "datasets").replace("{id}", "1");
        for method in
            methods.as_object().unwrap().keys().filter(|method| *method != "get" && !path.ends_with("promote"))
        {
            let answer = follower.send(&method.to_uppercase(), &path, "{}");
            if answer.status == 409 && answer.json()["error"]["code"] == "not_leader" {
                assert_refused!(answer, 409, &leader.url);
            } else {
                unrefused.push(path.replace("/api/v1/", ""));
            }
        }
    }
    unrefused.sort();
    assert_eq!(unrefused, ["/auth/logout", "config/reload", "datasets/d/query", "instantsearch", "query", "session"]);
    assert!(!second.path("config/datasets").exists());
}

#[test]
fn a_request_or_a_cursor_from_a_later_publication_is_never_answered_from_an_earlier() {
    let nodes = Nodes::new();
    let first = nodes.leader("keep = 2");
    let second = nodes.home("[server]\nfollow_interval = '300ms'");
    let leader = first.serve();
    let follower = second.follow();
    for id in 4..7 {
        push(&leader, id);
        let page = leader.ask("d", json!({"limit": 1}));
        let (asker, query) = match id % 2 {
            0 => (follower.with("liveset-after", &page.publication().to_string()), json!({})),
            _ => (follower.with("liveset-after", ""), json!({"cursor": page.ok()["cursor"]})),
        };
        let answer =
            eventually("an answer", || Some(asker.ask("d", query.clone())).filter(|answer| answer.status != 503));
        assert_eq!((answer.publication(), &answer.ok()["total"]), (page.publication(), &json!(id)));
    }
    for node in [&leader, &follower] {
        assert_refused!(node.with("liveset-after", "999").get("datasets"), 503, "needs 999");
        assert_refused!(node.with("liveset-after", "soon").get("datasets"), 400, "Liveset-After");
    }

    // The follower never serves the cursor's generation, which is only kept by the time that it looks.
    drop(follower);
    push(&leader, 7);
    let cursor = leader.query("d", json!({"limit": 5}))["cursor"].take();
    push(&leader, 8);
    let follower = second.follow();
    follower.catch_up_with(&leader);
    assert_eq!(follower.select_where("d", "id", json!({"cursor": cursor})), json!([6, 7]));
    eventually("old folders to go", || (second.folders("indexes") == first.folders("indexes")).then_some(()));
}

#[test]
fn a_follower_answers_and_restarts_with_no_leader_and_no_store() {
    let nodes = Nodes::new();
    let first = nodes.leader("");
    let second = nodes.home(QUICK);
    let leader = first.serve();
    copy_folder(&nodes.0.path("staging"), &nodes.0.path("earlier"));
    let follower = second.follow();
    push(&leader, 4);
    follower.catch_up_with(&leader);
    drop((leader, follower));

    std::fs::remove_dir_all(nodes.0.path("staging")).unwrap();
    let follower = second.follow();
    assert!(problem(&follower).contains("unmounted"));
    assert_refused!(follower.post("promote", json!({})), 503, "unmounted");
    assert_eq!((follower.total("d"), follower.get("/ready").status), (4, 200));
    drop(follower);

    std::fs::rename(nodes.0.path("earlier"), nodes.0.path("staging")).unwrap();
    let follower = second.follow();
    assert!(problem(&follower).contains("is behind"));
    assert_eq!(follower.total("d"), 4);
    drop(follower);
    assert!(second.fails(&["serve"]).contains("--follow"));
    assert!(second.fails(&["load", "d"]).contains("follower"));
    assert!(second.ok(&["status"]).contains("live"));
    assert!(second.ok(&["restore"]).contains("d-2 is live with 4 rows"));
    assert!(push(&second.serve(), 5)["id"].as_i64().unwrap() > 1_002);
}

#[test]
fn a_follower_that_meets_a_newer_format_keeps_what_it_has_and_says_so() {
    let nodes = Nodes::new();
    let first = nodes.leader("");
    let second = nodes.home(QUICK);
    drop(first.serve());
    let follower = second.follow();
    let checksum = xxhash_rust::xxh3::xxh3_64_with_seed(b"null", 98);
    nodes.0.write(
        "staging/publications/9.json",
        json!({"format": 99, "checksum": checksum, "contents": null}).to_string(),
    );
    assert!(problem(&follower).contains("has format 99"));
    assert_refused!(follower.post("promote", json!({})), 409, "upgrade Liveset");
    assert_eq!((follower.total("d"), follower.get("/ready").status), (3, 200));
}

#[test]
fn a_follower_takes_no_part_of_a_publication_that_it_cannot_have_whole() {
    let nodes = Nodes::new();
    let first = nodes.leader("");
    let second = nodes.home(QUICK);
    first.dataset("e", "key = 'id'\nsource.file = 'd.csv'");
    drop(first.serve());
    drop(second.follow());
    first.write("d.csv", numbered(3, 2));
    first.ok(&["load", "d"]);
    first.ok(&["load", "e"]);
    let segment = format!("staging/e-4/{}", segment_in(&nodes.0, "staging/e-4").unwrap());
    nodes.0.flip_a_bit(&segment);

    let follower = second.follow();
    assert!(problem(&follower).contains("e-4 could not be fetched"));
    assert_eq!([follower.metric("d", "sum(qty)"), follower.metric("e", "sum(qty)")], [3, 3]);
    let leader = first.serve();
    follower.catch_up_with(&leader);
    assert_eq!([follower.metric("d", "sum(qty)"), follower.metric("e", "sum(qty)")], [6, 6]);
    drop(follower);

    std::fs::write(second.path(&segment.replace("staging", "indexes")), "damaged").unwrap();
    assert_eq!(second.follow().metric("e", "sum(qty)"), 6);
}

fn segment_in(home: &Home, folder: &str) -> Option<String> {
    let mut names =
        std::fs::read_dir(home.path(folder)).unwrap().map(|entry| entry.unwrap().file_name().into_string().unwrap());
    names.find(|name| name.ends_with(".seg"))
}

#[test]
fn a_dataset_with_no_backup_is_refused_with_the_reason() {
    let nodes = Nodes::new();
    let first = nodes.leader("");
    let second = nodes.home(QUICK);
    first.dataset("e", "key = 'id'\nsource.file = 'd.csv'\nonline = false");
    let _leader = first.serve();
    let follower = second.follow();
    assert_refused!(follower.ask("e", json!({})), 503, "no backup");
    assert_eq!(follower.get("datasets/e").ok()["state"], "offline");
    assert_eq!((follower.total("d"), follower.get("/ready").status), (3, 200));
    assert!(second.ok(&["promote"]).contains("e has no backup"));
}

#[test]
fn promotion_keeps_rows_last_runs_and_keys_and_the_former_leader_follows() {
    let nodes = Nodes::new();
    let first = nodes.home(&nodes.connection());
    let second = nodes.home(&format!("{QUICK}\n{AUTH}"));
    nodes.0.sql(
        "CREATE TABLE t (id INTEGER, changed DATETIME); INSERT INTO t VALUES (1, '2020-01-01'), (2, '2020-01-02')",
    );
    first.table("d", "t", "incremental.changed = 'changed'\ndimension.surrogate_key = 'sk'");
    second.write("config/datasets/own.toml", "key = 'id'");
    let former = first.serve();
    let follower = second.follow();
    assert!(second.fails(&["promote"]).contains("[connections.db]"));
    assert_job!(former.push("d", "upsert", json!([{"id": 3}])), "succeeded");
    let keys = former.select("d", "id,sk");
    let last_runs = former.get("datasets/d/last-runs").ok();

    let events = former.agent.get(format!("{}/api/v1/events", former.url)).call().unwrap();
    former.signal("-STOP");
    nodes.configure(&second, &format!("{}\n{AUTH}", nodes.connection()));
    let said = second.ok(&["promote"]);
    assert!(said.contains("job history") && said.contains("own.toml"), "{said}");
    let leader = follower;
    assert_eq!((leader.select("d", "id,sk"), leader.get("datasets/d/last-runs").ok()), (keys, last_runs));
    assert_eq!(
        std::fs::read(second.path("config/datasets/d.toml")).unwrap(),
        std::fs::read(first.path("config/datasets/d.toml")).unwrap()
    );
    for id in 4..104 {
        assert!(leader.push("d", "upsert", json!([{"id": id}]))["id"].as_i64().unwrap() > 1_002);
    }
    assert_eq!(leader.metric("d", "distinct(sk)"), leader.total("d"));

    former.signal("-CONT");
    let late = former
        .with("content-type", "application/json")
        .post("datasets/d/rows?wait=true&operation=upsert", json!([{"id": 999}]));
    assert!(late.status == 409 || late.json()["state"] == "failed", "{}", late.text());
    eventually("it to notice", || (former.get("/ready").status == 503).then_some(()));
    assert_eq!(former.get("node").ok()["role"], "former_leader");
    assert_refused!(former.ask("d", json!({})), 503, &leader.url);
    events.into_body().read_to_string().expect("the stream ends");
    assert_refused!(former.post("promote", json!({})), 409, "--follow", &leader.url);
    drop(former);
    assert!(first.fails(&["serve"]).contains("--follow"));
    let follower = first.follow();
    follower.catch_up_with(&leader);
    assert_eq!((follower.total("d"), leader.total("d")), (103, 103));
    second.ok(&["check"]);
    drop(leader);
    assert_eq!(second.serve().get("node").ok()["role"], "leader");
}

#[test]
fn a_job_that_the_former_leader_had_accepted_never_runs_later() {
    let nodes = Nodes::new();
    let first = nodes.leader("");
    let second = nodes.home(QUICK);
    let former = first.serve();
    let leader = second.follow();
    first.pipe("d.csv");
    let job = former.post("datasets/d/loads", json!({})).ok();
    drop(former);
    std::fs::remove_file(first.path("d.csv")).unwrap();
    first.write("d.csv", numbered(3, 9));
    second.ok(&["promote"]);

    let again = first.follow();
    again.catch_up_with(&leader);
    first.ok(&["promote"]);
    assert_job!(again.wait(&job), "failed");
    assert_eq!(again.metric("d", "sum(qty)"), 3);
}

#[test]
fn a_follower_that_dies_in_a_fetch_or_a_promotion_goes_on() {
    for point in ["fetched", "promoting"] {
        let nodes = Nodes::new();
        let first = nodes.leader("");
        let second = nodes.home(QUICK);
        let leader = first.serve();
        drop(second.follow());
        push(&leader, 4);
        second.kill_at(point, &["promote"]);
        assert!(second.fails(&["serve"]).contains("--follow"));
        assert!(second.ok(&["promote"]).contains("No server runs there"));
        let promoted = second.serve();
        assert_job!(push(&promoted, 5), "succeeded");
        assert_eq!(promoted.total("d"), 5);
    }
}

#[test]
fn a_home_with_data_of_its_own_follows_nobody() {
    let nodes = Nodes::new();
    drop(nodes.leader("").serve());
    assert!(nodes.home("").fails(&["serve"]).contains("If another node leads there"));
    let other = Home::with_file(&numbered(1, 1), "online = false");
    drop(other.serve());
    nodes.configure(&other, "");
    assert!(other.fails(&["serve", "--follow"]).contains("a home of its own"));
    assert_eq!(other.serve().total("d"), 1);
}

#[test]
fn a_paused_plan_stays_paused_after_a_promotion() {
    let nodes = Nodes::new();
    let first = nodes.leader("");
    let second = nodes.home(QUICK);
    first.write("config/plans/p.toml", "schedule = '0 0 29 2 *'\nsteps = [{dataset = 'd'}]");
    let _leader = first.serve();
    let follower = second.follow();
    first.ok(&["run", "p", "--pause"]);
    second.ok(&["promote"]);
    assert_eq!(follower.get("plans").ok()["plans"][0]["paused"], true);
}

#[test]
fn a_pause_while_the_store_is_away_reaches_followers_when_it_is_back() {
    let nodes = Nodes::new();
    let first = nodes.leader("");
    let second = nodes.home(QUICK);
    first.write("config/plans/p.toml", "schedule = '0 0 29 2 *'\nsteps = [{dataset = 'd'}]");
    let leader = first.serve();
    let follower = second.follow();
    std::fs::rename(nodes.0.path("staging"), nodes.0.path("away")).unwrap();
    leader.post("plans/p/pause", json!({})).ok();
    std::fs::rename(nodes.0.path("away"), nodes.0.path("staging")).unwrap();
    eventually("the pause", || (follower.get("plans").ok()["plans"][0]["paused"] == true).then_some(()));
}

#[test]
fn a_follower_says_so_while_its_roles_are_not_the_leaders() {
    let nodes = Nodes::new();
    let with_role = |id: u32| format!("{QUICK}\n{AUTH}\nroles.r.datasets.d.filter = {{ id = {id} }}");
    let (first, second) = (nodes.leader(""), nodes.home(&with_role(1)));
    nodes.configure(&first, &with_role(1));
    let (_leader, follower) = (first.serve(), second.follow());
    assert_eq!(follower.get("node").ok()["problem"], Value::Null);

    nodes.configure(&first, &with_role(2));
    first.ok(&["reload"]);
    assert!(problem(&follower).contains("differ from the leader's"));
    assert_eq!(follower.total("d"), 3);

    nodes.configure(&second, &with_role(2));
    second.ok(&["reload"]);
    eventually("the same roles", || follower.get("node").ok()["problem"].is_null().then_some(()));
}

#[test]
fn a_leader_that_is_given_a_shared_folder_copies_its_backups_there() {
    let nodes = Nodes::new();
    let first = Home::with_file(&numbered(3, 1), "");
    let leader = first.serve();
    push(&leader, 4);
    nodes.configure(&first, "");
    leader.reload();
    let second = nodes.home(QUICK);
    let follower = second.follow();
    eventually("both backups", || follower.ask("d", json!({"generation": "d-1"})).status.eq(&200).then_some(()));
    assert_eq!(follower.total("d"), 4);
    assert_eq!(first.folders("staging"), ["d-1", "d-2"]);
}

#[test]
fn a_folder_that_a_leader_died_removing_does_not_hold_it_up_as_a_follower() {
    let nodes = Nodes::new();
    let first = nodes.leader("keep = 1");
    let second = nodes.home(QUICK);
    first.ok(&["load", "d"]);
    first.ok(&["load", "d"]);
    first.kill_at("removing", &["load", "d"]);
    for generation in ["d-1", "d-2"] {
        std::fs::remove_file(first.path(&format!("indexes/{generation}/alive.bin"))).unwrap();
    }
    std::fs::remove_dir_all(first.path("indexes/d-3")).unwrap();
    let leader = second.follow();
    second.ok(&["promote"]);

    let follower = first.follow();
    follower.catch_up_with(&leader);
    assert_eq!(follower.total("d"), 3);
    eventually("the retired folder to go", || (first.folders("indexes") == ["d-2", "d-3"]).then_some(()));
}
