//! Exact running totals for each group, gathered piece by piece.

use std::hash::BuildHasher;

use hashbrown::HashTable;

use crate::model::scan::{Field, Predicate};
use crate::model::{AttributeType, Cell, Result, float_from_bits, limits};

/// What is kept of a field's values.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Keep {
    Count,
    Sum,
    Min,
    Max,
}

/// What one running total is of.
#[derive(Clone)]
pub(super) struct Measure<'q> {
    /// `None` counts rows.
    pub field: Option<&'q Field>,
    pub filter: Option<&'q Predicate>,
    pub keep: Keep,
}

#[derive(Clone, Copy)]
pub(super) struct Total<'a> {
    pub count: u64,
    pub sum: i128,
    /// A sum of floats, and the rounding error that it has collected.
    rounded_float: f64,
    float_error: f64,
    /// The lowest or the highest value.
    pub extreme: Cell<'a>,
}

impl<'a> Total<'a> {
    pub(super) const EMPTY: Self = Self { count: 0, sum: 0, rounded_float: 0.0, float_error: 0.0, extreme: Cell::Null };

    pub(super) fn float_sum(&self) -> f64 {
        self.rounded_float + self.float_error
    }

    #[inline]
    pub(super) fn add(&mut self, cell: Cell<'a>, kind: AttributeType, keep: Keep) {
        self.count += 1;
        match (keep, cell) {
            (Keep::Sum, Cell::Number(bits)) if kind == AttributeType::Float => self.add_float(float_from_bits(bits)),
            (Keep::Sum, Cell::Number(number)) => self.sum += i128::from(number),
            (Keep::Min | Keep::Max, _) => self.offer(cell, keep),
            _ => {}
        }
    }

    /// Takes the cell as the extreme if it is beyond the one so far.
    pub(super) fn offer(&mut self, cell: Cell<'a>, keep: Keep) {
        if cell.order(self.extreme, keep == Keep::Max).is_lt() {
            self.extreme = cell;
        }
    }

    /// The total of `rows` rows that each have this one's values.
    pub(super) fn times(self, rows: u64) -> Self {
        Self {
            count: self.count * rows,
            sum: self.sum * i128::from(rows),
            rounded_float: self.float_sum() * rows as f64,
            float_error: 0.0,
            extreme: self.extreme,
        }
    }

    /// Neumaier's summation.
    pub(super) fn add_float(&mut self, float: f64) {
        let sum = self.rounded_float;
        let next = sum + float;
        self.float_error += if sum.abs() >= float.abs() { sum - next + float } else { float - next + sum };
        self.rounded_float = next;
    }

    pub(super) fn merge(&mut self, other: &Self, keep: Keep) {
        self.count += other.count;
        self.sum += other.sum;
        self.add_float(other.rounded_float);
        self.float_error += other.float_error;
        self.offer(other.extreme, keep);
    }
}

/// The groups of one pass, numbered in order of appearance.
pub(super) struct Totals<'a> {
    /// The cells in a key.
    width: usize,
    /// `width` cells for each group.
    keys: Vec<Cell<'a>>,
    index: HashTable<u32>,
    /// For keys that are one small number, as ids often are: the group plus one, which spares the hashing.
    by_number: Vec<u32>,
    hasher: foldhash::fast::RandomState,
    /// Rows in each group.
    pub rows: Vec<u64>,
    /// By measure, then by group.
    pub by_measure: Vec<Vec<Total<'a>>>,
}

/// Only keys below this are found by their number.
const SMALL_NUMBERS: i64 = 1 << 22;

impl<'a> Totals<'a> {
    pub(super) fn new(width: usize, measures: usize) -> Self {
        Self {
            width,
            keys: Vec::new(),
            index: HashTable::new(),
            by_number: Vec::new(),
            hasher: Default::default(),
            rows: Vec::new(),
            by_measure: vec![Vec::new(); measures],
        }
    }

    pub(super) fn len(&self) -> usize {
        self.rows.len()
    }

    pub(super) fn key(&self, group: usize) -> &[Cell<'a>] {
        &self.keys[group * self.width..][..self.width]
    }

    /// The key's group, made if it is new.
    #[inline]
    pub(super) fn group(&mut self, key: &[Cell<'a>]) -> usize {
        let [Cell::Number(number @ 0..SMALL_NUMBERS)] = *key else { return self.hashed_group(key) };
        let number = number as usize;
        if self.by_number.get(number).is_none_or(|known| *known == 0) {
            let group = self.hashed_group(key);
            // The table stays in proportion to the groups.
            if number >= 64 * self.len() + 1_024 {
                return group;
            }
            self.by_number.resize(self.by_number.len().max(number + 1), 0);
            self.by_number[number] = group as u32 + 1;
        }
        self.by_number[number] as usize - 1
    }

    fn hashed_group(&mut self, key: &[Cell<'a>]) -> usize {
        let Self { width, keys, index, hasher, rows, by_measure, .. } = self;
        let hash = hasher.hash_one(key);
        if let Some(group) = index.find(hash, |group| keys[*group as usize * *width..][..*width] == *key) {
            return *group as usize;
        }
        keys.extend(key);
        index.insert_unique(hash, rows.len() as u32, |group| {
            hasher.hash_one(&keys[*group as usize * *width..][..*width])
        });
        rows.push(0);
        for by_group in by_measure {
            by_group.push(Total::EMPTY);
        }
        rows.len() - 1
    }

    pub(super) fn check_size(&self) -> Result<()> {
        check_groups(self.len() * self.by_measure.len().max(1))
    }

    pub(super) fn merge(&mut self, other: Self, measures: &[Measure]) -> Result<()> {
        for theirs in 0..other.len() {
            let ours = self.group(other.key(theirs));
            self.rows[ours] += other.rows[theirs];
            for ((totals, others), measure) in self.by_measure.iter_mut().zip(&other.by_measure).zip(measures) {
                totals[ours].merge(&others[theirs], measure.keep);
            }
        }
        self.check_size()
    }
}

pub(super) fn check_groups(count: usize) -> Result<()> {
    if count > limits::GROUPS {
        bail!(
            LimitExceeded,
            "groups times metrics exceed the limit of {}; filter, or group more coarsely",
            limits::GROUPS
        );
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::model::float_bits;

    /// Some are found by their number, some by their hash, and some by either as the groups grow.
    fn keys() -> impl Strategy<Value = i64> {
        prop_oneof![-2..4i64, 1_400..1_410i64, Just(SMALL_NUMBERS)]
    }

    #[test]
    fn a_small_float_survives_large_ones_and_a_merge() {
        let total_of = |floats: &[f64]| {
            let mut total = Total::EMPTY;
            for float in floats {
                total.add(Cell::Number(float_bits(*float)), AttributeType::Float, Keep::Sum);
            }
            total
        };
        assert_eq!(total_of(&[1.0, 1e100, 1.0, -1e100]).float_sum(), 2.0);
        let mut merged = total_of(&[1e100, 1.0]);
        merged.merge(&total_of(&[2.0, -1e100]), Keep::Sum);
        assert_eq!(merged.float_sum(), 3.0);
    }

    proptest! {
        #![proptest_config(crate::model::seeded())]

        #[test]
        fn merged_totals_equal_those_of_all_the_values(
            rows in prop::collection::vec((keys(), any::<i64>(), 0..2usize), 0..80),
        ) {
            let measures = [Keep::Sum, Keep::Min, Keep::Max].map(|keep| Measure { field: None, filter: None, keep });
            let mut halves = [Totals::new(1, 3), Totals::new(1, 3)];
            let mut expected = std::collections::BTreeMap::<i64, Vec<i64>>::new();
            for (key, value, half) in rows {
                let totals = &mut halves[half];
                let group = totals.group(&[Cell::Number(key)]);
                totals.rows[group] += 1;
                for (measure, by_group) in measures.iter().zip(&mut totals.by_measure) {
                    by_group[group].add(Cell::Number(value), AttributeType::Integer, measure.keep);
                }
                expected.entry(key).or_default().push(value);
            }
            let [mut merged, other] = halves;
            merged.merge(other, &measures).unwrap();
            prop_assert_eq!(merged.len(), expected.len());
            for (key, values) in expected {
                let group = merged.group(&[Cell::Number(key)]);
                let [sum, min, max] = [0, 1, 2].map(|measure| merged.by_measure[measure][group]);
                prop_assert_eq!([merged.rows[group], sum.count], [values.len() as u64; 2]);
                prop_assert_eq!(sum.sum, values.iter().map(|value| i128::from(*value)).sum::<i128>());
                prop_assert_eq!(min.extreme.number(), values.iter().copied().min());
                prop_assert_eq!(max.extreme.number(), values.iter().copied().max());
            }
        }
    }
}
