//! XLSX sheets.

use std::fs::File;
use std::io::{BufReader, Seek};

use calamine::{DataRef, Reader as _, SheetVisible, Xlsx};

use super::errors::unreadable;
use super::header::{Row, SAMPLE_ROWS};
use super::table::Table;
use crate::config::SourceDefinition;
use crate::model::{Result, Scalar, find_name, limits, suggest};
use crate::source::Sink;
use crate::source::raw::{Spelling, TOO_LARGE, shown_float};

type Workbook = Xlsx<BufReader<File>>;

pub(super) fn read(name: &str, mut file: File, options: &SourceDefinition, limit: u64, sink: &mut Sink) -> Result<()> {
    let not_a_workbook =
        |cause: &dyn std::fmt::Display| unreadable(name, format_args!("it is not a readable XLSX workbook ({cause})"));
    // The shared strings are unpacked whole, before any row is counted.
    let unpacked = zip::ZipArchive::new(&file).map_err(|cause| not_a_workbook(&cause))?.decompressed_size();
    if unpacked.is_some_and(|bytes| bytes > limit.into()) {
        bail!(LimitExceeded, "{name}: {TOO_LARGE}");
    }
    file.rewind().map_err(|cause| unreadable(name, cause))?;
    let mut workbook = Xlsx::new(BufReader::new(file)).map_err(|cause| not_a_workbook(&cause))?;
    let sheet = choose_sheet(name, &mut workbook, options.sheet.as_ref())?;
    sink.begin(name, "row", Spelling::People)?;
    let mut cells = workbook.worksheet_cells_reader(&sheet).map_err(|cause| unreadable(name, cause))?;
    let (mut table, mut sample) = (None::<Table>, Vec::new());
    let mut row = Row { line: 0, cells: Vec::new() };
    loop {
        let cell =
            cells.next_cell().map_err(|cause| unreadable(name, format_args!("after row {}: {cause}", row.line)))?;
        let line = cell.as_ref().map(|cell| u64::from(cell.get_position().0) + 1);
        if line != Some(row.line) {
            let done = std::mem::replace(&mut row, Row { line: line.unwrap_or(0), cells: Vec::new() });
            let past_header = done.line >= options.header_row.map_or(0, |line| line.get());
            match &mut table {
                Some(table) => table.add(done.line, &done.cells, sink)?,
                None => sample.extend((done.filled() > 0).then_some(done)),
            }
            if table.is_none() && (line.is_none() || (sample.len() >= SAMPLE_ROWS && past_header)) {
                let width = sample.iter().map(|row| row.cells.len()).max().unwrap_or(0);
                sample.iter_mut().for_each(|row| row.cells.resize(width, Vec::new()));
                table = Some(Table::start(name, std::mem::take(&mut sample), options, true, sink)?);
            }
        }
        let Some(cell) = cell else { return table.map_or(Ok(()), |table| table.finish(name, sink)) };
        let (column, text) =
            (cell.get_position().1 as usize, text_of(cell.get_value(), options.decimal_comma == Some(true)));
        if !text.is_empty() {
            if column >= limits::COLUMNS {
                bail!(LimitExceeded, "{name} row {} has more than the limit of {} columns", row.line, limits::COLUMNS);
            }
            row.cells.resize(row.cells.len().max(column + 1), Vec::new());
            row.cells[column] = text.into_bytes();
        }
    }
}

/// The sheet asked for, by name or number; else the only visible one that holds a table.
fn choose_sheet(name: &str, workbook: &mut Workbook, wanted: Option<&Scalar>) -> Result<String> {
    let sheets = workbook.sheets_metadata().to_vec();
    let names = || sheets.iter().map(|sheet| sheet.name.as_str());
    if let Some(wanted) = wanted.and_then(Scalar::text) {
        let position = find_name(&wanted, names()).or_else(|| wanted.parse::<usize>().ok()?.checked_sub(1));
        let found = position.and_then(|position| names().nth(position)).map(str::to_owned);
        return found
            .ok_or_else(|| fault!(SourceFailed, "{name} has no sheet `{wanted}`{}", suggest(&wanted, names())));
    }
    let mut filled = Vec::new();
    for sheet in sheets.iter().filter(|sheet| sheet.visible == SheetVisible::Visible) {
        let Ok(mut cells) = workbook.worksheet_cells_reader(&sheet.name) else { continue };
        let values =
            std::iter::from_fn(|| cells.next_cell().ok().flatten()).filter(|cell| *cell.get_value() != DataRef::Empty);
        let columns: Vec<u32> = values.take(1_000).map(|cell| cell.get_position().1).collect();
        filled.extend(columns.first().map(|first| (sheet.name.as_str(), columns.iter().any(|column| column != first))));
    }
    // A sheet of one column beside a wider one is a cover or notes.
    let any_wide = filled.iter().any(|(_, wide)| *wide);
    let tables: Vec<&str> = filled.iter().filter(|(_, wide)| *wide == any_wide).map(|(name, _)| *name).collect();
    match tables[..] {
        [] => bail!(SourceFailed, "{name} is empty: it has not even a header"),
        [only] => Ok(only.to_owned()),
        _ => bail!(
            SourceFailed,
            "{name} has several sheets with data ({}); choose one with `sheet` under [source]",
            tables.join(", ")
        ),
    }
}

fn text_of(value: &DataRef, decimal_comma: bool) -> String {
    match value {
        DataRef::Empty => String::new(),
        DataRef::Int(number) => number.to_string(),
        // Written as the sheet's text cells are said to be, so that one convention reads both.
        DataRef::Float(float) if decimal_comma => shown_float(*float).replace('.', ","),
        DataRef::Float(float) => shown_float(*float),
        DataRef::Bool(boolean) => boolean.to_string(),
        DataRef::SharedString(text) => (*text).to_owned(),
        DataRef::String(text) | DataRef::DateTimeIso(text) | DataRef::DurationIso(text) => text.clone(),
        DataRef::Error(error) => error.to_string(),
        DataRef::DateTime(time) if time.is_duration() || (time.as_f64() < 1.0 && time.as_f64() != 0.0) => {
            let seconds = (time.as_f64() * 86_400.0).round() as i64;
            format!("{:02}:{:02}:{:02}", seconds / 3_600, seconds.abs() / 60 % 60, seconds.abs() % 60)
        }
        DataRef::DateTime(time) => match time.to_ymd_hms_milli() {
            (year, month, day, 0, 0, 0, 0) => format!("{year:04}-{month:02}-{day:02}"),
            (year, month, day, hour, minute, second, milli) => {
                format!("{year:04}-{month:02}-{day:02} {hour:02}:{minute:02}:{second:02}.{milli:03}")
            }
        },
    }
}
