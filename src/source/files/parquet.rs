//! Parquet files.

use std::fs::File;

use parquet::basic::{ConvertedType, LogicalType, TimeUnit, Type as Physical};
use parquet::file::reader::{FileReader, SerializedFileReader};
use parquet::record::Field;
use parquet::schema::types::Type;

use super::errors::unreadable;
use crate::model::decimal::Decimal;
use crate::model::time::{civil_date, civil_time};
use crate::model::{AttributeType, Result, Time};
use crate::source::Sink;
use crate::source::raw::{Native, SourceColumn, Spelling};

pub(super) fn read(name: &str, file: File, sink: &mut Sink) -> Result<()> {
    let failed = |cause| unreadable(name, format_args!("it is not a readable Parquet file ({cause})"));
    let reader = SerializedFileReader::new(file).map_err(failed)?;
    let schema = reader.metadata().file_metadata().schema_descr_ptr();
    let (mut columns, mut leaves) = (Vec::new(), Vec::new());
    for (root, field) in schema.root_schema().get_fields().iter().enumerate() {
        let own: Vec<_> = (0..schema.num_columns())
            .filter(|leaf| schema.get_column_root_idx(*leaf) == root)
            .map(|leaf| schema.column(leaf))
            .collect();
        let is_list = field.get_basic_info().converted_type() == ConvertedType::LIST;
        let [leaf] = &own[..] else {
            bail!(SourceFailed, "{name}: column `{}` is nested; flatten it first", field.name())
        };
        if leaf.max_rep_level() > 1
            || (field.is_group() && !is_list)
            || leaf.converted_type() == ConvertedType::INTERVAL
        {
            bail!(SourceFailed, "{name}: column `{}` is nested or an interval; convert it first", field.name());
        }
        let native = Native::Typed(kind_of(leaf.self_type()));
        columns
            .push(SourceColumn { list: leaf.max_rep_level() == 1, ..SourceColumn::new(field.name().trim(), native) });
        leaves.push(leaf.logical_type_ref().cloned());
    }
    sink.begin(name, "row", Spelling::Program)?;
    sink.set_columns(columns)?;
    for (line, row) in (1..).zip(reader.get_row_iter(None).map_err(failed)?) {
        for ((_, field), logical) in row.map_err(failed)?.get_column_iter().zip(&leaves) {
            match field {
                Field::Null => sink.null(),
                Field::Str(text) => sink.cell(text),
                Field::Long(number) if logical.is_none() => sink.integer(*number),
                Field::ListInternal(list) => {
                    let items = list.elements().iter().filter(|item| **item != Field::Null);
                    sink.list(&items.map(|item| text_of(item, logical.as_ref())).collect::<Vec<_>>());
                }
                Field::Bytes(bytes) if logical.is_none() && std::str::from_utf8(bytes.data()).is_err() => {
                    sink.binary(bytes.data())
                }
                other => sink.cell(text_of(other, logical.as_ref())),
            }
        }
        sink.end_row(line)?;
    }
    Ok(())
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
    let stamp = |micros: i64, nanos: i64| {
        let local = matches!(logical, Some(LogicalType::Timestamp(stamp)) if !stamp.is_adjusted_to_u_t_c);
        match civil_time(micros).saturating_add(jiff::SignedDuration::from_nanos(nanos)) {
            _ if !(Time::MIN..=Time::MAX).contains(&Time(micros)) => "infinity".to_owned(),
            time => format!("{time}{}", if local { "" } else { "Z" }),
        }
    };
    match (field, logical) {
        (Field::Long(nanos), Some(LogicalType::Timestamp(stamped))) if stamped.unit == TimeUnit::NANOS => {
            stamp(nanos.div_euclid(1_000), nanos.rem_euclid(1_000))
        }
        (Field::Long(nanos), Some(LogicalType::Time { .. })) => civil_time(nanos / 1_000).time().to_string(),
        (Field::TimeMicros(micros), _) => civil_time(*micros).time().to_string(),
        (Field::TimeMillis(millis), _) => civil_time(i64::from(*millis) * 1_000).time().to_string(),
        (Field::TimestampMillis(millis), _) => stamp(millis.saturating_mul(1_000), 0),
        (Field::TimestampMicros(micros), _) => stamp(*micros, 0),
        (Field::Date(days), _) if !(-719_162..=2_932_896).contains(days) => "infinity".to_owned(),
        (Field::Date(days), _) => civil_date((*days).into()).to_string(),
        (Field::Float(float), _) => format!("{float:?}"),
        (Field::Double(float), _) => format!("{float:?}"),
        (Field::Str(text), _) => text.clone(),
        (Field::Decimal(number), _) if number.data().len() <= 16 && (0..=38).contains(&number.scale()) => {
            let sign = -i128::from(number.data().first().is_some_and(|byte| *byte >= 0x80));
            let units = number.data().iter().fold(sign, |units, byte| units << 8 | i128::from(*byte));
            Decimal { units, scale: number.scale() as u8 }.to_string()
        }
        (Field::Bytes(bytes), Some(LogicalType::Uuid)) => {
            let digits =
                |(at, byte): (usize, &u8)| format!("{}{byte:02x}", if [4, 6, 8, 10].contains(&at) { "-" } else { "" });
            bytes.data().iter().enumerate().map(digits).collect()
        }
        (Field::Bytes(bytes), _) => String::from_utf8_lossy(bytes.data()).into_owned(),
        (other, _) => other.to_string(),
    }
}
