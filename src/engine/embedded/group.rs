//! Splits a segment's selected rows into groups by their codes, and adds up within the groups.

use foldhash::HashMap;

use super::encoded::{Code, EncodedColumn, with_codes};
use crate::engine::mask::Selected;
use crate::model::{Cell, Result, limits};

/// What a group was made from when the groups were split by one more column.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Origin {
    /// The group's number before the split.
    parent: u32,
    code: u32,
}

/// How the groups were numbered when they were split by a column.
enum Numbering {
    /// `parent * radix + code`, whether or not a row has that combination.
    Dense { radix: u32 },
    /// In order of appearance, with the origin of each number.
    Sparse(Vec<Origin>),
}

struct Split<'a> {
    column: &'a EncodedColumn,
    numbering: Numbering,
}

pub(super) struct Groups<'a, 's> {
    selected: &'s Selected,
    /// The selected rows again, where one with several values in a grouping column appears once for each.
    expanded: Option<Vec<u16>>,
    /// The group of each row; empty while there is one group.
    numbers: Vec<u32>,
    /// Numbers are below this. Some may be unused.
    pub span: usize,
    splits: Vec<Split<'a>>,
}

impl<'a, 's> Groups<'a, 's> {
    fn one(selected: &'s Selected) -> Self {
        Self { selected, expanded: None, numbers: Vec::new(), span: 1, splits: Vec::new() }
    }

    /// The groups, and the count of rows in each.
    pub(super) fn new(selected: &'s Selected, by: &[&'a EncodedColumn]) -> Result<(Self, Vec<u64>)> {
        let mut groups = Self::one(selected);
        if by.is_empty() {
            return Ok((groups, vec![selected.count as u64]));
        }
        for column in by {
            groups.numbers.resize(groups.rows().len(), 0);
            if groups.can_split_densely(column) {
                groups.split_densely(column);
            } else {
                groups.split_sparsely(column)?;
            }
        }
        let counts = add_up(groups.span, &groups.numbers, &groups.numbers, |_| 1);
        Ok((groups, counts))
    }

    /// As [`Self::new`], but the groups give only their keys. A facet then counts its codes and numbers no row.
    pub(super) fn for_counts(selected: &'s Selected, by: &[&'a EncodedColumn]) -> Result<(Self, Vec<u64>)> {
        let mut groups = Self::one(selected);
        if let [column] = by
            && groups.can_split_densely(column)
        {
            let radix = column.highest + 1;
            groups.span = radix as usize;
            groups.splits.push(Split { column, numbering: Numbering::Dense { radix } });
            return Ok((groups, column.count_codes(selected)));
        }
        Self::new(selected, by)
    }

    fn rows(&self) -> &[u16] {
        match &self.expanded {
            Some(rows) => rows,
            None => self.selected.rows(),
        }
    }

    /// Whether a number for every combination stays in proportion to the rows.
    fn can_split_densely(&self, column: &EncodedColumn) -> bool {
        let combinations = self.span as u64 * (u64::from(column.highest) + 1);
        column.offsets.is_none() && combinations <= (8 * self.selected.count as u64).max(1_024)
    }

    fn split_densely(&mut self, column: &'a EncodedColumn) {
        let radix = column.highest + 1;
        let mut numbers = std::mem::take(&mut self.numbers);
        with_codes!(column, |codes| {
            for (number, row) in numbers.iter_mut().zip(self.rows()) {
                *number = *number * radix + codes[usize::from(*row)].wide();
            }
        });
        self.numbers = numbers;
        self.span *= radix as usize;
        self.splits.push(Split { column, numbering: Numbering::Dense { radix } });
    }

    fn split_sparsely(&mut self, column: &'a EncodedColumn) -> Result<()> {
        let mut number_of = HashMap::default();
        let mut origins = Vec::new();
        let mut rows = Vec::new();
        let mut numbers = Vec::new();
        let mut codes = Vec::new();
        for (&row, &parent) in self.rows().iter().zip(&self.numbers) {
            codes.clear();
            codes.extend(column.codes_of(usize::from(row)));
            codes.sort_unstable();
            codes.dedup();
            if codes.is_empty() {
                codes.push(0);
            }
            for &code in &codes {
                let origin = Origin { parent, code };
                let number = *number_of.entry(origin).or_insert_with(|| {
                    origins.push(origin);
                    origins.len() as u32 - 1
                });
                rows.push(row);
                numbers.push(number);
            }
            if rows.len() > limits::GROUPS {
                bail!(
                    LimitExceeded,
                    "grouping by these attributes makes more than the limit of {} combinations",
                    limits::GROUPS
                );
            }
        }
        self.expanded = Some(rows);
        self.numbers = numbers;
        self.span = origins.len();
        self.splits.push(Split { column, numbering: Numbering::Sparse(origins) });
        Ok(())
    }

    /// Calls `visit` with each row and its group.
    #[inline]
    pub(super) fn for_each_row(&self, mut visit: impl FnMut(usize, usize)) {
        // `numbers` is empty while every row is in group 0. One call of `visit` lets the compiler inline it.
        let numbers = self.numbers.iter().copied().chain(std::iter::repeat(0));
        for (row, number) in self.rows().iter().zip(numbers) {
            visit(usize::from(*row), number as usize);
        }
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

    /// Writes a group's key into `key`, by undoing the splits from the last to the first.
    #[inline]
    pub(super) fn key(&self, group: usize, key: &mut [Cell<'a>]) {
        let mut number = group as u32;
        for (split, cell) in self.splits.iter().zip(key).rev() {
            let origin = match &split.numbering {
                // Spares a facet the division.
                Numbering::Dense { radix } if number < *radix => Origin { parent: 0, code: number },
                Numbering::Dense { radix } => Origin { parent: number / radix, code: number % radix },
                Numbering::Sparse(origins) => origins[number as usize],
            };
            *cell = split.column.cell(origin.code);
            number = origin.parent;
        }
    }
}

/// Sums the items' weights by their groups. With few groups, neighbours often share one, so they take turns
/// among four totals and need not wait for each other's additions.
#[inline]
fn add_up<T: Copy>(span: usize, groups: &[u32], items: &[T], weight: impl Fn(T) -> u64) -> Vec<u64> {
    if span > 256 {
        let mut totals = vec![0; span];
        for (group, item) in groups.iter().zip(items) {
            totals[*group as usize] += weight(*item);
        }
        return totals;
    }
    let mut totals = [[0u64; 4]; 256];
    let (groups, last_groups) = groups.as_chunks::<4>();
    let (items, last_items) = items.as_chunks::<4>();
    for (groups, items) in groups.iter().zip(items) {
        for lane in 0..4 {
            // The remainder changes no group, and spares the test of bounds.
            totals[groups[lane] as usize % 256][lane] += weight(items[lane]);
        }
    }
    for (group, item) in last_groups.iter().zip(last_items) {
        totals[*group as usize][0] += weight(*item);
    }
    totals[..span].iter().map(|lanes| lanes.iter().sum()).collect()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::engine::embedded::naive;
    use crate::engine::embedded::samples::{Random, all_fields, few_cases};
    use crate::model::Batch;

    proptest! {
        #![proptest_config(few_cases())]

        #[test]
        fn groups_have_the_keys_rows_and_sums_of_a_map(seed: u64, rows in 1..500usize) {
            let mut random = Random(seed);
            let mut batch = Batch::new(rows);
            for field in all_fields() {
                let column = random.column(&field, rows);
                batch.set(field.id, column);
            }
            for width in [1, 1, 1, 2, 2, 3] {
                let by: Vec<_> = (0..width).map(|_| random.field()).collect();
                let columns: Vec<_> = by.iter().map(|by| EncodedColumn::new(batch.column(&by.id).unwrap())).collect();
                let columns: Vec<_> = columns.iter().collect();
                let selected = Selected::from(random.mask(rows));
                let selected_rows: Vec<_> = selected.rows().iter().map(|row| usize::from(*row)).collect();
                let expected = naive::groups(&batch, &by, &selected_rows);
                let mut key = vec![Cell::Null; width];

                let (groups, counts) = Groups::new(&selected, &columns).unwrap();
                let sums = groups.sum(|row| row as u64);
                let mut members = vec![Vec::new(); groups.span];
                groups.for_each_row(|row, group| members[group].push(row));
                prop_assert_eq!(counts.iter().filter(|count| **count > 0).count(), expected.len());
                for group in (0..groups.span).filter(|group| counts[*group] > 0) {
                    groups.key(group, &mut key);
                    prop_assert_eq!(&members[group], &expected[&key]);
                    prop_assert_eq!(counts[group], expected[&key].len() as u64);
                    prop_assert_eq!(sums[group], expected[&key].iter().sum::<usize>() as u64);
                }

                let (groups, counts) = Groups::for_counts(&selected, &columns).unwrap();
                prop_assert_eq!(counts.iter().filter(|count| **count > 0).count(), expected.len());
                for group in (0..groups.span).filter(|group| counts[*group] > 0) {
                    groups.key(group, &mut key);
                    prop_assert_eq!(counts[group], expected[&key].len() as u64);
                }
            }
        }
    }
}
