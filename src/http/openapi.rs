//! What the generated OpenAPI description needs beyond the routes' own annotations.

use std::collections::BTreeMap;

use axum::http::StatusCode;
use serde_json::{Value as Json, json};
use utoipa::openapi::OpenApi;
use utoipa::{PartialSchema, ToSchema};

use super::Failure;

/// Answers are written straight from columns, so these types only describe them.
#[allow(dead_code)]
mod shapes {
    use super::*;

    #[derive(ToSchema)]
    pub(in crate::http) struct Answer {
        generation: String,
        total: u64,
        #[schema(value_type = Vec<Object>)]
        rows: Vec<Json>,
        cursor: Option<String>,
        facets: BTreeMap<String, FacetAnswer>,
        #[schema(value_type = Object)]
        metrics: Json,
        groups: BTreeMap<String, GroupAnswer>,
        columns: crate::live::Columns<'static>,
        /// Present if a related dataset was read through a grant's filter.
        restricted: Option<bool>,
        /// For a search that found nothing: one that finds something.
        did_you_mean: Option<String>,
        cached: bool,
        took_ms: f64,
    }

    #[derive(ToSchema)]
    struct FacetAnswer {
        total: u64,
        values: Vec<FacetValue>,
    }

    #[derive(ToSchema)]
    struct FacetValue {
        value: Json,
        /// A string under `"numbers": "string"`.
        count: Json,
    }

    #[derive(ToSchema)]
    struct GroupAnswer {
        total: u64,
        #[schema(value_type = Vec<Object>)]
        rows: Vec<Json>,
        /// If asked for: the metrics over the rows of the groups that `limit` cut.
        #[schema(value_type = Option<Object>)]
        others: Option<Json>,
    }

    #[derive(ToSchema)]
    pub(in crate::http) struct Answers {
        results: Vec<Answer>,
    }

    #[derive(ToSchema)]
    pub(in crate::http) struct Changes {
        total: u64,
        #[schema(value_type = Vec<Object>)]
        rows: Vec<Json>,
        cursor: Option<String>,
        /// For updated rows: each as it was.
        #[schema(value_type = Option<Vec<Object>>)]
        previous: Option<Vec<Json>>,
    }
}
pub(super) use shapes::{Answer, Answers, Changes};

/// Adds what all routes share: the errors and the tokens.
pub(super) fn finish(spec: OpenApi) -> String {
    let mut spec = json!(spec);
    spec["info"] =
        json!({"title": "Liveset", "description": env!("CARGO_PKG_DESCRIPTION"), "version": env!("CARGO_PKG_VERSION")});
    spec["security"] = json!([{}, {"bearer": []}, {"basic": []}]);
    spec["components"]["securitySchemes"] =
        json!({"bearer": {"type": "http", "scheme": "bearer"}, "basic": {"type": "http", "scheme": "basic"}});
    let mut schemas = vec![("Failure".to_owned(), Failure::schema())];
    Failure::schemas(&mut schemas);
    for (name, schema) in schemas {
        spec["components"]["schemas"][name] = json!(schema);
    }
    // A plan's job has `plan` in place of one load's members, where the derived schema would have null.
    spec["components"]["schemas"]["Job"]["allOf"][0] = json!({"anyOf": [{"$ref": "#/components/schemas/LoadReport"}, {"type": "object", "required": ["plan", "loads"]}]});
    if let Some(paths) = spec["paths"].as_object_mut() {
        for operation in paths.values_mut().filter_map(Json::as_object_mut).flat_map(|path| path.values_mut()) {
            add_failures(operation);
            describe_responses(operation);
        }
    }
    spec.to_string()
}

fn add_failures(operation: &mut Json) {
    let content = json!({"application/json": {"schema": {"$ref": "#/components/schemas/Failure"}}});
    for status in ["400", "401", "403", "404", "409", "410", "413", "429", "503"] {
        operation["responses"][status] = json!({"description": "An error", "content": content});
    }
}

/// OpenAPI requires a description of every response. One that has none gets the name of its status.
fn describe_responses(operation: &mut Json) {
    let Some(responses) = operation["responses"].as_object_mut() else { return };
    for (status, response) in responses {
        if response["description"].as_str().is_none_or(str::is_empty) {
            let name = status.parse::<StatusCode>().ok().and_then(|status| status.canonical_reason());
            response["description"] = json!(name.unwrap_or(status));
        }
    }
}
