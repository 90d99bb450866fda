//! The loops over a mask's words that are compiled for several processors, and the tables for vector instructions.

use multiversion::multiversion;
use wide::{u8x16, u16x8};

/// For each byte of a mask, its eight bits as lanes of all ones or all zeros.
pub(super) static LANES: [[u16; 8]; 256] = {
    let mut lanes = [[0; 8]; 256];
    let mut byte = 0;
    while byte < 256 {
        let mut bit = 0;
        while bit < 8 {
            if byte >> bit & 1 == 1 {
                lanes[byte][bit] = u16::MAX;
            }
            bit += 1;
        }
        byte += 1;
    }
    lanes
};

/// For each byte of a mask, the positions of its set bits, and then zeros.
static POSITIONS: [[u16; 8]; 256] = {
    let mut positions = [[0; 8]; 256];
    let mut byte = 0;
    while byte < 256 {
        let mut count = 0;
        let mut bit = 0;
        while bit < 8 {
            if byte >> bit & 1 == 1 {
                positions[byte][count] = bit;
                count += 1;
            }
            bit += 1;
        }
        byte += 1;
    }
    positions
};

/// Writes eight rows for each byte and goes on after those that count, so it does not branch on the bits.
#[multiversion(targets("x86_64+avx2+popcnt+bmi1", "x86_64+popcnt"))]
pub(super) fn list_rows(words: &[u64], count: usize) -> Vec<u16> {
    let mut rows = vec![0; count + 64 + 8];
    let mut listed = 0;
    for (position, &word) in words.iter().enumerate() {
        if word == 0 {
            continue;
        }
        let first = (position * 64) as u16;
        let out: &mut [u16; 72] = rows[listed..].first_chunk_mut().expect("the list has room to spare");
        listed += word.count_ones() as usize;
        if word.is_power_of_two() {
            out[0] = first + word.trailing_zeros() as u16;
            continue;
        }
        let mut written = 0;
        for (byte, offset) in word.to_le_bytes().into_iter().zip([0, 8, 16, 24, 32, 40, 48, 56]) {
            let eight = u16x8::from(POSITIONS[usize::from(byte)]) + u16x8::splat(first + offset);
            out[written % 64..][..8].copy_from_slice(&eight.to_array());
            written += byte.count_ones() as usize;
        }
    }
    rows.truncate(count);
    rows
}

/// Keeps the bits whose code passes. All 64 of a word are tested without branching, which the compiler turns into
/// vector instructions when `passes` is a comparison.
#[multiversion(targets("x86_64+avx2"))]
pub(super) fn retain_blocks<T: Copy, F: Fn(T) -> bool>(words: &mut [u64], blocks: &[[T; 64]], passes: &F) {
    for (word, block) in words.iter_mut().zip(blocks) {
        if *word == 0 {
            continue;
        }
        let mut flags = [0u8; 64];
        for (flag, code) in flags.iter_mut().zip(block) {
            *flag = u8::from(passes(*code)).wrapping_neg();
        }
        let mut passing = 0;
        for (position, sixteen) in flags.as_chunks::<16>().0.iter().enumerate() {
            passing |= u64::from(u8x16::from(*sixteen).to_bitmask()) << (position * 16);
        }
        *word &= passing;
    }
}

/// The sum of the codes whose bits are set, without a branch for each.
#[multiversion(targets("x86_64+avx2"))]
pub(super) fn sum_wide_blocks(words: &[u64], blocks: &[[u32; 64]]) -> u64 {
    let mut sum = 0;
    for (word, block) in words.iter().zip(blocks) {
        if *word == 0 {
            continue;
        }
        for (bit, code) in block.iter().enumerate() {
            sum += u64::from(*code) & (word >> bit & 1).wrapping_neg();
        }
    }
    sum
}

/// The processor's own instruction for counting bits is not in the baseline, so it is chosen at run time.
#[multiversion(targets("x86_64+avx2+popcnt", "x86_64+popcnt"))]
pub(super) fn common_bits(a: &[u64], b: &[u64]) -> u64 {
    a.iter().zip(b).map(|(a, b)| u64::from((a & b).count_ones())).sum()
}
