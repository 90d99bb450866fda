//! Reads files of every format.

mod book;
mod delimited;
mod errors;
mod header;
mod json;
mod layout;
mod parquet;
mod reader;
mod records;
mod sheet_choice;
mod sheet_rows;
mod sums;
mod table;
mod total_labels;
mod totals;
mod workbook;
mod wrapper;

use std::fs::File;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use self::errors::unreadable;
pub(crate) use self::reader::Reader;
use super::Sink;
use crate::model::Result;

/// The files of one load, as they were when it began.
#[derive(PartialEq)]
pub(crate) struct Files {
    files: Vec<FoundFile>,
}

#[derive(PartialEq)]
struct FoundFile {
    /// What messages call it.
    name: String,
    path: PathBuf,
    bytes: u64,
    /// `None` for what is not a regular file, such as a pipe.
    modified: Option<SystemTime>,
}

impl FoundFile {
    fn inspect(name: &str, path: PathBuf) -> Result<Self> {
        let metadata = path.metadata().map_err(|cause| unreadable(name, cause))?;
        let modified = if metadata.is_file() { metadata.modified().ok() } else { None };
        Ok(Self { name: name.to_owned(), path, bytes: metadata.len(), modified })
    }
}

/// What changes when a file is written.
#[derive(PartialEq)]
struct WriteStamp {
    bytes: u64,
    modified: Option<SystemTime>,
}

impl WriteStamp {
    /// `None` for what is not a regular file.
    fn of(file: &File) -> Option<Self> {
        let metadata = file.metadata().ok()?;
        if !metadata.is_file() {
            return None;
        }
        Some(Self { bytes: metadata.len(), modified: metadata.modified().ok() })
    }
}

impl Files {
    /// `pattern` is a path from `home`, or a glob. Spreadsheets' lock files and hidden files never match a glob.
    pub(crate) fn find(home: &Path, pattern: &str) -> Result<Self> {
        let literal = home.join(pattern);
        if literal.exists() || !pattern.contains(['*', '?', '[']) {
            return Self::one(pattern, literal);
        }
        let absolute = Path::new(&glob::Pattern::escape(&home.to_string_lossy())).join(pattern);
        let options = glob::MatchOptions { require_literal_leading_dot: true, ..Default::default() };
        let mut files = Vec::new();
        for path in glob::glob_with(&absolute.to_string_lossy(), options).map_err(|cause| unreadable(pattern, cause))? {
            let path = path.map_err(|cause| unreadable(pattern, cause))?;
            let is_lock_file = path.file_name().unwrap_or_default().to_string_lossy().starts_with("~$");
            if path.is_file() && !is_lock_file {
                let name = path.strip_prefix(home).unwrap_or(&path).to_string_lossy().into_owned();
                files.push(FoundFile::inspect(&name, path)?);
            }
        }
        if files.is_empty() {
            bail!(SourceFailed, "no file matches {pattern}");
        }
        Ok(Self { files })
    }

    pub(crate) fn one(name: &str, path: PathBuf) -> Result<Self> {
        Ok(Self { files: vec![FoundFile::inspect(name, path)?] })
    }

    pub(crate) fn bytes(&self) -> u64 {
        self.files.iter().map(|file| file.bytes).sum()
    }

    /// Differs whenever a file is added, removed or written.
    pub(crate) fn fingerprint(&self) -> String {
        // Fingerprints are stored. If this text changed, every watched file would be loaded again.
        let fields: Vec<_> =
            self.files.iter().map(|file| (&file.name, &file.path, file.bytes, file.modified)).collect();
        format!("{:016x}", xxhash_rust::xxh3::xxh3_64(format!("{fields:?}").as_bytes()))
    }

    /// Whether a process that this one may inspect has one of the files open for writing. Only Linux tells.
    pub(crate) fn are_being_written(&self) -> bool {
        let paths: Vec<PathBuf> = self.files.iter().filter_map(|file| file.path.canonicalize().ok()).collect();
        let Ok(handles) = glob::glob("/proc/[0-9]*/fd/*") else { return false };
        for handle in handles {
            let Ok(handle) = handle else { continue };
            let is_ours = handle.read_link().is_ok_and(|target| paths.contains(&target));
            // A handle's link has the permissions with which the file was opened.
            if is_ours && handle.symlink_metadata().is_ok_and(|link| !link.permissions().readonly()) {
                return true;
            }
        }
        false
    }

    pub(crate) fn read(&self, reader: &Reader, sink: &mut Sink) -> Result<()> {
        for FoundFile { name, path, .. } in &self.files {
            let file = File::open(path).map_err(|cause| unreadable(name, cause))?;
            let same_file = file.try_clone().map_err(|cause| unreadable(name, cause))?;
            let before = WriteStamp::of(&same_file);
            let outcome = reader.read(name, path, file, sink).and_then(|()| sink.flush());
            // A file that is replaced by a rename stays whole for us; one that is written in place does not.
            if before != WriteStamp::of(&same_file) {
                bail!(SourceFailed, "{name} was written while it was being read; load it again when it is complete");
            }
            outcome?;
        }
        Ok(())
    }
}
