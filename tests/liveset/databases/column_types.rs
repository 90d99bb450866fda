//! What each database's own types become.

use crate::harness::databases::Database;
use crate::harness::*;

fn one_row(database: &Database, sql: &str) -> (Value, String) {
    let home = database.home("");
    home.dataset("d", &format!("[source]\nconnection = 'db'\nsql = '''{sql}\n'''"));
    let server = home.serve();
    assert_job!(server.first_job(), "succeeded");
    (
        server.query("d", json!({}))["rows"][0].as_object().unwrap().values().cloned().collect(),
        server.first_job()["warnings"].to_string(),
    )
}

#[test]
fn a_sqlite_table_that_a_query_made_keeps_its_dates_and_numbers() {
    let tables = "CREATE TABLE a (id INTEGER, day DATE, at DATETIME, amount DECIMAL(9, 2));
        INSERT INTO a VALUES (1, '2024-02-29', '2024-02-29 10:00:00', 1.25); CREATE TABLE t AS SELECT * FROM a";
    let home = Home::with_table(tables, "");
    assert_eq!(home.serve().types("d"), json!(["integer", "date", "timestamp", "decimal(2)"]));
}

pub fn of_postgres(database: &Database) {
    database.sql("CREATE TYPE mood AS ENUM ('ok');");
    let (row, warnings) = one_row(
        database,
        r#"SELECT 1.50::numeric(5,2) a, 12.34::money b, 'a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11'::uuid c, 'ok'::mood d, '{"k": 1}'::jsonb e, ARRAY[1, 2] f,
           ARRAY['x,y', NULL] g, '9999-12-31'::date h, '2024-01-01 12:00+02'::timestamptz i, '0001-01-01'::timestamp j, true k, 0.1::real l, 'ab'::char(4) m,
           'infinity'::date n, 'NaN'::numeric o, 1::numeric/3 p, '\xff'::bytea q, 123456789012345678901234567890 r, (-9223372036854775807 - 1)::bigint s"#,
    );
    let expected = r#"[1.50, 12.34, "a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11", "ok", "{\"k\": 1}", [1, 2], ["x,y"], "9999-12-31", "2024-01-01T10:00:00Z",
        "0001-01-01T00:00:00Z", true, 0.1, "ab", null, null, 0.333333333333333333, "\\xff", "123456789012345678901234567890", -9223372036854775808]"#;
    assert_eq!(row, exact(expected));
    assert!(
        ["`n`: 1 value", "`o`: 1 value", "`p`: 1 value", "`r`"].iter().all(|column| warnings.contains(column)),
        "{warnings}"
    );
}

pub fn of_mariadb(database: &Database) {
    database.sql("CREATE TABLE kinds (a DECIMAL(18, 4), b BIGINT UNSIGNED, c DATE, d DATE, e TIMESTAMP(3), f ENUM('x'), g SET('p', 'q'), h BIT(1), i TIME, j JSON, k YEAR);
        INSERT INTO kinds VALUES (99999999999999.9999, 18446744073709551615, '0000-00-00', '2024-00-10', '2024-01-01 10:00:00.5', 'x', 'p,q', 1, '-30:00:01', '[1]', 2024);");
    let (row, warnings) = one_row(database, "SELECT * FROM kinds");
    assert_eq!(
        row,
        exact(
            r#"[99999999999999.9999, "18446744073709551615", null, null, "2024-01-01T10:00:00.5Z", "x", ["p", "q"], true, "-30:00:01", "[1]", 2024]"#
        )
    );
    assert!(warnings.contains("0000-00-00") && warnings.contains("2024-00-10"), "{warnings}");
}
