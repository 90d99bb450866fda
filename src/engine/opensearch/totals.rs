//! Exact running totals for each group, gathered piece by piece.

use std::hash::BuildHasher;

use hashbrown::HashTable;

use crate::engine::figures::FloatSum;
use crate::model::scan::{Field, Predicate};
use crate::model::{AttributeType, Budget, Cell, Reservation, Result, float_from_bits, limits};

const RESERVED_AT_A_TIME: usize = 64 << 10;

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
    pub float_sum: FloatSum,
    /// The lowest or the highest value.
    pub extreme: Cell<'a>,
}

impl<'a> Total<'a> {
    pub(super) const EMPTY: Self = Self { count: 0, sum: 0, float_sum: FloatSum::ZERO, extreme: Cell::Null };

    #[inline]
    pub(super) fn add(&mut self, cell: Cell<'a>, kind: AttributeType, keep: Keep) {
        self.count += 1;
        match (keep, cell) {
            (Keep::Sum, Cell::Number(bits)) if kind == AttributeType::Float => {
                self.float_sum.add(float_from_bits(bits))
            }
            (Keep::Sum, Cell::Number(number)) => self.sum += i128::from(number),
            (Keep::Min | Keep::Max, _) => self.offer(cell, keep),
            _ => {}
        }
    }

    /// Takes the cell as the extreme if it is beyond the one so far.
    fn offer(&mut self, cell: Cell<'a>, keep: Keep) {
        if cell.order(self.extreme, keep == Keep::Max).is_lt() {
            self.extreme = cell;
        }
    }

    /// The total of `rows` rows that each have this one's values.
    pub(super) fn times(self, rows: u64) -> Self {
        Self {
            count: self.count * rows,
            sum: self.sum * i128::from(rows),
            float_sum: self.float_sum.times(rows),
            extreme: self.extreme,
        }
    }

    pub(super) fn merge(&mut self, other: &Self, keep: Keep) {
        self.count += other.count;
        self.sum += other.sum;
        self.float_sum.add_sum(other.float_sum);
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
    hasher: foldhash::fast::RandomState,
    /// Rows in each group.
    pub rows: Vec<u64>,
    /// By measure, then by group.
    pub by_measure: Vec<Vec<Total<'a>>>,
    /// Of the keys' texts.
    text_bytes: usize,
    memory: Reservation,
}

impl<'a> Totals<'a> {
    pub(super) fn new(width: usize, measures: usize) -> Self {
        Self {
            width,
            keys: Vec::new(),
            index: HashTable::new(),
            hasher: Default::default(),
            rows: Vec::new(),
            by_measure: vec![Vec::new(); measures],
            text_bytes: 0,
            memory: Reservation::default(),
        }
    }

    pub(super) fn len(&self) -> usize {
        self.rows.len()
    }

    pub(super) fn key(&self, group: usize) -> &[Cell<'a>] {
        &self.keys[group * self.width..][..self.width]
    }

    /// The key's group, made if it is new.
    pub(super) fn group(&mut self, key: &[Cell<'a>]) -> usize {
        let Self { width, keys, index, hasher, rows, by_measure, text_bytes, .. } = self;
        let hash = hasher.hash_one(key);
        if let Some(group) = index.find(hash, |group| keys[*group as usize * *width..][..*width] == *key) {
            return *group as usize;
        }
        keys.extend(key);
        *text_bytes += key.iter().filter_map(|cell| cell.text()).map(str::len).sum::<usize>();
        index.insert_unique(hash, rows.len() as u32, |group| {
            hasher.hash_one(&keys[*group as usize * *width..][..*width])
        });
        rows.push(0);
        for by_group in by_measure {
            by_group.push(Total::EMPTY);
        }
        rows.len() - 1
    }

    /// Counts the groups so far against the limit and the budget.
    pub(super) fn check_size(&mut self, budget: &Budget) -> Result<()> {
        check_groups(self.len() * self.by_measure.len().max(1))?;
        // Its place in the index and its count, and each of its figures as a total and as a value.
        let group_bytes = 16 + self.width * size_of::<Cell>() + 2 * self.by_measure.len() * size_of::<Total>();
        let bytes = self.len() * group_bytes + self.text_bytes;
        budget.grow(&mut self.memory, bytes.next_multiple_of(RESERVED_AT_A_TIME))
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
