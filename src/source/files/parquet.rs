//! Parquet files.

use std::fs::File;

use parquet::basic::{ConvertedType, LogicalType, TimeUnit, Type as Physical};
use parquet::column::reader::ColumnReader;
use parquet::data_type::Int96;
use parquet::file::metadata::{ColumnChunkMetaData, ParquetMetaData};
use parquet::file::reader::{FileReader, RowGroupReader, SerializedFileReader};
use parquet::record::Field;
use parquet::schema::types::{ColumnDescPtr, SchemaDescriptor, Type};
use percent_encoding::percent_decode_str;

use super::errors::unreadable;
use crate::model::decimal::Decimal;
use crate::model::time::{civil_date, civil_time};
use crate::model::{AttributeType, Result, Time};
use crate::source::Sink;
use crate::source::raw::{Native, SourceColumn, Spelling};

/// The days from 1970 that fall in the years 1 to 9999.
const DAYS: std::ops::RangeInclusive<i32> = -719_162..=2_932_896;

pub(super) fn read(name: &str, file: File, sink: &mut Sink) -> Result<()> {
    let failed = |cause| unreadable(name, format_args!("it is not a readable Parquet file ({cause})"));
    let reader = SerializedFileReader::new(file).map_err(failed)?;
    let schema = reader.metadata().file_metadata().schema_descr_ptr();
    let mut columns = Vec::new();
    let mut logical_types = Vec::new();
    for (root, field) in schema.root_schema().get_fields().iter().enumerate() {
        let leaf = only_leaf(name, &schema, root)?;
        let mut column = SourceColumn::new(field.name().trim(), Native::Typed(kind_of(leaf.self_type())));
        column.list = leaf.max_rep_level() == 1;
        // Each field has one leaf, so its place is its leaf's too.
        column.has_only_nulls = has_only_nulls(reader.metadata(), root);
        if leaf.logical_type_ref() == Some(&LogicalType::Unknown) {
            column.native = Native::Unknown;
            column.has_only_nulls = true;
        }
        columns.push(column);
        logical_types.push(leaf.logical_type_ref().cloned());
    }
    let mut partitions = partitions_in(name);
    partitions.retain(|partition| !columns.iter().any(|column| column.name.eq_ignore_ascii_case(&partition.name)));
    for Partition { name, value } in &partitions {
        columns.push(SourceColumn { has_only_nulls: value.is_none(), ..SourceColumn::new(name, Native::Unknown) });
    }
    sink.begin(name, "row", Spelling::Program)?;
    sink.set_columns(columns)?;
    let mut line = 0;
    for group in 0..reader.num_row_groups() {
        let group = reader.get_row_group(group).map_err(failed)?;
        let mut int96s = Vec::new();
        for leaf in 0..logical_types.len() {
            int96s.push(int96s_of(&*group, leaf).map_err(failed)?.into_iter());
        }
        for row in group.get_row_iter(None).map_err(failed)? {
            let row = row.map_err(failed)?;
            for (((_, field), logical), int96s) in row.get_column_iter().zip(&logical_types).zip(&mut int96s) {
                add_cell(field, logical.as_ref(), int96s, sink);
            }
            for partition in &partitions {
                match &partition.value {
                    Some(value) => sink.cell(value),
                    None => sink.null(),
                }
            }
            line += 1;
            sink.end_row(line)?;
        }
    }
    Ok(())
}

/// A column's value in all the files of a folder such as `year=2024`.
struct Partition {
    name: String,
    value: Option<String>,
}

fn partitions_in(path: &str) -> Vec<Partition> {
    let decoded = |text| percent_decode_str(text).decode_utf8_lossy().into_owned();
    let mut partitions: Vec<Partition> = Vec::new();
    for folder in path.rsplit('/').skip(1) {
        let Some((name, value)) = folder.split_once('=').filter(|(name, _)| !name.is_empty()) else { continue };
        let is_null = ["__HIVE_DEFAULT_PARTITION__", "NULL"].contains(&value);
        partitions.insert(0, Partition { name: decoded(name), value: (!is_null).then(|| decoded(value)) });
    }
    partitions
}

/// By the file's statistics. A writer gives such a column any type that it likes.
fn has_only_nulls(file: &ParquetMetaData, leaf: usize) -> bool {
    let nulls_in = |chunk: &ColumnChunkMetaData| chunk.statistics().and_then(|statistics| statistics.null_count_opt());
    let mut chunks = file.row_groups().iter().map(|group| group.column(leaf));
    chunks.all(|chunk| nulls_in(chunk) == u64::try_from(chunk.num_values()).ok())
}

/// The column's values that are not null, if it is of this type. The reader of rows cuts them to milliseconds.
fn int96s_of(group: &dyn RowGroupReader, leaf: usize) -> parquet::errors::Result<Vec<Int96>> {
    let mut values = Vec::new();
    if group.metadata().column(leaf).column_type() == Physical::INT96
        && let ColumnReader::Int96ColumnReader(mut column) = group.get_column_reader(leaf)?
    {
        while column.read_records(1 << 16, Some(&mut Vec::new()), Some(&mut Vec::new()), &mut values)?.0 > 0 {}
    }
    Ok(values)
}

/// The leaf that holds a top-level field's values. The field must be a single value or a list of them.
fn only_leaf(name: &str, schema: &SchemaDescriptor, root: usize) -> Result<ColumnDescPtr> {
    let field = &schema.root_schema().get_fields()[root];
    let leaves: Vec<usize> =
        (0..schema.num_columns()).filter(|leaf| schema.get_column_root_idx(*leaf) == root).collect();
    if leaves.len() != 1 {
        bail!(SourceFailed, "{name}: column `{}` is nested; flatten it first", field.name());
    }
    let leaf = schema.column(leaves[0]);
    let is_list = field.get_basic_info().converted_type() == ConvertedType::LIST;
    let is_nested = leaf.max_rep_level() > 1 || (field.is_group() && !is_list);
    if is_nested || leaf.converted_type() == ConvertedType::INTERVAL {
        bail!(SourceFailed, "{name}: column `{}` is nested or an interval; convert it first", field.name());
    }
    Ok(leaf)
}

#[inline]
fn add_cell(field: &Field, logical: Option<&LogicalType>, int96s: &mut impl Iterator<Item = Int96>, sink: &mut Sink) {
    let mut text_of = |field: &Field| match int96s.next() {
        Some(exact) => int96_text(exact),
        None => text_of(field, logical),
    };
    match field {
        Field::Null => sink.null(),
        Field::Str(text) => sink.cell(text),
        Field::Long(number) if logical.is_none() => sink.integer(*number),
        Field::ListInternal(list) => {
            let items = list.elements().iter().filter(|item| **item != Field::Null);
            let texts: Vec<String> = items.map(text_of).collect();
            sink.list(&texts);
        }
        Field::Bytes(bytes) if logical.is_none() && std::str::from_utf8(bytes.data()).is_err() => {
            sink.binary(bytes.data())
        }
        other => sink.cell(text_of(other)),
    }
}

fn kind_of(leaf: &Type) -> AttributeType {
    let info = leaf.get_basic_info();
    match (info.logical_type_ref(), info.converted_type(), leaf.get_physical_type()) {
        (Some(LogicalType::Timestamp { .. }), ..)
        | (_, ConvertedType::TIMESTAMP_MILLIS | ConvertedType::TIMESTAMP_MICROS, _)
        | (_, _, Physical::INT96) => AttributeType::Timestamp,
        (Some(LogicalType::Time { .. }), ..) | (_, ConvertedType::TIME_MILLIS | ConvertedType::TIME_MICROS, _) => {
            AttributeType::String
        }
        (_, ConvertedType::DATE, _) => AttributeType::Date,
        (_, ConvertedType::DECIMAL, _) => AttributeType::Decimal(leaf.get_scale().clamp(0, 18) as u8),
        (_, _, Physical::BOOLEAN) => AttributeType::Boolean,
        (_, _, Physical::INT32 | Physical::INT64) => AttributeType::Integer,
        (Some(LogicalType::Float16), ..) | (_, _, Physical::FLOAT | Physical::DOUBLE) => AttributeType::Float,
        _ => AttributeType::String,
    }
}

fn text_of(field: &Field, logical: Option<&LogicalType>) -> String {
    match (field, logical) {
        (Field::Long(nanos), Some(LogicalType::Timestamp(stamped))) if stamped.unit == TimeUnit::NANOS => {
            timestamp_text(nanos.div_euclid(1_000), nanos.rem_euclid(1_000), logical)
        }
        (Field::Long(nanos), Some(LogicalType::Time { .. })) => civil_time(nanos / 1_000).time().to_string(),
        (Field::TimeMicros(micros), _) => civil_time(*micros).time().to_string(),
        (Field::TimeMillis(millis), _) => civil_time(i64::from(*millis) * 1_000).time().to_string(),
        (Field::TimestampMillis(millis), _) => timestamp_text(millis.saturating_mul(1_000), 0, logical),
        (Field::TimestampMicros(micros), _) => timestamp_text(*micros, 0, logical),
        (Field::Date(days), _) if !DAYS.contains(days) => "infinity".to_owned(),
        (Field::Date(days), _) => civil_date((*days).into()).to_string(),
        (Field::Float(float), _) => format!("{float:?}"),
        (Field::Double(float), _) => format!("{float:?}"),
        (Field::Str(text), _) => text.clone(),
        (Field::Decimal(number), _) if number.data().len() <= 16 && (0..=38).contains(&number.scale()) => {
            Decimal { units: signed_big_endian(number.data()), scale: number.scale() as u8 }.to_string()
        }
        (Field::Bytes(bytes), Some(LogicalType::Uuid)) => uuid_text(bytes.data()),
        (Field::Bytes(bytes), _) => String::from_utf8_lossy(bytes.data()).into_owned(),
        (other, _) => other.to_string(),
    }
}

/// The first eight bytes are the nanoseconds of the day.
fn int96_text(value: Int96) -> String {
    let nanos_of_day = u64::from(value.data()[1]) << 32 | u64::from(value.data()[0]);
    timestamp_text(value.to_micros(), (nanos_of_day % 1_000) as i64, None)
}

fn timestamp_text(micros: i64, extra_nanos: i64, logical: Option<&LogicalType>) -> String {
    if !(Time::MIN..=Time::MAX).contains(&Time(micros)) {
        return "infinity".to_owned();
    }
    let time = civil_time(micros).saturating_add(jiff::SignedDuration::from_nanos(extra_nanos));
    let is_local = matches!(logical, Some(LogicalType::Timestamp(stamp)) if !stamp.is_adjusted_to_u_t_c);
    let zone = if is_local { "" } else { "Z" };
    format!("{time}{zone}")
}

/// Reads up to 16 bytes of two's complement.
fn signed_big_endian(bytes: &[u8]) -> i128 {
    let is_negative = bytes.first().is_some_and(|byte| *byte >= 0x80);
    let mut number = if is_negative { -1 } else { 0 };
    for byte in bytes {
        number = number << 8 | i128::from(*byte);
    }
    number
}

fn uuid_text(bytes: &[u8]) -> String {
    let mut text = String::new();
    for (at, byte) in bytes.iter().enumerate() {
        if [4, 6, 8, 10].contains(&at) {
            text.push('-');
        }
        text.push_str(&format!("{byte:02x}"));
    }
    text
}
