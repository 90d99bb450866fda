//! A dataset as the subject of a filter.

use super::computed::Row;
use super::context::Names;
use super::hops::{Hop, Way};
use super::meaning::Sources;
use crate::model::calendar::Calendar;
use crate::model::expression::Written;
use crate::model::filter::{Condition, Subject};
use crate::model::scan::{Field, Predicate};
use crate::model::{Result, suggest};

impl Subject for Names<'_> {
    fn field(&self, name: &str) -> Result<Field> {
        self.context.budget.check()?;
        let meaning = self.meaning(name)?;
        self.count_clock_reading(meaning.reads);
        Ok(meaning.field)
    }

    fn holds(&self, expression: &Written) -> Result<Predicate> {
        let (predicate, reads) = self.row_condition(&expression.syntax, Row::Own, &format!("`{}`", expression.text))?;
        self.count_clock_reading(reads);
        Ok(predicate)
    }

    /// `orders.customers` is one `$has` within another.
    fn has(&self, relation: &str, condition: &Condition) -> Result<Predicate> {
        if self.way(relation).is_none()
            && let Some((first, rest)) = relation.split_once('.')
        {
            let hop = self.hop(first)?;
            return hop.has(Subject::has(&hop.far, rest, condition)?);
        }
        let hop = self.hop(relation)?;
        hop.has(condition.resolve(&hop.far)?)
    }

    fn calendar(&self) -> Calendar<'_> {
        Names::calendar(self)
    }
}

impl<'a> Names<'a> {
    /// A metric learns whether its filter reads the clock from the number of readings. A name that was resolved
    /// earlier adds none by itself, so the clock is read again for it.
    fn count_clock_reading(&self, reads: Sources) {
        if reads.clock {
            self.context.clock.today(&self.context.zone);
        }
    }

    fn hop(&self, name: &str) -> Result<Hop<'a>> {
        let dataset = self.dataset();
        let Some(way) = self.way(name) else {
            let config = self.context.config();
            let leads_here = config.datasets.iter().any(|(key, other)| key.as_str() == name && other.leads_to(dataset));
            if leads_here && config.reverses(dataset).iter().all(|reverse| reverse.name != name) {
                bail!(UnknownAttribute, "`{name}` would name several relations of {dataset}; give each a `reverse`");
            }
            let ways = self.ways();
            bail!(UnknownAttribute, "{dataset} has no relation `{name}`{}", suggest(name, ways.iter().map(Way::name)));
        };
        self.follow(way)?.ok_or_else(|| fault!(DatasetEmpty, "the dimension of `{name}` has not been loaded yet"))
    }

    /// Fails if the relation cannot be followed.
    pub(in crate::live) fn check_relation(&self, name: &str) -> Result<()> {
        self.hop(name)?.relation().map(drop)
    }
}
