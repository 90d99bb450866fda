//! One step, from its request to a staged generation.

use std::sync::Arc;

use super::judge::{self, Change};
use super::{base, binding, naming};
use crate::config::Config;
use crate::engine::{Generation, crash_point};
use crate::load::executor::{self, Executed, Execution, Reporter, Sessions};
use crate::load::merge::{History, Merge, Merged, Stamp};
use crate::load::planner::{Reset, SourcePlan, StepPlan};
use crate::load::workspace::Workspace;
use crate::model::scan::Predicate;
use crate::model::{LogLevel, Result, RowCounts, SourceStates, Step, Time};

/// `number` is the step's place in its job. `micro` is the micro plan whose last runs the job goes by.
pub(in crate::load) fn build_step(
    workspace: &mut Workspace,
    sessions: &mut Sessions,
    number: usize,
    step: &Step,
    micro: Option<&str>,
) -> Result<()> {
    let dataset = &step.dataset;
    LogLevel::set_for_thread(step.load.log_level);
    let _in_step = tracing::info_span!("job", job = workspace.task.id.0, %dataset).entered();
    let reporter = Reporter::new(workspace.task, number);
    let stamp = Stamp { job: workspace.task.id, at: Time::now() };
    reporter.update(|report| {
        report.previous_generation = workspace.live.catalog.live(dataset).map(|live| live.name);
        report.rows_before = workspace.record(dataset).map(|record| record.rows);
    });

    let mut plan = StepPlan::new(step, workspace.config.definition(dataset)?.clone(), micro)?;
    for lookup in &plan.definition.lookups {
        // The facts must not be bound to a dimension whose key is about to change.
        if naming::name_source(workspace, &lookup.dataset)? {
            workspace.report_also(&lookup.dataset, "name_source", |report| report.rows_before = report.rows_after);
        }
    }
    let base = base::prepare(workspace, &plan, stamp)?;
    plan.has_base = base.is_some();
    let plan = Arc::new(plan);
    let states = match workspace.record(dataset) {
        Some(record) if plan.reset != Reset::Dataset => record.sources,
        _ => SourceStates::default(),
    };
    let source_plans = plan_sources(&plan, &states, &workspace.config);

    let execution = Execution {
        plans: &source_plans,
        states: &states,
        upload: step.upload.as_ref(),
        base: base.as_deref(),
        config: &workspace.config,
        catalog: &workspace.live.catalog,
        reporter,
    };
    let executed = execution.run(sessions, || new_merge(workspace, &plan, &source_plans, &base, stamp))?;
    sessions.close_unread_from(number + 1);
    crash_point("read");
    let Executed { merged, schema, states, outcomes } = executed;
    let Merged { output, counts, removed, at_risk, history, binder, .. } = merged;

    tracing::debug!(?counts, "merged");

    // Finish.
    let was_rolled_back = workspace.record(dataset).is_some_and(|record| record.rolled_back);
    if let Some(history) = &history {
        note_history(workspace, &plan, history)?;
    }
    let has_same_schema = base.as_ref().is_some_and(|base| executor::is_same_schema(&base.schema, &schema));
    if plan.replaces() || step.load.hold || output.has_changed_rows() || !has_same_schema {
        adopt(workspace, &plan, output.finish(schema.clone())?, counts)?;
    }
    workspace.set_source_states(dataset, states)?;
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
            counts,
            removed,
            at_risk,
            sources: source_plans.iter().zip(&outcomes).collect(),
        };
        workspace.objections.extend(judge::objections(&plan, base.as_deref(), change)?);
    }
    Ok(())
}

fn plan_sources(plan: &Arc<StepPlan>, states: &SourceStates, config: &Config) -> Vec<SourcePlan> {
    let mut plans = Vec::new();
    for source in &plan.sources {
        let state = states.get(source.name.as_deref()).cloned().unwrap_or_default();
        plans.push(SourcePlan::new(plan.clone(), source.clone(), state, config.recipe(&plan.definition, source)));
    }
    plans
}

fn new_merge(
    workspace: &Workspace,
    plan: &StepPlan,
    sources: &[SourcePlan],
    base: &Option<Arc<Generation>>,
    stamp: Stamp,
) -> Result<Merge> {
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
    if let Some(base) = base
        && sources.iter().any(|plan| !plan.coverage().is_whole() && !plan.source.rules.is_empty())
    {
        let covered = sources.iter().map(|plan| plan.rows_within(&plan.coverage(), &base.schema));
        merge.deletes.confine(&Predicate::Any(covered.collect()))?;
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
    let may_orphan = has_lost_rows && (generation.schema.is_dimension() || plan.reset != Reset::Nothing);
    let pending = workspace.adopt(generation)?;
    pending.may_orphan |= may_orphan;
    if plan.starts_empty {
        pending.record.before_full_load = pending.expected.clone();
    }
    Ok(())
}
