//! What must hold for any cursor.

use serde_json::json;

use super::home::{self, GRANTED, GRANTED_ROWS, MIXED, ask, query_of, rows_of};
use crate::live::{decrypt_cursor, encrypt_cursor};
use crate::model::Code;

const SORTS: [&str; 6] = ["i", "-i", "-n", "s", "-t", "f"];

/// The input's first byte chooses a sort, and the others change a true cursor, from its end.
///
/// A change to the encrypted text is always refused. A change that is encrypted with the home's key is refused, or
/// leads to the last of the granted rows in their order.
pub fn cursors(input: &[u8]) {
    let Some((sort, changes)) = input.split_first() else { return };
    let mut query = query_of(&json!({"sort": [SORTS[usize::from(*sort) % SORTS.len()]]}));
    let in_order = ask(GRANTED, &query).unwrap();
    query.limit = Some(1);
    let first_page = ask(MIXED, &query).unwrap();
    let cursor = first_page["cursor"].as_str().unwrap();
    query.limit = None;

    let garbled = String::from_utf8_lossy(&changed(cursor.as_bytes(), changes)).into_owned();
    if garbled != cursor {
        query.cursor = Some(garbled);
        assert_eq!(ask(MIXED, &query).unwrap_err().code, Code::InvalidCursor);
    }

    let owner = &home::live().catalog.owner;
    let plain = decrypt_cursor(cursor, owner).unwrap();
    let forged = changed(&plain, changes);
    let is_unchanged = forged == plain;
    query.cursor = Some(encrypt_cursor(forged, owner));
    match ask(MIXED, &query) {
        Ok(page) => {
            assert_eq!(page["generation"], first_page["generation"]);
            assert_eq!(page["total"], GRANTED_ROWS);
            assert!(rows_of(&in_order).ends_with(rows_of(&page)), "{page}");
            if is_unchanged {
                assert_eq!(rows_of(&page), &rows_of(&in_order)[1..]);
            }
        }
        Err(error) => {
            assert!(!is_unchanged, "{error}");
            assert!(matches!(error.code, Code::InvalidCursor | Code::GenerationGone | Code::Behind), "{error}");
        }
    }
}

/// Flips the bits of `changes`, from the last byte backwards. Further changes go in front.
fn changed(bytes: &[u8], changes: &[u8]) -> Vec<u8> {
    let mut changed = vec![0; changes.len().saturating_sub(bytes.len())];
    changed.extend(bytes);
    for (byte, change) in changed.iter_mut().rev().zip(changes) {
        *byte ^= change;
    }
    changed
}
