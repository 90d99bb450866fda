//! What a query may refer to: the names of its generations, and the rows that its caller is granted.
//!
//! This is the one place that applies a row filter. No plan is made without a [`Resolved`].

use std::sync::Arc;

use jiff::tz::TimeZone;

use super::names::Names;
use super::pinning::Pinned;
use super::snapshot::Snapshot;
use crate::engine::Generation;
use crate::model::filter::Condition;
use crate::model::query::{Filter, Query};
use crate::model::scan::Predicate;
use crate::model::{Code, Result, Under, time};

/// A caller's row filter on one dataset.
pub(super) struct Grant {
    pub row_filter: Arc<Filter>,
    /// For a later page: the dimensions as they are now, which may have withdrawn rows since the first.
    pub live_dimensions: Option<Vec<Arc<Generation>>>,
}

impl Grant {
    pub(super) fn for_first_page(row_filter: &Filter) -> Self {
        Self { row_filter: Arc::new(row_filter.clone()), live_dimensions: None }
    }

    pub(super) fn for_later_page(row_filter: &Filter, facts: &Generation, snapshot: &Snapshot) -> Self {
        let mut live_dimensions = Vec::new();
        for lookup in &facts.schema.lookups {
            if let Some(dimension) = snapshot.generations.get(&lookup.dataset) {
                live_dimensions.push(dimension.clone());
            }
        }
        Self { row_filter: Arc::new(row_filter.clone()), live_dimensions: Some(live_dimensions) }
    }

    fn predicates(&self, pinned: &Pinned) -> Result<Vec<Predicate>> {
        let condition = Condition::parse(&self.row_filter)?;
        // Neither the query's language nor its zone may change what a grant means.
        let mut predicates = vec![Names::neutral(&pinned.own, &pinned.dimensions).predicate(&condition)?];
        if let Some(live_dimensions) = &self.live_dimensions {
            predicates.push(Names::neutral(&pinned.own, live_dimensions).predicate(&condition)?);
        }
        Ok(predicates)
    }
}

pub(super) struct Resolved<'a> {
    pub names: Names<'a>,
    /// The caller sees only the rows that pass all of these.
    pub granted: Vec<Predicate>,
}

pub(super) fn resolve<'a>(query: &'a Query, pinned: &'a Pinned, grant: Option<&Grant>) -> Result<Resolved<'a>> {
    let granted = match grant {
        Some(grant) => grant
            .predicates(pinned)
            .map_err(|error| error.without_path().at("the token's row filter").coded(Code::Forbidden))?,
        None => Vec::new(),
    };
    Ok(Resolved { names: names(query, pinned)?, granted })
}

/// The names as the query's language and zone read them.
pub(super) fn names<'a>(query: &'a Query, pinned: &'a Pinned) -> Result<Names<'a>> {
    let zone = match &query.timezone {
        Some(name) => time::zone(name).under("timezone")?,
        None => TimeZone::UTC,
    };
    Ok(Names { generation: &pinned.own, dimensions: &pinned.dimensions, language: query.language.as_deref(), zone })
}
