//! Walks the rows of one slice in blocks, with each row's group.

use std::borrow::Cow;

use super::block::{Block, Taken};
use super::digits::KeyDigits;
use super::numbering::Numbering;
use super::ordinals::SegmentCodes;
use super::slices::{Share, Slice};
use crate::engine::embedded::scanning::Scanning;
use crate::engine::embedded::selection::Selection;
use crate::engine::embedded::view::SegmentView;
use crate::engine::embedded::workers::Workers;
use crate::engine::mask::Selected;
use crate::model::Result;

/// The list of a block that holds its entries' groups.
pub(super) const GROUPS: usize = 0;

pub(super) struct Grouping<'a> {
    pub scanning: &'a Scanning<'a>,
    pub selection: &'a Selection,
    /// `None` where it has all the groups.
    pub slice: Option<&'a Slice<'a>>,
    /// About how many of the selected rows lie in the slice.
    pub rows: u64,
    pub keys: KeyDigits<'a>,
    pub numbering: Numbering,
    /// For its own passes.
    pub workers: Workers,
}

/// The rows of one segment that a pass takes.
pub(super) struct SegmentRows<'a> {
    pub segment: usize,
    pub view: SegmentView<'a>,
    pub rows: Cow<'a, Selected>,
}

impl<'a> Grouping<'a> {
    /// The rows of the selected segment at `position` that lie in this grouping's slice, and in a further one.
    pub(super) fn rows_of(&self, position: usize, further: Option<&Slice>) -> Result<Option<SegmentRows<'a>>> {
        let selected = &self.selection.segments[position];
        let slices = || self.slice.into_iter().chain(further);
        if slices().any(|slice| slice.share_of(position) == Share::Nothing) {
            return Ok(None);
        }
        self.scanning.budget.check()?;
        let view = self.scanning.view(selected.segment);
        let mut narrowed = None;
        for slice in slices() {
            if slice.share_of(position) == Share::Some {
                slice.narrow(&view, narrowed.get_or_insert_with(|| selected.rows.mask.clone()))?;
            }
        }
        let rows = match narrowed {
            Some(mask) => Cow::Owned(Selected::from(mask)),
            None => Cow::Borrowed(&selected.rows),
        };
        Ok((rows.count > 0).then_some(SegmentRows { segment: selected.segment, view, rows }))
    }

    /// Each block has one list, at [`GROUPS`].
    pub(super) fn for_each_block(&self, rows: &SegmentRows, mut visit: impl FnMut(Block) -> Result<()>) -> Result<()> {
        let budget = self.scanning.budget;
        let mut columns = Vec::new();
        for ordinals in &self.keys.fields {
            columns.push(rows.view.column(ordinals.field)?);
        }
        for some_rows in rows.rows.rows().chunks(self.scanning.tuning.block_rows) {
            budget.check()?;
            let mut block = Block::of(some_rows);
            for column in &columns {
                block.push_codes(column, Taken::AsKeys, budget)?;
            }
            let mut digits = Vec::with_capacity(self.keys.radices.len());
            for (field, codes) in std::mem::take(&mut block.lists).into_iter().enumerate() {
                let codes = SegmentCodes { segment: rows.segment, column: &columns[field], codes: &codes };
                self.keys.push_digits(field, codes, &mut digits);
            }
            let groups = self.numbering.number(block.len(), digits, budget)?;
            block.lists.push(groups);
            visit(block)?;
        }
        Ok(())
    }
}
