//! The metrics that a table's figures are computed from, each once.

use foldhash::HashMap;

use crate::live::names::Parts;
use crate::live::tables::{Over, Part};
use crate::model::expression::{Expression, Operator, Term};
use crate::model::query::Function;
use crate::model::scan::{Field, Identity, Metric};
use crate::model::{AttributeType, Name, Result, limits};

#[derive(Default)]
pub(super) struct PartList {
    pub parts: Vec<Part>,
    positions: HashMap<PartKey, usize>,
}

/// The same for two parts only if they have the same value.
#[derive(PartialEq, Eq, Hash)]
struct PartKey {
    over: Over,
    function: Function,
    field: Option<FieldKey>,
    per: Vec<FieldKey>,
    /// A digest, since predicates cannot be compared.
    filter: Option<Name>,
}

#[derive(PartialEq, Eq, Hash)]
struct FieldKey {
    id: Name,
    kind: AttributeType,
}

impl PartKey {
    fn new(metric: &Metric, over: Over) -> Self {
        let Metric { function, field, filter, per } = metric;
        let key_of = |field: &Field| FieldKey { id: field.id.clone(), kind: field.kind };
        Self {
            over,
            function: *function,
            field: field.as_ref().map(key_of),
            per: per.iter().map(key_of).collect(),
            filter: filter.as_ref().map(|filter| Identity::new("filter").detail(filter).finish()),
        }
    }
}

/// Adds parts over the same rows.
pub(super) struct PartsOver<'a> {
    pub list: &'a mut PartList,
    pub over: Over,
}

impl Parts for PartsOver<'_> {
    fn add(&mut self, metric: Metric, kind: AttributeType) -> Result<Expression> {
        let PartList { parts, positions } = self.list;
        let position = *positions.entry(PartKey::new(&metric, self.over)).or_insert_with(|| {
            parts.push(Part { metric, kind, over: self.over });
            parts.len() - 1
        });
        if parts.len() > limits::FORMULA_METRICS {
            bail!(LimitExceeded, "the metrics are computed from more than {} others", limits::FORMULA_METRICS);
        }
        Ok(Expression::input(position, kind))
    }
}

impl PartList {
    /// Whether the formula's values for groups that share no row add up to its value for them all.
    pub(super) fn is_additive(&self, formula: &Expression) -> bool {
        match &formula.term {
            Term::Input(part) => matches!(self.parts[*part].metric.function, Function::Sum | Function::Count),
            Term::Constant(value) => value.is_null() || value.to_float() == Some(0.0),
            Term::Apply(operator, operands) => {
                use Operator::{Add, Cast, Coalesce, Negate, Subtract};
                matches!(operator, Add | Subtract | Negate | Coalesce | Cast(_))
                    && formula.kind.is_number()
                    && operands.iter().all(|operand| self.is_additive(operand))
            }
        }
    }
}
