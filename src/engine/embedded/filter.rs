//! Evaluates a predicate on a segment, a column at a time: a test becomes ranges of codes, and those a mask.

use std::ops::{Bound, Range};

use super::codes::{Code, with_codes};
use super::encoded::{Domain, EncodedColumn};
use super::view::{SegmentView, column_of, test_of};
use crate::engine::mask::Mask;
use crate::model::scan::{Derived, Field, Predicate, Test};
use crate::model::{Budget, Cell, Code as ErrorCode, Error, Like, Result};

/// With more ranges than this, a table of codes is quicker than one pass for each.
const MOST_PASSES: usize = 3;
/// Masks that can be combined in the time of one pass over the codes.
const MOST_MASKS: usize = 8;
/// A table of the codes that pass has at most this many bits of a code, so that it stays in the processor's cache.
const TABLE_BITS: u32 = 18;
/// The worst pattern takes some milliseconds for this much text.
const LIKE_BYTES_PER_CHECK: usize = 8_192;

impl SegmentView<'_> {
    /// Whether the bounds alone show that no row passes.
    pub(super) fn rules_out(&self, predicate: &Predicate) -> bool {
        match predicate {
            Predicate::All(operands) => operands.iter().any(|operand| self.rules_out(operand)),
            Predicate::Any(operands) => operands.iter().all(|operand| self.rules_out(operand)),
            Predicate::Not(_) | Predicate::Related(_) => false,
            Predicate::Test(field, test) => self.stored_bounds(field).is_some_and(|bounds| bounds.rule_out(test)),
        }
    }

    /// The live rows that pass.
    pub(super) fn select(&self, predicate: &Predicate) -> Result<Mask> {
        let mut mask = Mask::clone(&self.masked.alive);
        self.narrow(&mut mask, predicate)?;
        Ok(mask)
    }

    /// Keeps the rows of `mask` that pass.
    pub(super) fn narrow(&self, mask: &mut Mask, predicate: &Predicate) -> Result<()> {
        if mask.is_empty() {
            return Ok(());
        }
        match predicate {
            Predicate::All(operands) => in_any_order(mask, operands, |mask, operand| self.narrow(mask, operand))?,
            Predicate::Any(operands) => {
                let mut failing = mask.clone();
                in_any_order(&mut failing, operands, |mask, operand| self.exclude(mask, operand))?;
                mask.remove(&failing);
            }
            Predicate::Not(inner) => self.exclude(mask, inner)?,
            Predicate::Related(related) => test_of(related).narrow(self, mask)?,
            Predicate::Test(field, test) => match self.stored_bounds(field) {
                Some(bounds) if bounds.rule_out(test) => mask.clear(),
                Some(bounds) if bounds.guarantee(test) => {}
                _ => self.narrow_by_codes(mask, field, test)?,
            },
        }
        Ok(())
    }

    fn narrow_by_codes(&self, mask: &mut Mask, field: &Field, test: &Test) -> Result<()> {
        if let Some(Derived::Related(related)) = field.derived.as_deref()
            && let Some(predicate) = column_of(related).test_on_related_rows(test)
        {
            return self.narrow(mask, &predicate);
        }
        self.check(field, mask)?;
        let ranges = joined(self.passing_codes(field, test)?);
        if ranges.is_empty() {
            mask.clear();
        } else {
            retain(mask, &*self.column(field)?, &ranges);
        }
        Ok(())
    }

    /// Keeps the rows of `mask` that fail.
    fn exclude(&self, mask: &mut Mask, predicate: &Predicate) -> Result<()> {
        let mut passing = mask.clone();
        self.narrow(&mut passing, predicate)?;
        mask.remove(&passing);
        Ok(())
    }

    /// The ranges are in no order, and may be empty or overlap.
    fn passing_codes(&self, field: &Field, test: &Test) -> Result<Vec<Range<u32>>> {
        let mut passing = Vec::new();
        match test {
            Test::Word(term) => {
                let codes = self.masked.segment.search(&field.id, term, self.budget)?;
                passing.extend(codes.iter().map(|code| *code..code + 1));
            }
            Test::Present => passing.push(1..self.column(field)?.highest + 1),
            Test::Numbers(ranges) => {
                let column = self.column(field)?;
                for (step, &(first, last)) in ranges.iter().enumerate() {
                    self.budget.check_at_step(step + 1)?;
                    let bounds = (Bound::Included(Cell::Number(first)), Bound::Included(Cell::Number(last)));
                    push_codes_between(&column, bounds, &mut passing);
                }
            }
            Test::Texts(ranges) => {
                let column = self.column(field)?;
                for (step, (low, high)) in ranges.iter().enumerate() {
                    self.budget.check_at_step(step + 1)?;
                    let low = low.as_ref().map(|text| Cell::Text(text));
                    let high = high.as_ref().map(|text| Cell::Text(text));
                    push_codes_between(&column, (low, high), &mut passing);
                }
            }
            Test::Like(like) => passing = codes_like(&*self.column(field)?, like, self.budget)?,
        }
        Ok(passing)
    }
}

/// An operand that met a value which is an error.
struct FailedOperand<'a> {
    operand: &'a Predicate,
    error: Error,
    /// The rows that the mask had then.
    rows: usize,
}

/// Applies each operand to the mask. One that meets a value which is an error is tried again once the others have
/// taken rows away, so the order in which a filter is written never decides whether it fails.
fn in_any_order<'a>(
    mask: &mut Mask,
    operands: &'a [Predicate],
    apply: impl Fn(&mut Mask, &Predicate) -> Result<()>,
) -> Result<()> {
    let attempt = |mask: &mut Mask, operand: &'a Predicate, failed: &mut Vec<FailedOperand<'a>>| -> Result<()> {
        match apply(mask, operand) {
            Err(error) if matches!(error.code, ErrorCode::OutOfRange | ErrorCode::InvalidQuery) => {
                failed.push(FailedOperand { operand, error, rows: mask.count() });
                Ok(())
            }
            outcome => outcome,
        }
    };
    let mut failed = Vec::new();
    for operand in operands {
        attempt(mask, operand, &mut failed)?;
    }
    while let Some(position) = failed.iter().position(|failure| mask.count() < failure.rows) {
        let operand = failed.remove(position).operand;
        attempt(mask, operand, &mut failed)?;
    }
    match failed.into_iter().next() {
        Some(failure) => Err(failure.error),
        None => Ok(()),
    }
}

/// A list is sorted, so each search starts where the one before ended.
fn push_codes_between(column: &EncodedColumn, (low, high): (Bound<Cell>, Bound<Cell>), passing: &mut Vec<Range<u32>>) {
    let hint = passing.last().map_or(1, |range| range.end);
    let start = match low {
        Bound::Included(low) => column.first_code_from(low, hint),
        Bound::Excluded(low) => column.first_code_after(low, hint),
        Bound::Unbounded => 1,
    };
    let end = match high {
        Bound::Included(high) => column.first_code_after(high, start),
        Bound::Excluded(high) => column.first_code_from(high, start),
        Bound::Unbounded => column.highest + 1,
    };
    passing.push(start..end);
}

/// The texts that start with the pattern's prefix are neighbours. One search through all of them at once finds those
/// that hold its clue, and only those are tried.
fn codes_like(column: &EncodedColumn, like: &Like, budget: &Budget) -> Result<Vec<Range<u32>>> {
    let Domain::Texts(texts) = &column.domain else { return Ok(Vec::new()) };
    let prefix = like.prefix();
    let before = |cell: Cell| cell < Cell::Text(&prefix);
    let first_code = column.partition(before);
    let end_code = column.partition(|cell| before(cell) || cell.text().is_some_and(|text| text.starts_with(&prefix)));
    let mut matching = Vec::new();
    if like.is_only_prefix() {
        matching.push(first_code..end_code);
        return Ok(matching);
    }

    // An entry of the dictionary is its code less one.
    let mut entries = first_code as usize - 1..end_code as usize - 1;
    let clue = like.clue();
    let mut unchecked_bytes = 0;
    while let Some(entry) = texts.next_that_may_hold(clue, entries.clone()) {
        let text = texts.get(entry);
        unchecked_bytes += text.len();
        if unchecked_bytes > LIKE_BYTES_PER_CHECK {
            budget.check()?;
            unchecked_bytes = 0;
        }
        if like.matches_in_time(text, budget)? {
            let code = entry as u32 + 1;
            matching.push(code..code + 1);
        }
        entries.start = entry + 1;
    }
    Ok(matching)
}

/// Sorts the ranges, drops the empty ones and joins those that touch.
fn joined(mut ranges: Vec<Range<u32>>) -> Vec<Range<u32>> {
    ranges.retain(|range| !range.is_empty());
    ranges.sort_unstable_by_key(|range| range.start);
    let mut joined: Vec<Range<u32>> = Vec::new();
    for range in ranges {
        match joined.last_mut() {
            Some(last) if range.start <= last.end => last.end = last.end.max(range.end),
            _ => joined.push(range),
        }
    }
    joined
}

/// Keeps the rows that have a code in the [`joined`] ranges, in the quickest way that the column allows.
fn retain(mask: &mut Mask, column: &EncodedColumn, ranges: &[Range<u32>]) {
    let passes = |code: u32| {
        let candidate = ranges.partition_point(|range| range.end <= code);
        ranges.get(candidate).is_some_and(|range| range.start <= code)
    };
    if column.offsets.is_some() {
        mask.retain(|row| column.codes_of(row).any(passes));
        return;
    }
    let every_row_passes = !column.has_nulls && ranges[0].start == 1 && ranges[0].end > column.highest;
    if every_row_passes {
        return;
    }
    if let Some(rows_by_code) = column.masks.get()
        && retain_by_masks(mask, rows_by_code, passes)
    {
        return;
    }
    if let [range] = ranges {
        retain_range(mask, column, range);
    } else if ranges.len() <= MOST_PASSES {
        let candidates = mask.clone();
        mask.clear();
        for range in ranges {
            let mut passing = candidates.clone();
            retain_range(&mut passing, column, range);
            mask.add(&passing);
        }
    } else {
        let shift = (u32::BITS - column.highest.leading_zeros()).saturating_sub(TABLE_BITS);
        let mut table = vec![false; (column.highest >> shift) as usize + 1];
        for range in ranges {
            table[(range.start >> shift) as usize..=((range.end - 1) >> shift) as usize].fill(true);
        }
        with_codes!(column, |codes| mask.retain_codes(codes, |code| table[(code.wide() >> shift) as usize]));
        // The table has let through the neighbours of the codes that pass.
        if shift > 0 {
            mask.retain(|row| passes(column.slot(row)));
        }
    }
}

/// Keeps the rows whose code is in the range. The column must hold one value in a row.
pub(super) fn retain_range(mask: &mut Mask, column: &EncodedColumn, range: &Range<u32>) {
    if range.is_empty() {
        mask.clear();
        return;
    }
    let first = range.start;
    let span = range.end - 1 - first;
    with_codes!(column, |codes| mask.retain_codes(codes, |code| code.within(first, span)));
}

/// Filters by the rows of each code. Does nothing and gives false if the codes that pass and that fail are both many.
fn retain_by_masks(mask: &mut Mask, rows_by_code: &[Mask], passes: impl Fn(u32) -> bool) -> bool {
    let mut passing = Vec::new();
    let mut failing = Vec::new();
    for (code, rows) in rows_by_code.iter().enumerate() {
        if passes(code as u32) {
            passing.push(rows);
        } else {
            failing.push(rows);
        }
    }
    if let [only] = passing[..] {
        mask.keep(only);
    } else if failing.len() <= MOST_MASKS {
        for rows in failing {
            mask.remove(rows);
        }
    } else if (1..=MOST_MASKS).contains(&passing.len()) {
        let mut union = passing[0].clone();
        for rows in &passing[1..] {
            union.add(rows);
        }
        mask.keep(&union);
    } else {
        return false;
    }
    true
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use crate::engine::embedded::naive;
    use crate::engine::embedded::samples::{Random, all_fields, few_cases};
    use crate::model::scan::Predicate;

    proptest! {
        #![proptest_config(few_cases())]

        #[test]
        fn a_filter_selects_the_rows_that_pass_one_by_one(seed: u64, is_faceted: bool) {
            let mut random = Random(seed);
            let sample = random.sample(1, 400);
            let budget = super::Budget::default();
            let view = super::SegmentView::new(&sample.segments.segments[0], &budget);
            if is_faceted {
                // A facet leaves a mask for each code, which filters then use.
                let all = view.select(&Predicate::ALWAYS).unwrap().into();
                for field in all_fields() {
                    let column = view.column(&field).unwrap();
                    if !field.multi && column.highest < 256 {
                        column.count_codes(&all);
                    }
                }
            }
            for attempt in 0..150 {
                let predicate = random.predicate(attempt % 3);
                let ids: Vec<_> = view.select(&predicate).unwrap().rows().into_iter().map(i64::from).collect();
                let passing = naive::select(&sample.rows, &predicate);
                let expected: Vec<_> = passing.iter().filter_map(|row| sample.rows.cell("id", *row).number()).collect();
                prop_assert_eq!(ids, expected, "{:?}", predicate);
            }
        }
    }
}
