//! Fits the rows of a delimited file or a sheet to its header, and leaves out a last row of totals.

use super::header::{Row, figure_columns, header_position, looks_like_units};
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

pub(super) struct Table {
    /// For each cell of a row, whether it has a column.
    kept: Vec<bool>,
    /// Whether the header was padded with spaces, so that the cells are too.
    padded: bool,
    /// Whether a row may end early, as a sheet's does.
    ragged: bool,
    /// The columns that held only figures in the first rows.
    figures: Vec<bool>,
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
        ragged: bool,
        sink: &mut Sink,
    ) -> Result<Self> {
        let position = match options.header_row {
            Some(line) => rows.iter().position(|row| row.line == line.get()).ok_or_else(|| {
                fault!(SourceFailed, "{name}: `header_row` is {line}, but that row is empty or past the end")
            })?,
            None if rows.is_empty() => bail!(SourceFailed, "{name} is empty: it has not even a header"),
            None => header_position(&rows),
        };
        let (header, below) = (&rows[position], &rows[position + 1..]);
        if options.header_row.is_none() && header.figures() == header.filled() {
            bail!(
                SourceFailed,
                "{name} line {} should be the header, but holds only figures; add a header, or set `header_row` or `delimiter`",
                header.line
            );
        }
        let has_units = !below.is_empty() && options.units_row.unwrap_or_else(|| looks_like_units(below));
        if has_units && options.units_row.is_none() {
            sink.note(format!("line {} was taken for units and left out; `units_row = false` keeps it", below[0].line));
        }
        let below = &below[usize::from(has_units)..];
        let (mut kept, mut columns) = (Vec::new(), Vec::new());
        for (at, cell) in header.cells.iter().enumerate() {
            let text = std::str::from_utf8(cell).map_err(|_| not_utf8(format_args!("{name} line {}", header.line)))?;
            let title = text.split_whitespace().collect::<Vec<_>>().join(" ");
            kept.push(
                !title.is_empty()
                    || below.iter().any(|row| row.cells.get(at).is_some_and(|cell| !cell.trim_ascii().is_empty())),
            );
            if kept[at] {
                columns.push(SourceColumn::new(
                    if title.is_empty() { format!("column_{}", at + 1) } else { title },
                    Native::Unknown,
                ));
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
        let figures = figure_columns(&below[..below.len().saturating_sub(1)], kept.len());
        let mut table = Self { kept, padded, ragged, figures, total_row: options.total_row, possible_totals: None };
        below.iter().try_for_each(|row| table.add(row.line, &row.cells, sink))?;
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

    pub(super) fn add(&mut self, line: u64, cells: &[impl AsRef<[u8]>], sink: &mut Sink) -> Result<()> {
        let Some(first) = cells.iter().map(AsRef::as_ref).find(|cell| !cell.trim_ascii().is_empty()) else {
            return Ok(());
        };
        self.possible_totals.take().map_or(Ok(()), |row| self.write_row(row.line, &row.cells, sink))?;
        if !self.total_row.unwrap_or_else(|| is_total_label(first)) {
            return self.write_row(line, cells, sink);
        }
        self.possible_totals = Some(Row { line, cells: cells.iter().map(|cell| cell.as_ref().to_vec()).collect() });
        Ok(())
    }

    /// Decides on a last row that is labelled as totals, which would otherwise double every sum.
    pub(super) fn finish(mut self, name: &str, sink: &mut Sink) -> Result<()> {
        let Some(row) = self.possible_totals.take().filter(|_| self.total_row.is_none()) else { return Ok(()) };
        let has_digits = row.cells.iter().filter(|cell| cell.iter().any(u8::is_ascii_digit)).count();
        if has_digits == 0 || has_digits + 1 < row.filled() {
            return self.write_row(row.line, &row.cells, sink);
        }
        let fits_as_data = |(cell, figures): (&Vec<u8>, &bool)| {
            if *figures { !is_total_label(cell) } else { !cell.trim_ascii().is_empty() }
        };
        if row.cells.iter().zip(&self.figures).all(fits_as_data) {
            bail!(
                AmbiguousValue,
                "{name} line {} may be a row of totals; set `total_row` under [source] to true to leave it out, or to false",
                row.line
            );
        }
        sink.note(format!("line {} was taken for totals and left out; `total_row = false` keeps it", row.line));
        Ok(())
    }

    fn write_row(&self, line: u64, cells: &[impl AsRef<[u8]>], sink: &mut Sink) -> Result<()> {
        let is_filled = |at: usize| !cells[at].as_ref().trim_ascii().is_empty();
        let width = self.kept.iter().rposition(|kept| *kept).map_or(0, |last| last + 1);
        if let Some(at) = (0..cells.len()).find(|at| is_filled(*at) && self.kept.get(*at) != Some(&true)) {
            let value = String::from_utf8_lossy(cells[at].as_ref()).chars().take(40).collect::<String>();
            return sink.reject(
                line,
                format_args!("cell {} (`{value}`) has no name in the header, which has {width} cells", at + 1),
            );
        }
        if cells.len() < width && !self.ragged {
            return sink.reject(
                line,
                format_args!("it has {} cell(s), and the header has {width}; is it cut off?", cells.len()),
            );
        }
        for at in (0..width).filter(|at| self.kept[*at]) {
            let cell = cells.get(at).map_or(&[][..], AsRef::as_ref);
            sink.cell(if self.padded { cell.trim_ascii() } else { cell });
        }
        sink.end_row(line)
    }
}
