//! A dimension's history: a change to a tracked attribute opens a new version, and any other is made in place.

use std::sync::Arc;

use foldhash::HashMap;

use super::stamp::Stamp;
use super::versions::{Version, instants, set_versions};
use crate::config::Definition;
use crate::engine::{Generation, RowId};
use crate::load::planner::Versions;
use crate::model::scan::Predicate;
use crate::model::{AttributeType, Batch, Cell, Column, Key, Name, Result, Schema, Time, find_name, system};

struct ClosedVersion {
    id: RowId,
    end: i64,
}

pub(in crate::load) struct History {
    /// The highest surrogate key given out.
    pub last_key: i64,
    /// Whether a version was opened after an earlier one, which may move facts that are bound by date.
    pub has_opened_versions: bool,
    /// Versions whose `effective` date was not after the start of the one before.
    pub postponed: u64,
    definition: Arc<Definition>,
    base: Option<Arc<Generation>>,
    versions: Versions,
    stamp: Stamp,
    /// The base's closed versions by key. They are read when first needed.
    closed: Option<HashMap<Key, Vec<ClosedVersion>>>,
}

/// What a batch of current rows does to the versions before them.
#[derive(Default)]
pub(super) struct EarlierVersions {
    /// Closed versions, to be written.
    pub batches: Vec<Batch>,
    /// The rows of the base that those take the place of.
    pub superseded: Vec<RowId>,
}

/// What was decided for each row of a batch.
#[derive(Default)]
struct Decisions {
    versions: Vec<Version>,
    /// The rows that close their stored version.
    closing: Vec<u32>,
    /// The closed versions of the rows, and for each of them the row.
    closed_ids: Vec<RowId>,
    closed_rows: Vec<u32>,
}

fn is_listed(column: &str, names: &[String], schema: &Schema) -> bool {
    let attribute = schema.attribute_of(column);
    attribute.is_some_and(|attribute| find_name(&attribute.name, names.iter().map(String::as_str)).is_some())
}

fn closed_versions(base: &Generation, key: &[Name]) -> Result<HashMap<Key, Vec<ClosedVersion>>> {
    let wanted: Vec<Name> = key.iter().cloned().chain([system::VALID_TO.into()]).collect();
    let mut closed = HashMap::<Key, Vec<ClosedVersion>>::default();
    for ids in base.select(&Predicate::flag(system::CURRENT).not())?.chunks() {
        let rows = base.read_columns(&ids, &wanted)?;
        for ((id, key), end) in ids.into_iter().zip(Key::of_rows(&rows, key)).zip(rows.numbers(system::VALID_TO)) {
            if let Some(key) = key {
                closed.entry(key).or_default().push(ClosedVersion { id, end: end.unwrap_or(Time::MIN.0) });
            }
        }
    }
    Ok(closed)
}

impl History {
    pub(in crate::load) fn new(
        definition: Arc<Definition>,
        base: Option<Arc<Generation>>,
        versions: Versions,
        stamp: Stamp,
        last_key: i64,
    ) -> Self {
        Self { last_key, has_opened_versions: false, postponed: 0, definition, base, versions, stamp, closed: None }
    }

    fn tracked(&self) -> &[String] {
        self.definition.dimension.as_ref().map_or(&[], |dimension| &dimension.history.0)
    }

    fn effective(&self) -> Option<&String> {
        self.definition.dimension.as_ref()?.effective.as_ref()
    }

    /// An attribute that the dimension did not have yet is filled in, and has not changed.
    fn opens_a_version(&self, column: &str, schema: &Schema) -> bool {
        let Some(base) = &self.base else { return false };
        let Some(attribute) = base.schema.attribute_of(column) else { return false };
        is_listed(column, self.tracked(), schema)
            && base.schema.columns_of(attribute).iter().any(|name| **name == *column)
    }

    /// Whether all versions of a key have the same value in the column.
    fn is_shared(&self, column: &str, schema: &Schema) -> bool {
        let is_effective = self.effective().is_some_and(|name| is_listed(column, std::slice::from_ref(name), schema));
        !is_listed(column, self.tracked(), schema) && !is_effective && schema.is_from_source(column)
    }

    /// Gives the rows their surrogate keys and dates. `old` has their stored versions.
    pub(super) fn add_versions(&mut self, batch: &mut Batch, old: &Batch, schema: &Schema) -> Result<EarlierVersions> {
        let decisions = self.decide(batch, old, schema)?;
        set_versions(batch, schema, &decisions.versions);
        let mut earlier = EarlierVersions::default();

        // A version ends where the next one starts.
        let ends = decisions.closing.iter().map(|row| Some(decisions.versions[*row as usize].start));
        let mut ended = old.take(&decisions.closing);
        ended.set(system::VALID_TO, Column::from_numbers(AttributeType::Timestamp, ends));
        ended.fill(system::CURRENT, AttributeType::Boolean, 0);
        ended.fill(system::DELETED, AttributeType::Boolean, 0);
        earlier.batches.push(self.with_shared_values(ended, &batch.take(&decisions.closing), schema));

        if let Some(base) = self.base.as_ref().filter(|_| !decisions.closed_ids.is_empty()) {
            let closed = base.read(&decisions.closed_ids, |_| true)?.conformed(schema)?;
            let current = batch.take(&decisions.closed_rows);
            let before = closed.hashes(|column| self.is_shared(column, schema));
            let after = current.hashes(|column| self.is_shared(column, schema));
            let outdated: Vec<u32> =
                (0..closed.rows as u32).filter(|row| before[*row as usize] != after[*row as usize]).collect();
            earlier.superseded = outdated.iter().map(|row| decisions.closed_ids[*row as usize]).collect();
            earlier.batches.push(self.with_shared_values(closed.take(&outdated), &current.take(&outdated), schema));
        }
        Ok(earlier)
    }

    fn decide(&mut self, batch: &Batch, old: &Batch, schema: &Schema) -> Result<Decisions> {
        let closed = match (self.closed.take(), &self.base) {
            (Some(closed), _) => closed,
            (None, Some(base)) => closed_versions(base, &schema.key)?,
            (None, None) => HashMap::default(),
        };
        let tracked_before = old.hashes(|column| self.opens_a_version(column, schema));
        let tracked_after = batch.hashes(|column| self.opens_a_version(column, schema));
        let effective_dates = match self.effective().and_then(|name| schema.find(name)) {
            Some(attribute) => instants(batch, &attribute.name, "effective")?,
            None => vec![None; batch.rows],
        };
        let old_keys = old.numbers(schema.surrogate_key.as_deref().unwrap_or_default());
        let old_starts = old.numbers(system::VALID_FROM);

        let mut decisions = Decisions::default();
        for (row, key) in Key::of_rows(batch, &schema.key).into_iter().enumerate() {
            let its_closed = key.and_then(|key| closed.get(&key)).map_or(&[][..], Vec::as_slice);
            let stored =
                old_keys[row].zip(old_starts[row]).map(|(surrogate_key, start)| Version { start, surrogate_key });
            let is_placeholder = old.cell(system::PLACEHOLDER, row) == Cell::Number(1);
            let stays =
                is_placeholder || self.versions == Versions::Rewrite || tracked_before[row] == tracked_after[row];
            let version = match stored {
                // A key that was deleted and has come back goes on from its last version.
                None => self.open(its_closed.iter().map(|closed| closed.end).max().unwrap_or(Time::MIN.0)),
                Some(same) if stays => same,
                Some(previous) => {
                    decisions.closing.push(row as u32);
                    self.open_after(previous, effective_dates[row])
                }
            };
            decisions.versions.push(version);
            for closed in its_closed {
                decisions.closed_ids.push(closed.id);
                decisions.closed_rows.push(row as u32);
            }
        }
        self.closed = Some(closed);
        Ok(decisions)
    }

    fn open(&mut self, start: i64) -> Version {
        self.last_key += 1;
        self.has_opened_versions |= start != Time::MIN.0;
        Version { start, surrogate_key: self.last_key }
    }

    /// Versions never overlap or leave a gap, even if the source's date did not move.
    fn open_after(&mut self, previous: Version, effective: Option<i64>) -> Version {
        let start = effective.unwrap_or(self.stamp.at.0).max(previous.start + 1);
        if effective.is_some_and(|effective| effective < start) {
            self.postponed += 1;
        }
        self.open(start)
    }

    /// The closed `versions`, with the `current` rows' values in the columns that all versions share.
    fn with_shared_values(&self, mut versions: Batch, current: &Batch, schema: &Schema) -> Batch {
        versions.columns.retain(|(name, _)| !self.is_shared(name, schema));
        versions.columns.extend(current.columns.iter().filter(|(name, _)| self.is_shared(name, schema)).cloned());
        self.stamp.apply(&mut versions);
        versions
    }
}
