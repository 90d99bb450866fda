//! Any database with an ODBC driver: the way to Oracle and SQL Server.

use std::collections::BTreeSet;

use jiff::tz::TimeZone;
use odbc_api::buffers::{ColumnarBuffer, WCharColumn};
use odbc_api::parameter::{InputParameter, VarCharBox, VarWCharBox};
use odbc_api::{ConnectionOptions, Cursor, DataType, ResultSetMetadata};
use parking_lot::Mutex;

use super::contract::{Database, Moment, failed};
use super::dialect::{Dialect, Product};
use super::odbc_binding::Binding;
use super::parameters::{Bound, Statement};
use super::{mysql, postgres};
use crate::config::Connection;
use crate::model::{AttributeType, Result, Time};
use crate::source::Sink;
use crate::source::raw::{Native, SourceColumn};

/// The most UTF-16 units that a block holds for one value, and for all of them. Text is fetched wide, since narrow
/// text is in whatever character set the driver is set to.
const VALUE_UNITS: usize = 8 << 10;
const BLOCK_UNITS: usize = 8 << 20;
/// The code by which SQL Server's driver describes a `datetimeoffset`.
const SQL_SS_TIMESTAMPOFFSET: i16 = -155;

/// Queries that have given a value too wide for a block. They are read a value at a time from then on.
static WIDE_QUERIES: Mutex<BTreeSet<String>> = Mutex::new(BTreeSet::new());

pub(super) struct Odbc {
    connection: odbc_api::Connection<'static>,
    server: Product,
    zone: TimeZone,
    timeout_seconds: usize,
}

fn product_named(name: &str) -> Product {
    const KNOWN: [(&str, Product); 6] = [
        ("postgres", Product::Postgres),
        ("sqlite", Product::Sqlite),
        ("oracle", Product::Oracle),
        ("sql server", Product::SqlServer),
        ("mysql", Product::Mysql),
        ("mariadb", Product::Mysql),
    ];
    let name = name.to_lowercase();
    for (word, product) in KNOWN {
        if name.contains(word) {
            return product;
        }
    }
    Product::Other
}

struct Description {
    columns: Vec<SourceColumn>,
    /// The UTF-16 units that each column's values need as text.
    widths: Vec<usize>,
}

impl Odbc {
    pub(super) fn open(connection: &Connection) -> Result<Self> {
        let login_timeout_sec = Some(connection.connect_timeout.0.as_secs().clamp(1, 86_400) as u32);
        let options = ConnectionOptions { login_timeout_sec, ..Default::default() };
        let environment = odbc_api::environment().map_err(failed)?;
        let opened = environment
            .connect_with_connection_string(&connection.url.reveal()["odbc:".len()..], options)
            .map_err(failed)?;
        let server = product_named(&opened.database_management_system_name().map_err(failed)?);
        let timeout_seconds = connection.stall_timeout.0.as_secs().clamp(1, 86_400) as usize;
        Ok(Self { connection: opened, server, zone: connection.timezone.0.clone(), timeout_seconds })
    }

    fn execute(&self, sql: &str, values: &[Bound]) -> Result<Option<impl Cursor + '_>> {
        let parameter = |value: &Bound| -> Box<dyn InputParameter> {
            match Binding::of(value, self.server, &self.zone) {
                Binding::Null => Box::new(VarCharBox::null()),
                Binding::Integer(number) => Box::new(number),
                Binding::Narrow(text) => Box::new(VarCharBox::from_string(text)),
                Binding::Wide(text) => Box::new(VarWCharBox::from_str_slice(&text)),
            }
        };
        let values: Vec<_> = values.iter().map(parameter).collect();
        let timeout = if self.server == Product::Sqlite { None } else { Some(self.timeout_seconds) };
        self.connection.execute(sql, &values[..], timeout).map_err(failed)
    }

    /// A small result, as text.
    fn texts(&self, sql: &str) -> Result<Vec<Vec<String>>> {
        let mut rows = Vec::new();
        let Some(mut cursor) = self.execute(sql, &[])? else { return Ok(rows) };
        let column_count = cursor.num_result_cols().map_err(failed)? as u16;
        let mut bytes = Vec::new();
        while let Some(mut row) = cursor.next_row().map_err(failed)? {
            let mut texts = Vec::new();
            for column in 1..=column_count {
                row.get_text(column, &mut bytes).map_err(failed)?;
                texts.push(String::from_utf8_lossy(&bytes).into_owned());
            }
            rows.push(texts);
        }
        Ok(rows)
    }

    /// The first value of a result, or an empty text.
    fn text(&self, sql: &str) -> Result<String> {
        Ok(self.texts(sql)?.into_iter().flatten().next().unwrap_or_default())
    }

    fn moment(&self) -> Result<Moment> {
        let utc = |sql| Time::try_from(self.text(sql)?);
        Ok(Moment::at(match self.server {
            Product::Postgres => return postgres::moment_by(|sql| self.texts(sql)),
            Product::Oracle => {
                utc("SELECT TO_CHAR(SYS_EXTRACT_UTC(SYSTIMESTAMP), 'YYYY-MM-DD HH24:MI:SS.FF6') FROM dual")?
            }
            Product::SqlServer => utc("SELECT CONVERT(varchar(30), SYSUTCDATETIME(), 126)")?,
            Product::Mysql => utc("SELECT CAST(UTC_TIMESTAMP(6) AS CHAR)")?,
            Product::Sqlite | Product::Other => Time::now(),
        }))
    }

    fn description(&self, result: &mut impl ResultSetMetadata) -> Result<Description> {
        let column_count = result.num_result_cols().map_err(failed)? as u16;
        let mut columns = Vec::new();
        let mut widths = Vec::new();
        for number in 1..=column_count {
            let data_type = result.col_data_type(number).map_err(failed)?;
            let native = self.native(data_type);
            let mut column = SourceColumn::new(result.col_name(number).map_err(failed)?, native);
            column.opaque = self.server == Product::Postgres;
            column.zoned = self.is_instant(data_type);
            columns.push(column);
            widths.push(match native {
                Native::Typed(kind) if !kind.is_text() => 128,
                _ => data_type.utf16_len().map_or(VALUE_UNITS, usize::from).clamp(128, VALUE_UNITS),
            });
        }
        Ok(Description { columns, widths })
    }

    fn is_instant(&self, data_type: DataType) -> bool {
        let is_offset = matches!(data_type, DataType::Other { data_type, .. } if data_type.0 == SQL_SS_TIMESTAMPOFFSET);
        is_offset && self.server == Product::SqlServer
    }

    fn native(&self, data_type: DataType) -> Native {
        match data_type {
            DataType::Bit => Native::Typed(AttributeType::Boolean),
            DataType::TinyInt | DataType::SmallInt | DataType::Integer | DataType::BigInt => {
                Native::Typed(AttributeType::Integer)
            }
            // Drivers invent a scale for numbers that have none, so the values decide it.
            DataType::Numeric { .. } | DataType::Decimal { .. } => Native::Typed(AttributeType::Decimal(0)),
            // These two report numbers of no declared size as doubles, but spell them exactly.
            DataType::Float { .. } | DataType::Double if matches!(self.server, Product::Oracle | Product::Sqlite) => {
                Native::Unknown
            }
            DataType::Float { .. } | DataType::Real | DataType::Double => Native::Typed(AttributeType::Float),
            DataType::Date => Native::Typed(AttributeType::Date),
            DataType::Timestamp { .. } => Native::Typed(AttributeType::Timestamp),
            _ if self.server == Product::Sqlite => Native::Unknown,
            _ if self.is_instant(data_type) => Native::Typed(AttributeType::Timestamp),
            DataType::Other { .. } => Native::Quoted,
            _ => Native::Typed(AttributeType::String),
        }
    }

    fn run(&self, sql: &str) -> Result<()> {
        self.execute(sql, &[])?;
        Ok(())
    }

    /// On SQL Server.
    fn allows_snapshots(&self) -> Result<bool> {
        Ok(self.text("SELECT snapshot_isolation_state FROM sys.databases WHERE database_id = DB_ID()")? == "1")
    }

    /// What must be set before the transaction starts.
    fn set_up_session(&self) -> Result<()> {
        let zone = self.zone.iana_name().unwrap_or("UTC");
        match self.server {
            Product::Postgres => self.run(&format!("SET TimeZone = '{zone}'")),
            Product::Oracle => {
                self.run(&format!("ALTER SESSION SET NLS_NUMERIC_CHARACTERS = '.,' TIME_ZONE = '{zone}'"))
            }
            Product::SqlServer if self.allows_snapshots()? => self.run("SET TRANSACTION ISOLATION LEVEL SNAPSHOT"),
            _ => Ok(()),
        }
    }
}

impl Database for Odbc {
    fn dialect(&self) -> Dialect {
        Dialect { server: self.server, odbc: true }
    }

    fn begin(&mut self) -> Result<Moment> {
        let moment = self.moment()?;
        self.set_up_session()?;
        self.connection.set_autocommit(false).map_err(failed)?;
        match self.server {
            Product::Postgres => self.run("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ READ ONLY")?,
            Product::Oracle => self.run("SET TRANSACTION READ ONLY")?,
            Product::Mysql => self
                .run("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ")
                .and_then(|()| self.run("START TRANSACTION WITH CONSISTENT SNAPSHOT, READ ONLY"))?,
            Product::Sqlite | Product::SqlServer | Product::Other => {}
        }
        Ok(moment)
    }

    /// Whether a failure has ended the transaction cannot be told for every driver.
    fn recover(&mut self) -> Result<()> {
        Err(failed("the snapshot may have ended"))
    }

    fn snapshot_gap(&mut self, sql: &str) -> Result<Option<String>> {
        Ok(match self.server {
            Product::SqlServer if !self.allows_snapshots()? => {
                Some("its database has ALLOW_SNAPSHOT_ISOLATION off".to_owned())
            }
            Product::Mysql => {
                let tables =
                    self.texts(mysql::WITHOUT_TRANSACTIONS)?.into_iter().map(|row| (row[0].clone(), row[1].clone()));
                mysql::first_outside_snapshot(tables.collect(), sql)
            }
            Product::Other => Some("Liveset does not know how to ask this database for a snapshot".to_owned()),
            Product::SqlServer | Product::Postgres | Product::Oracle | Product::Sqlite => None,
        })
    }

    fn describe(&mut self, statement: &Statement) -> Result<Vec<SourceColumn>> {
        let mut cursor =
            self.execute(&statement.sql, &statement.values)?.ok_or_else(|| failed("the query gives no rows"))?;
        Ok(self.description(&mut cursor)?.columns)
    }

    fn query(&mut self, statement: &Statement, sink: &mut Sink) -> Result<()> {
        let mut cursor =
            self.execute(&statement.sql, &statement.values)?.ok_or_else(|| failed("the query gives no rows"))?;
        let Description { columns, widths } = self.description(&mut cursor)?;
        sink.set_columns(columns)?;
        if WIDE_QUERIES.lock().contains(&statement.sql) {
            return read_by_value(cursor, widths.len() as u16, sink);
        }
        let mut line = 0;
        let block_rows = (BLOCK_UNITS / widths.iter().sum::<usize>().max(1)).clamp(1, 5_000);
        let mut buffers = Vec::new();
        for (number, width) in (1..).zip(&widths) {
            buffers.push((
                number,
                WCharColumn::try_new(block_rows, *width)
                    .map_err(|_| failed("a block of rows does not fit in memory"))?,
            ));
        }
        let mut blocks = cursor.bind_buffer(ColumnarBuffer::new(buffers)).map_err(failed)?;
        loop {
            sink.cancel.check()?;
            let block = match blocks.fetch_with_truncation_check(true) {
                Ok(Some(block)) => block,
                Ok(None) => return Ok(()),
                Err(odbc_api::Error::TooLargeValueForBuffer { .. }) => {
                    WIDE_QUERIES.lock().insert(statement.sql.clone());
                    bail!(Interrupted, "a value is wider than the driver announced, so the source must be read again");
                }
                Err(cause) => return Err(failed(cause)),
            };
            for row in 0..block.num_rows() {
                for column in 0..block.num_cols() {
                    match block.column(column).get(row) {
                        Some(units) => sink.cell(decoded(units)?),
                        None => sink.null(),
                    }
                }
                line += 1;
                sink.end_row(line)?;
            }
        }
    }
}

fn decoded(units: &[u16]) -> Result<String> {
    String::from_utf16(units).map_err(|_| failed("the driver gave text that is not UTF-16"))
}

/// Slower than reading in blocks, but takes values of any width.
fn read_by_value(mut cursor: impl Cursor, column_count: u16, sink: &mut Sink) -> Result<()> {
    let mut units = Vec::new();
    let mut line = 0;
    while let Some(mut row) = cursor.next_row().map_err(failed)? {
        for column in 1..=column_count {
            let has_value = row.get_wide_text(column, &mut units).map_err(failed)?;
            if has_value {
                sink.cell(decoded(&units)?);
            } else {
                sink.null();
            }
        }
        line += 1;
        sink.end_row(line)?;
    }
    Ok(())
}

impl Drop for Odbc {
    fn drop(&mut self) {
        let _ = self.connection.rollback();
    }
}
