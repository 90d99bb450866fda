//! Expressions over one row: computed attributes, and the arguments and filters of metrics.

use super::conditions::Lowering;
use super::context::Names;
use super::formulas::{Aggregation, Formulas, Parts};
use super::hops::{Hop, Way};
use super::inputs::Inputs;
use super::meaning::{Meaning, Sources};
use crate::model::expression::{Expression, MetricCall, Scope, Syntax, Written, check, check_condition};
use crate::model::scan::{Metric, Predicate, Total};
use crate::model::{AttributeType, Computed, Presentation, Result, suggest};

/// How the names of an expression over one row are read.
#[derive(Clone, Copy)]
pub(super) enum Row<'a> {
    /// It may total the rows of a reverse relation.
    Own,
    /// Inside a metric over the dataset's rows.
    InMetric,
    /// Inside a metric over a reverse relation, with whose name all others begin.
    InTotal(&'a str),
}

/// Where a computed attribute, or an expression over metrics, is written.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum DefinedIn {
    Query,
    Config,
}

impl Names<'_> {
    pub(super) fn computed(&self, name: &str, computed: &Computed, defined_in: DefinedIn) -> Result<Meaning> {
        let dataset = self.dataset();
        let (names, place, step) = match defined_in {
            DefinedIn::Query => (self.clone(), format!("computed `{name}`"), name.to_owned()),
            DefinedIn::Config => (
                self.without_query(),
                format!("config/datasets/{dataset}.toml, computed.{name}"),
                format!("{dataset}.{name}"),
            ),
        };
        let shown = format!("`{name}` of {dataset}");
        let resolve = || names.row_value(&Written::parse(&computed.expr)?.syntax, Row::Own, &shown);
        let meaning = self.context.define(step, || resolve().map_err(|error| error.at(place)))?;
        let mut presentation = Presentation::from(computed);
        if presentation.currency.is_none() && presentation.currency_attribute.is_none() {
            // Another name for an amount is in the same currency.
            presentation.currency_attribute = meaning.presentation.currency_attribute.clone();
        }
        Ok(Meaning { presentation, ..meaning })
    }

    /// `name` is for the errors of its rows.
    pub(super) fn row_value(&self, syntax: &Syntax, row: Row, name: &str) -> Result<Meaning> {
        if let Some(only) = syntax.as_name() {
            return row.own_part(only).and_then(|only| self.meaning(only)).map_err(|error| syntax.blame(error));
        }
        let mut scope = RowScope { names: self, row, inputs: Inputs::default() };
        let expression = check(syntax, &mut scope, &self.context.zone, self.context.budget)?;
        Ok(Meaning {
            is_untyped: expression.as_constant().is_some_and(|value| value.is_null()),
            field: scope.inputs.field_of(expression, name, self.context)?,
            presentation: Presentation::default(),
            reads: scope.inputs.reads,
        })
    }

    /// The rows for which the condition is true, and what it reads.
    pub(super) fn row_condition(&self, syntax: &Syntax, row: Row, name: &str) -> Result<(Predicate, Sources)> {
        let mut scope = RowScope { names: self, row, inputs: Inputs::default() };
        let condition = check_condition(syntax, &mut scope, &self.context.zone, self.context.budget)?;
        let predicate = Lowering { inputs: &scope.inputs, context: self.context, name }.rows_where(&condition, true)?;
        Ok((predicate, scope.inputs.reads))
    }

    /// A metric as it is written in an expression, over this dataset's rows.
    pub(super) fn aggregation(&self, call: &MetricCall, row: Row) -> Result<Aggregation> {
        let name = format!("the argument of `{}`", call.function.name());
        let mut aggregation = Aggregation::of(call.function, None);
        // `count(lines)` counts the related rows themselves.
        let counts_rows = |argument: &Syntax| matches!(row, Row::InTotal(role) if argument.as_name() == Some(role));
        if let Some(argument) = call.argument.as_ref().filter(|argument| !counts_rows(argument)) {
            aggregation.argument = Some(self.row_value(argument, row, &name)?);
        }
        if let Some(filter) = &call.filter {
            let (predicate, reads) = self.row_condition(filter, row, "the expression in FILTER")?;
            aggregation.filter = Some(predicate);
            aggregation.filter_reads_clock = reads.clock;
        }
        Ok(aggregation)
    }
}

impl Row<'_> {
    /// The name as the row's own dataset knows it.
    fn own_part(self, name: &str) -> Result<&str> {
        let Self::InTotal(role) = self else { return Ok(name) };
        match name.split_at_checked(role.len()) {
            Some((start, rest)) if start.to_lowercase() == role.to_lowercase() && rest.starts_with('.') => {
                Ok(&rest[1..])
            }
            _ => bail!(
                InvalidQuery,
                "this metric is over `{role}`, so each name in it starts with `{role}.`, and `{name}` does not"
            ),
        }
    }
}

struct RowScope<'a> {
    names: &'a Names<'a>,
    row: Row<'a>,
    inputs: Inputs,
}

impl Scope for RowScope<'_> {
    fn name(&mut self, name: &str) -> Result<Option<Expression>> {
        let meaning = self.names.single_valued(self.row.own_part(name)?, "an expression")?;
        self.inputs.reads.add(meaning.reads);
        Ok((!meaning.is_untyped).then(|| self.inputs.add(meaning.field)))
    }

    fn metric(&mut self, call: &MetricCall) -> Result<Option<Expression>> {
        if !matches!(self.row, Row::Own) {
            bail!(InvalidQuery, "a metric cannot be inside another; make the inner one a computed attribute");
        }
        let (role, hop) = self.reverse_of(call)?;
        let aggregation = hop.far.aggregation(call, Row::InTotal(role))?;
        self.inputs.reads.children = true;
        let mut formulas = Formulas::new(&hop.far, ChildTotals { hop: &hop, inputs: &mut self.inputs });
        let formula = formulas.of_aggregation(aggregation)?;
        let reads_clock = formulas.reads_clock;
        self.inputs.reads.clock |= reads_clock;
        Ok(formula)
    }

    fn today(&mut self) -> i64 {
        self.inputs.reads.clock = true;
        self.names.context.clock.today(&self.names.context.zone)
    }
}

impl<'a> RowScope<'a> {
    /// The reverse relation that the metric's first name begins with, and that beginning.
    fn reverse_of<'c>(&self, call: &'c MetricCall) -> Result<(&'c str, Hop<'a>)> {
        let first = call.parts().flat_map(Syntax::names).next().unwrap_or_default();
        for end in first.match_indices('.').map(|(dot, _)| dot).chain([first.len()]) {
            if let Some(way @ Way::Back(_)) = self.names.way(&first[..end])
                && let Some(hop) = self.names.follow(way)?
            {
                return Ok((&first[..end], hop));
            }
        }
        let ways = self.names.ways();
        let reverses = ways.iter().filter(|way| matches!(way, Way::Back(_))).map(Way::name);
        bail!(
            InvalidQuery,
            "a metric for each row totals the rows of one reverse relation, as `sum(lines.amount)` or `count(lines)` \
             does; a metric over the rows of {} is a measure{}",
            self.names.dataset(),
            suggest(first.split('.').next().unwrap_or_default(), reverses)
        )
    }
}

/// Makes each metric a column of the parents.
struct ChildTotals<'a, 'n> {
    hop: &'a Hop<'n>,
    inputs: &'a mut Inputs,
}

impl Parts for ChildTotals<'_, '_> {
    fn add(&mut self, mut metric: Metric, kind: AttributeType) -> Result<Expression> {
        let rows = metric.filter.take().unwrap_or(Predicate::ALWAYS);
        let is_count = metric.function.is_count();
        let wide = self.hop.far.context.wide && kind.is_exact_number() && !is_count;
        Ok(self.inputs.add(self.hop.total(Total { metric, rows, kind, wide })?))
    }
}
