//! Writes `[[relations]]` from a table's foreign keys.

use crate::model::{DatasetKey, find_name};
use crate::source::database::ForeignKey;

/// A dataset that is a table of the same database.
pub(super) struct KnownTable {
    pub table: String,
    pub dataset: DatasetKey,
    pub key: Vec<String>,
}

/// The text for the definition of `dataset`. A foreign key that leads to no dataset's key is left as a comment.
pub(super) fn text_of(dataset: &DatasetKey, foreign_keys: &[ForeignKey], known: &[KnownTable]) -> String {
    let mut text = String::new();
    let mut roles = Vec::new();
    for foreign in foreign_keys {
        let Some(Relation { other, on }) = relation_of(foreign, known) else {
            let columns: Vec<&str> = foreign.columns.iter().map(|pair| pair.ours.as_str()).collect();
            text += &format!(
                "\n# {:?} refers to the table {:?}. With a dataset that has that key, it can be one of [[relations]].\n",
                columns.join(", "),
                foreign.table
            );
            continue;
        };
        text += &format!("\n[[relations]]\ndataset = \"{other}\"\non = {}\n", toml::Value::Table(on));
        // The dataset's key would name several relations, or one that leads back here.
        let keys_to_its_table = foreign_keys.iter().filter(|each| each.table == foreign.table).count();
        if other == dataset || keys_to_its_table > 1 {
            let role = unused_role(&role_of(foreign), &roles, known);
            text += &format!("as = {}\n", toml::Value::from(role.as_str()));
            text += &format!("reverse = {}\n", toml::Value::from(format!("{dataset}_by_{role}")));
            roles.push(role);
        }
    }
    text
}

struct Relation<'a> {
    other: &'a DatasetKey,
    /// Each of our columns, with the part of the other's key that it holds.
    on: toml::Table,
}

/// `None` unless the foreign key refers to the whole key of a dataset.
fn relation_of<'a>(foreign: &ForeignKey, known: &'a [KnownTable]) -> Option<Relation<'a>> {
    let other = &known[find_name(&foreign.table, known.iter().map(|known| bare_name(&known.table)))?];
    let mut on = toml::Table::new();
    for (position, pair) in foreign.columns.iter().enumerate() {
        let part = if pair.theirs.is_empty() {
            position
        } else {
            find_name(pair.theirs.trim(), other.key.iter().map(|part| part.trim()))?
        };
        on.insert(pair.ours.trim().to_owned(), other.key.get(part)?.trim().into());
    }
    (on.len() == other.key.len()).then_some(Relation { other: &other.dataset, on })
}

/// Without its schema and its quotes.
fn bare_name(table: &str) -> &str {
    let quotes = ['"', '`', '[', ']'];
    match table.strip_suffix(quotes) {
        Some(open) => open.rsplit(quotes).next().unwrap_or(open),
        None => table.rsplit('.').next().unwrap_or(table),
    }
}

/// `ship_to_id` gives `ship_to`, and `SupportRepId` gives `supportrep`.
fn role_of(foreign: &ForeignKey) -> String {
    let column = foreign.columns.last().map_or("", |pair| pair.ours.trim());
    let stem = ["_id", "_ID", "Id", "ID"].into_iter().find_map(|ending| column.strip_suffix(ending));
    stem.filter(|stem| !stem.is_empty()).unwrap_or(column).to_lowercase()
}

/// The role, with a number after it if it is taken. Any dataset's key may come to name a relation too.
fn unused_role(role: &str, roles: &[String], known: &[KnownTable]) -> String {
    let mut name = role.to_owned();
    let mut number = 1;
    while roles.contains(&name) || known.iter().any(|known| known.dataset.as_str() == name) {
        number += 1;
        name = format!("{role}_{number}");
    }
    name
}
