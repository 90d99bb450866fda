//! MySQL and MariaDB.

use std::path::Path;

use futures_util::StreamExt;
use jiff::tz::TimeZone;
use mysql_async::consts::{ColumnFlags, ColumnType};
use mysql_async::prelude::Queryable;
use mysql_async::{Column, Conn, DriverError, Opts, OptsBuilder, Params, Row, SslOpts, Value};

use super::contract::{Database, Moment, failed};
use super::dialect::{Dialect, Product};
use super::mysql_timestamps::{ResultColumn, with_timestamps_in_utc};
use super::parameters::{Bound, Statement, clock_text};
use super::tls::{Mode, Requested};
use super::url::{for_mysql_driver, password_in_environment};
use super::waiting::Waiter;
use crate::config::{Connection, Driver};
use crate::model::time::{DAY, SECOND};
use crate::model::{AttributeType, Cancel, Error, Result, Time};
use crate::source::Sink;
use crate::source::raw::{Native, SourceColumn};

const DIALECT: Dialect = Dialect { server: Product::Mysql, odbc: false };
const CLOCK_AND_ZONE: &str =
    "SELECT CAST(UTC_TIMESTAMP(6) AS CHAR), IF(@@time_zone = 'SYSTEM', @@system_time_zone, @@time_zone)";
/// The character set of bytes that are not text.
const BINARY: u16 = 63;

/// The tables whose engines keep no snapshot, each with its engine.
pub(super) const WITHOUT_TRANSACTIONS: &str = "
    SELECT t.table_name, t.engine FROM information_schema.tables t JOIN information_schema.engines e ON e.engine = t.engine
    WHERE e.transactions <> 'YES' AND t.table_schema NOT IN ('mysql', 'sys', 'information_schema', 'performance_schema')";

/// Names one of those `tables` that is a word of `sql`.
pub(super) fn first_outside_snapshot(tables: Vec<(String, String)>, sql: &str) -> Option<String> {
    let words: Vec<&str> = sql.split(|letter: char| !letter.is_alphanumeric() && !"_$".contains(letter)).collect();
    let (table, engine) =
        tables.into_iter().find(|(table, _)| words.iter().any(|word| word.eq_ignore_ascii_case(table)))?;
    Some(format!("the table {table} is kept by {engine}, which has no snapshots"))
}

pub(super) struct Mysql {
    /// Only `None` while it is being dropped.
    connection: Option<Conn>,
    /// Whether the session shows a TIMESTAMP as it is in UTC.
    is_in_utc: bool,
    /// Whether the server may still be working on a query.
    busy: bool,
    waiter: Waiter,
}

fn driver_error(error: mysql_async::Error) -> Error {
    match error {
        mysql_async::Error::Server(server) => failed(server.message),
        other => failed(other),
    }
}

/// The name that a certificate is valid for, if it was refused for not being the host's.
fn certified_name(error: &mysql_async::Error) -> Option<String> {
    let message = error.to_string();
    let (_, valid_names) = message.split_once("only valid for")?;
    let (_, from_first_name) = valid_names.split_once('(')?;
    let (name, _) = from_first_name.split_once(')')?;
    Some(name.trim_matches('"').replace('*', "any"))
}

impl Mysql {
    pub(super) fn open(connection: &Connection, home: &Path, cancel: &Cancel) -> Result<Self> {
        let (url, requested) = Requested::split_from(connection.url.reveal())?;
        let tls = requested.for_mysql(home);
        let given = Opts::from_url(&for_mysql_driver(&url)).map_err(failed)?;
        let password = given.pass().map(str::to_owned).or_else(|| password_in_environment(Driver::Mysql));
        let plain = OptsBuilder::from_opts(given).pass(password).prefer_socket(false);
        let secure = SslOpts::default()
            .with_root_certs(tls.trusted()?.iter().map(|certificate| certificate.to_vec().into()).collect())
            .with_disable_built_in_roots(tls.authorities.is_some())
            .with_danger_accept_invalid_certs(tls.mode < Mode::VerifyCa)
            .with_danger_skip_domain_validation(tls.mode < Mode::VerifyFull);
        let waiter = Waiter::new(connection, cancel)?;
        let opened = waiter.connect(async {
            let first_try = if tls.mode == Mode::Disable { None } else { Some(secure.clone()) };
            match Conn::new(plain.clone().ssl_opts(first_try)).await {
                Err(mysql_async::Error::Driver(DriverError::NoClientSslFlagFromServer)) if tls.mode == Mode::Prefer => {
                    Conn::new(plain).await
                }
                // The driver means to pass over the name here, but no longer recognises the error that rustls gives for it.
                Err(error)
                    if tls.mode == Mode::VerifyCa
                        && let Some(name) = certified_name(&error) =>
                {
                    Conn::new(plain.ssl_opts(secure.with_danger_tls_hostname_override(Some(name)))).await
                }
                result => result,
            }
        });
        Ok(Self { connection: Some(opened?.map_err(driver_error)?), is_in_utc: false, busy: false, waiter })
    }

    fn value_of(&mut self, value: &Bound) -> Result<Value> {
        let (instant, local) = match value {
            Bound::Integer(number) => return Ok(Value::Int(*number)),
            Bound::Since { instant, local } if !self.is_in_utc => (instant, local),
            other => return Ok(other.text(&TimeZone::UTC).into()),
        };
        // Only the server knows the session's zone. Its clock may go back within the next hour.
        let seconds = instant.0.div_euclid(SECOND).max(0);
        let lowest = format!(
            "SELECT CAST(LEAST(FROM_UNIXTIME({seconds}), FROM_UNIXTIME({seconds} + 3600) - INTERVAL 1 HOUR) AS CHAR)"
        );
        let (connection, waiter) = self.start_work()?;
        let in_session: Option<Option<String>> =
            waiter.answer(connection.query_first(lowest))?.map_err(driver_error)?;
        let in_session = in_session.flatten().unwrap_or_else(|| clock_text(instant.0 - DAY));
        Ok(in_session.min(clock_text(*local)).into())
    }

    /// Marks the connection as busy, which the caller undoes once the server has answered in full.
    fn start_work(&mut self) -> Result<(&mut Conn, &Waiter)> {
        self.busy = true;
        Ok((self.connection.as_mut().ok_or_else(|| failed("the connection is closed"))?, &self.waiter))
    }
}

impl Database for Mysql {
    fn dialect(&self) -> Dialect {
        DIALECT
    }

    fn begin(&mut self) -> Result<Moment> {
        let (connection, waiter) = self.start_work()?;
        let began = waiter.answer(async {
            // The server must wait while a slow build holds back the rows. Its time zone stays, as in its own client.
            connection.query_drop("SET NAMES utf8mb4, net_write_timeout = 3600").await?;
            let moment: Option<(String, String)> = connection.query_first(CLOCK_AND_ZONE).await?;
            connection.query_drop("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ").await?;
            connection.query_drop("START TRANSACTION WITH CONSISTENT SNAPSHOT, READ ONLY").await?;
            connection.query_drop("SAVEPOINT opened").await?;
            Ok(moment)
        })?;
        self.busy = false;
        let (clock, zone) = began.map_err(driver_error)?.unwrap_or_default();
        self.is_in_utc = ["UTC", "+00:00", "Etc/UTC"].contains(&zone.as_str());
        Ok(Moment::at(Time::try_from(clock)?))
    }

    fn recover(&mut self) -> Result<()> {
        let (connection, waiter) = self.start_work()?;
        waiter.answer(connection.query_drop("ROLLBACK TO SAVEPOINT opened"))?.map_err(driver_error)?;
        self.busy = false;
        Ok(())
    }

    fn snapshot_gap(&mut self, sql: &str) -> Result<Option<String>> {
        let (connection, waiter) = self.start_work()?;
        let tables = waiter.answer(connection.query(WITHOUT_TRANSACTIONS))?.map_err(driver_error)?;
        self.busy = false;
        Ok(first_outside_snapshot(tables, sql))
    }

    fn describe(&mut self, statement: &Statement) -> Result<Vec<SourceColumn>> {
        let (connection, waiter) = self.start_work()?;
        let prepared = waiter.answer(connection.prep(statement.sql.as_str()))?.map_err(driver_error)?;
        self.busy = false;
        Ok(prepared.columns().iter().map(source_column).collect())
    }

    fn query(&mut self, statement: &Statement, sink: &mut Sink) -> Result<()> {
        let mut values = Vec::new();
        for value in &statement.values {
            values.push(self.value_of(value)?);
        }
        let values = if values.is_empty() { Params::Empty } else { Params::Positional(values) };
        let is_in_utc = self.is_in_utc;
        let (connection, waiter) = self.start_work()?;
        let described =
            waiter.answer(connection.prep(statement.sql.as_str()))?.map_err(driver_error)?.columns().to_vec();
        let result_column =
            |column: &Column| ResultColumn { name: column.name_str().into(), is_instant: is_instant(column) };
        let result: Vec<ResultColumn> = described.iter().map(result_column).collect();
        let wrapped = if is_in_utc { None } else { with_timestamps_in_utc(&statement.sql, &result, DIALECT) };
        let sql = wrapped.as_deref().unwrap_or(&statement.sql);
        let rows = waiter.answer(connection.exec_stream::<Row, _, _>(sql, values))?.map_err(driver_error)?;
        let mut columns = rows.columns().to_vec();
        for (column, original) in columns.iter_mut().zip(described).filter(|(_, original)| is_instant(original)) {
            *column = original;
        }
        if let Some(column) = columns.iter().find(|column| is_instant(column) && !is_in_utc && wrapped.is_none()) {
            let name = column.name_str();
            return Err(failed(format_args!(
                "the zone of the TIMESTAMP `{name}` cannot be told from a procedure; cast it to DATETIME"
            )));
        }
        sink.set_columns(columns.iter().map(source_column).collect())?;
        let mut rows = rows.ready_chunks(1_024);
        let mut line = 0;
        while let Some(chunk) = waiter.answer(rows.next())? {
            for row in chunk {
                let row = row.map_err(driver_error)?;
                // `Row::unwrap` gives the row's values. It panics only if one was taken out before.
                for (value, column) in row.unwrap().into_iter().zip(columns.iter()) {
                    add(value, column, sink);
                }
                line += 1;
                sink.end_row(line)?;
            }
        }
        drop(rows);
        self.busy = false;
        Ok(())
    }
}

impl Drop for Mysql {
    fn drop(&mut self) {
        let Some(connection) = self.connection.take() else { return };
        let busy = self.busy;
        self.waiter.wait_briefly(async move {
            if !busy {
                return connection.disconnect().await;
            }
            // A closed socket is not noticed by a query that is sending nothing.
            let mut other = Conn::new(connection.opts().clone()).await?;
            other.query_drop(format!("KILL CONNECTION {}", connection.id())).await?;
            other.disconnect().await
        });
    }
}

fn is_instant(column: &Column) -> bool {
    column.column_type() == ColumnType::MYSQL_TYPE_TIMESTAMP
}

fn source_column(column: &Column) -> SourceColumn {
    use ColumnType::*;
    let kind = match column.column_type() {
        MYSQL_TYPE_BIT if column.column_length() == 1 => AttributeType::Boolean,
        MYSQL_TYPE_TINY | MYSQL_TYPE_SHORT | MYSQL_TYPE_INT24 | MYSQL_TYPE_LONG | MYSQL_TYPE_LONGLONG
        | MYSQL_TYPE_YEAR | MYSQL_TYPE_BIT => AttributeType::Integer,
        MYSQL_TYPE_DECIMAL | MYSQL_TYPE_NEWDECIMAL => AttributeType::Decimal(column.decimals().min(18)),
        MYSQL_TYPE_FLOAT | MYSQL_TYPE_DOUBLE => AttributeType::Float,
        MYSQL_TYPE_DATE | MYSQL_TYPE_NEWDATE => AttributeType::Date,
        MYSQL_TYPE_DATETIME | MYSQL_TYPE_TIMESTAMP => AttributeType::Timestamp,
        _ => AttributeType::String,
    };
    let list = column.flags().contains(ColumnFlags::SET_FLAG);
    SourceColumn { list, zoned: is_instant(column), ..SourceColumn::new(column.name_str(), Native::Typed(kind)) }
}

fn add(value: Value, column: &Column, sink: &mut Sink) {
    use ColumnType::*;
    match (value, column.column_type()) {
        (Value::NULL, _) => sink.null(),
        (Value::Int(number), _) => sink.integer(number),
        (Value::UInt(number), _) => sink.integer(number),
        (Value::Float(float), _) => sink.formatted(format_args!("{float:?}")),
        (Value::Double(float), _) => sink.formatted(format_args!("{float:?}")),
        (Value::Bytes(bytes), MYSQL_TYPE_BIT) => {
            sink.integer(bytes.iter().fold(0u64, |bits, byte| bits << 8 | u64::from(*byte)))
        }
        (Value::Bytes(bytes), MYSQL_TYPE_DECIMAL | MYSQL_TYPE_NEWDECIMAL | MYSQL_TYPE_JSON) => sink.cell(bytes),
        (Value::Bytes(bytes), _) if column.flags().contains(ColumnFlags::SET_FLAG) => {
            sink.list(&String::from_utf8_lossy(&bytes).split(',').map(str::to_owned).collect::<Vec<_>>());
        }
        (Value::Bytes(bytes), _) if column.character_set() == BINARY => sink.binary(&bytes),
        (Value::Bytes(bytes), _) => sink.cell(bytes),
        (Value::Date(year, month, day, ..), MYSQL_TYPE_DATE | MYSQL_TYPE_NEWDATE) => {
            sink.formatted(format_args!("{year:04}-{month:02}-{day:02}"))
        }
        // No TIMESTAMP is this early, but its zero has this Unix time.
        (Value::Date(1970, 1, 1, 0, 0, 0, 0), MYSQL_TYPE_TIMESTAMP) => sink.cell("0000-00-00 00:00:00"),
        (Value::Date(year, month, day, hour, minute, second, micro), kind) => {
            let zone = if kind == MYSQL_TYPE_TIMESTAMP { "Z" } else { "" };
            sink.formatted(format_args!(
                "{year:04}-{month:02}-{day:02} {hour:02}:{minute:02}:{second:02}.{micro:06}{zone}"
            ));
        }
        (Value::Time(negative, days, hours, minute, second, micro), _) => {
            let sign = if negative { "-" } else { "" };
            let fraction = if micro > 0 { format!(".{micro:06}") } else { String::new() };
            sink.formatted(format_args!("{sign}{:02}:{minute:02}:{second:02}{fraction}", days * 24 + u32::from(hours)));
        }
    }
}
