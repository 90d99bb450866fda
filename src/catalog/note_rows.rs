//! The table of notes.

use std::collections::BTreeMap;

use rusqlite::Connection;
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::rows::{bytes_in, records};
use crate::engine::sealed;
use crate::model::Result;

pub(super) type Notes = BTreeMap<String, serde_json::Value>;

/// Starts the name of a counter.
pub(super) const SURROGATE: &str = "surrogate/";

pub(super) fn set(catalog: &Connection, name: &str, value: &impl Serialize) -> Result<()> {
    catalog.execute("INSERT OR REPLACE INTO notes VALUES (?, ?)", (name, sealed::to_string(value)))?;
    Ok(())
}

pub(super) fn get<T: DeserializeOwned>(catalog: &Connection, name: &str) -> Result<Option<T>> {
    Ok(records(catalog, "SELECT value FROM notes WHERE name = ?", [name])?.pop())
}

/// Those that match their checksums.
pub(super) fn all_sound(catalog: &Connection) -> Result<Notes> {
    let mut statement = catalog.prepare_cached("SELECT name, value FROM notes")?;
    let mut rows = statement.query([])?;
    let mut notes = Notes::new();
    while let Some(row) = rows.next()? {
        if let (Ok(name), Ok(value)) = (row.get(0), sealed::from_bytes(bytes_in(row, 1)?, "a note")) {
            notes.insert(name, value);
        }
    }
    Ok(notes)
}

/// The notes of both. Where they differ, the `newer` counts, but a counter never goes back.
pub(super) fn merged(older: &Notes, mut newer: Notes) -> Notes {
    for (name, value) in older {
        let newer_value = newer.entry(name.clone()).or_insert_with(|| value.clone());
        if name.starts_with(SURROGATE) && newer_value.as_i64() < value.as_i64() {
            *newer_value = value.clone();
        }
    }
    newer
}

/// Those of `notes` that a table which holds `stored` has yet to get.
pub(super) fn changed_from(stored: &Notes, mut notes: Notes) -> Notes {
    notes.retain(|name, value| stored.get(name) != Some(value));
    notes
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn the_newer_note_counts_but_a_counter_never_goes_back() {
        let notes = |value| serde_json::from_value::<Notes>(value).unwrap();
        let older = notes(json!({"surrogate/a": 9, "surrogate/b": 1, "watch/a": "old", "plan/p": 1}));
        let newer = notes(json!({"surrogate/a": 4, "surrogate/b": 2, "watch/a": "new"}));
        let expected = json!({"surrogate/a": 9, "surrogate/b": 2, "watch/a": "new", "plan/p": 1});
        assert_eq!(merged(&older, newer), notes(expected));
    }
}
