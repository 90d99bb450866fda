//! Rows by their place in a generation, in every engine: a chunk of up to 65,536 rows, and a number within it.

use super::mask::Mask;
use crate::model::system;

/// A row's place in one generation.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct RowId {
    pub(super) chunk: u32,
    pub(super) row: u16,
}

impl RowId {
    pub(super) fn number(self) -> u64 {
        u64::from(self.chunk) << 16 | u64::from(self.row)
    }

    /// The number of a chunk's first row.
    pub(super) fn first_number_in(chunk: usize) -> usize {
        Self { chunk: chunk as u32, row: 0 }.number() as usize
    }

    pub(super) fn from_number(number: u64) -> Self {
        Self { chunk: (number >> 16) as u32, row: number as u16 }
    }
}

/// Some of one generation's rows.
#[derive(Clone, Default)]
pub(crate) struct RowSet(pub(super) Vec<Mask>);

impl RowSet {
    pub(crate) fn len(&self) -> u64 {
        self.0.iter().map(|mask| mask.count() as u64).sum()
    }

    pub(crate) fn contains(&self, id: RowId) -> bool {
        self.0[id.chunk as usize].contains(id.row.into())
    }

    pub(crate) fn insert(&mut self, id: RowId) {
        self.0[id.chunk as usize].insert(id.row.into());
    }

    pub(crate) fn add(&mut self, other: &Self) {
        for (mask, other) in self.0.iter_mut().zip(&other.0) {
            mask.add(other);
        }
    }

    pub(crate) fn without(mut self, other: &Self) -> Self {
        for (mask, other) in self.0.iter_mut().zip(&other.0) {
            mask.remove(other);
        }
        self
    }

    /// The rows of each chunk that has any. Those of one chunk are quick to read together.
    pub(crate) fn chunks(&self) -> impl Iterator<Item = Vec<RowId>> {
        let ids = |(chunk, mask): (u32, &Mask)| mask.rows().into_iter().map(|row| RowId { chunk, row }).collect();
        (0..).zip(&self.0).filter(|(_, mask)| !mask.is_empty()).map(ids)
    }
}

/// What a merge needs to know of the row that has a key.
#[derive(Clone, Copy)]
pub(crate) struct Stored {
    pub id: RowId,
    pub hash: i64,
    /// Whether it is soft-deleted.
    pub flagged: bool,
    pub placeholder: bool,
    pub job: i64,
    pub updated_at: i64,
}

impl Stored {
    pub(super) const COLUMNS: [&str; 4] = [system::DELETED, system::PLACEHOLDER, system::JOB, system::UPDATED_AT];

    /// `numbers` are the row's values in [`Self::COLUMNS`].
    pub(super) fn new(id: RowId, hash: i64, numbers: [Option<i64>; 4]) -> Self {
        let [flagged, placeholder, job, updated_at] = numbers.map(Option::unwrap_or_default);
        Self { id, hash, flagged: flagged != 0, placeholder: placeholder != 0, job, updated_at }
    }
}
