//! Builds one step of a job: reads the source into a merge, and stages the generation that results.

mod base;
mod delete_by_query;
mod fetch;
mod files;
mod journal;
mod languages;
mod marks;
mod probe;
mod queries;
mod reading;
mod schema;
mod scopes;
mod spool;
mod statements;
mod units;

use std::sync::Arc;

pub(crate) use probe::probe;

use self::reading::Reading;
use super::checks;
use super::merge::{Binder, History, Merge, Stamp, rebind};
use super::workspace::Workspace;
use crate::config::Definition;
use crate::engine::crash_point;
use crate::engine::{Generation, RowSet};
use crate::model::{Code, DatasetKey, LastRuns, LoadReport, LoadType, PushOperation, Result, Scope, Step, Time};
use crate::source::Typer;

/// Each further reading of a source settles at least one column's type, so this is never reached in practice.
const READINGS: usize = 50;

/// What a step is to do, fixed before its source is read.
struct Intent<'a> {
    step: &'a Step,
    /// Which of the job's loads it is.
    number: usize,
    dataset: &'a DatasetKey,
    definition: Arc<Definition>,
    /// The identifiers named; none for the whole dataset.
    scopes: Vec<Scope>,
    micro: Option<&'a str>,
    /// What the new generation is compared with. None for a first load or a reset.
    base: Option<Arc<Generation>>,
    last_runs: LastRuns,
    /// Whether it starts from nothing, rather than from a fork of the base.
    fresh: bool,
    stamp: Stamp,
}

impl Intent<'_> {
    fn push(&self) -> Option<PushOperation> {
        self.step.upload.as_ref().map(|upload| upload.operation)
    }

    /// Whether the rows read replace all that they cover.
    fn replaces(&self) -> bool {
        self.push().map_or(self.step.load.kind.replaces(), |operation| operation == PushOperation::Replace)
    }

    /// Whether rows that the source no longer has are looked for.
    fn compares_keys(&self) -> bool {
        let detects = self.is(LoadType::Incremental) && self.step.load.detect.unwrap_or(self.definition.deletes.detect);
        self.replaces() || self.is(LoadType::Deletes) || detects
    }

    fn is(&self, kind: LoadType) -> bool {
        self.push().is_none() && self.step.load.kind == kind
    }
}

pub(super) fn step(workspace: &mut Workspace, number: usize, step: &Step, micro: Option<&str>) -> Result<()> {
    let (task, dataset) = (workspace.task, &step.dataset);
    let definition = workspace.config.definition(dataset)?.clone();
    let before = workspace.record(dataset);
    let live = workspace.service.live.catalog.live(dataset).map(|live| live.name);
    task.with(|job| {
        (job.loads[number].previous_generation, job.loads[number].rows_before) =
            (live, before.as_ref().map(|record| record.rows))
    });
    let mut intent = Intent {
        step,
        number,
        dataset,
        scopes: definition.scopes(&step.load)?,
        definition,
        micro,
        base: None,
        last_runs: before
            .as_ref()
            .filter(|_| !step.load.reset)
            .map(|record| record.last_runs.clone())
            .unwrap_or_default(),
        fresh: false,
        stamp: Stamp { job: task.id, at: Time::now() },
    };
    intent.fresh = step.load.reset || (intent.replaces() && intent.scopes.is_empty());
    intent.base = base::prepare(workspace, &intent)?;

    let typer = typer(workspace, &intent);
    let mut readings = 1;
    let reading = loop {
        match read(workspace, &intent, &typer) {
            Err(error) if error.code == Code::Interrupted && readings < READINGS => typer.restart(),
            result => break result?,
        }
        readings += 1;
    };
    let outcome = reading.conclude()?;
    crash_point("read");
    stage(workspace, &intent, outcome)
}

fn typer(workspace: &Workspace, intent: &Intent) -> Typer {
    let source = &intent.definition.source;
    let connection = source.connection.as_ref().and_then(|name| workspace.config.settings.connections.get(name));
    let zone =
        source.timezone.as_ref().or(connection.map(|connection| &connection.timezone)).cloned().unwrap_or_default();
    let keeps_rows = !intent.fresh || intent.definition.has_history();
    Typer::new(
        intent.definition.clone(),
        zone.0,
        intent.base.as_ref().map_or(&[], |base| &base.schema.attributes),
        keeps_rows,
    )
}

/// One reading of the source, from its start.
fn read<'a>(workspace: &Workspace<'a>, intent: &'a Intent, typer: &'a Typer) -> Result<Reading<'a>> {
    let Intent { definition, dataset, base, fresh, .. } = intent;
    let draft = workspace.draft(dataset, base.clone().filter(|_| !fresh))?;
    let binder = Binder::new(workspace, definition.lookups.iter().map(|lookup| &lookup.dataset))?;
    let mut merge = Merge::new(definition.clone(), base.clone(), *fresh, draft, intent.stamp, binder)?;
    if definition.dimension.is_some() {
        merge.history = Some(History::new(
            workspace.service.live.catalog.last_surrogate_key(dataset)?,
            intent.is(LoadType::Historical),
        ));
    }
    if let (Some(base), coverage) = (base, intent.coverage())
        && !coverage.is_whole()
        && !definition.rules.is_empty()
    {
        merge.confine(&coverage.predicate(&base.schema, definition))?;
    }
    let mut reading = Reading::new(workspace, intent, typer, merge)?;
    match (&intent.step.upload, &definition.source.file) {
        (Some(upload), _) => reading.read_upload(upload)?,
        (None, Some(pattern)) => reading.read_files(pattern)?,
        (None, None) => reading.read_database()?,
    }
    reading.settle_types()?;
    Ok(reading)
}

/// Finishes the generation, judges it, and updates the datasets that depend on it.
fn stage(workspace: &mut Workspace, intent: &Intent, outcome: reading::Outcome) -> Result<()> {
    let Intent { dataset, definition, base, stamp, step, .. } = intent;
    let reading::Outcome { mut merge, schema, vanished, last_runs, named } = outcome;
    let (counts, history, removed) = (merge.counts, merge.history.take(), std::mem::take(&mut merge.removed));
    let at_risk = merge.at_risk()?;
    let rolled_back = workspace.record(dataset).is_some_and(|record| record.rolled_back);
    let mut binder = Binder::new(workspace, std::iter::empty())?;
    std::mem::swap(&mut binder, &mut merge.binder);
    let same_schema = base.as_ref().is_some_and(|base| schema::is_same(&base.schema, &schema));
    let needs_generation = intent.replaces() || step.load.hold || merge.has_changed_rows() || !same_schema;
    if let Some(history) = &history {
        workspace.service.live.catalog.use_surrogate_keys(dataset, history.last_key)?;
        if history.postponed > 0 {
            workspace.task.warn(format!("{} new version(s) of {dataset} had an `effective` date no later than the version before, and start just after that one does", history.postponed));
        }
    }
    if needs_generation {
        let pending = workspace.adopt(merge.finish(schema.clone())?)?;
        if intent.fresh {
            pending.record.before_full_load = pending.expected.clone();
        }
        let lost_rows = base.is_none() || (counts.deleted > 0 && !definition.soft_deletes());
        pending.may_orphan |= lost_rows && (schema.is_dimension() || step.load.reset);
    }
    workspace.set_last_runs(dataset, last_runs)?;
    workspace.pending.get_mut(dataset).into_iter().for_each(|pending| pending.record.rolled_back = false);
    binder.add_placeholders(workspace, *stamp)?;

    // Facts that this step did not read again still need the lookups that are new, whose rows were replaced, or
    // whose versions were opened after the generation that a rollback brought back.
    let suspects: Vec<DatasetKey> =
        workspace.pending.iter().filter(|(_, pending)| pending.may_orphan).map(|(key, _)| key.clone()).collect();
    if let Some(base) = base {
        rebind(
            workspace,
            dataset,
            |lookup| {
                !base.schema.lookups.contains(lookup)
                    || suspects.contains(&lookup.dataset)
                    || (rolled_back && lookup.at.is_some())
            },
            *stamp,
        )?;
    }
    if history.is_some_and(|history| history.opened) {
        for facts in workspace.task.job().claims {
            let moved = rebind(workspace, &facts, |lookup| lookup.dataset == **dataset && lookup.at.is_some(), *stamp)?;
            if moved > 0 {
                workspace.report_also(&facts, "rebind", |report| report.rows.updated = moved);
            }
        }
    }

    let (Some(after), Some(record)) = (workspace.generation(dataset)?, workspace.record(dataset)) else {
        return Ok(());
    };
    let describe = |report: &mut LoadReport| {
        report.generation = Some(record.name.clone()).filter(|name| name.job == stamp.job);
        (report.rows_after, report.rows) = (Some(record.rows), counts);
    };
    workspace.task.with(|job| describe(&mut job.loads[intent.number]));
    if !step.load.force {
        workspace.objections.extend(checks::min_rows(dataset.as_str(), record.rows, definition.checks.min_rows));
        if let Some(base) = base {
            workspace.objections.extend(checks::schema(&base.schema, &schema, &vanished, definition));
            let removed = Some(&removed).filter(|_| !base.schema.key.is_empty() && !schema.key.is_empty());
            let (rows, limit) = ([base.served_rows()?, record.rows], definition.checks.max_shrink);
            let risked = at_risk.as_ref().map(|rows| base.count(rows)).transpose()?;
            workspace.objections.extend(checks::shrink(
                dataset.as_str(),
                rows,
                removed.map(RowSet::len),
                risked,
                limit,
            ));
            if !named.is_empty() && counts.deleted + counts.updated > 0 {
                workspace.objections.extend(scopes::shrunken(intent, &named, [base, &after], removed, at_risk)?);
            }
        }
    }
    Ok(())
}
