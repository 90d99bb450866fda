//! What a search looks for and what an index holds, in every engine.
//!
//! A text is split into words (`splitting.rs`), which are folded (`folding.rs`). Its *terms* are its words, each run of
//! words that only punctuation divides written as one, and in a script without spaces the start of every suffix.

mod folding;
mod splitting;

pub(crate) use splitting::{Word, split};

use self::splitting::Joint;
use crate::model::limits;
use crate::model::scan::Term;

/// Of a run in a script without spaces, this many characters from each position are a term.
const SUFFIX_CHARS: usize = 6;
/// A longer run of words is not written as one. That spares an index the UUIDs.
const JOINED_BYTES: usize = 30;

/// A part of a search. A text holds it if it has all its terms, or has them written as one.
#[derive(Clone)]
pub(crate) struct Wanted {
    pub terms: Vec<Term>,
    pub joined: Option<Term>,
}

/// The words of a text: lower case, without accents.
pub(crate) fn words(text: &str) -> Vec<String> {
    split(text).into_iter().map(|word| word.folded).collect()
}

/// The runs of words that no space divides.
pub(crate) fn runs(words: &[Word]) -> impl Iterator<Item = &[Word]> {
    words.chunk_by(|_, next| next.joint != Joint::Apart)
}

/// The words as one, if they are several and short enough.
pub(crate) fn joined(words: &[Word]) -> Option<String> {
    let is_short = words.iter().map(|word| word.folded.len()).sum::<usize>() <= JOINED_BYTES;
    (words.len() > 1 && is_short).then(|| words.iter().map(|word| word.folded.as_str()).collect())
}

/// Calls `visit` with each term that an index holds of the text.
pub(super) fn for_each_term(text: &str, mut visit: impl FnMut(&str)) {
    let mut lowercase = String::new();
    // No run has a space in it, and most are one plain word, which needs neither splitting nor folding.
    for piece in text.split_ascii_whitespace() {
        let word = piece.trim_end_matches(|character: char| character.is_ascii_punctuation());
        if word.is_empty()
            || word.len() > limits::SEARCH_CHARS
            || !word.bytes().all(|byte| byte.is_ascii_alphanumeric())
        {
            for_each_term_of_runs(piece, &mut visit);
        } else if word.bytes().any(|byte| byte.is_ascii_uppercase()) {
            word.clone_into(&mut lowercase);
            lowercase.make_ascii_lowercase();
            visit(&lowercase);
        } else {
            visit(word);
        }
    }
}

fn for_each_term_of_runs(text: &str, visit: &mut impl FnMut(&str)) {
    for run in runs(&split(text)) {
        for word in run {
            if word.is_unspaced {
                word.folded.char_indices().for_each(|(start, _)| visit(first_characters(&word.folded[start..])));
            } else {
                visit(&word.folded);
            }
        }
        // `O'Brien-Smith` has `obrien` as well as `obriensmith`.
        let names = run.chunk_by(|_, next| next.joint == Joint::Apostrophe).filter(|name| name.len() < run.len());
        names.chain([run]).filter_map(joined).for_each(|term| visit(&term));
    }
}

fn first_characters(text: &str) -> &str {
    text.char_indices().nth(SUFFIX_CHARS).map_or(text, |(end, _)| &text[..end])
}

/// The last word may be the start of a longer one.
pub(crate) fn wanted(search: &str) -> Vec<Wanted> {
    let words = split(search);
    let mut parts = Vec::new();
    let mut words_left = words.len();
    for run in runs(&words) {
        let mut terms = Vec::new();
        for word in run {
            words_left -= 1;
            if word.is_unspaced {
                terms.extend(windows(&word.folded).map(|text| Term { text: text.to_owned(), is_prefix: true }));
            } else {
                terms.push(Term { text: word.folded.clone(), is_prefix: words_left == 0 });
            }
        }
        parts.push(Wanted { terms, joined: joined(run).map(|text| Term { text, is_prefix: words_left == 0 }) });
    }
    parts
}

/// Pieces that cover the text, each overlapping the next by half.
fn windows(text: &str) -> impl Iterator<Item = &str> {
    let starts: Vec<usize> = text.char_indices().map(|(start, _)| start).collect();
    let last = starts.len().saturating_sub(SUFFIX_CHARS);
    (0..last).step_by(SUFFIX_CHARS / 2).chain([last]).map(move |position| first_characters(&text[starts[position]..]))
}

pub(super) fn has_term(text: &str, term: &Term) -> bool {
    let mut is_found = false;
    for_each_term(text, |own| is_found |= if term.is_prefix { own.starts_with(&term.text) } else { own == term.text });
    is_found
}

/// Whether the search finds the text.
pub(crate) fn finds(search: &[Wanted], text: &str) -> bool {
    let has = |term: &Term| has_term(text, term);
    search.iter().all(|part| part.terms.iter().all(has) || part.joined.as_ref().is_some_and(has))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::model::seeded())]
        #[test]
        fn plain_words_have_the_terms_that_splitting_gives_and_a_text_finds_itself(text in "[aB1 \\t.'\\-éß物流ｶﾞ\\u{301}]{0,24}") {
            let (mut quick, mut split) = (Vec::new(), Vec::new());
            for_each_term(&text, |term| quick.push(term.to_owned()));
            for_each_term_of_runs(&text, &mut |term| split.push(term.to_owned()));
            prop_assert_eq!(quick, split);
            prop_assert!(finds(&wanted(&text), &text));
        }
    }
}
