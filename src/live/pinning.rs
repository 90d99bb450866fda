//! Chooses the generations that a query reads, and keeps them open for it.

use std::sync::Arc;

use super::Live;
use super::access::Caller;
use super::cursor::Cursor;
use super::leases::{Audience, Reading};
use super::snapshot::Snapshot;
use crate::catalog::Status;
use crate::engine::Generation;
use crate::model::{DatasetKey, GenerationName, Result, Under};

/// A generation of a dataset, and the one of every other dataset that goes with it.
#[derive(Clone)]
pub(super) struct Pinned {
    pub own: Arc<Generation>,
    /// Those of a cursor, or of a held job. They take the place of the snapshot's.
    pub others: Vec<Arc<Generation>>,
    pub snapshot: Arc<Snapshot>,
}

impl Pinned {
    /// With the live generations of all other datasets.
    pub(super) fn among_live(own: Arc<Generation>, snapshot: &Arc<Snapshot>) -> Self {
        Self { own, others: Vec::new(), snapshot: snapshot.clone() }
    }

    /// The dataset's own first.
    pub(super) fn all(&self) -> impl Iterator<Item = &Arc<Generation>> {
        std::iter::once(&self.own).chain(&self.others)
    }

    /// It goes on answering for its facts while it is offline.
    pub(super) fn dimension(&self, dataset: &DatasetKey) -> Option<Arc<Generation>> {
        self.chosen(dataset).or_else(|| self.snapshot.generations.get(dataset)).cloned()
    }

    pub(super) fn related(&self, dataset: &DatasetKey) -> Result<Arc<Generation>> {
        self.chosen(dataset).map_or_else(|| self.snapshot.serving(dataset), Ok).cloned()
    }

    /// The generation of this name, if it is the one of its dataset that a query would read.
    pub(super) fn would_read(&self, name: &GenerationName) -> Option<Arc<Generation>> {
        self.related(&name.dataset).ok().filter(|generation| generation.name == *name)
    }

    fn chosen(&self, dataset: &DatasetKey) -> Option<&Arc<Generation>> {
        self.all().find(|generation| generation.name.dataset == *dataset)
    }
}

/// Finds generations for one caller, at one instant.
pub(super) struct Pinning<'a> {
    pub live: &'a Live,
    pub snapshot: &'a Arc<Snapshot>,
    pub caller: &'a Caller,
}

impl Pinning<'_> {
    /// The cursor's generations, else the one that the query names, else the live ones.
    pub(super) fn for_query(
        &self,
        dataset: &DatasetKey,
        named: Option<&GenerationName>,
        cursor: Option<&Cursor>,
    ) -> Result<Pinned> {
        let own = if let Some(cursor) = cursor {
            self.by_name(&cursor.generations[0], Reading::LaterPage).under("cursor")?
        } else if let Some(name) = named {
            if name.dataset != *dataset {
                return Err(fault!(InvalidQuery, "{name} is not a generation of {dataset}").under("generation"));
            }
            self.by_name(name, Reading::FirstPage).under("generation")?
        } else {
            self.snapshot.serving(dataset)?.clone()
        };

        let mut pinned = Pinned::among_live(own, self.snapshot);
        if let Some(cursor) = cursor {
            for name in &cursor.generations[1..] {
                pinned.others.push(self.by_name(name, Reading::LaterPage).under("cursor")?);
            }
        }
        if !self.snapshot.is_live(&pinned.own.name) && self.caller.operates(dataset.as_str()) {
            // A held generation goes with the others that its job holds.
            for dataset in self.snapshot.config.dataset_keys() {
                let of_same_job = GenerationName { dataset: dataset.clone(), job: pinned.own.name.job };
                if pinned.chosen(dataset).is_none()
                    && self.caller.operates(dataset.as_str())
                    && self.is_held(&of_same_job)
                {
                    pinned.others.push(self.by_name(&of_same_job, Reading::FirstPage)?);
                }
            }
        }
        Ok(pinned)
    }

    fn is_held(&self, name: &GenerationName) -> bool {
        self.live.catalog.state().generation(name).is_some_and(|record| record.status == Status::Held)
    }

    /// A generation that is live, kept, held if the caller operates its dataset, or for a later page one that was just removed.
    pub(super) fn by_name(&self, name: &GenerationName, reading: Reading) -> Result<Arc<Generation>> {
        if self.snapshot.is_live(name) {
            return self.snapshot.serving(&name.dataset).cloned();
        }
        let record = self.live.catalog.generation(name);
        let audience = match &record {
            Some(record) if record.status == Status::Held => Audience::Operators,
            _ => Audience::Anyone,
        };
        if audience == Audience::Operators && !self.caller.operates(name.dataset.as_str()) {
            bail!(Forbidden, "generation {name} is held, and only an admin or an operator may query it");
        }
        let gone = || fault!(GenerationGone, "generation {name} is gone; ask again without `generation` or `cursor`");
        let generation = match (self.live.leases.get(name, self.caller), &record) {
            (Some(leased), Some(_)) => leased,
            (Some(leased), None) if reading == Reading::LaterPage => leased,
            (_, None) => return Err(gone()),
            (None, Some(record)) => match self.live.open(record) {
                Ok(opened) => opened,
                // Cleanup may take the folder between the look at the catalog and the opening.
                Err(_) if self.live.catalog.generation(name).is_none() => return Err(gone()),
                Err(error) => return Err(error),
            },
        };
        self.live.leases.renew(&generation, self.snapshot.cursor_lifetime(), reading, audience);
        Ok(generation)
    }
}
