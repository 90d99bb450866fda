//! Keeps generations open for the cursors that read them.
//!
//! An open generation holds its files, so it stays readable after cleanup has removed its folder.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use super::access::Caller;
use crate::engine::Generation;
use crate::model::GenerationName;

/// Most answers carry a cursor that nobody follows, so frequent swaps would otherwise pile up generations.
const UNFOLLOWED_PER_DATASET: usize = 16;
const FOLLOWED_PER_DATASET: usize = 64;

/// How a generation came to be read.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Reading {
    FirstPage,
    /// A cursor was followed.
    LaterPage,
}

/// Who may read through a lease.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Audience {
    Anyone,
    /// The generation was held when it was opened.
    Operators,
}

struct Lease {
    generation: Arc<Generation>,
    renewed: Instant,
    lifetime: Duration,
    /// Stays `LaterPage` once any cursor has been followed.
    reading: Reading,
    audience: Audience,
}

impl Lease {
    fn has_expired(&self) -> bool {
        self.renewed.elapsed() >= self.lifetime
    }
}

#[derive(Default)]
pub(super) struct Leases(Mutex<BTreeMap<GenerationName, Lease>>);

impl Leases {
    pub(super) fn get(&self, name: &GenerationName, caller: &Caller) -> Option<Arc<Generation>> {
        let leases = self.0.lock();
        let lease = leases.get(name)?;
        if lease.has_expired() {
            return None;
        }
        if lease.audience == Audience::Operators && !caller.operates(name.dataset.as_str()) {
            return None;
        }
        // One that has met damage is opened anew, since its files may have been mended.
        if lease.generation.damage().is_some() {
            return None;
        }
        Some(lease.generation.clone())
    }

    pub(super) fn renew(&self, generation: &Arc<Generation>, lifetime: Duration, reading: Reading, audience: Audience) {
        let mut leases = self.0.lock();
        let reading = match leases.get(&generation.name) {
            Some(earlier) if earlier.reading == Reading::LaterPage => Reading::LaterPage,
            _ => reading,
        };
        let lease = Lease { generation: generation.clone(), renewed: Instant::now(), lifetime, reading, audience };
        leases.insert(generation.name.clone(), lease);
    }

    /// Ends the leases that have expired, and the oldest of those beyond a dataset's allowance.
    pub(super) fn expire(&self) {
        let mut leases = self.0.lock();
        let mut newest_first: Vec<&Lease> = leases.values().collect();
        newest_first.sort_by_key(|lease| std::cmp::Reverse(lease.renewed));
        let mut counts = BTreeMap::new();
        let mut ended = Vec::new();
        for lease in newest_first {
            let name = &lease.generation.name;
            let count = counts.entry((name.dataset.clone(), lease.reading)).or_insert(0);
            *count += 1;
            let allowance = match lease.reading {
                Reading::FirstPage => UNFOLLOWED_PER_DATASET,
                Reading::LaterPage => FOLLOWED_PER_DATASET,
            };
            if lease.has_expired() || *count > allowance {
                ended.push(name.clone());
            }
        }
        let released: Vec<Lease> = ended.iter().filter_map(|name| leases.remove(name)).collect();
        // Closing the last handle of a large file takes time, which queries must not wait for.
        drop(leases);
        drop(released);
    }
}
