//! A query as clients write it.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value as Json};
use utoipa::ToSchema;

use super::{Computed, Form, GenerationName, Period, Scalar};

pub(crate) type Filter = Map<String, Json>;

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, ToSchema)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Query {
    /// Names the dataset in a batch of queries.
    pub dataset: Option<String>,
    pub search: Option<String>,
    /// The attributes that the search reads, if not all that are searched.
    pub search_in: Option<Vec<String>>,
    /// Attributes for this query alone, each an expression in SQL.
    pub computed: Option<BTreeMap<String, Form<Computed>>>,
    #[schema(value_type = Option<Object>)]
    pub filter: Option<Filter>,
    pub facets: Option<Vec<Form<Facet>>>,
    pub metrics: Option<Vec<Form<Metric>>>,
    pub groups: Option<BTreeMap<String, Group>>,
    pub select: Option<Vec<String>>,
    pub sort: Option<Vec<Form<Sort>>>,
    pub limit: Option<usize>,
    pub offset: Option<usize>,
    pub cursor: Option<String>,
    pub generation: Option<GenerationName>,
    pub deleted: Option<Deleted>,
    /// `current`, `all`, or a time.
    pub versions: Option<String>,
    pub language: Option<String>,
    pub timezone: Option<String>,
    /// The month in which fiscal years start, from 1 to 12.
    pub fiscal_year_start: Option<u8>,
    /// The clock for relative times and `current_date`.
    pub now: Option<String>,
    /// Sorts strings as this language does.
    pub collation: Option<String>,
    pub numbers: Option<Numbers>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Deleted {
    Exclude,
    Include,
    Only,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Numbers {
    Number,
    String,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Facet {
    pub attribute: String,
    pub limit: Option<usize>,
    pub offset: Option<usize>,
    /// Only values that start with exactly this.
    pub prefix: Option<String>,
    /// Only values that hold these words, as a search finds them.
    pub search: Option<String>,
    /// Ignore the filter's own entry for this attribute.
    #[serde(default)]
    pub disjunctive: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Function {
    Count,
    Sum,
    Avg,
    Min,
    Max,
    Distinct,
    Median,
}

impl Function {
    pub(crate) fn is_count(self) -> bool {
        matches!(self, Self::Count | Self::Distinct)
    }

    pub(crate) const ALL: [Self; 7] =
        [Self::Count, Self::Sum, Self::Avg, Self::Min, Self::Max, Self::Distinct, Self::Median];

    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Count => "count",
            Self::Sum => "sum",
            Self::Avg => "avg",
            Self::Min => "min",
            Self::Max => "max",
            Self::Distinct => "distinct",
            Self::Median => "median",
        }
    }
}

/// A metric beside its whole, its earlier groups or an earlier period.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Show {
    Share,
    Running,
    Previous,
    Change,
    Growth,
}

impl Show {
    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Share => "share",
            Self::Running => "running",
            Self::Previous => "previous",
            Self::Change => "change",
            Self::Growth => "growth",
        }
    }
}

/// It has one of `fn`, `expr` and `of`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Metric {
    #[serde(rename = "fn")]
    pub function: Option<Function>,
    pub attribute: Option<String>,
    /// A measure, or an expression over metrics.
    pub expr: Option<String>,
    /// The metric that `show` is about.
    #[schema(value_type = Option<Value>)]
    pub of: Option<Box<Form<Metric>>>,
    pub show: Option<Show>,
    /// For a comparison: the attribute that is moved back.
    pub time: Option<String>,
    /// For a comparison: by how much, such as `1y`.
    pub period: Option<String>,
    #[serde(rename = "as")]
    pub name: Option<String>,
    #[schema(value_type = Option<Object>)]
    pub filter: Option<Filter>,
    /// Count a value once for each combination of these attributes.
    pub per: Option<Vec<String>>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, ToSchema)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Group {
    pub by: Vec<Form<By>>,
    pub metrics: Option<Vec<Form<Metric>>>,
    #[schema(value_type = Option<Object>)]
    pub having: Option<Filter>,
    pub sort: Option<Vec<Form<Sort>>>,
    pub limit: Option<usize>,
    pub offset: Option<usize>,
    /// Also give the metrics over the rows of the groups that `limit` cuts.
    pub others: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Grouping {
    Year,
    Quarter,
    Month,
    Week,
    Day,
    Hour,
    Bucket,
    FiscalYear,
    FiscalQuarter,
}

impl Grouping {
    pub(crate) const ALL: [Self; 9] = [
        Self::Year,
        Self::Quarter,
        Self::Month,
        Self::Week,
        Self::Day,
        Self::Hour,
        Self::Bucket,
        Self::FiscalYear,
        Self::FiscalQuarter,
    ];

    /// `None` for those that are not whole days. `fiscal_year_start` is a month, from 1 to 12.
    pub(crate) fn period(self, fiscal_year_start: u8) -> Option<Period> {
        match self {
            Self::Year => Some(Period::YEAR),
            Self::Quarter => Some(Period::QUARTER),
            Self::Month => Some(Period::MONTH),
            Self::Week => Some(Period::Week),
            Self::Day => Some(Period::Day),
            Self::FiscalYear => Some(Period::Months { count: 12, first: fiscal_year_start }),
            Self::FiscalQuarter => Some(Period::Months { count: 3, first: fiscal_year_start }),
            Self::Hour | Self::Bucket => None,
        }
    }

    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Year => "year",
            Self::Quarter => "quarter",
            Self::Month => "month",
            Self::Week => "week",
            Self::Day => "day",
            Self::Hour => "hour",
            Self::Bucket => "bucket",
            Self::FiscalYear => "fiscal_year",
            Self::FiscalQuarter => "fiscal_quarter",
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct By {
    pub attribute: String,
    #[serde(rename = "fn")]
    pub function: Option<Grouping>,
    pub width: Option<Scalar>,
    pub ranges: Option<Vec<NamedRange>>,
    #[serde(rename = "as")]
    pub name: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct NamedRange {
    pub name: String,
    pub gt: Option<Scalar>,
    pub gte: Option<Scalar>,
    pub lt: Option<Scalar>,
    pub lte: Option<Scalar>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Order {
    Asc,
    Desc,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Sort {
    pub attribute: String,
    pub order: Option<Order>,
}
