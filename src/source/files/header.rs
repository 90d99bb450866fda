//! Finds the header, and a row of units below it, among the first rows of a delimited file or a sheet.

/// Rows that are looked at to find the header.
pub(super) const SAMPLE_ROWS: usize = 100;
const TITLE_ROWS: usize = 20;

pub(super) struct Row {
    pub line: u64,
    pub cells: Vec<Vec<u8>>,
}

fn is_figure(cell: &[u8]) -> bool {
    cell.iter().any(u8::is_ascii_digit) && cell.iter().all(|byte| b"0123456789+-.,/: ".contains(byte))
}

/// For each column, whether the rows hold figures there and nothing else.
pub(super) fn figure_columns(rows: &[Row], width: usize) -> Vec<bool> {
    let holds_figures = |at: usize| {
        let mut filled =
            rows.iter().filter_map(|row| row.cells.get(at)).filter(|cell| !cell.trim_ascii().is_empty()).peekable();
        filled.peek().is_some() && filled.all(|cell| is_figure(cell))
    };
    (0..width).map(holds_figures).collect()
}

/// A row such as `,,EUR,(kg)`: short words or brackets, only over columns of figures.
pub(super) fn looks_like_units(rows: &[Row]) -> bool {
    let [first, rest @ ..] = rows else { return false };
    let is_unit = |cell: &[u8]| {
        (cell.len() <= 4 || cell.starts_with(b"(") || cell.starts_with(b"[")) && !cell.iter().any(u8::is_ascii_digit)
    };
    let is_blank = |cell: &[u8]| crate::source::typing::is_missing(&String::from_utf8_lossy(cell));
    let mut cells = first.cells.iter().map(|cell| cell.trim_ascii()).zip(figure_columns(rest, first.cells.len()));
    rest.len() > 1
        && first.filled() < first.cells.len()
        && !cells.clone().all(|(cell, _)| is_blank(cell))
        && cells.all(|(cell, figures)| is_blank(cell) || (figures && is_unit(cell)))
}

impl Row {
    pub(super) fn filled(&self) -> usize {
        self.cells.iter().filter(|cell| !cell.trim_ascii().is_empty()).count()
    }

    /// Cells that are a number or a date, which a header seldom is.
    pub(super) fn figures(&self) -> usize {
        self.cells.iter().filter(|cell| is_figure(cell)).count()
    }
}

/// The position of the header among rows that are not empty. Rows above it are a title: each is one cell, or is
/// set off from a header of names by an empty line or by being at most half as wide.
pub(super) fn header_position(rows: &[Row]) -> usize {
    let is_header = |at: usize| {
        let (header, below) = (&rows[at], &rows[at + 1..]);
        let wide_rows = below.iter().filter(|row| row.filled() > 1 || row.cells.len() >= header.cells.len()).count();
        let is_title = |row: &Row| {
            let set_off = header.line > rows[at - 1].line + 1
                || row.filled() * 2 <= header.filled()
                || row.cells[0].starts_with(b"#");
            // A data frame's index column has no name.
            let names_the_rest =
                row.cells[0].is_empty() && row.filled() + 1 == row.cells.len() && row.cells.len() == header.cells.len();
            !names_the_rest
                && (row.filled() == 1 || (row.filled() < header.filled() && set_off && header.figures() == 0))
        };
        header.filled() > 1
            && wide_rows * 2 >= below.len()
            && (at == 1 || !below.is_empty())
            && rows[..at].iter().all(is_title)
    };
    // The widest candidate, and of those the first: a title's second line may look like a narrow header.
    (1..rows.len().min(TITLE_ROWS))
        .filter(|at| is_header(*at))
        .min_by_key(|at| usize::MAX - rows[*at].filled())
        .unwrap_or(0)
}
