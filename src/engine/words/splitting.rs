//! Finds the words in a text.

use std::ops::Range;

use icu_properties::CodePointMapData;
use icu_properties::props::Script;
use icu_properties::script::ScriptWithExtensions;
use unicode_normalization::char::is_combining_mark;

use super::folding::fold;
use crate::model::limits;

/// No search is longer, and tantivy drops a very long term without a word.
const WORD_BYTES: usize = 16 * limits::SEARCH_CHARS;

/// Korean has spaces, but its names and compounds are written as one.
const UNSPACED_SCRIPTS: [Script; 9] = [
    Script::Han,
    Script::Hiragana,
    Script::Katakana,
    Script::Hangul,
    Script::Bopomofo,
    Script::Thai,
    Script::Lao,
    Script::Khmer,
    Script::Myanmar,
];

pub(crate) struct Word {
    /// Its bytes in the text.
    pub span: Range<usize>,
    pub folded: String,
    /// It is a run in a script that puts no spaces between words, so any part of it may be one.
    pub is_unspaced: bool,
    pub(super) joint: Joint,
}

/// What stands between a word and the one before it.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Joint {
    Apart,
    Apostrophe,
    Punctuation,
}

pub(crate) fn split(text: &str) -> Vec<Word> {
    let mut words = Vec::new();
    // Where the present word starts, and whether it is unspaced.
    let mut open: Option<(usize, bool)> = None;
    for (position, character) in text.char_indices() {
        let kind = if character.is_ascii() {
            character.is_ascii_alphanumeric().then_some(false)
        } else if is_combining_mark(character) {
            open.map(|(_, is_unspaced)| is_unspaced)
        } else {
            (character.is_alphanumeric() && !is_apostrophe(character)).then(|| is_unspaced(character))
        };
        if kind != open.map(|(_, is_unspaced)| is_unspaced) {
            if let Some((start, is_unspaced)) = open {
                push_word(&mut words, text, start..position, is_unspaced);
            }
            open = kind.map(|is_unspaced| (position, is_unspaced));
        }
    }
    if let Some((start, is_unspaced)) = open {
        push_word(&mut words, text, start..text.len(), is_unspaced);
    }
    words
}

fn push_word(words: &mut Vec<Word>, text: &str, span: Range<usize>, is_unspaced: bool) {
    let mut folded = fold(&text[span.clone()]);
    if !is_unspaced {
        folded.truncate(folded.floor_char_boundary(WORD_BYTES));
    }
    let between = words
        .last()
        .filter(|before| !before.is_unspaced && !is_unspaced)
        .map(|before| &text[before.span.end..span.start]);
    let joint = match between {
        Some(between) if between.chars().all(is_apostrophe) => Joint::Apostrophe,
        Some(between) if !between.contains(char::is_whitespace) => Joint::Punctuation,
        _ => Joint::Apart,
    };
    if !folded.is_empty() {
        words.push(Word { span, folded, is_unspaced, joint });
    }
}

fn is_apostrophe(character: char) -> bool {
    matches!(character, '\'' | '’' | '‘' | '`' | '´' | 'ʼ')
}

fn is_unspaced(letter: char) -> bool {
    match CodePointMapData::<Script>::new().get(letter) {
        // Such as ー, which lengthens the vowel of either kana.
        Script::Common => UNSPACED_SCRIPTS.iter().any(|script| ScriptWithExtensions::new().has_script(letter, *script)),
        script => UNSPACED_SCRIPTS.contains(&script),
    }
}
