//! Plans a query's facets, metrics and groups.

use std::sync::Arc;

use super::names::Names;
use super::planner::{Selection, at_most, search_words, sort_key};
use crate::engine::words;
use crate::model::decimal::{self, Decimal};
use crate::model::filter::{self, Condition, Limit};
use crate::model::query::{self, By, Facet, Function, Group, Grouping, NamedRange, Query};
use crate::model::scan::{Bucket, Field, Having, Metric, Tally};
use crate::model::{AttributeType, Form, Result, Scalar, Value, find_name, limits, suggest};

const DEFAULT_FACET_VALUES: usize = 10;
const DEFAULT_GROUPS: usize = 1_000;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Section {
    Facets,
    Metrics,
    Groups,
}

/// Where a tally goes in the answer, and what its columns are called.
#[derive(Clone)]
pub(super) struct Listing {
    pub section: Section,
    pub name: String,
    pub columns: Vec<String>,
    /// For each key that is a named range: its position, and the ranges' names.
    pub labels: Vec<(usize, Vec<String>)>,
}

impl Listing {
    /// Replaces the ranges' positions with their names.
    pub(super) fn label(&self, row: &mut [Value]) {
        for (column, names) in &self.labels {
            if let Value::Number(position) = &row[*column] {
                row[*column] = Value::Text(names[position.units as usize].clone());
            }
        }
    }
}

pub(super) fn plan(query: &Query, fields: &Names, selection: &Selection) -> Result<Vec<(Tally, Listing)>> {
    let mut planned: Vec<(Tally, Listing)> = Vec::new();
    let facets = query.facets.as_deref().unwrap_or_default();
    at_most(
        facets.len() + query.groups.as_ref().map_or(0, |groups| groups.len()),
        limits::LIST_ITEMS,
        "the number of facets and groups",
    )?;
    for form in facets {
        let facet = match form {
            Form::Short(attribute) => &Facet { attribute: attribute.clone(), ..Facet::default() },
            Form::Long(facet) => facet,
        };
        if planned.iter().any(|(_, listing)| listing.name == facet.attribute) {
            bail!(InvalidQuery, "there are two facets on `{}`; send a batch of queries for that", facet.attribute);
        }
        planned.push(plan_facet(facet, fields, selection)?);
    }
    if let Some(forms) = &query.metrics {
        let (columns, metrics) = plan_metrics(forms, fields)?;
        let listing = Listing { section: Section::Metrics, name: String::new(), columns, labels: Vec::new() };
        planned.push((Tally { metrics, limit: 1, ..Tally::default() }, listing));
    }
    for (name, group) in query.groups.iter().flatten() {
        planned.push(plan_group(name, group, fields).map_err(|error| error.at(format_args!("group `{name}`")))?);
    }
    Ok(planned)
}

fn plan_facet(facet: &Facet, fields: &Names, selection: &Selection) -> Result<(Tally, Listing)> {
    let field = fields.field(&facet.attribute)?;
    let is_own = |name: &str| facet.disjunctive && fields.field(name).is_ok_and(|filtered| filtered.id == field.id);
    let (prefix, wanted) = (facet.prefix.clone().unwrap_or_default(), search_words(facet.search.as_deref())?);
    let having = (!prefix.is_empty() || !wanted.is_empty()).then(|| -> Having {
        Arc::new(move |row| {
            let text = row[0].to_string();
            let found = if wanted.is_empty() { Vec::new() } else { words(&text) };
            let occurs = |(at, word): (usize, &String)| {
                found.iter().any(|own| own == word || (at + 1 == wanted.len() && own.starts_with(word)))
            };
            text.starts_with(&prefix) && wanted.iter().enumerate().all(occurs)
        })
    });
    let tally = Tally {
        predicate: selection.without(is_own),
        by: vec![field],
        metrics: vec![Metric::COUNT],
        skip_null: true,
        having,
        order: vec![(1, true)],
        offset: facet.offset.unwrap_or(0),
        limit: at_most(facet.limit.unwrap_or(DEFAULT_FACET_VALUES), limits::LISTED_GROUPS, "a facet's `limit`")?,
    };
    let columns = vec!["value".to_owned(), "count".to_owned()];
    Ok((tally, Listing { section: Section::Facets, name: facet.attribute.clone(), columns, labels: Vec::new() }))
}

/// `name(argument)`.
fn call(text: &str) -> Option<(String, &str)> {
    let (function, argument) = text.trim().strip_suffix(')')?.split_once('(')?;
    Some((function.trim().to_lowercase(), argument))
}

fn plan_metrics(forms: &[Form<query::Metric>], fields: &Names) -> Result<(Vec<String>, Vec<Metric>)> {
    at_most(forms.len(), limits::LIST_ITEMS, "the number of metrics")?;
    let (mut names, mut metrics) = (Vec::new(), Vec::new());
    for (position, form) in forms.iter().enumerate() {
        let long = match form {
            // The same text twice asks for the same thing.
            Form::Short(text)
                if forms[..position].iter().any(|earlier| matches!(earlier, Form::Short(same) if same == text)) =>
            {
                continue;
            }
            Form::Short(text) => &long_metric(text, fields)?,
            Form::Long(metric) => metric,
        };
        let function = long.function.name();
        let name = long.name.clone().unwrap_or_else(|| {
            long.attribute.as_ref().map_or(function.to_owned(), |attribute| format!("{function}({attribute})"))
        });
        if names.contains(&name) {
            bail!(InvalidQuery, "two metrics are named `{name}`; give one another name with `as`");
        }
        metrics.push(plan_metric(long, fields).map_err(|error| error.at(format_args!("metric `{name}`")))?);
        names.push(name);
    }
    Ok((names, metrics))
}

fn long_metric(text: &str, fields: &Names) -> Result<query::Metric> {
    let (function, argument) = call(text).unwrap_or_else(|| (text.trim().to_lowercase(), ""));
    let Some(function) = Function::ALL.into_iter().find(|known| known.name() == function) else {
        let hint = suggest(&function, Function::ALL.map(Function::name).into_iter());
        bail!(InvalidQuery, "`{text}` is not a metric, such as `count` or `sum(amount)`{hint}");
    };
    let attribute = if fields.has(argument) {
        Some(argument)
    } else {
        Some(argument.trim()).filter(|name| !["", "*"].contains(name))
    };
    Ok(query::Metric {
        function,
        attribute: attribute.map(str::to_owned),
        name: Some(text.to_owned()),
        filter: None,
        per: None,
    })
}

fn plan_metric(metric: &query::Metric, fields: &Names) -> Result<Metric> {
    let field = metric.attribute.as_ref().map(|name| fields.field(name)).transpose()?;
    match (metric.function, field.as_ref().map(|field| field.kind)) {
        (Function::Count, _) => {}
        (_, None) => bail!(InvalidQuery, "it needs an attribute"),
        (Function::Median, Some(kind)) if kind.is_time() => {}
        (Function::Sum | Function::Avg | Function::Median, Some(kind)) if !kind.is_number() => {
            // An attribute that has only ever been null has no type yet, and any metric of it is null.
            let attribute = metric.attribute.as_ref().and_then(|name| fields.generation.schema.find(name));
            if attribute.is_none_or(|attribute| attribute.settled) {
                bail!(InvalidQuery, "it needs a number, and this attribute is {}", kind.with_article());
            }
        }
        _ => {}
    }
    let per = metric.per.as_deref().unwrap_or_default();
    at_most(per.len(), limits::LIST_ITEMS, "the length of `per`")?;
    Ok(Metric {
        function: metric.function,
        field,
        filter: metric.filter.as_ref().map(|filter| fields.predicate(&Condition::parse(filter)?)).transpose()?,
        per: per.iter().map(|name| fields.single(name, "per")).collect::<Result<_>>()?,
    })
}

fn plan_group(name: &str, group: &Group, fields: &Names) -> Result<(Tally, Listing)> {
    at_most(
        group.by.len().max(group.sort.as_ref().map_or(0, Vec::len)),
        limits::LIST_ITEMS,
        "the length of `by` or `sort`",
    )?;
    let mut listing =
        Listing { section: Section::Groups, name: name.to_owned(), columns: Vec::new(), labels: Vec::new() };
    let mut by = Vec::new();
    for form in &group.by {
        let long = match form {
            Form::Short(text) => &long_by(text, fields),
            Form::Long(long) => long,
        };
        let arguments = long
            .width
            .as_ref()
            .and_then(Scalar::text)
            .map_or(long.attribute.clone(), |width| format!("{}, {width}", long.attribute));
        let function = long.function.or(long.width.as_ref().map(|_| Grouping::Bucket));
        listing.columns.push(
            long.name
                .clone()
                .unwrap_or_else(|| function.map_or(arguments.clone(), |f| format!("{}({arguments})", f.name()))),
        );
        listing.labels.extend(
            long.ranges.as_ref().map(|ranges| (by.len(), ranges.iter().map(|range| range.name.clone()).collect())),
        );
        by.push(plan_by(long, function, fields)?);
    }
    let (names, metrics) = plan_metrics(group.metrics.as_deref().unwrap_or(&[Form::Short("count".into())]), fields)?;
    listing.columns.extend(names);
    let names = || listing.columns.iter().map(String::as_str);
    if let Some((_, repeated)) =
        names().enumerate().find(|(at, name)| names().take(*at).any(|earlier| earlier == *name))
    {
        bail!(InvalidQuery, "two of its columns are named `{repeated}`; give one another name with `as`");
    }
    let column = |name: &str| {
        find_name(name, names()).ok_or_else(|| {
            fault!(UnknownAttribute, "`{name}` is not among its `by` and `metrics`{}", suggest(name, names()))
        })
    };
    let sort = group.sort.iter().flatten().map(|form| sort_key(form, |name| column(name).is_ok()));
    let order = sort.map(|(name, descending)| Ok((column(name)?, descending))).collect::<Result<_>>()?;
    let mut tally = Tally { by, metrics, order, offset: group.offset.unwrap_or(0), ..Tally::default() };
    tally.limit = at_most(group.limit.unwrap_or(DEFAULT_GROUPS), limits::LISTED_GROUPS, "its `limit`")?;
    if let Some(having) = &group.having {
        let (condition, kinds) = (Condition::parse(having)?, kinds(&tally, &listing));
        // Resolving checks every name and value, as it does in a filter on rows.
        condition.resolve(&|name| Ok(Field::stored(name, kinds[column(name)?])), &fields.zone)?;
        let (listing, zone) = (listing.clone(), fields.zone.clone());
        tally.having = Some(Arc::new(move |row| {
            let mut row = row.to_vec();
            listing.label(&mut row);
            condition.holds(
                &|name| find_name(name, listing.columns.iter().map(String::as_str)).map_or(&Value::Null, |at| &row[at]),
                &zone,
            )
        }));
    }
    Ok((tally, listing))
}

/// The types of a tally's columns, as they are answered.
pub(super) fn kinds(tally: &Tally, listing: &Listing) -> Vec<AttributeType> {
    let mut kinds: Vec<_> =
        tally.by.iter().map(|field| field.kind).chain(tally.metrics.iter().map(Metric::kind)).collect();
    listing.labels.iter().for_each(|(column, _)| kinds[*column] = AttributeType::String);
    kinds
}

fn long_by(text: &str, fields: &Names) -> By {
    let called = call(text).filter(|_| !fields.has(text)).and_then(|(function, argument)| {
        Some((Grouping::ALL.into_iter().find(|known| known.name() == function)?, argument))
    });
    let Some((function, argument)) = called else { return By { attribute: text.to_owned(), ..By::default() } };
    let (attribute, width) = match argument.rsplit_once(',').filter(|_| function == Grouping::Bucket) {
        Some((attribute, width)) => (attribute, Some(Scalar(width.trim().into()))),
        None => (argument, None),
    };
    let attribute = if fields.has(attribute) { attribute } else { attribute.trim() };
    By { attribute: attribute.to_owned(), function: Some(function), width, ranges: None, name: Some(text.to_owned()) }
}

fn plan_by(by: &By, function: Option<Grouping>, fields: &Names) -> Result<Field> {
    let field = fields.field(&by.attribute)?;
    let (name, kind) = (&by.attribute, field.kind);
    let untyped = fields.generation.schema.find(name).is_some_and(|attribute| !attribute.settled);
    let bucket = match (function, &by.ranges) {
        (None, None) => return Ok(field),
        (Some(_), Some(_)) => bail!(InvalidQuery, "`{name}` can be grouped by `ranges` or by a function, not by both"),
        _ if untyped => return Ok(field),
        (None, Some(ranges)) if !kind.is_text() => named_ranges(ranges, kind, fields)?,
        (Some(Grouping::Bucket), None) if kind.is_number() => width(by.width.as_ref(), kind)?,
        (Some(Grouping::Hour), None) if kind == AttributeType::Timestamp => {
            Bucket::Calendar(Grouping::Hour, fields.zone.clone())
        }
        (Some(unit), None) if kind.is_time() && ![Grouping::Bucket, Grouping::Hour].contains(&unit) => {
            Bucket::Calendar(unit, fields.zone.clone())
        }
        _ => bail!(
            InvalidQuery,
            "`{name}` is {}, which cannot be grouped by {}",
            kind.with_article(),
            function.map_or("ranges", Grouping::name)
        ),
    };
    Ok(field.bucketed(bucket))
}

fn width(width: Option<&Scalar>, kind: AttributeType) -> Result<Bucket> {
    let fits =
        |width: &Decimal| width.units > 0 && width.units <= decimal::MAX_STORED && width.scale <= decimal::DIGITS;
    let Some(width) =
        width.and_then(Scalar::text).and_then(|text| Decimal::parse(&text)).map(Decimal::trimmed).filter(fits)
    else {
        bail!(InvalidQuery, "a bucket needs a width above 0 of up to 18 digits, as in `bucket(amount, 100)`");
    };
    let scale = width.scale.max(kind.scale());
    Ok(match kind {
        AttributeType::Float => Bucket::FloatWidth(width.to_float()),
        _ => {
            let result = if scale == 0 { kind } else { AttributeType::Decimal(scale) };
            Bucket::Width { factor: decimal::power(scale - kind.scale()), width: width.rounded(scale), kind: result }
        }
    })
}

fn named_ranges(ranges: &[NamedRange], kind: AttributeType, fields: &Names) -> Result<Bucket> {
    at_most(ranges.len(), limits::LIST_ITEMS, "the number of ranges")?;
    let mut bounds: Vec<(i64, i64)> = Vec::new();
    for range in ranges {
        let given = [("gt", &range.gt), ("gte", &range.gte), ("lt", &range.lt), ("lte", &range.lte)];
        let limits: Vec<_> = given
            .into_iter()
            .filter_map(|(operator, value)| Some(Limit::new(operator, value.as_ref()?.text()?)))
            .collect();
        let (first, last) = filter::range(&limits, kind, &fields.zone)?.unwrap_or((1, 0));
        if let Some(other) = bounds.iter().position(|(low, high)| first.max(*low) <= last.min(*high)) {
            bail!(
                InvalidQuery,
                "the ranges `{}` and `{}` overlap, and a row can be in only one",
                ranges[other].name,
                range.name
            );
        }
        bounds.push((first, last));
    }
    Ok(Bucket::Ranges(bounds))
}
