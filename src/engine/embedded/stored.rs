//! A column as it lies on disk.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::codes::{Codes, with_codes};
use super::encoded::{Domain, EncodedColumn};
use super::footer::Format;
use super::packing::{Block, pack, unpack};
use super::stored_texts::StoredTexts;
use crate::model::{AttributeType, Dictionary};

impl EncodedColumn {
    pub(super) fn to_bytes(&self) -> Vec<u8> {
        let domain = match &self.domain {
            Domain::Spaced { first, step } => StoredDomain::Spaced { first: *first, step: *step },
            Domain::Listed(numbers) => StoredDomain::Listed { gaps: gaps_of(numbers) },
            Domain::Texts(texts) => StoredDomain::Texts(StoredTexts::of(texts)),
        };
        let mut packed = Vec::new();
        let blocks = with_codes!(self, |codes| pack(codes, &mut packed));
        let stored = StoredColumn {
            slots: self.slot_count(),
            highest: self.highest,
            has_nulls: self.has_nulls,
            domain,
            counts: self.offsets.as_deref().map(lengths_of),
            blocks,
        };
        let mut bytes = postcard::to_stdvec(&stored).expect("these types always serialize");
        bytes.extend(packed);
        bytes
    }

    pub(super) fn from_bytes(kind: AttributeType, bytes: &[u8], format: Format) -> Option<Self> {
        let (stored, mut packed) = postcard::take_from_bytes::<StoredColumn>(bytes).ok()?;
        let domain = match stored.domain {
            StoredDomain::Spaced { first, step } => Domain::Spaced { first, step },
            StoredDomain::Listed { gaps } => Domain::Listed(numbers_of(gaps)),
            StoredDomain::Texts(texts) => Domain::Texts(Arc::new(texts.read()?)),
            StoredDomain::TextsOfFormat1 { lengths, text } => {
                let text = String::from_utf8(lz4_flex::decompress_size_prepended(text).ok()?).ok()?;
                Domain::Texts(Arc::new(Dictionary { text, ends: ends_of(lengths) }))
            }
        };
        let codes = match stored.highest {
            0..=0xff => Codes::Byte(unpack(stored.slots, &stored.blocks, &mut packed, format)),
            0x100..=0xffff => Codes::Short(unpack(stored.slots, &stored.blocks, &mut packed, format)),
            _ => Codes::Word(unpack(stored.slots, &stored.blocks, &mut packed, format)),
        };
        let mut column = Self::from_codes(kind, codes, stored.highest, domain);
        column.has_nulls = stored.has_nulls;
        column.offsets = stored.counts.map(ends_of);
        Some(column)
    }
}

/// A column on disk: this, then its bit-packed codes.
#[derive(Serialize, Deserialize)]
struct StoredColumn<'a> {
    slots: usize,
    highest: u32,
    has_nulls: bool,
    #[serde(borrow)]
    domain: StoredDomain<'a>,
    /// With several values in a row: 0, then the number of values in each.
    counts: Option<Vec<u32>>,
    blocks: Vec<Block>,
}

#[derive(Serialize, Deserialize)]
enum StoredDomain<'a> {
    Spaced {
        first: i64,
        step: u64,
    },
    Listed {
        gaps: Vec<i64>,
    },
    TextsOfFormat1 {
        lengths: Vec<u32>,
        text: &'a [u8],
    },
    #[serde(borrow)]
    Texts(StoredTexts<'a>),
}

/// Each number's distance from the one before, and the first's from 0.
fn gaps_of(numbers: &[i64]) -> Vec<i64> {
    let mut gaps = Vec::with_capacity(numbers.len());
    let mut previous = 0;
    for &number in numbers {
        gaps.push(number.wrapping_sub(previous));
        previous = number;
    }
    gaps
}

fn numbers_of(mut gaps: Vec<i64>) -> Vec<i64> {
    let mut number = 0i64;
    for gap in &mut gaps {
        number = number.wrapping_add(*gap);
        *gap = number;
    }
    gaps
}

fn lengths_of(ends: &[u32]) -> Vec<u32> {
    let mut lengths = Vec::with_capacity(ends.len());
    let mut start = 0;
    for &end in ends {
        lengths.push(end - start);
        start = end;
    }
    lengths
}

fn ends_of(mut lengths: Vec<u32>) -> Vec<u32> {
    let mut end = 0;
    for length in &mut lengths {
        end += *length;
        *length = end;
    }
    lengths
}
