//! Finds each group's median by selection, in two passes.
//!
//! The first counts a group's values in buckets, which shows the buckets that hold its middle. The second keeps only
//! the values in those. With many groups there is one bucket for each, and all values are kept.

use parking_lot::Mutex;

use super::accumulator::Accumulator;
use super::by_group::ByGroup;
use super::grouping::Grouping;
use super::ordinals::Ordinals;
use super::plan::Measure;
use super::values::{self, Values};
use crate::engine::figures;
use crate::model::Result;

/// The buckets of all groups together.
const MOST_BUCKETS: u64 = 1 << 16;

/// Divides the distances of numbers from the least into equal ranges.
#[derive(Clone, Copy)]
struct Buckets {
    per_group: usize,
    /// The bits of a distance that its bucket does not tell.
    shift: u32,
}

impl Buckets {
    fn new(ordinals: &Ordinals, groups: usize, rows: u64) -> Self {
        let affordable = MOST_BUCKETS.min(rows / 8) / groups.max(1) as u64;
        let distance_bits = u64::BITS - ordinals.greatest().abs_diff(ordinals.least).leading_zeros();
        let bucket_bits = affordable.max(1).ilog2().min(distance_bits);
        Self { per_group: 1 << bucket_bits, shift: distance_bits - bucket_bits }
    }

    fn first_distance(self, bucket: usize) -> u64 {
        (bucket as u64).unbounded_shl(self.shift)
    }

    fn last_distance(self, bucket: usize) -> u64 {
        self.first_distance(bucket + 1).wrapping_sub(1)
    }
}

/// The distances among which a group's middle lies.
#[derive(Clone, Copy, Default)]
struct Window {
    first: u64,
    last: u64,
    /// How many of the group's values lie before it, and in it.
    before: u64,
    within: u64,
}

/// The windows' distances, group after group.
struct Kept {
    distances: Vec<u64>,
    /// By group: where its next distance goes.
    next: Vec<usize>,
}

pub(super) fn compute(grouping: &Grouping, measure: &Measure) -> Result<Accumulator> {
    let budget = grouping.scanning.budget;
    let ordinals = &measure.profile.as_ref().expect("a median has a field").ordinals;
    let groups = grouping.numbering.span();
    let buckets = Buckets::new(ordinals, groups, grouping.rows);
    let histogram = count_in_buckets(grouping, measure, ordinals, buckets)?;

    let mut accumulator = Accumulator::default();
    let counts = accumulator.counts.up_to(groups, budget)?;
    let _windows_memory = budget.reserve(groups * (size_of::<Window>() + size_of::<usize>()))?;
    let mut windows = vec![Window::default(); groups];
    for (group, of_group) in histogram.all().chunks(buckets.per_group).enumerate() {
        counts[group] = of_group.iter().sum();
        windows[group] = window_of(of_group, counts[group], buckets);
    }
    drop(histogram);

    // Where a bucket is one value, the windows' ends are the middles.
    let is_known = buckets.shift == 0;
    let kept_count = if is_known { 0 } else { windows.iter().map(|window| window.within as usize).sum() };
    let _kept_memory = budget.reserve(kept_count * size_of::<u64>())?;
    let mut kept = if is_known { Vec::new() } else { keep_windows(grouping, measure, ordinals, &windows)? };

    let medians = accumulator.sums_of_numbers.up_to(groups, budget)?;
    let mut rest = kept.as_mut_slice();
    for (group, window) in windows.iter().enumerate() {
        budget.check_at_step(group)?;
        if window.within == 0 {
            continue;
        }
        let mut middles = [window.first, window.last];
        if !is_known {
            let distances = rest.split_off_mut(..window.within as usize).expect("every window was filled");
            middles = select_middles(distances, window.before, counts[group]);
        }
        let [low, high] = middles.map(|distance| ordinals.least.wrapping_add_unsigned(distance));
        medians[group] = figures::median_rank(ordinals.field.kind, low, high);
    }
    Ok(accumulator)
}

fn distances(ordinals: &Ordinals, values: &Values) -> impl Iterator<Item = u64> + use<> {
    let least = ordinals.least;
    let numbers = ordinals.numbers(values.codes.expect("a median has a field"));
    numbers.into_iter().map(move |number| number.wrapping_sub(least) as u64)
}

/// By group, then by bucket.
fn count_in_buckets(
    grouping: &Grouping,
    measure: &Measure,
    ordinals: &Ordinals,
    buckets: Buckets,
) -> Result<ByGroup<u64>> {
    let cells = grouping.numbering.span() * buckets.per_group;
    let by_thread = values::fold(grouping, measure, ByGroup::<u64>::default, |histogram, values| {
        let counts = histogram.up_to(cells, grouping.scanning.budget)?;
        for (group, distance) in values.groups.iter().zip(distances(ordinals, values)) {
            counts[*group as usize * buckets.per_group + distance.unbounded_shr(buckets.shift) as usize] += 1;
        }
        Ok(())
    })?;
    let mut histogram = ByGroup::default();
    for other in by_thread {
        histogram.merge(other);
    }
    Ok(histogram)
}

fn window_of(counts_in_buckets: &[u64], count: u64, buckets: Buckets) -> Window {
    let mut window = Window::default();
    if count == 0 {
        return window;
    }
    for (bucket, &in_bucket) in counts_in_buckets.iter().enumerate() {
        if window.within == 0 && window.before + in_bucket <= (count - 1) / 2 {
            window.before += in_bucket;
            continue;
        }
        if window.within == 0 {
            window.first = buckets.first_distance(bucket);
        }
        window.within += in_bucket;
        if window.before + window.within > count / 2 {
            window.last = buckets.last_distance(bucket);
            break;
        }
    }
    window
}

fn keep_windows(grouping: &Grouping, measure: &Measure, ordinals: &Ordinals, windows: &[Window]) -> Result<Vec<u64>> {
    let mut next = Vec::with_capacity(windows.len());
    let mut total = 0;
    for window in windows {
        next.push(total);
        total += window.within as usize;
    }
    let kept = Mutex::new(Kept { distances: vec![0; total], next });
    values::fold(
        grouping,
        measure,
        || (),
        |(), values| {
            let mut inside = vec![(0, 0); values.groups.len()];
            let mut count = 0;
            for (&group, distance) in values.groups.iter().zip(distances(ordinals, values)) {
                let window = &windows[group as usize];
                inside[count] = (group, distance);
                count += usize::from(distance.wrapping_sub(window.first) <= window.last - window.first);
            }
            let Kept { distances, next } = &mut *kept.lock();
            for &(group, distance) in &inside[..count] {
                distances[next[group as usize]] = distance;
                next[group as usize] += 1;
            }
            Ok(())
        },
    )?;
    Ok(kept.into_inner().distances)
}

/// The two middles of `count` values, which are one if that is odd. `before` of the values lie before `distances`.
fn select_middles(distances: &mut [u64], before: u64, count: u64) -> [u64; 2] {
    let (lower, &mut high, _) = distances.select_nth_unstable((count / 2 - before) as usize);
    match lower.iter().max() {
        Some(&low) if count.is_multiple_of(2) => [low, high],
        _ => [high, high],
    }
}
