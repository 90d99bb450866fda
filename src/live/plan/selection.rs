//! Plans which rows a query counts.

use super::search::Search;
use crate::live::names::Names;
use crate::model::filter::{Condition, Entry};
use crate::model::query::{Deleted, Query};
use crate::model::scan::{Field, Predicate};
use crate::model::{AttributeType, Result, Under, system};

/// The parts of a query's selection, kept apart for disjunctive facets.
pub(super) struct Selection<'a> {
    /// What no facet may lift: which rows are visible, the caller's grant and the search.
    fixed: Predicate,
    entries: Vec<PlannedEntry<'a>>,
}

/// One of the filter's top-level entries.
struct PlannedEntry<'a> {
    name: &'a str,
    predicate: Predicate,
}

impl<'a> Selection<'a> {
    pub(super) fn new(query: &'a Query, names: &Names, search: &Search) -> Result<Self> {
        let granted = names.granted()?;
        let entries = match &query.filter {
            Some(filter) => Condition::entries(filter).under("filter")?,
            None => Vec::new(),
        };
        let mut fixed = vec![deleted_rows(query, &entries), versions(query, names, &entries).under("versions")?];
        fixed.push(granted);
        fixed.push(search.predicate(names)?);

        let mut planned = Vec::new();
        for Entry { name, condition } in entries {
            let predicate = condition.resolve(names).under("filter")?;
            planned.push(PlannedEntry { name, predicate });
        }
        Ok(Self { fixed: Predicate::All(fixed), entries: planned })
    }

    pub(super) fn fixed(&self) -> &Predicate {
        &self.fixed
    }

    pub(super) fn entries(&self) -> impl Iterator<Item = &Predicate> {
        self.entries.iter().map(|entry| &entry.predicate)
    }

    pub(super) fn whole(&self) -> Predicate {
        self.joined(|_| false)
    }

    /// Leaves out the filter's entries whose name `is_lifted`; `None` if there is no such entry.
    pub(super) fn without(&self, is_lifted: impl Fn(&str) -> bool) -> Option<Predicate> {
        if !self.entries.iter().any(|entry| is_lifted(entry.name)) {
            return None;
        }
        Some(self.joined(is_lifted))
    }

    fn joined(&self, is_lifted: impl Fn(&str) -> bool) -> Predicate {
        // It comes first, so that no expression is tried on a row that the caller may not see.
        let mut all = vec![self.fixed.clone()];
        for entry in &self.entries {
            if !is_lifted(entry.name) {
                all.push(entry.predicate.clone());
            }
        }

        Predicate::All(all)
    }
}

/// A filter on a flag asks for the rows that the flag would hide.
fn filters_on(flag: &str, entries: &[Entry]) -> bool {
    entries.iter().any(|entry| entry.name.eq_ignore_ascii_case(flag))
}

fn deleted_rows(query: &Query, entries: &[Entry]) -> Predicate {
    let default = if filters_on(system::DELETED, entries) { Deleted::Include } else { Deleted::Exclude };
    match query.deleted.unwrap_or(default) {
        Deleted::Exclude => Predicate::flag(system::DELETED).not(),
        Deleted::Include => Predicate::ALWAYS,
        Deleted::Only => Predicate::flag(system::DELETED),
    }
}

fn versions(query: &Query, names: &Names, entries: &[Entry]) -> Result<Predicate> {
    let hides_history = names.hidden().history(names.dataset());
    if hides_history && query.versions.as_deref().is_some_and(|versions| versions != "current") {
        bail!(Forbidden, "the earlier versions of {} are not granted", names.dataset());
    }
    let default = if filters_on(system::CURRENT, entries) && !hides_history { "all" } else { "current" };
    match query.versions.as_deref().unwrap_or(default) {
        "current" if names.generation.schema.is_dimension() => Ok(Predicate::flag(system::CURRENT)),
        "current" | "all" => Ok(Predicate::ALWAYS),
        time => versions_valid_at(time, names),
    }
}

fn versions_valid_at(time: &str, names: &Names) -> Result<Predicate> {
    let time = names.calendar().instant(time).map_err(|error| error.at("`versions` is current, all or a time"))?;
    if !names.generation.schema.is_dimension() {
        let dataset = &names.generation.name.dataset;
        bail!(InvalidQuery, "{dataset} is not a dimension, so it has no versions to choose by time");
    }
    let valid_from = Field::stored(system::VALID_FROM, AttributeType::Timestamp);
    let valid_to = Field::stored(system::VALID_TO, AttributeType::Timestamp);
    let has_begun = Predicate::between(valid_from, i64::MIN, time.0);
    let ends_later = Predicate::between(valid_to, time.0 + 1, i64::MAX);
    Ok(Predicate::All(vec![has_begun, Predicate::Any(vec![Predicate::flag(system::CURRENT), ends_later])]))
}
