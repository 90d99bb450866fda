//! Exact tallies from aggregations.
//!
//! The cluster's `terms` and `cardinality` aggregations estimate, and its sums are doubles. So every group is paged
//! through a composite aggregation, and a sum that a double could round is added up in three parts.

use elsa::FrozenIndexSet;
use serde_json::{Map, Value as Json, json};

use super::answers::{items, unreadable};
use super::derived::{evaluate, is_looked_up, roots, script};
use super::documents::{self, to_cell};
use super::exactness::{EXACT_IN_DOUBLES, inexact};
use super::filter::all_of;
use super::index::Index;
use super::summary::Summary;
use crate::engine::tally::{Pass, TallyPlan};
use crate::engine::totals::{Keep, Measure, Total, Totals, check_groups};
use crate::model::scan::{Field, Predicate, Scan, Table};
use crate::model::{AttributeType, Cell, Result};

/// Buckets asked for in one request, well below the 65,535 that a cluster allows by default.
const BUCKETS: usize = 20_000;
const PART_BITS: usize = 21;

/// One aggregation, and what its buckets add to.
struct Grouping<'a> {
    /// The tally, and the pass within it.
    target: (usize, usize),
    query: Json,
    aggregation: Json,
    /// The pass's fields and then the weighed one, with the type of each one's keys unless it is always null.
    sources: Vec<(&'a Field, Option<AttributeType>)>,
    /// For each sub-aggregation: the measure that it adds to, and its column unless it counts rows.
    readings: Vec<(usize, Option<Summary>)>,
    /// A measure of a dimension's attribute, which weighs each surrogate key by its rows.
    weighed: Option<usize>,
}

fn is_small(summary: &Summary, times: u64) -> bool {
    summary.shape.kind == AttributeType::Float
        || (!summary.shape.kind.is_text() && summary.magnitude() * u128::from(times) < EXACT_IN_DOUBLES)
}

fn figures(column: &str, summary: &Summary, keep: Keep) -> Result<Json> {
    let path = documents::path(column, summary.shape.kind);
    let mut figures = match summary.shape {
        shape if shape.multi && shape.kind.is_text() => {
            json!({"count": {"sum": {"field": documents::path_in("count", column)}}})
        }
        _ => json!({"count": {"value_count": {"field": path}}}),
    };
    let (function, order) = if keep == Keep::Min { ("min", "asc") } else { ("max", "desc") };
    match keep {
        Keep::Count => {}
        Keep::Sum if is_small(summary, summary.values) => figures["sum0"] = json!({"sum": {"field": path}}),
        Keep::Sum if u128::from(summary.values) << PART_BITS >= EXACT_IN_DOUBLES => {
            return Err(inexact("add up over four billion large numbers"));
        }
        Keep::Sum => (0..3).for_each(|part| {
            let params = json!({"field": path, "shift": part * PART_BITS});
            figures[format!("sum{part}")] =
                json!({"sum": {"script": script(include_str!("scripts/sum_part.painless"), params)}});
        }),
        _ if is_small(summary, 1) => figures["extreme"] = json!({function: {"field": path}}),
        // Ordered by key, this is exact.
        _ => figures["extreme"] = json!({"terms": {"field": path, "size": 1, "order": {"_key": order}}}),
    }
    Ok(figures)
}

fn keep_text<'a>(cell: Cell, texts: &'a FrozenIndexSet<String>) -> Cell<'a> {
    match cell {
        Cell::Text(text) => Cell::Text(texts.insert(text.to_owned())),
        Cell::Number(number) => Cell::Number(number),
        Cell::Null => Cell::Null,
    }
}

fn read_total<'a>(figures: &Json, summary: Option<Summary>, texts: &'a FrozenIndexSet<String>) -> Result<Total<'a>> {
    let mut total = Total::EMPTY;
    let count = if summary.is_some() { &figures["count"]["value"] } else { &figures["doc_count"] };
    total.count = count.as_f64().ok_or_else(|| unreadable("a count"))? as u64;
    let Some(kind) = summary.map(|summary| summary.shape.kind) else { return Ok(total) };
    for (part, sum) in
        ["sum0", "sum1", "sum2"].iter().enumerate().filter_map(|(part, name)| Some((part, figures.get(name)?)))
    {
        // A sum beyond a double's range is written as a string.
        let sum =
            sum["value"].as_f64().or_else(|| sum["value"].as_str()?.parse().ok()).ok_or_else(|| unreadable("a sum"))?;
        if kind == AttributeType::Float {
            total.add_float(sum)
        } else {
            total.sum += (sum as i128) << (part * PART_BITS)
        }
    }
    total.extreme = match &figures["extreme"]["value"] {
        Json::Null => keep_text(to_cell(&figures["extreme"]["buckets"][0]["key"], kind)?, texts),
        value if kind == AttributeType::Float => keep_text(to_cell(value, kind)?, texts),
        value => Cell::Number(value.as_f64().ok_or_else(|| unreadable("a number"))? as i64),
    };
    Ok(total)
}

impl<'a> Grouping<'a> {
    fn is_paged(&self) -> bool {
        self.aggregation.get("composite").is_some()
    }

    fn add(
        &self,
        bucket: &Json,
        pass: &Pass,
        totals: &mut Totals<'a>,
        texts: &'a FrozenIndexSet<String>,
    ) -> Result<()> {
        let rows = bucket["doc_count"].as_u64().ok_or_else(|| unreadable("a group's count"))?;
        if rows == 0 {
            return Ok(());
        }
        let mut values = Vec::new();
        for (at, (field, kind)) in self.sources.iter().enumerate() {
            let key = kind.map_or(Ok(Cell::Null), |kind| to_cell(&bucket["key"][at.to_string()], kind))?;
            let key = keep_text(key, texts);
            values.push(if is_looked_up(field) { evaluate(field, &|_| vec![key]) } else { vec![key] });
        }
        let mut added = Vec::new();
        for (at, (measure, summary)) in self.readings.iter().enumerate() {
            added.push((*measure, read_total(&bucket[format!("m{at}")], *summary, texts)?));
        }
        if let Some(measure) = self.weighed {
            let (mut total, kind) = (Total::EMPTY, self.sources[pass.by.len()].0.kind);
            values.pop().into_iter().flatten().for_each(|cell| total.add(cell, kind, pass.measures[measure].keep));
            added.push((measure, total.times(rows)));
        }
        // A dimension's attribute with several values puts the rows into a group for each.
        let mut keys = vec![Vec::new()];
        for mut cells in values {
            cells.sort_unstable();
            cells.dedup();
            cells.extend(cells.is_empty().then_some(Cell::Null));
            check_groups(keys.len() * cells.len() * pass.by.len())?;
            keys = keys.iter().flat_map(|key| cells.iter().map(move |cell| [&key[..], &[*cell]].concat())).collect();
        }
        for key in keys {
            let group = totals.group(&key);
            totals.rows[group] += if self.weighed.is_none() { rows } else { 0 };
            added.iter().for_each(|(at, total)| totals.by_measure[*at][group].merge(total, pass.measures[*at].keep));
        }
        totals.check_size()
    }
}

impl Index {
    fn grouping<'a>(&self, target: (usize, usize), query: Json, by: Vec<&'a Field>) -> Result<Grouping<'a>> {
        let (mut sources, mut terms) = (Vec::new(), Vec::new());
        for (at, field) in by.into_iter().enumerate() {
            let source = self.group_source(field)?;
            sources.push((field, source.as_ref().map(|(_, kind)| *kind)));
            terms.extend(source.map(|(source, _)| json!({at.to_string(): {"terms": source}})));
        }
        let aggregation = if terms.is_empty() {
            json!({"filter": {"match_all": {}}})
        } else {
            json!({"composite": {"sources": terms}})
        };
        Ok(Grouping { target, query, aggregation, sources, readings: Vec::new(), weighed: None })
    }

    fn plan_pass<'a>(&self, target: (usize, usize), query: Json, pass: &Pass<'a>) -> Result<Vec<Grouping<'a>>> {
        let mut all = vec![self.grouping(target, query.clone(), pass.by.clone())?];
        for (at, Measure { field, filter, keep }) in pass.measures.iter().enumerate() {
            let mut conditions = vec![self.filter(filter.unwrap_or(&Predicate::ALWAYS))?];
            if let Some(field) = field.filter(|field| is_looked_up(field)) {
                conditions.push(query.clone());
                let weighing = self.grouping(target, all_of(conditions), [&pass.by[..], &[field]].concat())?;
                all.push(Grouping { weighed: Some(at), ..weighing });
                continue;
            }
            let Grouping { aggregation, readings, .. } = &mut all[0];
            let mut read = |summary, reading: Json| {
                aggregation["aggs"][format!("m{}", readings.len())] = reading;
                readings.push((at, summary));
            };
            let Some(field) = field else {
                read(None, json!({"filter": all_of(conditions)}));
                continue;
            };
            if matches!(keep, Keep::Min | Keep::Max) {
                self.compared(field)?;
            }
            // A translation's fallback counts only where the columns before it are null.
            for (root, summary) in roots(field).into_iter().filter_map(|root| Some((root, self.column(&root.id)?))) {
                read(
                    Some(*summary),
                    json!({"filter": all_of(conditions.clone()), "aggs": figures(&root.id, summary, *keep)?}),
                );
                conditions.push(self.filter(&Predicate::missing(root.clone()))?);
            }
        }
        Ok(all)
    }

    /// Sends `request`, with the first page of each aggregation that shares its query. Gives its answer too.
    pub(super) fn search_and_tally(&self, mut request: Json, scan: &Scan) -> Result<(Json, Vec<Table>)> {
        let planned: Vec<_> = scan.tallies.iter().map(TallyPlan::new).collect();
        let mut groupings = Vec::new();
        for (tally, planned) in planned.iter().enumerate() {
            let query =
                planned.tally.predicate.as_ref().map_or(Ok(request["query"].clone()), |own| self.filter(own))?;
            for (at, pass) in planned.passes.iter().enumerate() {
                let narrowed = pass.filter.map(|filter| self.filter(filter)).transpose()?;
                groupings.extend(self.plan_pass(
                    (tally, at),
                    all_of([query.clone()].into_iter().chain(narrowed).collect()),
                    pass,
                )?);
            }
        }
        let (count, mut shared) = (groupings.len(), Map::new());
        for (at, grouping) in groupings.iter_mut().enumerate() {
            if grouping.is_paged() {
                grouping.aggregation["composite"]["size"] =
                    (BUCKETS / count / (1 + grouping.readings.len())).max(1).into();
            }
            shared.extend((grouping.query == request["query"]).then(|| (at.to_string(), grouping.aggregation.clone())));
        }
        request["aggs"] = shared.into();
        let mut answer = self.search(&request, scan.deadline)?;

        let texts = FrozenIndexSet::new();
        let mut totals: Vec<Vec<Totals>> = planned.iter().map(TallyPlan::empty_totals).collect();
        for (at, mut grouping) in groupings.into_iter().enumerate() {
            let (tally, pass) = grouping.target;
            let (totals, pass) = (&mut totals[tally][pass], &planned[tally].passes[pass]);
            let mut page = answer["aggregations"][at.to_string()].take();
            loop {
                if page.is_null() {
                    let request = json!({"query": grouping.query, "size": 0, "aggs": {"only": grouping.aggregation}});
                    page = self.search(&request, scan.deadline)?["aggregations"]["only"].take();
                }
                if !grouping.is_paged() {
                    grouping.add(&page, pass, totals, &texts)?;
                    break;
                }
                let buckets = items(page.get("buckets").ok_or_else(|| unreadable("its buckets"))?);
                buckets.iter().try_for_each(|bucket| grouping.add(bucket, pass, totals, &texts))?;
                let composite = &mut grouping.aggregation["composite"];
                if composite["size"] != buckets.len() {
                    break;
                }
                (composite["after"], composite["size"]) =
                    (page["after_key"].take(), (BUCKETS / (1 + grouping.readings.len())).into());
                page = Json::Null;
            }
        }
        Ok((answer, planned.iter().zip(totals).map(|(planned, totals)| planned.finish(totals)).collect()))
    }
}
