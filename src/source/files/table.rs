//! Fits the rows of a delimited file or a sheet to its header, and leaves out a last row of totals.

use super::header::{Row, has_digit, header_position, holds_only_figures, is_filled, starts_with_units};
use crate::config::SourceDefinition;
use crate::model::Result;
use crate::source::Sink;
use crate::source::raw::{Native, SourceColumn, not_utf8};

/// Whether a row's first filled cell announces totals.
#[inline]
pub(super) fn is_total_label(cell: &[u8]) -> bool {
    const LABELS: [&str; 7] = ["total", "totals", "grand total", "sum", "summe", "gesamt", "totale"];
    let label = cell.trim_ascii();
    let label = label.strip_suffix(b":").unwrap_or(label);
    LABELS.iter().any(|known| label.eq_ignore_ascii_case(known.as_bytes()))
}

/// What to do with a row that has fewer cells than the header.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum ShortRows {
    /// A line of text may have been cut off.
    Reject,
    /// A sheet does not store a row's last empty cells.
    Fill,
}

pub(super) struct Table {
    header_line: u64,
    /// For each cell of a row, whether it has a column.
    kept: Vec<bool>,
    /// Whether the header was padded with spaces, so that the cells are too.
    padded: bool,
    short_rows: ShortRows,
    /// The columns that held only figures in the first rows.
    figures: Vec<bool>,
    /// Whether the last row is totals. `None` leaves it to the row's label and cells.
    total_row: Option<bool>,
    /// A row that is the totals if no other follows it.
    possible_totals: Option<Row>,
}

impl Table {
    /// Takes the header from the first rows, and hands on those below it.
    pub(super) fn start(
        name: &str,
        rows: Vec<Row>,
        options: &SourceDefinition,
        short_rows: ShortRows,
        sink: &mut Sink,
    ) -> Result<Self> {
        let position = match options.header_row {
            Some(line) => rows.iter().position(|row| row.line == line.get()).ok_or_else(|| {
                fault!(SourceFailed, "{name}: `header_row` is {line}, but that row is empty or past the end")
            })?,
            None if rows.is_empty() => bail!(SourceFailed, "{name} is empty: it has not even a header"),
            None => header_position(&rows),
        };
        let header = &rows[position];
        let mut below = &rows[position + 1..];
        if options.header_row.is_none() && header.figures() == header.filled() {
            bail!(
                SourceFailed,
                "{name} line {} should be the header, but holds only figures; add a header, or set `header_row` or `delimiter`",
                header.line
            );
        }
        let has_units = !below.is_empty() && options.units_row.unwrap_or_else(|| starts_with_units(below));
        if has_units && options.units_row.is_none() {
            sink.note(format!("line {} was taken for units and left out; `units_row = false` keeps it", below[0].line));
        }
        if has_units {
            below = &below[1..];
        }
        let mut kept = Vec::new();
        let mut columns = Vec::new();
        for (at, cell) in header.cells.iter().enumerate() {
            let text = std::str::from_utf8(cell).map_err(|_| not_utf8(format_args!("{name} line {}", header.line)))?;
            let column_name = text.split_whitespace().collect::<Vec<_>>().join(" ");
            if !column_name.is_empty() {
                kept.push(true);
                columns.push(SourceColumn::new(column_name, Native::Unknown));
            } else if below.iter().any(|row| row.is_filled_at(at)) {
                kept.push(true);
                columns.push(SourceColumn::new(format!("column_{}", at + 1), Native::Unknown));
            } else {
                kept.push(false);
            }
        }
        sink.set_columns(columns)?;
        if position > 0 && options.header_row.is_none() {
            sink.note(format!(
                "line {} was taken as the header, and the text above it as a title; `header_row` overrides this",
                header.line
            ));
        }
        let padded = header.cells.iter().any(|cell| cell.trim_ascii() != &cell[..]);
        // The last row may be the totals.
        let data_rows = &below[..below.len().saturating_sub(1)];
        let figures = (0..kept.len()).map(|column| holds_only_figures(data_rows, column)).collect();
        let mut table = Self {
            header_line: header.line,
            kept,
            padded,
            short_rows,
            figures,
            total_row: options.total_row,
            possible_totals: None,
        };
        for row in below {
            table.add(row.line, &row.cells, sink)?;
        }
        Ok(table)
    }

    /// The number of cells in a next row that can go straight to the sink, unless it is labelled as totals.
    pub(super) fn plain_width(&self) -> Option<usize> {
        let plain = !self.padded
            && !self.kept.contains(&false)
            && self.possible_totals.is_none()
            && self.total_row != Some(true);
        plain.then_some(self.kept.len())
    }

    /// Notes that cell `at` of a row is a typed number with a decimal point, so that no other mark is tried on its column.
    pub(super) fn note_decimal_point(&self, line: u64, at: usize, sink: &mut Sink) {
        if line > self.header_line && self.kept.get(at) == Some(&true) {
            let left_out = self.kept[..at].iter().filter(|kept| !**kept).count();
            sink.columns()[at - left_out].has_decimal_points = true;
        }
    }

    pub(super) fn add(&mut self, line: u64, cells: &[impl AsRef<[u8]>], sink: &mut Sink) -> Result<()> {
        let Some(first) = cells.iter().map(AsRef::as_ref).find(|cell| is_filled(cell)) else {
            return Ok(());
        };
        if let Some(row) = self.possible_totals.take() {
            self.write_row(row.line, &row.cells, sink)?;
        }
        if !self.total_row.unwrap_or_else(|| is_total_label(first)) {
            return self.write_row(line, cells, sink);
        }
        self.possible_totals = Some(Row { line, cells: cells.iter().map(|cell| cell.as_ref().to_vec()).collect() });
        Ok(())
    }

    /// Decides on a last row that is labelled as totals, which would otherwise double every sum.
    pub(super) fn finish(mut self, name: &str, sink: &mut Sink) -> Result<()> {
        if self.total_row == Some(true) {
            return Ok(());
        }
        let Some(row) = self.possible_totals.take() else { return Ok(()) };
        let cells_with_digits = row.cells.iter().filter(|cell| has_digit(cell)).count();
        // Totals are figures beside one label.
        if cells_with_digits == 0 || cells_with_digits + 1 < row.filled() {
            return self.write_row(row.line, &row.cells, sink);
        }
        if self.could_be_data(&row) {
            bail!(
                AmbiguousValue,
                "{name} line {} may be a row of totals; set `total_row` under [source] to true to leave it out, or to false",
                row.line
            );
        }
        sink.note(format!("line {} was taken for totals and left out; `total_row = false` keeps it", row.line));
        Ok(())
    }

    /// Whether the row's label is outside the columns of figures, and it fills all the other columns.
    fn could_be_data(&self, row: &Row) -> bool {
        for (cell, holds_figures) in row.cells.iter().zip(&self.figures) {
            let fits = if *holds_figures { !is_total_label(cell) } else { is_filled(cell) };
            if !fits {
                return false;
            }
        }
        true
    }

    fn write_row(&self, line: u64, cells: &[impl AsRef<[u8]>], sink: &mut Sink) -> Result<()> {
        let width = self.kept.iter().rposition(|kept| *kept).map_or(0, |last| last + 1);
        for (at, cell) in cells.iter().enumerate() {
            if is_filled(cell.as_ref()) && self.kept.get(at) != Some(&true) {
                let value: String = String::from_utf8_lossy(cell.as_ref()).chars().take(40).collect();
                return sink.reject(
                    line,
                    format_args!("cell {} (`{value}`) has no name in the header, which has {width} cells", at + 1),
                );
            }
        }
        if cells.len() < width && self.short_rows == ShortRows::Reject {
            return sink.reject(
                line,
                format_args!("it has {} cell(s), and the header has {width}; is it cut off?", cells.len()),
            );
        }
        for at in 0..width {
            if !self.kept[at] {
                continue;
            }
            match cells.get(at) {
                Some(cell) if self.padded => sink.cell(cell.as_ref().trim_ascii()),
                Some(cell) => sink.cell(cell),
                None => sink.cell(""),
            }
        }
        sink.end_row(line)
    }
}
