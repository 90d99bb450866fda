//! Finds each group's median by selection, in two passes.
//!
//! The first counts a group's values in buckets, which shows the buckets that hold its middle. The second keeps only
//! the values in those. With many groups there is one bucket for each, and all values are kept.

use std::ops::Range;

use parking_lot::Mutex;

use super::counters::Counters;
use super::grouping::Grouping;
use super::ordinals::Ordinals;
use super::plan::Measure;
use super::rank::Rank;
use super::values::{self, Values};
use crate::engine::figures;
use crate::model::{Charged, Result};

/// The buckets of all groups together.
const MOST_BUCKETS: u64 = 1 << 16;
/// Its group and its distance.
pub(super) const BYTES_PER_KEPT_VALUE: u64 = 12;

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
    /// How many of its values lie before the higher of the two middles, and how many it has.
    below_middle: u64,
    within: u64,
    is_count_even: bool,
}

/// The values in the windows, by partition: a run of neighbouring groups.
///
/// Writing each value to its own group's place would miss the processor's cache every time among many groups.
struct Kept {
    groups: Vec<u32>,
    distances: Vec<u64>,
    /// By partition: where its next value goes.
    next: Vec<usize>,
}

/// By group.
pub(super) fn compute(grouping: &Grouping, measure: &Measure) -> Result<Charged<Vec<Rank>>> {
    let budget = grouping.scanning.budget;
    let ordinals = &measure.profile.as_ref().expect("a median has a field").ordinals;
    let groups = grouping.numbering.span();
    let buckets = Buckets::new(ordinals, groups, grouping.rows);
    let _windows_memory = budget.reserve(groups * size_of::<Window>())?;
    let histogram = count_in_buckets(grouping, measure, ordinals, buckets)?;
    let windows: Vec<Window> =
        histogram.words().chunks(buckets.per_group).map(|counts| window_of(counts, buckets)).collect();
    drop(histogram);

    let memory = budget.reserve(groups * size_of::<Rank>())?;
    let mut medians = Vec::with_capacity(groups);
    let median_of = |window: &Window, middles: [u64; 2]| {
        let [low, high] = middles.map(|distance| ordinals.least.wrapping_add_unsigned(distance));
        if window.within == 0 { Rank::NULL } else { Rank(figures::median_rank(ordinals.field.kind, low, high)) }
    };
    // Where a bucket is one value, the windows' ends are the middles.
    if buckets.shift == 0 {
        medians.extend(windows.iter().map(|window| median_of(window, [window.first, window.last])));
        return Ok(Charged::new(medians, memory));
    }

    let _kept_memory = budget.reserve(values_within(&windows) * BYTES_PER_KEPT_VALUE as usize)?;
    let partition_groups = groups.div_ceil(grouping.scanning.tuning.partitions).next_power_of_two();
    let kept = keep_windows(grouping, measure, buckets, &windows, partition_groups)?;
    for (partition, windows) in windows.chunks(partition_groups).enumerate() {
        budget.check()?;
        let count = values_within(windows);
        let _sorted_memory = budget.reserve(count * size_of::<u64>())?;
        let positions = kept.next[partition] - count..kept.next[partition];
        let mut by_group = sorted_by_group(&kept, positions, windows, partition_groups);
        let mut rest = by_group.as_mut_slice();
        for window in windows {
            let distances = rest.split_off_mut(..window.within as usize).expect("every window was filled");
            medians.push(median_of(window, select_middles(distances, window)));
        }
    }
    Ok(Charged::new(medians, memory))
}

fn values_within(windows: &[Window]) -> usize {
    windows.iter().map(|window| window.within as usize).sum()
}

/// Where each of these counts starts, if they follow one another.
fn starts(counts: impl Iterator<Item = usize>) -> Vec<usize> {
    let mut starts = Vec::new();
    let mut total = 0;
    for count in counts {
        starts.push(total);
        total += count;
    }
    starts
}

fn distances(ordinals: &Ordinals, values: &Values) -> impl Iterator<Item = u64> + use<> {
    let least = ordinals.least;
    let numbers = ordinals.numbers(values.codes.expect("a median has a field"));
    numbers.into_iter().map(move |number| number.wrapping_sub(least) as u64)
}

/// By group, then by bucket.
fn count_in_buckets(grouping: &Grouping, measure: &Measure, ordinals: &Ordinals, buckets: Buckets) -> Result<Counters> {
    let cells = grouping.numbering.span() * buckets.per_group;
    let mut by_thread = values::fold(grouping, measure, Counters::default, |histogram, values| {
        let counts = histogram.up_to(cells, grouping.scanning.budget)?;
        for (group, distance) in values.groups.iter().zip(distances(ordinals, values)) {
            counts[*group as usize * buckets.per_group + distance.unbounded_shr(buckets.shift) as usize] += 1;
        }
        Ok(())
    })?;
    let mut histogram = by_thread.swap_remove(0);
    let counts = histogram.up_to(cells, grouping.scanning.budget)?;
    for other in by_thread {
        for (count, other) in counts.iter_mut().zip(other.words()) {
            *count += other;
        }
    }
    Ok(histogram)
}

fn window_of(counts_in_buckets: &[u64], buckets: Buckets) -> Window {
    let count: u64 = counts_in_buckets.iter().sum();
    let mut window = Window { is_count_even: count.is_multiple_of(2), ..Window::default() };
    if count == 0 {
        return window;
    }
    let mut before = 0;
    for (bucket, &in_bucket) in counts_in_buckets.iter().enumerate() {
        if window.within == 0 && before + in_bucket <= (count - 1) / 2 {
            before += in_bucket;
            continue;
        }
        if window.within == 0 {
            window.first = buckets.first_distance(bucket);
        }
        window.within += in_bucket;
        if before + window.within > count / 2 {
            window.last = buckets.last_distance(bucket);
            break;
        }
    }
    Window { below_middle: count / 2 - before, ..window }
}

/// `partition_groups` is a power of two.
fn keep_windows(
    grouping: &Grouping,
    measure: &Measure,
    buckets: Buckets,
    windows: &[Window],
    partition_groups: usize,
) -> Result<Kept> {
    let ordinals = &measure.profile.as_ref().expect("a median has a field").ordinals;
    let total = values_within(windows);
    let next = starts(windows.chunks(partition_groups).map(values_within));
    let kept = Mutex::new(Kept { groups: vec![0; total], distances: vec![0; total], next });
    let keep = |(): &mut (), values: &Values| {
        let mut inside: Vec<(u32, u64)> = values.groups.iter().copied().zip(distances(ordinals, values)).collect();
        if buckets.per_group > 1 {
            retain_inside(&mut inside, windows);
        }
        let Kept { groups, distances, next } = &mut *kept.lock();
        for (group, distance) in inside {
            let next = &mut next[group as usize >> partition_groups.trailing_zeros()];
            groups[*next] = group;
            distances[*next] = distance;
            *next += 1;
        }
        Ok(())
    };
    values::fold(grouping, measure, || (), keep)?;
    Ok(kept.into_inner())
}

/// Every value is written and only some are passed, which takes no branch.
fn retain_inside(groups_and_distances: &mut Vec<(u32, u64)>, windows: &[Window]) {
    let mut count = 0;
    for position in 0..groups_and_distances.len() {
        let (group, distance) = groups_and_distances[position];
        let window = &windows[group as usize];
        groups_and_distances[count] = (group, distance);
        count += usize::from(distance.wrapping_sub(window.first) <= window.last - window.first);
    }
    groups_and_distances.truncate(count);
}

/// The distances of one partition, which has these windows.
fn sorted_by_group(kept: &Kept, positions: Range<usize>, windows: &[Window], partition_groups: usize) -> Vec<u64> {
    let mut next = starts(windows.iter().map(|window| window.within as usize));
    let mut sorted = vec![0; positions.len()];
    for (group, distance) in kept.groups[positions.clone()].iter().zip(&kept.distances[positions]) {
        let next = &mut next[*group as usize & (partition_groups - 1)];
        sorted[*next] = *distance;
        *next += 1;
    }
    sorted
}

/// The two middles, which are one if the count is odd. They mean nothing for an empty window.
fn select_middles(distances: &mut [u64], window: &Window) -> [u64; 2] {
    if distances.is_empty() {
        return [0, 0];
    }
    let (lower, &mut high, _) = distances.select_nth_unstable(window.below_middle as usize);
    match lower.iter().max() {
        Some(&low) if window.is_count_even => [low, high],
        _ => [high, high],
    }
}
