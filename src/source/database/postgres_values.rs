//! PostgreSQL's types, and the form in which their values are sent and received.

use bytes::BytesMut;
use serde_json::Value as Json;
use tokio_postgres::Column;
use tokio_postgres::types::{Format, FromSql, IsNull, Kind, ToSql, Type, to_sql_checked};

use crate::model::time::{DAY, civil_date, civil_time};
use crate::model::{AttributeType, Result, Time};
use crate::source::Sink;
use crate::source::raw::{Native, SourceColumn};

/// 2000-01-01, from which the server counts.
const EPOCH_DAYS: i64 = 10_957;

pub(super) fn source_column(column: &Column) -> SourceColumn {
    let list = matches!(column.type_().kind(), Kind::Array(_));
    let element = match column.type_().kind() {
        Kind::Array(element) => element,
        _ => column.type_(),
    };
    let kind = match *element {
        Type::BOOL => AttributeType::Boolean,
        Type::INT2 | Type::INT4 | Type::INT8 | Type::OID => AttributeType::Integer,
        // The modifier is 4 more than the precision and an 11-bit signed scale; -1 if there are none.
        Type::NUMERIC if column.type_modifier() >= 4 => {
            AttributeType::Decimal(((column.type_modifier() - 4) << 21 >> 21).clamp(0, 18) as u8)
        }
        Type::NUMERIC | Type::MONEY => AttributeType::Decimal(0),
        Type::FLOAT4 | Type::FLOAT8 => AttributeType::Float,
        Type::DATE => AttributeType::Date,
        Type::TIMESTAMP | Type::TIMESTAMPTZ => AttributeType::Timestamp,
        _ => AttributeType::String,
    };
    let opaque = ![Type::TEXT, Type::VARCHAR, Type::BPCHAR, Type::NAME].contains(element);
    SourceColumn {
        list,
        opaque,
        zoned: *element == Type::TIMESTAMPTZ,
        ..SourceColumn::new(column.name(), Native::Typed(kind))
    }
}

/// How a column's values arrive. The simple types come in binary, and the server spells the others as text.
#[derive(Clone, Copy)]
pub(super) enum Wire {
    Text,
    Integer,
    Float,
    Date,
    Timestamp { zoned: bool },
    Money,
    MoneyArray,
    Array,
    Other,
}

/// Wraps a query so that the server spells the columns that need it. `None` if none does.
pub(super) fn with_casts(sql: &str, wires: &[Wire]) -> Option<String> {
    let mut names = Vec::new();
    let mut expressions = Vec::new();
    for (at, wire) in wires.iter().enumerate() {
        let name = format!("c{at}");
        expressions.push(wire.expression(&name));
        names.push(name);
    }
    if expressions == names {
        return None;
    }
    Some(format!("SELECT {} FROM ({sql}) q({})", expressions.join(", "), names.join(", ")))
}

impl Wire {
    pub(super) fn of(kind: &Type) -> Self {
        match *kind {
            Type::TEXT | Type::VARCHAR | Type::NAME => Self::Text,
            Type::BOOL | Type::INT2 | Type::INT4 | Type::INT8 => Self::Integer,
            Type::FLOAT4 | Type::FLOAT8 => Self::Float,
            Type::DATE => Self::Date,
            Type::TIMESTAMP => Self::Timestamp { zoned: false },
            Type::TIMESTAMPTZ => Self::Timestamp { zoned: true },
            Type::MONEY => Self::Money,
            Type::MONEY_ARRAY => Self::MoneyArray,
            _ if matches!(kind.kind(), Kind::Array(_)) => Self::Array,
            _ => Self::Other,
        }
    }

    /// What to select for a column of this name.
    fn expression(self, name: &str) -> String {
        match self {
            Self::Text | Self::Integer | Self::Float | Self::Date | Self::Timestamp { .. } => name.to_owned(),
            Self::Money => format!("{name}::numeric::text"),
            Self::MoneyArray => format!("to_json({name}::numeric[]::text[])::text"),
            Self::Array => format!("to_json({name}::text[])::text"),
            Self::Other => format!("{name}::text"),
        }
    }

    /// Adds a value as a cell. `None` if it is malformed.
    #[inline]
    pub(super) fn add(self, bytes: &[u8], sink: &mut Sink) -> Option<()> {
        let integer = || match *bytes {
            [a] => Some(i64::from(a)),
            [a, b] => Some(i16::from_be_bytes([a, b]).into()),
            [a, b, c, d] => Some(i32::from_be_bytes([a, b, c, d]).into()),
            _ => bytes.try_into().ok().map(i64::from_be_bytes),
        };
        let in_range = |micros: i64| (Time::MIN..=Time::MAX).contains(&Time(micros));
        match self {
            Self::Text | Self::Money | Self::Other => sink.cell(bytes),
            Self::Integer => sink.integer(integer()?),
            Self::Float if bytes.len() == 4 => sink.formatted(format_args!("{:?}", f32::from_bits(integer()? as u32))),
            Self::Float => sink.formatted(format_args!("{:?}", f64::from_bits(integer()? as u64))),
            Self::Date => match integer()? + EPOCH_DAYS {
                days if in_range(days.saturating_mul(DAY)) => sink.formatted(civil_date(days)),
                days => sink.cell(if days < 0 { "-infinity" } else { "infinity" }),
            },
            Self::Timestamp { zoned } => match integer()?.saturating_add(EPOCH_DAYS * DAY) {
                micros if in_range(micros) => {
                    sink.formatted(format_args!("{}{}", civil_time(micros), if zoned { "Z" } else { "" }))
                }
                micros => sink.cell(if micros < 0 { "-infinity" } else { "infinity" }),
            },
            Self::Array | Self::MoneyArray => {
                let mut items = Vec::new();
                collect_strings(serde_json::from_slice(bytes).ok()?, &mut items);
                sink.list(&items);
            }
        }
        Some(())
    }
}

fn collect_strings(json: Json, items: &mut Vec<String>) {
    match json {
        Json::Array(nested) => {
            for item in nested {
                collect_strings(item, items);
            }
        }
        Json::String(text) => items.push(text),
        _ => {}
    }
}

type BoxedError = Box<dyn std::error::Error + Sync + Send>;

/// A value of any type, as the server sent it.
pub(super) struct Bytes<'a>(pub &'a [u8]);

impl<'a> FromSql<'a> for Bytes<'a> {
    fn from_sql(_: &Type, bytes: &'a [u8]) -> Result<Self, BoxedError> {
        Ok(Self(bytes))
    }

    fn accepts(_: &Type) -> bool {
        true
    }
}

/// A parameter that the server parses as whatever type it inferred.
#[derive(Debug)]
pub(super) struct AsText(pub Option<String>);

impl ToSql for AsText {
    fn to_sql(&self, _: &Type, out: &mut BytesMut) -> Result<IsNull, BoxedError> {
        let Some(text) = &self.0 else { return Ok(IsNull::Yes) };
        out.extend_from_slice(text.as_bytes());
        Ok(IsNull::No)
    }

    fn accepts(_: &Type) -> bool {
        true
    }

    fn encode_format(&self, _: &Type) -> Format {
        Format::Text
    }

    to_sql_checked!();
}
