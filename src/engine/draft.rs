//! A generation that is being built, whichever engine keeps it.

use std::sync::Arc;

use super::cache::ScopedCache;
use super::destination::Destination;
use super::engines::Engines;
use super::generation::{Generation, Store};
use super::key_index::Scratch;
use super::rows::RowSet;
use super::{embedded, opensearch};
use crate::model::scan::Predicate;
use crate::model::{Batch, Cancel, GenerationName, Result, Schema};

enum Writer {
    Embedded(Box<embedded::Draft>),
    OpenSearch(Box<opensearch::Draft>),
}

/// Nothing is written until rows are put or the draft is finished. Its job removes the folder if it fails.
pub(crate) struct Draft {
    name: GenerationName,
    cache: ScopedCache,
    scratch: Scratch,
    writer: Writer,
    /// An inherited generation in another engine, which cannot be forked. Its rows are copied.
    moved: Option<Arc<Generation>>,
}

impl Engines {
    /// Starts a generation with the rows of `inherited`. An `engine` of `None` is the embedded one.
    pub(crate) fn draft(
        &self,
        name: GenerationName,
        engine: Option<&str>,
        inherited: Option<Arc<Generation>>,
        cancel: Cancel,
    ) -> Result<Draft> {
        let destination =
            Destination { folder: self.folder(&name), name: name.clone(), cancel, owner: self.owner.clone() };
        self.clusters.cancel_removal(&destination.folder)?;
        let scratch = self.columns.scratch_beside(&destination.folder);
        let mut forked = None;
        let mut moved = None;
        if let Some(inherited) = inherited {
            if inherited.engine() == engine {
                forked = Some(inherited);
            } else {
                moved = Some(inherited);
            }
        }
        let writer = match engine {
            None => {
                let segments = forked.as_deref().and_then(Generation::segments).cloned();
                Writer::Embedded(embedded::Draft::new(destination, self.columns.clone(), segments).into())
            }
            Some(engine) => {
                let index = forked.as_deref().and_then(Generation::index).cloned();
                Writer::OpenSearch(opensearch::Draft::new(destination, &self.clusters, engine, index)?.into())
            }
        };
        Ok(Draft { name, cache: self.columns.scope(), scratch, writer, moved })
    }
}

impl Draft {
    pub(crate) fn scratch(&self) -> Scratch {
        self.scratch.clone()
    }

    /// Whether finishing it changes something even if no row does.
    pub(crate) fn moves_rows(&self) -> bool {
        self.moved.is_some()
    }

    /// Adds rows. `schema` says which of their columns are searched.
    pub(crate) fn put(&mut self, batch: Batch, schema: &Schema) -> Result<()> {
        match &mut self.writer {
            Writer::Embedded(draft) => draft.put(batch, schema),
            Writer::OpenSearch(draft) => draft.put(batch, schema),
        }
    }

    /// Drops the `removed` inherited rows, and makes the rest durable and unchangeable.
    pub(crate) fn finish(mut self, schema: Schema, removed: &RowSet) -> Result<Generation> {
        if let Some(moved) = self.moved.take() {
            let kept = moved.select(&Predicate::ALWAYS)?.without(removed);
            for ids in kept.chunks() {
                let rows = moved.read(&ids, |_| true)?;
                self.put(rows.conformed(&schema)?, &schema)?;
            }
        }
        let store = match self.writer {
            Writer::Embedded(draft) => Store::Embedded(draft.finish(&schema, removed)?.into()),
            Writer::OpenSearch(draft) => Store::OpenSearch(draft.finish(&schema, removed)?.into()),
        };
        Ok(Generation { name: self.name, schema, cache: self.cache, store })
    }
}
