//! Writes rows as files that spreadsheets and programs read.

mod media_types;
mod parquet;
mod rows;
mod text;
mod workbook;

use std::io::Write;

pub(crate) use self::media_types::{format_of, media_type};
pub(crate) use self::rows::{Export, ExportColumn};
use crate::config::FileFormat;
use crate::model::{Error, Result};

fn only_read(format: FileFormat) -> Error {
    fault!(
        InvalidRequest,
        "Liveset reads {} but does not write it; export csv, tsv, xlsx, ndjson, json or parquet",
        format.extension()
    )
}

impl Export {
    /// Refuses what the format cannot hold, before anything is written.
    pub(crate) fn check(&self, format: FileFormat) -> Result<()> {
        if matches!(format, FileFormat::Xls | FileFormat::Xlsb | FileFormat::Ods) {
            return Err(only_read(format));
        }
        if self.columns.is_empty() {
            bail!(InvalidQuery, "there are no columns to export");
        }
        if format == FileFormat::Xlsx && self.rows > workbook::MAX_ROWS {
            bail!(
                LimitExceeded,
                "{} rows match, and a sheet holds {} below its header; filter them, or export CSV or Parquet",
                self.rows,
                workbook::MAX_ROWS
            );
        }
        Ok(())
    }

    pub(crate) fn write(self, format: FileFormat, out: impl Write + Send) -> Result<()> {
        match format {
            FileFormat::Csv => text::delimited(self, b',', out),
            FileFormat::Tsv => text::delimited(self, b'\t', out),
            FileFormat::Json => text::json(self, out),
            FileFormat::Ndjson => text::ndjson(self, out),
            FileFormat::Xlsx => workbook::write(self, out),
            FileFormat::Xls | FileFormat::Xlsb | FileFormat::Ods => Err(only_read(format)),
            FileFormat::Parquet => parquet::write(self, out),
        }
    }
}
