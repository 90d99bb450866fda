//! The rows' way from any source into the merge: typed, held to the load's identifiers, and counted.

use std::collections::BTreeSet;

use super::delete_by_query;
use super::identifiers::{IdentifierTally, RowIdentifiers, keep_changed_since};
use super::rejections::Rejections;
use super::reporter::QueryCounts;
use super::schema::{Extent, names_in, require_key};
use super::stream::{Producer, Stop, count_rows, text_batches, typed_batches};
use super::surroundings::Surroundings;
use super::translations::Translations;
use crate::config::Operation;
use crate::load::merge::{Merge, Rank, missing_key};
use crate::load::planner::Coverage;
use crate::model::scan::Predicate;
use crate::model::{Attribute, AttributeType, Batch, Code, Error, Key, Name, Result, Schema, Time, suggest, system};
use crate::source::{Purpose, Typed, Typer};

/// What to do with the rows of a query or a file.
pub(super) struct Handling<'h> {
    pub operation: Operation,
    pub rank: Rank,
    pub coverage: &'h Coverage,
    /// The source's clock at its snapshot.
    pub clock: Time,
    /// For a file, which cannot be asked for only its changes.
    pub changed_since: Option<Time>,
    pub after_each_batch: &'h dyn Fn(),
}

pub(super) struct Intake<'a> {
    pub around: Surroundings<'a>,
    pub typer: &'a Typer,
    pub merge: Merge,
    /// As far as the columns are known.
    pub schema: Schema,
    pub rejections: Rejections<'a>,
    pub identifiers: IdentifierTally,
    /// Whether whole rows were asked of the source, so that a column that it did not show has vanished.
    pub has_asked_for_rows: bool,
    languages: BTreeSet<String>,
}

impl<'a> Intake<'a> {
    pub(super) fn new(around: Surroundings<'a>, typer: &'a Typer, merge: Merge) -> Result<Self> {
        let schema = match around.schema_rules().compose(typer.attributes(), &BTreeSet::new(), Extent::SoFar) {
            // The base's columns need not fit the definition, since they are about to be replaced.
            Err(_) if around.plan.step.starts_empty => Schema::default(),
            composed => composed?,
        };
        Ok(Self {
            around,
            typer,
            merge,
            schema,
            rejections: Rejections::new(around.reporter, around.plan.step.definition.checks.max_rejected),
            identifiers: IdentifierTally::default(),
            has_asked_for_rows: false,
            languages: BTreeSet::new(),
        })
    }

    /// Goes on with the step's next source, whose rows join those taken so far.
    pub(super) fn turn_to(&mut self, around: Surroundings<'a>, typer: &'a Typer) {
        self.around = around;
        self.typer = typer;
        self.has_asked_for_rows = false;
    }

    pub(super) fn refresh_schema(&mut self) -> Result<()> {
        self.set_schema(self.typer.attributes(), Extent::SoFar)
    }

    /// `attributes` pairs each with whether the source has shown it.
    pub(super) fn set_schema(&mut self, attributes: Vec<(Attribute, bool)>, extent: Extent) -> Result<()> {
        self.schema = self.around.schema_rules().compose(attributes, &self.languages, extent)?;
        Ok(())
    }

    pub(super) fn controllers(&self) -> Vec<Name> {
        names_in(&self.schema, self.around.plan.step.definition.controllers())
    }

    pub(super) fn controller_kinds(&self) -> Vec<Option<AttributeType>> {
        self.around.plan.step.definition.controller_kinds(Some(&self.schema))
    }

    pub(super) fn require_key(&self, purpose: &str) -> Result<()> {
        require_key(&self.schema, &self.around.plan.step, purpose)
    }

    /// Takes the rows of one query or file. Those of a dataset with languages wait in `translations`.
    pub(super) fn take(
        &mut self,
        handling: &Handling,
        produce: Producer,
        translations: &mut Translations,
    ) -> Result<QueryCounts, Stop> {
        let identifying = [self.schema.key.clone(), self.controllers()].concat();
        let purpose = match handling.operation {
            Operation::Upsert => Purpose::Rows,
            Operation::Update => Purpose::Patches,
            Operation::Delete | Operation::Keys => Purpose::Only(&identifying),
            Operation::DeleteByQuery => return Ok(self.delete_by_query(produce, handling.coverage)?),
        };
        self.has_asked_for_rows |= handling.operation == Operation::Upsert;
        let mut deleted = 0;
        let read = typed_batches(self.typer, self.around.reporter.cancel(), purpose, produce, |mut typed| {
            let rows = typed.batch.rows;
            self.receive(&mut typed, purpose)?;
            self.narrow(&mut typed, handling)?;
            deleted += self.apply(typed, handling, translations)?;
            self.rejections.end_batch(rows)
        });
        // The rejected rows came before whatever else has stopped the reading.
        self.rejections.check()?;
        let rows = read?;
        Ok(QueryCounts { rows, matched: (handling.operation == Operation::Delete).then_some(deleted) })
    }

    /// The rows in the columns `names`, typed as the dataset's. None of them is merged.
    pub(super) fn read_columns(&mut self, names: &[Name], produce: Producer) -> Result<Vec<Batch>, Stop> {
        let mut batches = Vec::new();
        typed_batches(self.typer, self.around.reporter.cancel(), Purpose::Only(names), produce, |mut typed| {
            self.receive(&mut typed, Purpose::Only(names))?;
            batches.push(typed.batch);
            Ok(())
        })?;
        Ok(batches)
    }

    /// Names the rows' source, and deals with the rows that could not be typed, and with new columns.
    fn receive(&mut self, typed: &mut Typed, purpose: Purpose) -> Result<()> {
        if let Some(name) = self.around.plan.name() {
            set_source(typed, name)?;
        }
        for rejection in std::mem::take(&mut typed.rejected) {
            // A key that cannot be read would be taken for a deleted one.
            if let Purpose::Only(_) = purpose {
                return Err(Error::new(Code::UnreadableValue, rejection.message));
            }
            self.merge.counts.read += 1;
            self.rejections.add(Code::UnreadableValue, rejection)?;
        }
        self.refresh_schema()?;
        // A load that replaces the rows leaves only what it read, unless that would put a false delete into the history.
        let plan = self.around.plan;
        if !plan.step.replaces() || plan.step.definition.has_history() {
            self.merge.deletes.note_unreadable(&typed.unreadable, &self.schema)?;
        }
        Ok(())
    }

    /// Drops the rows that the load is not about. Of whole rows, notes their identifiers and their newest change.
    fn narrow(&mut self, typed: &mut Typed, handling: &Handling) -> Result<()> {
        let (plan, controllers) = (self.around.plan, self.controllers());
        let are_whole_rows = handling.operation == Operation::Upsert;
        if !are_whole_rows {
            self.require_key(&format!("`{}`", handling.operation.name()))?;
        } else if !plan.step.replaces() {
            self.require_key("a load that does not replace the rows")?;
        }
        let goes_by_identifier = !handling.coverage.is_whole() || plan.step.behaviour.by_identifier;
        // Keys and updates need not carry their controllers.
        let has_controllers = are_whole_rows || controllers.iter().all(|name| typed.batch.column(name).is_some());
        let mut identifiers = None;
        if plan.source.is_named() && are_whole_rows {
            self.check_has_key(typed)?;
        }
        if !controllers.is_empty() && goes_by_identifier && has_controllers {
            self.check_controllers(typed, &controllers)?;
            let kinds = self.controller_kinds();
            identifiers = Some(RowIdentifiers::keep_covered(typed, &controllers, &kinds, handling.coverage));
        }
        let changed = names_in(&self.schema, &plan.step.definition.incremental.changed.0);
        if are_whole_rows {
            self.identifiers.add(&typed.batch, &changed, handling.clock, identifiers)?;
        }
        if let Some(since) = handling.changed_since {
            keep_changed_since(typed, &changed, since);
        }
        (handling.after_each_batch)();
        Ok(())
    }

    fn check_controllers(&self, typed: &Typed, controllers: &[Name]) -> Result<()> {
        match controllers.iter().find(|name| self.schema.find(name).is_none()) {
            Some(missing) if typed.batch.rows > 0 && !self.around.plan.source.is_named() => {
                let hint = suggest(missing, self.schema.attributes.iter().map(|attribute| &*attribute.name));
                let source = &typed.source;
                bail!(
                    SchemaChanged,
                    "`sequential.controller` names the column `{missing}`, which {source} does not have{hint}"
                )
            }
            _ => Ok(()),
        }
    }

    /// Gives the number of rows that a delete has found.
    fn apply(&mut self, typed: Typed, handling: &Handling, translations: &mut Translations) -> Result<u64> {
        if handling.operation == Operation::Keys {
            self.check_has_key(&typed)?;
            self.merge.deletes.note_present(&typed.batch, &self.schema)?;
            return Ok(0);
        }
        self.merge.counts.read += typed.batch.rows as u64;
        self.around.reporter.update(|report| report.rows.read = self.merge.counts.read);
        if handling.operation == Operation::Delete {
            return self.delete_keys(&typed);
        }
        if self.around.plan.step.definition.languages.is_some() {
            self.require_key("[languages]")?;
            translations.memory.absorb(self.merge.count_waiting(&typed.batch));
            translations.add(typed, &self.schema, &mut self.rejections)?;
        } else {
            self.merge_rows(typed, handling)?;
        }
        Ok(0)
    }

    fn merge_rows(&mut self, typed: Typed, handling: &Handling) -> Result<()> {
        let reject = &mut |code, rejection| self.rejections.add(code, rejection);
        if handling.operation == Operation::Update {
            self.merge.update(typed, handling.rank, &self.schema, reject)
        } else {
            self.merge.upsert(typed, handling.rank, &self.schema, reject)
        }
    }

    /// Merges the rows that have waited for all their languages.
    pub(super) fn merge_translations(&mut self, translations: Translations, handling: &Handling) -> Result<()> {
        if translations.is_empty() {
            return Ok(());
        }
        self.languages.extend(translations.languages_met());
        self.refresh_schema()?;
        let schema = self.schema.clone();
        for typed in translations.combined(&schema, handling.operation) {
            self.merge_rows(typed?, handling)?;
        }
        self.rejections.check()
    }

    fn check_has_key(&self, typed: &Typed) -> Result<()> {
        match self.schema.key.iter().find(|part| typed.batch.column(part).is_none()) {
            Some(part) if typed.batch.rows > 0 => {
                bail!(MissingKey, "{} has no column `{part}`, which is part of the key", typed.source)
            }
            _ => Ok(()),
        }
    }

    fn delete_keys(&mut self, typed: &Typed) -> Result<u64> {
        self.check_has_key(typed)?;
        for (row, key) in Key::of_rows(&typed.batch, &self.schema.key).iter().enumerate() {
            if key.is_none() {
                self.rejections.add(Code::MissingKey, missing_key(typed, row, &self.schema))?;
            }
        }
        self.merge.deletes.mark_keys(&typed.batch, &self.schema)
    }

    /// The rows that the result names go, within the identifiers being loaded.
    fn delete_by_query(&mut self, produce: Producer, coverage: &Coverage) -> Result<QueryCounts> {
        let result = text_batches(self.around.reporter.cancel(), produce)?;
        let mut matched = 0;
        if let Some(base) = self.around.base {
            let named = delete_by_query::named_rows(&result, &base.schema, self.typer.zone())?;
            let covered = self.around.plan.rows_within(coverage, &base.schema);
            matched = self.merge.deletes.mark_where(Predicate::All(vec![covered, named]))?;
            if matched == 0
                && let Some(warning) = delete_by_query::missing_wildcard(&result)?
            {
                self.around.reporter.warn(warning);
            }
        }
        Ok(QueryCounts { rows: count_rows(&result), matched: Some(matched) })
    }
}

/// Rows may bring their `_source`, as exported ones do, if it is the right one.
fn set_source(typed: &mut Typed, name: &str) -> Result<()> {
    if let Some(column) = typed.batch.column(system::SOURCE) {
        for (row, line) in typed.lines.iter().enumerate() {
            let value = column.value(row);
            if !value.is_null() && value.to_string() != name {
                bail!(
                    UnreadableValue,
                    "{} {} {line}: `_source` is `{value}`, and these rows go to `{name}`",
                    typed.source,
                    typed.unit
                );
            }
        }
    }
    typed.absent.retain(|(column, _)| &**column != system::SOURCE);
    typed.batch.set_source(name);
    typed.unreadable.set_source(name);
    Ok(())
}
