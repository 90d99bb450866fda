//! What a filter asks of one attribute, and the test that this becomes once the attribute's type is known.

use std::cmp::Ordering;
use std::ops::Bound;

use jiff::tz::TimeZone;

use crate::model::calendar::{Calendar, Clock};
use crate::model::scan::{Test, wide};
use crate::model::{AttributeType, Like, Result, Time, ValueTest};

#[derive(Clone, Debug)]
pub(crate) enum Comparison {
    Present,
    OneOf(Vec<String>),
    /// All of these hold for one value.
    Within(Vec<Limit>),
    Like(String),
}

/// A value must lie on `side` of `text`, or be equal to it if that is `inclusive`.
#[derive(Clone, Debug)]
pub(crate) struct Limit {
    pub side: Ordering,
    pub inclusive: bool,
    pub text: String,
}

impl Limit {
    pub(crate) fn new(operator: &str, text: String) -> Self {
        let side = if operator.starts_with('g') { Ordering::Greater } else { Ordering::Less };
        Self { side, inclusive: operator.ends_with('e'), text }
    }
}

impl Comparison {
    /// For a load, whose relative times count from the present and know no fiscal year.
    pub(crate) fn test_now(&self, kind: AttributeType, zone: &TimeZone) -> Result<Test> {
        self.test(kind, Calendar { zone, fiscal_year_start: 1, clock: &Clock::at(Time::now()) })
    }

    pub(crate) fn test(&self, kind: AttributeType, calendar: Calendar) -> Result<Test> {
        match self {
            Self::Present => Ok(Test::Present),
            Self::Like(pattern) => {
                if !kind.is_text() {
                    bail!(InvalidQuery, "`like` needs a string, and this is {}", kind.with_article());
                }
                Ok(Test::Like(Like::within_limit(pattern)?))
            }
            Self::OneOf(texts) if kind.is_text() => {
                let exactly = |text: &String| (Bound::Included(text.clone()), Bound::Included(text.clone()));
                let mut sorted: Vec<&String> = texts.iter().collect();
                sorted.sort_unstable();
                Ok(Test::Texts(sorted.into_iter().map(exactly).collect()))
            }
            Self::OneOf(texts) => {
                let mut ranges = Vec::new();
                for text in texts {
                    if let Some(range) = stored(span(kind, text, calendar)?) {
                        ranges.push(range);
                    }
                }
                ranges.sort_unstable();
                Ok(Test::Numbers(ranges.into()))
            }
            Self::Within(limits) if kind.is_text() => {
                let low = tightest_text_bound(limits, Ordering::Greater);
                let high = tightest_text_bound(limits, Ordering::Less);
                Ok(Test::Texts([(low, high)].into()))
            }
            Self::Within(limits) => match range(limits, kind, calendar)? {
                Some(range) => Ok(Test::Numbers([range].into())),
                None => Ok(Test::Numbers([].into())),
            },
        }
    }

    /// For a field of [`wide`] numbers.
    pub(super) fn wide_test(&self, kind: AttributeType, calendar: Calendar) -> Result<Test> {
        let mut ranges = match self {
            Self::Present | Self::Like(_) => return self.test(kind, calendar),
            Self::OneOf(texts) => texts.iter().map(|text| span(kind, text, calendar)).collect::<Result<_>>()?,
            Self::Within(limits) => vec![unbounded_range(limits, kind, calendar)?],
        };
        ranges.sort_unstable();
        let bound = |units: i128| Bound::Included(wide::text_of(units));
        Ok(Test::Texts(ranges.into_iter().map(|(first, last)| (bound(first), bound(last))).collect()))
    }

    /// The same test for a computed value, which may be beyond what a stored number holds.
    pub(crate) fn value_test(&self, kind: AttributeType, calendar: Calendar) -> Result<ValueTest> {
        // A median may have one more decimal than its attribute.
        let kind = if kind.is_exact_number() { AttributeType::Decimal(kind.scale() + 1) } else { kind };
        Ok(match self {
            Self::Present => ValueTest::Present,
            Self::Like(pattern) => ValueTest::Like(Like::new(pattern)),
            Self::OneOf(texts) if kind.is_text() => {
                let mut texts = texts.clone();
                texts.sort_unstable();
                ValueTest::OneOfTexts(texts)
            }
            Self::OneOf(texts) => {
                let ranges = texts.iter().map(|text| span(kind, text, calendar)).collect::<Result<_>>()?;
                ValueTest::numbers(ranges, kind.scale())
            }
            Self::Within(limits) if kind.is_text() => {
                let low = tightest_text_bound(limits, Ordering::Greater);
                ValueTest::TextRange(low, tightest_text_bound(limits, Ordering::Less))
            }
            Self::Within(limits) => ValueTest::numbers(vec![unbounded_range(limits, kind, calendar)?], kind.scale()),
        })
    }
}

/// Of the limits on one side, the one that lets the fewest strings through.
fn tightest_text_bound(limits: &[Limit], side: Ordering) -> Bound<String> {
    let mut tightest: Option<&Limit> = None;
    for limit in limits.iter().filter(|limit| limit.side == side) {
        let is_tighter = match tightest {
            None => true,
            Some(other) if other.text == limit.text => !limit.inclusive,
            Some(other) => limit.text.cmp(&other.text) == side,
        };
        if is_tighter {
            tightest = Some(limit);
        }
    }
    match tightest {
        None => Bound::Unbounded,
        Some(limit) if limit.inclusive => Bound::Included(limit.text.clone()),
        Some(limit) => Bound::Excluded(limit.text.clone()),
    }
}

/// The stored numbers within all the limits; `None` if there are none.
pub(crate) fn range(limits: &[Limit], kind: AttributeType, calendar: Calendar) -> Result<Option<(i64, i64)>> {
    unbounded_range(limits, kind, calendar).map(stored)
}

fn unbounded_range(limits: &[Limit], kind: AttributeType, calendar: Calendar) -> Result<(i128, i128)> {
    let mut low = i128::MIN;
    let mut high = i128::MAX;
    for limit in limits {
        let (first, last) = span(kind, &limit.text, calendar)?;
        match (limit.side, limit.inclusive) {
            (Ordering::Greater, true) => low = low.max(first),
            (Ordering::Greater, false) => low = low.max(last.saturating_add(1)),
            (_, true) => high = high.min(last),
            (_, false) => high = high.min(first.saturating_sub(1)),
        }
    }
    Ok((low, high))
}

fn span(kind: AttributeType, text: &str, calendar: Calendar) -> Result<(i128, i128)> {
    if kind.is_time()
        && let Some((first, last)) = calendar.relative_span(text, kind)?
    {
        return Ok((first.into(), last.into()));
    }
    kind.span(text, calendar.zone).ok_or_else(|| {
        let example = if kind.is_time() { ", such as 2024-02-29 or 2024-02-29T13:30:00Z" } else { "" };
        let wanted = if kind.is_number() { "a number".to_owned() } else { kind.with_article() };
        fault!(InvalidQuery, "`{text}` is not {wanted}{example}")
    })
}

/// The part of an inclusive range that stored numbers can hold.
pub(crate) fn stored((first, last): (i128, i128)) -> Option<(i64, i64)> {
    let first = first.max(i64::MIN.into());
    let last = last.min(i64::MAX.into());
    (first <= last).then_some((first as i64, last as i64))
}
