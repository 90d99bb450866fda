//! A sorted dictionary as it lies on disk. Each text leaves out the start that it shares with the one before.

use std::borrow::Cow;

use serde::{Deserialize, Serialize};

use crate::model::Dictionary;

/// The quickest that still codes frequent bytes in fewer bits.
const ZSTD_LEVEL: i32 = 1;

#[derive(Serialize, Deserialize)]
pub(super) struct StoredTexts<'a> {
    /// Of all the texts, whole.
    text_bytes: usize,
    /// For each text, the bytes that it shares; then for each, the bytes of its rest.
    #[serde(borrow)]
    lengths: Compressed<'a>,
    #[serde(borrow)]
    rests: Compressed<'a>,
}

#[derive(Serialize, Deserialize)]
struct Compressed<'a> {
    length: usize,
    #[serde(borrow)]
    bytes: Cow<'a, [u8]>,
}

impl Compressed<'_> {
    fn of(bytes: &[u8]) -> Self {
        let compressed = zstd::bulk::compress(bytes, ZSTD_LEVEL).expect("any bytes can be compressed");
        Self { length: bytes.len(), bytes: compressed.into() }
    }

    fn read(&self) -> Option<Vec<u8>> {
        zstd::bulk::decompress(&self.bytes, self.length).ok()
    }
}

impl StoredTexts<'_> {
    pub(super) fn of(texts: &Dictionary) -> Self {
        let mut shared_lengths = Vec::with_capacity(texts.len());
        let mut rest_lengths = Vec::with_capacity(texts.len());
        let mut rests = Vec::with_capacity(texts.text.len());
        let mut previous: &[u8] = &[];
        for text in texts.iter().map(str::as_bytes) {
            let shared = text.iter().zip(previous).take_while(|(ours, theirs)| ours == theirs).count();
            shared_lengths.push(shared as u32);
            rest_lengths.push((text.len() - shared) as u32);
            rests.extend_from_slice(&text[shared..]);
            previous = text;
        }
        let lengths = postcard::to_stdvec(&(shared_lengths, rest_lengths)).expect("numbers always serialize");
        Self { text_bytes: texts.text.len(), lengths: Compressed::of(&lengths), rests: Compressed::of(&rests) }
    }

    pub(super) fn read(&self) -> Option<Dictionary> {
        let (shared_lengths, rest_lengths): (Vec<u32>, Vec<u32>) = postcard::from_bytes(&self.lengths.read()?).ok()?;
        let rests = self.rests.read()?;
        let mut rests = rests.as_slice();
        let mut text = Vec::with_capacity(self.text_bytes);
        let mut ends = Vec::with_capacity(shared_lengths.len());
        let mut previous_start = 0;
        for (shared, rest) in shared_lengths.into_iter().zip(rest_lengths) {
            let start = text.len();
            text.extend_from_within(previous_start..previous_start + shared as usize);
            text.extend_from_slice(rests.split_off(..rest as usize)?);
            ends.push(text.len() as u32);
            previous_start = start;
        }
        Some(Dictionary { text: String::from_utf8(text).ok()?, ends })
    }
}
