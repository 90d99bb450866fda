//! One reading of a source: the rows' way from typed batches into the merge.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use super::marks::{self, Finished, Newest};
use super::scopes::Coverage;
use super::{Intent, schema};
use crate::config::Config;
use crate::load::Service;
use crate::load::last_runs::controller_kinds;
use crate::load::merge::Merge;
use crate::load::task::Task;
use crate::load::workspace::Workspace;
use crate::model::scan::Predicate;
use crate::model::{
    AttributeType, Code, Error, Identifier, LastRuns, LoadReport, LoadType, Mark, Name, Origin, PushOperation,
    QueryReport, Rejection, Result, Schema, Time, find_name, limits, suggest, time,
};
use crate::source::{Typed, Typer};

pub(super) struct Reading<'a> {
    pub service: &'a Service,
    pub task: &'a Task,
    pub config: Arc<Config>,
    pub intent: &'a Intent<'a>,
    pub typer: &'a Typer,
    pub merge: Merge,
    pub schema: Schema,
    pub languages: BTreeSet<String>,
    pub rejections: Rejections<'a>,
    /// Rows taken for each identifier.
    pub identifier_rows: BTreeMap<Identifier, u64>,
    newest: Newest,
    pub finished: Vec<Finished>,
    /// This attempt's snapshot, if the load covers the whole dataset.
    pub whole: Option<Mark>,
    /// The rows whose keys have all been read, so that those not read are gone.
    pub compared: Vec<Coverage>,
    pub last_runs: LastRuns,
    /// Whether whole rows were asked of the source, so that a column it did not show has vanished.
    pub read_rows: bool,
}

pub(super) struct Outcome {
    pub merge: Merge,
    pub schema: Schema,
    pub vanished: Vec<Name>,
    pub last_runs: LastRuns,
    /// The identifiers that the request named, whose own shrinking is checked.
    pub named: Vec<Identifier>,
}

/// Lists rejected rows on the job, and fails it when there are too many.
pub(super) struct Rejections<'a> {
    task: &'a Task,
    number: usize,
    allowed: u64,
    pub count: u64,
}

impl Rejections<'_> {
    pub(super) fn add(&mut self, code: Code, rejection: Rejection) -> Result<()> {
        self.count += 1;
        let message = rejection.message.clone();
        self.task.with(|job| {
            let report = &mut job.loads[self.number];
            report.rows.rejected = self.count;
            report.rejected.extend((report.rejected.len() < limits::LISTED_REJECTIONS).then_some(rejection));
        });
        match self.allowed {
            allowed if self.count <= allowed => Ok(()),
            0 => Err(Error::new(code, message)),
            allowed => Err(Error::new(
                code,
                format!("more rows were rejected than checks.max_rejected ({allowed}) allows; the last: {message}"),
            )),
        }
    }
}

impl<'a> Reading<'a> {
    pub(super) fn new(workspace: &Workspace<'a>, intent: &'a Intent, typer: &'a Typer, merge: Merge) -> Result<Self> {
        let Workspace { service, task, config, .. } = workspace;
        let languages = BTreeSet::new();
        let reading = Self {
            service,
            task,
            config: config.clone(),
            intent,
            typer,
            merge,
            schema: schema::compose(intent, config, typer.attributes(), &languages, false)
                .or_else(|error| if intent.fresh { Ok(Schema::default()) } else { Err(error) })?,
            languages,
            rejections: Rejections {
                task,
                number: intent.number,
                allowed: intent.definition.checks.max_rejected,
                count: 0,
            },
            identifier_rows: BTreeMap::new(),
            newest: Newest::default(),
            finished: Vec::new(),
            whole: None,
            compared: Vec::new(),
            last_runs: intent.last_runs.clone(),
            read_rows: false,
        };
        reading
            .report(|report| (report.rows, report.queries, report.rejected, report.identifiers) = Default::default());
        Ok(reading)
    }

    pub(super) fn report(&self, change: impl FnOnce(&mut LoadReport)) {
        self.task.progress(|job| change(&mut job.loads[self.intent.number]));
    }

    /// `done` is the share of this step that has been read.
    pub(super) fn show_progress(&self, done: f64) {
        self.task.progress(|job| {
            let steps = job.request.steps().len().max(1) as f64;
            job.progress = Some(((self.intent.number as f64 + done.min(1.0)) * 100.0 / steps) as u8);
        });
    }

    pub(super) fn refresh_schema(&mut self, complete: bool) -> Result<()> {
        self.schema = schema::compose(self.intent, &self.config, self.typer.attributes(), &self.languages, complete)?;
        Ok(())
    }

    pub(super) fn controller_kinds(&self) -> Vec<Option<AttributeType>> {
        controller_kinds(&self.intent.definition, Some(&self.schema))
    }

    /// The attributes that these names in the definition stand for.
    pub(super) fn resolve(&self, names: &[String]) -> Vec<Name> {
        names
            .iter()
            .map(|name| self.schema.find(name).map_or_else(|| name.as_str().into(), |attribute| attribute.name.clone()))
            .collect()
    }

    pub(super) fn require_key(&self, purpose: &str) -> Result<()> {
        if self.schema.key.is_empty() && !self.schema.attributes.is_empty() {
            bail!(
                MissingKey,
                "{purpose} needs a key, and {} has none; set `key` in its definition and run a full load",
                self.intent.dataset
            );
        }
        Ok(())
    }

    /// Drops the rows outside `coverage`, since a source may give more than was asked. Of whole rows, notes
    /// their identifiers and their newest change.
    pub(super) fn admit(&mut self, typed: &mut Typed, coverage: &Coverage, whole_rows: bool) -> Result<()> {
        let definition = &self.intent.definition;
        let controllers = self.resolve(definition.controllers());
        let by_identifier = !controllers.is_empty() && (!coverage.is_whole() || self.intent.is(LoadType::Sequential));
        // Keys and updates need not carry their controllers.
        let by_identifier =
            by_identifier && (whole_rows || controllers.iter().all(|name| typed.batch.column(name).is_some()));
        let (mut identifiers, mut numbers) = (Vec::new(), Vec::new());
        if by_identifier {
            if let Some(missing) =
                controllers.iter().find(|name| typed.batch.rows > 0 && self.schema.find(name).is_none())
            {
                let hint = suggest(missing, self.schema.attributes.iter().map(|attribute| &*attribute.name));
                bail!(
                    SchemaChanged,
                    "`sequential.controller` names the column `{missing}`, which {} does not have{hint}",
                    typed.source
                );
            }
            (identifiers, numbers) = Identifier::of_rows(&typed.batch, &controllers);
            let covered: Vec<bool> = identifiers.iter().map(coverage.matcher(&self.controller_kinds())).collect();
            let rows: Vec<u32> =
                (0..typed.batch.rows as u32).filter(|row| covered[numbers[*row as usize] as usize]).collect();
            numbers = rows.iter().map(|row| numbers[*row as usize]).collect();
            typed.keep(&rows);
        }
        if !whole_rows {
            return Ok(());
        }
        let mut stamps = vec![None; typed.batch.rows];
        for column in self
            .resolve(&definition.incremental.changed.0)
            .iter()
            .filter_map(|name| typed.batch.column(name))
            .filter(|column| column.kind.is_time())
        {
            // A date may be any zone's, and the earliest such day starts fourteen hours before UTC's.
            let instant = |number: i64| {
                Time(if column.kind == AttributeType::Date { number * time::DAY - 14 * time::HOUR } else { number })
            };
            stamps
                .iter_mut()
                .enumerate()
                .for_each(|(row, newest)| *newest = column.cell(row).number().map(instant).max(*newest));
        }
        self.newest.whole = stamps.iter().copied().flatten().max().max(self.newest.whole);
        let mut own = vec![(0, None); identifiers.len()];
        numbers.iter().zip(stamps).for_each(|(number, stamp)| {
            own[*number as usize] = (own[*number as usize].0 + 1, own[*number as usize].1.max(stamp))
        });
        for (identifier, (rows, newest)) in identifiers.into_iter().zip(own).filter(|(_, (rows, _))| *rows > 0) {
            identifier.check_length()?;
            if let Some(newest) = newest {
                self.newest
                    .own
                    .entry(identifier.clone())
                    .and_modify(|known| *known = newest.max(*known))
                    .or_insert(newest);
            }
            *self.identifier_rows.entry(identifier).or_insert(0) += rows;
        }
        Ok(())
    }

    /// Makes the last decisions about types. If they overturn earlier ones, the source must be read again.
    pub(super) fn settle_types(&mut self) -> Result<()> {
        let notes = self.typer.settle()?;
        if self.typer.is_overturned() {
            bail!(
                Interrupted,
                "the columns' types kept changing while the source was read; declare them under [attributes]"
            );
        }
        notes.into_iter().for_each(|note| self.task.warn(note));
        Ok(())
    }

    pub(super) fn conclude(mut self) -> Result<Outcome> {
        let (intent, shown) = (self.intent, self.typer.attributes());
        let (definition, base) = (&intent.definition, intent.base.as_ref().map(|base| &base.schema));
        let judged = self.read_rows
            && shown.iter().any(|(_, shown)| *shown)
            && intent.push().is_none_or(|operation| operation == PushOperation::Replace);
        let unseen = shown.iter().filter(|(attribute, shown)| judged && !shown && attribute.origin == Origin::Source);
        let vanished: Vec<Name> = unseen.map(|(attribute, _)| attribute.name.clone()).collect();
        let is_vanished = |name: &str| find_name(name, vanished.iter().map(|name| &**name)).is_some();
        if let Some((setting, name)) = definition.required().into_iter().find(|(_, name)| is_vanished(name)) {
            bail!(SchemaChanged, "the column `{name}`, which `{setting}` names, has vanished from the source");
        }
        self.refresh_schema(true)?;
        self.warn_about_schema(base);
        for (purpose, needs_key) in [
            ("a soft delete", definition.soft_deletes()),
            ("deletes.archived_until", definition.deletes.archived_until.is_some()),
            ("[languages]", definition.languages.is_some()),
        ] {
            if needs_key {
                self.require_key(purpose)?;
            }
        }
        let compared = base.map_or(Predicate::NEVER, |base| {
            Predicate::Any(self.compared.iter().map(|coverage| coverage.predicate(base, definition)).collect())
        });
        self.merge.close(&compared, &self.schema)?;
        self.report_updates();

        let kinds = self.controller_kinds();
        self.finished.iter_mut().for_each(|done| {
            done.unit.identifier = done.unit.identifier.as_ref().map(|identifier| identifier.canonical(&kinds))
        });
        match intent.push() {
            // The rows are no longer the source's, so the next incremental load must read them all.
            Some(PushOperation::Replace) => self.last_runs = LastRuns::default(),
            Some(_) => {}
            None => marks::record(intent, &mut self.last_runs, &self.finished, &self.newest, self.whole),
        }
        let named: Vec<Identifier> = self
            .finished
            .iter()
            .filter(|_| !intent.scopes.is_empty())
            .filter_map(|done| done.unit.identifier.clone())
            .collect();
        for identifier in
            named.iter().filter(|named| intent.replaces() && !self.identifier_rows.contains_key(named)).take(10)
        {
            self.task.warn(format!("the source has no row for identifier `{identifier}`"));
        }
        self.merge.counts.rejected = self.rejections.count;
        Ok(Outcome { merge: self.merge, schema: self.schema, vanished, last_runs: self.last_runs, named })
    }

    fn warn_about_schema(&self, base: Option<&Schema>) {
        let names = || self.schema.attributes.iter().map(|attribute| &*attribute.name);
        for declared in self
            .intent
            .definition
            .attributes
            .keys()
            .filter(|name| names().next().is_some() && self.schema.find(name).is_none())
        {
            self.task.warn(format!(
                "[attributes] declares `{declared}`, which the source does not have{}",
                suggest(declared, names())
            ));
        }
        let is_patch = self.intent.push().is_some_and(|operation| operation != PushOperation::Replace);
        for new in names().filter(|name| is_patch && base.is_some_and(|base| base.exact(name).is_none())) {
            self.task.warn(format!("the rows sent have added the attribute `{new}`"));
        }
        for old in base.iter().filter(|_| !self.intent.fresh).flat_map(|base| &base.attributes) {
            if let Some(new) = self
                .schema
                .exact(&old.name)
                .filter(|new| new.kind.is_exact_number() && new.kind.scale() < old.kind.scale())
            {
                self.task.warn(format!(
                    "`{}` went from {} to {}, so the values already loaded were rounded",
                    old.name, old.kind, new.kind
                ));
            }
        }
    }

    fn report_updates(&self) {
        for (rule, matched, given) in self.merge.updates_matched() {
            // Updates meet their rows later and all together, so a rule's total goes on its last query.
            let is_own = |query: &&mut QueryReport| query.operation == "update" && query.rule.unwrap_or(1) == rule;
            self.report(|report| {
                report.queries.iter_mut().rfind(is_own).into_iter().for_each(|query| query.matched = Some(matched))
            });
            if matched < given && self.intent.coverage().is_whole() {
                self.task.warn(format!(
                    "{} of {given} update(s) named a key that {} does not have, and changed nothing",
                    given - matched,
                    self.intent.dataset
                ));
            }
        }
    }
}
