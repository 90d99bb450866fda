//! A query that is bound to its generations and its caller. Every way to rows starts from one.

use std::sync::Arc;
use std::time::Instant;

use super::Live;
use super::access::Caller;
use super::answer::Answer;
use super::cursor::Cursor;
use super::pinning::{Pinned, Pinning};
use super::plan::Plan;
use super::resolve::{self, Grant};
use super::snapshot::Snapshot;
use crate::engine::Generation;
use crate::engine::folder::Owner;
use crate::model::query::{Filter, Numbers, Query};
use crate::model::{AttributeType, Budget, DatasetKey, Result, Under};

pub(crate) struct Prepared {
    pub(super) query: Arc<Query>,
    pub(super) pinned: Pinned,
    /// `None` if the caller may see every row.
    pub(super) grant: Option<Grant>,
    /// The position of the query's cursor.
    pub(super) after: Option<u64>,
    /// Whether the dataset's cache is on.
    pub(super) uses_cache: bool,
    pub(super) snapshot: Arc<Snapshot>,
    pub(super) started: Instant,
    pub(super) budget: Budget,
}

impl Live {
    /// For one request, whose time counts from now.
    pub(crate) fn budget(&self) -> Budget {
        let time = Instant::now().checked_add(self.config().settings.limits.query_time.0);
        Budget::new(time, self.engines.columns.pool.clone())
    }

    /// Waits for nothing unless the query names a generation or a cursor.
    pub(crate) fn prepare(
        &self,
        snapshot: &Arc<Snapshot>,
        dataset: &str,
        query: Query,
        caller: &Caller,
        budget: &Budget,
    ) -> Result<Prepared> {
        let started = Instant::now();
        let row_filter = caller.row_filter(dataset)?;
        let (dataset, definition) = snapshot.config.dataset(dataset)?;
        let cursor = read_cursor(&query, dataset, row_filter, &self.catalog.owner).under("cursor")?;
        let pinning = Pinning { live: self, snapshot, caller };
        let pinned = pinning.for_query(dataset, query.generation.as_ref(), cursor.as_ref())?;
        let grant = match row_filter {
            None => None,
            Some(row_filter) if cursor.is_some() => Some(Grant::for_later_page(row_filter, &pinned.own, snapshot)),
            Some(row_filter) => Some(Grant::for_first_page(row_filter)),
        };
        Ok(Prepared {
            query: Arc::new(query),
            pinned,
            grant,
            after: cursor.map(|cursor| cursor.position),
            uses_cache: definition.cache,
            snapshot: snapshot.clone(),
            started,
            budget: budget.for_part(),
        })
    }
}

/// The query's cursor, which must come from the same dataset, selection, order and row filter.
fn read_cursor(
    query: &Query,
    dataset: &DatasetKey,
    row_filter: Option<&Filter>,
    home: &Owner,
) -> Result<Option<Cursor>> {
    let Some(text) = &query.cursor else { return Ok(None) };
    let cursor = Cursor::decode(text, home)?;
    if cursor.fingerprint != Cursor::fingerprint(query, row_filter) || cursor.generations[0].dataset != *dataset {
        bail!(
            InvalidCursor,
            "the cursor belongs to another query; send it with the same search, filter, sort and grant"
        );
    }
    Ok(Some(cursor))
}

impl Prepared {
    pub(crate) fn generation(&self) -> &Generation {
        &self.pinned.own
    }

    pub(crate) fn kind_of(&self, attribute: &str) -> Result<AttributeType> {
        let names = resolve::names(&self.query, &self.pinned)?;
        Ok(names.field(attribute)?.kind)
    }

    /// The number of rows that match.
    pub(crate) fn count(&self) -> Result<u64> {
        self.generation().count(&self.plan()?.scan.predicate)
    }

    pub(super) fn numbers(&self) -> Numbers {
        self.query.numbers.unwrap_or(Numbers::Number)
    }

    pub(super) fn plan(&self) -> Result<Plan> {
        let resolved = resolve::resolve(&self.query, &self.pinned, self.grant.as_ref())?;
        let mut plan = Plan::new(&self.query, resolved)?;
        plan.scan.budget = self.budget.clone();
        if self.after.is_some() {
            plan.scan.page.after = self.after;
            // The first page has already skipped `offset` rows.
            plan.scan.page.offset = 0;
        }
        Ok(plan)
    }

    /// Plans and scans, whatever the result cache holds.
    pub(super) fn compute(&self, home: &Owner) -> Result<Answer> {
        let plan = self.plan()?;
        let found = self.generation().scan(&plan.scan)?;
        let cursor = found.last.map(|position| self.cursor_at(position).encode(home));
        Ok(plan.layout.answer(self.generation().name.clone(), found, cursor))
    }

    fn cursor_at(&self, position: u64) -> Cursor {
        let row_filter = self.grant.as_ref().map(|grant| &*grant.row_filter);
        Cursor { generations: self.pinned.names(), fingerprint: Cursor::fingerprint(&self.query, row_filter), position }
    }
}
