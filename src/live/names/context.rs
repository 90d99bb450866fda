//! What one query reads with, and one dataset within that.

use std::cell::{Cell, RefCell};
use std::ops::Range;
use std::sync::Arc;

use foldhash::HashMap;
use jiff::tz::TimeZone;

use super::meaning::Meaning;
use crate::config::{Config, Definition};
use crate::engine::Generation;
use crate::live::access::Caller;
use crate::live::pinning::Pinned;
use crate::model::calendar::{Calendar, Clock};
use crate::model::scan::Predicate;
use crate::model::{Budget, Computed, DatasetKey, Result, Time, limits};

pub(in crate::live) struct Context<'a> {
    pub pinned: &'a Pinned,
    pub caller: &'a Caller,
    pub budget: &'a Budget,
    pub language: Option<&'a str>,
    pub zone: TimeZone,
    pub fiscal_year_start: u8,
    pub clock: Clock,
    /// The time of the request, by which grants go whatever `clock` says.
    pub real_time: Time,
    /// The query's own attributes.
    pub computed: Vec<(String, Computed)>,
    /// Whether computed numbers may pass 64 bits.
    pub wide: bool,
    /// Whether it follows a cursor.
    pub is_later_page: bool,
    pub(super) reads: RefCell<Reads>,
    /// By the generation's dataset, whether the query defines it, and its name.
    pub(super) known: RefCell<HashMap<(DatasetKey, bool, String), Meaning>>,
    /// The granted rows of each dataset that a relation has reached. A query reads one generation of each.
    pub(super) grants: RefCell<HashMap<DatasetKey, Predicate>>,
    /// The definitions that are being resolved, outermost first.
    within: RefCell<Vec<String>>,
    derived_columns: Cell<usize>,
}

/// What an answer depends on beside its query, its config and its own generation.
#[derive(Clone)]
pub(in crate::live) struct Reads {
    /// Those that a relation or a lookup was followed to.
    pub generations: Vec<Arc<Generation>>,
    /// A related dataset was read through a grant's filter.
    pub restricted: bool,
    /// The times of a request at which the clocks that it depends on read the same.
    pub same_during: Range<i64>,
}

impl<'a> Context<'a> {
    /// In the default language, and in the zone of the pinned dataset.
    pub(in crate::live) fn new(pinned: &'a Pinned, caller: &'a Caller, budget: &'a Budget, now: Time) -> Self {
        let definition = pinned.snapshot.config.datasets.get(&pinned.own.name.dataset);
        Self {
            pinned,
            caller,
            budget,
            language: None,
            zone: definition.map_or(TimeZone::UTC, |definition| definition.timezone.0.clone()),
            fiscal_year_start: definition.map_or(1, |definition| definition.fiscal_year_start),
            clock: Clock::at(now),
            real_time: now,
            computed: Vec::new(),
            wide: false,
            is_later_page: false,
            reads: RefCell::new(Reads { generations: Vec::new(), restricted: false, same_during: i64::MIN..i64::MAX }),
            known: RefCell::default(),
            grants: RefCell::default(),
            within: RefCell::default(),
            derived_columns: Cell::new(0),
        }
    }

    /// Those of the pinned dataset, with the query's own.
    pub(in crate::live) fn names(&self) -> Names<'_> {
        Names { context: self, generation: self.pinned.own.clone(), sees_query: true, hops: 0 }
    }

    pub(in crate::live) fn reads(&self) -> Reads {
        self.reads.borrow().clone()
    }

    /// Notes that the answer holds only while a clock that follows the real time reads as it has so far.
    pub(in crate::live) fn depend_on(&self, clock: &Clock) {
        let same = clock.same_during();
        let known = &mut self.reads.borrow_mut().same_during;
        *known = known.start.max(same.start)..known.end.min(same.end);
    }

    /// Whether it has computed a column or followed a relation.
    pub(in crate::live) fn derives_columns(&self) -> bool {
        self.derived_columns.get() > 0
    }

    pub(super) fn config(&self) -> &Config {
        &self.pinned.snapshot.config
    }

    pub(super) fn note_generation(&self, generation: &Arc<Generation>) {
        let generations = &mut self.reads.borrow_mut().generations;
        if generation.name != self.pinned.own.name && generations.iter().all(|known| known.name != generation.name) {
            generations.push(generation.clone());
        }
    }

    /// Holds a query to the limit on what it derives, and to its time.
    pub(super) fn count_derived_column(&self) -> Result<()> {
        self.derived_columns.set(self.derived_columns.get() + 1);
        if self.derived_columns.get() > limits::DERIVED_COLUMNS {
            bail!(LimitExceeded, "the query needs more than {} computed or related columns", limits::DERIVED_COLUMNS);
        }
        self.budget.check()
    }

    /// Resolves a definition, which may name others but not itself.
    pub(super) fn define<T>(&self, name: String, resolve: impl FnOnce() -> Result<T>) -> Result<T> {
        {
            let mut within = self.within.borrow_mut();
            if let Some(start) = within.iter().position(|outer| *outer == name) {
                bail!(InvalidQuery, "there is a cycle: {} uses {name}", within[start..].join(" uses "));
            }
            if within.len() == limits::DEFINITION_DEPTH {
                bail!(LimitExceeded, "more than {} definitions name one another in a row", limits::DEFINITION_DEPTH);
            }
            within.push(name);
        }
        let resolved = resolve();
        self.within.borrow_mut().pop();
        resolved
    }
}

#[derive(Clone)]
pub(in crate::live) struct Names<'a> {
    pub context: &'a Context<'a>,
    pub generation: Arc<Generation>,
    /// False within a definition of the config, whose meaning no query may change.
    pub(super) sees_query: bool,
    /// The relations that were followed to get here.
    pub(super) hops: usize,
}

impl<'a> Names<'a> {
    pub(in crate::live) fn dataset(&self) -> &DatasetKey {
        &self.generation.name.dataset
    }

    /// `None` for a dimension whose file is gone.
    pub(in crate::live) fn definition(&self) -> Option<&'a Definition> {
        self.context.config().datasets.get(self.dataset()).map(Arc::as_ref)
    }

    /// The query's, whichever dataset these names are of.
    pub(in crate::live) fn calendar(&self) -> Calendar<'a> {
        let Context { zone, clock, fiscal_year_start, .. } = self.context;
        Calendar { zone, clock, fiscal_year_start: *fiscal_year_start }
    }

    pub(super) fn without_query(&self) -> Self {
        Self { sees_query: false, ..self.clone() }
    }
}
