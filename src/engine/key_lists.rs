//! A relation with a side in OpenSearch, which cannot join. The keys are read here and sent as a list.

use super::opensearch;
use super::side::Side;
use crate::model::scan::{Field, LookupKey, LookupTable, Predicate, Scan};
use crate::model::{Budget, ColumnBuilder, Meter, Result, Value, limits};

/// What a row takes in a table, apart from its text.
const ROW_BYTES: usize = 56;

/// For the children: the field of their parent, if that is among `rows`.
pub(super) fn value(
    children: &Side,
    parents: &Side,
    field: &Field,
    rows: &Predicate,
    budget: &Budget,
) -> Result<Field> {
    let parent_key = only_key(parents)?;
    if field.can_fail {
        return Err(opensearch::inexact("follow a relation to a computed attribute"));
    }
    let identity = || parents.identity().detail(&"table").fields([parent_key, field]).predicate(rows);
    let parents = &parents.generation;
    let table = parents.cache.get(&identity().finish(), || {
        let mut meter = Meter::new(budget);
        let mut keys = foldhash::HashMap::default();
        let mut values = ColumnBuilder::new(field.kind, field.multi);
        let mut bytes = 0;
        for ids in parents.select(rows)?.chunks() {
            // Each part's memory is given back before the next is read.
            let reading = budget.for_part();
            for row in parents.values(&ids, &[parent_key.clone(), field.clone()], usize::MAX, &reading)? {
                let Some(key) = LookupKey::of(row[0].cell(parent_key.kind)) else { continue };
                keys.insert(key, keys.len() as u32);
                match &row[1] {
                    Value::List(items) => values.push_all(items.iter().map(|item| item.cell(field.kind))),
                    Value::Null => values.push_all(std::iter::empty()),
                    value => values.push_all(std::iter::once(value.cell(field.kind))),
                }
                let row_bytes = ROW_BYTES + row[0].heap_bytes() + row[1].heap_bytes();
                meter.add(row_bytes)?;
                bytes += row_bytes;
            }
        }
        Ok((LookupTable { rows: keys, values: values.finish() }, bytes))
    })?;
    Ok(only_key(children)?.clone().looked_up(identity(), table))
}

/// Passes the rows of `ours` whose key is that of a row of `theirs` which passes the predicate.
pub(super) fn has_key_of(ours: &Side, theirs: &Side, predicate: Predicate, budget: &Budget) -> Result<Predicate> {
    let their_key = only_key(theirs)?;
    let scan = Scan::of_distinct_values(predicate, their_key, budget.clone());
    let keys = theirs.generation.scan(&scan)?.tables.remove(0);
    if keys.total > limits::LISTED_KEYS {
        bail!(
            LimitExceeded,
            "{} related rows pass, and OpenSearch is sent at most {} keys; the embedded engine has no such limit",
            keys.total,
            limits::LISTED_KEYS
        );
    }
    Ok(Predicate::one_of(only_key(ours)?.clone(), keys.rows.iter().map(|row| row[0].cell(their_key.kind))))
}

fn only_key(side: &Side) -> Result<&Field> {
    match &side.keys[..] {
        [key] => Ok(key),
        _ => Err(opensearch::inexact("follow a relation whose key has several attributes")),
    }
}
