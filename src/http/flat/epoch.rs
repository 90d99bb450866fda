//! Answers with times as numbers, for `times=epoch`.

use crate::model::time::DAY;
use crate::model::{AttributeType, Value};
use crate::source::export::Export;

pub(super) fn with_epoch_times(mut export: Export) -> Export {
    for column in &mut export.columns {
        if column.kind.is_time() {
            column.kind = AttributeType::Integer;
        }
    }
    export.pages = Box::new(export.pages.map(|page| {
        let mut rows = page?;
        for row in &mut rows {
            times_to_epoch(row);
        }
        Ok(rows)
    }));
    export
}

/// Replaces dates and timestamps with milliseconds since 1970.
fn times_to_epoch(values: &mut [Value]) {
    for value in values {
        match value {
            Value::Date(days) => *value = Value::integer(*days * (DAY / 1_000)),
            Value::Timestamp(time) => *value = Value::integer(time.0.div_euclid(1_000)),
            Value::List(items) => times_to_epoch(items),
            _ => {}
        }
    }
}
