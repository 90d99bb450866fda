//! What counts as a word, in every engine.

use std::borrow::Cow;

use tantivy::tokenizer::{AsciiFoldingFilter, LowerCaser, SimpleTokenizer, TextAnalyzer};
use unicode_normalization::UnicodeNormalization;
use unicode_normalization::char::is_combining_mark;

use crate::model::limits;

pub(super) fn analyzer() -> TextAnalyzer {
    TextAnalyzer::builder(SimpleTokenizer::default()).filter(LowerCaser).filter(AsciiFoldingFilter).build()
}

/// Strips accents that ASCII folding does not know, and cuts words to a length that no search exceeds, since
/// tantivy silently drops very long ones.
pub(super) fn prepared(text: &str) -> Cow<'_, str> {
    if text.is_ascii() && text.len() <= limits::SEARCH_CHARS {
        return Cow::Borrowed(text);
    }
    let mut kept = String::with_capacity(text.len());
    let mut word_length = 0;
    for letter in text.nfd() {
        if is_combining_mark(letter) {
            continue;
        }
        let letter = if letter == 'ς' { 'σ' } else { letter };
        word_length = if letter.is_alphanumeric() { word_length + 1 } else { 0 };
        if word_length <= 4 * limits::SEARCH_CHARS {
            kept.push(letter);
        }
    }
    Cow::Owned(kept)
}

/// The words of a text as they are indexed: lower case, without accents.
pub(crate) fn words(text: &str) -> Vec<String> {
    let mut words = Vec::new();
    analyzer().token_stream(&prepared(text)).process(&mut |token| words.push(token.text.clone()));
    words
}
