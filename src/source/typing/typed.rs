//! A batch that has been given its types.

use crate::model::{Batch, Name, Rejection};

pub(crate) struct Typed {
    pub batch: Batch,
    /// The file or the query, and what `lines` counts.
    pub source: String,
    pub unit: String,
    pub lines: Vec<u64>,
    /// For patches: the rows that leave each column out.
    pub absent: Vec<(Name, Vec<bool>)>,
    pub rejected: Vec<Rejection>,
    /// The rejected rows that could be split into cells, with nulls for what was unreadable.
    pub unreadable: Batch,
}

impl Typed {
    /// Keeps `rows`, which are in ascending order.
    pub(crate) fn keep(&mut self, rows: &[u32]) {
        if rows.len() < self.batch.rows {
            self.batch = self.batch.take(rows);
            self.lines = rows.iter().map(|row| self.lines[*row as usize]).collect();
            for (_, absent) in &mut self.absent {
                *absent = rows.iter().map(|row| absent[*row as usize]).collect();
            }
        }
    }
}
