//! Plans an entry of a group's `by`: an attribute, its periods, its buckets or its named ranges.

use super::syntax::{Call, at_most};
use crate::live::answer::Column;
use crate::live::names::{Meaning, Names};
use crate::live::tables::{Key, TextOrder};
use crate::model::calendar::Calendar;
use crate::model::decimal::{self, Decimal};
use crate::model::expression::Interval;
use crate::model::filter::{self, Limit};
use crate::model::query::{By, Grouping, NamedRange};
use crate::model::scan::{Bucket, Field};
use crate::model::{AttributeType, Collation, Form, Result, Scalar, Under, limits};

/// An inclusive range that holds no number.
const EMPTY_RANGE: (i64, i64) = (1, 0);

pub(super) fn plan(form: &Form<By>, names: &Names, collation: Option<&Collation>) -> Result<Key> {
    let by = match form {
        Form::Short(text) => &long_form(text, names),
        Form::Long(by) => by,
    };
    let attribute = names.meaning(&by.attribute)?;
    let field = key_field(by, &attribute, names)?;
    let mut column = Column::single(column_name(by), field.kind);
    if by.ranges.is_none() {
        column = column.presented(&attribute.presentation);
    }
    let mut range_names = None;
    if let Some(ranges) = &by.ranges {
        column.kind = AttributeType::String;
        range_names = Some(ranges.iter().map(|range| range.name.clone()).collect());
    }
    Ok(Key { field, column, range_names, order: TextOrder::of(&attribute, collation) })
}

/// Reads `status`, `month(due)` or `bucket(amount, 100)`.
fn long_form(text: &str, names: &Names) -> By {
    let plain = By { attribute: text.to_owned(), ..By::default() };
    if names.has(text) {
        return plain;
    }
    let Some(call) = Call::parse(text) else { return plain };
    let Some(function) = Grouping::ALL.into_iter().find(|known| known.name() == call.function) else { return plain };

    let mut attribute = call.argument;
    let mut width = None;
    if function == Grouping::Bucket
        && let Some((before, after)) = call.argument.rsplit_once(',')
    {
        attribute = before;
        width = Some(Scalar(after.trim().into()));
    }
    if !names.has(attribute) {
        attribute = attribute.trim();
    }
    By { attribute: attribute.to_owned(), function: Some(function), width, ranges: None, name: Some(text.to_owned()) }
}

/// A `width` alone means `bucket`.
fn function_of(by: &By) -> Option<Grouping> {
    if by.function.is_none() && by.width.is_some() { Some(Grouping::Bucket) } else { by.function }
}

fn column_name(by: &By) -> String {
    if let Some(name) = &by.name {
        return name.clone();
    }
    let Some(function) = function_of(by) else { return by.attribute.clone() };
    match by.width.as_ref().and_then(Scalar::text) {
        Some(width) => format!("{}({}, {width})", function.name(), by.attribute),
        None => format!("{}({})", function.name(), by.attribute),
    }
}

fn key_field(by: &By, attribute: &Meaning, names: &Names) -> Result<Field> {
    let name = &by.attribute;
    let field = attribute.field.clone();
    let calendar = names.calendar();
    let kind = field.kind;
    let function = function_of(by);
    let bucket = match (function, &by.ranges) {
        (None, None) => return Ok(field),
        (Some(_), Some(_)) => bail!(InvalidQuery, "`{name}` can be grouped by `ranges` or by a function, not by both"),
        // Its only value is null, which is a group of its own under any function.
        _ if attribute.is_untyped => return Ok(field),
        (None, Some(ranges)) if !kind.is_text() => named_ranges(ranges, kind, calendar).under("ranges")?,
        (Some(Grouping::Bucket), None) if kind.is_number() => steps_of_width(by.width.as_ref(), kind)?,
        (Some(Grouping::Hour), None) if kind == AttributeType::Timestamp => Bucket::Hour(calendar.zone.clone()),
        (Some(grouping), None)
            if kind.is_time()
                && let Some(period) = grouping.period(calendar.fiscal_year_start) =>
        {
            Bucket::Calendar { period, zone: calendar.zone.clone(), later: Interval::default() }
        }
        _ => bail!(
            InvalidQuery,
            "`{name}` is {}, which cannot be grouped by {}",
            kind.with_article(),
            function.map_or("ranges", Grouping::name)
        ),
    };
    Ok(field.narrowed(&format!("`{name}`")).bucketed(bucket))
}

fn steps_of_width(width: Option<&Scalar>, kind: AttributeType) -> Result<Bucket> {
    let Some(width) = width.and_then(valid_width) else {
        bail!(InvalidQuery, "a bucket needs a width above 0 of up to 18 digits, as in `bucket(amount, 100)`");
    };
    if kind == AttributeType::Float {
        return Ok(Bucket::FloatWidth(width.to_float()));
    }
    let scale = width.scale.max(kind.scale());
    Ok(Bucket::Width {
        factor: decimal::power(scale - kind.scale()),
        width: width.rounded(scale),
        kind: if scale == 0 { kind } else { AttributeType::Decimal(scale) },
    })
}

fn valid_width(written: &Scalar) -> Option<Decimal> {
    let width = Decimal::parse(&written.text()?)?.trimmed();
    let fits = width.units > 0 && width.units <= decimal::MAX_STORED && width.scale <= decimal::DIGITS;
    fits.then_some(width)
}

fn named_ranges(ranges: &[NamedRange], kind: AttributeType, calendar: Calendar) -> Result<Bucket> {
    at_most(ranges.len(), limits::LIST_ITEMS, "the number of ranges")?;
    let mut bounds: Vec<(i64, i64)> = Vec::new();
    for (position, range) in ranges.iter().enumerate() {
        let (first, last) = filter::range(&limits_of(range), kind, calendar).under(position)?.unwrap_or(EMPTY_RANGE);
        if let Some(other) = bounds.iter().position(|(low, high)| first.max(*low) <= last.min(*high)) {
            let error = fault!(
                InvalidQuery,
                "the ranges `{}` and `{}` overlap, and a row can be in only one",
                ranges[other].name,
                range.name
            );
            return Err(error.under(position));
        }
        bounds.push((first, last));
    }
    Ok(Bucket::Ranges(bounds))
}

fn limits_of(range: &NamedRange) -> Vec<Limit> {
    let mut limits = Vec::new();
    for (operator, value) in [("gt", &range.gt), ("gte", &range.gte), ("lt", &range.lt), ("lte", &range.lte)] {
        if let Some(text) = value.as_ref().and_then(Scalar::text) {
            limits.push(Limit::new(operator, text));
        }
    }
    limits
}
