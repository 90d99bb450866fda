//! The names and types that make what a scan found into an answer.

use crate::live::answer::{Answer, Column, NamedTable, Table};
use crate::live::tables::{Source, TableSpec};
use crate::model::Result;
use crate::model::scan::Found;

pub(in crate::live) struct Layout {
    pub page_columns: Vec<Column>,
    /// In the order of the scan's tallies.
    pub tables: Vec<(Section, TableSpec)>,
}

/// Where a table goes in the answer.
pub(in crate::live) enum Section {
    Facet(String),
    Metrics,
    Group(String),
}

impl Layout {
    pub(super) fn answer(&self, found: Found, source: &Source) -> Result<Answer> {
        let page = Table::new(self.page_columns.clone(), found.total, found.rows);
        let mut answer = Answer::new(source.generation.name.clone(), page);
        let mut tallied = found.tables.into_iter();
        for (section, spec) in &self.tables {
            let table = spec.table(&mut tallied, source)?;
            match section {
                Section::Facet(name) => answer.facets.push(NamedTable { name: name.clone(), table }),
                Section::Metrics => answer.metrics = Some(table),
                Section::Group(name) => answer.groups.push(NamedTable { name: name.clone(), table }),
            }
        }
        Ok(answer)
    }
}
