//! What a table's data rows look like, by which other rows stand out.

use super::header::{Row, holds_only_figures, is_filled};
use super::sums::is_number;
use super::total_labels::{is_bare_label, is_only_label, mentions_total};

/// How many of the columns of text may hold a total's label, from the left. In a row that lacks some text, a
/// label that is all of its cell counts in any.
const LABEL_COLUMNS: usize = 2;

/// What the first rows show of each column.
pub(super) struct Layout {
    /// The columns that are mostly filled, and not with numbers.
    texts: Vec<usize>,
    /// For each column, whether it held only figures.
    figures: Vec<bool>,
}

impl Layout {
    pub(super) fn of(rows: &[Row], width: usize) -> Self {
        // The last row may be the totals.
        let rows = if rows.len() > 1 { &rows[..rows.len() - 1] } else { rows };
        let mut layout = Self { texts: Vec::new(), figures: Vec::new() };
        for column in 0..width {
            let has_text = |row: &&Row| row.is_filled_at(column) && !is_number(&row.cells[column]);
            if rows.iter().filter(has_text).count() * 2 > rows.len() {
                layout.texts.push(column);
            }
            layout.figures.push(holds_only_figures(rows, column));
        }
        layout
    }

    /// Whether a row has neither a total's label nor only numbers. `cell` gives its cell in a column.
    #[inline]
    pub(super) fn is_plainly_data<'c>(&self, first_filled: &[u8], cell: impl Fn(usize) -> &'c [u8]) -> bool {
        if self.texts.iter().any(|column| !is_filled(cell(*column))) {
            let mut texts = self.texts.iter().map(|column| cell(*column));
            if !texts.clone().any(is_filled) || texts.any(is_only_label) {
                return false;
            }
        }
        let mut others = self.texts.iter().take(LABEL_COLUMNS).filter(|column| **column > 0);
        !mentions_total(first_filled) && !others.any(|column| mentions_total(cell(*column)))
    }

    /// The column in which the row is labelled as a total.
    pub(super) fn label_column(&self, row: &Row) -> Option<usize> {
        let cell = |column: usize| row.cells.get(column).map_or(&[][..], Vec::as_slice);
        let first_filled = (0..row.cells.len()).find(|column| row.is_filled_at(*column))?;
        if mentions_total(cell(first_filled)) {
            return Some(first_filled);
        }
        for &column in self.texts.iter().take(LABEL_COLUMNS) {
            if mentions_total(cell(column)) {
                return Some(column);
            }
        }
        if self.texts.iter().all(|column| row.is_filled_at(*column)) {
            return None;
        }
        self.texts.iter().copied().find(|column| is_only_label(cell(*column)))
    }

    pub(super) fn is_labelled(&self, row: &Row) -> bool {
        self.label_column(row).is_some()
    }

    /// Where the row's totals would start: at its label, or where the other rows have their first text.
    pub(super) fn start_of_totals(&self, row: &Row) -> usize {
        self.label_column(row).or(self.texts.first().copied()).unwrap_or(0)
    }

    pub(super) fn has_only_numbers(&self, row: &Row) -> bool {
        !self.texts.is_empty() && row.cells.iter().all(|cell| !is_filled(cell) || is_number(cell))
    }

    /// Whether it has text wherever the other rows do, and nowhere else a label.
    pub(super) fn looks_like_data(&self, row: &Row) -> bool {
        let label_among_figures =
            row.cells.iter().zip(&self.figures).any(|(cell, figures)| *figures && mentions_total(cell));
        self.texts.iter().all(|column| row.is_filled_at(*column)) && !label_among_figures
    }

    /// Such as `Printed by ops`.
    pub(super) fn could_be_footer(&self, row: &Row) -> bool {
        let has_amount =
            row.cells.iter().enumerate().any(|(column, cell)| !self.texts.contains(&column) && is_number(cell));
        row.filled() == 1 || (!has_amount && !self.looks_like_data(row))
    }

    /// Whether the row's label is outside the columns of figures, and it fills all the other columns.
    pub(super) fn fills_every_column(&self, row: &Row) -> bool {
        row.cells
            .iter()
            .zip(&self.figures)
            .all(|(cell, figures)| if *figures { !is_bare_label(cell) } else { is_filled(cell) })
    }
}
