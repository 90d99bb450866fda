//! A set of a segment's rows, as one bit for each.

mod kernels;
mod selected;

use serde::{Deserialize, Serialize};

use self::kernels::{LANES, common_bits, list_rows, retain_blocks, sum_wide_blocks};
pub(super) use self::selected::Selected;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Mask(Vec<u64>);

impl Mask {
    pub(super) fn words(&self) -> &[u64] {
        &self.0
    }

    /// Keeps the rows whose bit is set in `words`.
    pub(super) fn keep_words(&mut self, words: impl Iterator<Item = u64>) {
        for (ours, theirs) in self.0.iter_mut().zip(words) {
            *ours &= theirs;
        }
    }

    pub(super) fn none(rows: usize) -> Self {
        Self(vec![0; rows.div_ceil(64)])
    }

    pub(super) fn all(rows: usize) -> Self {
        let mut words = vec![u64::MAX; rows / 64];
        if !rows.is_multiple_of(64) {
            words.push((1 << (rows % 64)) - 1);
        }
        Self(words)
    }

    pub(super) fn count(&self) -> usize {
        common_bits(&self.0, &self.0) as usize
    }

    /// For each of `others`, the rows that it shares with this.
    pub(super) fn count_within(&self, others: &[Self]) -> Vec<u64> {
        let start = self.0.iter().position(|word| *word != 0).unwrap_or(0);
        let end = self.0.iter().rposition(|word| *word != 0).map_or(0, |last| last + 1);
        others.iter().map(|other| common_bits(&self.0[start..end], &other.0[start..end])).collect()
    }

    /// Calls `visit` with the code of each row.
    #[inline]
    pub(super) fn for_each_code<T: Copy>(&self, codes: &[T], mut visit: impl FnMut(T)) {
        let (blocks, tail) = codes.as_chunks::<64>();
        for (mut word, block) in self.0.iter().copied().zip(blocks) {
            while word != 0 {
                visit(block[word.trailing_zeros() as usize % 64]);
                word &= word - 1;
            }
        }
        for (row, code) in (blocks.len() * 64..).zip(tail) {
            if self.contains(row) {
                visit(*code);
            }
        }
    }

    /// The sum of the rows' codes, eight at a time and without a branch for each row.
    pub(super) fn sum_codes<T: Copy + Into<u16>>(&self, codes: &[T]) -> u64 {
        let (blocks, tail) = codes.as_chunks::<64>();
        // A lane takes at most 8,192 codes of 16 bits.
        let mut sums = [0u32; 8];
        for (word, block) in self.0.iter().zip(blocks) {
            if *word == 0 {
                continue;
            }
            for (byte, eight) in word.to_le_bytes().into_iter().zip(block.as_chunks::<8>().0) {
                let lanes = &LANES[usize::from(byte)];
                sums = std::array::from_fn(|lane| sums[lane] + u32::from(eight[lane].into() & lanes[lane]));
            }
        }
        let in_tail = self.sum_from(blocks.len() * 64, tail.iter().map(|code| u32::from((*code).into())));
        sums.into_iter().map(u64::from).sum::<u64>() + in_tail
    }

    pub(super) fn sum_wide_codes(&self, codes: &[u32]) -> u64 {
        let (blocks, tail) = codes.as_chunks::<64>();
        sum_wide_blocks(&self.0, blocks) + self.sum_from(blocks.len() * 64, tail.iter().copied())
    }

    /// `codes` are those of the rows from `first_row` on.
    fn sum_from(&self, first_row: usize, codes: impl Iterator<Item = u32>) -> u64 {
        (first_row..).zip(codes).filter(|(row, _)| self.contains(*row)).map(|(_, code)| u64::from(code)).sum()
    }

    pub(super) fn is_empty(&self) -> bool {
        self.0.iter().all(|word| *word == 0)
    }

    #[inline]
    pub(super) fn contains(&self, row: usize) -> bool {
        self.0.get(row / 64).is_some_and(|word| word >> (row % 64) & 1 == 1)
    }

    #[inline]
    pub(super) fn insert(&mut self, row: usize) {
        self.0[row / 64] |= 1 << (row % 64);
    }

    /// Its first rows: at least `count`, if it has that many.
    pub(super) fn first(&self, count: usize) -> Self {
        let mut words = Vec::new();
        let mut taken = 0;
        for &word in &self.0 {
            if taken >= count {
                break;
            }
            words.push(word);
            taken += word.count_ones() as usize;
        }
        Self(words)
    }

    pub(super) fn clear(&mut self) {
        self.0.fill(0);
    }

    pub(super) fn add(&mut self, other: &Self) {
        for (word, other) in self.0.iter_mut().zip(&other.0) {
            *word |= other;
        }
    }

    pub(super) fn keep(&mut self, other: &Self) {
        self.keep_words(other.0.iter().copied());
    }

    pub(super) fn remove(&mut self, other: &Self) {
        for (word, other) in self.0.iter_mut().zip(&other.0) {
            *word &= !other;
        }
    }

    /// In ascending order.
    pub(super) fn rows(&self) -> Vec<u16> {
        list_rows(&self.0, self.count())
    }

    /// Keeps the rows whose code passes.
    #[inline]
    pub(super) fn retain_codes<T: Copy>(&mut self, codes: &[T], passes: impl Fn(T) -> bool) {
        let (blocks, tail) = codes.as_chunks::<64>();
        retain_blocks(&mut self.0, blocks, &passes);
        if let Some(word) = self.0.get_mut(blocks.len()) {
            let mut passing = 0;
            for (bit, code) in tail.iter().enumerate() {
                passing |= u64::from(passes(*code)) << bit;
            }
            *word &= passing;
        }
    }

    pub(super) fn retain(&mut self, passes: impl Fn(usize) -> bool) {
        for row in self.rows().into_iter().map(usize::from) {
            if !passes(row) {
                self.0[row / 64] &= !(1 << (row % 64));
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn mask_of(flags: &[bool]) -> Mask {
        let mut mask = Mask::none(flags.len());
        for row in (0..flags.len()).filter(|row| flags[*row]) {
            mask.insert(row);
        }
        mask
    }

    /// Runs of equal flags, so that some words are full and some empty.
    fn flags() -> impl Strategy<Value = Vec<bool>> {
        let run = (any::<bool>(), prop_oneof![3 => 1..4usize, 1 => 1..140usize]);
        let runs = prop::collection::vec(run, 0..16);
        runs.prop_map(|runs| runs.into_iter().flat_map(|(flag, length)| vec![flag; length]).collect())
    }

    #[test]
    fn a_full_segment_of_the_highest_codes_overflows_nothing() {
        let mask = Mask::all(1 << 16);
        assert!(mask.rows().into_iter().eq(0..=u16::MAX));
        assert_eq!(mask.sum_codes(&vec![u16::MAX; 1 << 16]), u64::from(u16::MAX) << 16);
    }

    proptest! {
        #![proptest_config(crate::model::seeded())]

        #[test]
        fn a_mask_lists_and_counts_its_rows(flags in flags(), count in 0..200usize) {
            let mask = mask_of(&flags);
            let rows: Vec<u16> = (0..flags.len() as u16).filter(|row| flags[usize::from(*row)]).collect();
            prop_assert_eq!(&mask.rows(), &rows);
            prop_assert_eq!(Selected::from(mask.clone()).rows().into_owned(), mask.rows());
            prop_assert_eq!((mask.count(), mask.is_empty()), (rows.len(), rows.is_empty()));
            prop_assert_eq!(Mask::all(flags.len()), mask_of(&vec![true; flags.len()]));
            let first = mask.first(count).rows();
            prop_assert!(rows.starts_with(&first) && (count.min(rows.len())..count + 64).contains(&first.len()));
        }

        #[test]
        fn masks_combine_as_flags_do(ours in flags(), mut theirs in flags()) {
            theirs.resize(ours.len(), true);
            let expected = |rule: fn(bool, bool) -> bool| {
                mask_of(&ours.iter().zip(&theirs).map(|(ours, theirs)| rule(*ours, *theirs)).collect::<Vec<_>>())
            };
            let combined = |operation: fn(&mut Mask, &Mask)| {
                let mut mask = mask_of(&ours);
                operation(&mut mask, &mask_of(&theirs));
                mask
            };
            let both = expected(|ours, theirs| ours && theirs);
            prop_assert_eq!(combined(Mask::add), expected(|ours, theirs| ours || theirs));
            prop_assert_eq!(combined(Mask::remove), expected(|ours, theirs| ours && !theirs));
            prop_assert_eq!(&combined(Mask::keep), &both);
            prop_assert_eq!(mask_of(&ours).count_within(&[mask_of(&theirs)]), [both.count() as u64]);
        }

        #[test]
        fn codes_are_visited_summed_and_tested_as_row_by_row(flags in flags(), factor: u16, bound: u16) {
            let codes: Vec<u16> = (1..=flags.len() as u16).map(|row| row.wrapping_mul(factor)).collect();
            let expected: Vec<u16> = (0..flags.len()).filter(|row| flags[*row]).map(|row| codes[row]).collect();
            let mut visited = Vec::new();
            Selected::from(mask_of(&flags)).for_each_code(&codes, |code| visited.push(code));
            prop_assert_eq!(&visited, &expected);
            prop_assert_eq!(mask_of(&flags).sum_codes(&codes), expected.into_iter().map(u64::from).sum::<u64>());

            let passing: Vec<bool> = flags.iter().zip(&codes).map(|(flag, code)| *flag && *code < bound).collect();
            let mut by_code = mask_of(&flags);
            by_code.retain_codes(&codes, |code| code < bound);
            prop_assert_eq!(by_code, mask_of(&passing));
            let mut by_row = mask_of(&flags);
            by_row.retain(|row| codes[row] < bound);
            prop_assert_eq!(by_row, mask_of(&passing));
        }
    }
}
