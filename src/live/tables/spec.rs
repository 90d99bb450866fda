//! What a table of an answer is made from, and the tallies that it asks an engine for.

use super::text_order::TextOrder;
use crate::live::answer::Column;
use crate::model::expression::Expression;
use crate::model::query::Function;
use crate::model::scan::{Field, Metric, Place, Predicate, Tally};
use crate::model::{AttributeType, Having, Value, limits};

#[derive(Default)]
pub(in crate::live) struct TableSpec {
    pub place: Place,
    pub keys: Vec<Key>,
    pub figures: Vec<Figure>,
    pub parts: Vec<Part>,
    pub earlier: Vec<Earlier>,
    /// Replaces the scan's predicate.
    pub predicate: Option<Predicate>,
    /// Leaves out the group whose first key is null.
    pub skip_null: bool,
    pub listing: Listing,
    pub others: bool,
}

pub(in crate::live) struct Key {
    pub field: Field,
    pub column: Column,
    /// For named ranges, of which the field has only the position.
    pub range_names: Option<Vec<String>>,
    /// `None` is the engine's own.
    pub order: Option<TextOrder>,
}

pub(in crate::live) struct Figure {
    pub column: Column,
    /// Its inputs are the parts.
    pub formula: Expression,
}

pub(in crate::live) struct Part {
    pub metric: Metric,
    pub kind: AttributeType,
    pub over: Over,
}

/// The rows that a part counts.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(in crate::live) enum Over {
    Group,
    /// The whole selection.
    Whole,
    /// The group and those before it in its series.
    Running,
    /// A position in [`TableSpec::earlier`].
    Earlier(usize),
}

/// The rows of an earlier period, with keys that are those of the groups which they are compared with.
pub(in crate::live) struct Earlier {
    pub predicate: Predicate,
    pub by: Vec<Field>,
}

/// Its positions are among the keys and the figures.
#[derive(Default)]
pub(in crate::live) struct Listing {
    pub having: Option<Having>,
    /// With whether they descend.
    pub order: Vec<(usize, bool)>,
    pub offset: usize,
    pub limit: usize,
}

impl Part {
    pub(super) fn of_no_rows(&self) -> Value {
        if self.metric.function.is_count() { Value::integer(0) } else { Value::Null }
    }

    /// Whether its value for several groups follows from its value for each, if they share no row.
    pub(super) fn is_joinable(&self) -> bool {
        let Metric { function, per, .. } = &self.metric;
        per.is_empty() && matches!(function, Function::Count | Function::Sum | Function::Min | Function::Max)
    }
}

impl TableSpec {
    /// First that of the groups, then that of the whole if there is one, then one for each earlier period.
    pub(in crate::live) fn tallies(&self) -> Vec<Tally> {
        let mut of_groups = Tally {
            predicate: self.predicate.clone(),
            skip_null: self.skip_null,
            ..self.tally(self.by(), &self.tallied_by_group())
        };
        if let Some(Listing { having, order, offset, limit }) = self.listing_for_engine() {
            of_groups = Tally { having, order, offset, limit, ..of_groups };
        }
        let mut tallies = vec![of_groups];
        if self.has_parts(Over::Whole) {
            tallies.push(self.tally(Vec::new(), &self.parts_over(Over::Whole)));
        }
        for (position, Earlier { predicate, by }) in self.earlier.iter().enumerate() {
            let parts = self.parts_over(Over::Earlier(position));
            tallies.push(Tally { predicate: Some(predicate.clone()), ..self.tally(by.clone(), &parts) });
        }
        tallies
    }

    /// It lists every group, in the order of the keys.
    pub(super) fn tally(&self, by: Vec<Field>, parts: &[usize]) -> Tally {
        let metrics = parts.iter().map(|part| self.parts[*part].metric.clone()).collect();
        Tally { place: self.place.clone(), by, metrics, limit: limits::GROUPS, ..Tally::default() }
    }

    pub(super) fn by(&self) -> Vec<Field> {
        self.keys.iter().map(|key| key.field.clone()).collect()
    }

    pub(super) fn has_parts(&self, over: Over) -> bool {
        self.parts.iter().any(|part| part.over == over)
    }

    pub(super) fn parts_over(&self, over: Over) -> Vec<usize> {
        self.parts_where(|part| part.over == over)
    }

    pub(super) fn parts_where(&self, is_wanted: impl Fn(&Part) -> bool) -> Vec<usize> {
        (0..self.parts.len()).filter(|part| is_wanted(&self.parts[*part])).collect()
    }

    /// A running total that can be added up starts as its group's own.
    pub(super) fn tallied_by_group(&self) -> Vec<usize> {
        self.parts_where(|part| part.over == Over::Group || (part.over == Over::Running && self.adds_up(part)))
    }

    /// A row with several values of the last key is in several steps, and must count once.
    pub(super) fn adds_up(&self, running: &Part) -> bool {
        running.is_joinable() && self.keys.last().is_some_and(|step| !step.field.multi)
    }

    /// The listing with its positions among the keys and the tallied parts, if the engine can do it.
    pub(super) fn listing_for_engine(&self) -> Option<Listing> {
        let has_own_order = self.keys.iter().any(|key| key.order.is_some());
        if self.others || has_own_order || !self.earlier.is_empty() || self.has_parts(Over::Running) {
            return None;
        }
        let tallied = self.tallied_by_group();
        let moved = |column: usize| {
            let Some(figure) = column.checked_sub(self.keys.len()) else { return Some(column) };
            let part = self.figures[figure].formula.as_input()?;
            Some(self.keys.len() + tallied.iter().position(|tallied| *tallied == part)?)
        };
        let Listing { having, order, offset, limit } = &self.listing;
        let having = match having {
            Some(having) => Some(having.at_positions(&moved)?),
            None => None,
        };
        let order = order.iter().map(|(column, descends)| Some((moved(*column)?, *descends))).collect::<Option<_>>()?;
        Some(Listing { having, order, offset: *offset, limit: *limit })
    }

    pub(in crate::live) fn columns(&self) -> Vec<Column> {
        let of_keys = self.keys.iter().map(|key| key.column.clone());
        of_keys.chain(self.figures.iter().map(|figure| figure.column.clone())).collect()
    }
}
