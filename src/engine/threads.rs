//! The threads that write a draft.

use std::collections::VecDeque;
use std::thread::JoinHandle;

use crate::model::{Error, Result};

/// Oldest first. They inherit the priority of the thread that starts them.
pub(super) struct Threads<T>(VecDeque<JoinHandle<Result<T>>>);

impl<T: Send + 'static> Threads<T> {
    pub(super) fn new() -> Self {
        Self(VecDeque::new())
    }

    pub(super) fn start(&mut self, work: impl FnOnce() -> Result<T> + Send + 'static) {
        self.0.push_back(std::thread::spawn(work));
    }

    /// Waits until at most `running` are left, and gives the results of the others.
    pub(super) fn collect(&mut self, running: usize) -> Result<Vec<T>> {
        let mut results = Vec::new();
        while self.0.len() > running
            && let Some(oldest) = self.0.pop_front()
        {
            results.push(oldest.join().map_err(Error::from_panic)??);
        }
        Ok(results)
    }
}

impl<T> Drop for Threads<T> {
    /// A failed draft is about to be removed, and a late write would bring its files or its index back.
    fn drop(&mut self) {
        for thread in self.0.drain(..) {
            let _ = thread.join();
        }
    }
}
