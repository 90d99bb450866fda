//! A search for rows, with the counts and ranges of its facets.

use std::time::Instant;

use serde_json::{Map, Value as Json, json};

use super::highlight::Highlighter;
use super::params::SearchParams;
use super::values::{json_of, keep_memory_for, text_of};
use crate::live::{Answer, Column, Prepared, Table};
use crate::model::query::{Facet, Function, Metric, Query, Sort};
use crate::model::{Budget, Form, Identifier, Result, Schema, Value, bytes_of_object, limits, parse_variant};

const DEFAULT_HITS_PER_PAGE: usize = 20;
const DEFAULT_FACET_VALUES: usize = 100;
/// What `facets_stats` has for each numeric facet.
const STATS: [Function; 4] = [Function::Min, Function::Max, Function::Avg, Function::Sum];

pub(super) struct HitSearch<'a> {
    index: &'a str,
    params: &'a SearchParams,
    schema: Schema,
    facets: Vec<String>,
    numeric_facets: Vec<String>,
    page: usize,
    hits_per_page: usize,
    offset: usize,
}

impl<'a> HitSearch<'a> {
    pub(super) fn new(index: &'a str, params: &'a SearchParams, dataset: &Prepared) -> Self {
        let schema = dataset.schema();
        let mut facets = expand_wildcard(&params.facets.0, &schema);
        facets.sort();
        facets.dedup();
        let mut numeric_facets = facets.clone();
        numeric_facets.retain(|name| dataset.kind_of(name).is_ok_and(|kind| kind.is_number()));
        let page = params.page.unwrap_or(0);
        let hits_per_page = params.length.or(params.hits_per_page).unwrap_or(DEFAULT_HITS_PER_PAGE);
        let offset = params.offset.unwrap_or(page.saturating_mul(hits_per_page));
        Self { index, params, schema, facets, numeric_facets, page, hits_per_page, offset }
    }

    /// `order` is what follows the dataset's key in the name of the index.
    pub(super) fn query(&self, selection: Query, order: Option<&str>) -> Result<Query> {
        let limit = Some(self.params.max_values_per_facet.unwrap_or(DEFAULT_FACET_VALUES));
        let mut facets = Vec::new();
        for name in &self.facets {
            facets.push(Form::Long(Facet { attribute: name.clone(), limit, ..Facet::default() }));
        }
        let mut metrics = Vec::new();
        for name in &self.numeric_facets {
            for function in STATS {
                let attribute = Some(name.clone());
                metrics.push(Form::Long(Metric { function: Some(function), attribute, ..Metric::default() }));
            }
        }
        Ok(Query {
            facets: Some(facets),
            metrics: Some(metrics),
            select: Some(self.selected()),
            sort: order.map(sort_keys).transpose()?,
            limit: Some(self.hits_per_page),
            offset: Some(self.offset),
            ..selection
        })
    }

    /// What the page asks for, and the key, of which `objectID` is made.
    fn selected(&self) -> Vec<String> {
        let mut selected = match &self.params.attributes_to_retrieve {
            Some(names) => expand_wildcard(&names.0, &self.schema),
            None => own_attributes(&self.schema),
        };
        selected.retain(|name| name != "objectID");
        selected.extend(self.schema.key.iter().map(ToString::to_string));
        selected
    }

    /// `answer` is that of [`Self::query`].
    pub(super) fn encode(&self, answer: &Answer, started: Instant, budget: &Budget) -> Result<Json> {
        let total = answer.page.total;
        let mut pages = 0;
        if self.hits_per_page > 0 {
            pages = total.min(limits::OFFSET as u64).div_ceil(self.hits_per_page as u64);
        }
        let mut result = json!({
            "index": self.index,
            "query": self.params.query.as_deref().unwrap_or_default(),
            "params": "",
            "hits": null,
            "nbHits": total,
            "page": self.page,
            "hitsPerPage": self.hits_per_page,
            "nbPages": pages,
            "facets": facet_counts(answer, budget)?,
            "facets_stats": self.facet_stats(answer),
            "exhaustiveNbHits": true,
            "exhaustiveFacetsCount": true,
            "generation": answer.generation,
            "processingTimeMS": started.elapsed().as_millis() as u64,
        });
        // The macro would copy them.
        result["hits"] = self.hits(&answer.page, budget)?.into();
        Ok(result)
    }

    fn hits(&self, page: &Table, budget: &Budget) -> Result<Vec<Json>> {
        let highlighter = Highlighter::new(self.params.query.as_deref(), self.params);
        let mut hits = Vec::new();
        for (position, row) in page.rows.iter().enumerate() {
            let mut hit = Map::new();
            let mut highlights = Map::new();
            for (column, value) in page.columns.iter().zip(row) {
                hit.insert(column.name.clone(), json_of(value));
                if value.is_null() {
                    continue;
                }
                let is_searched = self.schema.exact(&column.name).is_some_and(|attribute| attribute.search);
                let highlight = if is_searched { highlighter.searched(value) } else { highlighter.unsearched(value) };
                keep_memory_for(&highlight, budget)?;
                highlights.insert(column.name.clone(), highlight);
            }
            budget.keep(budget.reserve(bytes_of_object(&hit))?);
            hit.insert("objectID".to_owned(), self.object_id(&page.columns, row, position).into());
            hit.insert("_snippetResult".to_owned(), highlights.clone().into());
            hit.insert("_highlightResult".to_owned(), highlights.into());
            hits.push(Json::Object(hit));
        }
        Ok(hits)
    }

    /// The row's key, or in a dataset with none its position among all the hits.
    fn object_id(&self, columns: &[Column], row: &[Value], position_in_page: usize) -> String {
        if self.schema.key.is_empty() {
            return (self.offset + position_in_page).to_string();
        }
        let mut parts = Vec::new();
        for name in &self.schema.key {
            let column = columns.iter().position(|column| column.name == **name).expect("the key is always selected");
            parts.push(Some(text_of(&row[column])));
        }
        Identifier(parts).to_string()
    }

    fn facet_stats(&self, answer: &Answer) -> Map<String, Json> {
        let mut stats = Map::new();
        let Some(metrics) = &answer.metrics else { return stats };
        for (name, values) in self.numeric_facets.iter().zip(metrics.rows[0].chunks(STATS.len())) {
            let has_no_minimum = values[0].is_null();
            if has_no_minimum {
                continue;
            }
            let mut figures = Map::new();
            for (function, value) in STATS.iter().zip(values) {
                figures.insert(function.name().to_owned(), json_of(value));
            }
            stats.insert(name.clone(), Json::Object(figures));
        }
        stats
    }
}

fn facet_counts(answer: &Answer, budget: &Budget) -> Result<Map<String, Json>> {
    let mut facets = Map::new();
    for facet in &answer.facets {
        let mut counts = Map::new();
        for row in &facet.table.rows {
            counts.insert(text_of(&row[0]), json_of(&row[1]));
        }
        let counts = Json::Object(counts);
        keep_memory_for(&counts, budget)?;
        facets.insert(facet.name.clone(), counts);
    }
    Ok(facets)
}

fn own_attributes(schema: &Schema) -> Vec<String> {
    schema.attributes.iter().map(|attribute| attribute.name.to_string()).collect()
}

fn expand_wildcard(names: &[String], schema: &Schema) -> Vec<String> {
    if names.iter().any(|name| name == "*") { own_attributes(schema) } else { names.to_vec() }
}

/// Reads `price:desc,name`.
fn sort_keys(order: &str) -> Result<Vec<Form<Sort>>> {
    let mut keys = Vec::new();
    for (position, key) in order.split(',').enumerate() {
        let sort = match key.rsplit_once(':') {
            Some((attribute, order)) => {
                let order = parse_variant(order).map_err(|error| error.at(format_args!("sort[{position}].order")))?;
                Sort { attribute: attribute.to_owned(), order: Some(order) }
            }
            None => Sort { attribute: key.to_owned(), order: None },
        };
        keys.push(Form::Long(sort));
    }
    Ok(keys)
}
