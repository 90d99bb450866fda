//! One contract for every database, and what is particular to each. Checks of one server share a test, since it is
//! slow to start.

mod column_types;
mod connecting;
mod contract;
mod writers;

use self::connecting::tls;
use self::contract::{adding_tables, contract, interruptions, journal, stamps_as_text, stamps_in_the_servers_zone};
use self::writers::one_snapshot;
use crate::harness::databases::Database;

#[test]
fn sqlite_keeps_the_contract() {
    let database = Database::sqlite();
    contract(&database);
    journal(&database, "SQLite");
    stamps_as_text(&database);
    adding_tables(&database);
    one_snapshot(&database, 20);
}

#[test]
#[ignore = "needs PostgreSQL 17 or later"]
fn postgres_keeps_the_contract_in_the_west() {
    let database = Database::newer_postgres_in("America/Los_Angeles");
    contract(&database);
    stamps_in_the_servers_zone(&database, "timestamptz", "timestamp");
}

#[test]
#[ignore = "needs PostgreSQL and PgBouncer"]
fn postgres_keeps_the_contract_through_pgbouncer() {
    let database = Database::postgres().behind_pgbouncer();
    contract(&database);
    journal(&database, "PostgreSQL");
    one_snapshot(&database, 20);
    // Each command is a new process, whose statements have the names that the last one's had.
    database.sql("CREATE TYPE mood AS ENUM ('ok');");
    let home = database.home("");
    home.dataset("d", "source = {connection = 'db', sql = \"SELECT 'ok'::mood AS mood\"}");
    for _ in 0..4 {
        home.ok(&["load", "d"]);
    }
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_postgres_standby_keeps_the_contract() {
    let database = Database::postgres().with_standby();
    contract(&database);
    journal(&database, "PostgreSQL");
    one_snapshot(&database, 20);
}

#[test]
#[ignore = "needs MySQL"]
fn mysql_keeps_the_contract_east_and_west() {
    for zone in ["Asia/Kolkata", "America/Los_Angeles"] {
        let database = Database::mysql_in(zone);
        contract(&database);
        journal(&database, "MySQL and MariaDB");
        stamps_as_text(&database);
        adding_tables(&database);
        stamps_in_the_servers_zone(&database, "TIMESTAMP(6)", "DATETIME");
    }
}

#[test]
#[ignore = "needs MariaDB"]
fn mariadb_keeps_the_contract_in_the_west() {
    let database = Database::mariadb_in("America/Los_Angeles");
    contract(&database);
    stamps_in_the_servers_zone(&database, "TIMESTAMP(6)", "DATETIME");
}

#[test]
#[ignore = "needs PostgreSQL"]
fn postgres_keeps_the_contract() {
    let database = Database::postgres();
    contract(&database);
    journal(&database, "PostgreSQL");
    stamps_as_text(&database);
    adding_tables(&database);
    stamps_in_the_servers_zone(&database, "timestamptz", "timestamp");
    tls(&database);
    let slow = "SELECT n, pg_sleep(CASE WHEN n = 4000 THEN :seconds ELSE 0 END)::text AS slept FROM generate_series(1, 5000) n";
    interruptions(
        &database,
        slow,
        "SELECT pid FROM pg_stat_activity WHERE wait_event = 'PgSleep' AND now() - query_start > '200ms';",
        |id| format!("SELECT pg_terminate_backend({id});"),
    );
    column_types::of_postgres(&database);
}

#[test]
#[ignore = "needs MariaDB"]
fn mariadb_keeps_the_contract() {
    let database = Database::mariadb();
    contract(&database);
    journal(&database, "MySQL and MariaDB");
    stamps_as_text(&database);
    adding_tables(&database);
    stamps_in_the_servers_zone(&database, "TIMESTAMP(6)", "DATETIME");
    tls(&database);
    let slow = "SELECT seq, SLEEP(IF(seq = 4000, :seconds, 0)) AS slept FROM seq_1_to_5000";
    interruptions(
        &database,
        slow,
        "SELECT id FROM information_schema.processlist WHERE state = 'User sleep' AND time_ms > 200;",
        |id| format!("KILL {id};"),
    );
    column_types::of_mariadb(&database);
}

#[cfg(feature = "odbc")]
#[test]
#[ignore = "needs PostgreSQL, and the ODBC drivers for it and for SQLite"]
fn odbc_keeps_the_contract() {
    contract(&Database::postgres().through_odbc());
    contract(&Database::sqlite().through_odbc());
    if let Ok(connection_string) = std::env::var("LIVESET_TEST_ODBC") {
        contract(&Database::foreign(&connection_string));
    }
}
