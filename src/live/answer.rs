//! What a query found, as values that an encoder writes.

use std::ops::Range;

use crate::model::scan::Field;
use crate::model::{AttributeType, Format, GenerationName, Presentation, Value};

pub(crate) struct Answer {
    pub generation: GenerationName,
    /// One page of the matching rows.
    pub page: Table,
    /// Leads to the next page, if there is one.
    pub cursor: Option<String>,
    /// In the query's order. Each has two columns: the value and its count.
    pub facets: Vec<NamedTable>,
    /// One row, if the query has `metrics`.
    pub metrics: Option<Table>,
    pub groups: Vec<NamedTable>,
    /// A related dataset was read through a grant's filter.
    pub restricted: bool,
    /// For a search that found nothing: one that would find something.
    pub did_you_mean: Option<String>,
    pub(super) basis: Basis,
}

/// What an answer rests on, beside its query, its caller, its config and its dataset's generation.
#[derive(Clone, Default)]
pub(super) struct Basis {
    /// The generations of other datasets that it read.
    pub related: Vec<GenerationName>,
    /// The times at which a request would get the same answer.
    pub same_during: Range<i64>,
}

pub(crate) struct NamedTable {
    pub name: String,
    pub table: Table,
}

pub(crate) struct Table {
    pub columns: Vec<Column>,
    /// The number of rows before `offset` and `limit`.
    pub total: u64,
    /// Each has one value for each column.
    pub rows: Vec<Vec<Value>>,
    /// For the rows of the groups that `limit` cut: the columns that follow the keys.
    pub others: Option<Vec<Value>>,
}

#[derive(Clone)]
pub(crate) struct Column {
    pub name: String,
    pub kind: AttributeType,
    /// Whether its values are lists.
    pub multi: bool,
    pub label: Option<String>,
    pub format: Option<Format>,
}

impl Column {
    pub(super) fn single(name: impl Into<String>, kind: AttributeType) -> Self {
        Self { name: name.into(), kind, multi: false, label: None, format: None }
    }

    pub(super) fn showing(name: impl Into<String>, field: &Field) -> Self {
        Self { multi: field.multi, ..Self::single(name, field.kind) }
    }

    pub(super) fn presented(self, presentation: &Presentation) -> Self {
        Self { label: presentation.label.clone(), format: presentation.format, ..self }
    }
}

impl Answer {
    pub(super) fn new(generation: GenerationName, page: Table) -> Self {
        Self {
            generation,
            page,
            cursor: None,
            facets: Vec::new(),
            metrics: None,
            groups: Vec::new(),
            restricted: false,
            did_you_mean: None,
            basis: Basis::default(),
        }
    }

    /// About how much memory it takes.
    pub(super) fn bytes(&self) -> usize {
        let mut bytes = size_of::<Self>() + self.page.bytes();
        if let Some(metrics) = &self.metrics {
            bytes += metrics.bytes();
        }
        for named in self.facets.iter().chain(&self.groups) {
            bytes += size_of::<NamedTable>() + named.name.len() + named.table.bytes();
        }
        bytes
    }
}

impl Table {
    pub(super) fn new(columns: Vec<Column>, total: u64, rows: Vec<Vec<Value>>) -> Self {
        Self { columns, total, rows, others: None }
    }

    fn bytes(&self) -> usize {
        let columns: usize = self.columns.iter().map(|column| size_of::<Column>() + column.name.len()).sum();
        let rows: usize = self.rows.iter().map(|row| Value::bytes_of_row(row)).sum();
        columns + rows
    }
}
