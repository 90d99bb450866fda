//! Asks the engine again, for a metric of several groups that does not follow from theirs, such as `distinct`.

use jiff::tz::TimeZone;

use crate::engine::Generation;
use crate::model::scan::{Field, Predicate, Scan, Table, Tally, wide};
use crate::model::{Budget, Cell, Result, Value};

/// Where a table's tallies came from.
pub(in crate::live) struct Source<'a> {
    pub generation: &'a Generation,
    /// The query's selection.
    pub predicate: &'a Predicate,
    pub zone: &'a TimeZone,
    pub budget: &'a Budget,
}

impl Source<'_> {
    /// Tallies the rows that pass both predicates.
    pub(super) fn recount(&self, tally: Tally, selection: &Predicate, part: Predicate) -> Result<Table> {
        let predicate = Predicate::All(vec![selection.clone(), part]);
        let scan = Scan::of_tallies(predicate, vec![tally], self.budget.clone());
        Ok(self.generation.scan(&scan)?.tables.remove(0))
    }
}

/// The rows that are in the group of one of these values of the key.
pub(super) fn key_among(key: &Field, values: &[&Value]) -> Predicate {
    let listed = if key.wide {
        let text_of =
            |value: &&Value| if let Value::Number(number) = value { Some(wide::text_of(number.units)) } else { None };
        let texts: Vec<String> = values.iter().filter_map(text_of).collect();
        Predicate::one_of(key.clone(), texts.iter().map(|text| Cell::Text(text)))
    } else {
        Predicate::one_of(key.clone(), values.iter().map(|value| value.cell(key.kind)))
    };
    if values.iter().any(|value| value.is_null()) {
        return Predicate::Any(vec![listed, Predicate::missing(key.clone())]);
    }
    listed
}
