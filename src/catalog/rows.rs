//! Reads rows of the catalog's tables, and tells damage from other failures.

use rusqlite::{Connection, ErrorCode, Row};
use serde::de::DeserializeOwned;

use crate::engine::sealed;
use crate::model::{Code, Error, Result};

impl From<rusqlite::Error> for Error {
    fn from(cause: rusqlite::Error) -> Self {
        let is_damage = matches!(cause.sqlite_error_code(), Some(ErrorCode::DatabaseCorrupt | ErrorCode::NotADatabase));
        Self::new(if is_damage { Code::Damaged } else { Code::StorageFailed }, cause.to_string())
    }
}

/// For a statement that only damage, or a lack of resources, can fail.
pub(super) fn as_damage(cause: rusqlite::Error) -> Error {
    let lacks_resources = matches!(
        cause.sqlite_error_code(),
        Some(ErrorCode::CannotOpen | ErrorCode::OutOfMemory | ErrorCode::DiskFull | ErrorCode::DatabaseBusy)
    );
    Error::from(cause).coded(if lacks_resources { Code::StorageFailed } else { Code::Damaged })
}

/// A text or blob cell, which damage may have made invalid as text.
pub(super) fn bytes_in<'a>(row: &'a Row, column: usize) -> Result<&'a [u8]> {
    row.get_ref(column)?.as_bytes().map_err(|cause| fault!(Damaged, "{cause}"))
}

/// The sealed values in the first column of every row that a query gives.
pub(super) fn records<T: DeserializeOwned>(
    catalog: &Connection,
    sql: &str,
    values: impl rusqlite::Params,
) -> Result<Vec<T>> {
    let mut statement = catalog.prepare_cached(sql)?;
    let mut rows = statement.query(values)?;
    let mut records = Vec::new();
    while let Some(row) = rows.next()? {
        records.push(sealed::from_bytes(bytes_in(row, 0)?, "a record")?);
    }
    Ok(records)
}
