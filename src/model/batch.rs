//! Typed rows, column by column.

use std::borrow::Cow;

use super::{AttributeType, Cell, Column, Name, Result, Schema, Value};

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
        for (name, _) in sources.iter().flat_map(|source| &source.columns) {
            if gathered.column(name).is_none() {
                gathered.set(name.clone(), Self::gather_column(sources, name, picks)?);
            }
        }
        Ok(gathered)
    }

    pub(crate) fn gather_column(sources: &[&Self], name: &str, picks: &[(u32, u32)]) -> Result<Column> {
        let mut columns = vec![None; sources.len()];
        for (source, _) in picks {
            if let Some(slot @ None) = columns.get_mut(*source as usize) {
                *slot = Some(sources[*source as usize].column(name));
            }
        }
        let columns: Vec<_> = columns.into_iter().map(Option::flatten).collect();
        Column::gather(&columns, picks.iter().copied()).map_err(|error| error.at(format_args!("attribute `{name}`")))
    }

    /// The batches' columns, each joined and let go of in turn, so that the rows are never in memory twice.
    pub(crate) fn joined_columns(mut sources: Vec<Self>) -> impl Iterator<Item = Result<(Name, Column)>> {
        std::iter::from_fn(move || {
            let name = sources.iter().find_map(|source| source.columns.first())?.0.clone();
            let take = |source: &mut Self| Some(source.columns.extract_if(.., |(own, _)| *own == name).next()?.1);
            let mut parts: Vec<_> = sources.iter_mut().map(take).collect();
            if let [only] = &mut parts[..] {
                return only.take().map(|column| Ok((name, column)));
            }
            let parts: Vec<_> = parts.iter().map(Option::as_ref).collect();
            let picks = (0..).zip(&sources).flat_map(|(at, source)| (0..source.rows as u32).map(move |row| (at, row)));
            let chained = parts.iter().copied().collect::<Option<Vec<_>>>().and_then(|parts| Column::chain(&parts));
            let column = chained.map_or_else(|| Column::gather(&parts, picks), Ok);
            Some(column.map_err(|error| error.at(format_args!("attribute `{name}`"))).map(|column| (name, column)))
        })
    }

    pub(crate) fn concat(sources: Vec<Self>) -> Result<Self> {
        let rows = sources.iter().map(|source| source.rows).sum();
        Ok(Self { rows, columns: Self::joined_columns(sources).collect::<Result<_>>()? })
    }

    /// The rows in the schema's types, without the columns that it no longer has.
    pub(crate) fn conformed(self, schema: &Schema) -> Result<Self> {
        let mut result = Self::new(self.rows);
        for (name, column) in self.columns {
            match schema.attribute_of(&name) {
                Some(wanted) => {
                    // An attribute that became translated keeps its values, in the default language.
                    let default = schema
                        .languages
                        .as_ref()
                        .map(|languages| Schema::translation(&wanted.name, &languages.default));
                    let name = if wanted.translated && name == wanted.name { default.unwrap_or(name) } else { name };
                    if schema.columns_of(wanted).contains(&name) {
                        let cast = if column.kind == wanted.kind {
                            Ok(column)
                        } else {
                            column.cast(wanted.kind).map(Cow::into_owned)
                        };
                        let cast = cast.and_then(|column| column.reshaped(wanted.multi));
                        result.set(name, cast.map_err(|error| error.at(format_args!("attribute `{}`", wanted.name)))?);
                    }
                }
                None if name.starts_with('\0') => result.set(name, column),
                None => {}
            }
        }
        Ok(result)
    }

    pub(crate) fn text_bytes(&self) -> usize {
        self.columns.iter().map(|(_, column)| column.dictionary.text.len()).sum()
    }
}
