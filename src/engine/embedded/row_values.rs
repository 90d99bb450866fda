//! Reads the values that an answer shows of its rows.

use std::sync::atomic::{AtomicUsize, Ordering};

use super::scanning::Scanning;
use super::view::{SegmentView, column_of};
use crate::engine::rows::RowId;
use crate::model::scan::{Derived, Field};
use crate::model::{Meter, Result, Value};

/// What one thread has read.
struct Read<'a> {
    /// Each with its position among the ids.
    rows: Vec<(usize, Vec<Value>)>,
    meter: Meter<'a>,
}

/// Refuses several rows whose texts take more than `most_bytes`. The budget keeps their memory.
pub(super) fn read_up_to(
    scanning: &Scanning,
    ids: &[RowId],
    fields: &[Field],
    most_bytes: usize,
) -> Result<Vec<Vec<Value>>> {
    let most_bytes = if ids.len() > 1 { most_bytes } else { usize::MAX };
    let mut positions: Vec<usize> = (0..ids.len()).collect();
    positions.sort_by_key(|position| ids[*position].chunk);
    let by_segment: Vec<&[usize]> = positions.chunk_by(|a, b| ids[*a].chunk == ids[*b].chunk).collect();

    let text_bytes = AtomicUsize::new(0);
    let is_too_much = || text_bytes.load(Ordering::Relaxed) > most_bytes;
    let start = || Read { rows: Vec::new(), meter: Meter::new(scanning.budget) };
    let by_thread = scanning.tuning.workers.fold(by_segment.len(), start, |read, task| {
        let positions = by_segment[task];
        let view = scanning.view(ids[positions[0]].chunk as usize);
        read.meter.add(positions.len() * (fields.len() + 1) * size_of::<Value>())?;
        let first = read.rows.len();
        read.rows.extend(positions.iter().map(|position| (*position, Vec::with_capacity(fields.len()))));
        let rows: Vec<u16> = positions.iter().map(|position| ids[*position].row).collect();
        // A column at a time, so that only one is held.
        for field in fields {
            if is_too_much() {
                break;
            }
            let values = of_rows(&view, field, &rows)?;
            let allowed = most_bytes.saturating_sub(text_bytes.load(Ordering::Relaxed));
            let mut added = 0;
            for ((_, row), value) in read.rows[first..].iter_mut().zip(values) {
                let value = value?;
                added += value.heap_bytes();
                if added > allowed {
                    break;
                }
                read.meter.add(value.heap_bytes())?;
                row.push(value);
            }
            text_bytes.fetch_add(added, Ordering::Relaxed);
        }
        Ok(())
    })?;
    if is_too_much() {
        bail!(LimitExceeded, "the rows' texts take more than {most_bytes} bytes");
    }

    let mut rows = vec![Vec::new(); ids.len()];
    for read in by_thread {
        read.meter.keep();
        for (position, row) in read.rows {
            rows[position] = row;
        }
    }
    Ok(rows)
}

/// The field's value in each of the rows, made as it is asked for.
pub(super) fn of_rows<'a>(
    view: &SegmentView,
    field: &'a Field,
    rows: &'a [u16],
) -> Result<Box<dyn Iterator<Item = Result<Value>> + 'a>> {
    if !view.has(field) {
        return Ok(Box::new(rows.iter().map(|_| Ok(Value::Null))));
    }
    if let Some(Derived::Related(related)) = field.derived.as_deref()
        && let Some(values) = column_of(related).read(view, rows)?
    {
        return Ok(Box::new(values.into_iter().map(Ok)));
    }
    let column = view.column(field)?;
    Ok(Box::new(rows.iter().map(move |row| {
        let row = usize::from(*row);
        match column.failures.of_row(row) {
            Some(fault) => Err(field.error(fault)),
            None if field.wide => Ok(field.value_of(column.cell(column.code(row)))),
            None => Ok(column.value(row)),
        }
    })))
}
