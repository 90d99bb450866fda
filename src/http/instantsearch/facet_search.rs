//! A search among the values of one facet.

use std::time::Instant;

use serde_json::{Value as Json, json};

use super::highlight::Highlighter;
use super::params::SearchParams;
use super::values::{json_of, keep_memory_for, text_of};
use crate::live::Answer;
use crate::model::query::{Facet, Query};
use crate::model::{Budget, Form, Result};

const DEFAULT_VALUES: usize = 10;

pub(super) struct FacetSearch<'a> {
    pub attribute: &'a str,
    pub params: &'a SearchParams,
}

impl FacetSearch<'_> {
    pub(super) fn query(&self, selection: Query) -> Query {
        let facet = Facet {
            attribute: self.attribute.to_owned(),
            search: self.params.facet_query.clone(),
            limit: Some(self.params.max_facet_hits.unwrap_or(DEFAULT_VALUES)),
            ..Facet::default()
        };
        Query { facets: Some(vec![Form::Long(facet)]), limit: Some(0), ..selection }
    }

    /// `answer` is that of [`Self::query`].
    pub(super) fn encode(&self, answer: &Answer, started: Instant, budget: &Budget) -> Result<Json> {
        let highlighter = Highlighter::new(self.params.facet_query.as_deref(), self.params);
        let mut hits = Vec::new();
        for row in &answer.facets[0].table.rows {
            let value = text_of(&row[0]);
            let hit = json!({"highlighted": highlighter.mark(&value).text, "value": value, "count": json_of(&row[1])});
            keep_memory_for(&hit, budget)?;
            hits.push(hit);
        }
        Ok(json!({
            "facetHits": hits,
            "exhaustiveFacetsCount": true,
            "processingTimeMS": started.elapsed().as_millis() as u64,
        }))
    }
}
