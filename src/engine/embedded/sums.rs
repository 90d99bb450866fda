//! Adds one segment's selected rows to a pass's totals, by their codes wherever that is exact.

use super::encoded::{Code, Domain, EncodedColumn, with_codes};
use super::group::Groups;
use super::view::SegmentView;
use crate::engine::mask::{Mask, Selected};
use crate::engine::totals::{Keep, Measure, Totals};
use crate::model::scan::Field;
use crate::model::{AttributeType, Cell, Result};

/// A segment's sum of codes takes the bits below this, and its count of values those from it up.
const COUNT_SHIFT: u32 = 47;

impl<'a> Totals<'a> {
    pub(super) fn add_segment(
        &mut self,
        view: &'a SegmentView,
        selected: &Selected,
        by: &[&Field],
        measures: &[Measure],
    ) -> Result<()> {
        if selected.count == 0 {
            return Ok(());
        }
        let columns: Vec<_> = by.iter().map(|field| view.column(field)).collect::<Result<_>>()?;
        let (groups, counts) = Groups::new(selected, &columns, measures.is_empty())?;
        let (mut key, mut global) = (vec![Cell::Null; by.len()], vec![0u32; groups.span]);
        let used: Vec<usize> = (0..groups.span).filter(|local| counts[*local] > 0).collect();
        for local in &used {
            groups.key(*local, &mut key);
            let group = self.group(&key);
            self.rows[group] += counts[*local];
            global[*local] = group as u32;
        }
        self.check_size()?;
        for (measure, totals) in measures.iter().zip(&mut self.totals) {
            let mut passing = None;
            if let Some(filter) = measure.filter {
                view.narrow(passing.insert(selected.mask.clone()), filter)?;
            }
            let Some(column) = measure.field.map(|field| view.column(field)).transpose()? else {
                let counts = groups.sum(|row| passing.as_ref().is_none_or(|passing| passing.contains(row)).into());
                used.iter().for_each(|local| totals[global[*local] as usize].count += counts[*local]);
                continue;
            };
            match (&column.domain, measure.keep) {
                (Domain::Spaced { first, step }, Keep::Sum | Keep::Count)
                    if column.offsets.is_none() && column.kind != AttributeType::Float =>
                {
                    let packed = if by.is_empty() && !selected.is_sparse {
                        let (count, codes) = column.sum_codes(passing.as_ref().unwrap_or(&selected.mask));
                        vec![count << COUNT_SHIFT | codes]
                    } else {
                        sum_codes(&groups, column, passing.as_ref())
                    };
                    for local in &used {
                        let (count, codes) = (packed[*local] >> COUNT_SHIFT, packed[*local] & ((1 << COUNT_SHIFT) - 1));
                        let total = &mut totals[global[*local] as usize];
                        total.count += count;
                        total.sum +=
                            i128::from(*first) * i128::from(count) + i128::from(*step) * i128::from(codes - count);
                    }
                }
                (_, Keep::Min | Keep::Max) if column.offsets.is_none() && passing.is_none() => {
                    // Turned so that the best code is the highest, and null stays 0.
                    let turn = |code: u32| if measure.keep == Keep::Min { code.wrapping_neg() } else { code };
                    let mut best = vec![0; groups.span];
                    with_codes!(column, |codes| groups
                        .members()
                        .for_each(|(row, at)| best[at] = turn(codes[row].wide()).max(best[at])));
                    used.iter().for_each(|local| {
                        totals[global[*local] as usize].offer(column.cell(turn(best[*local])), measure.keep)
                    });
                }
                _ => {
                    for (row, local) in
                        groups.members().filter(|(row, _)| passing.as_ref().is_none_or(|p| p.contains(*row)))
                    {
                        let total = &mut totals[global[local] as usize];
                        column.codes_of(row).for_each(|code| total.add(column.cell(code), column.kind, measure.keep));
                    }
                }
            }
        }
        Ok(())
    }
}

fn sum_codes(groups: &Groups, column: &EncodedColumn, passing: Option<&Mask>) -> Vec<u64> {
    let pack = |code: u32| u64::from(code) | u64::from(code != 0) << COUNT_SHIFT;
    match passing {
        None => with_codes!(column, |codes| groups.sum(|row| pack(codes[row].wide()))),
        Some(passing) => {
            with_codes!(column, |codes| groups.sum(|row| pack(codes[row].wide()) * u64::from(passing.contains(row))))
        }
    }
}
