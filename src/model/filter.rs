//! Reads a filter's JSON, for rows and for a group's `having`.

use std::cmp::Ordering;
use std::ops::Bound;

use jiff::tz::TimeZone;
use serde_json::Value as Json;

use super::calendar::{Calendar, Clock};
use super::expression::Written;
use super::query::Filter;
use super::scan::{Field, Predicate, Test, wide};
use super::{AttributeType, Error, Like, PathStep, Result, Scalar, Time, Under, ValueTest, limits, suggest};

pub(crate) const OPERATORS: [&str; 9] = ["eq", "ne", "gt", "gte", "lt", "lte", "in", "not_in", "like"];

/// A filter whose names are not resolved yet.
#[derive(Clone, Debug)]
pub(crate) enum Condition {
    All(Vec<Condition>),
    Any(Vec<Condition>),
    Not(Box<Condition>),
    On(String, Comparison),
    /// `$expr`.
    Holds(Written),
    /// `$has`: a row at the other end of this relation passes.
    Has(String, Box<Condition>),
    /// Means what the inner condition does, and adds its place in the filter to an error's path.
    Placed(PathStep, Box<Condition>),
}

/// What the names in a filter stand for.
pub(crate) trait Subject {
    fn field(&self, name: &str) -> Result<Field>;
    fn holds(&self, expression: &Written) -> Result<Predicate>;
    fn has(&self, relation: &str, condition: &Condition) -> Result<Predicate>;
    fn calendar(&self) -> Calendar<'_>;
}

/// One of a filter's top-level entries.
pub(crate) struct Entry<'a> {
    pub name: &'a str,
    pub condition: Condition,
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
    pub(crate) fn entries(filter: &Filter) -> Result<Vec<Entry<'_>>> {
        let mut parser = Parser { entries_read: 0 };
        let mut entries = Vec::new();
        for (name, json) in filter {
            entries.push(Entry { name, condition: parser.entry(name, json, 1)? });
        }
        Ok(entries)
    }

    /// For a filter in a request. An error's path starts within the filter.
    pub(crate) fn parse_in_request(filter: &Filter) -> Result<Self> {
        Parser { entries_read: 0 }.filter(filter, 1)
    }

    /// For a filter in the config or in a token. An error has no path.
    pub(crate) fn parse(filter: &Filter) -> Result<Self> {
        Self::parse_in_request(filter).map_err(Error::without_path)
    }

    fn on(name: &str, comparison: Comparison) -> Self {
        Self::On(name.to_owned(), comparison)
    }

    fn negated(self) -> Self {
        Self::Not(Box::new(self))
    }

    fn placed(self, step: impl Into<PathStep>) -> Self {
        Self::Placed(step.into(), Box::new(self))
    }

    pub(crate) fn resolve(&self, subject: &dyn Subject) -> Result<Predicate> {
        let resolve_each = |conditions: &[Self]| -> Result<Vec<Predicate>> {
            conditions.iter().map(|condition| condition.resolve(subject)).collect()
        };
        match self {
            Self::All(conditions) => Ok(Predicate::All(resolve_each(conditions)?)),
            Self::Any(conditions) => Ok(Predicate::Any(resolve_each(conditions)?)),
            Self::Not(condition) => Ok(condition.resolve(subject)?.not()),
            Self::Placed(step, condition) => condition.resolve(subject).map_err(|error| error.under(step.clone())),
            Self::Holds(expression) => subject.holds(expression).map_err(|error| error.at("`$expr`")),
            Self::Has(relation, condition) => subject.has(relation, condition),
            Self::On(name, comparison) => {
                let field = subject.field(name)?;
                let test = if field.wide {
                    comparison.wide_test(field.kind, subject.calendar())
                } else {
                    comparison.test(field.kind, subject.calendar())
                };
                let test = test.map_err(|error| error.at(format_args!("filter on `{name}`")))?;
                Ok(Predicate::Test(field, test))
            }
        }
    }
}

/// Holds one filter to the limits on its size.
struct Parser {
    entries_read: usize,
}

impl Parser {
    fn filter(&mut self, filter: &Filter, depth: usize) -> Result<Condition> {
        let mut conditions = Vec::new();
        for (name, json) in filter {
            conditions.push(self.entry(name, json, depth)?);
        }
        Ok(Condition::All(conditions))
    }

    fn entry(&mut self, name: &str, json: &Json, depth: usize) -> Result<Condition> {
        self.count_entry(depth).under(name)?;
        let condition = match (name, json) {
            ("$and", Json::Array(filters)) => self.operands(name, filters, depth).map(Condition::All),
            ("$or", Json::Array(filters)) => self.operands(name, filters, depth).map(Condition::Any),
            ("$and" | "$or", _) => Err(fault!(InvalidQuery, "`{name}` takes a list of filters")),
            ("$not", _) => self.operand(name, json, depth).map(Condition::negated),
            ("$expr", Json::String(text)) => {
                Written::parse(text).map(Condition::Holds).map_err(|error| error.at("`$expr`"))
            }
            ("$expr", _) => Err(fault!(InvalidQuery, "`$expr` takes a condition in SQL, as a string")),
            ("$has", Json::Object(filters)) if !filters.is_empty() => self.related(filters, depth),
            ("$has", _) => {
                Err(fault!(InvalidQuery, "`$has` takes a relation's name and a filter, as in {{\"lines\": {{}}}}"))
            }
            (_, Json::Object(operators)) => operations(name, operators),
            (_, Json::Array(values)) => one_of(name, values),
            _ => one_of(name, std::slice::from_ref(json)),
        };
        Ok(condition.under(name)?.placed(name))
    }

    fn related(&mut self, filters: &Filter, depth: usize) -> Result<Condition> {
        let mut conditions = Vec::new();
        for (relation, json) in filters {
            self.count_entry(depth)?;
            let condition = self.operand("$has", json, depth).under(relation.as_str())?;
            conditions.push(Condition::Has(relation.clone(), Box::new(condition)).placed(relation.as_str()));
        }
        Ok(Condition::All(conditions))
    }

    fn count_entry(&mut self, depth: usize) -> Result<()> {
        if depth > limits::FILTER_DEPTH {
            bail!(LimitExceeded, "the filter is nested deeper than the limit of {} levels", limits::FILTER_DEPTH);
        }
        self.entries_read += 1;
        if self.entries_read > limits::FILTER_TESTS {
            bail!(
                LimitExceeded,
                "the filter has more than the limit of {} entries; use lists of values",
                limits::FILTER_TESTS
            );
        }
        Ok(())
    }

    fn operands(&mut self, combinator: &str, filters: &[Json], depth: usize) -> Result<Vec<Condition>> {
        let mut conditions = Vec::new();
        for (position, json) in filters.iter().enumerate() {
            let condition = self.operand(combinator, json, depth).under(position)?;
            conditions.push(condition.placed(position));
        }
        Ok(conditions)
    }

    fn operand(&mut self, combinator: &str, json: &Json, depth: usize) -> Result<Condition> {
        let Json::Object(filter) = json else {
            bail!(InvalidQuery, "`{combinator}` combines filters, and `{json}` is not one");
        };
        self.filter(filter, depth + 1)
    }
}

/// `None` for null.
fn single_value(name: &str, json: &Json) -> Result<Option<String>> {
    if json.is_array() || json.is_object() {
        bail!(InvalidQuery, "filter on `{name}`: expected a single value, not `{json}`");
    }
    Ok(Scalar(json.clone()).text())
}

fn one_of(name: &str, values: &[Json]) -> Result<Condition> {
    let mut texts = Vec::new();
    for json in values {
        if let Some(text) = single_value(name, json)? {
            texts.push(text);
        }
    }
    let listed = Condition::on(name, Comparison::OneOf(texts));
    if !values.contains(&Json::Null) {
        return Ok(listed);
    }
    let missing = Condition::on(name, Comparison::Present).negated();
    Ok(Condition::Any(vec![listed, missing]))
}

fn none_of(name: &str, values: &[Json]) -> Result<Condition> {
    Ok(Condition::All(vec![Condition::on(name, Comparison::Present), one_of(name, values)?.negated()]))
}

fn operations(name: &str, operators: &Filter) -> Result<Condition> {
    if operators.is_empty() {
        bail!(InvalidQuery, "filter on `{name}`: give a value, or one of {}", OPERATORS.join(", "));
    }
    let mut all = Vec::new();
    let mut limits = Vec::new();
    for (operator, json) in operators {
        match (operator.as_str(), json) {
            ("eq", _) => all.push(one_of(name, std::slice::from_ref(json))?),
            ("ne", _) => all.push(none_of(name, std::slice::from_ref(json))?),
            ("in", Json::Array(values)) => all.push(one_of(name, values)?),
            ("not_in", Json::Array(values)) => all.push(none_of(name, values)?),
            ("in" | "not_in", _) => bail!(InvalidQuery, "filter on `{name}`: `{operator}` takes a list"),
            ("gt" | "gte" | "lt" | "lte" | "like", _) => match single_value(name, json)? {
                // No row passes a comparison with null.
                None => all.push(Condition::on(name, Comparison::OneOf(Vec::new()))),
                Some(pattern) if operator == "like" => all.push(Condition::on(name, Comparison::Like(pattern))),
                Some(text) => limits.push(Limit::new(operator, text)),
            },
            _ => bail!(
                InvalidQuery,
                "filter on `{name}`: unknown operator `{operator}`{}",
                suggest(operator, OPERATORS.into_iter())
            ),
        }
    }
    if !limits.is_empty() {
        all.push(Condition::on(name, Comparison::Within(limits)));
    }
    Ok(Condition::All(all))
}

impl Comparison {
    /// For a load, whose relative times count from the present and know no fiscal year.
    pub(crate) fn test_now(&self, kind: AttributeType, zone: &TimeZone) -> Result<Test> {
        self.test(kind, Calendar { zone, fiscal_year_start: 1, clock: &Clock::at(Time::now()) })
    }

    pub(crate) fn test(&self, kind: AttributeType, calendar: Calendar) -> Result<Test> {
        match self {
            Self::Present => Ok(Test::Present),
            Self::Like(pattern) => {
                if !kind.is_text() {
                    bail!(InvalidQuery, "`like` needs a string, and this is {}", kind.with_article());
                }
                Ok(Test::Like(Like::within_limit(pattern)?))
            }
            Self::OneOf(texts) if kind.is_text() => {
                let exactly = |text: &String| (Bound::Included(text.clone()), Bound::Included(text.clone()));
                let mut sorted: Vec<&String> = texts.iter().collect();
                sorted.sort_unstable();
                Ok(Test::Texts(sorted.into_iter().map(exactly).collect()))
            }
            Self::OneOf(texts) => {
                let mut ranges = Vec::new();
                for text in texts {
                    if let Some(range) = stored(span(kind, text, calendar)?) {
                        ranges.push(range);
                    }
                }
                ranges.sort_unstable();
                Ok(Test::Numbers(ranges.into()))
            }
            Self::Within(limits) if kind.is_text() => {
                let low = tightest_text_bound(limits, Ordering::Greater);
                let high = tightest_text_bound(limits, Ordering::Less);
                Ok(Test::Texts([(low, high)].into()))
            }
            Self::Within(limits) => match range(limits, kind, calendar)? {
                Some(range) => Ok(Test::Numbers([range].into())),
                None => Ok(Test::Numbers([].into())),
            },
        }
    }

    /// For a field of [`wide`] numbers.
    fn wide_test(&self, kind: AttributeType, calendar: Calendar) -> Result<Test> {
        let mut ranges = match self {
            Self::Present | Self::Like(_) => return self.test(kind, calendar),
            Self::OneOf(texts) => texts.iter().map(|text| span(kind, text, calendar)).collect::<Result<_>>()?,
            Self::Within(limits) => vec![unbounded_range(limits, kind, calendar)?],
        };
        ranges.sort_unstable();
        let bound = |units: i128| Bound::Included(wide::text_of(units));
        Ok(Test::Texts(ranges.into_iter().map(|(first, last)| (bound(first), bound(last))).collect()))
    }

    /// The same test for a computed value, which may be beyond what a stored number holds.
    pub(crate) fn value_test(&self, kind: AttributeType, calendar: Calendar) -> Result<ValueTest> {
        // A median may have one more decimal than its attribute.
        let kind = if kind.is_exact_number() { AttributeType::Decimal(kind.scale() + 1) } else { kind };
        Ok(match self {
            Self::Present => ValueTest::Present,
            Self::Like(pattern) => ValueTest::Like(Like::new(pattern)),
            Self::OneOf(texts) if kind.is_text() => {
                let mut texts = texts.clone();
                texts.sort_unstable();
                ValueTest::OneOfTexts(texts)
            }
            Self::OneOf(texts) => {
                let ranges = texts.iter().map(|text| span(kind, text, calendar)).collect::<Result<_>>()?;
                ValueTest::numbers(ranges, kind.scale())
            }
            Self::Within(limits) if kind.is_text() => {
                let low = tightest_text_bound(limits, Ordering::Greater);
                ValueTest::TextRange(low, tightest_text_bound(limits, Ordering::Less))
            }
            Self::Within(limits) => ValueTest::numbers(vec![unbounded_range(limits, kind, calendar)?], kind.scale()),
        })
    }
}

/// Of the limits on one side, the one that lets the fewest strings through.
fn tightest_text_bound(limits: &[Limit], side: Ordering) -> Bound<String> {
    let mut tightest: Option<&Limit> = None;
    for limit in limits.iter().filter(|limit| limit.side == side) {
        let is_tighter = match tightest {
            None => true,
            Some(other) if other.text == limit.text => !limit.inclusive,
            Some(other) => limit.text.cmp(&other.text) == side,
        };
        if is_tighter {
            tightest = Some(limit);
        }
    }
    match tightest {
        None => Bound::Unbounded,
        Some(limit) if limit.inclusive => Bound::Included(limit.text.clone()),
        Some(limit) => Bound::Excluded(limit.text.clone()),
    }
}

/// The stored numbers within all the limits; `None` if there are none.
pub(crate) fn range(limits: &[Limit], kind: AttributeType, calendar: Calendar) -> Result<Option<(i64, i64)>> {
    unbounded_range(limits, kind, calendar).map(stored)
}

fn unbounded_range(limits: &[Limit], kind: AttributeType, calendar: Calendar) -> Result<(i128, i128)> {
    let mut low = i128::MIN;
    let mut high = i128::MAX;
    for limit in limits {
        let (first, last) = span(kind, &limit.text, calendar)?;
        match (limit.side, limit.inclusive) {
            (Ordering::Greater, true) => low = low.max(first),
            (Ordering::Greater, false) => low = low.max(last.saturating_add(1)),
            (_, true) => high = high.min(last),
            (_, false) => high = high.min(first.saturating_sub(1)),
        }
    }
    Ok((low, high))
}

fn span(kind: AttributeType, text: &str, calendar: Calendar) -> Result<(i128, i128)> {
    if kind.is_time()
        && let Some((first, last)) = calendar.relative_span(text, kind)?
    {
        return Ok((first.into(), last.into()));
    }
    kind.span(text, calendar.zone).ok_or_else(|| {
        let example = if kind.is_time() { ", such as 2024-02-29 or 2024-02-29T13:30:00Z" } else { "" };
        let wanted = if kind.is_number() { "a number".to_owned() } else { kind.with_article() };
        fault!(InvalidQuery, "`{text}` is not {wanted}{example}")
    })
}

/// The part of an inclusive range that stored numbers can hold.
pub(crate) fn stored((first, last): (i128, i128)) -> Option<(i64, i64)> {
    let first = first.max(i64::MIN.into());
    let last = last.min(i64::MAX.into());
    (first <= last).then_some((first as i64, last as i64))
}
