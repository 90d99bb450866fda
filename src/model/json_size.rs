//! About how much memory a tree of JSON takes.

use serde_json::{Map, Value as Json};

pub(crate) fn bytes_of_json(json: &Json) -> usize {
    let on_heap = match json {
        Json::Null | Json::Bool(_) => 0,
        Json::Number(number) => number.as_str().len(),
        Json::String(text) => text.len(),
        Json::Array(items) => items.iter().map(bytes_of_json).sum(),
        Json::Object(members) => bytes_of_object(members),
    };
    size_of::<Json>() + on_heap
}

pub(crate) fn bytes_of_object(members: &Map<String, Json>) -> usize {
    members.iter().map(|(name, json)| name.len() + bytes_of_json(json)).sum()
}
