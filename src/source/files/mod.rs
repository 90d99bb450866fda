//! Reads files of every format.

mod delimited;
mod errors;
mod header;
mod json;
mod parquet;
mod reader;
mod records;
mod table;
mod workbook;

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
    /// Each file's name in messages, its path, its size and when it was last written.
    files: Vec<(String, PathBuf, u64, Option<SystemTime>)>,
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
            if path.is_file() && !path.file_name().unwrap_or_default().to_string_lossy().starts_with("~$") {
                files.extend(
                    Self::one(&path.strip_prefix(home).unwrap_or(&path).to_string_lossy(), path.clone())?.files,
                );
            }
        }
        if files.is_empty() {
            bail!(SourceFailed, "no file matches {pattern}");
        }
        Ok(Self { files })
    }

    pub(crate) fn one(name: &str, path: PathBuf) -> Result<Self> {
        let found = path.metadata().map_err(|cause| unreadable(name, cause))?;
        Ok(Self {
            files: vec![(name.to_owned(), path, found.len(), found.is_file().then(|| found.modified().ok()).flatten())],
        })
    }

    pub(crate) fn bytes(&self) -> u64 {
        self.files.iter().map(|(_, _, bytes, _)| bytes).sum()
    }

    /// Differs whenever a file is added, removed or written.
    pub(crate) fn fingerprint(&self) -> String {
        format!("{:016x}", xxhash_rust::xxh3::xxh3_64(format!("{:?}", self.files).as_bytes()))
    }

    /// Whether a process that this one may inspect has one of the files open for writing. Only Linux tells.
    pub(crate) fn are_being_written(&self) -> bool {
        let paths: Vec<PathBuf> = self.files.iter().filter_map(|(_, path, ..)| path.canonicalize().ok()).collect();
        let mut handles = glob::glob("/proc/[0-9]*/fd/*").into_iter().flatten().flatten();
        // A handle's link has the permissions with which the file was opened.
        handles.any(|handle| {
            handle.read_link().is_ok_and(|target| paths.contains(&target))
                && handle.symlink_metadata().is_ok_and(|link| !link.permissions().readonly())
        })
    }

    pub(crate) fn read(&self, reader: &Reader, sink: &mut Sink) -> Result<()> {
        for (name, path, ..) in &self.files {
            let file = File::open(path).map_err(|cause| unreadable(name, cause))?;
            let opened = file.try_clone().map_err(|cause| unreadable(name, cause))?;
            let stamp = || {
                opened.metadata().ok().filter(|found| found.is_file()).map(|found| (found.len(), found.modified().ok()))
            };
            let before = stamp();
            let read = reader.read(name, path, file, sink).and_then(|()| sink.flush());
            // A file that is replaced by a rename stays whole for us; one that is written in place does not.
            if before != stamp() {
                bail!(SourceFailed, "{name} was written while it was being read; load it again when it is complete");
            }
            read?;
        }
        Ok(())
    }
}
