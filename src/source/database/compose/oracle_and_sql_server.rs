//! What would be sent to Oracle and SQL Server, as their manuals ask for it. No test has met either server.

use jiff::tz::TimeZone;

use super::{Composer, Selection};
use crate::config::Definition;
use crate::model::{AttributeType, Identifier, Result, Scope, Time};
use crate::source::Sink;
use crate::source::database::contract::{Database, Moment};
use crate::source::database::dialect::{Dialect, Product};
use crate::source::database::odbc_binding::Binding;
use crate::source::database::{Bound, Session, Statement};
use crate::source::raw::{Native, SourceColumn};

/// It only describes its columns.
struct Described(Product);

impl Database for Described {
    fn dialect(&self) -> Dialect {
        Dialect { server: self.0, odbc: true }
    }

    fn begin(&mut self) -> Result<Moment> {
        Ok(Moment::at(Time(0)))
    }

    fn recover(&mut self) -> Result<()> {
        unreachable!()
    }

    fn describe(&mut self, statement: &Statement) -> Result<Vec<SourceColumn>> {
        assert!(self.0 == Product::Oracle || !statement.sql.contains("(WITH"), "{}", statement.sql);
        let column = |name, kind| SourceColumn::new(name, Native::Typed(kind));
        Ok(vec![
            column("org", AttributeType::String),
            column("year", AttributeType::Integer),
            column("day", AttributeType::Date),
            column("at", AttributeType::Timestamp),
            SourceColumn { zoned: true, ..column("instant", AttributeType::Timestamp) },
        ])
    }

    fn query(&mut self, _: &Statement, _: &mut Sink) -> Result<()> {
        unreachable!()
    }
}

const TABLE: &str = "source = {connection = 'db', table = 'ap'}";

fn since() -> Time {
    Time::try_from("2024-03-01T20:00:00Z".to_owned()).unwrap()
}

/// The statement and its bindings, for a source in India.
fn sent(server: Product, definition: &str, selection: &Selection) -> (String, Vec<Binding>) {
    let definition: Definition = toml::from_str(definition).unwrap();
    let zone = TimeZone::get("Asia/Kolkata").unwrap();
    let mut session = Session::begin(Box::new(Described(server)), "db", None).unwrap();
    let value =
        |name: &str| Ok(if name == "last_run" { Bound::since(since(), &zone) } else { Bound::Text(name.into()) });
    let statement =
        Composer::new(&mut session, &definition, &definition.sources[0], &zone, &value).select(selection).unwrap();
    (statement.sql, statement.values.iter().map(|value| Binding::of(value, server, &zone)).collect())
}

fn narrow(texts: &[&str]) -> Vec<Binding> {
    texts.iter().map(|text| Binding::Narrow((*text).to_owned())).collect()
}

fn of_identifier(server: Product, controller: &str, part: &str) -> (String, Vec<Binding>) {
    let scope = Scope::from(Identifier(vec![Some(part.to_owned())]));
    let definition = format!("{TABLE}\nsequential.controller = '{controller}'");
    let (sql, bindings) = sent(server, &definition, &Selection { scope: Some(&scope), ..Selection::default() });
    (sql.split_once(" WHERE ").unwrap().1.to_owned(), bindings)
}

#[test]
fn text_goes_wide_unless_it_is_ascii_and_oracle_gets_no_integer() {
    assert_eq!(
        of_identifier(Product::SqlServer, "org", "東京"),
        ("t.[org] = ?".into(), vec![Binding::Wide("東京".into())])
    );
    assert_eq!(of_identifier(Product::Oracle, "org", "Köln").1, [Binding::Wide("Köln".into())]);
    assert_eq!(of_identifier(Product::SqlServer, "org", "US").1, narrow(&["US"]));
    assert_eq!(of_identifier(Product::SqlServer, "year", "2024").1, [Binding::Integer(2024)]);
    assert_eq!(of_identifier(Product::Oracle, "year", "2024"), (r#"t."year" = ?"#.into(), narrow(&["2024"])));
}

#[test]
fn a_time_is_bound_with_its_format_and_in_its_columns_zone() {
    const TO_DATE: &str = "TO_DATE(?, 'YYYY-MM-DD HH24:MI:SS')";
    for (server, changed, placeholder, value) in [
        (Product::Oracle, "at", TO_DATE, "2024-03-02 01:30:00"),
        (Product::Oracle, "day", TO_DATE, "2024-03-02 00:00:00"),
        (Product::SqlServer, "at", "CAST(? AS datetime2)", "2024-03-02T01:30:00"),
        (Product::SqlServer, "instant", "CAST(? AS datetimeoffset)", "2024-03-01T20:00:00+00:00"),
    ] {
        let definition = format!("{TABLE}\nincremental.changed = '{changed}'");
        let (sql, bindings) = sent(server, &definition, &Selection { since: Some(since()), ..Selection::default() });
        assert!(sql.contains(&format!(" >= {placeholder}) OR ")), "{sql}");
        assert_eq!(bindings, narrow(&[value]));
    }
    let range = format!(r#"(t."at" >= {TO_DATE} AND t."at" < {TO_DATE})"#);
    let bounds = narrow(&["2024-03-02 01:29:59", "2024-03-02 01:30:02"]);
    assert_eq!(of_identifier(Product::Oracle, "at", "2024-03-01T20:00:00Z"), (range, bounds));

    // Hand-written SQL may compare it with either kind of column.
    let written = "source = {connection = 'db', sql = 'SELECT * FROM ap WHERE at >= :last_run'}";
    assert_eq!(sent(Product::SqlServer, written, &Selection::default()).1, narrow(&["2024-03-01T20:00:00"]));
    assert_eq!(sent(Product::Oracle, written, &Selection::default()).1, narrow(&["2024-03-02 01:30:00"]));
}

#[test]
fn sql_server_gets_no_clause_in_a_derived_table_that_it_refuses_there() {
    let key = ["org".into()];
    let keys = Selection { key: &key, only: &key, ..Selection::default() };
    let wrapped = |server, sql: &str| sent(server, &format!("source = {{connection = 'db', sql = {sql:?}}}"), &keys);
    for (sql, expected) in [
        (
            ";WITH a AS (SELECT 1 x), b AS (SELECT 2 y) -- c\nSELECT * FROM a",
            "WITH a AS (SELECT 1 x), b AS (SELECT 2 y) * (SELECT * FROM a) t",
        ),
        ("SELECT * FROM a WITH (NOLOCK) order by x DESC;", "* (SELECT * FROM a WITH (NOLOCK)) t"),
        (
            "SELECT [order], RANK() OVER (ORDER BY x) r FROM a",
            "* (SELECT [order], RANK() OVER (ORDER BY x) r FROM a) t",
        ),
        ("SELECT TOP 9 * FROM a ORDER BY x", "* (SELECT TOP 9 * FROM a ORDER BY x) t"),
        ("SELECT * FROM a ORDER BY x OFFSET 5 ROWS", "* (SELECT * FROM a ORDER BY x OFFSET 5 ROWS) t"),
        ("SELECT TOP 1 x FROM a UNION SELECT y FROM b ORDER BY x", "* (SELECT TOP 1 x FROM a UNION SELECT y FROM b) t"),
        ("SELECT * FROM a ORDER BY x OPTION (MAXRECURSION 0)", "* (SELECT * FROM a) t OPTION (MAXRECURSION 0)"),
    ] {
        assert_eq!(
            wrapped(Product::SqlServer, sql).0,
            expected.replacen("* (SELECT", "SELECT t.[org] FROM (SELECT", 1)
        );
    }
    let with = "WITH a AS (SELECT :first x) SELECT :second y FROM a ORDER BY 1";
    assert_eq!(wrapped(Product::SqlServer, with).1, narrow(&["first", "second"]));
    assert_eq!(
        wrapped(Product::Oracle, with).0,
        r#"SELECT t."org" FROM (WITH a AS (SELECT ? x) SELECT ? y FROM a ORDER BY 1) t"#
    );
}
