//! Plans a search for words. Every word must occur, the last as a prefix.

use super::syntax::at_most;
use crate::engine::words;
use crate::live::names::{Names, StoredColumns};
use crate::model::scan::{Predicate, Relevance, Test};
use crate::model::{Result, limits};

pub(super) fn words_of(search: Option<&str>) -> Result<Vec<String>> {
    let search = search.unwrap_or_default();
    at_most(search.chars().count(), limits::SEARCH_CHARS, "the search's length")?;
    let words = words(search);
    at_most(words.len(), limits::SEARCH_WORDS, "the search's number of words")?;
    Ok(words)
}

/// The rows that have each word in one of their searched attributes.
pub(super) fn predicate(words: &[String], names: &Names) -> Predicate {
    let searched = names.searched();
    let mut each_word = Vec::new();
    for (position, word) in words.iter().enumerate() {
        let test = Test::Word { word: word.clone(), prefix: position + 1 == words.len() };
        each_word.push(Predicate::Any(searched.iter().map(|columns| in_attribute(columns, &test)).collect()));
    }
    Predicate::All(each_word)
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

pub(super) fn relevance(words: Vec<String>, names: &Names) -> Relevance {
    let columns = names.searched().into_iter().flat_map(StoredColumns::preferred_first).collect();
    Relevance { words, columns }
}

/// Whether a search for `wanted` finds `text`.
pub(super) fn finds(wanted: &[String], text: &str) -> bool {
    let Some((last, earlier)) = wanted.split_last() else { return true };
    let found = words(text);
    earlier.iter().all(|word| found.contains(word)) && found.iter().any(|word| word.starts_with(last))
}
