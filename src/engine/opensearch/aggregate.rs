//! Exact tallies from aggregations.
//!
//! The cluster's `terms` and `cardinality` aggregations estimate, and its sums are doubles. So every group is paged
//! through a composite aggregation, and a sum that a double could round is added up in three parts.

use elsa::FrozenIndexSet;
use serde_json::{Map, Value as Json, json};

use super::answers::{items, unreadable};
use super::derived::{evaluate, is_looked_up, script};
use super::documents::{self, to_cell};
use super::exactness::{EXACT_IN_DOUBLES, inexact};
use super::filter::all_of;
use super::index::Index;
use super::summary::Summary;
use super::tally::{Pass, TallyPlan};
use super::totals::{Keep, Measure, Total, Totals, check_groups};
use crate::model::scan::{Field, Predicate, Scan, Table};
use crate::model::{AttributeType, Budget, Cell, Result};

/// Buckets asked for in one request, well below the 65,535 that a cluster allows by default.
const BUCKETS: usize = 20_000;
/// The bits in each of the three parts of a large number.
const PART_BITS: usize = 21;

/// Keeps the texts of the cluster's answers, so that totals can borrow them.
type Texts = FrozenIndexSet<String>;

/// A pass of one of the scan's tallies.
#[derive(Clone, Copy)]
struct PassPosition {
    tally: usize,
    pass: usize,
}

struct GroupedField<'a> {
    field: &'a Field,
    /// The type of its keys in a bucket; `None` if it is always null, and so in no bucket.
    key_kind: Option<AttributeType>,
}

struct SubAggregation {
    /// The measure that it adds to.
    measure: usize,
    /// `None` if it counts rows.
    column: Option<Summary>,
}

/// One aggregation, and what its buckets add to.
struct Aggregation<'a> {
    target: PassPosition,
    query: Json,
    body: Json,
    /// The pass's fields, and then that of the `looked_up_measure`.
    by: Vec<GroupedField<'a>>,
    /// Number `n` is named `m{n}`.
    sub_aggregations: Vec<SubAggregation>,
    /// A measure of a dimension's attribute. The cluster counts the rows of each surrogate key, and the attribute's
    /// value is added that many times.
    looked_up_measure: Option<usize>,
}

/// Whether a double loses nothing of a sum of `count` of the column's values.
fn fits_a_double(summary: &Summary, count: u64) -> bool {
    let kind = summary.shape.kind;
    kind == AttributeType::Float || (!kind.is_text() && summary.magnitude() * u128::from(count) < EXACT_IN_DOUBLES)
}

/// The metric aggregations that give a column's [`Total`], as [`read_total`] reads them.
fn figures(column: &str, summary: &Summary, keep: Keep) -> Result<Json> {
    let path = documents::path(column, summary.shape.kind);
    let mut figures = if summary.shape.multi && summary.shape.kind.is_text() {
        json!({"count": {"sum": {"field": documents::path_in("count", column)}}})
    } else {
        json!({"count": {"value_count": {"field": path}}})
    };
    match keep {
        Keep::Count => {}
        Keep::Sum if fits_a_double(summary, summary.values) => figures["sum0"] = json!({"sum": {"field": path}}),
        Keep::Sum => {
            if u128::from(summary.values) << PART_BITS >= EXACT_IN_DOUBLES {
                return Err(inexact("add up over four billion large numbers"));
            }
            for part in 0..3 {
                let params = json!({"field": path, "shift": part * PART_BITS});
                let script = script(include_str!("scripts/sum_part.painless"), params);
                figures[format!("sum{part}")] = json!({"sum": {"script": script}});
            }
        }
        Keep::Min | Keep::Max if fits_a_double(summary, 1) => {
            let function = if keep == Keep::Min { "min" } else { "max" };
            figures["extreme"] = json!({function: {"field": path}});
        }
        Keep::Min | Keep::Max => {
            // Ordered by key, this is exact.
            let order = if keep == Keep::Min { "asc" } else { "desc" };
            figures["extreme"] = json!({"terms": {"field": path, "size": 1, "order": {"_key": order}}});
        }
    }
    Ok(figures)
}

fn read_cell<'a>(json: &Json, kind: AttributeType, texts: &'a Texts) -> Result<Cell<'a>> {
    Ok(match to_cell(json, kind)? {
        Cell::Text(text) => Cell::Text(texts.insert(text.to_owned())),
        Cell::Number(number) => Cell::Number(number),
        Cell::Null => Cell::Null,
    })
}

fn read_count(count: &Json) -> Result<u64> {
    Ok(count.as_f64().ok_or_else(|| unreadable("a count"))? as u64)
}

fn read_total<'a>(figures: &Json, column: Option<Summary>, texts: &'a Texts) -> Result<Total<'a>> {
    let mut total = Total::EMPTY;
    let Some(summary) = column else {
        total.count = read_count(&figures["doc_count"])?;
        return Ok(total);
    };
    let kind = summary.shape.kind;
    total.count = read_count(&figures["count"]["value"])?;
    for (part, name) in ["sum0", "sum1", "sum2"].into_iter().enumerate() {
        let Some(sum) = figures.get(name) else { continue };
        let sum = match &sum["value"] {
            // A sum beyond a double's range is written as a string.
            Json::String(text) => text.parse().ok(),
            number => number.as_f64(),
        };
        let sum = sum.ok_or_else(|| unreadable("a sum"))?;
        if kind == AttributeType::Float {
            total.float_sum.add(sum);
        } else {
            total.sum += (sum as i128) << (part * PART_BITS);
        }
    }
    total.extreme = match &figures["extreme"]["value"] {
        Json::Null => read_cell(&figures["extreme"]["buckets"][0]["key"], kind, texts)?,
        value if kind == AttributeType::Float => read_cell(value, kind, texts)?,
        value => Cell::Number(value.as_f64().ok_or_else(|| unreadable("a number"))? as i64),
    };
    Ok(total)
}

/// Every key with one of each field's values. A dimension's attribute may have several, or none.
fn combinations(values_by_field: Vec<Vec<Cell>>) -> Result<Vec<Vec<Cell>>> {
    let key_width = values_by_field.len();
    let mut keys = vec![Vec::new()];
    for mut cells in values_by_field {
        cells.sort_unstable();
        cells.dedup();
        if cells.is_empty() {
            cells.push(Cell::Null);
        }
        check_groups(keys.len() * cells.len() * key_width)?;
        let mut longer_keys = Vec::new();
        for key in &keys {
            for cell in &cells {
                longer_keys.push([&key[..], &[*cell]].concat());
            }
        }
        keys = longer_keys;
    }
    Ok(keys)
}

impl<'a> Aggregation<'a> {
    fn is_paged(&self) -> bool {
        self.body.get("composite").is_some()
    }

    /// How many of its own buckets fit a page, if those of its sub-aggregations count towards `buckets` too.
    fn page_size(&self, buckets: usize) -> usize {
        buckets / (1 + self.sub_aggregations.len())
    }

    fn add_sub_aggregation(&mut self, sub_aggregation: SubAggregation, body: Json) {
        self.body["aggs"][format!("m{}", self.sub_aggregations.len())] = body;
        self.sub_aggregations.push(sub_aggregation);
    }

    fn add_bucket(
        &self,
        bucket: &Json,
        pass: &Pass,
        totals: &mut Totals<'a>,
        texts: &'a Texts,
        budget: &Budget,
    ) -> Result<()> {
        let rows = bucket["doc_count"].as_u64().ok_or_else(|| unreadable("a group's count"))?;
        if rows == 0 {
            return Ok(());
        }
        let mut values_by_field = Vec::new();
        for (position, &GroupedField { field, key_kind }) in self.by.iter().enumerate() {
            let key = match key_kind {
                Some(kind) => read_cell(&bucket["key"][position.to_string()], kind, texts)?,
                None => Cell::Null,
            };
            values_by_field.push(if is_looked_up(field) { evaluate(field, &|_| vec![key]) } else { vec![key] });
        }
        let mut measures_and_totals = Vec::new();
        for (position, sub_aggregation) in self.sub_aggregations.iter().enumerate() {
            let total = read_total(&bucket[format!("m{position}")], sub_aggregation.column, texts)?;
            measures_and_totals.push((sub_aggregation.measure, total));
        }
        if let Some(measure) = self.looked_up_measure {
            let kind = self.by[pass.by.len()].field.kind;
            let mut one_row = Total::EMPTY;
            for cell in values_by_field.pop().unwrap_or_default() {
                one_row.add(cell, kind, pass.measures[measure].keep);
            }
            measures_and_totals.push((measure, one_row.times(rows)));
        }
        for key in combinations(values_by_field)? {
            let group = totals.group(&key);
            // Otherwise the pass's first aggregation counts these rows.
            if self.looked_up_measure.is_none() {
                totals.rows[group] += rows;
            }
            for (measure, total) in &measures_and_totals {
                totals.by_measure[*measure][group].merge(total, pass.measures[*measure].keep);
            }
        }
        totals.check_size(budget)
    }
}

impl Index {
    fn aggregation<'a>(&self, target: PassPosition, query: Json, fields: &[&'a Field]) -> Result<Aggregation<'a>> {
        let mut by = Vec::new();
        let mut sources = Vec::new();
        for (position, &field) in fields.iter().enumerate() {
            let mut key_kind = None;
            if let Some(source) = self.group_source(field)? {
                key_kind = Some(source.key_kind);
                sources.push(json!({position.to_string(): {"terms": source.terms}}));
            }
            by.push(GroupedField { field, key_kind });
        }
        let body = if sources.is_empty() {
            json!({"filter": {"match_all": {}}})
        } else {
            json!({"composite": {"sources": sources}})
        };
        Ok(Aggregation { target, query, body, by, sub_aggregations: Vec::new(), looked_up_measure: None })
    }

    /// One aggregation for the pass, and one more for each measure of a dimension's attribute.
    fn plan_pass<'a>(&self, target: PassPosition, query: Json, pass: &Pass<'a>) -> Result<Vec<Aggregation<'a>>> {
        let mut aggregations = vec![self.aggregation(target, query.clone(), &pass.by)?];
        for (measure, &Measure { field, filter, keep }) in pass.measures.iter().enumerate() {
            let mut conditions = vec![self.filter(filter.unwrap_or(&Predicate::ALWAYS))?];
            let Some(field) = field else {
                let body = json!({"filter": all_of(conditions)});
                aggregations[0].add_sub_aggregation(SubAggregation { measure, column: None }, body);
                continue;
            };
            if is_looked_up(field) {
                conditions.push(query.clone());
                let by = [&pass.by[..], &[field]].concat();
                let mut own = self.aggregation(target, all_of(conditions), &by)?;
                own.looked_up_measure = Some(measure);
                aggregations.push(own);
                continue;
            }
            if matches!(keep, Keep::Min | Keep::Max) {
                self.expect_comparable(field)?;
            }
            for (root, summary) in self.stored_roots(field) {
                let body = json!({"filter": all_of(conditions.clone()), "aggs": figures(&root.id, summary, keep)?});
                aggregations[0].add_sub_aggregation(SubAggregation { measure, column: Some(*summary) }, body);
                // A translation's fallback counts only where the columns before it are null.
                conditions.push(self.filter(&Predicate::missing(root.clone()))?);
            }
        }
        Ok(aggregations)
    }

    fn plan_tallies<'a>(&self, plans: &[TallyPlan<'a>], scan_query: &Json) -> Result<Vec<Aggregation<'a>>> {
        let mut aggregations = Vec::new();
        for (tally, plan) in plans.iter().enumerate() {
            let tally_query = match &plan.tally.predicate {
                Some(predicate) => self.filter(predicate)?,
                None => scan_query.clone(),
            };
            for (position, pass) in plan.passes.iter().enumerate() {
                let mut conditions = vec![tally_query.clone()];
                if let Some(filter) = pass.filter {
                    conditions.push(self.filter(filter)?);
                }
                let target = PassPosition { tally, pass: position };
                aggregations.extend(self.plan_pass(target, all_of(conditions), pass)?);
            }
        }
        Ok(aggregations)
    }

    /// Sends `request`, with the first page of each aggregation that shares its query. Gives its answer too.
    pub(super) fn search_and_tally(&self, mut request: Json, scan: &Scan) -> Result<(Json, Vec<Table>)> {
        let plans: Vec<_> = scan.tallies.iter().map(TallyPlan::new).collect();
        let mut aggregations = self.plan_tallies(&plans, &request["query"])?;
        let count = aggregations.len();
        let mut shared = Map::new();
        for (position, aggregation) in aggregations.iter_mut().enumerate() {
            if aggregation.is_paged() {
                aggregation.body["composite"]["size"] = aggregation.page_size(BUCKETS / count).max(1).into();
            }
            if aggregation.query == request["query"] {
                shared.insert(position.to_string(), aggregation.body.clone());
            }
        }
        request["aggs"] = shared.into();
        let mut answer = self.search(&request, &scan.budget)?;

        let texts = Texts::new();
        let mut totals: Vec<Vec<Totals>> = plans.iter().map(TallyPlan::empty_totals).collect();
        for (position, mut aggregation) in aggregations.into_iter().enumerate() {
            let target = aggregation.target;
            let pass = &plans[target.tally].passes[target.pass];
            let totals = &mut totals[target.tally][target.pass];
            let mut page = answer["aggregations"][position.to_string()].take();
            if page.is_null() {
                page = self.page_of(&aggregation, scan)?;
            }
            if !aggregation.is_paged() {
                aggregation.add_bucket(&page, pass, totals, &texts, &scan.budget)?;
                continue;
            }
            loop {
                let buckets = items(page.get("buckets").ok_or_else(|| unreadable("its buckets"))?);
                for bucket in buckets {
                    aggregation.add_bucket(bucket, pass, totals, &texts, &scan.budget)?;
                }
                let is_last_page = aggregation.body["composite"]["size"] != buckets.len();
                if is_last_page {
                    break;
                }
                aggregation.body["composite"]["after"] = page["after_key"].take();
                aggregation.body["composite"]["size"] = aggregation.page_size(BUCKETS).into();
                page = self.page_of(&aggregation, scan)?;
            }
        }
        let tables =
            plans.iter().zip(totals).map(|(plan, totals)| plan.finish(totals, &scan.budget)).collect::<Result<_>>()?;
        Ok((answer, tables))
    }

    /// Asks for an aggregation's next page in a request of its own.
    fn page_of(&self, aggregation: &Aggregation, scan: &Scan) -> Result<Json> {
        let request = json!({"query": aggregation.query, "size": 0, "aggs": {"only": aggregation.body}});
        Ok(self.search(&request, &scan.budget)?["aggregations"]["only"].take())
    }
}
