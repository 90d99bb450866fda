//! Reads a filter's JSON, for rows and for a group's `having`.

use std::cmp::Ordering;
use std::ops::Bound;

use jiff::tz::TimeZone;
use serde_json::Value as Json;

use super::decimal::Decimal;
use super::query::Filter;
use super::scan::{Field, Predicate, Test};
use super::{AttributeType, Cell, Like, Result, Scalar, Value, limits, suggest};

pub(crate) const OPERATORS: [&str; 9] = ["eq", "ne", "gt", "gte", "lt", "lte", "in", "not_in", "like"];

/// A filter whose names are not resolved yet.
#[derive(Clone, Debug)]
pub(crate) enum Condition {
    All(Vec<Condition>),
    Any(Vec<Condition>),
    Not(Box<Condition>),
    On(String, Comparison),
}

#[derive(Clone, Debug)]
pub(crate) enum Comparison {
    Present,
    OneOf(Vec<String>),
    /// All of these hold for one value.
    Within(Vec<Limit>),
    Like(String),
}

/// A value must lie on `side` of `text`, or be equal to it if that is `inclusive`.
#[derive(Clone, Debug)]
pub(crate) struct Limit {
    pub side: Ordering,
    pub inclusive: bool,
    pub text: String,
}

impl Limit {
    pub(crate) fn new(operator: &str, text: String) -> Self {
        let side = if operator.starts_with('g') { Ordering::Greater } else { Ordering::Less };
        Self { side, inclusive: operator.ends_with('e'), text }
    }
}

impl Condition {
    /// One condition for each of the filter's entries, with the entry's name.
    pub(crate) fn entries(filter: &Filter) -> Result<Vec<(&str, Self)>> {
        let mut tests = 0;
        filter.iter().map(|(name, json)| Ok((name.as_str(), entry(name, json, 1, &mut tests)?))).collect()
    }

    pub(crate) fn parse(filter: &Filter) -> Result<Self> {
        Ok(Self::All(Self::entries(filter)?.into_iter().map(|(_, condition)| condition).collect()))
    }

    pub(crate) fn resolve(&self, field: &dyn Fn(&str) -> Result<Field>, zone: &TimeZone) -> Result<Predicate> {
        let each = |conditions: &[Self]| {
            conditions.iter().map(|condition| condition.resolve(field, zone)).collect::<Result<_>>()
        };
        Ok(match self {
            Self::All(conditions) => Predicate::All(each(conditions)?),
            Self::Any(conditions) => Predicate::Any(each(conditions)?),
            Self::Not(condition) => condition.resolve(field, zone)?.not(),
            Self::On(name, comparison) => {
                let field = field(name)?;
                let test =
                    comparison.test(field.kind, zone).map_err(|error| error.at(format_args!("filter on `{name}`")))?;
                Predicate::Test(field, test)
            }
        })
    }

    /// Decides on computed values, which may be beyond what a stored number holds.
    pub(crate) fn holds<'a>(&self, value: &impl Fn(&str) -> &'a Value, zone: &TimeZone) -> bool {
        match self {
            Self::All(conditions) => conditions.iter().all(|condition| condition.holds(value, zone)),
            Self::Any(conditions) => conditions.iter().any(|condition| condition.holds(value, zone)),
            Self::Not(condition) => !condition.holds(value, zone),
            Self::On(name, comparison) => {
                let value = value(name);
                let compare = |text: &str| compare(value, text, zone);
                match comparison {
                    _ if value.is_null() => false,
                    Comparison::Present => true,
                    Comparison::OneOf(texts) => texts.iter().any(|text| compare(text) == Some(Ordering::Equal)),
                    Comparison::Like(pattern) => Like::new(pattern).matches(&value.to_string()),
                    Comparison::Within(limits) => limits.iter().all(|limit| {
                        compare(&limit.text).is_some_and(|side| side == limit.side || (limit.inclusive && side.is_eq()))
                    }),
                }
            }
        }
    }
}

fn compare(value: &Value, text: &str, zone: &TimeZone) -> Option<Ordering> {
    let (kind, number) = match value {
        Value::Number(number) => return Some(number.compare(Decimal::parse(text.trim())?)),
        Value::Float(float) => return float.partial_cmp(&text.trim().parse().ok()?),
        Value::Text(own) => return Some(own.as_str().cmp(text)),
        Value::Boolean(boolean) => (AttributeType::Boolean, i128::from(*boolean)),
        Value::Date(days) => (AttributeType::Date, i128::from(*days)),
        Value::Timestamp(time) => (AttributeType::Timestamp, i128::from(time.0)),
        Value::Null | Value::List(_) => return None,
    };
    let (first, last) = kind.span(text, zone)?;
    Some(if number < first { Ordering::Less } else { number.cmp(&last).max(Ordering::Equal) })
}

fn entry(name: &str, json: &Json, depth: usize, tests: &mut usize) -> Result<Condition> {
    if depth > limits::FILTER_DEPTH {
        bail!(LimitExceeded, "the filter is nested deeper than the limit of {} levels", limits::FILTER_DEPTH);
    }
    *tests += 1;
    if *tests > limits::FILTER_TESTS {
        bail!(
            LimitExceeded,
            "the filter has more than the limit of {} entries; use lists of values",
            limits::FILTER_TESTS
        );
    }
    let mut nested = |json: &Json| match json {
        Json::Object(filter) => filter
            .iter()
            .map(|(name, json)| entry(name, json, depth + 1, tests))
            .collect::<Result<_>>()
            .map(Condition::All),
        _ => bail!(InvalidQuery, "`{name}` combines filters, and `{json}` is not one"),
    };
    match (name, json) {
        ("$and", Json::Array(filters)) => filters.iter().map(nested).collect::<Result<_>>().map(Condition::All),
        ("$or", Json::Array(filters)) => filters.iter().map(nested).collect::<Result<_>>().map(Condition::Any),
        ("$and" | "$or", _) => bail!(InvalidQuery, "`{name}` takes a list of filters"),
        ("$not", _) => Ok(Condition::Not(Box::new(nested(json)?))),
        (_, Json::Object(operators)) => operations(name, operators),
        (_, Json::Array(values)) => one_of(name, values),
        _ => one_of(name, std::slice::from_ref(json)),
    }
}

fn text(name: &str, json: &Json) -> Result<Option<String>> {
    if json.is_array() || json.is_object() {
        bail!(InvalidQuery, "filter on `{name}`: expected a single value, not `{json}`");
    }
    Ok(Scalar(json.clone()).text())
}

fn one_of(name: &str, values: &[Json]) -> Result<Condition> {
    let texts = values.iter().filter_map(|json| text(name, json).transpose()).collect::<Result<_>>()?;
    let listed = Condition::On(name.to_owned(), Comparison::OneOf(texts));
    let missing = Condition::Not(Box::new(Condition::On(name.to_owned(), Comparison::Present)));
    Ok(if values.contains(&Json::Null) { Condition::Any(vec![listed, missing]) } else { listed })
}

fn operations(name: &str, operators: &Filter) -> Result<Condition> {
    let on = |comparison| Condition::On(name.to_owned(), comparison);
    let none_of = |values| {
        Result::<_>::Ok(Condition::All(vec![on(Comparison::Present), Condition::Not(Box::new(one_of(name, values)?))]))
    };
    let (mut all, mut limits) = (Vec::new(), Vec::new());
    for (operator, json) in operators {
        match (operator.as_str(), json) {
            ("eq", _) => all.push(one_of(name, std::slice::from_ref(json))?),
            ("ne", _) => all.push(none_of(std::slice::from_ref(json))?),
            ("in", Json::Array(values)) => all.push(one_of(name, values)?),
            ("not_in", Json::Array(values)) => all.push(none_of(values)?),
            ("in" | "not_in", _) => bail!(InvalidQuery, "filter on `{name}`: `{operator}` takes a list"),
            ("gt" | "gte" | "lt" | "lte" | "like", _) => match text(name, json)? {
                None => all.push(on(Comparison::OneOf(Vec::new()))),
                Some(pattern) if operator == "like" => all.push(on(Comparison::Like(pattern))),
                Some(text) => limits.push(Limit::new(operator, text)),
            },
            _ => bail!(
                InvalidQuery,
                "filter on `{name}`: unknown operator `{operator}`{}",
                suggest(operator, OPERATORS.into_iter())
            ),
        }
    }
    if operators.is_empty() {
        bail!(InvalidQuery, "filter on `{name}`: give a value, or one of {}", OPERATORS.join(", "));
    }
    all.extend((!limits.is_empty()).then(|| on(Comparison::Within(limits))));
    Ok(Condition::All(all))
}

impl Comparison {
    pub(crate) fn test(&self, kind: AttributeType, zone: &TimeZone) -> Result<Test> {
        Ok(match self {
            Self::Present => Test::Present,
            Self::Like(pattern) if pattern.chars().count() > limits::SEARCH_CHARS => {
                bail!(LimitExceeded, "the pattern is longer than the limit of {} characters", limits::SEARCH_CHARS)
            }
            Self::Like(pattern) if kind.is_text() => Test::Like(Like::new(pattern)),
            Self::Like(_) => bail!(InvalidQuery, "`like` needs a string, and this is {}", kind.with_article()),
            Self::OneOf(texts) if kind.is_text() => Test::Texts(
                texts.iter().map(|text| (Bound::Included(text.clone()), Bound::Included(text.clone()))).collect(),
            ),
            Self::OneOf(texts) => Test::Numbers(
                texts
                    .iter()
                    .filter_map(|text| span(kind, text, zone).map(stored).transpose())
                    .collect::<Result<_>>()?,
            ),
            Self::Within(limits) if kind.is_text() => {
                let tightest = |side: Ordering| {
                    let on_side = limits.iter().filter(|limit| limit.side == side);
                    let order = |a: &&Limit, b: &&Limit| Cell::Text(&a.text).order(Cell::Text(&b.text), side.is_lt());
                    match on_side.max_by(|a, b| order(a, b).then(b.inclusive.cmp(&a.inclusive))) {
                        None => Bound::Unbounded,
                        Some(limit) if limit.inclusive => Bound::Included(limit.text.clone()),
                        Some(limit) => Bound::Excluded(limit.text.clone()),
                    }
                };
                Test::Texts(vec![(tightest(Ordering::Greater), tightest(Ordering::Less))])
            }
            Self::Within(limits) => Test::Numbers(range(limits, kind, zone)?.into_iter().collect()),
        })
    }
}

/// The stored numbers within all the limits; `None` if there are none.
pub(crate) fn range(limits: &[Limit], kind: AttributeType, zone: &TimeZone) -> Result<Option<(i64, i64)>> {
    let (mut low, mut high) = (i128::MIN, i128::MAX);
    for limit in limits {
        let (first, last) = span(kind, &limit.text, zone)?;
        match (limit.side, limit.inclusive) {
            (Ordering::Greater, true) => low = low.max(first),
            (Ordering::Greater, false) => low = low.max(last.saturating_add(1)),
            (_, true) => high = high.min(last),
            (_, false) => high = high.min(first.saturating_sub(1)),
        }
    }
    Ok(stored((low, high)))
}

fn span(kind: AttributeType, text: &str, zone: &TimeZone) -> Result<(i128, i128)> {
    kind.span(text, zone).ok_or_else(|| {
        let example = if kind.is_time() { ", such as 2024-02-29 or 2024-02-29T13:30:00Z" } else { "" };
        let wanted = if kind.is_number() { "a number".to_owned() } else { kind.with_article() };
        fault!(InvalidQuery, "`{text}` is not {wanted}{example}")
    })
}

fn stored((first, last): (i128, i128)) -> Option<(i64, i64)> {
    let (first, last) = (first.max(i64::MIN.into()), last.min(i64::MAX.into()));
    (first <= last).then_some((first as i64, last as i64))
}
