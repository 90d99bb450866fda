//! One tile of a dashboard.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::link::Link;
use crate::model::query::{By, Filter, Group, Metric, Query, Show, Sort};
use crate::model::{DatasetKey, Form};

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub(crate) enum TileType {
    Figure,
    Chart,
    Facet,
    Table,
    Pivot,
}

#[derive(Clone, Copy, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub(crate) enum ChartType {
    Bar,
    Line,
    Area,
}

/// A figure's earlier period.
#[derive(Clone, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Compare {
    /// The attribute that is moved back.
    pub time: String,
    /// By how much, such as `1y`.
    pub period: String,
}

#[derive(Clone, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Tile {
    #[serde(rename = "type")]
    pub kind: TileType,
    pub title: Option<String>,
    /// Absent: the dashboard's.
    pub dataset: Option<DatasetKey>,
    /// Absent: it is on every tab.
    pub tab: Option<String>,
    #[schema(value_type = Option<Object>)]
    pub filter: Option<Filter>,
    /// Attributes whose refinements do not apply to it.
    pub ignore: Option<Vec<String>>,
    /// Columns of a grid of twelve.
    pub width: Option<u8>,

    /// Of a figure or a chart; absent: `count`.
    pub metric: Option<Form<Metric>>,
    pub compare: Option<Compare>,
    pub warn_above: Option<f64>,
    pub warn_below: Option<f64>,

    pub by: Option<Form<By>>,
    pub chart: Option<ChartType>,
    /// Of a chart or a pivot.
    pub metrics: Option<Vec<Form<Metric>>>,
    /// Divides each of a chart's points.
    pub series: Option<Form<By>>,
    pub stack: Option<bool>,
    /// Adds a point for the groups that `limit` cuts.
    pub others: Option<bool>,
    /// The groupings that a click leads down through.
    pub drill: Option<Vec<Form<By>>>,

    /// A pivot's groupings, outermost first.
    pub rows: Option<Vec<Form<By>>>,
    pub columns: Option<Vec<Form<By>>>,

    /// Of a facet.
    pub attribute: Option<String>,
    /// A table's columns.
    pub select: Option<Vec<String>>,
    /// Where a table's rows lead, with `{attribute}` for each value.
    #[schema(value_type = Option<String>)]
    pub link: Option<Link>,
    pub sort: Option<Vec<Form<Sort>>>,
    pub limit: Option<usize>,
}

impl Tile {
    /// Queries that together name all that the tile does in its own dataset.
    pub(crate) fn queries(&self) -> Vec<Query> {
        match self.kind {
            TileType::Figure => self.figure_queries(),
            TileType::Chart => self.chart_queries(),
            TileType::Pivot => {
                let mut levels = self.rows.clone().unwrap_or_default();
                levels.extend(self.columns.clone().unwrap_or_default());
                vec![self.grouped_query(levels, None)]
            }
            TileType::Facet => {
                let facets = self.attribute.clone().map(|name| vec![Form::Short(name)]);
                vec![Query { facets, ..self.filtered_query() }]
            }
            TileType::Table => self.table_queries(),
        }
    }

    fn figure_queries(&self) -> Vec<Query> {
        let mut queries = vec![Query { metrics: self.listed_metrics(), ..self.filtered_query() }];
        if let Some(compare) = &self.compare {
            queries.push(self.comparing_query(compare));
        }
        queries
    }

    /// One for each level that a click leads down through. `sort` is for the first alone.
    fn chart_queries(&self) -> Vec<Query> {
        let mut levels = self.drill.clone().unwrap_or_default();
        if let Some(by) = &self.by {
            levels.insert(0, by.clone());
        }
        let mut queries = Vec::new();
        for level in levels {
            let mut by = vec![level];
            if let Some(series) = &self.series {
                by.push(series.clone());
            }
            let sort = if queries.is_empty() { self.sort.clone() } else { None };
            queries.push(self.grouped_query(by, sort));
        }
        queries
    }

    fn table_queries(&self) -> Vec<Query> {
        let mut queries = vec![Query { select: self.select.clone(), sort: self.sort.clone(), ..self.filtered_query() }];
        if let Some(link) = &self.link
            && !link.attributes.is_empty()
        {
            queries.push(Query { select: Some(link.attributes.clone()), ..Query::default() });
        }
        queries
    }

    /// `metrics`, or else `metric` as a list of one.
    fn listed_metrics(&self) -> Option<Vec<Form<Metric>>> {
        match (&self.metrics, &self.metric) {
            (Some(metrics), _) => Some(metrics.clone()),
            (None, Some(metric)) => Some(vec![metric.clone()]),
            (None, None) => None,
        }
    }

    fn filtered_query(&self) -> Query {
        Query { filter: self.filter.clone(), ..Query::default() }
    }

    fn grouped_query(&self, by: Vec<Form<By>>, sort: Option<Vec<Form<Sort>>>) -> Query {
        let group = Group { by, metrics: self.listed_metrics(), sort, ..Group::default() };
        Query { groups: Some(BTreeMap::from([("tile".to_owned(), group)])), ..self.filtered_query() }
    }

    /// The reader may be the one who chooses the period, so here it is today.
    fn comparing_query(&self, compare: &Compare) -> Query {
        let previous = Metric {
            of: Some(Box::new(self.metric.clone().unwrap_or(Form::Short("count".to_owned())))),
            show: Some(Show::Previous),
            time: Some(compare.time.clone()),
            period: Some(compare.period.clone()),
            ..Metric::default()
        };
        let today = Filter::from_iter([(compare.time.clone(), "today".into())]);
        Query { filter: Some(today), metrics: Some(vec![Form::Long(previous)]), ..Query::default() }
    }
}
