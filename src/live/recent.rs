//! The latest queries that needed computed or related columns.

use std::collections::{BTreeSet, VecDeque};
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use super::access::Caller;
use crate::model::query::Query;
use crate::model::{DatasetKey, GenerationName, bytes_of_json};

const MOST_QUESTIONS: usize = 32;
/// A larger one holds a long list of values, and is seldom asked twice.
const MOST_QUESTION_BYTES: usize = 64 << 10;
/// Every swap within this time asks a question again. After it, only the next one does.
const REMEMBERED_FOR: Duration = Duration::from_secs(15 * 60);

#[derive(Clone)]
pub(super) struct Question {
    pub dataset: DatasetKey,
    pub query: Arc<Query>,
    pub caller: Caller,
    /// Its own, and those that it reached.
    datasets: BTreeSet<DatasetKey>,
    asked: Instant,
}

/// The latest first.
#[derive(Default)]
pub(super) struct RecentQuestions(Mutex<VecDeque<Question>>);

impl RecentQuestions {
    pub(super) fn note(&self, dataset: &DatasetKey, query: &Arc<Query>, caller: &Caller, related: &[GenerationName]) {
        let is_large = || bytes_of_json(&serde_json::to_value(query).unwrap_or_default()) > MOST_QUESTION_BYTES;
        if query.cursor.is_some() || query.generation.is_some() || is_large() {
            return;
        }
        let datasets = related.iter().map(|name| &name.dataset).chain([dataset]).cloned().collect();
        let question = Question {
            dataset: dataset.clone(),
            query: query.clone(),
            caller: caller.clone(),
            datasets,
            asked: Instant::now(),
        };
        let mut questions = self.0.lock();
        questions.retain(|earlier| earlier.dataset != question.dataset || earlier.query != question.query);
        questions.push_front(question);
        questions.truncate(MOST_QUESTIONS);
    }

    /// Those that read a dataset which `is_changed`.
    pub(super) fn due(&self, is_changed: impl Fn(&DatasetKey) -> bool) -> Vec<Question> {
        let is_due = |question: &Question| question.datasets.iter().any(&is_changed);
        let mut questions = self.0.lock();
        let due = questions.iter().filter(|question| is_due(question)).cloned().collect();
        questions.retain(|question| !is_due(question) || question.asked.elapsed() < REMEMBERED_FOR);
        due
    }
}
