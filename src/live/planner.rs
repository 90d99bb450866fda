//! Turns a query into a scan, and into the names that its answer will have.

use std::sync::Arc;

use jiff::tz::TimeZone;

use super::names::Names;
use super::tallies::{self, Listing};
use crate::engine::Generation;
use crate::engine::words;
use crate::model::filter::Condition;
use crate::model::query::{Deleted, Filter, Order, Query, Sort};
use crate::model::scan::{Field, Page, Predicate, Relevance, Scan};
use crate::model::{AttributeType, Form, Result, Time, limits, system};

const DEFAULT_ROWS: usize = 25;

pub(super) struct Planned {
    pub scan: Scan,
    pub columns: Vec<String>,
    /// One for each of the scan's tallies.
    pub listings: Vec<Listing>,
}

/// The parts of a query's selection, kept apart for disjunctive facets.
pub(super) struct Selection<'a> {
    /// What no facet may lift: the caller's row filter, the search, and which rows count.
    fixed: Vec<Predicate>,
    entries: Vec<(&'a str, Predicate)>,
}

impl Selection<'_> {
    /// Leaves out the filter's entries for which `ignored` holds; `None` if there is no such entry.
    pub(super) fn without(&self, ignored: impl Fn(&str) -> bool) -> Option<Predicate> {
        self.entries.iter().any(|(name, _)| ignored(name)).then(|| self.joined(ignored))
    }

    fn joined(&self, ignored: impl Fn(&str) -> bool) -> Predicate {
        let entries = self.entries.iter().filter(|(name, _)| !ignored(name)).map(|(_, predicate)| predicate);
        Predicate::All(entries.chain(&self.fixed).cloned().collect())
    }
}

pub(super) fn at_most(count: usize, limit: usize, what: &str) -> Result<usize> {
    if count > limit {
        bail!(LimitExceeded, "{what} is {count}, and the limit is {limit}");
    }
    Ok(count)
}

pub(super) fn search_words(search: Option<&str>) -> Result<Vec<String>> {
    let search = search.unwrap_or_default();
    at_most(search.chars().count(), limits::SEARCH_CHARS, "the search's length")?;
    let words = words(search);
    at_most(words.len(), limits::SEARCH_WORDS, "the search's number of words")?;
    Ok(words)
}

/// A sort key's name, and whether it descends. `is_name` keeps a name that starts with `-` whole.
pub(super) fn sort_key(form: &Form<Sort>, is_name: impl Fn(&str) -> bool) -> (&str, bool) {
    match form {
        Form::Long(sort) => (&sort.attribute, sort.order == Some(Order::Desc)),
        Form::Short(name) => {
            name.strip_prefix('-').filter(|_| !is_name(name)).map_or((name, false), |name| (name, true))
        }
    }
}

/// The rows that the caller's filter lets through, when it is read with these dimensions.
pub(super) fn granted(
    row_filter: &Filter,
    generation: &Generation,
    dimensions: &[Arc<Generation>],
) -> Result<Predicate> {
    // Neither the query's language nor its zone may change what a grant means.
    let fields = Names { generation, dimensions, language: None, zone: TimeZone::UTC };
    let granted = Condition::parse(row_filter).and_then(|condition| fields.predicate(&condition));
    granted.map_err(|error| error.at("the token's row filter").coded(crate::model::Code::Forbidden))
}

/// Only rows that pass every one of the `grants` are seen.
pub(super) fn plan(query: &Query, fields: &Names, grants: Vec<Predicate>) -> Result<Planned> {
    let words = search_words(query.search.as_deref())?;
    let entries = query.filter.as_ref().map(Condition::entries).transpose()?.unwrap_or_default();
    let mut selection = Selection { fixed: visibility(query, fields, &entries)?, entries: Vec::new() };
    selection.fixed.extend(grants);
    selection.fixed.push(fields.search(&words));
    for (name, condition) in entries {
        selection.entries.push((name, fields.predicate(&condition)?));
    }
    let (tallies, listings) = tallies::plan(query, fields, &selection)?.into_iter().unzip();
    let own = || fields.generation.schema.attributes.iter().map(|attribute| attribute.name.to_string()).collect();
    let mut columns: Vec<String> = query.select.clone().unwrap_or_else(own);
    at_most(columns.len(), limits::COLUMNS + limits::LIST_ITEMS, "the length of `select`")?;
    let mut listed = foldhash::HashSet::default();
    columns.retain(|name| listed.insert(name.clone()));
    let page = page(query, fields, &columns, words)?;
    Ok(Planned {
        scan: Scan { predicate: selection.joined(|_| false), tallies, page, deadline: None },
        columns,
        listings,
    })
}

fn visibility(query: &Query, fields: &Names, entries: &[(&str, Condition)]) -> Result<Vec<Predicate>> {
    // A filter on a flag asks for the rows that the flag would hide.
    let filters_on = |flag: &str| entries.iter().any(|(name, _)| name.eq_ignore_ascii_case(flag));
    let usual = if filters_on(system::DELETED) { Deleted::Include } else { Deleted::Exclude };
    let deleted = match query.deleted.unwrap_or(usual) {
        Deleted::Exclude => Predicate::flag(system::DELETED).not(),
        Deleted::Include => Predicate::ALWAYS,
        Deleted::Only => Predicate::flag(system::DELETED),
    };
    let is_dimension = fields.generation.schema.is_dimension();
    let versions =
        match query.versions.as_deref().unwrap_or(if filters_on(system::CURRENT) { "all" } else { "current" }) {
            "current" if is_dimension => Predicate::flag(system::CURRENT),
            "current" | "all" => Predicate::ALWAYS,
            time => {
                let time = Time::parse(time, &fields.zone)
                    .map_err(|error| error.at("`versions` is current, all or a time"))?
                    .0;
                if !is_dimension {
                    bail!(
                        InvalidQuery,
                        "{} is not a dimension, so it has no versions to choose by time",
                        fields.generation.name.dataset
                    );
                }
                let [from, to] =
                    [system::VALID_FROM, system::VALID_TO].map(|name| Field::stored(name, AttributeType::Timestamp));
                let not_ended =
                    Predicate::Any(vec![Predicate::flag(system::CURRENT), Predicate::between(to, time + 1, i64::MAX)]);
                Predicate::All(vec![Predicate::between(from, i64::MIN, time), not_ended])
            }
        };
    Ok(vec![deleted, versions])
}

fn page(query: &Query, fields: &Names, columns: &[String], words: Vec<String>) -> Result<Page> {
    let schema = &fields.generation.schema;
    let asked = query.sort.as_deref().unwrap_or_default();
    at_most(asked.len(), limits::LIST_ITEMS, "the length of `sort`")?;
    let mut sort = Vec::new();
    for (name, descending) in asked.iter().map(|form| sort_key(form, |name| fields.has(name))) {
        sort.push((fields.single(name, "sort")?, descending));
    }
    for name in schema.identity().iter().chain(&schema.surrogate_key) {
        sort.push((
            schema.exact(name).map_or_else(|| Field::stored(name.clone(), AttributeType::Integer), Field::of),
            false,
        ));
    }
    let relevance =
        (asked.is_empty() && !words.is_empty()).then(|| Relevance { words, columns: fields.searched().concat() });
    Ok(Page {
        select: columns.iter().map(|name| fields.field(name)).collect::<Result<_>>()?,
        relevance,
        sort,
        after: None,
        offset: at_most(query.offset.unwrap_or(0), limits::OFFSET, "`offset` (use `cursor` to go further)")?,
        limit: at_most(
            query.limit.unwrap_or(DEFAULT_ROWS),
            limits::PAGE_ROWS,
            "`limit` (use `cursor` or an export for more rows)",
        )?,
    })
}
