//! Gives each key one small number, by which arrays are indexed.
//!
//! Where there can be few keys, the digits themselves are that number. Otherwise they are packed into 64 bits and
//! numbered by a hash table as they appear. Digits that do not fit go through a further table, packed with the number
//! from the one before.

use std::cmp::Ordering;
use std::ops::{Add, Mul, Range};

use foldhash::HashMap;
use multiversion::multiversion;
use parking_lot::Mutex;

use crate::model::{Budget, Reservation, Result};

/// For each key that a table has room for: its entry at the table's lowest load, and its place in the list of keys.
pub(super) const BYTES_PER_HASHED_KEY: u64 = 28;
/// The numbers are 32 bits wide.
pub(super) const MOST_NUMBERS: u64 = 1 << 31;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Method {
    Direct,
    Hashed,
}

/// The digits that are packed together.
struct Stage {
    digits: Range<usize>,
    /// The product of their radices.
    span: u64,
}

#[derive(Default)]
struct Table {
    numbers: HashMap<u64, u32>,
    /// By number.
    keys: Vec<u64>,
    memory: Reservation,
}

impl Table {
    fn number(&mut self, keys: &[u64], budget: &Budget) -> Result<Vec<u32>> {
        self.make_room(keys.len(), budget)?;
        let number_of = |key: &u64| {
            *self.numbers.entry(*key).or_insert_with(|| {
                self.keys.push(*key);
                self.keys.len() as u32 - 1
            })
        };
        Ok(keys.iter().map(number_of).collect())
    }

    fn make_room(&mut self, more: usize, budget: &Budget) -> Result<()> {
        let needed = self.keys.len() + more;
        if needed <= self.numbers.capacity() {
            return Ok(());
        }
        if needed as u64 > MOST_NUMBERS {
            bail!(LimitExceeded, "it has more than the limit of {MOST_NUMBERS} groups; filter, or group more coarsely");
        }
        // A table has a power of two of places, and uses up to seven eighths of them.
        let capacity = (needed * 8 / 7 + 1).next_power_of_two() / 8 * 7;
        let capacity = capacity.max(needed);
        let memory = budget.reserve(capacity * BYTES_PER_HASHED_KEY as usize)?;
        self.numbers.reserve(capacity - self.numbers.len());
        self.keys.reserve_exact(capacity - self.keys.len());
        self.memory = memory;
        Ok(())
    }
}

pub(super) struct Numbering {
    radices: Vec<u64>,
    stages: Vec<Stage>,
    /// One for each stage; none where the method is direct.
    tables: Mutex<Vec<Table>>,
    pub method: Method,
}

impl Numbering {
    /// To be direct, the product of the radices must be at most [`MOST_NUMBERS`].
    pub(super) fn new(radices: Vec<u64>, method: Method) -> Self {
        let mut stages = Vec::new();
        let mut stage = Stage { digits: 0..0, span: 1 };
        for (position, &radix) in radices.iter().enumerate() {
            let room = if stages.is_empty() { u64::MAX } else { u64::MAX / MOST_NUMBERS };
            if stage.span > room / radix {
                stages.push(std::mem::replace(&mut stage, Stage { digits: position..position, span: 1 }));
            }
            stage.digits.end += 1;
            stage.span *= radix;
        }
        stages.push(stage);
        let mut tables = Vec::new();
        match method {
            Method::Direct => assert!(stages.len() == 1 && stages[0].span <= MOST_NUMBERS),
            Method::Hashed => tables.resize_with(stages.len(), Table::default),
        }
        Self { radices, stages, tables: Mutex::new(tables), method }
    }

    /// Every number given so far is below this.
    pub(super) fn span(&self) -> usize {
        match self.method {
            Method::Direct => self.stages[0].span as usize,
            Method::Hashed => self.tables.lock()[self.stages.len() - 1].keys.len(),
        }
    }

    /// `digits` has one list for each radix, with a digit for each of the `count` keys.
    pub(super) fn number(&self, count: usize, digits: Vec<Vec<u32>>, budget: &Budget) -> Result<Vec<u32>> {
        if self.method == Method::Direct {
            return Ok(self.number_directly(count, digits));
        }
        let mut numbers = vec![0u32; count];
        for (stage, table) in self.stages.iter().zip(self.tables.lock().iter_mut()) {
            let mut keys: Vec<u64> = numbers.into_iter().map(u64::from).collect();
            for position in stage.digits.clone() {
                append_digits(&mut keys, self.radices[position] as u32, &digits[position]);
            }
            numbers = table.number(&keys, budget)?;
        }
        Ok(numbers)
    }

    fn number_directly(&self, count: usize, digits: Vec<Vec<u32>>) -> Vec<u32> {
        let mut lists = digits.into_iter().zip(&self.radices).filter(|(_, radix)| **radix > 1);
        let Some((mut numbers, _)) = lists.next() else { return vec![0; count] };
        for (digits, radix) in lists {
            append_digits(&mut numbers, *radix as u32, &digits);
        }
        numbers
    }

    /// Keeps only what leads from a number back to its key.
    pub(super) fn finish(self) -> NumberedKeys {
        let mut places = Vec::new();
        for (position, stage) in self.stages.iter().enumerate() {
            let mut weight = stage.span;
            for digit in stage.digits.clone() {
                weight /= self.radices[digit];
                places.push(DigitPlace { stage: position, weight, radix: self.radices[digit] });
            }
        }
        let mut memory = Reservation::default();
        let mut keys = Vec::new();
        for table in self.tables.into_inner() {
            memory.absorb(table.memory);
            keys.push(table.keys);
        }
        NumberedKeys { places, spans: self.stages.iter().map(|stage| stage.span).collect(), keys, _memory: memory }
    }
}

#[multiversion(targets("x86_64+avx2"))]
fn append_digits<T: Copy + From<u32> + Mul<Output = T> + Add<Output = T>>(keys: &mut [T], radix: u32, digits: &[u32]) {
    for (key, digit) in keys.iter_mut().zip(digits) {
        *key = *key * T::from(radix) + T::from(*digit);
    }
}

struct DigitPlace {
    stage: usize,
    weight: u64,
    radix: u64,
}

pub(super) struct NumberedKeys {
    places: Vec<DigitPlace>,
    /// By stage.
    spans: Vec<u64>,
    /// By stage, then by number. Empty where a number is its key.
    keys: Vec<Vec<u64>>,
    _memory: Reservation,
}

impl NumberedKeys {
    #[inline]
    fn packed(&self, stage: usize, number: u64) -> u64 {
        self.keys.get(stage).map_or(number, |keys| keys[number as usize])
    }

    #[inline]
    pub(super) fn digit(&self, number: u32, position: usize) -> u64 {
        let DigitPlace { stage, weight, radix } = self.places[position];
        let mut number = u64::from(number);
        for later in (stage + 1..self.spans.len()).rev() {
            number = self.packed(later, number) / self.spans[later];
        }
        let packed = self.packed(stage, number);
        // A key of one digit is spared the divisions.
        if self.places.len() == 1 { packed } else { packed / weight % radix }
    }

    /// The order of two numbers' keys.
    #[inline]
    pub(super) fn order(&self, a: u32, b: u32) -> Ordering {
        self.order_up_to(self.spans.len() - 1, a.into(), b.into())
    }

    fn order_up_to(&self, stage: usize, a: u64, b: u64) -> Ordering {
        let a = self.packed(stage, a);
        let b = self.packed(stage, b);
        if stage == 0 || a / self.spans[stage] == b / self.spans[stage] {
            return a.cmp(&b);
        }
        self.order_up_to(stage - 1, a / self.spans[stage], b / self.spans[stage])
    }
}

#[cfg(test)]
mod tests {
    use proptest::collection::vec;
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::model::seeded())]

        #[test]
        fn numbers_tell_keys_apart_and_lead_back_to_them(
            radices in vec(prop_oneof![1..4u64, Just(1_000), Just(MOST_NUMBERS)], 0..9),
            picks in vec(vec(0..3u64, 9), 0..30),
        ) {
            // The lowest digit, the highest, or one between.
            let digit = |(radix, pick): (&u64, &u64)| ((radix - 1) * pick / 2) as u32;
            let keys: Vec<Vec<u32>> = picks.iter().map(|picks| radices.iter().zip(picks).map(digit).collect()).collect();
            let span = radices.iter().fold(1u64, |span, radix| span.saturating_mul(*radix));
            for method in [Method::Hashed, Method::Direct] {
                if method == Method::Direct && span > MOST_NUMBERS {
                    continue;
                }
                let numbering = Numbering::new(radices.clone(), method);
                let mut numbers = Vec::new();
                for block in keys.chunks(7) {
                    let digits = (0..radices.len()).map(|at| block.iter().map(|key| key[at]).collect()).collect();
                    numbers.extend(numbering.number(block.len(), digits, &Budget::default()).unwrap());
                }
                prop_assert!(numbers.iter().all(|number| (*number as usize) < numbering.span()));
                let numbered = numbering.finish();
                for (key, &number) in keys.iter().zip(&numbers) {
                    prop_assert!((0..key.len()).all(|at| numbered.digit(number, at) == u64::from(key[at])));
                    for (other_key, &other) in keys.iter().zip(&numbers) {
                        prop_assert_eq!(numbered.order(number, other), key.cmp(other_key));
                    }
                }
            }
        }
    }
}
