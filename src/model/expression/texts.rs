//! Computes the functions of texts. They count characters, not bytes.

use std::borrow::Cow;

use super::operator::Operator;
use super::vector::{Fault, Item, Outcome, State, Vector};
use crate::model::{Budget, Like, Meter, Result, limits};

/// Work on a shorter text costs less than a look at the clock.
const LONG_TEXT: usize = 256;

/// [`Vector::strict`], for work that can be long, or be refused memory.
fn in_time<'a, T: Item<'a>>(
    operands: &[Vector],
    budget: &Budget,
    mut compute: impl FnMut(usize) -> Result<Outcome<T>>,
) -> Result<Vector<'a>> {
    let mut stopped = None;
    let mut attempt = |row: usize| {
        if operands.iter().any(|operand| operand.texts().get(row).is_some_and(|text| text.len() > LONG_TEXT)) {
            budget.check()?;
        }
        compute(row)
    };
    let vector = Vector::strict(operands, |row| {
        if stopped.is_none() {
            match attempt(row) {
                Ok(outcome) => return outcome,
                Err(error) => stopped = Some(error),
            }
        }
        Err(State::Null)
    });
    stopped.map_or(Ok(vector), Err)
}

pub(super) fn like<'a>(operands: &[Vector], budget: &Budget) -> Result<Vector<'a>> {
    let texts = operands[0].texts();
    let patterns = operands[1].texts();
    let mut last = ("", Like::new(""));
    in_time(operands, budget, |row| {
        if last.0 != patterns[row] {
            last = (&patterns[row], Like::within_limit(&patterns[row])?);
        }
        Ok(Ok(i128::from(last.1.matches_in_time(&texts[row], budget)?)))
    })
}

pub(super) fn length<'a>(operands: &[Vector], budget: &Budget) -> Result<Vector<'a>> {
    in_time(operands, budget, |row| Ok(Ok(operands[0].texts()[row].chars().count() as i128)))
}

/// For the operators that give a text.
pub(super) fn make<'a>(
    operator: &Operator,
    operands: &[Vector],
    budget: &Budget,
    meter: &mut Meter,
) -> Result<Vector<'a>> {
    in_time(operands, budget, |row| {
        let made = make_one(operator, operands, row);
        meter.add(made.as_ref().map_or(0, String::len))?;
        Ok(made.map(Cow::Owned))
    })
}

fn make_one(operator: &Operator, operands: &[Vector], row: usize) -> Outcome<String> {
    let text_at = |position: usize| &*operands[position].texts()[row];
    let number_at = |position: usize| operands[position].exact()[row];
    let text = text_at(0);
    let length = || text.chars().count() as i128;
    Ok(match operator {
        Operator::Concat => {
            check_length(text.len() + text_at(1).len())?;
            [text, text_at(1)].concat()
        }
        Operator::Lower => text.chars().map(|character| character.to_lowercase().next().unwrap_or(character)).collect(),
        Operator::Upper => text.chars().map(capital).collect(),
        Operator::Trim { leading, trailing } => {
            trim(text, if operands.len() > 1 { text_at(1) } else { " " }, *leading, *trailing).to_owned()
        }
        Operator::Left if number_at(1) < 0 => characters(text, 0, length() + number_at(1)),
        Operator::Left => characters(text, 0, number_at(1)),
        Operator::Right if number_at(1) < 0 => characters(text, -number_at(1), i128::MAX),
        Operator::Right => characters(text, length() - number_at(1), i128::MAX),
        Operator::Substring if operands.len() == 2 => characters(text, number_at(1) - 1, i128::MAX),
        Operator::Substring if number_at(2) < 0 => return Err(State::Failed(Fault::NegativeLength)),
        Operator::Substring => characters(text, number_at(1) - 1, (number_at(1) - 1).saturating_add(number_at(2))),
        Operator::Replace if text_at(1).is_empty() => text.to_owned(),
        Operator::Replace => {
            let found = text.matches(text_at(1)).count();
            check_length(text.len() - found * text_at(1).len() + found * text_at(2).len())?;
            text.replace(text_at(1), text_at(2))
        }
        Operator::SortKey(collation) => collation.sort_key(text),
        _ => unreachable!("{operator:?} gives no text"),
    })
}

fn check_length(bytes: usize) -> Outcome<()> {
    if bytes > limits::VALUE_BYTES { Err(State::Failed(Fault::TooLong)) } else { Ok(()) }
}

/// One character stays one, so `ß` is kept.
fn capital(character: char) -> char {
    let mut capitals = character.to_uppercase();
    if capitals.len() == 1 { capitals.next().unwrap_or(character) } else { character }
}

fn trim<'t>(mut text: &'t str, unwanted: &str, leading: bool, trailing: bool) -> &'t str {
    let mut unwanted: Vec<char> = unwanted.chars().collect();
    unwanted.sort_unstable();
    let is_unwanted = |character: char| unwanted.binary_search(&character).is_ok();
    if leading {
        text = text.trim_start_matches(is_unwanted);
    }
    if trailing {
        text = text.trim_end_matches(is_unwanted);
    }
    text
}

/// Those from `start` up to `end`, counted from 0. Either may lie outside the text.
fn characters(text: &str, start: i128, end: i128) -> String {
    let [start, end] = [start, end].map(|position| position.clamp(0, text.len() as i128) as usize);
    text.chars().take(end).skip(start).collect()
}
