//! The media type of each file format.

use crate::config::FileFormat;

pub(crate) fn media_type(format: FileFormat) -> &'static str {
    match format {
        FileFormat::Csv => "text/csv; charset=utf-8",
        FileFormat::Tsv => "text/tab-separated-values; charset=utf-8",
        FileFormat::Json => "application/json",
        FileFormat::Ndjson => "application/x-ndjson",
        FileFormat::Xlsx => "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet",
        FileFormat::Xls => "application/vnd.ms-excel",
        FileFormat::Xlsb => "application/vnd.ms-excel.sheet.binary.macroenabled.12",
        FileFormat::Ods => "application/vnd.oasis.opendocument.spreadsheet",
        FileFormat::Parquet => "application/vnd.apache.parquet",
    }
}

/// The format of a media type that has no parameters.
pub(crate) fn format_of(media_type: &str) -> Option<FileFormat> {
    use FileFormat::{Csv, Json, Ndjson, Ods, Parquet, Tsv, Xls, Xlsb, Xlsx};
    for format in [Csv, Tsv, Json, Ndjson, Xlsx, Xls, Xlsb, Ods, Parquet] {
        if self::media_type(format).split(';').next() == Some(media_type) {
            return Some(format);
        }
    }
    match media_type {
        "text/plain" | "application/csv" => Some(Csv),
        "application/jsonl" | "application/ndjson" => Some(Ndjson),
        "application/x-parquet" => Some(Parquet),
        _ => None,
    }
}
