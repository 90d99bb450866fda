//! Parquet files.

use std::fs::File;

use parquet::basic::{ConvertedType, LogicalType, TimeUnit, Type as Physical};
use parquet::file::reader::{FileReader, SerializedFileReader};
use parquet::record::Field;
use parquet::schema::types::{ColumnDescPtr, SchemaDescriptor, Type};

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
        columns.push(column);
        logical_types.push(leaf.logical_type_ref().cloned());
    }
    sink.begin(name, "row", Spelling::Program)?;
    sink.set_columns(columns)?;
    for (line, row) in (1..).zip(reader.get_row_iter(None).map_err(failed)?) {
        let row = row.map_err(failed)?;
        for ((_, field), logical) in row.get_column_iter().zip(&logical_types) {
            add_cell(field, logical.as_ref(), sink);
        }
        sink.end_row(line)?;
    }
    Ok(())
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
fn add_cell(field: &Field, logical: Option<&LogicalType>, sink: &mut Sink) {
    match field {
        Field::Null => sink.null(),
        Field::Str(text) => sink.cell(text),
        Field::Long(number) if logical.is_none() => sink.integer(*number),
        Field::ListInternal(list) => {
            let items = list.elements().iter().filter(|item| **item != Field::Null);
            let texts: Vec<String> = items.map(|item| text_of(item, logical)).collect();
            sink.list(&texts);
        }
        Field::Bytes(bytes) if logical.is_none() && std::str::from_utf8(bytes.data()).is_err() => {
            sink.binary(bytes.data())
        }
        other => sink.cell(text_of(other, logical)),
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
