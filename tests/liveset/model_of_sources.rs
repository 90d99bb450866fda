//! Random histories of two sources, loaded by whole and partial identifiers while their SQL is edited, held against a map.

use std::collections::BTreeMap;

use crate::harness::*;

const SOURCES: [&str; 2] = ["eu", "us"];
const ORGS: [&str; 2] = ["A", "B"];

#[derive(Clone, Copy)]
struct Row {
    org: &'static str,
    year: usize,
    value: usize,
}

/// What a load names. `None` leaves that controller out.
#[derive(Clone, Copy, Debug)]
struct Scope {
    org: Option<&'static str>,
    year: Option<usize>,
}

const WHOLE: Scope = Scope { org: None, year: None };

fn covers(scopes: &[Scope], row: &Row) -> bool {
    scopes
        .iter()
        .any(|scope| scope.org.is_none_or(|org| org == row.org) && scope.year.is_none_or(|year| year == row.year))
}

/// One source's table, and what its SQL adds to each value.
#[derive(Default)]
struct Table {
    rows: BTreeMap<usize, Row>,
    added: usize,
}

#[derive(Clone, Copy)]
struct Stored {
    row: Row,
    /// What the SQL added when the row was read.
    added: usize,
    is_flagged: bool,
}

/// What a generation must hold of one source.
#[derive(Clone, Default)]
struct Loaded {
    rows: BTreeMap<usize, Stored>,
    /// What a load that names nothing refreshes.
    refreshed: Vec<Scope>,
}

impl Loaded {
    fn load(&mut self, table: &Table, kind: &str, named: Scope, detect: bool) {
        let replaces = matches!(kind, "full" | "sequential");
        let names_nothing = named.org.is_none() && named.year.is_none();
        let scopes = if names_nothing && !replaces { self.refreshed.clone() } else { vec![named] };
        if replaces || (kind == "incremental" && !names_nothing) {
            self.refreshed.push(named);
        }
        if kind != "deletes" {
            for (id, row) in table.rows.iter().filter(|(_, row)| covers(&scopes, row)) {
                self.rows.insert(*id, Stored { row: *row, added: table.added, is_flagged: false });
            }
        }
        if replaces || kind == "deletes" || (kind == "incremental" && detect) {
            for (id, stored) in self.rows.iter_mut().filter(|(_, stored)| covers(&scopes, &stored.row)) {
                stored.is_flagged |= !table.rows.get(id).is_some_and(|row| covers(&scopes, row));
            }
        }
    }
}

fn define(home: &Home, tables: &[Table; 2], mode: &str) {
    let mut text = format!(
        "key = 'id'\nkeep = 1000\nchecks.max_shrink = 1\nsequential.controller = ['org', 'year']\n\
         incremental = {{changed = 'at', overlap = 0}}\ndeletes.mode = '{mode}'\n"
    );
    for (name, table) in SOURCES.iter().zip(tables) {
        let sql = format!("SELECT id, org, year, value + {} AS value, at FROM {name}", table.added);
        text += &format!("[[sources]]\nname = '{name}'\nconnection = 'db'\nsql = '{sql}'\n");
    }
    home.dataset("d", &text);
}

fn change_rows(home: &Home, tables: &mut [Table; 2], step: usize, random: &mut Random) {
    for _ in 0..random.below(5) {
        let source = random.below(2);
        let id = random.below(15);
        let name = SOURCES[source];
        if random.below(4) == 0 {
            tables[source].rows.remove(&id);
            home.sql(&format!("DELETE FROM {name} WHERE id = {id}"));
            continue;
        }
        // New years keep coming.
        let row = Row { org: random.pick(&ORGS), year: 2020 + random.below(2 + step / 20), value: random.below(1_000) };
        tables[source].rows.insert(id, row);
        let Row { org, year, value } = row;
        home.sql(&format!(
            "REPLACE INTO {name} VALUES ({id}, '{org}', {year}, {value}, datetime('2020-01-01', '+{step} hours'))"
        ));
    }
}

#[test]
pub fn two_sources_equal_the_model_through_partial_loads_and_edits() {
    let steps = if cluster::is_chosen() { 25 } else { 120 };
    for (seed, mode) in [(5 << 20, "soft"), (6 << 20, "hard"), (7 << 20, "hard")] {
        follow_a_random_history(seed, mode, steps);
    }
}

fn follow_a_random_history(seed: u64, mode: &str, steps: usize) {
    let home = Home::new();
    let mut random = Random(seed);
    let mut tables: [Table; 2] = Default::default();
    let mut model: [Loaded; 2] = Default::default();
    for (source, name) in SOURCES.iter().enumerate() {
        home.sql(&format!("CREATE TABLE {name} (id INTEGER PRIMARY KEY, org TEXT, year INTEGER, value INTEGER, at DATETIME); INSERT INTO {name} VALUES (0, 'A', 2020, 0, '2020-01-01 00:00:00')"));
        tables[source].rows.insert(0, Row { org: "A", year: 2020, value: 0 });
        model[source].load(&tables[source], "full", WHOLE, false);
    }
    define(&home, &tables, mode);
    let mut server = home.serve();
    let mut live = json!("d-1");
    let mut kept = BTreeMap::new();
    for step in 1..=steps {
        kept.insert(live.to_string(), model.clone());
        change_rows(&home, &mut tables, step, &mut random);
        let org = Some(random.pick(&ORGS));
        let year = Some(2020 + random.below(3));
        let scope =
            random.pick(&[WHOLE, WHOLE, Scope { org, year: None }, Scope { org: None, year }, Scope { org, year }]);
        let chosen = random.pick(&[&SOURCES[..], &SOURCES[..1], &SOURCES[1..]]);
        let kinds =
            ["full", "sequential", "incremental", "incremental", "incremental", "incremental", "historical", "deletes"];
        let kind = random.pick(&[&kinds[..], &["reset", "edit", "edit", "fail", "rollback", "restart"]].concat());
        match kind {
            "edit" => {
                tables[random.below(2)].added = 1_000 * random.below(3);
                define(&home, &tables, mode);
                server.reload();
            }
            "fail" => {
                home.sql("ALTER TABLE us RENAME TO away");
                assert_job!(server.try_load("d", json!({})), "failed", "source `us`");
                home.sql("ALTER TABLE away RENAME TO us");
            }
            "restart" => {
                drop(server);
                server = home.serve();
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
                let reset = kind == "reset";
                let detect = random.below(2) == 0;
                let kind = if reset { "full" } else { kind };
                let mut identifier = json!({"org": scope.org, "year": scope.year});
                identifier.as_object_mut().unwrap().retain(|_, part| !part.is_null());
                let detects = (kind == "incremental").then_some(detect);
                server.load("d", json!({"type": kind, "sources": chosen, "identifiers": [identifier], "reset": reset, "detect": detects}));
                for source in (0..2).filter(|source| chosen.contains(&SOURCES[*source])) {
                    if reset {
                        model[source] = Loaded::default();
                    }
                    model[source].load(&tables[source], kind, scope, detect);
                    model[source].rows.retain(|_, stored| mode == "soft" || !stored.is_flagged);
                }
            }
        }
        let place = format!("seed {seed}, step {step}: {kind} of {chosen:?}, {scope:?}");
        let described = server.get("datasets/d").ok();
        live = described["generation"].clone();
        let mut expected = Vec::new();
        for (source, name) in SOURCES.iter().enumerate() {
            for (id, Stored { row, added, is_flagged }) in &model[source].rows {
                expected.push(json!([name, id, row.org, row.year, row.value + added, is_flagged]));
            }
            let has_old_rows =
                model[source].rows.values().any(|stored| !stored.is_flagged && stored.added != tables[source].added);
            let is_outdated =
                described["outdated"].as_str().is_some_and(|reason| reason.contains(&format!("`{name}`")));
            let is_renewed = kind == "full" && scope.org.is_none() && scope.year.is_none() && chosen.contains(name);
            if has_old_rows {
                assert!(is_outdated, "{place}: {}", described["outdated"]);
            } else if is_renewed {
                assert!(!is_outdated, "{place}: {}", described["outdated"]);
            }
        }
        let found = server.select_where("d", "_source,id,org,year,value,_deleted", json!({"deleted": "include"}));
        assert_eq!(found, json!(expected), "{place}");
    }
}
