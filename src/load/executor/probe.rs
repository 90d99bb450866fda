//! Tries a dataset's source without loading it.

use std::sync::atomic::AtomicU64;

use crate::config::{Config, Definition, SourceDefinition};
use crate::model::{Cancel, Result, find_name, suggest};
use crate::source::database::{Bound, Composer, Session};
use crate::source::files::{Files, Reader};
use crate::source::{RawBatch, Sink};

/// The columns of the first batch.
fn columns_of_files(
    pattern: &str,
    source: &SourceDefinition,
    definition: &Definition,
    config: &Config,
) -> Result<Vec<String>> {
    let mut columns = None;
    let mut first_batch = |batch: RawBatch| {
        if let Some(rejection) = batch.rejected.first().filter(|_| definition.checks.max_rejected == 0) {
            bail!(UnreadableValue, "{}", rejection.message);
        }
        columns = Some(batch.columns.into_iter().map(|column| column.name).collect());
        bail!(Cancelled, "one batch is enough")
    };
    let bytes_read = AtomicU64::new(0);
    let reader = Reader::of_source(source, definition.key_names(), &bytes_read);
    let read = Files::find(&config.home, pattern)?.read(&reader, &mut Sink::new(&Cancel::default(), &mut first_batch));
    match columns {
        Some(columns) => Ok(columns),
        None => read.map(|()| Vec::new()),
    }
}

/// Says what the source holds, after checking that it has the columns that the definition names.
pub(crate) fn probe(config: &Config, definition: &Definition, source: &SourceDefinition) -> Result<String> {
    let mut columns = Vec::new();
    if let Some(pattern) = &source.file {
        columns = columns_of_files(pattern, source, definition, config)?;
    } else if let Some(name) = &source.connection
        && let Some(connection) = config.settings.connections.get(name)
    {
        let mut session = Session::open(name, connection, &config.home, &Cancel::default())?;
        if !source.has_query() {
            return Ok("connected".into());
        }
        columns =
            Composer::new(&mut session, definition, source, &connection.timezone.0, &|_| Ok(Bound::Null)).columns()?;
    }
    let names = || columns.iter().map(String::as_str);
    // Rules may bring other columns than the source's own query.
    let mut required = if source.rules.is_empty() && !columns.is_empty() { definition.required() } else { Vec::new() };
    if source.is_named() {
        required.retain(|(setting, _)| *setting == "key");
    }
    match required.into_iter().find(|(_, name)| find_name(name, names()).is_none()) {
        Some((setting, name)) => bail!(
            SchemaChanged,
            "`{setting}` names the column `{name}`, which the source does not have{}",
            suggest(name, names())
        ),
        None => Ok(format!("{} column(s)", columns.len())),
    }
}
