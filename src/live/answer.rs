//! What a query found, as values that an encoder writes.

use crate::model::scan::Field;
use crate::model::{AttributeType, GenerationName, Value};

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
}

#[derive(Clone)]
pub(crate) struct Column {
    pub name: String,
    pub kind: AttributeType,
    /// Whether its values are lists.
    pub multi: bool,
}

impl Column {
    pub(super) fn single(name: impl Into<String>, kind: AttributeType) -> Self {
        Self { name: name.into(), kind, multi: false }
    }

    pub(super) fn showing(name: impl Into<String>, field: &Field) -> Self {
        Self { name: name.into(), kind: field.kind, multi: field.multi }
    }
}

impl Answer {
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
    fn bytes(&self) -> usize {
        let columns: usize = self.columns.iter().map(|column| size_of::<Column>() + column.name.len()).sum();
        let rows: usize = self.rows.iter().map(|row| Value::bytes_of_row(row)).sum();
        columns + rows
    }
}
