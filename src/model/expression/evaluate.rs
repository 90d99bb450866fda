//! Computes an expression for a run of rows, one operator at a time.

use jiff::tz::TimeZone;

use super::operator::Operator;
use super::typed::{Expression, Term};
use super::vector::Vector;
use super::{casts, logic, numbers, texts, times};
use crate::model::{Budget, Meter, Result};

pub(crate) struct Evaluation<'e, 'a> {
    inputs: &'e [Vector<'a>],
    rows: usize,
    zone: &'e TimeZone,
    budget: &'e Budget,
    /// Counts every text that is made.
    meter: Meter<'e>,
}

impl<'e, 'a> Evaluation<'e, 'a> {
    /// So many rows at a time keep the vectors small, and in the processor's cache.
    pub(crate) const ROWS: usize = 512;

    pub(crate) fn new(inputs: &'e [Vector<'a>], rows: usize, zone: &'e TimeZone, budget: &'e Budget) -> Self {
        Self { inputs, rows, zone, budget, meter: Meter::new(budget) }
    }

    pub(crate) fn of(&mut self, expression: &'a Expression) -> Result<Vector<'a>> {
        let (operator, operands) = match &expression.term {
            Term::Input(position) => return Ok(self.inputs[*position].clone()),
            Term::Constant(value) => return Ok(Vector::repeat(value, expression.kind, self.rows)),
            Term::Apply(operator, operands) => (operator, operands),
        };
        self.budget.check()?;
        // These may have any number of operands, so only two or three are held at a time.
        match operator {
            Operator::Case => logic::case(operands.iter().rev().map(|operand| self.of(operand))),
            Operator::In => logic::is_among(operands.iter().map(|operand| self.of(operand))),
            Operator::Coalesce | Operator::Greatest | Operator::Least => {
                logic::choose(operator, operands.iter().map(|operand| self.of(operand)))
            }
            _ => {
                let mut vectors = Vec::with_capacity(operands.len());
                for operand in operands {
                    vectors.push(self.of(operand)?);
                }
                self.apply(expression, operator, operands, vectors)
            }
        }
    }

    #[inline(never)]
    fn apply(
        &mut self,
        result: &Expression,
        operator: &Operator,
        operands: &[Expression],
        vectors: Vec<Vector<'a>>,
    ) -> Result<Vector<'a>> {
        use Operator::*;
        let first = operands[0].kind;
        Ok(match operator {
            Add | Subtract | Multiply | Divide | Remainder | RoundedQuotient => {
                numbers::of_two(operator, &vectors, [first, operands[1].kind], result.kind)
            }
            Negate | Abs | Round | Floor | Ceil => numbers::of_one(operator, &vectors, first),
            Compare(comparison) => logic::compare(*comparison, &vectors),
            And | Or | Not | IsNull | NullIf => logic::apply(operator, vectors),
            Cast(target) => casts::cast(&vectors, first, *target, self.zone),
            Extract(unit) => times::extract(*unit, &vectors, first, self.zone),
            Truncate(unit) => times::truncate(*unit, &vectors, self.zone),
            Shift(interval) => times::shift(*interval, &vectors, self.zone),
            Like => texts::like(&vectors, self.budget)?,
            Length => texts::length(&vectors, self.budget)?,
            Concat | Lower | Upper | Trim { .. } | Left | Right | Substring | Replace | SortKey(_) => {
                texts::make(operator, &vectors, self.budget, &mut self.meter)?
            }
            Case | In | Coalesce | Greatest | Least | CurrentDate => unreachable!("{operator:?} is handled before"),
        })
    }
}
