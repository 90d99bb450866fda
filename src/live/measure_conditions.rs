//! Which rows are behind a measure.

use std::collections::{BTreeMap, BTreeSet};

use crate::model::expression::Written;
use crate::model::{Measure, find_name};

pub(super) struct MeasureConditions<'a> {
    /// They have no cycle, since the config is valid.
    measures: &'a [(String, Measure)],
    /// By a measure's position: the filters of all its metrics, or `None` if one has no filter.
    known: BTreeMap<usize, Option<BTreeSet<String>>>,
}

impl<'a> MeasureConditions<'a> {
    pub(super) fn new(measures: &'a [(String, Measure)]) -> Self {
        Self { measures, known: BTreeMap::new() }
    }

    /// What a row must pass to count in the measure. `None` if every row does.
    pub(super) fn of(&mut self, name: &str) -> Option<String> {
        let filters: Vec<String> = self.filters_of(name)?.into_iter().collect();
        (!filters.is_empty()).then(|| filters.join(" OR "))
    }

    fn filters_of(&mut self, name: &str) -> Option<BTreeSet<String>> {
        let position = find_name(name, self.measures.iter().map(|(name, _)| name.as_str()))?;
        if !self.known.contains_key(&position) {
            let filters = self.filters_in(&self.measures[position].1.expr);
            self.known.insert(position, filters);
        }
        self.known[&position].clone()
    }

    fn filters_in(&mut self, expression: &str) -> Option<BTreeSet<String>> {
        let syntax = Written::parse(expression).ok()?.syntax;
        let mut filters = BTreeSet::new();
        for metric in syntax.metrics() {
            filters.insert(metric.filter_text.clone()?);
        }
        for name in syntax.names() {
            filters.extend(self.filters_of(name)?);
        }
        Some(filters)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_row_is_behind_a_measure_if_any_of_its_metrics_counts_it() {
        let cases = [
            ("late", "sum(a) FILTER (WHERE \"Due on\" < current_date)", Some("\"Due on\" < current_date")),
            ("both", "late + count(*) FILTER (WHERE s = 'it''s')", Some("\"Due on\" < current_date OR s = 'it''s'")),
            ("share", "late / sum(a)", None),
            ("each", "late / count", None),
            ("one", "1", None),
        ];
        let measures =
            cases.map(|(name, expr, _)| (name.to_owned(), Measure { expr: expr.to_owned(), ..Measure::default() }));
        for (name, _, expected) in cases {
            assert_eq!(MeasureConditions::new(&measures).of(name).as_deref(), expected, "{name}");
        }
    }
}
