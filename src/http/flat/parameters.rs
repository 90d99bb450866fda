//! Reads a query string as a query.

use std::collections::BTreeMap;

use serde::de::DeserializeOwned;
use serde_json::{Value as Json, json};
use utoipa::IntoParams;

use crate::live::Prepared;
use crate::model::filter::OPERATORS;
use crate::model::query::{Filter, Group, Query};
use crate::model::{AttributeType, Form, Result, Time, parse_json, parse_variant};

/// Which of the two routes was asked.
#[derive(Clone, Copy)]
pub(super) enum Route {
    Rows,
    Groups,
}

/// A parameter that filters, such as `month.gte=3`.
pub(super) struct FilterParameter {
    /// An attribute, perhaps with an operator after a dot.
    name: String,
    value: String,
}

/// Any other parameter filters on the attribute of its name: `origin=JFK`, repeated for any of several values,
/// or with an operator, as in `month.gte=3`. Write `where.limit=5` for an attribute named like a parameter.
#[derive(Default, IntoParams)]
#[into_params(parameter_in = Query)]
pub(super) struct Flat {
    /// json (the default) or csv.
    pub format: Option<String>,
    search: Option<String>,
    /// A filter as JSON.
    filter: Option<String>,
    /// For rows: attributes, separated by commas.
    select: Option<String>,
    /// For groups: what to group by, separated by commas.
    by: Option<String>,
    /// For groups, separated by commas or as a JSON list; `count` by default.
    metrics: Option<String>,
    sort: Option<String>,
    /// Absent: all.
    limit: Option<String>,
    offset: Option<String>,
    /// The attribute that `from` and `to` apply to.
    time: Option<String>,
    /// ISO 8601, a relative time such as `now-7d`, or milliseconds since 1970. Inclusive.
    from: Option<String>,
    to: Option<String>,
    /// `iso` (the default) or `epoch`: how times are answered.
    pub times: Option<String>,
    timezone: Option<String>,
    language: Option<String>,
    deleted: Option<String>,
    versions: Option<String>,
    numbers: Option<String>,
    /// The attributes that the search reads, separated by commas.
    #[param(rename = "$search_in")]
    search_in: Option<String>,
    /// Attributes for this request alone, as a JSON object of expressions.
    #[param(rename = "$computed")]
    computed: Option<String>,
    /// For groups: `true` adds a last row for the groups that `limit` cuts.
    #[param(rename = "$others")]
    others: Option<String>,
    /// The clock for relative times.
    #[param(rename = "$now")]
    now: Option<String>,
    #[param(rename = "$collation")]
    collation: Option<String>,
    #[param(rename = "$fiscal_year_start")]
    fiscal_year_start: Option<String>,
    /// `true` starts CSV with a byte-order mark, for spreadsheets.
    #[param(rename = "$bom")]
    pub bom: Option<String>,
}

impl Flat {
    /// Gives the parameters that are filters too. An empty value, as an unset dashboard variable gives, is ignored.
    pub(super) fn parse(query_string: &str) -> (Self, Vec<FilterParameter>) {
        let mut flat = Self::default();
        let mut filters = Vec::new();
        for (name, value) in form_urlencoded::parse(query_string.as_bytes()) {
            if value.is_empty() {
                continue;
            }
            let slot = match &*name {
                "format" => &mut flat.format,
                "search" => &mut flat.search,
                "filter" => &mut flat.filter,
                "select" => &mut flat.select,
                "by" => &mut flat.by,
                "metrics" => &mut flat.metrics,
                "sort" => &mut flat.sort,
                "limit" => &mut flat.limit,
                "offset" => &mut flat.offset,
                "time" => &mut flat.time,
                "from" => &mut flat.from,
                "to" => &mut flat.to,
                "times" => &mut flat.times,
                "timezone" => &mut flat.timezone,
                "language" => &mut flat.language,
                "deleted" => &mut flat.deleted,
                "versions" => &mut flat.versions,
                "numbers" => &mut flat.numbers,
                "$search_in" => &mut flat.search_in,
                "$computed" => &mut flat.computed,
                "$others" => &mut flat.others,
                "$now" => &mut flat.now,
                "$fiscal_year_start" => &mut flat.fiscal_year_start,
                "$bom" => &mut flat.bom,
                "$collation" => &mut flat.collation,
                other => {
                    let name = other.strip_prefix("where.").unwrap_or(other).to_owned();
                    filters.push(FilterParameter { name, value: value.into_owned() });
                    continue;
                }
            };
            let is_list = ["select", "by", "metrics", "sort"].contains(&&*name);
            match slot {
                Some(earlier) if is_list => *earlier = format!("{earlier},{value}"),
                _ => *slot = Some(value.into_owned()),
            }
        }
        (flat, filters)
    }

    /// A query that has only the computed attributes.
    pub(super) fn naming_query(&self) -> Result<Query> {
        let computed = self.computed.as_deref().map(|json| parse_json(json.as_bytes())).transpose();
        Ok(Query { computed: computed.map_err(|error| error.at("$computed"))?, ..Query::default() })
    }

    /// `from` and `to`, as the parameters that they abbreviate.
    fn time_bounds(&self) -> Result<Vec<FilterParameter>> {
        let mut bounds = Vec::new();
        for (operator, bound) in [("gte", &self.from), ("lte", &self.to)] {
            let Some(bound) = bound else { continue };
            let Some(attribute) = &self.time else {
                bail!(InvalidQuery, "`from` and `to` need `time`: the attribute that they apply to");
            };
            bounds.push(FilterParameter { name: format!("{attribute}.{operator}"), value: bound.clone() });
        }
        Ok(bounds)
    }

    /// `dataset` tells the attributes' types.
    pub(super) fn filter(&self, mut parameters: Vec<FilterParameter>, dataset: &Prepared) -> Result<Filter> {
        parameters.extend(self.time_bounds()?);
        let mut all: Vec<Json> = vec![parse_json(self.filter.as_deref().unwrap_or_default().as_bytes())?];
        // The values of a repeated parameter are alternatives.
        let mut equal = Filter::new();
        for FilterParameter { name, value } in &parameters {
            let (attribute, operator) = match name.rsplit_once('.') {
                Some((attribute, operator)) if OPERATORS.contains(&operator) && dataset.kind_of(name).is_err() => {
                    (attribute, operator)
                }
                _ => (name.as_str(), "eq"),
            };
            let kind = dataset.kind_of(attribute)?;
            match operator {
                "eq" => {
                    if let Json::Array(values) = equal.entry(attribute).or_insert(json!([])) {
                        values.push(filter_value(value, kind));
                    }
                }
                "in" | "not_in" => {
                    let values: Vec<Json> = value.split(',').map(|value| filter_value(value, kind)).collect();
                    all.push(json!({attribute: {operator: values}}));
                }
                _ => all.push(json!({attribute: {operator: filter_value(value, kind)}})),
            }
        }
        all.push(Json::Object(equal));
        Ok(Filter::from_iter([("$and".to_owned(), Json::Array(all))]))
    }

    pub(super) fn query(&self, filter: Filter, route: Route) -> Result<Query> {
        let limit = whole_number("limit", self.limit.as_deref())?;
        let offset = whole_number("offset", self.offset.as_deref())?;
        let sort = self.sort.as_deref().map(short_forms);
        let rows_or_group = match route {
            Route::Rows if self.by.is_none() && self.metrics.is_none() => {
                Query { select: self.select.as_deref().map(split_list), sort, limit, offset, ..Query::default() }
            }
            Route::Groups if self.select.is_none() => {
                let by = self.by.as_deref().map(short_forms).unwrap_or_default();
                let metrics = match self.metrics.as_deref() {
                    Some(list) if list.starts_with('[') => {
                        parse_json::<Group>(format!(r#"{{"metrics":{list}}}"#).as_bytes())?.metrics
                    }
                    list => list.map(short_forms),
                };
                let others = flag("$others", self.others.as_deref())?;
                let group = Group { by, metrics, having: None, sort, limit, offset, others };
                Query { groups: Some(BTreeMap::from([("groups".to_owned(), group)])), ..Query::default() }
            }
            _ => bail!(InvalidQuery, "`select` is for …/rows, and `by` and `metrics` are for …/groups"),
        };
        Ok(Query {
            filter: Some(filter),
            search: self.search.clone(),
            search_in: self.search_in.as_deref().map(split_list),
            computed: self.naming_query()?.computed,
            now: self.now.clone(),
            fiscal_year_start: whole_number("$fiscal_year_start", self.fiscal_year_start.as_deref())?,
            collation: self.collation.clone(),
            timezone: self.timezone.clone(),
            language: self.language.clone(),
            deleted: variant("deleted", self.deleted.as_deref())?,
            versions: self.versions.clone(),
            numbers: variant("numbers", self.numbers.as_deref())?,
            ..rows_or_group
        })
    }
}

/// For a date or a timestamp, a whole number is milliseconds since 1970.
fn filter_value(text: &str, kind: AttributeType) -> Json {
    match text.parse::<i64>() {
        Ok(millis) if kind.is_time() => {
            Time(millis.saturating_mul(1_000)).clamp(Time::MIN, Time::MAX).to_string().into()
        }
        _ => text.into(),
    }
}

pub(super) fn flag(parameter: &str, text: Option<&str>) -> Result<bool> {
    match text {
        None | Some("false") => Ok(false),
        Some("true") => Ok(true),
        Some(other) => bail!(InvalidQuery, "`{parameter}` is true or false, not `{other}`"),
    }
}

fn whole_number<T: std::str::FromStr>(parameter: &str, text: Option<&str>) -> Result<Option<T>> {
    let Some(text) = text else { return Ok(None) };
    match text.parse() {
        Ok(number) => Ok(Some(number)),
        Err(_) => bail!(InvalidQuery, "`{parameter}` must be a whole number, not `{text}`"),
    }
}

fn variant<T: DeserializeOwned>(parameter: &str, text: Option<&str>) -> Result<Option<T>> {
    let Some(text) = text else { return Ok(None) };
    parse_variant(text).map(Some).map_err(|error| error.at(parameter))
}

fn short_forms<T>(list: &str) -> Vec<Form<T>> {
    split_list(list).into_iter().map(Form::Short).collect()
}

/// Splits at the commas that are outside brackets.
fn split_list(list: &str) -> Vec<String> {
    let mut items = Vec::new();
    let mut start = 0;
    let mut depth = 0;
    // A name may have an apostrophe of its own.
    let has_strings = list.matches('\'').count().is_multiple_of(2);
    let mut is_in_string = false;
    for (position, character) in list.char_indices() {
        match character {
            '\'' if has_strings && depth > 0 => is_in_string = !is_in_string,
            _ if is_in_string => {}
            '(' => depth += 1,
            ')' => depth -= 1,
            ',' if depth == 0 => {
                items.push(list[start..position].trim().to_owned());
                start = position + 1;
            }
            _ => {}
        }
    }
    items.push(list[start..].trim().to_owned());
    items
}
