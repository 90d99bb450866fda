//! XLSX sheets.

use std::fs::File;
use std::io::{BufReader, Seek};

use calamine::{DataRef, Reader as _, SheetVisible, Xlsx};

use super::errors::unreadable;
use super::header::{Row, SAMPLE_ROWS};
use super::table::{ShortRows, Table};
use crate::config::SourceDefinition;
use crate::model::{Result, Scalar, find_name, limits, suggest};
use crate::source::Sink;
use crate::source::raw::{Spelling, TOO_LARGE, shown_float};

type Workbook = Xlsx<BufReader<File>>;

/// Rows gather here until there are enough to find the header, and go to the table from then on.
#[derive(Default)]
struct FirstRows {
    rows: Vec<Row>,
    /// The line and the column of each typed number that has decimals.
    decimals: Vec<(u64, usize)>,
}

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
    let header_line = options.header_row.map_or(0, |line| line.get());
    let mut first_rows = FirstRows::default();
    let mut table: Option<Table> = None;
    let mut row = Row { line: 0, cells: Vec::new() };
    loop {
        let next_cell =
            cells.next_cell().map_err(|cause| unreadable(name, format_args!("after row {}: {cause}", row.line)))?;
        let Some(cell) = next_cell else { break };
        let (row_index, column) = cell.get_position();
        let line = u64::from(row_index) + 1;
        if line != row.line {
            let finished = std::mem::replace(&mut row, Row { line, cells: Vec::new() });
            let is_past_header = finished.line >= header_line;
            add_row(finished, table.as_mut(), &mut first_rows, sink)?;
            if table.is_none() && first_rows.rows.len() >= SAMPLE_ROWS && is_past_header {
                table = Some(start_table(name, std::mem::take(&mut first_rows), options, sink)?);
            }
        }
        let (column, text) = (column as usize, text_of(cell.get_value(), options));
        if matches!(cell.get_value(), DataRef::Float(_)) && text.contains('.') {
            match &table {
                Some(table) => table.note_decimal_point(line, column, sink),
                None => first_rows.decimals.push((line, column)),
            }
        }
        set_cell(name, &mut row, column, text)?;
    }
    add_row(row, table.as_mut(), &mut first_rows, sink)?;
    let table = match table {
        Some(table) => table,
        None => start_table(name, first_rows, options, sink)?,
    };
    table.finish(name, sink)
}

fn set_cell(name: &str, row: &mut Row, column: usize, text: String) -> Result<()> {
    if text.is_empty() {
        return Ok(());
    }
    if column >= limits::COLUMNS {
        bail!(LimitExceeded, "{name} row {} has more than the limit of {} columns", row.line, limits::COLUMNS);
    }
    if column >= row.cells.len() {
        row.cells.resize(column + 1, Vec::new());
    }
    row.cells[column] = text.into_bytes();
    Ok(())
}

fn add_row(row: Row, table: Option<&mut Table>, first_rows: &mut FirstRows, sink: &mut Sink) -> Result<()> {
    if let Some(table) = table {
        return table.add(row, sink);
    }
    if row.filled() > 0 {
        first_rows.rows.push(row);
    }
    Ok(())
}

fn start_table(
    name: &str,
    first_rows: FirstRows,
    options: &SourceDefinition,
    sink: &mut Sink,
) -> Result<Table<'static>> {
    let FirstRows { mut rows, decimals } = first_rows;
    let width = rows.iter().map(|row| row.cells.len()).max().unwrap_or(0);
    for row in &mut rows {
        row.cells.resize(width, Vec::new());
    }
    let (mut table, below) = Table::start(name, rows, options, ShortRows::Fill, None, sink)?;
    for (line, column) in decimals {
        table.note_decimal_point(line, column, sink);
    }
    for row in below {
        table.add(row, sink)?;
    }
    Ok(table)
}

/// How many columns a sheet's first values lie in.
enum Width {
    Empty,
    OneColumn,
    SeveralColumns,
}

fn width_of(workbook: &mut Workbook, sheet: &str) -> Width {
    const SAMPLE_VALUES: usize = 1_000;
    let Ok(mut cells) = workbook.worksheet_cells_reader(sheet) else { return Width::Empty };
    let mut columns = Vec::new();
    while columns.len() < SAMPLE_VALUES
        && let Ok(Some(cell)) = cells.next_cell()
    {
        if *cell.get_value() != DataRef::Empty {
            let (_, column) = cell.get_position();
            columns.push(column);
        }
    }
    match columns.first() {
        None => Width::Empty,
        Some(first) if columns.iter().all(|column| column == first) => Width::OneColumn,
        Some(_) => Width::SeveralColumns,
    }
}

/// The sheet asked for, by name or number; else the only visible one that holds a table.
fn choose_sheet(name: &str, workbook: &mut Workbook, wanted: Option<&Scalar>) -> Result<String> {
    let sheets = workbook.sheets_metadata().to_vec();
    if let Some(wanted) = wanted.and_then(Scalar::text) {
        let names = sheets.iter().map(|sheet| sheet.name.as_str());
        if let Some(position) = find_name(&wanted, names.clone()) {
            return Ok(sheets[position].name.clone());
        }
        if let Ok(number) = wanted.parse::<usize>()
            && (1..=sheets.len()).contains(&number)
        {
            return Ok(sheets[number - 1].name.clone());
        }
        bail!(SourceFailed, "{name} has no sheet `{wanted}`{}", suggest(&wanted, names));
    }
    let mut narrow = Vec::new();
    let mut wide = Vec::new();
    for sheet in sheets.iter().filter(|sheet| sheet.visible == SheetVisible::Visible) {
        match width_of(workbook, &sheet.name) {
            Width::Empty => {}
            Width::OneColumn => narrow.push(sheet.name.as_str()),
            Width::SeveralColumns => wide.push(sheet.name.as_str()),
        }
    }
    // A sheet of one column beside a wider one is a cover or notes.
    let tables = if wide.is_empty() { narrow } else { wide };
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

fn text_of(value: &DataRef, options: &SourceDefinition) -> String {
    let decimal_comma = options.decimal_comma == Some(true);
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
        DataRef::DateTime(time) if time.is_duration() || time.as_f64() < 1.0 => {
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
