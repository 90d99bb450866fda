//! One attribute's typed values for a run of rows.

use std::borrow::Cow;
use std::ops::Range;
use std::sync::Arc;

use super::decimal::{self, Decimal};
use super::{AttributeType, Cell, Dictionary, Interner, Result, Value};

#[derive(Clone, Debug)]
pub(crate) struct Column {
    pub kind: AttributeType,
    /// One for each value: a [`Cell::Number`], or for text an entry of `dictionary`.
    pub numbers: Vec<i64>,
    pub present: Vec<bool>,
    pub dictionary: Arc<Dictionary>,
    /// With several values in a row: where each row's values start, and where the last ends.
    pub offsets: Option<Vec<u32>>,
}

impl Column {
    pub(crate) fn from_numbers(kind: AttributeType, numbers: impl IntoIterator<Item = Option<i64>>) -> Self {
        let (numbers, present) = numbers.into_iter().map(|number| (number.unwrap_or(0), number.is_some())).unzip();
        Self { kind, numbers, present, dictionary: Arc::default(), offsets: None }
    }

    pub(crate) fn repeat(kind: AttributeType, number: Option<i64>, rows: usize) -> Self {
        let numbers = vec![number.unwrap_or(0); rows];
        let present = vec![number.is_some(); rows];
        Self { kind, numbers, present, dictionary: Arc::default(), offsets: None }
    }

    pub(super) fn repeat_text(text: &str, rows: usize) -> Self {
        let mut interner = Interner::default();
        let entry = interner.intern(text).into();
        Self { dictionary: Arc::new(interner.dictionary), ..Self::repeat(AttributeType::String, Some(entry), rows) }
    }

    /// The number of rows.
    pub(crate) fn len(&self) -> usize {
        match &self.offsets {
            Some(offsets) => offsets.len() - 1,
            None => self.numbers.len(),
        }
    }

    pub(crate) fn is_all_null(&self) -> bool {
        !self.present.contains(&true)
    }

    /// Where the row's values lie in `numbers` and `present`.
    #[inline]
    fn slots(&self, row: usize) -> Range<usize> {
        match &self.offsets {
            Some(offsets) => offsets[row] as usize..offsets[row + 1] as usize,
            None => row..row + 1,
        }
    }

    #[inline]
    fn cell_in_slot(&self, slot: usize) -> Cell<'_> {
        if !self.present[slot] {
            Cell::Null
        } else if self.kind.is_text() {
            Cell::Text(self.dictionary.get(self.numbers[slot] as usize))
        } else {
            Cell::Number(self.numbers[slot])
        }
    }

    /// A row's value; the first, if it has several.
    #[inline]
    pub(crate) fn cell(&self, row: usize) -> Cell<'_> {
        match self.slots(row).next() {
            Some(slot) => self.cell_in_slot(slot),
            None => Cell::Null,
        }
    }

    /// A row's values; none if it is null.
    pub(crate) fn cells(&self, row: usize) -> impl Iterator<Item = Cell<'_>> {
        self.slots(row).filter(|slot| self.present[*slot]).map(|slot| self.cell_in_slot(slot))
    }

    pub(crate) fn value(&self, row: usize) -> Value {
        match self.cell(row) {
            Cell::Null => Value::Null,
            _ if self.offsets.is_some() => {
                Value::List(self.cells(row).map(|cell| Value::from_cell(self.kind, cell)).collect())
            }
            cell => Value::from_cell(self.kind, cell),
        }
    }

    pub(crate) fn take(&self, rows: &[u32]) -> Self {
        if self.offsets.is_none() {
            return self.take_slots(rows, None);
        }
        let mut slots = Vec::new();
        let mut offsets = vec![0];
        for row in rows {
            slots.extend(self.slots(*row as usize).map(|slot| slot as u32));
            offsets.push(slots.len() as u32);
        }
        self.take_slots(&slots, Some(offsets))
    }

    fn take_slots(&self, slots: &[u32], offsets: Option<Vec<u32>>) -> Self {
        Self {
            kind: self.kind,
            numbers: slots.iter().map(|slot| self.numbers[*slot as usize]).collect(),
            present: slots.iter().map(|slot| self.present[*slot as usize]).collect(),
            dictionary: self.dictionary.clone(),
            offsets,
        }
    }

    /// Picks `(source, row)`s into one column, of the widest of the sources' types. A missing source gives nulls.
    pub(crate) fn gather(sources: &[Option<&Self>], picks: impl Iterator<Item = (u32, u32)>) -> Result<Self> {
        let with_values = sources.iter().copied().flatten().filter(|column| !column.is_all_null());
        let kind = widest_type(with_values.clone().map(|column| column.kind));
        let multi = with_values.clone().any(|column| column.offsets.is_some());
        let mut cast_sources = Vec::with_capacity(sources.len());
        for source in sources {
            cast_sources.push(match source {
                Some(column) => Some(column.cast(kind)?),
                None => None,
            });
        }
        let mut builder = ColumnBuilder::new(kind, multi);
        for (source, row) in picks {
            match cast_sources.get(source as usize) {
                Some(Some(column)) => builder.push_all(column.cells(row as usize)),
                _ => builder.push(Cell::Null),
            }
        }
        Ok(builder.finish())
    }

    /// One column after another, if all hold single values of one type. Their dictionaries may repeat entries.
    pub(crate) fn chain(columns: &[&Self]) -> Option<Self> {
        let kind = columns.first()?.kind;
        for column in columns {
            let has_unused_entries = column.dictionary.len() > column.len();
            if column.kind != kind || column.offsets.is_some() || has_unused_entries {
                return None;
            }
        }
        let rows = columns.iter().map(|column| column.len()).sum();
        let mut numbers = Vec::with_capacity(rows);
        let mut present = Vec::with_capacity(rows);
        let mut dictionary = Dictionary::default();
        for column in columns {
            let first_entry = dictionary.len() as i64;
            numbers.extend(column.numbers.iter().map(|number| number + first_entry));
            present.extend(&column.present);
            if kind.is_text() {
                for entry in column.dictionary.iter() {
                    dictionary.push(entry);
                }
            }
        }
        Some(Self { kind, numbers, present, dictionary: Arc::new(dictionary), offsets: None })
    }

    /// The same values in another type, or an error that names the first that does not fit. Fewer decimals round.
    pub(crate) fn cast(&self, kind: AttributeType) -> Result<Cow<'_, Self>> {
        if kind == self.kind {
            return Ok(Cow::Borrowed(self));
        }
        if kind.is_text() && self.kind.is_text() {
            return Ok(Cow::Owned(Self { kind, ..self.clone() }));
        }
        let mut builder = ColumnBuilder::new(kind, false);
        for slot in 0..self.numbers.len() {
            let value = Value::from_cell(self.kind, self.cell_in_slot(slot));
            let text;
            let cell = match &value {
                Value::Null => Some(Cell::Null),
                Value::Number(number) if kind.is_exact_number() => rounded_cell(*number, kind),
                _ => {
                    text = value.to_string();
                    kind.read(&text)
                }
            };
            let Some(cell) = cell else {
                bail!(SchemaChanged, "`{value}` cannot become {}", kind.with_article());
            };
            builder.push(cell);
        }
        Ok(Cow::Owned(Self { offsets: self.offsets.clone(), ..builder.finish() }))
    }

    /// The same rows with lists of values, or with single values.
    pub(super) fn reshaped(self, multi: bool) -> Result<Self> {
        if multi == self.offsets.is_some() {
            return Ok(self);
        }
        let mut builder = ColumnBuilder::new(self.kind, multi);
        for row in 0..self.len() {
            if self.slots(row).len() > 1 {
                bail!(SchemaChanged, "`{}` is several values, and cannot become one", self.value(row));
            }
            builder.push(self.cell(row));
        }
        Ok(builder.finish())
    }
}

/// Of the types that are like the last, the one with the most decimals. The last is that of the newest rows.
fn widest_type(kinds: impl DoubleEndedIterator<Item = AttributeType> + Clone) -> AttributeType {
    let Some(newest) = kinds.clone().next_back() else { return AttributeType::String };
    kinds.filter(|kind| kind.is_like(newest)).max_by_key(|kind| kind.scale()).unwrap_or(newest)
}

/// The number at the type's scale; `None` if it is too large for the type.
fn rounded_cell(number: Decimal, kind: AttributeType) -> Option<Cell<'static>> {
    let units = number.rounded(kind.scale());
    if kind != AttributeType::Integer && units.abs() > decimal::MAX_STORED {
        return None;
    }
    Some(Cell::Number(units.try_into().ok()?))
}

pub(crate) struct ColumnBuilder {
    column: Column,
    interner: Interner,
}

impl ColumnBuilder {
    pub(crate) fn new(kind: AttributeType, multi: bool) -> Self {
        let offsets = multi.then(|| vec![0]);
        Self { column: Column { offsets, ..Column::repeat(kind, None, 0) }, interner: Interner::default() }
    }

    /// Adds a row with one value.
    #[inline]
    pub(crate) fn push(&mut self, cell: Cell) {
        let first_slot = self.column.numbers.len();
        if cell != Cell::Null {
            self.push_value(cell);
        }
        self.end_row(first_slot);
    }

    /// Adds a row with these values, none of them null; at most one unless the column holds lists.
    #[inline]
    pub(crate) fn push_all<'a>(&mut self, cells: impl Iterator<Item = Cell<'a>>) {
        let first_slot = self.column.numbers.len();
        for cell in cells {
            self.push_value(cell);
        }
        self.end_row(first_slot);
    }

    #[inline]
    fn push_value(&mut self, cell: Cell) {
        let number = match cell {
            Cell::Text(text) => self.interner.intern(text).into(),
            Cell::Number(number) => number,
            Cell::Null => 0,
        };
        self.column.numbers.push(number);
        self.column.present.push(true);
    }

    /// Ends the row whose values start at `first_slot`. In a column of single values, a null takes a slot too.
    #[inline]
    fn end_row(&mut self, first_slot: usize) {
        let end_slot = self.column.numbers.len();
        if let Some(offsets) = &mut self.column.offsets {
            offsets.push(end_slot as u32);
        } else if end_slot == first_slot {
            self.column.numbers.push(0);
            self.column.present.push(false);
        }
    }

    pub(crate) fn finish(self) -> Column {
        Column { dictionary: Arc::new(self.interner.dictionary), ..self.column }
    }
}
