//! A hash of each row's values, by which a load tells whether a row has changed.

use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

use super::{Batch, Column, Schema, decimal};

impl Batch {
    /// A hash of what the source gave for each row.
    pub(crate) fn source_hashes(&self, schema: &Schema) -> Vec<i64> {
        self.hashes(|column| schema.is_from_source(column))
    }

    /// A hash of each row's values in the `included` columns. It is the same whatever the order of the columns,
    /// the decimals of a number or the nulls beside them.
    pub(crate) fn hashes(&self, included: impl Fn(&str) -> bool) -> Vec<i64> {
        let mut sums = vec![0u64; self.rows];
        for (name, column) in &self.columns {
            if included(name) {
                add_hashes(name, column, &mut sums);
            }
        }
        sums.into_iter().map(|sum| sum as i64).collect()
    }
}

/// Adds the hash of each row's values in this column to the row's sum. A null adds nothing.
fn add_hashes(name: &str, column: &Column, sums: &mut [u64]) {
    let seed = xxh3_64(name.as_bytes());
    let text_hashes: Vec<u64> = column.dictionary.iter().map(|text| xxh3_64_with_seed(text.as_bytes(), seed)).collect();
    // Numbers are hashed at the largest scale, so that 1.5 and 1.50 have one hash.
    let to_largest_scale = decimal::power(decimal::DIGITS - column.kind.scale()) as i64;
    let hash = |number: i64| {
        if column.kind.is_text() {
            return text_hashes[number as usize];
        }
        let widened = i128::from(number) * i128::from(to_largest_scale);
        let low_half = widened as u64;
        let high_half = (widened >> 64) as u64;
        mix(mix(low_half ^ seed).wrapping_add(high_half))
    };
    match &column.offsets {
        None => {
            for ((sum, number), present) in sums.iter_mut().zip(&column.numbers).zip(&column.present) {
                *sum = sum.wrapping_add(if *present { hash(*number) } else { 0 });
            }
        }
        Some(offsets) => {
            for (sum, bounds) in sums.iter_mut().zip(offsets.windows(2)) {
                let mut list_hash = 0;
                for number in &column.numbers[bounds[0] as usize..bounds[1] as usize] {
                    list_hash = mix(list_hash).wrapping_add(hash(*number));
                }
                *sum = sum.wrapping_add(list_hash);
            }
        }
    }
}

/// A one-to-one scramble: the finaliser of SplitMix64.
#[inline]
fn mix(mut bits: u64) -> u64 {
    bits = (bits ^ (bits >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    bits = (bits ^ (bits >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
    bits ^ (bits >> 31)
}
