//! A column as it lies on disk.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use tantivy_bitpacker::{BitPacker, BitUnpacker, compute_num_bits};

use super::encoded::{Code, Codes, Domain, EncodedColumn, with_codes};
use crate::model::{AttributeType, Dictionary};

/// Codes that are packed together. Neighbouring rows tend to be alike, so small blocks need few bits.
const BLOCK: usize = 128;

impl EncodedColumn {
    pub(super) fn to_bytes(&self) -> Vec<u8> {
        let (gaps, lengths, text, counts);
        let domain = match &self.domain {
            Domain::Spaced { first, step } => StoredDomain::Spaced { first: *first, step: *step },
            Domain::Listed(numbers) => {
                gaps = numbers
                    .iter()
                    .scan(0, |last, number| Some(number.wrapping_sub(std::mem::replace(last, *number))))
                    .collect();
                StoredDomain::Listed { gaps }
            }
            Domain::Texts(texts) => {
                (lengths, text) = (lengths_of(&texts.ends), lz4_flex::compress_prepend_size(texts.text.as_bytes()));
                StoredDomain::Texts { lengths, text: &text }
            }
        };
        counts = self.offsets.as_deref().map(lengths_of);
        let (slots, (blocks, packed)) = with_codes!(self, |codes| (codes.len(), pack(codes)));
        let stored = StoredColumn { slots, highest: self.highest, has_nulls: self.has_nulls, domain, counts, blocks };
        let mut bytes = postcard::to_stdvec(&stored).expect("these types always serialize");
        bytes.extend(packed);
        bytes
    }

    pub(super) fn from_bytes(kind: AttributeType, bytes: &[u8]) -> Option<Self> {
        let (StoredColumn { slots, highest, has_nulls, domain, counts, blocks }, packed) =
            postcard::take_from_bytes(bytes).ok()?;
        let domain = match domain {
            StoredDomain::Spaced { first, step } => Domain::Spaced { first, step },
            StoredDomain::Listed { mut gaps } => {
                (1..gaps.len()).for_each(|at| gaps[at] = gaps[at].wrapping_add(gaps[at - 1]));
                Domain::Listed(gaps)
            }
            StoredDomain::Texts { lengths, text } => {
                let text = String::from_utf8(lz4_flex::decompress_size_prepended(text).ok()?).ok()?;
                Domain::Texts(Arc::new(Dictionary { text, ends: ends_of(lengths) }))
            }
        };
        let codes = Codes::narrow(highest, unpack(slots, &blocks, packed).into_iter());
        Some(Self { kind, codes, highest, has_nulls, domain, offsets: counts.map(ends_of), masks: Default::default() })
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

fn lengths_of(ends: &[u32]) -> Vec<u32> {
    ends.iter().scan(0, |last, end| Some(end - std::mem::replace(last, *end))).collect()
}

fn ends_of(mut lengths: Vec<u32>) -> Vec<u32> {
    (1..lengths.len()).for_each(|at| lengths[at] += lengths[at - 1]);
    lengths
}

fn pack<T: Code + Ord>(codes: &[T]) -> (Vec<(u32, u8)>, Vec<u8>) {
    let (mut blocks, mut packed, mut packer) =
        (Vec::new(), Vec::with_capacity(size_of_val(codes) + 8), BitPacker::new());
    for block in codes.chunks(BLOCK) {
        let (low, high) =
            block.iter().fold((block[0], block[0]), |(low, high), code| (low.min(*code), high.max(*code)));
        let (low, bits) = (low.wide(), compute_num_bits((high.wide() - low.wide()).into()));
        blocks.push((low, bits));
        let mut distances =
            block.iter().take(if bits == 0 { 0 } else { BLOCK }).map(|code| u64::from(code.wide() - low));
        distances
            .try_for_each(|distance| packer.write(distance, bits, &mut packed))
            .expect("writing to a Vec cannot fail");
    }
    packer.close(&mut packed).expect("writing to a Vec cannot fail");
    (blocks, packed)
}

fn unpack(slots: usize, blocks: &[(u32, u8)], mut packed: &[u8]) -> Vec<u32> {
    let (mut codes, mut distances) = (Vec::with_capacity(slots), [0; BLOCK]);
    for (low, bits) in blocks {
        let distances = &mut distances[..BLOCK.min(slots - codes.len())];
        BitUnpacker::new(*bits).get_range(0, packed, distances);
        codes.extend(distances.iter().map(|distance| low + *distance as u32));
        packed = &packed[distances.len() * usize::from(*bits) / 8..];
    }
    codes
}
