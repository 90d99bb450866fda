//! Turns computed values into a column.

use std::ops::RangeInclusive;

use super::encoded::EncodedColumn;
use crate::model::expression::{Fault, State, Vector};
use crate::model::scan::{Field, wide};
use crate::model::{AttributeType, Budget, Cell, Column, ColumnBuilder, Meter, Result, decimal, float_bits};

/// The most text that one segment's column may hold. A dictionary's offsets have 32 bits.
const MOST_TEXT_BYTES: usize = 1 << 30;

pub(super) struct Results {
    /// Null where there is a fault.
    pub values: Column,
    /// By rising position.
    pub faults: Vec<(usize, Fault)>,
}

impl Results {
    /// Where there is a result for each row.
    pub(super) fn into_column(self) -> EncodedColumn {
        let Column { kind, numbers, present, .. } = &self.values;
        let mut column = if *kind == AttributeType::Boolean {
            let codes: Vec<u32> =
                numbers.iter().zip(present).map(|(truth, is_present)| *truth as u32 + u32::from(*is_present)).collect();
            EncodedColumn::of_spaced_codes(*kind, &codes, 0, 1)
        } else {
            EncodedColumn::new(&self.values)
        };
        for (row, fault) in self.faults {
            column.failures.insert(row, fault, self.values.len());
        }
        column
    }
}

/// Gathers the vectors of an expression into a column.
pub(super) struct Output<'a> {
    field: &'a Field,
    /// Zero where there is none.
    numbers: Vec<i64>,
    present: Vec<bool>,
    texts: ColumnBuilder,
    text_bytes: usize,
    meter: Meter<'a>,
    faults: Vec<(usize, Fault)>,
}

impl<'a> Output<'a> {
    pub(super) fn new(field: &'a Field, budget: &'a Budget) -> Self {
        let texts = ColumnBuilder::new(AttributeType::String, false);
        Self {
            field,
            numbers: Vec::new(),
            present: Vec::new(),
            texts,
            text_bytes: 0,
            meter: Meter::new(budget),
            faults: Vec::new(),
        }
    }

    pub(super) fn push(&mut self, first: usize, vector: &Vector) -> Result<()> {
        let is_present = vector.states.iter().map(|state| matches!(state, State::Present));
        if is_present.clone().filter(|is_present| *is_present).count() < vector.states.len() {
            for (position, state) in vector.states.iter().enumerate() {
                if let State::Failed(fault) = state {
                    self.faults.push((first + position, *fault));
                }
            }
        }
        if self.field.wide {
            for (units, is_present) in vector.exact().iter().zip(is_present) {
                let text = is_present.then(|| wide::text_of(*units));
                self.texts.push(text.as_deref().map_or(Cell::Null, Cell::Text));
            }
        } else if self.field.kind.is_text() {
            for (position, (text, is_present)) in vector.texts().iter().zip(is_present).enumerate() {
                self.push_text(first + position, is_present.then_some(text))?;
            }
        } else if self.field.kind == AttributeType::Float {
            self.present.extend(is_present.clone());
            let floats = vector.floats().iter().zip(is_present);
            self.numbers.extend(floats.map(|(float, is_present)| if is_present { float_bits(*float) } else { 0 }));
        } else {
            self.present.extend(is_present);
            self.push_exact(first, vector.exact());
        }
        Ok(())
    }

    fn push_exact(&mut self, first: usize, exact: &[i128]) {
        let present = &mut self.present[first..];
        self.numbers
            .extend(exact.iter().zip(&*present).map(|(units, is_present)| if *is_present { *units as i64 } else { 0 }));
        // Numbers of up to 59 bits fit every type, and are by far the most usual.
        if exact.iter().fold(0, |bits, units| bits | (units ^ (units >> 127))) >> 59 == 0 {
            return;
        }
        let fitting = narrow_range(self.field.kind);
        for (position, units) in exact.iter().enumerate() {
            if present[position] && !fitting.contains(units) {
                self.faults.push((first + position, Fault::NotNarrow));
                self.numbers[first + position] = 0;
                present[position] = false;
            }
        }
    }

    fn push_text(&mut self, position: usize, text: Option<&str>) -> Result<()> {
        let length = text.map_or(0, str::len);
        if self.text_bytes + length > MOST_TEXT_BYTES {
            self.faults.push((position, Fault::TooLong));
            self.texts.push(Cell::Null);
            return Ok(());
        }
        self.text_bytes += length;
        // The text is copied once more when it is sorted.
        self.meter.add(2 * length)?;
        self.texts.push(text.map_or(Cell::Null, Cell::Text));
        Ok(())
    }

    pub(super) fn finish(mut self) -> Results {
        self.faults.sort_unstable();
        let kind = self.field.cell_kind();
        let values = if kind.is_text() {
            Column { kind, ..self.texts.finish() }
        } else {
            Column { numbers: self.numbers, present: self.present, ..Column::from_numbers(kind, []) }
        };
        Results { values, faults: self.faults }
    }
}

/// The numbers that a column of this type can hold.
fn narrow_range(kind: AttributeType) -> RangeInclusive<i128> {
    match kind {
        AttributeType::Decimal(_) => -decimal::MAX_STORED..=decimal::MAX_STORED,
        _ => i64::MIN.into()..=i64::MAX.into(),
    }
}
