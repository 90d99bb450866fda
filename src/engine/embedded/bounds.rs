//! What is known of a segment's column without reading it.

use std::ops::Bound;

use serde::{Deserialize, Serialize};

use super::encoded::{Domain, EncodedColumn};
use crate::model::Cell;
use crate::model::scan::Test;

/// A longer text is not kept whole.
const TEXT_BYTES: usize = 40;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Bounds {
    pub has_nulls: bool,
    /// Whether a row may have several values.
    pub has_lists: bool,
    pub values: ValueBounds,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) enum ValueBounds {
    /// Every row is null.
    None,
    /// Every value lies a multiple of `step` above the least. That is 0 if there is only one.
    Numbers { least: i64, greatest: i64, step: u64 },
    /// No text sorts before `low` or after `high`.
    Texts { low: String, high: String },
}

impl Bounds {
    pub(super) const ALL_NULL: Self = Self { has_nulls: true, has_lists: false, values: ValueBounds::None };

    pub(super) fn of(column: &EncodedColumn) -> Self {
        let values = match (column.cell(column.highest.min(1)), column.cell(column.highest)) {
            (Cell::Number(least), Cell::Number(greatest)) => {
                let step = match column.domain {
                    _ if least == greatest => 0,
                    Domain::Spaced { step, .. } => step,
                    _ => 1,
                };
                ValueBounds::Numbers { least, greatest, step }
            }
            (Cell::Text(least), Cell::Text(greatest)) => {
                ValueBounds::Texts { low: start_of(least).to_owned(), high: text_not_before(greatest) }
            }
            _ => ValueBounds::None,
        };
        Self { has_nulls: column.has_nulls, has_lists: column.offsets.is_some(), values }
    }

    /// No value sorts before the first or after the second. Both are null if there is no value.
    pub(super) fn cells(&self) -> (Cell<'_>, Cell<'_>) {
        match &self.values {
            ValueBounds::None => (Cell::Null, Cell::Null),
            ValueBounds::Numbers { least, greatest, .. } => (Cell::Number(*least), Cell::Number(*greatest)),
            ValueBounds::Texts { low, high } => (Cell::Text(low), Cell::Text(high)),
        }
    }

    /// Whether no row can pass.
    pub(super) fn rule_out(&self, test: &Test) -> bool {
        match (&self.values, test) {
            (ValueBounds::None, _) => true,
            (ValueBounds::Numbers { least, greatest, .. }, Test::Numbers(ranges)) => {
                ranges.iter().all(|(first, last)| last < least || first > greatest)
            }
            (ValueBounds::Texts { low, high }, Test::Texts(ranges)) => ranges.iter().all(|(first, last)| {
                let ends_before = matches!(last, Bound::Included(last) | Bound::Excluded(last) if last < low);
                let starts_after = matches!(first, Bound::Included(first) | Bound::Excluded(first) if first > high);
                ends_before || starts_after
            }),
            _ => false,
        }
    }

    /// Whether every row passes.
    pub(super) fn guarantee(&self, test: &Test) -> bool {
        match (&self.values, test) {
            _ if self.has_nulls => false,
            (_, Test::Present) => true,
            (ValueBounds::Numbers { least, greatest, .. }, Test::Numbers(ranges)) => {
                ranges.iter().any(|(first, last)| first <= least && greatest <= last)
            }
            _ => false,
        }
    }
}

fn start_of(text: &str) -> &str {
    &text[..text.floor_char_boundary(TEXT_BYTES)]
}

/// The text if it is short. Otherwise its start, followed by a character that sorts after what was cut off.
fn text_not_before(text: &str) -> String {
    let start = start_of(text);
    match text[start.len()..].chars().next() {
        None | Some(char::MAX) => text.to_owned(),
        Some(_) => format!("{start}{}", char::MAX),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_text_lies_between_its_short_bounds() {
        for rest in ["", "a", "éa", "\u{10fffe}\u{10ffff}", "\u{10ffff}\u{10ffff}a"] {
            for length in TEXT_BYTES - 4..=TEXT_BYTES + 1 {
                let text = "m".repeat(length) + rest + &"z".repeat(100 * usize::from(rest == "a"));
                let (low, high) = (start_of(&text), text_not_before(&text));
                assert!(low <= text.as_str() && text <= high, "{text:?}");
                assert!(high.len() < TEXT_BYTES + 12);
            }
        }
    }
}
