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
        answer(json!({"computed": {"x": text}, "select": ["x"]}))
            .is_some_and(|answer| answer.columns[0]["type"] == "boolean")
    };
    if computed.is_some() && filtered.is_some() && is_condition() {
        assert_eq!(filtered, computed, "{text}");
    }
}

/// The members of an answer that do not name its dataset or its generation.
#[derive(Debug, PartialEq)]
struct Contents {
    rows: Json,
    facets: Json,
    metrics: Json,
    /// Those of the rows.
    columns: Json,
}

/// `None` if it is refused. Rows that are not granted change neither the answer nor the refusal.
fn answer(mut query: Json) -> Option<Contents> {
    query["now"] = "2024-02-29".into();
    let mixed = answer_of(MIXED, &query);
    assert_eq!(mixed, answer_of(GRANTED, &query), "{query}");
    mixed
}

fn answer_of(dataset: &str, query: &Json) -> Option<Contents> {
    let answer = home::ask(dataset, &home::query_of(query)).ok()?;
    Some(Contents {
        rows: answer["rows"].clone(),
        facets: answer["facets"].clone(),
        metrics: answer["metrics"].clone(),
        columns: answer["columns"]["rows"].clone(),
    })
}
