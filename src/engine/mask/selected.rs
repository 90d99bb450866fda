//! The rows that a query has selected in one segment, walked in the way that suits their density.

use std::borrow::Cow;
use std::sync::OnceLock;

use super::Mask;

/// Every row of a segment, so that a full mask needs no list of its own.
static ALL_ROWS: [u16; 1 << 16] = {
    let mut rows = [0; 1 << 16];
    let mut row = 0;
    while row < rows.len() {
        rows[row] = row as u16;
        row += 1;
    }
    rows
};

/// Below this many rows in a word that has any, going by their list is quicker than going by the mask's words.
const SPARSE_ROWS: usize = 8;

/// A mask, with its rows counted, and listed only if someone needs the list.
#[derive(Clone)]
pub(in crate::engine) struct Selected {
    pub mask: Mask,
    pub count: usize,
    pub is_sparse: bool,
    /// Only a sparse mask keeps its list.
    rows: OnceLock<Vec<u16>>,
}

impl From<Mask> for Selected {
    fn from(mask: Mask) -> Self {
        let count = mask.count();
        let used_words = mask.0.iter().filter(|word| **word != 0).count();
        Self { count, is_sparse: count < SPARSE_ROWS * used_words, mask, rows: OnceLock::new() }
    }
}

impl Selected {
    /// The most that selections from so many rows take.
    pub(in crate::engine) fn most_bytes(rows: usize) -> usize {
        rows.div_ceil(64) * (size_of::<u64>() + SPARSE_ROWS * size_of::<u16>())
    }

    pub(in crate::engine) fn rows(&self) -> Cow<'_, [u16]> {
        if self.is_sparse {
            return Cow::Borrowed(self.rows.get_or_init(|| self.mask.rows()));
        }
        let leading_rows = self.mask.0.iter().take_while(|word| **word == u64::MAX).count() * 64;
        let in_next_word = self.mask.0.get(leading_rows / 64).map_or(0, |word| word.trailing_ones() as usize);
        if leading_rows + in_next_word == self.count {
            return Cow::Borrowed(&ALL_ROWS[..self.count]);
        }
        Cow::Owned(self.mask.rows())
    }

    /// Calls `visit` with the code of each row.
    #[inline]
    pub(in crate::engine) fn for_each_code<T: Copy>(&self, codes: &[T], mut visit: impl FnMut(T)) {
        if self.is_sparse {
            for row in self.rows().iter() {
                visit(codes[usize::from(*row)]);
            }
        } else {
            self.mask.for_each_code(codes, visit);
        }
    }
}
