//! An order of texts other than that of their bytes: listed values first, and the rest as a language sorts them.

use jiff::tz::TimeZone;

use crate::live::names::Meaning;
use crate::model::expression::{Comparison, Expression, Operator};
use crate::model::scan::{Computation, Field};
use crate::model::{AttributeType, Collation, Result, Value};

#[derive(Clone)]
pub(in crate::live) struct TextOrder {
    first: Vec<String>,
    collation: Option<Collation>,
}

impl TextOrder {
    /// `None` where the bytes decide.
    pub(in crate::live) fn of(attribute: &Meaning, collation: Option<&Collation>) -> Option<Self> {
        let first = attribute.presentation.values.clone().unwrap_or_default();
        let is_special = attribute.field.kind.is_text() && (!first.is_empty() || collation.is_some());
        is_special.then(|| Self { first, collation: collation.cloned() })
    }

    /// A value whose bytes sort as this one does.
    pub(super) fn rank(&self, value: &Value) -> Value {
        let Value::Text(text) = value else { return value.clone() };
        let position = self.first.iter().position(|listed| listed == text).unwrap_or(self.first.len());
        let key = self.collation.as_ref().map_or_else(String::new, |collation| collation.sort_key(text));
        // No sort key has a zero, so a shorter key comes first whatever text follows it.
        Value::Text(format!("{position:04}{key}\0{text}"))
    }

    /// The fields to sort rows by, before the field itself.
    pub(in crate::live) fn sort_fields(&self, field: &Field, name: &str) -> Result<Vec<Field>> {
        let text = || Expression::input(0, field.kind);
        let mut expressions = Vec::new();
        if !self.first.is_empty() {
            let is_null = Expression::apply(Operator::IsNull, vec![text()], AttributeType::Boolean)?;
            let mut cases = vec![is_null, Expression::constant(Value::Null, AttributeType::Integer)];
            for (position, listed) in (0..).zip(&self.first) {
                let operands = vec![text(), Expression::text(listed)];
                cases.push(Expression::apply(Operator::Compare(Comparison::Equal), operands, AttributeType::Boolean)?);
                cases.push(Expression::integer(position));
            }
            cases.push(Expression::integer(self.first.len() as i64));
            expressions.push((Expression::apply(Operator::Case, cases, AttributeType::Integer)?, "its `values`"));
        }
        if let Some(collation) = &self.collation {
            let key = Expression::apply(Operator::SortKey(collation.clone()), vec![text()], AttributeType::String)?;
            expressions.push((key, "a `collation`"));
        }
        let field_of = |(expression, rule): (Expression, &str)| {
            let name = format!("the order of rows by `{name}` and {rule}");
            Field::computed(Computation { expression, inputs: vec![field.clone()], zone: TimeZone::UTC, name }, false)
        };
        Ok(expressions.into_iter().map(field_of).collect())
    }
}
