//! A sheet's cells as text, gathered into rows.

use calamine::{DataRef, Dimensions};

use super::book::BookCell;
use super::header::Row;
use super::sums::is_number;
use crate::model::{Result, limits};
use crate::source::raw::shown_float;
use crate::source::typing::DecimalMark;

/// What a cell was to its sheet, where its text does not show that.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Number {
    Whole,
    WithDecimals,
    /// It is written with leading zeros.
    Padded,
}

#[derive(Clone)]
pub(super) struct SheetRow {
    pub row: Row,
    /// The columns that hold numbers.
    pub numbers: Vec<(usize, Number)>,
}

impl SheetRow {
    pub(super) fn new(line: u64) -> Self {
        Self { row: Row { line, cells: Vec::new() }, numbers: Vec::new() }
    }

    /// A number is written with `mark`, which the sheet's text cells are said to have, so that one convention reads both.
    pub(super) fn add(&mut self, name: &str, cell: BookCell, mark: DecimalMark) -> Result<()> {
        let mut text = text_of(&cell.value);
        if text.is_empty() {
            return Ok(());
        }
        if cell.column >= limits::COLUMNS {
            bail!(LimitExceeded, "{name} row {} has more than the limit of {} columns", cell.line, limits::COLUMNS);
        }
        if matches!(cell.value, DataRef::Float(_) | DataRef::Int(_)) {
            let mut number = Number::Whole;
            if text.contains('.') && mark == DecimalMark::Comma {
                text = text.replace('.', ",");
            } else if text.contains('.') {
                number = Number::WithDecimals;
            } else if text.len() < cell.padded_to && text.bytes().all(|byte| byte.is_ascii_digit()) {
                text = format!("{text:0>0$}", cell.padded_to);
                number = Number::Padded;
            }
            self.numbers.push((cell.column, number));
        }
        self.set(cell.column, text.into_bytes());
        Ok(())
    }

    /// A text of only digits is a code, and one with a mark or a sign is an amount.
    fn has_amount_at(&self, column: usize) -> bool {
        let cell = &self.row.cells[column];
        let is_written_amount = is_number(cell) && !cell.trim_ascii().iter().all(u8::is_ascii_digit);
        is_written_amount || self.numbers.iter().any(|(at, number)| *at == column && *number != Number::Padded)
    }

    fn set(&mut self, column: usize, text: Vec<u8>) {
        if column >= self.row.cells.len() {
            self.row.cells.resize(column + 1, Vec::new());
        }
        self.row.cells[column] = text;
    }
}

/// Repeats a text or a date in each row that its merged cell spans. A number stays in one, so that no sum counts it twice.
pub(super) struct MergedCells {
    /// Those that span rows, with the topmost last.
    ahead: Vec<Dimensions>,
    /// Those that have begun.
    open: Vec<RepeatedCell>,
}

struct RepeatedCell {
    last_line: u64,
    column: usize,
    text: Vec<u8>,
}

impl MergedCells {
    pub(super) fn new(mut merged: Vec<Dimensions>) -> Self {
        merged.retain(|range| range.end.0 > range.start.0);
        merged.sort_by_key(|range| std::cmp::Reverse(range.start.0));
        Self { ahead: merged, open: Vec::new() }
    }

    /// Takes the rows below the header, in their order. What is merged from the header down is not repeated.
    pub(super) fn fill(&mut self, row: &mut SheetRow) {
        let line = row.row.line;
        self.open.retain(|cell| cell.last_line >= line);
        for RepeatedCell { column, text, .. } in &self.open {
            if !row.row.is_filled_at(*column) {
                row.set(*column, text.clone());
            }
        }
        while let Some(range) = self.ahead.pop_if(|range| u64::from(range.start.0) < line) {
            let column = range.start.1 as usize;
            if u64::from(range.start.0) + 1 == line && row.row.is_filled_at(column) && !row.has_amount_at(column) {
                let last_line = u64::from(range.end.0) + 1;
                self.open.push(RepeatedCell { last_line, column, text: row.row.cells[column].clone() });
            }
        }
    }
}

fn text_of(value: &DataRef) -> String {
    match value {
        DataRef::Empty => String::new(),
        DataRef::Int(number) => number.to_string(),
        DataRef::Float(float) => shown_float(*float),
        DataRef::Bool(boolean) => boolean.to_string(),
        DataRef::SharedString(text) => (*text).to_owned(),
        DataRef::String(text) | DataRef::DateTimeIso(text) => text.clone(),
        DataRef::DurationIso(text) => match text.parse::<jiff::SignedDuration>() {
            Ok(duration) => clock_text(duration.as_secs_f64()),
            Err(_) => text.clone(),
        },
        DataRef::Error(error) => error.to_string(),
        DataRef::DateTime(time) if time.is_duration() || time.as_f64() < 1.0 => clock_text(time.as_f64() * 86_400.0),
        DataRef::DateTime(time) => match time.to_ymd_hms_milli() {
            (year, month, day, 0, 0, 0, 0) => format!("{year:04}-{month:02}-{day:02}"),
            (year, month, day, hour, minute, second, milli) => {
                format!("{year:04}-{month:02}-{day:02} {hour:02}:{minute:02}:{second:02}.{milli:03}")
            }
        },
    }
}

fn clock_text(seconds: f64) -> String {
    let seconds = seconds.round() as i64;
    let sign = if seconds < 0 { "-" } else { "" };
    let seconds = seconds.unsigned_abs();
    format!("{sign}{:02}:{:02}:{:02}", seconds / 3_600, seconds / 60 % 60, seconds % 60)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_duration_keeps_its_sign() {
        assert_eq!([-1_800.0, -5_400.0, 90_000.0].map(clock_text), ["-00:30:00", "-01:30:00", "25:00:00"]);
    }

    #[test]
    fn a_merged_amount_stays_in_one_row_even_as_text() {
        for (text, is_repeated) in [("1,200.50", false), ("$7", false), ("4500012", true), ("Acme", true)] {
            let mut merged = MergedCells::new(vec![Dimensions::new((1, 0), (2, 0))]);
            let mut rows = [SheetRow::new(2), SheetRow::new(3)];
            rows[0].set(0, text.into());
            for row in &mut rows {
                merged.fill(row);
            }
            assert_eq!(rows[1].row.is_filled_at(0), is_repeated, "{text}");
        }
    }
}
