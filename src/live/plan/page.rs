//! Plans the rows that an answer shows: their columns, order and number.

use super::search::Search;
use super::syntax::{SortKey, at_most};
use crate::live::answer::Column;
use crate::live::names::Names;
use crate::live::tables::TextOrder;
use crate::model::query::{Query, Sort};
use crate::model::scan::{Field, Page};
use crate::model::{AttributeType, Collation, Form, Result, Schema, Under, limits};

const DEFAULT_ROWS: usize = 25;

pub(super) struct PlannedPage {
    pub page: Page,
    pub columns: Vec<Column>,
}

pub(super) fn plan(
    query: &Query,
    names: &Names,
    search: &Search,
    collation: Option<&Collation>,
) -> Result<PlannedPage> {
    let selected = match &query.select {
        Some(selected) => selected,
        None => &names.stored_names(),
    };
    at_most(selected.len(), limits::COLUMNS + limits::LIST_ITEMS, "the length of `select`").under("select")?;

    let mut page = Page::default();
    let sort = query.sort.as_deref().unwrap_or_default();
    page.sort = sort_fields(sort, names, collation).under("sort")?;
    for field in tie_breakers(&names.generation.schema) {
        page.sort.push((field, false));
    }
    if sort.is_empty() && !search.wanted.is_empty() {
        let (first, relevance) = search.ranking(names);
        page.sort.splice(..0, first.into_iter().map(|field| (field, false)));
        page.relevance = Some(relevance);
    }

    let mut columns = Vec::new();
    let mut seen = foldhash::HashSet::default();
    for (position, written) in selected.iter().enumerate() {
        let starred = if names.has(written) { None } else { names.starred(written).under(position).under("select")? };
        for name in starred.unwrap_or_else(|| vec![written.clone()]) {
            if seen.insert(name.clone()) {
                let attribute = names.meaning(&name).under(position).under("select")?;
                columns.push(Column::showing(name, &attribute.field).presented(&attribute.presentation));
                page.select.push(attribute.field);
            }
        }
    }

    let offset = query.offset.unwrap_or(0);
    page.offset = at_most(offset, limits::OFFSET, "`offset` (use `cursor` to go further)").under("offset")?;
    let limit = query.limit.unwrap_or(DEFAULT_ROWS);
    page.limit =
        at_most(limit, limits::PAGE_ROWS, "`limit` (use `cursor` or an export for more rows)").under("limit")?;
    Ok(PlannedPage { page, columns })
}

/// As [`Page::sort`] takes them.
fn sort_fields(forms: &[Form<Sort>], names: &Names, collation: Option<&Collation>) -> Result<Vec<(Field, bool)>> {
    at_most(forms.len(), limits::LIST_ITEMS, "the length of `sort`")?;
    let mut fields = Vec::new();
    for (position, form) in forms.iter().enumerate() {
        let key = SortKey::parse(form, |name| names.has(name));
        let attribute = names.single_valued(key.name, "`sort`").under(position)?;
        if let Some(order) = TextOrder::of(&attribute, collation) {
            fields.extend(
                order.sort_fields(&attribute.field, key.name)?.into_iter().map(|field| (field, key.descending)),
            );
        }
        fields.push((attribute.field, key.descending));
    }
    Ok(fields)
}

/// Together these tell all rows apart, which a cursor depends on.
pub(super) fn tie_breakers(schema: &Schema) -> Vec<Field> {
    let mut columns = schema.identity().to_vec();
    if let Some(surrogate_key) = &schema.surrogate_key {
        columns.push(surrogate_key.clone());
    }
    let mut fields = Vec::new();
    for column in columns {
        match schema.exact(&column) {
            Some(attribute) => fields.push(Field::of(attribute)),
            None => fields.push(Field::stored(column, AttributeType::Integer)),
        }
    }
    fields
}
