//! Computes conditions, with null as "unknown", and the operators that choose among values.

use super::operator::{Comparison, Operator};
use super::vector::{State, Vector};
use crate::model::Result;

pub(super) fn compare<'a>(comparison: Comparison, operands: &[Vector]) -> Vector<'a> {
    Vector::strict(operands, |row| Ok(i128::from(comparison.holds(operands[0].order(&operands[1], row)))))
}

fn is(condition: &Vector, row: usize, wanted: bool) -> bool {
    condition.states[row] == State::Present && condition.exact()[row] == i128::from(wanted)
}

pub(super) fn apply<'a>(operator: &Operator, mut operands: Vec<Vector<'a>>) -> Vector<'a> {
    match operator {
        Operator::Not => Vector::strict(&operands, |row| Ok(1 - operands[0].exact()[row])),
        Operator::IsNull => {
            let states = &operands[0].states;
            let answers = states.iter().map(|state| i128::from(*state == State::Null)).collect();
            let known = states.iter().map(|state| if *state == State::Null { State::Present } else { *state });
            Vector::of_exact(answers, known.collect())
        }
        Operator::NullIf => {
            let equal = compare(Comparison::Equal, &operands);
            let mut result = operands.swap_remove(0);
            for (row, state) in result.states.iter_mut().enumerate() {
                match equal.states[row] {
                    failed @ State::Failed(_) => *state = failed,
                    _ if is(&equal, row, true) => *state = State::Null,
                    _ => {}
                }
            }
            result
        }
        _ => {
            let second = operands.remove(1);
            connect(operands.remove(0), second, *operator == Operator::Or)
        }
    }
}

/// `AND`, in which false decides, or `OR`, in which true does.
fn connect<'a>(mut first: Vector<'a>, mut second: Vector<'a>, deciding: bool) -> Vector<'a> {
    for row in 0..first.states.len() {
        if !is(&first, row, deciding) && (is(&second, row, deciding) || second.states[row] > first.states[row]) {
            first.take_row(&mut second, row);
        }
    }
    first
}

fn next<'a>(operands: &mut impl Iterator<Item = Result<Vector<'a>>>) -> Result<Vector<'a>> {
    operands.next().expect("the parser has counted the operands")
}

/// The operands come from the last to the first, so that an earlier branch overwrites a later one.
pub(super) fn case<'a>(mut reversed: impl Iterator<Item = Result<Vector<'a>>>) -> Result<Vector<'a>> {
    let mut chosen = next(&mut reversed)?;
    while let Some(mut result) = reversed.next().transpose()? {
        let condition = next(&mut reversed)?;
        for (row, state) in condition.states.iter().enumerate() {
            if let State::Failed(_) = state {
                chosen.states[row] = *state;
            } else if is(&condition, row, true) {
                chosen.take_row(&mut result, row);
            }
        }
    }
    Ok(chosen)
}

pub(super) fn is_among<'a>(mut operands: impl Iterator<Item = Result<Vector<'a>>>) -> Result<Vector<'a>> {
    let mut pair = [next(&mut operands)?, next(&mut operands)?];
    let mut found = compare(Comparison::Equal, &pair);
    for item in operands {
        pair[1] = item?;
        found = connect(found, compare(Comparison::Equal, &pair), true);
    }
    Ok(found)
}

/// `coalesce`, `greatest` and `least`, which all pass over nulls.
pub(super) fn choose<'a>(
    operator: &Operator,
    mut operands: impl Iterator<Item = Result<Vector<'a>>>,
) -> Result<Vector<'a>> {
    let mut chosen = next(&mut operands)?;
    for other in operands {
        let mut other = other?;
        for row in 0..chosen.states.len() {
            let is_better = match (chosen.states[row], other.states[row], operator) {
                (State::Null, ..) => true,
                (State::Failed(_), ..) | (_, State::Null, _) | (_, _, Operator::Coalesce) => false,
                (_, State::Failed(_), _) => true,
                (_, _, Operator::Greatest) => other.order(&chosen, row).is_gt(),
                _ => other.order(&chosen, row).is_lt(),
            };
            if is_better {
                chosen.take_row(&mut other, row);
            }
        }
    }
    Ok(chosen)
}
