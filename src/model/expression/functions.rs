//! The types that each operator and function takes and gives.

use super::arithmetic::exact_quotient;
use super::operand::{Operand, Typing};
use super::operator::{Operator, Target, Unit};
use super::typed::Expression;
use crate::model::AttributeType::{self, Boolean, Date, Float, Integer, Timestamp};
use crate::model::{Result, Value};

impl Typing<'_> {
    /// The parser has seen to the number of operands.
    pub(super) fn call(self, operator: &Operator, mut operands: Vec<Operand>) -> Result<Operand> {
        use Operator::{Add, Divide, Multiply, Remainder, Subtract};
        if matches!(operator, Add | Subtract | Multiply | Divide | Remainder) {
            let right = operands.remove(1);
            return self.arithmetic(operator, operands.remove(0), right);
        }
        self.function(operator, operands).map(Operand::Typed)
    }

    fn function(self, operator: &Operator, mut operands: Vec<Operand>) -> Result<Expression> {
        const TEXT: AttributeType = AttributeType::String;
        let of_types = |operands: Vec<Operand>, wanted: &[AttributeType], kind| {
            let typed = operands.into_iter().zip(wanted).map(|(operand, kind)| self.expect(operand, *kind, operator));
            self.apply(operator.clone(), typed.collect::<Result<_>>()?, kind)
        };
        match operator {
            Operator::And | Operator::Or | Operator::Not => of_types(operands, &[Boolean, Boolean], Boolean),
            Operator::Like => of_types(operands, &[TEXT, TEXT], Boolean),
            Operator::Lower | Operator::Upper | Operator::Trim { .. } | Operator::Replace => {
                of_types(operands, &[TEXT; 3], TEXT)
            }
            Operator::Length => of_types(operands, &[TEXT], Integer),
            Operator::Left | Operator::Right | Operator::Substring => {
                of_types(operands, &[TEXT, Integer, Integer], TEXT)
            }
            Operator::IsNull => self.apply(Operator::IsNull, self.unified(operands)?, Boolean),
            Operator::Compare(_) | Operator::In => self.apply(operator.clone(), self.comparable(operands)?, Boolean),
            Operator::Coalesce | Operator::Greatest | Operator::Least | Operator::NullIf => {
                let operands = self.unified(operands)?;
                let kind = operands[0].kind;
                self.apply(operator.clone(), operands, kind)
            }
            Operator::Case => self.case(operands),
            Operator::Concat => self.concat(operands),
            Operator::Cast(target) => self.written_cast(operands.remove(0), *target),
            Operator::Negate | Operator::Abs | Operator::Floor | Operator::Ceil => {
                let number = self.number(operands.remove(0), operator)?;
                let keeps_type = number.kind == Float || matches!(operator, Operator::Negate | Operator::Abs);
                let kind = if keeps_type { number.kind } else { Integer };
                self.apply(operator.clone(), vec![number], kind)
            }
            Operator::Round => {
                let number = self.number(operands.remove(0), operator)?;
                self.round(number, operands.pop().map(|decimals| self.expect(decimals, Integer, operator)).transpose()?)
            }
            Operator::Extract(unit) => self.extract(*unit, self.time(operands.remove(0), operator)?),
            Operator::Truncate(_) => {
                let time = self.cast(self.time(operands.remove(0), operator)?, Timestamp)?;
                self.apply(operator.clone(), vec![time], Timestamp)
            }
            _ => unreachable!("{operator:?} is arithmetic, or cannot be written"),
        }
    }

    /// A date is compared with a fixed midnight as a date, which spares making a timestamp of every row's.
    fn comparable(self, mut operands: Vec<Operand>) -> Result<Vec<Expression>> {
        if operands.iter().any(|operand| operand.kind() == Some(Date)) {
            for operand in &mut operands {
                let Operand::Typed(time) = operand else { continue };
                let Some(instant @ Value::Timestamp(_)) = time.as_constant() else { continue };
                let day = self.cast(time.clone(), Date)?;
                let midnight = self.cast(day.clone(), Timestamp)?;
                if midnight.as_constant().is_some_and(|midnight| midnight.order(instant, false).is_eq()) {
                    *time = day;
                }
            }
        }
        self.unified(operands)
    }

    fn case(self, operands: Vec<Operand>) -> Result<Expression> {
        let last = operands.len() - 1;
        let mut conditions = Vec::new();
        let mut results = Vec::new();
        for (position, operand) in operands.into_iter().enumerate() {
            if position % 2 == 0 && position < last {
                conditions.push(self.expect(operand, Boolean, &Operator::Case)?);
            } else {
                results.push(operand);
            }
        }
        let results = self.unified(results)?;
        let kind = results[0].kind;
        let mut conditions = conditions.into_iter();
        let mut typed = Vec::new();
        for result in results {
            // The last result is that of `ELSE`, and has no condition.
            if let Some(condition) = conditions.next() {
                typed.push(condition);
            }
            typed.push(result);
        }
        self.apply(Operator::Case, typed, kind)
    }

    fn concat(self, operands: Vec<Operand>) -> Result<Expression> {
        if operands.iter().all(|operand| operand.kind().is_some_and(|kind| !kind.is_text())) {
            let [left, right] = [0, 1].map(|side| operands[side].description());
            bail!(InvalidQuery, "`||` needs a string on one side, and these are {left} and {right}");
        }
        let as_text = |operand| self.cast(self.typed(operand, AttributeType::String)?, AttributeType::String);
        self.apply(Operator::Concat, operands.into_iter().map(as_text).collect::<Result<_>>()?, AttributeType::String)
    }

    fn extract(self, unit: Unit, time: Expression) -> Result<Expression> {
        let kind = match (unit, time.kind) {
            (Unit::Hour | Unit::Minute | Unit::Second, Date) => bail!(InvalidQuery, "a date has no time of day"),
            (Unit::Second | Unit::Epoch, Timestamp) => AttributeType::Decimal(6),
            _ => Integer,
        };
        self.apply(Operator::Extract(unit), vec![time], kind)
    }

    fn written_cast(self, operand: Operand, target: Target) -> Result<Expression> {
        let kind = match target {
            Target::Type(kind) => kind,
            Target::Digits(_, decimals) => AttributeType::Decimal(decimals),
            Target::Characters(_) => AttributeType::String,
            Target::Number if operand.kind().is_none_or(AttributeType::is_number) => {
                return self.typed(operand, Integer);
            }
            Target::Number => bail!(InvalidQuery, "give the digits and decimals, as in `numeric(12, 2)`"),
        };
        let value = self.typed(operand, kind)?;
        if !can_cast(value.kind, kind) {
            bail!(InvalidQuery, "{} cannot be cast to {}", value.kind.with_article(), kind.with_article());
        }
        let is_rounded = kind.is_exact_number() && exact_quotient(&value).is_some();
        let cast = if is_rounded { self.rounded(value, kind)? } else { self.cast(value, kind)? };
        match target {
            Target::Characters(length) => {
                self.apply(Operator::Left, vec![cast, Expression::integer(length.into())], kind)
            }
            Target::Digits(..) => self.apply(Operator::Cast(target), vec![cast], kind),
            Target::Type(_) | Target::Number => Ok(cast),
        }
    }
}

fn can_cast(from: AttributeType, to: AttributeType) -> bool {
    from == to
        || from.is_text()
        || to.is_text()
        || (from.is_number() && to.is_number())
        || (from.is_time() && to.is_time())
        || matches!((from, to), (Boolean, Integer) | (Integer, Boolean))
}
