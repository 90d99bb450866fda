//! `liveset init` and `liveset add`: write config, and never overwrite any.

use std::io::Write;
use std::path::{Path, PathBuf};

use serde_json::json;

use super::arguments::{Global, NewDataset};
use super::client::Client;
use super::home::{SAMPLE_DATABASE, provide_sample};
use super::output::say;
use crate::config::{Config, FileFormat};
use crate::model::{AtPath, DatasetKey, Result};
use crate::source::database::sqlite_tables;

const SETTINGS: &str = include_str!("../../config/liveset.toml");
const SAMPLE: [(&str, &str); 4] = [
    ("datasets/invoices.toml", include_str!("../../config/datasets/invoices.toml")),
    ("datasets/suppliers.toml", include_str!("../../config/datasets/suppliers.toml")),
    ("plans/nightly.toml", include_str!("../../config/plans/nightly.toml")),
    ("dashboards/payables.toml", include_str!("../../config/dashboards/payables.toml")),
];

fn quoted(text: &str) -> String {
    toml::Value::from(text).to_string()
}

/// Changes to a home's config, made together or not at all.
#[derive(Default)]
struct Additions {
    /// By their place under `config/`.
    files: Vec<(String, String)>,
    connections: Vec<(String, String)>,
}

impl Additions {
    fn dataset(&mut self, dataset: &DatasetKey, key: &[String], source: &[(&str, &str)]) {
        let key: Vec<String> = key.iter().map(|part| quoted(part.trim())).collect();
        let key = if key.is_empty() {
            "# With a key, rows can be changed one by one.\n# key = [\"id\"]".to_owned()
        } else {
            format!("key = [{}]", key.join(", "))
        };
        let settings: String = source.iter().map(|(name, value)| format!("{name} = {}\n", quoted(value))).collect();
        self.files.push((format!("datasets/{dataset}.toml"), format!("{key}\n\n[source]\n{settings}")));
    }

    fn write(&self, home: &Path) -> Result<()> {
        let (folder, settings_path) = (home.join("config"), home.join("config/liveset.toml"));
        for (position, (name, _)) in self.files.iter().enumerate() {
            if folder.join(name).exists() || self.files[..position].iter().any(|(other, _)| other == name) {
                bail!(
                    Conflict,
                    "{} is taken; nothing was written. `liveset add KEY FILE` lets you choose the key",
                    folder.join(name).display()
                );
            }
        }
        let before = settings_path
            .exists()
            .then(|| std::fs::read_to_string(&settings_path))
            .transpose()
            .at_path(&settings_path)?;
        let mut settings = before
            .clone()
            .unwrap_or_else(|| SETTINGS.split("\n# Liveset writes the sample").next().unwrap_or(SETTINGS).to_owned());
        settings.extend(
            self.connections.iter().map(|(name, url)| format!("\n[connections.{name}]\nurl = {}\n", quoted(url))),
        );
        let write = || {
            for (name, text) in &self.files {
                let path = folder.join(name);
                std::fs::create_dir_all(path.parent().unwrap_or(&folder)).at_path(&folder)?;
                std::fs::File::create_new(&path).and_then(|mut file| file.write_all(text.as_bytes())).at_path(&path)?;
            }
            if before.as_ref() != Some(&settings) {
                std::fs::write(&settings_path, &settings).at_path(&settings_path)?;
            }
            provide_sample(&Config::read(home)?)
        };
        write().inspect_err(|_| {
            self.files.iter().for_each(|(name, _)| drop(std::fs::remove_file(folder.join(name))));
            before
                .iter()
                .filter(|before| **before != settings)
                .for_each(|before| drop(std::fs::write(&settings_path, before)));
        })
    }

    fn finish(&self, global: &Global) -> Result<()> {
        self.write(&global.home)?;
        let datasets: Vec<&str> =
            self.files.iter().filter_map(|(name, _)| name.strip_prefix("datasets/")?.strip_suffix(".toml")).collect();
        let server = if global.url.is_none() { Client::to_server(global)? } else { None };
        let next = match server.map(|server| server.send("POST", "/config/reload", &json!({}))).transpose()? {
            Some(_) => format!("The server has read it. Next: liveset load {}", datasets.first().unwrap_or(&"KEY")),
            None => "Next: liveset serve".to_owned(),
        };
        let written: Vec<String> = self
            .files
            .iter()
            .map(|(name, _)| name.as_str())
            .chain(self.connections.first().map(|_| "liveset.toml"))
            .map(|name| format!("Wrote {}", global.home.join("config").join(name).display()))
            .collect();
        say(if global.json {
            json!({"datasets": datasets}).to_string()
        } else {
            format!("{}\n{next}", written.join("\n"))
        });
        Ok(())
    }
}

/// "Budget 2024" is `budget_2024`.
fn key_for(name: &str) -> Result<DatasetKey> {
    let plain = |part: &str| {
        crate::engine::words(part).into_iter().filter(|word| word.is_ascii()).collect::<Vec<_>>().join("_")
    };
    let key = name.split('-').map(plain).filter(|part| !part.is_empty()).collect::<Vec<_>>().join("-");
    key.parse()
        .map_err(|_| fault!(InvalidRequest, "no key can be made from `{name}`; choose one with `liveset add KEY FILE`"))
}

/// From the home if the file lies within it, so that the home can be moved.
fn reference(file: &Path, home: &Path) -> Result<String> {
    let absolute = std::path::absolute(file).at_path(file)?;
    let reference = absolute.strip_prefix(home).unwrap_or(&absolute).to_string_lossy().into_owned();
    crate::source::files::Files::find(home, &absolute.to_string_lossy()).map(|_| reference)
}

pub(super) fn init(global: &Global, files: &[PathBuf]) -> Result<()> {
    let mut additions = Additions::default();
    if files.is_empty() {
        additions.files.extend(SAMPLE.map(|(name, text)| (name.to_owned(), text.to_owned())));
        additions.connections.push(("sample".into(), format!("sqlite:{SAMPLE_DATABASE}")));
    }
    for file in files {
        let (reference, name) =
            (reference(file, &global.home)?, file.file_name().unwrap_or_default().to_string_lossy());
        let stem = name.strip_suffix(".gz").or(name.strip_suffix(".GZ")).unwrap_or(&name);
        let key = key_for(stem.rsplit_once('.').map_or(stem, |(stem, _)| stem))?;
        match FileFormat::of(file) {
            Ok(_) => additions.dataset(&key, &[], &[("file", &reference)]),
            Err(unknown) => {
                for (table, primary_key) in sqlite_tables(file).filter(|tables| !tables.is_empty()).ok_or(unknown)? {
                    let name = if table.contains('.') { format!("\"{table}\"") } else { table.clone() };
                    additions.dataset(
                        &key_for(&table)?,
                        &primary_key,
                        &[("connection", key.as_str()), ("table", &name)],
                    );
                }
                additions.connections.push((key.to_string(), format!("sqlite:{reference}")));
            }
        }
    }
    additions.finish(global)
}

pub(super) fn add(global: &Global, new: NewDataset) -> Result<()> {
    let mut additions = Additions::default();
    let file =
        new.file.as_ref().map(|file| FileFormat::of(file).and_then(|_| reference(file, &global.home))).transpose()?;
    let mut connection = new.connection;
    if let Some(url) = connection.take_if(|name| name.contains(':')) {
        additions.connections.push((connection.insert(new.dataset.to_string()).clone(), url));
    }
    let source = [("file", &file), ("connection", &connection), ("table", &new.table), ("sql", &new.sql)];
    additions.dataset(
        &new.dataset,
        &new.key,
        &source.iter().filter_map(|(name, value)| Some((*name, value.as_deref()?))).collect::<Vec<_>>(),
    );
    additions.finish(global)?;
    // Only a warning, since a source may be out of reach while its config is written.
    let config = Config::read(&global.home)?;
    if let Err(error) = crate::load::probe(&config, config.definition(&new.dataset)?) {
        eprintln!("warning: a load would fail now: {}", super::output::printable(&error.message));
    }
    Ok(())
}
