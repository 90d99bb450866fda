//! Finds the header, and a row of units below it, among the first rows of a delimited file or a sheet.

use crate::source::typing::is_missing;

/// Rows that are looked at to find the header.
pub(super) const SAMPLE_ROWS: usize = 100;
/// The header is among this many rows.
const TITLE_ROWS: usize = 20;

#[derive(Clone)]
pub(super) struct Row {
    pub line: u64,
    pub cells: Vec<Vec<u8>>,
}

impl Row {
    pub(super) fn filled(&self) -> usize {
        self.cells.iter().filter(|cell| is_filled(cell)).count()
    }

    /// Cells that are a number or a date, which a header seldom is.
    pub(super) fn figures(&self) -> usize {
        self.cells.iter().filter(|cell| is_figure(cell)).count()
    }

    pub(super) fn first_filled(&self) -> Option<&[u8]> {
        self.cells.iter().map(Vec::as_slice).find(|cell| is_filled(cell))
    }

    pub(super) fn is_filled_at(&self, column: usize) -> bool {
        self.cells.get(column).is_some_and(|cell| is_filled(cell))
    }
}

#[inline]
pub(super) fn is_filled(cell: &[u8]) -> bool {
    !cell.trim_ascii().is_empty()
}

pub(super) fn has_digit(cell: &[u8]) -> bool {
    cell.iter().any(u8::is_ascii_digit)
}

fn is_figure(cell: &[u8]) -> bool {
    has_digit(cell) && cell.iter().all(|byte| b"0123456789+-.,/: ".contains(byte))
}

/// Whether the rows hold figures in this column, and nothing else.
pub(super) fn holds_only_figures(rows: &[Row], column: usize) -> bool {
    let mut has_figure = false;
    for row in rows {
        if row.is_filled_at(column) {
            if !is_figure(&row.cells[column]) {
                return false;
            }
            has_figure = true;
        }
    }
    has_figure
}

/// Whether the first row is one such as `,,EUR,(kg)`: short words or brackets, only over columns of figures.
pub(super) fn starts_with_units(rows: &[Row]) -> bool {
    let [first, rest @ ..] = rows else { return false };
    if rest.len() < 2 || first.filled() == first.cells.len() {
        return false;
    }
    let mut has_unit = false;
    for (column, cell) in first.cells.iter().enumerate() {
        let cell = cell.trim_ascii();
        if is_missing(&String::from_utf8_lossy(cell)) {
            continue;
        }
        let is_unit = (cell.len() <= 4 || cell.starts_with(b"(") || cell.starts_with(b"[")) && !has_digit(cell);
        if !is_unit || !holds_only_figures(rest, column) {
            return false;
        }
        has_unit = true;
    }
    has_unit
}

/// The position of the header among rows that are not empty. It is the widest candidate, and of those the first,
/// since a title's second line may look like a narrow header.
pub(super) fn header_position(rows: &[Row]) -> usize {
    let mut position = 0;
    let mut widest = 0;
    for at in 1..rows.len().min(TITLE_ROWS) {
        if rows[at].filled() > widest && is_header_below_title(rows, at) {
            position = at;
            widest = rows[at].filled();
        }
    }
    position
}

fn is_header_below_title(rows: &[Row], at: usize) -> bool {
    let header = &rows[at];
    let below = &rows[at + 1..];
    if header.filled() <= 1 || (at > 1 && below.is_empty()) {
        return false;
    }
    let wide_rows = below.iter().filter(|row| row.filled() > 1 || row.cells.len() >= header.cells.len()).count();
    if wide_rows * 2 < below.len() {
        return false;
    }
    let follows_empty_line = header.line > rows[at - 1].line + 1;
    for row in &rows[..at] {
        // A data frame's header has no name for its index column.
        let is_data_frame_header =
            row.cells[0].is_empty() && row.filled() + 1 == row.cells.len() && row.cells.len() == header.cells.len();
        // A line of a title is one cell, or is narrower than a header of names and set off from it.
        let is_set_off = follows_empty_line || row.filled() * 2 <= header.filled() || row.cells[0].starts_with(b"#");
        let is_title = row.filled() == 1 || (row.filled() < header.filled() && is_set_off && header.figures() == 0);
        if is_data_frame_header || !is_title {
            return false;
        }
    }
    true
}
