//! A field of the parents as one array of codes, by the number of the row. A child's value is then one step away.

use std::sync::Arc;

use crate::engine::cache::Cached;
use crate::engine::embedded::codes::{Code, Codes, with_codes};
use crate::engine::embedded::encoded::{Domain, EncodedColumn};
use crate::engine::embedded::encoding::{SPACED_CODES, greatest_common_divisor};
use crate::engine::embedded::scanning::Scanning;
use crate::engine::embedded::tally::MergedTexts;
use crate::engine::rows::RowId;
use crate::model::scan::Field;
use crate::model::{AttributeType, Result};

pub(super) struct ParentCodes {
    codes: Codes,
    meaning: Meaning,
}

enum Meaning {
    Spaced { first: i64, step: u64 },
    Texts(Cached<MergedTexts>),
}

impl ParentCodes {
    /// With its bytes. `None` for a field that has lists or errors, or numbers that lie too far apart.
    pub(super) fn new(parents: &Scanning, field: &Field) -> Result<(Option<Self>, usize)> {
        let count = parents.segments.segments.len();
        if field.multi || count == 0 {
            return Ok((None, 0));
        }
        let columns = parents.tuning.workers.map(count, |segment| parents.view(segment).column(field))?;
        if columns.iter().any(|column| !column.failures.is_empty()) {
            return Ok((None, 0));
        }
        let (meaning, highest) = if field.cell_kind().is_text() {
            let merged = MergedTexts::whole(parents, field)?;
            let highest = merged.texts.len() as u32;
            (Meaning::Texts(merged), highest)
        } else {
            let Some(common) = common_spacing(&columns) else { return Ok((None, 0)) };
            common
        };
        let length = RowId::first_number_in(count - 1) + columns[count - 1].slot_count();
        let _building = parents.budget.reserve(2 * length * size_of::<u32>())?;
        let mut codes = vec![0; length];
        for (segment, column) in columns.iter().enumerate() {
            parents.budget.check()?;
            meaning.write_codes(segment, column, &mut codes[RowId::first_number_in(segment)..]);
        }
        let flat = Self { codes: Codes::narrow(highest, codes.into_iter()), meaning };
        let bytes = with_codes!(flat, |codes| size_of_val(&codes[..]));
        Ok((Some(flat), bytes))
    }

    /// The column of children whose parents are these. A number past all rows gives null.
    pub(super) fn column(&self, kind: AttributeType, parents: &[u32]) -> EncodedColumn {
        let codes: Vec<u32> = with_codes!(self, |codes| {
            parents.iter().map(|parent| codes.get(*parent as usize).map_or(0, |code| code.wide())).collect()
        });
        match &self.meaning {
            Meaning::Spaced { first, step } => EncodedColumn::of_spaced_codes(kind, &codes, *first, *step),
            // All segments share the parents' dictionary, so a text is held once and needs no merging to be grouped by.
            Meaning::Texts(merged) => {
                let highest = merged.texts.len() as u32;
                let has_nulls = codes.contains(&0);
                let codes = Codes::narrow(highest, codes.into_iter());
                let column = EncodedColumn::from_codes(kind, codes, highest, Domain::Texts(merged.texts.clone()));
                EncodedColumn { has_nulls, lender: Some(Arc::clone(merged) as _), ..column }
            }
        }
    }
}

impl Meaning {
    fn write_codes(&self, segment: usize, column: &EncodedColumn, flat: &mut [u32]) {
        fn write(column: &EncodedColumn, flat: &mut [u32], code_of: impl Fn(u32) -> u32) {
            with_codes!(column, |codes| {
                for (flat, code) in flat.iter_mut().zip(codes) {
                    *flat = if code.wide() == 0 { 0 } else { code_of(code.wide()) };
                }
            });
        }
        match (self, &column.domain) {
            (Self::Texts(merged), _) => write(column, flat, |code| merged.segments[segment].entry(code) + 1),
            (Self::Spaced { first, step }, Domain::Spaced { first: own_first, step: own_step }) => {
                let offset = (own_first.abs_diff(*first) / step) as u32 + 1;
                let factor = (own_step / step) as u32;
                write(column, flat, |code| offset + (code - 1) * factor);
            }
            // All its rows are null.
            (Self::Spaced { .. }, _) => {}
        }
    }
}

/// The spacing that all the columns' numbers lie on, and its highest code.
fn common_spacing(columns: &[Cached<EncodedColumn>]) -> Option<(Meaning, u32)> {
    let mut range: Option<(i64, i64)> = None;
    let mut common_step = 0;
    for column in columns.iter().filter(|column| column.highest > 0) {
        let Domain::Spaced { first, step } = column.domain else { return None };
        let last = column.cell(column.highest).number()?;
        let (least, greatest) = range.unwrap_or((first, last));
        common_step = greatest_common_divisor(greatest_common_divisor(common_step, step), first.abs_diff(least));
        range = Some((least.min(first), greatest.max(last)));
    }
    let (first, last) = range.unwrap_or((0, 0));
    let step = common_step.max(1);
    let steps = last.abs_diff(first) / step;
    (steps < SPACED_CODES - 1).then(|| (Meaning::Spaced { first, step }, steps as u32 + 1))
}
