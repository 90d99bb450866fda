//! Gives raw batches their types, on several threads at once.
//!
//! A column's type is decided from the values seen so far. When later values overturn a decision that earlier
//! batches relied on, the load reads its source again, with the evidence that it has gathered.

mod cells;
mod column_state;
mod columns;
mod convert;
mod evidence;
mod expected;
mod numbers;
mod purpose;
mod size;
mod spelling;
mod typed;
mod ways;

use std::sync::Arc;

use jiff::tz::TimeZone;
use parking_lot::Mutex;

use self::cells::Texts;
use self::column_state::Remembered;
use self::columns::{Columns, Target};
use self::convert::{Converter, Outcome};
use self::evidence::{DateSpellings, Evidence, Example, Interpretation};
use self::numbers::Numbers;
pub(crate) use self::purpose::Purpose;
pub(super) use self::spelling::{is_missing, plain_number};
pub(crate) use self::typed::Typed;
pub(super) use self::ways::DecimalMark;
use self::ways::NUMBERS;
use super::raw::{LIST_SEPARATOR, Native, RawBatch, Spelling};
use crate::config::{Definition, SourceDefinition};
use crate::model::{Attribute, AttributeType, Batch, Column, Conventions, Origin, Rejection, Result};

/// Rows whose text is small enough to stay in the processor's cache while all their columns are scanned.
const BLOCK_ROWS: usize = 512;

pub(crate) struct Typer {
    source: Arc<SourceDefinition>,
    zone: TimeZone,
    columns: Mutex<Columns>,
}

/// A raw batch whose columns have been matched with attributes.
pub(crate) struct Matched {
    raw: RawBatch,
    targets: Vec<Target>,
    patches: bool,
}

/// One column's cells, as they are gathered. `Numbers` gives way to `Texts` at the first cell that is no plain number.
enum Scanner<'a> {
    Numbers(Numbers),
    Texts(Texts<'a>),
}

impl Typer {
    /// `live` are the attributes whose names and types carry on. Unless `keeps_rows`, their old values do not.
    pub(crate) fn new(
        definition: Arc<Definition>,
        source: Arc<SourceDefinition>,
        zone: TimeZone,
        live: &[Attribute],
        keeps_rows: bool,
    ) -> Self {
        Self { columns: Mutex::new(Columns::new(definition, source.clone(), live, keeps_rows)), source, zone }
    }

    /// Has the conventions that earlier loads proved decide where no value does. `origin` is that of their rows.
    pub(crate) fn remembering(self, conventions: Conventions, origin: Origin) -> Self {
        self.columns.lock().remembered = Remembered { conventions, are_of_pushes: origin == Origin::Pushed };
        self
    }

    /// Those that it remembers, with what the values have proved by the time it settled.
    pub(crate) fn conventions(&self) -> Conventions {
        let columns = self.columns.lock();
        let mut conventions = columns.remembered.conventions.clone();
        conventions.learn(columns.proven.clone().unwrap_or_default());
        conventions
    }

    /// The zone of timestamps that carry none.
    pub(crate) fn zone(&self) -> &TimeZone {
        &self.zone
    }

    /// Called in the source's order, which is the order that new attributes take.
    pub(crate) fn match_columns(&self, raw: RawBatch, purpose: Purpose) -> Result<Matched> {
        let targets = self.columns.lock().targets(&raw, purpose)?;
        Ok(Matched { raw, targets, patches: purpose == Purpose::Patches })
    }

    pub(crate) fn read(&self, matched: Matched) -> Typed {
        let Matched { mut raw, targets, patches } = matched;
        let mut rejected = std::mem::take(&mut raw.rejected);
        let mut batch = Batch::new(raw.rows());
        let mut absent = Vec::new();
        let mut is_rejected = vec![false; raw.rows()];
        for (scanner, target) in self.scan(&raw, &targets).into_iter().zip(&targets) {
            // A row is rejected once, for its first unreadable value.
            let column = self.column(&raw, target, scanner, |row, text, why| {
                if !is_rejected[row] {
                    is_rejected[row] = true;
                    rejected.push(rejection(&raw, row, &target.name, text, why));
                }
            });
            batch.columns.push((target.name.clone(), column));
            if patches {
                let left_out = (0..raw.rows()).map(|row| raw.is_absent(row, target.position)).collect();
                absent.push((target.name.clone(), left_out));
            }
        }
        rejected.sort_by_key(|rejection| rejection.line);
        let (rejected_rows, kept_rows): (Vec<u32>, Vec<u32>) =
            (0..raw.rows() as u32).partition(|row| is_rejected[*row as usize]);
        let unreadable = batch.take(&rejected_rows);
        let mut typed =
            Typed { batch, source: raw.source, unit: raw.unit, lines: raw.lines, absent, rejected, unreadable };
        typed.keep(&kept_rows);
        typed
    }

    /// Gathers the cells of each target.
    fn scan<'a>(&'a self, raw: &RawBatch, targets: &'a [Target]) -> Vec<Scanner<'a>> {
        let mut scanners: Vec<Scanner> = targets.iter().map(|target| self.scanner(raw, target)).collect();
        for start in (0..raw.rows()).step_by(BLOCK_ROWS) {
            let rows = start..raw.rows().min(start + BLOCK_ROWS);
            for (scanner, target) in scanners.iter_mut().zip(targets) {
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
        scanners
    }

    fn scanner<'a>(&'a self, raw: &RawBatch, target: &'a Target) -> Scanner<'a> {
        let plain = target.split.is_none() && !raw.columns[target.position].list && self.source.nulls.0.is_empty();
        if plain && target.ways & NUMBERS != 0 {
            Scanner::Numbers(Numbers::default())
        } else {
            Scanner::Texts(self.texts(raw, target, 0))
        }
    }

    /// The column's first `rows` cells as text.
    fn texts<'a>(&'a self, raw: &RawBatch, target: &'a Target, rows: usize) -> Texts<'a> {
        let split = if raw.columns[target.position].list { Some(LIST_SEPARATOR) } else { target.split.as_deref() };
        let mut texts = Texts::new(split, &self.source.nulls.0);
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
        let (texts, interpretation) = match scanner {
            Scanner::Texts(texts) => {
                let interpretation = self.decide_from_texts(raw, target, &texts);
                (texts, interpretation)
            }
            Scanner::Numbers(numbers) => match number_evidence(raw, target, &numbers) {
                Some(evidence) => {
                    let interpretation = self.columns.lock().decide(target.column, &evidence);
                    if let Some(interpretation) = interpretation
                        && let Some(column) = numbers.finish(interpretation)
                    {
                        return column;
                    }
                    (self.texts(raw, target, raw.rows()), interpretation)
                }
                None => {
                    let texts = self.texts(raw, target, raw.rows());
                    let interpretation = self.decide_from_texts(raw, target, &texts);
                    (texts, interpretation)
                }
            },
        };
        let Some(interpretation) = interpretation else {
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
            Outcome::Changed(how) => self.columns.lock().count_change(target.column, how, text),
            Outcome::Unreadable(why) => reject(row, text, why),
        })
    }

    fn decide_from_texts(&self, raw: &RawBatch, target: &Target, texts: &Texts) -> Option<Interpretation> {
        let example = |text: &str| {
            let line = raw.lines[texts.first_row_of(text)];
            Example { place: format!("{} {} {line}", raw.source, raw.unit), text: text.to_owned() }
        };
        let expected = &target.expected;
        let from_database = raw.spelling == Spelling::Database;
        let is_unknown = expected.kind.is_none() && expected.date_format.is_none();
        let date_spellings = if from_database && is_unknown { DateSpellings::IsoOnly } else { DateSpellings::Any };
        let values = &texts.interner.dictionary;
        let mut evidence = Evidence::gather(target.ways, expected, date_spellings, values.iter(), example);
        let became_text = expected.kind.is_none() && target.ways != 0 && evidence.ways == 0;
        if became_text && !from_database {
            evidence.stray = spelling::stray_among_figures(values.iter()).map(example);
        }
        if raw.spelling.is_by_people() && !expected.declared && evidence.ways & NUMBERS != 0 {
            let merged = spelling::same_number_twice(values.iter());
            evidence.merged = merged.map(|(longer, shorter)| (example(longer), shorter.to_owned()));
        }
        self.columns.lock().decide(target.column, &evidence)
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

/// `None` if the numbers' text is needed to decide.
fn number_evidence(raw: &RawBatch, target: &Target, numbers: &Numbers) -> Option<Evidence> {
    let mut evidence = numbers.evidence(target.ways, raw.spelling.is_by_people())?;
    if evidence.missing {
        // No cell held a number. An empty cell is text only in a source that tells it from null.
        let has_empty_text = (0..raw.rows()).any(|row| raw.cell(row, target.position).is_some());
        evidence.missing = has_empty_text && !raw.spelling.is_by_people();
    }
    Some(evidence)
}

fn rejection(raw: &RawBatch, row: usize, column: &str, text: &str, why: &str) -> Rejection {
    const SHOWN_CHARS: usize = 100;
    let mut value: String = text.chars().take(SHOWN_CHARS).collect();
    if value.len() < text.len() {
        value.push('…');
    }
    let line = raw.lines[row];
    let message = format!("{} {} {line}: `{value}` in column `{column}` {why}", raw.source, raw.unit);
    Rejection { source: raw.source.clone(), line, column: Some(column.to_owned()), value: Some(value), message }
}
