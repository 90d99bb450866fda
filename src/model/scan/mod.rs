//! What an engine is asked: a query with its names resolved and its values typed.

mod bucket;
mod field;
mod identity;
mod predicate;
mod related;
pub(crate) mod wide;

pub(crate) use bucket::Bucket;
pub(crate) use field::{Computation, Derived, Field, LookupKey, LookupTable};
pub(crate) use identity::Identity;
pub(crate) use predicate::{Predicate, Term, Test};
pub(crate) use related::Related;

use super::query::Function;
use super::{AttributeType, Budget, Code, Error, Having, PathStep, Value, limits};

#[derive(Clone, Debug)]
pub(crate) struct Metric {
    pub function: Function,
    /// `None` counts rows.
    pub field: Option<Field>,
    pub filter: Option<Predicate>,
    pub per: Vec<Field>,
}

impl Metric {
    pub(crate) const COUNT: Self = Self { function: Function::Count, field: None, filter: None, per: Vec::new() };

    pub(crate) fn kind(&self) -> AttributeType {
        match (self.function, &self.field) {
            (Function::Avg, _) => AttributeType::Float,
            (Function::Count | Function::Distinct, _) | (_, None) => AttributeType::Integer,
            // An answer gives a median one more decimal, since it may lie half-way between two values.
            (Function::Sum | Function::Min | Function::Max | Function::Median, Some(field)) => field.kind,
        }
    }
}

/// A metric over the children of each parent.
pub(crate) struct Total {
    /// With no filter of its own.
    pub metric: Metric,
    /// The children that count.
    pub rows: Predicate,
    /// Of the result.
    pub kind: AttributeType,
    pub wide: bool,
}

/// Where a tally was asked for.
#[derive(Clone, Default)]
pub(crate) struct Place {
    /// For a message.
    pub name: String,
    pub path: Vec<PathStep>,
}

impl Place {
    /// Names the place in an error about a limit.
    pub(crate) fn blame(&self, error: Error) -> Error {
        if error.code != Code::LimitExceeded {
            return error;
        }
        Error { path: self.path.clone(), ..error.in_part(&self.name) }
    }
}

/// Metrics for each combination of `by`. A facet is a tally by one field, and plain metrics one by none.
#[derive(Clone, Default)]
pub(crate) struct Tally {
    pub place: Place,
    pub by: Vec<Field>,
    pub metrics: Vec<Metric>,
    /// Replaces the scan's predicate.
    pub predicate: Option<Predicate>,
    /// Leaves out the group whose first key is null.
    pub skip_null: bool,
    pub having: Option<Having>,
    /// Positions among the keys and metrics, and whether they descend. Ties are ordered by the keys.
    pub order: Vec<(usize, bool)>,
    pub offset: usize,
    pub limit: usize,
}

/// How well a row fits a search: for each term, the largest share of a value that it makes up.
#[derive(Clone, Debug)]
pub(crate) struct Relevance {
    pub terms: Vec<Term>,
    pub columns: Vec<Field>,
    /// How many of the page's `sort` rank before it.
    pub place: usize,
}

impl Relevance {
    /// The score of a word that is all of a value.
    pub(crate) const WHOLE_VALUE: usize = 1_000;
    /// So that a score fits 16 bits.
    pub(crate) const MOST_TERMS: usize = 64;
}

#[derive(Clone, Default)]
pub(crate) struct Page {
    pub select: Vec<Field>,
    pub relevance: Option<Relevance>,
    /// Fields, and whether they descend. Together they must tell all rows apart.
    pub sort: Vec<(Field, bool)>,
    /// A [`Found::last`] of the same generation.
    pub after: Option<u64>,
    pub offset: usize,
    pub limit: usize,
}

#[derive(Clone)]
pub(crate) struct Scan {
    pub predicate: Predicate,
    pub tallies: Vec<Tally>,
    pub page: Page,
    pub budget: Budget,
}

impl Scan {
    /// It asks for no page of rows.
    pub(crate) fn of_tallies(predicate: Predicate, tallies: Vec<Tally>, budget: Budget) -> Self {
        Self { predicate, tallies, page: Page::default(), budget }
    }

    /// Lists the field's values other than null, up to [`limits::LISTED_KEYS`]. The table's total tells if there are more.
    pub(crate) fn of_distinct_values(predicate: Predicate, field: &Field, budget: Budget) -> Self {
        let tally = Tally { by: vec![field.clone()], skip_null: true, limit: limits::LISTED_KEYS, ..Tally::default() };
        Self::of_tallies(predicate, vec![tally], budget)
    }

    /// Every field that it reads.
    pub(crate) fn fields(&self) -> Vec<&Field> {
        let mut fields = self.predicate.fields();
        for tally in &self.tallies {
            fields.extend(&tally.by);
            if let Some(predicate) = &tally.predicate {
                fields.extend(predicate.fields());
            }
            for metric in &tally.metrics {
                if let Some(field) = &metric.field {
                    fields.push(field);
                }
                fields.extend(&metric.per);
                if let Some(filter) = &metric.filter {
                    fields.extend(filter.fields());
                }
            }
        }
        fields.extend(&self.page.select);
        fields.extend(self.page.sort.iter().map(|(field, _)| field));
        fields
    }
}

pub(crate) struct Table {
    /// Groups before `offset` and `limit`.
    pub total: usize,
    pub rows: Vec<Vec<Value>>,
}

pub(crate) struct Found {
    pub total: u64,
    pub tables: Vec<Table>,
    pub rows: Vec<Vec<Value>>,
    /// The page's last row, if more follow.
    pub last: Option<u64>,
}
