//! Divides the process's memory budget.

use std::sync::LazyLock;

use sysinfo::{Pid, Process, ProcessRefreshKind, ProcessesToUpdate, System};

use super::settings::Server;

const MB: u64 = 1 << 20;
/// For what nothing counts: the program, its threads' stacks, the catalog and small allocations.
const UNCOUNTED_BYTES: u64 = 32 * MB;

/// In bytes.
#[derive(Debug, PartialEq)]
pub(crate) struct MemoryShares {
    pub result_cache: usize,
    /// For the column cache, queries and loads.
    pub pool: usize,
    /// The most of the pool that the column cache may take.
    pub column_cache: usize,
}

impl MemoryShares {
    pub(crate) fn of(server: &Server) -> Self {
        let budget = match server.memory_mb {
            Some(megabytes) => megabytes.saturating_mul(MB),
            None => *AVAILABLE_BYTES / 10 * 6,
        };
        let result_cache = server.result_cache_mb.saturating_mul(MB).min(budget / 4);
        // The allocator rounds sizes up, and keeps freed pages for a while.
        let allocator = budget / 8;
        let pool = (budget - result_cache - allocator).saturating_sub(UNCOUNTED_BYTES).min(isize::MAX as u64 / 2);
        let column_cache = server.column_cache_mb.unwrap_or(u64::MAX).saturating_mul(MB).min(pool);
        Self { result_cache: result_cache as usize, pool: pool as usize, column_cache: column_cache as usize }
    }
}

/// The machine's memory, or the limit of this process's container or service.
static AVAILABLE_BYTES: LazyLock<u64> = LazyLock::new(|| {
    let mut system = System::new().expect("Liveset builds only for systems that sysinfo knows");
    system.refresh_memory();
    let own_id = Pid::from_u32(std::process::id());
    system.refresh_processes_specifics(ProcessesToUpdate::Some(&[own_id]), false, ProcessRefreshKind::nothing());
    match system.process(own_id).and_then(Process::cgroup_limits) {
        Some(limits) => limits.total_memory,
        None => system.total_memory(),
    }
});

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_caches_stay_inside_the_budget() {
        // The budget and the two caches' settings, then the result cache, the pool and the column cache.
        for ((memory_mb, result_cache_mb, column_cache_mb), expected) in [
            ((2_048, 64, None), [64, 1_696, 1_696]),
            ((2_048, 0, Some(100)), [0, 1_760, 100]),
            ((128, 64, Some(1_024)), [32, 48, 48]),
        ] {
            let server = Server { memory_mb: Some(memory_mb), result_cache_mb, column_cache_mb, ..Server::default() };
            let shares = MemoryShares::of(&server);
            assert_eq!([shares.result_cache, shares.pool, shares.column_cache].map(|bytes| bytes >> 20), expected);
        }
    }
}
