//! Finds the parent row that each child's key names.

use std::hash::{BuildHasher, Hash, Hasher};
use std::sync::Arc;

use foldhash::fast::RandomState;
use hashbrown::HashTable;

use super::memo::Memo;
use crate::engine::cache::Cached;
use crate::engine::embedded::bounds::ValueBounds;
use crate::engine::embedded::codes::{Code, with_codes};
use crate::engine::embedded::encoded::EncodedColumn;
use crate::engine::embedded::scanning::Scanning;
use crate::engine::embedded::segments::Segments;
use crate::engine::embedded::selection::Selection;
use crate::engine::embedded::view::{RelatedColumn, SegmentView};
use crate::engine::rows::RowId;
use crate::model::scan::{Field, Predicate};
use crate::model::{AttributeType, Cell, Name, Result};

/// With up to this many possible keys for each parent, every one gets a place.
const PLACES_PER_PARENT: u64 = 8;
/// A hash table's four bytes of entry and one of control, at its lowest load.
const HASHED_BYTES_PER_PARENT: usize = 12;
/// A table holds one more than the number of a parent's row, as a code does.
const NO_PARENT: u32 = 0;

/// Makes the link column.
pub(super) struct KeysToParents {
    keys: Vec<Field>,
    table_id: Name,
    parents: Arc<Segments>,
    parent_keys: Vec<Field>,
    candidates: Predicate,
    table: Memo<Cached<ParentTable>>,
}

impl KeysToParents {
    pub(super) fn new(
        keys: &[Field],
        table_id: Name,
        parents: Arc<Segments>,
        parent_keys: &[Field],
        candidates: &Predicate,
    ) -> Self {
        Self {
            keys: keys.to_vec(),
            table_id,
            parents,
            parent_keys: parent_keys.to_vec(),
            candidates: candidates.clone(),
            table: Memo::default(),
        }
    }
}

impl RelatedColumn for KeysToParents {
    fn make(&self, view: &SegmentView) -> Result<EncodedColumn> {
        let table = self.table.get(&self.parents, view.budget, |scanning| {
            let build = || ParentTable::new(scanning, &self.parent_keys, &self.candidates);
            self.parents.cache.get(&self.table_id, build)
        })?;
        let keys = columns_of(view, &self.keys)?;
        let codes: Vec<u32> = match (&keys[..], &***table) {
            ([key], _) if key.highest as usize <= view.rows() => {
                let by_code: Vec<u32> =
                    (0..=key.highest).map(|code| table.find(std::iter::once(key.cell(code)))).collect();
                with_codes!(key, |codes| codes.iter().map(|code| by_code[code.wide() as usize]).collect())
            }
            ([key], ParentTable::Placed { least, parents }) => {
                with_codes!(key, |codes| codes
                    .iter()
                    .map(|code| placed_parent(parents, *least, key.cell(code.wide())))
                    .collect())
            }
            _ => (0..view.rows()).map(|row| table.find(cells_of(&keys, row))).collect(),
        };
        let link = EncodedColumn::of_spaced_codes(AttributeType::Integer, &codes, 0, 1);
        Ok(keys.iter().fold(link, |link, key| link.failing_as(key)))
    }
}

/// The number of the parent row for each key.
enum ParentTable {
    /// For one key of numbers that lie close together.
    Placed { least: i64, parents: Vec<u32> },
    /// The keys stay in the parents' columns, by segment.
    Hashed { parents: HashTable<u32>, hasher: RandomState, keys: Vec<Vec<Cached<EncodedColumn>>> },
}

impl ParentTable {
    /// With its bytes.
    fn new(scanning: &Scanning, keys: &[Field], candidates: &Predicate) -> Result<(Self, usize)> {
        let selection = Selection::new(scanning, candidates)?;
        if let [key] = keys
            && let Some((least, greatest)) = range_of(scanning, &selection, key)?
            && greatest.abs_diff(least) / PLACES_PER_PARENT <= selection.rows
        {
            return Self::placed(scanning, &selection, key, least, greatest.abs_diff(least) as usize + 1);
        }
        Self::hashed(scanning, &selection, keys)
    }

    fn placed(
        scanning: &Scanning,
        selection: &Selection,
        key: &Field,
        least: i64,
        places: usize,
    ) -> Result<(Self, usize)> {
        let bytes = places * size_of::<u32>();
        let _building = scanning.budget.reserve(bytes)?;
        let mut parents = vec![NO_PARENT; places];
        for selected in &selection.segments {
            let column = scanning.view(selected.segment).column(key)?;
            for &row in selected.rows.rows().iter() {
                if let Cell::Number(number) = column.cell(column.code(row.into())) {
                    parents[number.abs_diff(least) as usize] = code_of(selected.segment, row);
                }
            }
        }
        Ok((Self::Placed { least, parents }, bytes))
    }

    fn hashed(scanning: &Scanning, selection: &Selection, fields: &[Field]) -> Result<(Self, usize)> {
        let bytes = selection.rows as usize * HASHED_BYTES_PER_PARENT;
        let _building = scanning.budget.reserve(bytes)?;
        let segments = scanning.segments.segments.len();
        let keys = scanning.tuning.workers.map(segments, |segment| columns_of(&scanning.view(segment), fields))?;
        let hasher = RandomState::default();
        let hash_of_parent = |parent: &u32| hash_of(&hasher, key_of_parent(&keys, *parent));
        let mut parents = HashTable::with_capacity(selection.rows as usize);
        for selected in &selection.segments {
            scanning.budget.check()?;
            for &row in selected.rows.rows().iter() {
                let parent = code_of(selected.segment, row);
                if key_of_parent(&keys, parent).all(|cell| cell != Cell::Null) {
                    parents.insert_unique(hash_of_parent(&parent), parent, hash_of_parent);
                }
            }
        }
        Ok((Self::Hashed { parents, hasher, keys }, bytes))
    }

    #[inline]
    fn find<'a>(&self, mut key: impl Iterator<Item = Cell<'a>> + Clone) -> u32 {
        match self {
            Self::Placed { least, parents } => placed_parent(parents, *least, key.next().unwrap_or(Cell::Null)),
            Self::Hashed { parents, hasher, keys } => {
                let is_same = |parent: &u32| key_of_parent(keys, *parent).zip(key.clone()).all(|(a, b)| a == b);
                parents.find(hash_of(hasher, key.clone()), is_same).copied().unwrap_or(NO_PARENT)
            }
        }
    }
}

#[inline(always)]
fn placed_parent(parents: &[u32], least: i64, key: Cell) -> u32 {
    // A key below the least wraps round to beyond the table.
    let place = key.number().map_or(usize::MAX, |number| number.wrapping_sub(least) as usize);
    parents.get(place).copied().unwrap_or(NO_PARENT)
}

fn code_of(segment: usize, row: u16) -> u32 {
    RowId { chunk: segment as u32, row }.number() as u32 + 1
}

fn columns_of(view: &SegmentView, fields: &[Field]) -> Result<Vec<Cached<EncodedColumn>>> {
    fields.iter().map(|field| view.column(field)).collect()
}

fn cells_of(columns: &[Cached<EncodedColumn>], row: usize) -> impl Iterator<Item = Cell<'_>> + Clone {
    columns.iter().map(move |column| column.cell(column.code(row)))
}

fn key_of_parent(keys: &[Vec<Cached<EncodedColumn>>], parent: u32) -> impl Iterator<Item = Cell<'_>> + Clone {
    let id = RowId::from_number((parent - 1).into());
    cells_of(&keys[id.chunk as usize], id.row.into())
}

fn hash_of<'a>(hasher: &RandomState, key: impl Iterator<Item = Cell<'a>>) -> u64 {
    let mut state = hasher.build_hasher();
    for cell in key {
        match cell {
            Cell::Null => {}
            Cell::Number(number) => number.hash(&mut state),
            Cell::Text(text) => text.hash(&mut state),
        }
    }
    state.finish()
}

/// The least and the greatest key in the selected segments, if the keys are numbers.
fn range_of(scanning: &Scanning, selection: &Selection, key: &Field) -> Result<Option<(i64, i64)>> {
    let mut range: Option<(i64, i64)> = None;
    for selected in &selection.segments {
        if let ValueBounds::Numbers { least, greatest, .. } = scanning.view(selected.segment).bounds(key)?.values {
            range = Some(range.map_or((least, greatest), |(low, high)| (low.min(least), high.max(greatest))));
        }
    }
    Ok(range)
}
