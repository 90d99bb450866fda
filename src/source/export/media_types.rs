//! The media type of each file format.

use crate::config::FileFormat;

pub(crate) fn media_type(format: FileFormat) -> &'static str {
    match format {
        FileFormat::Csv => "text/csv; charset=utf-8",
        FileFormat::Tsv => "text/tab-separated-values; charset=utf-8",
        FileFormat::Json => "application/json",
        FileFormat::Ndjson => "application/x-ndjson",
        FileFormat::Xlsx => "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet",
        FileFormat::Parquet => "application/vnd.apache.parquet",
    }
}

pub(crate) fn format_of(media_type: &str) -> Option<FileFormat> {
    use FileFormat::*;
    let others = [
        ("text/plain", Csv),
        ("application/csv", Csv),
        ("application/jsonl", Ndjson),
        ("application/ndjson", Ndjson),
        ("application/x-parquet", Parquet),
    ];
    let usual = [Csv, Tsv, Json, Ndjson, Xlsx, Parquet].map(|format| (self::media_type(format), format));
    usual
        .into_iter()
        .chain(others)
        .find(|(known, _)| known.split(';').next() == Some(media_type))
        .map(|(_, format)| format)
}
