//! A column as it lies on disk.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use tantivy_bitpacker::{BitPacker, BitUnpacker, compute_num_bits};

use super::encoded::{Code, Codes, Domain, EncodedColumn, with_codes};
use crate::model::{AttributeType, Dictionary};

/// Codes that are packed together. Neighbouring rows tend to be alike, so small blocks need few bits.
const BLOCK_CODES: usize = 128;

impl EncodedColumn {
    pub(super) fn to_bytes(&self) -> Vec<u8> {
        let compressed_text;
        let domain = match &self.domain {
            Domain::Spaced { first, step } => StoredDomain::Spaced { first: *first, step: *step },
            Domain::Listed(numbers) => StoredDomain::Listed { gaps: gaps_of(numbers) },
            Domain::Texts(texts) => {
                compressed_text = lz4_flex::compress_prepend_size(texts.text.as_bytes());
                StoredDomain::Texts { lengths: lengths_of(&texts.ends), text: &compressed_text }
            }
        };
        let (blocks, packed) = with_codes!(self, |codes| pack(codes));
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

    pub(super) fn from_bytes(kind: AttributeType, bytes: &[u8]) -> Option<Self> {
        let (stored, packed) = postcard::take_from_bytes::<StoredColumn>(bytes).ok()?;
        let domain = match stored.domain {
            StoredDomain::Spaced { first, step } => Domain::Spaced { first, step },
            StoredDomain::Listed { gaps } => Domain::Listed(numbers_of(gaps)),
            StoredDomain::Texts { lengths, text } => {
                let text = String::from_utf8(lz4_flex::decompress_size_prepended(text).ok()?).ok()?;
                Domain::Texts(Arc::new(Dictionary { text, ends: ends_of(lengths) }))
            }
        };
        let codes = Codes::narrow(stored.highest, unpack(stored.slots, &stored.blocks, packed).into_iter());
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
    /// For each block: its lowest code, and the bits of each code's distance from that.
    blocks: Vec<(u32, u8)>,
}

#[derive(Serialize, Deserialize)]
enum StoredDomain<'a> {
    Spaced { first: i64, step: u64 },
    Listed { gaps: Vec<i64> },
    Texts { lengths: Vec<u32>, text: &'a [u8] },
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

fn pack<T: Code + Ord>(codes: &[T]) -> (Vec<(u32, u8)>, Vec<u8>) {
    let mut blocks = Vec::new();
    let mut packed = Vec::with_capacity(size_of_val(codes) + 8);
    let mut packer = BitPacker::new();
    for block in codes.chunks(BLOCK_CODES) {
        let mut lowest = block[0];
        let mut highest = block[0];
        for &code in block {
            lowest = lowest.min(code);
            highest = highest.max(code);
        }
        let lowest = lowest.wide();
        let bits = compute_num_bits((highest.wide() - lowest).into());
        blocks.push((lowest, bits));
        if bits == 0 {
            continue;
        }
        for code in block {
            packer.write(u64::from(code.wide() - lowest), bits, &mut packed).expect("writing to a Vec cannot fail");
        }
    }
    packer.close(&mut packed).expect("writing to a Vec cannot fail");
    (blocks, packed)
}

fn unpack(slots: usize, blocks: &[(u32, u8)], mut packed: &[u8]) -> Vec<u32> {
    let mut codes = Vec::with_capacity(slots);
    let mut distances = [0; BLOCK_CODES];
    for &(lowest, bits) in blocks {
        let distances = &mut distances[..BLOCK_CODES.min(slots - codes.len())];
        BitUnpacker::new(bits).get_range(0, packed, distances);
        codes.extend(distances.iter().map(|distance| lowest + *distance as u32));
        packed = &packed[distances.len() * usize::from(bits) / 8..];
    }
    codes
}
