//! Puts a changed config in force, and writes the change of one file.

use std::sync::Arc;

use parking_lot::Mutex;

use super::config_checks::{check_successor, mistakes_against_schemas, refuse_bad_files, refuse_new_sources};
use super::config_edit::{Edit, text_on_disk, write_file};
use super::events::{Event, Events};
use super::store::GenerationStore;
use crate::catalog::Commit;
use crate::config::{Config, ConfigFiles, FileKind, FileName, Settings};
use crate::live::{Live, model_warnings};
use crate::model::Result;

pub(crate) struct ConfigStore {
    /// Its snapshot holds the config in force, so that a query sees one config with its generations.
    live: Arc<Live>,
    store: Arc<GenerationStore>,
    events: Events,
    /// Held from reading the config until it is in force, so that an older reading never replaces a newer one.
    reloading: Mutex<()>,
}

impl ConfigStore {
    pub(super) fn new(live: Arc<Live>, store: Arc<GenerationStore>, events: Events) -> Self {
        Self { live, store, events, reloading: Mutex::default() }
    }

    /// Reads the config again. A broken one is refused, and the old one stays.
    pub(crate) fn reload(&self) -> Result<Arc<Config>> {
        let _one_at_a_time = self.reloading.lock();
        let (home, catalog) = (&self.live.config().home, &self.live.catalog);
        let config = Arc::new(if catalog.is_following() {
            Config::of(home, Arc::new(Settings::read(home)?), catalog.state().definitions()?)
        } else {
            Config::read(home)?
        });
        check_successor(&self.live.snapshot(), &config, None)?;
        self.put_in_force(config.clone());
        Ok(config)
    }

    /// Tries the edit with the other files as they are on disk. It is then written and in force, or nothing changes.
    /// Gives the file's new text. `permit` is asked about its old text and its new.
    pub(crate) fn edit(
        &self,
        name: &FileName,
        edit: &Edit,
        permit: impl Fn(&str) -> Result<()>,
    ) -> Result<Option<String>> {
        let _one_at_a_time = self.reloading.lock();
        let old = self.live.config();
        let mut files = ConfigFiles::read(&old.home)?;
        let old_text = text_on_disk(name, &old.home)?;
        if let Some(old_text) = &old_text {
            permit(old_text)?;
        }
        let text = edit.apply(name, &old.home, old_text.as_deref())?;
        if let Some(text) = &text {
            permit(text)?;
        }
        files.replace(name, text.clone());
        let config = Arc::new(Config::of(&old.home, Arc::new(Settings::read(&old.home)?), files));
        refuse_bad_files(&config, &old, name)?;
        if name.kind == FileKind::Dataset && !old.settings.server.edit_sources {
            refuse_new_sources(&config, &old, &name.key, old_text.as_deref())?;
        }
        check_successor(&self.live.snapshot(), &config, Some(name))?;
        write_file(name, &old.home, text.as_deref())?;
        self.put_in_force(config);
        Ok(text)
    }

    /// Has `swap` put a leader's files in force, together with the generations that go with them.
    pub(super) fn follow(&self, files: ConfigFiles, swap: impl FnOnce(Arc<Config>) -> Result<()>) -> Result<()> {
        let _one_at_a_time = self.reloading.lock();
        let old = self.live.config();
        if old.is_published && old.texts == files.texts {
            return swap(old);
        }
        swap(Arc::new(Config::of(&old.home, old.settings.clone(), files)))?;
        self.events.send(Event::Config);
        Ok(())
    }

    /// Makes the published files the home's own, which `take_over` has written to its disk.
    pub(super) fn lead(&self, take_over: impl FnOnce() -> Result<()>) -> Result<()> {
        let _one_at_a_time = self.reloading.lock();
        let (old, files) = (self.live.config(), self.live.catalog.state().definitions()?);
        take_over()?;
        self.put_in_force(Arc::new(Config::of(&old.home, old.settings.clone(), files.into_own())));
        Ok(())
    }

    /// Gives followers the files that are in force, unless they have them.
    pub(super) fn publish(&self) -> Result<()> {
        let (config, catalog) = (self.live.config(), &self.live.catalog);
        if config.is_published || !catalog.lacks_definitions(&config) {
            return Ok(());
        }
        catalog.commit(&Commit::default(), &config)?;
        self.store.remove_superseded_publications()
    }

    fn put_in_force(&self, config: Arc<Config>) {
        self.live.engines.configure(&config);
        self.live.change(|snapshot| snapshot.config = config);
        if let Err(error) = self.publish() {
            tracing::warn!(%error, "followers will get the changed files once they can be published");
        }
        self.events.send(Event::Config);
        for warning in self.warnings() {
            tracing::warn!("{warning}");
        }
        tracing::info!("config reloaded");
    }

    /// All that is doubtful or mistaken in the config that is in force.
    pub(crate) fn warnings(&self) -> Vec<String> {
        let snapshot = self.live.snapshot();
        let config = &snapshot.config;
        [config.warnings(), model_warnings(&snapshot), config.mistakes(), mistakes_against_schemas(&snapshot)].concat()
    }
}
