//! A connection to PostgreSQL, and its snapshot.

use std::cell::Cell;
use std::error::Error as _;
use std::path::Path;

use futures_util::StreamExt;
use jiff::tz::TimeZone;
use tokio_postgres::config::{SslMode, SslNegotiation};
use tokio_postgres::types::Type;
use tokio_postgres::{Client, Config, SimpleQueryMessage};
use tokio_postgres_rustls::MakeRustlsConnect;

use super::contract::{Database, Moment, failed};
use super::dialect::{Dialect, Product};
use super::parameters::{Bound, Statement};
use super::postgres_values::{AsText, Bytes, Wire, source_column, with_casts};
use super::tls::{Mode, Requested};
use super::url::{for_postgres_driver, password_in_environment};
use super::waiting::Waiter;
use crate::config::{Connection, Driver};
use crate::model::{Cancel, Error, Result, Time};
use crate::source::Sink;
use crate::source::raw::SourceColumn;

/// Every transaction holds a lock on its own virtual id, and any role may list those. A role without privileges
/// sees no start times, so the server's own start is the bound of last resort.
const OPEN_TRANSACTIONS: &str = "
    SELECT DISTINCT l.virtualtransaction,
           (extract(epoch FROM coalesce(a.xact_start, a.backend_start, pg_postmaster_start_time())) * 1000000)::bigint
    FROM pg_locks l LEFT JOIN pg_stat_activity a ON a.pid = l.pid
    WHERE l.pid IS DISTINCT FROM pg_backend_pid() AND l.locktype IN ('virtualxid', 'transactionid')
      AND (a.pid IS NULL OR (a.datname = current_database() AND a.usesysid IS NOT NULL AND a.application_name <> 'liveset'))";
const CLOCK: &str = "SELECT (extract(epoch FROM clock_timestamp()) * 1000000)::bigint, pg_is_in_recovery()::integer";

pub(super) struct Postgres {
    client: Client,
    tls: MakeRustlsConnect,
    zone: TimeZone,
    /// Whether the server may still be working on a query.
    busy: Cell<bool>,
    waiter: Waiter,
}

/// `texts` gives the rows of a query.
pub(super) fn moment_by(texts: impl Fn(&str) -> Result<Vec<Vec<String>>>) -> Result<Moment> {
    let micros = |text: &str| text.parse().map(Time).map_err(failed);
    let Some([clock, in_recovery]) = texts(CLOCK)?.pop().and_then(|row| <[String; 2]>::try_from(row).ok()) else {
        return Err(failed("the server did not tell its time"));
    };
    let mut open = Vec::new();
    for row in texts(OPEN_TRANSACTIONS)? {
        open.push((row[0].clone(), micros(&row[1])?));
    }
    Ok(Moment { clock: micros(&clock)?, open_transactions: Some(open), is_standby: in_recovery == "1" })
}

/// The bound for a session in `zone`, which is how it compares an instant with a timestamp that has none.
pub(super) fn text_of(value: &Bound, zone: &TimeZone) -> Option<String> {
    match value {
        Bound::Since { instant, local } if *local < instant.local(zone) => {
            Some(Time::from_local(*local, zone).to_string())
        }
        Bound::Since { instant, .. } => Some(instant.to_string()),
        other => other.text(zone),
    }
}

fn driver_error(error: tokio_postgres::Error) -> Error {
    match (error.as_db_error(), error.source()) {
        (Some(server), _) => match server.hint() {
            Some(hint) => failed(format_args!("{} ({hint})", server.message())),
            None => failed(server.message()),
        },
        (None, Some(cause)) => failed(format_args!("{error}: {cause}")),
        (None, None) => failed(error),
    }
}

impl Postgres {
    pub(super) fn open(connection: &Connection, home: &Path, cancel: &Cancel) -> Result<Self> {
        let (url, requested) = Requested::split_from(connection.url.reveal())?;
        let tls = requested.for_postgres(home)?;
        let mut config: Config = for_postgres_driver(&url)?.parse().map_err(driver_error)?;
        if let Some(password) = password_in_environment(Driver::Postgres).filter(|_| config.get_password().is_none()) {
            config.password(password);
        }
        config.ssl_mode(match tls.mode {
            Mode::Disable => SslMode::Disable,
            Mode::Prefer if config.get_ssl_negotiation() != SslNegotiation::Direct => SslMode::Prefer,
            _ => SslMode::Require,
        });
        if config.get_application_name().is_none() {
            config.application_name("liveset");
        }
        let waiter = Waiter::new(connection, cancel)?;
        let mut tls = tls.client_config()?;
        // The server asks for this under `sslnegotiation=direct`.
        tls.alpn_protocols = vec![b"postgresql".to_vec()];
        let tls = MakeRustlsConnect::new(tls);
        let (client, socket) = waiter.connect(config.connect(tls.clone()))?.map_err(driver_error)?;
        waiter.runtime.spawn(socket);
        Ok(Self { client, tls, zone: connection.timezone.0.clone(), busy: Cell::new(false), waiter })
    }

    /// A small result, in the protocol that prepares nothing.
    fn texts(&self, sql: &str) -> Result<Vec<Vec<String>>> {
        let mut rows = Vec::new();
        for message in self.waiter.answer(self.client.simple_query(sql))?.map_err(driver_error)? {
            if let SimpleQueryMessage::Row(row) = message {
                rows.push((0..row.len()).map(|at| row.get(at).unwrap_or_default().to_owned()).collect());
            }
        }
        Ok(rows)
    }

    /// A server that has refused a statement has also stopped working on it, so there is nothing to cancel.
    fn refusal(&self, error: tokio_postgres::Error) -> Error {
        if error.as_db_error().is_some() {
            self.busy.set(false);
        }
        driver_error(error)
    }

    fn prepare(&self, sql: &str, statement: &Statement) -> Result<tokio_postgres::Statement> {
        let mut kinds = Vec::new();
        for (at, value) in statement.values.iter().enumerate() {
            kinds.push(match value {
                Bound::Since { .. } => Type::TIMESTAMPTZ,
                _ if statement.untyped.contains(&at) => Type::TEXT,
                _ => Type::UNKNOWN,
            });
        }
        self.waiter.answer(self.client.prepare_typed(sql, &kinds))?.map_err(|error| self.refusal(error))
    }
}

impl Database for Postgres {
    fn dialect(&self) -> Dialect {
        Dialect { server: Product::Postgres, odbc: false }
    }

    fn begin(&mut self) -> Result<Moment> {
        // Nothing is prepared before `BEGIN`: until then, a pooler may send each message to another server.
        let moment = moment_by(|sql| self.texts(sql))?;
        let start = async {
            self.client
                .batch_execute("BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY; SET LOCAL DateStyle = ISO")
                .await?;
            let zone = self.zone.iana_name().unwrap_or("UTC");
            self.client.execute("SELECT set_config('TimeZone', $1, true)", &[&zone]).await?;
            self.client.batch_execute("SAVEPOINT opened").await
        };
        self.waiter.answer(start)?.map_err(driver_error)?;
        Ok(moment)
    }

    /// The rows of an abandoned query are read to their end first. A cancellation might hit the next one instead.
    fn recover(&mut self) -> Result<()> {
        self.waiter.answer(self.client.batch_execute("ROLLBACK TO SAVEPOINT opened"))?.map_err(driver_error)?;
        self.busy.set(false);
        Ok(())
    }

    fn describe(&mut self, statement: &Statement) -> Result<Vec<SourceColumn>> {
        self.busy.set(true);
        let prepared = self.prepare(&statement.sql, statement)?;
        self.busy.set(false);
        Ok(prepared.columns().iter().map(source_column).collect())
    }

    fn query(&mut self, statement: &Statement, sink: &mut Sink) -> Result<()> {
        self.busy.set(true);
        let mut prepared = self.prepare(&statement.sql, statement)?;
        sink.set_columns(prepared.columns().iter().map(source_column).collect())?;
        let wires: Vec<Wire> = prepared.columns().iter().map(|column| Wire::of(column.type_())).collect();
        if let Some(sql) = with_casts(&statement.sql, &wires) {
            prepared = self.prepare(&sql, statement)?;
        }
        let values = statement.values.iter().map(|value| AsText(text_of(value, &self.zone)));
        let rows =
            self.waiter.answer(self.client.query_raw(&prepared, values))?.map_err(|error| self.refusal(error))?;
        let mut rows = std::pin::pin!(rows.ready_chunks(1_024));
        let mut line = 0;
        while let Some(chunk) = self.waiter.answer(rows.next())? {
            for row in chunk {
                let row = row.map_err(|error| self.refusal(error))?;
                for (column, wire) in wires.iter().enumerate() {
                    match row.try_get::<_, Option<Bytes>>(column).map_err(driver_error)? {
                        None => sink.null(),
                        Some(Bytes(bytes)) => {
                            wire.add(bytes, sink).ok_or_else(|| failed("the server sent a malformed value"))?
                        }
                    }
                }
                line += 1;
                sink.end_row(line)?;
            }
        }
        self.busy.set(false);
        Ok(())
    }
}

impl Drop for Postgres {
    /// A closed socket is not noticed by a query that is sending nothing, so it is cancelled too.
    fn drop(&mut self) {
        if self.busy.get() {
            self.waiter.wait_briefly(self.client.cancel_token().cancel_query(self.tls.clone()));
        } else {
            // The driver keeps some statements prepared, whose names would clash with those of a pooler's next client.
            self.waiter.wait_briefly(self.client.batch_execute("DEALLOCATE ALL; COMMIT"));
        }
    }
}
