//! What a table's data rows look like, by which other rows stand out.

use super::header::{Row, holds_only_figures, is_filled};
use super::sums::is_number;
use super::total_labels::{is_bare_label, mentions_total};

/// How many of the columns of text may hold a total's label, from the left.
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
        let rows = &rows[..rows.len().saturating_sub(1).max(rows.len().min(1))];
        let is_text = |row: &&Row, column: usize| row.is_filled_at(column) && !is_number(&row.cells[column]);
        let texts =
            (0..width).filter(|column| rows.iter().filter(|row| is_text(row, *column)).count() * 2 > rows.len());
        Self { texts: texts.collect(), figures: (0..width).map(|column| holds_only_figures(rows, column)).collect() }
    }

    /// Whether a row has neither a total's label nor only numbers. `cell` gives its cell in a column.
    #[inline]
    pub(super) fn is_plainly_data<'c>(&self, first_filled: &[u8], cell: impl Fn(usize) -> &'c [u8]) -> bool {
        let has_text = self.texts.is_empty() || self.texts.iter().any(|column| is_filled(cell(*column)));
        let mut others = self.texts.iter().take(LABEL_COLUMNS).filter(|column| **column > 0);
        has_text && !mentions_total(first_filled) && !others.any(|column| mentions_total(cell(*column)))
    }

    pub(super) fn is_labelled(&self, row: &Row) -> bool {
        let in_texts = self.texts.iter().take(LABEL_COLUMNS).filter_map(|column| row.cells.get(*column));
        row.first_filled().into_iter().chain(in_texts.map(Vec::as_slice)).any(mentions_total)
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
