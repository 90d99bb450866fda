//! The fields that an expression over one row reads.

use super::context::Context;
use super::meaning::Sources;
use crate::model::Result;
use crate::model::expression::Expression;
use crate::model::scan::{Computation, Field};

#[derive(Default)]
pub(super) struct Inputs {
    pub fields: Vec<Field>,
    pub reads: Sources,
}

impl Inputs {
    pub(super) fn add(&mut self, field: Field) -> Expression {
        let kind = field.kind;
        let position = self.fields.iter().position(|known| known.id == field.id).unwrap_or_else(|| {
            self.fields.push(field);
            self.fields.len() - 1
        });
        Expression::input(position, kind)
    }

    /// The expression as a field that reads only the inputs which it uses. `name` is for errors.
    pub(super) fn field_of(&self, mut expression: Expression, name: &str, context: &Context) -> Result<Field> {
        if let Some(position) = expression.as_input() {
            return Ok(self.fields[position].clone());
        }
        context.count_derived_column()?;
        let mut used = Self::default();
        expression.visit_inputs(&mut |position| {
            *position = used.add(self.fields[*position].clone()).as_input().expect("it is an input");
        });
        let computation =
            Computation { expression, inputs: used.fields, zone: context.zone.clone(), name: name.to_owned() };
        Ok(Field::computed(computation, context.wide))
    }
}
