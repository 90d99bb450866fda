//! One sorted dictionary for a text field in all segments, so that its texts can be handled as numbers.

use std::sync::Arc;

use parking_lot::Mutex;

use crate::engine::cache::Cached;
use crate::engine::embedded::encoded::{EncodedColumn, sorted_dictionary};
use crate::engine::embedded::scanning::Scanning;
use crate::engine::embedded::selection::Selection;
use crate::engine::mask::Selected;
use crate::model::scan::Field;
use crate::model::{Charged, Dictionary, Interner, Meter, Reservation, Result};

/// While they are merged, a text is held this often, and takes this much besides.
const COPIES_OF_TEXT: usize = 3;
const BYTES_PER_TEXT: usize = 64;
/// A dictionary's text is addressed in 32 bits, and this leaves room for one more segment's.
const MOST_TEXT_BYTES: usize = 3 << 30;

pub(super) struct MergedTexts {
    pub texts: Dictionary,
    /// By position in the generation.
    pub segments: Vec<SegmentTexts>,
}

#[derive(Clone, Default)]
pub(super) struct SegmentTexts {
    /// For each code, the entry of its text in the merged dictionary. It means nothing for null, or for a text that
    /// was not merged.
    pub entries: Vec<u32>,
    /// The first and the last of the entries.
    pub range: Option<(u32, u32)>,
    pub has_nulls: bool,
    pub has_lists: bool,
}

impl MergedTexts {
    /// Those of the whole generation, which are cached, unless the selected rows have only a small part of them.
    pub(super) fn of(scanning: &Scanning, selection: &Selection, field: &Field) -> Result<Cached<Self>> {
        let cache = &scanning.segments.cache;
        if let Some(merged) = cache.peek(&field.id) {
            return Ok(merged);
        }
        if is_whole_worthwhile(scanning, selection, field)? {
            let segments: Vec<_> = (0..scanning.segments.segments.len()).map(|segment| (segment, None)).collect();
            return cache.get(&field.id, || {
                let (merged, _) = Self::merge(scanning, field, &segments)?;
                let bytes = merged.bytes();
                Ok((merged, bytes))
            });
        }
        let segments: Vec<_> = selection.segments.iter().map(|part| (part.segment, Some(&part.rows))).collect();
        let (merged, memory) = Self::merge(scanning, field, &segments)?;
        Ok(Arc::new(Charged::new(merged, memory)))
    }

    fn bytes(&self) -> usize {
        let entries: usize = self.segments.iter().map(|segment| size_of_val(&segment.entries[..])).sum();
        self.texts.text.len() + size_of_val(&self.texts.ends[..]) + size_of_val(&self.segments[..]) + entries
    }

    /// Takes the texts of the given rows of each segment, or with `None` all its texts.
    fn merge(
        scanning: &Scanning,
        field: &Field,
        segments: &[(usize, Option<&Selected>)],
    ) -> Result<(Self, Reservation)> {
        let merging = Mutex::new(Merging { interner: Interner::default(), meter: Meter::new(scanning.budget) });
        let unsorted = scanning.tuning.workers.map(segments.len(), |task| {
            let (segment, rows) = segments[task];
            let column = scanning.view(segment).column(field)?;
            let codes = used_codes(&column, rows);
            let entries = merging.lock().add(&column, &codes)?;
            let range = codes.first().zip(codes.last()).map(|(first, last)| (*first, *last));
            Ok(SegmentTexts { entries, range, has_nulls: column.has_nulls, has_lists: column.offsets.is_some() })
        })?;

        let Merging { interner, meter } = merging.into_inner();
        let (texts, code_of_entry) = sorted_dictionary(&interner.dictionary, 0..interner.dictionary.len() as i64);
        let mut merged = Self { texts, segments: vec![SegmentTexts::default(); scanning.segments.segments.len()] };
        for (&(segment, _), mut of_segment) in segments.iter().zip(unsorted) {
            scanning.budget.check()?;
            // So far the range is one of codes, and the entries are the interner's.
            if let Some((first, last)) = of_segment.range {
                for entry in &mut of_segment.entries {
                    *entry = code_of_entry[*entry as usize] - 1;
                }
                of_segment.range = Some((of_segment.entries[first as usize], of_segment.entries[last as usize]));
            }
            merged.segments[segment] = of_segment;
        }
        Ok((merged, meter.into_reservation()))
    }
}

struct Merging<'a> {
    interner: Interner,
    meter: Meter<'a>,
}

impl Merging<'_> {
    /// Gives the interner's entry for each of the column's codes.
    fn add(&mut self, column: &EncodedColumn, codes: &[u32]) -> Result<Vec<u32>> {
        if self.interner.dictionary.text.len() > MOST_TEXT_BYTES {
            bail!(LimitExceeded, "its distinct texts pass the limit of {} GB; filter them", MOST_TEXT_BYTES >> 30);
        }
        let texts_before = self.interner.dictionary.len();
        let bytes_before = self.interner.dictionary.text.len();
        let mut entries = vec![0; column.highest as usize + 1];
        for &code in codes {
            entries[code as usize] = self.interner.intern(column.cell(code).text().unwrap_or_default());
        }
        let new_texts = self.interner.dictionary.len() - texts_before;
        let new_bytes = self.interner.dictionary.text.len() - bytes_before;
        self.meter.add(size_of_val(&entries[..]) + new_texts * BYTES_PER_TEXT + new_bytes * COPIES_OF_TEXT)?;
        Ok(entries)
    }
}

/// In ascending order, without null.
fn used_codes(column: &EncodedColumn, rows: Option<&Selected>) -> Vec<u32> {
    let Some(rows) = rows else { return (1..=column.highest).collect() };
    let mut is_used = vec![false; column.highest as usize + 1];
    for &row in rows.rows().iter() {
        for code in column.codes_of(row.into()) {
            is_used[code as usize] = true;
        }
    }
    (1..=column.highest).filter(|code| is_used[*code as usize]).collect()
}

/// Judges by the first selected segment.
fn is_whole_worthwhile(scanning: &Scanning, selection: &Selection, field: &Field) -> Result<bool> {
    let Some(first) = selection.segments.first() else { return Ok(false) };
    let segments = &scanning.segments.segments;
    let all_rows: u64 = segments.iter().map(|masked| masked.segment.footer.rows as u64).sum();
    if selection.rows >= all_rows / 2 {
        return Ok(true);
    }
    let column = scanning.view(first.segment).column(field)?;
    let texts = column.highest as usize * segments.len();
    let most_bytes = texts * BYTES_PER_TEXT + column.heap_bytes() * segments.len() * COPIES_OF_TEXT;
    let is_cheap = texts <= scanning.tuning.few_texts || texts as u64 <= 8 * selection.rows;
    Ok(is_cheap && most_bytes as u64 <= scanning.fair_memory())
}
