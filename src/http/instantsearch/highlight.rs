//! Marks the words that a search found.

use serde_json::{Value as Json, json};

use super::params::SearchParams;
use super::values::text_of;
use crate::engine::words;
use crate::model::Value;

/// What InstantSearch.js asks for when it escapes the text itself.
const PLACEHOLDER_TAG: &str = "__ais-highlight__";
/// A longer tag is ignored.
const TAG_BYTES: usize = 200;

pub(super) struct Highlighter {
    searched_words: Vec<String>,
    opening_tag: String,
    closing_tag: String,
}

pub(super) struct Marked<'a> {
    /// With its matches in tags.
    pub text: String,
    /// The searched words that it holds.
    matched_words: Vec<&'a str>,
}

impl Highlighter {
    pub(super) fn new(search: Option<&str>, params: &SearchParams) -> Self {
        Self {
            searched_words: words(search.unwrap_or_default()),
            opening_tag: tag(params.highlight_pre_tag.as_deref(), "<em>"),
            closing_tag: tag(params.highlight_post_tag.as_deref(), "</em>"),
        }
    }

    /// The entry in `_highlightResult` for a value of a searched attribute.
    pub(super) fn searched(&self, value: &Value) -> Json {
        if let Value::List(items) = value {
            return items.iter().map(|item| self.searched(item)).collect();
        }
        self.entry(self.mark(&text_of(value)))
    }

    /// The same for another attribute, in which nothing matches.
    pub(super) fn unsearched(&self, value: &Value) -> Json {
        if let Value::List(items) = value {
            return items.iter().map(|item| self.unsearched(item)).collect();
        }
        self.entry(Marked { text: self.escaped(&text_of(value)), matched_words: Vec::new() })
    }

    fn entry(&self, marked: Marked) -> Json {
        let level = if marked.matched_words.is_empty() {
            "none"
        } else if marked.matched_words.len() < self.searched_words.len() {
            "partial"
        } else {
            "full"
        };
        json!({"value": marked.text, "matchLevel": level, "matchedWords": marked.matched_words})
    }

    pub(super) fn mark(&self, text: &str) -> Marked<'_> {
        if self.searched_words.is_empty() {
            return Marked { text: self.escaped(text), matched_words: Vec::new() };
        }
        let mut marked = Marked { text: String::new(), matched_words: Vec::new() };
        let mut rest = text;
        while let Some(start) = rest.find(is_in_word) {
            marked.text += &self.escaped(&rest[..start]);
            rest = &rest[start..];
            let word = &rest[..rest.find(|character| !is_in_word(character)).unwrap_or(rest.len())];
            rest = &rest[word.len()..];

            let Some(searched) = self.searched_word_for(word) else {
                marked.text += word;
                continue;
            };
            let (matching, remainder) = word.split_at(end_of_match(word, searched));
            marked.text.extend([&self.opening_tag, matching, &self.closing_tag, remainder]);
            if !marked.matched_words.contains(&searched) {
                marked.matched_words.push(searched);
            }
        }
        marked.text += &self.escaped(rest);
        marked
    }

    /// The searched word that is `word`, else the last one if `word` starts with it.
    fn searched_word_for(&self, word: &str) -> Option<&str> {
        let folded = words(word).concat();
        if let Some(same) = self.searched_words.iter().find(|searched| **searched == folded) {
            return Some(same);
        }
        let last = self.searched_words.last()?;
        if folded.starts_with(last) { Some(last) } else { None }
    }

    /// Where the tags are markup, the client writes the result into its page as it is, so the data is escaped here.
    fn escaped(&self, text: &str) -> String {
        if self.opening_tag == PLACEHOLDER_TAG {
            return text.to_owned();
        }
        text.replace('&', "&amp;")
            .replace('<', "&lt;")
            .replace('>', "&gt;")
            .replace('"', "&quot;")
            .replace('\'', "&#39;")
    }
}

fn tag(given: Option<&str>, default: &str) -> String {
    match given {
        Some(tag) if tag.len() <= TAG_BYTES => tag.to_owned(),
        _ => default.to_owned(),
    }
}

fn is_in_word(character: char) -> bool {
    character.is_alphanumeric() || unicode_normalization::char::is_combining_mark(character)
}

/// Folding may change a word's length, so the match ends where as much as `searched` has been folded.
fn end_of_match(word: &str, searched: &str) -> usize {
    for (end, _) in word.char_indices().skip(1) {
        if words(&word[..end]).concat().len() >= searched.len() {
            return end;
        }
    }
    word.len()
}
