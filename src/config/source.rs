//! A definition's `[source]`, or one of its `[[sources]]`.

use std::path::Path;

use serde::Deserialize;

use super::rules::{Journal, Rule};
use super::values::{Span, Zone};
use crate::model::{Error, OneOrMany, Params, Result, Scalar};

/// Where rows come from, and how files are read: the source's and uploaded ones.
#[derive(Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct SourceDefinition {
    /// `None` for `[source]`.
    pub name: Option<String>,
    pub connection: Option<String>,
    pub sql: Option<String>,
    pub table: Option<String>,
    pub params: Params,
    pub file: Option<String>,
    pub format: Option<FileFormat>,
    pub watch: bool,
    /// How long a watched file must stay unchanged.
    pub settle: Option<Span>,
    pub delimiter: Option<Delimiter>,
    pub encoding: Option<Encoding>,
    pub sheet: Option<Scalar>,
    /// The dotted path of the array in a JSON file.
    pub rows: Option<String>,
    pub header_row: Option<std::num::NonZeroU64>,
    /// Whether the row below the header holds units. If absent, its cells decide.
    pub units_row: Option<bool>,
    /// Whether the last row holds totals. If absent, its cells decide.
    pub total_row: Option<bool>,
    /// If false, rows that look like totals are kept.
    pub total_rows: Option<bool>,
    pub nulls: OneOrMany,
    pub decimal_comma: Option<bool>,
    pub date_format: Option<String>,
    pub timezone: Option<Zone>,
    /// These three are the source's own, or else the definition's.
    pub journal: Option<Journal>,
    pub rules: Vec<Rule>,
    pub archived_until: Option<Scalar>,
}

impl SourceDefinition {
    /// Whether a load can read it. Otherwise it only takes pushed rows.
    pub(crate) fn can_be_read(&self) -> bool {
        self.file.is_some() || self.connection.is_some()
    }

    /// Whether it has a query that Liveset can filter, as opposed to rules alone.
    pub(crate) fn has_query(&self) -> bool {
        self.sql.is_some() || self.table.is_some()
    }

    /// Whether it is one of `[[sources]]`. A column that it lacks is then null in its rows, unless it is the key's.
    pub(crate) fn is_named(&self) -> bool {
        self.name.is_some()
    }

    /// Says in an error which of the `[[sources]]` it is about.
    pub(crate) fn blame(&self, error: Error) -> Error {
        match &self.name {
            Some(name) => error.at(format_args!("source `{name}`")),
            None => error,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(try_from = "String")]
pub(crate) enum FileFormat {
    Csv,
    Tsv,
    Json,
    Ndjson,
    Xlsx,
    /// These three are only read.
    Xls,
    Xlsb,
    Ods,
    Parquet,
}

impl FileFormat {
    /// Its usual extension, which is also the format's name.
    pub(crate) fn extension(self) -> &'static str {
        match self {
            Self::Csv => "csv",
            Self::Tsv => "tsv",
            Self::Json => "json",
            Self::Ndjson => "ndjson",
            Self::Xlsx => "xlsx",
            Self::Xls => "xls",
            Self::Xlsb => "xlsb",
            Self::Ods => "ods",
            Self::Parquet => "parquet",
        }
    }

    /// By the extension, before any `.gz`.
    pub(crate) fn of(path: &Path) -> Result<Self> {
        let name = unzipped_name(path).to_lowercase();
        let extension = name.rsplit('.').next().unwrap_or_default();
        Self::try_from(extension.to_owned()).map_err(|error| error.at(path.display()))
    }
}

pub(crate) fn is_gzipped(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("gz"))
}

/// The file's name, without any `.gz`.
pub(crate) fn unzipped_name(path: &Path) -> String {
    let name = if is_gzipped(path) { path.file_stem() } else { path.file_name() };
    name.unwrap_or_default().to_string_lossy().into_owned()
}

impl TryFrom<String> for FileFormat {
    type Error = Error;

    fn try_from(name: String) -> Result<Self> {
        match name.to_ascii_lowercase().as_str() {
            "csv" | "txt" | "dat" | "psv" => Ok(Self::Csv),
            "tsv" | "tab" => Ok(Self::Tsv),
            "json" => Ok(Self::Json),
            "ndjson" | "jsonl" => Ok(Self::Ndjson),
            "xlsx" | "xlsm" => Ok(Self::Xlsx),
            "xls" => Ok(Self::Xls),
            "xlsb" => Ok(Self::Xlsb),
            "ods" => Ok(Self::Ods),
            "parquet" => Ok(Self::Parquet),
            _ => bail!(
                InvalidRequest,
                "`{name}` is not a known format; `format` is one of csv, tsv, json, ndjson, xlsx, xls, xlsb, ods and parquet"
            ),
        }
    }
}

#[derive(Clone, Copy, Deserialize)]
#[serde(try_from = "String")]
pub(crate) struct Delimiter(pub u8);

impl TryFrom<String> for Delimiter {
    type Error = Error;

    fn try_from(text: String) -> Result<Self> {
        match text.as_bytes() {
            b"\\t" | b"tab" | b"TAB" => Ok(Self(b'\t')),
            [byte] if !b"\"\r\n".contains(byte) => Ok(Self(*byte)),
            _ => bail!(InvalidConfig, "`{text}` is not a delimiter; give one ASCII character, or `tab`"),
        }
    }
}

#[derive(Clone, Copy, Deserialize)]
#[serde(try_from = "String")]
pub(crate) struct Encoding(pub &'static encoding_rs::Encoding);

impl TryFrom<String> for Encoding {
    type Error = Error;

    fn try_from(label: String) -> Result<Self> {
        match encoding_rs::Encoding::for_label_no_replacement(label.as_bytes()) {
            Some(encoding) => Ok(Self(encoding)),
            None => bail!(InvalidConfig, "`{label}` is not an encoding, such as utf-8, windows-1252 or shift_jis"),
        }
    }
}
