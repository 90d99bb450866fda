//! Which settings shape a source's rows.
//!
//! Their hashes are stored. If the name or the text of one changed here, an upgrade would outdate every dataset.

use std::collections::BTreeMap;

use serde_json::{Value as Json, json};

use super::{Config, Definition, Driver, Operation, RuleTrigger, SourceDefinition};
use crate::model::sql_text::{Syntax, without_layout};
use crate::model::{Recipe, Scalar};

impl Config {
    pub(crate) fn recipe(&self, definition: &Definition, source: &SourceDefinition) -> Recipe {
        let mut values = BTreeMap::new();
        for (name, value) in self.query_settings(source).into_iter().chain(reading_settings(source)) {
            values.insert(name.to_owned(), value);
        }
        let zone = self.zone_of(source);
        values.insert("source.timezone".to_owned(), json!(zone.iana_name().filter(|name| *name != "UTC")));
        if let Some(languages) = &definition.languages {
            let translated = sorted(languages.translated.0.iter().map(|name| name.to_lowercase()));
            let value = json!([languages.attribute.to_lowercase(), translated, languages.default.to_uppercase()]);
            values.insert("languages".to_owned(), value);
        }
        let mut recipe = Recipe::default();
        for (name, declaration) in &definition.attributes {
            let declared = &declaration.0;
            let lowercase = name.to_lowercase();
            values.insert(format!("attributes.{lowercase}.split"), json!(declared.split));
            values.insert(format!("attributes.{lowercase}.date_format"), json!(declared.date_format));
            if let Some(kind) = declared.kind {
                recipe.types.insert(name.clone(), kind);
            }
        }
        for (name, value) in values {
            if !value.is_null() && value != json!([]) {
                let hash = xxhash_rust::xxh3::xxh3_64(value.to_string().as_bytes());
                recipe.settings.insert(name, format!("{hash:016x}"));
            }
        }
        recipe
    }

    fn query_settings(&self, source: &SourceDefinition) -> Vec<(&'static str, Json)> {
        let connection = source.connection.as_ref().and_then(|name| self.settings.connections.get(name));
        let Some(connection) = connection else { return Vec::new() };
        let syntax = if connection.driver() == Ok(Driver::Mysql) { Syntax::Mysql } else { Syntax::Standard };
        let mut rules = Vec::new();
        for rule in &source.rules {
            let gives_values = matches!(rule.operation, Operation::Upsert | Operation::Update);
            if gives_values || rule.on == RuleTrigger::Full {
                rules.push(json!([
                    rule.on == RuleTrigger::Full,
                    rule.operation.name(),
                    without_layout(&rule.sql, syntax)
                ]));
            }
        }
        let params: Vec<_> = source.params.iter().map(|(name, value)| (name.to_lowercase(), value.text())).collect();
        vec![
            ("source.connection", json!(connection.database())),
            ("source.sql", json!(source.sql.as_ref().map(|sql| without_layout(sql, syntax)))),
            ("source.table", json!(source.table)),
            ("source.params", json!(sorted(params))),
            ("rules", json!(rules)),
        ]
    }
}

fn reading_settings(source: &SourceDefinition) -> Vec<(&'static str, Json)> {
    let mut settings =
        vec![("source.nulls", json!(sorted(&source.nulls.0))), ("source.date_format", json!(source.date_format))];
    if source.file.is_some() {
        settings.extend([
            ("source.file", json!(source.file)),
            ("source.format", json!(source.format.map(|format| format.extension()))),
            ("source.delimiter", json!(source.delimiter.map(|delimiter| delimiter.0))),
            ("source.encoding", json!(source.encoding.map(|encoding| encoding.0.name()))),
            ("source.sheet", json!(source.sheet.as_ref().and_then(Scalar::text))),
            ("source.rows", json!(source.rows)),
            ("source.header_row", json!(source.header_row)),
            ("source.units_row", json!(source.units_row)),
            ("source.total_row", json!(source.total_row)),
            ("source.total_rows", json!(source.total_rows.filter(|detects| !detects))),
            ("source.decimal_comma", json!(source.decimal_comma)),
        ]);
    }
    settings
}

fn sorted<T: Ord>(items: impl IntoIterator<Item = T>) -> Vec<T> {
    let mut items: Vec<T> = items.into_iter().collect();
    items.sort();
    items
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn stored_hashes_stay_as_they_are() {
        let home = tempfile::tempdir().unwrap();
        std::fs::create_dir(home.path().join("config")).unwrap();
        let settings = "connections.db = {url = 'postgres://me:pw@host/erp?sslmode=require', timezone = 'Asia/Tokyo'}";
        std::fs::write(home.path().join("config/liveset.toml"), settings).unwrap();
        let text = "source = {connection = 'db', sql = 'SELECT :a', params.a = 1}\nattributes.b.split = ','";
        let definition: Definition = toml::from_str(text).unwrap();
        let recipe = Config::read(home.path()).unwrap().recipe(&definition, &definition.sources[0]);
        let stored = json!({
            "attributes.b.split": "a73e59ea24b1aac4",
            "source.connection": "cc292b0daf4983eb",
            "source.params": "6631b4e750e1006e",
            "source.sql": "b0a14c9992ca6b08",
            "source.timezone": "2d775fdd7f75c8a8",
        });
        assert_eq!(json!(recipe.settings), stored);
    }
}
