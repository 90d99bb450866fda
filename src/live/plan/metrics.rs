//! Plans the metrics of a query or of a group, and says which types each function accepts.

use super::layout::{PlannedTally, Section, TallyLayout};
use super::syntax::{Call, at_most};
use crate::live::answer::Column;
use crate::live::names::Names;
use crate::model::filter::Condition;
use crate::model::query::{self, Function};
use crate::model::scan::{Field, Metric, Place, Tally};
use crate::model::{AttributeType, Form, Result, Under, limits, suggest};

pub(super) struct PlannedMetrics {
    pub metrics: Vec<Metric>,
    /// One for each metric.
    pub columns: Vec<Column>,
}

/// The query's own `metrics`, as a tally with no keys.
pub(super) fn plan_totals(forms: &[Form<query::Metric>], names: &Names) -> Result<PlannedTally> {
    let PlannedMetrics { metrics, columns } = plan(forms, names)?;
    let place = Place { name: "the metrics".to_owned(), path: vec!["metrics".into()] };
    Ok(PlannedTally {
        tally: Tally { place, metrics, limit: 1, ..Tally::default() },
        layout: TallyLayout { section: Section::Metrics, columns, range_names: Vec::new() },
    })
}

pub(super) fn plan(forms: &[Form<query::Metric>], names: &Names) -> Result<PlannedMetrics> {
    at_most(forms.len(), limits::LIST_ITEMS, "the number of metrics")?;
    let mut planned = PlannedMetrics { metrics: Vec::new(), columns: Vec::new() };
    for (position, form) in forms.iter().enumerate() {
        let long = match form {
            // The same text twice asks for the same thing.
            Form::Short(_) if forms[..position].contains(form) => continue,
            Form::Short(text) => &long_form(text, names).under(position)?,
            Form::Long(long) => long,
        };
        let name = column_name(long);
        if planned.columns.iter().any(|column| column.name == name) {
            let error = fault!(InvalidQuery, "two metrics are named `{name}`; give one another name with `as`");
            return Err(error.under(position));
        }
        let metric = plan_metric(long, names).map_err(|error| error.at(format_args!("metric `{name}`")));
        let metric = metric.under(position)?;
        planned.columns.push(Column::single(name, metric.kind()));
        planned.metrics.push(metric);
    }
    Ok(planned)
}

fn column_name(metric: &query::Metric) -> String {
    match (&metric.name, &metric.attribute) {
        (Some(name), _) => name.clone(),
        (None, Some(attribute)) => format!("{}({attribute})", metric.function.name()),
        (None, None) => metric.function.name().to_owned(),
    }
}

/// Reads `count` or `sum(amount)`.
fn long_form(text: &str, names: &Names) -> Result<query::Metric> {
    let call = Call::parse(text).unwrap_or_else(|| Call { function: text.trim().to_lowercase(), argument: "" });
    let Some(function) = Function::ALL.into_iter().find(|known| known.name() == call.function) else {
        let hint = suggest(&call.function, Function::ALL.map(Function::name).into_iter());
        bail!(InvalidQuery, "`{text}` is not a metric, such as `count` or `sum(amount)`{hint}");
    };
    let attribute = match call.argument.trim() {
        _ if names.has(call.argument) => Some(call.argument.to_owned()),
        "" | "*" => None,
        trimmed => Some(trimmed.to_owned()),
    };
    Ok(query::Metric { function, attribute, name: Some(text.to_owned()), filter: None, per: None })
}

fn plan_metric(metric: &query::Metric, names: &Names) -> Result<Metric> {
    let field = measured_field(metric, names)?;
    let per_names = metric.per.as_deref().unwrap_or_default();
    at_most(per_names.len(), limits::LIST_ITEMS, "the length of `per`").under("per")?;
    let mut filter = None;
    if let Some(written) = &metric.filter {
        let condition = Condition::parse_in_request(written).under("filter")?;
        filter = Some(names.predicate(&condition).under("filter")?);
    }
    let mut per = Vec::new();
    for (position, name) in per_names.iter().enumerate() {
        per.push(names.single_valued_field(name, "per").under(position).under("per")?);
    }
    Ok(Metric { function: metric.function, field, filter, per })
}

/// `None` for a count of rows.
fn measured_field(metric: &query::Metric, names: &Names) -> Result<Option<Field>> {
    let Some(attribute) = &metric.attribute else {
        if metric.function != Function::Count {
            bail!(InvalidQuery, "it needs an attribute");
        }
        return Ok(None);
    };
    let field = names.field(attribute)?;
    // Any metric of an attribute that has no type yet is null.
    if !accepts(metric.function, field.kind) && !names.is_untyped(attribute) {
        bail!(InvalidQuery, "it needs a number, and this attribute is {}", field.kind.with_article());
    }
    Ok(Some(field))
}

fn accepts(function: Function, kind: AttributeType) -> bool {
    match function {
        Function::Count | Function::Distinct | Function::Min | Function::Max => true,
        Function::Sum | Function::Avg => kind.is_number(),
        Function::Median => kind.is_number() || kind.is_time(),
    }
}
