//! Works out what must be gathered for a tally's metrics, and how.

use std::sync::Arc;

use super::profile::Profile;
use crate::engine::embedded::scanning::Scanning;
use crate::engine::embedded::selection::Selection;
use crate::model::query::Function;
use crate::model::scan::{Field, Metric, Predicate, Tally};
use crate::model::{AttributeType, Result};

/// Its count, its window and its figure.
const MEDIAN_BYTES_PER_GROUP: u64 = 64;

/// What is gathered of the values.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Gathered {
    Count,
    /// Of narrow ordinals, from which the numbers' sum follows.
    SumOfOrdinals,
    SumOfNumbers,
    /// Of numbers of 128 bits: their high halves and their low halves, apart, so that neither sum overflows.
    SumOfWide,
    SumOfFloats,
    Least,
    Greatest,
    Median,
}

impl Gathered {
    /// What it takes of a group's totals, beside the count.
    pub(super) fn words(self) -> usize {
        match self {
            Self::Count | Self::Median => 0,
            Self::SumOfOrdinals | Self::Least | Self::Greatest => 1,
            Self::SumOfNumbers | Self::SumOfFloats => 2,
            Self::SumOfWide => 4,
        }
    }
}

/// What one or more metrics are computed from.
pub(super) struct Measure<'a> {
    pub gathered: Gathered,
    /// `None` counts rows.
    pub field: Option<&'a Field>,
    /// Of the field, unless its values are only counted.
    pub profile: Option<Arc<Profile<'a>>>,
    pub filter: Option<&'a Predicate>,
    /// Whether a value counts once for each combination of `per`, however many rows have it.
    pub counts_once: bool,
    /// Without the field itself.
    pub per: Vec<Arc<Profile<'a>>>,
}

impl Measure<'_> {
    /// Whether it is gathered in the pass that counts the groups' rows. The others need passes of their own.
    pub(super) fn is_plain(&self) -> bool {
        !self.counts_once && self.gathered != Gathered::Median
    }

    /// Whether a group has exactly as many values as rows.
    pub(super) fn has_a_value_in_each_row(&self) -> bool {
        let is_single = self.profile.as_ref().is_some_and(|profile| !profile.has_nulls && !profile.has_lists);
        is_single && self.filter.is_none() && !self.counts_once
    }

    /// Filters are never compared.
    fn serves(&self, other: &Self) -> bool {
        let is_same_per = self.per.len() == other.per.len()
            && self.per.iter().zip(&other.per).all(|(ours, theirs)| Arc::ptr_eq(ours, theirs));
        self.gathered == other.gathered
            && self.field.map(|field| &field.id) == other.field.map(|field| &field.id)
            && self.filter.is_none()
            && other.filter.is_none()
            && self.counts_once == other.counts_once
            && is_same_per
    }

    /// For one group.
    pub(super) fn bytes(&self) -> u64 {
        if self.gathered == Gathered::Median {
            return MEDIAN_BYTES_PER_GROUP;
        }
        let counts = usize::from(!self.has_a_value_in_each_row()) + usize::from(!self.is_plain());
        ((counts + self.gathered.words()) * size_of::<u64>()) as u64
    }
}

pub(super) struct Plan<'a> {
    pub tally: &'a Tally,
    pub keys: Vec<Arc<Profile<'a>>>,
    pub measures: Vec<Measure<'a>>,
    /// For each metric, its measure. `None` is the group's count of rows.
    pub measure_of_metric: Vec<Option<usize>>,
}

impl<'a> Plan<'a> {
    pub(super) fn new(scanning: &Scanning, selection: &Selection, tally: &'a Tally) -> Result<Self> {
        let mut profiles = Profiles { scanning, selection, known: Vec::new() };
        let keys = tally.by.iter().map(|field| profiles.of(field)).collect::<Result<_>>()?;
        let mut plan = Self { tally, keys, measures: Vec::new(), measure_of_metric: Vec::new() };
        for metric in &tally.metrics {
            if metric.field.is_none() && metric.filter.is_none() && metric.per.is_empty() {
                plan.measure_of_metric.push(None);
                continue;
            }
            let wanted = measure_for(metric, &mut profiles)?;
            let known = plan.measures.iter().position(|known| known.serves(&wanted));
            plan.measure_of_metric.push(Some(known.unwrap_or(plan.measures.len())));
            if known.is_none() {
                plan.measures.push(wanted);
            }
        }
        Ok(plan)
    }
}

/// Makes each field's profile once.
struct Profiles<'a, 's> {
    scanning: &'s Scanning<'s>,
    selection: &'s Selection,
    known: Vec<Arc<Profile<'a>>>,
}

impl<'a> Profiles<'a, '_> {
    fn of(&mut self, field: &'a Field) -> Result<Arc<Profile<'a>>> {
        if let Some(known) = self.known.iter().find(|known| known.ordinals.field.id == field.id) {
            return Ok(known.clone());
        }
        let profile = Arc::new(Profile::new(self.scanning, self.selection, field)?);
        self.known.push(profile.clone());
        Ok(profile)
    }
}

fn measure_for<'a>(metric: &'a Metric, profiles: &mut Profiles<'a, '_>) -> Result<Measure<'a>> {
    let field = metric.field.as_ref();
    let counts_once = metric.function == Function::Distinct || !metric.per.is_empty();
    let mut per = Vec::new();
    if metric.function != Function::Distinct {
        for other in &metric.per {
            if field.is_none_or(|field| field.id != other.id) {
                per.push(profiles.of(other)?);
            }
        }
    }
    let mut profile = None;
    if let Some(field) = field
        && (counts_once || metric.function != Function::Count)
    {
        profile = Some(profiles.of(field)?);
    }
    let gathered = match (metric.function, &profile) {
        (Function::Count | Function::Distinct, _) | (_, None) => Gathered::Count,
        (Function::Sum | Function::Avg, Some(profile)) => kind_of_sum(profile, profiles.selection),
        (Function::Min, _) => Gathered::Least,
        (Function::Max, _) => Gathered::Greatest,
        (Function::Median, _) => Gathered::Median,
    };
    Ok(Measure { gathered, field, profile, filter: metric.filter.as_ref(), counts_once, per })
}

fn kind_of_sum(profile: &Profile, selection: &Selection) -> Gathered {
    let fits_64_bits = profile.ordinals.is_narrow() && !profile.has_lists && selection.rows <= u32::MAX.into();
    if profile.ordinals.field.kind == AttributeType::Float {
        Gathered::SumOfFloats
    } else if profile.ordinals.field.wide {
        Gathered::SumOfWide
    } else if fits_64_bits {
        Gathered::SumOfOrdinals
    } else {
        Gathered::SumOfNumbers
    }
}

/// Fails if a value that the tally reads is an error.
pub(super) fn check_failures(scanning: &Scanning, selection: &Selection, tally: &Tally) -> Result<()> {
    let mut read: Vec<(&Field, Option<&Predicate>)> = tally.by.iter().map(|key| (key, None)).collect();
    for metric in &tally.metrics {
        read.extend(metric.field.iter().chain(&metric.per).map(|field| (field, metric.filter.as_ref())));
    }
    read.retain(|(field, _)| field.can_fail);
    if read.is_empty() {
        return Ok(());
    }
    scanning.tuning.workers.map(selection.segments.len(), |task| {
        let selected = &selection.segments[task];
        let view = scanning.view(selected.segment);
        for (field, filter) in &read {
            let column = view.column(field)?;
            if !column.failures.is_empty() {
                let mut rows = selected.rows.mask.clone();
                view.narrow(&mut rows, filter.unwrap_or(&Predicate::ALWAYS))?;
                column.failures.check(field, &rows)?;
            }
        }
        Ok(())
    })?;
    Ok(())
}
