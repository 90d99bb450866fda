//! Splits a segment's selected rows into groups by their codes, and adds up within the groups.

use foldhash::HashMap;

use super::encoded::{Code, EncodedColumn, with_codes};
use crate::engine::mask::Selected;
use crate::model::{Cell, Result, limits};

/// How a group's number came from its number before a column was added, and that column's code.
enum Stage {
    /// `before * radix + code`
    Dense {
        radix: u32,
    },
    Sparse(Vec<(u32, u32)>),
}

pub(super) struct Groups<'a, 'r> {
    selected: &'r Selected,
    /// The selected rows again, where one with several values in a grouping column appears once for each.
    expanded: Option<Vec<u16>>,
    /// The group of each row; empty while there is one group.
    numbers: Vec<u32>,
    /// Numbers are below this. Some may be unused.
    pub span: usize,
    stages: Vec<(&'a EncodedColumn, Stage)>,
}

impl<'a, 'r> Groups<'a, 'r> {
    /// The groups, and the rows in each. With `counts_only`, nothing else can be added up.
    pub(super) fn new(selected: &'r Selected, by: &[&'a EncodedColumn], counts_only: bool) -> Result<(Self, Vec<u64>)> {
        let mut groups = Self { selected, expanded: None, numbers: Vec::new(), span: 1, stages: Vec::new() };
        if let [column] = by
            && counts_only
            && groups.is_dense(column)
        {
            // A facet: count the codes as they are.
            groups.span = column.highest as usize + 1;
            groups.stages.push((column, Stage::Dense { radix: column.highest + 1 }));
            return Ok((groups, column.count_codes(selected)));
        }
        by.iter().try_for_each(|column| groups.split(column))?;
        let counts = if by.is_empty() {
            vec![selected.count as u64]
        } else {
            add_up(groups.span, &groups.numbers, &groups.numbers, |_| 1)
        };
        Ok((groups, counts))
    }

    fn rows(&self) -> &[u16] {
        self.expanded.as_deref().unwrap_or_else(|| self.selected.rows())
    }

    fn is_dense(&self, column: &EncodedColumn) -> bool {
        column.offsets.is_none()
            && self.span as u64 * (u64::from(column.highest) + 1) <= (8 * self.selected.count as u64).max(1_024)
    }

    fn split(&mut self, column: &'a EncodedColumn) -> Result<()> {
        let mut before = std::mem::take(&mut self.numbers);
        before.resize(self.rows().len(), 0);
        if self.is_dense(column) {
            let radix = column.highest + 1;
            let pairs = before.iter_mut().zip(self.rows());
            with_codes!(column, |codes| pairs
                .for_each(|(number, row)| *number = *number * radix + codes[usize::from(*row)].wide()));
            (self.numbers, self.span) = (before, self.span * radix as usize);
            self.stages.push((column, Stage::Dense { radix }));
            return Ok(());
        }
        let (mut known, mut pairs) = (HashMap::default(), Vec::new());
        let (mut rows, mut numbers, mut codes) = (Vec::new(), Vec::new(), Vec::new());
        for (row, before) in self.rows().iter().zip(&before) {
            codes.clear();
            codes.extend(column.codes_of(usize::from(*row)));
            codes.sort_unstable();
            codes.dedup();
            codes.extend(codes.is_empty().then_some(0));
            for code in &codes {
                rows.push(*row);
                numbers.push(*known.entry((*before, *code)).or_insert_with(|| {
                    pairs.push((*before, *code));
                    pairs.len() as u32 - 1
                }));
            }
            if rows.len() > limits::GROUPS {
                bail!(
                    LimitExceeded,
                    "grouping by these attributes makes more than the limit of {} combinations",
                    limits::GROUPS
                );
            }
        }
        (self.expanded, self.numbers, self.span) = (Some(rows), numbers, pairs.len());
        self.stages.push((column, Stage::Sparse(pairs)));
        Ok(())
    }

    /// Each row with its group.
    pub(super) fn members(&self) -> impl Iterator<Item = (usize, usize)> {
        let numbers = self.numbers.iter().map(|number| *number as usize).chain(std::iter::repeat(0));
        self.rows().iter().map(|row| usize::from(*row)).zip(numbers)
    }

    /// Adds up a weight for each row, by group.
    #[inline]
    pub(super) fn sum(&self, weight: impl Fn(usize) -> u64) -> Vec<u64> {
        let rows = self.rows();
        if self.numbers.is_empty() {
            return vec![rows.iter().map(|row| weight(usize::from(*row))).sum()];
        }
        add_up(self.span, &self.numbers, rows, |row| weight(usize::from(row)))
    }

    /// Writes a group's key into `key`.
    #[inline]
    pub(super) fn key(&self, group: usize, key: &mut [Cell<'a>]) {
        let mut number = group as u32;
        for ((column, stage), cell) in self.stages.iter().zip(key).rev() {
            let code;
            (number, code) = match stage {
                Stage::Dense { radix } if number < *radix => (0, number),
                Stage::Dense { radix } => (number / radix, number % radix),
                Stage::Sparse(pairs) => pairs[number as usize],
            };
            *cell = column.cell(code);
        }
    }
}

/// Sums the items' weights by their groups. With few groups, neighbours often share one, so they take turns
/// among four totals and need not wait for each other's additions.
#[inline]
fn add_up<T: Copy>(span: usize, groups: &[u32], items: &[T], weight: impl Fn(T) -> u64) -> Vec<u64> {
    if span > 256 {
        let mut totals = vec![0; span];
        groups.iter().zip(items).for_each(|(group, item)| totals[*group as usize] += weight(*item));
        return totals;
    }
    let mut totals = [[0u64; 4]; 256];
    let ((groups, last_groups), (items, last_items)) = (groups.as_chunks::<4>(), items.as_chunks::<4>());
    for (groups, items) in groups.iter().zip(items) {
        (0..4).for_each(|lane| totals[groups[lane] as usize % 256][lane] += weight(items[lane]));
    }
    last_groups.iter().zip(last_items).for_each(|(group, item)| totals[*group as usize][0] += weight(*item));
    totals[..span].iter().map(|lanes| lanes.iter().sum()).collect()
}
