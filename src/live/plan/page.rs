//! Plans the rows that an answer shows: their columns, order and number.

use super::search;
use super::syntax::{SortKey, at_most};
use crate::live::answer::Column;
use crate::live::names::Names;
use crate::model::query::{Query, Sort};
use crate::model::scan::{Field, Page};
use crate::model::{AttributeType, Form, Result, Schema, Under, limits};

const DEFAULT_ROWS: usize = 25;

pub(super) struct PlannedPage {
    pub page: Page,
    pub columns: Vec<Column>,
}

pub(super) fn plan(query: &Query, names: &Names, words: Vec<String>) -> Result<PlannedPage> {
    let selected = match &query.select {
        Some(selected) => selected,
        None => &names.own(),
    };
    at_most(selected.len(), limits::COLUMNS + limits::LIST_ITEMS, "the length of `select`").under("select")?;

    let mut page = Page::default();
    let sort = query.sort.as_deref().unwrap_or_default();
    page.sort = sort_fields(sort, names).under("sort")?;
    for field in tie_breakers(&names.generation.schema) {
        page.sort.push((field, false));
    }
    if sort.is_empty() && !words.is_empty() {
        page.relevance = Some(search::relevance(words, names));
    }

    let mut columns = Vec::new();
    let mut seen = foldhash::HashSet::default();
    for (position, name) in selected.iter().enumerate() {
        if seen.insert(name) {
            let field = names.field(name).under(position).under("select")?;
            columns.push(Column::showing(name, &field));
            page.select.push(field);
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
fn sort_fields(forms: &[Form<Sort>], names: &Names) -> Result<Vec<(Field, bool)>> {
    at_most(forms.len(), limits::LIST_ITEMS, "the length of `sort`")?;
    let mut fields = Vec::new();
    for (position, form) in forms.iter().enumerate() {
        let key = SortKey::parse(form, |name| names.has(name));
        let field = names.single_valued_field(key.name, "sort").under(position)?;
        fields.push((field, key.descending));
    }
    Ok(fields)
}

/// Together these tell all rows apart, which a cursor depends on.
fn tie_breakers(schema: &Schema) -> Vec<Field> {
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
