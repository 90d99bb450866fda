//! Where a page ended: in which generations, of which query, at which row.
//!
//! A cursor is encrypted. Its position counts rows that its reader may not see, and a forged one could pair new facts
//! with an old dimension.

use aws_lc_rs::aead::{AES_256_GCM_SIV, Aad, LessSafeKey, NONCE_LEN, Nonce, UnboundKey};
use aws_lc_rs::digest::{SHA256, digest};
use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use serde::{Deserialize, Serialize};
use serde_json::json;
use xxhash_rust::xxh3::xxh3_64;

use crate::engine::folder::Owner;
use crate::model::query::{Filter, Query};
use crate::model::{GenerationName, Result};

#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Cursor {
    /// The dataset's own first, then those of the other datasets that go with it.
    pub generations: Vec<GenerationName>,
    /// A node that is not there yet may lack those generations.
    pub publication: u64,
    pub fingerprint: u64,
    /// Of a fixed width, so that the cursor's length says nothing of it.
    #[serde(with = "postcard::fixint::le")]
    pub position: u64,
    /// The clock of the first page, if that read it.
    pub now: Option<i64>,
    /// Of those datasets' models.
    #[serde(with = "postcard::fixint::le")]
    pub model: u64,
}

impl Cursor {
    /// Of what decides the rows and their order. The limit, the columns and the facets may differ between pages.
    /// With the row filter in it, no reader can start from a row that only another was shown.
    pub(super) fn fingerprint(query: &Query, row_filter: Option<&Filter>) -> u64 {
        let Query {
            search,
            search_in,
            computed,
            filter,
            sort,
            deleted,
            versions,
            language,
            timezone,
            now,
            collation,
            fiscal_year_start,
            ..
        } = query;
        let mut deciding = json!([
            search,
            search_in,
            computed,
            filter,
            sort,
            deleted,
            versions,
            language,
            timezone,
            now,
            collation,
            fiscal_year_start,
            row_filter
        ]);
        deciding.sort_all_objects();
        xxh3_64(deciding.to_string().as_bytes())
    }

    pub(super) fn encode(&self, home: &Owner) -> String {
        encrypt(postcard::to_stdvec(self).expect("a cursor always serializes"), home)
    }

    /// The cursor that it gives names at least one generation.
    pub(super) fn decode(text: &str, home: &Owner) -> Result<Self> {
        if let Some(plain) = decrypt(text, home)
            && let Ok(cursor) = postcard::from_bytes::<Self>(&plain)
            && !cursor.generations.is_empty()
        {
            return Ok(cursor);
        }
        bail!(InvalidCursor, "this is not a cursor that an answer gave")
    }
}

pub(crate) fn encrypt(mut bytes: Vec<u8>, home: &Owner) -> String {
    key(home).seal_in_place_append_tag(nonce(), Aad::empty(), &mut bytes).expect("a cursor is short");
    URL_SAFE_NO_PAD.encode(bytes)
}

/// `None` unless this home encrypted exactly this text.
pub(crate) fn decrypt(text: &str, home: &Owner) -> Option<Vec<u8>> {
    let mut bytes = URL_SAFE_NO_PAD.decode(text).ok()?;
    let plain = key(home).open_in_place(nonce(), Aad::empty(), &mut bytes).ok()?;
    Some(plain.to_vec())
}

fn key(home: &Owner) -> LessSafeKey {
    let key = UnboundKey::new(&AES_256_GCM_SIV, digest(&SHA256, home.0.as_bytes()).as_ref());
    LessSafeKey::new(key.expect("SHA-256 gives the 32 bytes of a key"))
}

/// With GCM-SIV, a nonce that is used again shows only whether two cursors are the same.
fn nonce() -> Nonce {
    Nonce::assume_unique_for_key([0; NONCE_LEN])
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::model::seeded())]
        #[test]
        fn a_cursor_reads_back_and_a_cut_or_foreign_one_is_refused(fingerprint: u64, position: u64, job in 1..i64::MAX, cut in 2usize..12) {
            let cursor = Cursor { generations: vec![format!("a-b-{job}").parse().unwrap()], publication: 1, fingerprint, position, now: Some(job), model: 1 };
            let (home, other) = (Owner("a".into()), Owner("b".into()));
            let text = cursor.encode(&home);
            prop_assert!(Cursor::decode(&text, &other).is_err());
            prop_assert!(Cursor::decode(&text[..text.len() - cut], &home).is_err());
            prop_assert_eq!(&Cursor::decode(&text, &home).unwrap(), &cursor);

            let bytes = URL_SAFE_NO_PAD.decode(&text).unwrap();
            prop_assert!(!bytes.windows(8).any(|window| window == position.to_le_bytes()));
            prop_assert_eq!(Cursor { position: 0, ..cursor }.encode(&home).len(), text.len());
        }
    }
}
