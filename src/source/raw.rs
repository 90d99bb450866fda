//! Rows as a source gave them: cells of text, and what the source says about its columns.

use serde::{Deserialize, Serialize};

use crate::model::{AttributeType, Rejection};

/// What a source knows of a column's type.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) enum Native {
    /// Nothing: the values decide.
    Unknown,
    /// It is no number, but may hold dates.
    Quoted,
    /// If it holds dates, they are timestamps.
    Stamped,
    /// This type; an exact number may have more decimals.
    Typed(AttributeType),
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct SourceColumn {
    pub name: String,
    pub native: Native,
    /// Whether a cell is several values, parted by [`LIST_SEPARATOR`].
    pub list: bool,
    /// Whether a database compares its timestamps as instants rather than as readings of a clock.
    pub zoned: bool,
    /// Whether it is read as a string but is something else to its database, such as an enum.
    pub opaque: bool,
    /// Whether some cells were numbers to their sheet, and are written here with a decimal point.
    #[serde(skip)]
    pub has_decimal_points: bool,
    /// Whether some cells were numbers to their sheet, and are written here with the leading zeros that it shows.
    #[serde(skip)]
    pub has_padded_numbers: bool,
    /// Whether its file is known to hold no value in it, so that its type says little.
    #[serde(skip)]
    pub has_only_nulls: bool,
}

impl SourceColumn {
    pub(super) fn kind(&self) -> Option<AttributeType> {
        if let Native::Typed(kind) = self.native { Some(kind) } else { None }
    }

    pub(super) fn new(name: impl Into<String>, native: Native) -> Self {
        Self {
            name: name.into(),
            native,
            list: false,
            zoned: false,
            opaque: false,
            has_decimal_points: false,
            has_padded_numbers: false,
            has_only_nulls: false,
        }
    }
}

pub(super) const TOO_LARGE: &str = "it unpacks to more than limits.decompressed_mb allows";
pub(super) const LIST_SEPARATOR: &str = "\0";

/// How a source spells its values.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) enum Spelling {
    #[default]
    Database,
    /// JSON and Parquet.
    Program,
    /// As people type them, and an empty cell is null.
    People,
    /// The same, in a file whose semicolons hint at decimal commas.
    PeopleWithSemicolons,
    /// The same, in a file whose commas hint at decimal points.
    PeopleWithCommas,
}

impl Spelling {
    pub(super) fn is_by_people(self) -> bool {
        matches!(self, Self::People | Self::PeopleWithSemicolons | Self::PeopleWithCommas)
    }
}

/// The bit of a cell's end that marks it as null.
pub(super) const NULL: u32 = 1 << 31;
/// A null that was left out rather than written, which an update does not apply.
pub(super) const ABSENT: u32 = 1 << 30;
/// The bits of a cell's end that are its place in the text.
pub(super) const OFFSET: u32 = ABSENT - 1;

#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct RawBatch {
    /// The file or the query.
    pub source: String,
    /// "line", "row" or "record": what `lines` counts.
    pub unit: String,
    pub columns: Vec<SourceColumn>,
    pub spelling: Spelling,
    pub lines: Vec<u64>,
    /// Rows that could not even be split into cells.
    pub rejected: Vec<Rejection>,
    pub notes: Vec<String>,
    /// The cells, each followed by one ASCII character. So a line of a file is copied whole, and broken UTF-8 in two
    /// cells never joins into a character.
    pub(super) text: String,
    /// Where each cell ends in `text`, row after row, with [`NULL`] and [`ABSENT`].
    pub(super) ends: Vec<u32>,
}

impl RawBatch {
    pub(crate) fn rows(&self) -> usize {
        self.lines.len()
    }

    /// Where a cell is in `text`. `None` for null.
    #[inline]
    fn range(&self, row: usize, column: usize) -> Option<std::ops::Range<usize>> {
        let at = row * self.columns.len() + column;
        let start = if at == 0 { 0 } else { (self.ends[at - 1] & OFFSET) + 1 };
        let end = self.ends[at];
        if end & NULL == 0 { Some(start as usize..end as usize) } else { None }
    }

    #[inline]
    pub(crate) fn cell(&self, row: usize, column: usize) -> Option<&str> {
        self.range(row, column).map(|range| &self.text[range])
    }

    /// The batch's text from the start of a cell, and the cell's length, which is zero for null.
    #[inline]
    pub(super) fn text_from_cell(&self, row: usize, column: usize) -> (&[u8], usize) {
        match self.range(row, column) {
            Some(range) => (&self.text.as_bytes()[range.start..], range.len()),
            None => (&[], 0),
        }
    }

    pub(super) fn is_absent(&self, row: usize, column: usize) -> bool {
        self.ends[row * self.columns.len() + column] & ABSENT != 0
    }
}

pub(super) fn not_utf8(place: impl std::fmt::Display) -> crate::model::Error {
    fault!(
        SourceFailed,
        "{place} is not UTF-8 text; for a file, name its `encoding` under [source], such as \"windows-1252\""
    )
}

/// A float as spreadsheets and SQLite show it: 15 significant digits, which hides binary noise.
pub(super) fn shown_float(float: f64) -> String {
    let shown = if float.fract() == 0.0 { float } else { format!("{float:.14e}").parse().unwrap_or(float) };
    if shown == 0.0 || (1e-7..1e19).contains(&shown.abs()) { shown.to_string() } else { format!("{shown:e}") }
}
