//! The combinations of a group and some fields that have been met, for `distinct` and `per`.

use multiversion::multiversion;

use super::counters::Counters;
use super::digits::KeyDigits;
use super::grouping::Grouping;
use super::numbering::{BYTES_PER_HASHED_KEY, MOST_NUMBERS, Method, Numbering};
use super::ordinals::{Ordinals, SegmentCodes};
use super::profile::Profile;
use super::slices::Workload;
use crate::model::{Budget, Result};

/// With up to this many possible combinations for each row, a bit for every one takes less than a hash table.
const BITS_PER_ROW: u64 = 128;

pub(super) struct Seen<'a> {
    fields: KeyDigits<'a>,
    numbering: Numbering,
    /// One bit for each number of a combination, in words of 64.
    bits: Counters,
}

impl<'a> Seen<'a> {
    /// How the combinations are best numbered, and what that takes for all of them. The groups must be known.
    pub(super) fn plan(grouping: &Grouping, fields: &[&Profile]) -> (Method, Workload) {
        let digits = KeyDigits::new(fields.iter().map(|profile| profile.ordinals.clone()).collect());
        let span = digits.span().saturating_mul(grouping.numbering.span() as u64);
        let rows = grouping.rows;
        // The rows of a slice of groups are read once for each such slice already.
        let rereadings = |times: f64| if grouping.slice.is_some() { 0.0 } else { times };
        if span <= (rows * BITS_PER_ROW).max(grouping.scanning.tuning.small_array) {
            (Method::Direct, Workload { rows, bytes: span / 8, rereadings: rereadings(1.0) })
        } else {
            (Method::Hashed, Workload { rows, bytes: rows * 2 * BYTES_PER_HASHED_KEY, rereadings: rereadings(6.0) })
        }
    }

    pub(super) fn new(grouping: &Grouping, fields: Vec<Ordinals<'a>>, method: Method) -> Self {
        let fields = KeyDigits::new(fields);
        let groups = grouping.numbering.span().max(1) as u64;
        let method = if fields.span().saturating_mul(groups) > MOST_NUMBERS { Method::Hashed } else { method };
        // With the group last, a value's bits are neighbours.
        let numbering = Numbering::new([&fields.radices[..], &[groups]].concat(), method);
        Self { fields, numbering, bits: Counters::default() }
    }

    /// For each entry, whether its combination is new. `codes` has a list for each field.
    pub(super) fn add(&mut self, groups: &[u32], codes: &[SegmentCodes], budget: &Budget) -> Result<Vec<bool>> {
        let mut digits = Vec::new();
        for (field, codes) in codes.iter().enumerate() {
            self.fields.push_digits(field, *codes, &mut digits);
        }
        digits.push(groups.to_vec());
        let numbers = self.numbering.number(groups.len(), digits, budget)?;
        let words = self.bits.up_to(self.numbering.span().div_ceil(64), budget)?;
        Ok(set_bits(words, &numbers))
    }
}

/// For each number, whether its bit was clear.
#[multiversion(targets("x86_64+avx2+bmi1+bmi2"))]
fn set_bits(words: &mut [u64], numbers: &[u32]) -> Vec<bool> {
    let mut were_clear = vec![false; numbers.len()];
    for (was_clear, number) in were_clear.iter_mut().zip(numbers) {
        let word = &mut words[*number as usize / 64];
        let bit = 1 << (number % 64);
        *was_clear = *word & bit == 0;
        *word |= bit;
    }
    were_clear
}
