//! What a load has learned of one column, and how it has read that column so far.

use std::collections::BTreeMap;

use super::evidence::{Evidence, Example, Interpretation};
use super::expected::Expected;
use super::purpose::Purpose;
use super::size::Size;
use super::spelling::strftime_format;
use super::ways::{ANY, COMMA, DATES, DAY_FIRST, MONTH_FIRST, NUMBERS, POINT};
use crate::config::{Definition, SourceDefinition};
use crate::model::{Attribute, AttributeType, Conventions, Result};
use crate::source::raw::{Native, SourceColumn};

/// How some batch was read, and whether that could have mattered.
#[derive(PartialEq)]
struct BatchDecision {
    interpretation: Option<Interpretation>,
    values: bool,
    missing: bool,
    ambiguous: bool,
}

impl BatchDecision {
    /// Whether the batch would have other values if it were read as `now` says.
    fn is_overturned_by(&self, now: Interpretation) -> bool {
        if !self.values {
            // Its `NA`s were read as nulls, and would now be text.
            let was_text = self.interpretation.is_some_and(|then| then.kind.is_text());
            return self.missing && now.kind.is_text() && !was_text;
        }
        let Some(then) = self.interpretation else { return false };
        let only_widened = then.kind.is_like(now.kind) && then.kind.scale() <= now.kind.scale();
        let convention_matters = self.ambiguous && !now.kind.is_text();
        !only_widened || (convention_matters && then.convention != now.convention)
    }
}

/// The values that were changed in one way.
struct Changes {
    count: u64,
    first: String,
}

/// What the source as a whole shows of how it writes numbers and dates.
#[derive(Clone, Copy)]
pub(super) struct Hints<'a> {
    /// `POINT`, `COMMA`, both or neither: the marks that some column has proved.
    pub proven: u8,
    /// Whether some file might write `1.234` for a thousand and more.
    pub semicolons: bool,
    /// Whether every file is delimited by commas, as programs that use a decimal point write it.
    pub commas: bool,
    pub remembered: &'a Remembered,
}

/// What earlier loads have proved.
#[derive(Default)]
pub(super) struct Remembered {
    pub conventions: Conventions,
    /// Pushes may come from several senders, so the job says where an earlier one decided.
    pub are_of_pushes: bool,
}

pub(super) struct ColumnState {
    pub attribute: Attribute,
    /// `None` until the source shows the column.
    pub expected: Option<Expected>,
    /// Whether that came from a file with only nulls in it, so that the next file decides anew.
    pub is_provisional: bool,
    pub evidence: Evidence,
    /// Every way that its values were tried in. One that a format or a setting rules out proves nothing.
    pub tried: u8,
    /// What the job should say of the choice of a convention, which is made once however often the source is read.
    convention_note: Option<String>,
    decisions: Vec<BatchDecision>,
    /// By how they were changed.
    changes: BTreeMap<&'static str, Changes>,
}

impl ColumnState {
    pub(super) fn new(attribute: Attribute) -> Self {
        Self {
            attribute,
            expected: None,
            evidence: Evidence::new(ANY),
            tried: 0,
            is_provisional: false,
            convention_note: None,
            decisions: Vec::new(),
            changes: BTreeMap::new(),
        }
    }

    /// Fixes what is expected of the column, when the source first shows it.
    pub(super) fn expect(
        &mut self,
        source: &SourceColumn,
        definition: &Definition,
        options: &SourceDefinition,
        purpose: Purpose,
        keeps_rows: bool,
    ) {
        let attribute = &self.attribute;
        let declared = definition.declared(&attribute.name);
        let source_kind = source.kind();
        let retyped = match (source_kind, attribute.source_type) {
            (Some(now), Some(then)) => purpose == Purpose::Rows && !now.is_like(then) && !source.has_only_nulls,
            _ => false,
        };
        let live_kind = if attribute.settled && !retyped { Some(attribute.kind) } else { None };
        let scale = live_kind.map_or(0, AttributeType::scale).max(source_kind.map_or(0, AttributeType::scale));
        let whole = if keeps_rows && live_kind.is_some() { attribute.whole_digits } else { 0 };
        self.evidence.set_size(Size { whole, scale, ..Size::default() });
        self.is_provisional = source.has_only_nulls;
        self.evidence.clock = source.native == Native::Stamped;
        let date_format = declared.date_format.as_ref().or(options.date_format.as_ref());
        self.expected = Some(Expected {
            kind: declared.kind.or(live_kind).or(source_kind),
            declared: declared.kind.is_some(),
            first_sight: live_kind.is_none(),
            exact: source_kind.is_some_and(AttributeType::is_exact_number),
            date_format: date_format.map(|format| strftime_format(format)),
        });
    }

    fn interpretation(&self) -> Option<Interpretation> {
        self.evidence.decide(self.expected.as_ref()?)
    }

    fn kind(&self) -> Option<AttributeType> {
        self.interpretation().map(|interpretation| interpretation.kind)
    }

    /// Adds a batch's evidence, and says how to read that batch.
    pub(super) fn decide(&mut self, evidence: &Evidence) -> Option<Interpretation> {
        let expected = self.expected.as_ref()?;
        if evidence.values {
            self.evidence.join(evidence, expected);
        }
        self.evidence.missing |= evidence.missing;
        let interpretation = self.interpretation();
        let decision = BatchDecision {
            interpretation,
            values: evidence.values,
            missing: evidence.missing,
            ambiguous: evidence.ambiguous.is_some(),
        };
        if !self.decisions.contains(&decision) {
            self.decisions.push(decision);
        }
        interpretation
    }

    pub(super) fn count_change(&mut self, how: &'static str, text: &str) {
        let changes = self.changes.entry(how).or_insert_with(|| Changes { count: 0, first: text.to_owned() });
        changes.count += 1;
    }

    pub(super) fn is_overturned(&self) -> bool {
        let Some(now) = self.interpretation() else { return false };
        self.decisions.iter().any(|decision| decision.is_overturned_by(now))
    }

    /// Forgets how batches were read, and keeps the evidence.
    pub(super) fn restart(&mut self) {
        self.decisions.clear();
        self.changes.clear();
    }

    pub(super) fn current_attribute(&self, definition: &Definition) -> Attribute {
        let mut attribute = self.attribute.clone();
        let declared = definition.declared(&attribute.name);
        if let Some(interpretation) = self.interpretation() {
            attribute.kind = interpretation.kind;
            attribute.settled |= !self.is_provisional || declared.kind.is_some();
            attribute.whole_digits = self.evidence.size(interpretation.convention).whole;
        } else if let Some(kind) = declared.kind {
            attribute.kind = kind;
            attribute.settled = true;
        }
        attribute.search = attribute.kind.is_text() && declared.search != Some(false);
        attribute
    }

    /// `POINT` or `COMMA` if the column holds numbers that only this mark reads, and otherwise no way.
    pub(super) fn proven_decimal_mark(&self) -> u8 {
        let holds_numbers = self.evidence.values && self.kind().is_some_and(AttributeType::is_number);
        let marks = self.evidence.ways & NUMBERS;
        if holds_numbers && marks != NUMBERS { marks } else { 0 }
    }

    /// Notes the decimal mark or the order of day and month, if only one reads its values.
    pub(super) fn note_proven(&self, conventions: &mut Conventions) {
        if !self.evidence.values {
            return;
        }
        let Some(kind) = self.kind() else { return };
        let (both, second, proven) = match kind {
            kind if kind.is_number() => (NUMBERS, COMMA, &mut conventions.decimal_comma),
            kind if kind.is_time() => (DATES, MONTH_FIRST, &mut conventions.month_first),
            _ => return,
        };
        let remaining = self.evidence.ways & both;
        if self.tried & both == both && remaining.count_ones() == 1 {
            proven.0.insert(self.attribute.name.clone(), remaining == second);
        }
    }

    /// Makes the last decisions, and adds what the job should mention to `notes`.
    pub(super) fn settle(&mut self, hints: Hints, notes: &mut Vec<String>) -> Result<()> {
        self.settle_convention(hints)?;
        if let Some(note) = &self.convention_note {
            notes.push(note.clone());
        }
        self.check_currencies(notes)?;
        let name = &self.attribute.name;
        if let Some(stray) = &self.evidence.stray
            && self.kind().is_some_and(AttributeType::is_text)
        {
            notes.push(format!("column `{name}` mostly holds figures, but is a string because of values such as {stray}; declare its type to change that"));
        }
        if let Some((longer, shorter)) = &self.evidence.merged
            && self.kind().is_some_and(AttributeType::is_number)
        {
            notes.push(format!(
                "{longer} in column `{name}` was read as the same number as `{shorter}`; declare the column a string \
                 if they differ, or a number to end this warning"
            ));
        }
        // A column of nothing but `NA` and the like is text.
        if self.interpretation().is_none() && self.evidence.missing {
            self.evidence.values = true;
            self.evidence.ways = 0;
        }
        if let Some(Expected { exact: true, first_sight: true, declared: false, .. }) = self.expected
            && self.kind().is_some_and(AttributeType::is_text)
        {
            notes.push(format!("column `{name}` has whole numbers of more than 18 digits, so it is a string"));
        }
        for (how, Changes { count, first }) in &self.changes {
            notes.push(format!("column `{name}`: {count} value(s), such as `{first}`, were {how}"));
        }
        Ok(())
    }

    /// Chooses between two conventions that both read every value, or fails.
    fn settle_convention(&mut self, hints: Hints) -> Result<()> {
        let Some(kind) = self.kind() else { return Ok(()) };
        let Some(example) = self.evidence.ambiguous.clone() else { return Ok(()) };
        if kind.is_time() && self.evidence.is_ambiguous(DATES) {
            self.evidence.ways = self.choose_date_order(&example, hints.remembered)?;
        } else if kind.is_number() && self.evidence.is_ambiguous(NUMBERS) {
            self.evidence.ways = self.choose_decimal_mark(&example, hints)?;
        }
        Ok(())
    }

    /// Gives `DAY_FIRST` or `MONTH_FIRST`.
    fn choose_date_order(&mut self, example: &Example, remembered: &Remembered) -> Result<u8> {
        let name = &self.attribute.name;
        let Some(month_first) = remembered.conventions.month_first.of(name) else {
            bail!(
                AmbiguousValue,
                "{example} in column `{name}` may have the day or the month first; set `date_format` under [source] to \"%d/%m/%Y\" or \"%m/%d/%Y\""
            );
        };
        if remembered.are_of_pushes {
            self.note_earlier_push(example, if month_first { "the month first" } else { "the day first" });
        }
        Ok(if month_first { MONTH_FIRST } else { DAY_FIRST })
    }

    /// Gives `POINT` or `COMMA`.
    fn choose_decimal_mark(&mut self, example: &Example, hints: Hints) -> Result<u8> {
        if hints.proven == POINT || hints.proven == COMMA {
            return Ok(hints.proven);
        }
        let name = &self.attribute.name;
        let has_comma = example.text.contains(',');
        let conventions = &hints.remembered.conventions;
        let marks = if hints.commas { &conventions.decimal_comma_among_commas } else { &conventions.decimal_comma };
        if let Some(decimal_comma) = marks.of(name) {
            // A point is what a program's file has unless it shows otherwise.
            if hints.remembered.are_of_pushes && (decimal_comma || has_comma) {
                self.note_earlier_push(example, if decimal_comma { "a decimal comma" } else { "a decimal point" });
            }
            return Ok(if decimal_comma { COMMA } else { POINT });
        }
        if !hints.semicolons && !has_comma {
            return Ok(POINT);
        }
        // In an attribute that has decimals already, the comma may be the mark that its earlier files had.
        let had_decimals = self.attribute.settled && self.attribute.kind != AttributeType::Integer;
        if hints.commas && hints.proven == 0 && !had_decimals {
            self.convention_note = Some(format!(
                "{example} in column `{name}` was read as thousands; set `decimal_comma` under [source] to true if \
                 it has decimals, or to false to end this warning"
            ));
            return Ok(POINT);
        }
        bail!(
            AmbiguousValue,
            "{example} in column `{name}` may have decimals or thousands; set `decimal_comma` under [source] to true or false"
        )
    }

    fn note_earlier_push(&mut self, example: &Example, how: &str) {
        let name = &self.attribute.name;
        self.convention_note =
            Some(format!("{example} in column `{name}` was read with {how}, as an earlier push had"));
    }

    fn check_currencies(&self, notes: &mut Vec<String>) -> Result<()> {
        let Some(kind) = self.kind() else { return Ok(()) };
        let name = &self.attribute.name;
        let signs: String = self.evidence.currencies.iter().collect();
        let sign_count = self.evidence.currencies.len();
        let is_declared = self.expected.as_ref().is_some_and(|expected| expected.declared);
        if sign_count == 1 && kind.is_number() {
            notes.push(format!("column `{name}` was read without its sign {signs}"));
        }
        if sign_count > 1 && kind.is_number() && !is_declared {
            bail!(
                AmbiguousValue,
                "column `{name}` mixes the currencies {signs}; declare its type to read it without them"
            );
        }
        if sign_count > 1 && kind.is_text() {
            notes.push(format!("column `{name}` is a string, since it mixes the currencies {signs}"));
        }
        Ok(())
    }
}
