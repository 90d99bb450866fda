//! New files and connections for a home's config, which are written together or not at all.

use std::fs::{self, File};
use std::io::Write;
use std::path::Path;

use super::home::provide_sample;
use crate::config::Config;
use crate::model::{AtPath, DatasetKey, Result};

const SETTINGS_FILE: &str = "liveset.toml";
const SAMPLE_SETTINGS: &str = include_str!("../../config/liveset.toml");

#[derive(Default)]
pub(super) struct Additions {
    files: Vec<NewFile>,
    connections: Vec<NewConnection>,
}

struct NewFile {
    /// Its path under `config/`.
    name: String,
    text: String,
}

struct NewConnection {
    name: String,
    url: String,
}

/// The `[source]` of a new definition.
#[derive(Default)]
pub(super) struct NewSource {
    pub file: Option<String>,
    pub connection: Option<String>,
    pub table: Option<String>,
    pub sql: Option<String>,
}

impl Additions {
    pub(super) fn add_file(&mut self, name: String, text: String) {
        self.files.push(NewFile { name, text });
    }

    pub(super) fn add_connection(&mut self, name: String, url: String) {
        self.connections.push(NewConnection { name, url });
    }

    pub(super) fn add_dataset(&mut self, dataset: &DatasetKey, key: &[String], source: NewSource, relations: &str) {
        let mut text = if key.is_empty() {
            "# With a key, rows can be changed one by one.\n# key = [\"id\"]".to_owned()
        } else {
            let parts: Vec<String> = key.iter().map(|part| quoted(part.trim())).collect();
            format!("key = [{}]", parts.join(", "))
        };
        text += "\n\n[source]\n";
        let settings =
            [("file", source.file), ("connection", source.connection), ("table", source.table), ("sql", source.sql)];
        for (name, value) in settings {
            if let Some(value) = value {
                text += &format!("{name} = {}\n", quoted(&value));
            }
        }
        self.add_file(format!("datasets/{dataset}.toml"), text + relations);
    }

    pub(super) fn dataset_keys(&self) -> Vec<&str> {
        self.files.iter().filter_map(|file| file.name.strip_prefix("datasets/")?.strip_suffix(".toml")).collect()
    }

    /// The files under `config/` that gain something.
    pub(super) fn file_names(&self) -> Vec<&str> {
        let mut names: Vec<&str> = self.files.iter().map(|file| file.name.as_str()).collect();
        if !self.connections.is_empty() {
            names.push(SETTINGS_FILE);
        }
        names
    }

    pub(super) fn how_to_undo(&self) -> String {
        let mut parts: Vec<String> = self.files.iter().map(|file| format!("config/{}", file.name)).collect();
        for connection in &self.connections {
            parts.push(format!("[connections.{}] in config/{SETTINGS_FILE}", connection.name));
        }
        format!("delete {}", parts.join(" and "))
    }

    /// Takes the additions back if one cannot be written, or if the config is not valid with them.
    pub(super) fn write(&self, home: &Path) -> Result<()> {
        let folder = home.join("config");
        self.check_names_are_free(&folder)?;
        let settings_path = folder.join(SETTINGS_FILE);
        let old_settings = if settings_path.exists() {
            Some(fs::read_to_string(&settings_path).at_path(&settings_path)?)
        } else {
            None
        };
        let new_settings = self.with_connections(old_settings.as_deref().unwrap_or(default_settings()));
        let settings_change = old_settings.as_ref() != Some(&new_settings);

        let write_and_validate = || {
            self.write_files(&folder)?;
            if settings_change {
                fs::write(&settings_path, &new_settings).at_path(&settings_path)?;
            }
            provide_sample(&Config::read(home)?)
        };
        let written = write_and_validate();
        if written.is_err() {
            for file in &self.files {
                let _ = fs::remove_file(folder.join(&file.name));
            }
            if settings_change {
                let _ = match &old_settings {
                    Some(old_settings) => fs::write(&settings_path, old_settings),
                    None => fs::remove_file(&settings_path),
                };
            }
        }
        written
    }

    fn check_names_are_free(&self, folder: &Path) -> Result<()> {
        for (position, file) in self.files.iter().enumerate() {
            let path = folder.join(&file.name);
            let is_repeated = self.files[..position].iter().any(|earlier| earlier.name == file.name);
            if path.exists() || is_repeated {
                bail!(
                    Conflict,
                    "{} is taken; nothing was written. Edit or delete that file, or choose another key with `liveset add KEY`",
                    path.display()
                );
            }
        }
        Ok(())
    }

    fn with_connections(&self, settings: &str) -> String {
        let mut settings = settings.to_owned();
        for connection in &self.connections {
            settings += &format!("\n[connections.{}]\nurl = {}\n", connection.name, quoted(&connection.url));
        }
        settings
    }

    fn write_files(&self, folder: &Path) -> Result<()> {
        for file in &self.files {
            let path = folder.join(&file.name);
            fs::create_dir_all(path.parent().unwrap_or(folder)).at_path(folder)?;
            let mut created = File::create_new(&path).at_path(&path)?;
            created.write_all(file.text.as_bytes()).at_path(&path)?;
        }
        Ok(())
    }
}

/// The sample's liveset.toml, up to its connection.
fn default_settings() -> &'static str {
    match SAMPLE_SETTINGS.split_once("\n# Liveset writes the sample") {
        Some((before_connection, _)) => before_connection,
        None => SAMPLE_SETTINGS,
    }
}

fn quoted(text: &str) -> String {
    toml::Value::from(text).to_string()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn refused_additions_leave_no_settings_in_a_new_home() {
        let home = tempfile::tempdir().unwrap();
        let mut additions = Additions::default();
        additions.add_connection("erp".to_owned(), "sqlite:erp.sqlite".to_owned());
        additions.add_file("datasets/orders.toml".to_owned(), "not TOML".to_owned());
        assert!(additions.write(home.path()).is_err());
        assert!(!home.path().join("config/datasets/orders.toml").exists());
        assert!(!home.path().join("config").join(SETTINGS_FILE).exists());
    }
}
