//! CSV, TSV, JSON and NDJSON.

use std::borrow::Cow;
use std::fmt::Write as _;
use std::io::Write;

use super::rows::{Export, unwritable};
use crate::model::{JsonNames, Result, Value};

/// A spreadsheet runs a cell that starts like a formula, even in quotes. A leading apostrophe keeps it text.
fn escape_formula(text: &str) -> Cow<'_, str> {
    let is_number = text.starts_with(['+', '-']) && text[1..].bytes().all(|byte| byte.is_ascii_digit() || byte == b'.');
    if text.trim_start_matches(' ').starts_with(['=', '+', '-', '@', '\t', '\r']) && !is_number {
        format!("'{text}").into()
    } else {
        text.into()
    }
}

pub(super) fn delimited(export: Export, delimiter: u8, mut out: impl Write) -> Result<()> {
    if export.byte_order_mark {
        out.write_all("\u{feff}".as_bytes()).map_err(unwritable)?;
    }
    let mut writer = csv::WriterBuilder::new().delimiter(delimiter).buffer_capacity(64 << 10).from_writer(out);
    writer
        .write_record(export.columns.iter().map(|column| escape_formula(&column.name).into_owned()))
        .map_err(unwritable)?;
    let mut text = String::new();
    for page in export.pages {
        for row in page? {
            for value in &row {
                text.clear();
                write!(text, "{value}").map_err(unwritable)?;
                let cell = if matches!(value, Value::Text(_) | Value::List(_)) {
                    escape_formula(&text)
                } else {
                    Cow::Borrowed(text.as_str())
                };
                writer.write_field(cell.as_bytes()).map_err(unwritable)?;
            }
            writer.write_record(None::<&[u8]>).map_err(unwritable)?;
        }
    }
    writer.flush().map_err(unwritable)
}

/// An array with one object on each line.
pub(super) fn json(export: Export, mut out: impl Write) -> Result<()> {
    let names = JsonNames::new(export.columns.iter().map(|column| column.name.as_str()));
    let mut bytes = b"[".to_vec();
    let mut separator: &[u8] = b"\n";
    for page in export.pages {
        for row in page? {
            bytes.extend_from_slice(separator);
            separator = b",\n";
            names.write_object(&row, &mut bytes, export.quoted_numbers);
        }
        out.write_all(&bytes).map_err(unwritable)?;
        bytes.clear();
    }
    bytes.extend_from_slice(b"\n]\n");
    out.write_all(&bytes).map_err(unwritable)?;
    out.flush().map_err(unwritable)
}

pub(super) fn ndjson(export: Export, mut out: impl Write) -> Result<()> {
    let names = JsonNames::new(export.columns.iter().map(|column| column.name.as_str()));
    let mut bytes = Vec::new();
    for page in export.pages {
        for row in page? {
            names.write_object(&row, &mut bytes, export.quoted_numbers);
            bytes.push(b'\n');
        }
        out.write_all(&bytes).map_err(unwritable)?;
        bytes.clear();
    }
    out.flush().map_err(unwritable)
}
