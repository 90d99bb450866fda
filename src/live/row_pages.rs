//! Reads an export's rows a page at a time, as its encoder takes them.

use std::sync::Arc;

use crate::engine::{Generation, RowId};
use crate::model::scan::Field;
use crate::model::{Budget, Code, Result, Value};

const PAGE_CELLS: usize = 400_000;
const PAGE_TEXT_BYTES: usize = 8 << 20;
/// An export that has begun cannot be refused, so it waits this many times for memory before it breaks off.
const WAITS_FOR_MEMORY: usize = 120;

pub(super) struct RowPages {
    generation: Arc<Generation>,
    ids: Vec<RowId>,
    fields: Vec<Field>,
    /// The rows that were read.
    done: usize,
    /// How many the next page is tried with.
    page_rows: usize,
    /// It keeps the memory of the ids.
    budget: Budget,
    /// It keeps that of the page which is being written.
    page_budget: Budget,
}

impl RowPages {
    pub(super) fn new(generation: Arc<Generation>, ids: Vec<RowId>, fields: Vec<Field>, budget: Budget) -> Self {
        let page_rows = most_rows(&fields);
        Self { generation, ids, fields, done: 0, page_rows, page_budget: budget.for_part(), budget }
    }

    /// Takes fewer rows where they are large or memory is short, and more again afterwards.
    fn read_page(&mut self) -> Result<Vec<Vec<Value>>> {
        let mut waits = 0;
        loop {
            let ids = &self.ids[self.done..self.ids.len().min(self.done + self.page_rows)];
            self.page_budget = self.budget.for_part();
            match self.generation.values(ids, &self.fields, PAGE_TEXT_BYTES, &self.page_budget) {
                Ok(rows) => {
                    self.done += rows.len();
                    self.page_rows = (self.page_rows + self.page_rows / 4 + 1).min(most_rows(&self.fields));
                    return Ok(rows);
                }
                Err(error) if error.code == Code::LimitExceeded && ids.len() > 1 => {}
                Err(error) if error.code == Code::TooManyRequests && waits < WAITS_FOR_MEMORY => waits += 1,
                Err(error) => return Err(error),
            }
            self.page_rows = ids.len().div_ceil(4);
        }
    }
}

fn most_rows(fields: &[Field]) -> usize {
    PAGE_CELLS / fields.len().max(1)
}

impl Iterator for RowPages {
    type Item = Result<Vec<Vec<Value>>>;

    fn next(&mut self) -> Option<Self::Item> {
        (self.done < self.ids.len()).then(|| self.read_page())
    }
}
