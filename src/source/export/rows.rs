//! What every writer takes, and how it fails.

use jiff::tz::TimeZone;

use crate::model::{AttributeType, Error, Result, Value};

#[derive(Clone)]
pub(crate) struct ExportColumn {
    pub name: String,
    pub kind: AttributeType,
    pub multi: bool,
}

/// Rows to write, a page at a time.
pub(crate) struct Export {
    pub columns: Vec<ExportColumn>,
    pub rows: usize,
    pub pages: Box<dyn Iterator<Item = Result<Vec<Vec<Value>>>> + Send>,
    /// Whether JSON has its exact numbers as strings.
    pub quoted_numbers: bool,
    /// A sheet has no zones, so it shows each timestamp as a clock here does.
    pub zone: TimeZone,
    /// Whether CSV and TSV start with the mark by which a spreadsheet knows UTF-8.
    pub byte_order_mark: bool,
}

pub(super) fn unwritable(cause: impl std::fmt::Display) -> Error {
    fault!(StorageFailed, "the export could not be written: {cause}")
}
