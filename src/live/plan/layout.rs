//! The names and types that make what a scan found into an answer.

use crate::live::answer::{Answer, Column, NamedTable, Table};
use crate::model::scan::{Found, Tally};
use crate::model::{GenerationName, Value};

pub(crate) struct Layout {
    pub page_columns: Vec<Column>,
    /// One for each of the scan's tallies, in their order.
    pub(super) tallies: Vec<TallyLayout>,
}

pub(super) struct PlannedTally {
    pub tally: Tally,
    pub layout: TallyLayout,
}

pub(super) struct TallyLayout {
    pub section: Section,
    /// The keys, then the metrics.
    pub columns: Vec<Column>,
    pub range_names: Vec<RangeNames>,
}

/// Where a tally goes in the answer.
pub(super) enum Section {
    Facet(String),
    Metrics,
    Group(String),
}

/// For a key of named ranges, of which a scan gives only the position.
pub(super) struct RangeNames {
    pub column: usize,
    pub names: Vec<String>,
}

impl TallyLayout {
    /// Replaces the ranges' positions with their names.
    fn name_ranges(&self, row: &mut [Value]) {
        for RangeNames { column, names } in &self.range_names {
            if let Value::Number(position) = &row[*column] {
                row[*column] = Value::Text(names[position.units as usize].clone());
            }
        }
    }
}

impl Layout {
    pub(crate) fn answer(self, generation: GenerationName, found: Found, cursor: Option<String>) -> Answer {
        debug_assert_eq!(self.tallies.len(), found.tables.len());
        let page = Table { columns: self.page_columns, total: found.total, rows: found.rows };
        let mut answer = Answer { generation, page, cursor, facets: Vec::new(), metrics: None, groups: Vec::new() };
        for (layout, mut tallied) in self.tallies.into_iter().zip(found.tables) {
            for row in &mut tallied.rows {
                layout.name_ranges(row);
            }
            let table = Table { columns: layout.columns, total: tallied.total as u64, rows: tallied.rows };
            match layout.section {
                Section::Facet(name) => answer.facets.push(NamedTable { name, table }),
                Section::Metrics => answer.metrics = Some(table),
                Section::Group(name) => answer.groups.push(NamedTable { name, table }),
            }
        }
        answer
    }
}
