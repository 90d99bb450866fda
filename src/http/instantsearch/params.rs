//! A search's parameters.

use serde::Deserialize;
use serde_json::{Map, Value as Json};

use crate::model::{OneOrMany, Result, from_json};

/// The widgets send many more, which change nothing here.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct SearchParams {
    pub query: Option<String>,
    pub page: Option<usize>,
    pub hits_per_page: Option<usize>,
    pub offset: Option<usize>,
    pub length: Option<usize>,
    pub facets: OneOrMany,
    pub max_values_per_facet: Option<usize>,
    pub attributes_to_retrieve: Option<OneOrMany>,
    pub facet_name: Option<String>,
    pub facet_query: Option<String>,
    pub max_facet_hits: Option<usize>,
    pub highlight_pre_tag: Option<String>,
    pub highlight_post_tag: Option<String>,
    pub facet_filters: Json,
    pub numeric_filters: Json,
    pub filters: Json,
    pub tag_filters: Json,
}

impl SearchParams {
    pub(super) fn parse(params: Json) -> Result<Self> {
        match params {
            Json::Null => Ok(Self::default()),
            Json::String(query_string) => from_json(members_of(&query_string)),
            object => from_json(object),
        }
    }
}

/// In a query string, lists and numbers are written as JSON, and text as it is.
fn members_of(query_string: &str) -> Json {
    let mut members = Map::new();
    for (name, value) in form_urlencoded::parse(query_string.as_bytes()) {
        let is_text = matches!(&*name, "query" | "facetQuery" | "facetName");
        let json = match serde_json::from_str(&value) {
            Ok(json) if !is_text => json,
            _ => Json::String(value.into_owned()),
        };
        members.insert(name.into_owned(), json);
    }
    Json::Object(members)
}
