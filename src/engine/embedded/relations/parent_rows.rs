//! Filters across a relation, each by a set of the parents' rows.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use super::link::Link;
use super::memo::Memo;
use crate::engine::embedded::codes::{Code, with_codes};
use crate::engine::embedded::encoded::Domain;
use crate::engine::embedded::scanning::Scanning;
use crate::engine::embedded::segments::Segments;
use crate::engine::embedded::selection::Selection;
use crate::engine::embedded::view::{RelatedTest, SegmentView};
use crate::engine::mask::Mask;
use crate::engine::rows::RowId;
use crate::model::scan::Predicate;
use crate::model::{Budget, Reservation, Result};

/// One bit for each number that a parent row can have.
pub(super) struct ParentRows {
    words: Vec<AtomicU64>,
    _memory: Reservation,
}

/// The words of [`ParentRows`] that the segments before this one take.
fn words_before(segment: usize) -> usize {
    RowId::first_number_in(segment) / 64
}

impl ParentRows {
    fn none(parents: &Segments, budget: &Budget) -> Result<Self> {
        let words = words_before(parents.segments.len());
        let memory = budget.reserve(words * size_of::<u64>())?;
        Ok(Self { words: (0..words).map(|_| AtomicU64::new(0)).collect(), _memory: memory })
    }

    pub(super) fn passing(parents: &Scanning, predicate: &Predicate) -> Result<Self> {
        let mut rows = Self::none(parents.segments, parents.budget)?;
        for selected in &Selection::new(parents, predicate)?.segments {
            let first = words_before(selected.segment);
            for (word, bits) in rows.words[first..].iter_mut().zip(selected.rows.mask.words()) {
                *word.get_mut() = *bits;
            }
        }
        Ok(rows)
    }

    fn with_a_child(link: &Link, children: &Scanning, predicate: &Predicate) -> Result<Self> {
        let rows = Self::none(&link.parents, children.budget)?;
        let selection = Selection::new(children, predicate)?;
        children.tuning.workers.map(selection.segments.len(), |task| {
            let selected = &selection.segments[task];
            let column = children.view(selected.segment).column(&link.field)?;
            column.failures.check(&link.field, &selected.rows.mask)?;
            let parents = selected.rows.rows();
            rows.insert_all(parents.iter().filter_map(|row| column.cell(column.slot((*row).into())).number()));
            Ok(())
        })?;
        Ok(rows)
    }

    /// Children mostly lie in their parents' order, so the bits of one word are gathered and written at once.
    fn insert_all(&self, numbers: impl Iterator<Item = i64>) {
        let write = |word: usize, bits: u64| {
            if bits != 0 && self.words[word].load(Ordering::Relaxed) & bits != bits {
                self.words[word].fetch_or(bits, Ordering::Relaxed);
            }
        };
        let mut word = 0;
        let mut bits = 0;
        for number in numbers {
            if number as usize / 64 != word {
                write(word, bits);
                word = number as usize / 64;
                bits = 0;
            }
            bits |= 1 << (number % 64);
        }
        write(word, bits);
    }

    #[inline(always)]
    pub(super) fn contains(&self, number: u64) -> bool {
        let word = self.words.get(number as usize / 64).map_or(0, |word| word.load(Ordering::Relaxed));
        word >> (number % 64) & 1 != 0
    }
}

/// Passes the children whose parent passes the predicate.
pub(super) struct HasParent {
    link: Link,
    predicate: Predicate,
    parents: Memo<ParentRows>,
}

impl HasParent {
    pub(super) fn new(link: Link, predicate: Predicate) -> Self {
        Self { link, predicate, parents: Memo::default() }
    }
}

impl RelatedTest for HasParent {
    fn narrow(&self, view: &SegmentView, mask: &mut Mask) -> Result<()> {
        let passing = |parents: &Scanning| ParentRows::passing(parents, &self.predicate);
        let parents = self.parents.get(&self.link.parents, view.budget, passing)?;
        let link = view.column(&self.link.field)?;
        link.failures.check(&self.link.field, mask)?;
        match link.domain {
            Domain::Spaced { first, step } => {
                let before_first = (first as u64).wrapping_sub(step);
                let passes =
                    |code: u32| (code != 0) & parents.contains(before_first.wrapping_add(u64::from(code) * step));
                with_codes!(link, |codes| mask.retain(|row| passes(codes[row].wide())));
            }
            _ => mask
                .retain(|row| link.cell(link.slot(row)).number().is_some_and(|parent| parents.contains(parent as u64))),
        }
        Ok(())
    }
}

/// Passes the parents that have a child which passes the predicate.
pub(super) struct HasChild {
    link: Link,
    children: Arc<Segments>,
    predicate: Predicate,
    parents: Memo<ParentRows>,
}

impl HasChild {
    pub(super) fn new(link: Link, children: Arc<Segments>, predicate: Predicate) -> Self {
        Self { link, children, predicate, parents: Memo::default() }
    }
}

impl RelatedTest for HasChild {
    fn narrow(&self, view: &SegmentView, mask: &mut Mask) -> Result<()> {
        let with_a_child = |children: &Scanning| ParentRows::with_a_child(&self.link, children, &self.predicate);
        let parents = self.parents.get(&self.children, view.budget, with_a_child)?;
        let first = words_before(self.link.parent_position(view)?);
        mask.keep_words(parents.words[first..].iter().map(|word| word.load(Ordering::Relaxed)));
        Ok(())
    }
}
