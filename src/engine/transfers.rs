//! Moves several files at once, since each waits for a round trip.

use std::sync::atomic::{AtomicUsize, Ordering};

use crate::model::{Error, Result};

/// Each holds one file in memory.
const AT_ONCE: usize = 4;

/// Starts them in order, and starts none after one has failed.
pub(super) fn each_in_parallel<T: Sync>(items: &[T], transfer: impl Fn(&T) -> Result<()> + Sync) -> Result<()> {
    let next = AtomicUsize::new(0);
    let work = || {
        while let Some(item) = items.get(next.fetch_add(1, Ordering::Relaxed)) {
            transfer(item).inspect_err(|_| next.store(items.len(), Ordering::Relaxed))?;
        }
        Ok(())
    };
    std::thread::scope(|scope| {
        let threads: Vec<_> = items.iter().take(AT_ONCE).map(|_| scope.spawn(work)).collect();
        threads.into_iter().try_for_each(|thread| thread.join().map_err(Error::from_panic)?)
    })
}
