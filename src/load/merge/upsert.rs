//! Whole rows: new, changed or the same as before.

use super::Merge;
use crate::engine::{Generation, Stored};
use crate::model::query::Function;
use crate::model::scan::{Field, Metric, Predicate};
use crate::model::{
    AttributeType, Batch, Code, Column, Key, KeyTable, Rejection, Result, Schema, Value, limits, system,
};
use crate::source::Typed;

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

/// The keys that this merge has taken, and where each came from.
#[derive(Default)]
pub(super) struct Seen {
    keys: KeyTable,
    lines: Vec<u32>,
    /// For each batch: the number of its first key, its rank, its source and what its lines are called.
    batches: Vec<(usize, Rank, String, String)>,
}

impl Seen {
    pub(super) fn with_capacity(keys: usize) -> Self {
        Self { keys: KeyTable::with_capacity(keys), ..Self::default() }
    }

    pub(super) fn number(&self, key: Key) -> Option<usize> {
        self.keys.get(key)
    }

    /// Keeps the rows whose key is whole and new, and gives their keys. The others go to `reject`.
    pub(super) fn admit(
        &mut self,
        typed: &mut Typed,
        rank: Rank,
        schema: &Schema,
        reject: &mut dyn FnMut(Code, Rejection) -> Result<()>,
    ) -> Result<Vec<Option<Key>>> {
        if self.keys.len() + typed.batch.rows > limits::KEYS {
            bail!(LimitExceeded, "one load may read up to {} keys; load fewer identifiers at a time", limits::KEYS);
        }
        self.batches.push((self.keys.len(), rank, typed.source.clone(), typed.unit.clone()));
        let (mut kept, mut keys) = (Vec::with_capacity(typed.batch.rows), Vec::with_capacity(typed.batch.rows));
        for (row, key) in Key::of_rows(&typed.batch, &schema.key).into_iter().enumerate() {
            let line = typed.lines[row];
            match key.map(|key| self.keys.add(key)) {
                Some((_, true)) => {
                    self.lines.push(line.try_into().unwrap_or(u32::MAX));
                    kept.push(row as u32);
                    keys.push(key);
                }
                Some((earlier, false)) => {
                    let (_, earlier_rank, source, unit) =
                        &self.batches[self.batches.partition_point(|batch| batch.0 <= earlier) - 1];
                    if *earlier_rank <= rank {
                        let source = if *source == typed.source { String::new() } else { format!("{source} ") };
                        reject(
                            Code::DuplicateKey,
                            duplicate(typed, row, schema, &format!("{source}{unit} {}", self.lines[earlier])),
                        )?;
                    }
                }
                None => reject(Code::MissingKey, missing_key(typed, row, schema))?,
            }
        }
        typed.keep(&kept);
        Ok(keys)
    }
}

pub(in crate::load) fn duplicate(typed: &Typed, row: usize, schema: &Schema, earlier: &str) -> Rejection {
    let value = schema.key.iter().map(|part| typed.batch.value(part, row).to_string()).collect::<Vec<_>>().join(", ");
    let (column, line) = (schema.key.join(", "), typed.lines[row]);
    let message =
        format!("{} {} {line}: the key {column} = `{value}` is also that of {earlier}", typed.source, typed.unit);
    Rejection { source: typed.source.clone(), line, column: Some(column), value: Some(value), message }
}

pub(in crate::load) fn missing_key(typed: &Typed, row: usize, schema: &Schema) -> Rejection {
    let column = schema.key.iter().find(|part| typed.batch.value(part, row).is_null()).map(|part| part.to_string());
    let line = typed.lines[row];
    let message = format!(
        "{} {} {line}: `{}` is null, and it is part of the key",
        typed.source,
        typed.unit,
        column.as_deref().unwrap_or("")
    );
    Rejection { source: typed.source.clone(), line, column, value: None, message }
}

pub(super) fn next_position(base: &Generation) -> Result<i64> {
    if !base.schema.key.is_empty() {
        return Ok(0);
    }
    let field = Some(Field::stored(system::POSITION, AttributeType::Integer));
    let last =
        base.tally(Predicate::ALWAYS, Vec::new(), vec![Metric { function: Function::Max, field, ..Metric::COUNT }])?;
    Ok(if let Value::Number(last) = &last[0][0] { last.units as i64 + 1 } else { 0 })
}

impl Merge {
    /// Takes whole rows. A column in `typed.absent` keeps the value that the row had.
    pub(in crate::load) fn upsert(
        &mut self,
        mut typed: Typed,
        rank: Rank,
        schema: &Schema,
        reject: &mut dyn FnMut(Code, Rejection) -> Result<()>,
    ) -> Result<()> {
        if schema.key.is_empty() {
            let positions = self.next_position..self.next_position + typed.batch.rows as i64;
            self.next_position = positions.end;
            self.counts.inserted += typed.batch.rows as u64;
            typed.batch.set(system::POSITION, Column::from_numbers(AttributeType::Integer, positions.map(Some)));
            self.binder.bind(&mut typed.batch, None, schema)?;
            self.stamp.apply(&mut typed.batch);
            return self.write(typed.batch, schema);
        }
        let keys = self.seen.admit(&mut typed, rank, schema, reject)?;
        let stored = self.find(&typed.batch, schema)?;
        let mut batch = self.completed(typed, &stored, schema)?;
        self.patches.apply(&mut batch, &keys, rank.rule)?;
        self.take(batch, stored, schema)
    }

    pub(super) fn find(&self, rows: &Batch, schema: &Schema) -> Result<Vec<Option<Stored>>> {
        self.base.as_ref().map_or_else(|| Ok(vec![None; rows.rows]), |base| base.find(&schema.key, rows))
    }

    /// The `stored` rows in the `wanted` columns, with nulls where there is none.
    pub(super) fn old_rows(
        &self,
        stored: &[Option<Stored>],
        schema: &Schema,
        wanted: impl Fn(&str) -> bool,
    ) -> Result<Batch> {
        let ids: Vec<_> = stored.iter().flatten().map(|row| row.id).collect();
        let Some(base) = self.base.as_ref().filter(|_| !ids.is_empty()) else { return Ok(Batch::new(stored.len())) };
        let found = base.read(&ids, wanted)?.conformed(schema)?;
        if ids.len() == stored.len() {
            return Ok(found);
        }
        let mut numbers = 0..;
        let picks: Vec<_> =
            stored.iter().map(|row| row.and_then(|_| numbers.next()).map_or((1, 0), |number| (0, number))).collect();
        Batch::gather(&[&found], &picks)
    }

    /// Counts the rows against those `stored` under their keys, and writes those that need it.
    pub(super) fn take(&mut self, mut batch: Batch, mut stored: Vec<Option<Stored>>, schema: &Schema) -> Result<()> {
        let mut hashes = batch.source_hashes(schema);
        let mut changed = Vec::with_capacity(batch.rows);
        for (old, hash) in stored.iter().zip(&hashes) {
            changed.push(old.is_none_or(|old| old.hash != *hash || old.flagged || old.placeholder));
            *match old {
                Some(old) if !old.flagged && changed[changed.len() - 1] => &mut self.counts.updated,
                Some(old) if !old.flagged => &mut self.counts.unchanged,
                _ => &mut self.counts.inserted,
            } += 1;
            old.iter().for_each(|old| self.confirmed.insert(old.id));
        }
        if !self.fresh {
            let rows: Vec<u32> = (0..batch.rows as u32).filter(|row| changed[*row as usize]).collect();
            (stored, hashes) = rows.iter().map(|row| (stored[*row as usize], hashes[*row as usize])).unzip();
            (batch, changed) = (batch.keep(&rows), vec![true; rows.len()]);
        }
        if batch.rows == 0 {
            return Ok(());
        }
        stored.iter().flatten().for_each(|old| self.superseded.insert(old.id));
        batch.set(system::HASH, Column::from_numbers(AttributeType::Integer, hashes.into_iter().map(Some)));
        batch.fill(system::DELETED, AttributeType::Boolean, 0);
        // A row that is only written again keeps its stamp.
        let kept = || stored.iter().zip(&changed).map(|(old, changed)| old.filter(|_| !changed));
        batch.set(
            system::JOB,
            Column::from_numbers(
                AttributeType::Integer,
                kept().map(|old| Some(old.map_or(self.stamp.job.0, |old| old.job))),
            ),
        );
        let times = kept().map(|old| Some(old.map_or(self.stamp.at.0, |old| old.updated_at)));
        batch.set(system::UPDATED_AT, Column::from_numbers(AttributeType::Timestamp, times));
        if !schema.lookups.is_empty() {
            let old = self.old_rows(&stored, schema, |column| {
                schema.lookups.iter().any(|lookup| *lookup.surrogate_key == *column)
            })?;
            self.binder.bind(&mut batch, Some(&old), schema)?;
        }
        if self.history.is_some() {
            self.add_versions(&mut batch, &stored, &changed, schema)?;
        }
        self.write(batch, schema)
    }
}
