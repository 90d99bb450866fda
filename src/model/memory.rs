//! The process's memory budget. Whatever grows with the data or with a request reserves from one pool first.

use std::ops::Deref;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use super::Result;

/// The pool has grown by this share of its capacity between two calls of [`Reclaim::after_growth`].
const GROWTH_SHARE: usize = 16;

/// How a pool gets memory back.
pub(crate) trait Reclaim: Send + Sync {
    /// Frees about this many bytes that are only cached. False if nothing was left to free.
    fn evict(&self, bytes: usize) -> bool;
    /// Much has been taken since the last call, whatever was given back meanwhile.
    fn after_growth(&self);
}

#[cfg(test)]
impl Reclaim for () {
    fn evict(&self, _: usize) -> bool {
        false
    }

    fn after_growth(&self) {}
}

pub(crate) struct MemoryPool {
    capacity: usize,
    /// By caches, loads and requests.
    used: AtomicUsize,
    /// By loads and requests, which will end.
    used_by_work: AtomicUsize,
    /// Since [`Reclaim::after_growth`] was last called.
    taken: AtomicUsize,
    reclaim: Box<dyn Reclaim>,
}

impl MemoryPool {
    pub(crate) fn new(capacity: usize, reclaim: impl Reclaim + 'static) -> Arc<Self> {
        Arc::new(Self {
            capacity,
            used: AtomicUsize::new(0),
            used_by_work: AtomicUsize::new(0),
            taken: AtomicUsize::new(0),
            reclaim: Box::new(reclaim),
        })
    }

    pub(crate) fn capacity(&self) -> usize {
        self.capacity
    }

    pub(crate) fn used(&self) -> usize {
        self.used.load(Ordering::Relaxed)
    }

    pub(crate) fn free(&self) -> usize {
        self.capacity.saturating_sub(self.used())
    }

    /// Counts a cached value, which is in memory already.
    pub(crate) fn charge(self: &Arc<Self>, bytes: usize) -> Reservation {
        self.used.fetch_add(bytes, Ordering::Relaxed);
        self.evict_to_fit(0);
        self.note_taken(bytes);
        Reservation { holder: Holder::Cache(self.clone()), bytes }
    }

    /// A load is never refused.
    pub(crate) fn charge_load(self: &Arc<Self>, bytes: usize) -> Reservation {
        self.used_by_work.fetch_add(bytes, Ordering::Relaxed);
        let mut reservation = self.charge(bytes);
        reservation.holder = Holder::Load(self.clone());
        reservation
    }

    /// What a request that needs so much must leave free, so that large ones never crowd out a dashboard's.
    fn headroom(&self, needed: usize) -> usize {
        if needed > self.capacity / 64 { self.capacity / 16 } else { 0 }
    }

    /// The most that one request can have.
    pub(super) fn most_for_request(&self) -> usize {
        self.capacity - self.headroom(self.capacity)
    }

    /// Whether `bytes` more fit, once enough of what is cached has gone.
    fn evict_to_fit(&self, bytes: usize) -> bool {
        loop {
            let excess = (self.used() + bytes).saturating_sub(self.capacity);
            if excess == 0 {
                return true;
            }
            if !self.reclaim.evict(excess) {
                return false;
            }
        }
    }

    fn note_taken(&self, bytes: usize) {
        if self.taken.fetch_add(bytes, Ordering::Relaxed) + bytes > self.capacity / GROWTH_SHARE {
            self.taken.store(0, Ordering::Relaxed);
            self.reclaim.after_growth();
        }
    }

    fn try_take(&self, bytes: usize, headroom: usize) -> bool {
        let if_it_fits = |used: usize| Some(used + bytes).filter(|used| used + headroom <= self.capacity);
        while self.evict_to_fit(bytes + headroom) {
            if self.used.fetch_update(Ordering::Relaxed, Ordering::Relaxed, if_it_fits).is_ok() {
                self.note_taken(bytes);
                return true;
            }
        }
        false
    }
}

/// What one request holds of the pool.
pub(super) struct Account {
    pub pool: Arc<MemoryPool>,
    held: AtomicUsize,
}

impl Account {
    pub(super) fn new(pool: Arc<MemoryPool>) -> Arc<Self> {
        Arc::new(Self { pool, held: AtomicUsize::new(0) })
    }

    /// `None` if the bytes do not fit just now. An error if they never could.
    pub(super) fn try_reserve(self: &Arc<Self>, bytes: usize) -> Result<Option<Reservation>> {
        let needed = self.held.load(Ordering::Relaxed).saturating_add(bytes);
        if needed > self.pool.most_for_request() {
            bail!(
                LimitExceeded,
                "it needs at least {} MB, and server.memory_mb leaves {} MB for queries; ask for less, or raise that",
                needed.div_ceil(1 << 20),
                self.pool.most_for_request() >> 20
            );
        }
        if !self.pool.try_take(bytes, self.pool.headroom(needed)) {
            return Ok(None);
        }
        self.held.fetch_add(bytes, Ordering::Relaxed);
        self.pool.used_by_work.fetch_add(bytes, Ordering::Relaxed);
        Ok(Some(Reservation { holder: Holder::Request(self.clone()), bytes }))
    }

    /// Whether the bytes do not fit although no other request or load holds any. The rest of the pool is then taken by
    /// the columns that this request is reading.
    pub(super) fn is_alone_to_blame(&self, bytes: usize) -> bool {
        let held = self.held.load(Ordering::Relaxed);
        let by_others = self.pool.used_by_work.load(Ordering::Relaxed).saturating_sub(held);
        by_others == 0 && self.pool.free() < bytes + self.pool.headroom(held + bytes)
    }
}

#[derive(Default)]
enum Holder {
    #[default]
    Nobody,
    Cache(Arc<MemoryPool>),
    Load(Arc<MemoryPool>),
    Request(Arc<Account>),
}

/// Bytes of the pool, which go back to it when this is dropped.
#[derive(Default)]
#[must_use]
pub(crate) struct Reservation {
    holder: Holder,
    bytes: usize,
}

impl Reservation {
    pub(crate) fn bytes(&self) -> usize {
        self.bytes
    }

    /// Both must come from one budget, unless this one is empty.
    pub(crate) fn absorb(&mut self, mut other: Self) {
        self.bytes += std::mem::take(&mut other.bytes);
        if matches!(self.holder, Holder::Nobody) {
            self.holder = std::mem::take(&mut other.holder);
        }
    }
}

impl Drop for Reservation {
    fn drop(&mut self) {
        let pool = match &self.holder {
            Holder::Nobody => return,
            Holder::Cache(pool) => pool,
            Holder::Load(pool) => {
                pool.used_by_work.fetch_sub(self.bytes, Ordering::Relaxed);
                pool
            }
            Holder::Request(account) => {
                account.held.fetch_sub(self.bytes, Ordering::Relaxed);
                account.pool.used_by_work.fetch_sub(self.bytes, Ordering::Relaxed);
                &account.pool
            }
        };
        pool.used.fetch_sub(self.bytes, Ordering::Relaxed);
    }
}

/// A value that counts against the pool for as long as it lives, in a cache or out of it.
pub(crate) struct Charged<T> {
    value: T,
    _memory: Reservation,
}

impl<T> Charged<T> {
    pub(crate) fn new(value: T, memory: Reservation) -> Self {
        Self { value, _memory: memory }
    }
}

impl<T> Deref for Charged<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.value
    }
}

impl<T: AsRef<[u8]>> AsRef<[u8]> for Charged<T> {
    fn as_ref(&self) -> &[u8] {
        self.value.as_ref()
    }
}

impl<T: std::fmt::Debug> std::fmt::Debug for Charged<T> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.value.fmt(f)
    }
}
