//! Reading a cluster's JSON answers.

use serde_json::Value as Json;

use crate::model::Error;

/// The items of a JSON array; none for anything else.
pub(super) fn items(json: &Json) -> &[Json] {
    json.as_array().map_or(&[], Vec::as_slice)
}

pub(super) fn unreadable(what: &str) -> Error {
    fault!(EngineUnavailable, "OpenSearch gave an answer without {what}")
}
