//! Divides a field's values into ranges, so that the tables for each are small and no two threads share a key.
//!
//! A slice is one more filter on the field's codes. It costs little where rows are in the field's order, since most
//! segments then lie outside it. Otherwise each slice reads the column again, so few are made.

use super::ordinals::Ordinals;
use super::profile::Profile;
use crate::engine::embedded::filter;
use crate::engine::embedded::scanning::Scanning;
use crate::engine::embedded::view::SegmentView;
use crate::engine::embedded::workers::Workers;
use crate::engine::mask::Mask;
use crate::model::Result;

pub(super) struct Slice<'a> {
    /// The position of its field among those that were offered.
    pub field: usize,
    pub ordinals: Ordinals<'a>,
    profile: &'a Profile<'a>,
    /// The first slice does.
    takes_nulls: bool,
}

/// How much of a segment lies in a slice.
#[derive(PartialEq)]
pub(super) enum Share {
    Nothing,
    Some,
    All,
}

/// The tables that are to be divided.
pub(super) struct Workload {
    pub rows: u64,
    pub bytes: u64,
    /// How many more times it pays to read the rows, to keep the tables in the processor's cache.
    pub rereadings: f64,
}

/// The slices of the field that has the most values. `None`, alone, stands for all the rows.
pub(super) fn divide<'a>(
    scanning: &Scanning,
    workers: Workers,
    fields: &[&'a Profile<'a>],
    workload: &Workload,
) -> Vec<Option<Slice<'a>>> {
    // A row with several values could lie in several slices.
    let candidates = fields.iter().enumerate().filter(|(_, profile)| !profile.has_lists);
    let Some((field, profile)) = candidates.max_by_key(|(_, profile)| profile.ordinals.count) else {
        return vec![None];
    };
    let values = profile.ordinals.count;
    let count = u128::from(wanted_count(scanning, workers, profile, workload)).min(values);
    if count <= 1 {
        return vec![None];
    }
    let mut slices = Vec::new();
    for number in 0..count {
        let ordinals = profile.ordinals.part(values * number / count, values * (number + 1) / count);
        slices.push(Some(Slice { field, ordinals, profile, takes_nulls: number == 0 }));
    }
    slices
}

fn wanted_count(scanning: &Scanning, workers: Workers, profile: &Profile, workload: &Workload) -> u64 {
    let threads = workers.threads as u64;
    let for_memory = workload.bytes.saturating_mul(threads).div_ceil(scanning.fair_memory().max(1));
    let at_least = if workload.bytes > scanning.fair_memory() { for_memory.min(workload.rows) } else { 1 };
    if workload.rows < scanning.tuning.least_sliced_rows {
        return at_least;
    }
    let for_cache = workload.bytes.div_ceil(scanning.tuning.slice_bytes);
    let segments = profile.segments.len() as f64;
    let affordable = (workload.rereadings * segments / profile.overlap()).round() as u64;
    for_cache.min(affordable).max(at_least).max(1).next_multiple_of(threads)
}

impl Slice<'_> {
    /// `position` is the segment's among the selected ones.
    pub(super) fn share_of(&self, position: usize) -> Share {
        let segment = self.profile.segments[position];
        let first = self.ordinals.least;
        let last = self.ordinals.greatest();
        let has_values_inside = segment.range.is_some_and(|(least, greatest)| least <= last && greatest >= first);
        let has_values_outside = segment.range.is_some_and(|(least, greatest)| least < first || greatest > last);
        let has_nulls_inside = segment.has_nulls && self.takes_nulls;
        let has_nulls_outside = segment.has_nulls && !self.takes_nulls;
        if !has_values_inside && !has_nulls_inside {
            Share::Nothing
        } else if has_values_outside || has_nulls_outside {
            Share::Some
        } else {
            Share::All
        }
    }

    /// Keeps the rows that lie in the slice.
    pub(super) fn narrow(&self, view: &SegmentView, mask: &mut Mask) -> Result<()> {
        let column = view.column(self.ordinals.field)?;
        let first = self.ordinals.cell(self.ordinals.least);
        let last = self.ordinals.cell(self.ordinals.greatest());
        let start = if self.takes_nulls { 0 } else { column.first_code_from(first, 1) };
        let codes = start..column.first_code_after(last, start);
        filter::retain_range(mask, &column, &codes);
        Ok(())
    }
}

/// The ordinals of the fields, of which the sliced one has only those of its slice.
pub(super) fn ordinals_within<'a>(fields: &[&'a Profile<'a>], slice: Option<&Slice<'a>>) -> Vec<Ordinals<'a>> {
    let mut ordinals: Vec<Ordinals> = fields.iter().map(|profile| profile.ordinals.clone()).collect();
    if let Some(slice) = slice {
        ordinals[slice.field] = slice.ordinals.clone();
    }
    ordinals
}
