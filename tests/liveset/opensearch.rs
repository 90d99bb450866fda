//! What is particular to a cluster: its indexes, aliases and snapshots, and its failures.

use crate::dimensions::shop;
use crate::harness::cluster::{Proxy, on_opensearch};
use crate::harness::*;

fn clustered(rows: usize, more: &str) -> Home {
    on_opensearch(|| Home::with_file(&numbered(rows, 1), more))
}

fn behind_proxy(home: &Home, more: &str) -> Proxy {
    let proxy = Proxy::before(home.cluster(), None);
    home.write("config/liveset.toml", format!("{}{more}\n{ONLINE}", home.cluster().settings(&proxy.url)));
    proxy
}

fn await_indexes(home: &Home, expected: &[&str]) {
    eventually("the cleanup", || {
        (home.cluster().indexes("*") == expected && home.folders("indexes") == expected).then_some(())
    });
}

#[test]
#[ignore = "needs OpenSearch"]
fn indexes_are_read_only_the_alias_follows_and_old_ones_go_after_their_cursors() {
    let home = clustered(30, "keep = 1");
    home.settings("[server]\ncursor_lifetime = '1h'");
    let server = home.serve();
    let cluster = home.cluster();
    let cursor = server.query("d", json!({"limit": 29}))["cursor"].take();
    assert_eq!(cluster.send("PUT", "d-1/_doc/x", "{}").status, 403);
    home.write("d.csv", numbered(30, 2));
    for _ in 0..2 {
        server.load("d", json!({}));
    }
    assert_eq!(cluster.indexes("d"), ["d-3"]);
    assert_eq!(server.query("d", json!({"cursor": cursor}))["rows"], json!([{"id": 30, "qty": 1}]));
    assert_job!(server.job("datasets/d/rollback"), "succeeded");
    assert_eq!(cluster.indexes("d"), ["d-2"]);
    home.write("d.csv", numbered(30, 2) + "1,1\n");
    assert_job!(server.try_load("d", json!({})), "failed");
    drop(server);
    home.ok(&["status"]);
    await_indexes(&home, &["d-2", "d-3"]);
    assert_eq!(cluster.snapshots(), 2);
}

#[test]
#[ignore = "needs OpenSearch"]
fn an_index_that_another_made_is_never_touched() {
    let home = clustered(2, "");
    home.cluster().send("PUT", "d-1", "{}").ok();
    assert!(home.fails(&["load", "d"]).contains("did not make"));
    home.cluster().send("PUT", "d-1/_alias/unrelated", "{}").ok();
    home.ok(&["load", "d"]);
    assert_eq!(home.cluster().indexes("*"), ["d-1", "d-2"]);
}

#[test]
#[ignore = "needs OpenSearch"]
fn a_dimension_moves_there_and_back_with_its_history() {
    let home = on_opensearch(|| shop("engine = 'embedded'\ndeletes.mode = 'soft'", ""));
    let server = home.serve();
    home.sql("UPDATE customers SET city = 'B', changed = '2021-01-01 00:00:00' WHERE id = 1; DELETE FROM customers WHERE id = 2");
    server.load("customers", json!({}));
    let state = || {
        let all = json!({"versions": "all", "deleted": "include"});
        [
            server.select_where("customers", "sk,city,_valid_to,_deleted,_placeholder,_job", all),
            server.select("orders", "customers.city"),
        ]
    };
    let before = state();
    let path = home.path("config/datasets/customers.toml");
    let definition = std::fs::read_to_string(&path).unwrap();
    for (engine, load) in [("big", "full"), ("embedded", "incremental"), ("big", "incremental"), ("embedded", "full")] {
        std::fs::write(&path, definition.replace("embedded", engine)).unwrap();
        server.reload();
        server.load("customers", json!({"type": load}));
        assert_eq!((server.get("datasets/customers").ok()["engine"].take(), state()), (json!(engine), before.clone()));
        assert_eq!(home.cluster().indexes("customers").len(), usize::from(engine == "big"));
    }
}

#[test]
#[ignore = "needs OpenSearch"]
fn a_lost_index_comes_back_from_a_snapshot_and_the_small_loads_since() {
    let home = clustered(5, "keep = 1");
    let server = home.serve();
    let cluster = home.cluster();
    for id in 10..14 {
        assert_job!(server.push("d", "upsert", json!([{"id": id, "qty": id}])), "succeeded");
    }
    server.push("d", "delete", json!([{"id": 1}, {"id": 10}]));
    assert_eq!((cluster.snapshots(), server.metric("d", "sum(qty)")), (1, json!(40)));
    drop(server);
    cluster.send("DELETE", "*", "").ok();
    assert!(home.fails(&["check"]).contains("no index"));
    assert_eq!(home.serve().metric("d", "sum(qty)"), 40);
    cluster.send("DELETE", "*", "").ok();
    std::fs::remove_dir_all(home.path("indexes")).unwrap();
    home.ok(&["restore"]);
    home.ok(&["check"]);
    let server = home.serve();
    assert_job!(server.push("d", "upsert", json!([{"id": 11, "qty": 1}])), "succeeded");
    assert_eq!((cluster.indexes("d"), server.metric("d", "sum(qty)")), (vec!["d-1007".to_owned()], json!(30)));
}

#[test]
#[ignore = "needs OpenSearch"]
fn a_crash_at_any_step_leaves_no_index_or_snapshot_behind() {
    for point in ["check", "swap", "committed", "removing"] {
        let home = clustered(2, "keep = 0");
        home.ok(&["load", "d"]);
        home.write("d.csv", numbered(3, 1));
        home.kill_at(point, &["load", "d"]);
        assert_eq!(home.serve().total("d"), 3, "{point}");
        home.ok(&["status"]);
        await_indexes(&home, &["d-2"]);
        assert_eq!((home.cluster().indexes("d"), home.cluster().snapshots()), (vec!["d-2".to_owned()], 0), "{point}");
    }
}

#[test]
#[ignore = "needs OpenSearch"]
fn a_cluster_that_is_down_fails_only_its_own_datasets_and_loses_nothing() {
    let home = clustered(2, "cache = false");
    home.dataset("near", "engine = 'embedded'\nsource.file = 'd.csv'");
    let proxy = behind_proxy(&home, "username = 'liveset'\npassword = 's3cret'");
    drop(home.serve());
    proxy.behave(|_, _, _| None);
    let server = home.serve();
    assert_refused!(server.ask("d", json!({})), 503, "engine big cannot be reached");
    assert_job!(server.try_load("d", json!({})), "failed", "cannot be reached");
    assert_eq!((server.total("near"), server.get("datasets").status), (2, 200));
    proxy.behave(|head, body, pass| {
        Some(if head.contains("Basic bGl2ZXNldDpzM2NyZXQ=") { pass(body) } else { (401, json!({})) })
    });
    assert_eq!(server.total("d"), 2);
    proxy.behave(|_, _, _| Some((401, json!({}))));
    assert_refused!(server.ask("d", json!({})), 503, "username and password");
    assert!(!home.log().contains("s3cret"));
}

#[test]
#[ignore = "needs OpenSearch"]
fn a_busy_cluster_is_asked_again_and_a_partial_answer_or_a_refused_row_is_an_error() {
    let home = clustered(4, "cache = false");
    let proxy = behind_proxy(&home, "");
    let mut requests = 0;
    // Turns away every other request, and of each bulk request all rows but the first.
    proxy.behave(move |head, body, pass| {
        requests += 1;
        if requests % 2 == 1 {
            return Some((429, json!({})));
        }
        let Some((end, _)) = body.match_indices('\n').nth(1).filter(|_| head.contains("_bulk")) else {
            return Some(pass(body));
        };
        let (status, mut answer) = pass(&body[..=end]);
        answer["items"]
            .as_array_mut()
            .unwrap()
            .resize(body.lines().count() / 2, json!({"index": {"status": 429, "error": {}}}));
        Some((status, answer))
    });
    let server = home.serve();
    assert_eq!(server.total("d"), 4);
    for (item, cause) in [
        (json!({"status": 400, "error": {"reason": "a bad row"}}), "a bad row"),
        (json!({"status": 201}), "should have 4"),
    ] {
        proxy.behave(move |head, body, pass| {
            Some(if head.contains("_bulk") {
                (200, json!({"items": vec![json!({"index": item}); 4]}))
            } else {
                pass(body)
            })
        });
        assert_job!(server.try_load("d", json!({})), "failed", cause);
    }
    proxy.behave(|_, body, pass| {
        let (status, mut answer) = pass(body);
        answer["_shards"]["failed"] = json!(1);
        Some((status, answer))
    });
    assert_refused!(server.ask("d", json!({})), 503, "only some of its shards");
    proxy.pass_all();
    await_indexes(&home, &["d-1"]);
}

#[test]
#[ignore = "needs OpenSearch"]
fn what_cannot_be_exact_is_refused_by_name() {
    let long = format!("{} needle", "é".repeat(20_000));
    let home = on_opensearch(|| Home::with_file(&format!("id,note\n1,{long}\n2,short\n"), ""));
    let server = home.serve();
    assert_eq!(server.select_where("d", "note", json!({"search": "needle"})), json!([long]));
    assert_eq!(server.select_where("d", "id", json!({"filter": {"note": {"ne": "short"}}})), json!([1]));
    for query in [json!({"filter": {"note": long}}), json!({"facets": ["note"]}), json!({"sort": ["note"]})] {
        assert_refused!(server.ask("d", query), 400, "`note`", "32766 bytes");
    }
}

#[test]
fn a_wrong_engine_is_named_in_the_config_error() {
    let home = Home::with_file("id\n1\n", "engine = 'bigg'");
    for (settings, words) in [
        ("url = 'http://127.0.0.1:1'", "did you mean `big`"),
        ("url = '127.0.0.1:1'", "`url` must be"),
        ("url = 'http://a:b@127.0.0.1:1'", "keep them out of `url`"),
        ("url = 'http://127.0.0.1:1'\nprefix = 'a/*'", "`prefix`"),
    ] {
        home.settings(&format!("[engines.big]\n{settings}"));
        assert!(home.fails(&["status"]).contains(words), "{}", home.fails(&["status"]));
    }
}

#[test]
#[ignore = "needs OpenSearch"]
fn a_copy_of_a_home_removes_nothing_of_the_original() {
    let home = clustered(2, "keep = 0");
    home.ok(&["load", "d"]);
    let copy = home.copy();
    let settings = home.read("config/liveset.toml");
    let prefix = &home.cluster().prefix;
    copy.write(
        "config/liveset.toml",
        settings.replace(&format!("prefix = '{prefix}"), &format!("prefix = '{prefix}copy-")),
    );
    copy.ok(&["load", "d"]);
    assert_eq!(home.cluster().indexes("*"), ["copy-d-2", "d-1"]);
    for _ in 0..2 {
        home.ok(&["load", "d"]);
    }
    copy.write("config/liveset.toml", settings);
    assert!(copy.fails(&["load", "d"]).contains("did not make"));
    assert_eq!(home.cluster().indexes("d-*"), ["d-3"]);
}

#[test]
#[ignore = "needs OpenSearch"]
fn over_tls_the_password_goes_only_to_a_cluster_whose_certificate_is_trusted() {
    let home = clustered(3, "");
    tls::write_certificates(&home.path(""));
    let proxy = Proxy::before(home.cluster(), Some(tls::server_config(&home.path(""))));
    let configure = |url: &str, trust: &str| {
        let engine = home.cluster().settings(url);
        home.write("config/liveset.toml", format!("{engine}username = 'u'\npassword = 'p'\n{trust}\n{ONLINE}"));
    };
    let (heard, heads) = std::sync::mpsc::channel();
    proxy.behave(move |head, body, pass| heard.send(head.to_owned()).ok().map(|()| pass(body)));
    let by_address = proxy.url.replace("localhost", "127.0.0.1");
    for (url, trust) in [(&proxy.url, ""), (&proxy.url, "ca_file = 'other.pem'"), (&by_address, "ca_file = 'ca.pem'")] {
        configure(url, trust);
        let refusal = home.fails(&["load", "d"]);
        assert!(refusal.contains("certificate"), "{refusal}");
    }
    assert_eq!(heads.try_iter().count(), 0);
    configure(&proxy.url, "ca_file = 'ca.pem'");
    home.ok(&["load", "d"]);
    assert_eq!(home.serve().total("d"), 3);
    assert!(heads.try_iter().all(|head| head.contains("authorization: Basic dTpw")));
}

#[test]
#[ignore = "needs OpenSearch"]
fn an_index_that_is_lost_under_the_server_comes_back_and_never_answers_half_restored() {
    let home = clustered(5, "cache = false");
    let server = home.serve();
    for id in 10..14 {
        assert_job!(server.push("d", "upsert", json!([{"id": id, "qty": id}])), "succeeded");
    }
    home.cluster().send("DELETE", "d-5", "").ok();
    let query = json!({"limit": 0, "metrics": ["sum(qty)"]});
    assert_refused!(server.ask("d", query.clone()), 503, "missing");
    let answer = eventually("the restore", || Some(server.ask("d", query.clone())).filter(|one| one.status != 503));
    assert_eq!(answer.ok()["metrics"]["sum(qty)"], 51);
    eventually("the state", || (server.get("datasets/d").ok()["state"] == "live").then_some(()));
}

#[test]
#[ignore = "needs OpenSearch"]
fn a_cluster_that_blocks_writes_gives_its_own_reason() {
    let home = clustered(4, "");
    let proxy = behind_proxy(&home, "");
    let server = home.serve();
    let blocked = json!({"type": "index_create_block_exception", "reason": "blocked by: [FORBIDDEN/10/cluster create-index blocked (api)];"});
    for (cause, words) in [(blocked, "create-index blocked"), (json!({"type": "security_exception"}), "password")] {
        proxy.behave(move |head, body, pass| {
            Some(if head.starts_with("PUT") { (403, json!({"error": cause})) } else { pass(body) })
        });
        assert_job!(server.try_load("d", json!({})), "failed", words);
    }
    proxy.pass_all();
}
