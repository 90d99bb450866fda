//! Rows as documents.
//!
//! A document groups its values by how they are stored, as in `{"text": {"city": "Oslo"}, "long": {"amount": 1250}}`.
//! So one mapping serves every schema, and a column can change type in a clone. Every type but text and float is
//! the whole number that the embedded engine stores, since the cluster's own decimal and date types lose digits.

use std::collections::BTreeMap;
use std::ops::Range;

use foldhash::HashMap;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde::Serialize;
use serde_json::{Value as Json, json};

use super::answers::{items, unreadable};
use super::summary::{Summary, TERM_BYTES};
use crate::engine::words::for_each_term;
use crate::model::{
    AttributeType, Batch, Cell, Column, ColumnBuilder, Key, Name, Result, Shape, float_bits, float_from_bits,
};

const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'_');

pub(super) fn mapping(mark: Json) -> Json {
    let groups = [("text", "keyword"), ("words", "keyword"), ("long", "long"), ("count", "long"), ("double", "double")];
    let mut properties = json!({
        "row": {"type": "long"},
        "key": {"type": "keyword"},
        "hash": {"type": "long", "index": false},
        "whole": {"type": "object", "enabled": false},
    });
    for (group, _) in groups {
        properties[group] = json!({"type": "object"});
    }
    let templates =
        groups.map(|(group, kind)| json!({group: {"path_match": format!("{group}.*"), "mapping": {"type": kind}}}));
    json!({
        "_meta": mark,
        "_source": {"excludes": ["words", "count"]},
        "date_detection": false,
        "dynamic_templates": templates,
        "properties": properties,
    })
}

fn group_of(kind: AttributeType) -> &'static str {
    match kind {
        AttributeType::Float => "double",
        _ if kind.is_text() => "text",
        _ => "long",
    }
}

fn escaped(column: &str) -> String {
    utf8_percent_encode(column, ESCAPED).to_string()
}

pub(super) fn path_in(group: &str, column: &str) -> String {
    format!("{group}.{}", escaped(column))
}

pub(super) fn path(column: &str, kind: AttributeType) -> String {
    path_in(group_of(kind), column)
}

pub(super) fn to_json(cell: Cell, kind: AttributeType) -> Json {
    match cell {
        Cell::Null => Json::Null,
        Cell::Text(text) => text.into(),
        Cell::Number(bits) if kind == AttributeType::Float => float_from_bits(bits).into(),
        Cell::Number(number) => number.into(),
    }
}

pub(super) fn to_cell(json: &Json, kind: AttributeType) -> Result<Cell<'_>> {
    let cell = match json {
        Json::Null => Some(Cell::Null),
        Json::String(text) => kind.is_text().then_some(Cell::Text(text)),
        _ if kind == AttributeType::Float => json.as_f64().map(float_bits).map(Cell::Number),
        _ => json.as_i64().map(Cell::Number),
    };
    cell.ok_or_else(|| unreadable(&kind.with_article()))
}

/// Rows that are ready to be written.
pub(super) struct Rows {
    pub batch: Batch,
    pub first_number: u64,
    pub keys: Vec<Option<Key>>,
    pub hashes: Vec<i64>,
    pub columns: BTreeMap<Name, Summary>,
}

/// Each term of a text with the text's length, from which relevance is computed. Each is JSON, followed by a comma.
fn word_terms(text: &str) -> String {
    let mut terms = String::new();
    for_each_term(text, |term| {
        terms += &json!(format!("{term} {}", text.len())).to_string();
        terms.push(',');
    });
    terms
}

/// The JSON of one group of a document, as `"name":value,` for each member.
#[derive(Default)]
struct Members(Vec<u8>);

impl Members {
    /// A row's values in a column, as a list if the column can have several.
    fn add(&mut self, name: &str, shape: Shape, values: impl Iterator<Item = impl Serialize>) {
        self.start_member(name);
        if shape.multi {
            self.0.push(b'[');
        }
        for value in values {
            self.add_value(&value);
        }
        if shape.multi {
            self.end_list();
        }
    }

    fn start_member(&mut self, name: &str) {
        self.0.push(b'"');
        self.0.extend(name.as_bytes());
        self.0.extend(b"\":");
    }

    fn add_value(&mut self, value: &impl Serialize) {
        serde_json::to_writer(&mut self.0, value).expect("writing to a Vec cannot fail");
        self.0.push(b',');
    }

    fn end_list(&mut self) {
        self.0.pop_if(|last| *last == b',');
        self.0.extend(b"],");
    }

    /// Appends `,"group":{members}` to a document unless there are no members, and is then empty.
    fn move_into(&mut self, document: &mut Vec<u8>, group: &str) {
        // The last byte is a comma.
        if self.0.pop().is_none() {
            return;
        }
        document.extend(b",\"");
        document.extend(group.as_bytes());
        document.extend(b"\":{");
        document.append(&mut self.0);
        document.push(b'}');
    }
}

/// The groups of one document at a time.
#[derive(Default)]
struct DocumentWriter<'a> {
    text: Members,
    long: Members,
    double: Members,
    words: Members,
    count: Members,
    whole: Members,
    /// The [`word_terms`] of the texts seen so far.
    terms_by_text: HashMap<&'a str, String>,
}

impl<'a> DocumentWriter<'a> {
    /// `name` is escaped, and the row is not null.
    fn add_column(&mut self, name: &str, column: &'a Column, shape: Shape, row: usize) {
        let numbers = column.cells(row).filter_map(Cell::number);
        if shape.kind == AttributeType::Float {
            self.double.add(name, shape, numbers.map(float_from_bits));
        } else if shape.kind.is_text() {
            self.add_texts(name, column, shape, row);
        } else {
            self.long.add(name, shape, numbers);
        }
    }

    fn add_texts(&mut self, name: &str, column: &'a Column, shape: Shape, row: usize) {
        let texts = || column.cells(row).filter_map(Cell::text);
        self.text.add(name, shape, texts().map(|text| &text[..text.floor_char_boundary(TERM_BYTES)]));
        if texts().any(|text| text.len() > TERM_BYTES) {
            self.whole.add(name, shape, texts());
        }
        if shape.searched {
            self.words.start_member(name);
            self.words.0.push(b'[');
            for text in texts() {
                let terms = self.terms_by_text.entry(text).or_insert_with(|| word_terms(text));
                self.words.0.extend(terms.as_bytes());
            }
            self.words.end_list();
        }
        // The cluster keeps a row's texts as a set, and so cannot count repeats.
        if shape.multi {
            self.count.start_member(name);
            self.count.add_value(&texts().count());
        }
    }

    fn move_into(&mut self, document: &mut Vec<u8>) {
        self.text.move_into(document, "text");
        self.long.move_into(document, "long");
        self.double.move_into(document, "double");
        self.words.move_into(document, "words");
        self.count.move_into(document, "count");
        self.whole.move_into(document, "whole");
    }
}

impl Rows {
    /// For each row, the two lines of a bulk request that index it.
    pub(super) fn actions(&self, rows: Range<usize>) -> impl Iterator<Item = Vec<u8>> {
        let mut stored = Vec::new();
        for (name, column) in &self.batch.columns {
            if let Some(summary) = self.columns.get(name) {
                stored.push((escaped(name), column, summary.shape));
            }
        }
        let mut writer = DocumentWriter::default();
        rows.map(move |row| {
            for (name, column, shape) in &stored {
                if column.cell(row) != Cell::Null {
                    writer.add_column(name, column, *shape, row);
                }
            }
            let number = self.first_number + row as u64;
            let hash = self.hashes[row];
            let key = self.keys[row].map_or(String::new(), |key| key.to_string());
            let start = format!(r#"{{"row":{number},"key":"{key}","hash":{hash}"#);
            let mut action = format!("{{\"index\":{{\"_id\":\"{number}\"}}}}\n{start}").into_bytes();
            writer.move_into(&mut action);
            action.extend(b"}\n");
            action
        })
    }
}

/// The paths in a document's source that hold these columns.
pub(super) fn source_paths(columns: &[(&Name, &Summary)]) -> Json {
    let mut paths = Vec::new();
    for (name, summary) in columns {
        paths.push(path(name, summary.shape.kind));
        if summary.is_cut() {
            paths.push(path_in("whole", name));
        }
    }
    paths.push("row".to_owned());
    paths.into()
}

pub(super) fn to_batch(hits: &[&Json], columns: &[(&Name, &Summary)]) -> Result<Batch> {
    let mut batch = Batch::new(hits.len());
    for (name, Summary { shape, .. }) in columns {
        let member = escaped(name);
        let mut builder = ColumnBuilder::new(shape.kind, shape.multi);
        for hit in hits {
            let source = &hit["_source"];
            let value = source["whole"].get(&member).unwrap_or(&source[group_of(shape.kind)][&member]);
            if value.is_array() {
                let cells: Vec<_> = items(value).iter().map(|item| to_cell(item, shape.kind)).collect::<Result<_>>()?;
                builder.push_all(cells.into_iter());
            } else {
                builder.push(to_cell(value, shape.kind)?);
            }
        }
        batch.set((*name).clone(), builder.finish());
    }
    Ok(batch)
}
