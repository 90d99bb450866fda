//! Keeps generations open for the cursors that read them.
//!
//! An open generation holds its files, so it stays readable after cleanup has removed its folder.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use super::Caller;
use crate::engine::Generation;
use crate::model::GenerationName;

/// Most answers carry a cursor that nobody follows, so frequent swaps would otherwise pile up generations.
const UNFOLLOWED_PER_DATASET: usize = 16;
const FOLLOWED_PER_DATASET: usize = 64;

struct Lease {
    generation: Arc<Generation>,
    renewed: Instant,
    lifetime: Duration,
    followed: bool,
    /// Whether it was held when it was opened, so that only admins may read through this lease.
    held: bool,
}

#[derive(Default)]
pub(super) struct Leases(Mutex<BTreeMap<GenerationName, Lease>>);

impl Leases {
    pub(super) fn get(&self, name: &GenerationName, caller: &Caller) -> Option<Arc<Generation>> {
        let leases = self.0.lock();
        let usable = |lease: &&Lease| lease.renewed.elapsed() < lease.lifetime && (!lease.held || caller.is_admin());
        let generation = leases.get(name).filter(usable).map(|lease| lease.generation.clone());
        // One that has met damage is opened anew, since its files may have been mended.
        generation.filter(|generation| generation.damage().is_none())
    }

    pub(super) fn renew(&self, generation: &Arc<Generation>, lifetime: Duration, followed: bool, held: bool) {
        let mut leases = self.0.lock();
        let followed = followed || leases.get(&generation.name).is_some_and(|lease| lease.followed);
        leases.insert(
            generation.name.clone(),
            Lease { generation: generation.clone(), renewed: Instant::now(), lifetime, followed, held },
        );
    }

    pub(super) fn expire(&self) {
        let mut leases = self.0.lock();
        let mut newest_first: Vec<_> = leases.iter().collect();
        newest_first.sort_by_key(|(_, lease)| std::cmp::Reverse(lease.renewed));
        let mut counts = BTreeMap::new();
        newest_first.retain(|(name, lease)| {
            let count = counts.entry((&name.dataset, lease.followed)).or_insert(0);
            *count += 1;
            lease.renewed.elapsed() >= lease.lifetime
                || *count > if lease.followed { FOLLOWED_PER_DATASET } else { UNFOLLOWED_PER_DATASET }
        });
        let expired: Vec<GenerationName> = newest_first.into_iter().map(|(name, _)| name.clone()).collect();
        let released: Vec<_> = expired.iter().filter_map(|name| leases.remove(name)).collect();
        // Closing the last handle of a large file takes time, which queries must not wait for.
        drop(leases);
        drop(released);
    }
}
