//! Finds the indexed words that a mistyped one may have been meant for.

use std::collections::BTreeSet;

use super::segments::Segments;
use crate::model::scan::Field;
use crate::model::{Budget, Result};

/// The terms that one pass compares. A hint must not slow down a search that finds nothing.
const MOST_COMPARED: usize = 200_000;
const MOST_WORDS: usize = 8;

impl Segments {
    /// The nearest first. They may be those of rows that are deleted, or that the caller may not see.
    pub(in crate::engine) fn near_words(&self, columns: &[Field], word: &str, budget: &Budget) -> Result<Vec<String>> {
        let most_typos = match word.chars().count() {
            0..3 => return Ok(Vec::new()),
            3..8 => 1,
            _ => 2,
        };
        let mut near = BTreeSet::new();
        // The first letter is seldom the wrong one.
        for start in [&word[..word.ceil_char_boundary(1)], ""] {
            let mut compared = 0;
            let mut compare = |term: &str| {
                if term.chars().count().abs_diff(word.chars().count()) <= most_typos {
                    let typos = strsim::osa_distance(term, word);
                    if typos <= most_typos {
                        near.insert((typos, term.to_owned()));
                    }
                }
                compared += 1;
                compared < MOST_COMPARED
            };
            for masked in &self.segments {
                for column in columns {
                    masked.segment.visit_terms(&column.id, start, budget, &mut compare)?;
                }
            }
            if !near.is_empty() {
                break;
            }
        }
        Ok(near.into_iter().take(MOST_WORDS).map(|(_, term)| term).collect())
    }
}
