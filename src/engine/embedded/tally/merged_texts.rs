//! One sorted dictionary for a text field in all segments, so that its texts can be handled as numbers.

use std::sync::Arc;

use super::sorted_merge;
use crate::engine::cache::Cached;
use crate::engine::embedded::encoded::{Domain, EncodedColumn};
use crate::engine::embedded::scanning::Scanning;
use crate::engine::embedded::selection::Selection;
use crate::engine::mask::Selected;
use crate::model::scan::Field;
use crate::model::{Charged, Dictionary, Reservation, Result};

/// While they are merged, the segments' texts are held up to this often.
const COPIES_OF_TEXT: usize = 4;

pub(in crate::engine::embedded) struct MergedTexts {
    pub texts: Arc<Dictionary>,
    /// By position in the generation.
    pub segments: Vec<SegmentTexts>,
}

#[derive(Clone, Default)]
pub(in crate::engine::embedded) struct SegmentTexts {
    /// For each code, the entry of its text in the merged dictionary. It means nothing for null, or for a text that
    /// was not merged. Empty where the segment has the merged dictionary itself.
    pub entries: Vec<u32>,
    /// The first and the last of the entries.
    pub range: Option<(u32, u32)>,
    /// Whether each code's entry is the one after that of the code before, as where a segment has every value.
    pub is_unbroken: bool,
    pub has_nulls: bool,
    pub has_lists: bool,
}

/// A segment whose texts are to be merged.
#[derive(Clone, Copy)]
struct WantedTexts<'a> {
    segment: usize,
    /// The rows whose texts are taken; `None` takes all its texts.
    rows: Option<&'a Selected>,
}

impl MergedTexts {
    /// Those of the whole generation, which are cached, unless the selected rows have only a small part of them.
    pub(super) fn of(scanning: &Scanning, selection: &Selection, field: &Field) -> Result<Cached<Self>> {
        let cache = &scanning.segments.cache;
        if let Some(merged) = cache.peek(&field.id) {
            return Ok(merged);
        }
        if let Some(lent) = Self::lent(scanning, selection, field)? {
            return Ok(Arc::new(Charged::new(lent, Reservation::default())));
        }
        if is_whole_worthwhile(scanning, selection, field)? {
            return Self::whole(scanning, field);
        }
        let mut segments = Vec::with_capacity(selection.segments.len());
        for selected in &selection.segments {
            segments.push(WantedTexts { segment: selected.segment, rows: Some(&selected.rows) });
        }
        let (merged, memory) = Self::merge(scanning, field, &segments)?;
        Ok(Arc::new(Charged::new(merged, memory)))
    }

    pub(in crate::engine::embedded) fn whole(scanning: &Scanning, field: &Field) -> Result<Cached<Self>> {
        scanning.segments.cache.get(&field.id, || {
            let count = scanning.segments.segments.len();
            if let Some(lent) = Self::lent_to(scanning, field, &(0..count).collect::<Vec<_>>())? {
                let bytes = lent.bytes();
                return Ok((lent, bytes));
            }
            let segments: Vec<_> = (0..count).map(|segment| WantedTexts { segment, rows: None }).collect();
            let (merged, _) = Self::merge(scanning, field, &segments)?;
            let bytes = merged.bytes();
            Ok((merged, bytes))
        })
    }

    fn lent(scanning: &Scanning, selection: &Selection, field: &Field) -> Result<Option<Self>> {
        Self::lent_to(scanning, field, &selection.segments.iter().map(|part| part.segment).collect::<Vec<_>>())
    }

    /// A field of another dataset has that one's merged dictionary in every segment.
    fn lent_to(scanning: &Scanning, field: &Field, segments: &[usize]) -> Result<Option<Self>> {
        let (Some(first), Some(_)) = (segments.first(), &field.derived) else { return Ok(None) };
        let column = scanning.view(*first).column(field)?;
        let (Some(_), Domain::Texts(texts)) = (&column.lender, &column.domain) else { return Ok(None) };
        let has_nulls = |task: usize| Ok(scanning.view(segments[task]).column(field)?.has_nulls);
        let range = column.highest.checked_sub(1).map(|last| (0, last));
        let mut all = vec![SegmentTexts::default(); scanning.segments.segments.len()];
        for (segment, has_nulls) in segments.iter().zip(scanning.tuning.workers.map(segments.len(), has_nulls)?) {
            all[*segment] = SegmentTexts { range, is_unbroken: true, has_nulls, ..SegmentTexts::default() };
        }
        Ok(Some(Self { texts: texts.clone(), segments: all }))
    }

    fn bytes(&self) -> usize {
        let entries: usize = self.segments.iter().map(|segment| size_of_val(&segment.entries[..])).sum();
        self.texts.text.len() + size_of_val(&self.texts.ends[..]) + size_of_val(&self.segments[..]) + entries
    }

    fn merge(scanning: &Scanning, field: &Field, segments: &[WantedTexts]) -> Result<(Self, Reservation)> {
        let mut merged =
            Self { texts: Arc::default(), segments: vec![SegmentTexts::default(); scanning.segments.segments.len()] };
        let mut texts_memory = Reservation::default();
        let mut memory = Reservation::default();
        let mut rest = segments;
        // The dictionaries that fit in memory together are merged with the result so far.
        while !rest.is_empty() {
            let wave = rest.split_off(..wave_length(scanning, field, rest)).expect("a wave is among the segments");
            let inputs = scanning.tuning.workers.map(wave.len(), |task| Input::read(scanning, field, wave[task]))?;
            let mut dictionaries = vec![&*merged.texts];
            dictionaries.extend(inputs.iter().map(|input| &*input.texts));
            let next = sorted_merge::merge(scanning, &dictionaries)?;

            merged.texts = Arc::new(next.texts);
            texts_memory = next.texts_memory;
            memory.absorb(next.entries_memory);
            let mut entries = next.entries.into_iter();
            let of_earlier = entries.next().expect("the result so far is the first input");
            for earlier in &mut merged.segments {
                earlier.renumber(&of_earlier);
            }
            for ((input, entries), wanted) in inputs.iter().zip(entries).zip(wave) {
                if input.codes.is_some() {
                    memory.absorb(scanning.budget.reserve(input.column.highest as usize * size_of::<u32>())?);
                }
                merged.segments[wanted.segment] = input.segment_texts(entries);
            }
        }
        memory.absorb(texts_memory);
        Ok((merged, memory))
    }
}

impl SegmentTexts {
    /// It means nothing for null.
    #[inline]
    pub(in crate::engine::embedded) fn entry(&self, code: u32) -> u32 {
        self.entries.get(code as usize).copied().unwrap_or(code.saturating_sub(1))
    }

    fn renumber(&mut self, new_entries: &[u32]) {
        let Some((first, last)) = self.range else { return };
        for entry in &mut self.entries {
            *entry = new_entries[*entry as usize];
        }
        let range = (new_entries[first as usize], new_entries[last as usize]);
        self.is_unbroken &= range.1 - range.0 == last - first;
        self.range = Some(range);
    }
}

/// How many of the segments to take at once: at least one.
fn wave_length(scanning: &Scanning, field: &Field, segments: &[WantedTexts]) -> usize {
    let mut bytes = 0;
    for (position, wanted) in segments.iter().enumerate() {
        bytes += scanning.view(wanted.segment).likely_bytes(field) * COPIES_OF_TEXT;
        if bytes as u64 > scanning.fair_memory().min(scanning.tuning.wave_bytes) {
            return position.max(1);
        }
    }
    segments.len()
}

/// The texts that one segment gives.
struct Input {
    column: Cached<EncodedColumn>,
    texts: Arc<Dictionary>,
    /// Their codes, unless they are all that the column has.
    codes: Option<Vec<u32>>,
    _memory: Reservation,
}

impl Input {
    fn read(scanning: &Scanning, field: &Field, WantedTexts { segment, rows }: WantedTexts) -> Result<Self> {
        let column = scanning.view(segment).column(field)?;
        let all_texts = match &column.domain {
            Domain::Texts(texts) => texts.clone(),
            _ => Arc::default(),
        };
        let Some(rows) = rows else {
            return Ok(Self { column, texts: all_texts, codes: None, _memory: Reservation::default() });
        };
        let codes = used_codes(&column, rows);
        let mut texts = Dictionary::default();
        for code in &codes {
            texts.push(all_texts.get(*code as usize - 1));
        }
        let memory = scanning.budget.reserve(texts.text.len() + 2 * size_of_val(&codes[..]))?;
        Ok(Self { column, texts: Arc::new(texts), codes: Some(codes), _memory: memory })
    }

    /// `merged` has the merged entry of each of its texts.
    fn segment_texts(&self, mut merged: Vec<u32>) -> SegmentTexts {
        let range = merged.first().copied().zip(merged.last().copied());
        let is_unbroken =
            self.codes.is_none() && range.is_some_and(|(first, last)| last - first + 1 == self.column.highest);
        let entries = match &self.codes {
            None => {
                merged.insert(0, 0);
                merged
            }
            Some(codes) => {
                let mut entries = vec![0; self.column.highest as usize + 1];
                for (code, entry) in codes.iter().zip(merged) {
                    entries[*code as usize] = entry;
                }
                entries
            }
        };
        let has_lists = self.column.offsets.is_some();
        SegmentTexts { entries, range, is_unbroken, has_nulls: self.column.has_nulls, has_lists }
    }
}

/// In ascending order, without null.
fn used_codes(column: &EncodedColumn, rows: &Selected) -> Vec<u32> {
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
    let most_bytes = column.heap_bytes() * segments.len() * COPIES_OF_TEXT;
    let is_cheap = texts <= scanning.tuning.few_texts || texts as u64 <= 8 * selection.rows;
    Ok(is_cheap && most_bytes as u64 <= scanning.fair_memory())
}
