//! A query that is bound to its generations and its caller. Every way to rows starts from one.

use std::sync::Arc;
use std::time::Instant;

use super::Live;
use super::access::Caller;
use super::answer::{Answer, Basis};
use super::cursor::Cursor;
use super::names::{Context, visible_schema};
use super::pinning::{Pinned, Pinning};
use super::plan::{Plan, did_you_mean};
use super::snapshot::Snapshot;
use crate::engine::Generation;
use crate::engine::folder::Owner;
use crate::model::calendar::Clock;
use crate::model::query::{Filter, Numbers, Query};
use crate::model::{
    AttributeType, Budget, Code, Computed, DatasetKey, Presentation, Result, Schema, Time, Under, limits, time,
};

#[derive(Clone)]
pub(crate) struct Prepared {
    pub(super) query: Arc<Query>,
    pub(super) pinned: Pinned,
    pub(super) caller: Caller,
    /// The position of the query's cursor.
    pub(super) after: Option<u64>,
    /// Whether the dataset's cache is on.
    pub(super) uses_cache: bool,
    /// The time of the request.
    pub(super) now: Time,
    /// The clock of the cursor's first page.
    first_now: Option<Time>,
    /// That of its snapshot, or a later one.
    publication: u64,
    pub(super) started: Instant,
    pub(super) budget: Budget,
}

/// An answer that did not come from the result cache.
pub(super) struct FreshAnswer {
    pub answer: Answer,
    /// Whether it needed a computed or related column.
    pub derives_columns: bool,
}

impl Live {
    /// For one request, whose time counts from now.
    pub(crate) fn budget(&self) -> Budget {
        let time = Instant::now().checked_add(self.config().settings.limits.query_time.0);
        Budget::new(time, self.engines.columns.pool.clone())
    }

    /// The publication that the query's cursor needs. 0 if it has no valid one.
    pub(crate) fn publication_of_cursor(&self, query: &Query) -> u64 {
        let cursor = query.cursor.as_ref().and_then(|text| Cursor::decode(text, &self.catalog.owner).ok());
        cursor.map_or(0, |cursor| cursor.publication)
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
        let publication = self.check_has_publication(cursor.as_ref().map_or(0, |cursor| cursor.publication))?;
        if let Some(cursor) = &cursor {
            check_model_is_unchanged(cursor, snapshot).under("cursor")?;
        }
        let pinning = Pinning { live: self, snapshot, caller };
        let pinned = pinning.for_query(dataset, query.generation.as_ref(), cursor.as_ref())?;
        Ok(Prepared {
            query: Arc::new(query),
            pinned,
            caller: caller.clone(),
            now: Time::now(),
            first_now: cursor.as_ref().and_then(|cursor| Time(cursor.now?).if_valid()),
            after: cursor.map(|cursor| cursor.position),
            uses_cache: definition.cache,
            publication,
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

fn check_model_is_unchanged(cursor: &Cursor, snapshot: &Snapshot) -> Result<()> {
    let datasets = cursor.generations.iter().map(|name| &name.dataset);
    if cursor.model != snapshot.config.model_digest(datasets) {
        bail!(InvalidCursor, "the model has changed since the cursor's first page; ask again without it");
    }
    Ok(())
}

impl Prepared {
    pub(crate) fn generation(&self) -> &Generation {
        &self.pinned.own
    }

    /// As the caller may see it.
    pub(crate) fn schema(&self) -> Schema {
        let own = &self.pinned.own;
        visible_schema(&own.name.dataset, &own.schema, self.caller.hidden())
    }

    /// For the queries of a batch, which share one reading of the clock.
    pub(crate) fn at(self, now: Time) -> Self {
        Self { now, ..self }
    }

    pub(crate) fn kind_of(&self, attribute: &str) -> Result<AttributeType> {
        Ok(self.context()?.names().field(attribute)?.kind)
    }

    /// The number of rows that match.
    pub(crate) fn count(&self) -> Result<u64> {
        self.with_plan(|plan, _| self.generation().count(&plan.scan.predicate))
    }

    pub(super) fn numbers(&self) -> Numbers {
        self.query.numbers.unwrap_or(Numbers::Number)
    }

    /// What the query's names are read with.
    fn context(&self) -> Result<Context<'_>> {
        let query = &*self.query;
        let mut context = Context::new(&self.pinned, &self.caller, &self.budget, self.now);
        context.language = query.language.as_deref();
        context.is_later_page = self.after.is_some();
        if let Some(name) = &query.timezone {
            context.zone = time::zone(name).under("timezone")?;
        }
        if let Some(month) = query.fiscal_year_start {
            if !(1..=12).contains(&month) {
                return Err(
                    fault!(InvalidQuery, "`fiscal_year_start` is a month, from 1 to 12").under("fiscal_year_start")
                );
            }
            context.fiscal_year_start = month;
        }
        if let Some(text) = &query.now {
            context.clock = Clock::at(Time::parse(text, &context.zone).under("now")?);
        } else if let Some(now) = self.first_now {
            context.clock = Clock::at(now);
        }
        context.computed = computed_attributes(query).under("computed")?;
        Ok(context)
    }

    /// Computed numbers are first taken to fit 64 bits. If one does not, the work is done again with 128.
    pub(super) fn with_plan<T>(&self, work: impl Fn(Plan, &Context) -> Result<T>) -> Result<T> {
        let attempt = |wide| {
            let mut context = self.context()?;
            context.wide = wide;
            work(self.plan(&context)?, &context)
        };
        match attempt(false) {
            Err(error) if error.code == Code::OutOfRange => attempt(true),
            result => result,
        }
    }

    fn plan(&self, context: &Context) -> Result<Plan> {
        let names = context.names();
        for (name, _) in &context.computed {
            names.meaning(name).under(name.as_str()).under("computed")?;
        }
        let mut plan = Plan::new(&self.query, &names)?;
        if self.after.is_some() {
            plan.scan.page.after = self.after;
            // The first page has already skipped `offset` rows.
            plan.scan.page.offset = 0;
        }
        Ok(plan)
    }

    /// Plans and scans, whatever the result cache holds.
    pub(super) fn compute(&self, home: &Owner) -> Result<FreshAnswer> {
        self.with_plan(|mut plan, context| {
            let (mut answer, last) = plan.run(self.generation())?;
            if let Some(position) = last {
                answer.cursor = Some(self.cursor_at(position, context)?.encode(home));
            }
            if answer.page.total == 0 {
                // The answer stands without a hint.
                answer.did_you_mean = did_you_mean(&self.query, &context.names()).ok().flatten();
            }
            if self.query.now.is_none() && self.first_now.is_none() {
                context.depend_on(&context.clock);
            }
            let reads = context.reads();
            let related = reads.generations.iter().map(|generation| generation.name.clone()).collect();
            answer.basis = Basis { related, same_during: reads.same_during };
            answer.restricted = reads.restricted;
            Ok(FreshAnswer { answer, derives_columns: context.derives_columns() })
        })
    }

    /// The generations that a cursor keeps: those that were read, and the dimensions, which a later page may select.
    pub(super) fn kept_by_cursor(&self, read: impl Iterator<Item = Arc<Generation>>) -> Vec<Arc<Generation>> {
        let dimensions =
            self.pinned.own.schema.lookups.iter().filter_map(|lookup| self.pinned.dimension(&lookup.dataset));
        let mut kept: Vec<Arc<Generation>> = Vec::new();
        for generation in self.pinned.all().cloned().chain(dimensions).chain(read) {
            if kept.iter().all(|known| known.name != generation.name) {
                kept.push(generation);
            }
        }
        kept
    }

    fn cursor_at(&self, position: u64, context: &Context) -> Result<Cursor> {
        let row_filter = self.caller.row_filter(self.pinned.own.name.dataset.as_str())?;
        let kept = self.kept_by_cursor(context.reads().generations.into_iter());
        let has_read_clock = context.clock.readings() > 0 && self.query.now.is_none();
        Ok(Cursor {
            generations: kept.iter().map(|generation| generation.name.clone()).collect(),
            publication: self.publication,
            fingerprint: Cursor::fingerprint(&self.query, row_filter),
            model: self.pinned.snapshot.config.model_digest(kept.iter().map(|generation| &generation.name.dataset)),
            position,
            now: self.first_now.or(has_read_clock.then_some(self.now)).map(|now| now.0),
        })
    }
}

fn computed_attributes(query: &Query) -> Result<Vec<(String, Computed)>> {
    let mut attributes = Vec::new();
    for (name, form) in query.computed.iter().flatten() {
        if attributes.len() == limits::LIST_ITEMS {
            bail!(LimitExceeded, "a query may have up to {} computed attributes", limits::LIST_ITEMS);
        }
        let computed = Computed::from(form.clone());
        Presentation::from(&computed).validate().under(name.as_str())?;
        attributes.push((name.clone(), computed));
    }
    Ok(attributes)
}
