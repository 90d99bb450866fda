//! Parquet, one row group for each page.

use std::io::Write;
use std::sync::Arc;

use parquet::basic::{Compression, ConvertedType, LogicalType, Repetition, TimeUnit, Type as Physical};
use parquet::column::writer::ColumnWriter;
use parquet::data_type::{ByteArray, FixedLenByteArray};
use parquet::errors::ParquetError;
use parquet::file::properties::WriterProperties;
use parquet::file::writer::SerializedFileWriter;
use parquet::schema::types::Type;

use super::rows::{Export, ExportColumn, unwritable};
use crate::model::{AttributeType, Result, Value};

pub(super) fn write(export: Export, out: impl Write + Send) -> Result<()> {
    let fields = export.columns.iter().map(field).collect::<Result<_, _>>().map_err(unwritable)?;
    let schema = Type::group_type_builder("liveset").with_fields(fields).build().map_err(unwritable)?;
    let properties = WriterProperties::builder().set_compression(Compression::SNAPPY).build();
    let mut writer = SerializedFileWriter::new(out, Arc::new(schema), Arc::new(properties)).map_err(unwritable)?;
    for page in export.pages {
        let page = page?;
        let mut group = writer.next_row_group().map_err(unwritable)?;
        for (at, column) in export.columns.iter().enumerate() {
            let mut output =
                group.next_column().map_err(unwritable)?.ok_or_else(|| unwritable("a column is missing"))?;
            write_column(output.untyped(), column, page.iter().map(|row| &row[at])).map_err(unwritable)?;
            output.close().map_err(unwritable)?;
        }
        group.close().map_err(unwritable)?;
    }
    writer.into_inner().map_err(unwritable)?.flush().map_err(unwritable)
}

fn field(column: &ExportColumn) -> Result<Arc<Type>, ParquetError> {
    let (physical, converted) = match column.kind {
        AttributeType::String | AttributeType::Text => (Physical::BYTE_ARRAY, ConvertedType::UTF8),
        AttributeType::Integer => (Physical::INT64, ConvertedType::NONE),
        // 38 digits, since a sum may have more than 18.
        AttributeType::Decimal(_) => (Physical::FIXED_LEN_BYTE_ARRAY, ConvertedType::DECIMAL),
        AttributeType::Float => (Physical::DOUBLE, ConvertedType::NONE),
        AttributeType::Boolean => (Physical::BOOLEAN, ConvertedType::NONE),
        AttributeType::Date => (Physical::INT32, ConvertedType::DATE),
        AttributeType::Timestamp => (Physical::INT64, ConvertedType::TIMESTAMP_MICROS),
    };
    let name = if column.multi { "element" } else { column.name.as_str() };
    let repetition = if column.multi { Repetition::REQUIRED } else { Repetition::OPTIONAL };
    let mut leaf =
        Type::primitive_type_builder(name, physical).with_repetition(repetition).with_converted_type(converted);
    match column.kind {
        AttributeType::Decimal(scale) => leaf = leaf.with_length(16).with_precision(38).with_scale(scale.into()),
        AttributeType::Timestamp => leaf = leaf.with_logical_type(Some(LogicalType::timestamp(true, TimeUnit::MICROS))),
        _ => {}
    }
    let leaf = Arc::new(leaf.build()?);
    if !column.multi {
        return Ok(leaf);
    }
    let list =
        Type::group_type_builder("list").with_repetition(Repetition::REPEATED).with_fields(vec![leaf]).build()?;
    let outer = Type::group_type_builder(&column.name)
        .with_repetition(Repetition::OPTIONAL)
        .with_converted_type(ConvertedType::LIST);
    outer.with_fields(vec![Arc::new(list)]).build().map(Arc::new)
}

/// A column as Parquet stores it: the values that are not null, and levels for each value or null.
struct Flattened<'a> {
    values: Vec<&'a Value>,
    /// 0 for a null or an empty list, 1 for a single value, and 2 for an item of a list.
    definitions: Vec<i16>,
    /// 0 where a row starts, and 1 for the later items of its list.
    repetitions: Vec<i16>,
}

fn flatten<'a>(column: &ExportColumn, cells: impl Iterator<Item = &'a Value>) -> Flattened<'a> {
    let value_level = if column.multi { 2 } else { 1 };
    let mut flat = Flattened { values: Vec::new(), definitions: Vec::new(), repetitions: Vec::new() };
    for cell in cells {
        let items = match cell {
            Value::Null => &[][..],
            Value::List(items) => items,
            single => std::slice::from_ref(single),
        };
        if items.is_empty() {
            flat.definitions.push(0);
            flat.repetitions.push(0);
        }
        for (position, item) in items.iter().enumerate() {
            flat.values.push(item);
            flat.definitions.push(value_level);
            flat.repetitions.push(i16::from(position > 0));
        }
    }
    flat
}

/// The whole number that stands for a value of any type but text and float.
fn units(value: &Value, kind: AttributeType) -> i128 {
    match value {
        Value::Number(number) => number.rounded(kind.scale()),
        Value::Date(days) => (*days).into(),
        Value::Timestamp(time) => time.0.into(),
        Value::Boolean(boolean) => (*boolean).into(),
        _ => 0,
    }
}

fn write_column<'a>(
    writer: &mut ColumnWriter,
    column: &ExportColumn,
    cells: impl Iterator<Item = &'a Value>,
) -> Result<usize, ParquetError> {
    let flat = flatten(column, cells);
    let definitions = Some(&flat.definitions[..]);
    let repetitions = if column.multi { Some(&flat.repetitions[..]) } else { None };
    let values = flat.values.iter();
    match writer {
        ColumnWriter::BoolColumnWriter(writer) => {
            let booleans: Vec<bool> = values.map(|value| units(value, column.kind) != 0).collect();
            writer.write_batch(&booleans, definitions, repetitions)
        }
        ColumnWriter::Int32ColumnWriter(writer) => {
            let numbers: Vec<i32> = values.map(|value| units(value, column.kind) as i32).collect();
            writer.write_batch(&numbers, definitions, repetitions)
        }
        ColumnWriter::Int64ColumnWriter(writer) => {
            let numbers: Result<Vec<i64>, _> = values.map(|value| units(value, column.kind).try_into()).collect();
            let numbers = numbers.map_err(|_| ParquetError::General(format!("`{}` exceeds 64 bits", column.name)))?;
            writer.write_batch(&numbers, definitions, repetitions)
        }
        ColumnWriter::DoubleColumnWriter(writer) => {
            let floats: Vec<f64> = values.filter_map(|value| value.to_float()).collect();
            writer.write_batch(&floats, definitions, repetitions)
        }
        ColumnWriter::FixedLenByteArrayColumnWriter(writer) => {
            let numbers: Vec<FixedLenByteArray> =
                values.map(|value| units(value, column.kind).to_be_bytes().to_vec().into()).collect();
            writer.write_batch(&numbers, definitions, repetitions)
        }
        ColumnWriter::ByteArrayColumnWriter(writer) => {
            let texts: Vec<ByteArray> = values.map(|value| ByteArray::from(value.to_string().into_bytes())).collect();
            writer.write_batch(&texts, definitions, repetitions)
        }
        _ => Err(ParquetError::General("no attribute has this type".into())),
    }
}
