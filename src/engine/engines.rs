//! A home's engines, and what they do with a generation's folder: open and remove it.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::cache::ColumnCache;
use super::embedded::Segments;
use super::folder::Owner;
use super::generation::{Generation, Store};
use super::manifest::{Contents, Manifest};
use super::opensearch::{Clusters, Index};
use super::sizes;
use crate::config::{Config, MemoryShares};
use crate::model::{GenerationName, Result, Schema};

pub(crate) struct Engines {
    pub columns: ColumnCache,
    pub(super) owner: Owner,
    pub(super) clusters: Arc<Clusters>,
    pub(super) indexes: PathBuf,
}

impl Engines {
    pub(crate) fn new(config: &Config, owner: Owner) -> Self {
        let memory = MemoryShares::of(&config.settings.server);
        let columns = ColumnCache::new(sizes::column_cache_bytes(memory.column_cache), memory.pool);
        let clusters = Arc::new(Clusters::new(owner.clone()));
        let engines = Self { columns, owner, clusters, indexes: config.indexes() };
        engines.configure(config);
        engines
    }

    /// Open generations follow a changed address or password from their next request on.
    pub(crate) fn configure(&self, config: &Config) {
        self.clusters.configure(config);
    }

    pub(crate) fn folder(&self, name: &GenerationName) -> PathBuf {
        self.indexes.join(name.to_string())
    }

    /// Asks nothing of a cluster, so one that is down keeps no home from opening.
    pub(crate) fn open(&self, name: GenerationName, schema: Schema) -> Result<Generation> {
        self.open_after(None, name, schema)
    }

    /// It shares the segments that `earlier` has too, and with them what is cached of them.
    pub(crate) fn open_after(
        &self,
        earlier: Option<&Generation>,
        name: GenerationName,
        schema: Schema,
    ) -> Result<Generation> {
        let earlier = earlier.and_then(Generation::segments).map(Arc::as_ref);
        let folder = self.folder(&name);
        let Manifest { files, contents, .. } = Manifest::read(&folder)?;
        let store = match contents {
            Contents::Embedded { jobs } => {
                Store::Embedded(Segments::open(&folder, files, &jobs, earlier, &self.columns)?.into())
            }
            Contents::OpenSearch(description) => Store::OpenSearch(Index::open(&self.clusters, description).into()),
        };
        Ok(Generation { name, schema, cache: self.columns.scope(), store })
    }

    /// For a folder that the catalog names as this home's, whose mark damage may have taken.
    pub(crate) fn mark_as_own(&self, folder: &Path) -> Result<()> {
        if folder.is_dir() && !self.owner.owns(folder) {
            self.owner.mark(folder)?;
        }
        Ok(())
    }

    /// Removes an index or a backup of this home's. What a cluster keeps may have to wait for [`Self::finish_removals`].
    pub(crate) fn remove(&self, folder: &Path) -> Result<()> {
        self.clusters.remove(folder)
    }

    pub(crate) fn finish_removals(&self) {
        self.clusters.finish_removals();
    }
}
