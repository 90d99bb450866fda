//! Text for people.

use std::io::Write;

use comfy_table::{CellAlignment, Table, presets};
use serde_json::Value as Json;

/// Prints a line, and carries on if nobody is reading any more.
pub(super) fn say(text: impl std::fmt::Display) {
    let _ = writeln!(std::io::stdout(), "{text}");
}

/// Escapes control characters, so that data cannot steer the terminal.
pub(super) fn printable(text: &str) -> String {
    let mut escaped = String::new();
    for character in text.chars() {
        if character.is_control() {
            escaped.extend(character.escape_debug());
        } else {
            escaped.push(character);
        }
    }
    escaped
}

pub(super) fn text(value: &Json) -> String {
    match value {
        Json::Null => String::new(),
        Json::String(text) => printable(text),
        Json::Array(items) => items.iter().map(text).collect::<Vec<_>>().join(", "),
        other => other.to_string(),
    }
}

/// Shortens `2024-02-29T13:30:00.25Z` to `2024-02-29 13:30:00Z`.
pub(super) fn time_to_the_second(value: &Json) -> Json {
    match value.as_str().and_then(|time| time.get(..19)) {
        Some(time) => Json::String(format!("{}Z", time.replace('T', " "))),
        None => Json::Null,
    }
}

/// An array's items. Any other value has none.
pub(super) fn items(value: &Json) -> &[Json] {
    match value {
        Json::Array(items) => items,
        _ => &[],
    }
}

/// An object's names and values. Any other value has none.
pub(super) fn members(value: &Json) -> Vec<(&str, &Json)> {
    match value {
        Json::Object(members) => members.iter().map(|(name, value)| (name.as_str(), value)).collect(),
        _ => Vec::new(),
    }
}

pub(super) fn table<'a>(
    header: impl IntoIterator<Item = &'a str>,
    rows: impl IntoIterator<Item = Vec<Json>>,
) -> String {
    let mut table = Table::new();
    table.load_style(presets::NOTHING).set_header(header.into_iter().map(printable));
    for row in rows {
        table.add_row(row.iter().map(cell_text));
        for (column, value) in table.column_iter_mut().zip(&row) {
            if value.is_number() {
                column.set_cell_alignment(CellAlignment::Right);
            }
        }
    }
    for column in table.column_iter_mut() {
        column.set_padding((0, 2));
    }
    table.trim_fmt()
}

fn cell_text(value: &Json) -> String {
    const MAX_CHARACTERS: usize = 100;
    let mut text = text(value);
    if let Some((end, _)) = text.char_indices().nth(MAX_CHARACTERS) {
        text.truncate(end);
        text.push('…');
    }
    text
}

/// A row for each object. They all have the members of the first, whose names are the header.
pub(super) fn table_of_objects(objects: &[Json]) -> String {
    let mut header = Vec::new();
    if let Some(first) = objects.first() {
        for (name, _) in members(first) {
            header.push(name);
        }
    }
    let mut rows = Vec::new();
    for object in objects {
        rows.push(members(object).into_iter().map(|(_, value)| value.clone()).collect());
    }
    table(header, rows)
}
