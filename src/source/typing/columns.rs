//! The columns that a load has met, and the attribute that each of a batch's columns goes to.

use std::sync::Arc;

use super::column_state::{ColumnState, Hints, Remembered};
use super::evidence::{Evidence, Interpretation};
use super::expected::Expected;
use super::purpose::Purpose;
use super::ways::{ANY, COMMA, DATES, NUMBERS, POINT};
use crate::config::{Definition, SourceDefinition};
use crate::model::{Attribute, AttributeType, Conventions, Name, Origin, Result, find_name, limits};
use crate::source::raw::{Native, RawBatch, SourceColumn, Spelling};

/// Where one of a raw batch's columns goes, and how it is to be read.
pub(super) struct Target {
    /// Its place in the raw batch.
    pub position: usize,
    /// Its place among the load's columns.
    pub column: usize,
    pub name: Name,
    pub expected: Expected,
    /// The ways worth trying on its values.
    pub ways: u8,
    pub split: Option<String>,
}

/// The columns of one delimited file or sheet.
struct Header {
    source: String,
    names: Vec<Name>,
}

pub(super) struct Columns {
    definition: Arc<Definition>,
    options: Arc<SourceDefinition>,
    states: Vec<ColumnState>,
    keeps_rows: bool,
    /// Whether some file was delimited by semicolons.
    semicolons: bool,
    /// Whether every file was delimited by commas.
    commas: bool,
    pub remembered: Remembered,
    /// By this load, once it has settled.
    pub proven: Option<Conventions>,
    last_header: Option<Header>,
    notes: Vec<String>,
}

impl Columns {
    pub(super) fn new(
        definition: Arc<Definition>,
        options: Arc<SourceDefinition>,
        live: &[Attribute],
        keeps_rows: bool,
    ) -> Self {
        let states = live
            .iter()
            .filter(|attribute| matches!(attribute.origin, Origin::Source | Origin::Pushed))
            .cloned()
            .map(ColumnState::new)
            .collect();
        Self {
            definition,
            options,
            states,
            keeps_rows,
            semicolons: false,
            commas: true,
            remembered: Remembered::default(),
            proven: None,
            last_header: None,
            notes: Vec::new(),
        }
    }

    pub(super) fn targets(&mut self, raw: &RawBatch, purpose: Purpose) -> Result<Vec<Target>> {
        self.semicolons |= raw.spelling == Spelling::PeopleWithSemicolons;
        self.commas &= raw.spelling == Spelling::PeopleWithCommas;
        self.notes.extend(raw.notes.iter().cloned());
        let mut targets: Vec<Target> = Vec::new();
        for (position, source) in raw.columns.iter().enumerate() {
            let known = self.known_column(&source.name, raw, &targets);
            if let Purpose::Only(wanted) = purpose {
                let name: &str = match known {
                    Some(column) => &self.states[column].attribute.name,
                    None => &source.name,
                };
                if find_name(name, wanted.iter().map(|name| &**name)).is_none() {
                    continue;
                }
            }
            let column = match known {
                Some(column) => column,
                None => self.add_column(&source.name),
            };
            if self.states.len() > limits::COLUMNS {
                bail!(
                    LimitExceeded,
                    "with {}, the dataset would pass the limit of {} attributes",
                    raw.source,
                    limits::COLUMNS
                );
            }
            targets.push(self.target(position, column, source, raw.spelling, purpose));
        }
        if purpose == Purpose::Rows && raw.spelling.is_by_people() {
            let names = targets.iter().map(|target| target.name.clone()).collect();
            self.compare_with_last_header(Header { source: raw.source.clone(), names });
        }
        Ok(targets)
    }

    /// Another letter case names the same attribute, unless another of the batch's columns goes to it.
    fn known_column(&self, name: &str, raw: &RawBatch, targets: &[Target]) -> Option<usize> {
        let column = find_name(name, self.states.iter().map(|state| &*state.attribute.name))?;
        let known_name = &*self.states[column].attribute.name;
        if known_name == name {
            return Some(column);
        }
        let is_taken = raw.columns.iter().any(|other| other.name == known_name)
            || targets.iter().any(|target| target.column == column);
        if is_taken { None } else { Some(column) }
    }

    fn add_column(&mut self, name: &str) -> usize {
        let attribute = Attribute::new(name, AttributeType::String, Origin::Source);
        self.states.push(ColumnState::new(Attribute { settled: false, ..attribute }));
        self.states.len() - 1
    }

    fn compare_with_last_header(&mut self, header: Header) {
        if let Some(last) = &self.last_header
            && last.source != header.source
        {
            note_lacking_columns(&header, last, &mut self.notes);
            note_lacking_columns(last, &header, &mut self.notes);
        }
        self.last_header = Some(header);
    }

    fn target(
        &mut self,
        position: usize,
        column: usize,
        source: &SourceColumn,
        spelling: Spelling,
        purpose: Purpose,
    ) -> Target {
        let state = &mut self.states[column];
        if state.expected.is_none() || (state.is_provisional && !source.has_only_nulls) {
            state.expect(source, &self.definition, &self.options, purpose, self.keeps_rows);
        }
        let mut expected = state.expected.clone().unwrap_or_default();
        // Leading zeros make a code of what its file calls text, and never of what its sheet calls a number.
        if source.kind().is_some_and(AttributeType::is_text) {
            expected.exact = false;
        } else if source.has_padded_numbers && expected.kind.is_some_and(AttributeType::is_number) {
            expected.exact = true;
        }
        let declared = self.definition.declared(&state.attribute.name);
        // Several sources may each have another type for it, so none of them changes the attribute's.
        if self.options.is_named() {
            state.attribute.source_type = None;
        } else if purpose == Purpose::Rows && source.kind().is_some() && !source.has_only_nulls {
            state.attribute.source_type = source.kind();
        }
        state.attribute.multi |= source.list || declared.split.is_some();
        let ways_of_source = match (spelling, self.options.decimal_comma) {
            (Spelling::Database | Spelling::Program, _) | (_, Some(false)) => ANY & !COMMA,
            (_, Some(true)) => ANY & !POINT,
            (_, None) if source.has_decimal_points => ANY & !COMMA,
            (_, None) => ANY,
        };
        let ways_of_column = match expected.kind {
            Some(kind) if kind.is_number() => NUMBERS,
            Some(kind) if kind.is_time() => DATES,
            Some(_) => 0,
            None if source.native == Native::Quoted => state.evidence.ways & DATES,
            None => state.evidence.ways,
        };
        let ways = ways_of_source & ways_of_column;
        state.tried |= ways;
        Target { position, column, name: state.attribute.name.clone(), expected, ways, split: declared.split }
    }

    /// Adds a batch's evidence, and says how to read that batch.
    pub(super) fn decide(&mut self, column: usize, evidence: &Evidence) -> Option<Interpretation> {
        self.states[column].decide(evidence)
    }

    pub(super) fn count_change(&mut self, column: usize, how: &'static str, text: &str) {
        self.states[column].count_change(how, text);
    }

    pub(super) fn is_overturned(&self) -> bool {
        self.states.iter().any(ColumnState::is_overturned)
    }

    pub(super) fn restart(&mut self) {
        self.notes.clear();
        self.last_header = None;
        for state in &mut self.states {
            state.restart();
        }
    }

    pub(super) fn attributes(&self) -> Vec<(Attribute, bool)> {
        self.states.iter().map(|state| (state.current_attribute(&self.definition), state.expected.is_some())).collect()
    }

    pub(super) fn settle(&mut self) -> Result<Vec<String>> {
        // Only the first time, since a choice that is made below is no proof.
        if self.proven.is_none() {
            let mut proven = Conventions::default();
            for state in &self.states {
                state.note_proven(&mut proven);
            }
            if self.commas {
                proven.decimal_comma_among_commas = std::mem::take(&mut proven.decimal_comma);
            }
            self.proven = Some(proven);
        }
        // A file has one decimal mark, so a column that proves it decides for the others.
        let mut hints =
            Hints { proven: 0, semicolons: self.semicolons, commas: self.commas, remembered: &self.remembered };
        for state in &self.states {
            hints.proven |= state.proven_decimal_mark();
        }
        let mut notes = self.notes.clone();
        for state in &mut self.states {
            state.settle(hints, &mut notes)?;
        }
        Ok(notes)
    }
}

fn note_lacking_columns(header: &Header, other: &Header, notes: &mut Vec<String>) {
    for name in &other.names {
        if !header.names.contains(name) {
            notes.push(format!(
                "{} lacks the column `{name}` that {} has, so it is null in its rows",
                header.source, other.source
            ));
        }
    }
}
