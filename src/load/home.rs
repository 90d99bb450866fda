//! Takes ownership of a home, and finishes whatever a crash left undone.

use std::fs::{File, TryLockError};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use parking_lot::Mutex;

use super::{Service, backups};
use crate::catalog::{Catalog, GenerationRecord, Status};
use crate::config::Config;
use crate::engine::{Generation, folder};
use crate::live::Live;
use crate::model::{AtPath, Code, GenerationName, Result};

fn lock_path(home: &Path) -> PathBuf {
    home.join("indexes/.lock")
}

/// Ownership of a home, which ends with the process.
pub(super) struct HomeLock {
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
    folder::ensure(&home.join("indexes"))?;
    let home_folder = File::open(home).at_path(home)?;
    lock_exclusively(&home_folder, home, home)?;
    Ok(HomeLock { _folder: home_folder, address_file: Mutex::new(AddressFile::create(home)?) })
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

/// The generation that a folder is named for.
pub(super) fn generation_in(folder: &Path) -> Option<GenerationName> {
    folder.file_name()?.to_str()?.parse().ok().filter(|_| folder.is_dir())
}

fn open_catalog(config: &Config) -> Result<Catalog> {
    let indexes = config.indexes();
    let path = Catalog::path_in(&indexes);
    if !path.exists() {
        let summary = backups::summary_path(config);
        let is_index = |folder: &PathBuf| generation_in(folder).is_some() && folder.join("manifest.json").exists();
        if let Some(evidence) =
            folder::entries(&indexes)?.into_iter().find(is_index).or(summary.exists().then_some(summary))
        {
            bail!(
                Damaged,
                "the catalog {} is missing, but {} shows that data was loaded; nothing was removed. \
                 Run `liveset restore` to rebuild it, or move the indexes and staging folders away to start anew",
                path.display(),
                evidence.display()
            );
        }
        Catalog::create(&path, None)?;
    }
    Catalog::open(&path)
}

impl Service {
    /// Opens the home. Queued jobs wait for [`Service::start`].
    pub(crate) fn open(config: Config, serving: bool) -> Result<Arc<Self>> {
        let lock = lock(&config.home)?;
        let catalog = open_catalog(&config)?;
        Self::with_catalog(config, catalog, lock, serving)
    }

    pub(super) fn with_catalog(config: Config, catalog: Catalog, lock: HomeLock, serving: bool) -> Result<Arc<Self>> {
        // Every open segment holds a file.
        let files = rustix::process::getrlimit(rustix::process::Resource::Nofile);
        let _ = rustix::process::setrlimit(
            rustix::process::Resource::Nofile,
            rustix::process::Rlimit { current: files.maximum, ..files },
        );
        let (queue, job_ended, summary_lock, reload_lock) = Default::default();
        let events = tokio::sync::broadcast::channel(1_024).0;
        let service = Arc::new(Self {
            live: Live::new(config, catalog),
            events,
            serving,
            queue,
            job_ended,
            summary_lock,
            reload_lock,
            lock,
        });
        for record in service.live.catalog.generations(None)?.iter().filter(|record| record.status == Status::Live) {
            let dataset = record.name.dataset.clone();
            let opened = match service.open_verified(record) {
                // Its queries fail only until the engine is back.
                Err(error) if error.code == Code::EngineUnavailable => {
                    tracing::warn!(%dataset, "{error}");
                    service.live.open(record)
                }
                opened => opened
                    .inspect(|live| live.announce(None).unwrap_or_else(|error| tracing::warn!(%dataset, "{error}"))),
            };
            if serving && opened.is_ok() {
                service.mend_backup(record);
            }
            service.live.change(|snapshot| match opened {
                Ok(generation) => drop(snapshot.generations.insert(dataset, generation)),
                Err(error) => {
                    tracing::error!(%dataset, "{error}");
                    snapshot.damaged.insert(dataset, error);
                }
            });
        }
        service.recover_jobs()?;
        service.clean_up_after_start();
        Ok(service)
    }

    /// Opens a generation after checking every byte, restoring it from its backup if it is damaged.
    pub(super) fn open_verified(&self, record: &GenerationRecord) -> Result<Arc<Generation>> {
        let (name, engines) = (&record.name, &self.live.engines);
        if let Err(damage) = engines.verify(&engines.folder(name)) {
            if damage.code != Code::Damaged {
                return Err(damage);
            }
            let restored = match &record.backup {
                Some(backup) => engines.restore(&self.live.config().home.join(backup), name),
                None => Err(fault!(Damaged, "it has no backup")),
            };
            restored.map_err(|cause| {
                fault!(Damaged, "generation {name} is damaged ({damage}) and could not be restored ({cause}); roll back, or run a full load")
            })?;
            tracing::warn!(generation = %name, %damage, "restored a damaged index from its backup");
        }
        self.live.open(record)
    }

    /// Tells commands on this machine where to find the server.
    pub(crate) fn publish_address(&self, url: &str) -> Result<()> {
        self.lock.address_file.lock().write(&self.live.config().home, url)
    }

    /// Writes the address again if its file was deleted, since commands would otherwise wait for the home for ever.
    pub(super) fn keep_address_published(&self) -> Result<()> {
        let config = self.live.config();
        let mut current = self.lock.address_file.lock();
        if let Some(url) = &current.url
            && !lock_path(&config.home).exists()
            && config.indexes().exists()
        {
            let mut replacement = AddressFile::create(&config.home)?;
            replacement.write(&config.home, url)?;
            *current = replacement;
        }
        Ok(())
    }
}
