//! Plans the metrics of a query or of a group.

use super::comparisons::Shift;
use super::parts::{PartList, PartsOver};
use super::selection::Selection;
use super::syntax::{Call, at_most};
use crate::live::answer::Column;
use crate::live::names::{Aggregation, Formulas, Names};
use crate::live::tables::{Figure, Listing, Over, TableSpec};
use crate::model::expression::{Expression, Written};
use crate::model::filter::Condition;
use crate::model::query::{Function, Metric, Show};
use crate::model::scan::Place;
use crate::model::{AttributeType, Form, Format, Presentation, Result, Under, Value, limits};

/// The metrics over all the rows that match.
pub(super) fn plan_totals(forms: &[Form<Metric>], names: &Names, selection: &Selection) -> Result<TableSpec> {
    let place = Place { name: "the metrics".into(), path: vec!["metrics".into()] };
    let mut spec = TableSpec { place, listing: Listing { limit: 1, ..Listing::default() }, ..TableSpec::default() };
    plan(forms, &mut spec, names, selection)?;
    Ok(spec)
}

/// Gives a table that has its keys its figures.
pub(super) fn plan(forms: &[Form<Metric>], spec: &mut TableSpec, names: &Names, selection: &Selection) -> Result<()> {
    at_most(forms.len(), limits::LIST_ITEMS, "the number of metrics")?;
    let mut planner = Planner { names, selection, spec, parts: PartList::default(), shifts: Vec::new() };
    for (position, form) in forms.iter().enumerate() {
        // The same text twice asks for the same thing.
        if matches!(form, Form::Short(_)) && forms[..position].contains(form) {
            continue;
        }
        let metric = long_form(form, names);
        let name = column_name(&metric, names);
        if planner.spec.figures.iter().any(|figure| figure.column.name == name) {
            let error = fault!(InvalidQuery, "two metrics are named `{name}`; give one another name with `as`");
            return Err(error.under(position));
        }
        let formula =
            planner.figure(&metric).map_err(|error| error.at(format_args!("metric `{name}`"))).under(position)?;
        let column = Column::single(name, formula.kind).presented(&presentation(&metric, names));
        planner.spec.figures.push(Figure { column, formula });
    }
    spec.parts = planner.parts.parts;
    Ok(())
}

/// A text is `count`, then a function of an attribute, and only then a measure or an expression.
fn long_form(form: &Form<Metric>, names: &Names) -> Metric {
    let text = match form {
        Form::Long(metric) => return metric.clone(),
        Form::Short(text) => text,
    };
    let named = Metric { name: Some(text.clone()), ..Metric::default() };
    let call = Call::parse(text).unwrap_or_else(|| Call { function: text.trim().to_lowercase(), argument: "" });
    let function = Function::ALL.into_iter().find(|known| known.name() == call.function);
    let attribute =
        [call.argument, call.argument.trim()].into_iter().find(|name| function.is_some() && names.has(name));
    let is_bare = matches!(call.argument.trim(), "" | "*");
    match (function, attribute) {
        (Some(_), Some(attribute)) => Metric { function, attribute: Some(attribute.to_owned()), ..named },
        (Some(Function::Count), None) if is_bare => Metric { function, ..named },
        _ if names.measure(text).is_some() => Metric { expr: Some(text.clone()), ..named },
        (Some(_), None) if is_bare => Metric { function, ..named },
        // What is inside is no expression but a name, and the error is about that.
        (Some(_), None) if is_plain_name(call.argument) => {
            Metric { function, attribute: Some(call.argument.trim().to_owned()), ..named }
        }
        _ => Metric { expr: Some(text.clone()), ..named },
    }
}

/// True of `amont` and of `unit price`, but not of `DISTINCT id`, `1` or `a - b`.
fn is_plain_name(argument: &str) -> bool {
    let is_words = argument.chars().all(|character| character.is_alphanumeric() || "_. ".contains(character));
    let is_one_name = Written::parse(argument).is_ok_and(|written| written.syntax.as_name().is_some());
    is_words && (is_one_name || Written::parse(&format!("count({argument})")).is_err())
}

fn column_name(metric: &Metric, names: &Names) -> String {
    match metric {
        Metric { name: Some(name), .. } | Metric { expr: Some(name), .. } => name.clone(),
        Metric { of: Some(of), show: Some(show), .. } => {
            format!("{}({})", show.name(), column_name(&long_form(of, names), names))
        }
        Metric { function: Some(function), attribute: Some(attribute), .. } => {
            format!("{}({attribute})", function.name())
        }
        Metric { function, .. } => function.map_or("", Function::name).to_owned(),
    }
}

/// A measure's own. Another metric is shown as its attribute is, unless it is a count.
fn presentation(metric: &Metric, names: &Names) -> Presentation {
    let formatted = |format| Presentation { format, ..Presentation::default() };
    match metric {
        Metric { show: Some(Show::Share | Show::Growth), .. } => formatted(Some(Format::Percent)),
        Metric { of: Some(of), .. } => formatted(presentation(&long_form(of, names), names).format),
        Metric { expr: Some(text), .. } => names.measure(text).map(|(_, measure)| measure.into()).unwrap_or_default(),
        Metric { function: Some(Function::Count | Function::Distinct), .. } | Metric { attribute: None, .. } => {
            formatted(None)
        }
        Metric { attribute: Some(name), .. } => {
            formatted(names.meaning(name).ok().and_then(|meaning| meaning.presentation.format))
        }
    }
}

struct Planner<'a, 'n> {
    names: &'a Names<'n>,
    selection: &'a Selection<'a>,
    spec: &'a mut TableSpec,
    parts: PartList,
    /// One for each of the table's earlier periods.
    shifts: Vec<Shift>,
}

impl Planner<'_, '_> {
    fn figure(&mut self, metric: &Metric) -> Result<Expression> {
        check_members(metric)?;
        let (Some(of), Some(show)) = (&metric.of, metric.show) else {
            let splits_averages = self.spec.others || metric.function.is_none();
            return formula(metric, &mut Formulas { splits_averages, ..self.over(Over::Group) });
        };
        let of = long_form(of, self.names);
        check_members(&of).under("of")?;
        if of.of.is_some() {
            return Err(
                fault!(InvalidQuery, "`of` is a metric or a measure, and cannot have a `show` of its own").under("of")
            );
        }
        match show {
            Show::Share => self.share(&of),
            Show::Running if self.spec.keys.is_empty() => {
                bail!(InvalidQuery, "a running total needs a group with `by`")
            }
            Show::Running => formula(&of, &mut self.over(Over::Running)).under("of"),
            Show::Previous | Show::Change | Show::Growth => self.comparison(metric, &of, show),
        }
    }

    fn over(&mut self, over: Over) -> Formulas<'_, PartsOver<'_>> {
        Formulas::new(self.names, PartsOver { list: &mut self.parts, over })
    }

    fn share(&mut self, of: &Metric) -> Result<Expression> {
        let mut unguarded = PartList::default();
        let formulas = Formulas::new(self.names, PartsOver { list: &mut unguarded, over: Over::Group });
        let plain = formula(of, &mut Formulas { guards_currencies: false, ..formulas }).under("of")?;
        if !unguarded.is_additive(&plain) {
            bail!(InvalidQuery, "only sums and counts, and their sums and differences, have a share of a whole");
        }
        let part = formula(of, &mut self.over(Over::Group))?;
        let whole = formula(of, &mut self.over(Over::Whole))?;
        self.over(Over::Group).combine("a / b", [part, whole])
    }

    fn comparison(&mut self, metric: &Metric, of: &Metric, show: Show) -> Result<Expression> {
        let shift = Shift::new(metric, self.names)?;
        let known = self.shifts.iter().position(|known| *known == shift);
        let over = Over::Earlier(known.unwrap_or(self.shifts.len()));
        let sums_from_zero = show != Show::Previous;
        let mut formulas = Formulas { sums_from_zero, ..self.over(over) };
        let earlier = formula(of, &mut formulas).under("of")?;
        if formulas.reads_clock {
            bail!(InvalidQuery, "this metric reads the clock, which never moves back, so it has no earlier value");
        }
        for part in &self.parts.parts {
            if part.over == over
                && let Some(filter) = &part.metric.filter
            {
                shift.refuse_conditions(filter)?;
            }
        }
        if known.is_none() {
            let earlier = shift.earlier(self.selection, &self.spec.keys)?;
            self.spec.earlier.push(earlier);
            self.shifts.push(shift);
        }
        if show == Show::Previous || earlier.as_constant().is_some_and(Value::is_null) {
            return Ok(earlier);
        }
        let present = formula(of, &mut Formulas { sums_from_zero, ..self.over(Over::Group) })?;
        let template = if show == Show::Change { "a - b" } else { "(a - b) / abs(b)" };
        let combined = self.over(Over::Group).combine(template, [present, earlier]);
        combined.map_err(|_| fault!(InvalidQuery, "`{}` needs a metric that is a number", show.name()))
    }
}

fn check_members(metric: &Metric) -> Result<()> {
    let Metric { function, attribute, expr, of, show, time, period, filter, per, .. } = metric;
    if [function.is_some(), expr.is_some(), of.is_some()].iter().filter(|is_given| **is_given).count() != 1 {
        bail!(InvalidQuery, "it needs one of `fn`, `expr` and `of`");
    }
    if attribute.is_some() && function.is_none() {
        bail!(InvalidQuery, "`attribute` goes with `fn`");
    }
    if of.is_some() != show.is_some() {
        bail!(InvalidQuery, "`of` and `show` go together");
    }
    if of.is_some() && (filter.is_some() || per.is_some()) {
        bail!(InvalidQuery, "`filter` and `per` go on the metric in `of`");
    }
    if (time.is_some() || period.is_some()) && !matches!(show, Some(Show::Previous | Show::Change | Show::Growth)) {
        bail!(InvalidQuery, "`time` and `period` go with `previous`, `change` or `growth`");
    }
    Ok(())
}

/// Of a metric with `fn` or `expr`. `formulas` must be new, and afterwards tells whether the metric reads the clock.
fn formula(metric: &Metric, formulas: &mut Formulas<PartsOver>) -> Result<Expression> {
    let names = formulas.names.clone();
    let argument = metric.attribute.as_deref().map(|name| names.meaning(name)).transpose()?;
    let per = metric.per.as_deref().unwrap_or_default();
    at_most(per.len(), limits::LIST_ITEMS, "the length of `per`").under("per")?;
    if let Some(written) = &metric.filter {
        let readings = names.context.clock.readings();
        formulas.filter =
            Some(Condition::parse_in_request(written).and_then(|condition| condition.resolve(&names)).under("filter")?);
        formulas.reads_clock = names.context.clock.readings() != readings;
    }
    for (position, name) in per.iter().enumerate() {
        formulas.per.push(names.single_valued(name, "`per`").under(position).under("per")?.field);
    }
    match (metric.function, &metric.expr) {
        (Some(function), _) => {
            let untyped = Expression::constant(Value::Null, AttributeType::String);
            Ok(formulas.of_aggregation(Aggregation::of(function, argument))?.unwrap_or(untyped))
        }
        (None, Some(text)) if let Some(measure) = names.measure(text) => formulas.of_measure(measure),
        (None, text) => formulas.of_syntax(&Written::parse(text.as_deref().unwrap_or_default())?.syntax),
    }
}
