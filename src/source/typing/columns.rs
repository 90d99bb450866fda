//! The columns that a load has met: their attributes, and the decisions made about them.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::evidence::{ANY, COMMA, DATES, Evidence, Expected, Interpretation, NUMBERS, POINT, Size};
use super::purpose::Purpose;
use super::spelling::strftime_format;
use crate::config::Definition;
use crate::model::{Attribute, AttributeType, Name, Origin, Result, find_name, limits};
use crate::source::raw::{Native, RawBatch, SourceColumn, Spelling};

/// Where one of a raw batch's columns goes, and how it is to be read.
pub(super) struct Target {
    pub position: usize,
    pub column: usize,
    pub name: Name,
    pub expected: Expected,
    pub ways: u8,
    pub split: Option<String>,
}

/// How some batch was read, and whether that could have mattered.
#[derive(PartialEq)]
struct BatchDecision {
    interpretation: Option<Interpretation>,
    values: bool,
    missing: bool,
    ambiguous: bool,
}

struct ColumnState {
    attribute: Attribute,
    /// `None` until the source shows the column.
    expected: Option<Expected>,
    evidence: Evidence,
    decisions: Vec<BatchDecision>,
    /// For each way in which values were changed: how many, and the first.
    changes: BTreeMap<&'static str, (u64, String)>,
}

pub(super) struct Columns {
    definition: Arc<Definition>,
    states: Vec<ColumnState>,
    keeps_rows: bool,
    /// Whether some file might write `1.234` for a thousand and more.
    semicolons: bool,
    /// The table that was read last, and its columns.
    last_table: Option<(String, Vec<Name>)>,
    notes: Vec<String>,
}

impl ColumnState {
    fn new(attribute: Attribute) -> Self {
        Self {
            attribute,
            expected: None,
            evidence: Evidence::new(ANY),
            decisions: Vec::new(),
            changes: BTreeMap::new(),
        }
    }

    fn interpretation(&self) -> Option<Interpretation> {
        self.evidence.decide(self.expected.as_ref()?)
    }

    fn is_overturned(&self) -> bool {
        let Some(now) = self.interpretation() else { return false };
        self.decisions.iter().any(|used| match used.interpretation {
            _ if !used.values => {
                used.missing && now.kind.is_text() && !used.interpretation.is_some_and(|then| then.kind.is_text())
            }
            None => false,
            Some(then) => {
                let widened = then.kind.is_like(now.kind) && then.kind.scale() <= now.kind.scale();
                !widened || (used.ambiguous && !now.kind.is_text() && then.second_convention != now.second_convention)
            }
        })
    }
}

impl Columns {
    pub(super) fn new(definition: Arc<Definition>, live: &[Attribute], keeps_rows: bool) -> Self {
        let states = live
            .iter()
            .filter(|attribute| attribute.origin != Origin::Liveset)
            .cloned()
            .map(ColumnState::new)
            .collect();
        Self { definition, states, keeps_rows, semicolons: false, last_table: None, notes: Vec::new() }
    }

    pub(super) fn targets(&mut self, raw: &RawBatch, purpose: Purpose) -> Result<Vec<Target>> {
        self.semicolons |= raw.spelling == Spelling::PeopleWithSemicolons;
        self.notes.extend(raw.notes.iter().cloned());
        let mut targets: Vec<Target> = Vec::new();
        for (position, source) in raw.columns.iter().enumerate() {
            // Another letter case names the same attribute, unless the source has that very name too.
            let known = find_name(&source.name, self.states.iter().map(|state| &*state.attribute.name)).filter(|at| {
                let name = &*self.states[*at].attribute.name;
                name == source.name
                    || (raw.columns.iter().all(|other| other.name != name) && targets.iter().all(|t| t.column != *at))
            });
            if let Purpose::Only(names) = purpose
                && find_name(
                    known.map_or(&source.name, |at| &self.states[at].attribute.name),
                    names.iter().map(|name| &**name),
                )
                .is_none()
            {
                continue;
            }
            let column = known.unwrap_or_else(|| {
                let attribute = Attribute::new(source.name.as_str(), AttributeType::String, Origin::Source);
                self.states.push(ColumnState::new(Attribute { settled: false, ..attribute }));
                self.states.len() - 1
            });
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
        if purpose == Purpose::Rows && matches!(raw.spelling, Spelling::People | Spelling::PeopleWithSemicolons) {
            self.compare_with_last_table(&raw.source, targets.iter().map(|target| target.name.clone()).collect());
        }
        Ok(targets)
    }

    fn compare_with_last_table(&mut self, source: &str, names: Vec<Name>) {
        let Some((other, theirs)) = self.last_table.replace((source.to_owned(), names.clone())) else { return };
        for ((has, all), (lacks, some)) in
            [((&*other, &theirs), (source, &names)), ((source, &names), (&*other, &theirs))]
        {
            let missing = all.iter().filter(|name| has != lacks && !some.contains(name));
            self.notes
                .extend(missing.map(|name| {
                    format!("{lacks} lacks the column `{name}` that {has} has, so it is null in its rows")
                }));
        }
    }

    fn target(
        &mut self,
        position: usize,
        column: usize,
        source: &SourceColumn,
        spelling: Spelling,
        purpose: Purpose,
    ) -> Target {
        let (state, options) = (&mut self.states[column], &self.definition.source);
        let declared = self.definition.declared(&state.attribute.name);
        let typed = source.kind();
        let attribute = &mut state.attribute;
        if state.expected.is_none() {
            let retyped = purpose == Purpose::Rows
                && typed.zip(attribute.source_type).is_some_and(|(now, then)| !now.is_like(then));
            let live = Some(attribute.kind).filter(|_| attribute.settled && !retyped);
            let kind = declared.kind.or(live).or(typed);
            let scale = live.into_iter().chain(typed).map(AttributeType::scale).max().unwrap_or(0);
            let whole = if self.keeps_rows && live.is_some() { attribute.whole_digits } else { 0 };
            state.evidence.sizes = [Size { whole, scale, ..Size::default() }; 2];
            state.evidence.clock = source.native == Native::Stamped;
            state.expected = Some(Expected {
                kind,
                declared: declared.kind.is_some(),
                first_sight: live.is_none(),
                exact: typed.is_some_and(AttributeType::is_exact_number),
                date_format: declared
                    .date_format
                    .as_ref()
                    .or(options.date_format.as_ref())
                    .map(|format| strftime_format(format)),
            });
        }
        let expected = state.expected.clone().unwrap_or_default();
        if purpose == Purpose::Rows {
            attribute.source_type = typed.or(attribute.source_type);
        }
        attribute.multi |= source.list || declared.split.is_some();
        let conventions = match (spelling, options.decimal_comma) {
            (Spelling::Database | Spelling::Program, _) | (_, Some(false)) => ANY & !COMMA,
            (_, Some(true)) => ANY & !POINT,
            (_, None) => ANY,
        };
        let types = match expected.kind {
            Some(kind) if kind.is_number() => NUMBERS,
            Some(kind) if kind.is_time() => DATES,
            Some(_) => 0,
            None if source.native == Native::Quoted => DATES,
            None => ANY,
        };
        let ways = conventions & types & if expected.kind.is_none() { state.evidence.ways } else { ANY };
        Target { position, column, name: attribute.name.clone(), expected, ways, split: declared.split }
    }

    /// Adds a batch's evidence, and says how to read that batch.
    pub(super) fn decide(&mut self, column: usize, evidence: &Evidence) -> Option<Interpretation> {
        let state = &mut self.states[column];
        let expected = state.expected.as_ref()?;
        if evidence.values {
            state.evidence.join(evidence, expected);
        }
        state.evidence.missing |= evidence.missing;
        let used = BatchDecision {
            interpretation: state.interpretation(),
            values: evidence.values,
            missing: evidence.missing,
            ambiguous: evidence.ambiguous.is_some(),
        };
        let interpretation = used.interpretation;
        state.decisions.extend((!state.decisions.contains(&used)).then_some(used));
        interpretation
    }

    pub(super) fn changed(&mut self, column: usize, how: &'static str, text: &str) {
        self.states[column].changes.entry(how).or_insert_with(|| (0, text.to_owned())).0 += 1;
    }

    pub(super) fn is_overturned(&self) -> bool {
        self.states.iter().any(ColumnState::is_overturned)
    }

    pub(super) fn restart(&mut self) {
        self.notes.clear();
        self.last_table = None;
        for state in &mut self.states {
            state.decisions.clear();
            state.changes.clear();
        }
    }

    pub(super) fn attributes(&self) -> Vec<(Attribute, bool)> {
        let describe = |state: &ColumnState| {
            let mut attribute = state.attribute.clone();
            let declared = self.definition.declared(&attribute.name);
            if let Some(kind) = state.interpretation().map(|interpretation| interpretation.kind).or(declared.kind) {
                (attribute.kind, attribute.settled) = (kind, true);
            }
            if let Some(interpretation) = state.interpretation() {
                attribute.whole_digits = state.evidence.sizes[usize::from(interpretation.second_convention)].whole;
            }
            attribute.search = attribute.kind.is_text() && declared.search != Some(false);
            (attribute, state.expected.is_some())
        };
        self.states.iter().map(describe).collect()
    }

    pub(super) fn settle(&mut self) -> Result<Vec<String>> {
        let is = |state: &ColumnState, test: fn(AttributeType) -> bool| {
            state.interpretation().is_some_and(|interpretation| test(interpretation.kind))
        };
        // A file has one decimal mark, so a column that proves it decides for the others.
        let numbers = self.states.iter().filter(|state| state.evidence.values && is(state, AttributeType::is_number));
        let proven = numbers
            .map(|state| state.evidence.ways & NUMBERS)
            .filter(|ways| *ways != NUMBERS)
            .fold(0, |all, ways| all | ways);
        let mut notes = self.notes.clone();
        for state in &mut self.states {
            let name = &state.attribute.name;
            let example = state.evidence.ambiguous.clone().unwrap_or_default();
            if is(state, AttributeType::is_time) && state.evidence.is_ambiguous(DATES) {
                bail!(
                    AmbiguousValue,
                    "{example} in column `{name}` may have the day or the month first; set `date_format` under [source] to \"%d/%m/%Y\" or \"%m/%d/%Y\""
                );
            }
            if is(state, AttributeType::is_number) && state.evidence.is_ambiguous(NUMBERS) {
                let has_comma = example.rsplit('`').nth(1).is_some_and(|value| value.contains(','));
                state.evidence.ways = match proven {
                    POINT | COMMA => proven,
                    _ if !self.semicolons && !has_comma => POINT,
                    _ => bail!(
                        AmbiguousValue,
                        "{example} in column `{name}` may have decimals or thousands; set `decimal_comma` under [source] to true or false"
                    ),
                };
            }
            let signs: String = state.evidence.currencies.iter().collect();
            match state.evidence.currencies.len() {
                1 if is(state, AttributeType::is_number) => {
                    notes.push(format!("column `{name}` was read without its sign {signs}"))
                }
                2.. if is(state, AttributeType::is_number)
                    && !state.expected.as_ref().is_some_and(|expected| expected.declared) =>
                {
                    bail!(
                        AmbiguousValue,
                        "column `{name}` mixes the currencies {signs}; declare its type to read it without them"
                    );
                }
                2.. if is(state, AttributeType::is_text) => {
                    notes.push(format!("column `{name}` is a string, since it mixes the currencies {signs}"))
                }
                _ => {}
            }
            if let Some(stray) = state.evidence.stray.as_ref().filter(|_| is(state, AttributeType::is_text)) {
                notes.push(format!("column `{name}` mostly holds figures, but is a string because of values such as {stray}; declare its type to change that"));
            }
            // Nothing but `NA` and the like is text after all.
            if state.interpretation().is_none() && state.evidence.missing {
                (state.evidence.values, state.evidence.ways) = (true, 0);
            }
            if state
                .expected
                .as_ref()
                .is_some_and(|expected| expected.exact && expected.first_sight && !expected.declared)
                && is(state, AttributeType::is_text)
            {
                notes.push(format!("column `{name}` has whole numbers of more than 18 digits, so it is a string"));
            }
            let changes = state.changes.iter();
            notes.extend(changes.map(|(how, (count, first))| {
                format!("column `{name}`: {count} value(s), such as `{first}`, were {how}")
            }));
        }
        Ok(notes)
    }
}
