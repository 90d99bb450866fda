//! Packs small numbers into few bits: in blocks, each as its distance from the block's lowest.

use bitpacking::{BitPacker, BitPacker4x};
use serde::{Deserialize, Serialize};
use tantivy_bitpacker::BitUnpacker;

use super::codes::Code;
use super::footer::Format;

/// Neighbouring rows tend to be alike, so small blocks need few bits.
const BLOCK: usize = BitPacker4x::BLOCK_LEN;

#[derive(Clone, Copy, Serialize, Deserialize)]
pub(super) struct Block {
    lowest: u32,
    bits: u8,
}

/// Appends the packed bytes to `packed`. The last block is filled up.
pub(super) fn pack<T: Code + Ord>(numbers: &[T], packed: &mut Vec<u8>) -> Vec<Block> {
    let packer = BitPacker4x::new();
    let mut blocks = Vec::with_capacity(numbers.len().div_ceil(BLOCK));
    let mut bytes = [0; BLOCK * size_of::<u32>()];
    for some in numbers.chunks(BLOCK) {
        let lowest = some.iter().copied().fold(some[0], T::min).wide();
        let mut distances = [0; BLOCK];
        for (distance, number) in distances.iter_mut().zip(some) {
            *distance = number.wide() - lowest;
        }
        let bits = packer.num_bits(&distances);
        let length = packer.compress(&distances, &mut bytes, bits);
        packed.extend_from_slice(&bytes[..length]);
        blocks.push(Block { lowest, bits });
    }
    blocks
}

/// Takes the bytes of `count` numbers from the start of `packed`. Format 1 has a block's bits in another order.
pub(super) fn unpack<T: Code>(count: usize, blocks: &[Block], packed: &mut &[u8], format: Format) -> Vec<T> {
    let packer = BitPacker4x::new();
    let mut numbers = Vec::with_capacity(count);
    let mut distances = [0; BLOCK];
    let mut wide_distances = [0; BLOCK];
    for &Block { lowest, bits } in blocks {
        let in_block = BLOCK.min(count - numbers.len());
        let length = match format {
            Format::Two => packer.decompress(packed, &mut distances, bits),
            Format::One => {
                BitUnpacker::new(bits).get_range(0, packed, &mut wide_distances[..in_block]);
                distances = wide_distances.map(|distance| distance as u32);
                in_block * usize::from(bits) / 8
            }
        };
        *packed = &packed[length..];
        numbers.extend(distances[..in_block].iter().map(|distance| T::narrow(lowest + distance)));
    }
    numbers
}
