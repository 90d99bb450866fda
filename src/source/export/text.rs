//! CSV, TSV, JSON and NDJSON.

use std::borrow::Cow;
use std::fmt::Write as _;
use std::io::Write;

use super::rows::{Export, unwritable};
use crate::model::{Result, Value};

/// A spreadsheet runs a cell that starts like a formula, even in quotes. A leading apostrophe keeps it text.
fn escape_formula(text: &str) -> Cow<'_, str> {
    let is_number = text.starts_with(['+', '-']) && text[1..].bytes().all(|byte| byte.is_ascii_digit() || byte == b'.');
    if text.trim_start_matches(' ').starts_with(['=', '+', '-', '@', '\t', '\r']) && !is_number {
        format!("'{text}").into()
    } else {
        text.into()
    }
}

pub(super) fn delimited(export: Export, delimiter: u8, out: impl Write) -> Result<()> {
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

pub(super) fn json(export: Export, by_line: bool, mut out: impl Write) -> Result<()> {
    let names = crate::model::JsonNames::new(export.columns.iter().map(|column| column.name.as_str()));
    let (mut bytes, mut first) = (if by_line { Vec::new() } else { b"[".to_vec() }, true);
    for page in export.pages {
        for row in page? {
            if !by_line {
                bytes.extend(if std::mem::take(&mut first) { &b"\n"[..] } else { b",\n" });
            }
            names.write_object(&row, &mut bytes, export.quoted_numbers);
            bytes.extend(by_line.then_some(b'\n'));
        }
        out.write_all(&bytes).map_err(unwritable)?;
        bytes.clear();
    }
    bytes.extend(if by_line { &b""[..] } else { b"\n]\n" });
    out.write_all(&bytes).and_then(|()| out.flush()).map_err(unwritable)
}
