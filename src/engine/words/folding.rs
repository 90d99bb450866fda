//! Writes a word so that its letter case, its accents and the width of its letters make no difference.

use icu_properties::props::{Script, VariationSelector};
use icu_properties::{CodePointMapData, CodePointSetData};
use tantivy::tokenizer::{AsciiFoldingFilter, RawTokenizer, TextAnalyzer};
use unicode_normalization::UnicodeNormalization;
use unicode_normalization::char::is_combining_mark;

pub(super) fn fold(word: &str) -> String {
    if word.is_ascii() {
        return word.to_ascii_lowercase();
    }
    let mut marks_are_accents = true;
    let is_kept = |character: &char| {
        if !is_combining_mark(*character) {
            marks_are_accents = takes_accents(*character);
            // Some signs decompose into letters with a space or a slash.
            return character.is_alphanumeric();
        }
        !marks_are_accents && !is_variation_selector(*character)
    };
    let lowercase = word.nfkd().flat_map(char::to_lowercase).map(|letter| if letter == 'ς' { 'σ' } else { letter });
    let bare: String = lowercase.filter(is_kept).nfc().collect();
    if bare.is_ascii() { bare } else { with_plain_latin(&bare) }
}

/// In other scripts a mark is a vowel, or makes another consonant: ガ is not カ.
fn takes_accents(letter: char) -> bool {
    const SCRIPTS: [Script; 7] = [
        Script::Latin,
        Script::Greek,
        Script::Cyrillic,
        Script::Arabic,
        Script::Hebrew,
        Script::Syriac,
        Script::Common,
    ];
    SCRIPTS.contains(&CodePointMapData::<Script>::new().get(letter))
}

fn is_variation_selector(mark: char) -> bool {
    CodePointSetData::new::<VariationSelector>().contains(mark)
}

/// Unicode does not decompose `ß`, `ø` or `ł`.
fn with_plain_latin(word: &str) -> String {
    let mut analyzer = TextAnalyzer::builder(RawTokenizer::default()).filter(AsciiFoldingFilter).build();
    let mut plain = String::new();
    analyzer.token_stream(word).process(&mut |token| plain.push_str(&token.text));
    plain.make_ascii_lowercase();
    plain
}
