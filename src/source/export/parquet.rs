//! Parquet, one row group for each page.

use std::io::Write;
use std::sync::Arc;

use parquet::basic::{Compression, ConvertedType, Repetition, Type as Physical};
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
    let (name, repetition) =
        if column.multi { ("element", Repetition::REQUIRED) } else { (column.name.as_str(), Repetition::OPTIONAL) };
    let mut leaf =
        Type::primitive_type_builder(name, physical).with_repetition(repetition).with_converted_type(converted);
    match column.kind {
        AttributeType::Decimal(scale) => leaf = leaf.with_length(16).with_precision(38).with_scale(scale.into()),
        AttributeType::Timestamp => {
            leaf = leaf
                .with_logical_type(Some(parquet::basic::LogicalType::timestamp(true, parquet::basic::TimeUnit::MICROS)))
        }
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

fn write_column<'a>(
    writer: &mut ColumnWriter,
    column: &ExportColumn,
    rows: impl Iterator<Item = &'a Value>,
) -> Result<usize, ParquetError> {
    let (mut values, mut definitions, mut repetitions) = (Vec::new(), Vec::new(), Vec::new());
    for row in rows {
        let items = match row {
            Value::Null => &[][..],
            Value::List(items) => items,
            single => std::slice::from_ref(single),
        };
        values.extend(items);
        definitions
            .extend((0..items.len().max(1)).map(|_| if items.is_empty() { 0 } else { 1 + i16::from(column.multi) }));
        repetitions.extend((0..items.len().max(1)).map(|position| i16::from(position > 0)));
    }
    let (definitions, repetitions) = (Some(&definitions[..]), column.multi.then_some(&repetitions[..]));
    let units = |value: &&Value| match value {
        Value::Number(number) => number.rounded(column.kind.scale()),
        Value::Date(days) => (*days).into(),
        Value::Timestamp(time) => time.0.into(),
        Value::Boolean(boolean) => (*boolean).into(),
        _ => 0,
    };
    let values = values.iter();
    match writer {
        ColumnWriter::BoolColumnWriter(writer) => {
            writer.write_batch(&values.map(|value| units(value) != 0).collect::<Vec<_>>(), definitions, repetitions)
        }
        ColumnWriter::Int32ColumnWriter(writer) => {
            writer.write_batch(&values.map(|value| units(value) as i32).collect::<Vec<_>>(), definitions, repetitions)
        }
        ColumnWriter::Int64ColumnWriter(writer) => {
            let numbers: Result<Vec<i64>, _> = values.map(|value| units(value).try_into()).collect();
            writer.write_batch(
                &numbers.map_err(|_| ParquetError::General(format!("`{}` exceeds 64 bits", column.name)))?,
                definitions,
                repetitions,
            )
        }
        ColumnWriter::DoubleColumnWriter(writer) => writer.write_batch(
            &values.filter_map(|value| value.to_float()).collect::<Vec<_>>(),
            definitions,
            repetitions,
        ),
        ColumnWriter::FixedLenByteArrayColumnWriter(writer) => {
            let numbers: Vec<FixedLenByteArray> =
                values.map(|value| units(value).to_be_bytes().to_vec().into()).collect();
            writer.write_batch(&numbers, definitions, repetitions)
        }
        ColumnWriter::ByteArrayColumnWriter(writer) => writer.write_batch(
            &values.map(|value| ByteArray::from(value.to_string().into_bytes())).collect::<Vec<_>>(),
            definitions,
            repetitions,
        ),
        _ => Err(ParquetError::General("no attribute has this type".into())),
    }
}
