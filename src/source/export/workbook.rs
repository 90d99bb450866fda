//! XLSX. Rows go to a temporary file as they come, so memory stays bounded.

use std::io::Write;

use jiff::tz::TimeZone;
use rust_xlsxwriter::{Format, Workbook};

use super::rows::{Export, unwritable};
use crate::model::time::DAY;
use crate::model::{AttributeType, Result, Time, Value};

/// Rows below a sheet's header.
pub(super) const MAX_ROWS: usize = 1_048_575;
const MAX_CELL_CHARS: usize = 32_767;
/// A sheet's number for 1970-01-01, and for 1900-03-01, before which its calendar is wrong.
const EPOCH: i64 = 25_569;
const FIRST_DAY: i64 = 61;

/// What a sheet cannot hold exactly as a number or a date is written as text.
pub(super) fn write(export: Export, out: impl Write + Send) -> Result<()> {
    let mut workbook = Workbook::new();
    workbook.use_zip_large_file(export.rows * export.columns.len() > 50_000_000);
    let sheet = workbook.add_worksheet_with_constant_memory().map_err(unwritable)?;
    let formats: Vec<Format> = export.columns.iter().map(|column| number_format(column.kind)).collect();
    sheet.set_freeze_panes(1, 0).map_err(unwritable)?;
    for (at, column) in (0..).zip(&export.columns) {
        let least_width = if column.kind.is_time() { 19 } else { 12 };
        let width = (column.name.chars().count() + 2).clamp(least_width, 60);
        sheet.set_column_width(at, width as f64).map_err(unwritable)?;
        sheet.write_string_with_format(0, at, &column.name, &Format::new().set_bold()).map_err(unwritable)?;
    }
    let mut line = 0;
    for page in export.pages {
        for row in page? {
            line += 1;
            for ((at, value), format) in (0..).zip(&row).zip(&formats) {
                let written = match (value, sheet_number(value, &export.zone)) {
                    (Value::Null, _) => continue,
                    (Value::Number(exact), Some(number)) if exact.scale == 0 => sheet.write_number(line, at, number),
                    (_, Some(number)) => sheet.write_number_with_format(line, at, number, format),
                    (Value::Boolean(boolean), _) => sheet.write_boolean(line, at, *boolean),
                    _ => {
                        let text = value.to_string();
                        if text.chars().count() > MAX_CELL_CHARS {
                            let name = &export.columns[usize::from(at)].name;
                            bail!(
                                LimitExceeded,
                                "`{name}` in row {line} is longer than a cell's {MAX_CELL_CHARS} characters; leave it out, or export CSV"
                            );
                        }
                        sheet.write_string(line, at, text)
                    }
                };
                written.map_err(unwritable)?;
            }
        }
    }
    workbook.save_to_writer(out).map_err(unwritable)
}

fn number_format(kind: AttributeType) -> Format {
    match kind {
        AttributeType::Date => Format::new().set_num_format("yyyy-mm-dd"),
        AttributeType::Timestamp => Format::new().set_num_format("yyyy-mm-dd hh:mm:ss"),
        AttributeType::Decimal(scale @ 1..) => Format::new().set_num_format(format!("0.{}", "0".repeat(scale.into()))),
        _ => Format::new(),
    }
}

/// The number that a sheet stores for a value. `None` past 15 digits, before March 1900, or finer than a millisecond.
fn sheet_number(value: &Value, zone: &TimeZone) -> Option<f64> {
    match value {
        Value::Number(number) if number.trimmed().units.unsigned_abs() < 10u128.pow(15) => Some(number.to_float()),
        Value::Float(float) => Some(*float),
        Value::Date(days) if days + EPOCH >= FIRST_DAY => Some((days + EPOCH) as f64),
        Value::Timestamp(time)
            if time.0 / DAY + EPOCH > FIRST_DAY && time.0 % 1_000 == 0 && time.local(zone) <= Time::MAX.0 =>
        {
            Some(time.local(zone) as f64 / DAY as f64 + EPOCH as f64)
        }
        _ => None,
    }
}
