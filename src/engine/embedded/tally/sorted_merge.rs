//! Merges sorted dictionaries, a range of texts at a time.
//!
//! One hash table of all the texts would miss the processor's cache at each. The texts of one range are neighbours in
//! every dictionary, and few enough for their table to stay in it.

use std::ops::Range;

use crate::engine::embedded::encoding::sorted_dictionary;
use crate::engine::embedded::scanning::Scanning;
use crate::model::{Dictionary, Interner, Reservation, Result};

/// Texts that are sampled for each range, to find ranges of about one size.
const SAMPLES_PER_RANGE: usize = 8;
/// A range takes a search in every dictionary, so it has at least this many texts of each.
const LEAST_TEXTS_PER_SEARCH: usize = 256;
/// A dictionary's text is addressed in 32 bits.
const MOST_TEXT_BYTES: usize = u32::MAX as usize;

pub(super) struct Merged {
    /// Sorted, with each text once.
    pub texts: Dictionary,
    /// For each input, the merged entry of each of its own.
    pub entries: Vec<Vec<u32>>,
    pub texts_memory: Reservation,
    pub entries_memory: Reservation,
}

/// The merge of one range.
struct Piece {
    texts: Dictionary,
    /// For each input, its entries in the range as entries of `texts`.
    entries: Vec<Vec<u32>>,
    _memory: Reservation,
}

pub(super) fn merge(scanning: &Scanning, inputs: &[&Dictionary]) -> Result<Merged> {
    let budget = scanning.budget;
    let starts = starts_of_ranges(scanning, inputs);
    let pieces = scanning.tuning.workers.map(starts.len(), |range| {
        budget.check()?;
        let entries_of = |input: &Dictionary| {
            let end = starts.get(range + 1).map_or(input.len(), |end| input.entries_before(end));
            input.entries_before(starts[range])..end
        };
        let ranges: Vec<Range<usize>> = inputs.iter().map(|input| entries_of(input)).collect();
        merge_range(scanning, inputs, &ranges)
    })?;

    let text_bytes: usize = pieces.iter().map(|piece| piece.texts.text.len()).sum();
    let text_count: usize = pieces.iter().map(|piece| piece.texts.len()).sum();
    if text_bytes > MOST_TEXT_BYTES {
        bail!(LimitExceeded, "its distinct texts pass the limit of 4 GB; filter them");
    }
    let mut merged = Merged {
        texts_memory: budget.reserve(text_bytes + text_count * size_of::<u32>())?,
        entries_memory: budget.reserve(inputs.iter().map(|input| (input.len() + 1) * size_of::<u32>()).sum())?,
        texts: Dictionary { text: String::with_capacity(text_bytes), ends: Vec::with_capacity(text_count) },
        entries: inputs.iter().map(|input| Vec::with_capacity(input.len() + 1)).collect(),
    };
    for piece in pieces {
        budget.check()?;
        let first = merged.texts.len() as u32;
        for (all, in_piece) in merged.entries.iter_mut().zip(&piece.entries) {
            all.extend(in_piece.iter().map(|entry| first + entry));
        }
        merged.texts.append(&piece.texts);
    }
    Ok(merged)
}

/// The first text of each range, in order. The first range starts at the empty text.
fn starts_of_ranges<'a>(scanning: &Scanning, inputs: &[&'a Dictionary]) -> Vec<&'a str> {
    let wanted = scanning.tuning.texts_per_range;
    let per_range = wanted.max(inputs.len() * LEAST_TEXTS_PER_SEARCH.min(wanted / 64));
    let stride = per_range.div_ceil(SAMPLES_PER_RANGE);
    let mut samples = Vec::new();
    let mut next = stride;
    for input in inputs {
        while next < input.len() {
            samples.push(input.get(next));
            next += stride;
        }
        next -= input.len();
    }
    samples.sort_unstable();
    let mut starts = vec![""];
    starts.extend(samples.into_iter().skip(SAMPLES_PER_RANGE).step_by(SAMPLES_PER_RANGE));
    starts.dedup();
    starts
}

fn merge_range(scanning: &Scanning, inputs: &[&Dictionary], ranges: &[Range<usize>]) -> Result<Piece> {
    /// In the interner's table, and while the texts are sorted.
    const BYTES_PER_TEXT: usize = 56;
    let count: usize = ranges.iter().map(Range::len).sum();
    let bytes: usize = inputs.iter().zip(ranges).map(|(input, range)| input.bytes_of(range.clone())).sum();
    let _merging = scanning.budget.reserve(count * BYTES_PER_TEXT + 2 * bytes)?;

    let mut interner = Interner::default();
    let mut entries: Vec<Vec<u32>> = Vec::with_capacity(inputs.len());
    for (input, range) in inputs.iter().zip(ranges) {
        entries.push(range.clone().map(|entry| interner.intern(input.get(entry))).collect());
    }
    let (mut texts, code_of_entry) = sorted_dictionary(&interner.dictionary, 0..interner.dictionary.len() as i64);
    for entry in entries.iter_mut().flatten() {
        *entry = code_of_entry[*entry as usize] - 1;
    }
    texts.text.shrink_to_fit();
    let kept_bytes = texts.text.len() + (texts.len() + count) * size_of::<u32>() + size_of_val(&entries[..]);
    Ok(Piece { _memory: scanning.budget.reserve(kept_bytes)?, texts, entries })
}
