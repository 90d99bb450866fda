//! Reads one attribute of a dimension into a table by surrogate key.

use crate::engine::Generation;
use crate::model::scan::{Field, Identity, LookupKey, LookupTable, Predicate};
use crate::model::{Attribute, AttributeType, ColumnBuilder, Lookup, Name, Result};

/// What a row takes in a table, apart from its text.
const ROW_BYTES: usize = 40;

/// The dimension's attribute, as a field of the facts. `columns` are its stored columns, the preferred one first.
pub(super) fn looked_up_field(
    lookup: &Lookup,
    dimension: &Generation,
    attribute: &Attribute,
    columns: &[Name],
) -> Result<Field> {
    let table_id: Name = format!("{}/{columns:?}", dimension.name).into();
    let table = dimension.cache.get(&table_id, || {
        let table = read_table(dimension, attribute, columns)?;
        let bytes = table.rows.len() * ROW_BYTES + table.values.dictionary.text.len();
        Ok((table, bytes))
    })?;
    Ok(Field::stored(lookup.surrogate_key.clone(), AttributeType::Integer).looked_up(Identity::new(&table_id), table))
}

/// Flagged rows and closed versions are in it too, since facts go on referring to them.
fn read_table(dimension: &Generation, attribute: &Attribute, columns: &[Name]) -> Result<LookupTable> {
    let surrogate_key = dimension.schema.surrogate_key.clone().unwrap_or_default();
    let mut wanted = columns.to_vec();
    wanted.push(surrogate_key.clone());

    let mut rows = foldhash::HashMap::default();
    let mut values = ColumnBuilder::new(attribute.kind, attribute.multi);
    for ids in dimension.select(&Predicate::ALWAYS)?.chunks() {
        let batch = dimension.read_columns(&ids, &wanted)?;
        let stored: Vec<_> = columns.iter().filter_map(|name| batch.column(name)).collect();
        for (row, key) in batch.numbers(&surrogate_key).into_iter().enumerate() {
            let position = rows.len();
            // A row with no key still takes a position, under a negative number of its own.
            rows.insert(LookupKey::Number(key.unwrap_or(-1 - position as i64)), position as u32);
            match stored.iter().find(|column| column.cells(row).next().is_some()) {
                Some(column) => values.push_all(column.cells(row)),
                None => values.push_all(std::iter::empty()),
            }
        }
    }
    Ok(LookupTable { rows, values: values.finish() })
}
