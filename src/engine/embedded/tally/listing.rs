//! Keeps the groups that an answer lists: those that pass `having` and sort first. Only they become values.

use std::cmp::Ordering;

use super::groups::Groups;
use super::plan::Plan;
use super::rank::Rank;
use crate::engine::sorting::{keep_first, keep_first_unsorted};
use crate::model::scan::{Table, Tally};
use crate::model::{Budget, Meter, Reservation, Result, Value};

/// Candidates that are gathered before the worst are dropped, at the least.
const LEAST_CANDIDATES: usize = 16;

/// The first groups of the slices so far.
#[derive(Default)]
pub(super) struct Listing {
    /// The groups that pass, listed or not.
    total: usize,
    /// Each has the ranks of a group's keys, then of its metrics.
    rows: Vec<Box<[Rank]>>,
    memory: Reservation,
}

fn wanted(tally: &Tally) -> usize {
    tally.offset.saturating_add(tally.limit)
}

impl Listing {
    pub(super) fn add(&mut self, groups: &Groups, budget: &Budget) -> Result<()> {
        let tally = groups.plan.tally;
        let first = FirstGroups::find(groups, budget)?;
        self.total += first.passing;

        let width = tally.by.len() + tally.metrics.len();
        let row_bytes = (width + 2) * size_of::<Rank>();
        budget.grow(&mut self.memory, (self.rows.len() + first.groups.len()) * row_bytes)?;
        for (step, &group) in first.groups.iter().enumerate() {
            budget.check_at_step(step)?;
            self.rows.push((0..width).map(|position| groups.rank(group, position)).collect());
        }
        if self.rows.len() / 2 > wanted(tally) {
            keep_first_unsorted(&mut self.rows, wanted(tally), budget, |a, b| order_of_rows(tally, a, b))?;
        }
        Ok(())
    }

    pub(super) fn merge(&mut self, other: Self) {
        self.total += other.total;
        self.rows.extend(other.rows);
        self.memory.absorb(other.memory);
    }

    /// The budget keeps the table's memory.
    pub(super) fn into_table(mut self, plan: &Plan, budget: &Budget) -> Result<Table> {
        let tally = plan.tally;
        keep_first(&mut self.rows, wanted(tally), budget, |a, b| order_of_rows(tally, a, b))?;
        let mut meter = Meter::new(budget);
        let mut rows = Vec::new();
        for ranks in self.rows.iter().skip(tally.offset) {
            let row: Vec<Value> = ranks.iter().enumerate().map(|(position, rank)| rank.value(plan, position)).collect();
            meter.add(Value::bytes_of_row(&row))?;
            rows.push(row);
        }
        meter.keep();
        Ok(Table { total: self.total, rows })
    }
}

fn order_of_rows(tally: &Tally, a: &[Rank], b: &[Rank]) -> Ordering {
    for &(position, descending) in &tally.order {
        let order = a[position].order(b[position], descending);
        if order.is_ne() {
            return order;
        }
    }
    a[..tally.by.len()].cmp(&b[..tally.by.len()])
}

/// The groups of one slice that could be listed, in no order.
struct FirstGroups {
    groups: Vec<u32>,
    passing: usize,
    _memory: Reservation,
}

impl FirstGroups {
    fn find(groups: &Groups, budget: &Budget) -> Result<Self> {
        let plan = groups.plan;
        let tally = plan.tally;
        let wanted = wanted(tally);
        let most_candidates = wanted.saturating_mul(2).max(LEAST_CANDIDATES);
        let memory = budget.reserve(2 * most_candidates.min(groups.span() as usize) * size_of::<u32>())?;
        let may_skip_null = tally.skip_null && plan.keys[0].has_nulls;
        let order = |a: &u32, b: &u32| order_of_groups(groups, *a, *b);

        let mut candidates = Vec::new();
        let mut passing = 0;
        // Once enough groups are known to sort before one, those after it need no further thought.
        let mut cutoff: Option<Cutoff> = None;
        for group in 0..groups.span() {
            budget.check_at_step(group as usize)?;
            if !groups.exists(group) || (may_skip_null && groups.rank(group, 0) == Rank::NULL) {
                continue;
            }
            if let Some(having) = &tally.having
                && !having.holds(&|position| groups.rank(group, position).value(plan, position), budget)?
            {
                continue;
            }
            passing += 1;
            if wanted == 0 || cutoff.as_ref().is_some_and(|cutoff| cutoff.excludes(groups, group)) {
                continue;
            }
            candidates.push(group);
            if candidates.len() >= most_candidates {
                keep_first_unsorted(&mut candidates, wanted, budget, order)?;
                cutoff = Some(Cutoff::at(groups, candidates[wanted - 1]));
            }
        }
        keep_first_unsorted(&mut candidates, wanted, budget, order)?;
        Ok(Self { groups: candidates, passing, _memory: memory })
    }
}

struct Cutoff {
    group: u32,
    /// Its rank in the first key of the sort, which decides for most groups.
    first_rank: Rank,
}

impl Cutoff {
    fn at(groups: &Groups, group: u32) -> Self {
        let first_key = groups.plan.tally.order.first();
        Self { group, first_rank: first_key.map_or(Rank::NULL, |(position, _)| groups.rank(group, *position)) }
    }

    #[inline]
    fn excludes(&self, groups: &Groups, group: u32) -> bool {
        if let Some(&(position, descending)) = groups.plan.tally.order.first() {
            let order = groups.rank(group, position).order(self.first_rank, descending);
            if order.is_ne() {
                return order.is_gt();
            }
        }
        order_of_groups(groups, group, self.group).is_gt()
    }
}

fn order_of_groups(groups: &Groups, a: u32, b: u32) -> Ordering {
    for &(position, descending) in &groups.plan.tally.order {
        let order = groups.rank(a, position).order(groups.rank(b, position), descending);
        if order.is_ne() {
            return order;
        }
    }
    groups.order_by_keys(a, b)
}
