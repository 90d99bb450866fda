//! Parquet as other programs write it.

use std::sync::Arc;

use parquet::basic::Compression;
use parquet::data_type::{ByteArrayType, DataType, Int32Type, Int96, Int96Type};
use parquet::file::properties::WriterProperties;
use parquet::file::writer::SerializedFileWriter;

use crate::files::load;
use crate::harness::*;

/// One optional column, compressed with Brotli, with a row group for each list of values.
fn file<T: DataType>(column: &str, groups: &[&[Option<T::T>]]) -> Vec<u8> {
    let schema = parquet::schema::parser::parse_message_type(&format!("message m {{ optional {column}; }}")).unwrap();
    let properties = WriterProperties::builder().set_compression(Compression::BROTLI(Default::default())).build();
    let mut writer = SerializedFileWriter::new(Vec::new(), Arc::new(schema), Arc::new(properties)).unwrap();
    for values in groups {
        let mut group = writer.next_row_group().unwrap();
        let mut column = group.next_column().unwrap().unwrap();
        let levels: Vec<i16> = values.iter().map(|value| value.is_some().into()).collect();
        let present: Vec<T::T> = values.iter().flatten().cloned().collect();
        column.typed::<T>().write_batch(&present, Some(&levels), None).unwrap();
        column.close().unwrap();
        group.close().unwrap();
    }
    writer.into_inner().unwrap()
}

#[test]
fn int96_keeps_its_microseconds() {
    let at = |nanos: u32| Some(Int96::from(vec![nanos, 0, 2_460_311]));
    let (job, rows) =
        load("d.parquet", file::<Int96Type>("int96 at", &[&[None, at(123_456_000)], &[at(1_001), None]]), "");
    assert_eq!(each(&rows, "at"), json!([null, "2024-01-01T00:00:00.123456Z", "2024-01-01T00:00:00.000001Z", null]));
    assert!(warns(&job, "1 value(s)") && warns(&job, "cut to microseconds"), "{job}");
}

#[test]
fn a_file_of_nulls_decides_no_type_and_folders_are_attributes() {
    let home = Home::new();
    let codes = |code: &str| file::<ByteArrayType>("binary code (STRING)", &[&[Some(code.into())]]);
    home.write("lake/year=2023/site=__HIVE_DEFAULT_PARTITION__/0.parquet", file::<Int32Type>("int32 code", &[&[None]]));
    home.write("lake/year=2024/site=New%20York/0.parquet", codes("00123"));
    home.dataset("d", "source.file = 'lake/**/*.parquet'");
    home.write("mixed/0.parquet", file::<Int32Type>("int32 code", &[&[Some(7)]]));
    home.write("mixed/1.parquet", codes("00123"));
    home.dataset("mixed", "source.file = 'mixed/*.parquet'");
    let server = home.serve();
    for _ in 0..2 {
        assert_eq!(server.select("d", "code,year,site"), json!([[null, 2023, null], ["00123", 2024, "New York"]]));
        server.load("d", json!({}));
    }
    assert_job!(server.try_load("mixed", json!({})), "failed", "1.parquet row 1: `00123`");

    home.dataset("later", "source.file = 'later/*.parquet'");
    home.write("later/0.parquet", file::<Int32Type>("int32 code", &[&[None]]));
    home.write("later/1.parquet", file::<Int32Type>("int32 code", &[]));
    server.reload();
    assert_job!(server.try_load("later", json!({})), "succeeded");
    home.write("later/2.parquet", codes("00123"));
    server.load("later", json!({}));
    assert_eq!(server.select("later", "code"), json!([null, "00123"]));
}
