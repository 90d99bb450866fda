//! A computed attribute as one more column of a segment.

use std::borrow::Cow;
use std::ops::Range;

use super::codes::{Code, with_codes};
use super::encoded::{Domain, EncodedColumn};
use super::output::{Output, Results};
use crate::engine::cache::Cached;
use crate::model::expression::{Evaluation, State, Vector};
use crate::model::scan::{Computation, Field, wide};
use crate::model::{AttributeType, Budget, Result, float_from_bits};

pub(super) struct Computing<'a> {
    pub field: &'a Field,
    pub computation: &'a Computation,
    pub inputs: &'a [Cached<EncodedColumn>],
    pub rows: usize,
    pub budget: &'a Budget,
}

impl Computing<'_> {
    pub(super) fn column(&self) -> Result<EncodedColumn> {
        match self.inputs {
            [only] if only.highest as usize <= self.rows && only.failures.is_empty() => self.by_code(only),
            _ => self.by_row(),
        }
    }

    /// An expression of one column is evaluated once for each of its values.
    fn by_code(&self, input: &EncodedColumn) -> Result<EncodedColumn> {
        let field = &self.computation.inputs[0];
        let results = self.evaluate(input.highest as usize + 1, |codes| {
            let codes: Vec<u32> = codes.map(|code| code as u32).collect();
            vec![vector_of(field, input, &codes)]
        })?;
        let mut column = input.mapped(&results.values);
        if !results.faults.is_empty() {
            for row in 0..self.rows {
                if let Ok(at) = results.faults.binary_search_by_key(&(input.slot(row) as usize), |(code, _)| *code) {
                    column.failures.insert(row, results.faults[at].1, self.rows);
                }
            }
        }
        Ok(column)
    }

    fn by_row(&self) -> Result<EncodedColumn> {
        let results = self.evaluate(self.rows, |rows| {
            let inputs = self.computation.inputs.iter().zip(self.inputs);
            inputs.map(|(field, column)| vector_of_rows(field, column, rows.clone())).collect()
        })?;
        Ok(results.into_column())
    }

    fn evaluate<'v>(&self, count: usize, inputs_of: impl Fn(Range<usize>) -> Vec<Vector<'v>>) -> Result<Results> {
        let mut output = Output::new(self.field, self.budget);
        for first in (0..count).step_by(Evaluation::ROWS) {
            let positions = first..count.min(first + Evaluation::ROWS);
            let inputs = inputs_of(positions.clone());
            let mut evaluation = Evaluation::new(&inputs, positions.len(), &self.computation.zone, self.budget);
            output.push(first, &evaluation.of(&self.computation.expression)?)?;
        }
        Ok(output.finish())
    }
}

fn vector_of_rows<'a>(field: &Field, column: &'a EncodedColumn, rows: Range<usize>) -> Vector<'a> {
    let mut vector = with_codes!(column, |codes| vector_of(field, column, &codes[rows.clone()]));
    if !column.failures.is_empty() {
        for (state, row) in vector.states.iter_mut().zip(rows) {
            *state = column.failures.of_row(row).map_or(*state, State::Failed);
        }
    }
    vector
}

fn vector_of<'a, C: Code>(field: &Field, column: &'a EncodedColumn, codes: &[C]) -> Vector<'a> {
    let states = codes.iter().map(|code| if code.wide() == 0 { State::Null } else { State::Present }).collect();
    let cells = codes.iter().map(|code| column.cell(code.wide()));
    if field.wide {
        return Vector::of_exact(cells.map(|cell| cell.text().map_or(0, wide::units_of)).collect(), states);
    }
    if field.kind.is_text() {
        return Vector::of_texts(cells.map(|cell| Cow::Borrowed(cell.text().unwrap_or_default())).collect(), states);
    }
    if field.kind == AttributeType::Float {
        return Vector::of_floats(cells.map(|cell| cell.number().map_or(0.0, float_from_bits)).collect(), states);
    }
    if let Domain::Spaced { first, step } = column.domain {
        let number = |code: &C| first.wrapping_add_unsigned(u64::from(code.wide().saturating_sub(1)) * step);
        return Vector::of_exact(codes.iter().map(|code| number(code).into()).collect(), states);
    }
    Vector::of_exact(cells.map(|cell| cell.number().unwrap_or(0).into()).collect(), states)
}
