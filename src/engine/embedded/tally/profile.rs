//! What a field holds in the selected segments.

use super::merged_texts::MergedTexts;
use super::ordinals::Ordinals;
use crate::engine::embedded::bounds::ValueBounds;
use crate::engine::embedded::encoding::greatest_common_divisor;
use crate::engine::embedded::scanning::Scanning;
use crate::engine::embedded::selection::Selection;
use crate::model::Result;
use crate::model::scan::Field;

pub(super) struct Profile<'a> {
    pub ordinals: Ordinals<'a>,
    pub has_nulls: bool,
    pub has_lists: bool,
    /// One for each selected segment.
    pub segments: Vec<SegmentProfile>,
}

#[derive(Clone, Copy)]
pub(super) struct SegmentProfile {
    /// Its least and its greatest number, in the sense of [`Ordinals`].
    pub range: Option<(i64, i64)>,
    pub has_nulls: bool,
    has_lists: bool,
}

impl<'a> Profile<'a> {
    pub(super) fn new(scanning: &Scanning, selection: &Selection, field: &'a Field) -> Result<Self> {
        if field.cell_kind().is_text() {
            Self::of_texts(scanning, selection, field)
        } else {
            Self::of_numbers(scanning, selection, field)
        }
    }

    fn of_texts(scanning: &Scanning, selection: &Selection, field: &'a Field) -> Result<Self> {
        let merged = MergedTexts::of(scanning, selection, field)?;
        let mut segments = Vec::with_capacity(selection.segments.len());
        for selected in &selection.segments {
            let texts = &merged.segments[selected.segment];
            let range = texts.range.map(|(first, last)| (first.into(), last.into()));
            segments.push(SegmentProfile { range, has_nulls: texts.has_nulls, has_lists: texts.has_lists });
        }
        let ordinals = Ordinals::new(field, whole_range(&segments), 1, Some(merged));
        Ok(Self::of_segments(ordinals, segments))
    }

    fn of_numbers(scanning: &Scanning, selection: &Selection, field: &'a Field) -> Result<Self> {
        let bounds_of = |task: usize| scanning.view(selection.segments[task].segment).bounds(field);
        let mut segments = Vec::with_capacity(selection.segments.len());
        let mut common_step = 0;
        let mut first_number = None;
        for bounds in scanning.tuning.workers.map(selection.segments.len(), bounds_of)? {
            let mut range = None;
            if let ValueBounds::Numbers { least, greatest, step } = bounds.values {
                range = Some((least, greatest));
                let distance = least.abs_diff(*first_number.get_or_insert(least));
                if common_step != 1 {
                    common_step = greatest_common_divisor(greatest_common_divisor(common_step, step), distance);
                }
            }
            segments.push(SegmentProfile { range, has_nulls: bounds.has_nulls, has_lists: bounds.has_lists });
        }
        let ordinals = Ordinals::new(field, whole_range(&segments), common_step.max(1), None);
        Ok(Self::of_segments(ordinals, segments))
    }

    fn of_segments(ordinals: Ordinals<'a>, segments: Vec<SegmentProfile>) -> Self {
        let has_nulls = segments.iter().any(|segment| segment.has_nulls);
        let has_lists = segments.iter().any(|segment| segment.has_lists);
        Self { ordinals, has_nulls, has_lists, segments }
    }

    /// In how many segments' ranges a value lies, on average: about one if the rows are in its order.
    pub(super) fn overlap(&self) -> f64 {
        let mut covered = 0.0;
        for (least, greatest) in self.segments.iter().filter_map(|segment| segment.range) {
            covered += (greatest.abs_diff(least) / self.ordinals.step) as f64 + 1.0;
        }
        (covered / self.ordinals.count.max(1) as f64).max(1.0)
    }
}

fn whole_range(segments: &[SegmentProfile]) -> Option<(i64, i64)> {
    let ranges = segments.iter().filter_map(|segment| segment.range);
    ranges.reduce(|(least, greatest), (other_least, other_greatest)| {
        (least.min(other_least), greatest.max(other_greatest))
    })
}
