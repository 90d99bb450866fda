//! The cells of a workbook, whichever program saved it.

use std::fs::File;
use std::io::{BufReader, Seek};
use std::ops::ControlFlow;

use calamine::{Data, DataRef, Dimensions, Ods, Reader as _, Sheet, Sheets, Style, Xls, Xlsb, Xlsx};

use super::errors::unreadable;
use crate::config::FileFormat;
use crate::model::{Error, Result};
use crate::source::raw::TOO_LARGE;

pub(super) struct Book<'a> {
    name: &'a str,
    sheets: Sheets<BufReader<File>>,
}

pub(super) struct BookCell<'c> {
    /// From 1.
    pub line: u64,
    pub column: usize,
    pub value: DataRef<'c>,
    /// The digits that a number is shown with, if its format pads it with zeros. Only XLSX tells.
    pub padded_to: usize,
}

pub(super) struct CellPlace {
    /// From 1.
    pub line: u64,
    pub column: usize,
}

fn padded_to(style: &Style) -> usize {
    let code = style.number_format.as_ref().map_or("", |format| &format.format_code);
    if code.len() > 1 && code.bytes().all(|byte| byte == b'0') { code.len() } else { 0 }
}

fn borrowed(value: &Data) -> DataRef<'_> {
    match value {
        Data::Empty => DataRef::Empty,
        Data::Int(number) => DataRef::Int(*number),
        Data::Float(number) => DataRef::Float(*number),
        Data::Bool(boolean) => DataRef::Bool(*boolean),
        Data::String(text) => DataRef::SharedString(text),
        Data::DateTime(time) => DataRef::DateTime(*time),
        Data::DateTimeIso(text) => DataRef::DateTimeIso(text.clone()),
        Data::DurationIso(text) => DataRef::DurationIso(text.clone()),
        Data::Error(error) => DataRef::Error(error.clone()),
    }
}

impl<'a> Book<'a> {
    /// `limit` is what the file may unpack to.
    pub(super) fn open(name: &'a str, mut file: File, format: FileFormat, limit: u64) -> Result<Self> {
        let not_a_workbook = |cause: &dyn std::fmt::Display| {
            unreadable(
                name,
                format_args!("it is not a readable {} workbook ({cause})", format.extension().to_uppercase()),
            )
        };
        // Its strings are unpacked whole, before any row is counted.
        if format != FileFormat::Xls {
            let unpacked = zip::ZipArchive::new(&file).map_err(|cause| not_a_workbook(&cause))?.decompressed_size();
            if unpacked.is_some_and(|bytes| bytes > limit.into()) {
                bail!(LimitExceeded, "{name}: {TOO_LARGE}");
            }
        }
        file.rewind().map_err(|cause| unreadable(name, cause))?;
        let file = BufReader::new(file);
        let sheets = match format {
            FileFormat::Xls => Sheets::Xls(Xls::new(file).map_err(|cause| not_a_workbook(&cause))?),
            FileFormat::Xlsb => Sheets::Xlsb(Xlsb::new(file).map_err(|cause| not_a_workbook(&cause))?),
            FileFormat::Ods => Sheets::Ods(Ods::new(file).map_err(|cause| not_a_workbook(&cause))?),
            _ => Sheets::Xlsx(Xlsx::new(file).map_err(|cause| not_a_workbook(&cause))?),
        };
        Ok(Self { name, sheets })
    }

    pub(super) fn sheets(&self) -> Vec<Sheet> {
        self.sheets.sheets_metadata().to_vec()
    }

    /// Row by row, until `take` has had enough. XLS and ODS are in memory whole.
    pub(super) fn each_cell(
        &mut self,
        sheet: &str,
        mut take: impl FnMut(BookCell) -> Result<ControlFlow<()>>,
    ) -> Result<()> {
        let name = self.name;
        let failed = |cause: &dyn std::fmt::Display| -> Error { unreadable(name, cause) };
        let mut goes_on = |(row, column): (u32, u32), value: DataRef, padded_to| -> Result<bool> {
            Ok(take(BookCell { line: u64::from(row) + 1, column: column as usize, value, padded_to })?.is_continue())
        };
        match &mut self.sheets {
            Sheets::Xlsx(book) => {
                let mut cells = book.worksheet_cells_reader(sheet).map_err(|cause| failed(&cause))?;
                let paddings: Vec<usize> = cells.styles().iter().map(padded_to).collect();
                while let Some((cell, style)) = cells.next_cell_with_style_id().map_err(|cause| failed(&cause))? {
                    let padding = paddings.get(style).copied().unwrap_or(0);
                    if !goes_on(cell.get_position(), cell.get_value().clone(), padding)? {
                        break;
                    }
                }
            }
            Sheets::Xlsb(book) => {
                let mut cells = book.worksheet_cells_reader(sheet).map_err(|cause| failed(&cause))?;
                while let Some(cell) = cells.next_cell().map_err(|cause| failed(&cause))? {
                    if !goes_on(cell.get_position(), cell.get_value().clone(), 0)? {
                        break;
                    }
                }
            }
            whole => {
                let range = whole.worksheet_range(sheet).map_err(|cause| failed(&cause))?;
                let (top, left) = range.start().unwrap_or_default();
                for (row, column, value) in range.used_cells() {
                    if !goes_on((top + row as u32, left + column as u32), borrowed(value), 0)? {
                        break;
                    }
                }
            }
        }
        Ok(())
    }

    /// The library does not tell those of ODS.
    pub(super) fn merged_cells(&mut self, sheet: &str) -> Result<Vec<Dimensions>> {
        match &mut self.sheets {
            Sheets::Xlsx(book) => book.merge_cells_by_sheet_name(sheet).map_err(|cause| unreadable(self.name, cause)),
            Sheets::Xlsb(book) => book.merge_cells_by_sheet_name(sheet).map_err(|cause| unreadable(self.name, cause)),
            Sheets::Xls(book) => book.merge_cells_by_sheet_name(sheet).map_err(|cause| unreadable(self.name, cause)),
            Sheets::Ods(_) => Ok(Vec::new()),
        }
    }

    /// Each formula whose value was not stored. Only programs that write XLSX leave it out.
    pub(super) fn formulas_without_value(&mut self, sheet: &str) -> Result<Vec<CellPlace>> {
        let mut places = Vec::new();
        let Sheets::Xlsx(book) = &mut self.sheets else { return Ok(places) };
        let mut cells = book.worksheet_cells_reader(sheet).map_err(|cause| unreadable(self.name, cause))?;
        while let Some(cell) = cells.next_cell_with_formula_metadata().map_err(|cause| unreadable(self.name, cause))? {
            if cell.formula.is_some() && cell.value == DataRef::Empty {
                places.push(CellPlace { line: u64::from(cell.pos.0) + 1, column: cell.pos.1 as usize });
            }
        }
        Ok(places)
    }
}
