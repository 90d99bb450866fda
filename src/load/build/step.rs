//! One step, from its request to a staged generation.

use std::sync::Arc;

use super::judge::{self, Change};
use super::{base, binding};
use crate::engine::{Generation, crash_point};
use crate::load::executor::{self, Executed, Reporter, Surroundings};
use crate::load::merge::{History, Merge, Merged, Stamp};
use crate::load::planner::StepPlan;
use crate::load::workspace::Workspace;
use crate::model::{LastRuns, Result, RowCounts, Step, Time};

/// `number` is the step's place in its job. `micro` is the micro plan whose last runs the job goes by.
pub(in crate::load) fn build_step(
    workspace: &mut Workspace,
    number: usize,
    step: &Step,
    micro: Option<&str>,
) -> Result<()> {
    let dataset = &step.dataset;
    let reporter = Reporter::new(workspace.task, number);
    let stamp = Stamp { job: workspace.task.id, at: Time::now() };
    let before = workspace.record(dataset);
    reporter.update(|report| {
        report.previous_generation = workspace.live.catalog.live(dataset).map(|live| live.name);
        report.rows_before = before.as_ref().map(|record| record.rows);
    });

    let last_runs = before.map_or_else(LastRuns::default, |record| record.last_runs);
    let mut plan = StepPlan::new(step, workspace.config.definition(dataset)?.clone(), micro, last_runs)?;
    let base = base::prepare(workspace, &plan, stamp)?;
    plan.has_base = base.is_some();

    let surroundings = Surroundings {
        plan: &plan,
        base: base.as_deref(),
        config: &workspace.config,
        catalog: &workspace.live.catalog,
        reporter,
    };
    let executed = executor::execute(surroundings, step.upload.as_ref(), || new_merge(workspace, &plan, &base, stamp))?;
    crash_point("read");
    let Executed { merged, schema, vanished, last_runs, named } = executed;
    let Merged { output, counts, removed, at_risk, history, binder, .. } = merged;

    // Finish.
    let was_rolled_back = workspace.record(dataset).is_some_and(|record| record.rolled_back);
    if let Some(history) = &history {
        note_history(workspace, &plan, history)?;
    }
    let has_same_schema = base.as_ref().is_some_and(|base| executor::is_same_schema(&base.schema, &schema));
    if plan.replaces() || step.load.hold || output.has_changed_rows() || !has_same_schema {
        adopt(workspace, &plan, output.finish(schema.clone())?, counts)?;
    }
    workspace.set_last_runs(dataset, last_runs)?;
    if let Some(pending) = workspace.pending.get_mut(dataset) {
        pending.record.rolled_back = false;
    }

    // Bind.
    binding::add_placeholders(workspace, binder, stamp)?;
    if let Some(base) = &base {
        binding::bind_unread_facts(workspace, &base.schema, dataset, was_rolled_back, stamp)?;
    }
    if history.is_some_and(|history| history.has_opened_versions) {
        binding::move_facts_to_new_versions(workspace, dataset, stamp)?;
    }

    // Judge.
    let (Some(after), Some(record)) = (workspace.generation(dataset)?, workspace.record(dataset)) else {
        return Ok(());
    };
    reporter.update(|report| {
        report.generation = Some(record.name.clone()).filter(|name| name.job == stamp.job);
        report.rows_after = Some(record.rows);
        report.rows = counts;
    });
    if !step.load.force {
        let change = Change {
            after: &after,
            rows_after: record.rows,
            schema: &schema,
            vanished,
            counts,
            removed,
            at_risk,
            named,
        };
        workspace.objections.extend(judge::objections(&plan, base.as_deref(), change)?);
    }
    Ok(())
}

fn new_merge(workspace: &Workspace, plan: &StepPlan, base: &Option<Arc<Generation>>, stamp: Stamp) -> Result<Merge> {
    let definition = &plan.definition;
    let draft = workspace.draft(&plan.dataset, if plan.starts_empty { None } else { base.clone() })?;
    let binder = binding::binder(workspace, definition.lookups.iter().map(|lookup| &lookup.dataset))?;
    let mut history = None;
    if definition.dimension.is_some() {
        let last_key = workspace.live.catalog.last_surrogate_key(&plan.dataset)?;
        history = Some(History::new(definition.clone(), base.clone(), plan.behaviour.versions, stamp, last_key));
    }
    let mut merge = Merge::new(plan, base.clone(), draft, stamp, binder, history)?;
    // Hand-written rules may give keys of any identifier.
    let coverage = plan.coverage();
    if let Some(base) = base
        && !coverage.is_whole()
        && !definition.rules.is_empty()
    {
        merge.deletes.confine(&coverage.predicate(&base.schema, definition))?;
    }
    Ok(merge)
}

fn note_history(workspace: &Workspace, plan: &StepPlan, history: &History) -> Result<()> {
    workspace.live.catalog.use_surrogate_keys(&plan.dataset, history.last_key)?;
    if history.postponed > 0 {
        workspace.task.warn(format!(
            "{} new version(s) of {} had an `effective` date no later than the version before, and start just after \
             that one does",
            history.postponed, plan.dataset
        ));
    }
    Ok(())
}

fn adopt(workspace: &mut Workspace, plan: &StepPlan, generation: Generation, counts: RowCounts) -> Result<()> {
    let has_lost_rows = !plan.has_base || (counts.deleted > 0 && !plan.definition.soft_deletes());
    let may_orphan = has_lost_rows && (generation.schema.is_dimension() || plan.resets);
    let pending = workspace.adopt(generation)?;
    pending.may_orphan |= may_orphan;
    if plan.starts_empty {
        pending.record.before_full_load = pending.expected.clone();
    }
    Ok(())
}
