//! An expression as it was written, before its names are resolved.

use super::interval::Interval;
use super::operator::Operator;
use crate::model::Error;
use crate::model::decimal::Decimal;
use crate::model::query::Function;

#[derive(Clone, Debug)]
pub(crate) struct Syntax {
    /// The character at which it starts, counted from 1.
    pub(super) position: usize,
    pub(super) node: Node,
}

#[derive(Clone, Debug)]
pub(super) enum Node {
    /// Its parts, joined with dots.
    Name(String),
    Null,
    Boolean(bool),
    Number(Decimal),
    /// In single quotes. What stands beside it may make it a date or a number.
    Quoted(String),
    Interval(Interval),
    Apply(Operator, Vec<Syntax>),
    Metric(Box<MetricCall>),
}

/// `sum(amount) FILTER (WHERE paid)`.
#[derive(Clone, Debug)]
pub(crate) struct MetricCall {
    pub function: Function,
    /// `None` counts rows.
    pub argument: Option<Syntax>,
    pub filter: Option<Syntax>,
    /// The filter as SQL.
    pub filter_text: Option<String>,
}

impl MetricCall {
    /// Its argument and its filter, where it has them.
    pub(crate) fn parts(&self) -> impl Iterator<Item = &Syntax> {
        [self.argument.as_ref(), self.filter.as_ref()].into_iter().flatten()
    }
}

impl Syntax {
    /// The name that is all of it.
    pub(crate) fn as_name(&self) -> Option<&str> {
        if let Node::Name(name) = &self.node { Some(name) } else { None }
    }

    /// In the order in which they are written, without those inside a metric.
    pub(crate) fn names(&self) -> Vec<&str> {
        match &self.node {
            Node::Name(name) => vec![name],
            Node::Apply(_, operands) => operands.iter().flat_map(Self::names).collect(),
            _ => Vec::new(),
        }
    }

    /// With those inside its metrics.
    pub(crate) fn all_names(&self) -> Vec<&str> {
        let mut names = self.names();
        names.extend(self.names_in_metrics());
        names
    }

    pub(crate) fn names_in_metrics(&self) -> Vec<&str> {
        self.metrics().into_iter().flat_map(MetricCall::parts).flat_map(Self::all_names).collect()
    }

    /// The metrics that it holds, outermost only.
    pub(crate) fn metrics(&self) -> Vec<&MetricCall> {
        match &self.node {
            Node::Metric(call) => vec![call],
            Node::Apply(_, operands) => operands.iter().flat_map(Self::metrics).collect(),
            _ => Vec::new(),
        }
    }

    /// Says where in the expression the error is.
    pub(crate) fn blame(&self, error: Error) -> Error {
        at_position(self.position, error)
    }
}

pub(super) fn at_position(position: usize, error: Error) -> Error {
    error.at(format_args!("at character {position}"))
}

pub(super) fn has_position(error: &Error) -> bool {
    error.message.starts_with("at character ")
}
