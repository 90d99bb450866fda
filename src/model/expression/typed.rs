//! An expression whose names are resolved and whose every part has a type.

use super::operator::{Operator, Target};
use crate::model::{AttributeType, Result, Value, limits};

#[derive(Clone, Debug)]
pub(crate) struct Expression {
    pub kind: AttributeType,
    pub term: Term,
    /// Its terms, itself included.
    size: usize,
    depth: usize,
}

#[derive(Clone, Debug)]
pub(crate) enum Term {
    /// A position among the values that the expression is computed from.
    Input(usize),
    Constant(Value),
    /// The operands have the types that the operator works on.
    Apply(Operator, Vec<Expression>),
}

impl Expression {
    pub(crate) fn input(position: usize, kind: AttributeType) -> Self {
        Self { kind, term: Term::Input(position), size: 1, depth: 1 }
    }

    pub(crate) fn constant(value: Value, kind: AttributeType) -> Self {
        Self { kind, term: Term::Constant(value), size: 1, depth: 1 }
    }

    pub(crate) fn text(text: &str) -> Self {
        Self::constant(Value::Text(text.to_owned()), AttributeType::String)
    }

    pub(crate) fn integer(number: i64) -> Self {
        Self::constant(Value::integer(number), AttributeType::Integer)
    }

    /// The limits are for measures that name others, which grow as those are put in their places.
    pub(crate) fn apply(operator: Operator, operands: Vec<Self>, kind: AttributeType) -> Result<Self> {
        let size = 1 + operands.iter().map(|operand| operand.size).sum::<usize>();
        let depth = 1 + operands.iter().map(|operand| operand.depth).max().unwrap_or(0);
        if size > limits::EXPRESSION_TERMS || depth > limits::TYPED_DEPTH {
            bail!(
                LimitExceeded,
                "with the measures that it names, the expression is past the limit of {} terms or {} levels",
                limits::EXPRESSION_TERMS,
                limits::TYPED_DEPTH
            );
        }
        Ok(Self { kind, term: Term::Apply(operator, operands), size, depth })
    }

    pub(crate) fn cast(self, kind: AttributeType) -> Result<Self> {
        if kind == self.kind || (kind.is_text() && self.kind.is_text()) {
            return Ok(self);
        }
        Self::apply(Operator::Cast(Target::Type(kind)), vec![self], kind)
    }

    pub(crate) fn as_constant(&self) -> Option<&Value> {
        if let Term::Constant(value) = &self.term { Some(value) } else { None }
    }

    pub(crate) fn as_input(&self) -> Option<usize> {
        if let Term::Input(position) = self.term { Some(position) } else { None }
    }

    /// Calls `visit` with each input's position, which it may change.
    pub(crate) fn visit_inputs(&mut self, visit: &mut impl FnMut(&mut usize)) {
        match &mut self.term {
            Term::Input(position) => visit(position),
            Term::Constant(_) => {}
            Term::Apply(_, operands) => {
                for operand in operands {
                    operand.visit_inputs(visit);
                }
            }
        }
    }
}
