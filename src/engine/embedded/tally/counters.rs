//! An array of words that start at zero, within the budget.

use crate::model::{Budget, Reservation, Result};

/// It takes no memory until it is used.
#[derive(Default)]
pub(super) struct Counters {
    words: Vec<u64>,
    memory: Reservation,
}

impl Counters {
    pub(super) fn words(&self) -> &[u64] {
        &self.words
    }

    pub(super) fn words_mut(&mut self) -> &mut [u64] {
        &mut self.words
    }

    /// At least this many words.
    #[inline]
    pub(super) fn up_to(&mut self, length: usize, budget: &Budget) -> Result<&mut [u64]> {
        if length > self.words.len() {
            self.grow(length, budget)?;
        }
        Ok(&mut self.words)
    }

    fn grow(&mut self, length: usize, budget: &Budget) -> Result<()> {
        if length > self.words.capacity() {
            let capacity = length.max(2 * self.words.capacity());
            let memory = budget.reserve(capacity * size_of::<u64>())?;
            self.words.reserve_exact(capacity - self.words.len());
            self.memory = memory;
        }
        self.words.resize(length, 0);
        Ok(())
    }

    pub(super) fn truncate(&mut self, length: usize) {
        self.words.truncate(length);
    }
}
