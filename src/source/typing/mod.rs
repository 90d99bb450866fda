//! Gives raw batches their types, on several threads at once.
//!
//! A column's type is decided from the values seen so far. When later values overturn a decision that earlier
//! batches relied on, the load reads its source again, this time knowing better.

mod cells;
mod columns;
mod convert;
mod evidence;
mod numbers;
mod purpose;
mod spelling;
mod typed;

use std::sync::Arc;

use jiff::tz::TimeZone;
use parking_lot::Mutex;

use self::cells::Texts;
use self::columns::{Columns, Target};
use self::convert::{Converter, Outcome};
use self::evidence::{Evidence, Interpretation, NUMBERS};
use self::numbers::Numbers;
pub(crate) use self::purpose::Purpose;
pub(super) use self::spelling::is_missing;
pub(crate) use self::typed::Typed;
use super::raw::{LIST_SEPARATOR, Native, RawBatch, Spelling};
use crate::config::Definition;
use crate::model::{Attribute, AttributeType, Batch, Column, Rejection, Result};

/// Rows whose text is small enough to stay in the processor's cache while all their columns are scanned.
const BLOCK_ROWS: usize = 512;

pub(crate) struct Typer {
    definition: Arc<Definition>,
    zone: TimeZone,
    columns: Mutex<Columns>,
}

/// A raw batch whose columns have been matched with attributes.
pub(crate) struct Matched {
    raw: RawBatch,
    targets: Vec<Target>,
    patches: bool,
}

enum Scanner<'a> {
    Numbers(Numbers),
    Texts(Texts<'a>),
}

impl Typer {
    /// `live` are the attributes whose names and types carry on. Unless `keeps_rows`, their old values do not.
    pub(crate) fn new(definition: Arc<Definition>, zone: TimeZone, live: &[Attribute], keeps_rows: bool) -> Self {
        Self { columns: Mutex::new(Columns::new(definition.clone(), live, keeps_rows)), definition, zone }
    }

    /// The zone of timestamps that carry none.
    pub(crate) fn zone(&self) -> &TimeZone {
        &self.zone
    }

    /// Called in the source's order, which is the order that new attributes take.
    pub(crate) fn match_columns(&self, raw: RawBatch, purpose: Purpose) -> Result<Matched> {
        Ok(Matched { targets: self.columns.lock().targets(&raw, purpose)?, raw, patches: purpose == Purpose::Patches })
    }

    pub(crate) fn read(&self, Matched { mut raw, targets, patches }: Matched) -> Typed {
        let mut rejected = std::mem::take(&mut raw.rejected);
        let raw = &raw;
        let mut scanners: Vec<Scanner> = targets.iter().map(|target| self.scanner(raw, target)).collect();
        for start in (0..raw.rows()).step_by(BLOCK_ROWS) {
            let rows = start..raw.rows().min(start + BLOCK_ROWS);
            for (scanner, target) in scanners.iter_mut().zip(&targets) {
                match scanner {
                    Scanner::Texts(texts) => texts.scan(raw, target.position, rows.clone()),
                    Scanner::Numbers(numbers) => {
                        if !numbers.scan(raw, target.position, rows.clone()) {
                            *scanner = Scanner::Texts(self.texts(raw, target, rows.end));
                        }
                    }
                }
            }
        }
        let (mut batch, mut absent, mut unreadable) = (Batch::new(raw.rows()), Vec::new(), vec![false; raw.rows()]);
        for (scanner, target) in scanners.into_iter().zip(&targets) {
            let column = self.column(raw, target, scanner, |row, text, why| {
                if !std::mem::replace(&mut unreadable[row], true) {
                    rejected.push(rejection(raw, row, &target.name, text, why));
                }
            });
            batch.columns.push((target.name.clone(), column));
            if patches {
                absent.push((
                    target.name.clone(),
                    (0..raw.rows()).map(|row| raw.is_absent(row, target.position)).collect(),
                ));
            }
        }
        rejected.sort_by_key(|rejection| rejection.line);
        let (spoilt, sound): (Vec<u32>, Vec<u32>) = (0..raw.rows() as u32).partition(|row| unreadable[*row as usize]);
        let mut typed = Typed {
            unreadable: batch.take(&spoilt),
            batch,
            source: raw.source.clone(),
            unit: raw.unit.clone(),
            lines: raw.lines.clone(),
            absent,
            rejected,
        };
        typed.keep(&sound);
        typed
    }

    fn scanner<'a>(&'a self, raw: &RawBatch, target: &'a Target) -> Scanner<'a> {
        let plain =
            target.split.is_none() && !raw.columns[target.position].list && self.definition.source.nulls.0.is_empty();
        if plain && target.ways & NUMBERS != 0 {
            Scanner::Numbers(Numbers::default())
        } else {
            Scanner::Texts(self.texts(raw, target, 0))
        }
    }

    /// The column's first `rows` cells as text.
    fn texts<'a>(&'a self, raw: &RawBatch, target: &'a Target, rows: usize) -> Texts<'a> {
        let split = if raw.columns[target.position].list { Some(LIST_SEPARATOR) } else { target.split.as_deref() };
        let mut texts = Texts::new(split, &self.definition.source.nulls.0);
        texts.scan(raw, target.position, 0..rows);
        texts
    }

    fn column(
        &self,
        raw: &RawBatch,
        target: &Target,
        scanner: Scanner,
        mut reject: impl FnMut(usize, &str, &str),
    ) -> Column {
        let weigh = |texts: &Texts| {
            let place =
                |text: &str| format!("{} {} {}: `{text}`", raw.source, raw.unit, raw.lines[texts.first_row_of(text)]);
            let iso_only = raw.spelling == Spelling::Database && target.expected.date_format.is_none();
            let mut evidence =
                Evidence::gather(target.ways, &target.expected, iso_only, texts.interner.dictionary.iter(), place);
            if evidence.ways == 0
                && target.ways != 0
                && target.expected.kind.is_none()
                && raw.spelling != Spelling::Database
            {
                evidence.stray = spelling::stray_among_figures(texts.interner.dictionary.iter()).map(place);
            }
            self.columns.lock().decide(target.column, &evidence)
        };
        let (texts, interpretation) = match scanner {
            Scanner::Texts(texts) => {
                let interpretation = weigh(&texts);
                (texts, interpretation)
            }
            Scanner::Numbers(numbers) => {
                let any_text = |evidence: Evidence| Evidence {
                    missing: evidence.missing
                        && (0..raw.rows()).any(|row| raw.cell(row, target.position).is_some())
                        && matches!(raw.spelling, Spelling::Database | Spelling::Program),
                    ..evidence
                };
                let decided = numbers
                    .evidence(target.ways)
                    .map(|evidence| self.columns.lock().decide(target.column, &any_text(evidence)));
                if let Some(column) = decided.flatten().and_then(|interpretation| numbers.finish(interpretation)) {
                    return column;
                }
                let texts = self.texts(raw, target, raw.rows());
                let interpretation = decided.unwrap_or_else(|| weigh(&texts));
                (texts, interpretation)
            }
        };
        let Some(interpretation): Option<Interpretation> = interpretation else {
            return Column::repeat(AttributeType::String, None, raw.rows());
        };
        let from_float = raw.columns[target.position].native == Native::Typed(AttributeType::Float);
        let converter = Converter {
            interpretation,
            expected: &target.expected,
            spelling: raw.spelling,
            from_float,
            zone: &self.zone,
        };
        texts.finish(&converter, |row, text, outcome| match outcome {
            Outcome::Exact => {}
            Outcome::Changed(how) => self.columns.lock().changed(target.column, how, text),
            Outcome::Unreadable(why) => reject(row, text, why),
        })
    }

    /// Whether batches were typed in a way that no longer holds.
    pub(crate) fn is_overturned(&self) -> bool {
        self.columns.lock().is_overturned()
    }

    /// Prepares to read the source again, keeping what its values have shown.
    pub(crate) fn restart(&self) {
        self.columns.lock().restart();
    }

    /// The attributes as they stand, and for each whether the source has shown it.
    pub(crate) fn attributes(&self) -> Vec<(Attribute, bool)> {
        self.columns.lock().attributes()
    }

    /// Makes the last decisions, which may overturn earlier ones, and gives what the job should mention.
    pub(crate) fn settle(&self) -> Result<Vec<String>> {
        self.columns.lock().settle()
    }
}

fn rejection(raw: &RawBatch, row: usize, column: &str, text: &str, why: &str) -> Rejection {
    const SHOWN_CHARS: usize = 100;
    let value: String = text.chars().take(SHOWN_CHARS).chain(text.chars().nth(SHOWN_CHARS).map(|_| '…')).collect();
    let line = raw.lines[row];
    let message = format!("{} {} {line}: `{value}` in column `{column}` {why}", raw.source, raw.unit);
    Rejection { source: raw.source.clone(), line, column: Some(column.to_owned()), value: Some(value), message }
}
