//! From a table's tallies to its rows.

use super::recount::Source;
use super::rows::{self, Row};
use super::spec::{Listing, Over, TableSpec};
use super::{earlier, others, running};
use crate::live::answer::Table;
use crate::model::expression::{Evaluation, Vector};
use crate::model::{Result, Value, limits, scan};

impl TableSpec {
    /// Takes the tables of [`Self::tallies`] off the front of `tallied`.
    pub(in crate::live) fn table(
        &self,
        tallied: &mut impl Iterator<Item = scan::Table>,
        source: &Source,
    ) -> Result<Table> {
        let mut table = self.compute(tallied, source).map_err(|error| self.place.blame(error))?;
        for (column, key) in self.keys.iter().enumerate() {
            let Some(names) = &key.range_names else { continue };
            for row in &mut table.rows {
                if let Value::Number(position) = &row[column] {
                    row[column] = Value::Text(names[position.units as usize].clone());
                }
            }
        }
        Ok(table)
    }

    fn compute(&self, tallied: &mut impl Iterator<Item = scan::Table>, source: &Source) -> Result<Table> {
        let mut next = || tallied.next().expect("each tally has a table");
        let of_groups = next();
        let total = of_groups.total as u64;
        let is_listed = self.listing_for_engine().is_some();
        if is_listed && self.shows_its_parts() {
            for value in of_groups.rows.iter().flatten().filter(|value| matches!(value, Value::Number(_))) {
                rows::within_range(value.clone())?;
            }
            return Ok(Table::new(self.columns(), total, of_groups.rows));
        }
        let mut rows = self.rows_of(of_groups, &self.tallied_by_group(), is_listed, source)?;
        let whole = if self.has_parts(Over::Whole) { next().rows.remove(0) } else { Vec::new() };
        for over in (0..self.earlier.len()).map(Over::Earlier) {
            let of_earlier = self.rows_of(next(), &self.parts_over(over), false, source)?;
            rows = earlier::merge(self, rows, of_earlier, over, source.budget)?;
        }
        if self.has_parts(Over::Running) {
            rows = running::add(self, rows, source)?;
        }
        self.add_figures(&mut rows, &whole, source)?;
        if is_listed {
            return Ok(Table::new(self.columns(), total, rows.into_iter().map(|row| row.shown).collect()));
        }
        self.list(rows, &whole, source)
    }

    /// Whether a tally's rows are the table's as they are.
    fn shows_its_parts(&self) -> bool {
        let inputs = self.figures.iter().map(|figure| figure.formula.as_input());
        !self.has_parts(Over::Whole) && inputs.eq((0..self.parts.len()).map(Some))
    }

    fn rows_of(&self, tallied: scan::Table, parts: &[usize], is_listed: bool, source: &Source) -> Result<Vec<Row>> {
        if !is_listed && tallied.total > limits::GROUPS {
            bail!(
                LimitExceeded,
                "its figures need all of its {} groups at once, and the limit is {}",
                tallied.total,
                limits::GROUPS
            );
        }
        source.budget.keep(source.budget.reserve(tallied.rows.len() * Row::bytes(self))?);
        let row_of = |(step, row)| {
            source.budget.check_at_step(step)?;
            Row::tallied(self, row, parts)
        };
        tallied.rows.into_iter().enumerate().map(row_of).collect()
    }

    /// `whole` has the parts over the whole selection.
    fn add_figures(&self, rows: &mut [Row], whole: &[Value], source: &Source) -> Result<()> {
        let over_whole = self.parts_over(Over::Whole);
        for block in rows.chunks_mut(Evaluation::ROWS) {
            for row in block.iter_mut() {
                row.set_parts(&over_whole, whole.iter().cloned())?;
            }
            for values in self.figures_of(block, source)? {
                source.budget.keep(source.budget.reserve(values.iter().map(Value::heap_bytes).sum())?);
                for (row, value) in block.iter_mut().zip(values) {
                    row.shown.push(value);
                }
            }
        }
        Ok(())
    }

    /// For each figure, its value in each row.
    fn figures_of(&self, rows: &[Row], source: &Source) -> Result<Vec<Vec<Value>>> {
        let values_of = |part: usize| rows.iter().map(move |row| &row.parts[part]);
        let inputs: Vec<Vector> = self
            .parts
            .iter()
            .enumerate()
            .map(|(position, part)| Vector::of_values(part.kind, values_of(position)))
            .collect();
        let mut figures = Vec::new();
        for figure in &self.figures {
            if let Some(part) = figure.formula.as_input() {
                figures.push(values_of(part).cloned().collect());
                continue;
            }
            let vector = Evaluation::new(&inputs, rows.len(), source.zone, source.budget).of(&figure.formula)?;
            let value_of = |row: usize| {
                vector
                    .value(row, figure.formula.kind)
                    .map_err(|error| error.at(format_args!("metric `{}`", figure.column.name)))
            };
            figures.push((0..rows.len()).map(value_of).collect::<Result<Vec<_>>>()?);
        }
        Ok(figures)
    }

    fn list(&self, rows: Vec<Row>, whole: &[Value], source: &Source) -> Result<Table> {
        let Listing { having, order, offset, limit } = &self.listing;
        let (mut passing, mut failing) = (Vec::new(), Vec::new());
        for (step, row) in rows.into_iter().enumerate() {
            source.budget.check_at_step(step)?;
            match having {
                Some(having) if !having.holds(&|column| row.shown[column].clone(), source.budget)? => failing.push(row),
                _ => passing.push(row),
            }
        }
        let columns = || order.iter().copied().chain(rows::rising(0..self.keys.len()));
        rows::sort(&mut passing, source.budget, |one, other| one.order(other, columns()))?;
        let total = passing.len();
        let cut = passing.split_off(offset.saturating_add(*limit).min(total));
        let mut others = None;
        if self.others {
            let mut row = [others::row(self, &cut, &passing.iter().chain(&failing).collect::<Vec<_>>(), source)?];
            self.add_figures(&mut row, whole, source)?;
            others = Some(row[0].shown.split_off(self.keys.len()));
        }
        let listed = passing.into_iter().skip(*offset).map(|row| row.shown).collect();
        Ok(Table { others, ..Table::new(self.columns(), total as u64, listed) })
    }
}
