//! Values as the protocol spells them.

use serde_json::{Number, Value as Json};

use crate::model::Value;

pub(super) fn json_of(value: &Value) -> Json {
    match value {
        Value::Null => Json::Null,
        Value::Boolean(boolean) => Json::Bool(*boolean),
        // A `Number` that is made from digits keeps all of them.
        Value::Number(decimal) => decimal.to_string().parse::<Number>().map_or(Json::Null, Json::Number),
        Value::Float(float) => Json::from(*float),
        Value::Text(_) | Value::Date(_) | Value::Timestamp(_) => Json::String(value.to_string()),
        Value::List(items) => items.iter().map(json_of).collect(),
    }
}

/// For facets, ids and highlights, where every value is a string.
pub(super) fn text_of(value: &Value) -> String {
    match json_of(value) {
        Json::String(text) => text,
        other => other.to_string(),
    }
}
