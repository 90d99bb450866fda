//! Writes the files of a publication, on a disk or in a bucket.

use std::io::Write;
use std::path::Path;
use std::time::Duration;

use tempfile::NamedTempFile;

use crate::engine::{crash_point, folder};
use crate::model::{AtPath, Code, Location, Result};

/// How often a disk is asked before a commit's outcome counts as unknown.
const ATTEMPTS: usize = 3;
const PAUSE: Duration = Duration::from_millis(500);

/// A synced file that goes when it is dropped, unless it is given its name first.
fn write_unnamed(folder: &Path, number: u64, bytes: &[u8]) -> Result<NamedTempFile> {
    let readable = std::os::unix::fs::PermissionsExt::from_mode(0o666);
    let prefix = format!("{number}.partial-");
    let mut file =
        tempfile::Builder::new().prefix(&prefix).permissions(readable).tempfile_in(folder).at_path(folder)?;
    file.write_all(bytes).and_then(|()| file.as_file().sync_all()).at_path(folder)?;
    Ok(file)
}

/// Makes the files durable, for publication `number`. Each is a name and its contents.
pub(super) fn write_all(folder: &Location, number: u64, files: Vec<(String, &[u8])>) -> Result<()> {
    match folder {
        Location::Disk(folder) => {
            folder::ensure(folder)?;
            for (name, bytes) in files {
                let path = folder.join(name);
                write_unnamed(folder, number, bytes)?.persist(&path).at_path(&path)?;
            }
            folder::sync(folder)
        }
        Location::Bucket(folder) => {
            for (name, bytes) in files {
                folder.join(name).put(bytes.to_vec())?;
            }
            Ok(())
        }
    }
}

/// Creates the file unless its name is taken. After an error it was not created; otherwise it holds something.
pub(super) fn create(folder: &Location, name: &str, number: u64, bytes: &[u8]) -> Result<()> {
    match folder {
        Location::Disk(folder) => {
            let file = write_unnamed(folder, number, bytes)?;
            let path = folder.join(name);
            crash_point("publishing");
            // On a network file system, a rename that took effect can still report an error.
            match file.persist_noclobber(&path) {
                Err(failure) if path.try_exists().is_ok_and(|exists| !exists) => Err(failure.error).at_path(&path),
                _ => Ok(()),
            }
        }
        Location::Bucket(folder) => {
            folder.split().0.check_conditional_writes()?;
            crash_point("publishing");
            // After an unclear reply a read would prove nothing, since the write may still land.
            until_the_store_answers(|| folder.join(name).create(bytes.to_vec()).map(drop))
        }
    }
}

/// For a question that settles a commit's outcome.
pub(super) fn patiently(folder: &Location, ask: impl Fn() -> Result<()>) -> Result<()> {
    match folder {
        Location::Disk(_) => {
            for _ in 1..ATTEMPTS {
                if ask().is_ok() {
                    return Ok(());
                }
            }
            ask()
        }
        Location::Bucket(_) => until_the_store_answers(ask),
    }
}

fn until_the_store_answers(ask: impl Fn() -> Result<()>) -> Result<()> {
    let mut has_warned = false;
    loop {
        match ask() {
            Err(error) if error.code == Code::StorageFailed => {
                if !has_warned {
                    has_warned = true;
                    tracing::warn!(%error, "a commit is under way, and waits until the store answers");
                }
                std::thread::sleep(PAUSE);
            }
            answer => return answer,
        }
    }
}
