//! Takes ownership of a home, and tells commands where its owner serves.

use std::fs::{File, TryLockError};
use std::io::Write;
use std::path::{Path, PathBuf};

use parking_lot::Mutex;

use crate::config::INDEXES;
use crate::engine::folder;
use crate::model::{AtPath, Result};

fn lock_path(home: &Path) -> PathBuf {
    home.join(INDEXES).join(".lock")
}

/// What the process that owns a home is there for.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Process {
    /// It stays, which makes it worth warming caches and checking backups.
    Server,
    /// It does one thing and exits.
    Command,
}

/// Ownership of a home, which ends with the process.
pub(crate) struct HomeLock {
    home: PathBuf,
    /// Locked because, unlike a file in it, it cannot be deleted from under a running server.
    _folder: File,
    address_file: Mutex<AddressFile>,
}

/// Tells commands where the owner serves. Its lock shows that the address is current, and keeps out earlier releases.
struct AddressFile {
    file: File,
    url: Option<String>,
}

impl AddressFile {
    fn create(home: &Path) -> Result<Self> {
        let path = lock_path(home);
        let file = File::options().create(true).append(true).open(&path).at_path(&path)?;
        lock_exclusively(&file, &path, home)?;
        file.set_len(0).at_path(&path)?;
        Ok(Self { file, url: None })
    }

    fn write(&mut self, home: &Path, url: &str) -> Result<()> {
        writeln!(self.file, "{url}").at_path(&lock_path(home))?;
        self.url = Some(url.to_owned());
        Ok(())
    }
}

pub(super) fn lock(home: &Path) -> Result<HomeLock> {
    folder::ensure(&home.join(INDEXES))?;
    let home_folder = File::open(home).at_path(home)?;
    lock_exclusively(&home_folder, home, home)?;
    Ok(HomeLock { home: home.to_owned(), _folder: home_folder, address_file: Mutex::new(AddressFile::create(home)?) })
}

fn lock_exclusively(file: &File, path: &Path, home: &Path) -> Result<()> {
    // A command that looks for the owner holds the lock for a moment, and so does a process that is just dying.
    for attempt in 0..20 {
        std::thread::sleep(std::time::Duration::from_millis(attempt));
        match file.try_lock() {
            Ok(()) => return Ok(()),
            Err(TryLockError::WouldBlock) => {}
            Err(TryLockError::Error(cause)) => return Err(cause).at_path(path),
        }
    }
    let address = owner_address(home).map_or(String::new(), |address| format!(", serving at {address}"));
    bail!(HomeInUse, "another Liveset process owns {}{address}", home.display())
}

/// Where the process that owns the home serves, if there is one and it does.
pub(crate) fn owner_address(home: &Path) -> Option<String> {
    let file = File::open(lock_path(home)).ok().filter(|file| file.try_lock_shared().is_err())?;
    std::io::read_to_string(file).ok().filter(|text| text.ends_with('\n')).map(|text| text.trim().to_owned())
}

impl HomeLock {
    /// Tells commands on this machine where to find the server.
    pub(crate) fn publish_address(&self, url: &str) -> Result<()> {
        self.address_file.lock().write(&self.home, url)
    }

    /// Writes the address again if its file was deleted, since commands would otherwise wait for the home for ever.
    pub(super) fn keep_address_published(&self) -> Result<()> {
        let mut current = self.address_file.lock();
        if let Some(url) = &current.url
            && !lock_path(&self.home).exists()
            && self.home.join(INDEXES).exists()
        {
            let mut replacement = AddressFile::create(&self.home)?;
            replacement.write(&self.home, url)?;
            *current = replacement;
        }
        Ok(())
    }
}
