//! Finds new keys that differ from stored ones only in letter case.
//!
//! A source that ignores case lets `acme` become `ACME` as an update. A load of its changes sees only a new key.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Bound;

use crate::engine::{Generation, RowSet, Stored};
use crate::model::scan::{Field, Predicate, Test};
use crate::model::{Batch, Cell, Name, Origin, Result, Schema};

/// How many of a load's new keys are looked at.
const MOST_KEYS: usize = 10_000;
/// OpenSearch takes about a thousand clauses in a query.
const RANGES_IN_A_SCAN: usize = 1_000;

#[derive(Default)]
pub(super) struct RespellingCheck {
    /// Each as it is spelt, by its lower case.
    keys: BTreeMap<String, String>,
    /// For each part of the key: what every other spelling of a new value starts with.
    prefixes: BTreeMap<Name, BTreeSet<String>>,
}

fn spelling(batch: &Batch, row: usize, key: &[Name]) -> String {
    key.iter().map(|part| batch.value(part, row).to_string()).collect::<Vec<_>>().join(", ")
}

/// Another spelling agrees with the text up to some letter, and has that one in the other case.
fn other_beginnings(text: &str) -> Vec<String> {
    let mut beginnings = Vec::new();
    for (at, letter) in text.char_indices() {
        if letter.is_uppercase() {
            beginnings.push(format!("{}{}", &text[..at], letter.to_lowercase()));
        } else if letter.is_lowercase() {
            beginnings.push(format!("{}{}", &text[..at], letter.to_uppercase()));
        }
    }
    beginnings
}

impl RespellingCheck {
    /// Takes the rows that have no `stored` one.
    pub(super) fn add(&mut self, batch: &Batch, stored: &[Option<Stored>], schema: &Schema) {
        let parts = schema.key.iter().filter_map(|part| schema.exact(part));
        let texts: Vec<&Name> = parts
            .filter(|part| part.kind.is_text() && part.origin != Origin::SourceName)
            .map(|part| &part.name)
            .collect();
        if texts.is_empty() {
            return;
        }
        for row in (0..batch.rows).filter(|row| stored[*row].is_none()).take(MOST_KEYS.saturating_sub(self.keys.len()))
        {
            let spelt = spelling(batch, row, &schema.key);
            self.keys.insert(spelt.to_lowercase(), spelt);
            for part in &texts {
                if let Cell::Text(text) = batch.cell(part, row) {
                    self.prefixes.entry((*part).clone()).or_default().extend(other_beginnings(text));
                }
            }
        }
    }

    /// A warning, if a row of the base has such a key. The rows that are `accounted_for` are known to be others, or go.
    pub(super) fn warning(&self, base: &Generation, accounted_for: &RowSet) -> Result<Option<String>> {
        let mut candidates = base.no_rows();
        for (part, prefixes) in &self.prefixes {
            let Some(attribute) = base.schema.exact(part).filter(|attribute| attribute.kind.is_text()) else {
                continue;
            };
            let starting_with =
                |prefix: &String| (Bound::Included(prefix.clone()), Bound::Included(format!("{prefix}{}", char::MAX)));
            let ranges: Vec<_> = prefixes.iter().map(starting_with).collect();
            for ranges in ranges.chunks(RANGES_IN_A_SCAN) {
                let test = Predicate::Test(Field::of(attribute), Test::Texts(ranges.into()));
                candidates.add(&base.select(&Predicate::All(vec![test, base.served()]))?);
            }
        }
        let mut pairs = Vec::new();
        for ids in candidates.without(accounted_for).chunks() {
            let rows = base.read_columns(&ids, &base.schema.key)?;
            for row in 0..rows.rows {
                let old = spelling(&rows, row, &base.schema.key);
                if let Some(new) = self.keys.get(&old.to_lowercase()) {
                    pairs.push((old, new));
                }
            }
        }
        let Some((old, new)) = pairs.first() else { return Ok(None) };
        Ok(Some(format!(
            "{} new key(s) differ from stored ones only in letter case, such as `{new}` from `{old}`, and both rows \
             are kept; if the source has only the new one, a load of type `deletes` removes the other",
            pairs.len()
        )))
    }
}
