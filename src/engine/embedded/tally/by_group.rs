//! An array with a running total for each group.

use crate::engine::figures::FloatSum;
use crate::model::{Budget, Reservation, Result};

/// A total of which two can be made one, in any order.
pub(super) trait Running: Copy {
    const EMPTY: Self;
    fn merge(&mut self, other: Self);
}

impl Running for u64 {
    const EMPTY: Self = 0;
    #[inline(always)]
    fn merge(&mut self, other: Self) {
        *self += other;
    }
}

impl Running for i128 {
    const EMPTY: Self = 0;
    #[inline(always)]
    fn merge(&mut self, other: Self) {
        *self += other;
    }
}

impl Running for FloatSum {
    const EMPTY: Self = Self::ZERO;
    #[inline(always)]
    fn merge(&mut self, other: Self) {
        self.add_sum(other);
    }
}

#[derive(Clone, Copy)]
pub(super) struct Greatest(pub i64);

impl Running for Greatest {
    const EMPTY: Self = Self(i64::MIN);
    #[inline(always)]
    fn merge(&mut self, other: Self) {
        self.0 = self.0.max(other.0);
    }
}

/// It takes no memory until something is added.
pub(super) struct ByGroup<T> {
    totals: Vec<T>,
    memory: Reservation,
}

impl<T> Default for ByGroup<T> {
    fn default() -> Self {
        Self { totals: Vec::new(), memory: Reservation::default() }
    }
}

impl<T: Running> ByGroup<T> {
    #[inline]
    pub(super) fn get(&self, group: usize) -> T {
        self.totals.get(group).copied().unwrap_or(T::EMPTY)
    }

    /// It may end before the last group, if those after it are empty.
    pub(super) fn all(&self) -> &[T] {
        &self.totals
    }

    /// The totals of at least `span` groups.
    pub(super) fn up_to(&mut self, span: usize, budget: &Budget) -> Result<&mut [T]> {
        if span > self.totals.capacity() {
            let capacity = span.max(2 * self.totals.capacity());
            let memory = budget.reserve(capacity * size_of::<T>())?;
            self.totals.reserve_exact(capacity - self.totals.len());
            self.memory = memory;
        }
        if span > self.totals.len() {
            self.totals.resize(span, T::EMPTY);
        }
        Ok(&mut self.totals)
    }

    /// Each of `groups` is below `span`, and takes the value in its place.
    #[inline]
    pub(super) fn add(
        &mut self,
        span: usize,
        groups: &[u32],
        values: impl Iterator<Item = T>,
        budget: &Budget,
    ) -> Result<()> {
        let totals = self.up_to(span, budget)?;
        for (group, value) in groups.iter().zip(values) {
            totals[*group as usize].merge(value);
        }
        Ok(())
    }

    pub(super) fn merge(&mut self, mut other: Self) {
        if other.totals.len() > self.totals.len() {
            std::mem::swap(self, &mut other);
        }
        for (total, other) in self.totals.iter_mut().zip(other.totals) {
            total.merge(other);
        }
    }

    /// Adds every later run of `span` totals to the first.
    pub(super) fn merge_lanes(&mut self, span: usize) {
        if self.totals.len() <= span {
            return;
        }
        let (first, later) = self.totals.split_at_mut(span);
        for lane in later.chunks(span) {
            for (total, other) in first.iter_mut().zip(lane) {
                total.merge(*other);
            }
        }
        self.totals.truncate(span);
    }
}
