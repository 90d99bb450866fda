//! Waits for a server, but not past a cancellation or a time-out.

use std::time::Duration;

use tokio::runtime::Runtime;

use super::contract::failed;
use crate::config::Connection;
use crate::model::{Cancel, Result};

/// Drives one connection on the thread that reads from it, so the socket is only read as fast as rows are used.
pub(super) struct Waiter {
    pub runtime: Runtime,
    cancel: Cancel,
    connect_timeout: Duration,
    stall_timeout: Duration,
}

impl Waiter {
    pub(super) fn new(connection: &Connection, cancel: &Cancel) -> Result<Self> {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().map_err(failed)?;
        Ok(Self {
            runtime,
            cancel: cancel.clone(),
            connect_timeout: connection.connect_timeout.0,
            stall_timeout: connection.stall_timeout.0,
        })
    }

    pub(super) fn connect<T>(&self, work: impl Future<Output = T>) -> Result<T> {
        self.wait(work, self.connect_timeout, "connect_timeout")
    }

    pub(super) fn answer<T>(&self, work: impl Future<Output = T>) -> Result<T> {
        self.wait(work, self.stall_timeout, "stall_timeout")
    }

    /// Waits a few seconds for work whose result does not matter, such as closing the connection.
    pub(super) fn wait_briefly(&self, work: impl Future) {
        self.runtime.block_on(async { drop(tokio::time::timeout(Duration::from_secs(3), work).await) });
    }

    fn wait<T>(&self, work: impl Future<Output = T>, limit: Duration, setting: &str) -> Result<T> {
        let started = std::time::Instant::now();
        let mut work = std::pin::pin!(work);
        self.runtime.block_on(async {
            loop {
                if let Ok(done) = tokio::time::timeout(Duration::from_millis(50), &mut work).await {
                    return Ok(done);
                }
                self.cancel.check()?;
                if started.elapsed() > limit {
                    bail!(SourceFailed, "timed out: the server sent nothing for {limit:?}, which is its `{setting}`");
                }
            }
        })
    }
}
