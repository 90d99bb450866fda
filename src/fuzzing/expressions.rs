//! Any text is refused as an expression, or answers alike wherever it stands.

use serde_json::{Value as Json, json};

use super::home::{self, GRANTED, MIXED};
use crate::model::expression::Written;

/// A condition passes the same rows as a filter, which becomes tests on columns, and as a computed attribute.
pub fn expressions(input: &[u8]) {
    let text = String::from_utf8_lossy(input);
    if Written::parse(&text).is_err() {
        return;
    }
    answer(json!({"metrics": [{"expr": text}], "limit": 0}));
    answer(json!({"computed": {"x": text}, "select": ["x"], "sort": ["x", "i"], "facets": ["x"]}));
    let computed = answer(json!({"computed": {"x": text}, "filter": {"x": true}, "select": ["i"], "sort": ["i"]}));
    let filtered = answer(json!({"filter": {"$expr": text}, "select": ["i"], "sort": ["i"]}));
    let is_condition = || {
        answer(json!({"computed": {"x": text}, "select": ["x"]})).is_some_and(|parts| parts[3][0]["type"] == "boolean")
    };
    if computed.is_some() && filtered.is_some() && is_condition() {
        assert_eq!(filtered, computed, "{text}");
    }
}

/// `None` if it is refused. Rows that are not granted change neither the answer nor the refusal.
fn answer(mut query: Json) -> Option<[Json; 4]> {
    query["now"] = "2024-02-29".into();
    let parts = |answer: Json| {
        ["/rows", "/facets", "/metrics", "/columns/rows"].map(|part| answer.pointer(part).cloned().unwrap_or_default())
    };
    let [mixed, granted] = [MIXED, GRANTED].map(|dataset| home::ask(dataset, &home::query_of(&query)).ok().map(parts));
    assert_eq!(mixed, granted, "{query}");
    mixed
}
