//! Turns a condition in SQL into a predicate.
//!
//! A comparison of an attribute with a constant becomes the test that a filter would be, so it skips segments, needs
//! no column of its own and works on OpenSearch. Any other part is computed as a column of booleans.

use std::ops::Bound;

use super::context::Context;
use super::inputs::Inputs;
use crate::model::expression::{Comparison, Expression, Operator, Term};
use crate::model::filter::stored;
use crate::model::scan::{Field, Predicate, Test};
use crate::model::{Like, Result, Value};

pub(super) struct Lowering<'a> {
    pub inputs: &'a Inputs,
    pub context: &'a Context<'a>,
    /// For the errors of its rows.
    pub name: &'a str,
}

impl Lowering<'_> {
    /// The rows for which the condition is `truth`. Where it is null, it is neither.
    pub(super) fn rows_where(&self, condition: &Expression, truth: bool) -> Result<Predicate> {
        let each = |operands: &[Expression]| {
            operands.iter().map(|operand| self.rows_where(operand, truth)).collect::<Result<_>>()
        };
        match &condition.term {
            Term::Constant(Value::Boolean(constant)) if *constant == truth => return Ok(Predicate::ALWAYS),
            Term::Constant(_) => return Ok(Predicate::NEVER),
            Term::Apply(Operator::Not, operands) => return self.rows_where(&operands[0], !truth),
            Term::Apply(operator @ (Operator::And | Operator::Or), operands) => {
                let needs_all = (*operator == Operator::And) == truth;
                return Ok(if needs_all { Predicate::All(each(operands)?) } else { Predicate::Any(each(operands)?) });
            }
            Term::Apply(Operator::IsNull, operands) if let Some(field) = self.field(&operands[0]) => {
                let present = Predicate::Test(field.clone(), Test::Present);
                return Ok(if truth { present.not() } else { present });
            }
            Term::Apply(operator, operands) if let Some((field, test, passes)) = self.test(operator, operands) => {
                let tested = Predicate::Test(field.clone(), test);
                if passes == truth {
                    return Ok(tested);
                }
                return Ok(Predicate::All(vec![Predicate::Test(field.clone(), Test::Present), tested.not()]));
            }
            _ => {}
        }
        let field = self.inputs.field_of(condition.clone(), self.name, self.context)?;
        Ok(Predicate::between(field, truth.into(), truth.into()))
    }

    fn field(&self, operand: &Expression) -> Option<&Field> {
        Some(&self.inputs.fields[operand.as_input()?]).filter(|field| !field.wide)
    }

    /// A test of one field, and whether the operator is true of the values that pass it or of those that fail it.
    fn test(&self, operator: &Operator, operands: &[Expression]) -> Option<(&Field, Test, bool)> {
        match (operator, operands) {
            (Operator::Compare(comparison), [left, right]) => {
                let (field, comparison, constant) = match self.field(left) {
                    Some(field) => (field, *comparison, right),
                    None => (self.field(right)?, comparison.mirrored(), left),
                };
                Some((field, compared(field, comparison, &[constant])?, comparison != Comparison::Unequal))
            }
            (Operator::In, [first, listed @ ..]) => {
                let field = self.field(first)?;
                Some((field, compared(field, Comparison::Equal, &listed.iter().collect::<Vec<_>>())?, true))
            }
            (Operator::Like, [text, pattern]) => {
                let Value::Text(pattern) = pattern.as_constant()? else { return None };
                Some((self.field(text)?, Test::Like(Like::within_limit(pattern).ok()?), true))
            }
            _ => None,
        }
    }
}

/// The values that compare so with one of the constants. `Unequal` gives those that are equal.
fn compared(field: &Field, comparison: Comparison, constants: &[&Expression]) -> Option<Test> {
    let (mut numbers, mut texts) = (Vec::new(), Vec::new());
    for constant in constants {
        match constant.as_constant()? {
            Value::Null => return None,
            Value::Text(text) if field.kind.is_text() => texts.push(text_range(comparison, text)),
            Value::Number(number) if field.kind.is_exact_number() => {
                numbers.extend(number_range(comparison, number.floor_and_ceiling(field.kind.scale())));
            }
            value if constant.kind == field.kind => {
                let number = i128::from(value.cell(field.kind).number()?);
                numbers.extend(number_range(comparison, (number, number)));
            }
            _ => return None,
        }
    }
    numbers.sort_unstable();
    Some(if field.kind.is_text() { Test::Texts(texts.into()) } else { Test::Numbers(numbers.into()) })
}

fn text_range(comparison: Comparison, text: &str) -> (Bound<String>, Bound<String>) {
    let (included, excluded) = (|| Bound::Included(text.to_owned()), || Bound::Excluded(text.to_owned()));
    match comparison {
        Comparison::Equal | Comparison::Unequal => (included(), included()),
        Comparison::Less => (Bound::Unbounded, excluded()),
        Comparison::AtMost => (Bound::Unbounded, included()),
        Comparison::Greater => (excluded(), Bound::Unbounded),
        Comparison::AtLeast => (included(), Bound::Unbounded),
    }
}

/// `floor` and `ceiling` are the stored numbers next to the constant, and the same if it is one. `None` is no number.
fn number_range(comparison: Comparison, (floor, ceiling): (i128, i128)) -> Option<(i64, i64)> {
    stored(match comparison {
        Comparison::Equal | Comparison::Unequal => (ceiling, floor),
        Comparison::Less => (i128::MIN, ceiling.saturating_sub(1)),
        Comparison::AtMost => (i128::MIN, floor),
        Comparison::Greater => (floor.saturating_add(1), i128::MAX),
        Comparison::AtLeast => (ceiling, i128::MAX),
    })
}
