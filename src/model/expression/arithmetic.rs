//! The types of arithmetic on numbers and times.

use super::interval::Interval;
use super::operand::{Operand, Typing, exact_type};
use super::operator::Operator;
use super::typed::{Expression, Term};
use crate::model::AttributeType::{self, Date, Float, Integer, Timestamp};
use crate::model::{Result, Value, decimal};

fn is_time(operand: &Operand) -> bool {
    operand.kind().is_some_and(AttributeType::is_time)
}

impl Typing<'_> {
    pub(super) fn arithmetic(self, operator: &Operator, left: Operand, right: Operand) -> Result<Operand> {
        use Operator::{Add, Multiply, Subtract};
        let expression = match (operator, left, right) {
            (Multiply, Operand::Span(interval, times), count) | (Multiply, count, Operand::Span(interval, times)) => {
                let count = self.expect(count, Integer, operator)?;
                return Ok(Operand::Span(interval, self.apply(Multiply, vec![times, count], Integer)?));
            }
            (Add | Subtract, time, Operand::Span(interval, times)) | (Add, Operand::Span(interval, times), time) => {
                self.shifted(operator, self.time(time, operator)?, interval, times)?
            }
            (Add | Subtract, time, other) if is_time(&time) => self.time_and(operator, time, other)?,
            (Add, other, time) if is_time(&time) => self.time_and(operator, time, other)?,
            (Subtract, untyped @ (Operand::Null | Operand::Quoted(_)), time) if is_time(&time) => {
                self.time_and(operator, Operand::Typed(self.typed(untyped, Date)?), time)?
            }
            (_, left, right) => {
                self.of_numbers(operator, self.number(left, operator)?, self.number(right, operator)?)?
            }
        };
        Ok(Operand::Typed(expression))
    }

    pub(super) fn time(self, operand: Operand, operator: &Operator) -> Result<Expression> {
        let time = self.typed(operand, Timestamp)?;
        if !time.kind.is_time() {
            bail!(
                InvalidQuery,
                "`{}` needs a date or a timestamp here, and this is {}",
                operator.name(),
                time.kind.with_article()
            );
        }
        Ok(time)
    }

    fn shifted(
        self,
        operator: &Operator,
        time: Expression,
        interval: Interval,
        mut times: Expression,
    ) -> Result<Expression> {
        if *operator == Operator::Subtract {
            times = self.apply(Operator::Negate, vec![times], Integer)?;
        }
        self.apply(Operator::Shift(interval), vec![self.cast(time, Timestamp)?, times], Timestamp)
    }

    /// A time and days, or a date less a date.
    fn time_and(self, operator: &Operator, time: Operand, other: Operand) -> Result<Expression> {
        let time = self.time(time, operator)?;
        let is_difference = *operator == Operator::Subtract && (is_time(&other) || matches!(other, Operand::Quoted(_)));
        if is_difference {
            let other = self.typed(other, time.kind)?;
            if time.kind != Date || other.kind != Date {
                bail!(InvalidQuery, "only a date can be taken from a date; write a timestamp as `CAST(… AS date)`");
            }
            return self.apply(Operator::Subtract, vec![time, other], Integer);
        }
        let days = self.expect(other, Integer, operator)?;
        match time.kind {
            Date => self.apply(operator.clone(), vec![time, days], Date),
            _ => self.shifted(operator, time, Interval::days(1), days),
        }
    }

    fn of_numbers(self, operator: &Operator, left: Expression, right: Expression) -> Result<Expression> {
        let scales = [left.kind.scale(), right.kind.scale()];
        let is_exact = left.kind != Float && right.kind != Float;
        let kind = match operator {
            Operator::Divide if is_exact => return self.quotient(left, right),
            Operator::Multiply if is_exact => {
                return self.apply(Operator::Multiply, vec![left, right], exact_type(scales[0] + scales[1])?);
            }
            _ if is_exact => exact_type(scales[0].max(scales[1]))?,
            Operator::Remainder => bail!(InvalidQuery, "`%` needs exact numbers, and this is a float"),
            _ => Float,
        };
        self.apply(operator.clone(), vec![self.cast(left, kind)?, self.cast(right, kind)?], kind)
    }

    /// It keeps its operands even if they are constants, so that [`Self::rounded`] finds them.
    fn quotient(self, left: Expression, right: Expression) -> Result<Expression> {
        Expression::apply(Operator::Divide, vec![left, right], Float)
    }

    /// `round(number)` or `round(number, decimals)`.
    pub(super) fn round(self, number: Expression, decimals: Option<Expression>) -> Result<Expression> {
        let Some(decimals) = decimals else {
            if number.kind == Float && exact_quotient(&number).is_none() {
                return self.apply(Operator::Round, vec![number], Float);
            }
            return self.rounded(number, Integer);
        };
        let most = i128::from(decimal::MOST_DECIMALS);
        match decimals.as_constant() {
            Some(Value::Number(decimals)) if (0..=most).contains(&decimals.units) => {
                self.rounded(number, AttributeType::Decimal(decimals.units as u8))
            }
            Some(Value::Number(decimals)) if (-most..0).contains(&decimals.units) => {
                self.rounded_to_multiple(number, decimal::power(-decimals.units as u8))
            }
            _ => bail!(InvalidQuery, "the decimals of `round` are a fixed whole number, from -{most} to {most}"),
        }
    }

    /// A number as the exact type `kind`. A quotient of exact numbers never becomes a float on the way.
    pub(super) fn rounded(self, number: Expression, kind: AttributeType) -> Result<Expression> {
        match exact_quotient(&number) {
            Some(operands) => self.apply(Operator::RoundedQuotient, operands.to_vec(), kind),
            None if number.kind == Float => self.cast(self.cast(number, AttributeType::Decimal(kind.scale()))?, kind),
            None => self.cast(number, kind),
        }
    }

    fn rounded_to_multiple(self, number: Expression, step: i128) -> Result<Expression> {
        let step = Expression::constant(Value::integer(step), Integer);
        let steps = match exact_quotient(&number) {
            Some([dividend, divisor]) => {
                let divisor = self.of_numbers(&Operator::Multiply, divisor.clone(), step.clone())?;
                self.quotient(dividend.clone(), divisor)?
            }
            _ => self.of_numbers(&Operator::Divide, number, step.clone())?,
        };
        self.apply(Operator::Multiply, vec![self.rounded(steps, Integer)?, step], Integer)
    }
}

/// The dividend and the divisor, if it divides exact numbers.
pub(super) fn exact_quotient(number: &Expression) -> Option<&[Expression]> {
    match &number.term {
        Term::Apply(Operator::Divide, operands) if operands[0].kind != Float => Some(operands),
        _ => None,
    }
}
