//! A part of an expression while types are being given, and how several parts get one type.

use jiff::tz::TimeZone;

use super::evaluate::Evaluation;
use super::interval::Interval;
use super::operator::Operator;
use super::typed::Expression;
use crate::model::decimal::{self, Decimal};
use crate::model::{AttributeType, Budget, Result, Value};

pub(super) enum Operand {
    Typed(Expression),
    /// These two take the type that is needed.
    Null,
    Quoted(String),
    /// So many times the interval. It can only be added to a time.
    Span(Interval, Expression),
}

impl Operand {
    pub(super) fn kind(&self) -> Option<AttributeType> {
        if let Self::Typed(expression) = self { Some(expression.kind) } else { None }
    }

    /// "an integer", "an interval".
    pub(super) fn description(&self) -> String {
        match self {
            Self::Typed(expression) => expression.kind.with_article(),
            Self::Null => "null".to_owned(),
            Self::Quoted(_) => "a string".to_owned(),
            Self::Span(..) => "an interval".to_owned(),
        }
    }
}

/// Builds typed expressions.
#[derive(Clone, Copy)]
pub(super) struct Typing<'a> {
    pub zone: &'a TimeZone,
    pub budget: &'a Budget,
}

impl Typing<'_> {
    /// What has only constants for operands is computed at once.
    pub(super) fn apply(
        self,
        operator: Operator,
        operands: Vec<Expression>,
        kind: AttributeType,
    ) -> Result<Expression> {
        let is_constant = operands.iter().all(|operand| operand.as_constant().is_some());
        let expression = Expression::apply(operator, operands, kind)?;
        if is_constant { self.computed(&expression) } else { Ok(expression) }
    }

    fn computed(self, expression: &Expression) -> Result<Expression> {
        let result = Evaluation::new(&[], 1, self.zone, self.budget).of(expression)?;
        Ok(Expression::constant(result.value(0, expression.kind)?, expression.kind))
    }

    pub(super) fn cast(self, expression: Expression, kind: AttributeType) -> Result<Expression> {
        let is_constant = expression.as_constant().is_some();
        let cast = expression.cast(kind)?;
        if is_constant { self.computed(&cast) } else { Ok(cast) }
    }

    /// An operand with no type of its own gets `kind`, or as a number the decimals that it is written with.
    pub(super) fn typed(self, operand: Operand, kind: AttributeType) -> Result<Expression> {
        match operand {
            Operand::Typed(expression) => Ok(expression),
            Operand::Null => Ok(Expression::constant(Value::Null, kind)),
            Operand::Quoted(text) => {
                let kind = match Decimal::parse(text.trim()) {
                    Some(number) if kind.is_exact_number() => exact_type(number.scale)?,
                    _ => kind,
                };
                let unreadable = |_| fault!(InvalidQuery, "'{text}' is not {}", kind.with_article());
                self.cast(Expression::text(&text), kind).map_err(unreadable)
            }
            Operand::Span(..) => bail!(InvalidQuery, "an interval can only be added to a time, or taken from one"),
        }
    }

    /// Refuses an operand of another type than `operator` needs.
    pub(super) fn expect(self, operand: Operand, kind: AttributeType, operator: &Operator) -> Result<Expression> {
        let expression = self.typed(operand, kind)?;
        let fits = match kind {
            AttributeType::Integer => expression.kind.is_exact_number() && expression.kind.scale() == 0,
            _ => expression.kind.is_like(kind),
        };
        if !fits {
            let found = expression.kind.with_article();
            bail!(InvalidQuery, "`{}` needs {}, and this is {found}", operator.name(), kind.with_article());
        }
        Ok(expression)
    }

    pub(super) fn number(self, operand: Operand, operator: &Operator) -> Result<Expression> {
        let expression = self.typed(operand, AttributeType::Integer)?;
        if !expression.kind.is_number() {
            bail!(InvalidQuery, "`{}` needs a number, and this is {}", operator.name(), expression.kind.with_article());
        }
        Ok(expression)
    }

    /// The operands in the one type that holds them all.
    pub(super) fn unified(self, operands: Vec<Operand>) -> Result<Vec<Expression>> {
        let known = common_type(operands.iter().filter_map(Operand::kind))?;
        let typed = operands.into_iter().map(|operand| self.typed(operand, known)).collect::<Result<Vec<_>>>()?;
        let kind = common_type(typed.iter().map(|expression| expression.kind))?;
        typed.into_iter().map(|expression| self.cast(expression, kind)).collect()
    }
}

/// A string, if there are none.
fn common_type(mut kinds: impl Iterator<Item = AttributeType>) -> Result<AttributeType> {
    let first = kinds.next().unwrap_or(AttributeType::String);
    kinds.try_fold(first, |one, other| match (one, other) {
        _ if one == other || (one.is_text() && other.is_text()) => Ok(one),
        _ if one.is_exact_number() && other.is_exact_number() => exact_type(one.scale().max(other.scale())),
        _ if one.is_number() && other.is_number() => Ok(AttributeType::Float),
        _ if one.is_time() && other.is_time() => Ok(AttributeType::Timestamp),
        _ => bail!(
            InvalidQuery,
            "{} and {} do not go together; `CAST` one of them",
            one.with_article(),
            other.with_article()
        ),
    })
}

pub(super) fn exact_type(decimals: u8) -> Result<AttributeType> {
    if decimals > decimal::MOST_DECIMALS {
        bail!(
            LimitExceeded,
            "this has {decimals} decimals, and the limit is {}; `round` a part of it",
            decimal::MOST_DECIMALS
        );
    }
    Ok(if decimals == 0 { AttributeType::Integer } else { AttributeType::Decimal(decimals) })
}
