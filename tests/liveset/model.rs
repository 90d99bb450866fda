//! Random histories of changes, loads, failures, rollbacks and restarts, held against a map.

use std::collections::BTreeMap;

use crate::harness::*;

const ORGS: [&str; 3] = ["A", "B", "C"];

#[derive(Clone, Copy)]
struct Row {
    org: &'static str,
    value: usize,
}

/// The source's rows, by their id.
type Source = BTreeMap<usize, Row>;

#[derive(Clone)]
struct Stored {
    row: Row,
    is_flagged: bool,
}

/// What a generation must hold.
#[derive(Clone, Default)]
struct Model {
    rows: BTreeMap<usize, Stored>,
    soft: bool,
}

impl Model {
    fn take(&mut self, source: &Source, orgs: &[&str]) {
        for (id, row) in source {
            if orgs.contains(&row.org) {
                self.rows.insert(*id, Stored { row: *row, is_flagged: false });
            }
        }
    }

    fn compare_keys(&mut self, source: &Source, orgs: &[&str]) {
        for (id, stored) in &mut self.rows {
            let was_read = source.get(id).is_some_and(|row| orgs.contains(&row.org));
            if orgs.contains(&stored.row.org) && !was_read {
                stored.is_flagged = true;
            }
        }
        self.rows.retain(|_, stored| self.soft || !stored.is_flagged);
    }
}

#[test]
pub fn the_dataset_equals_the_model_after_every_step() {
    let steps = if cluster::is_chosen() { 30 } else { 100 };
    for (seed, mode) in [(0, "soft"), (1 << 20, "hard"), (1 << 40, "soft")] {
        follow_a_random_history(seed, mode, steps, Home::serve);
    }
}

#[test]
#[cfg_attr(not(debug_assertions), ignore = "only a debug build lets tests set sizes")]
fn the_dataset_equals_the_model_over_tiny_segments() {
    // Segments of one row are many enough for a parallel scan. Those of four and six rows are compacted.
    for (seed, mode, segment_rows) in [(2 << 20, "soft", 1), (3 << 20, "hard", 4), (4 << 20, "soft", 6)] {
        follow_a_random_history(seed, mode, 50, |home| home.serve_with_tiny_sizes(segment_rows));
    }
}

fn follow_a_random_history(seed: u64, mode: &str, steps: usize, serve: impl Fn(&Home) -> Server) {
    let definition = format!(
        "keep = 1000\nchecks.max_shrink = 1\nsequential.controller = 'org'\nincremental = {{changed = 'at', overlap = 0}}\ndeletes.mode = '{mode}'"
    );
    let home = Home::with_table(
        "CREATE TABLE t (id INTEGER PRIMARY KEY, org TEXT, value INTEGER, at DATETIME); INSERT INTO t VALUES (0, 'A', 0, '2020-01-01 00:00:00')",
        &definition,
    );
    let mut server = serve(&home);
    let mut random = Random(seed);
    let mut source = Source::from([(0, Row { org: "A", value: 0 })]);
    let mut model = Model { soft: mode == "soft", ..Model::default() };
    model.take(&source, &ORGS);
    let mut live = json!("d-1");
    let mut kept = BTreeMap::new();
    for step in 1..=steps {
        kept.insert(live.to_string(), model.clone());
        for _ in 0..random.below(5) {
            let id = random.below(25);
            let row = Row { org: random.pick(&ORGS), value: random.below(1_000) };
            if random.below(4) == 0 {
                source.remove(&id);
                home.sql(&format!("DELETE FROM t WHERE id = {id}"));
            } else {
                source.insert(id, row);
                home.sql(&format!(
                    "REPLACE INTO t VALUES ({id}, '{}', {}, datetime('2020-01-01', '+{step} hours'))",
                    row.org, row.value
                ));
            }
        }
        let one = [random.pick(&ORGS)];
        let detect = random.below(2) == 0;
        let (identifiers, orgs) = if random.below(2) == 0 { (json!([]), &ORGS[..]) } else { (json!(one), &one[..]) };
        let kind = random.pick(&[
            "full",
            "sequential",
            "incremental",
            "incremental",
            "incremental",
            "historical",
            "deletes",
            "fail",
            "hold",
            "rollback",
            "restart",
        ]);
        match kind {
            "fail" => {
                home.sql("INSERT INTO t VALUES (99, 'C', 'broken', '2030-01-01 00:00:00')");
                assert_job!(
                    server.try_load("d", json!({"type": random.pick(&["full", "sequential", "incremental"])})),
                    "failed"
                );
                home.sql("DELETE FROM t WHERE id = 99");
            }
            "hold" => assert_job!(server.try_load("d", json!({"type": "incremental", "hold": true})), "held"),
            "restart" => {
                drop(server);
                server = serve(&home);
            }
            "rollback" => {
                let name = exact(&random.pick(&kept.keys().cloned().collect::<Vec<_>>()));
                if name != live {
                    assert_job!(
                        server.post("datasets/d/rollback?wait=true", json!({"generation": name})).ok(),
                        "succeeded"
                    );
                    model = kept[&name.to_string()].clone();
                }
            }
            _ => {
                server.load("d", json!({"type": kind, "identifiers": identifiers, "detect": (kind == "incremental").then_some(detect)}));
                if kind != "deletes" {
                    model.take(&source, orgs);
                }
                if kind != "historical" && (kind != "incremental" || detect) {
                    model.compare_keys(&source, orgs);
                }
            }
        }
        live = server.get("datasets/d").ok()["generation"].take();
        let expected: Value = model
            .rows
            .iter()
            .map(|(id, Stored { row, is_flagged })| json!([id, row.org, row.value, is_flagged]))
            .collect();
        assert_eq!(
            server.select_where("d", "id,org,value,_deleted", json!({"deleted": "include"})),
            expected,
            "seed {seed}, step {step}: {kind} of {orgs:?}"
        );
    }
}
