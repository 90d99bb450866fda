//! Random queries on random data, held against SQLite's answers.

use rusqlite::types::ValueRef;

use crate::harness::*;

/// Each attribute and the values to draw from. `money` has cents in SQLite.
fn values(attribute: &str, random: &mut Random) -> Value {
    match attribute {
        "small" => json!(random.below(6) as i64 - 2),
        "medium" => json!(random.below(400) as i64 * 7 - 900),
        "wide" => json!((random.below(50) as i64 - 25) * 1_000_000_007 + random.below(3) as i64),
        "money" => json!(random.below(200_000) as i64 - 50_000),
        "word" => json!(random.pick(&["a", "A", "ab", "b", "é", "zz top", "a%", ""])),
        "code" => json!(format!("c{}", random.below(700))),
        _ => json!(format!("20{:02}-{:02}-{:02}", 22 + random.below(3), 1 + random.below(12), 1 + random.below(28))),
    }
}

const ATTRIBUTES: [&str; 7] = ["small", "medium", "wide", "money", "word", "code", "day"];

fn for_liveset(attribute: &str, value: Value) -> Value {
    match value.as_i64().filter(|_| attribute.contains("money")) {
        Some(cents) => {
            exact(&format!("{}{}.{:02}", if cents < 0 { "-" } else { "" }, cents.abs() / 100, cents.abs() % 100))
        }
        None => value,
    }
}

fn literal(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), |text| format!("'{text}'"))
}

fn filter(random: &mut Random, depth: usize) -> (Value, String) {
    let attribute = random.pick(&ATTRIBUTES);
    let drawn: Vec<Value> = (0..1 + random.below(6)).map(|_| values(attribute, random)).collect();
    let ours: Vec<Value> = drawn.iter().map(|value| for_liveset(attribute, value.clone())).collect();
    let first = literal(&drawn[0]);
    let last = literal(&drawn[drawn.len() - 1]);
    let list = drawn.iter().map(literal).collect::<Vec<_>>().join(",");
    let (test, sql) = match random.below(if depth < 3 { 12 } else { 8 }) {
        0 => (Value::Null, "IS NULL".to_owned()),
        1 => (json!({"ne": null}), "IS NOT NULL".to_owned()),
        2 => (json!(ours), format!("IN ({list})")),
        3 => (json!({"not_in": ours}), format!("NOT IN ({list})")),
        4 => (json!({"gte": ours[0], "lte": ours[ours.len() - 1]}), format!("BETWEEN {first} AND {last}")),
        5 if ["word", "code"].contains(&attribute) => {
            let pattern = random.pick(&["a%", "%1_", "c_5%", "_"]);
            (json!({"like": pattern}), format!("LIKE '{pattern}'"))
        }
        5..=7 => {
            let (operator, sign) =
                random.pick(&[("eq", "="), ("ne", "<>"), ("gt", ">"), ("gte", ">="), ("lt", "<"), ("lte", "<=")]);
            (json!({operator: ours[0]}), format!("{sign} {first}"))
        }
        8 => {
            let (ours, sql) = filter(random, depth + 1);
            return (json!({"$not": ours}), format!("NOT {sql}"));
        }
        choice => {
            let (a, a_sql) = filter(random, depth + 1);
            let (b, b_sql) = filter(random, depth + 1);
            let word = if choice == 9 { "and" } else { "or" };
            return (json!({format!("${word}"): [a, b]}), format!("({a_sql} {word} {b_sql})"));
        }
    };
    (json!({attribute: test}), format!("coalesce({attribute} {sql}, 0)"))
}

fn metric(random: &mut Random, name: &str) -> (Value, String) {
    let number = random.pick(&ATTRIBUTES[..4]);
    let any = random.pick(&ATTRIBUTES);
    let (function, attribute) =
        random.pick(&[("sum", number), ("sum", number), ("count", any), ("min", any), ("max", any), ("distinct", any)]);
    let (ours, condition) = if random.below(3) == 0 { filter(random, 2) } else { (json!({}), "1".to_owned()) };
    let name = format!("{name}{}", if ["count", "distinct"].contains(&function) { "" } else { attribute });
    let call = if function == "distinct" {
        format!("count(DISTINCT {attribute})")
    } else {
        format!("{function}({attribute})")
    };
    let filter = (condition != "1").then_some(ours);
    (
        json!({"fn": function, "attribute": attribute, "as": name, "filter": filter}),
        format!("{call} FILTER (WHERE {condition}) AS {name}"),
    )
}

fn rows(oracle: &rusqlite::Connection, sql: &str) -> Value {
    let mut statement = oracle.prepare(sql).unwrap();
    let names: Vec<String> = statement.column_names().map(str::to_owned).collect();
    let cell = |value: ValueRef| match value {
        ValueRef::Integer(number) => json!(number),
        ValueRef::Text(text) => json!(std::str::from_utf8(text).unwrap()),
        _ => Value::Null,
    };
    let object = |row: &rusqlite::Row| {
        Ok(Value::Object(
            names
                .iter()
                .enumerate()
                .map(|(at, name)| (name.clone(), for_liveset(name, cell(row.get_ref_unwrap(at)))))
                .collect(),
        ))
    };
    statement.query_map([], object).unwrap().map(Result::unwrap).collect()
}

/// Pushes of falling size leave several segments, each with rows that later ones replaced or deleted.
fn fill(server: &Api, oracle: &rusqlite::Connection, random: &mut Random, sizes: &[usize]) {
    oracle
        .execute_batch(&format!(
            "PRAGMA case_sensitive_like = 1; CREATE TABLE t (id INTEGER PRIMARY KEY, {})",
            ATTRIBUTES.join(", ")
        ))
        .unwrap();
    for (round, size) in sizes.iter().enumerate() {
        let mut pushed = Vec::new();
        for id in (0..*size).map(|row| row * (1 + 3 * round)) {
            // In one round, a column is null throughout.
            let drawn = ATTRIBUTES.map(|name| {
                if random.below(8) == 0 || (round, name) == (1, "medium") { Value::Null } else { values(name, random) }
            });
            oracle
                .execute_batch(&format!(
                    "REPLACE INTO t VALUES ({id}, {})",
                    drawn.iter().map(literal).collect::<Vec<_>>().join(",")
                ))
                .unwrap();
            let members =
                ATTRIBUTES.iter().zip(drawn).map(|(name, value)| (name.to_string(), for_liveset(name, value)));
            pushed.push(Value::Object(members.chain([("id".to_owned(), json!(id))]).collect()));
        }
        assert_job!(server.push("d", "upsert", pushed.into()), "succeeded");
    }
    oracle.execute_batch("DELETE FROM t WHERE id % 41 = 0 AND id < 4100").unwrap();
    assert_job!(server.push("d", "delete", (0..100).map(|id| json!({"id": id * 41})).collect()), "succeeded");
}

#[test]
pub fn random_queries_agree_with_sqlite() {
    // A query takes a cluster about half a second.
    let queries = if cluster::is_chosen() { 60 } else { 150 };
    for (seed, sizes) in [(1, &[9_000, 2_600, 1_100, 40][..]), (1 << 32, &[300])] {
        let home = Home::new();
        let mut random = Random(seed);
        let oracle = rusqlite::Connection::open_in_memory().unwrap();
        home.dataset("d", "key = 'id'");
        let server = home.serve();
        fill(&server, &oracle, &mut random, sizes);
        assert!(cluster::is_chosen() || server.get("datasets/d").ok()["segments"] == sizes.len().min(3));
        for _ in 0..queries {
            compare(&server, &oracle, &mut random);
        }
    }
}

#[test]
#[cfg_attr(not(debug_assertions), ignore = "only a debug build lets tests set sizes")]
fn random_queries_agree_with_sqlite_over_tiny_segments() {
    // The first push fills 20 or 50 segments, which two or four threads scan. The second push replaces a quarter of
    // the rows of most of them, and later ones more, so they are compacted.
    for (seed, segment_rows, sizes) in [(2 << 32, 70, [1_400, 250, 90, 9]), (3 << 32, 8, [400, 90, 30, 3])] {
        let home = Home::new();
        home.dataset("d", "key = 'id'");
        let server = home.serve_with_tiny_sizes(segment_rows);
        let oracle = rusqlite::Connection::open_in_memory().unwrap();
        let mut random = Random(seed);
        fill(&server, &oracle, &mut random, &sizes);

        let dataset = server.get("datasets/d").ok();
        assert!(dataset["segments"].as_u64().unwrap() >= 16, "too few segments for a parallel scan: {dataset}");
        let folder = home.path("indexes").join(dataset["generation"].as_str().unwrap());
        assert!(!folder.join("1-1.seg").exists(), "the first push's first segment was not compacted");
        let last = format!("1-{}.seg", sizes[0] / segment_rows);
        assert!(folder.join(last).exists(), "the first push's last segment, which is hardly changed, was not kept");
        for _ in 0..60 {
            compare(&server, &oracle, &mut random);
        }
        // The queries have used every column of every segment, which is several times as much.
        let cached = server.gauge("liveset_column_cache_bytes");
        assert!(cached <= TINY_CACHE_BYTES, "the cache holds {cached} bytes");
    }
}

fn compare(server: &Api, oracle: &rusqlite::Connection, random: &mut Random) {
    let (filter, condition) = if random.below(8) == 0 { (json!({}), "1".to_owned()) } else { filter(random, 0) };
    let facet = random.pick(&ATTRIBUTES);
    let limit = 1 + random.below(30);
    let offset = random.below(3) * 5;
    let sort: Vec<(&str, bool)> =
        (0..random.below(3)).map(|_| (random.pick(&ATTRIBUTES), random.below(2) == 0)).collect();
    let (metrics, calls): (Vec<Value>, Vec<String>) =
        ["a", "b", "c"].map(|name| metric(random, name)).into_iter().unzip();
    let first = random.pick(&ATTRIBUTES);
    let by = random.pick(&[
        ("month(day)", "strftime('%Y-%m-01', day)"),
        ("week(day)", "date(day, '-6 days', 'weekday 1')"),
        ("bucket(medium, 100)", "medium - (medium % 100 + 100) % 100"),
        ("id", "id"),
    ]);
    let top = metrics[0]["as"].as_str().unwrap();
    let mut query = json!({
        "filter": filter, "limit": limit, "offset": offset, "metrics": metrics, "facets": [{"attribute": facet, "limit": 7}],
        "sort": sort.iter().map(|(name, descending)| format!("{}{name}", if *descending { "-" } else { "" })).collect::<Vec<_>>(),
        "groups": {"g": {"by": [first, by.0], "metrics": metrics, "sort": [format!("-{top}")], "limit": 20}, "m": {"metrics": ["median(medium)", "avg(medium)"]}},
    });
    let answer = server.query("d", query.clone());
    let from = format!("FROM t WHERE {condition}");
    let calls = calls.join(", ");
    let order: String = sort
        .iter()
        .map(|(name, descending)| format!("{name} {} NULLS LAST, ", if *descending { "DESC" } else { "" }))
        .collect();
    let page =
        |offset: usize| rows(oracle, &format!("SELECT * {from} ORDER BY {order} id LIMIT {limit} OFFSET {offset}"));
    let totals = rows(oracle, &format!("SELECT count(*) AS total, count(DISTINCT {facet}) AS facet {from}"));
    let values = rows(
        oracle,
        &format!(
            "SELECT {facet}, count(*) AS count {from} AND {facet} IS NOT NULL GROUP BY 1 ORDER BY 2 DESC, 1 LIMIT 7"
        ),
    );
    let groups = format!(
        "SELECT {first}, {} AS \"{}\", {calls} {from} GROUP BY 1, 2 ORDER BY 3 DESC NULLS LAST, 1 NULLS LAST, 2 NULLS LAST LIMIT 20",
        by.1, by.0
    );
    for (ours, theirs) in [
        (&answer["total"], &totals[0]["total"]),
        (&answer["rows"], &page(offset)),
        (&answer["metrics"], &rows(oracle, &format!("SELECT {calls} {from}"))[0]),
        (&answer["facets"][facet]["total"], &totals[0]["facet"]),
        (&each(&answer["facets"][facet]["values"], "value"), &each(&values, facet)),
        (&each(&answer["facets"][facet]["values"], "count"), &each(&values, "count")),
        (&answer["groups"]["g"]["rows"], &rows(oracle, &groups)),
    ] {
        assert_eq!(ours, theirs, "{query}");
    }
    let sorted = rows(oracle, &format!("SELECT medium {from} AND medium IS NOT NULL ORDER BY 1"));
    let sorted: Vec<f64> = sorted.as_array().unwrap().iter().map(|row| row["medium"].as_f64().unwrap()).collect();
    let expected = sorted.first().map(|_| {
        [
            (sorted[(sorted.len() - 1) / 2] + sorted[sorted.len() / 2]) / 2.0,
            sorted.iter().sum::<f64>() / sorted.len() as f64,
        ]
    });
    let figures = &answer["groups"]["m"]["rows"][0];
    assert_eq!(
        figures["median(medium)"].as_f64().zip(figures["avg(medium)"].as_f64()).map(<[f64; 2]>::from),
        expected,
        "{query}"
    );
    query["cursor"] = answer["cursor"].clone();
    let next = if answer["cursor"].is_null() { json!([]) } else { server.query("d", query.clone())["rows"].take() };
    assert_eq!(next, page(offset + limit), "{query}");
}
