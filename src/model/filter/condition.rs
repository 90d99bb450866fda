//! A filter as a tree, and the predicate that it becomes once its names are resolved.

use super::comparison::Comparison;
use crate::model::calendar::Calendar;
use crate::model::expression::Written;
use crate::model::scan::{Field, Predicate};
use crate::model::{PathStep, Result};

/// A filter whose names are not resolved yet.
#[derive(Clone, Debug)]
pub(crate) enum Condition {
    All(Vec<Condition>),
    Any(Vec<Condition>),
    Not(Box<Condition>),
    On(String, Comparison),
    /// `$expr`.
    Holds(Written),
    /// `$has`: a row at the other end of this relation passes.
    Has(String, Box<Condition>),
    /// Means what the inner condition does, and adds its place in the filter to an error's path.
    Placed(PathStep, Box<Condition>),
}

/// What the names in a filter stand for.
pub(crate) trait Subject {
    fn field(&self, name: &str) -> Result<Field>;
    fn holds(&self, expression: &Written) -> Result<Predicate>;
    fn has(&self, relation: &str, condition: &Condition) -> Result<Predicate>;
    fn calendar(&self) -> Calendar<'_>;
}

impl Condition {
    pub(crate) fn resolve(&self, subject: &dyn Subject) -> Result<Predicate> {
        let resolve_each = |conditions: &[Self]| -> Result<Vec<Predicate>> {
            conditions.iter().map(|condition| condition.resolve(subject)).collect()
        };
        match self {
            Self::All(conditions) => Ok(Predicate::All(resolve_each(conditions)?)),
            Self::Any(conditions) => Ok(Predicate::Any(resolve_each(conditions)?)),
            Self::Not(condition) => Ok(condition.resolve(subject)?.not()),
            Self::Placed(step, condition) => condition.resolve(subject).map_err(|error| error.under(step.clone())),
            Self::Holds(expression) => subject.holds(expression).map_err(|error| error.at("`$expr`")),
            Self::Has(relation, condition) => subject.has(relation, condition),
            Self::On(name, comparison) => {
                let field = subject.field(name)?;
                let test = if field.wide {
                    comparison.wide_test(field.kind, subject.calendar())
                } else {
                    comparison.test(field.kind, subject.calendar())
                };
                let test = test.map_err(|error| error.at(format_args!("filter on `{name}`")))?;
                Ok(Predicate::Test(field, test))
            }
        }
    }
}
