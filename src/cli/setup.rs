//! `liveset init` and `liveset add`: write config, and never overwrite any.

use std::path::{Path, PathBuf};

use serde_json::json;

use super::additions::{Additions, NewSource};
use super::arguments::{Global, NewDataset};
use super::client::Client;
use super::home::SAMPLE_DATABASE;
use super::output::{printable, say};
use super::relations::{self, KnownTable};
use crate::config::{Config, Connection, FileFormat, Settings, unzipped_name};
use crate::model::{AtPath, Cancel, DatasetKey, Result, from_json};
use crate::source::database::{Session, sqlite_tables};

/// Each file's path under `config/`, and its text.
const SAMPLE_FILES: [(&str, &str); 6] = [
    ("datasets/invoices.toml", include_str!("../../config/datasets/invoices.toml")),
    ("datasets/invoice_lines.toml", include_str!("../../config/datasets/invoice_lines.toml")),
    ("datasets/payments.toml", include_str!("../../config/datasets/payments.toml")),
    ("datasets/suppliers.toml", include_str!("../../config/datasets/suppliers.toml")),
    ("plans/nightly.toml", include_str!("../../config/plans/nightly.toml")),
    ("dashboards/payables.toml", include_str!("../../config/dashboards/payables.toml")),
];

pub(super) fn init(global: &Global, files: &[PathBuf]) -> Result<()> {
    let mut additions = Additions::default();
    if files.is_empty() {
        for (name, text) in SAMPLE_FILES {
            additions.add_file(name.to_owned(), text.to_owned());
        }
        additions.add_connection("sample".to_owned(), format!("sqlite:{SAMPLE_DATABASE}"));
    }
    for file in files {
        add_datasets_of_file(&mut additions, file, &global.home)?;
    }
    write_and_report(&additions, global)
}

pub(super) fn add(global: &Global, new: NewDataset) -> Result<()> {
    let mut additions = Additions::default();
    let mut source = NewSource { table: new.table, sql: new.sql, ..NewSource::default() };
    if let Some(file) = &new.file {
        FileFormat::of(file)?;
        source.file = Some(path_for_config(file, &global.home)?);
    }
    let mut key = new.key;
    let mut relations = String::new();
    if let Some(given) = new.connection {
        let (name, connection) = find_or_add_connection(&mut additions, given, &new.dataset, &global.home);
        // If it cannot be reached, the warning below says so.
        if let (Some(table), Some(connection)) = (&mut source.table, connection)
            && let Ok((mut session, primary_key)) = open_at_table(&name, &connection, table, &global.home)
        {
            if key.is_empty() {
                key = primary_key;
            }
            let mut known = tables_in_config(&name, &global.home);
            known.push(KnownTable { table: table.clone(), dataset: new.dataset.clone(), key: key.clone() });
            relations = relations::text_of(&new.dataset, &session.foreign_keys(table).unwrap_or_default(), &known);
        }
        source.connection = Some(name);
    }
    additions.add_dataset(&new.dataset, &key, source, &relations);
    write_and_report(&additions, global)?;
    // Only a warning, since a source may be out of reach while its config is written.
    let config = Config::read(&global.home)?;
    let definition = config.definition(&new.dataset)?;
    if let Err(error) = crate::load::probe(&config, definition, &definition.sources[0]) {
        eprintln!("warning: a load would fail now: {}", printable(&error.message));
        eprintln!("If you mistyped, mend what was written, or {} and add it again.", additions.how_to_undo());
    }
    Ok(())
}

/// A session in which the table can be asked about, and its primary key. PostgreSQL folds a bare name to lower case,
/// so if that finds no table, `table` becomes the name as it was typed, in quotes.
fn open_at_table(
    name: &str,
    connection: &Connection,
    table: &mut String,
    home: &Path,
) -> Result<(Session, Vec<String>)> {
    let mut session = Session::open(name, connection, home, &Cancel::default())?;
    if let Ok(primary_key) = session.primary_key(table) {
        return Ok((session, primary_key));
    }
    // The error may have ended that session's transaction.
    let mut session = Session::open(name, connection, home, &Cancel::default())?;
    let parts: Vec<String> = table.split('.').map(|part| format!("\"{part}\"")).collect();
    let as_typed = parts.join(".");
    let primary_key = session.primary_key(&as_typed)?;
    *table = as_typed;
    Ok((session, primary_key))
}

/// The name of the connection that is `given` by its name or its URL, and its settings unless they are not valid.
/// A URL that no connection has yet gets one that is named after the dataset.
fn find_or_add_connection(
    additions: &mut Additions,
    given: String,
    dataset: &DatasetKey,
    home: &Path,
) -> (String, Option<Connection>) {
    let mut known = Settings::read(home).map(|settings| settings.connections).unwrap_or_default();
    if !given.contains(':') {
        let connection = known.remove(&given);
        return (given, connection);
    }
    let new: Option<Connection> = serde_json::from_value(json!({"url": given})).ok();
    let has_its_url =
        |connection: &Connection| new.as_ref().is_some_and(|new| new.url.reveal() == connection.url.reveal());
    if let Some((name, connection)) = known.into_iter().find(|(_, connection)| has_its_url(connection)) {
        return (name, Some(connection));
    }
    additions.add_connection(dataset.to_string(), given);
    (dataset.to_string(), new)
}

/// Adds a dataset for a file of rows, or one for each table of a SQLite database.
fn add_datasets_of_file(additions: &mut Additions, file: &Path, home: &Path) -> Result<()> {
    let path = path_for_config(file, home)?;
    let key = key_for(&without_extensions(file))?;
    let Err(unknown_format) = FileFormat::of(file) else {
        additions.add_dataset(&key, &[], NewSource { file: Some(path), ..NewSource::default() }, "");
        return Ok(());
    };
    let tables = sqlite_tables(file).unwrap_or_default();
    if tables.is_empty() {
        return Err(unknown_format);
    }
    let url = format!("sqlite:{path}");
    let mut known = Vec::new();
    for table in tables {
        let dataset = key_for(&table.name)?;
        // Without quotes, the text before a dot would name a schema.
        let name = if table.name.contains('.') { format!("\"{}\"", table.name) } else { table.name };
        known.push(KnownTable { table: name, dataset, key: table.primary_key });
    }
    let connection: Connection =
        from_json(json!({"url": format!("sqlite:{}", std::path::absolute(file).at_path(file)?.display())}))?;
    let mut session = Session::open(key.as_str(), &connection, home, &Cancel::default())?;
    for KnownTable { table, dataset, key: primary_key } in &known {
        let relations = relations::text_of(dataset, &session.foreign_keys(table).unwrap_or_default(), &known);
        let source =
            NewSource { connection: Some(key.to_string()), table: Some(table.clone()), ..NewSource::default() };
        additions.add_dataset(dataset, primary_key, source, &relations);
    }
    additions.add_connection(key.to_string(), url);
    Ok(())
}

/// The datasets that are whole tables of the connection.
fn tables_in_config(connection: &str, home: &Path) -> Vec<KnownTable> {
    let mut known = Vec::new();
    for (dataset, definition) in Config::read(home).map(|config| config.datasets).unwrap_or_default() {
        if let [source] = &definition.sources[..]
            && source.connection.as_deref() == Some(connection)
            && let Some(table) = source.table.clone()
        {
            known.push(KnownTable { table, dataset, key: definition.key_names().to_vec() });
        }
    }
    known
}

/// `orders.csv.gz` is `orders`.
fn without_extensions(file: &Path) -> String {
    let unzipped = unzipped_name(file);
    match unzipped.rsplit_once('.') {
        Some((stem, _)) => stem.to_owned(),
        None => unzipped,
    }
}

/// "Budget 2024" is `budget_2024`.
fn key_for(name: &str) -> Result<DatasetKey> {
    let mut parts = Vec::new();
    for between_hyphens in name.split('-') {
        let mut words = crate::engine::words::words(between_hyphens);
        words.retain(|word| word.is_ascii());
        let part = words.join("_");
        if !part.is_empty() {
            parts.push(part);
        }
    }
    let Ok(key) = parts.join("-").parse() else {
        bail!(InvalidRequest, "no key can be made from `{name}`; choose one with `liveset add KEY FILE`");
    };
    Ok(key)
}

/// The path from the home if the file lies within it, so that the home can be moved. The file must exist.
fn path_for_config(file: &Path, home: &Path) -> Result<String> {
    let absolute = std::path::absolute(file).at_path(file)?;
    crate::source::files::Files::find(home, &absolute.to_string_lossy())?;
    let path = absolute.strip_prefix(home).unwrap_or(&absolute);
    Ok(path.to_string_lossy().into_owned())
}

/// Writes the additions, has the home's server read them if one runs, and says what to do next.
fn write_and_report(additions: &Additions, global: &Global) -> Result<()> {
    additions.write(&global.home)?;
    let datasets = additions.dataset_keys();
    let next_step = if global.url.is_none()
        && let Some(server) = Client::to_server(global)?
    {
        server.send("POST", "/config/reload", &json!({}))?;
        format!("The server has read it. Next: liveset load {}", datasets.first().unwrap_or(&"KEY"))
    } else {
        "Next: liveset serve".to_owned()
    };
    if global.json {
        say(json!({"datasets": datasets}));
        return Ok(());
    }
    let mut lines = Vec::new();
    for name in additions.file_names() {
        lines.push(format!("Wrote {}", global.home.join("config").join(name).display()));
    }
    lines.push(next_step);
    say(lines.join("\n"));
    Ok(())
}
