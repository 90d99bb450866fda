//! What one request may spend: time until its limit or until nobody waits for its answer, and memory from the pool.

use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use super::memory::{Account, MemoryPool, Reservation};
use super::{Cancel, Error, Result, query_timeout};

/// A loop whose steps each take under a microsecond looks at the clock once in this many.
const STEPS_PER_CHECK: usize = 1_024;
/// How long a request waits for others to give memory back, and how often it looks.
const LONGEST_WAIT: Duration = Duration::from_millis(250);
const PAUSE: Duration = Duration::from_millis(2);

const METER_STEP: usize = 16 << 10;

/// The default never stops or refuses anything, which is what a load needs.
#[derive(Clone, Default)]
pub(crate) struct Budget {
    pub time: Option<Instant>,
    pub abandoned: Cancel,
    account: Option<Arc<Account>>,
    kept: Arc<Mutex<Reservation>>,
}

impl Budget {
    pub(crate) fn new(time: Option<Instant>, pool: Arc<MemoryPool>) -> Self {
        Self { time, account: Some(Account::new(pool)), ..Self::default() }
    }

    /// The same budget, for a part of the request. What that part keeps is given back when it ends.
    pub(crate) fn for_part(&self) -> Self {
        Self { kept: Arc::default(), ..self.clone() }
    }

    /// The same memory, for an export's rows. They are written for as long as the client takes them.
    pub(crate) fn without_end(&self) -> Self {
        Self { time: None, abandoned: Cancel::default(), ..self.clone() }
    }

    pub(crate) fn check(&self) -> Result<()> {
        if self.abandoned.is_requested() {
            bail!(Cancelled, "the client has left");
        }
        if self.time.is_some_and(|time| Instant::now() > time) {
            return Err(query_timeout());
        }
        Ok(())
    }

    #[inline]
    pub(crate) fn check_at_step(&self, step: usize) -> Result<()> {
        if step.is_multiple_of(STEPS_PER_CHECK) { self.check() } else { Ok(()) }
    }

    /// Takes memory from the caches if it must, then waits briefly for other requests, and then refuses.
    pub(crate) fn reserve(&self, bytes: usize) -> Result<Reservation> {
        let Some(account) = &self.account else { return Ok(Reservation::default()) };
        let mut waited = Duration::ZERO;
        loop {
            if let Some(reservation) = account.try_reserve(bytes)? {
                return Ok(reservation);
            }
            if waited >= LONGEST_WAIT {
                return Err(refusal(account, bytes));
            }
            self.check()?;
            std::thread::sleep(PAUSE);
            waited += PAUSE;
        }
    }

    /// For a thread that serves connections, and so must not sleep.
    pub(crate) fn reserve_at_once(&self, bytes: usize) -> Result<Reservation> {
        let Some(account) = &self.account else { return Ok(Reservation::default()) };
        account.try_reserve(bytes)?.ok_or_else(|| refusal(account, bytes))
    }

    /// Makes `memory` at least this large.
    pub(crate) fn grow(&self, memory: &mut Reservation, bytes: usize) -> Result<()> {
        if bytes > memory.bytes() {
            memory.absorb(self.reserve(bytes - memory.bytes())?);
        }
        Ok(())
    }

    /// Holds the memory until the request, or this part of it, ends.
    pub(crate) fn keep(&self, memory: Reservation) {
        self.kept.lock().absorb(memory);
    }
}

/// Counts memory that is taken in small pieces, and reserves it in larger ones.
pub(crate) struct Meter<'a> {
    budget: &'a Budget,
    bytes: usize,
    memory: Reservation,
}

impl<'a> Meter<'a> {
    pub(crate) fn new(budget: &'a Budget) -> Self {
        Self { budget, bytes: 0, memory: Reservation::default() }
    }

    #[inline]
    pub(crate) fn add(&mut self, bytes: usize) -> Result<()> {
        self.bytes += bytes;
        if self.bytes > self.memory.bytes() {
            self.budget.check()?;
            self.budget.grow(&mut self.memory, self.bytes + METER_STEP)?;
        }
        Ok(())
    }

    pub(crate) fn into_reservation(self) -> Reservation {
        self.memory
    }

    /// Leaves the memory to [`Budget::keep`].
    pub(crate) fn keep(self) {
        self.budget.keep(self.memory);
    }
}

fn refusal(account: &Account, bytes: usize) -> Error {
    if account.is_alone_to_blame(bytes) {
        return fault!(
            LimitExceeded,
            "it needs more than the {} MB that server.memory_mb leaves for queries; ask for less, or raise that",
            account.pool.most_for_request() >> 20
        );
    }
    fault!(
        TooManyRequests,
        "loads or other requests are using the memory that it needs (server.memory_mb); try again in a moment"
    )
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::Code;

    fn pool(capacity: usize) -> Arc<MemoryPool> {
        MemoryPool::new(capacity, ())
    }

    fn refused(result: Result<Reservation>) -> Option<Code> {
        result.err().map(|error| error.code)
    }

    #[test]
    fn a_refusal_tells_never_from_not_now() {
        let pool = pool(100);
        let [ours, theirs] = [(); 2].map(|()| Budget::new(None, pool.clone()));
        let _own = ours.reserve(30).unwrap();
        let others = theirs.reserve(60).unwrap();
        assert_eq!(refused(ours.reserve(65)), Some(Code::LimitExceeded));
        assert_eq!(refused(ours.reserve(64)), Some(Code::TooManyRequests));
        drop(others);
        let load = pool.charge_load(10);
        assert_eq!(refused(ours.reserve_at_once(64)), Some(Code::TooManyRequests));
        drop(load);
        assert_eq!(refused(ours.reserve(64)), None);

        let _column_in_use = pool.charge(50);
        assert_eq!(refused(ours.reserve_at_once(64)), Some(Code::LimitExceeded));
    }

    #[test]
    fn large_requests_leave_room_for_small_ones() {
        let pool = pool(6_400);
        let request = || Budget::new(None, pool.clone());
        let _large = request().reserve(6_000).unwrap();
        assert_eq!(refused(request().reserve_at_once(101)), Some(Code::TooManyRequests));
        assert_eq!(refused(request().reserve_at_once(100)), None);
    }

    #[test]
    fn what_is_kept_goes_back_when_its_part_ends() {
        let pool = pool(100);
        let request = Budget::new(None, pool.clone());
        request.keep(request.reserve(10).unwrap());
        let part = request.for_part();
        let mut memory = Reservation::default();
        for bytes in [20, 50, 40] {
            part.grow(&mut memory, bytes).unwrap();
        }
        part.keep(memory);
        assert_eq!(pool.used(), 60);
        drop(part);
        assert_eq!(pool.used(), 10);
        drop(request);
        assert_eq!(pool.used(), 0);
    }
}
