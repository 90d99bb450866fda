//! Fits the rows of a delimited file or a sheet to its header, and leaves out its totals.

use super::header::{Row, header_position, is_filled, starts_with_units};
use super::totals::{CatchUp, Totals};
use crate::config::SourceDefinition;
use crate::model::Result;
use crate::source::Sink;
use crate::source::raw::{Native, SourceColumn, not_utf8};

/// What to do with a row that has fewer cells than the header.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum ShortRows {
    /// A line of text may have been cut off.
    Reject,
    /// A sheet does not store a row's last empty cells.
    Fill,
}

/// How a row's cells become those of the header's columns.
struct Shape {
    /// For each cell of a row, whether it has a column.
    kept: Vec<bool>,
    /// Whether the header was padded with spaces, so that the cells are too.
    padded: bool,
    short_rows: ShortRows,
}

pub(super) struct Table<'a> {
    shape: Shape,
    /// The number of cells in a row that needs no fitting, if any does.
    plain_width: Option<usize>,
    totals: Totals<'a>,
}

impl<'a> Table<'a> {
    /// Takes the header from the first rows, and gives back those below it, which the caller adds.
    pub(super) fn start(
        name: &str,
        rows: Vec<Row>,
        options: &SourceDefinition,
        short_rows: ShortRows,
        catch_up: Option<CatchUp<'a>>,
        sink: &mut Sink,
    ) -> Result<(Self, Vec<Row>)> {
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
        let totals = Totals::new(below, kept.len(), options, catch_up);
        let plain_width = (!padded && !kept.contains(&false)).then_some(kept.len());
        Ok((Self { shape: Shape { kept, padded, short_rows }, plain_width, totals }, below.to_vec()))
    }

    /// Whether a row of so many cells can go straight to the sink. `cell` gives its cell in a column.
    #[inline]
    pub(super) fn lets_pass<'c>(&mut self, width: usize, cell: impl Fn(usize) -> &'c [u8]) -> bool {
        if Some(width) != self.plain_width {
            return false;
        }
        let first_filled = (0..width).map(&cell).find(|cell| is_filled(cell));
        first_filled.is_some_and(|first_filled| self.totals.lets_pass(first_filled, cell))
    }

    /// The column that cell `at` of a row goes to.
    pub(super) fn column_at<'s>(&self, at: usize, sink: &'s mut Sink) -> Option<&'s mut SourceColumn> {
        if self.shape.kept.get(at) != Some(&true) {
            return None;
        }
        let left_out =
            if self.plain_width.is_some() { 0 } else { self.shape.kept[..at].iter().filter(|kept| !**kept).count() };
        sink.columns().get_mut(at - left_out)
    }

    pub(super) fn add(&mut self, row: Row, sink: &mut Sink) -> Result<()> {
        if row.filled() == 0 {
            return Ok(());
        }
        for data in self.totals.take(row) {
            self.shape.write_row(data.line, &data.cells, sink)?;
        }
        Ok(())
    }

    pub(super) fn finish(self, name: &str, sink: &mut Sink) -> Result<()> {
        let ending = self.totals.finish(name)?;
        for data in ending.data {
            self.shape.write_row(data.line, &data.cells, sink)?;
        }
        for note in ending.notes {
            sink.note(note);
        }
        Ok(())
    }
}

impl Shape {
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
