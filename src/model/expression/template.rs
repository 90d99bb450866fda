//! Joins typed expressions as a piece of SQL says, so that they get the casts that a user's would.

use jiff::tz::TimeZone;

use super::check::{Scope, check};
use super::parse::parse;
use super::syntax::MetricCall;
use super::typed::Expression;
use crate::model::{Budget, Result};

/// `template` names the operands `a`, `b` and so on.
pub(crate) fn combine(template: &str, operands: &[Expression], zone: &TimeZone, budget: &Budget) -> Result<Expression> {
    check(&parse(template)?, &mut Operands(operands), zone, budget)
}

struct Operands<'a>(&'a [Expression]);

impl Scope for Operands<'_> {
    fn name(&mut self, name: &str) -> Result<Option<Expression>> {
        Ok(Some(self.0[usize::from(name.as_bytes()[0] - b'a')].clone()))
    }

    fn metric(&mut self, _: &MetricCall) -> Result<Option<Expression>> {
        unreachable!("no template has a metric")
    }

    fn today(&mut self) -> i64 {
        unreachable!("no template reads the clock")
    }
}
