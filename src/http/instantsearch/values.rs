//! Values as the protocol spells them.

use serde_json::{Number, Value as Json};

use crate::model::{Budget, Result, Value, bytes_of_json};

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

/// Counts a piece of a result against the budget, with the copies that are made of it and its share of the tree above.
pub(super) fn keep_memory_for(piece: &Json, budget: &Budget) -> Result<()> {
    const COPIES: usize = 4;
    budget.keep(budget.reserve(COPIES * bytes_of_json(piece))?);
    budget.check()
}
