//! Asks recent questions of a job's generations before they go live.
//!
//! A computed or related column is made by the first query that needs it, and a swap makes those of the dataset and
//! of its neighbours useless. So the job makes them again while the old generations still answer.

use std::collections::{BTreeSet, VecDeque};
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use super::Live;
use super::access::Caller;
use super::answer::Basis;
use super::prepared::Prepared;
use super::snapshot::Snapshot;
use crate::engine::Generation;
use crate::model::query::Query;
use crate::model::{Budget, DatasetKey, Result, bytes_of_json};

const MOST_QUESTIONS: usize = 32;
/// A larger one holds a long list of values, and is seldom asked twice.
const MOST_QUESTION_BYTES: usize = 64 << 10;
/// Every swap within this time asks a question again. After it, only the next one does.
const REMEMBERED_FOR: Duration = Duration::from_secs(15 * 60);
/// The most that a swap waits.
const MOST_TIME: Duration = Duration::from_secs(10);

#[derive(Clone)]
struct Question {
    dataset: DatasetKey,
    query: Arc<Query>,
    caller: Caller,
    /// Its own, and those that it reached.
    datasets: BTreeSet<DatasetKey>,
    asked: Instant,
}

/// The latest first.
#[derive(Default)]
pub(super) struct RecentQuestions(Mutex<VecDeque<Question>>);

impl RecentQuestions {
    pub(super) fn note(&self, prepared: &Prepared, basis: &Basis) {
        let Prepared { query, caller, .. } = prepared;
        let is_large = || bytes_of_json(&serde_json::to_value(query).unwrap_or_default()) > MOST_QUESTION_BYTES;
        if query.cursor.is_some() || query.generation.is_some() || is_large() {
            return;
        }
        let dataset = prepared.generation().name.dataset.clone();
        let datasets = basis.related.iter().map(|name| name.dataset.clone()).chain([dataset.clone()]).collect();
        let mut questions = self.0.lock();
        questions.retain(|earlier| earlier.dataset != dataset || earlier.query != *query);
        questions.push_front(Question {
            dataset,
            query: query.clone(),
            caller: caller.clone(),
            datasets,
            asked: Instant::now(),
        });
        questions.truncate(MOST_QUESTIONS);
    }
}

impl Live {
    /// A question that fails is left for its asker to meet. `check` stops the rehearsal if the job is cancelled.
    pub(crate) fn rehearse(&self, incoming: &[Arc<Generation>], check: impl Fn() -> Result<()>) -> Result<()> {
        let is_changed = |dataset: &DatasetKey| incoming.iter().any(|generation| generation.name.dataset == *dataset);
        let is_due = |question: &Question| question.datasets.iter().any(is_changed);
        let questions: Vec<Question> = {
            let mut recent = self.recent.0.lock();
            let due = recent.iter().filter(|question| is_due(question)).cloned().collect();
            recent.retain(|question| !is_due(question) || question.asked.elapsed() < REMEMBERED_FOR);
            due
        };
        let snapshot = Arc::new(Snapshot::with(&self.snapshot(), incoming));
        let budget = Budget::new(Some(Instant::now() + MOST_TIME), self.engines.columns.pool.clone());
        for Question { dataset, query, caller, .. } in questions {
            check()?;
            let prepared = self.prepare(&snapshot, dataset.as_str(), Query::clone(&query), &caller, &budget);
            let _ = prepared.and_then(|prepared| prepared.compute(&self.catalog.owner));
        }
        Ok(())
    }
}
