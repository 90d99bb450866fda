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

/// A generation of a dataset, and one of each of its dimensions that has any.
pub(super) struct Pinned {
    pub own: Arc<Generation>,
    pub dimensions: Vec<Arc<Generation>>,
}

impl Pinned {
    /// The dataset's own first.
    pub(super) fn all(&self) -> impl Iterator<Item = &Arc<Generation>> {
        std::iter::once(&self.own).chain(&self.dimensions)
    }

    pub(super) fn names(&self) -> Vec<GenerationName> {
        self.all().map(|generation| generation.name.clone()).collect()
    }
}

/// Finds generations for one caller, at one instant.
pub(super) struct Pinning<'a> {
    pub live: &'a Live,
    pub snapshot: &'a Snapshot,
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

        let mut pinned = Pinned { own: own.clone(), dimensions: Vec::new() };
        for lookup in &own.schema.lookups {
            if pinned.all().any(|generation| generation.name.dataset == lookup.dataset) {
                continue;
            }
            if let Some(dimension) = self.dimension(&lookup.dataset, &own.name, cursor)? {
                pinned.dimensions.push(dimension);
            }
        }
        Ok(pinned)
    }

    /// The generation of a dimension that goes with `facts`.
    fn dimension(
        &self,
        dimension: &DatasetKey,
        facts: &GenerationName,
        cursor: Option<&Cursor>,
    ) -> Result<Option<Arc<Generation>>> {
        if let Some(cursor) = cursor
            && let Some(name) = cursor.generations.iter().find(|name| name.dataset == *dimension)
        {
            return self.by_name(name, Reading::LaterPage).under("cursor").map(Some);
        }
        if !self.snapshot.is_live(facts) {
            // Held facts go with the dimension that their job holds too.
            let of_same_job = GenerationName { dataset: dimension.clone(), job: facts.job };
            if self.is_held(&of_same_job) {
                return self.by_name(&of_same_job, Reading::FirstPage).map(Some);
            }
        }
        Ok(self.snapshot.generations.get(dimension).cloned())
    }

    fn is_held(&self, name: &GenerationName) -> bool {
        self.live.catalog.state().generation(name).is_some_and(|record| record.status == Status::Held)
    }

    /// A generation that is live, kept, held if the caller is an admin, or for a later page one that was just removed.
    pub(super) fn by_name(&self, name: &GenerationName, reading: Reading) -> Result<Arc<Generation>> {
        if self.snapshot.is_live(name) {
            return self.snapshot.serving(&name.dataset).cloned();
        }
        let record = self.live.catalog.generation(name);
        let audience = match &record {
            Some(record) if record.status == Status::Held => Audience::Admins,
            _ => Audience::Anyone,
        };
        if audience == Audience::Admins && !self.caller.is_admin() {
            bail!(Forbidden, "generation {name} is held, and only an admin may query it");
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
