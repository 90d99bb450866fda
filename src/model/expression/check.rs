//! Resolves an expression's names, and gives each part its type.

use jiff::tz::TimeZone;

use super::operand::{Operand, Typing, exact_type};
use super::operator::Operator;
use super::syntax::{MetricCall, Node, Syntax, has_position};
use super::typed::Expression;
use crate::model::{AttributeType, Budget, Result, Value};

/// A name may stand for another expression, so the depths of several add up.
const STACK_MARGIN: usize = 256 << 10;
const STACK_STEP: usize = 2 << 20;

/// What the names and the metrics in an expression stand for.
pub(crate) trait Scope {
    /// `None` for an attribute that has only ever been null, and so has no type.
    fn name(&mut self, name: &str) -> Result<Option<Expression>>;

    /// `None` likewise.
    fn metric(&mut self, call: &MetricCall) -> Result<Option<Expression>>;

    /// In days since 1970.
    fn today(&mut self) -> i64;
}

pub(crate) fn check(syntax: &Syntax, scope: &mut dyn Scope, zone: &TimeZone, budget: &Budget) -> Result<Expression> {
    let typing = Typing { zone, budget };
    let operand = operand(syntax, scope, typing)?;
    typing.typed(operand, AttributeType::String).map_err(|error| syntax.blame(error))
}

/// For an expression that must be true or false.
pub(crate) fn check_condition(
    syntax: &Syntax,
    scope: &mut dyn Scope,
    zone: &TimeZone,
    budget: &Budget,
) -> Result<Expression> {
    let typing = Typing { zone, budget };
    let operand = operand(syntax, scope, typing)?;
    let condition = typing.typed(operand, AttributeType::Boolean).map_err(|error| syntax.blame(error))?;
    if condition.kind != AttributeType::Boolean {
        let found = condition.kind.with_article();
        return Err(syntax.blame(fault!(InvalidQuery, "a condition is true or false, and this is {found}")));
    }
    Ok(condition)
}

fn operand(syntax: &Syntax, scope: &mut dyn Scope, typing: Typing) -> Result<Operand> {
    let constant = |value, kind| Operand::Typed(Expression::constant(value, kind));
    let or_null = |found: Option<Expression>| found.map_or(Operand::Null, Operand::Typed);
    typing.budget.check()?;
    stacker::maybe_grow(STACK_MARGIN, STACK_STEP, || {
        let checked = match &syntax.node {
            Node::Name(name) => scope.name(name).map(or_null),
            Node::Metric(call) => match scope.metric(call) {
                Err(error) if has_position(&error) => return Err(error),
                metric => metric.map(or_null),
            },
            Node::Null => Ok(Operand::Null),
            Node::Boolean(boolean) => Ok(constant(Value::Boolean(*boolean), AttributeType::Boolean)),
            Node::Number(number) => exact_type(number.scale).map(|kind| constant(Value::Number(*number), kind)),
            Node::Quoted(text) => Ok(Operand::Quoted(text.clone())),
            Node::Interval(interval) => Ok(Operand::Span(*interval, Expression::integer(1))),
            Node::Apply(Operator::CurrentDate, _) => Ok(constant(Value::Date(scope.today()), AttributeType::Date)),
            Node::Apply(operator, written) => {
                let operands = written.iter().map(|syntax| operand(syntax, scope, typing)).collect::<Result<_>>()?;
                typing.call(operator, operands)
            }
        };
        checked.map_err(|error| syntax.blame(error))
    })
}
