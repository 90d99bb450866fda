//! The running totals of some measures, for every group.
//!
//! A group's totals lie side by side, so that among many groups a row misses the processor's cache once, not once for
//! each. They are words that start at zero: a count, then what is gathered.

use super::counters::Counters;
use super::plan::{Gathered, Measure};
use super::rank::Rank;
use super::values::Values;
use crate::engine::figures::{self, FloatSum};
use crate::model::scan::wide;
use crate::model::{Budget, Result, float_from_bits};

/// The word that counts a group's rows.
const ROWS: usize = 0;

/// Where a measure's words are among a group's.
#[derive(Clone, Copy)]
struct Slot<'a> {
    measure: &'a Measure<'a>,
    /// [`ROWS`] where each row has one value.
    count: usize,
    gathered: usize,
}

pub(super) struct Totals<'a> {
    slots: Vec<Slot<'a>>,
    /// The words of one group.
    stride: usize,
    words: Counters,
}

impl<'a> Totals<'a> {
    /// A measure's slot is its position among these.
    pub(super) fn new(measures: &[&'a Measure<'a>]) -> Self {
        let mut slots = Vec::with_capacity(measures.len());
        let mut stride = ROWS + 1;
        for &measure in measures {
            let mut count = ROWS;
            if !measure.has_a_value_in_each_row() {
                count = stride;
                stride += 1;
            }
            slots.push(Slot { measure, count, gathered: stride });
            stride += measure.gathered.words();
        }
        Self { slots, stride, words: Counters::default() }
    }

    /// No group from this on has anything.
    pub(super) fn groups(&self) -> usize {
        self.words.words().len() / self.stride
    }

    /// Call this before anything is added to a group below `span`.
    #[inline]
    pub(super) fn make_room(&mut self, span: usize, budget: &Budget) -> Result<Adding<'_, 'a>> {
        self.words.up_to(span * self.stride, budget)?;
        Ok(self.adding())
    }

    fn adding(&mut self) -> Adding<'_, 'a> {
        Adding { slots: &self.slots, stride: self.stride, words: self.words.words_mut() }
    }

    pub(super) fn merge(&mut self, mut other: Self) {
        if other.groups() > self.groups() {
            std::mem::swap(self, &mut other);
        }
        self.adding().merge(other.words.words());
    }

    /// Adds every later run of `span` groups to the first.
    pub(super) fn merge_lanes(&mut self, span: usize) {
        let lane_words = span * self.stride;
        let Some(later) = self.words.words().get(lane_words..).map(<[u64]>::to_vec) else { return };
        self.words.truncate(lane_words);
        for lane in later.chunks(lane_words) {
            self.adding().merge(lane);
        }
    }

    #[inline]
    pub(super) fn rows(&self, group: usize) -> u64 {
        self.words.words().get(group * self.stride + ROWS).copied().unwrap_or(0)
    }

    #[inline]
    pub(super) fn rank(&self, slot: usize, group: usize, is_average: bool) -> Rank {
        let Slot { measure, count, gathered } = self.slots[slot];
        let words = self.words.words().get(group * self.stride..).unwrap_or_default();
        let count = words.get(count).copied().unwrap_or(0);
        let ordinals = match &measure.profile {
            Some(profile) if measure.gathered != Gathered::Count => &profile.ordinals,
            _ => return Rank(count.into()),
        };
        if count == 0 {
            return Rank::NULL;
        }
        let words = &words[gathered..];
        let sum = match measure.gathered {
            Gathered::Least => return Rank(signed(!words[0]).into()),
            Gathered::Greatest => return Rank(signed(words[0]).into()),
            Gathered::SumOfFloats => {
                let sum = FloatSum::from_words(words).total();
                return Rank::of_float(if is_average { sum / count as f64 } else { sum });
            }
            Gathered::SumOfOrdinals => {
                i128::from(ordinals.least) * i128::from(count) + i128::from(words[0]) * i128::from(ordinals.step)
            }
            Gathered::SumOfNumbers => wide_sum(words),
            Gathered::SumOfWide => joined_halves(wide_sum(words), wide_sum(&words[2..])),
            Gathered::Count | Gathered::Median => unreachable!("a count was given above, and a median has no slot"),
        };
        if is_average { Rank::of_float(figures::average(sum, count, ordinals.field.kind)) } else { Rank(sum) }
    }
}

/// Totals that have room for the groups that are added to.
pub(super) struct Adding<'t, 'a> {
    slots: &'t [Slot<'a>],
    stride: usize,
    words: &'t mut [u64],
}

impl Adding<'_, '_> {
    /// Calls `add` with the words from `offset` on of each of the groups, and the value in its place.
    #[inline(always)]
    fn each<T, const WORDS: usize>(
        &mut self,
        offset: usize,
        groups: &[u32],
        values: impl Iterator<Item = T>,
        add: impl Fn(&mut [u64; WORDS], T),
    ) {
        let stride = self.stride;
        let words = &mut self.words[offset..];
        for (group, value) in groups.iter().zip(values) {
            let start = *group as usize * stride;
            add((&mut words[start..start + WORDS]).try_into().expect("the length is that"), value);
        }
    }

    pub(super) fn add_rows(&mut self, groups: &[u32], counts: impl Iterator<Item = u64>) {
        self.each(ROWS, groups, counts, |[rows], count| *rows += count);
    }

    /// For the only group, what a whole segment has of a count or of a sum of ordinals.
    pub(super) fn add_whole(&mut self, slot: usize, values: u64, sum_of_ordinals: Option<u64>) {
        let Slot { count, gathered, .. } = self.slots[slot];
        if count != ROWS {
            self.words[count] += values;
        }
        if let Some(sum) = sum_of_ordinals {
            self.words[gathered] += sum;
        }
    }

    pub(super) fn add_values(&mut self, slot: usize, values: &Values) {
        let Slot { measure, count, gathered } = self.slots[slot];
        let groups = values.groups;
        if count != ROWS {
            self.each(count, groups, std::iter::repeat(()), |[count], ()| *count += 1);
        }
        let (Some(profile), Some(codes)) = (&measure.profile, values.codes) else { return };
        let numbers = || profile.ordinals.numbers(codes).into_iter();
        match measure.gathered {
            Gathered::Count | Gathered::Median => {}
            Gathered::SumOfOrdinals => {
                let ordinals = profile.ordinals.narrow(codes).into_iter();
                self.each(gathered, groups, ordinals, |[sum], ordinal| *sum += u64::from(ordinal));
            }
            Gathered::SumOfNumbers => {
                self.each(gathered, groups, numbers(), |sum, number| {
                    *sum = words_of(wide_sum(sum) + i128::from(number))
                });
            }
            Gathered::SumOfWide => self.each(gathered, groups, numbers(), |words: &mut [u64; 4], number| {
                let units = profile.ordinals.cell(number).text().map_or(0, wide::units_of);
                add_to(words, units >> 64);
                add_to(&mut words[2..], (units as u64).into());
            }),
            Gathered::SumOfFloats => self.each(gathered, groups, numbers(), |words, bits| {
                let mut sum = FloatSum::from_words(words);
                sum.add(float_from_bits(bits));
                *words = sum.to_words();
            }),
            Gathered::Least => {
                self.each(gathered, groups, numbers(), |[most], number| *most = (!unsigned(number)).max(*most))
            }
            Gathered::Greatest => {
                self.each(gathered, groups, numbers(), |[most], number| *most = unsigned(number).max(*most))
            }
        }
    }

    /// `other` has the words of as many groups, or fewer.
    fn merge(&mut self, other: &[u64]) {
        for (ours, theirs) in self.words.chunks_exact_mut(self.stride).zip(other.chunks_exact(self.stride)) {
            ours[ROWS] += theirs[ROWS];
            for &Slot { measure, count, gathered } in self.slots {
                if count != ROWS {
                    ours[count] += theirs[count];
                }
                let ours = &mut ours[gathered..];
                let theirs = &theirs[gathered..];
                match measure.gathered {
                    Gathered::Count | Gathered::Median => {}
                    Gathered::SumOfOrdinals => ours[0] += theirs[0],
                    Gathered::Least | Gathered::Greatest => ours[0] = ours[0].max(theirs[0]),
                    Gathered::SumOfNumbers => add_to(ours, wide_sum(theirs)),
                    Gathered::SumOfWide => {
                        add_to(ours, wide_sum(theirs));
                        add_to(&mut ours[2..], wide_sum(&theirs[2..]));
                    }
                    Gathered::SumOfFloats => {
                        let mut sum = FloatSum::from_words(ours);
                        sum.add_sum(FloatSum::from_words(theirs));
                        ours[..2].copy_from_slice(&sum.to_words());
                    }
                }
            }
        }
    }
}

/// It keeps the order, and makes the lowest number zero. The least number is kept as the greatest of these inverted.
#[inline(always)]
fn unsigned(number: i64) -> u64 {
    (number ^ i64::MIN) as u64
}

fn signed(word: u64) -> i64 {
    word as i64 ^ i64::MIN
}

#[inline(always)]
fn wide_sum(words: &[u64]) -> i128 {
    i128::from(words[0]) | i128::from(words[1] as i64) << 64
}

#[inline(always)]
fn words_of(sum: i128) -> [u64; 2] {
    [sum as u64, (sum >> 64) as u64]
}

#[inline(always)]
fn add_to(words: &mut [u64], number: i128) {
    let sum = words_of(wide_sum(words) + number);
    words[..2].copy_from_slice(&sum);
}

/// A sum past 128 bits stays just inside them. It has more than 38 digits, so whoever shows it refuses it.
fn joined_halves(high: i128, low: i128) -> i128 {
    let high = high + (low >> 64);
    high.saturating_mul(1 << 64).saturating_add((low as u64).into()).clamp(-i128::MAX + 1, i128::MAX - 1)
}
