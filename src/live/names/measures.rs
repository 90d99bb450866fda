//! Resolves an expression over metrics, with the measures that it names put in their places.

use super::computed::{DefinedIn, Row};
use super::formulas::{Formulas, Parts};
use crate::model::expression::{Expression, MetricCall, Scope, Syntax, Written, check};
use crate::model::query::Function;
use crate::model::{Measure, Result, suggest};

impl<P: Parts> Formulas<'_, P> {
    pub(in crate::live) fn of_syntax(&mut self, syntax: &Syntax) -> Result<Expression> {
        self.checked(syntax, DefinedIn::Query)
    }

    fn checked(&mut self, syntax: &Syntax, defined_in: DefinedIn) -> Result<Expression> {
        let context = self.names.context;
        check(syntax, &mut MetricScope { formulas: self, defined_in }, &context.zone, context.budget)
    }

    pub(in crate::live) fn of_measure(&mut self, (name, measure): &(String, Measure)) -> Result<Expression> {
        let of_config = self.names.without_query();
        let outer_names = std::mem::replace(&mut self.names, of_config);
        let outer_per = self.per.len();
        let place = format!("config/datasets/{}.toml, measures.{name}", outer_names.dataset());
        let resolve = || self.of_definition(measure).map_err(|error| error.at(place));
        let formula = outer_names.context.define(format!("the measure {name}"), resolve);
        self.names = outer_names;
        self.per.truncate(outer_per);
        formula
    }

    fn of_definition(&mut self, measure: &Measure) -> Result<Expression> {
        for name in &measure.per.0 {
            self.per.push(self.names.single_valued(name, "`per`")?.field);
        }
        let formula = self.checked(&Written::parse(&measure.expr)?.syntax, DefinedIn::Config)?;
        match &measure.currency_attribute {
            Some(currency) => self.in_one_currency(formula, currency, self.filter.clone()),
            None => Ok(formula),
        }
    }
}

struct MetricScope<'f, 'a, P> {
    formulas: &'f mut Formulas<'a, P>,
    defined_in: DefinedIn,
}

impl<P: Parts> Scope for MetricScope<'_, '_, P> {
    fn name(&mut self, name: &str) -> Result<Option<Expression>> {
        let names = &self.formulas.names;
        if let Some(measure) = names.measure(name) {
            return self.formulas.of_measure(measure).map(Some);
        }
        if name.eq_ignore_ascii_case(Function::Count.name()) {
            return self.metric(&MetricCall {
                function: Function::Count,
                argument: None,
                filter: None,
                filter_text: None,
            });
        }
        if names.has(name) {
            bail!(InvalidQuery, "`{name}` has a value for each row, so it goes inside a metric, such as `sum({name})`");
        }
        let known = names.measures().into_iter().map(|(name, _)| name.as_str()).chain([Function::Count.name()]);
        bail!(
            InvalidQuery,
            "`{name}` is not a metric, such as `count` or `sum(amount)`, nor a measure{}",
            suggest(name, known)
        )
    }

    fn metric(&mut self, call: &MetricCall) -> Result<Option<Expression>> {
        let aggregation = self.formulas.names.aggregation(call, Row::InMetric)?;
        let reads = aggregation.argument.as_ref().map(|argument| argument.reads).unwrap_or_default();
        let repeats_values = reads.parent && !reads.row && !reads.children && self.formulas.per.is_empty();
        let is_measure = self.defined_in == DefinedIn::Config;
        if is_measure && repeats_values && matches!(call.function, Function::Sum | Function::Avg) {
            bail!(
                InvalidQuery,
                "this `{}` reads only related attributes, so it would count each once for every row of {}; give the \
                 measure `per`, with the attributes that tell the related rows apart",
                call.function.name(),
                self.formulas.names.dataset()
            );
        }
        self.formulas.of_aggregation(aggregation)
    }

    fn today(&mut self) -> i64 {
        self.formulas.reads_clock = true;
        let context = self.formulas.names.context;
        context.clock.today(&context.zone)
    }
}
