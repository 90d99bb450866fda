//! Has the allocator give back its freed pages when the process nears its budget.
//!
//! jemalloc keeps them for some ten seconds, which makes loads much faster, but lets a burst of large tables that are
//! made and dropped take far more than is ever in use.

use std::ptr::null_mut;

use sysinfo::{Pid, Process, ProcessRefreshKind, ProcessesToUpdate, System};

pub(super) fn trim_above(most_resident_bytes: usize) {
    if resident_bytes().is_some_and(|bytes| bytes > most_resident_bytes as u64) {
        return_freed_pages();
    }
}

fn resident_bytes() -> Option<u64> {
    let mut system = System::new().ok()?;
    let own_id = Pid::from_u32(std::process::id());
    let only_memory = ProcessRefreshKind::nothing().without_tasks().with_memory();
    system.refresh_processes_specifics(ProcessesToUpdate::Some(&[own_id]), false, only_memory);
    system.process(own_id).map(Process::memory)
}

#[allow(unsafe_code)]
fn return_freed_pages() {
    // SAFETY: the name is a C string, and this control reads and writes no value. 4096 stands for all arenas.
    unsafe { tikv_jemalloc_sys::mallctl(c"arena.4096.purge".as_ptr(), null_mut(), null_mut(), null_mut(), 0) };
}
