//! A hash of each row's values, by which a load tells whether a row has changed.

use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

use super::{Batch, Schema, decimal};

impl Batch {
    /// A hash of what the source gave for each row.
    pub(crate) fn source_hashes(&self, schema: &Schema) -> Vec<i64> {
        self.hashes(|column| schema.is_from_source(column))
    }

    /// A hash of each row's values in the `included` columns. It is the same whatever the order of the columns,
    /// the decimals of a number or the nulls beside them.
    pub(crate) fn hashes(&self, included: impl Fn(&str) -> bool) -> Vec<i64> {
        let mut sums = vec![0u64; self.rows];
        for (name, column) in self.columns.iter().filter(|(name, _)| included(name)) {
            let seed = xxh3_64(name.as_bytes());
            let texts: Vec<u64> =
                column.dictionary.iter().map(|text| xxh3_64_with_seed(text.as_bytes(), seed)).collect();
            let unit = decimal::power(decimal::DIGITS - column.kind.scale()) as i64;
            let hash = |number: i64| match column.kind.is_text() {
                true => texts[number as usize],
                false => {
                    let widened = i128::from(number) * i128::from(unit);
                    mix(mix(widened as u64 ^ seed).wrapping_add((widened >> 64) as u64))
                }
            };
            match &column.offsets {
                None => {
                    for ((sum, number), present) in sums.iter_mut().zip(&column.numbers).zip(&column.present) {
                        *sum = sum.wrapping_add(if *present { hash(*number) } else { 0 });
                    }
                }
                Some(offsets) => {
                    for (sum, row) in sums.iter_mut().zip(offsets.windows(2)) {
                        let values = &column.numbers[row[0] as usize..row[1] as usize];
                        *sum = sum
                            .wrapping_add(values.iter().fold(0, |list, number| mix(list).wrapping_add(hash(*number))));
                    }
                }
            }
        }
        sums.into_iter().map(|sum| sum as i64).collect()
    }
}

/// A one-to-one scramble: the finaliser of SplitMix64.
#[inline]
fn mix(mut bits: u64) -> u64 {
    bits = (bits ^ (bits >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    bits = (bits ^ (bits >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
    bits ^ (bits >> 31)
}
