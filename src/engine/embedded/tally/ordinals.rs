//! Numbers a field's values from 0 in their order, the same in every segment.

use multiversion::multiversion;

use super::merged_texts::{MergedTexts, SegmentTexts};
use crate::engine::cache::Cached;
use crate::engine::embedded::encoded::{Domain, EncodedColumn};
use crate::model::Cell;
use crate::model::scan::Field;

/// An ordinal is narrow if it has no more bits than this.
pub(super) const NARROW_BITS: u32 = 31;

/// A value's *number* is the stored one, or for a text its entry in the merged dictionary. Ordinal `n` stands for the
/// number `least + n * step`, whether or not a row has it. The last ordinal, `count`, stands for null.
#[derive(Clone)]
pub(super) struct Ordinals<'a> {
    pub field: &'a Field,
    pub least: i64,
    pub step: u64,
    pub count: u128,
    texts: Option<Cached<MergedTexts>>,
}

/// Some codes of one segment's column.
#[derive(Clone, Copy)]
pub(super) struct SegmentCodes<'a> {
    pub segment: usize,
    pub column: &'a EncodedColumn,
    pub codes: &'a [u32],
}

impl<'a> Ordinals<'a> {
    pub(super) fn new(
        field: &'a Field,
        range: Option<(i64, i64)>,
        step: u64,
        texts: Option<Cached<MergedTexts>>,
    ) -> Self {
        let Some((least, greatest)) = range else { return Self { field, least: 0, step, count: 0, texts } };
        Self { field, least, step, count: u128::from(greatest.abs_diff(least) / step) + 1, texts }
    }

    /// The ordinals from `first` up to `end`, numbered from 0 again.
    pub(super) fn part(&self, first: u128, end: u128) -> Self {
        Self { least: self.number(first), count: end - first, ..self.clone() }
    }

    pub(super) fn is_narrow(&self) -> bool {
        self.count >> NARROW_BITS == 0
    }

    #[inline]
    pub(super) fn number(&self, ordinal: u128) -> i64 {
        self.least.wrapping_add_unsigned(ordinal as u64 * self.step)
    }

    pub(super) fn greatest(&self) -> i64 {
        self.number(self.count.saturating_sub(1))
    }

    #[inline]
    pub(super) fn cell(&self, number: i64) -> Cell<'_> {
        match &self.texts {
            Some(merged) => Cell::Text(merged.texts.get(number as usize)),
            None => Cell::Number(number),
        }
    }

    /// The number of each code. What it gives for null means nothing.
    pub(super) fn numbers(&self, SegmentCodes { segment, column, codes }: SegmentCodes) -> Vec<i64> {
        if column.highest == 0 {
            return vec![0; codes.len()];
        }
        match &column.domain {
            Domain::Spaced { first, step } => {
                let before_first = first.wrapping_sub_unsigned(*step);
                let number_of = |code: &u32| before_first.wrapping_add_unsigned(u64::from(*code).wrapping_mul(*step));
                codes.iter().map(number_of).collect()
            }
            Domain::Listed(numbers) => codes.iter().map(|code| numbers[code.saturating_sub(1) as usize]).collect(),
            Domain::Texts(_) => {
                let texts = self.texts_of(segment);
                codes.iter().map(|code| texts.entry(*code).into()).collect()
            }
        }
    }

    fn texts_of(&self, segment: usize) -> &SegmentTexts {
        &self.texts.as_ref().expect("a field of texts has them merged").segments[segment]
    }

    /// The ordinal of each code. They must be narrow.
    pub(super) fn narrow(&self, of: SegmentCodes) -> Vec<u32> {
        let SegmentCodes { segment, column, codes } = of;
        let mut ordinals: Vec<u32> = match &column.domain {
            _ if column.highest == 0 => vec![0; codes.len()],
            Domain::Spaced { first, step } => {
                // The segment may begin before these ordinals do, which the wrapping makes up for.
                let (of_first, factor) = self.spacing_of(*first, *step);
                scaled(codes, factor as u32, (of_first as u32).wrapping_sub(factor as u32))
            }
            Domain::Listed(_) => {
                let ordinal_of = |number: i64| (number.wrapping_sub(self.least) as u64 / self.step) as u32;
                self.numbers(of).into_iter().map(ordinal_of).collect()
            }
            Domain::Texts(_) => {
                let texts @ SegmentTexts { entries, is_unbroken, .. } = self.texts_of(segment);
                if *is_unbroken {
                    scaled(codes, 1, texts.entry(1).wrapping_sub(self.least as u32).wrapping_sub(1))
                } else {
                    codes.iter().map(|code| entries[*code as usize].wrapping_sub(self.least as u32)).collect()
                }
            }
        };
        if column.has_nulls {
            let null = self.count as u32;
            for (ordinal, code) in ordinals.iter_mut().zip(codes) {
                *ordinal = if *code == 0 { null } else { *ordinal };
            }
        }
        ordinals
    }

    /// For a segment of spaced numbers: the ordinal of its first, and the ordinals from one code to the next.
    pub(super) fn spacing_of(&self, first: i64, step: u64) -> (i128, u64) {
        let distance = i128::from(first) - i128::from(self.least);
        if self.step == 1 { (distance, step) } else { (distance / i128::from(self.step), step / self.step) }
    }

    /// The ordinal of each code, of any width.
    pub(super) fn wide(&self, of: SegmentCodes) -> Vec<u128> {
        let ordinal_of = |(number, code): (i64, &u32)| {
            let distance = number.wrapping_sub(self.least) as u64;
            match (*code, self.step) {
                (0, _) => self.count,
                (_, 1) => distance.into(),
                (_, step) => (distance / step).into(),
            }
        };
        self.numbers(of).into_iter().zip(of.codes).map(ordinal_of).collect()
    }
}

#[multiversion(targets("x86_64+avx2"))]
fn scaled(codes: &[u32], factor: u32, offset: u32) -> Vec<u32> {
    let mut scaled = vec![0; codes.len()];
    for (scaled, code) in scaled.iter_mut().zip(codes) {
        *scaled = code.wrapping_mul(factor).wrapping_add(offset);
    }
    scaled
}
