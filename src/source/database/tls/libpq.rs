//! Where `psql` finds the TLS settings that a URL leaves out: a service file, the environment, then default files.

use std::path::PathBuf;

use crate::model::Result;

/// Where packages put `pg_service.conf`, unless `PGSYSCONFDIR` says: Debian's, then Red Hat's.
const SYSTEM_FOLDERS: [&str; 2] = ["/etc/postgresql-common", "/etc/sysconfig/pgsql"];

pub(super) fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.is_empty())
}

/// A file under the user's home, if it is there.
pub(super) fn default_file(name: &str) -> Option<String> {
    let path = std::env::home_dir()?.join(name);
    path.exists().then(|| path.to_string_lossy().into_owned())
}

/// The settings of the service that `PGSERVICE` names, from the first file that defines it.
pub(super) fn service_settings() -> Result<Vec<(String, String)>> {
    let Some(service) = variable("PGSERVICE") else { return Ok(Vec::new()) };
    let mut files: Vec<PathBuf> = Vec::new();
    if let Some(own) = variable("PGSERVICEFILE").or_else(|| default_file(".pg_service.conf")) {
        files.push(own.into());
    }
    let system_folders = match variable("PGSYSCONFDIR") {
        Some(folder) => vec![folder],
        None => SYSTEM_FOLDERS.map(String::from).to_vec(),
    };
    for folder in system_folders {
        files.push(PathBuf::from(folder).join("pg_service.conf"));
    }
    for file in files.iter().filter(|file| file.exists()) {
        let text =
            std::fs::read_to_string(file).map_err(|cause| fault!(SourceFailed, "{}: {cause}", file.display()))?;
        let mut lines = text.lines().map(str::trim);
        if lines.any(|line| line.starts_with(&format!("[{service}]"))) {
            let settings = lines.take_while(|line| !line.starts_with('[')).filter_map(|line| line.split_once('='));
            return Ok(settings.map(|(key, value)| (key.to_owned(), value.to_owned())).collect());
        }
    }
    bail!(
        SourceFailed,
        "PGSERVICE names `{service}`, which no service file defines, so its certificate settings are unknown"
    )
}
