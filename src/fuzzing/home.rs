//! The home that fuzzed queries and cursors are put to.
//!
//! [`MIXED`] has rows that the reader is granted among rows that it is not, and [`GRANTED`] has only the former.

use std::sync::{Arc, LazyLock};

use serde_json::{Value as Json, json};
use tempfile::TempDir;

use crate::config::Config;
use crate::live::{Caller, Live};
use crate::load::Service;
use crate::model::query::{Filter, Query};
use crate::model::{Result, parse_json};

pub(super) const MIXED: &str = "d";
pub(super) const GRANTED: &str = "e";
pub(super) const GRANTED_ROWS: usize = 4;

/// A row is granted if it ends in `yes`.
const ROWS: &str = "i,n,f,s,t,d,l,g
0,7.00,3,a secret,2024-02-29T12:00:00Z,2024-02-29,a;c,no
1,-9999999999999999.99,1e300,é,0001-01-01T00:00:00Z,9999-12-31,a;b,yes
2,0.01,0.5,a b,2024-02-29T23:30:00Z,2024-02-29,b,yes
3,0.01,,é,,2000-01-01,c,no
4,,0.5,Ab,,,a,yes
5,-1.50,-2,,1999-12-31T23:59:59Z,,,no
9223372036854775807,0.01,-2,,9999-12-31T23:59:59Z,0001-01-01,,yes
";

struct Home {
    service: Arc<Service>,
    _folder: TempDir,
}

static HOME: LazyLock<Home> = LazyLock::new(|| {
    let folder = tempfile::tempdir().unwrap();
    let granted: Vec<&str> = ROWS.lines().filter(|line| !line.ends_with(",no")).collect();
    std::fs::create_dir_all(folder.path().join("config/datasets")).unwrap();
    for (dataset, rows) in [(MIXED, ROWS), (GRANTED, &granted.join("\n"))] {
        let attributes = "attributes = {f = 'float', l = {split = ';'}, g = 'string'}";
        let definition = format!("cache = false\nsource.file = '{dataset}.csv'\n{attributes}");
        std::fs::write(folder.path().join(format!("{dataset}.csv")), rows).unwrap();
        std::fs::write(folder.path().join(format!("config/datasets/{dataset}.toml")), definition).unwrap();
    }
    let service = Service::open(Config::read(folder.path()).unwrap(), crate::load::Process::Command).unwrap();
    service.scheduler.submit_first_loads().unwrap();
    service.scheduler.start();
    while !service.scheduler.active_jobs().is_empty() {
        std::thread::yield_now();
    }
    assert_eq!(service.live.snapshot().generations.len(), 2);
    Home { service, _folder: folder }
});

pub(super) fn live() -> &'static Live {
    &HOME.service.live
}

/// Asks as a reader who may see the granted rows of [`MIXED`], and all of [`GRANTED`].
pub(super) fn ask(dataset: &str, query: &Query) -> Result<Json> {
    let only_granted = Filter::from_iter([("g".to_owned(), json!("yes"))]);
    let grants = [(MIXED.to_owned(), only_granted), (GRANTED.to_owned(), Filter::new())];
    let reader = Caller::with_filters("reader", grants.into());
    let prepared = live().prepare(&live().snapshot(), dataset, query.clone(), &reader, &live().budget())?;
    let mut answer = Vec::new();
    live().answer_in_json(&prepared)?.write_to(&mut answer);
    Ok(serde_json::from_slice(&answer).expect("an answer is JSON"))
}

pub(super) fn query_of(json: &Json) -> Query {
    parse_json(json.to_string().as_bytes()).expect("the fuzz target wrote a query")
}

pub(super) fn rows_of(answer: &Json) -> &[Json] {
    answer["rows"].as_array().expect("an answer has rows")
}
