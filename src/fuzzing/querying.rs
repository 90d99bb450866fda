//! What must hold for any query.

use serde_json::{Value as Json, json};

use super::home::{GRANTED, GRANTED_ROWS, MIXED, ask, query_of, rows_of};
use crate::model::query::{Filter, Query};
use crate::model::{parse_json, system};

/// The input is a query's JSON, or else the choices from which a query is composed, so every input is planned.
///
/// The query is refused as the caller's mistake, or its answer agrees with the answers to three related queries.
pub fn queries(input: &[u8]) {
    let query = match parse_json::<Query>(input) {
        Ok(query) => query,
        Err(_) => query_of(&Choices(input.iter()).query()),
    };
    match ask(MIXED, &query) {
        Ok(answer) => {
            rows_outside_the_grant_change_nothing(&query, &answer);
            a_filter_and_its_negation_share_out_the_rows(&query);
            cursors_lead_through_the_same_rows(&query);
        }
        Err(error) => assert!((400..500).contains(&error.code.http_status()), "{error}"),
    }
}

fn rows_outside_the_grant_change_nothing(query: &Query, answer: &Json) {
    // The two datasets were loaded by different jobs.
    let text = serde_json::to_string(query).unwrap().to_lowercase();
    if query.generation.is_some() || text.contains(system::JOB) || text.contains(system::UPDATED_AT) {
        return;
    }
    let expected = ask(GRANTED, query).unwrap();
    for member in ["total", "rows", "facets", "metrics", "groups"] {
        assert_eq!(answer[member], expected[member], "{member} of {text}");
    }
}

fn a_filter_and_its_negation_share_out_the_rows(query: &Query) {
    let Some(filter) = &query.filter else { return };
    let total_with = |combinator: &str, operand: Json| {
        let filter = Filter::from_iter([(combinator.to_owned(), operand)]);
        let counting = Query { filter: Some(filter), timezone: query.timezone.clone(), ..Query::default() };
        ask(MIXED, &counting).ok()?["total"].as_u64()
    };
    // One more level may take the filter past a limit.
    if let Some(matching) = total_with("$and", json!([filter]))
        && let Some(others) = total_with("$not", json!(filter))
    {
        assert_eq!(matching + others, GRANTED_ROWS as u64, "{filter:?}");
    }
}

fn cursors_lead_through_the_same_rows(query: &Query) {
    let mut query = Query { limit: None, facets: None, metrics: None, groups: None, ..query.clone() };
    let at_once = ask(MIXED, &query).unwrap();
    query.limit = Some(1);
    let mut paged = Vec::new();
    for _ in 0..GRANTED_ROWS {
        let page = ask(MIXED, &query).unwrap();
        paged.extend_from_slice(rows_of(&page));
        query.cursor = page["cursor"].as_str().map(str::to_owned);
        if query.cursor.is_none() {
            break;
        }
    }
    assert_eq!(query.cursor, None);
    assert_eq!(paged, rows_of(&at_once), "{query:?}");
}

const NUMBERS: [&str; 3] = ["i", "n", "f"];
const TIMES: [&str; 2] = ["t", "d"];
const TEXTS: [&str; 3] = ["s", "l", "g"];
const SINGLE_VALUED: [&str; 7] = ["i", "n", "f", "t", "d", "s", "g"];
const ATTRIBUTES: [&str; 8] = ["i", "n", "f", "t", "d", "s", "l", "g"];

/// Each byte makes one choice. After the last, the first alternative is always taken.
struct Choices<'a>(std::slice::Iter<'a, u8>);

impl Choices<'_> {
    fn below(&mut self, bound: usize) -> usize {
        self.0.next().map_or(0, |byte| usize::from(*byte) % bound)
    }

    fn one_of(&mut self, alternatives: &[&'static str]) -> &'static str {
        alternatives[self.below(alternatives.len())]
    }

    fn query(&mut self) -> Json {
        let facet = json!({"attribute": self.one_of(&ATTRIBUTES), "disjunctive": self.below(2) == 0});
        let group = json!({"by": [self.group_key()], "metrics": [self.metric()], "offset": self.below(2)});
        let mut sort = Vec::new();
        for _ in 0..self.below(3) {
            sort.push(format!("{}{}", self.one_of(&["", "-"]), self.one_of(&SINGLE_VALUED)));
        }
        json!({
            "search": self.one_of(&["", "", "", "a", "e", "a b", "secret"]),
            "timezone": self.one_of(&["UTC", "Pacific/Apia", "Asia/Kathmandu"]),
            "facets": [facet],
            "metrics": [self.metric()],
            "groups": {"g": group},
            "sort": sort,
            "offset": self.below(2),
            "filter": self.filter(3),
        })
    }

    fn filter(&mut self, depth: usize) -> Json {
        let kinds = if depth == 0 { 4 } else { 7 };
        match self.below(kinds) {
            0 => json!({}),
            1 => self.comparison(&NUMBERS, &["0.01", "-2", "2", "0.5", "1e300", "9223372036854775807"]),
            2 => self.comparison(&TIMES, &["2024-02-29", "0001-01-01", "9999-12-31", "2024-02-29T23:30:00Z"]),
            3 => self.comparison(&TEXTS, &["a", "é", "c", "no", "yes", ""]),
            4 => json!({"$not": self.filter(depth - 1)}),
            5 => json!({"$or": [self.filter(depth - 1), self.filter(depth - 1)]}),
            _ => json!({"$and": [self.filter(depth - 1), self.filter(depth - 1)]}),
        }
    }

    fn comparison(&mut self, attributes: &[&'static str], values: &[&'static str]) -> Json {
        let attribute = self.one_of(attributes);
        let operator = self.one_of(&["eq", "ne", "gt", "gte", "lt", "lte"]);
        let value = if self.below(6) == 5 { Json::Null } else { self.one_of(values).into() };
        json!({attribute: {operator: value}})
    }

    fn metric(&mut self) -> String {
        match self.below(3) {
            0 => "count".to_owned(),
            1 => format!("{}({})", self.one_of(&["sum", "avg", "median"]), self.one_of(&NUMBERS)),
            _ => format!("{}({})", self.one_of(&["count", "distinct", "min", "max"]), self.one_of(&ATTRIBUTES)),
        }
    }

    fn group_key(&mut self) -> String {
        match self.below(3) {
            0 => self.one_of(&ATTRIBUTES).to_owned(),
            1 => format!("{}({})", self.one_of(&["year", "quarter", "month", "week", "day"]), self.one_of(&TIMES)),
            _ => format!("bucket({}, {})", self.one_of(&NUMBERS), self.one_of(&["1", "0.3", "1000"])),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn composed_queries_are_answered() {
        for seed in 0..=u8::MAX {
            let choices: Vec<u8> = (0..64u8).map(|at| seed.wrapping_mul(at).wrapping_add(at / 3)).collect();
            let query = Choices(choices.iter()).query();
            assert!(ask(MIXED, &query_of(&query)).is_ok(), "{query}");
        }
    }
}
