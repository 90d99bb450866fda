//! Tries a dataset's source without loading it.

use std::sync::atomic::AtomicU64;

use crate::config::{Config, Definition};
use crate::model::{Cancel, Result, find_name, suggest};
use crate::source::database::{Bound, Composer, Session};
use crate::source::files::{Files, Reader};
use crate::source::{RawBatch, Sink};

/// The columns of the first batch.
fn columns_of_files(pattern: &str, definition: &Definition, config: &Config) -> Result<Vec<String>> {
    let mut columns = None;
    let mut first_batch = |batch: RawBatch| {
        if let Some(rejection) = batch.rejected.first().filter(|_| definition.checks.max_rejected == 0) {
            bail!(UnreadableValue, "{}", rejection.message);
        }
        columns = Some(batch.columns.into_iter().map(|column| column.name).collect());
        bail!(Cancelled, "one batch is enough")
    };
    let bytes_read = AtomicU64::new(0);
    let reader = Reader::of_source(definition, &bytes_read);
    let read = Files::find(&config.home, pattern)?.read(&reader, &mut Sink::new(&Cancel::default(), &mut first_batch));
    match columns {
        Some(columns) => Ok(columns),
        None => read.map(|()| Vec::new()),
    }
}

/// Says what the source holds, after checking that it has the columns that the definition names.
pub(crate) fn probe(config: &Config, definition: &Definition) -> Result<String> {
    let source = &definition.source;
    let mut columns = Vec::new();
    if let Some(pattern) = &source.file {
        columns = columns_of_files(pattern, definition, config)?;
    } else if let Some(name) = &source.connection
        && let Some(connection) = config.settings.connections.get(name)
    {
        let mut session = Session::open(name, connection, &config.home, &Cancel::default())?;
        if source.sql.is_none() && source.table.is_none() {
            return Ok("connected".into());
        }
        columns = Composer::new(&mut session, definition, &connection.timezone.0, &|_| Ok(Bound::Null)).columns()?;
    }
    let names = || columns.iter().map(String::as_str);
    // Rules may bring other columns than the source's own query.
    let mut required = definition.required().into_iter().filter(|_| definition.rules.is_empty() && !columns.is_empty());
    match required.find(|(_, name)| find_name(name, names()).is_none()) {
        Some((setting, name)) => bail!(
            SchemaChanged,
            "`{setting}` names the column `{name}`, which the source does not have{}",
            suggest(name, names())
        ),
        None => Ok(format!("{} column(s)", columns.len())),
    }
}
