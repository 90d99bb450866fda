//! Reads a filter's JSON.

use serde_json::Value as Json;

use super::comparison::{Comparison, Limit};
use super::condition::Condition;
use crate::model::expression::Written;
use crate::model::query::Filter;
use crate::model::{Error, PathStep, Result, Scalar, Under, limits, suggest};

pub(crate) const OPERATORS: [&str; 9] = ["eq", "ne", "gt", "gte", "lt", "lte", "in", "not_in", "like"];

/// One of a filter's top-level entries.
pub(crate) struct Entry<'a> {
    pub name: &'a str,
    pub condition: Condition,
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
