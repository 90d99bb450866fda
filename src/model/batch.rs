//! Typed rows, column by column.

use super::{Attribute, AttributeType, Cell, Column, Name, Result, Schema, Value, system};

/// A column that a batch lacks is null in every row.
#[derive(Clone, Debug, Default)]
pub(crate) struct Batch {
    pub rows: usize,
    pub columns: Vec<(Name, Column)>,
}

impl Batch {
    pub(crate) fn new(rows: usize) -> Self {
        Self { rows, columns: Vec::new() }
    }

    pub(crate) fn column(&self, name: &str) -> Option<&Column> {
        self.columns.iter().find(|(known, _)| **known == *name).map(|(_, column)| column)
    }

    pub(crate) fn cell(&self, name: &str, row: usize) -> Cell<'_> {
        self.column(name).map_or(Cell::Null, |column| column.cell(row))
    }

    pub(crate) fn value(&self, name: &str, row: usize) -> Value {
        self.column(name).map_or(Value::Null, |column| column.value(row))
    }

    pub(crate) fn numbers(&self, name: &str) -> Vec<Option<i64>> {
        let column = self.column(name);
        (0..self.rows).map(|row| column.and_then(|column| column.cell(row).number())).collect()
    }

    pub(crate) fn set(&mut self, name: impl Into<Name>, column: Column) {
        let name = name.into();
        match self.columns.iter_mut().find(|(known, _)| *known == name) {
            Some((_, known)) => *known = column,
            None => self.columns.push((name, column)),
        }
    }

    /// Gives every row the same value.
    pub(crate) fn fill(&mut self, name: &str, kind: AttributeType, number: i64) {
        self.set(name, Column::repeat(kind, Some(number), self.rows));
    }

    /// Marks every row as one from the source of this name.
    pub(crate) fn set_source(&mut self, name: &str) {
        self.set(system::SOURCE, Column::repeat_text(name, self.rows));
    }

    pub(crate) fn take(&self, rows: &[u32]) -> Self {
        Self {
            rows: rows.len(),
            columns: self.columns.iter().map(|(name, column)| (name.clone(), column.take(rows))).collect(),
        }
    }

    /// Keeps `rows`, which are in ascending order.
    pub(crate) fn keep(self, rows: &[u32]) -> Self {
        if rows.len() == self.rows { self } else { self.take(rows) }
    }

    /// Picks `(source, row)`s into one batch with all the sources' columns.
    pub(crate) fn gather(sources: &[&Self], picks: &[(u32, u32)]) -> Result<Self> {
        let mut gathered = Self::new(picks.len());
        for source in sources {
            for (name, _) in &source.columns {
                if gathered.column(name).is_none() {
                    gathered.set(name.clone(), Self::gather_column(sources, name, picks)?);
                }
            }
        }
        Ok(gathered)
    }

    pub(crate) fn gather_column(sources: &[&Self], name: &str, picks: &[(u32, u32)]) -> Result<Column> {
        // Only the sources that are picked from decide the column's type.
        let mut is_picked = vec![false; sources.len()];
        for (source, _) in picks {
            if let Some(is_picked) = is_picked.get_mut(*source as usize) {
                *is_picked = true;
            }
        }
        let mut columns = Vec::with_capacity(sources.len());
        for (source, is_picked) in sources.iter().zip(is_picked) {
            columns.push(if is_picked { source.column(name) } else { None });
        }
        Column::gather(&columns, picks.iter().copied()).map_err(|error| error.at(format_args!("attribute `{name}`")))
    }

    /// The batches' columns, each joined and let go of in turn, so that the rows are never in memory twice.
    pub(crate) fn joined_columns(mut sources: Vec<Self>) -> impl Iterator<Item = Result<(Name, Column)>> {
        std::iter::from_fn(move || {
            let (name, _) = sources.iter().find_map(|source| source.columns.first())?;
            let name = name.clone();
            match Self::remove_and_join(&mut sources, &name) {
                Ok(column) => Some(Ok((name, column))),
                Err(error) => Some(Err(error.at(format_args!("attribute `{name}`")))),
            }
        })
    }

    /// Removes the column from every source, and gives one that has all their rows.
    fn remove_and_join(sources: &mut [Self], name: &Name) -> Result<Column> {
        if let [only] = sources
            && let Some(column) = only.remove(name)
        {
            return Ok(column);
        }
        let removed: Vec<Option<Column>> = sources.iter_mut().map(|source| source.remove(name)).collect();
        let columns: Vec<Option<&Column>> = removed.iter().map(Option::as_ref).collect();
        let from_every_source: Option<Vec<&Column>> = columns.iter().copied().collect();
        if let Some(columns) = from_every_source
            && let Some(chained) = Column::chain(&columns)
        {
            return Ok(chained);
        }
        let every_row = (0..)
            .zip(sources.iter())
            .flat_map(|(position, source)| (0..source.rows as u32).map(move |row| (position, row)));
        Column::gather(&columns, every_row)
    }

    fn remove(&mut self, name: &Name) -> Option<Column> {
        let position = self.columns.iter().position(|(known, _)| known == name)?;
        let (_, column) = self.columns.remove(position);
        Some(column)
    }

    pub(crate) fn concat(sources: Vec<Self>) -> Result<Self> {
        let rows = sources.iter().map(|source| source.rows).sum();
        Ok(Self { rows, columns: Self::joined_columns(sources).collect::<Result<_>>()? })
    }

    /// The rows in the schema's types, without the columns that it no longer has.
    pub(crate) fn conformed(self, schema: &Schema) -> Result<Self> {
        let mut conformed = Self::new(self.rows);
        for (mut name, column) in self.columns {
            let Some(attribute) = schema.attribute_of(&name) else {
                if Schema::is_hidden(&name) {
                    conformed.set(name, column);
                }
                continue;
            };
            // An attribute that became translated keeps its values, in the default language.
            if attribute.translated
                && name == attribute.name
                && let Some(languages) = &schema.languages
            {
                name = Schema::translation(&attribute.name, &languages.default);
            }
            if schema.columns_of(attribute).contains(&name) {
                let column = conform_column(column, attribute)
                    .map_err(|error| error.at(format_args!("attribute `{}`", attribute.name)))?;
                conformed.set(name, column);
            }
        }
        Ok(conformed)
    }

    /// About how much memory it takes.
    pub(crate) fn bytes(&self) -> usize {
        let slots: usize = self.columns.iter().map(|(_, column)| column.numbers.len()).sum();
        slots * (size_of::<i64>() + size_of::<bool>()) + self.text_bytes()
    }

    pub(crate) fn text_bytes(&self) -> usize {
        self.columns.iter().map(|(_, column)| column.dictionary.text.len()).sum()
    }
}

fn conform_column(mut column: Column, attribute: &Attribute) -> Result<Column> {
    if column.kind != attribute.kind {
        column = column.cast(attribute.kind)?.into_owned();
    }
    column.reshaped(attribute.multi)
}
