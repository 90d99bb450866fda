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
        let other = find_name(&foreign.table, known.iter().map(|known| bare_name(&known.table)))
            .map(|position| &known[position]);
        let Some((other, on)) = other.and_then(|other| Some((other, pairs(foreign, &other.key)?))) else {
            let columns: Vec<&str> = foreign.columns.iter().map(|(ours, _)| ours.as_str()).collect();
            text += &format!(
                "\n# {:?} refers to the table {:?}. With a dataset that has that key, it can be one of [[relations]].\n",
                columns.join(", "),
                foreign.table
            );
            continue;
        };
        text += &format!("\n[[relations]]\ndataset = \"{}\"\non = {}\n", other.dataset, toml::Value::Table(on));
        // The dataset's key would name several relations, or one that leads back here.
        if other.dataset == *dataset || foreign_keys.iter().filter(|each| each.table == foreign.table).count() > 1 {
            let role = unused(role_of(foreign), &roles, known);
            let [quoted_role, reverse] = [role.clone(), format!("{dataset}_by_{role}")].map(toml::Value::from);
            text += &format!("as = {quoted_role}\nreverse = {reverse}\n");
            roles.push(role);
        }
    }
    text
}

/// Without its schema and its quotes.
fn bare_name(table: &str) -> &str {
    let quotes = ['"', '`', '[', ']'];
    match table.strip_suffix(quotes) {
        Some(open) => open.rsplit(quotes).next().unwrap_or(open),
        None => table.rsplit('.').next().unwrap_or(table),
    }
}

/// `None` unless it refers to the whole key.
fn pairs(foreign: &ForeignKey, key: &[String]) -> Option<toml::Table> {
    let mut on = toml::Table::new();
    for (position, (ours, theirs)) in foreign.columns.iter().enumerate() {
        let part =
            if theirs.is_empty() { position } else { find_name(theirs.trim(), key.iter().map(|part| part.trim()))? };
        on.insert(ours.trim().to_owned(), key.get(part)?.trim().into());
    }
    (on.len() == key.len()).then_some(on)
}

/// `ship_to_id` gives `ship_to`, and `SupportRepId` gives `supportrep`.
fn role_of(foreign: &ForeignKey) -> String {
    let column = foreign.columns.last().map_or("", |(ours, _)| ours.trim());
    let stem = ["_id", "_ID", "Id", "ID"].into_iter().find_map(|ending| column.strip_suffix(ending));
    stem.filter(|stem| !stem.is_empty()).unwrap_or(column).to_lowercase()
}

/// Any dataset's key may come to name a relation too.
fn unused(role: String, roles: &[String], known: &[KnownTable]) -> String {
    let is_free = |name: &String| !roles.contains(name) && known.iter().all(|known| known.dataset.as_str() != name);
    std::iter::once(role.clone()).chain((2..).map(|number| format!("{role}_{number}"))).find(is_free).unwrap_or(role)
}
