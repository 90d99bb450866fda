//! Reads one sheet of a workbook as a table.

use std::ops::ControlFlow;

use calamine::DataRef;

use super::book::{Book, CellPlace};
use super::header::{Row, SAMPLE_ROWS};
use super::sheet_choice::choose_sheet;
use super::sheet_rows::{MergedCells, Number, SheetRow};
use super::table::{ShortRows, Table};
use crate::config::SourceDefinition;
use crate::model::Result;
use crate::source::Sink;
use crate::source::raw::Spelling;
use crate::source::typing::DecimalMark;

pub(super) fn read(name: &str, mut book: Book, options: &SourceDefinition, sink: &mut Sink) -> Result<()> {
    let sheet = choose_sheet(name, &mut book, options.sheet.as_ref())?;
    sink.begin(name, "row", Spelling::People)?;
    let merged = MergedCells::new(book.merged_cells(&sheet)?);
    let mut rows = Rows { name, options, merged, first: Vec::new(), table: None };
    let mark = if options.decimal_comma == Some(true) { DecimalMark::Comma } else { DecimalMark::Point };
    let mut row = SheetRow::new(0);
    let mut has_empty_cells = false;
    book.each_cell(&sheet, |cell| {
        if cell.line != row.row.line {
            rows.add(std::mem::replace(&mut row, SheetRow::new(cell.line)), sink)?;
        }
        has_empty_cells |= cell.value == DataRef::Empty;
        row.add(name, cell, mark)?;
        Ok(ControlFlow::Continue(()))
    })?;
    rows.add(row, sink)?;
    rows.finish(sink)?;

    let formulas = if has_empty_cells { book.formulas_without_value(&sheet)? } else { Vec::new() };
    if let Some(CellPlace { line, column }) = formulas.first() {
        sink.note(format!(
            "{} formula(s), such as in cell {} of row {line}, have no stored value and were read as empty; open and \
             save the file in a spreadsheet program, which computes them",
            formulas.len(),
            column + 1
        ));
    }
    Ok(())
}

/// Rows gather here until there are enough to find the header, and go to the table from then on.
struct Rows<'a> {
    name: &'a str,
    options: &'a SourceDefinition,
    merged: MergedCells,
    first: Vec<SheetRow>,
    table: Option<Table<'static>>,
}

impl Rows<'_> {
    fn add(&mut self, mut row: SheetRow, sink: &mut Sink) -> Result<()> {
        if row.row.filled() == 0 {
            return Ok(());
        }
        let Some(table) = &mut self.table else {
            let is_past_header = self.options.header_row.is_none_or(|header| row.row.line >= header.get());
            self.first.push(row);
            return if self.first.len() >= SAMPLE_ROWS && is_past_header { self.start_table(sink) } else { Ok(()) };
        };
        self.merged.fill(&mut row);
        for (at, number) in row.numbers {
            if let Some(column) = table.column_at(at, sink) {
                column.has_decimal_points |= number == Number::WithDecimals;
                column.has_padded_numbers |= number == Number::Padded;
            }
        }
        table.add(row.row, sink)
    }

    fn start_table(&mut self, sink: &mut Sink) -> Result<()> {
        let mut first = std::mem::take(&mut self.first);
        let width = first.iter().map(|row| row.row.cells.len()).max().unwrap_or(0);
        for row in &mut first {
            row.row.cells.resize(width, Vec::new());
        }
        let rows: Vec<Row> = first.iter().map(|row| row.row.clone()).collect();
        let (table, below) = Table::start(self.name, rows, self.options, ShortRows::Fill, None, sink)?;
        self.table = Some(table);
        for row in first.split_off(first.len() - below.len()) {
            self.add(row, sink)?;
        }
        Ok(())
    }

    fn finish(mut self, sink: &mut Sink) -> Result<()> {
        if self.table.is_none() {
            self.start_table(sink)?;
        }
        self.table.map_or(Ok(()), |table| table.finish(self.name, sink))
    }
}
