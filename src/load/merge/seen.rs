//! The keys that a merge has taken, so that each is written once.

use crate::engine::{KeyIndex, Scratch};
use crate::model::{Code, Key, Rejection, Result, Schema, limits};
use crate::source::Typed;

/// Takes a row that cannot be merged. It fails the load if there are too many.
pub(in crate::load) type Reject<'a> = &'a mut dyn FnMut(Code, Rejection) -> Result<()>;

/// Of two rows with one key, the higher rank wins; within a rank they are an error. Higher ranks are read first.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub(in crate::load) struct Rank {
    /// Which of its job's attempts read the rows.
    pub attempt: u32,
    /// The rule's place in the definition.
    pub rule: usize,
}

impl Rank {
    pub(in crate::load) const THIS_ATTEMPT: u32 = u32::MAX;
}

/// Where the keys of one batch came from.
struct SeenBatch {
    /// The number of its first key.
    first: usize,
    rank: Rank,
    source: String,
    /// What its lines are called.
    unit: String,
}

#[derive(Default)]
pub(super) struct Seen {
    /// Each has its line as its note.
    keys: KeyIndex,
    batches: Vec<SeenBatch>,
}

impl Seen {
    pub(super) fn new(scratch: Scratch, expected_keys: usize) -> Self {
        Self { keys: KeyIndex::new(Some(scratch), expected_keys), batches: Vec::new() }
    }

    pub(super) fn keys(&self) -> &KeyIndex {
        &self.keys
    }

    /// Keeps the rows whose key is whole and new, and gives their keys. The others go to `reject`, unless a higher
    /// rank has the key.
    pub(super) fn admit(
        &mut self,
        typed: &mut Typed,
        rank: Rank,
        schema: &Schema,
        reject: Reject,
    ) -> Result<Vec<Option<Key>>> {
        if self.keys.len() + typed.batch.rows > limits::KEYS {
            bail!(LimitExceeded, "one load may read up to {} keys; load fewer identifiers at a time", limits::KEYS);
        }
        self.keys.expect(typed.batch.rows)?;
        let first = self.keys.len();
        self.batches.push(SeenBatch { first, rank, source: typed.source.clone(), unit: typed.unit.clone() });
        let mut kept_rows = Vec::with_capacity(typed.batch.rows);
        let mut kept_keys = Vec::with_capacity(typed.batch.rows);
        for (row, key) in Key::of_rows(&typed.batch, &schema.key).into_iter().enumerate() {
            let Some(key) = key else {
                reject(Code::MissingKey, missing_key(typed, row, schema))?;
                continue;
            };
            let Some(known) = self.keys.add(key, typed.lines[row].try_into().unwrap_or(u32::MAX))? else {
                kept_rows.push(row as u32);
                kept_keys.push(Some(key));
                continue;
            };
            let earlier = &self.batches[self.batches.partition_point(|batch| batch.first <= known.number) - 1];
            if earlier.rank <= rank {
                let source =
                    if earlier.source == typed.source { String::new() } else { format!("{} ", earlier.source) };
                let place = format!("{source}{} {}", earlier.unit, known.note);
                reject(Code::DuplicateKey, duplicate(typed, row, schema, &place))?;
            }
        }
        typed.keep(&kept_rows);
        Ok(kept_keys)
    }
}

/// `earlier` says where the key was first seen.
pub(in crate::load) fn duplicate(typed: &Typed, row: usize, schema: &Schema, earlier: &str) -> Rejection {
    let parts: Vec<String> = schema.key.iter().map(|part| typed.batch.value(part, row).to_string()).collect();
    let (column, value, line) = (schema.key.join(", "), parts.join(", "), typed.lines[row]);
    let message =
        format!("{} {} {line}: the key {column} = `{value}` is also that of {earlier}", typed.source, typed.unit);
    Rejection { source: typed.source.clone(), line, column: Some(column), value: Some(value), message }
}

pub(in crate::load) fn missing_key(typed: &Typed, row: usize, schema: &Schema) -> Rejection {
    let column = schema.key.iter().find(|part| typed.batch.value(part, row).is_null()).map(|part| part.to_string());
    let (name, line) = (column.as_deref().unwrap_or(""), typed.lines[row]);
    let message = format!("{} {} {line}: `{name}` is null, and it is part of the key", typed.source, typed.unit);
    Rejection { source: typed.source.clone(), line, column, value: None, message }
}
