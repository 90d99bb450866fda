//! Plans a search for words. Every word must occur, the last as a prefix.

use super::syntax::at_most;
use crate::engine::words;
use crate::live::names::{Names, StoredColumns};
use crate::model::query::Query;
use crate::model::scan::{Predicate, Relevance, Test};
use crate::model::{Attribute, Result, Under, limits};

pub(super) fn words_of(search: Option<&str>) -> Result<Vec<String>> {
    let search = search.unwrap_or_default();
    at_most(search.chars().count(), limits::SEARCH_CHARS, "the search's length")?;
    let words = words(search);
    at_most(words.len(), limits::SEARCH_WORDS, "the search's number of words")?;
    Ok(words)
}

/// A query's `search` and `search_in`.
pub(super) struct Search {
    pub words: Vec<String>,
    /// The attributes that are read.
    names: Vec<String>,
}

impl Search {
    pub(super) fn new(query: &Query, names: &Names) -> Result<Self> {
        let words = words_of(query.search.as_deref()).under("search")?;
        let Some(chosen) = &query.search_in else {
            let searched = names.generation.schema.attributes.iter().filter(|attribute| attribute.search);
            return Ok(Self { words, names: searched.map(|attribute| attribute.name.to_string()).collect() });
        };
        at_most(chosen.len(), limits::LIST_ITEMS, "the length of `search_in`").under("search_in")?;
        for (position, name) in chosen.iter().enumerate() {
            let is_searched = |_: &Names, attribute: &Attribute| {
                if !attribute.search {
                    bail!(
                        InvalidQuery,
                        "`{name}` is not searched; give it `search = true` under [attributes], and load it again"
                    );
                }
                Ok(Predicate::NEVER)
            };
            names.on_stored(name, is_searched).under(position).under("search_in")?;
        }
        Ok(Self { words, names: chosen.clone() })
    }

    /// The rows that have each word in one of the attributes.
    pub(super) fn predicate(&self, names: &Names) -> Result<Predicate> {
        let mut each_word = Vec::new();
        for (position, word) in self.words.iter().enumerate() {
            let test = Test::Word { word: word.clone(), prefix: position + 1 == self.words.len() };
            let has_word =
                |names: &Names, attribute: &Attribute| Ok(in_attribute(&names.stored_columns(attribute), &test));
            each_word.push(Predicate::Any(
                self.names.iter().map(|name| names.on_stored(name, has_word)).collect::<Result<_>>()?,
            ));
        }
        Ok(Predicate::All(each_word))
    }

    /// Only the dataset's own attributes rank its rows.
    pub(super) fn relevance(&self, names: &Names) -> Relevance {
        let own = self.names.iter().filter_map(|name| names.generation.schema.find(name));
        let columns = own.flat_map(|attribute| names.stored_columns(attribute).preferred_first()).collect();
        Relevance { words: self.words.clone(), columns }
    }
}

fn in_attribute(columns: &StoredColumns, test: &Test) -> Predicate {
    let in_default = Predicate::Test(columns.default.clone(), test.clone());
    let Some(translation) = &columns.translation else {
        return Predicate::Any(vec![in_default]);
    };
    let in_translation = Predicate::Test(translation.clone(), test.clone());
    let untranslated = Predicate::missing(translation.clone());
    Predicate::Any(vec![in_translation, Predicate::All(vec![untranslated, in_default])])
}

/// Whether a search for `wanted` finds `text`.
pub(super) fn finds(wanted: &[String], text: &str) -> bool {
    let Some((last, earlier)) = wanted.split_last() else { return true };
    let found = words(text);
    earlier.iter().all(|word| found.contains(word)) && found.iter().any(|word| word.starts_with(last))
}
