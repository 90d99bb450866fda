//! Changes a TOML text to mean something else, and keeps the comments and layout of whatever stays.

use std::path::Path;

use serde_json::{Map, Value as Json};
use toml_edit::{Array, ArrayOfTables, DocumentMut, InlineTable, Item, Table, TableLike, Value};

use super::toml_file;
use crate::model::{Result, Under};

pub(crate) type Members = Map<String, Json>;

/// `path` is for errors.
pub(crate) fn rewrite(path: &Path, text: &str, wanted: &Members) -> Result<String> {
    let old: Members = toml_file::parse(path, text)?;
    let mut document: DocumentMut =
        text.parse().map_err(|cause| fault!(InvalidConfig, "{}: {cause}", path.display()))?;
    let is_new = |name: &String| old.get(name).is_none_or(|value| value == &Json::Array(Vec::new()));
    update_table(document.as_table_mut(), &old, wanted)?;
    for name in wanted.keys().filter(|name| is_new(name)) {
        make_section(document.as_table_mut(), name);
    }
    let rewritten = document.to_string();
    Ok(if text.contains("\r\n") { rewritten.replace("\r\n", "\n").replace('\n', "\r\n") } else { rewritten })
}

/// At the top of a file, people write a list of tables as `[[name]]`, and a table of tables as `[name]`.
fn make_section(document: &mut Table, name: &str) {
    let Some(item) = document.get_mut(name) else { return };
    if item
        .as_inline_table()
        .is_some_and(|table| !table.is_empty() && table.iter().all(|(_, value)| value.is_inline_table()))
    {
        *item = std::mem::take(item).into_table().map_or_else(|item| item, Item::Table);
    } else {
        *item = std::mem::take(item).into_array_of_tables().map_or_else(|item| item, Item::ArrayOfTables);
    }
    if !item.is_value()
        && let Some(mut key) = document.key_mut(name)
    {
        key.fmt();
    }
}

fn update_table(table: &mut dyn TableLike, old: &Members, wanted: &Members) -> Result<()> {
    for name in old.keys().filter(|name| !wanted.contains_key(*name)) {
        table.remove(name);
    }
    for (name, value) in wanted {
        match (table.get_mut(name), old.get(name)) {
            (Some(item), Some(old)) => update_item(item, old, value).under(name.as_str())?,
            _ => {
                let value = new_value(value).under(name.as_str())?;
                table.insert(name, Item::Value(value));
            }
        }
    }
    Ok(())
}

fn update_item(item: &mut Item, old: &Json, wanted: &Json) -> Result<()> {
    match (&mut *item, old, wanted) {
        _ if old == wanted => {}
        (Item::Value(value), _, _) => update_value(value, old, wanted)?,
        // A table that is only implied by its members would vanish with the last of them.
        (Item::Table(table), Json::Object(old), Json::Object(wanted)) if !wanted.is_empty() => {
            update_table(table, old, wanted)?;
        }
        (Item::ArrayOfTables(tables), Json::Array(old), Json::Array(wanted))
            if !wanted.is_empty() && wanted.iter().all(Json::is_object) =>
        {
            update_tables(tables, old, wanted)?;
        }
        _ => *item = Item::Value(new_value(wanted)?),
    }
    Ok(())
}

fn update_value(value: &mut Value, old: &Json, wanted: &Json) -> Result<()> {
    match (&mut *value, old, wanted) {
        _ if old == wanted => {}
        (Value::InlineTable(table), Json::Object(old), Json::Object(wanted)) if !wanted.is_empty() => {
            update_table(table, old, wanted)?;
            if !old.keys().eq(wanted.keys()) && !table.to_string().trim().contains('\n') {
                table.fmt();
            }
        }
        (Value::Array(items), Json::Array(old), Json::Array(wanted)) => update_list(items, old, wanted)?,
        _ => {
            let decor = value.decor().clone();
            *value = new_value(wanted)?;
            *value.decor_mut() = decor;
        }
    }
    Ok(())
}

fn update_list(items: &mut Array, old: &[Json], wanted: &[Json]) -> Result<()> {
    let before: Vec<Value> = items.iter().cloned().collect();
    let starts_a_line =
        |item: &Value| item.decor().prefix().and_then(|text| text.as_str()).is_some_and(|text| text.contains('\n'));
    let has_lines = before.iter().any(starts_a_line);
    items.clear();
    for (json, origin) in wanted.iter().zip(origins(old, wanted)) {
        let item = match origin {
            Some(origin) => {
                let mut item = before[origin].clone();
                update_value(&mut item, &old[origin], json)?;
                item
            }
            None => new_value(json)?.decorated("\n  ", ""),
        };
        items.push_formatted(item);
    }
    if !has_lines {
        items.fmt();
    }
    Ok(())
}

fn update_tables(tables: &mut ArrayOfTables, old: &[Json], wanted: &[Json]) -> Result<()> {
    let before: Vec<Table> = tables.iter().cloned().collect();
    let position = before.first().and_then(Table::position);
    let no_members = Members::new();
    tables.clear();
    for (json, origin) in wanted.iter().zip(origins(old, wanted)) {
        let mut table = origin.map_or_else(Table::new, |origin| before[origin].clone());
        let old_members = origin.and_then(|origin| old[origin].as_object()).unwrap_or(&no_members);
        update_table(&mut table, old_members, json.as_object().unwrap_or(&no_members))?;
        place(&mut table, position);
        tables.push(table);
    }
    Ok(())
}

/// Tables are written in the order of their positions, and where those are equal, in the order of their list.
fn place(table: &mut Table, position: Option<isize>) {
    table.set_position(position);
    for (_, item) in table.iter_mut() {
        match item {
            Item::Table(inner) => place(inner, position),
            Item::ArrayOfTables(inner) => {
                for table in inner.iter_mut() {
                    place(table, position);
                }
            }
            _ => {}
        }
    }
}

/// For each wanted entry, the old one that it continues: an equal one, or else the table that is most like it.
fn origins(old: &[Json], wanted: &[Json]) -> Vec<Option<usize>> {
    let mut unused: Vec<usize> = (0..old.len()).collect();
    let mut origins = Vec::new();
    for entry in wanted {
        origins.push(unused.iter().position(|origin| old[*origin] == *entry).map(|found| unused.remove(found)));
    }
    for (entry, origin) in wanted.iter().zip(&mut origins).filter(|(_, origin)| origin.is_none()) {
        let likeness = |found: &usize| shared_members(&old[unused[*found]], entry);
        let closest = (0..unused.len()).rev().max_by_key(likeness).filter(|found| likeness(found) > 1);
        *origin = closest.map(|found| unused.remove(found));
    }
    origins
}

fn shared_members(one: &Json, other: &Json) -> usize {
    let Json::Object(members) = one else { return 0 };
    members.iter().filter(|(name, value)| other.get(name) == Some(value)).count()
}

fn new_value(json: &Json) -> Result<Value> {
    Ok(match json {
        Json::Null => bail!(InvalidRequest, "TOML has no null; leave the member out, or in a filter use `$expr`"),
        Json::Bool(value) => (*value).into(),
        Json::String(text) => text.into(),
        Json::Number(number) => match (number.as_i64(), number.as_f64()) {
            (Some(integer), _) => integer.into(),
            (None, Some(float)) if !number.is_u64() => float.into(),
            _ => bail!(InvalidRequest, "TOML cannot hold {number}; send it as a string"),
        },
        Json::Array(items) => {
            let values = items.iter().enumerate().map(|(position, item)| new_value(item).under(position));
            values.collect::<Result<Array>>()?.into()
        }
        Json::Object(members) => {
            let mut table = InlineTable::new();
            for (name, member) in members {
                table.insert(name, new_value(member).under(name.as_str())?);
            }
            table.into()
        }
    })
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use serde_json::json;

    use super::*;

    const TEXT: &str = "# Ours.\ntitle = 'Old' # shown\nfilter.day = 2024-01-01\n\n\
        # First.\n[[tiles]]\ntype = 'figure'\ntitle = 'A'\n[tiles.filter]\nn = 1\n\n\
        # Second.\n[[tiles]]\ntype = 'table'\nlimit = 3\nselect = [\n  # The key.\n  'id',\n]\n";

    fn rewritten(text: &str, wanted: &Json) -> String {
        rewrite(Path::new("f"), text, wanted.as_object().unwrap()).unwrap()
    }

    fn meaning(text: &str) -> Json {
        toml_file::parse(Path::new("f"), text).unwrap_or_else(|error| panic!("{error}\n{text}"))
    }

    #[test]
    fn comments_move_with_their_tiles() {
        let mut wanted = meaning(TEXT);
        assert_eq!(rewritten(TEXT, &wanted), TEXT);
        wanted["title"] = json!("New");
        wanted["tiles"][1]["select"] = json!(["id", "name"]);
        wanted["tiles"].as_array_mut().unwrap().swap(0, 1);
        let expected = "# Ours.\ntitle = \"New\" # shown\nfilter.day = 2024-01-01\n\n\
            # Second.\n[[tiles]]\ntype = 'table'\nlimit = 3\nselect = [\n  # The key.\n  'id',\n  \"name\",\n]\n\n\
            # First.\n[[tiles]]\ntype = 'figure'\ntitle = 'A'\n[tiles.filter]\nn = 1\n";
        assert_eq!(rewritten(TEXT, &wanted), expected);
    }

    #[test]
    fn a_new_file_is_written_as_people_write_one() {
        let wanted = json!({"tiles": [{"type": "figure", "filter": {"n": 1}}], "dataset": "d", "measures": {"m": {"expr": "1"}}});
        let expected =
            "dataset = \"d\"\n\n[[tiles]]\ntype = \"figure\"\nfilter = { n = 1 }\n\n[measures]\nm = { expr = \"1\" }\n";
        assert_eq!(rewritten("", &wanted), expected);
    }

    fn any_table(value: impl Strategy<Value = Json>) -> impl Strategy<Value = Json> {
        let name = prop::sample::select(vec!["title", "filter", "tiles", "type", "n", "a.b", "$or"]);
        prop::collection::vec((name, value), 0..5).prop_map(Json::from_iter)
    }

    fn any_document() -> impl Strategy<Value = Json> {
        let scalar = prop::sample::select(vec![json!(1), json!(-2.5), json!(true), json!("figure"), json!("\"'\n\\#")]);
        any_table(scalar.prop_recursive(3, 24, 4, |inner| {
            prop_oneof![
                any_table(inner.clone()),
                prop::collection::vec(any_table(inner.clone()), 0..3).prop_map(Json::Array),
                prop::collection::vec(inner, 0..3).prop_map(Json::Array),
            ]
        }))
    }

    proptest! {
        #![proptest_config(ProptestConfig { cases: 500, ..crate::model::seeded() })]

        #[test]
        fn a_rewritten_text_means_what_was_wanted(documents in prop::collection::vec(any_document(), 1..4)) {
            let mut text = TEXT.to_owned();
            for wanted in documents {
                text = rewritten(&text, &wanted);
                prop_assert_eq!(meaning(&text), wanted);
            }
        }
    }
}
