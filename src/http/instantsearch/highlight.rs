//! Marks the words that a search found.

use std::ops::Range;

use serde_json::{Value as Json, json};

use super::params::SearchParams;
use super::values::text_of;
use crate::engine::words::{self, Word, words};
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
        let mut done = 0;
        for (span, searched) in words::runs(&words::split(text)).flat_map(|run| self.matches_in(text, run)) {
            if span.start >= done {
                let [before, matching] = [done..span.start, span.clone()].map(|part| self.escaped(&text[part]));
                marked.text.extend([&before, &self.opening_tag, &matching, &self.closing_tag].map(String::as_str));
                done = span.end;
            }
            if !marked.matched_words.contains(&searched) {
                marked.matched_words.push(searched);
            }
        }
        marked.text += &self.escaped(&text[done..]);
        marked
    }

    /// In a run of words that no space divides: the bytes of each match, and the searched word.
    fn matches_in(&self, text: &str, run: &[Word]) -> Vec<(Range<usize>, &str)> {
        let from = |start: usize, end: usize, searched: &str| start..start + end_of_match(&text[start..end], searched);
        let mut matches = Vec::new();
        for word in run {
            if !word.is_unspaced {
                let searched = self.searched_word_for(&word.folded);
                matches.extend(searched.map(|searched| (from(word.span.start, word.span.end, searched), searched)));
                continue;
            }
            for searched in self.searched_words.iter().filter(|searched| word.folded.contains(*searched)) {
                let mut starts = text[word.span.clone()].char_indices().map(|(start, _)| word.span.start + start);
                // A character folds to no fewer than a sixth of its bytes.
                let end_after = |start: usize| text.floor_char_boundary(start + 6 * searched.len()).min(word.span.end);
                let start = starts.find(|start| words(&text[*start..end_after(*start)]).concat().starts_with(searched));
                matches.extend(start.map(|start| (from(start, word.span.end, searched), searched.as_str())));
            }
        }
        if matches.is_empty()
            && let Some(searched) = words::joined(run).and_then(|joined| self.searched_word_for(&joined))
        {
            matches.push((from(run[0].span.start, run[run.len() - 1].span.end, searched), searched));
        }
        matches.sort_by_key(|(span, _)| span.start);
        matches
    }

    /// The searched word that is `folded`, else the last one if `folded` starts with it.
    fn searched_word_for(&self, folded: &str) -> Option<&str> {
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

/// Folding may change a word's length, so the match ends where as much as `searched` has been folded.
fn end_of_match(word: &str, searched: &str) -> usize {
    for (end, _) in word.char_indices().skip(1) {
        if words(&word[..end]).concat().len() >= searched.len() {
            return end;
        }
    }
    word.len()
}
