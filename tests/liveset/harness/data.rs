//! Made-up rows and choices.

/// A file of `id,qty` with ids from 1.
pub fn numbered(rows: usize, qty: i64) -> String {
    (1..=rows).fold("id,qty\n".to_owned(), |file, id| file + &format!("{id},{qty}\n"))
}

/// A small seeded generator.
pub struct Random(pub u64);

impl Random {
    pub fn below(&mut self, bound: usize) -> usize {
        self.0 += 1;
        (xxhash_rust::xxh3::xxh3_64(&self.0.to_le_bytes()) % bound as u64) as usize
    }

    pub fn pick<T: Clone>(&mut self, choices: &[T]) -> T {
        choices[self.below(choices.len())].clone()
    }
}
