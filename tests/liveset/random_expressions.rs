//! Random expressions, filters, relations and groups, held against PostgreSQL's answers.

use crate::harness::databases::Database;
use crate::harness::*;

const NOW: &str = "2024-03-31T00:30:00Z";
const ZONES: [&str; 4] = ["UTC", "Europe/Berlin", "America/New_York", "Australia/Lord_Howe"];
const DAYS: [&str; 9] = [
    "2023-01-31",
    "2023-02-28",
    "2023-10-29",
    "2024-01-31",
    "2024-02-29",
    "2024-03-10",
    "2024-03-30",
    "2024-03-31",
    "2024-12-31",
];

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Number,
    Text,
    Date,
    Time,
    Truth,
}
use Kind::*;

/// The same expression as each side writes it.
#[derive(Clone)]
struct Sql {
    ours: String,
    theirs: String,
}

/// A part in `«…»` is PostgreSQL's alone. `#` is a number, `$` a text, `@` a date, `~` a timestamp and `?` a truth.
fn forms(kind: Kind, is_leaf: bool) -> &'static [&'static str] {
    match (kind, is_leaf) {
        (Number, true) => {
            &["a«::numeric»", "m", "p.rate", "3«::numeric»", "0.25", "(-7)«::numeric»", "a«::numeric»", "m"]
        }
        (Text, true) => &["s", "p.name", "'ab'«::text»", "s"],
        (Date, true) => &["d", "p.opened", "DATE '2024-02-29'", "d"],
        (Time, true) => &["ts"],
        (Truth, true) => &[
            "b",
            "(a > 0)",
            "(m <= 0.255)",
            "(s LIKE 'a%')",
            "(p.name <> 'b')",
            "(d >= '2024-02-29')",
            "(ts < '2024-03-31 03:00')",
            "(a IN (1, 2, NULL))",
        ],
        (Number, false) => &[
            "(# + #)",
            "(# - #)",
            "(# * #)",
            "abs(#)",
            "round(#, 1)",
            "floor(#)",
            "ceil(#)",
            "coalesce(#, #)",
            "nullif(#, #)",
            "greatest(#, #)",
            "least(#, #)",
            "length($)«::numeric»",
            "(@ - @)«::numeric»",
            "extract(month FROM @)",
            "extract(hour FROM ~)",
            "extract(week FROM @)",
            "extract(dow FROM ~)",
            "CASE WHEN ? THEN # ELSE # END",
            "CASE WHEN ? THEN # END",
            "round(# / «nullif(»#«, 0)», 2)",
            "(big«::numeric» * a)",
        ],
        (Text, false) => &[
            "($ || $)",
            "upper($)",
            "lower($)",
            "trim($)",
            "left($, 2)",
            "right($, -1)",
            "substring($, 2, 3)",
            "replace($, 'a', $)",
            "coalesce($, $)",
            "CAST(@ AS text)",
            "CASE WHEN ? THEN $ ELSE $ END",
        ],
        (Date, false) => &[
            "(@ + 30)",
            "(@ - 1)",
            "CAST(~ AS date)",
            "CAST(@ + INTERVAL '1 month' AS date)",
            "CAST(@ - INTERVAL '1 year' AS date)",
            "coalesce(@, @)",
            "greatest(@, @)",
        ],
        (Time, false) => &[
            "(~ + INTERVAL '1 day')",
            "(~ - INTERVAL '1 month')",
            "(~ + INTERVAL '24 hours')",
            "date_trunc('month', ~)",
            "date_trunc('day', ~)",
            "date_trunc('week', ~)",
        ],
        (Truth, false) => &[
            "(? AND ?)",
            "(? OR ?)",
            "(NOT ?)",
            "(# < #)",
            "(# = #)",
            "($ >= $)",
            "(@ <= @)",
            "(~ > @)",
            "(# IS NULL)",
            "($ IS NOT NULL)",
            "(# BETWEEN # AND #)",
            "($ ILIKE '%B_')",
            "(# NOT IN (3, 0.25))",
        ],
    }
}

fn expression(kind: Kind, depth: usize, random: &mut Random) -> Sql {
    let is_leaf = depth == 0 || random.below(5) == 0;
    let mut sql = Sql { ours: String::new(), theirs: String::new() };
    let mut is_theirs = false;
    for character in random.pick(forms(kind, is_leaf)).chars() {
        match "#$@~?".find(character) {
            Some(position) => {
                let operand = expression([Number, Text, Date, Time, Truth][position], depth - 1, random);
                sql.ours += &operand.ours;
                sql.theirs += &operand.theirs;
            }
            None if "«»".contains(character) => is_theirs = character == '«',
            None => {
                sql.theirs.push(character);
                if !is_theirs {
                    sql.ours.push(character);
                }
            }
        }
    }
    sql
}

/// A timestamp is compared as its seconds.
fn any_value(random: &mut Random) -> Sql {
    let kind = random.pick(&[Number, Number, Text, Date, Time, Truth]);
    let sql = expression(kind, 2, random);
    let shown = |text: String| if kind == Time { format!("extract(epoch FROM {text})") } else { text };
    Sql { ours: shown(sql.ours), theirs: shown(sql.theirs) }
}

fn fill(database: &Database, random: &mut Random) {
    let mut value =
        |choices: &[&str]| if random.below(7) == 0 { "NULL".to_owned() } else { format!("'{}'", random.pick(choices)) };
    let texts = ["a", "ab", "b", " Abc ", "bba", "cab"];
    let times = [
        "2024-03-31 00:30Z",
        "2024-03-30 01:30Z",
        "2023-10-28 00:30Z",
        "2023-10-29 01:30Z",
        "2024-03-09 07:30Z",
        "2024-01-31 23:30Z",
        "2024-04-06 14:45Z",
    ];
    let parents: Vec<String> = (1..=12)
        .map(|id| format!("({id}, {}, {}, {})", value(&texts), value(&["0", "1.5", "-0.05"]), value(&DAYS)))
        .collect();
    let children: Vec<String> = (1..=150)
        .map(|id| {
            let numbers = [
                value(&["1", "2", "3", "5", "8", "9", "10", "40"]),
                value(&["-2", "0", "1", "2", "3"]),
                value(&["9000000000000000000", "-5", "1"]),
            ];
            let others = [
                value(&["0.25", "0.26", "-10.5", "0", "99999.95"]),
                value(&texts),
                value(&DAYS),
                value(&times),
                value(&["t", "f"]),
            ];
            format!("({id}, {}, {})", numbers.join(", "), others.join(", "))
        })
        .collect();
    database.sql(&format!(
        "CREATE TABLE p (id int, name text COLLATE \"C\", rate numeric(6, 2), opened date);
         CREATE TABLE t (id int, parent int, a int, big bigint, m numeric(12, 2), s text COLLATE \"C\", d date, ts timestamptz, b boolean);
         INSERT INTO p VALUES {}; INSERT INTO t VALUES {};",
        parents.join(", "),
        children.join(", ")
    ));
}

/// Without the zeros that end a fraction.
fn plain(value: &Value) -> Value {
    match value {
        Value::Array(items) => items.iter().map(plain).collect(),
        Value::Number(number) if number.to_string().contains('.') => {
            Value::String(number.to_string().trim_end_matches('0').trim_end_matches('.').to_owned())
        }
        Value::Number(number) => Value::String(number.to_string()),
        other => other.clone(),
    }
}

fn has_too_many_digits(value: &Value) -> bool {
    match value {
        Value::Array(items) => items.iter().any(has_too_many_digits),
        other => other.is_number() && other.to_string().chars().filter(char::is_ascii_digit).count() > 36,
    }
}

#[test]
#[ignore = "needs PostgreSQL"]
fn random_expressions_relations_and_groups_are_answered_as_postgresql_does() {
    compare_with_postgresql(Home::serve);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn random_expressions_are_answered_alike_from_many_segments_and_a_tiny_cache() {
    compare_with_postgresql(|home| home.serve_with_tiny_sizes(5));
}

fn compare_with_postgresql(serve: impl Fn(&Home) -> Server) {
    let seed = std::env::var("LIVESET_TEST_SEED").map_or(18, |seed| seed.parse().unwrap());
    let mut random = Random(seed);
    let database = Database::postgres();
    fill(&database, &mut random);
    let home = database.home("");
    home.table("p", "p", "");
    home.table("t", "t", "relations = [{ dataset = 'p', on = { parent = 'id' } }]");
    let server = serve(&home);
    for dataset in ["p", "t"] {
        server.load(dataset, json!({}));
    }

    let mut overflows = 0;
    let mut compared_rows = 0;
    for case in 0..400 {
        if case % 50 == 49 {
            // A small load of either side leaves dead rows, and moves a parent.
            let id = 1 + random.below(10);
            let table = random.pick(&["p", "t"]);
            let change = if table == "p" { "rate = coalesce(rate, 0) + 1" } else { "parent = coalesce(parent, 0) + 1" };
            database.sql(&format!("UPDATE {table} SET {change} WHERE id = {id}"));
            let row = database.sql(&format!("SELECT row_to_json({table}) FROM {table} WHERE id = {id}"));
            server.push(table, "upsert", json!([exact(row.trim())]));
        }
        let zone = random.pick(&ZONES);
        let value = any_value(&mut random);
        let number = expression(Number, 2, &mut random);
        let condition = expression(Truth, 2, &mut random);
        let other = expression(Truth, 1, &mut random);
        let joined = "t LEFT JOIN p ON p.id = t.parent";
        let x = &value.theirs;
        let n = &number.theirs;
        let wanted = &condition.theirs;
        let counted = &other.theirs;
        let mut query = json!({"timezone": zone, "now": NOW, "computed": {"x": value.ours, "n": number.ours}, "filter": {"$expr": condition.ours}});
        let mut dataset = "t";
        let mut group = Value::Null;
        let sql = match case % 3 {
            0 => {
                query["select"] = json!(["id", "x", "n"]);
                query["sort"] = json!(["-n"]);
                format!(
                    "SELECT json_build_array(t.id, {x}, {n}) FROM {joined} WHERE {wanted} ORDER BY {n} + 0 * t.id DESC NULLS LAST, t.id"
                )
            }
            1 => {
                let filtered = format!("sum(n) FILTER (WHERE {}) - count(*)", other.ours);
                group = json!({"by": ["x"], "metrics": ["count", "min(n)", "count(DISTINCT n)", "round(avg(m), 3)", filtered]});
                format!(
                    "SELECT json_build_array(x, count(*), min(n), count(DISTINCT n), round(avg(m), 3), sum(n) FILTER (WHERE c) - count(*))
                     FROM (SELECT {x} AS x, {n} AS n, m, {counted} AS c FROM {joined} WHERE {wanted}) rows GROUP BY x ORDER BY x"
                )
            }
            _ => {
                dataset = "p";
                let computed = json!({"total": "sum(t.big * t.a + t.m) FILTER (WHERE t.b)", "latest": "max(t.d)", "some": "count(DISTINCT t.s)"});
                query["filter"] = json!({"$has": {"t": {"$and": [query["filter"], {"$expr": other.ours}]}}});
                query["computed"] = computed;
                query["select"] = json!(["id", "total", "latest", "some"]);
                format!(
                    "SELECT json_build_array(p.id, sum(c.big::numeric * c.a + c.m) FILTER (WHERE c.b), max(c.d), count(DISTINCT c.s))
                     FROM p LEFT JOIN t c ON c.parent = p.id
                     WHERE p.id IN (SELECT p.id FROM {joined} WHERE {wanted} AND {counted}) GROUP BY p.id ORDER BY p.id"
                )
            }
        };
        let lines = database.sql(&format!("SET timezone = '{zone}'; {sql}"));
        let expected: Value = lines.lines().filter(|line| line.starts_with('[')).map(exact).collect();
        let mut asked = query.clone();
        if !group.is_null() {
            asked["groups"] = json!({"g": group});
            asked["limit"] = 0.into();
        }
        let answer = server.ask(dataset, asked.clone());
        if answer.status == 400 && answer.json()["error"]["code"] == "out_of_range" {
            // Only a product of two of the largest numbers can pass 38 digits.
            assert!(
                asked.to_string().matches("big").count() > 1 || has_too_many_digits(&expected),
                "{asked}: {}",
                answer.text()
            );
            overflows += 1;
            continue;
        }
        assert_eq!(answer.status, 200, "{asked}: {}", answer.text());
        let found = match query["select"].as_array() {
            Some(names) => server.select_where(
                dataset,
                &names.iter().map(|name| name.as_str().unwrap()).collect::<Vec<_>>().join(","),
                query.clone(),
            ),
            None => server.grouped(dataset, asked.clone(), group),
        };
        assert_eq!(plain(&found), plain(&expected), "case {case} of seed {seed}: {asked}\n{sql}");
        compared_rows += expected.as_array().unwrap().len();
    }
    assert!(overflows < 20 && compared_rows > 4_000, "{overflows} overflows, {compared_rows} rows");
}
