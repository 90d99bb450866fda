//! Which of a workbook's sheets holds the rows.

use std::ops::ControlFlow;

use calamine::{DataRef, SheetVisible};

use super::book::Book;
use crate::model::{Result, Scalar, find_name, suggest};

/// How many columns a sheet's first values lie in.
enum Width {
    Empty,
    OneColumn,
    SeveralColumns,
}

fn width_of(book: &mut Book, sheet: &str) -> Width {
    const SAMPLE_VALUES: usize = 1_000;
    let mut columns = Vec::new();
    // A sheet that cannot be read, such as a chart, counts as far as it could.
    let _ = book.each_cell(sheet, |cell| {
        if cell.value != DataRef::Empty {
            columns.push(cell.column);
        }
        Ok(if columns.len() < SAMPLE_VALUES { ControlFlow::Continue(()) } else { ControlFlow::Break(()) })
    });
    match columns.first() {
        None => Width::Empty,
        Some(first) if columns.iter().all(|column| column == first) => Width::OneColumn,
        Some(_) => Width::SeveralColumns,
    }
}

/// The sheet asked for, by name or number; else the only visible one that holds a table.
pub(super) fn choose_sheet(name: &str, book: &mut Book, wanted: Option<&Scalar>) -> Result<String> {
    let sheets = book.sheets();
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
        match width_of(book, &sheet.name) {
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
