//! Plans a query's facets.

use std::sync::Arc;

use super::layout::Section;
use super::search;
use super::selection::Selection;
use super::syntax::at_most;
use crate::engine::words;
use crate::live::answer::Column;
use crate::live::names::Names;
use crate::live::tables::{Figure, Key, Listing, Over, Part, TableSpec, TextOrder};
use crate::model::expression::Expression;
use crate::model::query::Facet;
use crate::model::scan::{Metric, Place};
use crate::model::{AttributeType, Collation, Form, Having, Result, Under, Value, ValueTest, limits};

const DEFAULT_VALUES: usize = 10;
const VALUE_COLUMN: usize = 0;
const COUNT_COLUMN: usize = 1;

pub(super) fn plan(
    forms: &[Form<Facet>],
    names: &Names,
    selection: &Selection,
    collation: Option<&Collation>,
) -> Result<Vec<(Section, TableSpec)>> {
    let mut planned = Vec::new();
    let mut seen = foldhash::HashSet::default();
    for (position, form) in forms.iter().enumerate() {
        let facet = match form {
            Form::Short(attribute) => &Facet { attribute: attribute.clone(), ..Facet::default() },
            Form::Long(facet) => facet,
        };
        let attribute = &facet.attribute;
        if !seen.insert(attribute.clone()) {
            let error = fault!(InvalidQuery, "there are two facets on `{attribute}`; send a batch of queries for that");
            return Err(error.under(position));
        }
        let place = Place { name: format!("the facet on `{attribute}`"), path: vec!["facets".into(), position.into()] };
        let spec = plan_facet(facet, names, selection, collation).under(position)?;
        planned.push((Section::Facet(attribute.clone()), TableSpec { place, ..spec }));
    }
    Ok(planned)
}

fn plan_facet(facet: &Facet, names: &Names, selection: &Selection, collation: Option<&Collation>) -> Result<TableSpec> {
    let attribute = names.meaning(&facet.attribute)?;
    let order = TextOrder::of(&attribute, collation);
    let field = attribute.field;
    let having = value_filter(facet)?;
    let limit = facet.limit.unwrap_or(DEFAULT_VALUES);
    at_most(limit, limits::LISTED_GROUPS, "a facet's `limit`").under("limit")?;
    let mut predicate = None;
    if facet.disjunctive {
        predicate = selection.without(|name| names.field(name).is_ok_and(|filtered| filtered.id == field.id));
    }
    let kind = AttributeType::Integer;
    Ok(TableSpec {
        keys: vec![Key { column: Column::single("value", field.kind), field, range_names: None, order }],
        figures: vec![Figure { column: Column::single("count", kind), formula: Expression::input(0, kind) }],
        parts: vec![Part { metric: Metric::COUNT, kind, over: Over::Group }],
        predicate,
        skip_null: true,
        listing: Listing { having, order: vec![(COUNT_COLUMN, true)], offset: facet.offset.unwrap_or(0), limit },
        ..TableSpec::default()
    })
}

/// Keeps the values that fit the facet's `prefix` and `search`.
fn value_filter(facet: &Facet) -> Result<Option<Having>> {
    let prefix = facet.prefix.clone().unwrap_or_default();
    let wanted = search::wanted_by(facet.search.as_deref()).under("search")?;
    if prefix.is_empty() && wanted.is_empty() {
        return Ok(None);
    }
    let fits = move |value: &Value| {
        let text = value.to_string();
        text.starts_with(&prefix) && words::finds(&wanted, &text)
    };
    Ok(Some(Having::On(VALUE_COLUMN, ValueTest::Other(Arc::new(fits)))))
}
