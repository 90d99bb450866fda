//! Shares the cores among scans.
//!
//! A scan's own thread always works, so a cheap query never waits for a dear one. It takes helpers only for cores that
//! no scan is using, and they leave between two tasks once another scan needs the core.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Duration, Instant};

use crate::model::{Error, Result};

/// The threads that are working on a scan, in the whole process.
static BUSY_CORES: AtomicUsize = AtomicUsize::new(0);

/// Counts its thread as busy while it lives.
pub(super) struct BusyCore(());

impl BusyCore {
    pub(super) fn take() -> Self {
        BUSY_CORES.fetch_add(1, Ordering::Relaxed);
        Self(())
    }

    fn take_if_free(cores: usize) -> Option<Self> {
        let if_free = |busy: usize| (busy < cores).then_some(busy + 1);
        BUSY_CORES.fetch_update(Ordering::Relaxed, Ordering::Relaxed, if_free).ok().map(|_| Self(()))
    }
}

impl Drop for BusyCore {
    fn drop(&mut self) {
        BUSY_CORES.fetch_sub(1, Ordering::Relaxed);
    }
}

/// The numbers of the tasks that nobody has started.
struct Tasks {
    next: AtomicUsize,
    count: usize,
}

impl Tasks {
    fn take(&self) -> Option<usize> {
        Some(self.next.fetch_add(1, Ordering::Relaxed)).filter(|task| *task < self.count)
    }

    /// A failure leaves the other threads nothing more to start.
    fn end_on_failure(&self, outcome: Result<()>) -> Result<()> {
        if outcome.is_err() {
            self.next.store(self.count, Ordering::Relaxed);
        }
        outcome
    }
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Workers {
    /// The cores that all scans share.
    pub cores: usize,
    /// The most threads for one list of tasks, the caller's included.
    pub threads: usize,
    /// The least work that must be left for a helper to be worth starting.
    pub worthwhile: Duration,
}

impl Workers {
    pub(super) fn alone(self) -> Self {
        Self { threads: 1, ..self }
    }

    /// For tasks that are known to be long.
    pub(super) fn at_once(self) -> Self {
        Self { worthwhile: Duration::ZERO, ..self }
    }

    /// Runs `work` for each task, on a state that each thread makes with `start`. Gives the states: at least one.
    /// The calling thread must hold a [`BusyCore`].
    pub(super) fn fold<S: Send>(
        self,
        count: usize,
        start: impl Fn() -> S + Sync,
        work: impl Fn(&mut S, usize) -> Result<()> + Sync,
    ) -> Result<Vec<S>> {
        let tasks = Tasks { next: AtomicUsize::new(0), count };
        let help = |first_task: usize, _core: BusyCore| -> Result<S> {
            let mut state = start();
            tasks.end_on_failure(work(&mut state, first_task))?;
            while BUSY_CORES.load(Ordering::Relaxed) <= self.cores
                && let Some(task) = tasks.take()
            {
                tasks.end_on_failure(work(&mut state, task))?;
            }
            Ok(state)
        };
        let started = Instant::now();
        std::thread::scope(|scope| {
            let mut helpers = Vec::new();
            let mut own_state = start();
            while let Some(task) = tasks.take() {
                while helpers.len() + 1 < self.threads
                    && self.is_worth_a_helper(started, task, count)
                    && let Some(core) = BusyCore::take_if_free(self.cores)
                    && let Some(first_task) = tasks.take()
                {
                    let help = &help;
                    helpers.push(scope.spawn(move || help(first_task, core)));
                }
                tasks.end_on_failure(work(&mut own_state, task))?;
            }
            if helpers.is_empty() {
                return Ok(vec![own_state]);
            }
            // While this thread waits, a helper that has tasks of its own may use its core.
            BUSY_CORES.fetch_sub(1, Ordering::Relaxed);
            let outcomes: Vec<_> = helpers.into_iter().map(|helper| helper.join()).collect();
            BUSY_CORES.fetch_add(1, Ordering::Relaxed);
            let mut states = vec![own_state];
            for outcome in outcomes {
                states.push(outcome.map_err(Error::from_panic)??);
            }
            Ok(states)
        })
    }

    /// The results of `work`, in the order of the tasks.
    pub(super) fn map<T: Send>(self, count: usize, work: impl Fn(usize) -> Result<T> + Sync) -> Result<Vec<T>> {
        let by_thread = self.fold(count, Vec::new, |results, task| {
            results.push((task, work(task)?));
            Ok(())
        })?;
        let mut results: Vec<(usize, T)> = by_thread.into_iter().flatten().collect();
        results.sort_by_key(|(task, _)| *task);
        Ok(results.into_iter().map(|(_, result)| result).collect())
    }

    /// Judges the work that is left by the pace so far.
    fn is_worth_a_helper(self, started: Instant, done: usize, count: usize) -> bool {
        if self.worthwhile.is_zero() {
            return true;
        }
        let elapsed = started.elapsed();
        let left = elapsed.as_nanos() * (count - done) as u128 / done.max(1) as u128;
        done > 0 && elapsed >= self.worthwhile / 8 && left >= self.worthwhile.as_nanos()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const THREE: Workers = Workers { cores: usize::MAX, threads: 3, worthwhile: Duration::ZERO };

    #[test]
    fn every_task_is_done_once_and_every_helper_has_a_share() {
        let _core = BusyCore::take();
        assert_eq!(THREE.map(100, Ok), Ok((0..100).collect()));
        let thread_of_each = THREE.map(3, |_| Ok(std::thread::current().id())).unwrap();
        assert_ne!(thread_of_each[0], thread_of_each[1]);
    }

    #[test]
    fn no_helper_starts_while_the_cores_are_busy() {
        let _core = BusyCore::take();
        let threads = Workers { cores: 1, ..THREE }.map(20, |_| Ok(std::thread::current().id())).unwrap();
        assert_eq!(threads, [std::thread::current().id(); 20]);
    }

    #[test]
    fn a_helper_s_failure_is_the_result() {
        let _core = BusyCore::take();
        let outcome = THREE.map(9, |task| if task == 1 { Err(fault!(Damaged, "no")) } else { Ok(()) });
        assert_eq!(outcome, Err(fault!(Damaged, "no")));
    }
}
