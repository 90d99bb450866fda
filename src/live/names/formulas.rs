//! Measures and expressions over metrics, as arithmetic on the metrics that an engine computes.

use super::context::Names;
use super::meaning::Meaning;
use crate::model::expression::{Expression, combine};
use crate::model::query::Function;
use crate::model::scan::{Field, Metric, Predicate, Test};
use crate::model::{AttributeType, Result, Value};

/// One metric, with its names resolved.
pub(in crate::live) struct Aggregation {
    pub function: Function,
    /// `None` counts rows.
    pub argument: Option<Meaning>,
    pub filter: Option<Predicate>,
    pub filter_reads_clock: bool,
}

impl Aggregation {
    pub(in crate::live) fn of(function: Function, argument: Option<Meaning>) -> Self {
        Self { function, argument, filter: None, filter_reads_clock: false }
    }
}

/// Collects the metrics that formulas are computed from.
pub(in crate::live) trait Parts {
    /// Gives what stands for the metric's value, which is of this type.
    fn add(&mut self, metric: Metric, kind: AttributeType) -> Result<Expression>;
}

pub(in crate::live) struct Formulas<'a, P> {
    pub names: Names<'a>,
    pub parts: P,
    /// These two apply to every metric.
    pub filter: Option<Predicate>,
    pub per: Vec<Field>,
    /// An average is a sum over a count, so that it can be rounded exactly and groups can be joined.
    pub splits_averages: bool,
    /// An amount's metric is null over several currencies.
    pub guards_currencies: bool,
    /// A sum of no values is 0.
    pub sums_from_zero: bool,
    /// Whether a metric so far has read the clock.
    pub reads_clock: bool,
}

impl<'a, P: Parts> Formulas<'a, P> {
    pub(in crate::live) fn new(names: &Names<'a>, parts: P) -> Self {
        Self {
            names: names.clone(),
            parts,
            filter: None,
            per: Vec::new(),
            splits_averages: true,
            guards_currencies: true,
            sums_from_zero: false,
            reads_clock: false,
        }
    }

    /// `None` where the metric's type is its attribute's, and that has none yet.
    pub(in crate::live) fn of_aggregation(&mut self, aggregation: Aggregation) -> Result<Option<Expression>> {
        let Aggregation { function, argument, filter, filter_reads_clock } = aggregation;
        self.reads_clock |= filter_reads_clock || argument.as_ref().is_some_and(|argument| argument.reads.clock);
        let filter = both(self.filter.clone(), filter);
        let metric = Metric { function, field: None, filter, per: self.per.clone() };
        let Some(Meaning { field, is_untyped, presentation, .. }) = argument else {
            if function != Function::Count {
                bail!(InvalidQuery, "it needs an attribute");
            }
            return self.part(metric).map(Some);
        };
        let is_count = function.is_count();
        if is_untyped && !is_count {
            return Ok(match function {
                Function::Sum if self.sums_from_zero => Some(Expression::integer(0)),
                Function::Sum => Some(Expression::constant(Value::Null, AttributeType::Integer)),
                Function::Avg => Some(Expression::constant(Value::Null, AttributeType::Float)),
                _ => None,
            });
        }
        if !accepts(function, field.kind) {
            bail!(InvalidQuery, "it needs a number, and this attribute is {}", field.kind.with_article());
        }
        let counted = both(metric.filter.clone(), Some(Predicate::Test(field.clone(), Test::Present)));
        let field = if function == Function::Median { field.narrowed("the argument of `median`") } else { field };
        let metric = Metric { field: Some(field), ..metric };
        let value = match function {
            Function::Avg if self.splits_averages => {
                let sum = self.part(Metric { function: Function::Sum, ..metric.clone() })?;
                let count = self.part(Metric { function: Function::Count, ..metric })?;
                self.combine("a / b", [sum, count])?
            }
            Function::Sum if self.sums_from_zero => {
                let sum = self.part(metric)?;
                self.combine("coalesce(a, 0)", [sum])?
            }
            _ => self.part(metric)?,
        };
        match presentation.currency_attribute.filter(|_| !is_count) {
            Some(currency) => self.in_one_currency(value, &currency, counted).map(Some),
            None => Ok(Some(value)),
        }
    }

    /// The value, or null if the rows have several currencies.
    pub(super) fn in_one_currency(
        &mut self,
        value: Expression,
        currency: &str,
        rows: Option<Predicate>,
    ) -> Result<Expression> {
        if !self.guards_currencies {
            return Ok(value);
        }
        let currency = self.names.without_query().meaning(currency).or_else(|_| self.names.meaning(currency));
        let field = Some(currency.map_err(|error| error.at("`currency_attribute`"))?.field);
        let metric = Metric { function: Function::Min, field, filter: rows, per: Vec::new() };
        let least = self.part(metric.clone())?;
        let greatest = self.part(Metric { function: Function::Max, ..metric })?;
        self.combine("CASE WHEN b IS NULL OR b = c THEN a END", [value, least, greatest])
    }

    fn part(&mut self, metric: Metric) -> Result<Expression> {
        let kind = match metric.kind() {
            // It may lie half-way between two values.
            kind if metric.function == Function::Median && kind.is_exact_number() => {
                AttributeType::Decimal(kind.scale() + 1)
            }
            kind => kind,
        };
        self.parts.add(metric, kind)
    }

    /// `template` names the operands `a`, `b` and so on.
    pub(in crate::live) fn combine<const N: usize>(
        &self,
        template: &str,
        operands: [Expression; N],
    ) -> Result<Expression> {
        combine(template, &operands, &self.names.context.zone, self.names.context.budget)
    }
}

fn both(first: Option<Predicate>, second: Option<Predicate>) -> Option<Predicate> {
    match (first, second) {
        (Some(first), Some(second)) => Some(Predicate::All(vec![first, second])),
        (first, second) => first.or(second),
    }
}

fn accepts(function: Function, kind: AttributeType) -> bool {
    match function {
        Function::Count | Function::Distinct | Function::Min | Function::Max => true,
        Function::Sum | Function::Avg => kind.is_number(),
        Function::Median => kind.is_number() || kind.is_time(),
    }
}
