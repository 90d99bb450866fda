//! The finished groups of one slice.

use std::cmp::Ordering;

use super::digits::KeyDigits;
use super::grouping::Grouping;
use super::numbering::NumberedKeys;
use super::plan::{Gathered, Measure, Plan};
use super::rank::Rank;
use super::totals::Totals;
use super::{first_pass, median, values};
use crate::model::query::Function;
use crate::model::{Charged, Result};

/// Where a measure's figures are.
enum Figures<'a> {
    /// At this slot of the first pass's totals.
    Plain(usize),
    OwnPass(Totals<'a>),
    /// By group.
    Medians(Charged<Vec<Rank>>),
}

pub(super) struct Groups<'a> {
    pub plan: &'a Plan<'a>,
    digits: KeyDigits<'a>,
    keys: NumberedKeys,
    totals: Totals<'a>,
    /// By measure.
    figures: Vec<Figures<'a>>,
}

impl<'a> Groups<'a> {
    pub(super) fn compute(plan: &'a Plan<'a>, grouping: Grouping<'a>) -> Result<Self> {
        let plain: Vec<&Measure> = plan.measures.iter().filter(|measure| measure.is_plain()).collect();
        let totals = first_pass::run(&grouping, &plain)?;
        let mut figures = Vec::new();
        let mut next_slot = 0;
        for measure in &plan.measures {
            if measure.is_plain() {
                figures.push(Figures::Plain(next_slot));
                next_slot += 1;
            } else if measure.gathered == Gathered::Median {
                figures.push(Figures::Medians(median::compute(&grouping, measure)?));
            } else {
                figures.push(Figures::OwnPass(gather_in_own_pass(&grouping, measure)?));
            }
        }
        Ok(Self { plan, digits: grouping.keys, keys: grouping.numbering.finish(), totals, figures })
    }

    /// Every group's number is below this.
    pub(super) fn span(&self) -> u32 {
        if self.plan.keys.is_empty() { 1 } else { self.totals.groups() as u32 }
    }

    /// A number that has no rows is no group. But plain metrics have one, even if no row matched.
    #[inline]
    pub(super) fn exists(&self, group: u32) -> bool {
        self.totals.rows(group as usize) > 0 || self.plan.keys.is_empty()
    }

    #[inline]
    pub(super) fn order_by_keys(&self, a: u32, b: u32) -> Ordering {
        self.keys.order(a, b)
    }

    /// `position` is a place among the keys and metrics.
    #[inline]
    pub(super) fn rank(&self, group: u32, position: usize) -> Rank {
        match position.checked_sub(self.plan.keys.len()) {
            Some(metric) => self.rank_of_metric(group as usize, metric),
            None => match self.digits.number(position, |digit| self.keys.digit(group, digit)) {
                Some(number) => Rank(number.into()),
                None => Rank::NULL,
            },
        }
    }

    #[inline]
    fn rank_of_metric(&self, group: usize, metric: usize) -> Rank {
        let Some(measure) = self.plan.measure_of_metric[metric] else { return Rank(self.totals.rows(group).into()) };
        let is_average = self.plan.tally.metrics[metric].function == Function::Avg;
        match &self.figures[measure] {
            Figures::Plain(slot) => self.totals.rank(*slot, group, is_average),
            Figures::OwnPass(totals) => totals.rank(0, group, is_average),
            Figures::Medians(medians) => medians[group],
        }
    }
}

fn gather_in_own_pass<'a>(grouping: &Grouping, measure: &'a Measure<'a>) -> Result<Totals<'a>> {
    let span = grouping.numbering.span();
    let start = || Totals::new(&[measure]);
    let by_thread = values::fold(grouping, measure, start, |totals, values| {
        if !values.groups.is_empty() {
            totals.make_room(span, grouping.scanning.budget)?.add_values(0, values);
        }
        Ok(())
    })?;
    let mut totals = start();
    for other in by_thread {
        totals.merge(other);
    }
    Ok(totals)
}
