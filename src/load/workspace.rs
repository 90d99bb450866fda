//! The datasets as one job sees them: what is live, overlaid with what the job has built so far.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::task::Task;
use crate::catalog::{GenerationRecord, Status};
use crate::config::Config;
use crate::engine::{Draft, Generation};
use crate::live::Live;
use crate::model::{DatasetKey, Error, GenerationName, LoadReport, Lookup, Result, SourceStates};

/// A dataset's state once the job commits.
#[derive(Clone)]
pub(super) struct Pending {
    pub generation: Arc<Generation>,
    pub record: GenerationRecord,
    /// What was live when the job read it.
    pub expected: Option<GenerationName>,
    /// Whether facts might now refer to dimension rows that are not there.
    pub may_orphan: bool,
}

impl Pending {
    /// Whether another generation goes live, rather than the live one with other last runs.
    pub(super) fn swaps(&self) -> bool {
        self.expected.as_ref() != Some(&self.record.name)
    }
}

pub(super) struct Workspace<'a> {
    pub live: &'a Live,
    pub task: &'a Task,
    pub config: Arc<Config>,
    pub pending: BTreeMap<DatasetKey, Pending>,
    /// Failed checks that no `force` waived.
    pub objections: Vec<Error>,
}

impl<'a> Workspace<'a> {
    pub(super) fn new(live: &'a Live, task: &'a Task) -> Self {
        Self { live, task, config: live.config(), pending: BTreeMap::new(), objections: Vec::new() }
    }

    pub(super) fn generation(&self, dataset: &DatasetKey) -> Result<Option<Arc<Generation>>> {
        let snapshot = self.live.snapshot();
        match (self.pending.get(dataset), snapshot.damaged.get(dataset)) {
            (Some(pending), _) => Ok(Some(pending.generation.clone())),
            (None, Some(damage)) => Err(damage.clone()),
            (None, None) => Ok(snapshot.generations.get(dataset).cloned()),
        }
    }

    /// The datasets that have a lookup that is `chosen`, whether or not the config still defines them.
    pub(super) fn facts_with(&self, chosen: impl Fn(&DatasetKey, &Lookup) -> bool) -> Vec<DatasetKey> {
        let state = self.live.catalog.state();
        let unchanged = state.live_generations().filter(|record| !self.pending.contains_key(&record.name.dataset));
        let mut facts = Vec::new();
        for record in unchanged.chain(self.pending.values().map(|pending| &pending.record)) {
            if record.schema.lookups.iter().any(|lookup| chosen(&record.name.dataset, lookup)) {
                facts.push(record.name.dataset.clone());
            }
        }
        facts
    }

    /// The generations that would go live.
    pub(super) fn incoming(&self) -> Vec<Arc<Generation>> {
        self.pending.values().filter(|pending| pending.swaps()).map(|pending| pending.generation.clone()).collect()
    }

    pub(super) fn record(&self, dataset: &DatasetKey) -> Option<GenerationRecord> {
        match self.pending.get(dataset) {
            Some(pending) => Some(pending.record.clone()),
            None => self.live.catalog.live(dataset),
        }
    }

    pub(super) fn draft(&self, dataset: &DatasetKey, inherited: Option<Arc<Generation>>) -> Result<Draft> {
        if !self.task.with(|job| job.claims.contains(dataset)) {
            bail!(
                Conflict,
                "the config changed after this job was accepted, and it would now write {dataset} too; send it again"
            );
        }
        let name = GenerationName { dataset: dataset.clone(), job: self.task.id };
        if self.live.catalog.state().generation(&name).is_some() {
            bail!(Conflict, "generation {name} is committed already, and never changes; start a new load");
        }
        let engine = self.config.definition(dataset)?.engine();
        self.live.engines.draft(name, engine, inherited, self.task.cancel.clone())
    }

    pub(super) fn stage(
        &mut self,
        generation: Arc<Generation>,
        record: GenerationRecord,
        expected: Option<GenerationName>,
    ) -> &mut Pending {
        let dataset = record.name.dataset.clone();
        let may_orphan = self.pending.remove(&dataset).is_some_and(|earlier| earlier.may_orphan);
        self.pending.entry(dataset).or_insert(Pending { generation, record, expected, may_orphan })
    }

    /// Takes a generation that this job has built. Its last runs are those of the one before it.
    pub(super) fn adopt(&mut self, generation: Generation) -> Result<&mut Pending> {
        let dataset = generation.name.dataset.clone();
        let parent = self.live.catalog.live(&dataset).map(|live| live.name);
        let earlier = self.record(&dataset);
        let record = GenerationRecord {
            name: generation.name.clone(),
            status: Status::Held,
            schema: generation.schema.clone(),
            rows: generation.served_rows()?,
            bytes: generation.bytes(),
            parent: parent.clone(),
            before_full_load: earlier.as_ref().and_then(|earlier| earlier.before_full_load.clone()),
            sources: earlier.map_or_else(SourceStates::default, |earlier| earlier.sources),
            plan_members: self.task.with(|job| job.plan().map(|_| job.claims.clone())).unwrap_or_default(),
            rolled_back: false,
            swapped_at: None,
            backup: None,
        };
        Ok(self.stage(Arc::new(generation), record, parent))
    }

    /// Changes what the dataset's generation remembers of its sources. It need not be a new one.
    pub(super) fn set_source_states(&mut self, dataset: &DatasetKey, sources: SourceStates) -> Result<()> {
        if let Some(pending) = self.pending.get_mut(dataset) {
            pending.record.sources = sources;
            return Ok(());
        }
        let (Some(generation), Some(live)) = (self.generation(dataset)?, self.record(dataset)) else {
            bail!(Conflict, "{dataset} has not been loaded yet, so it has no last runs");
        };
        let expected = Some(live.name.clone());
        self.stage(generation, GenerationRecord { sources, ..live }, expected);
        Ok(())
    }

    /// Records on the job that it changed a dataset besides the one that it was asked to.
    pub(super) fn report_also(&self, dataset: &DatasetKey, kind: &str, describe: impl FnOnce(&mut LoadReport)) {
        let Some(pending) = self.pending.get(dataset) else { return };
        let mut report = LoadReport::new(dataset.clone(), kind);
        report.generation = Some(pending.record.name.clone());
        report.previous_generation = pending.expected.clone();
        report.rows_after = Some(pending.record.rows);
        describe(&mut report);
        self.task.with(|job| job.loads.push(report));
    }
}
