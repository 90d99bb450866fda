//! Offers another search in place of one that found nothing.
//!
//! Each word that is offered is tried among the rows of the query's filter and the caller's grant, so it tells nothing
//! of other rows.

use super::page;
use super::search::Search;
use super::selection::Selection;
use crate::engine::words::{self, Wanted};
use crate::live::names::Names;
use crate::model::query::Query;
use crate::model::scan::{Found, Page, Scan, Term};
use crate::model::{Result, Value};

/// A longer search is seldom typed.
const MOST_WORDS: usize = 8;

pub(in crate::live) fn did_you_mean(query: &Query, names: &Names) -> Result<Option<String>> {
    // A cluster gives no near words, so trying the typed ones there would only cost requests.
    if names.generation.engine().is_some() {
        return Ok(None);
    }
    let text = query.search.as_deref().unwrap_or_default();
    let typed = words::split(text);
    if typed.is_empty() || typed.len() > MOST_WORDS {
        return Ok(None);
    }
    let trial = Trial { query, names, search: Search::new(query, names)? };
    let mut mended = text.to_owned();
    // From the end, so that the spans of the others stay right.
    for (position, word) in typed.iter().enumerate().rev() {
        let is_spelled = !word.is_unspaced && word.folded.chars().all(char::is_alphabetic);
        if !is_spelled || trial.with_word(&word.folded, position + 1 == typed.len(), 0)?.total > 0 {
            continue;
        }
        let Some(better) = trial.nearest(&word.folded)? else { return Ok(None) };
        mended.replace_range(word.span.clone(), &better);
    }
    let finds_rows = mended != text && trial.find(words::wanted(&mended), 0)?.total > 0;
    Ok(finds_rows.then_some(mended))
}

struct Trial<'a> {
    query: &'a Query,
    names: &'a Names<'a>,
    search: Search,
}

impl Trial<'_> {
    /// The nearest word that some row has, as that row spells it.
    fn nearest(&self, word: &str) -> Result<Option<String>> {
        let columns = self.search.columns(self.names);
        for near in self.names.generation.near_words(&columns, word, self.names.context.budget)? {
            if let Some(row) = self.with_word(&near, false, 1)?.rows.first() {
                return Ok(Some(row.iter().find_map(|value| spelling_in(value, &near)).unwrap_or(near)));
            }
        }
        Ok(None)
    }

    fn with_word(&self, word: &str, is_prefix: bool, rows: usize) -> Result<Found> {
        self.find(vec![Wanted { terms: vec![Term { text: word.to_owned(), is_prefix }], joined: None }], rows)
    }

    /// The rows show the searched columns.
    fn find(&self, wanted: Vec<Wanted>, rows: usize) -> Result<Found> {
        let predicate = Selection::new(self.query, self.names, &self.search.for_words(wanted))?.whole();
        let select = self.search.columns(self.names);
        let sort = page::tie_breakers(&self.names.generation.schema).into_iter().map(|field| (field, false)).collect();
        let page = Page { select, sort, limit: rows, ..Page::default() };
        self.names.generation.scan(&Scan {
            predicate,
            tallies: Vec::new(),
            page,
            budget: self.names.context.budget.clone(),
        })
    }
}

fn spelling_in(value: &Value, folded: &str) -> Option<String> {
    match value {
        Value::List(items) => items.iter().find_map(|item| spelling_in(item, folded)),
        Value::Text(text) => {
            words::split(text).into_iter().find(|word| word.folded == folded).map(|word| text[word.span].to_owned())
        }
        _ => None,
    }
}
