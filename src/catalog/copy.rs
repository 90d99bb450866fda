//! The catalog's copy of the latest publication, byte for byte. Either one mends the other.

use rusqlite::{Connection, OptionalExtension};

use super::rows::as_damage;
use super::state::{Position, State};
use crate::engine::sealed;
use crate::model::Result;

const PUBLICATION: &str = "publication";
/// Apart from the publication, so that it is still known which one a damaged copy was.
const POSITION: &str = "position";

fn record_name(subject: &str) -> String {
    format!("record of {subject}")
}

/// `written` is the state that the table holds.
pub(super) fn write(catalog: &Connection, state: &State, written: Option<&State>) -> Result<()> {
    let mut put = catalog
        .prepare_cached("INSERT INTO published VALUES (?1, ?2) ON CONFLICT (name) DO UPDATE SET contents = ?2")?;
    put.execute((PUBLICATION, &state.bytes))?;
    put.execute((POSITION, sealed::to_bytes(&state.header.position)))?;
    for record in state.records_since(written) {
        put.execute((record_name(record.subject), record.bytes))?;
    }
    Ok(())
}

fn fetch(catalog: &Connection, name: &str) -> Result<Vec<u8>> {
    let mut select = catalog.prepare_cached("SELECT contents FROM published WHERE name = ?").map_err(as_damage)?;
    let found = select.query_row([name], |row| row.get(0)).optional().map_err(as_damage)?;
    found.ok_or_else(|| fault!(Damaged, "its {name} is missing"))
}

pub(super) fn position(catalog: &Connection) -> Result<Position> {
    sealed::from_bytes(&fetch(catalog, POSITION)?, "its position")
}

pub(super) fn read(catalog: &Connection) -> Result<State> {
    State::from_bytes(fetch(catalog, PUBLICATION)?, "its publication", |subject: &str, _| {
        fetch(catalog, &record_name(subject))
    })
}
